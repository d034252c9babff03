//! Builds the capture of one dispatch.

use bytemuck::Pod;
use vkguest::Stage;
use vkguest::maxwell::{self, PackOptions, Packed, Shader};
use vkguest_cli::guests::Section;
use vkguest_cli::guests::maxwell::{self as guest, BoundBank, BoundShader, StageName};
use vkguest_tests::capture::Hex;
use vkguest_tests::{Builder, Capture};

use crate::assemble::{Op, assemble};

/// How far the code lies into the program region.
pub const ORIGIN: u32 = 0x400;

#[derive(Clone)]
pub struct Kernel {
    builder: Builder,
    pub section: guest::Section,
}

impl Kernel {
    /// One workgroup of `threads` threads in a row.
    pub fn new(code: &[Op], threads: u32) -> Self {
        let mut kernel = Self { builder: Builder::default(), section: Default::default() };
        kernel.builder.capture.dispatch = Some([1; 3]);
        let address = kernel.map(&assemble(code));
        kernel.section.stages.insert(StageName::Cs, BoundShader { address, ..Default::default() });
        kernel.set_address("SET_PROGRAM_REGION", address - u64::from(ORIGIN));
        for (axis, length) in [threads, 1, 1].into_iter().enumerate() {
            kernel.set(&format!("CTA_THREAD_DIMENSION{axis}"), length);
        }
        kernel
    }

    pub fn shader(&mut self) -> &mut BoundShader {
        self.section.stages.get_mut(&StageName::Cs).unwrap()
    }

    pub fn set(&mut self, register: &str, value: u32) {
        self.section.registers.insert(register.into(), Hex(value));
    }

    fn set_address(&mut self, stem: &str, address: u64) {
        self.set(&format!("{stem}_A"), (address >> 32) as u32);
        self.set(&format!("{stem}_B"), address as u32);
    }

    pub fn map<T: Pod>(&mut self, contents: &[T]) -> u64 {
        self.builder.map(contents)
    }

    /// Maps `before`, which must hold `after` in the end.
    pub fn changes<T: Pod>(&mut self, before: &[T], after: &[T]) -> u64 {
        let address = self.map(before);
        self.builder.expect_at(address, after);
        address
    }

    pub fn output(&mut self, expected: &[u32]) -> u64 {
        self.changes(&vec![0xdead_beef; expected.len()], expected)
    }

    pub fn bank<T: Pod>(&mut self, slot: usize, contents: &[T]) {
        let (address, size) = (self.map(contents), size_of_val(contents) as u32);
        self.shader().constant_buffers.retain(|bank| bank.slot != slot);
        self.shader().constant_buffers.push(BoundBank { slot, address, size });
    }

    /// Fills the pool of the `HEADER`s or of the `SAMPLER`s.
    pub fn pool(&mut self, kind: &str, entries: &[[u32; 8]]) {
        let address = self.map(entries);
        self.set_address(&format!("SET_TEX_{kind}_POOL"), address);
        self.set(&format!("SET_TEX_{kind}_POOL_C"), entries.len() as u32 - 1);
    }

    pub fn capture(&self) -> Capture {
        Capture { section: Section::Maxwell(self.section.clone()), ..self.builder.capture.clone() }
    }

    pub fn with_shader<T>(&self, user: impl FnOnce(&Shader<'_>, &dyn maxwell::GuestMemory) -> T) -> T {
        let capture = &self.builder.capture;
        self.section.with_shader(capture, Stage::Compute, |shader| Ok(user(shader, &capture.memory))).unwrap()
    }

    pub fn pack(&self) -> Result<Packed, vkguest::Error> {
        self.with_shader(|shader, memory| maxwell::pack(shader, memory, &PackOptions::default()))
    }

    pub fn suits(&self, packed: &Packed) -> bool {
        self.with_shader(|shader, memory| packed.is_current(shader, memory))
    }
}

// The data types of a texture header.
pub const UNORM: u32 = 2;
pub const UINT: u32 = 4;
pub const FLOAT: u32 = 7;

/// The block-linear header of a 2D image with one level, no swizzle and normalised coordinates.
pub fn header(address: u64, components: u32, number: u32, [width, height]: [u32; 2]) -> [u32; 8] {
    let format = components | (number * 0o1111) << 7 | 0o5432 << 19;
    [format, address as u32, 3 << 21 | (address >> 32) as u32, 0, 1 << 23 | (width - 1), 1 << 31 | (height - 1), 0, 0]
}
