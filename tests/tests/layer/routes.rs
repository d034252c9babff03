//! Each way by which code reaches a real driver gives the guest's result.

use ash::{ext, khr, vk};
use vk::{GraphicsPipelineLibraryFlagsEXT as Part, ShaderStageFlags as Stages};
use vkguest_tests::Driver;

use crate::app::{Wishes, shader_object, stage, summary};
use crate::guest::{Guest, counted_from, ordinary_compute, ordinary_vertex};
use crate::rig::{ONE_PIXEL, Rig, VIEWPORT};
use crate::{alone, assert_says, isolated, logged};

const SUCCESS: vk::Result = vk::Result::SUCCESS;

/// A device that can draw, make libraries and take code in a stage's chain.
fn with_libraries() -> Rig {
    let mut newest = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
    let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default().graphics_pipeline_library(true);
    let device = vk::DeviceCreateInfo::default().push_next(&mut newest).push_next(&mut libraries);
    let extensions = &[khr::pipeline_library::NAME, ext::graphics_pipeline_library::NAME];
    Rig::new(&Wishes { validate: true, extensions, device, ..Default::default() })
}

#[track_caller]
fn on_both_lavapipes(body: impl Fn(&Rig)) {
    isolated(Driver::Lavapipe(8), |_| body(&with_libraries()));
    isolated(Driver::Lavapipe26, |_| body(&with_libraries()));
}

#[test]
fn a_batch_mixes_modules_inline_code_ordinary_code_and_a_failure() {
    on_both_lavapipes(|rig| {
        let (first, second) = (Guest::counting_from(100), Guest::whole_wave());
        let mut inline = vk::ShaderModuleCreateInfo::default().code(&second.payload);
        let entries = [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::bytes_of(&77u32));
        let stages = [
            rig.stage(&first).specialization_info(&constants),
            rig.stage(&Guest::untranslatable(0)),
            stage(Stages::COMPUTE).module(rig.module(&ordinary_compute())).specialization_info(&constants),
            stage(Stages::COMPUTE).push_next(&mut inline),
        ];
        let created = rig.compute_pipelines(&stages.map(|stage| rig.compute(stage)));
        assert_eq!(summary(&created), (vec![true, false, true, true], vk::Result::ERROR_UNKNOWN));
        let [error] = &rig.take_errors().try_into().unwrap();
        assert_says(error, &[&Guest::untranslatable(0).hash(), "offset 0x8", "unknown instruction", "0xffffffff"]);

        assert_eq!(rig.dispatch(&first, created.0[0]), counted_from(100));
        assert_eq!(rig.dispatch(&first, created.0[2]), counted_from(77));
        assert_eq!(rig.dispatch(&second, created.0[3]), [40; 64]);
    });
}

#[test]
fn a_pipeline_mixes_guest_and_ordinary_stages() {
    on_both_lavapipes(|rig| {
        let pixel = Guest::pixel(123);
        let stages = [stage(Stages::VERTEX).module(rig.module(&ordinary_vertex())), rig.stage(&pixel)];
        let (pipelines, result) = rig.graphics_pipelines(&[rig.graphics(&stages)]);
        assert_eq!((result, rig.draw(&pixel, pipelines[0])), (SUCCESS, 123));
    });
}

#[test]
fn libraries_link_after_their_modules_are_gone() {
    on_both_lavapipes(|rig| {
        let pixel = Guest::pixel(456);
        let mut inline = vk::ShaderModuleCreateInfo::default().code(&pixel.payload);
        let stages = [rig.stage(&Guest::vertex()), stage(Stages::FRAGMENT).push_next(&mut inline)];
        let parts = [
            (Part::VERTEX_INPUT_INTERFACE, &[][..]),
            (Part::PRE_RASTERIZATION_SHADERS, &stages[..1]),
            (Part::FRAGMENT_SHADER, &stages[1..]),
            (Part::FRAGMENT_OUTPUT_INTERFACE, &[]),
        ];
        let libraries = parts.map(|(part, stages)| {
            let mut part = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
            let mut rendering = vk::PipelineRenderingCreateInfo::default();
            let info = rig.graphics(stages).flags(vk::PipelineCreateFlags::LIBRARY_KHR);
            let (pipelines, result) = rig.graphics_pipelines(&[info.push_next(&mut part).push_next(&mut rendering)]);
            result.result_with_success(pipelines[0]).unwrap()
        });
        rig.destroy_module(stages[0].module);

        let mut links = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
        let info = vk::GraphicsPipelineCreateInfo::default().layout(rig.layout).push_next(&mut links);
        let (pipelines, result) = rig.graphics_pipelines(&[info]);
        assert_eq!((result, rig.draw(&pixel, pipelines[0])), (SUCCESS, 456));
    });
}

#[test]
fn a_vertex_shader_is_translated_once_more_for_a_pixel_shader_that_needs_copies() {
    alone(|folder| {
        let (rig, vertex, pixel) = (with_libraries(), Guest::vertex(), Guest::pixel_interpolating_twice());
        let stages = [rig.stage(&pixel), rig.stage(&vertex)];
        let (pipelines, result) = rig.graphics_pipelines(&[rig.graphics(&stages); 3]);
        assert_eq!((result, rig.draw(&pixel, pipelines[2])), (SUCCESS, 4));
        assert_eq!(logged(folder, &format!("hash={}-0to1", vertex.hash())).len(), 1);

        let stages = [stages[0], stage(Stages::VERTEX).module(rig.module(&ordinary_vertex()))];
        assert_eq!(rig.graphics_pipelines(&[rig.graphics(&stages)]).1, vk::Result::ERROR_UNKNOWN);
        assert_says(&rig.take_errors()[0], &["location 0 in two ways", "fragmentShaderBarycentric"]);
    });
}

fn with_shader_objects() -> Rig {
    let mut newest = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
    let mut objects = vk::PhysicalDeviceShaderObjectFeaturesEXT::default().shader_object(true);
    let device = vk::DeviceCreateInfo::default().push_next(&mut newest).push_next(&mut objects);
    Rig::new(&Wishes { extensions: &[ext::shader_object::NAME], device, ..Default::default() })
}

#[test]
fn shader_objects_dispatch() {
    isolated(Driver::Lavapipe26, |_| {
        let rig = with_shader_objects();
        let functions = ext::shader_object::Device::new(&rig.instance, &rig.device);
        let (good, bad, ordinary) = (Guest::whole_wave(), Guest::untranslatable(0), ordinary_compute());
        let info = |code| shader_object(Stages::COMPUTE, code).set_layouts(&rig.set_layouts);
        let created = rig.shader_objects(&[info(&good.payload), info(&bad.payload), info(&ordinary)]);
        assert_eq!(summary(&created), (vec![true, false, true], vk::Result::ERROR_INITIALIZATION_FAILED));
        assert_says(&rig.take_errors()[0], &["unknown instruction"]);

        let dispatch = |shader| {
            // SAFETY: the commands are being recorded, and the sets are bound.
            rig.run(&good, |commands| unsafe {
                functions.cmd_bind_shaders(commands, &[Stages::COMPUTE], &[shader]);
                rig.device.cmd_dispatch(commands, 1, 1, 1);
            })
        };
        assert_eq!([dispatch(created.0[0]), dispatch(created.0[2])], [vec![40; 64], counted_from(1000)]);
    });
}

#[test]
fn linked_shader_objects_draw() {
    isolated(Driver::Lavapipe26, |_| {
        let rig = with_shader_objects();
        let objects = ext::shader_object::Device::new(&rig.instance, &rig.device);
        let (vertex, pixel) = (Guest::vertex(), Guest::pixel_interpolating_twice());
        let infos = [
            shader_object(Stages::VERTEX, &vertex.payload).next_stage(Stages::FRAGMENT),
            shader_object(Stages::FRAGMENT, &pixel.payload),
        ];
        let infos = infos.map(|info| info.flags(vk::ShaderCreateFlagsEXT::LINK_STAGE).set_layouts(&rig.set_layouts));
        let (shaders, result) = rig.shader_objects(&infos);
        assert_eq!(result, SUCCESS);

        // SAFETY: the commands are being recorded, and this is the state that a draw with no attachment needs.
        let sum = rig.draw_with(&pixel, |commands| unsafe {
            objects.cmd_bind_shaders(commands, &[Stages::VERTEX, Stages::FRAGMENT], &shaders);
            objects.cmd_set_vertex_input(commands, &[], &[]);
            objects.cmd_set_primitive_topology(commands, vk::PrimitiveTopology::TRIANGLE_LIST);
            objects.cmd_set_primitive_restart_enable(commands, false);
            objects.cmd_set_viewport_with_count(commands, &[VIEWPORT]);
            objects.cmd_set_scissor_with_count(commands, &[ONE_PIXEL]);
            objects.cmd_set_rasterizer_discard_enable(commands, false);
            objects.cmd_set_polygon_mode(commands, vk::PolygonMode::FILL);
            objects.cmd_set_cull_mode(commands, vk::CullModeFlags::NONE);
            objects.cmd_set_front_face(commands, vk::FrontFace::CLOCKWISE);
            objects.cmd_set_rasterization_samples(commands, vk::SampleCountFlags::TYPE_1);
            objects.cmd_set_sample_mask(commands, vk::SampleCountFlags::TYPE_1, &[1]);
            objects.cmd_set_alpha_to_coverage_enable(commands, false);
            objects.cmd_set_depth_test_enable(commands, false);
            objects.cmd_set_depth_write_enable(commands, false);
            objects.cmd_set_depth_bias_enable(commands, false);
            objects.cmd_set_stencil_test_enable(commands, false);
        });
        assert_eq!(sum, 4);
    });
}

#[test]
fn each_device_translates_for_itself_and_outlives_the_others() {
    alone(|_| {
        let guest = Guest::doubles();
        crate::set("VKGUEST_DISABLE_FEATURES", "shaderFloat64");
        let lacking = Rig::new(&Wishes::default());
        crate::set("VKGUEST_DISABLE_FEATURES", "");
        let able = Rig::new(&Wishes::default());
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        // SAFETY: the create infos are valid, and the device has no child left when it is destroyed.
        unsafe {
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let sibling = able.instance.create_device(able.physical, &info, None).unwrap();
            let info = vk::ShaderModuleCreateInfo::default().code(&guest.payload);
            sibling.destroy_shader_module(sibling.create_shader_module(&info, None).unwrap(), None);
            assert_eq!(able.status(&guest).0, vkguest::layer::ModuleStatus::Unknown);
            sibling.destroy_device(None);
        }

        assert_eq!(lacking.pipeline(&guest), Err(vk::Result::ERROR_UNKNOWN));
        assert_says(&lacking.take_errors()[0], &["needs shaderFloat64"]);
        drop(lacking);
        assert_eq!(able.dispatch(&guest, able.pipeline(&guest).unwrap()), counted_from(0));
    });
}
