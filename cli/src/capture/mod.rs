//! Captures: one dispatch or draw, with guest memory and the bytes that it must hold afterwards.
//!
//! `docs/captures.md` specifies the format. A [`Capture`] that was loaded has been checked: its
//! regions are sorted and apart, and its file names stay inside its folder.

mod draw;
mod expect;
mod memory;
pub(crate) mod notation;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use vkguest::Stage;

use crate::guests::{Guest, PackedStage, Section};

pub(crate) use draw::one;
pub use draw::{
    Blend, BlendFactor, BlendOp, Compare, Cull, DepthTarget, Draw, Indices, Indirect, Swizzle, Target, Topology,
};
pub use expect::{Element, Expect};
pub use memory::{Memory, Region};
pub use notation::Hex;

/// The name of the file that makes a folder a capture.
pub const MANIFEST: &str = "capture.json";
const FORMAT: u32 = 1;
/// The error for stages that do not fit the work.
pub(crate) const STAGES_AND_WORK: &str =
    "a capture has either the stage `cs` and `dispatch`, or the stages `vs` and `ps` and `draw`";

/// The contents of a capture's folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capture {
    /// The shaders and their state, in their guest's terms.
    #[serde(skip)]
    pub section: Section,
    /// A sentence for people.
    #[serde(default)]
    pub about: String,
    /// Guest memory before the work.
    pub memory: Memory,
    /// The workgroup counts, for a compute shader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatch: Option<[u32; 3]>,
    /// The draw, for the other stages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draw: Option<Draw>,
    /// Guest memory after the work.
    #[serde(default)]
    pub expect: Vec<Expect>,
    /// The alignment of buffers to pack for, in place of the guest's default. It is the tool's choice, and is not stored.
    #[serde(skip)]
    pub buffer_alignment: Option<u32>,
}

/// A host stage, as captures and the command line name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum StageName {
    /// Compute
    Cs,
    /// Vertex
    Vs,
    /// Hull, or tessellation control
    #[value(alias = "tcs")]
    Hs,
    /// Domain, or tessellation evaluation
    #[value(alias = "tes")]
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

    fn parse(text: &str, folder: &Path, unknown_key: impl FnMut(String)) -> Result<Self> {
        let Header { format, guest } = serde_json::from_str(text)?;
        ensure!(format == FORMAT, "the format is {format}, and this vkguest reads only {FORMAT}");
        let json = || serde_json::Deserializer::from_str(text);
        let (mut not_the_guests, mut not_common) = (BTreeSet::new(), BTreeSet::new());
        let mut skipped = |key: serde_ignored::Path<'_>| _ = not_the_guests.insert(key_name(&key));
        let section = Section::parse(&guest, serde_ignored::Deserializer::new(&mut json(), &mut skipped))?;
        let common = serde_ignored::deserialize(&mut json(), |key| _ = not_common.insert(key_name(&key)))?;
        let mut capture = Self { section, ..common };
        let is_unknown = |key: &&String| is_within(key, &not_the_guests) && is_within(key, &not_common);
        let is_header = |key: &&String| ["format", "guest"].contains(&key.as_str());
        not_the_guests
            .union(&not_common)
            .filter(|key| is_unknown(key) && !is_header(key))
            .cloned()
            .for_each(unknown_key);

        capture.memory.load(folder)?;
        for (index, expect) in capture.expect.iter_mut().enumerate() {
            expect.load(folder, &capture.memory).with_context(|| format!("expect[{index}]"))?;
        }
        capture.stages()?;
        Ok(capture)
    }

    /// The host's stages, in the order in which they run.
    pub fn stages(&self) -> Result<Vec<Stage>> {
        let stages = self.guest().stages(self)?;
        let has = |stage| stages.contains(&stage);
        let fits = match (&self.dispatch, &self.draw) {
            (Some(_), None) => stages == [Stage::Compute],
            (None, Some(_)) => has(Stage::Vertex),
            _ => false,
        };
        ensure!(fits, STAGES_AND_WORK);
        ensure!(has(Stage::Hull) == has(Stage::Domain), "the stages `hs` and `ds` need each other");
        Ok(stages)
    }

    /// Packs one of [`stages`](Self::stages), for no device in particular.
    pub fn pack_stage(&self, stage: Stage) -> Result<PackedStage> {
        self.guest().packer(self, stage)?()
    }

    pub(crate) fn guest(&self) -> &dyn Guest {
        self.section.guest()
    }

    /// Writes the capture into `folder`, which it creates.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let mut manifest = serde_json::json!({"format": FORMAT});
        merge(&mut manifest, serde_json::to_value(self)?);
        merge(&mut manifest, serde_json::to_value(&self.section)?);
        crate::write_file(&folder.join(MANIFEST), (serde_json::to_string_pretty(&manifest)? + "\n").as_bytes())?;
        let regions = self.memory.regions().iter().filter_map(|region| Some((region.file.as_ref()?, &region.bytes)));
        let expected = self.expect.iter().map(|expect| (&expect.file, &expect.bytes));
        regions.chain(expected).try_for_each(|(file, bytes)| crate::write_file(&folder.join(file), bytes))
    }
}

/// Such as `draw.color.0.format`. The library writes a step into an `Option` as `?`, which only one reader may take.
fn key_name(key: &serde_ignored::Path<'_>) -> String {
    key.to_string().replace(".?", "")
}

/// Whether `key`, or an object around it, is one of `keys`.
fn is_within(key: &str, keys: &BTreeSet<String>) -> bool {
    keys.contains(key) || key.match_indices('.').any(|(end, _)| keys.contains(&key[..end]))
}

/// Adds the keys of `more` to `into`. An object that both have, such as `draw`, gets the keys of both.
fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Object(into), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, more) => *into = more,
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
