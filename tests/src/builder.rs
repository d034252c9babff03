//! Builds captures in memory.

use ash::vk;
use bytemuck::Pod;
use vkguest_cli::capture::{Capture, Draw, Element, Expect, Hex, Target};
use vkguest_cli::gpu::TexelLayout;
use vkguest_cli::guests::gcn::HardwareStage;

use crate::{Cs, Ps, Vs, assemble};

/// Above 4 GiB, so that an address cut to 32 bits shows.
const FIRST_ADDRESS: u64 = 0x12_0001_0000;
const REGION_SPACING: u64 = 0x1_0000;
/// As many registers as there are, flushed 32-bit denormals, and DX10 clamping: what RADV sets.
const RSRC1: u32 = 0x2c_0000 | 12 << 6 | 63;

/// A V# for `size` bytes with no stride, read as four floats.
pub fn raw_buffer(address: u64, size: u32) -> [u32; 4] {
    [address as u32, (address >> 32) as u32, size, 0x27fac]
}

/// A capture in the making. What has no method here is a public field of [`Self::capture`].
#[derive(Clone, Debug, Default)]
pub struct Builder {
    /// The result so far.
    pub capture: Capture,
}

impl Builder {
    /// A dispatch of `groups` workgroups of `threads` threads.
    ///
    /// The group's x follows the user data in the SGPRs, and v0 to v2 hold the thread's id. There is no LDS.
    pub fn compute(assembly: &str, threads: [u32; 3], groups: [u32; 3]) -> Self {
        let mut builder = Self::default();
        builder.capture.dispatch = Some(groups);
        builder.shader(Cs, &assemble(assembly)).register(Cs, "COMPUTE_PGM_RSRC2", 2 << 11 | 1 << 7);
        for (axis, count) in ["X", "Y", "Z"].into_iter().zip(threads) {
            builder.register(Cs, &format!("COMPUTE_NUM_THREAD_{axis}"), count);
        }
        builder
    }

    /// A draw with no target yet. The vertex shader exports one position; other registers are for the test to set.
    pub fn draw(vertex: &str, pixel: &str, draw: Draw) -> Self {
        let mut builder = Self::default();
        builder.capture.draw = Some(draw);
        builder.shader(Vs, &assemble(vertex)).shader(Ps, &assemble(pixel)).register(Vs, "SPI_SHADER_POS_FORMAT", 4);
        builder
    }

    /// Maps machine code and binds it to a stage.
    pub fn shader(&mut self, stage: HardwareStage, code: &[u8]) -> &mut Self {
        self.capture.gcn_mut().stages.entry(stage).or_default().address = self.map(code);
        self.register(stage, &program_register(stage, 1), RSRC1)
    }

    /// Sets a register.
    pub fn register(&mut self, stage: HardwareStage, name: &str, value: u32) -> &mut Self {
        self.register_field(stage, name, u32::MAX, value)
    }

    /// Sets the bits of a register that are in `mask` to those of `value`.
    pub fn register_field(&mut self, stage: HardwareStage, name: &str, mask: u32, value: u32) -> &mut Self {
        let Hex(bits) =
            self.capture.gcn_mut().stages.entry(stage).or_default().registers.entry(name.into()).or_default();
        *bits = *bits & !mask | value & mask;
        self
    }

    /// Sets the user SGPRs, and their count in RSRC2.
    pub fn user_data(&mut self, stage: HardwareStage, words: &[u32]) -> &mut Self {
        self.capture.gcn_mut().stages.entry(stage).or_default().user_data = words.into();
        self.register_field(stage, &program_register(stage, 2), 31 << 1, (words.len() as u32) << 1)
    }

    /// Gives each workgroup `bytes` of LDS, rounded up to the hardware's 512.
    pub fn lds(&mut self, bytes: u32) -> &mut Self {
        self.register_field(Cs, "COMPUTE_PGM_RSRC2", 511 << 15, bytes.div_ceil(512) << 15)
    }

    /// Maps `data` as a region of its own, with unmapped pages around it, and gives its address.
    pub fn map<T: Pod>(&mut self, data: &[T]) -> u64 {
        let end = self.capture.memory.regions().last().map_or(0, |region| region.range().end);
        let address = (end.next_multiple_of(REGION_SPACING) + REGION_SPACING).max(FIRST_ADDRESS);
        self.map_at(address, data);
        address
    }

    /// Maps `data` at `address`.
    pub fn map_at<T: Pod>(&mut self, address: u64, data: &[T]) {
        self.capture.memory.map(address, &format!("{address:x}.bin"), bytemuck::cast_slice(data).into());
    }

    /// Maps zeros that the work must turn into exactly `data`, and gives their address.
    pub fn expect<T: Pod>(&mut self, data: &[T]) -> u64 {
        let address = self.map(&vec![0u8; size_of_val(data)]);
        self.expect_at(address, data);
        address
    }

    /// Expects exactly `data` at a mapped address. The result can be given a type and a tolerance.
    ///
    /// To look at a result instead, expect zeros and use [`Outcome::result`](crate::Outcome::result).
    pub fn expect_at<T: Pod>(&mut self, address: u64, data: &[T]) -> &mut Expect {
        let element = if size_of_val(data).is_multiple_of(4) { Element::U32 } else { Element::U8 };
        let (file, bytes) = (format!("expect{}.bin", self.capture.expect.len()), bytemuck::cast_slice(data).into());
        self.capture.expect.push(Expect { address, file, element, bytes, ..Default::default() });
        self.capture.expect.last_mut().unwrap()
    }

    /// Adds the next colour target, which starts as zeros, and gives its address.
    pub fn color_target(&mut self, format: vk::Format) -> u64 {
        let Draw { width, height, layers, .. } = *self.capture.draw.as_ref().unwrap();
        let size = TexelLayout::of(format).unwrap().row_bytes(width) * u64::from(height * layers);
        let address = self.map(&vec![0u8; size as usize]);
        self.capture.draw.as_mut().unwrap().color.push(Some(Target { address, format }));
        address
    }
}

fn program_register(stage: HardwareStage, number: u32) -> String {
    match stage {
        Cs => format!("COMPUTE_PGM_RSRC{number}"),
        _ => format!("SPI_SHADER_PGM_RSRC{number}_{stage:?}").to_uppercase(),
    }
}
