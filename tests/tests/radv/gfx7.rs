//! Compute captures go through the layer and RADV, and the interpreter executes the gfx7 code that comes out.
//!
//! RADV's null device has no memory. So a replay binds the capture's buffers on lavapipe, which runs no shader here.
//! The interpreter gets a copy of each buffer at its device address, and what it writes is copied back.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use ash::vk;
use gcn_interpreter::{Dispatch, Memory};
use vkguest::Payload;
use vkguest_cli::program::{RadvBinary, local_size};
use vkguest_cli::replay::Replay;
use vkguest_tests::gpu::{Binding, Config, Descriptor, Gpu, Job};
use vkguest_tests::{Capture, Driver, Runner, raw_buffer};

// RADV's shaders reach their descriptor sets by 32-bit pointers. Lavapipe's buffers lie far above all of these.
const GRID: u64 = 0x1000;
const CODE: u64 = 0x10_0000;
const SET: u64 = 0x1000_0000;
const SCRATCH: u64 = 0x2000_0000;
/// The bit of a V#'s second word that a scratch ring has.
const SWIZZLED: u32 = 1 << 31;

/// RADV 22.3 takes too low a bound for a loop's phi that a select feeds, and then multiplies it as 24 bits.
/// RADV 25 does not.
const MISCOMPILED: &str = "programs/tree_walk-llvm";

#[test]
fn compute_captures_give_their_bytes_after_radv() {
    Runner::on(Driver::RadvGfx7).in_child(|| {
        let open = |name: &str, no_layer| Gpu::open(&Config { device: Some(name.into()), no_layer, validate: None });
        let (radv, lavapipe) = (open("RADV", false).unwrap(), open("llvmpipe", true).unwrap());
        let (mut passed, mut failures) = (0, Vec::new());
        for folder in crate::groups().flatten().filter(|folder| !folder.ends_with(MISCOMPILED)) {
            match check(&folder, &radv, &lavapipe) {
                Ok(ran) => passed += usize::from(ran),
                Err(error) => failures.push(format!("{}: {error:#}", folder.display())),
            }
        }
        assert!(failures.is_empty(), "{passed} pass, and these do not:\n{}", failures.join("\n"));
        assert!(passed >= 120, "only {passed} captures are dispatches on buffers");
    });
}

/// Tells whether the capture is one for the interpreter, which has no images and does not draw.
fn check(folder: &Path, radv: &Gpu, lavapipe: &Gpu) -> Result<bool> {
    let capture = Capture::load(folder, drop)?;
    let Some(groups) = capture.dispatch else { return Ok(false) };
    let mut job = Job::new(lavapipe)?;
    let is_buffer = |kind| [vk::DescriptorType::UNIFORM_BUFFER, vk::DescriptorType::STORAGE_BUFFER].contains(&kind);
    let (payload, resources) = pack(&capture)?;
    if !resources.iter().all(|resource| is_buffer(resource.kind.descriptor_type())) {
        return Ok(false);
    }
    let replay = Replay::new(&mut job, &capture)?;
    let bindings = &replay.program.bindings;
    let cache = Job::new(radv)?.compile_to_cache(&payload, bindings)?;
    let binary = RadvBinary::all_in(&cache)?.pop().context("RADV made no code")?;

    let (mut memory, buffers) = (Memory::default(), job.buffers().to_vec());
    for &buffer in &buffers {
        memory.map(job.device_address(buffer)?, job.read_buffer(buffer)?);
    }
    memory.map(SET, descriptor_set(&job, bindings)?);
    let set = bindings.first().map_or(0, |binding| binding.set);
    let dispatch = load(&binary, set, local_size(&translation(&payload)?)?, groups, &mut memory)?;
    gcn_interpreter::run(&dispatch, &mut memory).map_err(anyhow::Error::msg)?;
    for &buffer in &buffers {
        let bytes = memory.bytes(job.device_address(buffer)?, buffer.size as usize).unwrap();
        job.write_buffer(buffer, bytes)?;
    }

    let results = replay.results(&mut job)?;
    for expect in &capture.expect {
        if let Some(mismatch) = expect.mismatch(&results.read(expect.address, expect.bytes.len() as u64)?) {
            bail!(mismatch);
        }
    }
    Ok(true)
}

fn pack(capture: &Capture) -> Result<(Vec<u32>, Vec<vkguest::Resource>)> {
    let packed = capture.pack_stage(vkguest::Stage::Compute)?;
    Ok((packed.payload, packed.resources))
}

/// The SPIR-V that the layer gave RADV, from its dump.
fn translation(payload: &[u32]) -> Result<Vec<u32>> {
    let name = format!("{}.spv", Payload::parse(payload)?.hash());
    Ok(ash::util::read_spv(&mut fs::File::open(Path::new(&env::var("VKGUEST_DUMP_DIR")?).join(name))?)?)
}

/// RADV lays out a set of buffers as their V#s, in the order of the bindings.
fn descriptor_set(job: &Job<'_>, bindings: &[Binding]) -> Result<Vec<u8>> {
    let mut sorted = Vec::from_iter(bindings);
    sorted.sort_by_key(|binding| binding.binding);
    let mut words = Vec::new();
    for descriptor in sorted.iter().flat_map(|binding| &binding.descriptors) {
        let Descriptor::Buffer { buffer, offset, size } = *descriptor else { bail!("{descriptor:?} is no buffer") };
        words.extend(raw_buffer(job.device_address(buffer)? + offset, size.next_multiple_of(4) as u32));
    }
    Ok(bytemuck::cast_slice(&words).to_vec())
}

/// Does what RADV's command buffer would: maps the code and what its user SGPRs point to.
fn load(
    binary: &RadvBinary<'_>,
    set: u32,
    threads: [u32; 3],
    groups: [u32; 3],
    memory: &mut Memory,
) -> Result<Dispatch> {
    let mut user_data = vec![0; binary.user_sgprs()];
    memory.map(CODE, binary.aco_code()?.to_vec());
    if let Some(sgpr) = binary.set_sgpr(set) {
        user_data[sgpr] = SET as u32;
    }
    if let Some(sgprs) = binary.grid_sgprs() {
        memory.map(GRID, bytemuck::cast_slice(&groups).to_vec());
        user_data[sgprs].copy_from_slice(&[GRID as u32, 0]);
    }
    if let kib @ 1.. = binary.scratch_kib() {
        let waves = groups.iter().product::<u32>() * threads.iter().product::<u32>().div_ceil(64);
        memory.map(SCRATCH, vec![0; 1024 * (kib * waves) as usize]);
        user_data[..2].copy_from_slice(&[SCRATCH as u32, SWIZZLED]);
    }
    let [rsrc1, rsrc2] = binary.rsrc();
    Ok(Dispatch { address: CODE, user_data, rsrc1, rsrc2, tmpring_size: binary.scratch_kib() << 12, threads, groups })
}
