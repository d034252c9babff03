//! GX2's shader files, `.gsh`. A file is a list of blocks, and big-endian but for the code.
//!
//! A shader is a header block, which is GX2's own structure, and a block of code. What a game sets up when it runs is
//! not there, so stand-ins take its place.

use super::isa::SLOT_BYTES;
use super::pipeline::SCENARIO_G;
use super::registers::*;
use super::stored::Unit;
use super::{GuestMemory, ImageDescriptor, PackOptions, Packed, Shader, pack};
use crate::Stage;
use crate::error::{Error, Result};

const HEADER_BYTES: usize = 32;
const LAST_BLOCK: u32 = 1;
/// For each stage, the types of its header block and of its blocks of code.
const BLOCK_TYPES: [(Stage, u32, &[u32]); 4] =
    [(Stage::Vertex, 3, &[5]), (Stage::Pixel, 6, &[7]), (Stage::Geometry, 8, &[9, 10]), (Stage::Compute, 14, &[15])];
/// The mode of a vertex shader that runs before a geometry shader.
const GEOMETRY_MODE: u32 = 2;

/// One shader of a `.gsh` file. It is also the [`GuestMemory`] that holds its code.
#[derive(Clone, Debug)]
pub struct ShaderFile {
    stage: Stage,
    /// The registers that the file gives, by offset.
    given: Vec<(usize, u32)>,
    code: Vec<u8>,
    assumptions: Vec<String>,
}

/// The data of a block, and its offset in the file.
#[derive(Clone, Copy)]
struct Block<'a> {
    data: &'a [u8],
    offset: usize,
}

fn damaged(cause: &str, offset: usize) -> Error {
    Error::invalid(cause).at(format_args!("offset {offset:#x}"))
}

impl Block<'_> {
    fn word(self, at: usize) -> Result<u32> {
        let bytes = self.data.get(at..).and_then(|rest| rest.first_chunk());
        bytes.map(|&bytes| u32::from_be_bytes(bytes)).ok_or_else(|| damaged("a header is cut short", self.offset + at))
    }

    /// The offsets of the entries, of `size` bytes each, of the table whose count and pointer are at `at`.
    fn table(self, at: usize, size: usize) -> Result<impl Iterator<Item = usize>> {
        let (count, start) = (self.word(at)? as usize, self.word(at + 4)? as usize & 0xf_ffff);
        if count > self.data.len().saturating_sub(start) / size {
            return Err(damaged("a table goes past the end of its block", self.offset + at));
        }
        Ok((0..count).map(move |index| start + index * size))
    }
}

/// The blocks of a file by their type.
fn blocks(bytes: &[u8]) -> Result<[Vec<Block<'_>>; 16]> {
    let (file, mut found) = (Block { data: bytes, offset: 0 }, [const { Vec::new() }; 16]);
    if (file.word(8)?, file.word(16)?) != (7, 2) {
        return Err(Error::unsupported(format_args!("version {} of GFD, for GPU {},", file.word(8)?, file.word(16)?)));
    }
    let mut at = file.word(4)? as usize;
    while at < bytes.len() {
        let (header_size, kind, size) =
            (file.word(at + 4)? as usize, file.word(at + 16)?, file.word(at + 20)? as usize);
        if !bytes[at..].starts_with(b"BLK{") || header_size < HEADER_BYTES {
            return Err(damaged("no block starts here", at));
        }
        let offset = at.saturating_add(header_size);
        let data = bytes.get(offset..).and_then(|rest| rest.get(..size));
        let data = data.ok_or_else(|| damaged("a block goes past the end of the file", at))?;
        if kind == LAST_BLOCK {
            break;
        }
        found.iter_mut().skip(kind as usize).take(1).for_each(|list| list.push(Block { data, offset }));
        at = offset + size;
    }
    Ok(found)
}

impl ShaderFile {
    /// Whether `bytes` start as such a file does.
    pub fn recognise(bytes: &[u8]) -> bool {
        bytes.starts_with(b"Gfx2")
    }

    /// Reads each shader of a file: the vertex shaders, and then the pixel, geometry and compute shaders.
    pub fn parse_all(bytes: &[u8]) -> Vec<Result<Self>> {
        let found = if Self::recognise(bytes) { blocks(bytes) } else { Err(Error::invalid("it is not a .gsh file")) };
        let found = match found {
            Ok(found) => found,
            Err(error) => return vec![Err(error)],
        };
        let block = |kind: u32, index: usize| found[kind as usize].get(index).copied();
        let read = |(stage, header_type, code_types): (Stage, u32, &[u32]), index, header: Block<'_>| {
            let programs: Option<Vec<_>> = code_types.iter().map(|&kind| Some(block(kind, index)?.data)).collect();
            let programs = programs.ok_or_else(|| damaged("a shader's header has no block of code", header.offset))?;
            let mut file = Self { stage, given: Vec::new(), code: Vec::new(), assumptions: Vec::new() };
            match header_type {
                3 => file.vertex_shader(header, programs[0]),
                6 => file.pixel_shader(header, programs[0], block(3, index), block(8, index)),
                8 => file.geometry_shader(header, &programs, block(3, index)),
                _ => file.compute_shader(header, programs[0]),
            }?;
            Ok(file)
        };
        let headers =
            |types: (_, u32, _)| found[types.1 as usize].iter().enumerate().map(move |it| (types, it.0, *it.1));
        BLOCK_TYPES.into_iter().flat_map(headers).map(|(types, index, header)| read(types, index, header)).collect()
    }

    /// The host's stage that it runs in.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// What had to be assumed because the file does not say it, a sentence each.
    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    /// The registers that the file gives, on top of GX2's usual state and of stand-ins for the game's resources.
    pub fn registers(&self) -> Result<Registers> {
        let mut registers = Registers::default();
        let usual = [(SQ_CONFIG, 1 << 3), (VGT_PRIMITIVE_TYPE, 4), (PA_CL_VTE_CNTL, 0x43f), (SPI_INTERP_CONTROL_0, 1)];
        let blocks = (0..48).map(|block| (SQ_ALU_CONST_BUFFER_SIZE + block, 0x100));
        for resource in 0..496 {
            let is_texture = [0..0x80, 160..160 + 0x80, 336..336 + 0x80].iter().any(|it| it.contains(&resource));
            // A buffer of 64 KiB whose elements are four floats.
            let buffer = [0, 0xffff, 35 << 20 | 16 << 8, 0, 0, 0, 3 << 30];
            registers.set_run((SQ_RESOURCE + 7 * resource) as u32, &if is_texture { texture(1) } else { buffer })?;
        }
        for (offset, value) in usual.into_iter().chain(blocks).chain(self.given.iter().copied()) {
            registers.set_run(offset as u32, &[value])?;
        }
        Ok(registers)
    }

    /// Packs it with its own [registers](Self::registers).
    pub fn pack(&self, options: &PackOptions) -> Result<Packed> {
        pack(&Shader { stage: self.stage, registers: &*self.registers()? }, self, options)
    }

    /// Copies the registers that lie in a header from `at` on.
    fn copy(&mut self, header: Block<'_>, at: usize, registers: impl IntoIterator<Item = usize>) -> Result<()> {
        for (at, offset) in (at..).step_by(4).zip(registers) {
            self.given.push((offset, header.word(at)?));
        }
        Ok(())
    }

    fn add_program(&mut self, start: usize, code: &[u8]) {
        let (address, slots) = (self.code.len() >> 8, code.len() / SLOT_BYTES);
        self.given.extend([(start, address as u32), (start + PROGRAM_SIZE, slots as u32)]);
        self.code.extend_from_slice(code);
        self.code.resize(self.code.len().next_multiple_of(256), 0);
    }

    /// Adds a unit's program, with the loop constants and the samplers' types from the tables that follow `mode`.
    fn add_unit(&mut self, unit: Unit, header: Block<'_>, mode: usize, code: &[u8]) -> Result<()> {
        self.add_program(unit.program_start(), code);
        self.copy(header, 0, [unit.program_start() + PROGRAM_RESOURCES])?;
        for entry in header.table(mode + 28, 8)?.take(32) {
            self.given
                .push((SQ_LOOP_CONST + 32 * unit.bank() + header.word(entry)? as usize % 32, header.word(entry + 4)?));
        }
        let samplers = header.table(mode + 36, 12)?.take(128);
        for (number, entry) in samplers.enumerate() {
            // GX2's types for a row, a volume and a cube.
            let dim = [(0, 0), (3, 2), (4, 3)].into_iter().find(|&(kind, _)| Ok(kind) == header.word(entry + 4));
            let first = SQ_RESOURCE + 7 * usize::from(unit.resource(header.word(entry + 8)? as u8 % 0x80));
            self.given.extend((first..).zip(texture(dim.map_or(1, |dim| dim.1))));
            self.assume(number == 0, "Each texture holds floats, and has the shape that its sampler's type gives.");
        }
        Ok(())
    }

    fn assume(&mut self, applies: bool, sentence: &str) {
        self.assumptions.extend(applies.then(|| sentence.into()));
    }

    /// `at` is where the header says whether there is stream-out, before the four strides.
    fn add_streams(&mut self, header: Block<'_>, buffers: usize, at: usize) -> Result<()> {
        self.copy(header, buffers, [VGT_STRMOUT_BUFFER_EN])?;
        self.given.push((VGT_STRMOUT_EN, (header.word(at)? != 0).into()));
        for buffer in 0..4 {
            self.given.push((VGT_STRMOUT_VTX_STRIDE + 4 * buffer, header.word(at + 4 + 4 * buffer)? / 4));
        }
        Ok(())
    }

    fn vertex_shader(&mut self, header: Block<'_>, code: &[u8]) -> Result<()> {
        let is_export = header.word(0xd8)? == GEOMETRY_MODE;
        self.add_unit(if is_export { Unit::Export } else { Unit::Vertex }, header, 0xd8, code)?;
        self.given.push((VGT_GS_MODE, if is_export { SCENARIO_G } else { 0 }));
        self.copy(header, 0x08, [SPI_VS_OUT_CONFIG])?;
        self.copy(header, 0x38, [PA_CL_VS_OUT_CNTL, SQ_VTX_SEMANTIC_CLEAR])?;
        self.copy(header, 0x44, SQ_VTX_SEMANTIC..SQ_VTX_SEMANTIC + 32)?;
        self.copy(header, 0x10c, [SQ_ESGS_RING_ITEMSIZE])?;
        self.add_streams(header, 0xc4, 0x110)?;

        let (count, cleared) = (header.word(0x40)?.min(32) as usize, header.word(0x3c)?);
        let semantics =
            (0..count).filter(|number| cleared >> number & 1 == 0).map(|number| header.word(0x44 + 4 * number));
        let semantics = semantics.collect::<Result<Vec<_>>>()?;
        self.add_program(SQ_PGM_START_FS, &fetch_shader(&semantics));
        self.assume(
            !semantics.is_empty(),
            "Each attribute is four big-endian floats, and all lie in order in buffer 0.",
        );
        Ok(())
    }

    fn pixel_shader(
        &mut self,
        header: Block<'_>,
        code: &[u8],
        vertex: Option<Block<'_>>,
        geometry: Option<Block<'_>>,
    ) -> Result<()> {
        self.add_unit(Unit::Pixel, header, 0xac, code)?;
        self.copy(header, 0x08, [SPI_PS_IN_CONTROL_0, SPI_PS_IN_CONTROL_1])?;
        self.copy(header, 0x14, SPI_PS_INPUT_CNTL..SPI_PS_INPUT_CNTL + 32)?;
        self.copy(header, 0x94, [CB_SHADER_MASK])?;
        self.copy(header, 0x9c, [DB_SHADER_CONTROL])?;
        self.assume(true, "The colour targets hold floats, and there is no alpha test.");
        if let Some((before, at)) = geometry.map(|header| (header, 0x18)).or(vertex.map(|header| (header, 0x08))) {
            self.copy(before, at, [SPI_VS_OUT_CONFIG])?;
            self.assume(true, "Its inputs come from the shader that has the same place in the file.");
            return self.copy(before, at + 8, SPI_VS_OUT_ID..SPI_VS_OUT_ID + 10);
        }
        self.given.push((SPI_VS_OUT_CONFIG, 31 << 1));
        for register in 0..8 {
            let semantic = |byte: usize| header.word(0x14 + 4 * (4 * register + byte)).map(|control| control as u8);
            let semantics = [semantic(0)?, semantic(1)?, semantic(2)?, semantic(3)?];
            self.given.push((SPI_VS_OUT_ID + register, u32::from_le_bytes(semantics)));
        }
        self.assume(true, "Each input comes from the parameter with its own number.");
        Ok(())
    }

    fn geometry_shader(&mut self, header: Block<'_>, programs: &[&[u8]], vertex: Option<Block<'_>>) -> Result<()> {
        self.add_unit(Unit::Geometry, header, 0x5c, programs[0])?;
        self.add_program(SQ_PGM_START_VS, programs[1]);
        let resources = SQ_PGM_START_VS + PROGRAM_RESOURCES;
        let registers =
            [VGT_GS_OUT_PRIM_TYPE, VGT_GS_MODE, PA_CL_VS_OUT_CNTL, resources, SQ_GS_VERT_ITEMSIZE, SPI_VS_OUT_CONFIG];
        self.copy(header, 0x04, registers)?;
        self.copy(header, 0x88, [SQ_GSVS_RING_ITEMSIZE])?;
        self.given.push((SQ_ESGS_RING_ITEMSIZE, vertex.map_or(Ok(128), |vertex| vertex.word(0x10c))?));
        self.assume(true, "The geometry shader takes triangles.");
        self.add_streams(header, 0x48, 0x8c)
    }

    fn compute_shader(&mut self, header: Block<'_>, code: &[u8]) -> Result<()> {
        self.add_program(SQ_PGM_START_ES, code);
        self.given.push((VGT_GS_MODE, SCENARIO_G | 1 << 14));
        self.assume(true, "Each texture is flat and holds floats.");
        self.copy(header, 0, [SQ_PGM_START_ES + PROGRAM_RESOURCES])
    }
}

impl GuestMemory for ShaderFile {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let found = usize::try_from(address).ok().and_then(|start| self.code.get(start..)?.get(..bytes.len()));
        found.map(|found| bytes.copy_from_slice(found)).is_some()
    }
}

/// One texel of one float, which can be sampled and compared with.
fn texture(dim: u32) -> [u32; 7] {
    [dim, 14 << 26, 0, 0, u32::from(ImageDescriptor::IN_ORDER) << 16, 0, 2 << 30]
}

/// A fetch shader as GX2 builds one: clauses of up to 16 fetches, and a return.
fn fetch_shader(semantics: &[u32]) -> Vec<u8> {
    const FIRST_FETCH: u32 = 4;
    let mut words = Vec::new();
    for (clause, fetches) in (0..).zip(semantics.chunks(16)) {
        let count = fetches.len() as u32 - 1;
        words.extend([FIRST_FETCH + 32 * clause, 0x03 << 23 | (count & 7) << 10 | (count >> 3) << 19]);
    }
    words.extend([0, 0x14 << 23]);
    words.resize(2 * FIRST_FETCH as usize, 0);
    for (number, semantic) in (0..).zip(semantics) {
        // SEMANTIC from resource 0xa0, with every channel of 32_32_32_32_FLOAT and bytes reversed in 32 bits.
        words.extend([0xa0 << 8 | 1, 35 << 22 | 0o3210 << 9 | semantic & 0xff, 2 << 16 | (16 * number), 0]);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
