//! Reduces a shader's header and registers to what shapes its code.

use super::descriptor::VertexAttribute;
use super::header::{self, Header};
use super::registers::Register;
use super::stored::{Class, Record, Settings};
use super::{GuestMemory, Registers, Shader};
use crate::Stage;
use crate::bind::memory::read_words;
use crate::error::{Error, Result};
use crate::front::kit::fields::set_bits;

/// Vulkan's arrays for the vertices of a patch may always have this length.
pub(super) const MAX_PATCH_VERTICES: u32 = 32;
/// The levels, and 16 vectors.
const COMMON_PATCH_WORDS: u32 = 72;

impl Settings {
    pub fn of(shader: &Shader<'_>, memory: &dyn GuestMemory) -> Result<Self> {
        let registers = shader.registers;
        let mut settings = Self {
            local_window: registers.get(Register::LocalWindow),
            samplers_follow_headers: registers.samplers_follow_headers(),
            ..Self::default()
        };
        if shader.stage == Stage::Compute {
            settings.threads = [Register::ThreadsX, Register::ThreadsY, Register::ThreadsZ].map(|it| registers.get(it));
            settings.local_bytes = [Register::LocalLowSize, Register::LocalHighSize].map(|it| registers.get(it));
            settings.shared_bytes = registers.get(Register::SharedSize);
            settings.shared_window = registers.get(Register::SharedWindow);
            return Ok(settings);
        }

        let (mut words, stage) = read_header(registers, memory, shader.address)?;
        if stage != shader.stage {
            return Err(Error::invalid(format!("the program header is for the {stage} stage, not {}", shader.stage)));
        }
        let producer = shader.producer.map(|address| read_header(registers, memory, address)).transpose()?;
        if stage == Stage::Geometry && Header(&words).passes_through() {
            let (before, _) = producer.ok_or_else(|| {
                Error::invalid("a geometry shader that passes its primitive through needs its producer")
            })?;
            header::pass_through(&mut words, Header(&before), primitive_vertices(registers)?);
        }
        let (own, producer) = (Header(&words), producer.as_ref().map(|(words, _)| Header(words)));
        (settings.header, settings.local_bytes) = (words, own.local_bytes());
        settings.origin_is_lower_left = registers.get(Register::WindowOrigin) & 1 != 0;
        settings.set_distances(registers);
        if let Some(producer) = producer.filter(|producer| !producer.passes_through()) {
            let mut note =
                |word: u32| settings.unfed[word as usize / 32] |= u32::from(!producer.writes(word)) << (word % 32);
            if stage == Stage::Pixel {
                own.pixel_inputs().for_each(&mut note)
            } else {
                own.inputs().for_each(&mut note)
            }
        }
        if stage == Stage::Pixel {
            settings.set_pixel_state(registers)?;
            return Ok(settings);
        }
        settings.records = Record::all_of(registers, stage)?;

        let (tessellation, patch) = (registers.get(Register::Tessellation), registers.get(Register::Patch) & 0xff);
        let vertices = match stage {
            Stage::Vertex => {
                let read = header::locations(own.inputs().filter(|word| header::GENERIC.contains(word)));
                for location in set_bits(read) {
                    let host = VertexAttribute(registers.at(Register::Attribute, location)).host()?;
                    settings.attributes.resize(location as usize, Default::default());
                    settings.attributes.push(host.map(|host| host.1).unwrap_or_default());
                }
                0
            }
            Stage::Geometry => primitive_vertices(registers)?,
            Stage::Domain => producer.map_or(patch, Header::threads),
            _ => patch,
        };
        if stage != Stage::Vertex && !(1..=MAX_PATCH_VERTICES).contains(&vertices) {
            return Err(Error::invalid(format!(
                "a patch has {vertices} vertices, and must have 1 to 32: set SET_PATCH"
            )));
        }
        settings.input_vertices = vertices as u8;
        if stage == Stage::Domain {
            settings.tessellation = tessellation as u16 & 0x333;
            settings.patch_words = producer.map_or(COMMON_PATCH_WORDS, Header::patch_words) as u8;
        }
        let makes_points = match stage {
            Stage::Vertex => registers.get(Register::Begin) & 0xffff == 0,
            Stage::Domain => tessellation >> 8 & 3 == 0,
            Stage::Geometry => own.output_topology() == header::POINT_LIST,
            _ => false,
        };
        let size = Some(registers.get(Register::PointSize)).filter(|&size| size != 0).unwrap_or(1f32.to_bits());
        settings.point_size = (makes_points && !own.writes(header::POINT_SIZE)).then_some(size);
        Ok(settings)
    }

    fn set_distances(&mut self, registers: &Registers) {
        let (enabled, operations) = (registers.get(Register::ClipEnable) as u8, registers.get(Register::ClipOp));
        let culls = (0..8).fold(0, |set, plane| set | (operations >> (4 * plane) & 1) << plane) as u8;
        (self.clip, self.cull) = (enabled & !culls, enabled & culls);
    }

    fn set_pixel_state(&mut self, registers: &Registers) -> Result<()> {
        let (header, select) = (Header(&self.header), registers.get(Register::TargetSelect));
        for output in 0..8 {
            let target = if select == 0 { output } else { select >> (4 + 3 * output) & 7 };
            let format = registers.at(Register::TargetFormat, target) & 0xff;
            let is_written = match header.has_several_colors() || output == 0 {
                true => header.color_mask(output) != 0,
                false => header.color_mask(0) != 0 && format != 0 && (select == 0 || output < select & 15),
            };
            self.targets[output as usize] = is_written.then(|| target_class(format));
        }
        // OpenGL's eight functions and Direct3D's come in the same order.
        let function = match registers.get(Register::AlphaFunction) {
            _ if registers.get(Register::AlphaTest) & 1 == 0 || self.targets[0] != Some(Class::Float) => 7,
            function @ 0x200..=0x207 => function - 0x200,
            function @ 1..=8 => function - 1,
            function => return Err(Error::invalid(format!("{function:#x} is no function of SET_ALPHA_FUNC"))),
        };
        self.alpha_test = (function != 7).then_some(function as u8);
        self.early_tests = registers.get(Register::EarlyZ) & 1 != 0;
        self.per_sample = registers.get(Register::HybridAntiAlias) & 15 > 1;
        Ok(())
    }

    pub fn header(&self) -> Header<'_> {
        Header(&self.header)
    }

    /// Whether the stage before may write a word.
    pub fn is_fed(&self, word: u32) -> bool {
        self.unfed.get(word as usize / 32).is_none_or(|bits| bits >> (word % 32) & 1 == 0)
    }
}

fn read_header(registers: &Registers, memory: &dyn GuestMemory, address: u64) -> Result<([u32; 20], Stage)> {
    let read = |address: u64| {
        let mut words = [0; 20];
        let unmapped = || Error::invalid(format!("the program header at {address:#x} is in unmapped memory"));
        read_words(memory, address, &mut words).then_some(words).ok_or_else(unmapped)
    };
    let mut words = read(address)?;
    let stage = Header(&words).stage()?;
    if let Some(first_part) = registers.first_vertex_part().filter(|_| stage == Stage::Vertex) {
        header::merge(&mut words, &read(first_part)?);
    }
    Ok((words, stage))
}

/// The vertices of the primitive that a geometry shader gets.
fn primitive_vertices(registers: &Registers) -> Result<u32> {
    let tessellation = registers.get(Register::Tessellation);
    Ok(match registers.get(Register::Begin) & 0xffff {
        0 => 1,
        1..=3 => 2,
        4..=9 => 3,
        10 | 11 => 4,
        12 | 13 => 6,
        14 if tessellation >> 8 & 3 == 0 => 1,
        14 if tessellation & 3 == 0 => 2,
        14 => 3,
        topology => return Err(Error::invalid(format!("{topology:#x} is no topology of BEGIN"))),
    })
}

/// The class of a value of `SET_COLOR_TARGET_FORMAT`.
fn target_class(format: u32) -> Class {
    match format {
        0xc1 | 0xc4 | 0xc8 | 0xcc | 0xd8 | 0xdc | 0xe3 | 0xec | 0xf0 | 0xf5 => Class::Sint,
        0xc2 | 0xc5 | 0xc9 | 0xcd | 0xd2 | 0xd9 | 0xdd | 0xe4 | 0xed | 0xf1 | 0xf6 => Class::Uint,
        _ => Class::Float,
    }
}
