//! What a body says of a T# and an S#. `image_facts.rs` works these out.

use serde::{Deserialize, Serialize};

use super::version1;
use crate::gcn::descriptor::{Format, NumberClass, SamplerLod};
use crate::{Access, ImageDim};

/// What shapes the declaration of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ImageView {
    pub dim: ImageDim,
    pub class: NumberClass,
    pub compare: bool,
    /// The format of a storage image; others have none.
    pub storage: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ImageFacts {
    pub view: ImageView,
    pub access: Access,
    /// How many views of one level each stand for the image; 0 if one view is enough.
    pub level_views: u8,
    /// If the view shows bits and not numbers, the size of a texel; else 0.
    pub raw_bytes: u8,
    /// The part of DST_SEL that the view does not apply: 0, 1, or 4 plus the host's channel.
    pub swizzle: [u8; 4],
    /// Whether a gather has levels to choose from.
    pub gathers_levels: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SamplerFacts {
    pub compare: bool,
    pub unnormalized: bool,
    /// For a gather or a clamped sample, where the shader may have to find the level by itself.
    pub lod: SamplerLod,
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
        let (view, access) = (ImageView { dim, class, compare, storage }, Access { read, write });
        Self { view, access, level_views, raw_bytes, swizzle, gathers_levels }
    }
}

impl From<version1::SamplerFacts> for SamplerFacts {
    fn from(version1::SamplerFacts { compare, unnormalized, lod }: version1::SamplerFacts) -> Self {
        Self { compare, unnormalized, lod: SamplerLod(lod) }
    }
}
