//! Inputs for the fuzz targets, made from the fixtures.

use std::path::{Path, PathBuf};

use vkguest::{Payload, d3d, gcn, latte, maxwell};
use vkguest_cli::guests::Section;
use vkguest_cli::guests::gcn::HardwareStage;
use vkguest_tests::capture::MANIFEST;
use vkguest_tests::{Capture, Cs, Ps, Vs, fixture, run_tool};

use crate::machine_seeds;
use crate::targets::{CAPTURE_FILE, DXIL_PARTS, GCN_REGISTERS, GCN_STAGES};

/// Each seed's target, and its bytes after the first.
pub fn seeds() -> Vec<(&'static str, Vec<u8>)> {
    let mut seeds = Vec::new();
    for path in files(&fixture("")).into_iter().filter(|path| !path.starts_with(fixture("fuzz"))) {
        let bytes = std::fs::read(&path).unwrap();
        if d3d::recognise(&bytes) {
            seeds.extend(
                d3d::pack(&bytes, &Default::default()).ok().map(|packed| ("payload", unwrapped(packed.payload()))),
            );
            seeds.extend(part(&bytes, b"DXIL").map(|program| ("bitcode", bitcode(&bytes, program))));
            seeds.push(("d3d", bytes));
        } else if gcn::ShaderFile::recognise(&bytes) {
            seeds.push(("shader_file", bytes));
        } else if !maxwell::ShaderFile::parse_all(&bytes).is_empty() {
            seeds.push(("dksh", bytes));
        } else if latte::ShaderFile::recognise(&bytes) {
            seeds.push(("gsh", bytes));
        } else if let Some(words) = stored_payload(&bytes) {
            if let [1, guest @ (1 | 2), rest @ ..] = &unwrapped(&words)[..] {
                seeds.push(("old_payload", [&[guest - 1], rest].concat()));
            }
        } else if path.ends_with(MANIFEST) && path.starts_with(fixture("captures")) {
            let capture = Capture::load(path.parent().unwrap(), drop).unwrap();
            for stage in capture.stages().unwrap() {
                seeds.push(("payload", unwrapped(&capture.pack_stage(stage).unwrap().payload)));
            }
            if let Section::Gcn(section) = &capture.section {
                let packed = section
                    .stages
                    .keys()
                    .filter(|name| [Cs, Vs, Ps].contains(name))
                    .filter_map(|&name| Some((name, capture.pack(name).ok()?)));
                seeds.extend(packed.map(|(name, packed)| ("gcn", gcn(&capture, name, &packed))));
            }
            seeds.extend(machine_seeds::seeds(&capture));
            seeds.push(("capture", with_one_file(&String::from_utf8(bytes).unwrap())));
        }
    }
    seeds
}

fn stored_payload(bytes: &[u8]) -> Option<Vec<u32>> {
    Some(bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect::<Vec<u32>>())
        .filter(|words| Payload::recognise(words))
}

pub fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    let mut paths: Vec<_> = entries.flat_map(|entry| files(&entry.unwrap().path())).collect();
    paths.sort();
    paths
}

/// A payload's version, guest, stage and body, read as `docs/payload.md` specifies.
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
    [&data[..1], &data[2..4], &data[24..24 + length]].concat()
}

fn part<'a>(container: &'a [u8], tag: &[u8; 4]) -> Option<&'a [u8]> {
    let word = |offset: usize| bytemuck::pod_read_unaligned::<u32>(&container[offset..][..4]) as usize;
    let start = (0..word(28)).map(|index| word(32 + 4 * index)).find(|&start| container[start..].starts_with(tag))?;
    Some(&container[start + 8..][..word(start + 4)])
}

fn bitcode(container: &[u8], program: &[u8]) -> Vec<u8> {
    let mut seed = program[..4].to_vec();
    for bytes in DXIL_PARTS.map(|tag| part(container, tag).unwrap_or_default()) {
        seed.extend([&(bytes.len() as u16).to_le_bytes(), bytes].concat());
    }
    let dump = run_tool("llvm-bcanalyzer-19", &["-dump", "-non-symbolic", "-"], &program[24..]);
    for line in String::from_utf8_lossy(&dump).lines().map(str::trim).filter(|line| line.starts_with('<')) {
        let attributes = line.split(['/', '>']).next().unwrap().split(' ').filter_map(|word| word.split_once('='));
        let values = |name| {
            let named = attributes.clone().filter(|(key, _)| key.starts_with(name));
            named.map(|(_, value)| value.parse::<i128>().unwrap() as u64).collect::<Vec<_>>()
        };
        let numbers = match (&values("BlockID")[..], &values("codeid")[..], values("op")) {
            (&[block], ..) => vec![1, block],
            (_, &[code], fields) => [vec![code + 2, fields.len() as u64], fields].concat(),
            _ => Vec::from_iter(line.starts_with("</").then_some(0)),
        };
        for mut number in numbers {
            while number >= 0x80 {
                seed.push(number as u8 | 0x80);
                number >>= 7;
            }
            seed.push(number as u8);
        }
    }
    seed
}

fn gcn(capture: &Capture, name: HardwareStage, packed: &gcn::Packed) -> Vec<u8> {
    let shader = &capture.gcn().stages[&name];
    let stage = GCN_STAGES.iter().position(|&stage| stage == packed.stage()).unwrap();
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
