//! Reads a function's body.

use super::module::{CONSTANTS, Fields, Reader};
use super::stream::{Block, Entry, damaged, everything};
use super::{Definition, Function, Id, Instruction, Operation, Type};
use crate::error::{Error, Result};
use crate::front::d3d::limits::MAX_INSTRUCTIONS;

const ATTACHMENTS: u64 = 16;
const USUAL_INSTRUCTION_BITS: usize = 44;
/// All five flags of a float operation. Those of an integer one share the lowest bits.
const FAST_MATH: u64 = 0x1f;

/// One instruction's record, while it is read.
struct Record<'r, 'a> {
    reader: &'r mut Reader<'a>,
    function: &'r mut Function,
    fields: Fields<'r>,
    /// LLVM's number for the next value, from which operands count back.
    next: u32,
}

impl Reader<'_> {
    pub(super) fn function(&mut self, block: Block, id: Id, ty: Type) -> Result<()> {
        self.check_named()?;
        let first = self.module.values.len() as Id;
        let globals = self.locals.map_or(first, |(globals, _)| globals);
        self.locals = Some((globals, first));
        let arguments = self.signature(ty)?.len() - 1;
        for _ in 0..arguments {
            self.define(Definition::Result)?;
        }
        self.stream.enter(block)?;
        let (mut function, mut fields) = (Function { id, arguments, ..Function::default() }, Vec::with_capacity(32));
        let expected = self.stream.bits_left() / USUAL_INSTRUCTION_BITS;
        function.instructions.reserve(expected);
        function.operands.reserve(3 * expected);
        self.module.values.reserve(expected);
        while let Some(entry) = self.stream.next(&mut fields, everything)? {
            match entry {
                Entry::Block(block) if block.id == CONSTANTS => self.constants(block)?,
                Entry::Block(block) if block.id == ATTACHMENTS => self.attachments(block, &mut function)?,
                Entry::Block(block) => self.stream.skip(block),
                // The number of blocks, and places in the source.
                Entry::Record(1 | 33 | 35) => {}
                Entry::Record(code) => {
                    let next = self.module.values.len() as Id - first + globals;
                    Record { reader: self, function: &mut function, fields: Fields(&fields), next }.append(code)?;
                }
            }
        }
        if function.blocks.last().is_none_or(|last| last.end != function.instructions.len()) {
            return Err(damaged("a function ends inside a block"));
        }
        if function.named_blocks.iter().any(|&block| block as usize >= function.blocks.len()) {
            return Err(damaged("a block is not defined"));
        }
        function.values = first..self.module.values.len() as Id;
        self.module.functions.push(function);
        self.check_named()
    }

    fn attachments(&mut self, block: Block, function: &mut Function) -> Result<()> {
        self.records(block, everything, |reader, _, fields| {
            // Those of the function itself have no position before their pairs.
            if let [position, pairs @ ..] = fields.0
                && pairs.len().is_multiple_of(2)
                && let Some(inst) = function.instructions.get_mut(*position as usize)
            {
                inst.precise = pairs.iter().step_by(2).any(|&kind| Some(kind) == reader.precise_kind);
            }
            Ok(())
        })
    }
}

impl Record<'_, '_> {
    #[inline(always)]
    fn append(mut self, code: u64) -> Result<()> {
        use Operation::*;
        let starts = [self.function.operands.len(), self.function.named_blocks.len()].map(|start| start as u32);
        let operation = self.operation(code)?;
        let Self { reader, function, .. } = self;
        let operands = starts[0]..function.operands.len() as u32;
        reader.instructions += if operation == Switch { operands.len() } else { 1 };
        if reader.instructions > MAX_INSTRUCTIONS {
            return Err(Error::too_large("instructions", MAX_INSTRUCTIONS));
        }
        let ends_block = matches!(operation, Branch | Switch | Return);
        let is_void = ends_block || matches!(operation, Store | Call(_, Type::Void));
        let result = if is_void { None } else { Some(reader.define(Definition::Result)?) };
        let blocks = starts[1]..function.named_blocks.len() as u32;
        function.instructions.push(Instruction { operation, result, precise: false, operands, blocks });
        if ends_block {
            function.blocks.push(function.blocks.last().map_or(0, |last| last.end)..function.instructions.len());
        }
        Ok(())
    }

    #[inline(always)]
    fn operation(&mut self, code: u64) -> Result<Operation> {
        Ok(match code {
            2 => {
                self.operands("tv")?;
                Operation::Binary { operator: self.code()?, fast: self.fields.0.first() == Some(&FAST_MATH) }
            }
            3 => {
                self.operands("t")?;
                let ty = self.ty()?;
                Operation::Cast(self.code()?, ty)
            }
            9 | 28 => {
                self.operands("tv")?;
                Operation::Compare(self.code()?)
            }
            29 => {
                let start = self.function.operands.len();
                self.operands("tvt")?;
                self.function.operands[start..].rotate_right(1);
                Operation::Select
            }
            26 => {
                self.operands("t")?;
                Operation::Extract(self.fields.word()?)
            }
            16 => self.phi()?,
            19 => self.allocate()?,
            43 => {
                let (_in_bounds, ty) = (self.fields.next()?, self.ty()?);
                self.operands("t")?;
                self.repeat("t")?;
                Operation::Address(ty)
            }
            20 => {
                self.operands("t")?;
                Operation::Load(self.ty()?)
            }
            44 => self.operands("tt").map(|()| Operation::Store)?,
            38 => {
                self.operands("tv")?;
                Operation::Atomic(self.code()?)
            }
            46 => self.operands("ttv").map(|()| Operation::CompareExchange)?,
            34 => self.call()?,
            11 => self.operands(if self.fields.0.len() == 1 { "b" } else { "bbv" }).map(|()| Operation::Branch)?,
            12 => {
                self.ty()?;
                self.operands("vb")?;
                self.repeat("ab")?;
                Operation::Switch
            }
            10 if !self.fields.0.is_empty() => self.operands("t").map(|()| Operation::Return)?,
            // What is unreachable may as well return.
            10 | 15 => Operation::Return,
            6..=8 => return Err(Error::unsupported("an operation on vectors")),
            27 => return Err(Error::unsupported("the instruction insertvalue")),
            _ => return Err(Error::unsupported(format_args!("the LLVM instruction with code {code}"))),
        })
    }

    fn phi(&mut self) -> Result<Operation> {
        let ty = self.ty()?;
        self.repeat("sb")?;
        Ok(Operation::Phi(ty))
    }

    fn allocate(&mut self) -> Result<Operation> {
        let (ty, _count_type, count) = (self.ty()?, self.ty()?, self.fields.word()?);
        let count = self.reader.id(count);
        if !matches!(self.reader.module.values.get(count as usize), Some(Definition::Bits(_, 1))) {
            return Err(Error::unsupported("an alloca with a count"));
        }
        Ok(Operation::Allocate(ty))
    }

    fn call(&mut self) -> Result<Operation> {
        let (_attributes, _convention, ty) = (self.fields.next()?, self.fields.next()?, self.ty()?);
        self.operands("t")?;
        let callee = self.function.operands.pop().unwrap_or_default();
        let signature = self.reader.signature(ty)?;
        for position in signature.start + 1..signature.end {
            match self.reader.signature_types[position] {
                Type::Metadata => drop(self.fields.next()?),
                _ => self.operands("v")?,
            }
        }
        Ok(Operation::Call(callee, self.reader.signature_types[signature.start]))
    }

    /// Reads a field for each letter: `b` a block, `a` a value's number, `v` its distance back, `s` that
    /// with a sign, and `t` a distance that a type follows if the value comes later.
    #[inline(always)]
    fn operands(&mut self, letters: &str) -> Result<()> {
        for letter in letters.bytes() {
            let field = if letter == b's' { self.fields.signed()? } else { self.fields.next()? } as u32;
            if letter == b'b' {
                self.function.named_blocks.push(field);
                continue;
            }
            let number = if letter == b'a' { field } else { self.next.wrapping_sub(field) };
            if letter == b't' && number >= self.next {
                self.ty()?;
            }
            self.function.operands.push(self.reader.id(number));
        }
        Ok(())
    }

    fn repeat(&mut self, letters: &str) -> Result<()> {
        while !self.fields.0.is_empty() {
            self.operands(letters)?;
        }
        Ok(())
    }

    fn ty(&mut self) -> Result<Type> {
        self.reader.ty(&mut self.fields)
    }

    fn code(&mut self) -> Result<u8> {
        Ok(self.fields.next()?.try_into().unwrap_or(u8::MAX))
    }
}
