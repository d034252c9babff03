//! Adds the loop for a run to a copy of the program.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::stretch::Stretch;
use super::turns::{OLDEST, Run, Source, StandIns, Step, stride};
use crate::ir::{Align, Block, Builder, Edge, MemoryDecl, Op, Program, Table, Terminator, Type, Value};
use crate::passes::motion::{alias, is_uniform_load};

struct Loop {
    b: Builder,
    head: Block,
    /// The number of turns that are done.
    counter: Value,
    types: FxHashMap<usize, Type>,
    /// The value of each [`Source::Chain`] that has been built.
    values: FxHashMap<(usize, StandIns), Value>,
    /// The source that each phi but the counter stands for.
    carried: Vec<(usize, StandIns)>,
}

/// The unrolled turns stay behind the loop, but the results of the last ones are now the loop's.
pub fn with_loop(stretch: &Stretch<'_>, run: &Run) -> Program {
    let blocks = if run.test.is_empty() { stretch.blocks } else { &stretch.blocks[stretch.tests.len() - run.turns..] };
    let (mut program, mut onward) = (stretch.program.clone(), Terminator::Return);
    for (at, &block) in blocks.iter().enumerate() {
        program.blocks[block].insts.retain(|&value| at == 0 && stretch.known_after(value) <= run.start);
        onward = std::mem::take(&mut program.blocks[block].terminator);
    }
    let mut b = Builder::resume(program);
    let head = b.new_block();
    let types = run.body.iter().map(|step| (step.chain, b.ty(step.members[0]))).collect();
    let counter = b.phi(head, Type::I32);
    let mut rolled = Loop { b, head, counter, types, values: FxHashMap::default(), carried: Vec::new() };
    rolled.turn(stretch, run);
    let results = rolled.results(stretch, run);
    let after = rolled.close(blocks[0], run.turns);
    rolled.b.terminate(onward);
    let mut program = rolled.b.finish();
    stretch.insts[run.start..].iter().for_each(|&value| program.relist(value, after));
    results.into_iter().for_each(|(member, result)| alias(&mut program, member, result));
    program
}

/// The values that something other than the turns of a run takes.
fn used_outside(program: &Program, run: &Run) -> Table<Value, bool> {
    let [mut is_member, mut is_used] = [(); 2].map(|()| Table::filled(program.value_count(), false));
    run.body.iter().for_each(|step| step.members.iter().for_each(|&member| is_member[member] = true));
    for data in program.blocks.items() {
        let mut note = |arg: Value| is_used[arg] = true;
        data.insts.iter().filter(|&&value| !is_member[value]).for_each(|&value| program.for_each_arg(value, &mut note));
        data.terminator.for_each_arg(note);
    }
    is_used
}

/// The chains whose results of the same turn a ladder's test needs.
fn needed_by_test(run: &Run) -> FxHashSet<usize> {
    let of_this_turn = |source: &Source| match source {
        Source::Chain(chain, first) if first.is_empty() => Some(*chain),
        _ => None,
    };
    let mut needed: FxHashSet<usize> = run.test.iter().filter_map(of_this_turn).collect();
    for step in run.body.iter().rev() {
        if needed.contains(&step.chain) {
            needed.extend(step.sources.iter().filter_map(of_this_turn));
        }
    }
    needed
}

impl Loop {
    fn turn(&mut self, stretch: &Stretch<'_>, run: &Run) {
        self.b.switch_to(self.head);
        let early = needed_by_test(run);
        run.body.iter().filter(|step| early.contains(&step.chain)).for_each(|step| self.step(step));
        if let [condition, leaving @ ..] = &Vec::from_iter(run.test.iter().map(|source| self.value(source)))[..] {
            let rest = self.b.new_block();
            let mut edges = [rest.into(), Edge { to: stretch.exit, args: leaving.into() }];
            edges.swap(0, stretch.onward);
            self.b.terminate(Terminator::Branch(*condition, edges));
            self.b.switch_to(rest);
        }
        run.body.iter().filter(|step| !early.contains(&step.chain)).for_each(|step| self.step(step));
    }

    fn step(&mut self, step: &Step) {
        let value = self.uniform_load(step).unwrap_or_else(|| {
            let args: SmallVec<[Value; 4]> = step.sources.iter().map(|source| self.value(source)).collect();
            self.b.emit(self.b.op_of(step.members[0]), self.types[&step.chain], &args)
        });
        self.values.insert((step.chain, StandIns::new()), value);
    }

    /// A uniform buffer is an array of vectors, and a component that is picked at run time is slow. So where every turn
    /// takes the same component, this loads the vector.
    fn uniform_load(&mut self, step: &Step) -> Option<Value> {
        let (load, ty) = (step.members[0], self.types[&step.chain]);
        let (Op::LoadConstant(memory, _), [Source::Fixed(element), Source::Words(indices)]) =
            (self.b.op_of(load), &step.sources[..])
        else {
            return None;
        };
        let (component, length) = (indices[0] % 4, self.b.interface.memories[memory].words()?);
        let is_plain = indices.iter().all(|&index| index % 4 == component && index | 3 < length);
        (is_plain && is_uniform_load(&self.b, load) && ty.same_shape(Type::I32)).then(|| {
            let vector = self.word(&Vec::from_iter(indices.iter().map(|index| index / 4)));
            let index = self.b.op(Op::Shl, (vector, 2));
            let words = self.b.typed(Op::LoadConstant(memory, Align::Inside), ty.vector(4), (*element, index));
            self.b.extract(words, component as usize)
        })
    }

    fn value(&mut self, source: &Source) -> Value {
        match source {
            Source::Fixed(value) => *value,
            Source::Words(words) => self.word(words),
            Source::Chain(chain, first) => self.delayed(*chain, first),
        }
    }

    /// The one of `words` that is for this turn.
    fn word(&mut self, words: &[u32]) -> Value {
        if let Some(stride) = stride(words) {
            let distance = self.b.op(Op::IMul, (self.counter, stride));
            return self.b.op(Op::IAdd, (distance, words[0]));
        }
        let table = self.b.interface_mut().memories.intern(MemoryDecl::Constant(words.into()));
        self.b.typed(Op::LoadConstant(table, Align::Inside), Type::I32, (0, self.counter))
    }

    fn delayed(&mut self, chain: usize, first: &[Value]) -> Value {
        *self.values.entry((chain, StandIns::from_slice(first))).or_insert_with_key(|source| {
            self.carried.push(source.clone());
            self.b.phi(self.head, self.types[&chain])
        })
    }

    /// The members of the last turns that stand behind the loop, each with its value there.
    fn results(&mut self, stretch: &Stretch<'_>, run: &Run) -> Vec<(Value, Value)> {
        let (mut results, is_used) = (Vec::new(), used_outside(stretch.program, run));
        for step in &run.body {
            for (age, &member) in step.members.iter().enumerate().take(OLDEST + 1) {
                if is_used[member] && stretch.known_after(member) > run.start {
                    let unused = [self.b.bits(self.types[&step.chain], 0); OLDEST];
                    results.push((member, self.delayed(step.chain, &unused[..age])));
                }
            }
        }
        results
    }

    /// Ends the turn, enters the loop from `before`, and goes on in the block behind it, which it gives.
    fn close(&mut self, before: Block, turns: usize) -> Block {
        let done = self.b.op(Op::IAdd, (self.counter, 1));
        let goes_on = self.b.op(Op::ULt, (done, turns as u32));
        let [mut entry, mut again] =
            [Value::ZERO, done].map(|it| Edge { to: self.head, args: [it].into_iter().collect() });
        // A phi for an older value is fed by one for a newer, which this may add.
        while let Some((chain, first)) = self.carried.get(entry.args.len() - 1).cloned() {
            entry.args.push(first[0]);
            again.args.push(self.delayed(chain, &first[1..]));
        }
        let after = self.b.new_block();
        self.b.terminate(Terminator::Branch(goes_on, [again, after.into()]));
        self.b.switch_to(before);
        self.b.terminate(Terminator::Jump(entry));
        self.b.switch_to(after);
        after
    }
}
