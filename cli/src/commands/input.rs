//! The shaders that commands take. Their kinds are told apart by content, not by name.

use std::fs::read_to_string;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use vkguest::gcn::{Packed, ShaderFile};
use vkguest::{Options, Payload, Resource, Stage, Target, d3d};

use super::{capture_folder, load_capture};
use crate::capture::{Capture, Guest, MANIFEST, StageName};

/// No payload or shader file comes near this.
const MOST_FILE_BYTES: u64 = 256 << 20;

/// A file or folder that holds guest code.
pub enum Input {
    Capture(Box<Capture>),
    Payload(Vec<u32>),
    Ps4File(Box<ShaderFile>),
    /// A Direct3D container.
    Container(Vec<u8>, Stage),
}

/// One shader of an [`Input`], packed.
pub struct Shader {
    /// The payload, as `vkCreateShaderModule` takes it.
    pub words: Vec<u32>,
    /// The resource list. A payload alone does not give it.
    pub resources: Option<Vec<Resource>>,
    /// For a Direct3D shader, each resource's register.
    pub registers: Vec<d3d::Register>,
    /// What had to be assumed, or is worth knowing, a sentence each.
    pub notes: Vec<String>,
}

impl Shader {
    fn gcn(packed: &Packed, notes: &[String]) -> Self {
        let resources = Some(packed.resources().into());
        Self { words: packed.payload().into(), resources, registers: Vec::new(), notes: notes.into() }
    }

    fn d3d(packed: &d3d::Packed) -> Self {
        let resources = Some(packed.resources().into());
        Self { words: packed.payload().into(), resources, registers: packed.registers().into(), notes: Vec::new() }
    }
}

impl Input {
    /// Reads `path`, or gives `None` if it holds no guest code.
    pub fn sniff(path: &Path) -> Result<Option<Self>> {
        if capture_folder(path).join(MANIFEST).exists() {
            return Ok(Some(Self::Capture(Box::new(load_capture(path)?))));
        }
        ensure!(!path.is_dir(), "{} has no {MANIFEST}", path.display());
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MOST_FILE_BYTES).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let words: Vec<u32> = bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
        if Payload::recognise(&words) {
            return Ok(Some(Self::Payload(words)));
        }
        if d3d::recognise(&bytes) {
            let stage = d3d::pack(&bytes, &Default::default()).with_context(|| path.display().to_string())?.stage();
            return Ok(Some(Self::Container(bytes, stage)));
        }
        if ShaderFile::recognise(&bytes) {
            let file = ShaderFile::parse(&bytes).with_context(|| path.display().to_string())?;
            return Ok(Some(Self::Ps4File(Box::new(file))));
        }
        Ok(None)
    }

    /// Reads `path`, which must hold guest code.
    pub fn open(path: &Path) -> Result<Self> {
        Self::sniff(path)?.with_context(|| format!("{} is not a capture, a payload or a shader file", path.display()))
    }

    /// The stages that it has, or only `wanted`.
    pub fn stages(&self, wanted: Option<StageName>) -> Result<Vec<Stage>> {
        let stages = match self {
            Self::Capture(capture) => capture.stages.keys().map(|&name| name.into()).collect(),
            Self::Payload(words) => vec![Payload::parse(words)?.stage()],
            Self::Ps4File(file) => vec![file.shader().stage],
            Self::Container(_, stage) => vec![*stage],
        };
        let Some(wanted) = wanted.map(Stage::from) else { return Ok(stages) };
        ensure!(stages.contains(&wanted), "there is no {wanted} stage, only {}", list(&stages, " and "));
        Ok(vec![wanted])
    }

    /// The stage that is `wanted`, or the only one.
    pub fn one_stage(&self, wanted: Option<StageName>) -> Result<Stage> {
        match self.stages(wanted)?[..] {
            [stage] => Ok(stage),
            ref stages => bail!("there are several stages: give --stage {}", list(stages, " or ")),
        }
    }

    /// Packs one of its stages.
    pub fn pack(&self, stage: Stage) -> Result<Shader> {
        Ok(match self {
            Self::Capture(capture) => {
                let name =
                    capture.stages.keys().find(|&&name| stage == name.into()).context("there is no such stage")?;
                match capture.guest {
                    Guest::Gcn => Shader::gcn(&capture.pack(*name)?, &[]),
                    Guest::Direct3d => Shader::d3d(&capture.pack_d3d(*name)?),
                }
            }
            Self::Container(bytes, _) => Shader::d3d(&d3d::pack(bytes, &Default::default())?),
            Self::Ps4File(file) => Shader::gcn(&file.pack(&Default::default())?, file.assumptions()),
            Self::Payload(words) => {
                Shader { words: words.clone(), resources: None, registers: Vec::new(), notes: Vec::new() }
            }
        })
    }
}

fn list(stages: &[Stage], separator: &str) -> String {
    stages.iter().map(Stage::to_string).collect::<Vec<_>>().join(separator)
}

/// Names a shader.
#[derive(clap::Args)]
pub struct InputArguments {
    /// A capture, a payload or a shader file
    #[arg(value_name = "INPUT")]
    pub path: PathBuf,
    /// The stage, where the input has several
    #[arg(long, short)]
    pub stage: Option<StageName>,
}

impl InputArguments {
    /// Refuses an output that would replace the input.
    pub fn check_output(&self, output: &Path) -> Result<()> {
        let same = matches!((self.path.canonicalize(), output.canonicalize()), (Ok(a), Ok(b)) if a == b);
        ensure!(!same, "the output {} is the input", output.display());
        Ok(())
    }
}

/// Says what to translate for.
#[derive(clap::Args)]
pub struct TargetArguments {
    /// Turn the optimiser off
    #[arg(long)]
    no_opt: bool,
    /// Run a guest wave's lanes together even where that is proved needless
    #[arg(long)]
    exact_waves: bool,
    /// The size of the device's subgroups [default: 32]
    #[arg(long, value_name = "N", value_parser = subgroup_size)]
    subgroup_size: Option<u32>,
    /// A feature that the device lacks, by its Vulkan name, such as shaderFloat64
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = feature)]
    without: Vec<vkguest::Feature>,
}

/// What the layer dumps beside a payload.
#[derive(Default, serde::Deserialize)]
struct Dumped {
    target: Target,
    options: Options,
}

impl TargetArguments {
    /// The flags, on top of the device and the options that were dumped with `input`, if there are any.
    pub fn settings(&self, input: &Path) -> Result<(Target, Options)> {
        let beside = input.with_extension("json");
        let read =
            || Ok::<_, anyhow::Error>(serde_json::from_str(read_to_string(&beside)?.trim_start_matches('\u{feff}'))?);
        let is_dump = input.extension() == Some("payload".as_ref()) && beside.is_file();
        let Dumped { mut target, mut options } = if is_dump {
            read().with_context(|| format!("cannot read {}", beside.display()))?
        } else {
            Dumped::default()
        };
        target.subgroup_size = self.subgroup_size.unwrap_or(target.subgroup_size);
        self.without.iter().for_each(|&feature| target.features.set(feature, false));
        options.optimise &= !self.no_opt;
        options.exact_waves |= self.exact_waves;
        Ok((target, options))
    }
}

fn subgroup_size(text: &str) -> Result<u32> {
    text.parse()
        .ok()
        .filter(|size: &u32| size.is_power_of_two() && *size <= 128)
        .context("it is a power of two up to 128")
}

fn feature(name: &str) -> Result<vkguest::Feature> {
    let all = vkguest::Feature::ALL;
    let names = || all.iter().map(|feature| feature.name()).collect::<Vec<_>>().join(", ");
    all.iter().copied().find(|feature| feature.name() == name).with_context(|| format!("the features are {}", names()))
}
