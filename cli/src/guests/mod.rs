//! The guests, one row each. Nothing in the tool outside a guest's own module tells guests apart.

pub mod d3d;
pub mod gcn;
mod guest;
pub mod latte;
pub mod maxwell;

use anyhow::{Result, bail};
use serde::{Deserialize, Deserializer, Serialize};

pub use self::guest::PackedStage;
pub(crate) use self::guest::{FileFlags, Guest, Packer, StoredShader};

macro_rules! guests {
    ($($variant:ident($section:ty) = $name:literal,)*) => {
        /// A capture's guest, with the keys of the manifest that only this guest has.
        #[derive(Clone, Debug, Serialize)]
        #[serde(tag = "guest")]
        pub enum Section {
            $(#[doc = concat!("`\"guest\": \"", $name, "\"`")] #[serde(rename = $name)] $variant($section),)*
        }

        impl Section {
            /// Takes the keys of the guest `name` from a whole manifest.
            pub(crate) fn parse<'de>(name: &str, manifest: impl Deserializer<'de, Error = serde_json::Error>) -> Result<Self> {
                match name {
                    $($name => Ok(Self::$variant(Deserialize::deserialize(manifest)?)),)*
                    _ => bail!("the guest {name:?} is not supported; {} are", [$(stringify!($name)),*].join(", ")),
                }
            }

            pub(crate) fn guest(&self) -> &dyn Guest {
                match self {
                    $(Self::$variant(section) => section,)*
                }
            }
        }

        /// The shaders of all guests in a file, of which some may be damaged.
        pub(crate) fn shaders_in(file: &[u8]) -> Vec<Result<Box<dyn StoredShader>>> {
            [$(<$section>::shaders_in(file)),*].into_iter().flatten().collect()
        }
    };
}

guests! {
    Direct3d(d3d::Section) = "direct3d",
    Gcn(gcn::Section) = "gcn-gfx7",
    Latte(latte::Section) = "latte",
    Maxwell(maxwell::Section) = "maxwell-sm53",
}

impl Default for Section {
    fn default() -> Self {
        Self::Gcn(Default::default())
    }
}
