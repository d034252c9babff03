//! PS4 shader files, as games ship them and as emulators dump them.
//!
//! A file holds no descriptors and no fetch shader, and one without a header holds no registers either.
//! What is missing is made up, and each such choice is listed for the user.

mod container;
mod fetch;
mod infer;
mod locate;
mod stand_ins;

use std::ops::Range;

use container::UsageSlot;
pub use container::VertexInput;
use stand_ins::{Inventor, MAX_USER_SGPRS, StandIns};

use super::descriptor::bits;
use super::isa::{self, Instruction, Opcode, Operands, Sgprs, Source};
use super::{GuestMemory, PackOptions, Packed, Registers, Shader};
use crate::Stage;
use crate::error::{Error, Result};

/// Both lie above every region that stands in for a table or buffer.
const CODE_ADDRESS: u64 = 0xf0_0000_0000;
const FETCH_ADDRESS: u64 = 0xe0_0000_0000;
const MAX_CODE_BYTES: usize = 1 << 20;

/// A PS4 shader from a file: a `Shdr` block, or bare code with the `OrbShdr` footer.
///
/// It is also the [`GuestMemory`] of its own [`shader`](Self::shader).
#[derive(Clone, Debug)]
pub struct ShaderFile {
    stage: Stage,
    image: Vec<u8>,
    registers: Registers,
    vertex_inputs: Vec<VertexInput>,
    varyings: Vec<[u8; 2]>,
    fetch_shader: Vec<u8>,
    user_data: [u32; MAX_USER_SGPRS],
    stand_ins: StandIns,
    assumptions: Vec<String>,
}

/// Decodes up to the first word that is no instruction. If the shader can reach that word, packing reports it.
fn decode_all(bytes: &[u8]) -> Vec<Instruction> {
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut rest = &words[..];
    let decode_next = || isa::decode(rest).ok().inspect(|instruction| rest = &rest[instruction.words().len()..]);
    std::iter::from_fn(decode_next).collect()
}

/// If `instruction` calls through user data, the registers with the target and those for the return address.
fn fetch_call(instruction: &Instruction) -> Option<(Sgprs, Sgprs)> {
    let (Opcode::SSwappcB64, Operands::Salu(call)) = (instruction.opcode, instruction.operands) else { return None };
    let Source::Sgprs(target) = call.src[0] else { return None };
    (usize::from(target.first) < MAX_USER_SGPRS).then_some((target, call.dst))
}

impl ShaderFile {
    /// Whether `bytes` bear the marks of a PS4 shader file. [`parse`](Self::parse) may still find it damaged.
    pub fn recognise(bytes: &[u8]) -> bool {
        !locate::shaders(bytes).is_empty()
    }

    /// Reads the first shader of a file. Other bytes may stand before and after it.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let none = || Err(Error::invalid("not a PS4 shader file: no Shdr and no OrbShdr"));
        Self::parse_all(bytes).next().unwrap_or_else(none)
    }

    /// Reads each shader of a file, such as an archive or a program, in order.
    pub fn parse_all(bytes: &[u8]) -> impl Iterator<Item = Result<Self>> {
        locate::shaders(bytes).into_iter().map(|range| Self::parse_at(bytes, range?))
    }

    fn parse_at(bytes: &[u8], range: Range<usize>) -> Result<Self> {
        let container = container::parse(&bytes[range])?;
        if container.code_bytes > MAX_CODE_BYTES {
            return Err(Error::too_large("bytes of code", MAX_CODE_BYTES));
        }
        let (stage, code) = (container.stage, decode_all(&container.image[..container.code_bytes]));
        let call = code.iter().enumerate().find_map(|(at, instruction)| Some((at, fetch_call(instruction)?)));
        let call = call.filter(|_| stage == Stage::Vertex);

        let mut notes = Vec::new();
        let header = container.header.unwrap_or_else(|| {
            let registers = infer::registers(stage, &code, &container.slots, &mut notes);
            let vertex_inputs = call.map(|(at, _)| infer::vertex_inputs(&code[at..])).unwrap_or_default();
            let varyings = if stage == Stage::Pixel { (0..32).map(|n| [n, 0]).collect() } else { Vec::new() };
            container::Header { registers, vertex_inputs, varyings }
        });
        let mut registers = Registers::default();
        for (name, value) in header.registers {
            registers.set(name, value)?;
        }
        if stage == Stage::Vertex && registers.vertex().input_vgprs > 1 {
            notes.push("both instance step rates are 1".into());
            registers.set("VGT_INSTANCE_STEP_RATE_0", 1)?;
            registers.set("VGT_INSTANCE_STEP_RATE_1", 1)?;
        }
        if code.iter().any(|instruction| matches!(instruction.operands, Operands::Interp(_))) {
            notes.push("attribute n reads the vertex shader's parameter n".into());
        }

        let mut fetch_shader = Vec::new();
        if let Some((_, (_, link))) = call {
            let table = container.slots.iter().find(|slot| slot.kind == UsageSlot::VERTEX_TABLE);
            let table = table.map_or(2, |slot| slot.first_dword % MAX_USER_SGPRS as u8);
            let count = header.vertex_inputs.len();
            notes.push(format!(
                "the fetch shader loads {count} inputs by vertex, input n through the nth V# at s{table}"
            ));
            let words = fetch::fetch_shader(&header.vertex_inputs, table, link.first);
            fetch_shader.extend(words.into_iter().flat_map(u32::to_le_bytes));
        }

        let mut inventor = Inventor::new(registers.program(stage).user_sgprs, &mut notes);
        for (at, instruction) in code.iter().enumerate() {
            if let Some((_, (target, _))) = call.filter(|&(call_at, _)| call_at == at) {
                inventor.point(target, FETCH_ADDRESS);
                decode_all(&fetch_shader).iter().for_each(|instruction| inventor.step(instruction));
            }
            inventor.step(instruction);
        }
        let stand_ins = inventor.finish();

        let mut file = Self {
            stage,
            image: container.image.to_vec(),
            registers,
            vertex_inputs: header.vertex_inputs,
            varyings: header.varyings,
            fetch_shader,
            user_data: stand_ins.user_data(),
            stand_ins,
            assumptions: notes,
        };
        file.map_attributes(|attribute, _| Some(attribute))?;
        Ok(file)
    }

    /// Makes a pixel shader's attributes read the exports of `vertex` that have the same semantic.
    ///
    /// A `vertex` without a header names no semantics, and changes nothing.
    pub fn link(&mut self, vertex: &Self) -> Result<()> {
        if (vertex.stage, self.stage) != (Stage::Vertex, Stage::Pixel) {
            return Err(Error::invalid("only a pixel shader can be linked, and only to a vertex shader"));
        }
        if vertex.varyings.is_empty() {
            return Ok(());
        }
        let find = |semantic| vertex.varyings.iter().find(|export| export[0] == semantic);
        self.map_attributes(|_, semantic| find(semantic).map(|export| u32::from(export[1] & 31)))
    }

    /// Sets `SPI_PS_INPUT_CNTL_n` from the parameter that `param` finds for each attribute and its semantic.
    fn map_attributes(&mut self, param: impl Fn(u32, u8) -> Option<u32>) -> Result<()> {
        const USE_DEFAULT: u32 = 0x20;
        let inputs = if self.stage == Stage::Pixel { &self.varyings[..] } else { &[] };
        for (attribute, &[semantic, flags]) in (0..32).zip(inputs) {
            // The header keeps the default value and the flat bit in the register's order.
            let control = param(attribute, semantic).unwrap_or(USE_DEFAULT) | bits(flags.into(), 0, 3) << 8;
            self.registers.set(&format!("SPI_PS_INPUT_CNTL_{attribute}"), control)?;
        }
        Ok(())
    }

    /// The shader, with the file's registers and with made-up user data.
    ///
    /// To draw with it, put [`code`](Self::code) and [`fetch_shader`](Self::fetch_shader) in your own guest memory,
    /// and replace the address and the user data.
    pub fn shader(&self) -> Shader<'_> {
        let count = self.registers.program(self.stage).user_sgprs as usize;
        let user_data = &self.user_data[..count.min(MAX_USER_SGPRS)];
        Shader { stage: self.stage, address: CODE_ADDRESS, user_data, registers: &self.registers }
    }

    /// The code, and the constants and footer that follow it.
    pub fn code(&self) -> &[u8] {
        &self.image
    }

    /// The attributes that a vertex shader's fetch shader loads.
    pub fn vertex_inputs(&self) -> &[VertexInput] {
        &self.vertex_inputs
    }

    /// A fetch shader that loads input n through the nth V# of the vertex buffer table. Empty if none is called.
    pub fn fetch_shader(&self) -> &[u8] {
        &self.fetch_shader
    }

    /// What was made up because the file does not say it, one line for each choice.
    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    /// Packs the shader under its [`assumptions`](Self::assumptions).
    pub fn pack(&self, options: &PackOptions) -> Result<Packed> {
        super::pack(&self.shader(), self, options)
    }
}

impl GuestMemory for ShaderFile {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let (start, source) = match address {
            CODE_ADDRESS.. => (CODE_ADDRESS, &self.image),
            FETCH_ADDRESS.. => (FETCH_ADDRESS, &self.fetch_shader),
            _ => return (address..).zip(bytes).all(|(at, byte)| self.stand_ins.byte(at).map(|b| *byte = b).is_some()),
        };
        let source = usize::try_from(address - start).ok().and_then(|at| source.get(at..)?.get(..bytes.len()));
        source.map(|source| bytes.copy_from_slice(source)).is_some()
    }
}
