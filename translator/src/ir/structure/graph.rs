//! The reducible form of a graph: each loop is entered through one `Loop` node, and without the back
//! edges no cycle is left.
//!
//! Loops are found from the inside out, after Havlak. An edge into the middle of a loop sets a flag
//! and goes to the loop's head instead, where a test of that flag sends it on.

use smallvec::SmallVec;

use super::{END, Exit, MAX_DEPTH, Outline, too_deep};
use crate::error::Result;

pub(super) type NodeId = usize;
pub(super) type EdgeId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Block(u32),
    /// Stands for a whole loop in the code around it. Its one edge leads to the body.
    Loop,
    /// Takes its first edge if a side entry to the given node is under way.
    Dispatch(NodeId),
}

pub(super) struct Node {
    pub kind: Kind,
    pub edges: std::ops::Range<EdgeId>,
    /// The innermost `Loop` around it.
    pub within: Option<NodeId>,
    pub weight: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Destination {
    Forward(NodeId),
    /// The next iteration of a `Loop`.
    Back(NodeId),
    End,
}

pub(super) struct Edge {
    pub to: Destination,
    /// The block that it went to at first.
    pub block: Option<u32>,
    /// The nodes that it reaches by a side entry, innermost first.
    pub side_entries: Vec<NodeId>,
}

pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// The reachable nodes, each after its forward predecessors.
    pub order: Vec<NodeId>,
}

/// An edge with the block that it leaves.
type Arrivals = SmallVec<[(EdgeId, NodeId); 2]>;

impl Graph {
    pub fn new(blocks: &[Outline], entry: u32) -> Result<Self> {
        let room = blocks.len() * 3 / 2;
        let mut graph = Self {
            nodes: Vec::with_capacity(room),
            edges: Vec::with_capacity(2 * room),
            order: Vec::with_capacity(room),
        };
        for (block, outline) in (0..).zip(blocks) {
            let targets = match &outline.exit {
                Exit::Jump(target) => std::slice::from_ref(target),
                Exit::Branch(targets) => targets,
            };
            let first = graph.edges.len();
            graph.edges.extend(targets.iter().map(|&target| match target {
                END => Edge::new(Destination::End, None),
                _ => Edge::new(Destination::Forward(target as usize), Some(target)),
            }));
            let edges = first..graph.edges.len();
            graph.nodes.push(Node { kind: Kind::Block(block), edges, within: None, weight: outline.weight });
        }
        let search = Search::new(&graph, entry as usize);
        graph.close_loops(search)?;
        Ok(graph)
    }

    /// The nodes that `node`'s forward edges lead to.
    pub fn successors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.edges[self.nodes[node].edges.clone()].iter().filter_map(|edge| match edge.to {
            Destination::Forward(to) => Some(to),
            _ => None,
        })
    }

    /// The block that runs first when control reaches `node`, unless a flag decides that.
    pub fn first_block(&self, node: NodeId) -> Option<u32> {
        let first = if self.nodes[node].kind == Kind::Loop { self.successors(node).next()? } else { node };
        match self.nodes[first].kind {
            Kind::Block(block) => Some(block),
            _ => None,
        }
    }

    fn close_loops(&mut self, mut search: Search) -> Result<()> {
        let blocks = self.nodes.len();
        // Union-find: each block leads to the head of the outermost loop found so far around it.
        let mut outer: Vec<NodeId> = (0..blocks).collect();
        let mut heights = vec![0; blocks];
        let mut added = vec![0..0; blocks];
        let mut work = Vec::with_capacity(16);
        for index in (0..search.preorder.len()).rev() {
            let head = search.preorder[index];
            if !search.arrivals[head].iter().any(|&(_, from)| search.descends(from, head)) {
                continue;
            }
            for (edge, from) in std::mem::take(&mut search.arrivals[head]) {
                if search.descends(from, head) {
                    self.edges[edge].to = Destination::Back(head);
                    work.push(from);
                } else {
                    search.arrivals[head].push((edge, from));
                }
            }
            let mut side_entries = Vec::new();
            heights[head] = 1;
            while let Some(from) = work.pop() {
                let member = find(&mut outer, from);
                if member == head {
                    continue;
                }
                outer[member] = head;
                self.nodes[member].within = Some(head);
                heights[head] = heights[head].max(heights[member] + 1);
                for (edge, from) in std::mem::take(&mut search.arrivals[member]) {
                    if search.descends(from, head) {
                        work.push(from);
                        continue;
                    }
                    if side_entries.last() != Some(&member) {
                        side_entries.push(member);
                    }
                    self.edges[edge].to = Destination::Forward(head);
                    self.edges[edge].side_entries.push(member);
                    search.arrivals[head].push((edge, from));
                }
            }
            if heights[head] > MAX_DEPTH {
                return Err(too_deep());
            }
            added[head] = self.make_loop(head, &side_entries);
        }
        for &block in search.postorder.iter().rev() {
            self.order.push(block);
            self.order.extend(added[block].clone());
        }
        Ok(())
    }

    /// Turns `head` into a `Loop`, followed by new nodes: a test for each side entry, then its block.
    fn make_loop(&mut self, head: NodeId, side_entries: &[NodeId]) -> std::ops::Range<NodeId> {
        let first = self.nodes.len();
        let edges = self.add_edges([first]);
        let block = std::mem::replace(&mut self.nodes[head], Node { kind: Kind::Loop, edges, within: None, weight: 1 });
        for &entry in side_entries {
            let edges = self.add_edges([entry, self.nodes.len() + 1]);
            self.nodes.push(Node { kind: Kind::Dispatch(entry), edges, within: Some(head), weight: 1 });
        }
        self.nodes.push(Node { within: Some(head), ..block });
        first..self.nodes.len()
    }

    fn add_edges<const N: usize>(&mut self, targets: [NodeId; N]) -> std::ops::Range<EdgeId> {
        self.edges.extend(targets.map(|target| Edge::new(Destination::Forward(target), None)));
        self.edges.len() - N..self.edges.len()
    }
}

impl Edge {
    fn new(to: Destination, block: Option<u32>) -> Self {
        Self { to, block, side_entries: Vec::new() }
    }
}

fn find(outer: &mut [NodeId], mut node: NodeId) -> NodeId {
    while outer[node] != node {
        outer[node] = outer[outer[node]];
        node = outer[node];
    }
    node
}

/// A depth-first search.
struct Search {
    preorder: Vec<NodeId>,
    postorder: Vec<NodeId>,
    /// The part of `preorder` that holds each node and its descendants; empty if it was not reached.
    spans: Vec<std::ops::Range<usize>>,
    arrivals: Vec<Arrivals>,
}

impl Search {
    fn new(graph: &Graph, entry: NodeId) -> Self {
        let count = graph.nodes.len();
        let mut search = Self {
            preorder: Vec::with_capacity(count),
            postorder: Vec::with_capacity(count),
            spans: vec![0..0; count],
            arrivals: (0..count).map(|_| Arrivals::new()).collect(),
        };
        search.spans[entry] = 0..1;
        search.preorder.push(entry);
        let mut path = Vec::with_capacity(count);
        path.push((entry, graph.nodes[entry].edges.clone()));
        while let Some((node, edges)) = path.last_mut() {
            let Some(edge) = edges.next() else {
                search.spans[*node].end = search.preorder.len();
                search.postorder.push(*node);
                path.pop();
                continue;
            };
            let Destination::Forward(to) = graph.edges[edge].to else { continue };
            search.arrivals[to].push((edge, *node));
            if search.spans[to].is_empty() {
                search.spans[to] = search.preorder.len()..search.preorder.len() + 1;
                search.preorder.push(to);
                path.push((to, graph.nodes[to].edges.clone()));
            }
        }
        search
    }

    fn descends(&self, node: NodeId, ancestor: NodeId) -> bool {
        self.spans[ancestor].contains(&self.spans[node].start)
    }
}
