//! What the layer hands to the driver: translated code, and all else as it came.

use std::collections::BTreeSet;
use std::ffi::{CString, c_void};
use std::mem::transmute;
use std::ptr::{from_ref, null};

use ash::vk::{self, Handle, PipelineShaderStageCreateFlags as StageFlags, ShaderStageFlags as Stages};
use vkguest::Payload;

use crate::app::{App, Wishes, shader_object, stage, system_loader};
use crate::guest::{Guest, ordinary_compute};
use crate::mock::{self, DRIVER, digest};
use crate::{alone, assert_says};

/// A structure that no version of Vulkan has yet.
fn unknown() -> vk::BaseInStructure<'static> {
    vk::BaseInStructure { s_type: vk::StructureType::from_raw(1_888_888_000), ..Default::default() }
}

fn address<T>(value: &T) -> usize {
    from_ref(value).addr()
}

#[test]
fn chains_allocators_and_specialisation_arrive_intact() {
    alone(|_| {
        let (app, guest) = (mock::app(), Guest::counting_from(0xabcd_ef01));
        let (chains, allocator, constants) = ([unknown(); 3], vk::AllocationCallbacks::default(), Default::default());
        let [for_module, for_stage, for_pipeline] = chains.each_ref().map(|chain| from_ref(chain).cast());
        let code = vk::ShaderModuleCreateInfo { p_next: for_module, ..Default::default() }.code(&guest.payload);
        // SAFETY: the create infos are valid, and the mock driver calls no allocator.
        let (module, pipelines) = unsafe {
            let module = app.device.create_shader_module(&code, Some(&allocator)).unwrap();
            let stage = vk::PipelineShaderStageCreateInfo { p_next: for_stage, ..stage(Stages::COMPUTE) };
            let info = app.compute(stage.module(module).specialization_info(&constants));
            let infos = [vk::ComputePipelineCreateInfo { p_next: for_pipeline, ..info }];
            let before = format!("{infos:?}");
            let pipelines = app.device.create_compute_pipelines(Default::default(), &infos, Some(&allocator)).unwrap();
            assert_eq!(format!("{infos:?}"), before, "the application's create info is not written to");
            (module, pipelines)
        };

        let (_, chain, module_allocator) = DRIVER.lock().unwrap().modules[&module.as_raw()];
        assert_eq!((chain, module_allocator), (for_module.addr(), address(&allocator)));
        let seen = mock::seen(pipelines[0]);
        assert_eq!((seen.chain, seen.allocator), (for_pipeline.addr(), address(&allocator)));
        assert_eq!(
            (&seen.stages[0].chain[..], seen.stages[0].specialisation),
            (&[for_stage.addr()][..], address(&constants))
        );
        assert!(seen.stages[0].code.contains(&0xabcd_ef01) && !Payload::recognise(&seen.stages[0].code));

        let info = vk::ShaderCreateInfoEXT { p_next: for_stage, ..shader_object(Stages::COMPUTE, &guest.payload) };
        let object = mock::seen(app.shader_objects(&[info.specialization_info(&constants)]).0[0]).stages.remove(0);
        assert_eq!((object.chain, object.specialisation), (vec![for_stage.addr()], address(&constants)));
        assert_eq!(object.code, seen.stages[0].code);
    });
}

#[test]
fn ordinary_code_and_binaries_are_not_touched_and_start_no_thread() {
    alone(|_| {
        let (app, ordinary, guest) = (mock::app(), ordinary_compute(), Guest::counting_from(0));
        let (pipelines, _) =
            app.compute_pipelines(&[app.compute(stage(Stages::COMPUTE).module(app.module(&ordinary)))]);
        assert_eq!(mock::code(pipelines[0]), ordinary);
        let binary = shader_object(Stages::COMPUTE, &guest.payload).code_type(vk::ShaderCodeTypeEXT::BINARY);
        assert_eq!(mock::seen(app.shader_objects(&[binary]).0[0]).stages[0].code, guest.payload);
        assert_eq!(crate::stress::workers(), 0);
    });
}

#[test]
fn stages_that_a_library_ignores_are_not_read() {
    alone(|_| {
        let parts = vk::GraphicsPipelineLibraryFlagsEXT::VERTEX_INPUT_INTERFACE;
        let mut parts = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(parts);
        let info =
            vk::GraphicsPipelineCreateInfo { stage_count: 2, p_stages: std::ptr::dangling(), ..Default::default() };
        let info = info.flags(vk::PipelineCreateFlags::LIBRARY_KHR);
        assert_eq!(mock::app().graphics_pipelines(&[info, info.push_next(&mut parts)]).1, vk::Result::SUCCESS);
    });
}

#[test]
fn code_that_a_pipeline_from_binaries_ignores_is_not_read() {
    #[repr(C)]
    struct Binaries(vk::BaseInStructure<'static>, u32, *const u64);
    alone(|_| {
        let (app, guest, s_type) =
            (mock::app(), Guest::counting_from(0xbeef), vk::StructureType::from_raw(1_000_483_002));
        let code = |count, mut inline: vk::ShaderModuleCreateInfo<'_>| {
            let binaries = Binaries(vk::BaseInStructure { s_type, ..Default::default() }, count, &7);
            let info = app.compute(stage(Stages::COMPUTE).push_next(&mut inline));
            let info = vk::ComputePipelineCreateInfo { p_next: from_ref(&binaries).cast(), ..info };
            mock::code(app.compute_pipelines(&[info]).0[0])
        };
        let dangling =
            vk::ShaderModuleCreateInfo { code_size: 4096, p_code: std::ptr::dangling(), ..Default::default() };
        assert!(code(1, dangling).is_empty());
        assert!(code(0, dangling.code(&guest.payload)).contains(&0xbeef));
    });
}

#[test]
fn a_whole_wave_asks_for_full_subgroups_of_one_size() {
    alone(|_| {
        let (app, chain) = (mock::app(), unknown());
        let wave = app.stage(&Guest::whole_wave());
        let varying = vk::PipelineShaderStageCreateInfo { p_next: from_ref(&chain).cast(), ..wave };
        let varying = varying.flags(StageFlags::ALLOW_VARYING_SUBGROUP_SIZE);
        let seen = mock::seen(app.compute_pipelines(&[app.compute(varying)]).0[0]).stages.remove(0);
        assert_eq!((seen.flags, seen.subgroup_size), (StageFlags::REQUIRE_FULL_SUBGROUPS.as_raw(), Some(64)));
        assert_eq!(seen.chain[1..], [address(&chain)]);

        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(32);
        assert_eq!(app.compute_pipelines(&[app.compute(wave.push_next(&mut size))]).1, vk::Result::ERROR_UNKNOWN);
        assert_says(&app.take_errors()[0], &["needs subgroups of 64", "asks for 32"]);
    });
}

#[test]
fn an_identifier_names_the_code_that_the_driver_compiles() {
    alone(|_| {
        let app = mock::app();
        let functions = ash::ext::shader_module_identifier::Device::new(&app.instance, &app.device).fp().clone();
        let identifier = |code: &[u32]| {
            let ([mut of_module, mut of_code], device) =
                ([vk::ShaderModuleIdentifierEXT::default(); 2], app.device.handle());
            let info = vk::ShaderModuleCreateInfo::default().code(code);
            // SAFETY: the module and the create info are valid.
            unsafe {
                (functions.get_shader_module_identifier_ext)(device, app.module(code), &mut of_module);
                (functions.get_shader_module_create_info_identifier_ext)(device, &info, &mut of_code);
            }
            assert_eq!(of_module.identifier, of_code.identifier);
            of_code.identifier
        };
        let (guest, ordinary) = (Guest::counting_from(5), ordinary_compute());
        assert_eq!(identifier(&guest.payload), digest(&mock::code(app.pipeline(&guest).unwrap())));
        assert_eq!(identifier(&ordinary), digest(&ordinary));
        assert_ne!(identifier(&Guest::untranslatable(0).payload), [0; 32]);
    });
}

#[test]
fn keys_binaries_and_memory_requirements_come_from_the_translated_code() {
    type Key = unsafe extern "system" fn(vk::Device, *const c_void, &mut [u8; 32]) -> vk::Result;
    type Binaries = unsafe extern "system" fn(vk::Device, &[*const c_void; 5], usize, &mut [u8; 32]) -> vk::Result;
    alone(|_| {
        let (app, guest) = (mock::app(), Guest::counting_from(5));
        let (device, info) = (app.device.handle(), app.compute(app.stage(&guest)));
        let s_type = vk::StructureType::from_raw(1_000_483_007);
        let any = vk::BaseInStructure { s_type, p_next: from_ref(&info).cast(), ..Default::default() };
        let (any, [mut global, mut key, mut binary]) = (from_ref(&any).cast(), [[0; 32]; 3]);
        let mut memory = vk::MemoryRequirements2::default();
        // SAFETY: the functions have these types in the mock driver.
        unsafe {
            let get_key: Key = transmute(app.function(c"vkGetPipelineKeyKHR"));
            let create_binaries: Binaries = transmute(app.function(c"vkCreatePipelineBinariesKHR"));
            get_key(device, null(), &mut global).result().unwrap();
            get_key(device, any, &mut key).result().unwrap();
            create_binaries(device, &[null(), null(), null(), null(), any], 0, &mut binary).result().unwrap();
            let nvidia = ash::nv::device_generated_commands_compute::Device::new(&app.instance, &app.device);
            (nvidia.fp().get_pipeline_indirect_memory_requirements_nv)(device, &info, &mut memory);
        }
        let code = mock::code(app.pipeline(&guest).unwrap());
        assert_eq!([global, key, binary], [digest(&[]), digest(&code), digest(&code)]);
        assert_eq!(memory.memory_requirements.size, code.len() as u64);
    });
}

#[test]
fn no_command_or_queue_function_is_hooked() {
    alone(|_| {
        let (app, header) = (mock::app(), std::fs::read_to_string("/usr/include/vulkan/vulkan_core.h").unwrap());
        let names = header.split("*PFN_").skip(1).map(|rest| rest.split(')').next().unwrap());
        let names: BTreeSet<_> = names
            .filter(|name| name.starts_with("vkCmd") || name.contains("Queue") || name.contains("CommandBuffer"))
            .collect();
        assert!(names.len() > 200);
        for name in names {
            let found = app.function(&CString::new(name).unwrap()).unwrap();
            assert_eq!(found as *const (), mock::unknown_function as *const (), "{name}");
        }
    });
}

#[test]
fn the_layer_adds_no_command_and_only_its_tooling_extension() {
    alone(|_| {
        let app = App::new(system_loader(), &Wishes::default());
        assert!(app.function(c"vkCreateShadersEXT").is_none() && app.function(c"vkGetPipelineKeyKHR").is_none());

        let (app, mut count) = (mock::app(), 9);
        let enumerate = app.instance.fp_v1_0().enumerate_device_extension_properties;
        // SAFETY: with no array, only the count is written.
        let result =
            unsafe { enumerate(app.physical, vkguest::layer::NAME.as_ptr(), &mut count, std::ptr::null_mut()) };
        assert_eq!((result, count), (vk::Result::SUCCESS, 1));
    });
}
