//! Each program runs twice: its DXIL through the layer, and DXC's SPIR-V for the same source.

use std::collections::BTreeSet;

use vkguest_cli::gpu::Work;
use vkguest_tests::{Driver, Runner, fixtures_in};

use crate::file;
use crate::scene::Program;

macro_rules! programs {
    ($($name:ident)*) => {
        const PROGRAMS: &[&str] = &[$(stringify!($name)),*];
        $(#[test] fn $name() { compare(stringify!($name)) })*
    };
}

programs! {
    bits buffer_atomics calls clip_distances compute_derivatives compute_quads constant_buffers conversions counters
    derivatives discard_and_depth doubles explicit_samples five_stages floats gathers geometry_adjacency
    geometry_instances geometry_streams group_shared half_functions halves handles_from_bindings heaps
    implicit_samples integers interpolation isolines local_arrays long_atomics long_bits long_texels longs loops matrices
    minimum_precision multisampling  packed_bytes pixel_waves pixel_writes plain point_sprites quad_patches
    raw_buffers remainder resource_arrays shared_atomics shared_shorts short_structures short_varyings shorts
    specials storage_textures structured_buffers switch_tables switches templated_loads texture_buffer texture_loads texture_sizes
    thread_ids transcendentals triangle_patches typed_buffers unoptimised vertex_attributes wave_loops
    wave_partitions wave_reductions wave_types wave_votes
}

#[test]
fn every_program_is_compared() {
    let sources = fixtures_in("dxil").into_iter().filter(|path| path.extension().is_some_and(|kind| kind == "hlsl"));
    let names: BTreeSet<_> = sources.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    assert_eq!(names, PROGRAMS.iter().map(|&name| name.to_owned()).collect());
}

fn compare(name: &str) {
    let Program { settings, stages, mut scene, outputs } = Program::load(name);
    let sizes: Vec<u32> = serde_json::from_value(settings["subgroups"].clone()).unwrap_or(vec![8]);
    let drivers = if settings["driver"] == 26 {
        vec![Driver::Lavapipe26]
    } else {
        sizes.into_iter().map(Driver::Lavapipe).collect()
    };
    // Two stages need not round an interpolated value alike.
    let tolerance = settings["tolerance"].as_f64().unwrap_or(if stages.len() > 1 { 1e-4 } else { 0.0 }) as f32;

    // All of the oracle's runs go first, since each child process repeats what the test did before it.
    let mut expected = Vec::new();
    for &driver in &drivers {
        scene.runner = Runner::on(driver);
        expected.push(scene.run_replaced(|job, program| {
            for (module, &stage) in program.modules.iter_mut().zip(scene.capture().d3d().stages.keys()) {
                let stage = vkguest::Stage::from(stage);
                let stem = stages.iter().find(|stem| stem.ends_with(&format!(".{stage}"))).unwrap();
                let words: Vec<u32> =
                    file(&format!("{stem}.spv")).chunks(4).map(bytemuck::pod_read_unaligned).collect();
                *module = job.module(stage.vk_flags(), &words).unwrap();
            }
            // DXC's pixel shader runs for each sample, and so has no sample passes.
            if let Work::Draw(draw) = &mut program.work {
                draw.later_pixel_shaders.clear();
            }
            // DXC can only add to a register's number; see compile.sh.
            program.bindings.iter_mut().for_each(|slot| slot.binding = slot.binding % 25 * 100 + slot.binding / 25);
        }));
    }
    for (driver, expected) in drivers.into_iter().zip(expected) {
        scene.runner = Runner::on(driver);
        let (results, mut written) = (scene.run(), BTreeSet::new());
        for (output, region, before) in &outputs {
            let (got, expected) = (results.words(*region), expected.words(*region));
            let wrong = (0..got.len()).filter(|&at| !agree(got[at], expected[at], tolerance));
            let wrong: Vec<_> =
                wrong.map(|at| format!("{at}: {:#x}, not {:#x}", got[at], expected[at])).take(8).collect();
            assert!(wrong.is_empty(), "on {driver:?}, in {output} word {}", wrong.join("; "));
            written.extend((0..got.len()).filter(|&at| before.get(at) != Some(&got[at])).map(|at| got[at]));
        }
        assert!(written.len() > 4, "it wrote only {written:x?}");
    }
}

/// A small integer reads as a denormal, and must be exact.
fn agree(got: u32, expected: u32, tolerance: f32) -> bool {
    let [a, b] = [got, expected].map(f32::from_bits);
    let is_close = (a - b).abs() <= tolerance * b.abs().max(1.0) && !a.is_subnormal() && !b.is_subnormal();
    got == expected || tolerance > 0.0 && is_close
}
