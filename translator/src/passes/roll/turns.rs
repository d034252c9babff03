//! Checks guessed twins, and says what loop computes them.
//!
//! A *chain* is an instruction of the last turn and its twins, and becomes one instruction of the loop. Lists here run
//! from the last turn to the first, so a member's place in its chain is its *age* in turns.

use smallvec::SmallVec;

use super::pairs::{Pairs, operand};
use super::stretch::Stretch;
use crate::ir::{Op, Program, SampleArgs, Table, Type, Value};

/// How many turns old a value may be that a turn uses. Each costs a phi.
pub const OLDEST: usize = 3;
/// How often the chains are gone over for members that only look like a further turn.
const MOST_ROUNDS: usize = 8;
/// A table of constants is slower to read than a constant, so there may be one for this many instructions.
const INSTRUCTIONS_PER_TABLE: usize = 8;

/// What the loop gives to an operand.
pub enum Source {
    Fixed(Value),
    /// A word for each turn, from the first.
    Words(Vec<u32>),
    /// A chain's result of as many turns ago as there are values here, which stand in for it in the first turns.
    Chain(usize, StandIns),
}

pub type StandIns = SmallVec<[Value; 4]>;

pub struct Step {
    /// The number of its chain.
    pub chain: usize,
    pub members: Vec<Value>,
    pub sources: Vec<Source>,
}

pub struct Run {
    pub turns: usize,
    /// A step comes after those whose results of the same turn it uses.
    pub body: Vec<Step>,
    /// Of a ladder: the condition, and the values that leave.
    pub test: Vec<Source>,
    /// How many of the stretch's instructions stay before the loop.
    pub start: usize,
}

/// The difference between each word and the next, if it is always the same.
pub fn stride(words: &[u32]) -> Option<u32> {
    let stride = words[1].wrapping_sub(words[0]);
    words.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == stride).then_some(stride)
}

struct Chains<'a> {
    stretch: &'a Stretch<'a>,
    chains: Vec<Chain>,
    /// For each member, the number of its chain, and how many members are older.
    homes: Table<Value, Option<(u32, u32)>>,
}

/// One that has been given up has no members.
struct Chain {
    members: Vec<Value>,
    columns: Vec<Column>,
}

/// One operand in each turn.
struct Column {
    values: Vec<Value>,
    /// Whether the turns may differ in it.
    may_vary: bool,
}

impl Run {
    /// The longest run of the last turns, if that has `fewest`.
    pub fn find(pairs: &Pairs<'_>, fewest: usize) -> Option<Self> {
        let mut chains = Chains::new(pairs, fewest);
        (0..MOST_ROUNDS).find(|_| !chains.trim(fewest))?;
        let tests = chains.test_columns();
        let body = chains.chains.iter().filter(|chain| !chain.members.is_empty());
        let limits = body.map(|chain| chains.reach(chain)).chain(tests.iter().map(|column| chains.follows(column)));
        // An early turn may compute something that all turns need.
        let run = (fewest..=limits.min()?).rev().take(OLDEST).find_map(|turns| chains.run(turns, &tests))?;
        let tables = run.sources().filter(|source| matches!(source, Source::Words(words) if stride(words).is_none()));
        (tables.count() * INSTRUCTIONS_PER_TABLE <= run.body.len()).then_some(run)
    }

    /// The most instructions that the loop has besides its body.
    pub fn overhead(&self) -> usize {
        2 + 4 * self.sources().filter(|source| matches!(source, Source::Words(_))).count()
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.body.iter().flat_map(|step| &step.sources).chain(&self.test)
    }
}

/// Back ends need some operands to be constants, or the same in all lanes: descriptors, texel offsets and vertices.
fn may_vary(program: &Program, value: Value, position: usize) -> bool {
    let args = program.args(value);
    match program.op_of(value) {
        Op::Sample(..) | Op::Gather(..) => {
            let SampleArgs { image, sampler, offset, lod, .. } = SampleArgs::of(args);
            // What an offset means depends on whether the level is the constant 0.
            let level = if offset == Value::NONE { offset } else { lod };
            ![image, sampler, offset, level].contains(&args[position])
        }
        Op::Input(..) => false,
        Op::Load(..) => position == 2,
        op => position > 0 || op.image().is_none() && op.memory().is_none(),
    }
}

impl<'a> Chains<'a> {
    fn new(pairs: &Pairs<'a>, fewest: usize) -> Self {
        let (program, mut chains, mut links) = (pairs.stretch.program, Vec::new(), Vec::new());
        let mut homes = Table::filled(program.value_count(), None);
        for last in pairs.newest() {
            links.clear();
            links.extend(pairs.chain(last));
            if links.len() < fewest {
                continue;
            }
            let is_arithmetic = program.op_of(last).signature().is_arithmetic;
            let column = |position: usize| Column {
                values: Vec::with_capacity(links.len()),
                may_vary: is_arithmetic || links.iter().all(|&(member, _)| may_vary(program, member, position)),
            };
            let mut columns: Vec<Column> = (0..program.args(last).len()).map(column).collect();
            for &(member, is_crossed) in &links {
                let args = program.args(member);
                (0..).zip(&mut columns).for_each(|(at, column)| column.values.push(operand(args, at, is_crossed)));
            }
            let members: Vec<Value> = links.iter().map(|&(member, _)| member).collect();
            (0..)
                .zip(members.iter().rev())
                .for_each(|(older, &member)| homes[member] = Some((chains.len() as u32, older)));
            chains.push(Chain { members, columns });
        }
        Self { stretch: pairs.stretch, chains, homes }
    }

    /// Takes off each chain's last members until the rest is a run, and says whether there were any. The code after a
    /// loop often resembles a part of it.
    fn trim(&mut self, fewest: usize) -> bool {
        let mut has_trimmed = false;
        for number in 0..self.chains.len() {
            for trimmed in 0.. {
                let chain = &self.chains[number];
                if chain.members.is_empty() || self.reach(chain) >= fewest {
                    break;
                }
                let Chain { members, columns } = &mut self.chains[number];
                let count = if trimmed < OLDEST { 1 } else { members.len() };
                members.drain(..count).for_each(|member| self.homes[member] = None);
                columns.iter_mut().for_each(|column| drop(column.values.drain(..count)));
                has_trimmed = true;
            }
        }
        has_trimmed
    }

    fn test_columns(&self) -> Vec<Column> {
        let tests = &self.stretch.tests;
        let column = |at: usize| Column { values: tests.iter().rev().map(|test| test[at]).collect(), may_vary: true };
        (0..tests.first().map_or(0, Vec::len)).map(column).collect()
    }

    /// For how many turns one instruction can stand for a chain.
    fn reach(&self, chain: &Chain) -> usize {
        chain.columns.iter().map(|column| self.follows(column)).fold(chain.members.len(), usize::min)
    }

    /// The chain that a column's values come from, and how old they are.
    fn origin(&self, column: &Column) -> Option<(usize, usize)> {
        let (chain, older) = self.homes[column.values[0]].filter(|_| column.values.get(1) != column.values.first())?;
        Some((chain as usize, self.chains[chain as usize].members.len() - 1 - older as usize))
    }

    /// For how many turns one source can give a column's values.
    fn follows(&self, column: &Column) -> usize {
        let (program, values) = (self.stretch.program, &column.values);
        let is_word = |value: Value| program.ty(value) == Type::I32 && program.constant(value).is_some();
        match self.origin(column) {
            Some((chain, age)) if column.may_vary && age <= OLDEST => {
                let members = &self.chains[chain].members[age..];
                let matched = members.iter().zip(values).take_while(|(member, value)| member == value).count();
                let fits = |value: &&Value| program.ty(**value).same_shape(program.ty(values[0]));
                matched + values[matched..].iter().take(age).take_while(fits).count()
            }
            Some(_) => 0,
            None if column.may_vary && is_word(values[0]) => values.iter().take_while(|&&it| is_word(it)).count(),
            None => values.iter().take_while(|&&value| value == values[0]).count(),
        }
    }

    fn source(&self, column: &Column, turns: usize) -> Source {
        let in_order = column.values[..turns].iter().rev().copied();
        match self.origin(column) {
            Some((chain, age)) => Source::Chain(chain, in_order.take(age).collect()),
            None if in_order.clone().all(|value| value == column.values[0]) => Source::Fixed(column.values[0]),
            None => Source::Words(in_order.filter_map(|it| Some(self.stretch.program.constant(it)? as u32)).collect()),
        }
    }

    /// The run of the last `turns`, if there is a place for its loop.
    fn run(&self, turns: usize, tests: &[Column]) -> Option<Run> {
        let stretch = self.stretch;
        let step = |(chain, Chain { members, columns }): (usize, &Chain)| {
            let members = members.get(..turns)?.to_vec();
            Some(Step { chain, members, sources: columns.iter().map(|it| self.source(it, turns)).collect() })
        };
        let mut body: Vec<Step> = self.chains.iter().enumerate().filter_map(step).collect();
        body.sort_unstable_by_key(|step| stretch.known_after(step.members[0]));
        let mut run = Run { turns, body, test: tests.iter().map(|it| self.source(it, turns)).collect(), start: 0 };
        let inputs = run.sources().flat_map(|source| match source {
            Source::Fixed(value) => std::slice::from_ref(value),
            Source::Chain(_, first) => &first[..],
            Source::Words(_) => &[],
        });
        let needed = inputs.map(|&value| stretch.known_after(value)).max().unwrap_or(0);
        if stretch.tests.is_empty() {
            // A loop of loads stands behind the last store or barrier before them.
            let is_bound = |step: &&Step| !stretch.program.op_of(step.members[0]).signature().is_arithmetic;
            let members = || run.body.iter().filter(is_bound).flat_map(|step| step.members.iter().copied());
            let loads = members().filter(|&member| stretch.program.op_of(member).is_guarded());
            let start = loads.map(|load| stretch.known_after(load) - 1).min().unwrap_or(0).max(needed);
            let may_move = stretch.may_move_to(start, members());
            return may_move.then_some(Run { start, ..run });
        }
        // A test may be what makes an instruction safe, so none may run a turn sooner than it did.
        let is_in_time = |(&member, &end): (&Value, &usize)| stretch.known_after(member) <= end;
        let keeps_order =
            run.body.iter().all(|step| step.members.iter().zip(stretch.ends.iter().rev()).all(is_in_time));
        run.start = stretch.ends[stretch.tests.len() - turns];
        (keeps_order && needed <= run.start).then_some(run)
    }
}
