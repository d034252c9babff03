//! Writes a [`Tree`] as statements.
//!
//! A stack holds what is still to come at the current point: the followers of every open node, and the
//! end of every open loop. An edge to the top of the stack needs no statement. An edge to a place lower
//! down passes the followers above it, which must then be guarded by flags. That is known only when the
//! follower's turn comes, so every flag is written at first, and those never tested are dropped at the end.

use super::graph::{Destination, EdgeId, Graph, Kind, NodeId};
use super::tree::Tree;
use super::{Flag, Statement, Structure, Test};

pub(super) struct Nesting {
    pub structure: Structure,
    /// How many constructs are open around each node.
    pub depths: Vec<u32>,
}

impl Nesting {
    pub fn deepest(&self) -> u32 {
        self.depths.iter().copied().max().unwrap_or(0)
    }
}

/// The flags that each node may need.
#[derive(Clone, Copy)]
enum Purpose {
    /// This follower is to run.
    Run,
    /// What left this loop stays in the loop around it.
    Stay,
    /// Control is on its way into the middle of a loop, to this node.
    SideEntry,
}

const PURPOSES: usize = 3;

fn flag(node: NodeId, purpose: Purpose) -> Flag {
    (node * PURPOSES + purpose as usize) as Flag
}

enum Task {
    Node(NodeId),
    Edge(NodeId, EdgeId),
    SecondArm(NodeId, EdgeId),
    EndIf,
    Follower(NodeId),
    EndLoop(NodeId),
}

/// A follower, a loop's end or the program's end that is still to come.
struct Ahead {
    block: Option<u32>,
    /// The lowest place on the stack that an edge arriving here is bound for.
    lowest: usize,
}

struct OpenLoop {
    head: NodeId,
    /// Its end's place on the stack.
    place: usize,
    /// The outermost open loop that an edge from inside this one leaves.
    leaves: usize,
    /// Whether some edge leaves this loop and none around it.
    stays: bool,
}

struct Writer<'a> {
    graph: &'a Graph,
    tree: &'a Tree,
    statements: Vec<Statement>,
    tasks: Vec<Task>,
    ahead: Vec<Ahead>,
    loops: Vec<OpenLoop>,
    /// Each node's place in `ahead`: as a follower, and then as an open loop.
    places: Vec<usize>,
    indirect: Vec<bool>,
    depths: Vec<u32>,
    depth: u32,
    reachable: bool,
}

pub(super) fn lay_out(graph: &Graph, tree: &Tree, blocks: usize) -> Nesting {
    let mut writer = Writer {
        graph,
        tree,
        statements: Vec::with_capacity(graph.nodes.len() * 6),
        tasks: Vec::with_capacity(32),
        ahead: Vec::with_capacity(16),
        loops: Vec::new(),
        places: vec![0; graph.nodes.len()],
        indirect: vec![false; blocks],
        depths: vec![0; graph.nodes.len()],
        depth: 0,
        reachable: true,
    };
    writer.tasks.push(Task::Node(graph.order[0]));
    writer.ahead.push(Ahead { block: None, lowest: 0 });
    let mut side_entries: Vec<_> = graph.edges.iter().flat_map(|edge| &edge.side_entries).collect();
    side_entries.sort_unstable();
    side_entries.dedup();
    for &entry in side_entries {
        writer.set(entry, Purpose::SideEntry, false);
    }
    while let Some(task) = writer.tasks.pop() {
        match task {
            Task::Node(node) => writer.node(node),
            Task::Edge(from, edge) => writer.edge(from, edge),
            Task::SecondArm(from, edge) => writer.second_arm(from, edge),
            Task::EndIf => writer.end_if(),
            Task::Follower(node) => writer.follower(node),
            Task::EndLoop(head) => writer.end_loop(head),
        }
    }
    let Writer { mut statements, indirect, depths, .. } = writer;
    let flags = keep_tested_flags(&mut statements, graph.nodes.len() * PURPOSES);
    Nesting { structure: Structure { statements, flags, indirect }, depths }
}

impl Writer<'_> {
    fn node(&mut self, id: NodeId) {
        let node = &self.graph.nodes[id];
        self.depths[id] = self.depth;
        if let Kind::Block(block) = node.kind {
            self.statements.push(Statement::Block(block));
        }
        for follower in self.tree.followers(id) {
            self.set(follower, Purpose::Run, false);
            self.push_ahead(follower);
            self.tasks.push(Task::Follower(follower));
        }
        let mut first = node.edges.start;
        let test = match node.kind {
            Kind::Block(block) => (node.edges.len() == 2).then_some(Test::Branch(block)),
            Kind::Dispatch(entry) => Some(Test::Flag(flag(entry, Purpose::SideEntry))),
            Kind::Loop => {
                self.set(id, Purpose::Stay, false);
                self.statements.push(Statement::Loop { header: self.graph.first_block(id) });
                self.depth += 1;
                self.loops.push(OpenLoop { head: id, place: self.ahead.len(), leaves: usize::MAX, stays: false });
                self.push_ahead(id);
                self.tasks.push(Task::EndLoop(id));
                None
            }
        };
        if let Some(test) = test {
            let mut second = first + 1;
            if self.rank(id, second) < self.rank(id, first) {
                std::mem::swap(&mut first, &mut second);
            }
            self.open_if(test, first < second);
            self.tasks.push(Task::SecondArm(id, second));
        }
        self.tasks.push(Task::Edge(id, first));
    }

    /// Orders the arms of a branch. One that jumps away goes first, for then the other needs no `else`.
    /// Otherwise the lighter does, which keeps `else if` chains in their usual form.
    fn rank(&self, from: NodeId, edge: EdgeId) -> (bool, u32) {
        let top = self.ahead.len() - 1;
        match self.graph.edges[edge].to {
            Destination::Forward(to) => {
                let place = &self.tree.places[to];
                let stays = self.graph.nodes[to].within == self.graph.nodes[from].within;
                (stays, if place.is_arm { place.weight.saturating_add(1) } else { 0 })
            }
            Destination::Back(head) => (self.places[head] == top, 0),
            Destination::End => (top == 0, 0),
        }
    }

    fn second_arm(&mut self, from: NodeId, edge: EdgeId) {
        if self.reachable {
            self.statements.push(Statement::Else);
            self.tasks.push(Task::EndIf);
        } else {
            self.end_if();
        }
        self.edge(from, edge);
    }

    fn edge(&mut self, from: NodeId, id: EdgeId) {
        let (node, edge) = (&self.graph.nodes[from], &self.graph.edges[id]);
        let slot = (id - node.edges.start) as u8;
        match node.kind {
            Kind::Block(from) if edge.block.is_some() => self.statements.push(Statement::Edge { from, slot }),
            Kind::Dispatch(entry) if slot == 0 => self.set(entry, Purpose::SideEntry, false),
            _ => {}
        }
        for &entry in &edge.side_entries {
            self.set(entry, Purpose::SideEntry, true);
        }
        let direct = match edge.to {
            Destination::End => {
                match self.loops[..] {
                    [] if self.ahead.len() == 1 => {}
                    [OpenLoop { place: 1, .. }] => _ = self.travel(0),
                    _ => self.jump(Statement::Return),
                }
                return;
            }
            Destination::Forward(to) if self.tree.places[to].is_arm => {
                self.tasks.push(Task::Node(to));
                self.graph.first_block(to) == edge.block
            }
            Destination::Forward(to) => {
                self.set(to, Purpose::Run, true);
                self.travel(self.places[to]) && self.graph.first_block(to) == edge.block
            }
            Destination::Back(head) => self.travel(self.places[head]) && self.graph.first_block(head) == edge.block,
        };
        if !direct {
            self.mark_indirect(edge.block);
        }
    }

    /// Goes to a place on the stack. Says whether nothing lies on the way.
    fn travel(&mut self, place: usize) -> bool {
        let top = self.ahead.len() - 1;
        let outermost = self.loops.partition_point(|open| open.place <= place);
        let left = self.loops.len() - outermost;
        let landing = if let Some(open) = self.loops.get_mut(outermost) {
            open.stays = true;
            let (head, landing) = (open.head, open.place - 1);
            self.set(head, Purpose::Stay, true);
            self.leave(outermost);
            self.jump(Statement::Break);
            landing
        } else if place != top && self.loops.last().is_some_and(|open| open.place == place) {
            self.jump(Statement::Continue);
            place
        } else {
            top
        };
        self.ahead[landing].lowest = self.ahead[landing].lowest.min(place);
        landing == place && left <= 1
    }

    fn leave(&mut self, outermost: usize) {
        if let Some(innermost) = self.loops.last_mut() {
            innermost.leaves = innermost.leaves.min(outermost);
        }
    }

    fn follower(&mut self, node: NodeId) {
        if self.pop_ahead() {
            self.mark_indirect(self.graph.first_block(node));
            self.open_if(Test::Flag(flag(node, Purpose::Run)), true);
            self.tasks.push(Task::EndIf);
        }
        self.node(node);
    }

    fn end_loop(&mut self, head: NodeId) {
        self.pop_ahead();
        self.statements.push(Statement::EndLoop);
        self.depth -= 1;
        let Some(OpenLoop { leaves, stays, .. }) = self.loops.pop() else { return };
        self.reachable = stays;
        if leaves < self.loops.len() {
            self.leave(leaves);
            if stays {
                self.mark_indirect(self.ahead.last().and_then(|next| next.block));
                self.open_if(Test::Flag(flag(head, Purpose::Stay)), false);
                self.tasks.push(Task::EndIf);
            }
            self.jump(Statement::Break);
        }
    }

    fn push_ahead(&mut self, node: NodeId) {
        self.places[node] = self.ahead.len();
        self.ahead.push(Ahead { block: self.graph.first_block(node), lowest: usize::MAX });
    }

    /// Takes the top of the stack, and says whether some edge passes it.
    fn pop_ahead(&mut self) -> bool {
        let lowest = self.ahead.pop().map_or(usize::MAX, |top| top.lowest);
        if let Some(next) = self.ahead.last_mut() {
            next.lowest = next.lowest.min(lowest);
        }
        lowest < self.ahead.len()
    }

    fn mark_indirect(&mut self, block: Option<u32>) {
        if let Some(block) = block {
            self.indirect[block as usize] = true;
        }
    }

    fn set(&mut self, node: NodeId, purpose: Purpose, value: bool) {
        self.statements.push(Statement::Set(flag(node, purpose), value));
    }

    fn jump(&mut self, statement: Statement) {
        self.statements.push(statement);
        self.reachable = false;
    }

    fn open_if(&mut self, test: Test, when: bool) {
        self.statements.push(Statement::If(test, when));
        self.depth += 1;
    }

    /// The way past an `if` is always open: it has an `else` only if its first arm falls through.
    fn end_if(&mut self) {
        self.statements.push(Statement::EndIf);
        self.depth -= 1;
        self.reachable = true;
    }
}

/// Drops the flags that nothing tests, numbers the others from zero, and counts them.
fn keep_tested_flags(statements: &mut Vec<Statement>, candidates: usize) -> u32 {
    let mut numbers = vec![None; candidates];
    let mut count = 0;
    for statement in statements.iter_mut() {
        if let Statement::If(Test::Flag(flag), _) = statement {
            numbers[*flag as usize] = Some(count);
            *flag = count;
            count += 1;
        }
    }
    statements.retain_mut(|statement| match statement {
        Statement::Set(flag, _) => numbers[*flag as usize].map(|number| *flag = number).is_some(),
        _ => true,
    });
    count
}
