//! Copy propagation through phis, selects and masks, with what each branch proves.
//!
//! Below a branch on a mask that mask is known, so exec tests fold, and the code that saves and
//! restores masks around `if`s and loops reduces to copies. A loop's phi is first guessed to keep
//! its initial value, and the graph is walked again if a back edge refutes that.

use smallvec::SmallVec;

use super::masks::{Facts, implications, negation_of, reduce, truth};
use crate::ir::{Block, Cfg, Dominators, Edge, Handle, Op, Program, Table, Terminator, Type, Value};

/// Walks after which guesses about numbers are given up, and after twice as many those about masks.
const PATIENCE: usize = 6;

/// Replaces each operand by what it is known to equal, and drops the edges that are never taken.
pub fn propagate(program: &mut Program) {
    if !program.has_branches() {
        return;
    }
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
    /// The same, for a pixel that is known to be covered.
    AloneAndCovered,
}

#[derive(Clone, Copy)]
struct Knowledge {
    /// An earlier value or a constant that it equals, or else itself.
    equal: Value,
    /// Its place among the [`Propagation::scoped`] masks, counted from 1; or 0.
    scoped: u32,
}

/// A mask, and the block in and below which it was last known to be false, and to be true; or else the entry.
type Scoped = (Value, [Block; 2]);

#[derive(Clone, Copy, Default)]
struct Progress {
    /// Which of a block's edges the last walk could take.
    taken: [bool; 2],
    /// For the head of a loop, whether guesses have been made. A phi that equals only itself has then been refuted.
    has_guessed: bool,
}

/// An edge that can be taken, with its source and what holds on it.
type Arrival<'a> = (Block, &'a [Value], Facts);

pub struct Propagation<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    company: Company,
    knowledge: Table<Value, Knowledge>,
    /// The masks that have been given a scope in this walk.
    scoped: Vec<Scoped>,
    /// Masks that some lane is in, each with the block in and below which that holds.
    occupied: Vec<(Value, Block)>,
    progress: Table<Block, Progress>,
    /// Whether some number has been found to equal another. Until then no plain instruction can change.
    has_copies: bool,
    changed: bool,
}

/// Whether `op` makes a mask from numbers.
#[inline(always)]
fn compares(op: Op) -> bool {
    use Op::*;
    matches!(op, IEq | INe | ULt | ULe | SLt | SLe | FEq | FNe | FLt | FLe)
}

impl<'a> Propagation<'a> {
    /// Walks the graph until every guess holds.
    pub fn solve(program: &Program, cfg: &'a Cfg, dominators: &'a Dominators, company: Company) -> Self {
        let unknown = |index| Knowledge { equal: Value::new(index), scoped: 0 };
        let mut state = Self {
            cfg,
            dominators,
            company,
            knowledge: (0..program.value_count()).map(unknown).collect(),
            scoped: Vec::with_capacity(32),
            occupied: Vec::new(),
            progress: Table::filled(program.blocks.len(), Progress::default()),
            has_copies: false,
            changed: false,
        };
        let goes_back = |&block: &Block| {
            program.blocks[block].terminator.edges().iter().any(|edge| cfg.rank(edge.to) <= cfg.rank(block))
        };
        // What follows the last back edge cannot refute a guess.
        let Some(last) = cfg.has_loops.then(|| cfg.order.iter().rposition(goes_back)).flatten() else { return state };
        state.changed = true;
        let mut walks = 0;
        while std::mem::take(&mut state.changed) {
            walks += 1;
            if walks > PATIENCE {
                state.give_up(program, |phi| walks > 2 * PATIENCE || program.ty(phi) != Type::Bool);
            }
            state.forget_scopes();
            cfg.order[..=last].iter().for_each(|&block| _ = state.step(program, block));
        }
        state
    }

    #[cold]
    fn give_up(&mut self, program: &Program, is_refuted: impl Fn(Value) -> bool) {
        for &block in &self.cfg.order {
            self.progress[block].has_guessed = true;
            for &phi in program.blocks[block].phis.iter().filter(|&&phi| is_refuted(phi)) {
                self.knowledge[phi].equal = phi;
            }
        }
    }

    /// Calls `visit` at the end of each block that can run.
    pub fn walk(&mut self, program: &Program, mut visit: impl FnMut(&Self, Block)) {
        self.forget_scopes();
        for &block in &self.cfg.order {
            if self.step(program, block) {
                visit(self, block);
            }
        }
    }

    /// Whether the last walk came to `block`.
    pub fn reaches(&self, block: Block) -> bool {
        let is_taken = |&(from, slot): &(Block, u8)| self.progress[from].taken[usize::from(slot)];
        block == Block::ENTRY || self.cfg.predecessors(block).iter().any(is_taken)
    }

    fn forget_scopes(&mut self) {
        self.occupied.clear();
        self.scoped.iter().for_each(|&(mask, _)| self.knowledge[mask].scoped = 0);
        self.scoped.clear();
    }

    pub fn apply(mut self, program: &mut Program) {
        self.forget_scopes();
        // Later blocks read the terminators as they were, so their new operands wait here.
        let (mut reached, mut operands) = (Vec::with_capacity(self.cfg.order.len()), Vec::with_capacity(256));
        for &block in &self.cfg.order {
            if !self.enter(program, block) {
                continue;
            }
            self.rewrite_block(program, block);
            self.leave(program, block);

            reached.push(block);
            let terminator = &program.blocks[block].terminator;
            operands.extend(terminator.condition().map(|condition| self.equal(condition)));
            for (slot, edge) in terminator.edges().iter().enumerate().filter(|(_, edge)| !edge.args.is_empty()) {
                let facts = &self.facts_about(program, &edge.args, block, slot)[..];
                operands.extend(edge.args.iter().map(|&arg| self.on_edge(program, arg, block, facts)));
            }
        }
        let mut operands = operands.into_iter();
        for block in reached {
            let terminator = &mut program.blocks[block].terminator;
            if let Terminator::Branch(condition, _) = terminator {
                *condition = operands.next().unwrap_or(*condition);
            }
            for edge in terminator.edges_mut() {
                edge.args.iter_mut().zip(&mut operands).for_each(|(arg, new)| *arg = new);
            }
            if let (Terminator::Branch(_, edges), taken @ ([true, false] | [false, true])) =
                (&*terminator, self.progress[block].taken)
            {
                *terminator = Terminator::Jump(edges[usize::from(taken[1])].clone());
            }
        }
    }

    fn rewrite_block(&mut self, program: &mut Program, block: Block) {
        let mut insts = std::mem::take(&mut program.blocks[block].insts);
        let (mut next, mut kept) = (0, 0);
        loop {
            let plain = if self.has_copies {
                let knowledge = self.knowledge.items();
                program.replace_plain_args(&insts[next..], |arg| knowledge[arg.index()].equal)
            } else {
                insts[next..].iter().take_while(|&&value| program.inst(value).is_plain).count()
            };
            if kept < next && plain > 0 {
                insts.copy_within(next..next + plain, kept);
            }
            (next, kept) = (next + plain, kept + plain);
            let Some(&value) = insts.get(next) else { break };
            insts[kept] = value;
            (next, kept) = (next + 1, kept + usize::from(self.rewrite(program, value, block)));
        }
        insts.truncate(kept);
        program.blocks[block].insts = insts;
    }

    /// Evaluates an instruction, and replaces its operands. Says whether it is still of use.
    #[inline(always)]
    fn rewrite(&mut self, program: &mut Program, value: Value, block: Block) -> bool {
        let inst = program.inst(value);
        match inst.padded_args() {
            Some([a, b, c]) if compares(inst.op) => {
                let args = [self.equal(a), self.equal(b), c];
                if args[0] != a || args[1] != b {
                    program.replace_args(value, args);
                }
                true
            }
            Some([condition, a, b]) if inst.op == Op::Select && inst.ty != Type::Bool => {
                let args = [self.resolve(program, condition, block), self.equal(a), self.equal(b)];
                let reduced = reduce(Op::Select, &args);
                self.knowledge[value].equal = reduced.unwrap_or(value);
                self.has_copies |= reduced.is_some();
                if reduced.is_none() && args != [condition, a, b] {
                    program.replace_args(value, args);
                }
                reduced.is_none()
            }
            _ => self.rewrite_with_masks(program, value, block),
        }
    }

    #[inline(never)]
    fn rewrite_with_masks(&mut self, program: &mut Program, value: Value, block: Block) -> bool {
        self.evaluate(program, value, block);
        if self.equal(value) != value {
            self.has_copies |= program.ty(value) != Type::Bool;
            return false;
        }
        for slot in 0..program.args(value).len() {
            let old = program.args(value)[slot];
            let new = self.resolve(program, old, block);
            if new != old {
                program.args_mut(value)[slot] = new;
            }
        }
        true
    }

    #[inline(always)]
    fn equal(&self, value: Value) -> Value {
        self.knowledge[value].equal
    }

    /// What `value` equals in `block`, which must be the block being visited or an earlier one.
    #[inline(always)]
    pub fn resolve(&self, program: &Program, value: Value, block: Block) -> Value {
        let value = self.equal(value);
        let is_mask = value > Value::TRUE && program.ty(value) == Type::Bool;
        if is_mask { self.resolve_mask(program, value, block) } else { value }
    }

    #[inline(always)]
    fn resolve_mask(&self, program: &Program, mask: Value, block: Block) -> Value {
        let may_be_known = self.knowledge[mask].scoped != 0 || matches!(program.op_of(mask), Op::Not | Op::Xor);
        if may_be_known { self.look_up_mask(program, mask, block) } else { mask }
    }

    #[inline(never)]
    fn look_up_mask(&self, program: &Program, mask: Value, block: Block) -> Value {
        if let Some(is) = self.known(mask, block) {
            return truth(is);
        }
        match negation_of(program, mask, |arg| self.equal(arg)) {
            Some(negated) => self.known(negated, block).map_or(mask, |is| truth(!is)),
            None => mask,
        }
    }

    /// What a branch above `block` has shown `mask` to be.
    #[inline(always)]
    fn known(&self, mask: Value, block: Block) -> Option<bool> {
        let holds = |scope: Block| scope != Block::ENTRY && self.dominators.dominates(scope, block);
        match self.scoped.get((self.knowledge[mask].scoped as usize).wrapping_sub(1))?.1 {
            [if_false, _] if holds(if_false) => Some(false),
            [_, if_true] => holds(if_true).then_some(true),
        }
    }

    /// What holds on an edge, if any of the values that it passes is a mask.
    #[inline]
    fn facts_about(&self, program: &Program, args: &[Value], from: Block, slot: usize) -> Facts {
        let matters = self.progress[from].taken == [true; 2] && args.iter().any(|&arg| program.ty(arg) == Type::Bool);
        if matters { self.edge_facts(program, from, slot) } else { Facts::new() }
    }

    fn edge_facts(&self, program: &Program, from: Block, slot: usize) -> Facts {
        let resolve = |value: Value| self.resolve(program, value, from);
        match program.blocks[from].terminator.condition() {
            Some(condition) if self.progress[from].taken == [true; 2] => {
                implications(program, self.equal(condition), slot == 0, resolve)
            }
            _ => Facts::new(),
        }
    }

    #[inline(always)]
    fn on_edge(&self, program: &Program, value: Value, from: Block, facts: &[(Value, bool)]) -> Value {
        let value = self.equal(value);
        if program.ty(value) != Type::Bool {
            return value;
        }
        let mask = if value > Value::TRUE { self.resolve_mask(program, value, from) } else { value };
        facts.iter().find(|&&(known, _)| known == mask).map_or(mask, |&(_, is)| truth(is))
    }

    /// Evaluates one block, and says whether it can run.
    fn step(&mut self, program: &Program, block: Block) -> bool {
        let runs = self.enter(program, block);
        if runs {
            program.notable(&program.blocks[block].insts).for_each(|value| self.evaluate(program, value, block));
            self.leave(program, block);
        }
        runs
    }

    /// Evaluates a block's phis, and says whether it can run.
    fn enter(&mut self, program: &Program, block: Block) -> bool {
        let data = &program.blocks[block];
        let (cfg, rank) = (self.cfg, self.cfg.rank(block));
        let (mut ways_in, mut last_way, mut has_side_door) = (0, (Block::ENTRY, 0), false);
        for &(from, slot) in cfg.predecessors(block) {
            if cfg.rank(from) >= rank {
                // A cycle with several ways in may be entered here from a later block.
                has_side_door |= !self.dominators.dominates(block, from);
            } else if self.progress[from].taken[usize::from(slot)] {
                (ways_in, last_way) = (ways_in + 1, (from, usize::from(slot)));
            }
        }
        if has_side_door {
            data.phis.iter().for_each(|&phi| self.knowledge[phi].equal = phi);
            return true;
        }
        if ways_in == 0 {
            self.progress[block].taken = [false; 2];
            return block == Block::ENTRY;
        }
        if !data.phis.is_empty() {
            self.merge_phis(program, block);
        }
        if ways_in == 1 && self.progress[last_way.0].taken == [true; 2] {
            let facts = self.edge_facts(program, last_way.0, last_way.1);
            for &(mask, is) in facts.iter().filter(|&&(mask, _)| program.constant(mask).is_none()) {
                if self.knowledge[mask].scoped == 0 {
                    self.scoped.push((mask, [Block::ENTRY; 2]));
                    self.knowledge[mask].scoped = self.scoped.len() as u32;
                }
                self.scoped[self.knowledge[mask].scoped as usize - 1].1[usize::from(is)] = block;
            }
            if let Some(&(vote, true)) = facts.first()
                && let Some([mask]) = program.matching(vote, Op::Any)
            {
                self.occupied.push((self.equal(mask), block));
            }
        }
        true
    }

    fn merge_phis(&mut self, program: &Program, block: Block) {
        let (cfg, phis) = (self.cfg, &program.blocks[block].phis);
        let mut incoming = SmallVec::<[Arrival<'_>; 2]>::new();
        for &(from, slot) in cfg.predecessors(block) {
            let slot = usize::from(slot);
            if cfg.rank(from) < cfg.rank(block) && self.progress[from].taken[slot] {
                let args = &program.blocks[from].terminator.edges()[slot].args;
                incoming.push((from, args, self.facts_about(program, args, from, slot)));
            }
        }
        let (incoming, is_head) = (&incoming[..], cfg.is_loop_head(block));
        let has_guessed = is_head && std::mem::replace(&mut self.progress[block].has_guessed, true);
        let latch = cfg.incoming(program, block).last().filter(|_| is_head && !has_guessed);
        for (position, &phi) in phis.iter().enumerate() {
            let is_refuted = match latch {
                Some((_, back)) => self.is_made_anew(program, back.args[position], block),
                None => has_guessed && self.equal(phi) == phi,
            };
            let equal = if is_refuted { None } else { self.merge(program, block, incoming, position) };
            self.has_copies |= equal.is_some() && program.ty(phi) != Type::Bool;
            self.knowledge[phi].equal = equal.unwrap_or(phi);
        }
    }

    /// Whether the loop at `head` computes `value`, perhaps under a mask. A guess that it stays would only cost a walk.
    fn is_made_anew(&self, program: &Program, value: Value, head: Block) -> bool {
        let inst = program.inst(program.matching(value, Op::Select).map_or(value, |[_, written, _]| written));
        inst.is_plain && inst.op != Op::Phi && self.cfg.rank(inst.block) >= self.cfg.rank(head)
    }

    /// Finds the edges that can be taken, and checks the guesses of the loops that they close.
    fn leave(&mut self, program: &Program, block: Block) {
        let (data, cfg, rank) = (&program.blocks[block], self.cfg, self.cfg.rank(block));
        self.progress[block].taken = match &data.terminator {
            Terminator::Jump(_) => [true, false],
            Terminator::Branch(condition, _) => {
                let condition = self.resolve(program, *condition, block);
                [condition != Value::FALSE, condition != Value::TRUE]
            }
            Terminator::Return => [false; 2],
        };
        for (slot, edge) in data.terminator.edges().iter().enumerate() {
            if self.progress[block].taken[slot] && cfg.rank(edge.to) <= rank {
                self.check_guesses(program, block, slot, edge);
            }
        }
    }

    /// What the phi at `position` equals on all the `incoming` edges.
    #[inline]
    fn merge(&self, program: &Program, block: Block, incoming: &[Arrival<'_>], position: usize) -> Option<Value> {
        let ((_, args, _), others) = incoming.split_first()?;
        let first = self.equal(args[position]);
        if program.ty(first) == Type::Bool {
            return self.merge_masks(program, block, incoming, position);
        }
        others.iter().all(|(_, args, _)| self.equal(args[position]) == first).then_some(first)
    }

    fn merge_masks(&self, program: &Program, block: Block, incoming: &[Arrival<'_>], position: usize) -> Option<Value> {
        let holds = |candidate: &Value| {
            incoming.iter().all(|(from, args, facts)| {
                let arg = args[position];
                self.equal(arg) == *candidate
                    || self.on_edge(program, arg, *from, facts) == self.on_edge(program, *candidate, *from, facts)
            })
        };
        let (from, args, facts) = &incoming[0];
        let first = self.on_edge(program, args[position], *from, facts);
        if incoming.len() == 1 || holds(&first) {
            return Some(first);
        }
        // True on one side and false on the other is the mask that told the sides apart.
        let parent = self.dominators.parent(block);
        let args = incoming.iter().take(2).map(|(_, args, _)| args[position]);
        let candidates = args.chain(program.blocks[parent].terminator.condition()).map(|value| self.equal(value));
        let available = |value: &Value| self.dominators.dominates(program.inst(*value).block, parent);
        candidates.filter(available).find(holds)
    }

    #[inline(always)]
    fn evaluate(&mut self, program: &Program, value: Value, block: Block) {
        use Op::*;
        let inst = program.inst(value);
        let Some([a, b, c]) = inst.padded_args() else { return };
        let (is_mask, alone) = (inst.ty == Type::Bool, self.company != Company::Wave);
        let reduced = match inst.op {
            Select if !is_mask => reduce(Select, &[self.resolve(program, a, block), self.equal(b), self.equal(c)]),
            And | Or | Xor if is_mask => self.reduced_logic(program, inst.op, a, b, block),
            Select | Not if is_mask => self.reduced_choice(program, value, block),
            LaneExists if alone => Some(Value::TRUE),
            IsLive if self.company == Company::AloneAndCovered => Some(Value::TRUE),
            Any | ReadFirst if alone => Some(self.resolve(program, a, block)),
            Any | QuadAny => self.reduced_vote(program, inst.op, a, block),
            _ => return,
        };
        self.knowledge[value].equal = reduced.unwrap_or(value);
    }

    /// `And`, `Or` or `Xor` of masks.
    #[inline(never)]
    fn reduced_logic(&self, program: &Program, op: Op, a: Value, b: Value, block: Block) -> Option<Value> {
        let resolve = |value: Value| self.resolve(program, value, block);
        let (a, b) = (resolve(a), resolve(b));
        reduce(op, &[a, b]).or_else(|| match (a, b) {
            _ if a == b => Some(Value::FALSE),
            (Value::TRUE, other) | (other, Value::TRUE) => negation_of(program, other, resolve),
            _ => match [a, b].map(|mask| negation_of(program, mask, resolve)) {
                [Some(x), Some(y)] if x == y => Some(if op == Op::Xor { Value::FALSE } else { a }),
                [x, y] => (x == Some(b) || y == Some(a)).then(|| truth(op != Op::And)),
            },
        })
    }

    /// `Select` or `Not` of masks.
    #[inline(never)]
    fn reduced_choice(&self, program: &Program, value: Value, block: Block) -> Option<Value> {
        let resolve = |value: Value| self.resolve(program, value, block);
        match *program.args(value) {
            [condition, a, b] => reduce(Op::Select, &[resolve(condition), resolve(a), resolve(b)]),
            [mask] => {
                let mask = resolve(mask);
                reduce(Op::Not, &[mask]).or_else(|| negation_of(program, mask, resolve))
            }
            _ => None,
        }
    }

    /// `Any` or `QuadAny`. What a branch proved holds in every lane of a wave, but in a lone lane only there.
    #[inline(never)]
    fn reduced_vote(&self, program: &Program, op: Op, mask: Value, block: Block) -> Option<Value> {
        let mask = self.resolve(program, mask, block);
        let is_empty = mask == Value::FALSE && self.company == Company::Wave;
        let occupied = || (op == Op::Any && self.is_occupied(program, mask, block)).then_some(Value::TRUE);
        reduce(op, &[mask]).or(is_empty.then_some(mask)).or_else(occupied)
    }

    /// Whether some lane of the wave must be in `mask`. LLVM relies on that for branches that are never taken.
    fn is_occupied(&self, program: &Program, mask: Value, block: Block) -> bool {
        const NEAREST: usize = 4;
        let is_part = |whole: Value| {
            whole == mask
                || program
                    .matching::<2>(whole, Op::And)
                    .is_some_and(|parts| parts.map(|it| self.equal(it)).contains(&mask))
        };
        let mut earlier = self.occupied.iter().rev().take(NEAREST);
        program.op_of(mask) == Op::LaneExists
            || earlier.any(|&(whole, scope)| is_part(whole) && self.dominators.dominates(scope, block))
    }

    fn check_guesses(&mut self, program: &Program, from: Block, slot: usize, edge: &Edge) {
        let facts = self.facts_about(program, &edge.args, from, slot);
        for (&phi, &arg) in program.blocks[edge.to].phis.iter().zip(&edge.args) {
            let guess = self.equal(phi);
            if guess != phi && self.on_edge(program, arg, from, &facts) != self.on_edge(program, guess, from, &facts) {
                self.knowledge[phi].equal = phi;
                self.changed = true;
            }
        }
    }
}
