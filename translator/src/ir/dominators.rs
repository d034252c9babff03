//! The dominator tree.
//!
//! Where every cycle has one way in, back edges change nothing: a block's parent is the nearest common ancestor of its
//! earlier predecessors. Any other graph takes Lengauer and Tarjan's algorithm. Both take O(n log n).

use std::ops::Range;

use super::{Ancestors, Block, Cfg, Handle, Table};

pub struct Dominators(Table<Block, Node>);

#[derive(Clone, Copy)]
struct Node {
    parent: Block,
    /// The preorder numbers of the blocks that it dominates.
    start: u32,
    size: u32,
    /// The next of those to give out.
    next: u32,
}

/// With no more blocks than this, climbing the tree step by step is quickest.
const FEW_BLOCKS: usize = 128;

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let mut this =
            Self(Table::filled(cfg.block_count(), Node { parent: Block::ENTRY, start: 0, size: 0, next: 0 }));
        let mut ancestors = (cfg.order.len() > FEW_BLOCKS).then(|| Ancestors::new(cfg.block_count(), 0));
        for &block in &cfg.order[1..] {
            let Some((&(mut parent, _), others)) = cfg.predecessors(block).split_first() else { continue };
            for &(from, _) in others.iter().take_while(|&&(from, _)| cfg.rank(from) < cfg.rank(block)) {
                parent = match &ancestors {
                    Some(ancestors) => Block::new(ancestors.common(parent.index(), from.index())),
                    None => this.climb(cfg, parent, from),
                };
            }
            this.0[block].parent = parent;
            ancestors.iter_mut().for_each(|ancestors| ancestors.add(block.index(), parent.index()));
        }
        this.number(cfg);

        if cfg.has_loops && this.has_side_entry(cfg) {
            for (block, parent) in parents_in_any_graph(cfg) {
                this.0[block].parent = parent;
            }
            this.number(cfg);
        }
        this
    }

    /// Whether some cycle can be entered at two blocks.
    pub fn has_side_entry(&self, cfg: &Cfg) -> bool {
        cfg.order.iter().any(|&head| {
            let enters_late = |&(from, _): &(Block, u8)| cfg.rank(from) > cfg.rank(head) && !self.dominates(head, from);
            cfg.is_loop_head(head) && cfg.predecessors(head).iter().any(enters_late)
        })
    }

    fn climb(&self, cfg: &Cfg, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if cfg.rank(a) > cfg.rank(b) { &mut a } else { &mut b };
            *later = self.parent(*later);
        }
        a
    }

    fn number(&mut self, cfg: &Cfg) {
        cfg.order.iter().for_each(|&block| self.0[block].size = 1);
        for &block in cfg.order[1..].iter().rev() {
            let Node { parent, size, .. } = self.0[block];
            self.0[parent].size += size;
        }
        self.0[Block::ENTRY].next = 1;
        for &block in &cfg.order[1..] {
            let Node { parent, size, .. } = self.0[block];
            let start = self.0[parent].next;
            self.0[parent].next += size;
            self.0[block] = Node { parent, start, size, next: start + 1 };
        }
    }

    /// The immediate dominator. The entry is its own.
    pub fn parent(&self, block: Block) -> Block {
        self.0[block].parent
    }

    /// The preorder numbers of the blocks that `block` dominates, its own first.
    pub fn span(&self, block: Block) -> Range<u32> {
        let Node { start, size, .. } = self.0[block];
        start..start + size
    }

    /// Whether every path to `b` goes through `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.0[b].start.wrapping_sub(self.0[a].start) < self.0[a].size
    }
}

/// Semidominators as by Lengauer and Tarjan, and from them the parents as by Georgiadis. Blocks go by their preorder
/// numbers in a depth-first search.
fn parents_in_any_graph(cfg: &Cfg) -> Vec<(Block, Block)> {
    let (blocks, numbers, above) = search(cfg);
    let mut semi: Vec<usize> = (0..blocks.len()).collect();
    // The forest of finished blocks: an ancestor of each, and the least semidominator on the way there.
    let (mut link, mut least, mut path) = (above.clone(), semi.clone(), Vec::new());
    for at in (1..blocks.len()).rev() {
        for &(from, _) in cfg.predecessors(blocks[at]) {
            let mut node = numbers[from];
            while node > at && link[node] > at {
                path.push(node);
                node = link[node];
            }
            while let Some(below) = path.pop() {
                (least[below], link[below]) = (least[below].min(least[node]), link[node]);
                node = below;
            }
            semi[at] = semi[at].min(least[node]);
        }
        least[at] = semi[at];
    }
    let mut tree = Ancestors::new(blocks.len(), 0);
    let parent = |at: usize| {
        let parent = tree.nearest_up_to(above[at], semi[at]);
        tree.add(at, parent);
        (blocks[at], blocks[parent])
    };
    (1..blocks.len()).map(parent).collect()
}

/// The blocks in preorder, their numbers, and the number of each one's parent in the search.
fn search(cfg: &Cfg) -> (Vec<Block>, Table<Block, usize>, Vec<usize>) {
    let mut successors: Table<Block, Vec<Block>> = Table::filled(cfg.block_count(), Vec::new());
    for &block in &cfg.order {
        cfg.predecessors(block).iter().for_each(|&(from, _)| successors[from].push(block));
    }
    let (mut blocks, mut numbers, mut above) = (Vec::new(), Table::filled(cfg.block_count(), usize::MAX), Vec::new());
    let mut stack = vec![(Block::ENTRY, 0)];
    while let Some((block, parent)) = stack.pop() {
        if numbers[block] == usize::MAX {
            numbers[block] = blocks.len();
            stack.extend(successors[block].iter().map(|&next| (next, blocks.len())));
            blocks.push(block);
            above.push(parent);
        }
    }
    (blocks, numbers, above)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::parse::test_interface;
    use crate::ir::{Builder, Program, Terminator, Value};

    fn random_graph(blocks: usize, back_edges: u64, seed: u64) -> Program {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut below = |limit: usize| random.usize(..limit);
        let mut b = Builder::new(test_interface(), 0);
        (1..blocks).for_each(|_| _ = b.new_block());
        for block in 0..blocks - 1 {
            let mut target = || match below(8) as u64 {
                kind if kind < back_edges => Block::new(1 + below(block + 1)).into(),
                _ => Block::new((block + 1 + below(4)).min(blocks - 1)).into(),
            };
            b.switch_to(Block::new(block));
            b.terminate(Terminator::Branch(Value::TRUE, [target(), target()]));
        }
        b.finish()
    }

    #[test]
    fn a_block_dominates_just_what_its_removal_cuts_off() {
        for seed in 0..120 {
            let program = random_graph(if seed % 10 == 0 { 300 } else { 24 }, seed % 3, seed);
            let cfg = Cfg::new(&program);
            let dominators = Dominators::new(&cfg);
            for &removed in &cfg.order {
                let (mut reached, mut stack) = (Table::filled(cfg.block_count(), false), vec![Block::ENTRY]);
                while let Some(block) = stack.pop() {
                    if block != removed && !std::mem::replace(&mut reached[block], true) {
                        stack.extend(program.blocks[block].terminator.edges().iter().map(|edge| edge.to));
                    }
                }
                let agrees = |&block: &Block| dominators.dominates(removed, block) != reached[block];
                assert!(cfg.order.iter().all(agrees), "seed {seed}, {removed:?}");
            }
        }
    }
}
