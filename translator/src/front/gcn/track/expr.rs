//! What the tracker knows of a scalar register: an expression, shared with all that equal it.
//!
//! An expression is *fixed* if the CPU can compute it for a draw, from the user data, the shader's
//! address and guest memory. Any other *varies*, and keeps just enough of its form for descriptors
//! to be traced through it.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::gcn::draw::{self, Slot};
use crate::ir::Op;

/// A deeper expression counts as unknown. This bounds every recursion over expressions.
const MAX_DEPTH: u8 = 250;
/// Steps of tracking: about one for each instruction visited and each expression formed.
const MAX_WORK: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Id(u32);

impl Id {
    pub const ZERO: Self = Self(0);
    /// Any value at all. Two of these need not be equal.
    pub const UNKNOWN: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An instruction with a site: its node, and its place among that node's sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SiteId {
    pub node: u16,
    pub ordinal: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Const(u32),
    /// User data, or half of the shader's address.
    Given(Slot),
    Apply(Op),
    /// Where a load starts. The arguments are three words of a V#, or a pointer and a zero, and then
    /// an offset. One that varies names its load.
    Origin {
        buffer: bool,
        load: Option<SiteId>,
    },
    /// The word at so many bytes from an origin.
    Word(u32),
    /// A register whose value depends on the way into a node.
    Phi {
        node: u16,
        register: u16,
    },
    /// An SCC that varies, named by the node and instruction that first select with it.
    Condition {
        node: u16,
        instruction: u32,
    },
    /// Its argument, as far as vector instructions show it. They may have written only some lanes,
    /// so this serves only where the other choice is to refuse the shader.
    FromLanes,
    Unknown,
}

/// Arguments that the kind does not use are [`Id::ZERO`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Expr {
    pub kind: Kind,
    pub args: [Id; 4],
}

struct Row {
    expr: Expr,
    depth: u8,
    fixed: bool,
}

pub(super) struct Exprs {
    rows: Vec<Row>,
    ids: FxHashMap<Expr, Id>,
    work: usize,
}

impl std::ops::Index<Id> for Exprs {
    type Output = Expr;

    fn index(&self, id: Id) -> &Expr {
        &self.rows[id.index()].expr
    }
}

impl Exprs {
    pub fn new() -> Self {
        let ids = FxHashMap::with_capacity_and_hasher(200, Default::default());
        let mut exprs = Self { rows: Vec::with_capacity(200), ids, work: 0 };
        for (kind, fixed) in [(Kind::Const(0), true), (Kind::Unknown, false)] {
            exprs.rows.push(Row { expr: Expr { kind, args: [Id::ZERO; 4] }, depth: 0, fixed });
        }
        exprs
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Counts `steps` of work, and fails once there has been too much.
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.work += steps;
        if self.work > MAX_WORK { Err(Error::too_large("steps of descriptor tracking", MAX_WORK)) } else { Ok(()) }
    }

    pub fn is_fixed(&self, id: Id) -> bool {
        self.rows[id.index()].fixed
    }

    pub fn all_fixed(&self, ids: &[Id]) -> bool {
        ids.iter().all(|&id| self.is_fixed(id))
    }

    pub fn bits(&self, id: Id) -> Option<u32> {
        if let Kind::Const(bits) = self[id].kind { Some(bits) } else { None }
    }

    pub fn constant(&mut self, bits: u32) -> Id {
        if bits == 0 { Id::ZERO } else { self.leaf(Kind::Const(bits)) }
    }

    pub fn leaf(&mut self, kind: Kind) -> Id {
        self.intern(Expr { kind, args: [Id::ZERO; 4] })
    }

    pub fn apply(&mut self, op: Op, args: [Id; 3]) -> Id {
        match (op, args, [self.bits(args[0]), self.bits(args[1]), self.bits(args[2])]) {
            (_, _, [Some(a), Some(b), Some(c)]) => self.constant(draw::evaluate(op, [a, b, c])),
            (Op::Select, [_, a, b], [condition, ..]) if condition.is_some() || a == b => {
                if condition == Some(0) {
                    b
                } else {
                    a
                }
            }
            (Op::IAdd | Op::Or, [Id::ZERO, a, _] | [a, Id::ZERO, _], _) => a,
            // Of what is done to an unknown value, only the arithmetic of indexing is worth keeping.
            (Op::IAdd | Op::IMul | Op::Shl | Op::And, [a, b, _], _) if self.is_fixed(a) || self.is_fixed(b) => {
                self.node(op, args)
            }
            (Op::Select, [condition, ..], _) if condition != Id::UNKNOWN => self.node(op, args),
            _ if args.contains(&Id::UNKNOWN) && op != Op::IAdd => Id::UNKNOWN,
            _ => self.node(op, args),
        }
    }

    fn node(&mut self, op: Op, [a, b, c]: [Id; 3]) -> Id {
        self.intern(Expr { kind: Kind::Apply(op), args: [a, b, c, Id::ZERO] })
    }

    pub fn origin(&mut self, buffer: bool, args: [Id; 4], load: Option<SiteId>) -> Id {
        let load = load.filter(|_| !self.all_fixed(&args));
        self.intern(Expr { kind: Kind::Origin { buffer, load }, args })
    }

    pub fn word(&mut self, origin: Id, offset: u32) -> Id {
        if origin == Id::UNKNOWN {
            return origin;
        }
        self.intern(Expr { kind: Kind::Word(offset), args: [origin, Id::ZERO, Id::ZERO, Id::ZERO] })
    }

    pub fn read_from_lanes(&mut self, id: Id) -> Id {
        if id == Id::UNKNOWN {
            id
        } else {
            self.intern(Expr { kind: Kind::FromLanes, args: [id, Id::ZERO, Id::ZERO, Id::ZERO] })
        }
    }

    fn intern(&mut self, expr: Expr) -> Id {
        self.work += 1;
        let entry = match self.ids.entry(expr) {
            Entry::Occupied(entry) => return *entry.get(),
            Entry::Vacant(entry) => entry,
        };
        let (mut depth, mut fixed) =
            (0, !matches!(expr.kind, Kind::Phi { .. } | Kind::Condition { .. } | Kind::FromLanes));
        for arg in expr.args.iter().map(|arg| &self.rows[arg.index()]) {
            (depth, fixed) = (depth.max(arg.depth + 1), fixed && arg.fixed);
        }
        if depth > MAX_DEPTH {
            return Id::UNKNOWN;
        }
        self.rows.push(Row { expr, depth, fixed });
        *entry.insert(Id(self.rows.len() as u32 - 1))
    }

    /// Rewrites `ids`, putting what `replace` gives in the place of each varying part that it answers for.
    /// What comes from lanes is taken at its word.
    pub fn substitute<const N: usize>(
        &mut self,
        ids: [Id; N],
        mut replace: impl FnMut(&mut Self, Id) -> Option<Id>,
    ) -> [Id; N] {
        let mut done = FxHashMap::default();
        ids.map(|id| self.rewrite(id, &mut replace, &mut done))
    }

    fn rewrite(
        &mut self,
        id: Id,
        replace: &mut dyn FnMut(&mut Self, Id) -> Option<Id>,
        done: &mut FxHashMap<Id, Id>,
    ) -> Id {
        if self.is_fixed(id) {
            return id;
        }
        if let Some(&new) = done.get(&id) {
            return new;
        }
        let new = replace(self, id).unwrap_or_else(|| {
            let Expr { kind, args } = self[id];
            let args = args.map(|arg| self.rewrite(arg, replace, done));
            match kind {
                Kind::Apply(op) => self.apply(op, [args[0], args[1], args[2]]),
                Kind::Origin { buffer, load } => self.origin(buffer, args, load),
                Kind::Word(offset) => self.word(args[0], offset),
                Kind::FromLanes => args[0],
                _ => id,
            }
        });
        done.insert(id, new);
        new
    }
}
