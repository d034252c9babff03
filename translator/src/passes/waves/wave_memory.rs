//! Turns the shared memory of a graphics stage, which belongs to one wave, into private memory.
//!
//! Such a wave is one vertex or one quad. Most programs give each lane its own words, as when a compiler spills
//! registers to `4 * lane + 256 * slot`. Where the low bits of every address prove that, a lane keeps only its own
//! words. Otherwise each lane keeps a copy of all the memory, and makes the writes of the whole quad in it.

use crate::Stage;
use crate::ir::{Builder, Cfg, Handle, Memory, MemoryDecl, Op, Program, Table, Type, Value, rebuild};
use crate::passes::ranges::Ranges;

const QUAD: usize = 4;
/// Rounds after which nothing is taken to be known about the phis of loops.
const PATIENCE: usize = 8;

pub fn make_private(mut program: Program) -> Program {
    if program.interface.stage == Stage::Compute {
        return program;
    }
    for memory in (0..program.interface.memories.len()).map(Memory::new) {
        if let MemoryDecl::Shared { words } = program.interface.memories[memory] {
            program = privatise(&program, memory, words);
        }
    }
    program
}

fn privatise(program: &Program, memory: Memory, words: u32) -> Program {
    let accesses: Vec<_> =
        program.instructions().filter(|&value| program.op_of(value).memory() == Some(memory)).collect();
    let lanes = if program.interface.stage == Stage::Pixel { QUAD } else { 1 };
    let rows = Rows::find(program, &accesses, lanes).filter(|rows| words.is_multiple_of(1 << rows.row_bits));

    let mut ranges = Ranges::default();
    let end_of = |&access: &Value| {
        let last = ranges.of(program, program.args(access)[2]).max >> address_shift(program.op_of(access));
        last.saturating_add(words_of(program, access))
    };
    let used = accesses.iter().map(end_of).max().unwrap_or(1).min(words);

    let mut private = rebuild(program, |b, op, ty, args| match rows {
        _ if op.memory() != Some(memory) => b.emit(op, ty, args),
        Some(rows) => rows.access(b, op, ty, args),
        None if lanes == 1 || matches!(op, Op::Load(..)) => b.emit(op, ty, args),
        None => write_in_each_copy(b, op, ty, args),
    });
    let words = rows.map_or(used, |rows| used.div_ceil(1 << rows.row_bits) << rows.own_bits);
    private.interface.memories[memory] = MemoryDecl::Private { words };
    private
}

/// How many low bits of an access's index operand count bytes within a word.
fn address_shift(op: Op) -> u32 {
    if matches!(op, Op::StoreNarrow(..)) { 2 } else { 0 }
}

fn words_of(program: &Program, access: Value) -> u32 {
    let is_load = matches!(program.op_of(access), Op::Load(..));
    program.ty(if is_load { access } else { program.args(access)[3] }).words()
}

/// Makes the write of each lane of the quad in turn, and gives this lane's result.
fn write_in_each_copy(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    let this_lane = b.op(Op::LaneId, []);
    (0..QUAD as u8).fold(b.bits(ty, 0), |result, lane| {
        let theirs: Vec<_> = args.iter().map(|&arg| in_lane(b, arg, lane)).collect();
        let old = b.emit(op, ty, &theirs);
        if ty == Type::Void {
            return result;
        }
        let is_own = b.op(Op::IEq, (this_lane, u32::from(lane)));
        b.op(Op::Select, (is_own, old, result))
    })
}

/// What a value of any type is in a lane of the quad.
fn in_lane(b: &mut Builder, value: Value, lane: u8) -> Value {
    if value == Value::NONE || b.constant(value).is_some() {
        return value;
    }
    let word = |b: &mut Builder, word: Value| b.op(Op::QuadSwizzle(lane * 0b0101_0101), word);
    match b.ty(value) {
        Type::Bool => {
            let number = b.op(Op::Select, (value, 1, 0));
            let theirs = word(b, number);
            b.op(Op::INe, (theirs, 0))
        }
        ty if ty.is_64_bit() => {
            let halves = [Op::Low, Op::High].map(|half| b.op(half, value)).map(|half| word(b, half));
            b.typed(Op::Join, ty, halves)
        }
        ty => {
            let own: Vec<_> = (0..ty.components()).map(|component| b.extract(value, component)).collect();
            let theirs: Vec<_> = own.into_iter().map(|component| word(b, component)).collect();
            b.vector(Type::I32, &theirs)
        }
    }
}

/// Memory as rows of `1 << row_bits` words, in each of which a lane owns the same run of `1 << own_bits`.
#[derive(Clone, Copy)]
struct Rows {
    row_bits: u32,
    own_bits: u32,
}

impl Rows {
    /// The rows, of one run for each lane of a wave, for which every access stays in its lane's run.
    fn find(program: &Program, accesses: &[Value], lanes: usize) -> Option<Self> {
        let (cfg, lane_bits) = (Cfg::new(program), program.interface.wave_size?.ilog2());
        let mut fitting: Vec<_> = (0..8).map(|own_bits| Self { row_bits: own_bits + lane_bits, own_bits }).collect();
        for (lane, is_live) in (0..lanes as u32).flat_map(|lane| [(lane, true), (lane, false)]) {
            let known = LowBits::of_program(program, &cfg, lane, is_live);
            for &access in accesses.iter().filter(|&&access| known[program.args(access)[0]].exact() != Some(0)) {
                let index = known[program.args(access)[2]].shifted_right(address_shift(program.op_of(access)));
                fitting.retain(|rows| rows.holds(lane, index, words_of(program, access)));
            }
        }
        fitting.first().copied()
    }

    fn holds(self, lane: u32, index: LowBits, words: u32) -> bool {
        let first = index.bits & ((1 << self.row_bits) - 1);
        index.count >= self.row_bits && [first, first + words - 1].iter().all(|word| word >> self.own_bits == lane)
    }

    /// The access, with the lane's number taken out of its index.
    fn access(self, b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
        let (mut args, [row_bits, own_bits]) =
            (args.to_vec(), [self.row_bits, self.own_bits].map(|bits| bits + address_shift(op)));
        let (row, in_run) = (b.op(Op::UShr, (args[2], row_bits)), b.op(Op::And, (args[2], (1u32 << own_bits) - 1)));
        let start = b.op(Op::Shl, (row, own_bits));
        args[2] = b.op(Op::Or, (start, in_run));
        b.emit(op, ty, &args)
    }
}

/// The lowest `count` bits of a word or a `Bool`, as one lane has them wherever it computes the value.
#[derive(Clone, Copy, PartialEq)]
struct LowBits {
    bits: u32,
    count: u32,
}

impl LowBits {
    const UNKNOWN: Self = Self { bits: 0, count: 0 };

    fn new(bits: u32, count: u32) -> Self {
        Self { bits: bits & u32::MAX.checked_shl(count).map_or(u32::MAX, |above| !above), count: count.min(32) }
    }

    fn exact(self) -> Option<u32> {
        (self.count == 32).then_some(self.bits)
    }

    /// How many low bits are known to be zero.
    fn zeros(self) -> u32 {
        self.bits.trailing_zeros().min(self.count)
    }

    fn shifted_right(self, distance: u32) -> Self {
        Self::new(self.bits >> distance, if self.count == 32 { 32 } else { self.count.saturating_sub(distance) })
    }

    fn either(self, other: Self) -> Self {
        Self::new(self.bits, self.count.min(other.count).min((self.bits ^ other.bits).trailing_zeros()))
    }

    /// What is known of each value in `lane`, which is a helper pixel unless it `is_live`.
    fn of_program(program: &Program, cfg: &Cfg, lane: u32, is_live: bool) -> Table<Value, Self> {
        let mut known = Table::filled(program.value_count(), Self::UNKNOWN);
        for value in (0..program.value_count()).map(Value::new).filter(|&value| !program.ty(value).is_64_bit()) {
            known[value] = program.constant(value).map_or(Self::UNKNOWN, |bits| Self::new(bits as u32, 32));
        }
        let mut is_reached = Table::filled(program.value_count(), false);
        for round in 0.. {
            let mut changed = false;
            for &block in &cfg.order {
                let data = &program.blocks[block];
                if round == PATIENCE && cfg.is_loop_head(block) {
                    data.phis.iter().for_each(|&phi| known[phi] = Self::UNKNOWN);
                }
                for &value in &data.insts {
                    known[value] = match program.op_of(value) {
                        Op::LaneId => Self::new(lane, 32),
                        Op::LaneExists => Self::new(1, 32),
                        Op::IsLive => Self::new(is_live.into(), 32),
                        _ => Self::of_result(program, &known, value),
                    };
                }
                for edge in data.terminator.edges() {
                    for (&phi, &arg) in program.blocks[edge.to].phis.iter().zip(&edge.args) {
                        let was_reached = std::mem::replace(&mut is_reached[phi], true);
                        let merged = if was_reached { known[phi].either(known[arg]) } else { known[arg] };
                        changed |= merged != known[phi] && cfg.rank(edge.to) <= cfg.rank(block);
                        known[phi] = merged;
                    }
                }
            }
            if !changed {
                break;
            }
        }
        known
    }

    fn of_result(program: &Program, known: &Table<Value, Self>, value: Value) -> Self {
        let (op, ty, args) = (program.op_of(value), program.ty(value), program.args(value));
        let is_word = |&value: &Value| matches!(program.ty(value), Type::I32 | Type::Bool);
        if op == Op::Select && ty.components() == 1 && !ty.is_64_bit() {
            let [condition, x, y] = [0, 1, 2].map(|position| known[args[position]]);
            return condition.exact().map_or(x.either(y), |holds| if holds != 0 { x } else { y });
        }
        if args.is_empty() || !is_word(&value) || !args.iter().all(is_word) {
            return Self::UNKNOWN;
        }
        let [x, y] = [0, 1].map(|position| args.get(position).map_or(Self::UNKNOWN, |&arg| known[arg]));
        let bits: Vec<u64> = args.iter().map(|&arg| known[arg].bits.into()).collect();
        let Some(result) = op.eval(ty, program.ty(args[0]), &bits) else { return Self::UNKNOWN };
        let count = match (op, y.exact()) {
            _ if args.iter().all(|&arg| known[arg].count == 32) => 32,
            (Op::IAdd | Op::ISub | Op::Or | Op::Xor, _) => x.count.min(y.count),
            (Op::And, _) => x.count.min(y.count).max(x.zeros()).max(y.zeros()),
            (Op::IMul, _) => (x.count + y.zeros()).min(y.count + x.zeros()),
            (Op::Shl, Some(distance)) => x.count + distance,
            (Op::UShr, Some(distance)) => x.count.saturating_sub(distance),
            _ => 0,
        };
        Self::new(result as u32, count)
    }
}
