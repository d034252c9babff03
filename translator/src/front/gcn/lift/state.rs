//! The guest's registers, as variables of the IR.
//!
//! An even pair of scalar registers is both two numbers and a lane mask. Writing one view makes the
//! other stale, and it is brought up to date when it is read or the block ends. So either view is
//! always exact.
//!
//! A vector write waits until EXEC changes or the block ends before it is merged with the old value.
//! Until then only active lanes can tell the difference, and they take the new value as it is.
//!
//! Few of these conversions and merges are ever read, so they are [deferred](Deferred).

use rustc_hash::FxHashMap;

use super::Lifter;
use super::relative::{File, Moves};
use crate::gcn::isa::{Sgprs, Source};
use crate::gcn::scalar::{ScalarUnit, Scc};
use crate::ir::{Deferred, Handle, Op, SsaBuilder, Type, Value, Variable};

const VGPRS: usize = 256;
const PAIRS: usize = Sgprs::COUNT / 2;
const EXEC: u8 = Sgprs::EXEC.first / 2;

/// One bit for each pair of scalar registers.
pub(super) type Pairs = u64;

pub(super) struct State {
    /// The first of the SGPRs, which are followed by the VGPRs, the masks and SCC.
    first: Variable,
    stale_numbers: Pairs,
    /// One bit for each register that its pair's mask does not show yet.
    stale_masks: u128,
    /// Likewise, the pairs whose masks are not kept from block to block, as no instruction should want them.
    unkept_masks: u128,
    /// The pairs that were last written as masks, on some path.
    pub masks: Pairs,
    /// SCC, if this block has set it.
    scc: Option<Scc<Value>>,
    /// A pair's mask that is not yet computed, as most carries never are.
    carry: Option<Carry>,
    /// What the active lanes have written to each VGPR, or `NONE`.
    unmerged: [Value; VGPRS],
    written: Vec<u8>,
    /// What `v_writelane_b32` last put in a register's lane.
    spills: FxHashMap<(u8, u8), Variable>,
    /// The bits in which MODE differs from its value at the start.
    pub mode_changes: Variable,
    /// For the SGPRs and the VGPRs.
    pub moves: [Moves; 2],
    /// Whether any registers live in an array too.
    pub has_arrays: bool,
}

#[derive(Clone, Copy)]
struct Carry {
    pair: u8,
    exec: Value,
    /// A lane's bit is set if the first is below the second.
    compared: [Value; 2],
}

impl State {
    /// `kept` are the pairs whose masks are worth keeping from block to block.
    pub fn new(b: &mut SsaBuilder, kept: Pairs) -> Self {
        let first = b.variables(Type::I32, Sgprs::COUNT + VGPRS);
        b.variables(Type::Bool, PAIRS + 1);
        let kept = kept | 1 << EXEC | 1 << (Sgprs::VCC.first / 2);
        let unkept_masks = std::iter::successors(Some(kept), |rest| Some(rest & rest.wrapping_sub(1)))
            .take_while(|&rest| rest != 0)
            .fold(u128::MAX, |unkept, rest| unkept & !(3 << (2 * rest.trailing_zeros())));
        Self {
            first,
            stale_numbers: 0,
            stale_masks: unkept_masks,
            unkept_masks,
            masks: 0,
            scc: None,
            carry: None,
            unmerged: [Value::NONE; VGPRS],
            written: Vec::with_capacity(VGPRS),
            spills: FxHashMap::default(),
            mode_changes: b.variable(Type::I32),
            moves: [Moves::NONE; 2],
            has_arrays: false,
        }
    }

    fn stale_halves(&self, pair: u8) -> u8 {
        (self.stale_masks >> (2 * pair)) as u8 & 3
    }

    #[inline(always)]
    fn register(&self, file: File, register: u8) -> Variable {
        let before = if file == File::Scalar { 0 } else { Sgprs::COUNT };
        Variable::new(self.first.index() + before + usize::from(register))
    }

    fn mask(&self, pair: u8) -> Variable {
        Variable::new(self.first.index() + Sgprs::COUNT + VGPRS + usize::from(pair))
    }

    fn scc(&self) -> Variable {
        self.mask(PAIRS as u8)
    }
}

impl ScalarUnit for Lifter<'_> {
    type Word = Value;

    fn constant(&mut self, bits: u32) -> Value {
        self.b.literal(bits)
    }

    fn apply<const N: usize>(&mut self, op: Op, args: [Value; N]) -> Value {
        match (op, args.as_slice()) {
            (Op::Any | Op::QuadAny, &[mask @ (Value::TRUE | Value::FALSE)]) => mask,
            // A quad has a covered pixel, or it would not run.
            (Op::QuadAny, &[mask]) if self.b.op_of(mask) == Op::IsLive => self.b.op(Op::LaneExists, []),
            (Op::IAdd | Op::Or | Op::Xor, &[Value::ZERO, other] | &[other, Value::ZERO]) => other,
            (Op::Shl | Op::UShr | Op::SShr | Op::ISub, &[other, Value::ZERO]) => other,
            _ => self.b.op(op, args),
        }
    }

    fn read(&mut self, source: Source) -> Value {
        Lifter::read(self, source)
    }

    fn set_sgpr(&mut self, register: u8, word: Value) {
        Lifter::set_sgpr(self, register, word);
    }

    fn scc(&mut self) -> Value {
        let Some(scc) = self.state.scc else { return self.b.read(self.state.scc()) };
        let value = self.resolve(scc);
        self.state.scc = Some(Scc::Known(value));
        value
    }

    fn set_scc(&mut self, scc: Scc<Value>) {
        self.state.scc = Some(scc);
    }
}

impl Lifter<'_> {
    /// A register as it was last written, without the masks and vector writes that are still waiting.
    #[inline(always)]
    fn stored(&mut self, file: File, register: u8) -> Value {
        if self.state.has_arrays
            && let Some(word) = self.load_register(file, register)
        {
            return word;
        }
        self.b.read(self.state.register(file, register))
    }

    #[inline(always)]
    fn stored_deferred(&mut self, file: File, register: u8) -> Deferred {
        if self.state.has_arrays
            && let Some(word) = self.load_register(file, register)
        {
            return word.into();
        }
        self.b.read_deferred(self.state.register(file, register))
    }

    #[inline(always)]
    fn set_stored(&mut self, file: File, register: u8, word: impl Into<Deferred>) {
        let variable = self.state.register(file, register);
        self.b.write(variable, word);
        if self.state.has_arrays {
            let word = self.b.read(variable);
            self.store_register(file, register, word);
        }
    }

    /// A 32-bit source, or the low half of a wider one.
    pub(super) fn read(&mut self, source: Source) -> Value {
        let condition = match source {
            Source::None => return Value::ZERO,
            Source::Sgprs(sgprs) => return self.sgpr(sgprs.first),
            Source::Vgprs(vgprs) => return self.vgpr(vgprs.first),
            Source::Constant(bits) => return self.b.literal(bits as u32),
            Source::LdsDirect => return self.lds_direct(),
            Source::Scc => self.scc(),
            Source::VccZero | Source::ExecZero => {
                let any = self.any_bit(if source == Source::VccZero { Sgprs::VCC } else { Sgprs::EXEC });
                self.b.op(Op::Not, any)
            }
        };
        self.as_number(condition)
    }

    /// The low and the high half of a 64-bit source.
    pub(super) fn read_pair(&mut self, source: Source) -> [Value; 2] {
        match source {
            Source::Vgprs(vgprs) if vgprs.count > 1 => [self.vgpr(vgprs.first), self.vgpr(vgprs.first + 1)],
            _ => [self.read(source), self.read_high(source)],
        }
    }

    /// This lane's bit of a 64-bit source.
    pub(super) fn read_mask(&mut self, source: Source) -> Value {
        match source {
            Source::Sgprs(sgprs) => self.mask(sgprs.first / 2),
            _ => {
                let halves = self.read_pair(source);
                self.lane_bit(halves)
            }
        }
    }

    #[inline]
    pub(super) fn exec(&mut self) -> Value {
        self.mask(EXEC)
    }

    /// Whether a pair is not zero.
    pub(super) fn any_bit(&mut self, pair: Sgprs) -> Value {
        if self.holds_mask(Source::Sgprs(pair)) {
            let mask = self.mask(pair.first / 2);
            return self.apply(Op::Any, [mask]);
        }
        let halves = self.read_pair(Source::Sgprs(pair));
        let either = self.apply(Op::Or, halves);
        self.b.op(Op::INe, (either, 0))
    }

    /// Whether a source is best read as a mask.
    pub(super) fn holds_mask(&self, source: Source) -> bool {
        matches!(source, Source::Sgprs(sgprs) if self.state.masks >> (sgprs.first / 2) & 1 != 0)
    }

    /// Whether a source can be read as a mask with no conversion.
    pub(super) fn has_mask_view(&mut self, source: Source) -> bool {
        match source {
            Source::Sgprs(sgprs) if self.state.stale_halves(sgprs.first / 2) == 0 => true,
            _ => {
                let halves = self.read_pair(source);
                self.plain_mask(halves).is_some()
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn mask(&mut self, pair: u8) -> Value {
        if self.state.stale_halves(pair) != 0 {
            self.refresh_mask(pair);
        }
        let variable = self.mask_view(pair);
        self.b.read(variable)
    }

    /// What holds the mask that a pair was last given, though its numbers may be newer.
    #[inline]
    fn mask_view(&mut self, pair: u8) -> Variable {
        if self.state.carry.is_some_and(|carry| carry.pair == pair) {
            self.write_carry();
        }
        self.state.mask(pair)
    }

    #[inline(never)]
    fn write_carry(&mut self) {
        let Some(Carry { pair, exec, compared }) = self.state.carry.take() else { return };
        let carries = self.b.defer(Op::ULt, compared.map(Deferred::from));
        let mask = if exec == Value::TRUE { carries } else { self.b.defer(Op::And, [exec.into(), carries]) };
        self.b.write(self.state.mask(pair), mask);
    }

    /// Sets a pair other than EXEC to the active lanes in which the first of `compared` is below the second.
    #[inline]
    pub(super) fn set_carry(&mut self, registers: Sgprs, compared: [Value; 2]) {
        let (pair, exec) = (registers.first / 2, self.exec());
        if self.state.carry.is_none_or(|carry| carry.pair != pair) {
            self.write_carry();
            self.set_mask(registers, Value::FALSE);
        }
        self.state.carry = Some(Carry { pair, exec, compared });
    }

    /// As [`Self::refresh_mask`], for a mask that no instruction has asked for yet.
    fn defer_mask(&mut self, pair: u8) {
        let stale = self.state.stale_halves(pair);
        let halves = [0, 1].map(|half| self.stored_deferred(File::Scalar, 2 * pair + half));
        let is_opaque =
            |half: Deferred| half.built().is_none_or(|it| !matches!(self.b.op_of(it), Op::Const(_) | Op::Ballot(_)));
        let mask = match stale {
            3 if halves.into_iter().any(is_opaque) => self.b.defer(Op::LaneBit, halves),
            1 | 2 if is_opaque(halves[usize::from(stale - 1)]) => {
                let (word, all) = (halves[usize::from(stale - 1)], self.b.literal(u32::MAX));
                let lanes = if stale == 1 { [all, Value::ZERO] } else { [Value::ZERO, all] };
                let (in_half, new) =
                    (self.b.defer(Op::LaneBit, lanes.map(Deferred::from)), self.b.defer(Op::LaneBit, [word; 2]));
                let old = self.b.read_deferred(self.state.mask(pair));
                self.b.defer(Op::Select, [in_half, new, old])
            }
            _ => return self.refresh_mask(pair),
        };
        self.add_mask_view(2 * pair, mask);
    }

    #[inline(never)]
    fn refresh_mask(&mut self, pair: u8) {
        let halves = [0, 1].map(|half| self.stored(File::Scalar, 2 * pair + half));
        let mask = match (self.plain_mask(halves), self.state.stale_halves(pair)) {
            (Some(mask), _) => mask,
            // The other half may be what is left of a mask, and reading it as a number would need a ballot.
            (None, stale @ (1 | 2)) if halves.iter().any(|&half| self.b.constant(half).is_none()) => {
                let (word, lanes) = if stale == 1 { (halves[0], (-1, 0)) } else { (halves[1], (0, -1)) };
                let (in_half, new) = (self.b.op(Op::LaneBit, lanes), self.b.op(Op::LaneBit, [word, word]));
                let old = self.b.read(self.state.mask(pair));
                self.b.op(Op::Select, [in_half, new, old])
            }
            _ => self.b.op(Op::LaneBit, halves),
        };
        self.add_mask_view(2 * pair, mask);
    }

    /// Gives a pair that was just written as numbers the mask that they stand for.
    pub(super) fn add_mask_view(&mut self, first: u8, mask: impl Into<Deferred>) {
        self.state.carry.take_if(|carry| carry.pair == first / 2);
        self.b.write(self.state.mask(first / 2), mask);
        self.state.stale_masks &= !(3 << first);
    }

    fn lane_bit(&mut self, halves: [Value; 2]) -> Value {
        self.plain_mask(halves).unwrap_or_else(|| self.b.op(Op::LaneBit, halves))
    }

    /// The mask of two numbers that are all zeros, all ones, or the halves of a known mask.
    fn plain_mask(&self, halves: [Value; 2]) -> Option<Value> {
        match halves.map(|half| self.b.op_of(half)) {
            [Op::Const(0), Op::Const(0)] => Some(Value::FALSE),
            [Op::Const(u32::MAX), Op::Const(u32::MAX)] => Some(Value::TRUE),
            [Op::Ballot(0), Op::Ballot(1)] => {
                let [low, high] = halves.map(|half| self.b.args(half)[0]);
                (low == high).then_some(low)
            }
            _ => None,
        }
    }

    fn refresh_numbers(&mut self, pair: u8) {
        self.state.stale_numbers &= !(1 << pair);
        let variable = self.mask_view(pair);
        let mask = self.b.read_deferred(variable);
        for half in 0..2 {
            let word = match mask.built() {
                Some(Value::FALSE) => Value::ZERO.into(),
                Some(Value::TRUE) => self.b.literal(u32::MAX).into(),
                _ => self.b.defer(Op::Ballot(half), [mask]),
            };
            self.set_stored(File::Scalar, 2 * pair + half, word);
        }
    }

    pub(super) fn sgpr(&mut self, register: u8) -> Value {
        if self.state.stale_numbers >> (register / 2) & 1 != 0 {
            self.refresh_numbers(register / 2);
        }
        self.stored(File::Scalar, register)
    }

    pub(super) fn set_sgpr(&mut self, register: u8, word: Value) {
        self.set_sgpr_deferred(register, word.into());
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn set_sgpr_deferred(&mut self, register: u8, word: Deferred) {
        let pair = register / 2;
        if pair == EXEC {
            self.merge_vgprs();
        }
        if self.state.stale_numbers >> pair & 1 != 0 {
            self.refresh_numbers(pair);
        }
        self.set_stored(File::Scalar, register, word);
        self.state.stale_masks |= 1 << register;
        self.state.masks &= !(1 << pair);
    }

    /// Sets all 64 bits of a pair, whatever EXEC is.
    pub(super) fn set_mask(&mut self, pair: Sgprs, mask: Value) {
        if pair == Sgprs::EXEC && !self.state.written.is_empty() && self.exec() != mask {
            self.merge_vgprs();
        }
        self.add_mask_view(pair.first, mask);
        self.state.stale_numbers |= 1 << (pair.first / 2);
        self.state.masks |= 1 << (pair.first / 2);
    }

    /// A VGPR, which is right only in the active lanes.
    #[inline(always)]
    pub(super) fn vgpr(&mut self, register: u8) -> Value {
        self.state.unmerged[usize::from(register)].present().unwrap_or_else(|| self.stored(File::Vector, register))
    }

    /// Writes a VGPR in the active lanes.
    #[inline]
    pub(super) fn set_vgpr(&mut self, register: u8, value: Value) {
        if std::mem::replace(&mut self.state.unmerged[usize::from(register)], value) == Value::NONE {
            self.state.written.push(register);
        }
    }

    /// A VGPR that is right in every lane, for an instruction that looks across lanes.
    pub(super) fn vgpr_in_all_lanes(&mut self, register: u8) -> Value {
        let Some(new) = self.state.unmerged[usize::from(register)].present() else {
            return self.stored(File::Vector, register);
        };
        match self.exec() {
            Value::TRUE => new,
            exec => {
                let old = self.stored(File::Vector, register);
                self.b.op(Op::Select, [exec, new, old])
            }
        }
    }

    /// Writes a VGPR in every lane, whatever EXEC is.
    pub(super) fn set_vgpr_in_all_lanes(&mut self, register: u8, value: Value) {
        if std::mem::replace(&mut self.state.unmerged[usize::from(register)], Value::NONE) != Value::NONE {
            self.state.written.retain(|&written| written != register);
        }
        self.set_stored(File::Vector, register, value);
    }

    /// The variable that shadows one lane of a VGPR.
    pub(super) fn spill(&mut self, register: u8, lane: u8) -> Variable {
        *self.state.spills.entry((register, lane)).or_insert_with(|| self.b.variable(Type::I32))
    }

    fn merge_vgprs(&mut self) {
        if self.state.written.is_empty() {
            return;
        }
        let exec = self.exec();
        for index in 0..self.state.written.len() {
            let register = self.state.written[index];
            let mut merged = std::mem::replace(&mut self.state.unmerged[usize::from(register)], Value::NONE).into();
            if exec != Value::TRUE {
                let old = self.stored_deferred(File::Vector, register);
                merged = self.b.defer(Op::Select, [exec.into(), merged, old]);
            }
            self.set_stored(File::Vector, register, merged);
        }
        self.state.written.clear();
    }

    /// Writes whatever is still waiting to the registers of a file.
    #[inline(always)]
    pub(super) fn settle_registers(&mut self, file: File) {
        if file == File::Vector {
            return self.merge_vgprs();
        }
        while self.state.stale_numbers != 0 {
            self.refresh_numbers(self.state.stale_numbers.trailing_zeros() as u8);
        }
    }

    /// Notes that any plain SGPR from `first` up may have been written as a number.
    pub(super) fn forget_masks_from(&mut self, first: u8) {
        for register in first..Sgprs::GENERAL {
            self.state.stale_masks |= 1 << register;
            self.state.masks &= !(1 << (register / 2));
        }
    }

    /// Builds a loop that the guest's code does not have. `body` says whether the wave leaves it.
    pub(super) fn repeat_until(&mut self, body: impl FnOnce(&mut Self) -> Value) {
        let (head, after) = (self.b.new_block(), self.b.new_block());
        self.flush();
        self.b.jump(head);
        self.b.begin_open(head);
        let is_done = body(self);
        self.b.branch(is_done, after, head);
        self.b.begin(after);
    }

    /// Brings every variable up to date. It must be called before the IR's block is left.
    pub(super) fn flush(&mut self) {
        self.settle_registers(File::Vector);
        self.settle_registers(File::Scalar);
        while let stale @ 1.. = self.state.stale_masks & !self.state.unkept_masks {
            self.defer_mask(stale.trailing_zeros() as u8 / 2);
        }
        self.state.stale_masks = self.state.unkept_masks;
        if let Some(scc) = self.state.scc.take() {
            let value = self.defer_scc(scc);
            self.b.write(self.state.scc(), value);
        }
    }

    /// As [`ScalarUnit::resolve`].
    fn defer_scc(&mut self, scc: Scc<Value>) -> Deferred {
        let zero = Value::ZERO.into();
        match scc {
            Scc::Known(condition) | Scc::AnyLane(condition @ (Value::TRUE | Value::FALSE)) => condition.into(),
            Scc::NonZero(word) => self.b.defer(Op::INe, [word.into(), zero]),
            Scc::Below(a, b) => self.b.defer(Op::ULt, [a.into(), b.into()]),
            Scc::AnyLane(mask) => self.b.defer(Op::Any, [mask.into()]),
            Scc::Overflow(a, b, sum) => {
                let changed = [a, b].map(|addend| self.b.defer(Op::Xor, [addend.into(), sum.into()]));
                let both = self.b.defer(Op::And, changed);
                self.b.defer(Op::SLt, [both, zero])
            }
        }
    }
}
