//! The names that GLSL gives to a shader's bindings, and to the words of its draw data.

use std::ops::Range;

use super::stored::{Binding, Body, BufferBinding, Extent};
use crate::Payload;
use crate::error::Result;
use crate::ir::Label;

pub(crate) fn labels(payload: &Payload) -> Result<Vec<Label>> {
    let (stage, mut labels, mut first_word) = (payload.stage(), Vec::new(), 0);
    for (body, prefix) in Body::all_of(payload)?.iter().zip(["", "second"]) {
        let user_sgprs = body.registers.for_stage(stage)?.program(stage).user_sgprs;
        labels.extend(labels_of(body, first_word..first_word + user_sgprs, prefix));
        first_word = body.draw_words.into();
    }
    Ok(labels)
}

/// `user_data` is where the draw data has the user SGPRs. `prefix` keeps the names of two programs apart.
fn labels_of(body: &Body<'_>, user_data: Range<u32>, prefix: &str) -> Vec<Label> {
    let word = |at: u32| {
        if user_data.contains(&at) { format!("user{}", at - user_data.start) } else { format!("constant{at}") }
    };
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
        let name = if prefix.is_empty() { name.into() } else { format!("{prefix}_{name}") };
        Some(Label { set: body.set, binding, name, words })
    };
    bindings.filter_map(label).collect()
}
