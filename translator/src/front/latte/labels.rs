//! The names that GLSL gives to a shader's bindings, and to the words of its draw data.

use super::registers::{PA_CL_UCP, PA_SU_POINT_SIZE, SQ_VTX_BASE_VTX_LOC, SX_ALPHA_REF, VGT_NUM_INDICES};
use super::stored::{Binding, Body, Row};
use crate::Payload;
use crate::error::Result;
use crate::ir::Label;

/// A resource as its own shader counts it.
fn own_number(resource: u16) -> u16 {
    resource - [336, 160].into_iter().find(|&first| first <= resource).unwrap_or(0)
}

/// GX2 puts uniform blocks at 0x80, and attribute buffers at 0xa0.
fn buffer_name(resource: u16) -> String {
    match own_number(resource) {
        number @ 0xa0.. => format!("attributes{}", number - 0xa0),
        number @ 0x80.. => format!("indexedBlock{}", number - 0x80),
        number => format!("buffer{number}"),
    }
}

fn word_names(row: Row) -> [String; 4] {
    let channels = ["x", "y", "z", "w"];
    let (stem, parts) = match row {
        Row::Constant(number) => (format!("c{number}"), channels),
        Row::Buffer(resource) => (buffer_name(resource), ["start", "stride", "end", "unused"]),
        Row::Window => ("window".into(), ["xScale", "xOffset", "yScale", "yOffset"]),
        Row::Registers(offset) => match usize::from(offset) {
            SQ_VTX_BASE_VTX_LOC => ("first".into(), ["vertex", "instance", "unused2", "unused3"]),
            SX_ALPHA_REF => ("alpha".into(), ["reference", "unused1", "unused2", "unused3"]),
            PA_SU_POINT_SIZE => ("point".into(), ["size", "limits", "unused2", "unused3"]),
            VGT_NUM_INDICES => ("thread".into(), ["count", "unused1", "unused2", "unused3"]),
            offset @ PA_CL_UCP.. => (format!("plane{}", (offset - PA_CL_UCP) / 4), channels),
            offset => (format!("border{}", offset % 0x80 / 4), channels),
        },
    };
    parts.map(|part| format!("{stem}_{part}"))
}

pub(crate) fn labels(payload: &Payload) -> Result<Vec<Label>> {
    let shape = Body::of(payload)?.shape;
    let mut labels: Vec<Label> = Vec::new();
    let mut add = |binding: u32, mut name: String, words| {
        // A texture may be bound in several ways, and two programs share the geometry stage.
        if labels.iter().any(|label| label.name == name) {
            name += &format!("_{binding}");
        }
        labels.push(Label { set: shape.set, binding, name, words });
    };
    if !shape.rows.is_empty() {
        add(shape.first_binding, "drawData".into(), shape.rows.iter().copied().flat_map(word_names).collect());
    }
    for (first, binding) in shape.numbered_bindings() {
        let names = match binding {
            Binding::Block { block, .. } => vec![format!("block{}", block % 16)],
            Binding::Buffer { resource, .. } => vec![buffer_name(resource)],
            Binding::Scatter(_) => vec!["exported".into()],
            Binding::Texture(usage, _) => {
                vec![format!("tex{}", own_number(usage.resource)), format!("smp{}", usage.sampler.unwrap_or(0) % 18)]
            }
        };
        (first..).zip(names).take(binding.kinds().count()).for_each(|(number, name)| add(number, name, Vec::new()));
    }
    Ok(labels)
}
