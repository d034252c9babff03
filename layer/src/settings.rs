//! Settings, read from the environment when an instance is created. `docs/layer.md` lists them.
//!
//! A value that makes no sense gives a warning and the default: the application must still start.

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use tracing::{Dispatch, warn};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use vkguest::{Feature, Features, Options};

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
    pub fn from_environment() -> Self {
        let mut reader = Reader::default();
        let mut options = Options::default();
        options.optimise = reader.value("VKGUEST_OPTIMISE", "0 or 1", switch).unwrap_or(options.optimise);
        options.exact_waves = reader.value("VKGUEST_EXACT_WAVES", "0 or 1", switch).unwrap_or(options.exact_waves);
        options.fuse_multiply_adds =
            reader.value("VKGUEST_FUSE_MULTIPLY_ADDS", "0 or 1", switch).unwrap_or(options.fuse_multiply_adds);
        let threads = reader.value("VKGUEST_THREADS", "a number above 0", |text| text.parse::<NonZeroUsize>().ok());
        let cache_mb = reader.value("VKGUEST_CACHE_MB", "a number", |text| text.parse().ok());
        let settings = Self {
            log: reader.log(),
            threads: threads.map_or_else(default_threads, usize::from),
            cache_bytes: cache_mb.unwrap_or(DEFAULT_CACHE_MB).saturating_mul(1 << 20),
            dump_dir: path("VKGUEST_DUMP_DIR"),
            replace_dir: path("VKGUEST_REPLACE_DIR"),
            options,
            disabled_features: reader
                .value("VKGUEST_DISABLE_FEATURES", "a list of feature names with commas between", features)
                .unwrap_or_default(),
        };
        if let Some(folder) = settings.replace_dir.as_ref().filter(|folder| !folder.is_dir()) {
            reader.complaints.push(format!("VKGUEST_REPLACE_DIR: {folder:?} is not a folder"));
        }
        settings.logged(|| reader.complaints.iter().for_each(|complaint| warn!("{complaint}")));
        settings
    }

    /// Runs `body` with its `tracing` events going to the layer's log.
    pub fn logged<T>(&self, body: impl FnOnce() -> T) -> T {
        tracing::dispatcher::with_default(&self.log, body)
    }
}

/// Leaves a core to the thread that renders.
fn default_threads() -> usize {
    (std::thread::available_parallelism().map_or(1, usize::from) - 1).clamp(1, MOST_DEFAULT_THREADS)
}

fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "0" => Some(false),
        "1" => Some(true),
        _ => None,
    }
}

fn features(text: &str) -> Option<Features> {
    text.split(',').map(|name| Feature::ALL.iter().copied().find(|feature| feature.name() == name.trim())).collect()
}

/// Keeps complaints until there is a log to write them to.
#[derive(Default)]
struct Reader {
    complaints: Vec<String>,
}

impl Reader {
    fn value<T>(&mut self, name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let text = std::env::var_os(name).filter(|text| !text.is_empty())?;
        let value = text.to_str().map(str::trim).and_then(parse);
        if value.is_none() {
            self.complaints.push(format!("{name} is ignored: {text:?} is not {expected}"));
        }
        value
    }

    fn log(&mut self) -> Dispatch {
        // Any word parses as a module's name, so without a level before it a slip would hide the errors.
        let parse = |text: &str| EnvFilter::try_new(format!("warn,{text}")).ok();
        let filter = self.value("VKGUEST_LOG", "a filter such as `debug`", parse);
        let file = path("VKGUEST_LOG_FILE").and_then(|path| {
            let complain = |error| self.complaints.push(format!("VKGUEST_LOG_FILE: cannot write {path:?}: {error}"));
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
