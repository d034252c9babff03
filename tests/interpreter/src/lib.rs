//! A plain interpreter for gfx7 compute shaders, written from AMD's Sea Islands ISA manual, and for what the PS4 Pro
//! adds from those of Vega and RDNA.
//!
//! The tests compare the translator with it, so it must share nothing with the translator: it has no dependencies,
//! decodes for itself, and does its own floating-point rounding. A wave is 64 lanes under one program counter.
//! Workgroups run in order, and so do their waves from one barrier to the next, and the lanes of one instruction.
//! Registers, LDS and GDS start as zero.

#![forbid(unsafe_code)]

mod atomic;
mod buffer;
mod decode;
mod float;
mod format;
mod memory;
mod opcodes;
mod scalar;
mod share;
mod vector;
mod wave;

use std::collections::BTreeSet;

pub use memory::Memory;

use decode::{Encoding, Instruction};
use wave::{State, Wave};

/// A dispatch that takes more instructions than this is taken to be stuck.
const STEP_LIMIT: u64 = 50_000_000;
const GDS_BYTES: usize = 65536;

/// A compute shader's hardware state, and how many workgroups to run.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// The guest address of the first instruction.
    pub address: u64,
    /// The user SGPRs, from s0 upward.
    pub user_data: Vec<u32>,
    /// `COMPUTE_PGM_RSRC1`.
    pub rsrc1: u32,
    /// `COMPUTE_PGM_RSRC2`.
    pub rsrc2: u32,
    /// `COMPUTE_TMPRING_SIZE`.
    pub tmpring_size: u32,
    /// `COMPUTE_NUM_THREAD_X`, `_Y` and `_Z`.
    pub threads: [u32; 3],
    /// The workgroup counts.
    pub groups: [u32; 3],
}

/// Why the interpreter stopped early.
type Fault = String;

/// Everything outside a wave that its instructions can reach.
struct Stores<'a> {
    memory: &'a mut Memory,
    lds: Vec<u8>,
    gds: Vec<u8>,
    /// The instructions that have run so far, which serve as the clock.
    steps: u64,
}

/// Runs a dispatch to its end, and returns the mnemonics of the instructions that ran.
pub fn run(dispatch: &Dispatch, memory: &mut Memory) -> Result<BTreeSet<&'static str>, String> {
    let mut stores = Stores { memory, lds: Vec::new(), gds: vec![0; GDS_BYTES], steps: 0 };
    let mut executed = BTreeSet::new();
    for group in 0..dispatch.groups.iter().product() {
        stores.lds = vec![0; bits(dispatch.rsrc2, 15, 9) as usize * 512];
        let mut waves = Wave::launch(dispatch, group);
        while !waves.is_empty() {
            for wave in &mut waves {
                wave.state = State::Running;
                while wave.state == State::Running {
                    let offset = wave.pc.wrapping_sub(dispatch.address) as i64;
                    executed.insert(step(wave, &mut stores).map_err(|fault| format!("at byte {offset}: {fault}"))?);
                    stores.steps += 1;
                    if stores.steps > STEP_LIMIT {
                        return Err(format!("at byte {offset}: still running after {STEP_LIMIT} instructions"));
                    }
                }
            }
            waves.retain(|wave| wave.state != State::Ended);
        }
    }
    Ok(executed)
}

/// Every mnemonic of gfx7 that the interpreter decodes, in the order of the manual's opcode numbers.
pub fn mnemonics() -> impl Iterator<Item = &'static str> {
    opcodes::all()
}

/// The same for the mnemonics that the PS4 Pro adds.
pub fn pro_mnemonics() -> impl Iterator<Item = &'static str> {
    opcodes::of_the_pro()
}

fn step(wave: &mut Wave, stores: &mut Stores<'_>) -> Result<&'static str, Fault> {
    let instruction = Instruction::fetch(stores.memory, wave.pc)?;
    wave.pc += instruction.bytes;
    match instruction.encoding {
        Encoding::Sop2 | Encoding::Sop1 | Encoding::Sopc | Encoding::Sopk | Encoding::Sopp => {
            scalar::execute(wave, &instruction)
        }
        Encoding::Smrd if instruction.name == "s_memtime" => {
            wave.set_sgprs(instruction.field(15, 7), 64, stores.steps);
            Some(())
        }
        Encoding::Smrd => buffer::scalar_load(wave, &instruction, stores.memory),
        _ if wave.mode.skips_vector_instructions() => Some(()),
        Encoding::Vop2 | Encoding::Vop1 | Encoding::Vopc | Encoding::Vop3 | Encoding::Vop3p => {
            vector::execute(wave, &instruction)
        }
        Encoding::Ds => share::execute(wave, &instruction, stores),
        Encoding::Mubuf | Encoding::Mtbuf | Encoding::Flat => buffer::execute(wave, &instruction, stores),
    }
    .ok_or_else(|| format!("{} is not interpreted", instruction.name))?;
    Ok(instruction.name)
}

/// The `count` bits of `word` that start at bit `first`.
fn bits(word: impl Into<u64>, first: u32, count: u32) -> u32 {
    (word.into() >> first & ((1 << count) - 1)) as u32
}

/// The low `width` bits of `value` as a signed number.
fn signed(value: impl Into<u64>, width: u32) -> i64 {
    (value.into() << (64 - width)) as i64 >> (64 - width)
}

/// A mask of the low `count` bits, for a count from 0 to 64.
fn ones(count: u32) -> u64 {
    ((1u128 << count) - 1) as u64
}
