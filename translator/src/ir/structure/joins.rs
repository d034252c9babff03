//! The joins that a program names, and what they mean for the ways out of its loops.
//!
//! The graph alone cannot tell `loop { if c { vote; break } }` from `loop { if c { break } } vote`. In the first, lanes
//! vote in the turn in which they leave; in the second, they wait for one another first. A named join tells the two
//! apart: what comes before it stays in the loop, and the join itself goes behind it.

use super::graph::{Graph, Kind, NodeId};
use crate::ir::{BlockData, Class, Handle, Program};

/// A program's [joins](crate::ir::Builder::name_join), by the numbers of its blocks.
#[derive(Default)]
pub struct Joins {
    /// Each block that names a join, and that join.
    pub named: Vec<[u32; 2]>,
    /// For each block, whether it can tell which lanes run it together. It may be empty if no join is named.
    pub sees_lanes: Vec<bool>,
}

impl Joins {
    pub fn of(program: &Program) -> Self {
        if program.joins.is_empty() {
            return Self::default();
        }
        let sees_lanes = |block: &BlockData| block.insts.iter().any(|&it| program.op_of(it).class() == Class::Wave);
        Self {
            named: program.joins.iter().map(|pair| pair.map(|block| block.index() as u32)).collect(),
            sees_lanes: program.blocks.iter().map(|(_, block)| sees_lanes(block)).collect(),
        }
    }
}

/// What the joins mean for one node of a [`Graph`].
#[derive(Clone, Default)]
pub(super) struct Meeting {
    /// The nodes that name it as their join.
    pub named_by: Vec<NodeId>,
    /// The least place in the graph's order at which a join that lies ahead of it was named.
    first_naming: usize,
    /// It is a loop, and lanes that leave it go on to a join that was named before it.
    pub is_awaited: bool,
    /// Lanes can be told apart in it or after it, before they come to a join that was named earlier.
    pub sees_lanes: bool,
}

/// One for each node, or none at all if the joins change nothing.
pub(super) fn meetings(graph: &Graph, joins: &Joins) -> Vec<Meeting> {
    let count = graph.nodes.len();
    if joins.named.is_empty() || graph.nodes.iter().all(|node| node.kind != Kind::Loop) {
        return Vec::new();
    }
    let (mut ranks, mut node_of_block) = (vec![usize::MAX; count], vec![None; count]);
    for (rank, &node) in graph.order.iter().enumerate() {
        ranks[node] = rank;
        if let Kind::Block(block) = graph.nodes[node].kind {
            node_of_block[block as usize] = Some(node);
        }
    }
    let (mut meetings, mut names) = (vec![Meeting::default(); count], vec![Vec::new(); count]);
    for &[block, join] in &joins.named {
        // A join that heads a loop is that loop's node. Lanes meet there in each turn anyway.
        let (Some(from), join) = (node_of_block[block as usize], join as usize) else { continue };
        if (ranks[from] + 1..usize::MAX).contains(&ranks[join]) {
            meetings[join].named_by.push(from);
            names[from].push(join);
        }
    }

    for &node in graph.order.iter().rev() {
        let (kind, named_by) = (graph.nodes[node].kind, &meetings[node].named_by);
        let ahead = graph.successors(node).map(|to| meetings[to].first_naming).min().unwrap_or(usize::MAX);
        let first_naming = named_by.iter().map(|&from| ranks[from]).fold(ahead, usize::min);
        let unjoined = graph.successors(node).filter(|&to| meetings[to].named_by.is_empty());
        let sees_lanes = matches!(kind, Kind::Block(block) if joins.sees_lanes[block as usize])
            || unjoined.chain(names[node].iter().copied()).any(|to| meetings[to].sees_lanes);
        let meeting = &mut meetings[node];
        (meeting.first_naming, meeting.sees_lanes) = (first_naming, sees_lanes);
        meeting.is_awaited = kind == Kind::Loop && ahead < ranks[node];
    }
    meetings
}
