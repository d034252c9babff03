//! Value numbering: finds an earlier instruction that computes the same.
//!
//! It is a hash table whose chains run through the instructions themselves, so adding one allocates nothing.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::op::Slot;
use super::program::{Form, NEAR_ARGS, Near, padded};
use super::{Block, Builder, Class, Flow, Handle, Inst, Io, Op, Type, Value};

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
            shift: u32::BITS - chains.ilog2(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn chain_of(&self, hash: u32) -> usize {
        (hash >> self.shift) as usize
    }
}

/// `seed` stands for the operation, or for it and earlier operands.
#[cfg_attr(not(debug_assertions), inline(always))]
fn mix(seed: u32, args: Near) -> u32 {
    let [a, b, c] = args.map(|arg| arg.index() as u32);
    let rest = (c << 8).wrapping_add(seed);
    a.wrapping_mul(0x9e37_79b1).wrapping_add(b.wrapping_mul(0xc13f_a9a9)).wrapping_add(rest.wrapping_mul(0x91e1_0da5))
}

/// It has the fields in which many instructions with equal operands may differ.
#[cfg_attr(not(debug_assertions), inline(always))]
fn seed_of(op: Op, has_fields: bool) -> u32 {
    let of_input = |input: usize, component: u8| (input as u32) << 2 | u32::from(component);
    let fields = match op {
        _ if !has_fields => 0,
        Op::Const(word) => return word,
        Op::Extract(number) | Op::Ballot(number) | Op::QuadSwizzle(number) => number.into(),
        Op::LoadConstant(memory, _) | Op::BufferWords(memory) => memory.index() as u32,
        Op::Input(Io::Builtin(builtin), component) => !of_input(builtin as usize, component),
        Op::Input(Io::Varying(varying), component) => of_input(varying.index(), component),
        Op::Interpolate(location, component) => of_input(location.into(), component),
        _ => rare_fields(op),
    };
    fields << 8 | op.kind() as u32
}

#[inline(never)]
fn rare_fields(op: Op) -> u32 {
    FxBuildHasher.hash_one(op) as u32
}

#[inline]
fn hash_of(op: Op, args: &[Value]) -> u32 {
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
            return self.hashed(Op::Const(word), Type::I32, &[]);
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

    /// The same, for a loop that does little else.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn numbered_inline(&mut self, op: Op, form: Form, [a, b, c]: Near) -> Value {
        if op.has_fields() {
            self.place::<true>(op, form, a, b, c)
        } else {
            self.place_inline::<false>(op, form, a, b, c)
        }
    }

    /// The operands come one by one, so that they stay in registers.
    #[inline(never)]
    fn place<const HAS_FIELDS: bool>(&mut self, op: Op, form: Form, a: Value, b: Value, c: Value) -> Value {
        self.place_inline::<HAS_FIELDS>(op, form, a, b, c)
    }

    /// The common case, in which the instruction is plainly new.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn place_inline<const HAS_FIELDS: bool>(&mut self, op: Op, form: Form, a: Value, b: Value, c: Value) -> Value {
        let is_constant = |value: Value| matches!(self.op_of(value), Op::Const(_));
        let reads = HAS_FIELDS && matches!(op, Op::LoadConstant(..) | Op::Input(..));
        if !reads && is_constant(a) && is_constant(b) {
            return self.fold_or_search(op, form, a, b, c);
        }
        let chain = self.numbering.chain_of(mix(seed_of(op, HAS_FIELDS), [a, b, c]));
        let head = self.numbering.heads[chain];
        let (mut other, mut steps) = (head, 0);
        while other != Value::NONE {
            let known = self.inst(other);
            steps += 1;
            if steps == SHORT_CHAIN || known.near_args[0] == a && known.near_args[1] == b {
                return self.search(op, form, a, b, c);
            }
            other = known.next;
        }
        // With room for it, nothing here makes a call.
        if self.program.insts.is_full() || self.open.len() == self.open.capacity() {
            return self.search(op, form, a, b, c);
        }
        self.numbering.heads[chain] = Value::new(self.value_count());
        self.list(op, form, [a, b, c], head)
    }

    #[inline(never)]
    fn fold_or_search(&mut self, op: Op, form: Form, a: Value, b: Value, c: Value) -> Value {
        let folded = match (self.inst(a), self.inst(b), op.signature().operands) {
            // Most are the arithmetic of addresses, on which no mode for floats has a bearing.
            (
                &Inst { op: Op::Const(x), ty: Type::I32, .. },
                &Inst { op: Op::Const(y), ty: Type::I32, .. },
                [Slot::Int, _],
            ) => op.eval_integer(Type::I32, x.into(), y.into(), 0, 0).map(|bits| self.bits(form.ty, bits)),
            _ if form.arg_count == 0 => None,
            _ => self.fold(op, form.ty, &[a, b, c][..form.arg_count.into()]),
        };
        folded.unwrap_or_else(|| self.search(op, form, a, b, c))
    }

    #[inline(never)]
    fn search(&mut self, op: Op, form: Form, a: Value, b: Value, c: Value) -> Value {
        let hash = mix(seed_of(op, op.has_fields()), [a, b, c]);
        let value = self.find_or_add(
            hash,
            |_, _, known| known.near_args[0] == a && known.near_args[1] == b && known.near_args[2] == c,
            (op, form.ty),
            |this| this.list(op, form, [a, b, c], Value::NONE),
        );
        self.program.insts[value].settled |= form.settled;
        value
    }

    /// An equal instruction that dominates this point, or else a new one.
    #[inline(never)]
    pub(super) fn hashed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let add = |this: &mut Self| match op {
            Op::Const(_) => this.program.create(op, ty, args, Block::ENTRY),
            _ => this.append(op, ty, args),
        };
        self.find_or_add(hash_of(op, args), |this, other, _| this.args(other) == args, (op, ty), add)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find_or_add(
        &mut self,
        hash: u32,
        has_args: impl Fn(&Self, Value, &Inst) -> bool,
        (op, ty): (Op, Type),
        add: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if self.value_count() > SHORT_CHAIN / 2 * self.numbering.heads.len() {
            self.spread_chains();
        }
        let chain = self.numbering.chain_of(hash);
        let (mut before, mut other) = (Value::NONE, self.numbering.heads[chain]);
        for _ in 0..LONGEST_CHAIN {
            if other == Value::NONE {
                break;
            }
            let known = self.inst(other);
            if known.op == op && known.ty == ty && has_args(self, other, known) {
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
        let value = add(self);
        self.program.insts[value].next = std::mem::replace(&mut self.numbering.heads[chain], value);
        value
    }

    /// Makes the table large enough for twice the instructions so far.
    #[cold]
    fn spread_chains(&mut self) {
        let chains = (2 * self.value_count()).next_power_of_two();
        let old_heads = std::mem::replace(&mut self.numbering.heads, vec![Value::NONE; chains].into());
        self.numbering.shift = u32::BITS - chains.ilog2();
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
