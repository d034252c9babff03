//! Records Maxwell's shaders in a [capture](crate::capture).

use super::{GuestMemory, Shader, pack};
use crate::Stage;
use crate::capture::{ALIGNMENT, Capture, Json, Members, Recording, Work, members};
use crate::error::{Error, Result};

const ATTRIBUTES: u32 = 32;

/// Records a draw or a dispatch of `shaders`, which are all its stages and share their registers.
pub fn capture(shaders: &[Shader<'_>], memory: &dyn GuestMemory, work: &Work) -> Result<Capture> {
    let registers = shaders.first().ok_or_else(|| Error::invalid("a capture needs a shader"))?.registers;
    let (recording, mut stages) = (Recording::new(memory), Members::new());
    for shader in shaders {
        if let Ok(packed) = pack(shader, &recording, &Default::default()) {
            let bound = packed.bind(shader, &recording, ALIGNMENT);
            bound.iter().for_each(|bindings| recording.add_bindings(packed.resources(), bindings));
        }
        let mut banks = Vec::new();
        for (slot, bank) in shader.constant_buffers.iter().enumerate().filter(|(_, bank)| bank.size > 0) {
            recording.add(bank.address, bank.size.into());
            banks.push(members! {"slot": slot as u32, "address": Json::hex(bank.address), "size": bank.size}.into());
        }
        let name = match shader.stage {
            Stage::Hull => "tcs".into(),
            Stage::Domain => "tes".into(),
            stage => stage.to_string(),
        };
        if stages.iter().any(|(earlier, _)| *earlier == name) || shader.registers != registers {
            return Err(Error::invalid("the shaders of a capture are of different stages, and share their registers"));
        }
        stages.push((
            name,
            members! {"address": Json::hex(shader.address), "constant_buffers": Json::List(banks)}.into(),
        ));
    }
    if shaders.iter().any(|shader| shader.stage == Stage::Vertex) {
        let attributes = (0..ATTRIBUTES).filter_map(|location| registers.vertex_attribute(location).ok()?);
        let streams = attributes.filter_map(|attribute| registers.vertex_stream(attribute.binding));
        streams.for_each(|stream| recording.add(stream.address, stream.size));
    }
    recording.finish("maxwell-sm53", members! {"registers": Json::registers(registers.named()), "stages": stages}, work)
}
