//! Seeds for the targets whose input is a guest's state, made from captures.

use std::cell::RefCell;
use std::ops::Range;

use vkguest::bind::GuestMemory;
use vkguest::{gcn, latte, maxwell};
use vkguest_cli::guests::Section;
use vkguest_cli::guests::gcn::HardwareStage;
use vkguest_tests::Capture;

use crate::targets::machines::{MAXWELL_BANKS, STAGES};

/// Reads that are this close share a region of the seed, so that it has few.
const NEAR_BYTES: u64 = 64;

/// The start of a seed: the stage's pick, and the memory that `pack` reads.
fn start(capture: &Capture, pick: usize, pack: impl FnOnce(&dyn GuestMemory) -> bool) -> Vec<u8> {
    let reads = RefCell::new(Vec::<Range<u64>>::new());
    assert!(pack(&|address, bytes: &mut [u8]| {
        let is_mapped = capture.memory.read_mapped(address, bytes);
        reads.borrow_mut().extend(is_mapped.then(|| address..address + bytes.len() as u64));
        is_mapped
    }));
    let mut reads = reads.into_inner();
    reads.sort_by_key(|range| range.start);
    reads.dedup_by(|next, kept| {
        (next.start <= kept.end + NEAR_BYTES).then(|| kept.end = kept.end.max(next.end)).is_some()
    });
    reads.truncate(u8::MAX.into());

    let mut seed = vec![pick as u8, reads.len() as u8];
    for Range { start, end } in reads {
        let mut bytes = vec![0; (end - start).min(u16::MAX.into()) as usize];
        capture.memory.read_mapped(start, &mut bytes);
        seed.extend([&start.to_le_bytes()[..], &(bytes.len() as u16).to_le_bytes(), &bytes].concat());
    }
    seed
}

fn named(registers: impl Iterator<Item = (String, u32)>) -> impl Iterator<Item = u8> {
    registers.flat_map(|(name, value)| [&value.to_le_bytes()[..], &[name.len() as u8], name.as_bytes()].concat())
}

/// A seed for each host stage of `capture`, with its target.
pub fn seeds(capture: &Capture) -> Vec<(&'static str, Vec<u8>)> {
    let stages = capture.stages().unwrap().into_iter().enumerate();
    match &capture.section {
        Section::Gcn(section) if section.stages.contains_key(&HardwareStage::Vs) => {
            let before_rasteriser = stages.filter(|(_, stage)| *stage != vkguest::Stage::Pixel);
            let seed = |(pick, _)| capture.with_stages(|stages| Ok(gcn_stages(capture, pick, stages))).unwrap();
            before_rasteriser.map(seed).map(|seed| ("gcn_stages", seed)).collect()
        }
        Section::Maxwell(section) => {
            let seed = |(_, stage)| section.with_shader(capture, stage, |shader| Ok(maxwell(capture, shader))).unwrap();
            stages.map(seed).map(|seed| ("maxwell", seed)).collect()
        }
        Section::Latte(section) => {
            let registers = &*section.register_file(capture).unwrap();
            stages.map(|(pick, stage)| ("latte", latte(capture, pick, &latte::Shader { stage, registers }))).collect()
        }
        _ => Vec::new(),
    }
}

fn gcn_stages(capture: &Capture, pick: usize, stages: &gcn::Stages<'_>) -> Vec<u8> {
    let mut seed = start(capture, pick, |memory| gcn::pack_stages(stages, memory, &Default::default()).is_ok());
    for program in [stages.ls, stages.hs, stages.es, stages.gs, stages.vs] {
        seed.extend(program.address.to_le_bytes());
        seed.extend((0..16).flat_map(|index| program.user_data.get(index).unwrap_or(&0).to_le_bytes()));
    }
    seed.extend(named(stages.registers.named()));
    seed
}

fn maxwell(capture: &Capture, shader: &maxwell::Shader<'_>) -> Vec<u8> {
    let pick = STAGES.iter().position(|&stage| stage == shader.stage).unwrap();
    let mut seed = start(capture, pick, |memory| maxwell::pack(shader, memory, &Default::default()).is_ok());
    seed.extend([shader.address, shader.producer.unwrap_or(0)].into_iter().flat_map(u64::to_le_bytes));
    for bank in &shader.constant_buffers[..MAXWELL_BANKS] {
        seed.extend(bank.address.to_le_bytes().into_iter().chain(bank.size.to_le_bytes()));
    }
    seed.extend(named(shader.registers.named()));
    seed
}

fn latte(capture: &Capture, pick: usize, shader: &latte::Shader<'_>) -> Vec<u8> {
    let mut seed = start(capture, pick, |memory| latte::pack(shader, memory, &Default::default()).is_ok());
    for (offset, value) in (0..=u16::MAX).zip(shader.registers).filter(|(_, value)| **value != 0) {
        seed.extend(offset.to_le_bytes().into_iter().chain(value.to_le_bytes()));
    }
    seed
}
