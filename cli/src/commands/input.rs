//! The shaders that commands take. Their kinds are told apart by content, not by name.

use std::fs::{File, read_to_string};
use std::io::{Read, stdin};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use vkguest::{Options, Payload, Stage, Target};

use super::{capture_folder, is_standard_stream, load_capture};
use crate::capture::{Capture, MANIFEST, StageName};
use crate::guests::{self, FileFlags, PackedStage, StoredShader};

const MOST_FILE_BYTES: u64 = 1 << 30;

/// One shader of a file or of a capture.
pub struct Input {
    pub stage: Stage,
    code: Code,
}

enum Code {
    Capture(Rc<Capture>),
    Payload(Vec<u32>),
    File(Box<dyn StoredShader>),
}

/// A shader that was found, which may be damaged.
pub struct Found {
    /// Its place among those of its file, if the file has several.
    pub index: Option<usize>,
    pub input: Result<Input>,
}

impl Found {
    /// Gives an error that says which of its file's shaders it is about.
    pub fn then<T>(self, work: impl FnOnce(Input) -> Result<T>) -> Result<T> {
        let result = self.input.and_then(work);
        match self.index {
            Some(index) => result.with_context(|| format!("shader {index}")),
            None => result,
        }
    }
}

/// An [`Input`], packed.
pub struct Shader {
    /// The payload, as `vkCreateShaderModule` takes it.
    pub words: Vec<u32>,
    /// The guest's name for each resource, if it has names for them.
    pub names: Vec<String>,
    /// What had to be assumed, or is worth knowing, a sentence each.
    pub notes: Vec<String>,
}

impl From<PackedStage> for Shader {
    fn from(PackedStage { payload, names, .. }: PackedStage) -> Self {
        Self { words: payload, names, notes: Vec::new() }
    }
}

impl Input {
    pub fn pack(&self, arguments: &InputArguments) -> Result<Shader> {
        self.packer(arguments)?()
    }

    /// For packing many times, with what is no part of packing done once.
    pub fn packer<'a>(&'a self, arguments: &'a InputArguments) -> Result<Box<dyn Fn() -> Result<Shader> + 'a>> {
        Ok(match &self.code {
            Code::Capture(capture) => {
                let pack = capture.guest().packer(capture, self.stage)?;
                Box::new(move || Ok(pack()?.into()))
            }
            Code::File(shader) => {
                Box::new(|| Ok(Shader { notes: shader.assumptions(), ..shader.pack(&arguments.flags)?.into() }))
            }
            Code::Payload(words) => Box::new(|| Ok(Shader { words: words.clone(), names: vec![], notes: vec![] })),
        })
    }

    /// What its file says of it besides its code, for `inspect`.
    pub fn describe(&self, arguments: &InputArguments) -> Result<String> {
        if let Code::File(shader) = &self.code { shader.describe(&arguments.flags) } else { Ok(String::new()) }
    }
}

/// The shaders of the capture or file at `path`. There are none if it holds no guest code.
pub fn find(path: &Path) -> Result<Vec<Found>> {
    if !is_standard_stream(path) && capture_folder(path).join(MANIFEST).exists() {
        let capture = Rc::new(load_capture(path)?);
        let input = |stage| Ok(Input { stage, code: Code::Capture(capture.clone()) });
        return Ok(capture.stages()?.into_iter().map(|stage| Found { index: None, input: input(stage) }).collect());
    }
    let inputs = inputs_in(&read(path).with_context(|| format!("cannot read {}", path.display()))?);
    let several = inputs.len() > 1;
    Ok(inputs.into_iter().enumerate().map(|(index, input)| Found { index: several.then_some(index), input }).collect())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let too_large = || format!("it is past the limit of {} GiB", MOST_FILE_BYTES >> 30);
    let source: Box<dyn Read> = if is_standard_stream(path) {
        Box::new(stdin())
    } else {
        ensure!(!path.is_dir(), "it has no {MANIFEST}");
        ensure!(path.metadata()?.len() <= MOST_FILE_BYTES, too_large());
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    ensure!(source.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MOST_FILE_BYTES, too_large());
    Ok(bytes)
}

/// The shaders in a file: a payload, or any number of guests' shaders among other bytes.
fn inputs_in(bytes: &[u8]) -> Vec<Result<Input>> {
    if let Some(words) = as_payload(bytes) {
        let stage = Payload::parse(&words).map(|payload| payload.stage());
        return vec![stage.map(|stage| Input { stage, code: Code::Payload(words) }).map_err(Into::into)];
    }
    let input = |shader: Box<dyn StoredShader>| Input { stage: shader.stage(), code: Code::File(shader) };
    guests::shaders_in(bytes).into_iter().map(|shader| shader.map(input)).collect()
}

pub fn as_payload(bytes: &[u8]) -> Option<Vec<u32>> {
    const SPIRV_MAGIC: u32 = 0x0723_0203;
    let words = || bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
    bytes.starts_with(&SPIRV_MAGIC.to_le_bytes()).then(words).filter(|words: &Vec<u32>| Payload::recognise(words))
}

/// Whether a file holds shaders as a guest stores them.
pub fn holds_guest_code(bytes: &[u8]) -> bool {
    !guests::shaders_in(bytes).is_empty()
}

/// Names a shader.
#[derive(clap::Args)]
pub struct InputArguments {
    /// A capture, a payload or a file with shaders in it; - is standard input
    #[arg(value_name = "INPUT")]
    pub path: PathBuf,
    /// The stage, where the input has several
    #[arg(long, short)]
    pub stage: Option<StageName>,
    /// The shader, counted from 0, where a file has several
    #[arg(long, short, value_name = "N")]
    pub index: Option<usize>,
    #[command(flatten)]
    flags: FileFlags,
}

impl InputArguments {
    /// Whether the flags let a shader through. One that is damaged has no stage, so it passes.
    pub fn selects(&self, found: &Found) -> bool {
        let stages = self.stage.map(Stage::from).zip(found.input.as_ref().ok());
        self.index.is_none_or(|index| index == found.index.unwrap_or(0))
            && stages.is_none_or(|(wanted, input)| wanted == input.stage)
    }

    /// The shaders that the flags select, of which there is at least one.
    pub fn open(&self) -> Result<Vec<Found>> {
        let (mut all, name) = (find(&self.path)?, self.path.display());
        ensure!(!all.is_empty(), "{name} is not a capture, a payload or a shader file");
        if let Some(index) = self.index {
            let last = all.last().and_then(|found| found.index).unwrap_or(0);
            ensure!(index <= last, "{name}: there is no shader {index}; the last is {last}");
            all.retain(|found| found.index.unwrap_or(0) == index);
        }
        let stages = stages_of(&all, " and ");
        all.retain(|found| self.selects(found));
        if let (Some(wanted), []) = (self.stage, &all[..]) {
            bail!("{name}: there is no {} stage, only {stages}", Stage::from(wanted));
        }
        let takes_flags = |input: &Input| matches!(&input.code, Code::File(shader) if shader.takes_flags());
        let are_taken = all.iter().flat_map(|found| &found.input).any(takes_flags);
        ensure!(are_taken || self.flags == FileFlags::default(), "{name}: {}", FileFlags::MISPLACED);
        Ok(all)
    }

    /// Runs `work` on the only one of `shaders`. An error names the input.
    pub fn with_one<T>(&self, shaders: Vec<Found>, work: impl FnOnce(Input) -> Result<T>) -> Result<T> {
        let name = self.path.display();
        match <[Found; 1]>::try_from(shaders) {
            Ok([only]) => only.then(work).with_context(|| name.to_string()),
            Err(all) if all[0].index.is_some() => bail!("{name}: there are {} shaders: give --index", all.len()),
            Err(all) => bail!("{name}: there are several stages: give --stage {}", stages_of(&all, " or ")),
        }
    }
}

fn stages_of(shaders: &[Found], separator: &str) -> String {
    let mut names = Vec::new();
    for name in shaders.iter().flat_map(|found| &found.input).map(|input| input.stage.to_string()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.join(separator)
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
    /// Let the driver fuse products with sums, which changes last bits
    #[arg(long)]
    fuse_multiply_adds: bool,
    /// The size of the device's subgroups [default: 32]
    #[arg(long, value_name = "N", value_parser = subgroup_size)]
    subgroup_size: Option<u32>,
    /// A feature that the device lacks, by its Vulkan name, such as shaderFloat64
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = feature)]
    without: Vec<vkguest::Feature>,
    /// A recent feature that the device has, such as shaderFmaFloat32
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = feature)]
    with: Vec<vkguest::Feature>,
}

/// What the layer dumps beside a payload.
#[derive(Default, serde::Deserialize)]
struct Dumped {
    target: Target,
    options: Options,
}

/// The file in which the layer has left the device and the options for `input`, if `input` is from a dump.
pub fn dumped_settings(input: &Path) -> Option<PathBuf> {
    Some(input.with_extension("json"))
        .filter(|beside| input.extension() == Some("payload".as_ref()) && beside.is_file())
}

impl TargetArguments {
    /// The flags, on top of the device and the options that were dumped with `input`, if there are any.
    pub fn settings(&self, input: &Path) -> Result<(Target, Options)> {
        let read =
            |path: &Path| anyhow::Ok(serde_json::from_str(read_to_string(path)?.trim_start_matches('\u{feff}'))?);
        let Dumped { mut target, mut options } = match dumped_settings(input) {
            Some(path) => read(&path).with_context(|| format!("cannot read {}", path.display()))?,
            None => Dumped::default(),
        };
        if let Some(size) = self.subgroup_size {
            (target.subgroup_size, target.subgroup_sizes) = (size, None);
        }
        self.with.iter().for_each(|&feature| target.features.set(feature, true));
        self.without.iter().for_each(|&feature| target.features.set(feature, false));
        options.optimise &= !self.no_opt;
        options.exact_waves |= self.exact_waves;
        options.fuse_multiply_adds |= self.fuse_multiply_adds;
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
