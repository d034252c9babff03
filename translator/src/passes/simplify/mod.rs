//! Replaces an instruction by a simpler one that gives the same bits.
//!
//! Each rule looks at one instruction and the few that feed it. A rule's result is never more
//! work than what it replaces, and is built from older values, so that rules cannot cycle.

mod bytes;
mod float;
mod integer;
mod mask;

use super::ranges::{Range, Ranges};
use crate::ir::{Builder, Handle, Kind, Kinds, MemoryDecl, Near, Op, Operands, Program, Type, Value, rebuild_unless};

/// How many rules may apply in a row for one instruction.
const FUEL: u32 = 16;

pub fn simplify(program: &Program) -> Program {
    let mut ranges = Ranges::default();
    rebuild_simplifying(
        program,
        |_| false,
        #[cfg_attr(not(debug_assertions), inline(always))]
        |b, op, ty, args| Simplifier::new(b, &mut ranges).simpler(op, ty, args),
    )
}

/// As [`rebuild_where`](crate::ir::rebuild_where), for a `rewrite` that only simplifies what is not `wanted`.
pub fn rebuild_simplifying(
    program: &Program,
    wanted: impl Fn(Op) -> bool,
    rewrite: impl FnMut(&mut Builder, Op, Type, &mut [Value]) -> Option<Value>,
) -> Program {
    rebuild_unless(program, |b, op, args, is_settled| !wanted(op) && (is_settled || fits_no_rule(b, op, args)), rewrite)
}

/// A quick test that spares most float arithmetic the search for a rule.
#[cfg_attr(not(debug_assertions), inline(always))]
fn fits_no_rule(b: &Builder, op: Op, [x, y, _]: Near) -> bool {
    use Kind::*;
    const RULELESS: Kinds =
        Kinds::NONE.and(&[FMin, FMax, Fma, MulAdd, FDiv, Sqrt, InverseSqrt, Exp2, Log2, Floor, UToF, SToF, Input]);
    let is_term = |arg: Value| !matches!(b.op_of(arg), Op::FNeg | Op::Const(_));
    // The low word of the double 1 is 0.
    let is_factor = |arg: Value| !matches!(b.op_of(arg), Op::FNeg | Op::Const(0 | 0x3f80_0000));
    match op.kind() {
        FAdd | FSub => is_term(x) && is_term(y),
        FMul => is_factor(x) && is_factor(y),
        Extract => !matches!(b.op_of(x).kind(), Vector | SubgroupBallot),
        kind => RULELESS.has(kind),
    }
}

/// A builder that simplifies what it is given.
pub struct Simplifier<'a> {
    pub b: &'a mut Builder,
    ranges: &'a mut Ranges,
    fuel: u32,
}

impl<'a> Simplifier<'a> {
    pub fn new(b: &'a mut Builder, ranges: &'a mut Ranges) -> Self {
        Self { b, ranges, fuel: FUEL }
    }

    #[inline(never)]
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let Some(fuel) = self.fuel.checked_sub(1) else { return self.b.emit(op, ty, args) };
        self.fuel = fuel;
        let swapped;
        let args = match *args {
            [a, b] if self.are_out_of_order(op, a, b) => {
                swapped = [b, a];
                &swapped
            }
            _ => args,
        };
        let result = self.rule(op, ty, args).unwrap_or_else(|| self.b.emit_settled(op, ty, args));
        self.fuel += 1;
        result
    }

    /// What should stand for an instruction, unless it is best as it is once its operands are in order.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn simpler(&mut self, op: Op, ty: Type, args: &mut [Value]) -> Option<Value> {
        if let [a, b] = args
            && self.are_out_of_order(op, *a, *b)
        {
            std::mem::swap(a, b);
        }
        self.rule(op, ty, args)
    }

    pub fn op<const N: usize>(&mut self, op: Op, operands: impl Operands<N>) -> Value {
        let args = operands.values(self.b);
        let ty = self.b.result_type(op, &args);
        self.emit(op, ty, &args)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn range(&mut self, value: Value) -> Range {
        self.ranges.of(self.b, value)
    }

    /// Equal instructions must look alike, and rules look for a constant on the right. So constants come last, and
    /// else the older value first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn are_out_of_order(&self, op: Op, a: Value, b: Value) -> bool {
        let rank = |value: Value| usize::from(self.word(value).is_some()) << 31 | value.index();
        commutes(op) && rank(a) > rank(b)
    }

    /// The low word of a constant.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn word(&self, value: Value) -> Option<u32> {
        if let Op::Const(word) = self.b.op_of(value) { Some(word) } else { None }
    }

    /// The operands of `value`, if it is an `op` with a constant on the right.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn with_constant(&self, value: Value, op: Op) -> Option<(Value, u32)> {
        let [a, b] = self.b.matching(value, op)?;
        Some((a, self.word(b)?))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn rule(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        use Op::*;
        match op {
            And | Or | Xor | Not if ty == Type::Bool => self.logic(op, args),
            Select => self.select(ty, args[0], args[1], args[2]),
            Any | QuadAny | Ballot(_) | LaneBit | ReadLane | ReadFirst | Shuffle | QuadSwizzle(_) => {
                self.wave(op, args)
            }
            IAdd | IMul if self.has_no_integer_rule(op, args[0], args[1]) => None,
            And | Or | Xor | Not | IAdd | ISub | IMul | UDiv | URem | UMin | UMax | Shl | UShr | SShr | UBfe | SBfe
            | BitInsert | ByteSwap
                if ty == Type::I32 =>
            {
                self.integer(op, args)
            }
            IEq | INe | ULt | ULe | SLt | SLe if !self.b.ty(args[0]).is_64_bit() => {
                self.comparison(op, args[0], args[1])
            }
            FAdd | FSub | FMul | FMulLegacy | FNeg | FAbs | FLt | FLe | FEq | FNe | IsNan | Saturate | HalfToFloat
            | PackHalf | FToUSat | FToSSat => self.float(op, args),
            Low | High => self.b.matching::<2>(args[0], Join).map(|halves| halves[usize::from(op == High)]),
            Join => self
                .b
                .matching(args[0], Low)
                .filter(|&whole| Some(whole) == self.b.matching(args[1], High))
                .map(|[whole]| whole),
            SubgroupAny | SubgroupShuffle => self.b.constant(args[0]).map(|_| args[0]),
            Extract(_) => (self.b.matching(args[0], SubgroupBallot) == Some([Value::FALSE])).then_some(Value::ZERO),
            Vector => self.whole_vector(ty, args),
            LoadConstant(memory, _) if ty == Type::I32 => {
                let MemoryDecl::Constant(table) = &self.b.interface.memories[memory] else { return None };
                let word = table.get(self.word(args[1])? as usize).copied().unwrap_or(0);
                Some(self.b.literal(word))
            }
            Discard => (self.b.op_of(self.b.matching::<1>(args[0], Not)?[0]) == IsLive).then_some(Value::NONE),
            _ if op.is_guarded() => self.under_guard(args).map(|simpler| self.emit(op, ty, &simpler)),
            _ => None,
        }
    }

    /// A quick test for the sums and products of addresses, whose operands are in order.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn has_no_integer_rule(&self, op: Op, a: Value, b: Value) -> bool {
        match (self.b.op_of(a).kind(), self.b.op_of(b)) {
            (Kind::LaneId, _) | (_, Op::LaneId | Op::Const(0)) => false,
            (first, Op::Const(_)) => op == Op::IAdd && first != Kind::IAdd,
            _ => true,
        }
    }

    /// A vector built from the components of another, in order.
    fn whole_vector(&self, ty: Type, args: &[Value]) -> Option<Value> {
        let [whole] = self.b.matching(args[0], Op::Extract(0))?;
        let in_order = (1..ty.components()).all(|at| self.b.matching(args[at], Op::Extract(at as u8)) == Some([whole]));
        (in_order && self.b.ty(whole).same_shape(ty)).then_some(whole)
    }
}

/// Float operations are left out: which NaN they pass on may depend on the order.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn commutes(op: Op) -> bool {
    use Kind::*;
    const COMMUTING: Kinds =
        Kinds::NONE.and(&[And, Or, Xor, IAdd, IMul, UMulHigh, SMulHigh, UMin, UMax, SMin, SMax, IEq, INe, FEq, FNe]);
    COMMUTING.has(op.kind())
}
