//! Captures: one dispatch or draw, with guest memory and the bytes that it must hold afterwards.
//!
//! `docs/captures.md` specifies the format. A [`Capture`] that was loaded has been checked: its
//! regions are sorted and apart, and its file names stay inside its folder.

mod d3d;
mod draw;
mod expect;
mod gcn;
mod guest;
mod memory;
mod notation;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use vkguest::Stage;

pub use d3d::{
    AddressMode, Attribute, Bound, BufferView, ContainerArguments, SamplerState, StageOptions, StreamEntry,
    StreamOutput, TextureView,
};
pub use draw::{Compare, DepthTarget, Draw, Indices, Indirect, Target, Topology};
pub use expect::{Element, Expect};
pub use guest::Guest;
pub use memory::{Memory, Region};
pub use notation::Hex;

/// The name of the file that makes a folder a capture.
pub const MANIFEST: &str = "capture.json";
const FORMAT: u32 = 1;

/// The contents of a capture's folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capture {
    #[serde(default)]
    format: u32,
    /// Whose shaders it has.
    pub guest: Guest,
    /// A sentence for people.
    #[serde(default)]
    pub about: String,
    /// Guest memory before the work.
    pub memory: Memory,
    /// The shaders.
    pub stages: BTreeMap<StageName, BoundShader>,
    /// The workgroup counts, for a compute shader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatch: Option<[u32; 3]>,
    /// The draw, for a vertex and a pixel shader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draw: Option<Draw>,
    /// Guest memory after the work.
    #[serde(default)]
    pub expect: Vec<Expect>,
    /// How to pack GCN shaders. It is the tool's choice, and is not stored.
    #[serde(skip)]
    pub pack_options: vkguest::gcn::PackOptions,
}

/// A stage as captures and the command line name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum StageName {
    /// Compute
    Cs,
    /// Vertex
    Vs,
    /// Hull
    Hs,
    /// Domain
    Ds,
    /// Geometry
    Gs,
    /// Pixel
    Ps,
}

impl From<StageName> for Stage {
    fn from(name: StageName) -> Self {
        match name {
            StageName::Cs => Self::Compute,
            StageName::Vs => Self::Vertex,
            StageName::Hs => Self::Hull,
            StageName::Ds => Self::Domain,
            StageName::Gs => Self::Geometry,
            StageName::Ps => Self::Pixel,
        }
    }
}

/// A shader as the guest has bound it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BoundShader {
    /// The first instruction, or the start of a Direct3D container.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The user SGPRs, from s0 upward.
    #[serde(default, with = "notation::hex_list", skip_serializing_if = "Vec::is_empty")]
    pub user_data: Vec<u32>,
    /// The hardware registers that are not zero, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub registers: BTreeMap<String, Hex<u32>>,
    /// What is bound to each Direct3D register, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bindings: BTreeMap<String, Bound>,
    /// The number of descriptors in a Direct3D range that has no bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unbounded_count: Option<u32>,
    /// How to pack a Direct3D shader.
    #[serde(default, skip_serializing_if = "StageOptions::is_default")]
    pub options: StageOptions,
}

/// Enough of a manifest to know whether the rest can be read.
#[derive(Deserialize)]
struct Header {
    format: u32,
    guest: String,
}

impl Capture {
    /// Reads the capture in `folder`. Each key that the format does not have goes to `unknown_key`.
    pub fn load(folder: &Path, unknown_key: impl FnMut(String)) -> Result<Self> {
        let manifest = folder.join(MANIFEST);
        let text = fs::read_to_string(&manifest).with_context(|| format!("cannot read {}", manifest.display()))?;
        Self::parse(text.trim_start_matches('\u{feff}'), folder, unknown_key).context(manifest.display().to_string())
    }

    fn parse(text: &str, folder: &Path, mut unknown_key: impl FnMut(String)) -> Result<Self> {
        let Header { format, guest } = serde_json::from_str(text)?;
        ensure!(format == FORMAT, "the format is {format}, and this vkguest reads only {FORMAT}");
        let known = serde_json::from_value::<Guest>(guest.as_str().into()).is_ok();
        ensure!(known, "the guest {guest:?} is not supported; {} are", Guest::NAMES);
        let json = &mut serde_json::Deserializer::from_str(text);
        let mut capture: Self = serde_ignored::deserialize(json, |key| unknown_key(key.to_string()))?;
        let stages: Vec<_> = capture.stages.keys().collect();
        match (&stages[..], &capture.dispatch, &capture.draw) {
            ([StageName::Cs], Some(_), None) => {}
            ([StageName::Vs, ..], None, Some(_))
                if stages.iter().all(|name| capture.guest.draw_stages().contains(name)) =>
            {
                let has = |name| capture.stages.contains_key(&name);
                ensure!(has(StageName::Hs) == has(StageName::Ds), "the stages `hs` and `ds` need each other");
            }
            _ => bail!("a capture has either the stage `cs` and `dispatch`, or the stages `vs` and `ps` and `draw`"),
        }
        capture.memory.load(folder)?;
        for (index, expect) in capture.expect.iter_mut().enumerate() {
            expect.load(folder, &capture.memory).with_context(|| format!("expect[{index}]"))?;
        }
        Ok(capture)
    }

    /// Writes the capture into `folder`, which it creates.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let manifest = Self { format: FORMAT, ..self.clone() };
        crate::write_file(&folder.join(MANIFEST), (serde_json::to_string_pretty(&manifest)? + "\n").as_bytes())?;
        let regions = self.memory.regions().iter().filter_map(|region| Some((region.file.as_ref()?, &region.bytes)));
        let expected = self.expect.iter().map(|expect| (&expect.file, &expect.bytes));
        regions.chain(expected).try_for_each(|(file, bytes)| crate::write_file(&folder.join(file), bytes))
    }
}

/// Reads a file that a manifest names, if it holds at most `most` bytes.
fn read_member(folder: &Path, name: &str, most: u64) -> Result<Vec<u8>> {
    let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(inside, "the file {name:?} is not inside the capture's folder");
    let path = folder.join(name);
    let metadata = fs::metadata(&path).with_context(|| format!("cannot read {name:?}"))?;
    ensure!(metadata.is_file(), "{name:?} is not a file");
    ensure!(metadata.len() <= most, "{name:?} takes the capture past its limit of {} GiB", memory::MOST_BYTES >> 30);
    fs::read(path).with_context(|| format!("cannot read {name:?}"))
}
