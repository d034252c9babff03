//! Orders the hazards of lanes that run alone, by a barrier before each.
//!
//! A barrier may stand only where all lanes are together. So around a hazard in divergent flow,
//!
//! ```text
//! if (c) { load; store; }     becomes     if (c) { load; }  barrier;  if (c) { store; }
//! ```
//!
//! Such hazards are numbered in the order of the code, and a block's *phase* is the number of the last one before it.
//! Where parted lanes go on to a later phase, they note their target, and pass the *gate* of each phase on the way. A
//! gate is a barrier, behind which the lanes whose target has that phase turn off.

use super::convergence::Convergence;
use super::reroute::{Rerouter, dispatch};
use crate::Stage;
use crate::error::Result;
use crate::ir::{
    Block, Builder, Cfg, Dominators, Handle, Loops, Op, Program, SsaBuilder, Table, Type, Value, Variable,
};
use crate::passes::propagate::propagate;

/// With more hazards than this, a whole wave is the cheaper way to order them.
const MOST_HAZARDS: usize = 32;
/// The same for those in loops, where a barrier holds up several waves.
const MOST_HAZARDS_IN_LOOPS: usize = 1;

/// Where the barriers go.
pub struct Gates {
    convergence: Convergence,
    hazards: Vec<Value>,
    /// The phase at the start of each block.
    phases: Table<Block, usize>,
    /// The hazard behind each gate.
    gated: Vec<Value>,
}

impl Gates {
    /// Plans for a program that is still in lockstep, as only that graph has all the paths that a wave can take.
    /// `hazards` are in the order of their handles. It gives `None` if barriers cannot order them.
    pub fn plan(program: &Program, cfg: &Cfg, dominators: &Dominators, hazards: &[Value]) -> Option<Self> {
        let interface = &program.interface;
        let loops = Loops::new(cfg.block_count(), cfg, dominators);
        let has_company = interface.workgroup_len() > interface.wave_size?;
        let in_loops = hazards.iter().filter(|&&hazard| loops.innermost(program.inst(hazard).block) != Block::ENTRY);
        if hazards.len() > MOST_HAZARDS || has_company && (in_loops.count() > MOST_HAZARDS_IN_LOOPS || !loops.reducible)
        {
            return None;
        }
        // A wave must not be held back from the store that another wave is waiting for.
        let convergence = Convergence::new(program, cfg);
        let polls = |&block: &Block| {
            convergence.is_divergent(loops.innermost(block)) && convergence.watches_other_waves(program, block)
        };
        if has_company && cfg.order.iter().any(polls) || convergence.has_divergent_barrier(program, cfg) {
            return None;
        }
        let (mut phases, mut gated) = (Table::filled(cfg.block_count(), 0), Vec::new());
        let mut at_end = phases.clone();
        for &block in &cfg.order {
            let before = gated.len();
            phases[block] = before;
            if convergence.is_divergent(block) {
                phases[block] = cfg.predecessors(block).iter().map(|&(from, _)| at_end[from]).max()?;
                gated.extend(program.blocks[block].insts.iter().filter(|value| hazards.binary_search(value).is_ok()));
            }
            at_end[block] = if gated.len() > before { gated.len() } else { phases[block] };
        }

        // Each way through a gate must stay in one turn of the gate's own loop, which all lanes take together.
        let can_pass = |gates: &[Value], ends: [Block; 2]| {
            gates.iter().all(|&hazard| {
                let head = loops.innermost(program.inst(hazard).block);
                let stays = ends.iter().all(|&end| loops.contains(head, end));
                stays && head == loops.innermost(program.inst(gates[0]).block) && !convergence.is_divergent(head)
            })
        };
        let is_sound = |&block: &Block| {
            let (edges, phase) = (program.blocks[block].terminator.edges(), at_end[block]);
            let passes =
                |to: Block, later: usize| gated.get(phase..later).is_some_and(|gates| can_pass(gates, [block, to]));
            !convergence.parts_at(block)
                || can_pass(&gated[phases[block]..phase], [block; 2])
                    && edges.iter().all(|edge| passes(edge.to, phases[edge.to]))
                    && (!edges.is_empty() || passes(Block::ENTRY, gated.len()))
        };
        let is_sound = gated.is_empty() || loops.reducible && cfg.order.iter().all(is_sound);
        is_sound.then(|| Self { convergence, hazards: hazards.to_vec(), phases, gated })
    }

    /// A copy of the program with a stop before each loop that lanes leave one by one and that has a hazard; and those
    /// stops. Often such a hazard clashes only with what came before its loop, and the stop can wait in its place.
    pub fn stops_before_loops(
        program: &Program,
        cfg: &Cfg,
        dominators: &Dominators,
        convergence: &Convergence,
        hazards: &[Value],
    ) -> Option<(Program, Vec<Value>)> {
        let loops = Loops::new(cfg.block_count(), cfg, dominators);
        let way_in = |&hazard: &Value| {
            let enclosing = |&head: &Block| Some(loops.innermost(dominators.parent(head)));
            let heads = std::iter::successors(Some(loops.innermost(program.inst(hazard).block)), enclosing);
            let head = heads.take_while(|&head| head != Block::ENTRY && convergence.is_divergent(head)).last()?;
            Some(dominators.parent(head))
        };
        if !loops.reducible || hazards.len() > MOST_HAZARDS {
            return None;
        }
        let mut blocks: Vec<Block> = hazards.iter().filter_map(way_in).collect();
        blocks.sort_unstable();
        blocks.dedup();
        let mut b = Builder::resume((!blocks.is_empty()).then(|| program.clone())?);
        let stops = blocks.into_iter().map(|block| {
            b.switch_to(block);
            b.op(Op::SubgroupBarrier, [])
        });
        let stops = stops.collect();
        Some((b.finish(), stops))
    }

    /// Puts the barriers into the program, whose lanes run alone by now. `cfg` is the graph that was planned for.
    pub fn build(&self, mut program: Program, cfg: &Cfg) -> Result<Program> {
        let barrier = if program.interface.stage == Stage::Compute { Op::Barrier } else { Op::SubgroupBarrier };
        for &hazard in self.hazards.iter().filter(|hazard| !self.gated.contains(hazard)) {
            if is_stop(&program, hazard) {
                program.replace_op(hazard, barrier);
            } else {
                program.insert_before(hazard, barrier, Type::Void, &[]);
            }
        }
        if !self.gated.is_empty() {
            program = self.with_gates(&program, cfg, barrier)?;
            propagate(&mut program);
        }
        Ok(program)
    }

    fn with_gates(&self, program: &Program, cfg: &Cfg, barrier: Op) -> Result<Program> {
        let mut copy = Rerouter::new(program, program.interface.clone());
        let gates = self.gated.iter().map(|_| copy.b.new_block()).collect();
        let mut traffic = Traffic { gates, target: copy.b.variable(Type::I32), waiting: Vec::new() };
        // The stretches of code in each phase: an old block, where in it they start, and their new block.
        let mut stretches = vec![Vec::new(); self.gated.len() + 1];
        let mut is_reached = Table::filled(cfg.block_count(), false);
        Cfg::new(program).order.into_iter().for_each(|block| is_reached[block] = true);
        for &block in cfg.order.iter().filter(|&&block| is_reached[block]) {
            stretches[self.phases[block]].push((block, 0, block));
        }
        let end = copy.b.new_block();
        for phase in 0..stretches.len() {
            traffic.open_gate(&mut copy.b, phase, barrier);
            'stretches: for (block, start, new) in std::mem::take(&mut stretches[phase]) {
                match new {
                    Block::ENTRY => {}
                    _ if new == block => copy.begin_as(block, new, cfg.is_loop_head(block)),
                    _ => copy.b.begin(new),
                }
                for (place, &value) in program.blocks[block].insts.iter().enumerate().skip(start) {
                    if let Some(gate) =
                        self.gated.iter().position(|&gated| gated == value).filter(|&gate| gate >= phase)
                    {
                        let rest = copy.b.new_block();
                        stretches[gate + 1].insert(0, (block, place, rest));
                        traffic.go(&mut copy.b, phase, rest, gate + 1);
                        continue 'stretches;
                    }
                    if !(is_stop(program, value) && self.gated.contains(&value)) {
                        copy.copy(value);
                    }
                }
                copy.terminate(block, |b, to| match (to, self.convergence.parts_at(block)) {
                    (Some(to), true) => traffic.go(b, phase, to, self.phases[to]),
                    (Some(to), false) => b.jump(to),
                    (None, true) => traffic.go(b, phase, end, self.gated.len()),
                    (None, false) => {}
                });
            }
        }
        copy.finish()
    }
}

/// Whether a hazard only marks a place to wait at, and so gives way to its barrier.
fn is_stop(program: &Program, hazard: Value) -> bool {
    program.op_of(hazard) == Op::SubgroupBarrier
}

/// The lanes that are on their way to a later phase.
struct Traffic {
    /// The gate at the end of each phase.
    gates: Vec<Block>,
    /// The handle of the block that a lane is bound for.
    target: Variable,
    /// The blocks that some lane may be bound for, with their phases.
    waiting: Vec<(Block, usize)>,
}

impl Traffic {
    fn go(&mut self, b: &mut SsaBuilder, phase: usize, to: Block, later: usize) {
        if later == phase {
            return b.jump(to);
        }
        let number = b.literal(to.index() as u32);
        b.write(self.target, number);
        b.jump(self.gates[phase]);
        self.waiting.push((to, later));
    }

    /// Builds the gate into `phase`, if any lane comes to it.
    fn open_gate(&mut self, b: &mut SsaBuilder, phase: usize, barrier: Op) {
        if self.waiting.is_empty() {
            return;
        }
        b.begin(self.gates[phase - 1]);
        b.op(barrier, []);
        self.waiting.sort_unstable();
        let way =
            |&(to, later): &(Block, usize)| (to.index() as u32, if later == phase { to } else { self.gates[phase] });
        let mut ways: Vec<_> = self.waiting.iter().map(way).collect();
        ways.dedup_by_key(|&mut (_, to)| to);
        self.waiting.retain(|&(_, later)| later > phase);
        let target = b.read(self.target);
        dispatch(b, target, &ways);
    }
}
