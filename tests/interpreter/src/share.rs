//! DS instructions: the local and global data shares.
//!
//! M0 bounds every access, an address loses its low bits until it is aligned, and whatever is out of range reads as
//! zero and is not written.

use crate::decode::Instruction;
use crate::wave::{M0, Wave};
use crate::{Stores, atomic, bits, memory, signed};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction, stores: &mut Stores<'_>) -> Option<()> {
    let (m0, offset, global) = (wave.sgpr(M0), instruction.field(0, 16), instruction.flag(17));
    let (share, base, size) =
        if global { (&mut stores.gds, bits(m0, 16, 16), bits(m0, 0, 16)) } else { (&mut stores.lds, 0, m0) };
    match instruction.operation() {
        "nop" => {}
        "swizzle_b32" => swizzle(wave, instruction),
        operation @ ("append" | "consume") => {
            let address = u64::from(if global { base } else { bits(m0, 0, 16) } + offset) & !3;
            let (old, count) = (memory::read(share, address, 4), wave.exec().count_ones().into());
            memory::write(share, address, 4, if operation == "append" { old + count } else { old.wrapping_sub(count) });
            for lane in wave.active_lanes() {
                wave.set_vgprs(instruction.field(56, 8), lane, 1, old);
            }
        }
        // Waves run in launch order anyway, as long as no barrier lies between two counts on one word.
        "ordered_count" => {
            let address = u64::from(base + instruction.field(0, 8)) & !3;
            let old = memory::read(share, address, 4);
            if let Some(first) = wave.active_lanes().next() {
                let operand = u128::from(wave.vgpr(instruction.field(32, 8), first));
                memory::write(share, address, 4, if instruction.flag(12) { operand } else { old + operand });
            }
            for lane in wave.active_lanes() {
                wave.set_vgprs(instruction.field(56, 8), lane, 1, old);
            }
        }
        _ => {
            let end = share.len().min(base as usize + size as usize);
            for lane in wave.active_lanes() {
                access(wave, lane, instruction, &mut share[base as usize..end])?;
            }
        }
    }
    Some(())
}

fn swizzle(wave: &mut Wave, instruction: &Instruction) {
    let partner = |lane: u32| match instruction.flag(15) {
        true => lane & !3 | instruction.field(lane % 4 * 2, 2),
        false => lane & 32 | (lane & instruction.field(0, 5) | instruction.field(5, 5)) ^ instruction.field(10, 5),
    };
    let mut offered = [0; 64];
    for lane in wave.active_lanes() {
        offered[lane] = wave.vgpr(instruction.field(32, 8), lane);
    }
    for lane in wave.active_lanes() {
        wave.set_vgprs(instruction.field(56, 8), lane, 1, offered[partner(lane as u32) as usize].into());
    }
}

fn access(wave: &mut Wave, lane: usize, instruction: &Instruction, share: &mut [u8]) -> Option<()> {
    let (stem, kind) = instruction.stem_and_type();
    let (operation, form) = stem.split_once('_').unwrap_or((stem, ""));
    let width: u32 = kind.get(1..)?.parse().ok()?;
    let (length, dwords) = (width as usize / 8, width.div_ceil(32));
    let aligned = |address: u32| u64::from(address) & !(length.next_power_of_two() as u64 - 1);
    let (address, offset) = (wave.vgpr(instruction.field(32, 8), lane), instruction.field(0, 16));
    let mut data = [40, 48].map(|field| wave.vgprs(instruction.field(field, 8), lane, dwords));

    let two = |step: u32| [0, 8].map(|field| address.wrapping_add(instruction.field(field, 8) * step)).to_vec();
    let (operation, addresses) = if let Some(operation) = operation.strip_suffix("2st64") {
        (operation, two(width * 8))
    } else if matches!(operation, "read2" | "write2" | "wrxchg2") {
        (operation.trim_end_matches('2'), two(width / 8))
    } else if form == "src2" {
        // The operand is in the share too, a signed number of dwords away.
        let (address, distance) =
            if instruction.flag(15) { (bits(address, 0, 17), address >> 17) } else { (address, offset) };
        data[0] = memory::read(share, aligned(address.wrapping_add_signed(4 * signed(distance, 15) as i32)), length);
        (operation, vec![address])
    } else {
        (operation, vec![address.wrapping_add(offset)])
    };

    for (index, address) in addresses.into_iter().map(aligned).enumerate() {
        let old = memory::read(share, address, length);
        let [first, second] = data.map(|operand| operand as u64);
        let atomic = |name: &str, data, extra| atomic::apply(name, width, old as u64, data, extra).map(u128::from);
        let new = match (operation, &kind[..1]) {
            ("read", _) => old,
            ("write" | "wrxchg", _) => data[index],
            ("cmpst", "f") => atomic("fcmpswap", second, first)?,
            ("cmpst", _) => atomic("cmpswap", second, first)?,
            ("min" | "max", letter) => atomic(&format!("{}{operation}", letter.replace('i', "s")), first, 0)?,
            // Each half is written, without its top bit, only if that bit is set.
            ("condxchg32", _) => [0, 32]
                .into_iter()
                .filter(|at| first >> at & 1 << 31 != 0)
                .fold(old, |new, at| new & !(0xffff_ffff << at) | data[0] & 0x7fff_ffff << at),
            _ => atomic(operation, first, second)?,
        };
        memory::write(share, address, length, new);
        if operation == "read" || form == "rtn" {
            let result = if kind.starts_with('i') { signed(old as u64, width) as u128 } else { old };
            wave.set_vgprs(instruction.field(56, 8) + index as u32 * dwords, lane, dwords, result);
        }
    }
    Some(())
}
