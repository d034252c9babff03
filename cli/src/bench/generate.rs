//! Seeded compute shaders of any length, for measuring translation.
//!
//! Every arithmetic result feeds a register that is stored at the end, so none is dead.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::capture::{Capture, Hex};
use crate::guests::gcn::{BoundShader, HardwareStage};
use crate::program::buffer_descriptor;

/// A shader's control flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// One block.
    Straight,
    /// A row of divergent `if`s, `if`-`else`s and loops.
    Branchy,
    /// Uniform `if`s and loops, each inside the last, with a divergent `if` at each level.
    Nested,
}

impl Shape {
    pub const ALL: [Self; 3] = [Self::Straight, Self::Branchy, Self::Nested];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The instructions of one level of a nested shader.
const LEVEL: usize = 50;
const LOOP_EVERY: usize = 4;

// Scalar registers and other source operands.
const CONSTANTS: u32 = 4;
const INPUT: u32 = 8;
const OUTPUT: u32 = 12;
const SAVED_EXEC: u32 = 16;
const UNIFORM: u32 = 18;
const TRIPS: u32 = 19;
const VCC: u32 = 106;
const EXEC: u32 = 126;
const ZERO: u32 = 128;
const LITERAL: u32 = 255;
const VGPR: u32 = 256;

// Vector registers: two banks of values, and three with one job each.
const OFFSET: u32 = 1;
const LOADED: u32 = 2;
const COUNTER: u32 = 3;
const BANK: u32 = 12;
const FLOATS: u32 = 4;
const INTEGERS: u32 = FLOATS + BANK;

// Opcodes, by encoding.
const S_ADD_U32: u32 = 0x00;
const S_AND_B64: u32 = 0x0f;
const S_ANDN2_B64: u32 = 0x15;
const S_MOV_B32: u32 = 0x03;
const S_MOV_B64: u32 = 0x04;
const S_AND_SAVEEXEC_B64: u32 = 0x24;
const S_CMP_LT_U32: u32 = 0x0a;
const S_ENDPGM: u32 = 0x01;
const S_CBRANCH_SCC1: u32 = 0x05;
const S_CBRANCH_EXECZ: u32 = 0x08;
const S_CBRANCH_EXECNZ: u32 = 0x09;
const S_WAITCNT: u32 = 0x0c;
const S_LOAD_DWORDX4: u32 = 0x02;
const S_BUFFER_LOAD_DWORD: u32 = 0x08;
const V_CNDMASK_B32: u32 = 0x00;
const V_ADD_F32: u32 = 0x03;
const V_SUB_F32: u32 = 0x04;
const V_MUL_F32: u32 = 0x08;
const V_MUL_U32_U24: u32 = 0x0b;
const V_MAX_F32: u32 = 0x10;
const V_LSHRREV_B32: u32 = 0x16;
const V_LSHLREV_B32: u32 = 0x1a;
const V_AND_B32: u32 = 0x1b;
const V_XOR_B32: u32 = 0x1d;
const V_MAC_F32: u32 = 0x1f;
const V_ADD_I32: u32 = 0x25;
const V_SUB_I32: u32 = 0x26;
const V_CMP_LT_F32: u32 = 0x01;
const V_CMP_LT_U32: u32 = 0xc1;
const BUFFER_LOAD_DWORD: u32 = 0x0c;
const BUFFER_STORE_DWORD: u32 = 0x1c;

/// A shader of about `instructions` instructions, as a capture that expects nothing, and its exact count.
pub fn shader(shape: Shape, instructions: usize, seed: u64) -> (Capture, usize) {
    let mut code = Code { words: Vec::new(), instructions: 0, random: fastrand::Rng::with_seed(seed) };
    code.prologue();
    let body_end = instructions.saturating_sub(2 * BANK as usize + 1);
    match shape {
        Shape::Straight => {}
        Shape::Branchy => code.branchy(body_end),
        Shape::Nested => code.nested(body_end),
    }
    code.arithmetic(body_end.saturating_sub(code.instructions));
    (0..2 * BANK).for_each(|n| code.mubuf(BUFFER_STORE_DWORD, FLOATS + n, OUTPUT, 4 * n));
    code.sopp(S_ENDPGM, 0);
    (capture(&code.words), code.instructions)
}

fn capture(code: &[u32]) -> Capture {
    const TABLE: u64 = 0x1000;
    const BUFFER_BYTES: usize = 0x4000;
    let (address, buffers) = (0x10_0000, [0x1_0000, 0x2_0000, 0x3_0000]);
    let mut capture = Capture { dispatch: Some([1; 3]), ..Default::default() };
    let table = buffers.map(|address| buffer_descriptor(address, 0, BUFFER_BYTES));
    capture.memory.map(TABLE, "table.bin", bytemuck::cast_slice(&table).into());
    capture.memory.map(address, "cs.bin", bytemuck::cast_slice(code).into());
    buffers.into_iter().for_each(|address| capture.memory.map(address, "", vec![0; BUFFER_BYTES]));
    let registers = [
        ("PGM_RSRC1", 0x2c_00c7),
        ("PGM_RSRC2", 2 << 1),
        ("NUM_THREAD_X", 64),
        ("NUM_THREAD_Y", 1),
        ("NUM_THREAD_Z", 1),
    ];
    let registers = BTreeMap::from(registers.map(|(name, value)| (format!("COMPUTE_{name}"), Hex(value))));
    let shader = BoundShader { address, user_data: vec![TABLE as u32, 0], registers };
    capture.gcn_mut().stages.insert(HardwareStage::Cs, shader);
    capture
}

struct Code {
    words: Vec<u32>,
    instructions: usize,
    random: fastrand::Rng,
}

/// What programs are made of.
impl Code {
    fn prologue(&mut self) {
        for (n, register) in (0..).zip([CONSTANTS, INPUT, OUTPUT]) {
            self.smrd(S_LOAD_DWORDX4, register, 0, 4 * n);
        }
        self.sop1(S_MOV_B32, TRIPS, ZERO);
        self.vop2(V_LSHLREV_B32, OFFSET, ZERO + 7, 0);
        self.sopp(S_WAITCNT, 0);
        (0..2 * BANK).for_each(|n| self.mubuf(BUFFER_LOAD_DWORD, FLOATS + n, INPUT, 4 * n));
        self.sopp(S_WAITCNT, 0);
    }

    fn branchy(&mut self, end: usize) {
        while self.instructions + LEVEL < end {
            match self.below(4) {
                0 => self.divergent_loop(),
                choice => self.divergent_if(choice == 1),
            }
            self.arithmetic(4);
        }
    }

    fn nested(&mut self, end: usize) {
        const CLOSING: usize = 10;
        let mut levels = Vec::new();
        while self.instructions + CLOSING * levels.len() + LEVEL < end {
            let (start, first) = (self.words.len(), self.instructions);
            self.divergent_if(false);
            self.arithmetic((first + LEVEL - CLOSING - 4).saturating_sub(self.instructions));
            self.load_uniform();
            self.sopc(S_CMP_LT_U32, UNIFORM, ZERO + 9);
            levels.push((start, self.branch_forward(S_CBRANCH_SCC1)));
        }
        for (depth, (start, skip)) in levels.into_iter().enumerate().rev() {
            self.land(skip);
            let first = self.instructions;
            if depth % LOOP_EVERY == 0 {
                self.sop2(S_ADD_U32, TRIPS, TRIPS, ZERO + 1);
                self.sopc(S_CMP_LT_U32, TRIPS, UNIFORM);
                self.branch_back(S_CBRANCH_SCC1, start);
            }
            self.arithmetic(first + CLOSING - self.instructions);
        }
    }

    fn divergent_if(&mut self, with_else: bool) {
        let (a, b) = self.two_of(FLOATS);
        self.vopc(V_CMP_LT_F32, VGPR + a, b);
        self.sop1(S_AND_SAVEEXEC_B64, SAVED_EXEC, VCC);
        self.masked_block();
        if with_else {
            self.sop2(S_ANDN2_B64, EXEC, SAVED_EXEC, EXEC);
            self.masked_block();
        }
        self.sop1(S_MOV_B64, EXEC, SAVED_EXEC);
    }

    fn masked_block(&mut self) {
        let (skip, length) = (self.branch_forward(S_CBRANCH_EXECZ), 4 + self.below(8));
        self.arithmetic(length as usize);
        self.land(skip);
    }

    fn divergent_loop(&mut self) {
        let trips = self.two_of(INTEGERS).0;
        self.vop2(V_AND_B32, COUNTER, ZERO + 15, trips);
        self.sop1(S_MOV_B64, SAVED_EXEC, EXEC);
        let start = self.words.len();
        self.arithmetic(8);
        self.vop2(V_LSHRREV_B32, COUNTER, ZERO + 1, COUNTER);
        self.vopc(V_CMP_LT_U32, ZERO, COUNTER);
        self.sop2(S_AND_B64, EXEC, EXEC, VCC);
        self.branch_back(S_CBRANCH_EXECNZ, start);
        self.sop1(S_MOV_B64, EXEC, SAVED_EXEC);
    }

    /// Exactly `count` instructions: mostly sums and products, with some selects, loads and stores.
    fn arithmetic(&mut self, count: usize) {
        let end = self.instructions + count;
        while self.instructions < end {
            let ((float, other_float), (integer, other_integer)) = (self.two_of(FLOATS), self.two_of(INTEGERS));
            let (offset, has_room) = (4 * self.below(32), end - self.instructions >= 3);
            match self.below(40) {
                0 if has_room => {
                    self.mubuf(BUFFER_LOAD_DWORD, LOADED, INPUT, offset);
                    self.sopp(S_WAITCNT, 0);
                    self.vop2(V_MAC_F32, float, VGPR + LOADED, other_float);
                }
                1 => self.mubuf(BUFFER_STORE_DWORD, float, OUTPUT, offset),
                2 | 3 if has_room => {
                    self.vopc(V_CMP_LT_U32, VGPR + integer, other_integer);
                    self.vop2(V_CNDMASK_B32, float, VGPR + other_float, float);
                }
                4..8 => {
                    self.vop2(V_MUL_F32, float, LITERAL, float);
                    let factor = 0.5 + self.below(1 << 20) as f32 / (1 << 20) as f32;
                    self.words.push(factor.to_bits());
                }
                choice @ 8..28 => {
                    let opcode = [V_ADD_F32, V_SUB_F32, V_MUL_F32, V_MAC_F32, V_MAX_F32][choice as usize % 5];
                    self.vop2(opcode, float, VGPR + other_float, float);
                }
                choice => {
                    let opcode = [V_ADD_I32, V_SUB_I32, V_XOR_B32, V_MUL_U32_U24][choice as usize % 4];
                    self.vop2(opcode, integer, VGPR + other_integer, integer);
                }
            }
        }
    }

    fn load_uniform(&mut self) {
        let index = self.below(256);
        self.smrd(S_BUFFER_LOAD_DWORD, UNIFORM, CONSTANTS, index);
        self.sopp(S_WAITCNT, 0);
    }

    fn below(&mut self, limit: u32) -> u32 {
        self.random.u32(..limit)
    }

    /// Two different registers of a bank.
    fn two_of(&mut self, bank: u32) -> (u32, u32) {
        let first = self.below(BANK);
        (bank + first, bank + (first + 1 + self.below(BANK - 1)) % BANK)
    }
}

/// The encodings.
impl Code {
    fn emit(&mut self, word: u32) {
        self.words.push(word);
        self.instructions += 1;
    }

    fn sop1(&mut self, opcode: u32, result: u32, source: u32) {
        self.emit(0xbe80_0000 | result << 16 | opcode << 8 | source);
    }

    fn sop2(&mut self, opcode: u32, result: u32, a: u32, b: u32) {
        self.emit(0x8000_0000 | opcode << 23 | result << 16 | b << 8 | a);
    }

    fn sopc(&mut self, opcode: u32, a: u32, b: u32) {
        self.emit(0xbf00_0000 | opcode << 16 | b << 8 | a);
    }

    fn sopp(&mut self, opcode: u32, immediate: u16) {
        self.emit(0xbf80_0000 | opcode << 16 | u32::from(immediate));
    }

    fn smrd(&mut self, opcode: u32, result: u32, base: u32, dword: u32) {
        self.emit(0xc000_0100 | opcode << 22 | result << 15 | base << 8 | dword);
    }

    fn vop2(&mut self, opcode: u32, result: u32, source: u32, vgpr: u32) {
        self.emit(opcode << 25 | result << 17 | vgpr << 9 | source);
    }

    fn vopc(&mut self, opcode: u32, source: u32, vgpr: u32) {
        self.emit(0x7c00_0000 | opcode << 17 | vgpr << 9 | source);
    }

    fn mubuf(&mut self, opcode: u32, data: u32, descriptor: u32, offset: u32) {
        self.emit(0xe000_1000 | opcode << 18 | offset);
        self.words.push(ZERO << 24 | descriptor << 14 | data << 8 | OFFSET);
    }

    /// Gives the place of the branch, for [`Self::land`].
    fn branch_forward(&mut self, opcode: u32) -> usize {
        self.sopp(opcode, 0);
        self.words.len() - 1
    }

    fn land(&mut self, branch: usize) {
        self.words[branch] |= u32::from(distance(branch, self.words.len()));
    }

    fn branch_back(&mut self, opcode: u32, target: usize) {
        self.sopp(opcode, distance(self.words.len(), target));
    }
}

fn distance(branch: usize, target: usize) -> u16 {
    i16::try_from(target as isize - branch as isize - 1).expect("the benchmark's shaders are within a branch's reach")
        as u16
}
