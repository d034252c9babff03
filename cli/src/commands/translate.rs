//! `vkguest translate`, for one shader or for a folder of them.

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use vkguest::{Payload, Stage};

use super::input::{Input, InputArguments, TargetArguments};
use crate::capture::MANIFEST;
use crate::table::{Table, progress};
use crate::write_file;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: InputArguments,
    /// Where to write the result: a file, or a folder if INPUT is a folder of shaders
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The language of the result
    #[arg(long, value_name = "LANGUAGE", default_value = "spirv")]
    to: Language,
    /// Do all the work, packing too, N times with no cache, for profilers
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZero<u32>,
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

struct Translated {
    bytes: Vec<u8>,
    /// What it is, for a person.
    summary: String,
    notes: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let path = &arguments.input.path;
    if path.is_dir() && !path.join(MANIFEST).exists() {
        return run_folder(arguments);
    }
    arguments.output.iter().try_for_each(|output| arguments.input.check_output(output))?;
    let input = Input::open(path)?;
    let place = || path.display().to_string();
    let stage = input.one_stage(arguments.input.stage).with_context(place)?;
    let start = Instant::now();
    let Translated { bytes, summary, notes } = translate(path, &input, stage, arguments).with_context(place)?;
    let time = start.elapsed() / arguments.repeat.get();
    notes.iter().for_each(|note| eprintln!("vkguest: note: {note}"));
    arguments.output.iter().try_for_each(|output| write_file(output, &bytes))?;
    eprintln!("{stage}: {time:.2?} for {} bytes of {summary}", bytes.len());
    Ok(())
}

fn translate(path: &Path, input: &Input, stage: Stage, arguments: &Arguments) -> Result<Translated> {
    let (target, options) = arguments.target.settings(path)?;
    let once = || {
        let shader = input.pack(stage)?;
        let payload = Payload::parse(&shader.words)?;
        let (bytes, summary) = match arguments.to {
            Language::Spirv => {
                let vkguest::Translation { spirv, lowering, reason, .. } =
                    vkguest::translate(&payload, &target, &options)?;
                (bytemuck::cast_slice(&spirv).into(), format!("SPIR-V; {lowering}: {reason}"))
            }
            Language::Glsl => (vkguest::translate_to_glsl(&payload, &target, &options)?.into_bytes(), "GLSL".into()),
        };
        Ok(Translated { bytes, summary, notes: shader.notes })
    };
    (1..arguments.repeat.get()).try_for_each(|_| once().map(drop))?;
    once()
}

/// What became of the files in a folder.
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
}

fn run_folder(arguments: &Arguments) -> Result<()> {
    let (root, start) = (&arguments.input.path, Instant::now());
    let paths = candidates(root)?;
    let (bar, next, tally) = (progress(paths.len()), AtomicUsize::new(0), Mutex::default());
    let jobs = arguments.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
    std::thread::scope(|scope| {
        for _ in 0..jobs.min(paths.len()) {
            scope.spawn(|| {
                while let Some(path) = paths.get(next.fetch_add(1, Ordering::Relaxed)) {
                    translate_member(path, arguments, &tally);
                    bar.inc(1);
                }
            });
        }
    });
    drop(bar);

    let Tally { translated, skipped, failures } = tally.into_inner();
    let mut failures: Vec<_> = failures.into_iter().collect();
    failures.sort_by_key(|(_, shaders)| std::cmp::Reverse(shaders.len()));
    let (mut table, mut failed) = (Table::new(&["shaders", "cause", "first"]), 0);
    for (cause, shaders) in &mut failures {
        shaders.sort();
        shaders.iter().for_each(|(shader, message)| eprintln!("vkguest: {shader}: {message}"));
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

/// Translates each stage of the file or capture at `path`, to a like place under the output folder.
fn translate_member(path: &Path, arguments: &Arguments, tally: &Mutex<Tally>) {
    let relative = path.strip_prefix(&arguments.input.path).unwrap_or(path);
    let opened = Input::sniff(path).and_then(|input| input.map(|input| Ok((input.stages(None)?, input))).transpose());
    let (stages, input) = match opened {
        Ok(Some(opened)) => opened,
        Ok(None) => return tally.lock().skipped += 1,
        Err(error) => return tally.lock().fail(relative.display().to_string(), &error),
    };
    let wanted = arguments.input.stage.map(Stage::from);
    for stage in stages.into_iter().filter(|&stage| wanted.is_none_or(|wanted| wanted == stage)) {
        let result = translate(path, &input, stage, arguments).and_then(|translated| {
            let Some(folder) = &arguments.output else { return Ok(()) };
            let mut output = folder.join(relative).into_os_string();
            output.push(format!(".{stage}.{}", if arguments.to == Language::Spirv { "spv" } else { "glsl" }));
            write_file(output.as_ref(), &translated.bytes)
        });
        match result {
            Ok(()) => tally.lock().translated += 1,
            Err(error) => tally.lock().fail(format!("{} ({stage})", relative.display()), &error),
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
