//! Records GCN's shaders in a [capture](crate::capture).

use super::registers::HardwareStage;
use super::{GuestMemory, Shader, Stages, pack, pack_stages};
use crate::Stage;
use crate::capture::{ALIGNMENT, Capture, Command, Draw, Json, Members, Recording, Work, members};
use crate::error::{Error, Result};

/// Records a draw of `stages`, with the pixel `shader` if it has one; or without `stages`, a dispatch of `shader`.
pub fn capture(
    stages: Option<&Stages<'_>>,
    shader: Option<&Shader<'_>>,
    memory: &dyn GuestMemory,
    work: &Work,
) -> Result<Capture> {
    let (recording, mut work) = (Recording::new(memory), work.clone());
    let (mut entries, name) = match (stages, shader.map(|shader| shader.stage), &mut work.command) {
        (None, Some(Stage::Compute), Command::Dispatch(_)) => (Members::new(), "cs"),
        (Some(stages), Some(Stage::Pixel) | None, Command::Draw(draw)) => {
            (record_stages(stages, draw, &recording)?, "ps")
        }
        _ => return Err(Error::invalid("a capture is a dispatch of a compute shader, or a draw of a set of stages")),
    };
    if let Some(shader) = shader {
        if let Ok(packed) = pack(shader, &recording, &Default::default()) {
            let bound = packed.bind(shader, &recording, ALIGNMENT);
            bound.iter().for_each(|bindings| recording.add_bindings(packed.resources(), bindings));
        }
        entries.push((name.into(), entry(shader, true)));
    }
    recording.finish("gcn-gfx7", members! {"stages": entries, "blend": true}, &work)
}

fn record_stages(stages: &Stages<'_>, draw: &mut Draw, recording: &Recording<'_>) -> Result<Members> {
    let enabled = stages.registers.enabled_stages()?;
    // A replay's draw is direct, so an indirect one's bases go into the SGPRs in which the GPU would have put them.
    let [base_vertex, first_instance] = stages.registers.indirect_sgprs();
    let mut user_data = stages.shader(enabled[0]).user_data.to_vec();
    let base_vertex = base_vertex.map(|sgpr| (sgpr, std::mem::take(&mut draw.base_vertex).cast_unsigned()));
    for (sgpr, value) in base_vertex.into_iter().chain(first_instance.map(|sgpr| (sgpr, draw.first_instance))) {
        user_data.get_mut(sgpr as usize).into_iter().for_each(|word| *word = value);
    }
    let mut registers = stages.registers.clone();
    registers.set_indirect_sgprs(None, None);
    let mut direct = Stages { registers: &registers, ..*stages };
    let first = match enabled[0] {
        HardwareStage::Ls => &mut direct.ls,
        HardwareStage::Es => &mut direct.es,
        _ => &mut direct.vs,
    };
    first.user_data = &user_data;

    if let Ok(packed) = pack_stages(&direct, recording, &Default::default()) {
        for (index, shader) in packed.shaders().iter().enumerate() {
            let bound = packed.bind(index, &direct, recording, ALIGNMENT);
            bound.iter().for_each(|bindings| recording.add_bindings(shader.resources(), bindings));
        }
    }
    // The stages of a capture see each other's registers, so one of them lists those of the set.
    let each = |&stage: &HardwareStage| {
        (format!("{stage:?}").to_lowercase(), entry(&direct.shader(stage), stage == HardwareStage::Vs))
    };
    Ok(enabled.iter().map(each).collect())
}

fn entry(shader: &Shader<'_>, with_registers: bool) -> Json {
    Json::Object(members! {
        "address": Json::hex(shader.address),
        "user_data": Json::words(shader.user_data),
        "registers": Json::registers(shader.registers.named().filter(|_| with_registers)),
    })
}
