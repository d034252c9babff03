//! The guests that a capture can name.

use serde::{Deserialize, Serialize};

use super::StageName;

/// The GPU or the API whose shaders a capture has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Guest {
    /// AMD GCN gfx7.
    #[default]
    #[serde(rename = "gcn-gfx7")]
    Gcn,
    /// DXBC or DXIL.
    #[serde(rename = "direct3d")]
    Direct3d,
}

impl Guest {
    /// For the message about a name that is none of them.
    pub(super) const NAMES: &str = r#""gcn-gfx7" and "direct3d""#;

    /// The stages that its draws may have.
    pub(super) fn draw_stages(self) -> &'static [StageName] {
        use StageName::*;
        match self {
            Self::Gcn => &[Vs, Ps],
            Self::Direct3d => &[Vs, Hs, Ds, Gs, Ps],
        }
    }
}
