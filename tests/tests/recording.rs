//! Captures that are recorded as a running emulator would record them. A fixture stands for the emulator.

use ash::vk;
use vkguest::bind::GuestMemory;
use vkguest::capture::{self, Command, Work};
use vkguest::{ErrorKind, ResourceKind, Stage, gcn, latte, maxwell};
use vkguest_cli::guests::Section;
use vkguest_cli::guests::gcn::HardwareStage;
use vkguest_tests::{Builder, Capture, Cs, Runner, fixtures_in, load_fixture, raw_buffer, reloaded};

fn work(game: &Capture) -> Work {
    let Some(given) = &game.draw else { return Command::Dispatch(game.dispatch.unwrap()).into() };
    let mut draw = capture::Draw::default();
    (draw.topology, draw.vertex_count, draw.instance_count) =
        (given.topology.into(), given.vertex_count, given.instance_count);
    (draw.extent, draw.layers) = (vk::Extent2D { width: given.width, height: given.height }, given.layers);
    let target = |address, format| capture::Target { address, format };
    draw.color = given.color.iter().map(|color| color.map(|color| target(color.address, color.format))).collect();
    draw.depth = given.depth.map(|depth| (target(depth.address, depth.format), depth.compare.into()));
    let viewport = |&[x, y, width, height]: &[f32; 4]| vk::Viewport { x, y, width, height, ..Default::default() };
    (draw.samples, draw.viewports) = (given.samples, given.viewports.iter().map(viewport).collect());
    draw.blends = given.blends.iter().map(|&blend| blend.into()).collect();
    draw.blend_constants = given.blend_constants;
    Command::Draw(draw).into()
}

/// Calls `user` with the shaders of `stages` after those that were `found`.
fn with_maxwell_shaders(
    game: &Capture,
    stages: &[Stage],
    found: &[maxwell::Shader<'_>],
    user: &dyn Fn(&[maxwell::Shader<'_>]) -> anyhow::Result<capture::Capture>,
) -> anyhow::Result<capture::Capture> {
    let (Section::Maxwell(section), [stage, rest @ ..]) = (&game.section, stages) else { return user(found) };
    section.with_shader(game, *stage, |shader| with_maxwell_shaders(game, rest, &[found, &[*shader]].concat(), user))
}

fn record(game: &Capture, memory: &dyn GuestMemory, work: &Work) -> anyhow::Result<capture::Capture> {
    match &game.section {
        Section::Gcn(_) if game.dispatch.is_some() => {
            game.with_shader(Cs, |shader| Ok(gcn::capture(None, Some(shader), memory, work)?))
        }
        Section::Gcn(section) => game.with_stages(|stages| match section.stages.contains_key(&HardwareStage::Ps) {
            true => {
                game.with_shader(HardwareStage::Ps, |pixel| Ok(gcn::capture(Some(stages), Some(pixel), memory, work)?))
            }
            false => Ok(gcn::capture(Some(stages), None, memory, work)?),
        }),
        Section::Maxwell(_) => {
            with_maxwell_shaders(game, &game.stages()?, &[], &|shaders| Ok(maxwell::capture(shaders, memory, work)?))
        }
        Section::Latte(section) => Ok(latte::capture(&*section.register_file(game)?, memory, work)?),
        Section::Direct3d(_) => unreachable!("`dxbc/recording.rs` stands for a runtime"),
    }
}

/// The recording of a fixture, which must give what the fixture expects.
fn rerecorded(game: &Capture) -> Capture {
    let mut work = work(game);
    let resources = game.stages().unwrap().into_iter().flat_map(|stage| game.pack_stage(stage).unwrap().resources);
    if Vec::from_iter(resources).iter().any(|resource| resource.kind == ResourceKind::MemoryMap) {
        work.memory = game.memory.regions().iter().map(|region| region.range()).collect();
    }
    // What is expected may include padding that the work never reaches.
    work.memory.extend(game.expect.iter().map(|expect| expect.address..expect.address + expect.bytes.len() as u64));
    let mut recorded = reloaded(&record(game, &game.memory, &work).unwrap());
    recorded.expect = game.expect.clone();
    recorded
}

#[test]
fn a_recording_of_each_guest_replays() {
    let names =
        ["graphics/lit-mesh-aco", "graphics/texture-kinds-aco", "compute/flat_records", "tracking/table-with-holes"];
    let mut games = Vec::from(names.map(|name| load_fixture(&format!("captures/{name}"))));
    for guest in ["geometry", "tessellation", "maxwell/compute", "maxwell/graphics", "maxwell/images", "latte"] {
        let folders = fixtures_in(&format!("captures/{guest}"));
        games.extend(folders.iter().step_by(folders.len().div_ceil(3)).map(|it| Capture::load(it, drop).unwrap()));
    }
    games.iter().for_each(|game| _ = Runner::default().pass(&rerecorded(game)));
}

#[test]
fn blending_samples_and_viewports_are_recorded() {
    let mut game = load_fixture("captures/graphics/triangle-aco");
    let draw = game.draw.as_mut().unwrap();
    (draw.samples, draw.viewports) = (4, vec![[0.5, 32.0, 1e-3, -32.0], [1.0, 2.0, 3.0, 4.0]]);
    let recorded = reloaded(&record(&game, &game.memory, &work(&game)).unwrap());
    assert!(recorded.gcn().blend);
    let recorded = recorded.draw.unwrap();
    assert_eq!((recorded.samples, &recorded.viewports), (4, &game.draw.as_ref().unwrap().viewports));

    game.draw.as_mut().unwrap().viewports[1][2] = f32::NAN;
    assert_eq!(record(&game, &game.memory, &work(&game)).unwrap_err().to_string(), "a viewport is not finite");
}

#[test]
fn a_pipelines_blending_is_recorded_and_replayed() {
    use vkguest_cli::capture::{Blend, BlendFactor::*, BlendOp};
    for name in ["latte/console-blocks", "maxwell/graphics/patch-exchange-uam"] {
        let mut game = load_fixture(&format!("captures/{name}"));
        let draw = game.draw.as_mut().unwrap();
        assert_eq!(draw.color[0].unwrap().format, vk::Format::R32G32B32A32_SFLOAT);
        let address = draw.color[0].unwrap().address;
        draw.blends = vec![Blend { mask: 0b1011, equations: Some([(ConstantColor, Zero, BlendOp::Add); 2]) }];
        draw.blend_constants = [0.5, 0.25, 1.0, 1.0];
        // The target starts as zeros, which blue keeps.
        let expected = game.expect.iter_mut().find(|expect| expect.address == address).unwrap();
        for (channel, factor) in expected.bytes.chunks_mut(4).zip([0.5, 0.25, 0.0, 1.0].into_iter().cycle()) {
            let scaled = if factor == 0.0 { 0.0 } else { f32::from_le_bytes((*channel).try_into().unwrap()) * factor };
            channel.copy_from_slice(&scaled.to_le_bytes());
        }
        Runner::default().pass(&rerecorded(&game));
    }
}

#[test]
fn only_what_the_work_reaches_is_recorded() {
    let mut game = Builder::compute("buffer_store_dword v0, off, s[0:3], 0\ns_endpgm", [1; 3], [1; 3]);
    // The buffer claims 4 GiB. It has a hole, ends in the middle of a page, and is far from the secret.
    game.map_at(0x10_0000, &[1u8; 300]);
    game.map_at(0x10_2000, &[2u8; 5001]);
    game.map_at(0x4000_0000, b"secret");
    game.map_at(0xf_0000, b"secret");
    game.user_data(Cs, &raw_buffer(0x10_0000, u32::MAX));
    let game = game.capture;
    let recorded = reloaded(&record(&game, &game.memory, &work(&game)).unwrap());
    let ranges: Vec<_> = recorded.memory.regions().iter().map(|region| region.range()).collect();
    assert_eq!(ranges[..2], [0x10_0000..0x10_012c, 0x10_2000..0x10_3389]);
    assert_eq!((ranges.len(), ranges[2].start), (3, game.gcn().stages[&Cs].address));
    assert_eq!(recorded.memory.read(0x10_2000, 5001).unwrap(), [2; 5001]);
}

#[test]
fn a_shader_that_cannot_be_packed_is_recorded_with_its_failure() {
    let game = Builder::compute("s_nop 0\ns_branch 1000", [1; 3], [1; 3]).capture;
    let recorded = reloaded(&record(&game, &game.memory, &work(&game)).unwrap());
    assert_eq!(recorded.pack(Cs).unwrap_err().to_string(), game.pack(Cs).unwrap_err().to_string());
}

#[test]
fn memory_past_the_formats_limits_is_refused() {
    let game = load_fixture("captures/compute/carry_chain");
    for range in [0..5 << 30, 1 << 40..(1 << 40) + 1, 0..u64::MAX] {
        let mut work = work(&game);
        work.memory.push(range);
        let error = record(&game, &game.memory, &work).unwrap_err().downcast::<vkguest::Error>().unwrap();
        assert_eq!(error.kind(), ErrorKind::TooLarge, "{error}");
    }
}
