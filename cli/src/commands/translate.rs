//! `vkguest translate`, for one shader, or for all those of a file or a folder.

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use vkguest::{Options, Payload, Target};

use super::input::{self, Found, Input, InputArguments, Shader, TargetArguments};
use super::{is_standard_stream, output};
use crate::capture::MANIFEST;
use crate::table::{Table, progress};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: InputArguments,
    /// Where to write the result: a file, - for standard output, or a folder if there are many shaders
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The language of the result [default: glsl for an output such as x.glsl or x.frag, or else spirv]
    #[arg(long, value_name = "LANGUAGE")]
    to: Option<Language>,
    /// Do all the work, packing too, N times with no cache, for profilers
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZero<u32>,
    /// Print the name of each phase of a translation to SPIR-V, and call `vkguest_phase_ends` between them, for profilers
    #[arg(long, conflicts_with_all = ["to", "output"])]
    phases: bool,
    /// The number of threads for a folder [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    target: TargetArguments,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    Spirv,
    Glsl,
}

impl Language {
    /// The language that a file's name suggests.
    fn of(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "spv" => Some(Self::Spirv),
            "glsl" | "comp" | "vert" | "tesc" | "tese" | "geom" | "frag" => Some(Self::Glsl),
            _ => None,
        }
    }
}

impl Arguments {
    fn language(&self) -> Language {
        self.to.or_else(|| Language::of(self.output.as_ref()?)).unwrap_or(Language::Spirv)
    }
}

struct Translated {
    bytes: Vec<u8>,
    /// What it is, for a person.
    summary: String,
    notes: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (path, start) = (&arguments.input.path, Instant::now());
    if !is_standard_stream(path) && path.is_dir() && !path.join(MANIFEST).exists() {
        return translate_folder(arguments)?.report(path, start);
    }
    arguments.output.iter().try_for_each(|output| output::check_apart(output, path))?;
    let shaders = arguments.input.open()?;
    let wants_one =
        arguments.output.as_deref().is_some_and(|out| is_standard_stream(out) || Language::of(out).is_some());
    if shaders.len() > 1 && shaders[0].index.is_some() && !wants_one {
        let tally = Mutex::default();
        translate_all(path, path.file_name().unwrap_or_default().as_ref(), shaders, arguments, &tally);
        return tally.into_inner().report(path, start);
    }
    let start = Instant::now();
    let (stage, Translated { bytes, summary, notes }) =
        arguments.input.with_one(shaders, |input| Ok((input.stage, translate(path, &input, arguments)?)))?;
    let time = start.elapsed() / arguments.repeat.get();
    notes.iter().for_each(|note| tell!("vkguest: note: {note}"));
    arguments.output.iter().try_for_each(|output| output::write(output, &bytes))?;
    tell!("{stage}: {time:.2?} for {} bytes of {summary}", bytes.len());
    Ok(())
}

fn translate(path: &Path, input: &Input, arguments: &Arguments) -> Result<Translated> {
    let (target, options) = arguments.target.settings(path)?;
    let packer = input.packer(&arguments.input)?;
    let pack = || -> Result<_> {
        let shader = packer()?;
        Ok((Payload::parse(&shader.words)?, shader.notes))
    };
    for _ in 1..arguments.repeat.get() {
        match arguments.language() {
            Language::Spirv => drop(vkguest::translate(&pack()?.0, &target, &options)?),
            Language::Glsl => drop(vkguest::translate_to_glsl(&pack()?.0, &target, &options)?),
        }
    }
    if arguments.phases {
        writeln!(stdout(), "{}", mark_phases(&packer, &target, &options)?.join("\n"))?;
    }
    let (payload, notes) = pack()?;
    let (bytes, summary) = match arguments.language() {
        Language::Spirv => {
            let vkguest::Translation { spirv, lowering, reason, .. } = vkguest::translate(&payload, &target, &options)?;
            (bytemuck::cast_slice(&spirv).into(), format!("SPIR-V; {lowering}: {reason}"))
        }
        Language::Glsl => (vkguest::translate_to_glsl(&payload, &target, &options)?.into_bytes(), "GLSL".into()),
    };
    Ok(Translated { bytes, summary, notes })
}

/// Packs and translates with a call of [`vkguest_phase_ends`] before and after each phase, and gives their names.
fn mark_phases(pack: &dyn Fn() -> Result<Shader>, target: &Target, options: &Options) -> Result<Vec<&'static str>> {
    let mut names = Vec::with_capacity(64);
    vkguest_phase_ends();
    let mut end = |name| {
        names.push(name);
        vkguest_phase_ends();
    };
    let shader = pack()?;
    end("pack");
    let payload = Payload::parse(&shader.words)?;
    end("parse");
    vkguest::translate_in_phases(&payload, target, options, &mut |phase| end(phase.name()))?;
    end("emit");
    Ok(names)
}

#[inline(never)]
fn vkguest_phase_ends() {
    // A body of its own keeps the compiler from removing the call, or merging this function with another.
    std::hint::black_box("a phase ends");
}

/// What became of many shaders.
#[derive(Default)]
struct Tally {
    translated: usize,
    skipped: usize,
    /// For each cause, the shaders that failed of it and their whole messages.
    failures: BTreeMap<String, Vec<(String, String)>>,
}

impl Tally {
    fn fail(&mut self, shader: String, error: &anyhow::Error) {
        let cause = match error.downcast_ref::<vkguest::Error>() {
            Some(error) => error.cause().to_owned(),
            None => error.root_cause().to_string(),
        };
        self.failures.entry(cause).or_default().push((shader, format!("{error:#}")));
    }

    /// Prints the tally of the work on `root` that began at `start`, and fails if a shader did.
    fn report(self, root: &Path, start: Instant) -> Result<()> {
        let Tally { translated, skipped, failures } = self;
        let mut failures: Vec<_> = failures.into_iter().collect();
        failures.sort_by_key(|(_, shaders)| std::cmp::Reverse(shaders.len()));
        let (mut table, mut failed) = (Table::new(&["shaders", "cause", "first"]), 0);
        for (cause, shaders) in &mut failures {
            shaders.sort();
            shaders.iter().for_each(|(shader, message)| tell!("vkguest: {shader}: {message}"));
            table.row(&[&shaders.len(), cause, &shaders[0].0]);
            failed += shaders.len();
        }
        let (total, time) = (translated + failed, start.elapsed());
        ensure!(total > 0, "{} holds no capture, payload or shader file", root.display());
        writeln!(stdout(), "translated {translated} of {total} shaders in {time:.2?}; skipped {skipped} other files")?;
        if failed > 0 {
            write!(stdout(), "\n{table}")?;
        }
        ensure!(failed == 0, "{failed} of {total} shaders failed");
        Ok(())
    }
}

fn translate_folder(arguments: &Arguments) -> Result<Tally> {
    arguments.output.iter().try_for_each(|folder| output::check_folder(folder))?;
    let paths = candidates(&arguments.input.path)?;
    let (bar, next, tally) = (progress(paths.len()), AtomicUsize::new(0), Mutex::default());
    let jobs = arguments.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
    std::thread::scope(|scope| {
        for _ in 0..jobs.min(paths.len()) {
            scope.spawn(|| {
                vkguest_recycler::keep_spares();
                while let Some(path) = paths.get(next.fetch_add(1, Ordering::Relaxed)) {
                    translate_member(path, arguments, &tally);
                    bar.inc(1);
                }
            });
        }
    });
    drop(bar);

    Ok(tally.into_inner())
}

/// Translates the shaders of one file or capture in the input folder.
fn translate_member(path: &Path, arguments: &Arguments, tally: &Mutex<Tally>) {
    let relative = path.strip_prefix(&arguments.input.path).unwrap_or(path);
    match input::find(path) {
        Ok(shaders) if shaders.is_empty() => tally.lock().skipped += 1,
        Ok(shaders) => translate_all(path, relative, shaders, arguments, tally),
        Err(error) => tally.lock().fail(relative.display().to_string(), &error),
    }
}

/// Translates `shaders`, which are from `path`, to files in the output folder whose names start with `name`.
fn translate_all(path: &Path, name: &Path, shaders: Vec<Found>, arguments: &Arguments, tally: &Mutex<Tally>) {
    let extension = if arguments.language() == Language::Spirv { "spv" } else { "glsl" };
    for Found { index, input } in shaders.into_iter().filter(|found| arguments.input.selects(found)) {
        let number = index.map(|index| format!(".{index}")).unwrap_or_default();
        let stage = input.as_ref().map(|input| format!(" ({})", input.stage)).unwrap_or_default();
        let result = input.and_then(|input| {
            let translated = translate(path, &input, arguments)?;
            let Some(folder) = &arguments.output else { return Ok(()) };
            let mut file = folder.join(name).into_os_string();
            file.push(format!("{number}.{}.{extension}", input.stage));
            output::write(file.as_ref(), &translated.bytes)
        });
        match result {
            Ok(()) => tally.lock().translated += 1,
            Err(error) => tally.lock().fail(format!("{}{number}{stage}", name.display()), &error),
        }
    }
}

/// The captures under `root`, and the files that are in none. Links to folders are not followed.
fn candidates(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
            let path = entry?.path();
            if path.is_file() || path.join(MANIFEST).exists() {
                found.push(path);
            } else if path.is_dir() && !path.is_symlink() {
                folders.push(path);
            }
        }
    }
    found.sort();
    Ok(found)
}
