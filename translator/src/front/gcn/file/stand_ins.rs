//! Invents the user data, tables and descriptors that a file's code reads and the file does not hold.
//!
//! One pass in program order notes which word of user data or of a table each SGPR came from. The first
//! instruction that uses those words as a pointer or a descriptor decides what is put there.

use std::collections::BTreeMap;

use crate::gcn::descriptor::Format;
use crate::gcn::isa::{Family, Image, ImageFlags, Instruction, Opcode, Operands, Sgprs, Smrd, Source, Valu, Width};

pub(super) const MAX_USER_SGPRS: usize = 16;
/// Each table and buffer gets a region of this size. Region 0 stands for the user data.
const REGION_BYTES: u64 = 1 << 20;
const IDENTITY_SWIZZLE: u32 = 0o7654;
const FLOAT32_FORMATS: [u32; 4] = [4, 11, 13, 14];

/// Guest memory that holds only the words that the code reads.
#[derive(Clone, Debug, Default)]
pub(super) struct StandIns {
    words: BTreeMap<u64, u32>,
}

impl StandIns {
    pub fn user_data(&self) -> [u32; MAX_USER_SGPRS] {
        std::array::from_fn(|n| self.words.get(&(4 * n as u64)).copied().unwrap_or(0))
    }

    /// A region ends after its last known word, as a table of descriptors must.
    pub fn byte(&self, address: u64) -> Option<u8> {
        let (&next, &word) = self.words.range(address & !3..).next()?;
        let word = if next == address & !3 { word } else { 0 };
        let is_mapped = address >= REGION_BYTES && next / REGION_BYTES == address / REGION_BYTES;
        is_mapped.then_some(word.to_le_bytes()[address as usize % 4])
    }
}

pub(super) struct Inventor<'a> {
    memory: StandIns,
    /// The addresses of the pointers and descriptors that an instruction has decided.
    decided: BTreeMap<u64, u64>,
    /// For each SGPR, the address of the word that it holds.
    origins: [Option<u64>; Sgprs::COUNT],
    /// The VGPRs that derive from a cube face's number or a place on it.
    from_cube: [bool; 256],
    regions: u64,
    notes: &'a mut Vec<String>,
}

fn place(address: u64) -> String {
    match (address / REGION_BYTES, address % REGION_BYTES) {
        (0, offset) => format!("s{}", offset / 4),
        (region, offset) => format!("byte {offset} of region {region}"),
    }
}

fn buffer_words(address: u64, components: Option<u8>) -> [u32; 4] {
    let count = u32::from(components.unwrap_or(4));
    let stride = if components.is_some() { 4 * count } else { 0 };
    let present = (1 << (3 * count)) - 1;
    let swizzle = IDENTITY_SWIZZLE & present | 0o1000 & !present;
    let format = u32::from(Format::FLOAT) << 12 | FLOAT32_FORMATS[count as usize - 1] << 15;
    [address as u32, (address >> 32) as u32 | stride << 16, REGION_BYTES as u32 / stride.max(1), swizzle | format]
}

fn image_words(address: u64, image_type: u32, format: Format) -> [u32; 8] {
    let format = u32::from(format.data) << 20 | u32::from(format.number) << 26;
    [(address >> 8) as u32, format, 0, image_type << 28 | IDENTITY_SWIZZLE, 0, 0, 0, 0]
}

impl<'a> Inventor<'a> {
    pub fn new(user_sgprs: u32, notes: &'a mut Vec<String>) -> Self {
        let origins = std::array::from_fn(|n| (n < MAX_USER_SGPRS.min(user_sgprs as usize)).then_some(4 * n as u64));
        Self {
            memory: StandIns::default(),
            decided: BTreeMap::new(),
            origins,
            from_cube: [false; 256],
            regions: 0,
            notes,
        }
    }

    pub fn finish(self) -> StandIns {
        self.memory
    }

    /// Makes the pair `sgprs` hold `address`.
    pub fn point(&mut self, sgprs: Sgprs, address: u64) {
        if let Some(origin) = self.origins[usize::from(sgprs.first)] {
            self.put(origin, &[address as u32, (address >> 32) as u32]);
            self.decided.insert(origin, address);
        }
    }

    pub fn step(&mut self, instruction: &Instruction) {
        match instruction.operands {
            Operands::Salu(salu) => {
                // A move or a mask keeps a word's origin: a patched descriptor is still a descriptor.
                let source =
                    salu.src.iter().find_map(|source| if let Source::Sgprs(s) = source { Some(*s) } else { None });
                let source = source.filter(|source| source.count == salu.dst.count);
                for (n, dst) in (0..).zip(salu.dst.iter()) {
                    self.origins[usize::from(dst)] =
                        source.and_then(|source| self.origins[usize::from(source.first + n)]);
                }
            }
            Operands::Smrd(smrd) if !smrd.base.is_empty() => self.scalar_load(smrd),
            Operands::Valu(valu) => self.vector_operation(instruction.opcode, &valu),
            Operands::Buffer(buffer) if !buffer.resource.is_empty() => {
                let components = match instruction.opcode.family() {
                    Family::Load(Width::Format(count)) | Family::Store(Width::Format(count)) => Some(count),
                    _ => buffer.idxen.then_some(4),
                };
                self.buffer(buffer.resource, components);
            }
            Operands::Interp(interp) => self.from_cube[usize::from(interp.dst)] = false,
            Operands::Image(image) => self.image(instruction.opcode, &image),
            _ => {}
        }
    }

    fn put(&mut self, address: u64, words: &[u32]) {
        self.memory.words.extend((address..).step_by(4).zip(words.iter().copied()));
    }

    /// Unless it is decided already, gives the descriptor or pointer in `sgprs` a region. Returns that region.
    fn decide<const N: usize>(&mut self, sgprs: Sgprs, what: &str, words: impl Fn(u64) -> [u32; N]) -> Option<u64> {
        let origin = self.origins[usize::from(sgprs.first)]?;
        if !self.decided.contains_key(&origin) {
            self.regions += 1;
            let region = self.regions * REGION_BYTES;
            self.put(origin, &words(region)[..N.min(sgprs.count.into())]);
            self.decided.insert(origin, region);
            self.notes.push(format!("{} holds {what} (region {})", place(origin), self.regions));
        }
        self.decided.get(&origin).copied()
    }

    fn buffer(&mut self, sgprs: Sgprs, components: Option<u8>) -> Option<u64> {
        let what = match components {
            Some(count) => format!("a V# of tightly packed elements of {count} 32-bit floats"),
            None => "a V# of a raw buffer".into(),
        };
        self.decide(sgprs, &what, |address| buffer_words(address, components))
    }

    fn scalar_load(&mut self, smrd: Smrd) {
        let region = match smrd.base.count {
            2 => self.decide(smrd.base, "a pointer to a table", |address| [address as u32, (address >> 32) as u32]),
            _ => self.buffer(smrd.base, None),
        };
        let offset = if let Source::Constant(offset) = smrd.offset { offset } else { 0 };
        let start = region.filter(|_| offset + 64 <= REGION_BYTES).map(|region| region + offset);
        // Where paths join, this pass sees only the last one's load. So until an instruction decides, a table
        // holds what the size of the load suggests.
        let likely: &[u32] = match (smrd.base.count, smrd.dst.count) {
            (2, 4) => &buffer_words(0, Some(4)),
            (2, 8) => &image_words(0, 9, Format { data: 10, number: Format::UNORM }),
            _ => &[],
        };
        for (n, dst) in smrd.dst.iter().enumerate() {
            let origin = start.map(|start| start + 4 * n as u64);
            self.origins[usize::from(dst)] = origin;
            if let Some(origin) = origin {
                self.memory.words.entry(origin).or_insert(likely.get(n).copied().unwrap_or(0));
            }
        }
    }

    fn vector_operation(&mut self, opcode: Opcode, valu: &Valu) {
        let from_cube = |source: &Source| matches!(source, Source::Vgprs(v) if self.from_cube[usize::from(v.first)]);
        let starts = matches!(opcode, Opcode::VCubeidF32 | Opcode::VCubescF32 | Opcode::VCubetcF32);
        let derives = starts || valu.src.iter().any(from_cube);
        valu.dst.iter().for_each(|dst| self.from_cube[usize::from(dst)] = derives);
        valu.sdst.iter().for_each(|dst| self.origins[usize::from(dst)] = None);
    }

    fn image(&mut self, opcode: Opcode, image: &Image) {
        let flags = opcode.image_flags();
        let extras =
            [(ImageFlags::OFFSET, 1), (ImageFlags::BIAS, 1), (ImageFlags::COMPARE, 1), (ImageFlags::GRADIENTS, 4)];
        let skipped: usize = extras.iter().map(|&(flag, count)| if flags.has(flag) { count } else { 0 }).sum();
        // All three, since the register after a 2D image's coordinates may still hold an earlier face.
        let coordinates = self.from_cube.get(usize::from(image.address.first) + skipped..);
        let is_cube = !image.sampler.is_empty() && coordinates.is_some_and(|rest| rest.starts_with(&[true; 3]));
        image.data.iter().for_each(|vgpr| self.from_cube[usize::from(vgpr)] = false);
        let (image_type, shape) = match (is_cube, image.da) {
            (true, _) => (11, "cube"),
            (false, true) => (13, "2D array"),
            (false, false) => (9, "2D"),
        };
        let (data, number, name) = match opcode.family() {
            Family::Atomic(_) => (4, Format::UINT, "R32_UINT"),
            Family::ImageStore(_) => (14, Format::FLOAT, "R32G32B32A32_SFLOAT"),
            _ if flags.has(ImageFlags::COMPARE) => (4, Format::FLOAT, "R32_SFLOAT"),
            _ => (10, Format::UNORM, "R8G8B8A8_UNORM"),
        };
        let what = format!("a T# of a {shape} image in {name}, with one level and no swizzle");
        self.decide(image.resource, &what, |address| image_words(address, image_type, Format { data, number }));
        if !image.sampler.is_empty() {
            self.decide(image.sampler, "an S# that takes normalised coordinates", |_| [0; 4]);
        }
    }
}
