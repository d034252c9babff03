//! Traces a T# and its S# that vary to the fixed descriptors that they may be.
//!
//! A merge of paths or a selection gives a few candidates. A load whose address has a multiple of a
//! run-time index in it gives a table.

use smallvec::SmallVec;

use super::expr::{Expr, Exprs, Id, Kind, SiteId};
use super::flow::Node;
use crate::gcn::isa::Sgprs;
use crate::gcn::stored::MAX_CANDIDATES;
use crate::ir::Op;

/// How many times one instruction's descriptors may be rewritten in the search.
const MAX_REWRITES: usize = 256;
/// How far into an index its stride is looked for.
const FACTOR_DEPTH: u8 = 5;

/// Why descriptors cannot be bound; it completes an error.
pub(super) type Fault = &'static str;

const UNTRACEABLE: Fault = "its T# or S# cannot be traced to user data or a table";
const TOO_MANY: Fault = "it may use more than 16 descriptors that are not one table";

/// The part of an address that a run-time index gives.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Index {
    /// What the address adds to its fixed part.
    terms: SmallVec<[Id; 2]>,
    /// What all of them are multiples of.
    pub stride: u32,
}

/// A table that a descriptor is loaded from.
#[derive(Clone)]
pub(super) struct Indexed {
    pub index: Index,
    pub load: SiteId,
    origin: Id,
}

/// The first thing that keeps an expression from being fixed.
enum Cause {
    /// A phi, which is part of an address if `in_address`.
    Phi {
        phi: Id,
        in_address: bool,
    },
    Condition(Id),
    Table(Indexed),
    Untraceable,
}

/// A T# and an S#, each of which is fixed or in a table.
pub(super) struct Traced {
    pub image: ([Id; 8], Option<Indexed>),
    pub sampler: ([Id; 4], Option<Indexed>),
}

impl Traced {
    fn has_table(&self) -> bool {
        self.image.1.is_some() || self.sampler.1.is_some()
    }
}

/// Everything that `descriptors` may be. Only the last has tables.
pub(super) fn trace(descriptors: [Id; 12], exprs: &mut Exprs, nodes: &[Node]) -> Result<Vec<Traced>, Fault> {
    search(descriptors, exprs, nodes, true).or_else(|fault| search(descriptors, exprs, nodes, false).map_err(|_| fault))
}

/// Where a wave skips the code that loads a descriptor, as no lane is in it, LLVM leaves junk in the SGPRs that
/// no lane goes on to use. Without `follows_skips`, those paths are left out.
fn search(descriptors: [Id; 12], exprs: &mut Exprs, nodes: &[Node], follows_skips: bool) -> Result<Vec<Traced>, Fault> {
    let mut found = Vec::new();
    let mut queue: SmallVec<[[Id; 12]; 1]> = [descriptors].into();
    let mut next = 0;
    while let Some(&words) = queue.get(next) {
        next += 1;
        let words = exprs.substitute(words, |_, _| None);
        // Word 0 of an S# may be masked with the T#, so the search starts from the other end.
        let causes = [&words[..8], &words[8..]].map(|words| words.iter().rev().find_map(|&word| cause(exprs, word)));
        let rewritten = match causes {
            [Some(Cause::Untraceable), _] | [_, Some(Cause::Untraceable)] => return Err(UNTRACEABLE),
            [Some(Cause::Phi { phi, in_address }), _] | [_, Some(Cause::Phi { phi, in_address })] => {
                through_phi(words, phi, in_address, follows_skips, exprs, nodes)
            }
            [Some(Cause::Condition(condition)), _] | [_, Some(Cause::Condition(condition))] => (0..2)
                .map(|bit| exprs.substitute(words, |exprs, id| (id == condition).then(|| exprs.constant(bit))))
                .collect(),
            _ => {
                let [image, sampler] =
                    causes.map(|cause| if let Some(Cause::Table(table)) = cause { Some(table) } else { None });
                let image = (std::array::from_fn(|word| words[word]), image.map(|table| table.or_stride(32)));
                let sampler = (std::array::from_fn(|word| words[8 + word]), sampler.map(|table| table.or_stride(16)));
                found.push(Traced { image, sampler });
                Vec::new()
            }
        };
        for words in rewritten {
            if !queue.contains(&words) {
                queue.push(words);
            }
            if queue.len() > MAX_REWRITES {
                return Err(TOO_MANY);
            }
        }
    }
    found.sort_by_key(Traced::has_table);
    match found.iter().rev().nth(1) {
        _ if found.is_empty() => Err(UNTRACEABLE),
        Some(second_last) if second_last.has_table() || found.len() > MAX_CANDIDATES => Err(TOO_MANY),
        _ => Ok(found),
    }
}

/// `words` for each way into the node of `phi`. A loop that steps an address becomes an index.
fn through_phi(
    words: [Id; 12],
    phi: Id,
    in_address: bool,
    follows_skips: bool,
    exprs: &mut Exprs,
    nodes: &[Node],
) -> Vec<[Id; 12]> {
    let Kind::Phi { node, register } = exprs[phi].kind else { return Vec::new() };
    let predecessors = nodes[usize::from(node)].predecessors.iter().map(|&from| &nodes[from]);
    let is_junk = |from: &Node| usize::from(register) < Sgprs::COUNT && from.skips_to == Some(node.into());
    let predecessors = predecessors.filter(|from| follows_skips || !is_junk(from));
    let step_from = |exprs: &Exprs, from: &Node| match exprs[from.result(register)] {
        Expr { kind: Kind::Apply(Op::IAdd), args: [a, b, ..] } if in_address && (a == phi || b == phi) => {
            exprs.bits(if a == phi { b } else { a }).filter(|&step| step.cast_signed() > 0)
        }
        _ => None,
    };
    let stride = predecessors.clone().filter_map(|from| step_from(exprs, from)).fold(0, gcd);
    let stride = exprs.constant(stride);
    let steps = if stride == Id::ZERO { stride } else { exprs.apply(Op::IMul, [Id::UNKNOWN, stride, Id::ZERO]) };

    let mut ways = Vec::new();
    for from in predecessors.take(MAX_REWRITES + 1) {
        if steps != Id::ZERO && (from.result(register) == phi || step_from(exprs, from).is_some()) {
            continue;
        }
        ways.push(exprs.substitute(words, |exprs, id| match exprs[id].kind {
            Kind::Phi { .. } if id == phi => Some(exprs.apply(Op::IAdd, [from.result(register), steps, Id::ZERO])),
            Kind::Phi { node: home, register } if home == node => Some(from.result(register)),
            _ => None,
        }));
    }
    ways
}

fn cause(exprs: &Exprs, id: Id) -> Option<Cause> {
    if exprs.is_fixed(id) {
        return None;
    }
    let Expr { kind, args } = exprs[id];
    match kind {
        Kind::Phi { .. } => Some(Cause::Phi { phi: id, in_address: false }),
        Kind::Condition { .. } => Some(Cause::Condition(id)),
        Kind::Apply(_) | Kind::Word(_) => args.into_iter().find_map(|arg| cause(exprs, arg)),
        Kind::Origin { buffer: true, .. } if !exprs.all_fixed(&args[..3]) => {
            args.into_iter().find_map(|arg| cause(exprs, arg))
        }
        Kind::Origin { load: Some(load), .. } => Some(address_cause(exprs, id, load)),
        _ => Some(Cause::Untraceable),
    }
}

fn address_cause(exprs: &Exprs, origin: Id, load: SiteId) -> Cause {
    let index = index_of(exprs, origin);
    let args = exprs[origin].args;
    let inner = index.terms.iter().find_map(|&term| match exprs[term].kind {
        Kind::Phi { .. } => Some(Cause::Phi { phi: term, in_address: true }),
        Kind::Apply(Op::Select)
            if factor(exprs, term, FACTOR_DEPTH) >= 4 && !exprs.all_fixed(&exprs[term].args[1..]) =>
        {
            None
        }
        Kind::Word(_) | Kind::Apply(Op::Select) => cause(exprs, term),
        _ => None,
    });
    match inner {
        Some(cause) => cause,
        None if index.terms.is_empty() => cause(exprs, args[1]).unwrap_or(Cause::Untraceable),
        // Nothing of the pointer is known.
        None if index.terms.contains(&args[0]) => Cause::Untraceable,
        None => Cause::Table(Indexed { index, load, origin }),
    }
}

fn index_of(exprs: &Exprs, origin: Id) -> Index {
    let [low, _, _, offset] = exprs[origin].args;
    let (mut terms, mut sums) = (SmallVec::<[Id; 2]>::new(), SmallVec::<[Id; 8]>::from_slice(&[low, offset]));
    while let Some(id) = sums.pop() {
        match exprs[id] {
            _ if exprs.is_fixed(id) => {}
            Expr { kind: Kind::Apply(Op::IAdd), args } if terms.len() < 8 => sums.extend([args[0], args[1]]),
            // Compilers add with OR where no bits overlap.
            Expr { kind: Kind::Apply(Op::Or), args: [a, b, ..] } if is_small_addend(exprs, a, b) => sums.push(b),
            Expr { kind: Kind::Apply(Op::Or), args: [a, b, ..] } if is_small_addend(exprs, b, a) => sums.push(a),
            _ => terms.push(id),
        }
    }
    Index { stride: terms.iter().map(|&term| factor(exprs, term, FACTOR_DEPTH)).fold(0, gcd), terms }
}

fn is_small_addend(exprs: &Exprs, addend: Id, other: Id) -> bool {
    exprs
        .bits(addend)
        .is_some_and(|bits| bits.checked_ilog2() < Some(factor(exprs, other, FACTOR_DEPTH).trailing_zeros()))
}

/// A number that divides whatever `id` comes to.
fn factor(exprs: &Exprs, id: Id, depth: u8) -> u32 {
    let (op, [a, b, c, _]) = match exprs[id] {
        Expr { kind: Kind::Const(bits), .. } => return bits.cast_signed().unsigned_abs(),
        Expr { kind: Kind::Apply(op), args } if depth != 0 => (op, args),
        _ => return 1,
    };
    let of = |id| factor(exprs, id, depth - 1);
    match (op, exprs.bits(b)) {
        (Op::IMul, _) => of(a).checked_mul(of(b)),
        (Op::Shl, Some(count @ ..32)) => of(a).checked_mul(1 << count),
        (Op::IAdd | Op::ISub, _) => Some(gcd(of(a), of(b))),
        (Op::Select, _) => Some(gcd(of(b), of(c))),
        (Op::And, _) => 1u32.checked_shl(of(a).trailing_zeros().max(of(b).trailing_zeros())),
        _ => None,
    }
    .unwrap_or(1)
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Indexed {
    /// Where the code shows no stride, the descriptors lie side by side.
    fn or_stride(mut self, size: u32) -> Self {
        if self.index.stride < 4 {
            self.index.stride = size;
        }
        self
    }

    /// `origin` with `element` for the index.
    fn origin_at(&self, exprs: &mut Exprs, origin: Id, element: u32) -> Id {
        let Expr { kind, args } = exprs[origin];
        // What varies in the high half of a pointer is the top of the index, and a carry.
        let [low, high, records, offset] = exprs.substitute(args, |exprs, id| {
            (self.index.terms.contains(&id) || !matches!(exprs[id].kind, Kind::Apply(_))).then_some(Id::ZERO)
        });
        let distance = exprs.constant(element.wrapping_mul(self.index.stride));
        let offset = exprs.apply(Op::IAdd, [offset, distance, Id::ZERO]);
        exprs.origin(matches!(kind, Kind::Origin { buffer: true, .. }), [low, high, records, offset], None)
    }

    /// `words` where the index is `element`.
    pub fn element<const N: usize>(&self, exprs: &mut Exprs, words: [Id; N], element: u32) -> [Id; N] {
        exprs.substitute(words, |exprs, id| {
            let indexed =
                matches!(exprs[id].kind, Kind::Origin { .. }) && index_of(exprs, id).terms == self.index.terms;
            indexed.then(|| self.origin_at(exprs, id, element))
        })
    }

    /// The position that the load has for `element`, apart from its constant offset.
    pub fn position(&self, exprs: &mut Exprs, element: u32) -> Id {
        let origin = self.origin_at(exprs, self.origin, element);
        match exprs[origin] {
            Expr { kind: Kind::Origin { buffer: true, .. }, args } => args[3],
            Expr { args, .. } => exprs.apply(Op::IAdd, [args[0], args[3], Id::ZERO]),
        }
    }
}
