//! Traces words that vary, such as a descriptor's, to every way in which the shader may come by them.
//!
//! A merge of paths, a selection or a VGPR gives a few ways. A load whose address has a run-time index in it gives a
//! table, and the way then stands for all of the table's slots.

use smallvec::SmallVec;

use super::address::{self, Term, Terms};
use super::expr::{Expr, Exprs, Id, Kind, Point};
use super::flow::{Graph, START};
use super::lanes::{Read, Writer};
use super::vector::LaneView;
use crate::bind::bound::Bound;
use crate::gcn::isa::{Sgprs, When};
use crate::ir::Op;

/// How many times one set of words may be rewritten in the search.
const MAX_REWRITES: usize = 1024;
/// How many run-time indices may lead to one descriptor.
const MAX_LEVELS: usize = 4;

/// Why the words cannot be listed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    Untraceable,
    TooManyWays,
    /// They are loaded from memory that the shader writes, at an address or with a value that is not known.
    Overwritten,
}

/// A table, and the run-time index into it.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Index {
    /// The load's origin for index 0.
    pub origin: Id,
    /// The constant offset of a word that is loaded.
    pub offset: u32,
    pub moves_pointer: bool,
    pub stride: u32,
    pub distance: Bound<Id>,
    /// The instruction whose position tells the slot that the words came from, if there is one.
    pub load: Option<Point>,
}

/// Words that are known once a slot is chosen in each table. [`Kind::Distance`] stands for those choices.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Way<const N: usize> {
    pub words: [Id; N],
    pub indices: Vec<Index>,
}

pub(super) struct Traced<const N: usize> {
    pub ways: Vec<Way<N>>,
    /// Whether a load on some way would see the shader's own stores, which no way accounts for.
    pub sees_stores: bool,
    /// Whether the registers may also hold something that is no descriptor.
    pub has_junk: bool,
}

/// The first thing that keeps an expression from being known.
enum Cause {
    /// A phi, a condition, a VGPR or a reloaded word; with the origin whose address it is added to, if it is.
    Choice {
        id: Id,
        in_address: Option<Id>,
    },
    Table {
        origin: Id,
        offset: u32,
    },
    Untraceable,
}

/// What a search tries. The first that succeeds is the most exact.
#[derive(Clone, Copy)]
struct Effort {
    /// Whether it looks into a choice that is added to an address, rather than take it as an index.
    opens_addends: bool,
    /// Whether it follows the shader's stores to the words that it loads again.
    follows_stores: bool,
}

/// The loads of which the words come from the latest run, so that the load's position tells the slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FreshLoads {
    /// No choice has been made.
    All,
    /// Choices have been made only within this load's address.
    Only(Point),
    None,
}

impl FreshLoads {
    fn has(self, load: Point) -> bool {
        self == Self::All || self == Self::Only(load)
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Pending<const N: usize> {
    way: Way<N>,
    fresh_loads: FreshLoads,
    /// Whether the way passes a branch that a wave takes when it has no active lane.
    after_skip: bool,
    /// Whether the way picks one of several instructions that may have written a lane.
    among_writers: bool,
    passed_phi: bool,
}

struct Search<'g, 'm> {
    graph: &'g mut Graph<'m>,
    effort: Effort,
    /// The instruction that uses the words.
    user: Point,
    sees_stores: bool,
}

impl Graph<'_> {
    /// Everything that `words` may be when `user` reads them.
    pub fn trace<const N: usize>(&mut self, words: [Id; N], user: Point) -> Result<Traced<N>, Fault> {
        if self.compiler.exprs.all_fixed(&words) {
            return Ok(Traced { ways: vec![Way { words, indices: Vec::new() }], sees_stores: false, has_junk: false });
        }
        let mut first_fault = None;
        for (opens_addends, follows_stores) in [(true, true), (false, true), (true, false), (false, false)] {
            let effort = Effort { opens_addends, follows_stores };
            match (Search { graph: self, effort, user, sees_stores: false }).run(words) {
                Ok(traced) => return Ok(traced),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        Err(first_fault.unwrap_or(Fault::Untraceable))
    }
}

impl Search<'_, '_> {
    fn run<const N: usize>(mut self, words: [Id; N]) -> Result<Traced<N>, Fault> {
        let mut queue = vec![Pending {
            way: Way { words, indices: Vec::new() },
            fresh_loads: FreshLoads::All,
            after_skip: false,
            among_writers: false,
            passed_phi: false,
        }];
        let (mut ways, mut has_junk, mut next) = (Vec::new(), false, 0);
        while let Some(pending) = queue.get(next).cloned() {
            next += 1;
            self.graph.compiler.exprs.spend(N + queue.len() / 16).map_err(|_| Fault::TooManyWays)?;
            // Word 0 of an S# may be masked with the T#, so the search starts from the other end.
            let rewritten = match pending.way.words.iter().rev().find_map(|&word| self.cause(word, 0)) {
                None if ways.contains(&pending.way) => continue,
                None => {
                    ways.push(pending.way);
                    continue;
                }
                Some(Cause::Choice { id, in_address }) => self.choose(&pending, id, in_address)?,
                Some(Cause::Table { origin, offset }) => self.index(&pending, origin, offset).into_iter().collect(),
                Some(Cause::Untraceable) => Vec::new(),
            };
            if rewritten.is_empty() && !self.is_leftover(&pending) {
                return Err(Fault::Untraceable);
            }
            has_junk |= rewritten.is_empty();
            for pending in rewritten {
                if !queue.contains(&pending) {
                    queue.push(pending);
                }
            }
            if queue.len() > MAX_REWRITES {
                return Err(Fault::TooManyWays);
            }
        }
        if ways.is_empty() {
            Err(Fault::Untraceable)
        } else {
            Ok(Traced { ways, sees_stores: self.sees_stores, has_junk })
        }
    }

    fn is_leftover<const N: usize>(&mut self, pending: &Pending<N>) -> bool {
        pending.after_skip && self.graph.is_left_by_skip(&pending.way.words)
            || pending.among_writers && self.graph.is_left_in_lanes(pending.way.words)
    }

    /// `offset` is that of the word which is loaded from `id`, if that is an origin.
    fn cause(&mut self, id: Id, offset: u32) -> Option<Cause> {
        let exprs = &self.graph.compiler.exprs;
        if exprs.is_known(id) {
            return None;
        }
        let Expr { kind, args } = exprs[id];
        match kind {
            Kind::Phi { .. } | Kind::Condition(..) | Kind::Lane(..) => Some(Cause::Choice { id, in_address: None }),
            Kind::Reloaded(_) => self.cause(args[0], 0).or(Some(Cause::Choice { id, in_address: None })),
            Kind::Word(offset) => self.cause(args[0], offset),
            Kind::Apply(_) => args.into_iter().find_map(|arg| self.cause(arg, 0)),
            Kind::Origin { buffer, load } => {
                self.sees_stores |= load.is_some_and(|load| self.graph.scalar_load_sees_stores(load));
                let descriptor = if buffer { &args[..3] } else { &[] };
                let in_descriptor = descriptor.iter().find_map(|&word| self.cause(word, 0));
                in_descriptor.or_else(|| self.cause_in_address(id)).or(Some(Cause::Table { origin: id, offset }))
            }
            _ => Some(Cause::Untraceable),
        }
    }

    /// A part of an address that is worth looking into, since it may hold the table's own address.
    fn cause_in_address(&mut self, origin: Id) -> Option<Cause> {
        let exprs = &self.graph.compiler.exprs;
        let [low, high, _, offset] = exprs[origin].args;
        let parts = [(low, true), (offset, false), (high, true)]
            .map(|(sum, in_pointer)| (address::terms(exprs, sum), sum, in_pointer));
        parts.iter().find_map(|&(ref terms, sum, in_pointer)| {
            terms.iter().find_map(|&Term { id, .. }| {
                let exprs = &self.graph.compiler.exprs;
                let is_whole_pointer = in_pointer && id == sum;
                match exprs[id].kind {
                    _ if !self.effort.opens_addends && !is_whole_pointer => None,
                    Kind::Phi { .. } | Kind::Lane(..) => Some(Cause::Choice { id, in_address: Some(origin) }),
                    Kind::Apply(Op::Select) if address::is_carry(exprs, id) => None,
                    Kind::Apply(Op::Select) if matches!(exprs[exprs[id].args[0]].kind, Kind::Condition(..)) => {
                        self.cause(id, 0)
                    }
                    Kind::Word(_) | Kind::Reloaded(_) if in_pointer => self.cause(id, 0),
                    Kind::Apply(_) if is_whole_pointer => self.cause(id, 0),
                    _ => None,
                }
            })
        })
    }

    /// `pending` for each thing that the choice `id` may be.
    fn choose<const N: usize>(
        &mut self,
        pending: &Pending<N>,
        id: Id,
        in_address: Option<Id>,
    ) -> Result<Vec<Pending<N>>, Fault> {
        let words = pending.way.words;
        let chosen: Vec<([Id; N], bool)> = match self.graph.compiler.exprs[id].kind {
            Kind::Phi { node, register } => self.through_phi(words, id, node, register, in_address.is_some()),
            Kind::Lane(..) => self.through_lanes(words, id).into_iter().map(|words| (words, false)).collect(),
            Kind::Reloaded(load) => {
                let word = self.graph.after_stores(
                    load,
                    self.graph.compiler.exprs[id].args[0],
                    self.effort.follows_stores,
                    &mut self.sees_stores,
                )?;
                vec![(self.graph.compiler.exprs.substitute(words, |_, other| (other == id).then_some(word)), false)]
            }
            _ => (0..2)
                .map(|bit| {
                    self.graph
                        .compiler
                        .exprs
                        .substitute(words, |exprs, other| (other == id).then(|| exprs.constant(bit)))
                })
                .map(|words| (words, false))
                .collect(),
        };
        let fresh_loads = match in_address.map(|origin| self.graph.compiler.exprs[origin].kind) {
            Some(Kind::Origin { load: Some(load), .. }) if pending.fresh_loads.has(load) => FreshLoads::Only(load),
            _ => FreshLoads::None,
        };
        let kind = self.graph.compiler.exprs[id].kind;
        let among_writers = pending.among_writers || matches!(kind, Kind::Lane(..)) && chosen.len() > 1;
        let passed_phi = pending.passed_phi || matches!(kind, Kind::Phi { .. });
        let follow = |(words, skips): ([Id; N], bool)| Pending {
            way: Way { words, indices: pending.way.indices.clone() },
            fresh_loads,
            after_skip: pending.after_skip || skips,
            among_writers,
            passed_phi,
        };
        Ok(chosen.into_iter().map(follow).collect())
    }

    /// `words` for each way into the node of `phi`, and whether that way skips code. A loop that steps an address
    /// becomes an index.
    fn through_phi<const N: usize>(
        &mut self,
        words: [Id; N],
        phi: Id,
        node: u16,
        register: u16,
        in_address: bool,
    ) -> Vec<([Id; N], bool)> {
        let induction = self.graph.induction(phi).filter(|_| in_address);
        let ways_in = match &induction {
            Some(induction) => induction.entries.clone(),
            None => self.graph.nodes[usize::from(node)].predecessors.to_vec(),
        };
        let steps = induction.map_or(Id::ZERO, |induction| self.graph.compiler.exprs.steps_taken(node, induction.step));
        // On later turns the loop's other phis have moved on too. The steps cover only a pointer's high half.
        let has_high_half = steps != Id::ZERO && self.graph.takes_only_carries(node.into(), register + 1);
        let way = |from: usize| {
            let skips = usize::from(register) < Sgprs::COUNT
                && self.graph.branch_to(from, node.into()) == Some((When::ExecZero, true));
            let (Graph { compiler, nodes, .. }, home) = (&mut *self.graph, node);
            let words = compiler.exprs.substitute(words, |exprs, id| match exprs[id].kind {
                Kind::Phi { .. } if id == phi => Some(exprs.binary(Op::IAdd, nodes[from].result(register), steps)),
                Kind::Phi { node, register: other } if node == home => {
                    (steps == Id::ZERO || has_high_half && other == register + 1).then(|| nodes[from].result(other))
                }
                _ => None,
            });
            (words, skips)
        };
        ways_in.into_iter().take(MAX_REWRITES + 1).map(way).collect()
    }

    /// `words` for each set of instructions that may have written `first`, and the other VGPRs of its lane.
    fn through_lanes<const N: usize>(&mut self, words: [Id; N], first: Id) -> Vec<[Id; N]> {
        let mut group = SmallVec::<[Id; 8]>::new();
        self.graph.compiler.exprs.substitute(words, |exprs, id| {
            matches!(exprs[id].kind, Kind::Lane(..)).then(|| {
                group.push(id);
                id
            })
        });
        group.retain(|other| self.graph.share_a_lane(first, *other));
        let exprs = &self.graph.compiler.exprs;
        let read =
            |&id: &Id| if let Kind::Lane(at, register) = exprs[id].kind { Some(Read { at, register }) } else { None };
        let reads: Vec<Read> = group.iter().filter_map(read).collect();
        let lane = Some(exprs[first].args[0]).filter(|&lane| lane != Id::ZERO).unwrap_or(first);
        let writers = self.graph.writers(&reads);
        let way = |writers: SmallVec<[Writer; 8]>| {
            let value = |(&writer, read): (&Writer, &Read)| match writer {
                Writer::Found(at) => LaneView::new(self.graph, at, lane).result(read.register),
                Writer::Hardware => self.graph.compiler.exprs.intern(Expr {
                    kind: Kind::Opaque(Point::new(START, 1), read.register),
                    args: [lane, Id::ZERO, Id::ZERO, Id::ZERO],
                }),
                _ => self.graph.compiler.exprs.leaf(Kind::Opaque(read.at, read.register)),
            };
            let values: Vec<Id> = writers.iter().zip(&reads).map(value).collect();
            self.graph.compiler.exprs.substitute(words, |_, id| Some(values[group.iter().position(|&it| it == id)?]))
        };
        writers.into_iter().map(way).collect()
    }

    /// Makes a table of the load from `origin`, and of every other that has the same index.
    fn index<const N: usize>(&mut self, pending: &Pending<N>, origin: Id, offset: u32) -> Option<Pending<N>> {
        let exprs = &mut self.graph.compiler.exprs;
        let terms_of = |exprs: &Exprs, origin: Id| [0, 3].map(|arg| address::terms(exprs, exprs[origin].args[arg]));
        let (parts, level) = (terms_of(exprs, origin), pending.way.indices.len());
        let (terms, moves_pointer): (Terms, _) = (parts.concat().into(), !parts[0].is_empty());
        if terms.is_empty() || level == MAX_LEVELS {
            return None;
        }
        let start = address::origin_without(exprs, origin, &parts)?;
        let factor = address::stride(exprs, &terms);
        // With no stride to show for it, what varies is the pointer itself.
        let is_aligned = factor.is_multiple_of(4) && factor != 0;
        if !is_aligned && moves_pointer && exprs.bits(exprs[start].args[0]).is_some() {
            return None;
        }

        let distance = [false, true].map(|high| exprs.leaf(Kind::Distance { level: level as u8, high }));
        let is_shared = !terms.iter().any(|term| exprs.has_unknown(term.id));
        let words = exprs.substitute(pending.way.words, |exprs, id| {
            let is_origin = matches!(exprs[id].kind, Kind::Origin { .. });
            if id != origin && !(is_origin && is_shared && terms_of(exprs, id) == parts) {
                return None;
            }
            let start = address::origin_without(exprs, id, &parts)?;
            Some(address::origin_moved(exprs, start, distance, moves_pointer))
        });

        let load = if let Kind::Origin { load, .. } = exprs[origin].kind { load } else { None };
        // Guards speak of the values that the code has in hand, and past a phi those may be of an earlier turn.
        let guarded = load.or(Some(self.user)).filter(|_| !pending.passed_phi);
        let index = Index {
            origin: start,
            offset,
            moves_pointer,
            stride: if is_aligned { factor } else { 4 },
            distance: self.graph.bound_of_sum(&terms, guarded),
            load: load.filter(|&load| pending.fresh_loads.has(load) && is_aligned && self.graph.is_scalar_load(load)),
        };
        let indices = pending.way.indices.iter().cloned().chain([index]).collect();
        Some(Pending { way: Way { words, indices }, ..*pending })
    }
}
