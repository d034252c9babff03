//! The code in which turns are looked for: one long block, or a ladder.
//!
//! A *ladder* is what a loop with a `break` unrolls to. Each of its blocks but the last ends in a test, which leads to
//! the next block or out of them all.

use super::FEWEST_TURNS;
use crate::ir::{Align, Block, Cfg, Op, Program, Table, Terminator, Value};
use crate::passes::motion::is_movable;

/// Following the ways out of a ladder takes the square of its length.
const LONGEST_LADDER: usize = 257;

pub struct Stretch<'a> {
    pub program: &'a Program,
    cfg: &'a Cfg,
    pub blocks: &'a [Block],
    /// The instructions of those blocks, in order.
    pub insts: Vec<Value>,
    /// The place of each among them, from 1. Other values have 0.
    places: Table<Value, u32>,
    /// For each block, where its instructions end among them.
    pub ends: Vec<usize>,
    /// For each test of a ladder: its condition, and then the values that it gives to the phis of `exit`.
    pub tests: Vec<Vec<Value>>,
    pub exit: Block,
    /// Which of a test's two edges leads to the next block.
    pub onward: usize,
}

/// The edge of a test that leads on, if `block` ends in one.
fn onward_edge(program: &Program, cfg: &Cfg, block: Block) -> Option<usize> {
    let Terminator::Branch(_, edges) = &program.blocks[block].terminator else { return None };
    let is_private = edges.each_ref().map(|edge| edge.args.is_empty() && cfg.predecessors(edge.to).len() == 1);
    (is_private[0] != is_private[1]).then_some(usize::from(is_private[1]))
}

/// The blocks of each ladder, and each block by itself, that have at least `size` instructions.
pub fn candidates(program: &Program, cfg: &Cfg, size: usize) -> Vec<Vec<Block>> {
    let length = |block: &Block| program.blocks[*block].insts.len();
    let test = |block: Block| {
        let condition = program.blocks[block].terminator.condition()?;
        Some((onward_edge(program, cfg, block)?, program.op_of(condition)))
    };
    let mut found = Vec::new();
    if cfg.order.len() > FEWEST_TURNS && program.joins.is_empty() {
        let (mut is_climbed, mut ladder) = (Table::filled(program.blocks.len(), false), Vec::new());
        for &first in &cfg.order {
            let Some(kind @ (onward, _)) = test(first).filter(|_| !is_climbed[first]) else { continue };
            let mut block = first;
            ladder.clear();
            while test(block) == Some(kind) && ladder.len() + 1 < LONGEST_LADDER {
                is_climbed[block] = true;
                ladder.push(block);
                block = program.blocks[block].terminator.edges()[onward].to;
            }
            ladder.push(block);
            if ladder.len() > FEWEST_TURNS && ladder.iter().map(length).sum::<usize>() >= size {
                found.push(ladder.clone());
            }
        }
    }
    found.extend(cfg.order.iter().filter(|block| length(block) >= size).map(|&block| vec![block]));
    found
}

impl<'a> Stretch<'a> {
    /// Of a ladder it takes as many of the last blocks as have nothing but arithmetic, and one way out.
    pub fn new(program: &'a Program, cfg: &'a Cfg, blocks: &'a [Block]) -> Option<Self> {
        let onward = onward_edge(program, cfg, blocks[0]).unwrap_or(0);
        let (mut tests, mut exit) = (Vec::<Vec<Value>>::new(), Block::ENTRY);
        for &block in blocks.iter().rev().skip(1) {
            let data = &program.blocks[block];
            let edge = &data.terminator.edges()[1 - onward];
            if !tests.is_empty() {
                let Some(forwarded) = forward(program, cfg, &tests, exit, edge.to) else { break };
                tests = forwarded;
            }
            tests.insert(0, data.terminator.condition().into_iter().chain(edge.args.iter().copied()).collect());
            exit = edge.to;
            if !data.insts.iter().all(|&value| is_movable(program, value)) {
                break;
            }
        }
        if blocks.len() > 1 && tests.len() < FEWEST_TURNS {
            return None;
        }
        let (blocks, mut insts, mut ends) = (&blocks[blocks.len() - 1 - tests.len()..], Vec::new(), Vec::new());
        for &block in blocks {
            insts.extend(&program.blocks[block].insts);
            ends.push(insts.len());
        }
        let mut places = Table::filled(program.value_count(), 0);
        (1..).zip(&insts).for_each(|(place, &value)| places[value] = place);
        Some(Self { program, cfg, blocks, insts, places, ends, tests, exit, onward })
    }

    /// Whether a loop may compute one of its instructions.
    #[inline]
    pub fn may_roll(&self, value: Value) -> bool {
        is_movable(self.program, value) || self.tests.is_empty() && moves_within_block(self.program.op_of(value))
    }

    /// Whether `members` give the same results when they run after the first `start` instructions.
    pub fn may_move_to(&self, start: usize, mut members: impl Iterator<Item = Value>) -> bool {
        let (program, (before, after)) = (self.program, self.insts.split_at(start));
        let last =
            |wanted: fn(Op) -> bool| before.iter().rposition(|&it| wanted(program.op_of(it))).map_or(0, |at| at + 1);
        let (last_effect, last_discard) = (last(Op::has_effect), last(|op| op == Op::Discard));
        let next_effect = start + after.iter().take_while(|&&it| !program.op_of(it).has_effect()).count();
        members.all(|member| match program.op_of(member) {
            Op::Load(..) => (last_effect + 1..=next_effect).contains(&self.known_after(member)),
            // On some devices a discarded pixel is lost to its quad.
            _ => !program.needs_quad(member) || self.known_after(member) > last_discard,
        })
    }

    /// How many of the instructions must have run for `value` to be known. It may lie behind them all.
    pub fn known_after(&self, value: Value) -> usize {
        let is_earlier = || self.cfg.rank(self.program.inst(value).block) <= self.cfg.rank(self.blocks[0]);
        match self.places[value] {
            0 if !is_earlier() => usize::MAX,
            place => place as usize,
        }
    }
}

/// What tests that lead to `from` give to `to`, if `from` is that block or only passes values on to it.
fn forward(program: &Program, cfg: &Cfg, tests: &[Vec<Value>], from: Block, to: Block) -> Option<Vec<Vec<Value>>> {
    if from == to {
        return Some(tests.to_vec());
    }
    let data = &program.blocks[from];
    let Terminator::Jump(edge) = &data.terminator else { return None };
    let passed = |test: &Vec<Value>| {
        let value = |arg: &Value| data.phis.binary_search(arg).map_or(*arg, |at| test[1 + at]);
        std::iter::once(test[0]).chain(edge.args.iter().map(value)).collect()
    };
    // The phis of a loop's head have other users, so it cannot be left out.
    (edge.to == to && data.insts.is_empty() && !cfg.is_loop_head(from)).then(|| tests.iter().map(passed).collect())
}

/// Samples, since every pixel of a quad takes every turn of a loop with no test; and loads whose order does not matter.
/// Neither may [pass an effect](Stretch::may_move_to) that it could notice.
fn moves_within_block(op: Op) -> bool {
    matches!(op, Op::Sample(..)) || matches!(op, Op::Load(_, align) if align != Align::Coherent)
}
