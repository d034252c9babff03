//! Random structured programs whose lanes branch alone. Each has one kind of [`Twist`], so that a lowering which
//! overlooks that kind is not rescued by another.

use fastrand::Rng;

use crate::Stage;
use crate::ir::{
    Align, AtomicOp, Binding, Block, Builtin, Flow, Handle, Interface, Memory, MemoryDecl, Op, Program, SsaBuilder,
    Type, Value, Variable,
};

pub const SHARED_WORDS: u32 = 256;
const DEEPEST: u32 = 3;

pub fn output() -> Memory {
    Memory::new(0)
}

pub fn data() -> Memory {
    Memory::new(1)
}

fn shared() -> Memory {
    Memory::new(2)
}

pub fn interface(wave: u32, workgroup_size: [u32; 3]) -> Interface {
    let mut interface = Interface::new(Stage::Compute);
    (interface.wave_size, interface.flow, interface.workgroup_size) = (Some(wave), Flow::PerLane, workgroup_size);
    for binding in 0..2 {
        interface
            .memories
            .push(MemoryDecl::Storage { binding: Binding { set: 0, binding, count: 1 }, coherent: false });
    }
    interface.memories.push(MemoryDecl::Shared { words: SHARED_WORDS });
    interface
}

/// What makes a lane depend on others.
#[derive(Clone, Copy, PartialEq)]
pub enum Twist {
    None,
    Votes,
    /// A loop that serves the lanes with one value at a time.
    Waterfall,
    /// Lanes load and store one another's words, with no barrier.
    Memory,
    /// The same, but never in a loop, so that barriers can order it.
    MemoryOutsideLoops,
    /// A loop goes over rows of memory, with a counter for each address, and may touch what other lanes have.
    Sweeps,
    /// Lanes add up words in a tree, in which the halves of a step may overlap.
    Reductions,
    Atomics,
    /// Waves exchange shared words at barriers that they reach by different ways.
    Barriers,
}

impl Twist {
    pub const ALL: [Self; 9] = [
        Self::None,
        Self::Votes,
        Self::Waterfall,
        Self::Memory,
        Self::MemoryOutsideLoops,
        Self::Sweeps,
        Self::Reductions,
        Self::Atomics,
        Self::Barriers,
    ];
}

/// Where a statement stands.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: u32,
    /// Whether a twist may stand here. Neither the order of two arms is defined, nor who is present before a `break`.
    may_twist: bool,
    is_in_loop: bool,
    /// Whether a wave's lanes may have parted.
    is_parted: bool,
}

/// The ends of blocks that jump to a block which has not been made yet. Blocks are numbered in the order of the source.
#[derive(Default)]
struct Exits {
    breaks: Vec<Block>,
    continues: Vec<Block>,
}

struct Generator<'a> {
    b: SsaBuilder,
    random: &'a mut Rng,
    twist: Twist,
    variables: [Variable; 3],
    /// How many barriers the lane has passed.
    barriers: Variable,
    index: Value,
    loops: Vec<Exits>,
    structures: u32,
}

pub fn random(twist: Twist, random: &mut Rng) -> Program {
    let wave = 32 << random.u32(..2);
    let size = random.choice([[64, 1, 1], [8, 8, 1], [100, 1, 1], [16, 6, 1], [4, 4, 8]]).unwrap();
    let mut b = SsaBuilder::new(interface(wave, size), 0);
    let index = b.builtin(Builtin::LocalInvocationIndex, 0);
    let variables = [0, 1, 2].map(|number| {
        let (variable, word) = (b.variable(Type::I32), b.op(Op::IAdd, (index, 128 * number)));
        let value = b.typed(Op::Load(output(), Align::Word), Type::I32, (true, 0, word));
        b.write(variable, value);
        variable
    });
    let barriers = b.variable(Type::I32);
    let mut generator = Generator { b, random, twist, variables, barriers, index, loops: Vec::new(), structures: 5 };
    if twist == Twist::Barriers {
        for first in [0, 1, 2, 3].map(|quarter| quarter * SHARED_WORDS / 4) {
            let word = generator.b.op(Op::IAdd, (index, first));
            generator.b.op(Op::Store(shared(), Align::Word), (true, 0, word, word));
        }
        generator.b.op(Op::Barrier, []);
    }
    while generator.structures > 0 {
        generator.statement(Context { may_twist: true, ..Context::default() });
    }
    generator.add_twist(Context::default());
    generator.store_results();
    generator.b.finish().unwrap()
}

impl Generator<'_> {
    fn value(&mut self) -> Value {
        self.b.read(self.variables[self.random.usize(..3)])
    }

    /// Mixes `value` into a variable.
    fn keep(&mut self, value: Value) {
        let variable = self.variables[self.random.usize(..3)];
        let old = self.b.read(variable);
        let scaled = self.b.op(Op::IMul, (old, 0x0100_0193));
        let new = self.b.op(Op::Xor, [scaled, value]);
        self.b.write(variable, new);
    }

    fn store_results(&mut self) {
        for (number, variable) in (0..).zip(self.variables) {
            let (word, value) = (self.b.op(Op::IAdd, (self.index, 128 * number)), self.b.read(variable));
            self.b.op(Op::Store(output(), Align::Word), (true, 0, word, value));
        }
    }

    /// A random word, and whether it may differ within a wave.
    fn source(&mut self) -> (Value, bool) {
        let whole = match self.random.u32(..if self.twist == Twist::Barriers { 3 } else { 8 }) {
            0 => self.b.op(Op::WaveId, []),
            1 => self.b.builtin(Builtin::WorkgroupId, 0),
            _ => return (self.value(), true),
        };
        let moved = self.b.op(Op::IAdd, (whole, 1));
        (self.b.op(Op::IMul, (moved, self.random.u32(..))), false)
    }

    fn condition(&mut self) -> (Value, bool) {
        let ((word, varies), limit) = (self.source(), self.random.choice([1u32 << 27, 1 << 31, 15 << 28]).unwrap());
        (self.b.op(Op::ULt, (word, limit)), varies)
    }

    fn block(&mut self, context: Context) {
        for _ in 0..self.random.u32(1..4) {
            self.statement(Context { depth: context.depth + 1, ..context });
        }
    }

    fn statement(&mut self, context: Context) {
        match self.random.u32(..8) {
            0 | 1 if context.may_twist => self.add_twist(context),
            2 if context.is_in_loop && self.twist != Twist::Barriers => self.leave_loop(),
            kind @ 3..7 if context.depth < DEEPEST && self.structures > 0 => {
                self.structures -= 1;
                match kind {
                    3 => self.counted_loop(context),
                    4 => self.choose(context),
                    5 if !context.is_in_loop && self.twist != Twist::Reductions && self.random.bool() => {
                        self.end_early(context)
                    }
                    _ => self.maybe(context),
                }
            }
            _ if self.random.u32(..4) == 0 => {
                let constant = self.b.literal(self.random.u32(..));
                self.b.write(self.variables[self.random.usize(..3)], constant);
            }
            _ => {
                let value = self.value();
                let shifted = self.b.op(Op::UShr, (value, 7));
                self.keep(shifted);
            }
        }
    }

    /// Builds `if condition { arm }`, where `arm` gives whether it goes on behind the `if`.
    fn when(&mut self, condition: Value, arm: impl FnOnce(&mut Self) -> bool) {
        let (inside, skip) = (self.b.new_block(), self.b.new_block());
        self.b.branch(condition, inside, skip);
        self.b.begin(inside);
        let end = arm(self).then(|| self.b.block());
        self.b.begin(skip);
        self.join(end.into_iter().chain([skip]).collect());
    }

    /// Goes on in a new block, to which these lead.
    fn join(&mut self, ends: Vec<Block>) {
        let block = self.b.new_block();
        for end in ends {
            self.b.switch_to(end);
            self.b.jump(block);
        }
        self.b.begin(block);
    }

    fn maybe(&mut self, context: Context) {
        let (condition, varies) = self.condition();
        self.when(condition, |this| {
            this.block(Context { is_parted: context.is_parted || varies, ..context });
            true
        });
    }

    fn choose(&mut self, context: Context) {
        let ((condition, varies), sides) = (self.condition(), [self.b.new_block(), self.b.new_block()]);
        self.b.branch(condition, sides[0], sides[1]);
        let may_twist = context.may_twist && (!varies || matches!(self.twist, Twist::Votes | Twist::Waterfall));
        let ends = sides.map(|side| {
            self.b.begin(side);
            self.block(Context { may_twist, is_parted: context.is_parted || varies, ..context });
            self.b.block()
        });
        self.join(ends.to_vec());
    }

    fn end_early(&mut self, context: Context) {
        let (condition, varies) = self.condition();
        if self.twist != Twist::Barriers || !varies && !context.is_parted {
            self.when(condition, |this| {
                this.store_results();
                false
            });
        }
    }

    fn leave_loop(&mut self) {
        let (condition, _) = self.condition();
        self.when(condition, |this| {
            let value = this.value();
            this.keep(value);
            let exits = this.loops.last_mut().unwrap();
            if this.random.bool() { &mut exits.breaks } else { &mut exits.continues }.push(this.b.block());
            false
        });
    }

    fn counted_loop(&mut self, context: Context) {
        let ((word, varies), counter, head) = (self.source(), self.b.variable(Type::I32), self.b.new_block());
        let turns = self.b.op(Op::UShr, (word, 30));
        self.b.write(counter, Value::ZERO);
        self.b.jump(head);
        self.b.begin_open(head);
        self.loops.push(Exits::default());
        let may_twist = context.may_twist && !matches!(self.twist, Twist::MemoryOutsideLoops | Twist::Sweeps);
        self.block(Context { is_in_loop: true, may_twist, is_parted: context.is_parted || varies, ..context });
        let Exits { mut breaks, mut continues } = self.loops.pop().unwrap();
        continues.push(self.b.block());
        self.join(continues);

        let done = self.b.read(counter);
        let (next, again, out) =
            (self.b.op(Op::IAdd, (done, 1)), self.b.op(Op::ULt, [done, turns]), self.b.new_block());
        self.b.write(counter, next);
        self.keep(done);
        self.b.branch(again, head, out);
        self.b.begin(out);
        breaks.push(out);
        self.join(breaks);
    }

    fn add_twist(&mut self, context: Context) {
        match self.twist {
            Twist::None => self.store_results(),
            Twist::Votes => self.vote(),
            Twist::Waterfall => self.waterfall(),
            Twist::Memory | Twist::MemoryOutsideLoops => self.access(),
            Twist::Sweeps => self.sweep(),
            Twist::Reductions if context.depth == 0 => self.reduce(),
            Twist::Reductions => {}
            Twist::Atomics => self.atomic(),
            Twist::Barriers if context.is_parted => {}
            Twist::Barriers => self.exchange_at_barrier(),
        }
    }

    fn vote(&mut self) {
        let ((condition, _), value) = (self.condition(), self.value());
        let result = match self.random.u8(..5) {
            4 => return self.vote_twice(condition),
            word @ ..2 => self.b.op(Op::Ballot(word), condition),
            2 => self.b.op(Op::ReadFirst, (value, true)),
            _ => {
                let any = self.b.op(Op::Any, condition);
                self.b.op(Op::Select, (any, 5, 9))
            }
        };
        self.keep(result);
    }

    /// The first vote may or may not settle the second.
    fn vote_twice(&mut self, condition: Value) {
        let (other, _) = self.condition();
        let both = self.b.op(if self.random.bool() { Op::And } else { Op::Or }, [condition, other]);
        let first = self.b.op(Op::Any, both);
        self.when(first, |this| {
            let second = this.b.op(Op::Any, condition);
            let result = this.b.op(Op::Select, (second, 5, 9));
            this.keep(result);
            true
        });
    }

    /// Rows have a word for each lane. A lane writes only its own column, and may read its neighbour's.
    fn sweep(&mut self) {
        const ROW: u32 = 128;
        let (value, neighbour) = (self.value(), self.b.op(Op::Xor, (self.index, 1)));
        self.b.op(Op::Store(data(), Align::Word), (true, 0, self.index, value));
        let (first_row, counters) = (self.b.op(Op::UShr, (value, 31)), [(); 3].map(|()| self.b.variable(Type::I32)));
        let start = self.b.op(Op::IMul, (first_row, ROW));
        self.b.write(counters[0], first_row);
        for (counter, column) in [(counters[1], neighbour), (counters[2], self.index)] {
            let word = self.b.op(Op::IAdd, (column, ROW * self.random.choice([0, 2, 4]).unwrap()));
            let word = self.b.op(Op::IAdd, [word, start]);
            self.b.write(counter, word);
        }
        let [head, body, after] = [(); 3].map(|()| self.b.new_block());
        self.b.jump(head);
        self.b.begin_open(head);
        let [row, from, to] = counters.map(|counter| self.b.read(counter));
        let has_row = self.b.op(Op::ULt, (row, 3));
        self.b.branch(has_row, body, after);
        self.b.begin(body);
        let loaded = self.b.typed(Op::Load(data(), Align::Word), Type::I32, (true, 0, from));
        self.keep(loaded);
        let value = self.value();
        self.b.op(Op::Store(data(), Align::Word), (true, 0, to, value));
        let steps = [(row, 1), (from, ROW), (to, ROW)].map(|step| self.b.op(Op::IAdd, step));
        let advances = if self.random.u32(..4) == 0 { self.condition().0 } else { Value::TRUE };
        let next = [steps[0], self.b.op(Op::Select, [advances, steps[1], from]), steps[2]];
        counters.into_iter().zip(next).for_each(|(counter, next)| self.b.write(counter, next));
        self.b.jump(head);
        self.b.begin(after);
    }

    /// Only the first wave takes part, so each barrier may be left out.
    fn reduce(&mut self) {
        let (value, width, head) = (self.value(), self.b.variable(Type::I32), self.b.new_block());
        let is_first = self.b.op(Op::ULt, (self.index, 32));
        self.b.op(Op::Store(shared(), Align::Word), (is_first, 0, self.index, value));
        let first = self.b.literal(16);
        self.b.write(width, first);
        self.b.jump(head);
        self.b.begin_open(head);
        if self.random.bool() {
            self.b.op(Op::Barrier, []);
        }
        let half = self.b.read(width);
        let (takes_part, far) = (self.b.op(Op::ULt, [self.index, half]), self.b.op(Op::IAdd, [self.index, half]));
        self.when(takes_part, |this| {
            let target = this.b.op(Op::IAdd, (this.index, this.random.choice([0, 0, 1]).unwrap()));
            let value = this.value();
            this.b.op(Op::Store(shared(), Align::Word), (true, 0, target, value));
            let loaded = this.b.typed(Op::Load(shared(), Align::Word), Type::I32, (true, 0, far));
            this.keep(loaded);
            true
        });
        let (next, after) = (self.b.op(Op::UShr, (half, 1)), self.b.new_block());
        let again = self.b.op(Op::INe, (next, 0));
        self.b.write(width, next);
        self.b.branch(again, head, after);
        self.b.begin(after);
    }

    fn waterfall(&mut self) {
        let (value, head) = (self.value(), self.b.new_block());
        let own = self.b.op(Op::UShr, (value, 30));
        self.b.jump(head);
        self.b.begin_open(head);
        let first = self.b.op(Op::ReadFirst, (own, true));
        let (is_served, leaks) = (self.b.op(Op::IEq, [first, own]), self.random.u32(..4) == 0);
        if leaks {
            self.keep(first);
        }
        self.when(is_served, |this| {
            let word = this.b.typed(Op::LoadConstant(data(), Align::Word), Type::I32, (0, first));
            this.keep(word);
            true
        });
        let after = self.b.new_block();
        self.b.branch(is_served, after, head);
        self.b.begin(after);
    }

    /// A word that no other lane picks in the same access, and no other wave in any.
    fn word_of_wave(&mut self) -> Value {
        let wave = self.b.interface.wave_size.unwrap();
        let lane = match self.random.u32(..4) {
            0 => self.b.op(Op::Xor, (self.index, self.random.u32(..wave))),
            _ => self.index,
        };
        let record = self.b.op(Op::IMul, (lane, 3));
        self.b.op(Op::IAdd, (record, self.random.u32(..3)))
    }

    fn access(&mut self) {
        let (word, value) = (self.word_of_wave(), self.value());
        if self.random.bool() {
            self.b.op(Op::Store(data(), Align::Word), (true, 0, word, value));
        }
        let word = self.word_of_wave();
        let loaded = self.b.typed(Op::Load(data(), Align::Word), Type::I32, (true, 0, word));
        self.keep(loaded);
    }

    fn atomic(&mut self) {
        let (word, value) = (self.word_of_wave(), self.value());
        let atomic = self.random.choice([AtomicOp::Add, AtomicOp::Add, AtomicOp::Add, AtomicOp::Xor]).unwrap();
        let old = self.b.op(Op::Atomic(data(), atomic), (true, 0, word, value, Value::NONE));
        if self.random.u32(..3) == 0 {
            self.keep(old);
        }
    }

    /// Rounds take the halves of shared memory by turns, so that no word is written before it has been read.
    fn exchange_at_barrier(&mut self) {
        let (round, value) = (self.b.read(self.barriers), self.value());
        let half = self.b.op(Op::And, (round, SHARED_WORDS / 2));
        let (own, partner) = (self.b.op(Op::Or, [half, self.index]), self.random.u32(..SHARED_WORDS / 2));
        self.b.op(Op::Store(shared(), Align::Word), (true, 0, own, value));
        self.b.op(Op::Barrier, []);
        let other = self.b.op(Op::Xor, (own, partner));
        let loaded = self.b.typed(Op::Load(shared(), Align::Word), Type::I32, (true, 0, other));
        self.keep(loaded);
        let next = self.b.op(Op::IAdd, (round, SHARED_WORDS / 2));
        self.b.write(self.barriers, next);
    }
}
