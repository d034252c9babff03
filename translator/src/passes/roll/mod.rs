//! Rolls a loop that the guest's compiler has unrolled back into a loop. A driver's time to compile follows the size
//! of the code.
//!
//! The compiler has shuffled the turns together, so they are found in the flow of data and not by their order:
//!
//! 1. `stretch` finds code that is long enough, and `shapes` tells quickly whether it repeats at all.
//! 2. `pairs` guesses, for each instruction, the one that did its job a turn earlier.
//! 3. `turns` strings the pairs into chains, one for each instruction of the loop, and checks every operand of every
//!    turn. Only that check has to be right: a bad guess costs a loop, and never a result.
//! 4. `build` adds the loop, whose results replace those of the last turns. The rest dies, or else the loop is dropped.

mod build;
mod pairs;
mod shapes;
mod stretch;
mod turns;

use self::pairs::Pairs;
use self::shapes::{Shapes, TwinSearch};
use self::stretch::Stretch;
use self::turns::Run;
use crate::Target;
use crate::ir::{Cfg, Program, rebuild, remove_dead_code};

/// A loop must replace this many instructions. Fewer compile quickly, and run best as they are.
pub const WORTH_A_LOOP: usize = 400;
const FEWEST_TURNS: usize = 4;
/// The steps that the search may take for each instruction: of a stretch, and of the whole program. A step is the
/// work of making one pair. A first guess that leads to a loop takes about two for each instruction.
const STEPS_IN_STRETCH: usize = 3;
const STEPS_IN_PROGRAM: usize = 8;
/// How many entries of a table are cleared, and how many values are searched for a twin, in the time of a step.
const CLEARED_PER_STEP: usize = 32;
const SEARCHED_PER_STEP: usize = 16;

struct Roller {
    /// The fewest instructions that a loop must replace.
    worth: usize,
    steps_left: usize,
}

pub fn roll(mut program: Program, target: &Target, worth: usize) -> Program {
    let mut roller = Roller { worth, steps_left: STEPS_IN_PROGRAM * program.value_count() };
    loop {
        let cfg = Cfg::new(&program);
        // A loop within a loop would use up the turns that such a driver allows.
        if cfg.has_loops && target.quirks().cuts_loops_short {
            return program;
        }
        let (mut shapes, mut candidates) = (Shapes::default(), stretch::candidates(&program, &cfg, worth));
        candidates.retain(|blocks| shapes.add(&program, blocks) >= worth);
        if candidates.is_empty() {
            return program;
        }
        remove_dead_code(&mut program, &cfg);
        let rolled = candidates.iter().find_map(|blocks| {
            roller.spend(program.value_count() / CLEARED_PER_STEP)?;
            roller.roll_stretch(&Stretch::new(&program, &cfg, blocks)?, &shapes)
        });
        match rolled {
            Some(rolled) => program = rolled,
            None => return program,
        }
    }
}

impl Roller {
    /// `None` if that was more than was left.
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        (self.steps_left > 0).then_some(())
    }

    fn roll_stretch(&mut self, stretch: &Stretch<'_>, shapes: &Shapes) -> Option<Program> {
        let mut pairs = Pairs::new(stretch, shapes);
        if !stretch.tests.is_empty() {
            for tests in stretch.tests.windows(2).rev() {
                tests[1].iter().zip(&tests[0]).for_each(|(&later, &earlier)| pairs.link(later, earlier));
            }
            self.spend(pairs.count())?;
            return self.try_loop(&mut pairs, stretch.tests.len());
        }
        let reserve = self.steps_left.saturating_sub(STEPS_IN_STRETCH * stretch.insts.len());
        let mut search = TwinSearch::new(stretch.program);
        for value in shapes.common(&stretch.insts).into_iter().rev() {
            pairs.clear();
            let (earlier, searched) = search.likest_source(shapes, value);
            earlier.into_iter().for_each(|earlier| pairs.link(value, earlier));
            self.spend(1 + searched / SEARCHED_PER_STEP + pairs.count())?;
            let turns = pairs.chain(value).count();
            // A sum that goes round the loop is computed from a good part of it.
            if turns >= FEWEST_TURNS
                && pairs.count() >= self.worth / 2
                && let Some(rolled) = self.try_loop(&mut pairs, turns)
            {
                return Some(rolled);
            }
            if self.steps_left <= reserve {
                break;
            }
        }
        None
    }

    /// `turns` is a guess at their number.
    fn try_loop(&mut self, pairs: &mut Pairs<'_>, turns: usize) -> Option<Program> {
        let Stretch { program, insts, .. } = pairs.stretch;
        self.spend(insts.len() + program.value_count() / CLEARED_PER_STEP)?;
        pairs.link_users();
        let run = Run::find(pairs, FEWEST_TURNS.max(turns * 3 / 4))?;
        let replaced = run.body.len() * (run.turns - 1);
        if replaced < self.worth {
            return None;
        }
        self.spend(program.value_count())?;
        let rolled = rebuild(&build::with_loop(pairs.stretch, &run), |b, op, ty, args| b.emit(op, ty, args));
        // Whatever else needs the result of an early turn keeps that turn alive, and it would run twice.
        let [before, after] =
            [program, &rolled].map(|program| program.blocks.items().iter().map(|data| data.insts.len()).sum::<usize>());
        (after + replaced * 7 / 8 <= before + run.overhead()).then_some(rolled)
    }
}
