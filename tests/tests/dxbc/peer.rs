//! Puts `vkd3d-compiler`'s translations in place of our payloads.

use std::collections::BTreeMap;

use ash::vk;
use vkguest::d3d::{Packed, Register, RegisterClass};
use vkguest_tests::gpu::{Descriptor, Job, Program};
use vkguest_tests::{Capture, run_tool};

pub fn replace(capture: &Capture, job: &mut Job<'_>, program: &mut Program) {
    for (module, &name) in program.modules.iter_mut().zip(capture.d3d().stages.keys()) {
        let packed = capture.pack_d3d(name).unwrap();
        let spirv = run_tool("vkd3d-compiler", &["-x", "dxbc-tpf"], &capture.container(name).unwrap());
        let mut words: Vec<u32> = spirv.chunks(4).map(bytemuck::pod_read_unaligned).collect();
        rebind(&mut words, &packed);
        *module = job.module(packed.stage().vk_flags(), &words).unwrap();
    }
    // It wants raw and structured buffers, and counters, as texel buffers.
    for binding in program.bindings.iter_mut().filter(|binding| binding.kind == vk::DescriptorType::STORAGE_BUFFER) {
        let is_read_only = binding.binding % 5 == RegisterClass::ShaderResource as u32;
        binding.kind = if is_read_only {
            vk::DescriptorType::UNIFORM_TEXEL_BUFFER
        } else {
            vk::DescriptorType::STORAGE_TEXEL_BUFFER
        };
        let Descriptor::Buffer { buffer, offset, size } = binding.descriptors[0] else { unreachable!() };
        binding.descriptors[0] = job.texel_view(buffer, vk::Format::R32_UINT, offset, size).unwrap();
    }
}

/// The name of a register's variable in the peer's output.
fn variable_name(Register { class, index, .. }: Register) -> String {
    match class {
        RegisterClass::ConstantBuffer => format!("cb{index}_0"),
        RegisterClass::Counter => format!("u{index}_counter"),
        _ => Register { class, index, space: 0 }.to_string(),
    }
}

/// Gives each of the module's resources the binding that we give its register.
fn rebind(module: &mut [u32], packed: &Packed) {
    const OP_NAME: u32 = 5;
    const OP_DECORATE: u32 = 71;
    const BINDING: u32 = 33;
    let resources = packed.registers().iter().zip(packed.resources());
    let bindings: BTreeMap<_, _> =
        resources.map(|(&register, resource)| (variable_name(register), resource.binding)).collect();
    let (mut names, mut rest) = (BTreeMap::new(), &mut module[5..]);
    while let Some(&first) = rest.first() {
        match (first & 0xffff, &mut rest.split_off_mut(..(first >> 16) as usize).unwrap()[1..]) {
            (OP_NAME, [id, text @ ..]) => {
                let name = std::ffi::CStr::from_bytes_until_nul(bytemuck::cast_slice(text)).unwrap();
                names.insert(*id, name.to_str().unwrap().to_owned());
            }
            (OP_DECORATE, [id, BINDING, binding]) => *binding = bindings[&names[id]],
            _ => {}
        }
    }
}
