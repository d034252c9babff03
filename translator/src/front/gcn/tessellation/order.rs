//! An order of a program's blocks in which each loop ends before whatever follows it begins.

use crate::ir::{Block, Cfg, Dominators, Loops, Program, Table};

/// Only an edge that closes a loop leads back in it. A plain reverse post-order may put a loop's exit before its body.
pub(super) struct Order {
    pub cfg: Cfg,
    pub blocks: Vec<Block>,
    pub places: Table<Block, usize>,
    pub is_in_loop: Table<Block, bool>,
}

impl Order {
    /// There is none if a loop has several entries.
    pub fn new(program: &Program) -> Option<Self> {
        let (cfg, count) = (Cfg::new(program), program.blocks.len());
        let dominators = Dominators::new(&cfg);
        if dominators.has_side_entry(&cfg) {
            return None;
        }
        // The entry stands for the loop around everything. An inner loop is one member, which its head stands for.
        let loops = Loops::new(count, &cfg, &dominators);
        let (mut around, mut members) = (Table::filled(count, Block::ENTRY), Table::filled(count, Vec::new()));
        for &block in &cfg.order[1..] {
            let mut head = loops.innermost(dominators.parent(block));
            while head != Block::ENTRY && !loops.contains(head, block) {
                head = around[head];
            }
            around[block] = head;
            members[head].push(block);
        }
        let (mut blocks, mut places, mut pending) = (Vec::new(), Table::filled(count, 0), vec![Block::ENTRY]);
        while let Some(block) = pending.pop() {
            places[block] = blocks.len();
            blocks.push(block);
            pending.extend(members[block].iter().rev());
        }
        let is_in_loop = program.blocks.handles().map(|block| loops.innermost(block) != Block::ENTRY).collect();
        Some(Self { cfg, blocks, places, is_in_loop })
    }
}
