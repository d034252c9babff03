//! From DXIL to the IR. The reader checks no types, so every operand is checked as it is fetched.

mod array;
mod buffer;
mod flow;
mod math;
mod number;
mod quad;
mod resource;
mod scalar;
mod stage;
mod threads;
mod wave;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::array::Arrays;
use self::flow::Frame;
use self::number::Number;
use self::threads::Threads;
use super::bitcode::{Aggregate, Definition, Depth, Function, Id, Instruction, Module, Operation, Scalar, Type};
use super::opcode::{Group, Opcode};
use super::outline::{Origin, Outline};
use super::shader::Shader;
use crate::error::{Error, Result};
use crate::front::d3d::body::Body;
use crate::front::d3d::hull::{self, PatchPhase};
use crate::front::d3d::signature::Signatures;
use crate::front::d3d::stage_io::StageIo;
use crate::front::d3d::view::{Declared, Declarer};
use crate::ir::{Denormals, Op, Program, SsaBuilder, Value};
use crate::{Stage, Target};

const MAX_CONSTANT_DEPTH: u32 = 16;

/// What is known of a value while it is lifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Number(Scalar),
    /// A structure that an instruction gave. All have fields of one type, but for the last.
    Fields {
        each: Scalar,
        last: Scalar,
    },
    /// Its part is an offset into this one of [`Arrays`].
    Pointer(usize),
    /// Its part is a register, or an index into a heap.
    Handle(Origin),
}

/// A lifted value, and the parts of it that are known only when the shader runs.
#[derive(Clone, Debug)]
struct Item {
    kind: Kind,
    parts: SmallVec<[Value; 5]>,
}

impl Item {
    fn new(kind: Kind, part: Value) -> Self {
        Self { kind, parts: SmallVec::from_buf_and_len([part; 5], 1) }
    }

    fn fields(ty: Scalar, parts: &[Value]) -> Self {
        Self { kind: Kind::Fields { each: ty, last: ty }, parts: parts.into() }
    }
}

impl From<Number> for Item {
    fn from(number: Number) -> Self {
        Self::new(Kind::Number(number.ty), number.value)
    }
}

/// A call of an intrinsic, whose operands have the types that its opcode declares.
struct Call<'a> {
    opcode: Opcode,
    operands: &'a [Id],
    /// The operands' values. That of a handle is its part.
    args: SmallVec<[Value; 18]>,
    /// The type of the overloaded operands; or if there are none, of the result or its first field.
    overload: Scalar,
    /// The fields of the result that the code extracts, a bit each.
    wanted: u32,
    result: Option<Id>,
    precise: bool,
}

impl Call<'_> {
    /// An operand that has the overload's type.
    fn number(&self, position: usize) -> Number {
        Number { value: self.args[position], ty: self.overload }
    }

    fn array<const N: usize>(&self, first: usize) -> [Value; N] {
        std::array::from_fn(|position| self.args[first + position])
    }
}

struct Lifter<'a> {
    b: SsaBuilder,
    io: StageIo<'a>,
    module: &'a Module,
    outline: &'a Outline<'a>,
    target: &'a Target,
    rasterizer_samples: u32,
    threads: Threads,
    /// One for each of the entry's ranges.
    ranges: Vec<Declared>,
    arrays: Arrays,
    /// The global variables that have their memory, as positions in `arrays`.
    globals: FxHashMap<Id, usize>,
    frame: Frame,
    has_met_loop: bool,
    /// The sizes of the functions and constant expressions that have been written out, once for each use.
    inlined: usize,
}

pub fn lift(part: &[u8], body: &Body<'_>, target: &Target) -> Result<Program> {
    let shader = Shader::read(part, Depth::Whole)?;
    let outline = Outline::of(&shader)?;
    let (module, entry) = (&shader.module, &outline.entry);
    let mut interface = entry.modes.interface()?;
    if shader.model >= (6, 2) {
        interface.denormals32 = match module.attributes.get("fp32-denorm-mode").map(String::as_str) {
            Some("preserve") => Denormals::Preserve,
            Some("ftz") => Denormals::Flush,
            _ => Denormals::Either,
        };
    }
    let is_compute = interface.stage == Stage::Compute;
    let threads =
        if is_compute { Threads::arrange(&mut interface, &outline, shader.model, target) } else { Threads::Native };
    let (mut b, mut declarer) = (SsaBuilder::new(interface, 2 * module.values.len()), Declarer::new(body, target));
    let mut lifter = Lifter {
        io: StageIo::new(&mut b, &entry.modes, Signatures::parse(&body.container)?, &body.settings, target)?,
        ranges: entry
            .ranges
            .iter()
            .map(|range| declarer.declare(&mut b, &resource::as_declared(range)))
            .collect::<Result<_>>()?,
        target,
        b,
        module,
        outline: &outline,
        rasterizer_samples: body.settings.rasterizer_samples,
        threads,
        arrays: Arrays::new(module, entry.native_16_bit),
        globals: FxHashMap::default(),
        frame: Frame::default(),
        has_met_loop: false,
        inlined: 0,
    };
    lifter.io.begin(&mut lifter.b, &entry.ranges, &body.settings)?;
    lifter.set_interpolation();
    lifter.stage()?;
    lifter.b.finish()
}

impl<'a> Lifter<'a> {
    fn stage(&mut self) -> Result<()> {
        match self.outline.entry.function {
            Some(function) => self.entry_point(function)?,
            None => hull::pass_through(&mut self.b, &mut self.io)?,
        }
        if let Some(function) = self.outline.entry.patch_function {
            let patch = PatchPhase::begin(&mut self.b, &mut self.io, self.outline.reads_output_points);
            self.entry_point(function)?;
            patch.finish(&mut self.b, &mut self.io);
        }
        self.io.finish(&mut self.b);
        Ok(())
    }

    /// Any instruction that is not about control flow. Gives its result.
    fn instruction(&mut self, function: &'a Function, inst: &Instruction) -> Result<Option<Item>> {
        let operands = function.operands(inst);
        Ok(Some(match inst.operation {
            Operation::Binary { operator, fast } => {
                let pair = self.pair(operands)?;
                self.binary(operator, fast, pair, operands, inst.result)?.into()
            }
            Operation::Compare(predicate) => {
                let (x, y) = self.pair(operands)?;
                scalar::compare(&mut self.b, predicate, x, y)?.into()
            }
            Operation::Cast(_, Type::Pointer) => self.address(Type::Void, operands, 0)?,
            Operation::Cast(cast, Type::Scalar(to)) => {
                let from = self.number(operands[0])?;
                self.cast(cast, from, to)?.into()
            }
            Operation::Select => self.select(operands)?,
            Operation::Extract(field) => self.extract(operands[0], field as usize)?.into(),
            Operation::Allocate(ty) => self.allocate(ty)?,
            Operation::Address(ty) => self.address(ty, operands, 0)?,
            Operation::Load(Type::Scalar(ty)) => self.load(operands[0], ty)?.into(),
            Operation::Store => return self.store(operands[0], operands[1]).map(|()| None),
            Operation::Atomic(operator) => self.atomic(operator, operands[0], operands[1])?.into(),
            Operation::CompareExchange => self.compare_exchange(operands)?,
            Operation::Call(callee, ty) => {
                if let Some(body) = self.module.body(callee) {
                    return self.inline(body, operands);
                }
                let Some((opcode, operands)) = Opcode::called(self.module, function, inst)? else { return Ok(None) };
                let call = self.call(opcode, operands, ty, inst)?;
                return self.intrinsic(&call);
            }
            _ => return Err(Error::unsupported("a result that is not a scalar")),
        }))
    }

    fn intrinsic(&mut self, call: &Call<'_>) -> Result<Option<Item>> {
        Ok(Some(match call.opcode.group() {
            Group::Float => self.float_intrinsic(call)?,
            Group::Integer => math::integer_intrinsic(&mut self.b, self.module, call)?,
            Group::Handle => self.handle(call)?,
            Group::Load => self.load_resource(call)?,
            Group::Store => return self.store_resource(call).map(|()| None),
            Group::Atomic => self.atomic_on_resource(call)?.into(),
            Group::Sample => self.sample(call)?,
            Group::Query => self.query(call)?,
            Group::Stage => return Ok(self.stage_intrinsic(call)?.map(Item::from)),
            Group::Wave => self.wave_intrinsic(call)?,
            Group::Quad => quad::intrinsic(&mut self.b, call)?.into(),
        }))
    }

    fn call(&mut self, opcode: Opcode, operands: &'a [Id], result: Type, inst: &Instruction) -> Result<Call<'a>> {
        let (mut args, mut overload) = (SmallVec::new(), None);
        for (position, (&operand, &letter)) in operands.iter().zip(opcode.operands()).enumerate() {
            let (kind, value) =
                if letter == b's' { (Kind::Number(Scalar::I32), Value::ZERO) } else { self.first_part(operand)? };
            let fits = match (letter, kind) {
                (b'h', Kind::Handle(_)) | (b's', _) | (b'b', Kind::Number(Scalar::I1)) => true,
                (b'i', Kind::Number(Scalar::I32)) | (b'f', Kind::Number(Scalar::F32)) => true,
                (b'c', Kind::Number(_)) => self.module.word(operand).is_some(),
                (b'F' | b'I' | b'N', Kind::Number(ty)) => {
                    *overload.get_or_insert(ty) == ty && (letter == b'N' || ty.is_float() == (letter == b'F'))
                }
                _ => false,
            };
            if !fits {
                return Err(Error::invalid(format!("operand {} has the wrong type", position + 1)));
            }
            args.push(value);
        }
        // This one's only overloaded operand is its vertex, which compilers give various widths.
        let overload = overload.filter(|_| opcode != Opcode::AttributeAtVertex);
        let overload = overload.or(self.first_scalar(result)).unwrap_or(Scalar::I32).regular()?;
        let wanted = inst.result.map_or(0, |id| self.frame.uses(id).fields);
        Ok(Call { opcode, operands, args, overload, wanted, result: inst.result, precise: inst.precise })
    }

    fn first_scalar(&self, mut ty: Type) -> Option<Scalar> {
        if let Type::Aggregate(position) = ty
            && let Aggregate::Struct(fields) = &self.module.aggregates[position as usize]
        {
            ty = *fields.first()?;
        }
        if let Type::Scalar(scalar) = ty { Some(scalar) } else { None }
    }

    /// An operand that the opcode declares as a constant.
    fn constant(&self, call: &Call<'_>, position: usize) -> u32 {
        self.module.word(call.operands[position]).unwrap_or(0)
    }

    fn item(&mut self, id: Id) -> Result<Item> {
        self.nested_item(id, 0)
    }

    /// `depth` counts the constant expressions that it stands in.
    fn nested_item(&mut self, id: Id, depth: u32) -> Result<Item> {
        match *self.module.definition(id) {
            Definition::Result => self.frame.item(id).cloned(),
            Definition::Bits(Type::Scalar(ty), bits) => Ok(Number::constant(&mut self.b, ty, bits).into()),
            Definition::Undefined(Type::Scalar(ty)) => Ok(Number::constant(&mut self.b, ty, 0).into()),
            Definition::Global(_) if self.globals.contains_key(&id) => {
                Ok(Item::new(Kind::Pointer(self.globals[&id]), Value::ZERO))
            }
            Definition::Address(ty, ref operands) => self.address(ty, operands, depth + 1),
            Definition::Expression(operation, ref operands) => {
                self.expression(operation, operands, depth + 1).map(Item::from)
            }
            _ => Err(Error::unsupported(format_args!("the kind of value that %{id} is"))),
        }
    }

    /// The kind and the first part of [`Self::item`], without a copy of the others.
    #[inline(always)]
    fn first_part(&mut self, id: Id) -> Result<(Kind, Value)> {
        match *self.module.definition(id) {
            Definition::Result => self.frame.item(id).map(|item| (item.kind, item.parts[0])),
            Definition::Bits(Type::Scalar(ty), bits) => {
                Ok((Kind::Number(ty), Number::constant(&mut self.b, ty, bits).value))
            }
            _ => self.item(id).map(|item| (item.kind, item.parts[0])),
        }
    }

    fn expression(&mut self, operation: Operation, operands: &[Id], depth: u32) -> Result<Number> {
        self.count_written_out(operands.len())?;
        if depth > MAX_CONSTANT_DEPTH {
            return Err(Error::too_large("constant expressions inside one another", MAX_CONSTANT_DEPTH as usize));
        }
        let numbers = operands.iter().map(|&id| self.nested_number(id, depth)).collect::<Result<Vec<_>>>()?;
        match (operation, &numbers[..]) {
            (Operation::Binary { operator, .. }, &[x, y]) if x.ty == y.ty => {
                self.binary(operator, false, (x, y), operands, None)
            }
            (Operation::Compare(predicate), &[x, y]) if x.ty == y.ty => scalar::compare(&mut self.b, predicate, x, y),
            (Operation::Cast(cast, Type::Scalar(to)), &[from]) => self.cast(cast, from, to),
            (Operation::Select, &[condition, x, y]) if (condition.ty, x.ty) == (Scalar::I1, y.ty) => {
                Ok(Number { value: self.b.typed(Op::Select, x.ty.held_in(), (condition.value, x.value, y.value)), ..x })
            }
            _ => Err(wrong_type()),
        }
    }

    /// Pointers are turned away first, so that a constant's indices lead to no deeper pointer.
    fn nested_number(&mut self, id: Id, depth: u32) -> Result<Number> {
        if !matches!(self.module.definition(id), Definition::Address(..))
            && let Item { kind: Kind::Number(ty), parts } = self.nested_item(id, depth)?
        {
            return Ok(Number { value: parts[0], ty });
        }
        Err(Error::invalid(format!("%{id} is not a number")))
    }

    #[inline]
    fn number(&mut self, id: Id) -> Result<Number> {
        if matches!(self.module.definition(id), Definition::Result | Definition::Bits(..))
            && let (Kind::Number(ty), value) = self.first_part(id)?
        {
            return Ok(Number { value, ty });
        }
        self.nested_number(id, 0)
    }

    /// Two numbers of one type.
    fn pair(&mut self, operands: &[Id]) -> Result<(Number, Number)> {
        let (x, y) = (self.number(operands[0])?, self.number(operands[1])?);
        if x.ty == y.ty { Ok((x, y)) } else { Err(wrong_type()) }
    }

    fn condition(&mut self, id: Id) -> Result<Value> {
        Some(self.number(id)?)
            .filter(|number| number.ty == Scalar::I1)
            .map(|number| number.value)
            .ok_or_else(wrong_type)
    }

    fn extract(&mut self, id: Id, field: usize) -> Result<Number> {
        match *self.frame.item(id)? {
            Item { kind: Kind::Fields { each, last }, ref parts } if field < parts.len() => {
                Ok(Number { value: parts[field], ty: if field + 1 == parts.len() { last } else { each } })
            }
            _ => Err(Error::invalid(format!("%{id} has no field {field}"))),
        }
    }
}

fn wrong_type() -> Error {
    Error::invalid("an operand or the result has the wrong type")
}

/// For a constant that picks one of an instruction's forms.
fn unknown(what: &str, code: impl std::fmt::Display) -> Error {
    Error::invalid(format!("there is no {what} {code}"))
}
