//! Packing: from registers and guest memory to a payload and its resource list.

use std::ops::Range;

use rspirv::spirv::ExecutionMode;

use super::isa::{Code, SLOT_BYTES};
use super::registers::{PROGRAM_SIZE, SQ_PGM_CF_OFFSET_FS, SQ_PGM_START_FS};
use super::state::{prefers_vector, unit_of};
use super::stored::{Binding, Body, Class, MAX_BINDINGS, MAX_CODE_BYTES, Role, Shape, State, Unit};
use super::survey::{Needs, Request, Survey};
use super::{Bindings, GuestMemory, Packed, RegisterFile};
use crate::error::{Error, Result};
use crate::guest::LATTE;
use crate::payload::Interface;
use crate::{Payload, Stage};

/// Vulkan asks for no more, and the guest's own blocks are no better aligned.
const MAX_ALIGNMENT: u32 = 256;

/// A shader as the guest has bound it.
#[derive(Clone, Copy, Debug)]
pub struct Shader<'a> {
    /// One of those that [`stages`](super::stages) gives.
    pub stage: Stage,
    /// The hardware's registers.
    pub registers: &'a RegisterFile,
}

/// Choices for [`pack`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PackOptions {
    /// The descriptor set. By default it is 1 for a pixel shader, 2 for a geometry shader and 0 for the others.
    pub set: Option<u32>,
    /// The first binding; the others follow it.
    pub first_binding: u32,
}

/// What a packed Latte shader keeps for each draw.
#[derive(Clone, Debug)]
pub struct Details {
    shape: Shape,
    unit: Unit,
    code: Vec<u8>,
    /// Where each program's code was.
    dependencies: Vec<Range<u64>>,
    needs: [Needs; 2],
    requests: Vec<Request>,
}

/// Where program 0 or 1 of a unit lies.
fn locate(unit: Unit, number: usize, registers: &RegisterFile) -> Result<Range<u64>> {
    let (name, own) = unit.programs()[number];
    let (start, entry) = match number == 1 && own == unit {
        true => (SQ_PGM_START_FS, SQ_PGM_CF_OFFSET_FS),
        false => (own.program_start(), own.entry_offset()),
    };
    if registers[entry] != 0 {
        return Err(Error::unsupported("an entry that SQ_PGM_CF_OFFSET moves").at(name));
    }
    let size = u64::from(registers[start + PROGRAM_SIZE]) * SLOT_BYTES as u64;
    if size > MAX_CODE_BYTES as u64 {
        return Err(Error::too_large("bytes of code", MAX_CODE_BYTES).at(name));
    }
    let address = u64::from(registers[start]) << 8;
    Ok(address..address + size)
}

/// Reads a shader's code from guest memory, and packs it with what the registers say of it.
///
/// An instruction that cannot be translated does not fail here: translation names it.
pub fn pack(shader: &Shader<'_>, memory: &dyn GuestMemory, options: &PackOptions) -> Result<Packed> {
    let (&Shader { stage, registers }, first_binding) = (shader, options.first_binding);
    if first_binding > u32::MAX - 3 * MAX_BINDINGS as u32 {
        return Err(Error::invalid(format!("the first binding, {first_binding}, leaves no room for the others")));
    }
    let unit = unit_of(stage, registers)?;
    let (mut code, mut dependencies) = (Vec::new(), Vec::new());
    let (mut survey, mut needs) = (Survey::default(), [Needs::default(); 2]);
    for number in 0..2 {
        let has_copy = unit == Some(Unit::Geometry);
        let calls = needs[0].calls_fetch_shader && stage != Stage::Pixel;
        let Some(unit) = unit.filter(|_| number == 0 || has_copy || calls) else { break };
        let ((name, own), range, start) = (unit.programs()[number], locate(unit, number, registers)?, code.len());
        code.resize(start + (range.end - range.start) as usize, 0);
        if !range.is_empty() && !memory.read(range.start, &mut code[start..]) {
            return Err(Error::invalid(format!("the {name} at {:#x} runs into unmapped memory", range.start)));
        }
        // A vertex shader with no attributes may have no fetch shader to call.
        if number == 0 || has_copy || !range.is_empty() {
            let code = Code { name, slots: code[start..].as_chunks().0 };
            needs[number] = survey.add(code, own, has_copy, prefers_vector(registers))?;
        }
        dependencies.push(range);
    }
    survey.finish();

    let Survey { requests, mut rows, .. } = survey;
    let state = State::of(stage, registers, &needs)?;
    let bindings = requests.iter().map(|&request| Binding::of(request, registers)).collect::<Result<Vec<_>>>()?;
    state.add_rows(&mut rows);
    rows.extend(bindings.iter().filter_map(|binding| binding.row()));
    rows.sort_unstable();
    rows.dedup();
    let set = options.set.unwrap_or(u32::from(stage == Stage::Pixel) + 2 * u32::from(stage == Stage::Geometry));
    let main_slots = dependencies.first().map_or(0, |range| (range.end - range.start) as u32 / SLOT_BYTES as u32);
    let body = Body { shape: Shape { set, first_binding, main_slots, state, rows, bindings }, code: &code };
    let payload = Payload::wrap_with_interface(&LATTE, stage, &interface(&body.shape.state.role), &body.to_bytes()?);
    let (shape, unit) = (body.shape, unit.unwrap_or(Unit::Geometry));
    let resources = shape.resources();
    Ok(Packed { payload, stage, resources, details: Details { shape, unit, code, dependencies, needs, requests } })
}

/// The locations that the translated shader will have, so that the payload links as it does.
fn interface(role: &Role) -> Interface {
    let first = |count: u8| ((1u64 << count) - 1) as u32;
    let mut interface = Interface::default();
    interface.outputs.float = role.outputs().map_or(0, |outputs| first(outputs.parameters));
    interface.feedback = role.outputs().is_some_and(|outputs| outputs.stream_strides != [0; 4]);
    match role {
        Role::Export(_, words) => interface.outputs.uint = first(words.div_ceil(4)),
        Role::Geometry(geometry, _) => {
            interface.primitive = match geometry.input_vertices {
                1 => Some(ExecutionMode::InputPoints),
                2 => Some(ExecutionMode::InputLines),
                4 => Some(ExecutionMode::InputLinesAdjacency),
                6 => Some(ExecutionMode::InputTrianglesAdjacency),
                _ => None,
            };
            interface.output_primitive = match geometry.output_vertices {
                1 => Some(ExecutionMode::OutputPoints),
                2 => Some(ExecutionMode::OutputLineStrip),
                _ => None,
            };
        }
        Role::Pixel(pixel) => {
            let locations = pixel.inputs.iter().flatten().filter_map(|input| input.source.location());
            interface.inputs.float = locations.fold(0, |all, location| all | 1 << location);
            for (location, target) in pixel.targets.iter().enumerate() {
                match target {
                    Some((_, Class::Float)) => interface.outputs.float |= 1 << location,
                    Some((_, Class::Uint)) => interface.outputs.uint |= 1 << location,
                    Some((_, Class::Sint)) => interface.outputs.sint |= 1 << location,
                    None => {}
                }
            }
        }
        _ => {}
    }
    interface
}

impl Packed {
    /// The guest memory that packing read, which is the code.
    pub fn dependencies(&self) -> &[Range<u64>] {
        &self.details.dependencies
    }

    /// Whether the payload and the resource list still serve for `shader`. It is meant for each draw.
    ///
    /// They do after the code, buffers or textures have moved, and after constants or ordinary samplers have changed.
    pub fn is_current(&self, shader: &Shader<'_>, memory: &dyn GuestMemory) -> bool {
        let (Details { shape, needs, requests, .. }, registers) = (&self.details, shader.registers);
        let serves = |(binding, &request): (&Binding, &Request)| {
            Binding::of(request, registers).is_ok_and(|wanted| binding.serves(wanted))
        };
        shader.stage == self.stage
            && State::of(self.stage, registers, needs).is_ok_and(|state| state == shape.state)
            && shape.bindings.iter().zip(requests).all(serves)
            && self.has_same_code(registers, memory)
    }

    fn has_same_code(&self, registers: &RegisterFile, memory: &dyn GuestMemory) -> bool {
        const CHUNK: usize = 1024;
        let (mut buffer, mut rest) = ([0; CHUNK], &self.details.code[..]);
        self.details.dependencies.iter().enumerate().all(|(number, was)| {
            let code;
            (code, rest) = rest.split_at((was.end - was.start) as usize);
            let Ok(now) = locate(self.details.unit, number, registers) else { return false };
            now.end - now.start == code.len() as u64
                && now.step_by(CHUNK).zip(code.chunks(CHUNK)).all(|(address, chunk)| {
                    let found = &mut buffer[..chunk.len()];
                    memory.read(address, found) && found == chunk
                })
        })
    }

    /// Finds what to bind for one draw of a `shader` for which this [is current](Self::is_current).
    /// `alignment` is `minStorageBufferOffsetAlignment`.
    pub fn bind(&self, shader: &Shader<'_>, alignment: u32) -> Result<Bindings> {
        let mut bindings = Bindings::default();
        self.bind_into(shader, alignment, &mut bindings)?;
        Ok(bindings)
    }

    /// As [`bind`](Self::bind), but overwrites `bindings`, and allocates only if they must grow.
    pub fn bind_into(&self, shader: &Shader<'_>, alignment: u32, bindings: &mut Bindings) -> Result<()> {
        if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
            return Err(Error::invalid(format!(
                "the alignment {alignment} is not a power of two up to {MAX_ALIGNMENT}"
            )));
        }
        self.details.shape.bind(self.details.unit, shader.registers, alignment, bindings);
        Ok(())
    }
}
