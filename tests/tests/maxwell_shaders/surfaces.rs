//! Surface and texture forms that the captures lack.

use vkguest_tests::{Driver, Runner};

use crate::assemble::*;
use crate::kernel::{FLOAT, Kernel, UINT, UNORM, header};

const NEAREST: u8 = 1;

/// A 2D surface instruction on slot 2, whose x is in R4.
fn surface(opcode: u16, data: u8) -> Op {
    Op::new(opcode, data, 4).with(33, 3u8).with(36, 2u8)
}

/// `threads` threads with their number in R0, and in R2 their 16 bytes of the output. Slot 2 has the one header.
fn kernel(body: &[Op], threads: u32, output: &[u32], image: impl FnOnce(&mut Kernel) -> [u32; 8]) -> Kernel {
    let mut kernel =
        Kernel::new(&[&[system(0, TID_X), set(5, 0)], &element(2, 0, 0, 4)[..], body, &[pop(EXIT)]].concat(), threads);
    let (output, header) = (if output.is_empty() { 0 } else { kernel.output(output) }, image(&mut kernel));
    kernel.bank(0, &[output, 0]);
    kernel.pool("HEADER", &[header]);
    kernel
}

/// Each thread stores one byte of a row of two wide texels. The last is out of range.
fn bytes_of_wide_texels() -> Kernel {
    let body = [add(4, 0, 0), add(1, 0, 0x101), surface(0xeb38, 1).with(23, true)];
    kernel(&body, 33, &[], |kernel| header(kernel.changes(&[0u8; 32], &Vec::from_iter(1..=32u8)), 0x01, FLOAT, [2, 1]))
}

/// Signed shorts from texels of eight bytes, at x from -2 to 9, clamped.
fn clamped_parts_of_texels() -> Kernel {
    let shorts: [i16; 8] = [-1, 2, -3, 4, -5, 6, -7, 8];
    let expected: Vec<_> = (-2..10).flat_map(|x: i32| [shorts[x.clamp(0, 7) as usize] as u32, 0, 0, 0]).collect();
    let body = [add(4, 0, -2), surface(0xeb18, 8).with(20, 3u8).with(49, NEAREST), store(2, 8, 16)];
    kernel(&body, 12, &expected, |kernel| header(kernel.map(&shorts), 0x03, UNORM, [2, 1]))
}

/// No storage image has five, six and five bits, so the shader converts.
fn packed_texels() -> Kernel {
    let color = [1.0, 0.0, 16.0 / 31.0].map(f32::to_bits);
    let load = [surface(0xeb08, 8).with(20, 15u8), store(2, 8, 16)];
    let write = [set(8, color[0]), set(9, color[1]), set(10, color[2]), set(4, 1), surface(0xeb28, 8).with(20, 15u8)];
    let image =
        |kernel: &mut Kernel| header(kernel.changes(&[0x07e0u16, 0], &[0x07e0, 16 << 11 | 31]), 0x15, UNORM, [2, 1]);
    kernel(&[&[set(4, 0)], &load[..], &write].concat(), 1, &[0.0, 1.0, 0.0, 1.0].map(f32::to_bits), image)
}

/// `SURED.D` of 64 bits. Thread n brings `n << 32 | 0xffff_ffff`, less `2 << 32`.
fn long_atomics() -> Kernel {
    let values = || (0..4i64).map(|thread| (thread - 2) << 32 | 0xffff_ffff);
    let operations = [(0u8, 2u8), (1, 5), (2, 5), (1, 2)];
    let atomic = |(x, (op, number)): (u32, (u8, u8))| [set(4, x), surface(0xeb58, 8).with(24, op).with(20, number)];
    let body: Vec<_> =
        [[set(8, !0), add(9, 0, -2)]].into_iter().chain((0..).zip(operations).map(atomic)).flatten().collect();
    let after = [values().sum::<i64>() + 5, values().min().unwrap(), values().max().unwrap(), 0xffff_ffff];
    kernel(&body, 4, &[], |kernel| header(kernel.changes(&[5i64, 5, 5, -1], &after), 0x04, UINT, [4, 1]))
}

/// With OpenGL's old clamp, a linear filter far outside the image mixes the edge and the border evenly.
fn old_clamp() -> Kernel {
    // TEX.LZ R8, R4, 0x2, 2D, 0xf
    let sample = Op::new(0xc0b8, 8, 4).with(20, RZ).with(28, 2u8).with(31, 15u8).with(36, 2u8);
    let body = [set(4, 7f32.to_bits()), set(5, 0.5f32.to_bits()), sample, store(2, 8, 16)];
    let image =
        |kernel: &mut Kernel| header(kernel.map(&[0f32, 0.0, 0.0, 0.0, 2.0, 4.0, 6.0, 8.0]), 0x01, FLOAT, [2, 1]);
    let mut kernel = kernel(&body, 1, &[1.5f32, 2.5, 3.5, 4.5].map(f32::to_bits), image);
    let one = 1f32.to_bits();
    kernel.pool("SAMPLER", &[[0o444, 0x62, 0, 0, one, one, one, one]]);
    kernel
}

#[test]
fn sizes_formats_and_modes() {
    let kernels = [bytes_of_wide_texels(), clamped_parts_of_texels(), packed_texels(), long_atomics(), old_clamp()];
    let captures = kernels.map(|kernel| kernel.capture());
    Runner::on(Driver::Lavapipe26)
        .also_as_glsl()
        .pass_all(captures.iter().enumerate().map(|(index, it)| (index.to_string(), it)));
}
