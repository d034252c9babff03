//! The shape of a program's graph: block order, predecessors and dominators.

use std::ops::Range;

use super::{Block, Edge, Handle, Program, Table};

/// The blocks that the entry reaches, and the edges between them.
pub struct Cfg {
    /// Reverse post-order. A branch's first edge comes first, where the graph leaves a choice.
    pub order: Vec<Block>,
    ranks: Table<Block, u32>,
    /// Where each block's run in `sources` starts, and one more entry for the end.
    starts: Vec<u32>,
    sources: Vec<(Block, u8)>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new(program: &Program) -> Self {
        let count = program.blocks.len();
        let edges = |block: Block| program.blocks[block].terminator.edges();
        let mut ranks = Table::filled(count, UNREACHED);
        let mut order = Vec::with_capacity(count);
        let mut starts = vec![0; count + 1];
        let mut stack = vec![(Block::ENTRY, edges(Block::ENTRY))];
        ranks[Block::ENTRY] = 0;
        while let Some((block, remaining)) = stack.last_mut() {
            if let Some(edge) = remaining.split_off_last() {
                starts[edge.to.index()] += 1;
                if std::mem::replace(&mut ranks[edge.to], 0) == UNREACHED {
                    stack.push((edge.to, edges(edge.to)));
                }
            } else {
                order.push(*block);
                stack.pop();
            }
        }
        order.reverse();

        // Each entry becomes the end of its run, and filling the run backward leaves it at the start.
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut sources = vec![(Block::ENTRY, 0); total as usize];
        for (rank, &block) in order.iter().enumerate().rev() {
            ranks[block] = rank as u32;
            for (slot, edge) in edges(block).iter().enumerate().rev() {
                starts[edge.to.index()] -= 1;
                sources[starts[edge.to.index()] as usize] = (block, slot as u8);
            }
        }
        Self { order, ranks, starts, sources }
    }

    /// A block's place in [`Self::order`]. An edge that does not raise the rank closes a cycle.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.ranks[block]
    }

    /// The source of each edge into `block`, by rank, and the edge's place in that terminator.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[(Block, u8)] {
        &self.sources[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// The edges into `block`, with their sources.
    pub fn incoming<'a>(
        &'a self,
        program: &'a Program,
        block: Block,
    ) -> impl Iterator<Item = (Block, &'a Edge)> + Clone {
        let edge = |from: Block, slot: u8| &program.blocks[from].terminator.edges()[usize::from(slot)];
        self.predecessors(block).iter().map(move |&(from, slot)| (from, edge(from, slot)))
    }

    /// Whether an edge that closes a cycle leads to `block`.
    pub fn is_loop_head(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|&(from, _)| self.rank(from) >= self.rank(block))
    }
}

/// The dominator tree, by Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm".
pub struct Dominators {
    parents: Table<Block, Block>,
    spans: Table<Block, Range<u32>>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let count = cfg.ranks.len();
        let mut parents = Table::filled(count, Block::ENTRY);
        let mut first_round = true;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order[1..] {
                let seen = |from: &Block| !first_round || cfg.rank(*from) < cfg.rank(block);
                // Latest first, so that the many edges into a shared exit cost one climb in all.
                let sources = cfg.predecessors(block).iter().rev().map(|&(from, _)| from).filter(seen);
                let common = sources.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if cfg.rank(a) > cfg.rank(b) { &mut a } else { &mut b };
                        *later = parents[*later];
                    }
                    a
                });
                let parent = common.unwrap_or(Block::ENTRY);
                changed |= std::mem::replace(&mut parents[block], parent) != parent;
            }
            if std::mem::take(&mut first_round) {
                changed = cfg.order.iter().any(|&block| cfg.is_loop_head(block));
            }
        }

        let mut sizes = Table::filled(count, 1);
        for &block in cfg.order[1..].iter().rev() {
            sizes[parents[block]] += sizes[block];
        }
        // A span grows as children take their numbers from its end.
        let mut spans = Table::filled(count, 0..0);
        spans[Block::ENTRY] = 0..1;
        for &block in &cfg.order[1..] {
            let start = spans[parents[block]].end;
            spans[parents[block]].end += sizes[block];
            spans[block] = start..start + 1;
        }
        Self { parents, spans }
    }

    /// The immediate dominator. The entry is its own.
    pub fn parent(&self, block: Block) -> Block {
        self.parents[block]
    }

    /// The preorder numbers of the blocks that `block` dominates, its own first.
    pub fn span(&self, block: Block) -> Range<u32> {
        self.spans[block].clone()
    }

    /// Whether every path to `b` goes through `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.spans[a].contains(&self.spans[b].start)
    }
}
