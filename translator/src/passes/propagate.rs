//! Copy propagation through phis, selects and masks, with what each branch proves.
//!
//! Below a branch on a mask that mask is known, so exec tests fold, and the code that saves and
//! restores masks around `if`s and loops reduces to copies. A loop's phi is first guessed to keep
//! its initial value, and the graph is walked again if a back edge refutes that.

use smallvec::SmallVec;

use crate::ir::{Block, Cfg, Dominators, Edge, Op, Program, Table, Terminator, Type, Value};

/// Walks after which guesses about numbers are given up, and after twice as many those about masks.
const PATIENCE: usize = 6;

/// Replaces each operand by what it is known to equal, and drops the edges that are never taken.
pub fn propagate(program: &mut Program) {
    let cfg = Cfg::new(program);
    let dominators = Dominators::new(&cfg);
    Propagation::solve(program, &cfg, &dominators, Company::Wave).apply(program);
}

/// Whom a lane runs with.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Wave,
    /// The lane is a wave by itself.
    Alone,
}

/// Truths about masks: a value, and what it is.
pub type Facts = SmallVec<[(Value, bool); 4]>;

pub struct Propagation<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    company: Company,
    /// An earlier value or a constant that each value equals; `NONE` if there is none.
    equals: Table<Value, Value>,
    /// The block in and below which a value was last known to be false, and to be true.
    scopes: Table<Value, [Option<Block>; 2]>,
    refuted: Table<Value, bool>,
    taken: Table<Block, [bool; 2]>,
    changed: bool,
}

pub fn truth(value: bool) -> Value {
    if value { Value::TRUE } else { Value::FALSE }
}

/// The operand or constant that a mask operation or a select reduces to. `NONE` is an unknown operand.
pub fn reduce(op: Op, args: &[Value]) -> Option<Value> {
    use Value as V;
    Some(match (op, args) {
        (Op::And, &[V::FALSE, _] | &[_, V::FALSE]) | (Op::Not | Op::Xor, &[V::TRUE] | &[V::TRUE, V::TRUE]) => V::FALSE,
        (Op::Or, &[V::TRUE, _] | &[_, V::TRUE]) | (Op::Not, &[V::FALSE]) => V::TRUE,
        (Op::Any | Op::QuadAny, &[V::TRUE]) => V::TRUE,
        (Op::And, &[V::TRUE, other] | &[other, V::TRUE]) => other,
        (Op::Or | Op::Xor, &[V::FALSE, other] | &[other, V::FALSE]) => other,
        (Op::Select, &[V::TRUE, arm, _] | &[V::FALSE, _, arm]) => arm,
        (Op::And | Op::Or | Op::Select, &[.., a, b]) if a == b => a,
        _ => return None,
    })
}

/// What follows from `mask` being `is`, where `resolve` gives the value that stands for each operand.
pub fn implications(program: &Program, mask: Value, is: bool, resolve: impl Fn(Value) -> Value) -> Facts {
    const MOST: usize = 8;
    let mut facts = Facts::from_slice(&[(mask, is)]);
    let mut next = 0;
    while let Some(&(mask, is)) = facts.get(next).filter(|_| next < MOST) {
        let args = program.args(mask).iter().map(|&arg| resolve(arg));
        match (program.op_of(mask), is) {
            (Op::Not, _) => facts.extend(args.map(|arg| (arg, !is))),
            (Op::And, true) | (Op::Or | Op::Any, false) => facts.extend(args.map(|arg| (arg, is))),
            _ => {
                if let Some(negated) = negation_of(program, mask, &resolve) {
                    facts.push((negated, !is));
                }
            }
        }
        next += 1;
    }
    facts
}

/// The value that `mask` is the negation of.
fn negation_of(program: &Program, mask: Value, resolve: impl Fn(Value) -> Value) -> Option<Value> {
    match (program.op_of(mask), program.args(mask)) {
        (Op::Not, &[arg]) => Some(resolve(arg)),
        (Op::Xor, &[a, b]) => match [resolve(a), resolve(b)] {
            [Value::TRUE, other] | [other, Value::TRUE] => Some(other),
            _ => None,
        },
        _ => None,
    }
}

impl<'a> Propagation<'a> {
    /// Walks the graph until every guess holds.
    pub fn solve(program: &Program, cfg: &'a Cfg, dominators: &'a Dominators, company: Company) -> Self {
        let values = program.value_count();
        let mut state = Self {
            cfg,
            dominators,
            company,
            equals: Table::filled(values, Value::NONE),
            scopes: Table::filled(values, [None; 2]),
            refuted: Table::filled(values, false),
            taken: Table::filled(program.blocks.len(), [false; 2]),
            changed: cfg.order.iter().any(|&block| cfg.is_loop_head(block)),
        };
        let mut walks = 0;
        while std::mem::take(&mut state.changed) {
            walks += 1;
            if walks > PATIENCE {
                for &phi in cfg.order.iter().flat_map(|&block| &program.blocks[block].phis) {
                    state.refuted[phi] |= walks > 2 * PATIENCE || program.ty(phi) != Type::Bool;
                }
            }
            state.walk(program, |_, _| {});
        }
        state
    }

    /// Calls `visit` at the end of each block that can run.
    pub fn walk(&mut self, program: &Program, mut visit: impl FnMut(&Self, Block)) {
        self.scopes.fill([None; 2]);
        for &block in &self.cfg.order {
            if self.step(program, block) {
                visit(self, block);
            }
        }
    }

    pub fn apply(mut self, program: &mut Program) {
        self.scopes.fill([None; 2]);
        let mut terminators = Vec::with_capacity(self.cfg.order.len());
        for &block in &self.cfg.order {
            if !self.step(program, block) {
                continue;
            }
            for position in 0..program.blocks[block].insts.len() {
                let value = program.blocks[block].insts[position];
                for slot in 0..program.args(value).len() {
                    let arg = self.resolve(program, program.args(value)[slot], block);
                    program.args_mut(value)[slot] = arg;
                }
            }
            // Later steps read the terminators as they were.
            terminators.push((block, self.resolved_terminator(program, block)));
        }
        for (block, terminator) in terminators {
            program.blocks[block].terminator = terminator;
        }
    }

    fn resolved_terminator(&self, program: &Program, block: Block) -> Terminator {
        let terminator = &program.blocks[block].terminator;
        let edge = |slot: usize| {
            let (edge, facts) = (&terminator.edges()[slot], self.edge_facts(program, block, slot));
            Edge { to: edge.to, args: edge.args.iter().map(|&arg| self.on_edge(program, arg, block, &facts)).collect() }
        };
        match (terminator.condition(), self.taken[block]) {
            (Some(condition), [true, true]) => Terminator::Branch(self.equal(condition), [edge(0), edge(1)]),
            (_, [true, _]) => Terminator::Jump(edge(0)),
            (_, [_, true]) => Terminator::Jump(edge(1)),
            _ => Terminator::Return,
        }
    }

    #[inline]
    fn equal(&self, value: Value) -> Value {
        self.equals[value].present().unwrap_or(value)
    }

    /// What `value` equals in `block`, which must be the block being visited or an earlier one.
    #[inline]
    pub fn resolve(&self, program: &Program, value: Value, block: Block) -> Value {
        let value = self.equal(value);
        if program.ty(value) == Type::Bool { self.resolve_mask(program, value, block) } else { value }
    }

    fn resolve_mask(&self, program: &Program, mask: Value, block: Block) -> Value {
        let known = |mask: Value| {
            let holds = |scope: &Option<Block>| scope.is_some_and(|scope| self.dominators.dominates(scope, block));
            self.scopes[mask].iter().position(holds).map(|is| is == 1)
        };
        let negated = || negation_of(program, mask, |arg| self.equal(arg)).and_then(known).map(|is| !is);
        known(mask).or_else(negated).map_or(mask, truth)
    }

    fn edge_facts(&self, program: &Program, from: Block, slot: usize) -> Facts {
        let resolve = |value: Value| self.resolve(program, value, from);
        match program.blocks[from].terminator.condition() {
            Some(condition) if self.taken[from] == [true; 2] => {
                implications(program, self.equal(condition), slot == 0, resolve)
            }
            _ => Facts::new(),
        }
    }

    fn on_edge(&self, program: &Program, value: Value, from: Block, facts: &Facts) -> Value {
        let value = self.resolve(program, value, from);
        facts.iter().find(|&&(mask, _)| mask == value).map_or(value, |&(_, is)| truth(is))
    }

    /// Evaluates one block, and says whether it can run.
    fn step(&mut self, program: &Program, block: Block) -> bool {
        let data = &program.blocks[block];
        let (cfg, rank) = (self.cfg, self.cfg.rank(block));
        let is_head = cfg.is_loop_head(block);
        let mut incoming = SmallVec::<[(Block, &Edge, Facts); 2]>::new();
        for &(from, slot) in cfg.predecessors(block) {
            let slot = usize::from(slot);
            if cfg.rank(from) < rank && self.taken[from][slot] {
                incoming.push((
                    from,
                    &program.blocks[from].terminator.edges()[slot],
                    self.edge_facts(program, from, slot),
                ));
            }
        }
        // A cycle with several ways in may be entered here from a later block.
        let has_side_door = is_head
            && cfg
                .predecessors(block)
                .iter()
                .any(|&(from, _)| cfg.rank(from) > rank && !self.dominators.dominates(block, from));
        if incoming.is_empty() && !has_side_door && block != Block::ENTRY {
            self.taken[block] = [false; 2];
            return false;
        }

        for (position, &phi) in data.phis.iter().enumerate() {
            let doubted = is_head && self.refuted[phi] || has_side_door;
            self.equals[phi] = if doubted { Value::NONE } else { self.merge(program, block, &incoming, position) };
        }
        if let [(_, _, facts)] = &incoming[..]
            && !has_side_door
        {
            for &(mask, is) in facts.iter().filter(|&&(mask, _)| program.constant(mask).is_none()) {
                self.scopes[mask][usize::from(is)] = Some(block);
            }
        }
        for &value in &data.insts {
            let inst = program.inst(value);
            if inst.ty == Type::Bool || matches!(inst.op, Op::Select | Op::ReadFirst) {
                self.equals[value] = self.evaluate(program, value, block).unwrap_or(Value::NONE);
            }
        }

        self.taken[block] = match &data.terminator {
            Terminator::Jump(_) => [true, false],
            Terminator::Branch(condition, _) => {
                let condition = self.resolve(program, *condition, block);
                [condition != Value::FALSE, condition != Value::TRUE]
            }
            Terminator::Return => [false; 2],
        };
        for (slot, edge) in data.terminator.edges().iter().enumerate() {
            if self.taken[block][slot] && cfg.rank(edge.to) <= rank {
                self.check_guesses(program, block, slot, edge);
            }
        }
        true
    }

    /// What the phi at `position` equals on all the `incoming` edges.
    fn merge(&self, program: &Program, block: Block, incoming: &[(Block, &Edge, Facts)], position: usize) -> Value {
        let holds = |candidate: &Value| {
            incoming.iter().all(|(from, edge, facts)| {
                let arg = edge.args[position];
                self.equal(arg) == *candidate
                    || self.on_edge(program, arg, *from, facts) == self.on_edge(program, *candidate, *from, facts)
            })
        };
        let (from, edge, facts) = &incoming[0];
        let first = self.on_edge(program, edge.args[position], *from, facts);
        if holds(&first) {
            return first;
        }
        if program.ty(first) != Type::Bool {
            return Value::NONE;
        }
        // True on one side and false on the other is the mask that told the sides apart.
        let parent = self.dominators.parent(block);
        let args = incoming.iter().take(2).map(|(_, edge, _)| edge.args[position]);
        let candidates = args.chain(program.blocks[parent].terminator.condition()).map(|value| self.equal(value));
        let available = |value: &Value| self.dominators.dominates(program.inst(*value).block, parent);
        candidates.filter(available).find(holds).unwrap_or(Value::NONE)
    }

    fn evaluate(&self, program: &Program, value: Value, block: Block) -> Option<Value> {
        let op = program.op_of(value);
        let resolve = |value: Value| self.resolve(program, value, block);
        let alone = self.company == Company::Alone;
        match (op, program.args(value)) {
            (Op::LaneExists, _) if alone => Some(Value::TRUE),
            (Op::Any | Op::ReadFirst, &[own, ..]) if alone => Some(resolve(own)),
            (Op::Select, &[condition, a, b]) => reduce(op, &[resolve(condition), resolve(a), resolve(b)]),
            (Op::Any | Op::QuadAny, &[mask]) => {
                // What a branch proved holds in every lane of a wave, but in a lone lane only there.
                let mask = resolve(mask);
                reduce(op, &[mask]).or((mask == Value::FALSE && !alone).then_some(mask))
            }
            (Op::Not, &[mask]) => {
                let mask = resolve(mask);
                reduce(op, &[mask]).or_else(|| negation_of(program, mask, resolve))
            }
            (Op::And | Op::Or | Op::Xor, &[a, b]) => {
                let (a, b) = (resolve(a), resolve(b));
                let opposed =
                    || negation_of(program, a, resolve) == Some(b) || negation_of(program, b, resolve) == Some(a);
                reduce(op, &[a, b]).or_else(|| match (a, b) {
                    _ if a == b => Some(Value::FALSE),
                    (Value::TRUE, other) | (other, Value::TRUE) => negation_of(program, other, resolve),
                    _ => opposed().then(|| truth(op != Op::And)),
                })
            }
            _ => None,
        }
    }

    fn check_guesses(&mut self, program: &Program, from: Block, slot: usize, edge: &Edge) {
        let facts = self.edge_facts(program, from, slot);
        for (&phi, &arg) in program.blocks[edge.to].phis.iter().zip(&edge.args) {
            if let Some(guess) = self.equals[phi].present()
                && self.on_edge(program, arg, from, &facts) != self.on_edge(program, guess, from, &facts)
            {
                self.refuted[phi] = true;
                self.equals[phi] = Value::NONE;
                self.changed = true;
            }
        }
    }
}
