//! Settings, read when an instance is created. `docs/layer.md` lists them.
//!
//! A value that makes no sense gives a warning and the default: the application must still start.

mod sources;

use std::ffi::c_void;
use std::fs::File;
use std::path::{Path, PathBuf};

use tracing::{Dispatch, warn};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use vkguest::{Feature, Features, Options};

use self::sources::{Given, Sources};

const DEFAULT_CACHE_MB: usize = 64;
const MOST_DEFAULT_THREADS: usize = 8;

pub struct Settings {
    /// Our own subscriber, which is never installed as the global one.
    log: Dispatch,
    pub threads: usize,
    pub cache_bytes: usize,
    pub dump_dir: Option<PathBuf>,
    pub replace_dir: Option<PathBuf>,
    pub options: Options,
    pub disabled_features: Features,
}

impl Settings {
    /// # Safety
    /// `p_next` is the chain of a valid `VkInstanceCreateInfo`.
    pub unsafe fn read(p_next: *const c_void) -> Self {
        // SAFETY: the caller's promise.
        let mut reader = Reader { sources: unsafe { Sources::read(p_next) }, complaints: Vec::new() };
        let mut options = Options::default();
        options.optimise = reader.switch("optimise").unwrap_or(options.optimise);
        options.exact_waves = reader.switch("exact_waves").unwrap_or(options.exact_waves);
        options.fuse_multiply_adds = reader.switch("fuse_multiply_adds").unwrap_or(options.fuse_multiply_adds);
        let threads = reader.value("threads", "a number", |text| text.parse().ok()).filter(|&threads| threads > 0);
        let cache_mb = reader.value("cache_mb", "a number", |text| text.parse().ok());
        let replace_dir = reader.sources.take("replace_dir");
        if let Some(Given { name, text }) = replace_dir.as_ref().filter(|given| !Path::new(&given.text).is_dir()) {
            reader.complaints.push(format!("{name}: {text:?} is not a folder"));
        }
        let settings = Self {
            log: reader.log(),
            threads: threads.unwrap_or_else(default_threads),
            cache_bytes: cache_mb.unwrap_or(DEFAULT_CACHE_MB).saturating_mul(1 << 20),
            dump_dir: reader.sources.take("dump_dir").map(|given| given.text.into()),
            replace_dir: replace_dir.map(|given| given.text.into()),
            options,
            disabled_features: reader
                .value("disable_features", "a list of feature names with commas between", parse_features)
                .unwrap_or_default(),
        };
        let unknown =
            reader.sources.into_rest().map(|given| format!("{} is ignored: there is no such setting", given.name));
        settings.logged(|| reader.complaints.into_iter().chain(unknown).for_each(|complaint| warn!("{complaint}")));
        settings
    }

    /// Runs `body` with its `tracing` events going to the layer's log.
    pub fn logged<T>(&self, body: impl FnOnce() -> T) -> T {
        tracing::dispatcher::with_default(&self.log, body)
    }
}

#[cfg(test)]
impl Default for Settings {
    fn default() -> Self {
        // SAFETY: null is an empty chain.
        unsafe { Self::read(std::ptr::null()) }
    }
}

/// Leaves a core to the thread that renders.
fn default_threads() -> usize {
    (std::thread::available_parallelism().map_or(1, usize::from) - 1).clamp(1, MOST_DEFAULT_THREADS)
}

/// Vulkan's names with commas between.
pub fn parse_features(text: &str) -> Option<Features> {
    let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
    names.map(|name| Feature::ALL.iter().copied().find(|feature| feature.name() == name)).collect()
}

/// Keeps complaints until there is a log to write them to.
struct Reader {
    sources: Sources,
    complaints: Vec<String>,
}

impl Reader {
    fn switch(&mut self, key: &str) -> Option<bool> {
        self.value(key, "0 or 1", |text| match text.to_lowercase().as_str() {
            "0" | "false" => Some(false),
            "1" | "true" => Some(true),
            _ => None,
        })
    }

    fn value<T>(&mut self, key: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let Given { name, text } = self.sources.take(key)?;
        let value = text.to_str().map(str::trim).and_then(parse);
        if value.is_none() {
            self.complaints.push(format!("{name} is ignored: {text:?} is not {expected}"));
        }
        value
    }

    fn log(&mut self) -> Dispatch {
        // Any word parses as a module's name, so without a level before it a slip would hide the errors.
        let parse = |text: &str| EnvFilter::try_new(format!("warn,{text}")).ok();
        let filter = self.value("log", "a filter such as `debug`", parse);
        let file = self.sources.take("log_file").and_then(|Given { name, text: path }| {
            let complain = |error| self.complaints.push(format!("{name}: cannot write {path:?}: {error}"));
            File::options().create(true).append(true).open(&path).map_err(complain).ok()
        });
        let subscriber = tracing_subscriber::fmt()
            .with_env_filter(filter.unwrap_or_else(|| EnvFilter::new("warn")))
            .with_writer(file.map_or_else(|| BoxMakeWriter::new(std::io::stderr), BoxMakeWriter::new))
            // Its report of a failed write would panic if standard error were closed.
            .log_internal_errors(false);
        Dispatch::new(subscriber.finish())
    }
}
