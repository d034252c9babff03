//! One wave's registers, and the values that they have at launch.

use std::f64::consts::TAU;

use crate::float::{Float, Rounding, SINGLE};
use crate::{Dispatch, bits, decode, ones};

pub(crate) const VCC: u32 = 106;
pub(crate) const M0: u32 = 124;
pub(crate) const EXEC: u32 = 126;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    AtBarrier,
    Ended,
}

/// The MODE register.
#[derive(Clone, Copy)]
pub(crate) struct Mode(pub u32);

impl Mode {
    /// Halves share the fields of doubles.
    fn float_field(self, first: u32, float: Float) -> u32 {
        bits(self.0, first + if float == SINGLE { 0 } else { 2 }, 2)
    }

    pub fn rounding(self, float: Float) -> Rounding {
        [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::ToZero][self.float_field(0, float) as usize]
    }

    pub fn keeps_input_denormals(self, float: Float) -> bool {
        self.float_field(4, float) & 1 != 0
    }

    pub fn keeps_output_denormals(self, float: Float) -> bool {
        self.float_field(4, float) & 2 != 0
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        bits(self.0, 8, 1) != 0
    }

    pub fn is_ieee(self) -> bool {
        bits(self.0, 9, 1) != 0
    }

    pub fn skips_vector_instructions(self) -> bool {
        bits(self.0, 28, 1) != 0
    }
}

/// The bits of one of the operands 240 to 248. As a double, 1 / 2π is one step below the nearest.
pub(crate) fn inline_float(operand: u32, float: Float) -> u64 {
    let value = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, TAU.recip().next_down()][operand as usize - 240];
    float.round(value, Rounding::Nearest)
}

pub(crate) struct Wave {
    pub pc: u64,
    pub state: State,
    pub scc: bool,
    pub mode: Mode,
    /// The registers GPR_ALLOC and LDS_ALLOC. Each wave has its own storage, so their bases are 0.
    pub allocations: [u32; 2],
    pub is_in_group: bool,
    /// By operand number, so VCC, M0 and EXEC are among them.
    sgprs: [u32; 128],
    vgprs: Vec<[u32; 64]>,
}

impl Wave {
    /// The waves of the workgroup that is number `group` in the dispatch.
    pub fn launch(dispatch: &Dispatch, group: u32) -> Vec<Self> {
        let coordinates = |index: u32, [x, y, _]: [u32; 3]| [index % x, index / x % y, index / x / y];
        let Dispatch { rsrc1, rsrc2, .. } = *dispatch;
        let threads: u32 = dispatch.threads.iter().product();
        let count = threads.div_ceil(64);
        let launch = |index: u32| {
            let mut wave = Self {
                pc: dispatch.address,
                state: State::Running,
                scc: false,
                mode: Mode(bits(rsrc1, 12, 8) | bits(rsrc1, 21, 1) << 8 | bits(rsrc1, 23, 1) << 9),
                allocations: [bits(rsrc1, 0, 6) << 8 | bits(rsrc1, 6, 4) << 24, bits(rsrc2, 15, 9) << 13],
                is_in_group: count > 1,
                sgprs: [0; 128],
                vgprs: vec![[0; 64]; 256],
            };
            let [x, y, z] = coordinates(group, dispatch.groups);
            let size = u32::from(index == 0) << 31 | index << 6 | count;
            let scratch = (group * count + index) * bits(dispatch.tmpring_size, 12, 13) * 1024;
            let user = dispatch.user_data.iter().copied().chain(std::iter::repeat(0)).take(bits(rsrc2, 1, 5) as usize);
            let system = [(7, x), (8, y), (9, z), (10, size), (0, scratch)];
            let system = system.into_iter().filter(|&(bit, _)| bits(rsrc2, bit, 1) != 0).map(|(_, value)| value);
            for (register, value) in wave.sgprs.iter_mut().zip(user.chain(system)) {
                *register = value;
            }
            wave.set_sgprs(EXEC, 64, ones((threads - 64 * index).min(64)));
            for lane in wave.active_lanes() {
                let id = coordinates(64 * index + lane as u32, dispatch.threads);
                for (register, value) in (0..=bits(rsrc2, 11, 2)).zip(id) {
                    wave.set_vgprs(register, lane, 1, value.into());
                }
            }
            wave
        };
        (0..count).map(launch).collect()
    }

    pub fn sgpr(&self, number: u32) -> u32 {
        self.sgprs.get(number as usize).copied().unwrap_or(0)
    }

    pub fn sgpr_pair(&self, number: u32) -> u64 {
        u64::from(self.sgpr(number)) | u64::from(self.sgpr(number.wrapping_add(1))) << 32
    }

    /// Writes 32 or 64 bits.
    pub fn set_sgprs(&mut self, number: u32, width: u32, value: u64) {
        for (word, register) in self.sgprs.iter_mut().skip(number as usize).take(width as usize / 32).enumerate() {
            *register = (value >> (32 * word)) as u32;
        }
    }

    /// Reads up to four consecutive registers as one number.
    pub fn vgprs(&self, number: u32, lane: usize, count: u32) -> u128 {
        let registers = self.vgprs.iter().skip(number as usize).take(count as usize);
        registers.rev().fold(0, |value, register| value << 32 | u128::from(register[lane]))
    }

    pub fn vgpr(&self, number: u32, lane: usize) -> u32 {
        self.vgprs(number, lane, 1) as u32
    }

    pub fn set_vgprs(&mut self, number: u32, lane: usize, count: u32, value: u128) {
        for (word, register) in self.vgprs.iter_mut().skip(number as usize).take(count as usize).enumerate() {
            register[lane] = (value >> (32 * word)) as u32;
        }
    }

    pub fn exec(&self) -> u64 {
        self.sgpr_pair(EXEC)
    }

    pub fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let exec = self.exec();
        (0..64).filter(move |lane| exec >> lane & 1 != 0)
    }

    /// The value, 32 or 64 bits wide, of a source operand that is not a VGPR.
    pub fn scalar_source(&self, operand: u32, width: u32, literal: u32) -> u64 {
        let value = match operand {
            0..128 => self.sgpr_pair(operand),
            128..=192 => u64::from(operand - 128),
            193..=208 => (192 - i64::from(operand)) as u64,
            240..=248 => inline_float(operand, Float::of_width(width)),
            251 => u64::from(self.sgpr_pair(VCC) == 0),
            252 => u64::from(self.exec() == 0),
            253 => u64::from(self.scc),
            decode::LITERAL => u64::from(literal),
            _ => 0,
        };
        value & ones(width)
    }
}
