//! Inputs for the fuzz targets, made from the fixtures.

use std::path::{Path, PathBuf};

use vkguest::{Stage, d3d, gcn};
use vkguest_tests::capture::{MANIFEST, StageName};
use vkguest_tests::{Capture, fixture};

use crate::targets::{CAPTURE_FILE, GCN_REGISTERS, GCN_STAGES};

/// Each seed's target, and its bytes after the first.
pub fn seeds() -> Vec<(&'static str, Vec<u8>)> {
    let mut seeds = Vec::new();
    for path in files(&fixture("")).into_iter().filter(|path| !path.starts_with(fixture("fuzz"))) {
        let bytes = std::fs::read(&path).unwrap();
        if d3d::recognise(&bytes) {
            seeds.extend(
                d3d::pack(&bytes, &Default::default()).ok().map(|packed| ("payload", unwrapped(packed.payload()))),
            );
            seeds.push(("d3d", bytes));
        } else if gcn::ShaderFile::recognise(&bytes) {
            seeds.push(("shader_file", bytes));
        } else if path.ends_with(MANIFEST) && path.starts_with(fixture("captures")) {
            let capture = Capture::load(path.parent().unwrap(), drop).unwrap();
            for &stage in capture.stages.keys() {
                let packed = capture.pack(stage).unwrap();
                seeds.extend([("payload", unwrapped(packed.payload())), ("gcn", gcn(&capture, stage, &packed))]);
            }
            seeds.push(("capture", with_one_file(&String::from_utf8(bytes).unwrap())));
        }
    }
    seeds
}

pub fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    let mut paths: Vec<_> = entries.flat_map(|entry| files(&entry.unwrap().path())).collect();
    paths.sort();
    paths
}

/// A payload's guest, stage and body, read as `docs/payload.md` specifies.
fn unwrapped(module: &[u32]) -> Vec<u8> {
    let (mut rest, mut strings) = (&module[5..], Vec::new());
    while let Some(first) = rest.first() {
        let instruction = rest.split_off(..(first >> 16) as usize).unwrap();
        strings.extend((first & 0xffff == 4).then(|| bytemuck::cast_slice::<_, u8>(&instruction[1..])));
    }
    let groups = strings[1..].iter().flat_map(|text| text.chunks_exact(16));
    let data: Vec<u8> =
        groups.flat_map(|text| (0..12).map(|i| text[i] & 63 | text[12 + i % 4] >> (i / 4 * 2) << 6)).collect();
    let length = u32::from_le_bytes(data[4..8].try_into().unwrap()) as usize;
    [&data[2..4], &data[24..24 + length]].concat()
}

fn gcn(capture: &Capture, name: StageName, packed: &gcn::Packed) -> Vec<u8> {
    let shader = &capture.stages[&name];
    let stage = GCN_STAGES.iter().position(|&stage| stage == Stage::from(name)).unwrap();
    let code = capture.memory.regions_in(&(shader.address..shader.address + 1))[0].range();
    let others: Vec<_> = packed.dependencies().iter().filter(|range| !code.contains(&range.start)).collect();

    let mut seed = vec![stage as u8, others.len() as u8];
    let user_data = (0..16).map(|index| shader.user_data.get(index).copied());
    let registers = GCN_REGISTERS.map(|name| shader.registers.get(name).map(|value| value.0));
    seed.extend(user_data.chain(registers).flat_map(|word| word.unwrap_or(0).to_le_bytes()));
    seed.extend(shader.address.to_le_bytes());
    for range in others {
        let bytes = capture.memory.read(range.start, range.end - range.start).unwrap_or_default();
        seed.extend([&range.start.to_le_bytes()[..], &(bytes.len() as u16).to_le_bytes(), &bytes].concat());
    }
    seed.extend(capture.memory.read(shader.address, code.end - shader.address).unwrap());
    seed
}

fn with_one_file(manifest: &str) -> Vec<u8> {
    let pieces: Vec<_> =
        manifest.split('"').map(|piece| if piece.ends_with(".bin") { CAPTURE_FILE } else { piece }).collect();
    let end_program = 0xbf81_0000_u32.to_le_bytes();
    [pieces.join("\"").as_bytes(), &[0], &end_program.repeat(16)].concat()
}
