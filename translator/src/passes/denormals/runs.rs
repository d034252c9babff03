//! Keeps denormal singles on a device that may flush them, at close to the device's own speed.
//!
//! The arithmetic of a block is gathered into *runs*. The device computes a run as it is, and then tests a few of its
//! values. If each is zero or far from tiny, their [grains](crate::ir::grain) prove that no denormal played a part. If
//! not, a branch computes the run again by the [exact steps](super::preserve).

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::preserve::{Exact, Treatment};
use crate::ir::grain::{DENORMAL, NORMAL};
use crate::ir::{
    Block, Builder, Cfg, Class, Edge, Op, Program, Table, Terminator, Type, Value, rebuild, remove_dead_code,
};
use crate::passes::motion::alias;

/// What a run does not need moves ahead of it, and so takes registers. This many instructions keep those few.
const LONGEST_RUN: usize = 96;
/// The grain that a test gives a factor. Any other operand need only have [`NORMAL`].
const FACTOR: i32 = NORMAL / 2;
const FRACTION_BITS: i32 = 23;
/// How far back to look for a grain.
const DEPTH: u32 = 3;

enum Step {
    Alone(Value),
    Run(Run),
}

#[derive(Default)]
struct Run {
    /// Each instruction, and whether it takes the exact steps even where the tests pass.
    insts: Vec<(Value, bool)>,
    /// Each value that is tested, with the grain that it has if it passes.
    tests: Vec<(Value, i32)>,
    /// The grains that hold if the tests pass.
    grains: FxHashMap<Value, i32>,
}

pub fn runs(mut program: Program, exact: Exact) -> Program {
    let cfg = Cfg::new(&program);
    remove_dead_code(&mut program, &cfg);
    let mut is_waiting = Table::filled(program.value_count(), false);
    let plans: Vec<_> = cfg.order.iter().map(|&block| (block, plan(&program, block, exact, &mut is_waiting))).collect();
    let (mut ends, mut edits) = (Vec::new(), Edits::default());
    for &(block, _) in &plans {
        program.blocks[block].insts.clear();
        ends.push(std::mem::take(&mut program.blocks[block].terminator));
    }
    let mut b = Builder::resume(program);
    for ((block, steps), end) in plans.into_iter().zip(ends) {
        b.switch_to(block);
        for step in steps {
            match step {
                Step::Alone(value) => edits.places.push((value, b.block())),
                Step::Run(run) if !b.is_over_budget() => run.build(&mut b, exact, &mut edits),
                Step::Run(_) => {
                    b.interface_mut().is_cut_short = true;
                    return b.finish();
                }
            }
        }
        b.terminate(end);
    }
    let mut program = b.finish();
    edits.places.into_iter().for_each(|(value, block)| program.relist(value, block));
    edits.results.into_iter().for_each(|(old, new)| alias(&mut program, old, new));
    rebuild(&program, |b, op, ty, args| b.emit(op, ty, args))
}

/// What becomes of the old instructions.
#[derive(Default)]
struct Edits {
    places: Vec<(Value, Block)>,
    /// Those of runs, each with the new value that it is to stand for.
    results: Vec<(Value, Value)>,
}

/// Delays the arithmetic of a block, and whatever is computed from it, until something else needs a result.
fn plan(program: &Program, block: Block, exact: Exact, is_waiting: &mut Table<Value, bool>) -> Vec<Step> {
    let (mut steps, mut run) = (Vec::new(), Run::default());
    let end = |run: &mut Run, steps: &mut Vec<Step>, is_waiting: &mut Table<Value, bool>| {
        run.insts.iter().for_each(|&(value, _)| is_waiting[value] = false);
        steps.extend((!run.insts.is_empty()).then(|| Step::Run(std::mem::take(run))));
    };
    for &value in &program.blocks[block].insts {
        let (op, args) = (program.op_of(value), program.args(value));
        let (treatment, follows) = (exact.treatment(program, op, args), args.iter().any(|&arg| is_waiting[arg]));
        let computes = op.class() == Class::Pure && op.memory().is_none() && op.image().is_none() && args.len() <= 3;
        let joins = treatment != Treatment::Native || follows && computes && op.interpolant().is_none();
        if run.insts.len() == LONGEST_RUN || follows && !joins {
            end(&mut run, &mut steps, is_waiting);
        }
        if joins {
            let is_exact =
                treatment == Treatment::Exact || treatment == Treatment::Tested && !run.prove(program, value);
            run.insts.push((value, is_exact));
            is_waiting[value] = true;
        } else {
            steps.push(Step::Alone(value));
        }
    }
    end(&mut run, &mut steps, is_waiting);
    steps
}

impl Run {
    /// Adds the tests that keep denormals out of an instruction, and says whether any can.
    fn prove(&mut self, program: &Program, value: Value) -> bool {
        let (op, args) = (program.op_of(value), program.args(value));
        let factors = if matches!(op, Op::FMul | Op::FMulLegacy | Op::Fma | Op::MulAdd) { 2 } else { 0 };
        if op == Op::Fma && program.own_grain(value).is_some() {
            // Its addend keeps the result from being a denormal, so only the factors could be.
            let is_sound = |run: &mut Self, factor: Value| {
                program.own_grain(factor).is_some() || run.require(program, factor, NORMAL)
            };
            if !args[..2].iter().all(|&factor| is_sound(self, factor)) {
                return false;
            }
        } else if !args[factors..].iter().all(|&arg| self.require(program, arg, NORMAL)) {
            return false;
        } else if let [x, y] = args[..factors] {
            // The finer factor is tested first, which may spare the other its test.
            let [finer, coarser] =
                if self.grain(program, x, DEPTH) <= self.grain(program, y, DEPTH) { [x, y] } else { [y, x] };
            let has_room = |run: &Self| {
                let [x, y] = [x, y].map(|factor| run.grain(program, factor, DEPTH));
                x.min(y).min(x + y) >= NORMAL
            };
            for factor in [finer, coarser] {
                if !has_room(self) {
                    self.require(program, factor, FACTOR);
                }
            }
            if !has_room(self) {
                return false;
            }
        }
        let grain = self.grain(program, value, DEPTH + 1);
        self.grains.insert(value, grain);
        true
    }

    /// Tests `value` for a grain unless it is known to have it. Says whether it then has, which a constant may not.
    fn require(&mut self, program: &Program, value: Value, grain: i32) -> bool {
        let value = program.unsigned(value);
        if self.grain(program, value, DEPTH) >= grain {
            return true;
        }
        if program.constant(value).is_some() {
            return false;
        }
        self.tests.retain(|&(tested, _)| tested != value);
        self.tests.push((value, grain));
        self.grains.insert(value, grain);
        true
    }

    fn grain(&self, program: &Program, value: Value, depth: u32) -> i32 {
        let value = program.unsigned(value);
        if let Some(&grain) = self.grains.get(&value) {
            return grain;
        }
        let own = program.own_grain(value).unwrap_or(DENORMAL);
        let Some(depth) = depth.checked_sub(1).filter(|_| program.constant(value).is_none()) else { return own };
        let of = |arg: Value| self.grain(program, arg, depth);
        let grain = match (program.op_of(value), program.args(value)) {
            (Op::FAdd | Op::FSub | Op::FMin | Op::FMax, &[x, y]) | (Op::Select, &[_, x, y]) => of(x).min(of(y)),
            (Op::FMul | Op::FMulLegacy, &[x, y]) => of(x) + of(y),
            (Op::Fma | Op::MulAdd, &[x, y, z]) => (of(x) + of(y)).min(of(z)),
            (Op::Saturate, &[x]) => of(x).min(0),
            (Op::Floor | Op::Ceil, _) => 0,
            _ => DENORMAL,
        };
        // Whole numbers count as no coarser, so that sums of grains stay small.
        grain.max(own).min(0)
    }

    fn build(&self, b: &mut Builder, exact: Exact, edits: &mut Edits) {
        // The old instructions are listed later, so the new ones get blocks of their own.
        let (quick, after) = (b.new_block(), b.new_block());
        b.terminate(Terminator::Jump(quick.into()));
        b.switch_to(quick);
        let (mut results, copies) = self.copy(b, |b, op, ty, args, is_exact| match is_exact {
            true => exact.build(b, op, ty, args),
            false => b.emit(op, ty, args),
        });
        let fails = self.any_test_fails(b, &copies);
        if fails == Value::FALSE {
            b.terminate(Terminator::Jump(after.into()));
        } else {
            let slow = b.new_block();
            b.terminate(Terminator::Branch(fails, [slow.into(), Edge { to: after, args: results[..].into() }]));
            b.switch_to(slow);
            let args = self.copy(b, |b, op, ty, args, _| exact.build(b, op, ty, args)).0[..].into();
            b.terminate(Terminator::Jump(Edge { to: after, args }));
            results = self.insts.iter().map(|&(value, _)| b.phi(after, b.ty(value))).collect();
        }
        b.switch_to(after);
        for (&(old, _), new) in self.insts.iter().zip(results) {
            edits.places.push((old, after));
            edits.results.push((old, new));
        }
    }

    /// The new values in order, and by the old ones.
    fn copy(
        &self,
        b: &mut Builder,
        build: impl Fn(&mut Builder, Op, Type, &[Value], bool) -> Value,
    ) -> (Vec<Value>, FxHashMap<Value, Value>) {
        let mut copies = FxHashMap::default();
        let copy = |&(value, is_exact): &(Value, bool)| {
            let args: SmallVec<[Value; 3]> = b.args(value).iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
            let new = build(b, b.op_of(value), b.ty(value), &args, is_exact);
            copies.insert(value, new);
            new
        };
        (self.insts.iter().map(copy).collect(), copies)
    }

    fn any_test_fails(&self, b: &mut Builder, copies: &FxHashMap<Value, Value>) -> Value {
        // Doubling drops the sign, and taking 1 away makes zero the greatest of all.
        let key = |b: &mut Builder, single: Value| {
            let size = b.op(Op::Shl, (single, 1));
            b.op(Op::IAdd, (size, -1))
        };
        [FACTOR, NORMAL].into_iter().fold(Value::FALSE, |fails, grain| {
            let tested = self.tests.iter().filter(|test| test.1 == grain);
            let keys: Vec<_> = tested.map(|(value, _)| key(b, *copies.get(value).unwrap_or(value))).collect();
            let Some(least) = keys.into_iter().reduce(|x, y| b.op(Op::UMin, [x, y])) else { return fails };
            let threshold = b.literal(2f32.powi(grain + FRACTION_BITS));
            let threshold = key(b, threshold);
            let is_tiny = b.op(Op::ULt, [least, threshold]);
            if fails == Value::FALSE { is_tiny } else { b.op(Op::Or, [fails, is_tiny]) }
        })
    }
}
