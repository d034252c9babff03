//! Group-shared, static and local arrays, and the pointers into them.
//!
//! A pointer is an array that is known when lifting, and an offset in cells. A cell is a word, so
//! that a 16-bit store needs no atomic operation, unless group-shared memory would then not fit.

use smallvec::SmallVec;

use super::number::{Number, widened};
use super::scalar::{resize, same_bits};
use super::{Item, Kind, Lifter, MAX_CONSTANT_DEPTH, unknown, wrong_type};
use crate::Stage;
use crate::error::{Error, Result};
use crate::front::d3d::buffer::Buffer;
use crate::front::d3d::dxil::bitcode::{Aggregate, Definition, Global, Id, Module, Scalar, Type};
use crate::front::d3d::limits::{ArrayBudget, MAX_SHARED_WORDS};
use crate::ir::{AtomicOp, Builtin, MemoryDecl, Op, Value};

const GROUP_SHARED: u64 = 3;
/// DXC branches on this table's 0 to keep a block that leaves a loop inside it, where its wave
/// operations see only the lanes of that turn.
const BREAK_CONDITION: &str = "dx.break.cond";

/// How a type lies in memory, in cells. A size that overflows is the largest number.
#[derive(Clone, Default)]
struct Extent {
    size: u32,
    align: u32,
    /// Those of a structure's fields.
    offsets: SmallVec<[u32; 6]>,
}

struct Array {
    buffer: Buffer,
    words: u32,
    /// Whether the optimiser must not learn that it holds 0.
    is_break_condition: bool,
}

pub struct Arrays {
    cells_per_word: u32,
    /// One for each of the module's aggregates.
    extents: Vec<Extent>,
    list: Vec<Array>,
    budget: ArrayBudget,
}

impl Arrays {
    pub fn new(module: &Module, native_16_bit: bool) -> Self {
        let spread = Self::with_cells(module, 1);
        let shared_size = |definition: &Definition| match *definition {
            Definition::Global(Global { ty, address_space: GROUP_SHARED, .. }) => spread.size_and_align(ty).0,
            _ => 0,
        };
        let fits = module.values.iter().map(shared_size).fold(0, u32::saturating_add) <= MAX_SHARED_WORDS;
        if fits || !native_16_bit { spread } else { Self::with_cells(module, 2) }
    }

    fn with_cells(module: &Module, cells_per_word: u32) -> Self {
        let mut arrays = Self {
            cells_per_word,
            extents: Vec::with_capacity(module.aggregates.len()),
            list: Vec::new(),
            budget: ArrayBudget::default(),
        };
        let aligned = |size: u32, align| size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        for aggregate in &module.aggregates {
            let mut extent = Extent { align: 1, ..Extent::default() };
            match aggregate {
                &Aggregate::Array(element, length) => {
                    let (size, align) = arrays.size_and_align(element);
                    (extent.size, extent.align) = (size.saturating_mul(length.try_into().unwrap_or(u32::MAX)), align);
                }
                Aggregate::Struct(fields) => {
                    for (size, align) in fields.iter().map(|&field| arrays.size_and_align(field)) {
                        let offset = aligned(extent.size, align);
                        extent.offsets.push(offset);
                        (extent.size, extent.align) = (offset.saturating_add(size), extent.align.max(align));
                    }
                    extent.size = aligned(extent.size, extent.align);
                }
            }
            arrays.extents.push(extent);
        }
        arrays
    }

    fn size_and_align(&self, ty: Type) -> (u32, u32) {
        let cells = match ty {
            Type::Aggregate(position) => {
                let Extent { size, align, .. } = self.extents[position as usize];
                return (size, align);
            }
            Type::Scalar(scalar) if scalar.bits() == 16 => 1,
            Type::Scalar(scalar) => self.cells_per_word * scalar.bits().div_ceil(32),
            _ => self.cells_per_word,
        };
        (cells, cells)
    }

    /// The type and the offset of a member.
    fn member(&self, module: &Module, ty: Type, index: u32) -> Option<(Type, u32)> {
        let Type::Aggregate(position) = ty else { return None };
        match module.aggregates[position as usize] {
            Aggregate::Array(element, length) => {
                (u64::from(index) < length).then(|| (element, self.size_and_align(element).0.saturating_mul(index)))
            }
            Aggregate::Struct(ref fields) => {
                Some((*fields.get(index as usize)?, self.extents[position as usize].offsets[index as usize]))
            }
        }
    }

    fn words(&self, ty: Type) -> u32 {
        self.size_and_align(ty).0.div_ceil(self.cells_per_word).max(1)
    }
}

impl Lifter<'_> {
    /// Gives memory to the globals that the function may use. Each of a hull shader's functions has its own.
    pub(super) fn declare_globals(&mut self) -> Result<()> {
        let module = self.module;
        for (id, definition) in (0..).zip(&module.values) {
            // Resources are globals too, but are external and never in shared memory.
            if let &Definition::Global(global) = definition
                && (global.initial.is_some() || global.address_space == GROUP_SHARED)
            {
                let array = self.declare_global(global, module.name(id) == BREAK_CONDITION);
                self.globals.insert(id, array.map_err(|error| error.at(module.name(id).escape_debug()))?);
            }
        }
        Ok(())
    }

    fn declare_global(&mut self, global: Global, is_break_condition: bool) -> Result<usize> {
        let words = self.arrays.words(global.ty);
        if global.address_space == GROUP_SHARED {
            let decl = self.arrays.budget.shared(&self.b, words)?;
            return self.add_array(decl, false);
        }
        let private = self.arrays.budget.private(words)?;
        let mut table = vec![0; words as usize];
        let initial = global.initial.filter(|&id| !matches!(self.module.definition(id), Definition::Undefined(_)));
        initial.map_or(Ok(()), |initial| self.fill(&mut table, global.ty, 0, initial))?;
        if global.constant {
            return self.add_array(MemoryDecl::Constant(table.into()), is_break_condition);
        }
        let array = self.add_array(private, false)?;
        for (index, word) in (0u32..).zip(table).filter(|_| initial.is_some()) {
            let [index, word] = [index, word].map(|bits| self.b.literal(bits));
            self.arrays.list[array].buffer.store(&mut self.b, index, 1, [word; 4])?;
        }
        Ok(array)
    }

    /// Writes a constant at an offset. It recurses no deeper than its type nests.
    fn fill(&self, table: &mut [u32], ty: Type, offset: u32, constant: Id) -> Result<()> {
        let member = |index| self.arrays.member(self.module, ty, index).ok_or_else(wrong_type);
        match *self.module.definition(constant) {
            _ if self.arrays.size_and_align(ty).0 == 0 => Ok(()),
            Definition::Undefined(_) | Definition::Bits(_, 0) => Ok(()),
            Definition::Bits(_, bits) => self.fill_scalar(table, ty, offset, bits),
            Definition::Data(ref data) => (0..).zip(data).try_for_each(|(index, &bits)| {
                member(index).and_then(|(ty, within)| self.fill_scalar(table, ty, offset + within, bits))
            }),
            // With more members than cells, some are empty, and nothing bounds the work on those.
            Definition::Aggregate(ref members) if members.len() <= self.arrays.size_and_align(ty).0 as usize => {
                (0..).zip(members).try_for_each(|(index, &id)| {
                    member(index).and_then(|(ty, within)| self.fill(table, ty, offset + within, id))
                })
            }
            _ => Err(Error::unsupported("an initial value that is not made of numbers")),
        }
    }

    fn fill_scalar(&self, table: &mut [u32], ty: Type, offset: u32, bits: u64) -> Result<()> {
        let Type::Scalar(ty) = ty else { return Err(wrong_type()) };
        let bits = if self.is_short(ty) { bits & ty.mask() } else { widened(ty, bits & ty.mask()) };
        let (word, cell) = ((offset / self.arrays.cells_per_word) as usize, offset % self.arrays.cells_per_word);
        table[word] |= (bits as u32) << (16 * cell);
        if ty.bits() == 64 {
            table[word + 1] = (bits >> 32) as u32;
        }
        Ok(())
    }

    fn add_array(&mut self, decl: MemoryDecl, is_break_condition: bool) -> Result<usize> {
        let (words, writable) = (decl.words().unwrap_or(0), !matches!(decl, MemoryDecl::Constant(_)));
        let buffer = Buffer::new(self.b.interface_mut().memories.push(decl), 0, writable)?;
        self.arrays.list.push(Array { buffer, words, is_break_condition });
        Ok(self.arrays.list.len() - 1)
    }

    pub(super) fn allocate(&mut self, ty: Type) -> Result<Item> {
        let decl = self.arrays.budget.private(self.arrays.words(ty))?;
        Ok(Item::new(Kind::Pointer(self.add_array(decl, false)?), Value::ZERO))
    }

    /// `getelementptr`: the first index steps over whole values of `ty`, and the others into it.
    pub(super) fn address(&mut self, mut ty: Type, operands: &[Id], depth: u32) -> Result<Item> {
        let Some((&base, indices)) = operands.split_first().filter(|_| depth <= MAX_CONSTANT_DEPTH) else {
            return Err(Error::too_large("constant addresses inside one another", MAX_CONSTANT_DEPTH as usize));
        };
        let (array, mut offset) = self.pointer(base, depth)?;
        for (position, &index) in indices.iter().enumerate() {
            let aggregate = if let Type::Aggregate(at) = ty { self.module.aggregates.get(at as usize) } else { None };
            let step = match aggregate {
                _ if position == 0 => self.scaled(index, ty)?,
                Some(&Aggregate::Array(element, _)) => {
                    ty = element;
                    self.scaled(index, ty)?
                }
                _ => {
                    let member = self.module.word(index).and_then(|index| self.arrays.member(self.module, ty, index));
                    let (field, within) = member.ok_or_else(|| Error::invalid("an index names no field"))?;
                    ty = field;
                    self.b.literal(within)
                }
            };
            offset = if offset == Value::ZERO { step } else { self.b.op(Op::IAdd, (offset, step)) };
        }
        Ok(Item::new(Kind::Pointer(array), offset))
    }

    fn scaled(&mut self, index: Id, element: Type) -> Result<Value> {
        let index = Some(self.number(index)?).filter(|index| !index.ty.is_float()).ok_or_else(wrong_type)?;
        let index = resize(&mut self.b, index, Scalar::I32, true).value;
        Ok(match self.arrays.size_and_align(element).0 {
            1 => index,
            size => self.b.op(Op::IMul, (index, size)),
        })
    }

    fn pointer(&mut self, id: Id, depth: u32) -> Result<(usize, Value)> {
        let Item { kind: Kind::Pointer(array), parts } = self.nested_item(id, depth)? else { return Err(wrong_type()) };
        Ok((array, parts[0]))
    }

    /// The memory and the word that a pointer to `ty` names; and its byte address, if it names half a word.
    fn locate(&mut self, pointer: Id, ty: Scalar) -> Result<(Buffer, Value, Option<Value>)> {
        let (ty, (array, offset)) = (ty.regular()?, self.pointer(pointer, 0)?);
        let (Array { buffer, words, .. }, cells_per_word) = (&self.arrays.list[array], self.arrays.cells_per_word);
        let offset = self.b.op(Op::UMin, (offset, words * cells_per_word));
        if cells_per_word == 1 {
            return Ok((*buffer, offset, None));
        }
        let byte = (ty.bits() == 16).then(|| self.b.op(Op::Shl, (offset, 1)));
        Ok((*buffer, self.b.op(Op::UShr, (offset, 1)), byte))
    }

    pub(super) fn load(&mut self, pointer: Id, ty: Scalar) -> Result<Number> {
        let (array, _) = self.pointer(pointer, 0)?;
        if self.arrays.list[array].is_break_condition {
            // Neither is ever 0. The size of a compute shader's wave may become a constant.
            let opaque = if self.io.stage() == Stage::Compute { Builtin::NumWorkgroups } else { Builtin::SubgroupSize };
            let count = self.b.builtin(opaque, 0);
            let never = Number::bool(self.b.op(Op::IEq, (count, 0))).extended(&mut self.b, false);
            return self.narrowed(ty.regular()?, never);
        }
        let [value, ..] = match self.locate(pointer, ty)? {
            (buffer, _, Some(byte)) => self.load_shorts(buffer, byte, ty, 1)?,
            (buffer, index, None) => self.load_words(buffer, index, ty, 1)?,
        };
        Ok(Number { value, ty })
    }

    pub(super) fn store(&mut self, pointer: Id, value: Id) -> Result<()> {
        let Number { value, ty } = self.number(value)?;
        match self.locate(pointer, ty)? {
            (buffer, _, Some(byte)) => self.store_shorts(buffer, byte, ty, 1, [value; 4]),
            (buffer, index, None) => self.store_words(buffer, index, ty, 1, [value; 4]),
        }
    }

    pub(super) fn atomic(&mut self, operator: u8, pointer: Id, value: Id) -> Result<Number> {
        use AtomicOp::*;
        let op = match operator {
            0..=3 => [Exchange, Add, Sub, And][usize::from(operator)],
            5..=10 => [Or, Xor, SMax, SMin, UMax, UMin][usize::from(operator - 5)],
            _ => return Err(unknown("atomic operation", operator)),
        };
        let value = self.number(value)?;
        let (buffer, index, _) = self.locate(pointer, value.ty)?;
        self.update(buffer, index, op, value, None)
    }

    pub(super) fn compare_exchange(&mut self, operands: &[Id]) -> Result<Item> {
        let (expected, new) = self.pair(&operands[1..])?;
        let (buffer, index, _) = self.locate(operands[0], new.ty)?;
        let old = self.update(buffer, index, AtomicOp::CompareExchange, new, Some(expected.value))?;
        let parts = [old.value, same_bits(&mut self.b, old, expected)][..].into();
        Ok(Item { kind: Kind::Fields { each: old.ty, last: Scalar::I1 }, parts })
    }
}
