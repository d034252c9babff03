//! The disassembler. Its syntax is LLVM's, with fewer types.

use std::fmt::{self, Display, Formatter};

use super::bitcode::{Aggregate, Definition, Depth, Function, Id, Instruction, Module, Operation, Scalar, Type};
use super::opcode::Opcode;
use super::shader::Shader;
use crate::error::{Error, Result};
use crate::front::d3d::container::Container;
use crate::front::d3d::signature::Signatures;

const OPERATORS: &str = "add sub mul udiv div urem rem shl lshr ashr and or xor";
const FLOAT_PREDICATES: &str = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
const INTEGER_PREDICATES: &str = "eq ne ugt uge ult ule sgt sge slt sle";
const CASTS: &str = "trunc zext sext fptoui fptosi uitofp sitofp fptrunc fpext ptrtoint inttoptr bitcast addrspacecast";
const ATOMICS: &str = "xchg add sub and nand or xor max min umax umin";
/// Longer constants are cut, so that the text grows no faster than the code.
const MAX_MEMBERS: usize = 4;

/// Each instruction's line starts with its position, as errors give it.
pub fn disassemble(part: &[u8], container: &Container<'_>) -> Result<String> {
    let Shader { modes, model: (major, minor), module } = Shader::read(part, Depth::Whole)?;
    Ok(format!("{}_{major}_{minor}\n{}{module}", modes.stage, Signatures::parse(container)?))
}

/// Says which instruction an error is about.
pub fn blame(error: Error, module: &Module, function: &Function, position: usize) -> Error {
    let what = Mnemonic(module, function, &function.instructions[position]);
    error.at(format_args!("instruction {position} of {} ({what})", module.name(function.id).escape_debug()))
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (id, definition) in (0..).zip(&self.values) {
            if let Definition::Global(global) = definition {
                let kind = if global.constant { "constant" } else { "global" };
                write!(f, "@{id} = addrspace({}) {kind} {}", global.address_space, TypeName(self, global.ty))?;
                global.initial.map_or(Ok(()), |initial| write!(f, " {}", Operand(self, initial, true)))?;
                writeln!(f, " ; {}", self.name(id).escape_debug())?;
            }
        }
        for function in &self.functions {
            write!(f, "define {}", self.name(function.id).escape_debug())?;
            function.values.clone().take(function.arguments).try_for_each(|argument| write!(f, " %{argument}"))?;
            writeln!(f)?;
            for (block, positions) in function.blocks.iter().enumerate() {
                writeln!(f, "b{block}:")?;
                for position in positions.clone() {
                    write!(f, "{position:6}  ")?;
                    write_instruction(f, self, function, &function.instructions[position])?;
                }
            }
        }
        Ok(())
    }
}

fn write_instruction(f: &mut Formatter<'_>, module: &Module, function: &Function, inst: &Instruction) -> fmt::Result {
    use Operation::*;
    inst.result.map_or(Ok(()), |id| write!(f, "%{id} = "))?;
    write!(f, "{}{}", Mnemonic(module, function, inst), if inst.precise { " precise" } else { "" })?;
    if let Cast(_, ty) | Phi(ty) | Allocate(ty) | Address(ty) | Load(ty) | Call(_, ty) = inst.operation
        && ty != Type::Void
    {
        write!(f, " {}", TypeName(module, ty))?;
    }
    let operands = intrinsic(module, function, inst).map_or(function.operands(inst), |(_, operands)| operands);
    for (position, &id) in operands.iter().enumerate() {
        write!(f, "{} {}", if position == 0 { "" } else { "," }, Operand(module, id, true))?;
    }
    function.blocks_of(inst).iter().try_for_each(|block| write!(f, " b{block}"))?;
    writeln!(f)
}

fn intrinsic<'a>(module: &Module, function: &'a Function, inst: &Instruction) -> Option<(Opcode, &'a [Id])> {
    Opcode::called(module, function, inst).ok().flatten()
}

struct Mnemonic<'a>(&'a Module, &'a Function, &'a Instruction);

impl Display for Mnemonic<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(module, function, inst) = *self;
        let name = |names: &'static str, code: u8| names.split(' ').nth(code.into()).unwrap_or("unknown");
        match inst.operation {
            Operation::Binary { operator, fast } => {
                write!(f, "{}{}", name(OPERATORS, operator), if fast { " fast" } else { "" })
            }
            Operation::Compare(predicate @ ..32) => write!(f, "fcmp {}", name(FLOAT_PREDICATES, predicate)),
            Operation::Compare(predicate) => write!(f, "icmp {}", name(INTEGER_PREDICATES, predicate - 32)),
            Operation::Cast(cast, _) => f.write_str(name(CASTS, cast)),
            Operation::Select => f.write_str("select"),
            Operation::Extract(field) => write!(f, "extractvalue.{field}"),
            Operation::Phi(_) => f.write_str("phi"),
            Operation::Allocate(_) => f.write_str("alloca"),
            Operation::Address(_) => f.write_str("getelementptr"),
            Operation::Load(_) => f.write_str("load"),
            Operation::Store => f.write_str("store"),
            Operation::Atomic(operator) => write!(f, "atomicrmw {}", name(ATOMICS, operator)),
            Operation::CompareExchange => f.write_str("cmpxchg"),
            Operation::Call(callee, _) => match intrinsic(module, function, inst) {
                Some((opcode, _)) => write!(f, "{opcode:?}"),
                None => write!(f, "call {}", module.name(callee).escape_debug()),
            },
            Operation::Branch => f.write_str("br"),
            Operation::Switch => f.write_str("switch"),
            Operation::Return => f.write_str("ret"),
        }
    }
}

/// A structure is named by its first field.
struct TypeName<'a>(&'a Module, Type);

impl Display for TypeName<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(module, ty) = *self;
        match ty {
            Type::Scalar(scalar) => write!(f, "{}{}", if scalar.is_float() { 'f' } else { 'i' }, scalar.bits()),
            Type::Aggregate(position) => match &module.aggregates[position as usize] {
                Aggregate::Array(element, length) => write!(f, "[{length} x {}]", Self(module, *element)),
                Aggregate::Struct(fields) => match fields[..] {
                    [] => f.write_str("{}"),
                    [Type::Pointer] => f.write_str("handle"),
                    [first, ..] => write!(f, "{{{}, ..}}", Self(module, first)),
                },
            },
            Type::Pointer => f.write_str("ptr"),
            _ => f.write_str("opaque"),
        }
    }
}

/// A value. The flag says whether a constant's members are written out.
struct Operand<'a>(&'a Module, Id, bool);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(module, id, whole) = *self;
        let more = |length: usize| if length > MAX_MEMBERS { " .." } else { "" };
        match *module.definition(id) {
            Definition::Bits(Type::Scalar(Scalar::F16), bits) => write!(f, "{:?}", half::f16::from_bits(bits as u16)),
            Definition::Bits(Type::Scalar(Scalar::F32), bits) => write!(f, "{:?}", f32::from_bits(bits as u32)),
            Definition::Bits(Type::Scalar(Scalar::F64), bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Definition::Bits(Type::Scalar(Scalar::I32), bits) => write!(f, "{}", bits as i32),
            Definition::Bits(_, bits) => write!(f, "{bits}"),
            Definition::Undefined(_) => f.write_str("undef"),
            Definition::Global(_) | Definition::Function(_) | Definition::Intrinsic => write!(f, "@{id}"),
            Definition::Data(ref data) => write!(f, "{:x?}{}", &data[..data.len().min(MAX_MEMBERS)], more(data.len())),
            Definition::Aggregate(ref members)
            | Definition::Address(_, ref members)
            | Definition::Expression(_, ref members)
                if whole =>
            {
                f.write_str("{")?;
                members
                    .iter()
                    .take(MAX_MEMBERS)
                    .try_for_each(|&member| write!(f, " {}", Self(module, member, false)))?;
                write!(f, "{} }}", more(members.len()))
            }
            _ => write!(f, "%{id}"),
        }
    }
}
