//! What a batch returns when some of its entries fail, in the layer or in the driver.

use ash::vk::{self, PipelineCreateFlags as Flags, ShaderStageFlags as Stages};

use crate::app::{App, shader_object, stage, summary};
use crate::guest::{Guest, ordinary_compute};
use crate::mock::{self, DRIVER};
use crate::{alone, assert_says};

const OURS: vk::Result = vk::Result::ERROR_UNKNOWN;
const THEIRS: vk::Result = vk::Result::ERROR_OUT_OF_HOST_MEMORY;

/// Entries that work, that the layer refuses, and that the driver refuses.
fn kinds(app: &App) -> [vk::ComputePipelineCreateInfo<'static>; 3] {
    let ordinary = ordinary_compute();
    let refused = stage(Stages::COMPUTE).module(app.module(&ordinary));
    DRIVER.lock().unwrap().refused = ordinary;
    [app.stage(&Guest::counting_from(0)), app.stage(&Guest::untranslatable(0)), refused].map(|stage| app.compute(stage))
}

#[test]
fn an_early_return_leaves_the_rest_null_whoever_fails() {
    alone(|_| {
        let app = mock::app();
        let [good, bad, refused] = kinds(&app);
        let early = |info: vk::ComputePipelineCreateInfo<'static>| info.flags(Flags::EARLY_RETURN_ON_FAILURE);
        let cases = [
            ([early(good), bad, good], [true, false, true], OURS),
            ([good, early(bad), good], [true, false, false], OURS),
            ([good, refused, good], [true, false, true], THEIRS),
            ([early(refused), bad, good], [false, false, false], THEIRS),
            ([bad, bad, bad], [false, false, false], OURS),
        ];
        for (infos, created, result) in cases {
            assert_eq!(summary(&app.compute_pipelines(&infos)), (created.into(), result));
        }

        let mut wide = vk::PipelineCreateFlags2CreateInfoKHR::default()
            .flags(vk::PipelineCreateFlags2KHR::EARLY_RETURN_ON_FAILURE);
        assert_eq!(summary(&app.compute_pipelines(&[bad.push_next(&mut wide), good])), (vec![false, false], OURS));
        assert_eq!(DRIVER.lock().unwrap().modules.len(), 3, "the layer's own modules are gone");
        app.take_errors();
    });
}

#[test]
fn a_derivative_follows_its_base_or_does_without() {
    alone(|_| {
        let app = mock::app();
        let [good, bad, _] = kinds(&app);
        let from = |base| good.flags(Flags::DERIVATIVE).base_pipeline_index(base);
        let (pipelines, _) = app.compute_pipelines(&[bad, good, from(1), from(0)]);
        let [moved, orphan] =
            [2, 3].map(|index| mock::seen(pipelines[index])).map(|seen| (seen.flags, seen.base_index));
        assert_eq!([moved, orphan], [(Flags::DERIVATIVE, 0), (Flags::empty(), -1)]);
        assert_eq!(app.take_errors().len(), 1);
    });
}

#[test]
fn one_attempt_reports_every_stage() {
    alone(|_| {
        let app = mock::app();
        let stages =
            [app.stage(&Guest::vertex().damaged()), app.stage(&Guest::counting_from(0)).stage(Stages::FRAGMENT)];
        let created = app.graphics_pipelines(&[vk::GraphicsPipelineCreateInfo::default().stages(&stages)]);
        assert_eq!(summary(&created), (vec![false], OURS));
        let [damaged, misplaced] = &app.take_errors().try_into().unwrap();
        assert_says(damaged, &["damaged", "checksum"]);
        assert_says(misplaced, &["packed for the COMPUTE stage", "used as FRAGMENT"]);
    });
}

#[test]
fn a_shader_object_takes_along_those_that_are_linked_to_it() {
    alone(|_| {
        let app = mock::app();
        let (vertex, pixel, compute) = (Guest::vertex(), Guest::pixel(0).damaged(), Guest::counting_from(0));
        let [vertex, pixel, compute] =
            [&vertex, &pixel, &compute].map(|guest| shader_object(guest.stage.vk_flags(), &guest.payload));
        let linked = [vertex, pixel].map(|info| info.flags(vk::ShaderCreateFlagsEXT::LINK_STAGE));
        let failed = vk::Result::ERROR_INITIALIZATION_FAILED;
        assert_eq!(summary(&app.shader_objects(&[vertex, pixel, compute])), (vec![true, false, true], failed));
        assert_eq!(summary(&app.shader_objects(&[linked[0], linked[1], compute])), (vec![false, false, true], failed));

        // The result is that of the first null handle.
        let ordinary = ordinary_compute();
        DRIVER.lock().unwrap().refused = ordinary.clone();
        let refused = shader_object(Stages::COMPUTE, &ordinary);
        assert_eq!(
            [app.shader_objects(&[refused, pixel]).1, app.shader_objects(&[pixel, refused]).1],
            [THEIRS, failed]
        );
        assert_eq!(app.take_errors().len(), 4);
    });
}

#[test]
fn a_guest_in_a_shader_group_is_refused_by_name() {
    alone(|_| {
        let app = mock::app();
        let stages = [app.stage(&Guest::vertex())];
        let groups = [vk::GraphicsShaderGroupCreateInfoNV::default().stages(&stages)];
        let mut groups = vk::GraphicsPipelineShaderGroupsCreateInfoNV::default().groups(&groups);
        assert_eq!(app.graphics_pipelines(&[vk::GraphicsPipelineCreateInfo::default().push_next(&mut groups)]).1, OURS);
        assert_says(&app.take_errors()[0], &["VkGraphicsShaderGroupCreateInfoNV is not supported"]);
    });
}
