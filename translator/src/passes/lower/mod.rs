//! Replaces what Vulkan or the device does not have by what it has, and makes range checks explicit.

mod arithmetic;
mod arrays;
mod atomics;
mod conversions;
pub mod fma;
mod images;
mod interval;
mod memory;
pub mod rounding;

pub use self::arithmetic::legacy_product;
use super::ranges::Ranges;
use super::simplify::{Simplifier, rebuild_simplifying};
use super::traffic::Traffic;
use super::waves::{lone_lane, quad_any_by_swaps};
use crate::ir::{Builder, Kind, Kinds, Memory, MemoryDecl, Op, Program, Type, Value};
use crate::{Stage, Target};

/// With `simplify`, it also simplifies the instructions that it keeps.
pub fn lower(program: &Program, target: &Target, traffic: &Traffic, simplify: bool) -> Program {
    let mut ranges = Ranges::default();
    let paired = &memory::paired_memories(program, target);
    let wanted = replaceable_kinds(target);
    let mut even_if_settled = wanted.clone();
    // The simplifier never settles the rare bit fields that are replaced.
    even_if_settled.set(&[Kind::UBfe, Kind::SBfe], false);
    let mut lowered = rebuild_simplifying(
        program,
        |op| even_if_settled.has(op.kind()),
        #[cfg_attr(not(debug_assertions), inline(always))]
        |b, op, ty, args| {
            let replace = || {
                Lowerer { b, ranges: &mut ranges, target, traffic, paired }
                    .simplified_replacement(op, ty, args, simplify)
            };
            match wanted.has(op.kind()).then(replace).flatten() {
                None if simplify => Simplifier::new(b, &mut ranges).simpler(op, ty, args),
                replacement => replacement,
            }
        },
    );
    lowered.interface.wave_size = None;
    lowered
}

/// It must have every operation that [`Lowerer::replacement`] replaces.
fn replaceable_kinds(target: &Target) -> Kinds {
    use Kind::*;
    let mut kinds = const {
        Kinds::LATE
            .and(&[Fma, UBfe, SBfe, SubgroupBarrier, Fence])
            .and(&[Load, LoadConstant, Store, StoreNarrow, Atomic, BufferWords])
            .and(&[Sample, Gather, QueryLod, Fetch, ImageLoad, ImageStore, ImageAtomic])
            .and(&[ImageSize, ImageLevels, ImageSamples])
    };
    kinds.set(&[FAdd, FSub, FMul, MulAdd], !target.quirks().adds_zero);
    kinds.set(&[FMin, FMax], !target.quirks().orders_zeros);
    let named = [TruncToHalf, RoundToHalf, FMulLegacy, FToUSat, FToSSat, FlushDenormal, SubgroupQuadAny];
    kinds.set(&named, !target.names_quirks);
    kinds
}

struct Lowerer<'a> {
    b: &'a mut Builder,
    ranges: &'a mut Ranges,
    target: &'a Target,
    traffic: &'a Traffic,
    paired: &'a [Memory],
}

impl Lowerer<'_> {
    #[inline(never)]
    fn simplified_replacement(&mut self, op: Op, ty: Type, args: &[Value], simplify: bool) -> Option<Value> {
        if simplify
            && matches!(op, Op::FToUSat | Op::FToSSat)
            && let Some(whole) = self.b.matching::<1>(args[0], Op::Trunc)
        {
            return self.replacement(op, ty, &whole);
        }
        let simpler = (simplify && op.is_guarded()).then(|| self.simplifier().under_guard(args)).flatten();
        self.replacement(op, ty, simpler.as_deref().unwrap_or(args))
    }

    /// `None` if the device has the instruction as it is.
    fn replacement(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        Some(match op {
            Op::Reciprocal => fma::reciprocal(self.b, self.target, args[0]),
            Op::Relocate => self.simplifier().op(Op::IAdd, (args[0], args[1])),
            Op::Advance => {
                let sum = self.simplifier().op(Op::IAdd, (args[0], args[1]));
                self.simplifier().op(Op::UMax, (sum, args[0]))
            }
            Op::SubgroupQuadAny => quad_any_by_swaps(self.b, args[0]),
            Op::SubgroupBarrier if self.target.quirks().lockstep_subgroups => self.b.op(Op::SubgroupFence, []),
            Op::Fence if self.target.quirks().fences_wait && self.b.interface.stage == Stage::Compute => {
                self.b.op(Op::SubgroupFence, [])
            }
            Op::FAdd | Op::FSub | Op::MulAdd if !self.target.quirks().adds_zero => {
                arithmetic::sum_with_zero(self.b, op, args)?
            }
            Op::FMul | Op::Fma if !self.target.quirks().adds_zero && arithmetic::has_zero_factor(self.b, args) => {
                let args = arithmetic::with_factors_negated(self.b, args);
                self.replacement(op, ty, &args).unwrap_or_else(|| self.b.emit(op, ty, &args))
            }
            Op::SumToOdd
                if !self.target.quirks().adds_zero && args.iter().any(|&it| self.b.constant(it) == Some(0)) =>
            {
                arithmetic::sum_with_zero(self.b, Op::FAdd, args)?
            }
            Op::Fma if !self.target.quirks().adds_zero && self.b.constant(args[2]) == Some(0) => {
                let product = self.b.op(Op::FMul, (args[0], args[1]));
                arithmetic::product_plus_zero(self.b, product, [args[0], args[1]])
            }
            Op::FMin | Op::FMax if self.b.interface.orders_zeros && !self.target.quirks().orders_zeros => {
                arithmetic::with_ordered_zeros(self.b, op, args[0], args[1])?
            }
            Op::UBfe | Op::SBfe if self.b.constant(args[1]).is_none() => arithmetic::field_by_shifts(self.b, op, args),
            Op::FToUSat | Op::FToSSat | Op::TruncToHalf => conversions::by_device(self.b, self.target, op, args[0])
                .or_else(|| arithmetic::lower(self.b, op, args))?,
            Op::Fma if !self.target.fuses(ty) => fma::fused(self.b, self.target, [args[0], args[1], args[2]]),
            // A known word of a table is a constant.
            Op::LoadConstant(memory, _)
                if matches!(self.b.interface.memories[memory], MemoryDecl::Constant(_))
                    && ty == Type::I32
                    && self.b.constant(args[1]).is_some() =>
            {
                self.simplifier().emit(op, ty, args)
            }
            _ if op.signature().late => arithmetic::lower(self.b, op, args).or_else(|| lone_lane(self.b, op, args))?,
            _ if op.memory().is_some() || op.image().is_some() => self.resource_access(op, ty, args),
            _ => return None,
        })
    }

    /// A builder for addresses and checks, which are often constant or repeated.
    fn simplifier(&mut self) -> Simplifier<'_> {
        Simplifier::new(self.b, self.ranges)
    }
}
