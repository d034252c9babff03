//! The hardware registers. Only MODE can be written: it starts as RSRC1 says, and compilers change it around a
//! division.
//!
//! The lifter nearly always knows MODE's bits. A bit is unknown after a write of a run-time value, or where paths
//! that disagree on it meet. An instruction that depends on such a bit tests it at run time.

use super::{Lifter, WAVE_SIZE};
use crate::error::Result;
use crate::front::kit::float::{Float, FloatMode, Kept};
use crate::gcn::isa::{Family, HardwareField, Info, Instruction, Opcode, Salu, Source, Type, Valu};
use crate::gcn::registers::Program;
use crate::gcn::scalar::ScalarUnit;
use crate::ir::{Builder, Denormals, Op, Rounding, Value};
use crate::{Feature, Stage, Target};

/// The fields for singles. Those for doubles and halves lie two bits above them.
const ROUNDING: u32 = 3;
const DENORMALS: u32 = 3 << 4;
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
const VSKIP: u32 = HardwareField::VSKIP;

const STATUS: u32 = 2;
const HW_ID: u32 = 4;
const GPR_ALLOC: u32 = 5;
const LDS_ALLOC: u32 = 6;
const IB_STS: u32 = 7;
/// The fields of HW_ID that tell a wave, or its workgroup, from the others on its compute unit.
const WAVE_AND_GROUP: u32 = 0xf_000f;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mode {
    /// The unknown bits are clear here.
    bits: u32,
    unknown: u32,
    /// The fields for singles in which they behave just as the IR's do in this program.
    native: u32,
    pub host_has_doubles: bool,
}

/// How far above those for singles the fields for a type lie.
fn field_shift(ty: Type) -> u32 {
    if ty == Type::F32 { 0 } else { 2 }
}

impl Mode {
    pub fn new(settings: &Program, target: &Target) -> Self {
        let native = if settings.float_mode & DENORMALS == 0 { 0 } else { DENORMALS };
        Self { bits: Self::initial_bits(settings), unknown: 0, native, host_has_doubles: target.has(Feature::Float64) }
    }

    /// The mode in which a further program of the same host shader starts.
    pub fn restarted(self, settings: &Program) -> Self {
        Self { bits: Self::initial_bits(settings), unknown: 0, ..self }
    }

    fn initial_bits(settings: &Program) -> u32 {
        settings.float_mode | (u32::from(settings.dx10_clamp) * DX10_CLAMP + u32::from(settings.ieee_mode) * IEEE)
    }

    /// This mode with the bits of `mask` known to be those of `bits`.
    pub fn with(self, mask: u32, bits: u32) -> Self {
        Self { bits: self.bits & !mask | bits & mask, unknown: self.unknown & !mask, ..self }
    }

    fn forgetting(self, mask: u32) -> Self {
        Self { bits: self.bits & !mask, unknown: self.unknown | mask, ..self }
    }

    /// Whether a clamp turns NaN into 0.
    pub fn dx10_clamp(self) -> bool {
        self.bits & DX10_CLAMP != 0
    }

    /// Whether minimum and maximum pass signalling NaNs on, and `omod` does nothing.
    pub fn ieee(self) -> bool {
        self.bits & IEEE != 0
    }

    pub fn may_skip_vector_instructions(self) -> bool {
        (self.bits | self.unknown) & VSKIP != 0
    }

    pub fn rounding(self, ty: Type) -> Rounding {
        let field = self.bits >> field_shift(ty) & ROUNDING;
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero][field as usize]
    }

    pub fn denormals(self, ty: Type) -> Kept {
        let field = self.bits >> field_shift(ty) >> DENORMALS.trailing_zeros();
        Kept { sources: field & 1 != 0, results: field & 2 != 0 }
    }

    /// A builder for operands of a type. Halves are worked on as singles, whose results are rounded afterwards.
    #[inline(always)]
    pub fn float(self, b: &mut Builder, ty: Type) -> Float<'_> {
        let (denormals, rounding) = (self.denormals(ty), self.rounding(ty));
        let mode = FloatMode { double: ty == Type::F64, denormals, rounding, host_has_doubles: self.host_has_doubles };
        let mut float = Float::new(b, mode);
        float.is_emulated &= matches!(ty, Type::F32 | Type::F64);
        float
    }

    /// The mode for the singles of the whole program. The vector ALU makes up any difference.
    pub fn program_denormals(self) -> Denormals {
        if self.native == 0 { Denormals::Flush } else { Denormals::Preserve }
    }

    /// Whether vector instructions are known to run, with singles that behave just as the IR's do.
    #[inline(always)]
    pub fn is_native(self) -> bool {
        (self.bits ^ self.native) & (ROUNDING | DENORMALS | VSKIP) | self.unknown == 0
    }

    /// The mode for singles that stand in for halves, and so must not follow the guest's fields for singles.
    pub fn with_native_singles(self) -> Self {
        self.with(ROUNDING | DENORMALS, self.native)
    }

    /// The unknown bits that can change an instruction's result.
    pub fn unknown_bits_for(self, info: &Info, valu: &Valu) -> u32 {
        if self.unknown == 0 {
            return 0;
        }
        let fields = |types: &[Type], fields: u32| {
            types.iter().filter(|ty| ty.is_float()).fold(0, |bits, &ty| bits | fields << field_shift(ty))
        };
        let of_results = ROUNDING | DENORMALS;
        let mut bits = fields(info.sources, DENORMALS) | fields(info.results, of_results);
        if info.family == Family::Mixed {
            bits |= fields(&[Type::F32, Type::Half], of_results);
        }
        if fields(info.results, ROUNDING) != 0 {
            bits |= IEEE | if valu.clamp { DX10_CLAMP } else { 0 };
        }
        self.unknown & bits
    }
}

impl Lifter<'_> {
    /// Begins a block. `entry` is what the paths into it have agreed on so far.
    pub(super) fn begin_in_mode(&mut self, entry: &mut Option<Mode>, heads_loop: bool) {
        let unsettled = if heads_loop { self.known.unsettled_mode } else { 0 };
        self.mode = entry.unwrap_or(self.mode).forgetting(unsettled);
        *entry = Some(self.mode);
    }

    /// Notes a path into a block. If that block `is_lifted` in a mode that this path breaks, lifting must start again.
    pub(super) fn leave_in_mode(&mut self, entry: &mut Option<Mode>, is_lifted: bool) {
        let entry = entry.get_or_insert(self.mode);
        let in_doubt = (entry.bits ^ self.mode.bits | self.mode.unknown) & !entry.unknown;
        if is_lifted {
            self.learnt.unsettled_mode |= in_doubt;
        } else {
            *entry = entry.forgetting(in_doubt);
        }
    }

    fn mode_register(&mut self) -> Value {
        let changes = self.b.read(self.state.mode_changes);
        self.with(Op::Xor, changes, Mode::new(&self.settings, self.target).bits)
    }

    /// Whether a bit of MODE is set.
    pub(super) fn mode_has(&mut self, bit: u32) -> Value {
        let bits = self.mode_field(bit);
        self.b.op(Op::INe, (bits, 0))
    }

    /// The bits of `mask`, in their places.
    fn mode_field(&mut self, mask: u32) -> Value {
        let register =
            if self.mode.unknown & mask == 0 { self.b.literal(self.mode.bits) } else { self.mode_register() };
        self.b.op(Op::And, (register, mask))
    }

    fn set_mode_field(&mut self, mask: u32, bits: Value) {
        let (old, bits) = (self.mode_field(!mask), self.b.op(Op::And, (bits, mask)));
        let register = self.apply(Op::Or, [old, bits]);
        let changes = self.with(Op::Xor, register, Mode::new(&self.settings, self.target).bits);
        self.b.write(self.state.mode_changes, changes);
        self.mode = self.b.constant(bits).map_or(self.mode.forgetting(mask), |bits| self.mode.with(mask, bits as u32));
    }

    pub(super) fn lift_set_vskip(&mut self, salu: &Salu) {
        let [word, place] = salu.src.map(|source| self.read(source));
        let place = self.b.op(Op::And, (place, 31));
        let bit = if word == Value::ZERO { word } else { self.b.op(Op::UShr, (word, place)) };
        let bits = self.b.op(Op::Shl, (bit, VSKIP.ilog2()));
        self.set_mode_field(VSKIP, bits);
    }

    /// Lifts a vector instruction that VSKIP may turn off. A branch is needed, not just a mask, since the
    /// instruction may write scalar registers too.
    pub(super) fn unless_skipped(&mut self, lift: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (is_skipped, mode) = (self.mode_has(VSKIP), self.mode);
        let (issued, after) = (self.b.new_block(), self.b.new_block());
        self.flush();
        self.b.branch(is_skipped, after, issued);
        self.b.begin(issued);
        self.mode = mode.with(VSKIP, 0);
        lift(self)?;
        self.mode = mode;
        self.flush();
        self.b.jump(after);
        self.b.begin(after);
        Ok(())
    }

    /// `s_getreg_b32`, `s_setreg_b32` and `s_setreg_imm32_b32`.
    pub(super) fn lift_hardware_register(&mut self, instruction: &Instruction, salu: &Salu) -> Result<()> {
        let HardwareField { register, low, mask } = HardwareField::new(salu.simm16);
        match (instruction.opcode, register) {
            (Opcode::SGetregB32, _) => {
                let bits = self.read_hardware_register(register, mask).ok_or_else(|| {
                    instruction.unsupported("the host cannot tell where a wave runs, nor what exceptions it has had")
                })?;
                let bits = self.with(Op::UShr, bits, low);
                self.set_sgpr(salu.dst.first, bits);
            }
            (_, HardwareField::MODE) => {
                let bits = self.read(salu.src[0]);
                let bits = self.with(Op::Shl, bits, low);
                self.set_mode_field(mask, bits);
            }
            _ => return Err(instruction.unsupported("only the trap handler has use for writing any register but MODE")),
        }
        Ok(())
    }

    /// The bits of `mask`, in their places, for a wave that has its registers and LDS to itself.
    fn read_hardware_register(&mut self, register: u32, mask: u32) -> Option<Value> {
        const ALL_SGPRS: u32 = 12;
        let word = match register {
            HardwareField::MODE => return Some(self.mode_field(mask)),
            STATUS => {
                let is_in_group = self.stage == Stage::Compute && self.b.interface.workgroup_len() > WAVE_SIZE;
                let valid = self.b.literal(1 << 16 | u32::from(is_in_group) << 11);
                let flags = [(Source::Scc, 0), (Source::ExecZero, 9), (Source::VccZero, 10)];
                flags.into_iter().filter(|(_, place)| mask >> place & 1 != 0).fold(valid, |word, (source, place)| {
                    let flag = self.read(source);
                    self.b.op(Op::BitInsert, (word, flag, place, 1))
                })
            }
            GPR_ALLOC => self.b.literal(ALL_SGPRS << 24 | (self.settings.vgprs / 4 - 1) << 8),
            LDS_ALLOC => {
                let units = if self.stage == Stage::Vertex { 0 } else { self.lds_bytes() / 256 };
                self.b.literal(units << 12)
            }
            // All waves may as well run on the first compute unit.
            HW_ID if mask & WAVE_AND_GROUP == 0 => Value::ZERO,
            // No access is ever outstanding.
            IB_STS => Value::ZERO,
            _ => return None,
        };
        Some(self.b.op(Op::And, (word, mask)))
    }
}
