//! Which blocks all the lanes of a workgroup are proved to reach together, as Vulkan demands of a barrier.
//!
//! Lanes *part* at a branch whose condition may differ between them, and are together again at its nearest
//! post-dominator. The blocks in between are *divergent*. The program may be in lockstep, or its lanes may run alone.

use super::footprint::{Aliasing, Relation, Resource};
use super::uniformity::is_lane_input;
use crate::ir::{Align, Block, Cfg, Class, Dominators, Kind, Loops, MemoryDecl, Op, Program, Table, Value, sources_of};
use crate::passes::ranges::Ranges;

/// Rounds after which the search gives up.
const PATIENCE: usize = 16;

/// How many loads from shared memory are checked for stores that race with them.
const MOST_SHARED_LOADS: usize = 32;

/// How far the lanes of a workgroup agree on a value.
#[derive(Clone, Copy, PartialEq)]
enum Agreement {
    /// A phi that has met only `false` so far.
    Open,
    All,
    /// A mask on which the lanes that exist agree, and that is false in those that fill up the last wave.
    ExistingMask,
    /// The lanes that exist agree.
    Existing,
    None,
}

impl Agreement {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Open, only) | (only, Self::Open) => only,
            _ if self == other => self,
            (Self::None, _) | (_, Self::None) => Self::None,
            _ => Self::Existing,
        }
    }
}

pub struct Convergence {
    divergent: Table<Block, bool>,
    parts: Table<Block, bool>,
    /// The values that a branch depends on.
    steers: Table<Value, bool>,
}

impl Convergence {
    pub fn new(program: &Program, cfg: &Cfg) -> Self {
        let conditions = cfg.order.iter().filter_map(|&block| program.blocks[block].terminator.condition());
        let mut search = Search {
            program,
            cfg,
            agreement: Table::filled(program.value_count(), Agreement::Open),
            joins: None,
            climbed: Table::filled(cfg.block_count(), None),
            steady_loads: Vec::new(),
            found: Self {
                divergent: Table::filled(cfg.block_count(), false),
                parts: Table::filled(cfg.block_count(), false),
                steers: sources_of(program, cfg, conditions),
            },
        };
        if (0..PATIENCE).all(|_| search.round()) {
            search.give_up();
        }
        search.found
    }

    /// Whether a branch depends on something that `block` reads afresh from what other waves may store.
    pub fn watches_other_waves(&self, program: &Program, block: Block) -> bool {
        program.blocks[block].insts.iter().any(|&value| self.steers[value] && sees_other_waves(program, value))
    }

    pub fn is_divergent(&self, block: Block) -> bool {
        self.divergent[block]
    }

    /// Whether only some of the workgroup may take an edge that leaves `block`.
    pub fn parts_at(&self, block: Block) -> bool {
        self.parts[block] || self.divergent[block]
    }

    pub fn has_divergent_barrier(&self, program: &Program, cfg: &Cfg) -> bool {
        let mut blocks = cfg.order.iter().filter(|&&block| self.divergent[block]);
        blocks.any(|&block| program.blocks[block].insts.iter().any(|&value| program.op_of(value) == Op::Barrier))
    }
}

fn is_shared(program: &Program, op: Op) -> bool {
    op.memory().is_some_and(|memory| matches!(program.interface.memories[memory], MemoryDecl::Shared { .. }))
}

/// Whether repeating an instruction shows what other waves have stored meanwhile.
fn sees_other_waves(program: &Program, value: Value) -> bool {
    match program.op_of(value) {
        Op::Atomic(..) | Op::ImageAtomic(..) | Op::Load(_, Align::Coherent) => true,
        Op::ImageLoad(image) => program.interface.images[image].coherent,
        op @ Op::Load(memory, _) => {
            is_shared(program, op)
                || matches!(program.interface.memories[memory], MemoryDecl::Storage { coherent: true, .. })
        }
        _ => false,
    }
}

struct Search<'a> {
    program: &'a Program,
    cfg: &'a Cfg,
    agreement: Table<Value, Agreement>,
    /// It is worked out when lanes first part.
    joins: Option<Joins>,
    /// For a divergent block, the rank of a post-dominator below which all have been marked.
    climbed: Table<Block, Option<usize>>,
    /// The loads that have been asked about, and whether no store can race with each.
    steady_loads: Vec<(Value, bool)>,
    found: Convergence,
}

impl Search<'_> {
    /// Visits each block once, and says whether another round is needed.
    fn round(&mut self) -> bool {
        let (program, cfg, mut changed) = (self.program, self.cfg, false);
        for &block in &cfg.order {
            let data = &program.blocks[block];
            let phis = data.phis.iter().enumerate().map(|(position, &phi)| (phi, Some(position)));
            for (value, position) in phis.chain(data.insts.iter().map(|&value| (value, None))) {
                let old = self.agreement[value];
                if self.found.steers[value] && old != Agreement::None {
                    self.agreement[value] = old.and(match position {
                        _ if self.found.divergent[block] => Agreement::None,
                        Some(position) => self.merge(block, position),
                        None => self.evaluate(value),
                    });
                    changed |= self.agreement[value] != old;
                }
            }
            let differs = |condition: Value| self.of(condition) == Agreement::None;
            if !self.found.parts[block] && data.terminator.condition().is_some_and(differs) {
                self.part(block);
                changed = true;
            }
        }
        changed && cfg.has_loops
    }

    fn of(&self, value: Value) -> Agreement {
        if self.agreement[value] == Agreement::Open { Agreement::All } else { self.agreement[value] }
    }

    fn merge(&self, block: Block, position: usize) -> Agreement {
        let (mut agreement, mut of_some) = (Agreement::Open, None);
        for (from, edge) in self.cfg.incoming(self.program, block) {
            let arg = edge.args[position];
            if self.found.parts_at(from) && *of_some.get_or_insert(arg) != arg {
                return Agreement::None;
            }
            let is_constant = arg != Value::FALSE && self.program.constant(arg).is_some();
            agreement = agreement.and(if is_constant { Agreement::All } else { self.agreement[arg] });
        }
        agreement
    }

    fn evaluate(&mut self, value: Value) -> Agreement {
        use Agreement::*;
        let (op, args) = (self.program.op_of(value), self.program.args(value));
        let common = args.iter().fold(All, |common, &arg| common.and(self.of(arg)));
        let arg = |position: usize| self.of(args[position]);
        match op {
            Op::LaneExists => ExistingMask,
            _ if common == None || op == Op::WaveId || is_lane_input(op) => None,
            Op::And if arg(0) == ExistingMask || arg(1) == ExistingMask => ExistingMask,
            Op::Or | Op::Xor if arg(0) == ExistingMask && arg(1) == ExistingMask => ExistingMask,
            // Every wave has a first lane that exists.
            Op::Any if arg(0) == ExistingMask => All,
            Op::ReadFirst if arg(1) != Existing => All,
            Op::Load(..) | Op::ImageLoad(_) if self.is_steady(value) => common,
            _ => match op.class() {
                Class::Pure => common,
                Class::Wave if common == All => All,
                _ => None,
            },
        }
    }

    /// Whether no store can fall between the times at which two lanes make this load.
    fn is_steady(&mut self, load: Value) -> bool {
        if let Some(&(_, is_steady)) = self.steady_loads.iter().find(|&&(known, _)| known == load) {
            return is_steady;
        }
        if self.steady_loads.len() == MOST_SHARED_LOADS {
            return false;
        }
        let (program, op) = (self.program, self.program.op_of(load));
        let is_steady = if is_shared(program, op) {
            !self.meets_store(load)
        } else {
            let aliasing = Aliasing::new(&program.interface);
            let writes = program.instructions().map(|value| program.op_of(value)).filter(|op| op.has_effect());
            let mut written = writes.filter_map(|op| Resource::of(&program.interface, op));
            Resource::of(&program.interface, op).is_some_and(|read| {
                !sees_other_waves(program, load)
                    && written.all(|other| aliasing.relation(read, other) == Relation::Apart)
            })
        };
        self.steady_loads.push((load, is_steady));
        is_steady
    }

    /// Whether a path with no barrier leads from a load of shared memory to a store to its words, or the other way.
    fn meets_store(&self, load: Value) -> bool {
        let (program, cfg, home) = (self.program, self.cfg, self.program.inst(load).block);
        let mut ranges = Ranges::default();
        let mut words = |access: Value| {
            let (op, args) = (program.op_of(access), program.args(access));
            let (range, data) = (ranges.of(program, args[2]), program.ty(*args.get(3).unwrap_or(&access)));
            let (shift, count) =
                (2 * u32::from(op.kind() == Kind::StoreNarrow), data.components() << u32::from(data.is_64_bit()));
            [range.min >> shift, (range.max >> shift).saturating_add(count as u32 - 1)]
        };
        let ([first, last], insts) = (words(load), &program.blocks[home].insts);
        let place = insts.iter().position(|&value| value == load).unwrap_or(0);
        [(true, &insts[place..]), (false, &insts[..place])].into_iter().any(|(forward, start)| {
            let (mut pending, mut seen) = (vec![(home, start)], Table::filled(cfg.block_count(), false));
            'blocks: while let Some((block, insts)) = pending.pop() {
                for step in 0..insts.len() {
                    let value = insts[if forward { step } else { insts.len() - 1 - step }];
                    match program.op_of(value) {
                        Op::Barrier => continue 'blocks,
                        op if op.has_effect() && op.memory() == program.op_of(load).memory() => {
                            let [from, to] = words(value);
                            if from <= last && first <= to {
                                return true;
                            }
                        }
                        _ => {}
                    }
                }
                let after = program.blocks[block].terminator.edges().iter().map(|edge| edge.to).filter(|_| forward);
                let before = cfg.predecessors(block).iter().map(|&(from, _)| from).filter(|_| !forward);
                let unseen = after.chain(before).filter(|&next| !std::mem::replace(&mut seen[next], true));
                pending.extend(unseen.map(|next| (next, &program.blocks[next].insts[..])));
            }
            false
        })
    }

    /// Marks what lies between a branch and its join.
    fn part(&mut self, branch: Block) {
        let (program, cfg) = (self.program, self.cfg);
        let joins = self.joins.get_or_insert_with(|| Joins::new(program, cfg));
        if !joins.are_trusted {
            return self.give_up();
        }
        let mut pending = vec![branch];
        while let Some(branch) = pending.pop() {
            self.found.parts[branch] = true;
            let join = joins.parents[cfg.rank(branch) as usize];
            for edge in program.blocks[branch].terminator.edges() {
                let mut rank = cfg.rank(edge.to) as usize;
                while joins.heights[rank] > joins.heights[join] {
                    let block = cfg.order[rank];
                    if !std::mem::replace(&mut self.found.divergent[block], true) {
                        pending.push(block);
                    }
                    let next = self.climbed[block].unwrap_or(joins.parents[rank]);
                    self.climbed[block] = Some(if joins.heights[next] < joins.heights[join] { next } else { join });
                    rank = next;
                }
            }
        }
    }

    fn give_up(&mut self) {
        self.cfg.order[1..].iter().for_each(|&block| self.found.divergent[block] = true);
        self.cfg.order.iter().for_each(|&block| self.found.parts[block] = true);
    }
}

/// The tree of post-dominators, by the ranks of blocks. Its root is one past the last rank, and stands for the end.
struct Joins {
    parents: Vec<usize>,
    /// A block's number is greater than those of its post-dominators.
    heights: Vec<usize>,
    /// Whether the structured program reconverges at them: no cycle has two ways in, or no way out.
    are_trusted: bool,
}

impl Joins {
    /// By the iteration of Cooper, Harvey and Kennedy.
    fn new(program: &Program, cfg: &Cfg) -> Self {
        const UNSEEN: usize = usize::MAX;
        let end = cfg.order.len();
        let edges = |rank: usize| program.blocks[cfg.order[rank]].terminator.edges();
        // A search backward from the end finds each block after all its post-dominators.
        let (mut parents, mut heights, mut found) =
            (vec![UNSEEN; end + 1], vec![UNSEEN; end + 1], Vec::with_capacity(end));
        (parents[end], heights[end]) = (end, 0);
        let mut pending: Vec<_> = (0..end).filter(|&rank| edges(rank).is_empty()).map(|rank| (rank, end)).collect();
        while let Some((rank, next)) = pending.pop() {
            if parents[rank] == UNSEEN {
                found.push(rank);
                (parents[rank], heights[rank]) = (next, found.len());
                pending
                    .extend(cfg.predecessors(cfg.order[rank]).iter().map(|&(from, _)| (cfg.rank(from) as usize, rank)));
            }
        }
        let is_reducible = || Loops::new(cfg.block_count(), cfg, &Dominators::new(cfg)).reducible;
        let are_trusted = found.len() == end && (!cfg.has_loops || is_reducible());
        let mut changed = are_trusted;
        while std::mem::take(&mut changed) {
            for &rank in &found {
                let [first, second] = edges(rank) else { continue };
                let [mut a, mut b] = [first, second].map(|edge| cfg.rank(edge.to) as usize);
                while a != b {
                    let lower = if heights[a] > heights[b] { &mut a } else { &mut b };
                    *lower = parents[*lower];
                }
                changed |= std::mem::replace(&mut parents[rank], a) != a;
            }
        }
        Self { parents, heights, are_trusted }
    }
}
