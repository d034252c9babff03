//! Value numbering: finds an earlier instruction that computes the same.
//!
//! It is a hash table whose chains run through the instructions themselves, so adding one allocates nothing.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::program::{Form, NEAR_ARGS, Near, padded};
use super::{Block, Builder, Class, Flow, Handle, Inst, Op, Type, Value};

/// A search that takes more steps than this is a sign that the table is too small.
const SHORT_CHAIN: usize = 4;
/// No search takes more, whatever the input.
const LONGEST_CHAIN: usize = 64;

const WORD_SLOTS: usize = 128;

/// Small numbers, powers of two and round floats all spread.
#[cfg_attr(not(debug_assertions), inline(always))]
fn word_slot(word: u32) -> usize {
    (word.wrapping_mul(0x9e37_79b1) >> (u32::BITS - WORD_SLOTS.ilog2())) as usize
}

pub(super) struct Numbering {
    /// The first 32-bit constant for each slot, with its bits. A small program has few others.
    words: Box<[(u32, Value); WORD_SLOTS]>,
    /// The newest instruction of each chain. Their number is a power of two.
    heads: Box<[Value]>,
    /// How many low bits of a hash take no part in picking its chain.
    shift: u32,
}

impl Numbering {
    /// A table for about `capacity` instructions.
    pub fn new(capacity: usize) -> Self {
        let chains = (capacity / 2).max(64).next_power_of_two();
        Self {
            words: Box::new([(0, Value::NONE); WORD_SLOTS]),
            heads: vec![Value::NONE; chains].into(),
            shift: u64::BITS - chains.ilog2(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn chain_of(&self, hash: u64) -> usize {
        (hash >> self.shift) as usize
    }
}

/// `seed` stands for the operation, or for it and earlier operands.
#[cfg_attr(not(debug_assertions), inline(always))]
fn mix(seed: u64, args: Near) -> u64 {
    let [a, b, c] = args.map(|arg| arg.index() as u64);
    ((c << 8).wrapping_add(seed).wrapping_mul(0x2545_f491) ^ (a | b << 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn seed_of(op: Op, has_fields: bool) -> u64 {
    if has_fields { FxBuildHasher.hash_one(op) } else { op.kind() as u64 }
}

#[inline]
fn hash_of(op: Op, args: &[Value]) -> u64 {
    let seed = seed_of(op, op.has_fields());
    match padded(args) {
        Some(near) => mix(seed, near),
        None => args.chunks(NEAR_ARGS).filter_map(padded).fold(seed, mix),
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
        if slot.0 != 0 {
            return self.find_or_add(Op::Const(word), Type::I32, &[]);
        }
        *slot = (word, self.program.create(Op::Const(word), Type::I32, &[], Block::ENTRY));
        slot.1
    }

    /// A constant of 64 bits, or a vector.
    pub(super) fn wide_constant(&mut self, ty: Type, bits: u64) -> Value {
        let high = self.word((bits >> 32) as u32);
        self.hashed(Op::Const(bits as u32), ty, &[high])
    }

    /// Appends an instruction with few operands, unless constants decide it or an equal one dominates this point.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn numbered(&mut self, op: Op, form: Form, [a, b, c]: Near) -> Value {
        if op.has_fields() { self.place::<true>(op, form, a, b, c) } else { self.place::<false>(op, form, a, b, c) }
    }

    /// The common case, in which the instruction is plainly new. It calls nothing, and the operands come one by one,
    /// so that all stays in registers.
    #[inline(never)]
    fn place<const HAS_FIELDS: bool>(&mut self, op: Op, form: Form, a: Value, b: Value, c: Value) -> Value {
        let is_constant = |value: Value| matches!(self.op_of(value), Op::Const(_));
        let reads = HAS_FIELDS && matches!(op, Op::LoadConstant(..) | Op::Input(..));
        let is_crowded = self.program.insts.is_full() || self.open.len() == self.open.capacity();
        if is_crowded || !reads && is_constant(a) && is_constant(b) {
            return self.search(op, form, a, b, c);
        }
        let chain = self.numbering.chain_of(mix(seed_of(op, HAS_FIELDS), [a, b, c]));
        let head = self.numbering.heads[chain];
        let mut other = head;
        for _ in 0..SHORT_CHAIN {
            if other == Value::NONE {
                self.numbering.heads[chain] = Value::new(self.value_count());
                return self.list(op, form, [a, b, c], head);
            }
            let known = self.inst(other);
            if known.near_args[0] == a && known.near_args[1] == b {
                break;
            }
            other = known.next;
        }
        self.search(op, form, a, b, c)
    }

    #[inline(never)]
    fn search(&mut self, op: Op, form: Form, a: Value, b: Value, c: Value) -> Value {
        let args = &[a, b, c][..form.arg_count.into()];
        if matches!((self.op_of(a), self.op_of(b)), (Op::Const(_), Op::Const(_)))
            && let Some(known) = self.fold(op, form.ty, args)
        {
            return known;
        }
        let value = self.find_or_add(op, form.ty, args);
        self.program.insts[value].settled |= form.settled;
        value
    }

    /// An equal instruction that dominates this point, or else a new one.
    #[inline(never)]
    pub(super) fn hashed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.find_or_add(op, ty, args)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find_or_add(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if self.value_count() > SHORT_CHAIN / 2 * self.numbering.heads.len() {
            self.spread_chains();
        }
        let (chain, near) = (self.numbering.chain_of(hash_of(op, args)), padded(args));
        let (mut before, mut other) = (Value::NONE, self.numbering.heads[chain]);
        for _ in 0..LONGEST_CHAIN {
            if other == Value::NONE {
                break;
            }
            let known = self.inst(other);
            let has_args = near.map_or_else(|| self.args(other) == args, |near| known.near_args == near);
            if has_args && known.op == op && known.ty == ty {
                if self.serves(known) {
                    return other;
                }
                // The new one takes its place, so that the arms of many branches do not make one long chain.
                let next = known.next;
                *before.present().map_or(&mut self.numbering.heads[chain], |it| &mut self.program.insts[it].next) =
                    next;
                break;
            }
            (before, other) = (other, known.next);
        }
        let value = match op {
            Op::Const(_) => self.program.create(op, ty, args, Block::ENTRY),
            _ => self.append(op, ty, args),
        };
        self.program.insts[value].next = std::mem::replace(&mut self.numbering.heads[chain], value);
        value
    }

    /// Makes the table large enough for twice the instructions so far.
    #[cold]
    fn spread_chains(&mut self) {
        let chains = (2 * self.value_count()).next_power_of_two();
        let old_heads = std::mem::replace(&mut self.numbering.heads, vec![Value::NONE; chains].into());
        self.numbering.shift = u64::BITS - chains.ilog2();
        for mut value in old_heads {
            while value != Value::NONE {
                let chain = self.numbering.chain_of(hash_of(self.op_of(value), self.args(value)));
                let head = std::mem::replace(&mut self.numbering.heads[chain], value);
                value = std::mem::replace(&mut self.program.insts[value].next, head);
            }
        }
    }

    /// Whether `known` can stand for an equal instruction here. It must dominate this point, and see the same lanes.
    #[inline]
    fn serves(&self, known: &Inst) -> bool {
        known.block == self.block
            || matches!(known.op, Op::Const(_))
            || self.scopes[known.block].dominated.contains(&self.scopes[self.block].position)
                && (self.interface.flow == Flow::Lockstep || known.op.class() != Class::Wave)
    }
}
