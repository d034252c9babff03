//! The names that GLSL gives to a shader's bindings, and to the words of its draw data.

use super::stored::{Binding, Body, BufferBinding, Extent};
use crate::Payload;
use crate::error::Result;
use crate::ir::Label;

pub(crate) fn labels(payload: &Payload) -> Result<Vec<Label>> {
    let (body, stage) = (Body::of(payload)?, payload.stage());
    let user_sgprs = body.registers.for_stage(stage)?.program(stage).user_sgprs;
    let word = |at: u32| if at < user_sgprs { format!("user{at}") } else { format!("constant{at}") };
    let mut words: Vec<String> = (0..body.draw_words.into()).map(word).collect();
    let bindings = (body.first_binding..).zip(&body.bindings);
    for (binding, kind) in bindings.clone() {
        let Binding::Buffer(BufferBinding { extent, .. }) = *kind else { continue };
        for (part, name) in [(Extent::Bias, "start"), (Extent::Records, "records")] {
            if let Some(word) = words.get_mut(usize::from(extent) + part as usize) {
                *word = format!("buf{binding}_{name}");
            }
        }
    }
    let label = |(binding, kind): (u32, &Binding)| {
        let (name, words) = match kind {
            Binding::DrawData => ("drawData", std::mem::take(&mut words)),
            Binding::MemoryMap => ("memoryMap", Vec::new()),
            Binding::Gds => ("gds", Vec::new()),
            Binding::SlotMaps => ("slotMaps", Vec::new()),
            Binding::Workspace { .. } => ("workspace", Vec::new()),
            _ => return None,
        };
        Some(Label { set: body.set, binding, name: name.into(), words })
    };
    Ok(bindings.filter_map(label).collect())
}
