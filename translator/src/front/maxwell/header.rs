//! The shader program header, which leads the code of every stage but compute, and the attribute space that it maps.
//!
//! Inputs and outputs have addresses in one space. Here an attribute is named by its word in that space.

use std::ops::Range;

use crate::Stage;
use crate::error::{Error, Result};
use crate::front::kit::fields::set_bits;
use crate::ir::Interpolation;

pub(super) const HEADER_BYTES: u64 = 80;

// A geometry shader's output topologies.
pub(super) const POINT_LIST: u32 = 1;
pub(super) const LINE_STRIP: u32 = 6;
pub(super) const TRIANGLE_STRIP: u32 = 7;

pub(super) const PRIMITIVE_ID: u32 = 24;
pub(super) const LAYER: u32 = 25;
pub(super) const VIEWPORT: u32 = 26;
pub(super) const POINT_SIZE: u32 = 27;
pub(super) const POSITION: Range<u32> = 28..32;
pub(super) const GENERIC: Range<u32> = 32..160;
/// OpenGL's front and back colours.
pub(super) const COLORS: Range<u32> = 160..176;
pub(super) const DISTANCES: Range<u32> = 176..184;
pub(super) const POINT_COORD: Range<u32> = 184..186;
pub(super) const FOG: u32 = 186;
pub(super) const TESS_COORD: Range<u32> = 188..190;
pub(super) const INSTANCE_ID: u32 = 190;
pub(super) const VERTEX_ID: u32 = 191;
/// OpenGL's `gl_TexCoord`.
pub(super) const TEXTURE_COORDS: Range<u32> = 192..232;
pub(super) const VIEWPORT_MASK: u32 = 232;
pub(super) const FRONT_FACING: u32 = 255;
/// The words that the header has a bit for.
pub(super) const MAPPED: Range<u32> = 0..240;

/// The Vulkan location and component of an attribute that is no built-in.
///
/// OpenGL's fixed attributes count down from the last location but one, as no shader that has them needs all the
/// generic ones too.
pub(super) fn location_of(word: u32) -> Option<(u32, u8)> {
    let (location, component) = match word {
        _ if GENERIC.contains(&word) => ((word - GENERIC.start) / 4, word % 4),
        _ if COLORS.contains(&word) => (30 - (word - COLORS.start) / 4, word % 4),
        FOG => (26, 0),
        _ if TEXTURE_COORDS.contains(&word) => (25 - (word - TEXTURE_COORDS.start) / 4, word % 4),
        _ => return None,
    };
    Some((location, component as u8))
}

/// A bit for the location of each of `words`.
pub(super) fn locations(words: impl Iterator<Item = u32>) -> u32 {
    words.filter_map(location_of).fold(0, |set, (location, _)| set | 1 << location)
}

/// Makes the header of a vertex shader serve for the program that runs before it too.
pub(super) fn merge(words: &mut [u32; 20], first_part: &[u32; 20]) {
    (1..3).for_each(|at| words[at] = (words[at] & 0xff_ffff).max(first_part[at] & 0xff_ffff));
    (5..20).for_each(|at| words[at] |= first_part[at]);
}

/// Completes the header of a geometry shader that passes its primitive through, as if its code copied each vertex.
pub(super) fn pass_through(words: &mut [u32; 20], producer: Header<'_>, vertices: u32) {
    for bit in producer.outputs().filter(|&word| word >= POINT_SIZE).flat_map(|word| [160 + word, 400 + word]) {
        words[bit as usize / 32] |= 1 << (bit % 32);
    }
    let topology = match vertices {
        1 => POINT_LIST,
        2 | 4 => LINE_STRIP,
        _ => TRIANGLE_STRIP,
    };
    (words[3], words[4]) = (topology << 24, 3);
}

#[derive(Clone, Copy)]
pub(super) struct Header<'a>(pub &'a [u32; 20]);

impl Header<'_> {
    /// `width` bits that lie in one word.
    fn bits(self, position: u32, width: u32) -> u32 {
        self.0[position as usize / 32] >> (position % 32) & ((1 << width) - 1)
    }

    pub fn stage(self) -> Result<Stage> {
        Ok(match (self.bits(0, 5), self.bits(10, 4)) {
            (1, 1) => Stage::Vertex,
            (1, 2) => Stage::Hull,
            (1, 3) => Stage::Domain,
            (1, 4) => Stage::Geometry,
            (2, 5) => Stage::Pixel,
            _ => return Err(Error::invalid(format!("{:#010x} does not start a shader program header", self.0[0]))),
        })
    }

    /// Whether each colour target gets an output of its own, rather than all getting the first.
    pub fn has_several_colors(self) -> bool {
        self.bits(14, 1) != 0
    }

    /// Whether a geometry shader leaves its primitive as it is, and only adds attributes of the whole primitive.
    pub fn passes_through(self) -> bool {
        self.bits(24, 1) != 0
    }

    pub fn local_bytes(self) -> [u32; 2] {
        [self.bits(32, 24), self.bits(64, 24)]
    }

    /// The words of a patch's own attribute space that a hull shader may write.
    pub fn patch_words(self) -> u32 {
        self.bits(56, 8)
    }

    /// The output vertices of a hull shader, or the instances of a geometry shader.
    pub fn threads(self) -> u32 {
        self.bits(88, 8)
    }

    pub fn output_topology(self) -> u32 {
        self.bits(120, 4)
    }

    pub fn max_output_vertices(self) -> u32 {
        self.bits(128, 12)
    }

    /// Whether a stage before the rasteriser reads a word.
    pub fn reads(self, word: u32) -> bool {
        MAPPED.contains(&word) && self.bits(160 + word, 1) != 0
    }

    /// Whether a stage before the rasteriser writes a word.
    pub fn writes(self, word: u32) -> bool {
        MAPPED.contains(&word) && self.bits(400 + word, 1) != 0
    }

    pub fn inputs(self) -> impl Iterator<Item = u32> {
        self.listed(160)
    }

    pub fn outputs(self) -> impl Iterator<Item = u32> {
        self.listed(400)
    }

    /// The words whose bits are set in the map that starts at bit `map`.
    fn listed(self, map: u32) -> impl Iterator<Item = u32> {
        MAPPED.step_by(16).flat_map(move |first| set_bits(self.bits(map + first, 16)).map(move |bit| first + bit))
    }

    /// How a pixel shader gets a word that is no built-in, if it gets it.
    pub fn interpolation(self, word: u32) -> Option<Interpolation> {
        let mode = match word {
            // Generic attributes and the two front colours follow one another.
            _ if (GENERIC.start..COLORS.start + 8).contains(&word) => self.bits(192 + 2 * (word - GENERIC.start), 2),
            FOG => 2 * self.bits(464 + FOG - DISTANCES.start, 1),
            _ if TEXTURE_COORDS.contains(&word) => self.bits(480 + 2 * (word - TEXTURE_COORDS.start), 2),
            _ => 0,
        };
        [None, Some(Interpolation::Flat), Some(Interpolation::Perspective), Some(Interpolation::Linear)][mode as usize]
    }

    pub fn pixel_inputs(self) -> impl Iterator<Item = u32> {
        let listed = move |map: u32, words: Range<u32>| {
            (0..words.len() as u32).step_by(8).flat_map(move |first| {
                let modes = self.bits(map + 2 * first, 16);
                set_bits((modes | modes >> 1) & 0x5555).map(move |bit| words.start + first + bit / 2)
            })
        };
        let fog = self.interpolation(FOG).map(|_| FOG);
        listed(192, GENERIC.start..COLORS.start + 8).chain(fog).chain(listed(480, TEXTURE_COORDS))
    }

    /// A bit for each component that a pixel shader gives to a colour output.
    pub fn color_mask(self, output: u32) -> u32 {
        self.bits(576 + 4 * output, 4)
    }

    pub fn writes_sample_mask(self) -> bool {
        self.bits(608, 1) != 0
    }

    pub fn writes_depth(self) -> bool {
        self.bits(609, 1) != 0
    }
}
