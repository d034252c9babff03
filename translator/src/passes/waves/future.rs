//! What becomes of a covered pixel after a vote, given its own bit of the vote's mask, whatever the other pixels do.

use super::idle::UNKNOWN;
use crate::ir::{Block, Cfg, Class, EdgeArgs, MemoryDecl, Op, Program, Table, Type, Value};
use crate::passes::masks::{reduce, truth};

/// How far down the operands of a mask are looked at.
const DEPTH: u32 = 6;
/// Rounds after which no phi counts as having the pixel.
const PATIENCE: usize = 8;

/// Whether every lane of `part` is in `whole`.
fn is_within(program: &Program, part: Value, whole: Value, depth: u32) -> bool {
    let within = |part: Value| depth > 0 && is_within(program, part, whole, depth - 1);
    part == whole
        || match (program.op_of(part), program.args(part)) {
            (Op::And, &[a, b]) => within(a) || within(b),
            (Op::Or | Op::Xor, &[a, b]) => within(a) && within(b),
            _ => false,
        }
}

pub struct Future<'a> {
    program: &'a Program,
    cfg: &'a Cfg,
    vote: Value,
    /// The vote's mask, without the parts that hold for every covered pixel.
    pub cause: Value,
    /// Whether the pixel is discarded on every path, and writes no memory before that.
    pub is_doomed: bool,
    /// `TRUE`, `FALSE` or `UNKNOWN`.
    masks: Table<Value, Value>,
    /// The cause, and the parts of it that its value settles.
    given: Vec<Value>,
    is_reached: Table<Block, bool>,
    /// The rank of the first block that the current walk may start. A loop around the vote computes the masks before
    /// the vote anew, so its further turns are a walk of their own.
    horizon: u32,
    /// The heads of such loops that the pixel comes back to, with what their phis get.
    deferred: Vec<(Block, EdgeArgs)>,
}

impl<'a> Future<'a> {
    /// `survived` are masks that the pixel has been in whenever it left their blocks.
    pub fn new(program: &'a Program, cfg: &'a Cfg, vote: Value, is_inside: bool, survived: &[Value]) -> Self {
        let (masks, is_reached) =
            (Table::filled(program.value_count(), UNKNOWN), Table::filled(cfg.block_count(), false));
        let (home, cause, deferred) = (program.inst(vote).block, program.args(vote)[0], Vec::new());
        let (horizon, given) = (cfg.rank(home) + 1, Vec::new());
        let mut this = Self { program, cfg, vote, cause, is_doomed: true, masks, given, is_reached, horizon, deferred };
        (this.masks[Value::FALSE], this.masks[Value::TRUE]) = (Value::FALSE, Value::TRUE);
        this.assume_survival(survived);
        this.evaluate_up_to_vote(0);
        while let Some([a, b]) = program.matching(this.cause, Op::And)
            && let Some(other) = [(a, b), (b, a)].into_iter().find(|&(all, _)| this.is_everywhere(all))
        {
            this.cause = other.1;
        }
        let survivors = this.given.len();
        this.assume(this.cause, is_inside, DEPTH);
        let first_assumed = this.given[survivors..].iter().map(|&mask| cfg.rank(program.inst(mask).block)).min();
        this.evaluate_up_to_vote(first_assumed.unwrap_or(0));

        this.walk_from(home);
        while let Some(head) = this.deferred.iter().map(|&(head, _)| head).max_by_key(|&head| cfg.rank(head)) {
            (this.horizon, this.is_reached) = (cfg.rank(head), Table::filled(cfg.block_count(), false));
            let arrivals: Vec<_> = this.deferred.extract_if(.., |(to, _)| *to == head).collect();
            arrivals.iter().for_each(|(_, masks)| _ = this.arrive(head, masks));
            this.walk_from(head);
        }
        this
    }

    /// Evaluates the masks before the vote, from the block with rank `first` on.
    fn evaluate_up_to_vote(&mut self, first: u32) {
        let (program, cfg, vote) = (self.program, self.cfg, self.vote);
        for &block in &cfg.order[first as usize..=cfg.rank(program.inst(vote).block) as usize] {
            for &value in program.blocks[block].insts.iter().take_while(|&&value| value != vote) {
                self.evaluate(value);
            }
        }
    }

    /// `TRUE` or `FALSE`, if that is known. It holds for a vote that is in no loop.
    pub fn mask(&self, value: Value) -> Value {
        self.masks[value]
    }

    /// The pixel is in each of these masks, and in each phi that only ever takes them or the covered pixels.
    fn assume_survival(&mut self, survived: &[Value]) {
        if survived.is_empty() {
            return;
        }
        let (program, cfg, home) = (self.program, self.cfg, self.program.inst(self.vote).block);
        // Such a mask's block may not have run, so nothing follows for its operands.
        for &mask in survived.iter().filter(|&&mask| program.inst(mask).block != home) {
            self.masks[mask] = Value::TRUE;
            self.given.push(mask);
        }
        let mut phis = Vec::new();
        for &block in &cfg.order {
            let masks = program.blocks[block].phis.iter().enumerate().filter(|phi| program.ty(*phi.1) == Type::Bool);
            phis.extend(masks.map(|(position, &phi)| (phi, position)));
        }
        phis.iter().for_each(|&(phi, _)| self.masks[phi] = Value::TRUE);
        for round in 0.. {
            let count = phis.len();
            phis.retain(|&(phi, position)| {
                let has_pixel = |arg: Value| match program.op_of(arg) {
                    Op::Phi => self.masks[arg] == Value::TRUE,
                    op => op == Op::IsLive || survived.contains(&arg),
                };
                let mut edges = cfg.incoming(program, program.inst(phi).block);
                let holds = round < PATIENCE && edges.all(|(_, edge)| has_pixel(edge.args[position]));
                self.masks[phi] = if holds { Value::TRUE } else { UNKNOWN };
                holds
            });
            if phis.len() == count {
                return;
            }
        }
    }

    /// Notes what a mask that dominates the vote is, and what follows for the masks that it is made of.
    fn assume(&mut self, mask: Value, is: bool, depth: u32) {
        self.masks[mask] = truth(is);
        self.given.push(mask);
        let (program, known) = (self.program, |part: Value| self.masks[part]);
        let parts = match (program.op_of(mask), program.args(mask), is) {
            (Op::Not, &[a], _) => [(a, !is); 2],
            (Op::And, &[a, b], true) | (Op::Or, &[a, b], false) => [(a, is), (b, is)],
            (Op::And | Op::Or, &[a, b], _) if known(a) == truth(!is) => [(b, is); 2],
            (Op::And | Op::Or, &[a, b], _) if known(b) == truth(!is) => [(a, is); 2],
            // LLVM finds the pixels to kill as those of EXEC that a comparison left out.
            (Op::Xor, &[a, b], true) if is_within(program, a, b, DEPTH) => [(a, false), (b, true)],
            (Op::Xor, &[a, b], true) if is_within(program, b, a, DEPTH) => [(a, true), (b, false)],
            _ => return,
        };
        for (part, is) in parts {
            if depth > 0 && self.masks[part] == UNKNOWN {
                self.assume(part, is, depth - 1);
            }
        }
    }

    fn is_first_walk(&self) -> bool {
        self.horizon > self.cfg.rank(self.program.inst(self.vote).block)
    }

    fn walk_from(&mut self, start: Block) {
        self.is_reached[start] = true;
        let rest = &self.cfg.order[self.cfg.rank(start) as usize..];
        let mut again = true;
        while std::mem::take(&mut again) {
            for &block in rest {
                again |= self.is_reached[block] && self.visit(block);
            }
        }
    }

    /// Whether `mask` is true in helpers too.
    fn is_everywhere(&self, mask: Value) -> bool {
        self.program.op_of(mask) == Op::LaneExists || self.program.matching(mask, Op::Or) == Some([Value::TRUE; 2])
    }

    #[inline(always)]
    fn evaluate(&mut self, value: Value) {
        let inst = self.program.inst(value);
        if inst.ty != Type::Bool {
            return;
        }
        let ([a, b, c], masks) = (inst.padded_args().unwrap_or([Value::NONE; 3]), &self.masks);
        let known = match inst.op {
            Op::IsLive | Op::LaneExists => Some(Value::TRUE),
            Op::And => reduce(Op::And, &[masks[a], masks[b]]),
            op @ (Op::Or | Op::Xor) => reduce(op, &[masks[a], masks[b]]),
            op @ (Op::Not | Op::Any | Op::QuadAny) => reduce(op, &[masks[a]]),
            Op::Select => reduce(Op::Select, &[masks[a], masks[b], masks[c]]),
            _ => None,
        };
        let known = known.unwrap_or(UNKNOWN);
        let is_given = || masks[value] != UNKNOWN && self.given.contains(&value) && self.is_first_walk();
        if known != masks[value] && !is_given() {
            self.masks[value] = known;
        }
    }

    /// The instructions of `block` that the pixel has yet to run, but for plain ones.
    fn after_vote(&self, block: Block) -> impl Iterator<Item = Value> + use<'a> {
        let insts = &self.program.blocks[block].insts;
        let has_begun = self.program.inst(self.vote).block == block && self.is_first_walk();
        let start = has_begun.then(|| insts.iter().rposition(|&value| value == self.vote)).flatten();
        self.program.notable(&insts[start.unwrap_or(0)..])
    }

    /// Says whether a back edge has changed what is known. A later visit knows less, so it can only undo the doom.
    fn visit(&mut self, block: Block) -> bool {
        let mut discards = false;
        for value in self.after_vote(block) {
            if self.program.op_of(value).class() == Class::Write {
                discards |= self.is_sure_discard(value);
                self.is_doomed &= self.leaves_no_trace(value);
            } else {
                self.evaluate(value);
            }
        }
        let (terminator, mut again) = (&self.program.blocks[block].terminator, false);
        self.is_doomed &= discards || !terminator.edges().is_empty();
        let edges = match terminator.condition().map(|condition| self.masks[condition]) {
            _ if discards => &[],
            Some(Value::TRUE) => &terminator.edges()[..1],
            Some(Value::FALSE) => &terminator.edges()[1..],
            _ => terminator.edges(),
        };
        for edge in edges {
            let masks: EdgeArgs = edge.args.iter().map(|&arg| self.masks[arg]).collect();
            if self.cfg.rank(edge.to) < self.horizon {
                self.deferred.push((edge.to, masks));
            } else {
                again |= self.arrive(edge.to, &masks) && self.cfg.rank(edge.to) <= self.cfg.rank(block);
            }
        }
        again
    }

    /// Says whether that has changed what is known.
    fn arrive(&mut self, block: Block, masks: &[Value]) -> bool {
        let is_first = !std::mem::replace(&mut self.is_reached[block], true);
        let mut changed = is_first;
        for (&phi, &mask) in self.program.blocks[block].phis.iter().zip(masks) {
            let merged = if is_first || self.masks[phi] == mask { mask } else { UNKNOWN };
            changed |= std::mem::replace(&mut self.masks[phi], merged) != merged;
        }
        changed
    }

    fn blocks(&self) -> impl Iterator<Item = Block> {
        self.cfg.order.iter().copied().filter(|&block| self.is_reached[block])
    }

    /// Those that the pixel may yet run, but for plain ones.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(|block| self.after_vote(block))
    }

    fn guard(&self, value: Value) -> Value {
        self.masks[self.program.args(value)[0]]
    }

    fn is_sure_discard(&self, value: Value) -> bool {
        self.program.op_of(value) == Op::Discard && self.guard(value) == Value::TRUE
    }

    fn leaves_no_trace(&self, write: Value) -> bool {
        let is_own = |memory| matches!(self.program.interface.memories[memory], MemoryDecl::Private { .. });
        match self.program.op_of(write) {
            Op::Output(..) | Op::Discard => true,
            op => self.guard(write) == Value::FALSE || op.memory().is_some_and(is_own),
        }
    }

    pub fn meets_divergent_loop(&self, repeats: &Table<Block, bool>) -> bool {
        let mut insts = self.blocks().filter(|&block| repeats[block]).flat_map(|block| self.after_vote(block));
        insts.any(|value| self.program.op_of(value).class() == Class::Wave)
    }
}
