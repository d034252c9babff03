//! What an image instruction must know of its T# and S# to be translated.
//!
//! Payloads hold these facts, so each is kept only where it changes the code: a sampled image can
//! change its size, format and swizzle and still use the same pipeline.

use super::descriptor::{Format, ImageDescriptor, NumberClass, SamplerDescriptor, SamplerLod};
use super::isa::{Family, ImageFlags, Opcode};
pub(crate) use super::stored::{ImageFacts, ImageView, SamplerFacts};
use crate::{Access, ImageDim, ResourceKind};

const IDENTITY: [u8; 4] = [4, 5, 6, 7];

/// The way in which an instruction uses a T#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ImageQuery {
    pub opcode: Opcode,
    pub da: bool,
    /// Whether the shader also stores to this image, so that a load must see those stores.
    pub written: bool,
    /// What all the S#s that the instruction may use need of it.
    pub samplers: SamplerNeeds,
}

/// What a sampler needs of the view that it samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SamplerNeeds;

impl SamplerNeeds {
    /// What serves both samplers.
    pub fn join(self, _other: Self) -> Self {
        self
    }
}

fn gathers_any_level(opcode: Opcode) -> bool {
    matches!(opcode.family(), Family::Gather(flags) if !flags.has(ImageFlags::LOD_ZERO))
}

/// The instruction's DA bit, not the T#, decides whether an address has a layer. Only sampling knows cubes.
fn view_dim(dim: ImageDim, da: bool, addresses_texels: bool) -> ImageDim {
    use ImageDim::*;
    match (dim, da) {
        (Cube | CubeArray, _) if addresses_texels => D2Array,
        (D1, true) => D1Array,
        (D2, true) => D2Array,
        (D2Multisample, true) => D2MultisampleArray,
        (D1Array, false) => D1,
        (D2Array, false) => D2,
        (D2MultisampleArray, false) => D2Multisample,
        (CubeArray, false) => Cube,
        _ => dim,
    }
}

impl ImageFacts {
    /// The facts for one instruction, or `None` if `t` describes no image: it then reads zeros and writes nothing.
    pub fn of(t: ImageDescriptor, query: ImageQuery) -> Option<Self> {
        let ImageQuery { opcode, da, written, .. } = query;
        let (family, flags) = (opcode.family(), opcode.image_flags());
        let (loads, atomic) = (matches!(family, Family::ImageLoad(_)), matches!(family, Family::Atomic(_)));
        let writes = atomic || matches!(family, Family::ImageStore(_));
        // No storage view decodes sRGB.
        let storage = writes || loads && written && t.format().number != Format::SRGB;
        let compare = flags.has(ImageFlags::COMPARE);
        let bytes = t.texel_block()?.bytes as u8;

        let is_integer_word = t.format().data == Format::raw(4).data && t.format().class() != NumberClass::Float;
        let raw = flags.has(ImageFlags::PACKED) || atomic && !is_integer_word;
        let format = if raw { Format::raw(bytes) } else { t.format() };
        let shader_swizzles = (storage && !raw && !atomic) || (compare && matches!(family, Family::Sample(_)));
        let has_levels = t.view_levels().len() > 1;
        Some(Self {
            view: ImageView {
                dim: view_dim(t.dim()?, da, loads || writes),
                class: format.class(),
                compare,
                storage: storage.then_some(format.without_srgb()),
            },
            access: Access { read: atomic || !writes, write: writes },
            level_views: if storage && has_levels && flags.has(ImageFlags::MIP) {
                t.view_levels().len() as u8
            } else {
                0
            },
            raw_bytes: if raw { bytes } else { 0 },
            swizzle: if shader_swizzles { format.host_selects(t.dst_sel()) } else { IDENTITY },
            gathers_levels: has_levels && gathers_any_level(opcode),
        })
    }

    /// Whether [`of`](Self::of) could have given these facts for `opcode`, as in a sound payload.
    pub fn suits(self, opcode: Opcode) -> bool {
        let ImageView { dim, class, compare, storage } = self.view;
        let is_cube = matches!(dim, ImageDim::Cube | ImageDim::CubeArray);
        let view_suits = match opcode.family() {
            Family::ImageLoad(_) => !is_cube,
            Family::ImageStore(_) => !is_cube && storage.is_some(),
            Family::Atomic(_) => !is_cube && storage.is_some() && class != NumberClass::Float,
            _ => storage.is_none(),
        };
        view_suits
            && dim != ImageDim::Buffer
            && compare == opcode.image_flags().has(ImageFlags::COMPARE)
            && storage.is_none_or(|format| format.class() == class)
    }

    /// The T# that the application must make its view from.
    pub fn bound_descriptor(self, t: ImageDescriptor) -> ImageDescriptor {
        if self.raw_bytes == 0 { t } else { t.with_format(Format::raw(self.raw_bytes)) }
    }

    pub fn view(self) -> ImageView {
        self.view
    }

    pub fn kind(self) -> ResourceKind {
        let ImageView { dim, compare, storage, .. } = self.view;
        match storage {
            Some(_) => ResourceKind::StorageImage { dim },
            None => ResourceKind::SampledImage { dim, compare },
        }
    }

    pub fn access(self) -> Access {
        self.access
    }

    /// Whether each level of the T#'s view takes a descriptor of its own.
    pub fn per_level(self) -> bool {
        self.level_views != 0
    }

    /// How many descriptors one T# takes.
    pub fn levels(self) -> u32 {
        self.level_views.max(1).into()
    }
}

impl SamplerFacts {
    /// `border_colour` is the entry of the guest's table that `s` names, or zeros if it names none.
    pub fn of(s: SamplerDescriptor, _border_colour: [u32; 4], opcode: Opcode) -> Self {
        Self {
            compare: opcode.image_flags().has(ImageFlags::COMPARE),
            unnormalized: s.is_unnormalized(),
            lod: if gathers_any_level(opcode) || opcode.image_flags().has(ImageFlags::LOD_CLAMP) {
                s.lod()
            } else {
                SamplerLod::default()
            },
        }
    }

    pub fn needs(self) -> SamplerNeeds {
        SamplerNeeds
    }

    /// The S# that the application must make its sampler from.
    pub fn bound_descriptor(self, s: SamplerDescriptor) -> SamplerDescriptor {
        s
    }

    pub fn kind(self) -> ResourceKind {
        ResourceKind::Sampler { compare: self.compare }
    }
}
