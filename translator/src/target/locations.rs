//! How many locations a device gives to the inputs and outputs of each stage.

use ash::vk::PhysicalDeviceLimits;
use serde::{Deserialize, Serialize};

use crate::Stage;
use crate::error::{Error, Result};
use crate::ir::VaryingDecl;

/// One of Vulkan's limits.
struct Limit {
    stage: Stage,
    is_for_outputs: bool,
    is_for_patches: bool,
    name: &'static str,
    locations: fn(&PhysicalDeviceLimits) -> u32,
}

const fn inputs(stage: Stage, name: &'static str, locations: fn(&PhysicalDeviceLimits) -> u32) -> Limit {
    Limit { stage, is_for_outputs: false, is_for_patches: false, name, locations }
}

const fn outputs(stage: Stage, name: &'static str, locations: fn(&PhysicalDeviceLimits) -> u32) -> Limit {
    Limit { is_for_outputs: true, ..inputs(stage, name, locations) }
}

const LIMITS: [Limit; 11] = [
    inputs(Stage::Vertex, "maxVertexInputAttributes", |it| it.max_vertex_input_attributes),
    outputs(Stage::Vertex, "maxVertexOutputComponents", |it| it.max_vertex_output_components / 4),
    inputs(Stage::Hull, "maxTessellationControlPerVertexInputComponents", |it| {
        it.max_tessellation_control_per_vertex_input_components / 4
    }),
    outputs(Stage::Hull, "maxTessellationControlPerVertexOutputComponents", |it| {
        it.max_tessellation_control_per_vertex_output_components / 4
    }),
    Limit {
        is_for_patches: true,
        ..outputs(Stage::Hull, "maxTessellationControlPerPatchOutputComponents", |it| {
            it.max_tessellation_control_per_patch_output_components / 4
        })
    },
    inputs(Stage::Domain, "maxTessellationEvaluationInputComponents", |it| {
        it.max_tessellation_evaluation_input_components / 4
    }),
    outputs(Stage::Domain, "maxTessellationEvaluationOutputComponents", |it| {
        it.max_tessellation_evaluation_output_components / 4
    }),
    inputs(Stage::Geometry, "maxGeometryInputComponents", |it| it.max_geometry_input_components / 4),
    outputs(Stage::Geometry, "maxGeometryOutputComponents", |it| it.max_geometry_output_components / 4),
    inputs(Stage::Pixel, "maxFragmentInputComponents", |it| it.max_fragment_input_components / 4),
    outputs(Stage::Pixel, "maxFragmentOutputAttachments", |it| it.max_fragment_output_attachments),
];

/// The locations that each of [`LIMITS`] allows. By default there is no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LocationLimits(Option<[u32; LIMITS.len()]>);

impl LocationLimits {
    pub fn of(device: &PhysicalDeviceLimits) -> Self {
        Self(Some(LIMITS.each_ref().map(|limit| (limit.locations)(device))))
    }

    /// `varyings` are those that the module declares.
    pub fn check<'a>(&self, stage: Stage, varyings: impl Iterator<Item = &'a VaryingDecl> + Clone) -> Result<()> {
        for (limit, &most) in LIMITS.iter().zip(self.0.iter().flatten()).filter(|(limit, _)| limit.stage == stage) {
            let counted =
                varyings.clone().filter(|it| (it.output, it.patch) == (limit.is_for_outputs, limit.is_for_patches));
            let mut locations: Vec<u32> = counted.map(|varying| varying.location).collect();
            locations.sort_unstable();
            locations.dedup();
            // A patch's locations follow those of the vertices. Of any others, the unused ones below the highest count.
            let needed =
                locations.last().filter(|_| !limit.is_for_patches).map_or(locations.len(), |&last| last as usize + 1);
            // A limit of 0 is that of a stage which the device lacks, and that is refused by the name of its feature.
            if (1..needed).contains(&(most as usize)) {
                let side = if limit.is_for_outputs { "outputs" } else { "inputs" };
                let what = format!("locations for {side}, which is all that the device's {} allows", limit.name);
                return Err(Error::too_large(&what, most as usize));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_counts_the_locations_of_its_own_stage_and_side() {
        // The least that Vulkan allows, but for the patch.
        let limits = LocationLimits::of(&PhysicalDeviceLimits {
            max_fragment_input_components: 64,
            max_fragment_output_attachments: 4,
            max_tessellation_control_per_vertex_output_components: 64,
            max_tessellation_control_per_patch_output_components: 8,
            ..Default::default()
        });
        for (stage, output, patch, most, name) in [
            (Stage::Pixel, false, false, 16, "maxFragmentInputComponents"),
            (Stage::Pixel, true, false, 4, "maxFragmentOutputAttachments"),
            (Stage::Hull, true, false, 16, "PerVertexOutputComponents"),
            (Stage::Hull, true, true, 2, "PerPatchOutputComponents"),
        ] {
            // Two halves of each location.
            let half = |number: u32| VaryingDecl { patch, ..VaryingDecl::new(output, number / 2) };
            let check = |locations: u32| limits.check(stage, Vec::from_iter((0..2 * locations).map(half)).iter());
            check(most).unwrap();
            assert!(check(most + 1).unwrap_err().to_string().contains(name));
        }
    }

    #[test]
    fn a_lone_location_cannot_lie_past_the_limit() {
        let limits = LocationLimits::of(&PhysicalDeviceLimits {
            max_vertex_output_components: 64,
            max_geometry_input_components: 64,
            max_fragment_input_components: 64,
            ..Default::default()
        });
        for (stage, output) in [(Stage::Vertex, true), (Stage::Geometry, false), (Stage::Pixel, false)] {
            let fits = |location| limits.check(stage, [VaryingDecl::new(output, location)].iter()).is_ok();
            assert_eq!([15, 16].map(fits), [true, false], "{stage:?}");
        }
    }
}
