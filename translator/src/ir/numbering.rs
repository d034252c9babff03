//! Value numbering: finds an earlier instruction that computes the same.
//!
//! Equal instructions have the same newest operand, and few instructions share one. So each value heads a short
//! list of such users, and most searches end at once, at an empty list. What does not fit a list is hashed.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::builder::Scope;
use super::program::{Form, Near};
use super::{Block, Builder, Class, Flow, Handle, Inst, Op, Program, Table, Type, Value};

/// A list grows no longer than this, so that a search takes constant time.
const LONGEST_LIST: usize = 12;

const WORD_SLOTS: usize = 128;

/// Small numbers, powers of two and round floats all spread.
#[cfg_attr(not(debug_assertions), inline(always))]
fn word_slot(word: u32) -> usize {
    (word.wrapping_mul(0x9e37_79b1) >> (u32::BITS - WORD_SLOTS.ilog2())) as usize
}

pub(super) struct Numbering {
    /// The first 32-bit constant for each slot, with its bits. A small program has few others.
    words: Box<[(u32, Value); WORD_SLOTS]>,
    other_words: FxHashMap<u32, Value>,
    /// The other constants, and the instructions that are in no list, each with its hash.
    others: HashTable<(u64, Value)>,
}

impl Numbering {
    pub fn new() -> Self {
        Self {
            words: Box::new([(0, Value::NONE); WORD_SLOTS]),
            other_words: FxHashMap::default(),
            others: HashTable::new(),
        }
    }
}

impl Builder {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn word(&mut self, word: u32) -> Value {
        match self.numbering.words[word_slot(word)] {
            _ if word == 0 => Value::ZERO,
            (known, value) if known == word => value,
            _ => self.other_word(word),
        }
    }

    #[inline(never)]
    fn other_word(&mut self, word: u32) -> Value {
        let slot = &mut self.numbering.words[word_slot(word)];
        let mut create = || self.program.create(Op::Const(word), Type::I32, &[], Block::ENTRY);
        if slot.0 != 0 {
            let others = &mut self.numbering.other_words;
            others.reserve(if others.is_empty() { 28 } else { 0 });
            return *others.entry(word).or_insert_with(create);
        }
        *slot = (word, create());
        slot.1
    }

    /// A constant of 64 bits, or a vector.
    pub(super) fn wide_constant(&mut self, ty: Type, bits: u64) -> Value {
        let high = self.word((bits >> 32) as u32);
        self.hashed(Op::Const(bits as u32), ty, &[high])
    }

    /// Appends an instruction with few operands, unless constants decide it or an equal one dominates this point.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn place(&mut self, op: Op, form: Form, [a, b, c]: Near) -> Value {
        let (fresh, is_full) = (Value::new(self.value_count()), self.program.insts.is_full());
        let newest = &mut self.program.insts[a.max(b).max(c)];
        // What is left is the common case, and calls nothing.
        let is_crowded = is_full || self.open.len() == self.open.capacity();
        if newest.first_user != Value::NONE || matches!(newest.op, Op::Const(_)) || is_crowded {
            return self.search(op, form, a, b, c);
        }
        newest.first_user = fresh;
        self.list(op, form, [a, b, c], Value::NONE)
    }

    #[inline(never)]
    fn search(&mut self, op: Op, form: Form, a: Value, b: Value, c: Value) -> Value {
        let (newest, args) = (a.max(b).max(c), [a, b, c]);
        let is_constant = |value: Value| matches!(self.op_of(value), Op::Const(_));
        let &Inst { op: newest_op, first_user, .. } = self.inst(newest);
        if matches!(newest_op, Op::Const(_))
            && !matches!(op, Op::LoadConstant(..) | Op::Input(..))
            && is_constant(a)
            && is_constant(b)
            && let Some(known) = self.fold(op, form.ty, &[a, b, c][..form.arg_count.into()])
        {
            return known;
        }
        let (mut user, mut length) = (first_user, 0);
        while user != Value::NONE {
            let known = self.inst(user);
            if known.op.kind() == op.kind()
                && known.near_args == args
                && known.op == op
                && known.ty == form.ty
                && serves(&self.program, &self.scopes, self.block, known)
            {
                return user;
            }
            (user, length) = (known.next_user, length + 1);
        }
        if length == LONGEST_LIST {
            let value = self.hashed(op, form.ty, &[a, b, c][..form.arg_count.into()]);
            self.program.insts[value].settled |= form.settled;
            return value;
        }
        self.program.insts[newest].first_user = Value::new(self.value_count());
        self.list(op, form, args, first_user)
    }

    /// An equal instruction that dominates this point, or else a new one.
    #[inline(never)]
    pub(super) fn hashed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let (hash, program) = (FxBuildHasher.hash_one((op, args)), &self.program);
        let equal = |&(_, known): &(u64, Value)| {
            program.op_of(known) == op && program.ty(known) == ty && program.args(known).iter().eq(args)
        };
        let fresh = Value::new(program.value_count());
        self.numbering.others.reserve(if self.numbering.others.is_empty() { 28 } else { 0 }, |&(hash, _)| hash);
        match self.numbering.others.entry(hash, equal, |&(hash, _)| hash) {
            Entry::Occupied(mut entry) => {
                let known = entry.get().1;
                if serves(program, &self.scopes, self.block, program.inst(known)) {
                    return known;
                }
                entry.get_mut().1 = fresh;
            }
            Entry::Vacant(entry) => _ = entry.insert((hash, fresh)),
        }
        if let Op::Const(..) = op { self.program.create(op, ty, args, Block::ENTRY) } else { self.append(op, ty, args) }
    }
}

/// Whether `known` can stand for an equal instruction in `block`. It must dominate it, and see the same lanes.
#[inline]
fn serves(program: &Program, scopes: &Table<Block, Scope>, block: Block, known: &Inst) -> bool {
    known.block == block
        || scopes[known.block].dominated.contains(&scopes[block].position)
            && (program.interface.flow == Flow::Lockstep || known.op.class() != Class::Wave)
}
