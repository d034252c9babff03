//! What the tracker knows of a scalar register: an expression, shared with all that equal it.
//!
//! An expression is *fixed* if the CPU can compute it for a draw, from the user data, the shader's
//! address and guest memory. Any other *varies*, and keeps just enough of its form for descriptors
//! to be traced through it.

use rustc_hash::{FxBuildHasher, FxHashMap};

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

    /// It has no branch, so that it compares many at a time.
    #[inline]
    pub fn all_equal<const N: usize>(a: &[Self; N], b: &[Self; N]) -> bool {
        a.iter().zip(b).fold(0, |differences, (a, b)| differences | a.0 ^ b.0) == 0
    }
}

/// An instruction: its node, and its place among the instructions of that node's routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Point {
    pub node: u16,
    pub instruction: u32,
}

impl Point {
    pub fn new(node: usize, instruction: usize) -> Self {
        Self { node: node as u16, instruction: instruction as u32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Const(u32),
    /// User data, or half of the shader's address.
    Given(Slot),
    Apply(Op),
    /// Where a load starts. The arguments are three words of a V#, or a pointer and a zero, and then
    /// an offset. One that varies names its load.
    Origin {
        buffer: bool,
        load: Option<Point>,
    },
    /// The word at so many bytes from an origin.
    Word(u32),
    /// Its argument, which is a word, as this load finds it after the shader's own stores.
    Reloaded(Point),
    /// A register whose value depends on the way into a node.
    Phi {
        node: u16,
        register: u16,
    },
    /// How often the loop at this node has gone round.
    Turn(u16),
    /// A bit that may be either. The instruction and the number only name it. For SCC, the argument is what set it.
    Condition(Point, u8),
    /// A VGPR, as this instruction reads it in one lane. The argument tells that lane from others.
    Lane(Point, u8),
    /// A value of which only the identity is known, such as the workgroup's number.
    Opaque(Point, u8),
    /// One half of the bytes from the start of a table to the slot that the CPU is looking at.
    Distance {
        level: u8,
        high: bool,
    },
    Unknown,
}

/// When an expression's value is known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    /// For each draw.
    Fixed,
    /// For each slot of a table.
    Listed,
    /// When the shader runs. Equal expressions have equal values.
    Varying,
    /// When the shader runs, and it has [`Id::UNKNOWN`] in it.
    Unknown,
}

/// Arguments that the kind does not use are [`Id::ZERO`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Expr {
    pub kind: Kind,
    pub args: [Id; 4],
}

impl Kind {
    /// A number that tells it from every other. The tracker applies only operations that have no fields.
    #[inline(always)]
    fn code(self) -> u64 {
        // A routine has fewer than 2^24 instructions.
        let at = |point: Point, number: u8| point.instruction << 8 | u32::from(number);
        let (variant, node, rest): (u8, u16, u32) = match self {
            Self::Const(bits) => (0, 0, bits),
            Self::Given(slot) => (1, 0, slot),
            Self::Apply(op) => (2, 0, op.kind() as u32),
            Self::Origin { buffer, load: None } => (3, 0, buffer.into()),
            Self::Origin { buffer, load: Some(load) } => (4, load.node, at(load, buffer.into())),
            Self::Word(offset) => (5, 0, offset),
            Self::Reloaded(load) => (6, load.node, load.instruction),
            Self::Phi { node, register } => (7, node, register.into()),
            Self::Turn(node) => (8, node, 0),
            Self::Condition(point, number) => (9, point.node, at(point, number)),
            Self::Lane(point, register) => (10, point.node, at(point, register)),
            Self::Opaque(point, number) => (11, point.node, at(point, number)),
            Self::Distance { level, high } => (12, level.into(), high.into()),
            Self::Unknown => (13, 0, 0),
        };
        u64::from(variant) << 48 | u64::from(node) << 32 | u64::from(rest)
    }

    fn class(self) -> Class {
        match self {
            Self::Const(_) | Self::Given(_) | Self::Apply(_) | Self::Origin { .. } | Self::Word(_) => Class::Fixed,
            Self::Distance { .. } => Class::Listed,
            Self::Unknown => Class::Unknown,
            _ => Class::Varying,
        }
    }
}

/// Picks an expression's chain by its top bits. `code` is that of its kind.
#[inline(always)]
fn hash(code: u64, args: [Id; 4]) -> u64 {
    let [a, b, c, d] = args.map(|arg| u64::from(arg.0));
    let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(mix(0, code), c | d << 32), a | b << 32)
}

struct Row {
    expr: Expr,
    code: u64,
    /// The next row of its chain, or [`Id::ZERO`].
    next: Id,
    depth: u8,
    class: Class,
}

pub(super) struct Exprs {
    rows: Vec<Row>,
    /// A hash table: the newest row of each chain.
    heads: Vec<Id>,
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
        let mut exprs = Self { rows: Vec::with_capacity(256), heads: vec![Id::ZERO; 256], work: 0 };
        for kind in [Kind::Const(0), Kind::Unknown] {
            exprs.rows.push(Row {
                expr: Expr { kind, args: [Id::ZERO; 4] },
                code: kind.code(),
                next: Id::ZERO,
                depth: 0,
                class: kind.class(),
            });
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
        self.rows[id.index()].class == Class::Fixed
    }

    /// Whether it is fixed once a slot is chosen in each of its tables.
    pub fn is_known(&self, id: Id) -> bool {
        self.rows[id.index()].class <= Class::Listed
    }

    pub fn has_unknown(&self, id: Id) -> bool {
        self.rows[id.index()].class == Class::Unknown
    }

    pub fn all_fixed(&self, ids: &[Id]) -> bool {
        ids.iter().all(|&id| self.is_fixed(id))
    }

    pub fn bits(&self, id: Id) -> Option<u32> {
        if let Kind::Const(bits) = self[id].kind { Some(bits) } else { None }
    }

    #[inline(never)]
    pub fn constant(&mut self, bits: u32) -> Id {
        if bits == 0 { Id::ZERO } else { self.intern(Expr { kind: Kind::Const(bits), args: [Id::ZERO; 4] }) }
    }

    /// Whether `id` is of `kind`, with the same fields.
    #[inline(always)]
    pub fn is(&self, id: Id, kind: Kind) -> bool {
        self.rows[id.index()].code == kind.code()
    }

    #[inline(always)]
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
            (Op::IAdd | Op::Or, [Id::ZERO, a, _], _) | (Op::IAdd | Op::Or | Op::ISub, [a, Id::ZERO, _], _) => a,
            // Of what is done to an unknown value, only the arithmetic of indexing is worth keeping.
            (Op::IAdd | Op::ISub | Op::IMul | Op::Shl | Op::And | Op::UMin, [a, b, _], _)
                if self.is_fixed(a) || self.is_fixed(b) =>
            {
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

    pub fn origin(&mut self, buffer: bool, args: [Id; 4], load: Option<Point>) -> Id {
        let load = load.filter(|_| !args.iter().all(|&arg| self.is_known(arg)));
        self.intern(Expr { kind: Kind::Origin { buffer, load }, args })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn word(&mut self, origin: Id, offset: u32) -> Id {
        if origin == Id::UNKNOWN {
            return origin;
        }
        self.intern(Expr { kind: Kind::Word(offset), args: [origin, Id::ZERO, Id::ZERO, Id::ZERO] })
    }

    pub fn reloaded(&mut self, load: Point, word: Id) -> Id {
        if word == Id::UNKNOWN {
            return word;
        }
        self.intern(Expr { kind: Kind::Reloaded(load), args: [word, Id::ZERO, Id::ZERO, Id::ZERO] })
    }

    pub fn binary(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.apply(op, [a, b, Id::ZERO])
    }

    /// 1 or 0.
    pub fn as_number(&mut self, condition: Id) -> Id {
        let one = self.constant(1);
        self.apply(Op::Select, [condition, one, Id::ZERO])
    }

    pub fn add_wide(&mut self, a: [Id; 2], b: [Id; 2]) -> [Id; 2] {
        let (low, high) = (self.binary(Op::IAdd, a[0], b[0]), self.binary(Op::IAdd, a[1], b[1]));
        let carry = self.binary(Op::ULt, low, a[0]);
        let carry = self.as_number(carry);
        [low, self.binary(Op::IAdd, high, carry)]
    }

    /// How far a counter has moved that the loop at `node` changes by `step`.
    pub fn steps_taken(&mut self, node: u16, step: u32) -> Id {
        let (turn, step) = (self.leaf(Kind::Turn(node)), self.constant(step));
        self.binary(Op::IMul, turn, step)
    }

    /// `id - base`, if that is a constant.
    pub fn distance_from(&self, base: Id, id: Id) -> Option<u32> {
        match self[id] {
            _ if id == base => Some(0),
            Expr { kind: Kind::Apply(Op::IAdd), args: [a, b, ..] } => match self.bits(a) {
                Some(bits) => Some(self.distance_from(base, b)?.wrapping_add(bits)),
                None => self.bits(b).and_then(|bits| Some(self.distance_from(base, a)?.wrapping_add(bits))),
            },
            Expr { kind: Kind::Apply(Op::ISub), args: [a, b, ..] } => {
                self.bits(b).and_then(|bits| Some(self.distance_from(base, a)?.wrapping_sub(bits)))
            }
            _ => None,
        }
    }

    /// Whether a few sums lead from `addend` to `sum`.
    pub fn is_addend_of(&self, addend: Id, sum: Id) -> bool {
        let mut parts = vec![sum];
        for at in 0..32 {
            match parts.get(at).map(|&part| self[part]) {
                Some(Expr { kind: Kind::Apply(Op::IAdd), args }) => parts.extend(&args[..2]),
                Some(Expr { kind: Kind::Apply(Op::ISub), args }) => parts.push(args[0]),
                _ => {}
            }
        }
        parts.contains(&addend)
    }

    #[inline(always)]
    pub fn intern(&mut self, expr: Expr) -> Id {
        self.work += 1;
        let code = expr.kind.code();
        let chain = self.chain_of(hash(code, expr.args));
        let head = self.heads[chain];
        let mut id = head;
        while id != Id::ZERO {
            let row = &self.rows[id.index()];
            if row.code == code && row.expr.args == expr.args {
                return id;
            }
            id = row.next;
        }
        let (mut depth, mut class) = (1, expr.kind.class());
        let mut take_in = |arg: Id| {
            if arg != Id::ZERO {
                let arg = &self.rows[arg.index()];
                (depth, class) = (depth.max(arg.depth + 1), class.max(arg.class));
            }
        };
        // A loop would hide which of them the caller knows to be zero.
        let [a, b, c, d] = expr.args;
        _ = (take_in(a), take_in(b), take_in(c), take_in(d));
        if depth > MAX_DEPTH {
            return Id::UNKNOWN;
        }
        let id = Id(self.rows.len() as u32);
        self.heads[chain] = id;
        self.rows.push(Row { expr, code, next: head, depth, class });
        if self.rows.len() > self.heads.len() {
            self.spread_chains();
        }
        id
    }

    #[inline(always)]
    fn chain_of(&self, hash: u64) -> usize {
        (((hash >> 32) * self.heads.len() as u64) >> 32) as usize
    }

    #[cold]
    fn spread_chains(&mut self) {
        self.heads = vec![Id::ZERO; 4 * self.heads.len()];
        for index in Id::UNKNOWN.index() + 1..self.rows.len() {
            let chain = self.chain_of(hash(self.rows[index].code, self.rows[index].expr.args));
            self.rows[index].next = std::mem::replace(&mut self.heads[chain], Id(index as u32));
        }
    }

    /// Rewrites `ids`, putting what `replace` gives in the place of each varying part that it answers for.
    pub fn substitute<const N: usize>(
        &mut self,
        ids: [Id; N],
        mut replace: impl FnMut(&mut Self, Id) -> Option<Id>,
    ) -> [Id; N] {
        if self.all_fixed(&ids) {
            return ids;
        }
        let mut done = FxHashMap::with_capacity_and_hasher(28, FxBuildHasher);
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
            if !matches!(kind, Kind::Apply(_) | Kind::Origin { .. } | Kind::Word(_) | Kind::Reloaded(_)) {
                return id;
            }
            let args = args.map(|arg| self.rewrite(arg, replace, done));
            match kind {
                Kind::Apply(op) => self.apply(op, [args[0], args[1], args[2]]),
                Kind::Origin { buffer, load } => self.origin(buffer, args, load),
                Kind::Word(offset) => self.word(args[0], offset),
                Kind::Reloaded(load) => self.reloaded(load, args[0]),
                _ => id,
            }
        });
        done.insert(id, new);
        new
    }
}
