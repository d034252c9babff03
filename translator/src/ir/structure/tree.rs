//! Where each node is written: under a node that dominates it, as an arm or as a follower.
//!
//! Followers run in the graph's order, so every forward edge leads either into an arm or to a follower
//! of one of its ancestors that is still to come.

use super::RUN_DEPTH;
use super::graph::{Graph, NodeId};
use super::joins::Meeting;
use crate::ir::Ancestors;

/// An exit of at most this weight is not worth a flag to move it behind its loop.
const LIGHT: u32 = 24;

/// A node's wish for a place other than the usual one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wish {
    None,
    /// To stay in the loop that it leaves, as in `if (found) { ...; break; }`.
    Inside,
    /// To follow the first node of its loop, where nothing is nested.
    Outermost,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    parent: NodeId,
    /// The innermost `Loop` in whose body it is written. That may be one that it has left.
    around: Option<NodeId>,
    /// It is written at the one edge that leads to it.
    pub is_arm: bool,
    /// The nodes that follow it, as a list from last to first.
    last_follower: Option<NodeId>,
    previous_follower: Option<NodeId>,
    /// How many forward edges lead to it.
    arrivals: u32,
    /// Its weight, with that of everything under it.
    pub weight: u32,
}

pub(super) struct Tree {
    pub places: Vec<Position>,
}

impl Tree {
    /// The tree that a person would write: one way out of each loop continues behind it, and other exits
    /// do their work before they `break`.
    pub fn natural(graph: &Graph, meetings: &[Meeting]) -> Self {
        let mut wishes = vec![Wish::None; graph.nodes.len()];
        let tree = Self::new(graph, &wishes, meetings);
        let mut exits = vec![0u32; graph.nodes.len()];
        for &from in &graph.order {
            for to in graph.successors(from) {
                // The edge of a `Loop` enters it; every other edge stays in its loops or leaves them.
                if graph.nodes[to].within != Some(from) {
                    exits[outermost_left(graph, from, to)] += 1;
                }
            }
        }
        for &node in &graph.order {
            let is_join = |exit: NodeId| meetings.get(exit).is_some_and(|meeting| !meeting.named_by.is_empty());
            let heaviest = tree.followers(node).max_by_key(|&exit| (is_join(exit), tree.places[exit].weight));
            for exit in tree.followers(node).filter(|&exit| !is_join(exit)) {
                let place = &tree.places[exit];
                if place.arrivals == 1 && exits[node] > 1 && (place.weight <= LIGHT || Some(exit) != heaviest) {
                    wishes[exit] = Wish::Inside;
                }
            }
        }
        if wishes.contains(&Wish::Inside) { Self::new(graph, &wishes, meetings) } else { tree }
    }

    /// A tree that nests less. `depths` tells how deep each node lies in this one.
    pub fn flattened(&self, graph: &Graph, depths: &[u32]) -> Self {
        let starts_run = |(place, depth): (&Position, &u32)| depth / RUN_DEPTH > depths[place.parent] / RUN_DEPTH;
        let wish = |node| if starts_run(node) { Wish::Outermost } else { Wish::None };
        Self::new(graph, &self.places.iter().zip(depths).map(wish).collect::<Vec<_>>(), &[])
    }

    /// The nodes written behind `node`, from last to first.
    pub fn followers(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.places[node].last_follower, |&next| self.places[next].previous_follower)
    }

    fn new(graph: &Graph, wishes: &[Wish], meetings: &[Meeting]) -> Self {
        let root = graph.order[0];
        let mut places = vec![Position::default(); graph.nodes.len()];
        let mut ancestors = Ancestors::new(graph.nodes.len(), root);
        places[root].parent = root;
        for &node in &graph.order {
            if node != root {
                // So far `parent` is the nearest common ancestor of its predecessors.
                let dominator = places[node].parent;
                let within = graph.nodes[node].within;
                let meeting = meetings.get(node);
                let named_by = meeting.map_or(&[][..], |meeting| &meeting.named_by);
                let (parent, may_be_arm) = match wishes[node] {
                    _ if within == Some(dominator) => (dominator, true),
                    _ if !named_by.is_empty() => {
                        // A join goes behind the loops that its lanes have entered since it was named.
                        let parted = named_by.iter().fold(dominator, |common, &from| ancestors.common(common, from));
                        let loops = std::iter::successors(places[dominator].around, |&head| places[head].around);
                        let left =
                            loops.take_while(|&head| Some(head) != within && Some(head) != places[parted].around);
                        left.last().map_or((dominator, true), |outermost| (outermost, false))
                    }
                    _ if meeting.is_some_and(|meeting| meeting.sees_lanes)
                        && places[dominator].around.is_some_and(|head| meetings[head].is_awaited) =>
                    {
                        (dominator, true)
                    }
                    Wish::Inside => (dominator, true),
                    Wish::Outermost => (within.and_then(|head| graph.successors(head).next()).unwrap_or(root), false),
                    Wish::None => {
                        let parent = outermost_left(graph, dominator, node);
                        (parent, parent == dominator)
                    }
                };
                places[node].parent = parent;
                places[node].around = if within == Some(parent) { within } else { places[parent].around };
                places[node].is_arm = may_be_arm && places[node].arrivals == 1;
                if !places[node].is_arm {
                    places[node].previous_follower = places[parent].last_follower.replace(node);
                }
                ancestors.add(node, parent);
            }
            for to in graph.successors(node) {
                let place = &mut places[to];
                place.parent = if place.arrivals == 0 { node } else { ancestors.common(place.parent, node) };
                place.arrivals += 1;
            }
        }
        for &node in graph.order[1..].iter().rev() {
            places[node].weight = places[node].weight.saturating_add(graph.nodes[node].weight);
            let Position { parent, weight, .. } = places[node];
            places[parent].weight = places[parent].weight.saturating_add(weight);
        }
        Self { places }
    }
}

/// The outermost loop that holds `from` and not `to`, or else `from` itself.
fn outermost_left(graph: &Graph, mut from: NodeId, to: NodeId) -> NodeId {
    while let Some(head) = graph.nodes[from].within.filter(|&head| Some(head) != graph.nodes[to].within) {
        from = head;
    }
    from
}
