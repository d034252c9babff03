//! The shape of a program's graph: block order and predecessors.

use super::{Block, Edge, Program, Table};

/// The blocks that the entry reaches, and the edges between them.
pub struct Cfg {
    /// Reverse post-order. A branch's first edge comes first, where the graph leaves a choice.
    pub order: Vec<Block>,
    /// Whether any edge closes a cycle.
    pub has_loops: bool,
    nodes: Table<Block, Node>,
    sources: Vec<(Block, u8)>,
}

#[derive(Clone, Copy)]
struct Node {
    rank: u32,
    /// Its run in `sources`.
    start: u32,
    end: u32,
    is_loop_head: bool,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new(program: &Program) -> Self {
        let count = program.blocks.len();
        let edges = |block: Block| program.blocks[block].terminator.edges();
        let mut nodes = Table::filled(count, Node { rank: UNREACHED, start: 0, end: 0, is_loop_head: false });
        let (mut order, mut stack) = (Vec::with_capacity(count), Vec::with_capacity(count));
        stack.push((Block::ENTRY, edges(Block::ENTRY)));
        nodes[Block::ENTRY].rank = 0;
        while let Some((block, remaining)) = stack.last_mut() {
            if let Some(edge) = remaining.split_off_last() {
                let node = &mut nodes[edge.to];
                node.end += 1;
                if std::mem::replace(&mut node.rank, 0) == UNREACHED {
                    stack.push((edge.to, edges(edge.to)));
                }
            } else {
                order.push(*block);
                stack.pop();
            }
        }
        order.reverse();

        // So far `end` counts the edges. Each run starts empty, and grows as it is filled.
        let mut total = 0;
        for (rank, &block) in (0..).zip(&order) {
            let node = &mut nodes[block];
            (node.rank, node.start, node.end, total) = (rank, total, total, total + node.end);
        }
        let (mut sources, mut has_loops) = (vec![(Block::ENTRY, 0); total as usize], false);
        for (rank, &block) in (0..).zip(&order) {
            for (slot, edge) in (0..).zip(edges(block)) {
                let node = &mut nodes[edge.to];
                sources[node.end as usize] = (block, slot);
                (node.end, node.is_loop_head) = (node.end + 1, node.rank <= rank);
                has_loops |= node.is_loop_head;
            }
        }
        Self { order, has_loops, nodes, sources }
    }

    /// The size of a table with an entry for each block.
    pub fn block_count(&self) -> usize {
        self.nodes.len()
    }

    /// A block's place in [`Self::order`]. An edge that does not raise the rank closes a cycle.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block].rank
    }

    /// The source of each edge into `block`, by rank, and the edge's place in that terminator.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[(Block, u8)] {
        let Node { start, end, .. } = self.nodes[block];
        &self.sources[start as usize..end as usize]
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
    #[inline]
    pub fn is_loop_head(&self, block: Block) -> bool {
        self.nodes[block].is_loop_head
    }
}
