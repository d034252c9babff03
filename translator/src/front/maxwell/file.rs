//! DKSH files, in which deko3d's compiler stores shaders.
//!
//! A file has the code, the literals and the launch state. It does not say what a draw binds, so stand-ins take the
//! place of that: every bank is bound, and each slot has the plainest texture that its first instruction can use.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::flow::Code;
use super::header::{HEADER_BYTES, Header};
use super::image_facts::{Operands, SurfaceUsage};
use super::isa::{Family, Field, Instruction, Opcode};
use super::stored::{BANK_BYTES, Format};
use super::{ConstantBuffer, GuestMemory, PackOptions, Packed, Registers, Shader, pack};
use crate::Stage;
use crate::bind::memory::read_words;
use crate::error::{Error, Result};

const MAGIC: &[u8] = b"DKSH";
const PROGRAM_BYTES: usize = 64;
const STAGES: [Stage; 6] = [Stage::Vertex, Stage::Pixel, Stage::Geometry, Stage::Hull, Stage::Domain, Stage::Compute];

// Where things lie in the address space that a file is given. The code section starts at 0.
const DRIVER_BANK: u64 = 1 << 32;
const ZERO_BANK: u64 = 2 << 32;
const HEADER_POOL: u64 = 3 << 32;
/// The part of bank 0 in which deko3d lists the buffers of all stages.
const SIZED_POINTERS: Range<u32> = 0x20..0x830;
/// The banks that a graphics stage has.
const BANKS: usize = 18;

/// One program of a DKSH file.
#[derive(Clone, Debug)]
pub struct ShaderFile {
    stage: Stage,
    /// The 16 words of its entry in the control section.
    program: [u32; 16],
    code: Arc<[u8]>,
}

/// The memory that a file's program runs in.
struct StandIns<'a> {
    file: &'a ShaderFile,
    /// The header for each slot, whose handle is its own number. Bindless handles find the one at index 0.
    headers: FxHashMap<u32, [u32; 8]>,
}

impl ShaderFile {
    /// The programs of a file. It has none if it is no DKSH file.
    pub fn parse_all(file: &[u8]) -> Vec<Result<Self>> {
        if !file.starts_with(MAGIC) {
            return Vec::new();
        }
        Self::programs(file).unwrap_or_else(|error| vec![Err(error)])
    }

    fn programs(file: &[u8]) -> Result<Vec<Result<Self>>> {
        let part = |what: &str, start: usize, length: usize| {
            let cut_short = || {
                Error::invalid(format!("the DKSH file ends before its {what} does"))
                    .at(format_args!("offset {start:#x}"))
            };
            file.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(cut_short)
        };
        let [_, _, control_size, code_size, programs, count] = words(part("header", 0, 24)?).map(|word| word as usize);
        let code: Arc<[u8]> = part("code section", control_size, code_size)?.into();
        let entries = part("list of programs", programs, count.saturating_mul(PROGRAM_BYTES))?;
        let program = |(index, entry): (usize, &[u8])| {
            let (program, at) = (words::<16>(entry), programs + index * PROGRAM_BYTES);
            let unknown =
                || Error::invalid(format!("{} is no type of program", program[0])).at(format_args!("offset {at:#x}"));
            Ok(Self { stage: *STAGES.get(program[0] as usize).ok_or_else(unknown)?, program, code: code.clone() })
        };
        Ok(entries.chunks(PROGRAM_BYTES).enumerate().map(program).collect())
    }

    /// The stage.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// What [`pack`](Self::pack) takes for granted because the file does not say it, a sentence each.
    pub fn assumptions(&self) -> Vec<String> {
        let own = match self.stage {
            Stage::Vertex => Some("each vertex attribute has four floats"),
            Stage::Pixel => Some("each colour target holds floats"),
            Stage::Geometry => Some("triangles come in"),
            Stage::Hull | Stage::Domain => Some("a patch has 32 vertices"),
            Stage::Compute => None,
        };
        let common = "each texture holds floats, and each surface floats or the bits that its first instruction moves";
        own.into_iter().chain([common]).map(String::from).collect()
    }

    /// Packs the program with stand-ins for what a draw would bind. It is for reading the translation, not for drawing.
    pub fn pack(&self, options: &PackOptions) -> Result<Packed> {
        let [_, entry, _, literals, literal_bytes, ..] = self.program;
        let mut memory = StandIns { file: self, headers: FxHashMap::default() };
        let start = u64::from(entry) + if self.stage == Stage::Compute { 0 } else { HEADER_BYTES };
        let mut headers = FxHashMap::default();
        let code = Code::new(
            &memory,
            start,
            start as u32,
            self.first_part().map_or(0, |part| i64::from(part) - i64::from(entry)),
        )?;
        let mut users: Vec<_> =
            code.instructions.iter().filter(|i| matches!(i.family(), Family::Texture | Family::Surface)).collect();
        // A query says nothing of its texture's shape.
        users.sort_by_key(|i| i.opcode == Opcode::Txq);
        for &i in users {
            headers.entry(if i.is(Field::Bindless) { 0 } else { i.get(Field::Slot) }).or_insert_with(|| stand_in(i));
        }
        memory.headers = headers;

        let mut constant_buffers = [ConstantBuffer { address: ZERO_BANK, size: BANK_BYTES }; BANKS];
        constant_buffers[0].address = DRIVER_BANK;
        constant_buffers[1] = ConstantBuffer { address: literals.into(), size: literal_bytes };
        let (registers, address) = (&self.registers(&memory)?, entry.into());
        let shader =
            Shader { stage: self.stage, address, producer: None, constant_buffers: &constant_buffers, registers };
        pack(&shader, &memory, &PackOptions { sized_pointers: SIZED_POINTERS, ..options.clone() })
    }

    /// A vertex shader's second entry, which runs first.
    fn first_part(&self) -> Option<u32> {
        Some(self.program[6]).filter(|&entry| entry != 0 && self.stage == Stage::Vertex)
    }

    fn registers(&self, memory: &dyn GuestMemory) -> Result<Registers> {
        const TRIANGLES: u32 = 4;
        const FOUR_FLOATS: u32 = 7 << 27 | 1 << 21;
        let (mut registers, own) = (Registers::default(), &self.program[6..]);
        let mut values =
            vec![("SET_TEX_HEADER_POOL_A", (HEADER_POOL >> 32) as u32), ("SET_TEX_HEADER_POOL_C", (1 << 13) - 1)];
        values.extend([("SET_TEX_SAMPLER_POOL_A", (ZERO_BANK >> 32) as u32), ("BEGIN", TRIANGLES), ("SET_PATCH", 32)]);
        values.extend(
            self.first_part()
                .into_iter()
                .flat_map(|part| [("SET_PIPELINE_SHADER(0)", 1), ("SET_PIPELINE_PROGRAM(0)", part)]),
        );
        match self.stage {
            Stage::Compute => {
                let names =
                    ["CTA_THREAD_DIMENSION0", "CTA_THREAD_DIMENSION1", "CTA_THREAD_DIMENSION2", "SHARED_MEMORY_SIZE"];
                let names = names.into_iter().chain(["SHADER_LOCAL_MEMORY_LOW_SIZE", "SHADER_LOCAL_MEMORY_HIGH_SIZE"]);
                values.extend(names.zip(own.iter().copied()));
            }
            Stage::Domain => values.push(("SET_TESSELLATION_PARAMETERS", own[0])),
            Stage::Pixel => {
                let [_, early_tests, _, per_sample] = own[0].to_le_bytes().map(|byte| u32::from(byte != 0));
                values.extend([
                    ("SET_API_MANDATED_EARLY_Z", early_tests),
                    ("SET_HYBRID_ANTI_ALIAS_CONTROL", 4 * per_sample),
                ]);
            }
            _ => {
                (0..32).try_for_each(|index| registers.set(&format!("SET_VERTEX_ATTRIBUTE_A({index})"), FOUR_FLOATS))?
            }
        }
        let mut words = [0; 20];
        if self.stage != Stage::Compute && read_words(memory, self.program[1].into(), &mut words) {
            let written =
                super::header::DISTANCES.rev().fold(0, |set, word| set << 1 | u32::from(Header(&words).writes(word)));
            values.push(("SET_USER_CLIP_ENABLE", written));
        }
        values.into_iter().try_for_each(|(name, value)| registers.set(name, value))?;
        Ok(registers)
    }
}

fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    let mut words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    [(); N].map(|()| words.next().unwrap_or(0))
}

/// A header of 16 texels a side that `i` can use.
fn stand_in(i: Instruction) -> [u32; 8] {
    const BLOCK_LINEAR: u32 = 3 << 21;
    const NO_SWIZZLE: u32 = 0o5432 << 19;
    let Operands { axes, is_cube, has_layer, compares, has_sample, .. } = Operands::of(i);
    let raw_bytes = SurfaceUsage::of(i).bytes.filter(|_| i.family() == Family::Surface);
    let format = match raw_bytes {
        Some(bytes) => u32::from(Format::bits(bytes).components) | 4 << 7,
        None if compares => 0x2f | 7 << 7,
        None => 0x01 | 7 << 7,
    };
    let kind = match (axes, is_cube, has_layer) {
        _ if i.opcode == Opcode::Txq => 1,
        (_, true, false) => 3,
        (_, true, true) => 8,
        (3, ..) => 2,
        (_, _, true) => u32::from(axes) + 3,
        _ => u32::from(axes) - 1,
    };
    let is_buffer = i.get(Field::Surface) == 1;
    let version = if is_buffer { 0 } else { BLOCK_LINEAR };
    [format | NO_SWIZZLE, 0, version, 0, 15 | kind << 23, 15 | 1 << 31, 0, u32::from(has_sample) << 9]
}

impl GuestMemory for StandIns<'_> {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let (region, offset) = (address & !0xffff_ffff, address as u32);
        if region == 0 {
            let found = self.file.code.get(offset as usize..).and_then(|rest| rest.get(..bytes.len()));
            return found.map(|found| bytes.copy_from_slice(found)).is_some();
        }
        for (index, bytes) in (offset / 4..).zip(bytes.chunks_mut(4)) {
            let word = match region {
                DRIVER_BANK if self.headers.contains_key(&index) => index,
                HEADER_POOL => self.headers.get(&(index / 8)).map_or(0, |header| header[index as usize % 8]),
                _ => 0,
            };
            bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
        }
        true
    }
}
