//! The ids of types and values, with the bitcasts that uses need.

use rspirv::spirv::{Op, StorageClass};

use super::module::{Id, Words};
use super::{Variable, Writer};
use crate::back::plan::{Plan, Step, block_at};
use crate::back::usage::{constant_components, words_of};
use crate::ir::structure::Statement;
use crate::ir::{Ancestors, Block, Handle, Table, Type, Value};

/// A result with the type that it was made in, which need only have the size of the instruction's.
pub(super) type Made = (Id, Type);

/// What an instruction without a result gives.
pub(super) const NOTHING: Made = (0, Type::Void);

const SMALL_WORDS: usize = 32;

pub(super) struct Values {
    slots: Table<Value, Slot>,
    words: Vec<Id>,
    types: [Id; 16],
    /// The constants for the smallest words, which index most things.
    small_words: [Id; SMALL_WORDS],
    /// The block being written.
    pub block: Block,
}

/// A vector is built only when something needs it whole.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Whole,
    /// Its parts are its instruction's operands.
    Operands,
    /// Its parts are in `words`, from `id` on.
    Words,
}

#[derive(Clone, Copy)]
struct Slot {
    form: Form,
    id: Id,
    ty: Type,
    /// Other blocks must read it from a variable.
    spilled: bool,
    /// Its latest bitcast, which serves for as long as the scope that holds it is open.
    cast: Id,
    cast_ty: Type,
    cast_scope: u32,
}

impl Values {
    pub fn new(plan: &Plan, false_exits: &[bool]) -> Self {
        let empty = Slot {
            form: Form::Whole,
            id: 0,
            ty: Type::Void,
            spilled: false,
            cast: 0,
            cast_ty: Type::Void,
            cast_scope: u32::MAX,
        };
        let slots = Table::filled(plan.program.value_count(), empty);
        let mut values =
            Self { slots, words: Vec::new(), types: [0; 16], small_words: [0; SMALL_WORDS], block: Block::ENTRY };
        if plan.flags > 0 || !false_exits.is_empty() {
            values.find_spills(plan, false_exits.iter().copied());
        }
        values
    }

    /// Flags and false exits add paths that never run, and so take dominance from some definitions.
    fn find_spills(&mut self, plan: &Plan, mut false_exits: impl Iterator<Item = bool>) {
        let program = plan.program;
        let mut dominators = Ancestors::new(program.blocks.len(), Block::ENTRY.index());
        // The last block on every path to here, if there is a path; and the same for the way round each
        // open `if`, and out of each open loop.
        let mut here = Some(Block::ENTRY.index());
        let (mut ifs, mut loops) = (Vec::new(), Vec::new());
        for step in &plan.steps {
            let meet =
                |a: Option<usize>, b: Option<usize>| a.into_iter().chain(b).reduce(|a, b| dominators.common(a, b));
            plan.for_each_use(*step, |value| {
                let home = Some(program.inst(value).block.index());
                self.slots[value].spilled |= home != here && meet(home, here) != home;
            });
            let Step::Flow(statement) = *step else { continue };
            match statement {
                Statement::Block(block) if block_at(block) != Block::ENTRY => {
                    dominators.add(block as usize, here.unwrap_or(0));
                    here = Some(block as usize);
                }
                Statement::If(..) => ifs.push(here),
                Statement::Else => here = ifs.last_mut().and_then(|other| std::mem::replace(other, here)),
                Statement::EndIf => here = meet(here, ifs.pop().flatten()),
                Statement::Loop { .. } => loops.push(if false_exits.next() == Some(true) { here } else { None }),
                Statement::EndLoop => here = loops.pop().flatten(),
                Statement::Break => {
                    let exits = meet(here.take(), loops.pop().flatten());
                    loops.push(exits);
                }
                Statement::Continue | Statement::Return => here = None,
                _ => {}
            }
        }
    }
}

impl Writer<'_> {
    #[inline]
    pub fn ty(&mut self, ty: Type) -> Id {
        match self.values.types[ty as usize] {
            0 => self.declare_type(ty),
            id => id,
        }
    }

    #[inline(never)]
    fn declare_type(&mut self, ty: Type) -> Id {
        let id = match ty {
            Type::Void => self.module.declare_type(Op::TypeVoid, &[]),
            Type::Bool => self.module.declare_type(Op::TypeBool, &[]),
            Type::I32 => self.module.declare_type(Op::TypeInt, &[32, 0]),
            Type::I64 => self.module.declare_type(Op::TypeInt, &[64, 0]),
            Type::F32 => self.module.declare_type(Op::TypeFloat, &[32]),
            Type::F64 => self.module.declare_type(Op::TypeFloat, &[64]),
            _ => {
                let scalar = self.ty(ty.scalar());
                self.vector_type(scalar, ty.components())
            }
        };
        self.values.types[ty as usize] = id;
        id
    }

    /// `count` components; one is a scalar.
    pub fn vector_type(&mut self, scalar: Id, count: usize) -> Id {
        if count == 1 { scalar } else { self.module.declare_type(Op::TypeVector, &[scalar, count as u32]) }
    }

    pub fn signed_type(&mut self, count: usize) -> Id {
        let scalar = self.module.declare_type(Op::TypeInt, &[32, 1]);
        self.vector_type(scalar, count)
    }

    pub fn array_type(&mut self, element: Id, length: u32) -> Id {
        let length = self.word(length);
        self.module.declare_type(Op::TypeArray, &[element, length])
    }

    #[inline]
    pub fn word(&mut self, word: u32) -> Id {
        match self.values.small_words.get(word as usize) {
            Some(&id @ 1..) => id,
            _ => self.declare_word(word),
        }
    }

    #[inline(never)]
    fn declare_word(&mut self, word: u32) -> Id {
        let ty = self.ty(Type::I32);
        let id = self.module.word_constant(ty, word);
        if let Some(known) = self.values.small_words.get_mut(word as usize) {
            *known = id;
        }
        id
    }

    /// The constant with these bits in each component.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let type_id = self.ty(ty);
        match ty {
            Type::I32 | Type::F32 => self.module.word_constant(type_id, bits as u32),
            Type::I64 | Type::F64 => self.module.constant(Op::Constant, type_id, &[bits as u32, (bits >> 32) as u32]),
            Type::Bool => {
                self.module.constant(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, type_id, &[])
            }
            _ => {
                let components = Words::from_elem(self.constant(ty.scalar(), bits), ty.components());
                self.module.constant(Op::ConstantComposite, type_id, &components)
            }
        }
    }

    /// Appends an instruction that has a result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn op(&mut self, op: Op, ty: Type, operands: &[Id]) -> Id {
        let ty = self.ty(ty);
        self.module.op(op, ty, operands)
    }

    /// An instruction on a word and a constant.
    pub fn op_with(&mut self, op: Op, word: Id, constant: u32) -> Id {
        let constant = self.word(constant);
        self.op(op, Type::I32, &[word, constant])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn cast(&mut self, id: Id, from: Type, to: Type) -> Id {
        match from {
            _ if from == to => id,
            Type::I32x2 if to.is_64_bit() && self.plan.usage.joins_by_shifts => self.join_by_shift(id, to),
            _ => self.op(Op::Bitcast, to, &[id]),
        }
    }

    #[cold]
    fn join_by_shift(&mut self, words: Id, to: Type) -> Id {
        let [low, high] = [0, 1].map(|half| {
            let word = self.op(Op::CompositeExtract, Type::I32, &[words, half]);
            self.op(Op::UConvert, Type::I64, &[word])
        });
        let operands = [high, self.word(32)];
        let halves = [low, self.op(Op::ShiftLeftLogical, Type::I64, &operands)];
        // The driver would turn an `Or` with a constant back into a cast.
        let long = self.op(Op::IAdd, Type::I64, &halves);
        self.cast(long, Type::I64, to)
    }

    /// `value` as a type of the same size.
    #[inline]
    pub fn read(&mut self, value: Value, ty: Type) -> Id {
        let slot = &self.values.slots[value];
        if slot.ty == ty && !slot.spilled { slot.id } else { self.convert(value, ty) }
    }

    /// A scalar as a float if `usual` is one, and else as an integer or a truth value. Most have just that type.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn scalar(&mut self, value: Value, usual: Type) -> Id {
        match &self.values.slots[value] {
            slot if slot.ty == usual && !slot.spilled => slot.id,
            _ if usual == Type::F32 => self.float(value),
            _ => self.int(value),
        }
    }

    /// `value` as an integer.
    #[inline(never)]
    pub fn int(&mut self, value: Value) -> Id {
        self.read(value, self.program.ty(value).as_int())
    }

    /// `value` as a float.
    #[inline(never)]
    pub fn float(&mut self, value: Value) -> Id {
        self.read(value, self.program.ty(value).as_float())
    }

    /// One component of a vector, or one word of a 64-bit value, in whichever type takes no cast.
    pub fn component(&mut self, value: Value, component: usize) -> Made {
        let slot = self.values.slots[value];
        match slot.form {
            Form::Operands => {
                let part = self.program.args(value)[component];
                let ty = match self.values.slots[part].ty {
                    Type::F32 => Type::F32,
                    _ => Type::I32,
                };
                (self.read(part, ty), ty)
            }
            Form::Words => (self.values.words[slot.id as usize + component], Type::I32),
            Form::Whole => {
                let ty =
                    if slot.ty.components() > 1 { slot.ty } else { Type::I32.vector(words_of(self.program.ty(value))) };
                let whole = self.read(value, ty);
                (self.op(Op::CompositeExtract, ty.scalar(), &[whole, component as u32]), ty.scalar())
            }
        }
    }

    pub fn read_component(&mut self, value: Value, component: usize, ty: Type) -> Id {
        if self.values.slots[value].form == Form::Operands {
            return self.read(self.program.args(value)[component], ty);
        }
        let (id, made) = self.component(value, component);
        self.cast(id, made, ty)
    }

    #[inline(never)]
    fn convert(&mut self, value: Value, ty: Type) -> Id {
        if let Some(bits) = self.program.constant(value) {
            if self.program.ty(value).is_64_bit() && ty == Type::I32x2 {
                let (pair, halves) = (self.ty(ty), [self.word(bits as u32), self.word((bits >> 32) as u32)]);
                return self.module.constant(Op::ConstantComposite, pair, &halves);
            }
            let is_first_use = self.values.slots[value].id == 0;
            let id = match ty {
                // The program has each constant once, so its first use need not look for an equal one.
                Type::F32 | Type::I32 if is_first_use && bits >= SMALL_WORDS as u64 => {
                    let ty = self.ty(ty);
                    self.module.new_word_constant(ty, bits as u32)
                }
                Type::I32 => self.word(bits as u32),
                _ => self.constant(ty, bits),
            };
            let slot = &mut self.values.slots[value];
            (slot.id, slot.ty) = (id, ty);
            return id;
        }
        let slot = self.values.slots[value];
        if slot.cast_ty == ty && self.flow.is_open(slot.cast_scope) {
            return slot.cast;
        }
        let (id, made) = if slot.form != Form::Whole {
            self.compose(value, ty)
        } else if slot.spilled && self.program.inst(value).block != self.values.block {
            let variable = self.local(Variable::Spill(value), slot.ty);
            (self.op(Op::Load, slot.ty, &[variable]), slot.ty)
        } else {
            (slot.id, slot.ty)
        };
        let cast = self.cast(id, made, ty);
        self.values.slots[value] = Slot { cast, cast_ty: ty, cast_scope: self.flow.scope(), ..slot };
        cast
    }

    /// Joins the parts of `value` into a vector, which is of type `wanted` if that saves casts.
    fn compose(&mut self, value: Value, wanted: Type) -> Made {
        let is_free = self.values.slots[value].form == Form::Operands && wanted.components() > 1;
        let ty = if is_free { wanted } else { Type::I32.vector(words_of(wanted)) };
        let parts: Words = (0..ty.components()).map(|part| self.read_component(value, part, ty.scalar())).collect();
        let type_id = self.ty(ty);
        match constant_components(self.program, value) {
            Some(_) => (self.module.constant(Op::ConstantComposite, type_id, &parts), ty),
            None => (self.module.op(Op::CompositeConstruct, type_id, &parts), ty),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn define(&mut self, value: Value, id: Id, ty: Type) {
        let slot = &mut self.values.slots[value];
        (slot.id, slot.ty) = (id, ty);
        if slot.spilled && !self.flow.awaits_merge(value) {
            self.spill(value);
        }
    }

    /// Defines a value by its words, where 0 is one that nothing needs; or, given none, by its operands.
    pub fn define_parts(&mut self, value: Value, words: &[Id]) {
        let slot = &mut self.values.slots[value];
        (slot.form, slot.id) =
            (if words.is_empty() { Form::Operands } else { Form::Words }, self.values.words.len() as Id);
        self.values.words.reserve(if words.is_empty() { 0 } else { 32 });
        self.values.words.extend(words);
        if !self.flow.awaits_merge(value) {
            self.spill(value);
        }
    }

    /// Puts another id in the place of each that `value` has.
    pub fn replace_ids(&mut self, value: Value, mut replace: impl FnMut(&mut Self, Id, Type) -> Id) {
        let Slot { id, ty, form, .. } = self.values.slots[value];
        self.values.slots[value].cast_ty = Type::Void;
        if form == Form::Whole {
            self.values.slots[value].id = replace(self, id, ty);
            return;
        }
        for at in (id as usize..).take(words_of(self.program.ty(value))) {
            if self.values.words[at] != 0 {
                self.values.words[at] = replace(self, self.values.words[at], Type::I32);
            }
        }
    }

    /// Stores `value` in its variable, if it has to have one.
    pub fn spill(&mut self, value: Value) {
        let mut slot = self.values.slots[value];
        if !slot.spilled {
            return;
        }
        if slot.form == Form::Words {
            let zero = self.word(0);
            let words = &mut self.values.words[slot.id as usize..][..words_of(self.program.ty(value))];
            words.iter_mut().filter(|word| **word == 0).for_each(|word| *word = zero);
        }
        if slot.form != Form::Whole {
            (slot.id, slot.ty) = self.compose(value, self.program.ty(value));
            self.values.slots[value] = Slot { form: Form::Whole, ..slot };
        }
        let variable = self.local(Variable::Spill(value), slot.ty);
        self.module.code.push(Op::Store, &[variable, slot.id]);
    }

    pub fn local(&mut self, variable: Variable, ty: Type) -> Id {
        self.variable(variable, |writer| {
            let ty = writer.ty(ty);
            writer.module.variable(StorageClass::Function, ty, None)
        })
    }
}
