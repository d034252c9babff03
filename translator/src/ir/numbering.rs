//! Value numbering: finds an earlier instruction that computes the same.
//!
//! Equal instructions have the same newest operand, and few instructions share one. So each value heads a short
//! list of such users, and most searches end at once, at an empty list. What does not fit a list is hashed.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::builder::{Scope, is_numbered};
use super::{Block, Builder, Handle, Inst, Op, Table, Type, Value};

/// A list grows no longer than this, so that a search takes constant time.
const LONGEST_LIST: usize = 12;

pub(super) struct Numbering {
    /// The 32-bit constants.
    words: FxHashMap<u32, Value>,
    /// The other constants, and the instructions that are in no list, each with its hash.
    others: HashTable<(u64, Value)>,
}

impl Numbering {
    /// With room for a program of about `capacity` instructions.
    pub fn new(capacity: usize) -> Self {
        let words = FxHashMap::with_capacity_and_hasher(24 + capacity / 8, FxBuildHasher);
        Self { words, others: HashTable::with_capacity(24) }
    }
}

impl Builder {
    #[inline]
    pub(super) fn word(&mut self, word: u32) -> Value {
        if word == 0 { Value::ZERO } else { self.other_word(word) }
    }

    fn other_word(&mut self, word: u32) -> Value {
        let create = || self.program.create(Op::Const(word, 0), Type::I32, &[], Block::ENTRY);
        *self.numbering.words.entry(word).or_insert_with(create)
    }

    /// Appends an instruction with few operands, unless an equal one dominates this point.
    #[inline(always)]
    pub(super) fn place(&mut self, inst: &Inst) -> Value {
        let fresh = Value::new(self.value_count());
        let mut next_user = Value::NONE;
        if is_numbered(inst.op) {
            let [a, b, c] = inst.near_args;
            let newest = a.max(b).max(c);
            next_user = self.inst(newest).first_user;
            if next_user != Value::NONE
                && let Some(found) = self.search(next_user, inst)
            {
                return found;
            }
            self.program.insts[newest].first_user = fresh;
        }
        self.program.insts.push(Inst { next_user, ..*inst });
        self.program.blocks[self.block].insts.push(fresh);
        fresh
    }

    /// Gives `None` if `inst` is to be added to the list that starts at `user`.
    #[inline]
    fn search(&mut self, mut user: Value, inst: &Inst) -> Option<Value> {
        for _ in 0..LONGEST_LIST {
            let known = self.inst(user);
            if known.op == inst.op
                && known.near_args == inst.near_args
                && known.ty == inst.ty
                && sees(&self.scopes, self.block, known.block)
            {
                return Some(user);
            }
            user = known.next_user.present()?;
        }
        let value = self.hashed(inst.op, inst.ty, &inst.near_args[..inst.arg_count.into()]);
        self.program.insts[value].settled |= inst.settled;
        Some(value)
    }

    /// An equal instruction that dominates this point, or else a new one.
    #[inline(never)]
    pub(super) fn hashed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let (hash, program) = (FxBuildHasher.hash_one((op, args)), &self.program);
        let equal = |&(_, known): &(u64, Value)| {
            program.op_of(known) == op && program.ty(known) == ty && program.args(known).iter().eq(args)
        };
        let fresh = Value::new(program.value_count());
        match self.numbering.others.entry(hash, equal, |&(hash, _)| hash) {
            Entry::Occupied(mut entry) => {
                let known = entry.get().1;
                if sees(&self.scopes, self.block, program.inst(known).block) {
                    return known;
                }
                entry.get_mut().1 = fresh;
            }
            Entry::Vacant(entry) => _ = entry.insert((hash, fresh)),
        }
        if let Op::Const(..) = op { self.program.create(op, ty, args, Block::ENTRY) } else { self.append(op, ty, args) }
    }
}

/// Whether `home` dominates `block`.
#[inline]
fn sees(scopes: &Table<Block, Scope>, block: Block, home: Block) -> bool {
    home == block || scopes[home].dominated.contains(&scopes[block].position)
}
