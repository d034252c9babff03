//! The natural loops of a graph, and how they nest.

use std::ops::Range;

use super::{Block, Cfg, Dominators, Table};

/// A loop is named by its head. The entry stands for the loop around everything.
pub struct Loops {
    heads: Table<Block, Block>,
    spans: Table<Block, Range<u32>>,
    /// Whether every cycle has one way in. Cycles that have more are not among the loops.
    pub reducible: bool,
}

impl Loops {
    pub fn new(block_count: usize, cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut heads = Table::filled(block_count, Block::ENTRY);
        let mut parents = heads.clone();
        // For each block, a loop found around it; following these leads to the outermost so far.
        let mut outer = heads.clone();
        let mut sizes = Table::filled(block_count, 1);
        let mut reducible = true;
        let mut stack = Vec::new();
        let loop_heads = || cfg.order.iter().copied().filter(|&block| cfg.is_loop_head(block));
        for head in loop_heads().rev() {
            heads[head] = head;
            for &(from, _) in cfg.predecessors(head).iter().filter(|&&(from, _)| cfg.rank(from) >= cfg.rank(head)) {
                if dominators.dominates(head, from) { stack.push(from) } else { reducible = false }
            }
            while let Some(mut block) = stack.pop() {
                while outer[block] != Block::ENTRY {
                    block = std::mem::replace(&mut outer[block], head);
                }
                if block == head {
                    continue;
                }
                outer[block] = head;
                if heads[block] == block {
                    parents[block] = head;
                    sizes[head] += sizes[block];
                } else {
                    heads[block] = head;
                }
                stack.extend(cfg.predecessors(block).iter().map(|&(from, _)| from));
            }
        }
        let mut spans = Table::filled(block_count, 0..1);
        for head in loop_heads() {
            let start = spans[parents[head]].end;
            spans[parents[head]].end += sizes[head];
            spans[head] = start..start + 1;
        }
        Self { heads, spans, reducible }
    }

    /// The innermost loop around `block`.
    pub fn innermost(&self, block: Block) -> Block {
        self.heads[block]
    }

    /// A number for `block` that lies in the span of just the loops around it.
    pub fn position(&self, block: Block) -> u32 {
        self.spans[self.heads[block]].start
    }

    pub fn span(&self, head: Block) -> Range<u32> {
        self.spans[head].clone()
    }

    pub fn contains(&self, head: Block, block: Block) -> bool {
        self.spans[head].contains(&self.position(block))
    }
}
