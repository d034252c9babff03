//! A compute shader in a guest's memory, which a test may change between calls.

use std::collections::BTreeMap;

use vkguest::gcn::{self, Bindings, Descriptor, GuestMemory, PackOptions, Packed, Registers, Shader};
use vkguest::{Error, Options, Payload, ResourceKind, Stage, Target, Translation};

pub const CODE: u64 = 0x12_0000_1000;
pub const TABLE: u64 = 0x23_0000_2000;
pub const USER_SGPRS: usize = 16;

pub struct Guest {
    pub address: u64,
    pub user_data: [u32; USER_SGPRS],
    pub registers: Registers,
    pub regions: BTreeMap<u64, Vec<u32>>,
}

impl GuestMemory for Guest {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let Some((start, words)) = self.regions.range(..=address).next_back() else { return false };
        let region: &[u8] = bytemuck::cast_slice(words);
        let found = region.get((address - start) as usize..).and_then(|rest| rest.get(..bytes.len()));
        found.map(|found| bytes.copy_from_slice(found)).is_some()
    }
}

impl Guest {
    /// s[0:1] points at [`TABLE`], and s16 is the workgroup.
    pub fn new(source: &str) -> Self {
        Self::with_code(assemble(source))
    }

    pub fn with_code(code: Vec<u32>) -> Self {
        let mut registers = Registers::default();
        for (name, value) in [
            ("COMPUTE_PGM_RSRC1", 0x2c_0007),
            ("COMPUTE_PGM_RSRC2", 1 << 15 | 1 << 7 | (USER_SGPRS as u32) << 1),
            ("COMPUTE_NUM_THREAD_X", 64),
            ("COMPUTE_NUM_THREAD_Y", 1),
            ("COMPUTE_NUM_THREAD_Z", 1),
        ] {
            registers.set(name, value).unwrap();
        }
        Self { address: CODE, user_data: [0; USER_SGPRS], registers, regions: [(CODE, code)].into() }
            .user(0, &halves(TABLE))
    }

    pub fn user(mut self, first: usize, words: &[u32]) -> Self {
        self.user_data[first..][..words.len()].copy_from_slice(words);
        self
    }

    pub fn region(mut self, address: u64, words: &[u32]) -> Self {
        self.regions.insert(address, words.to_vec());
        self
    }

    pub fn word(&mut self, region: u64, index: usize) -> &mut u32 {
        &mut self.regions.get_mut(&region).unwrap()[index]
    }

    pub fn relocate(&mut self, from: u64, to: u64) {
        let words = self.regions.remove(&from).unwrap();
        self.regions.insert(to, words);
    }

    pub fn shader(&self) -> Shader<'_> {
        Shader { stage: Stage::Compute, address: self.address, user_data: &self.user_data, registers: &self.registers }
    }

    pub fn try_pack(&self) -> Result<Packed, Error> {
        gcn::pack(&self.shader(), self, &PackOptions::default())
    }

    pub fn pack(&self) -> Packed {
        self.try_pack().unwrap()
    }

    pub fn bind(&self, packed: &Packed) -> Bindings {
        packed.bind(&self.shader(), self, 256).unwrap()
    }

    /// Also checks that the answer is what packing again would show.
    pub fn is_current(&self, packed: &Packed) -> bool {
        let current = packed.is_current(&self.shader(), self);
        assert_eq!(current, self.try_pack().is_ok_and(|again| again.payload() == packed.payload()));
        current
    }

    /// The kind and the count of each resource after the draw data, and the address in each descriptor that has one.
    pub fn layout(&self) -> (Vec<(ResourceKind, u32)>, Vec<u64>) {
        let packed = self.pack();
        translate(&packed).unwrap();
        let addresses = self.bind(&packed).descriptors.into_iter().filter_map(|descriptor| match descriptor {
            Descriptor::Buffer { descriptor, .. } => Some(descriptor.address()),
            Descriptor::Image { descriptor, .. } => Some(descriptor.address()),
            _ => None,
        });
        (packed.resources()[1..].iter().map(|resource| (resource.kind, resource.count)).collect(), addresses.collect())
    }
}

pub fn translate(packed: &Packed) -> Result<Translation, Error> {
    vkguest::translate(&Payload::parse(packed.payload())?, &Target::default(), &Options::default())
}

pub fn assemble(source: &str) -> Vec<u32> {
    vkguest_tests::assemble(source).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// A V# of floats.
pub fn buffer(address: u64, stride: u32, records: u32) -> [u32; 4] {
    [address as u32, (address >> 32) as u32 | stride << 16, records, 0x27fac]
}

/// A T# of 4 by 4 texels of RGBA8.
pub fn image(address: u64) -> [u32; 8] {
    [(address >> 8) as u32, 10 << 20, 3 | 3 << 14, 9 << 28 | 0xfac, 3 << 13, 0, 0, 0]
}
