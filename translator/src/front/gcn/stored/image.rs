//! What a body says of a T# and an S#. `image_facts.rs` works these out.

use serde::{Deserialize, Serialize};

use super::version1;
use crate::gcn::descriptor::{Format, NumberClass};
use crate::{Access, ImageDim};

/// The view that the application binds for a T#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ImageView {
    pub dim: ImageDim,
    pub class: NumberClass,
    /// Whether it has a depth format, for the host's comparisons.
    pub compare: bool,
    /// The format of a storage image; others have none.
    pub storage: Option<Format>,
    pub shows: Shows,
}

/// How the format of a view follows from the T#'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Shows {
    /// The T#'s own format. A sampled view applies DST_SEL too.
    Texels,
    /// The same, in the format's sRGB form, for FORCE_DEGAMMA.
    SrgbTexels,
    /// The nearest format that every device has, without DST_SEL.
    Channels,
    /// Unsigned integers that hold the texels' bits.
    Bits,
    /// One 64-bit integer for each texel.
    Longs,
}

/// How the texels of a guest's row lie in the view's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Row {
    OneToOne,
    /// Each of the view's texels holds `texels` of the guest's, but the last holds `spare` fewer.
    Shared {
        texels: u8,
        spare: u8,
    },
    /// Each of the guest's texels is three of the view's.
    Tripled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ImageFacts {
    pub view: ImageView,
    pub access: Access,
    /// What the instruction's address names. It differs from the view where that shows a cube as an array of faces.
    pub addressed: ImageDim,
    /// How many views of one level each stand for the image; 0 if one view is enough.
    pub level_views: u8,
    /// If the view shows bits and not numbers, the size of a texel; else 0.
    pub raw_bytes: u8,
    pub row: Row,
    /// The T#'s format, if the shader converts between that and the view's.
    pub converts: Option<Format>,
    /// The part of DST_SEL that the view does not apply: 0, 1, or 4 plus the channel.
    pub swizzle: [u8; 4],
    /// A bit for each component of a load that is 0 outside the image on a robust device, as the view shows no 1 there.
    pub zeros_outside: u8,
    /// Whether a gather has levels to choose from.
    pub gathers_levels: bool,
    /// Whether the T#'s MIN_LOD limits the level.
    pub has_min_lod: bool,
    /// Whether the shader filters this image by itself, whatever the sampler.
    pub always_in_shader: bool,
    /// The shader also does so for a sampler that has one of these needs.
    pub unmet: SamplerNeeds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SamplerFacts {
    pub compare: bool,
    pub unnormalized: bool,
    pub needs: SamplerNeeds,
    /// The entry of the border colour table, or zeros if the S# uses none.
    pub table_colour: [u32; 4],
    /// Whether every level of detail gives the same sample, so that the instruction need not look at its quad.
    pub ignores_level: bool,
}

/// A set of things that an S# asks for, and that the host's samplers cannot do for every image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SamplerNeeds(pub u16);

impl SamplerNeeds {
    /// For each axis, a half-border or mirror-once mode, or a border from the table.
    pub const CLAMP: [Self; 3] = [Self(1 << 0), Self(1 << 1), Self(1 << 2)];
    /// A border that Vulkan leaves undefined under a swizzle.
    pub const OPAQUE_BLACK: Self = Self(1 << 3);
    /// A minimum, a maximum, one-bit weights, a bias beyond the host's limit, or reserved bits.
    pub const FILTER: Self = Self(1 << 4);
    pub const OWN_Z_FILTER: Self = Self(1 << 5);
    pub const FACES_APART: Self = Self(1 << 6);
    /// An `_lz` instruction with a gather or an offset may not stay at level 0.
    pub const LEAVES_LEVEL_ZERO: Self = Self(1 << 7);
    /// An anisotropic filter for a `_cl` instruction, which needs `shaderResourceMinLod`.
    pub const CLAMPED_ANISOTROPY: Self = Self(1 << 8);
    /// Every S# has one of these two, so that a join tells whether all agree.
    pub const DEGAMMA: Self = Self(1 << 9);
    pub const NO_DEGAMMA: Self = Self(1 << 10);
}

impl From<version1::ImageFacts> for ImageFacts {
    fn from(old: version1::ImageFacts) -> Self {
        let version1::ImageFacts { dim, compare, read, write, level_views, raw_bytes, swizzle, gathers_levels, .. } =
            old;
        let class = match old.class {
            0 => NumberClass::Float,
            1 => NumberClass::Uint,
            _ => NumberClass::Sint,
        };
        let storage = old.storage.map(|(data, number)| Format { data, number });
        let shows = if raw_bytes == 0 { Shows::Texels } else { Shows::Bits };
        Self {
            view: ImageView { dim, class, compare, storage, shows },
            access: Access { read, write },
            addressed: dim,
            level_views,
            raw_bytes,
            row: Row::OneToOne,
            converts: None,
            swizzle,
            zeros_outside: 0,
            gathers_levels,
            has_min_lod: false,
            always_in_shader: false,
            unmet: SamplerNeeds::default(),
        }
    }
}

impl From<version1::SamplerFacts> for SamplerFacts {
    /// Version 1 also stored the bias and limits, which the shader now reads from the S#.
    fn from(version1::SamplerFacts { compare, unnormalized, lod: _lod }: version1::SamplerFacts) -> Self {
        Self { compare, unnormalized, needs: SamplerNeeds::default(), table_colour: [0; 4], ignores_level: false }
    }
}
