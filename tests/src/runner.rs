//! Runs `vkguest`, or a part of a test, in a child process with a chosen driver and settings.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use bytemuck::Pod;
use tempfile::TempDir;
use vkguest_cli::gpu::{self, Gpu};

use crate::tools::compile_glsl;
use crate::{Capture, Driver, Validation, validate_spirv};

/// Set in a child of [`Runner::in_child`], to the runner that it stands for.
const CHILD: &str = "VKGUEST_TEST_CHILD";

/// A file that Cargo built with the test: beside its executable, or one folder up.
fn built(name: &str) -> PathBuf {
    let test = env::current_exe().unwrap();
    let found = test.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.exists());
    found.unwrap_or_else(|| panic!("{name} is not beside {}", test.display()))
}

/// The files with this extension, if the folder exists.
fn files_in(folder: &Path, extension: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(move |path| path.extension().is_some_and(|kind| kind == extension))
}

/// The `vkguest` program.
pub fn program() -> PathBuf {
    built(&format!("vkguest-under-test{}", env::consts::EXE_SUFFIX))
}

/// The layer's shared library.
pub fn layer_library() -> PathBuf {
    built(&format!("{}vkguest_layer{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX))
}

/// How to run. The default is lavapipe with subgroups of 8, and validation below the layer.
#[derive(Clone, Debug)]
pub struct Runner {
    driver: Driver,
    config: gpu::Config,
    settings: Vec<(String, OsString)>,
    also_as_glsl: bool,
    aligned_buffers: bool,
    checks_spirv: bool,
}

impl Default for Runner {
    fn default() -> Self {
        Self::on(Driver::Lavapipe(8))
    }
}

/// What a run of `vkguest replay` left.
pub struct Outcome {
    /// The exit status; `None` after a signal.
    pub status: Option<i32>,
    /// Standard output, then standard error, which has the layer's log.
    pub log: String,
    /// Has the layer's dumps in `dump` and the results in `out`.
    pub folder: TempDir,
}

impl Runner {
    /// Runs on `driver`, with validation below the layer.
    pub fn on(driver: Driver) -> Self {
        let config = gpu::Config { validate: Some(Validation::Below), ..Default::default() };
        Self {
            driver,
            config,
            settings: Vec::new(),
            also_as_glsl: env::var_os("VKGUEST_TEST_GLSL").is_some() && driver != Driver::SwiftShader,
            aligned_buffers: false,
            checks_spirv: true,
        }
    }

    /// Moves or removes the validation layer.
    pub fn validation(mut self, place: Option<Validation>) -> Self {
        self.config.validate = place;
        self
    }

    /// Leaves out the validation layer and `spirv-val`, for code that needs an extension newer than they are.
    pub fn without_validators(self) -> Self {
        Self { checks_spirv: false, ..self.validation(None) }
    }

    /// Leaves our layer out.
    pub fn without_layer(mut self) -> Self {
        self.config.no_layer = true;
        self
    }

    /// Repeats each replay that succeeds, with the dumped GLSL compiled into the replacement folder.
    pub fn also_as_glsl(mut self) -> Self {
        self.also_as_glsl = true;
        self
    }

    /// Packs for the device's own buffer alignment.
    pub fn aligned_buffers(self, aligned_buffers: bool) -> Self {
        Self { aligned_buffers, ..self }
    }

    /// Sets an environment variable, such as `VKGUEST_EXACT_WAVES`.
    pub fn setting(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.settings.push((name.into(), value.as_ref().into()));
        self
    }

    /// Asserts that `capture` gives what it expects.
    #[track_caller]
    pub fn pass(&self, capture: &Capture) -> Outcome {
        self.pass_all([("capture", capture)])
    }

    /// Asserts that each capture gives what it expects. The names, which must differ, tell which did not.
    #[track_caller]
    pub fn pass_all<'a>(&self, captures: impl IntoIterator<Item = (impl AsRef<Path>, &'a Capture)>) -> Outcome {
        self.replay_saved(captures, &["--check"]).with_status(0, self)
    }

    /// Asserts that the capture in each folder gives what it expects. The folders' names must differ.
    #[track_caller]
    pub fn pass_folders(&self, folders: &[PathBuf]) -> Outcome {
        self.replay(tempfile::tempdir().unwrap(), folders, &["--check"]).with_status(0, self)
    }

    /// Runs the capture in each folder, and asserts nothing.
    pub fn attempt_folders(&self, folders: &[PathBuf]) -> Outcome {
        self.replay(tempfile::tempdir().unwrap(), folders, &[])
    }

    /// Asserts only that `capture` runs, so that the test can judge [`Outcome::result`].
    #[track_caller]
    pub fn run(&self, capture: &Capture) -> Outcome {
        self.run_all([("capture", capture)])
    }

    /// Asserts only that each capture runs, so that the test can judge [`Outcome::result_of`].
    #[track_caller]
    pub fn run_all<'a>(&self, captures: impl IntoIterator<Item = (impl AsRef<Path>, &'a Capture)>) -> Outcome {
        self.replay_saved(captures, &[]).with_status(0, self)
    }

    /// Runs `capture` and asserts nothing, for a test of something that only some devices can do.
    pub fn attempt(&self, capture: &Capture) -> Outcome {
        self.replay_saved([("capture", capture)], &[])
    }

    /// Asserts that `capture` is refused with exit status 1, and gives all that was said.
    #[track_caller]
    pub fn refuse(&self, capture: &Capture) -> String {
        self.replay_saved([("capture", capture)], &[]).with_status(1, self).log
    }

    /// A command for `program` that has this runner's driver and settings, and none of the user's.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if name == "VK_INSTANCE_LAYERS" || (name.starts_with("VKGUEST_") && !name.starts_with("VKGUEST_TEST_")) {
                command.env_remove(name);
            }
        }
        self.driver.select(&mut command);
        command.env("VKGUEST_LAYER", layer_library()).envs(self.settings.iter().cloned());
        command
    }

    /// Runs the calling test again in a child process, where the loader finds this runner's driver
    /// and our layer, and there calls `body`. Gives the child's output, and `None` in a child.
    ///
    /// A test may call it several times with runners that differ, but not through a thread of its own.
    #[track_caller]
    pub fn in_child(&self, body: impl FnOnce()) -> Option<String> {
        // Values are left out, since a temporary folder's name differs in the child.
        let names: Vec<_> = self.settings.iter().map(|setting| &setting.0).collect();
        let identity = format!("{} {:?} {:?} {names:?}", std::panic::Location::caller(), self.driver, self.config);
        if let Ok(wanted) = env::var(CHILD) {
            if wanted == identity {
                body();
                println!("{CHILD} is done");
                std::process::exit(0);
            }
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        let mut command = self.command(env::current_exe().unwrap());
        gpu::write_manifest(&layer_library(), folder.path()).unwrap();
        // The loader ignores VK_ADD_LAYER_PATH while VK_LAYER_PATH is set.
        let chosen = command.get_envs().find(|(name, _)| *name == "VK_LAYER_PATH").and_then(|(_, path)| path);
        match chosen.map(|chosen| env::join_paths([folder.path().as_os_str(), chosen]).unwrap()) {
            Some(both) => command.env("VK_LAYER_PATH", both),
            None => command.env("VK_ADD_LAYER_PATH", folder.path()),
        };
        command.env(CHILD, identity);
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        let log = self.finish(command, folder).with_status(0, self).log;
        assert!(log.contains(&format!("{CHILD} is done")), "the child did not reach its work:\n{log}");
        Some(log)
    }

    /// Like [`Self::in_child`], with the device open.
    #[track_caller]
    pub fn with_gpu(&self, body: impl FnOnce(&Gpu)) -> Option<String> {
        self.in_child(|| {
            let gpu = Gpu::open(&gpu::Config { device: env::var("VKGUEST_DEVICE").ok(), ..self.config() }).unwrap();
            body(&gpu);
            gpu.check().unwrap();
        })
    }

    /// A machine with a GPU need not have the validation tools; the same modules meet them on lavapipe.
    fn validates(&self) -> bool {
        !self.driver.is_replaced() || env::var_os("VKGUEST_TEST_VALIDATE").is_some()
    }

    fn config(&self) -> gpu::Config {
        gpu::Config { validate: self.config.validate.filter(|_| self.validates()), ..self.config.clone() }
    }

    fn replay_saved<'a>(
        &self,
        captures: impl IntoIterator<Item = (impl AsRef<Path>, &'a Capture)>,
        flags: &[&str],
    ) -> Outcome {
        let folder = tempfile::tempdir().unwrap();
        let save = |(name, capture): (_, &Capture)| {
            let path = folder.path().join("captures").join(name);
            capture.save(&path).unwrap();
            path
        };
        let paths: Vec<_> = captures.into_iter().map(save).collect();
        self.replay(folder, &paths, flags)
    }

    fn replay(&self, folder: TempDir, captures: &[PathBuf], flags: &[&str]) -> Outcome {
        let outcome = self.replay_once(folder, captures, flags);
        let dumps: Vec<_> = files_in(&outcome.folder.path().join("dump"), "glsl").collect();
        if !self.also_as_glsl || outcome.status != Some(0) || dumps.is_empty() {
            return outcome;
        }
        let replacements = outcome.folder.path().join("replacements");
        std::fs::create_dir(&replacements).unwrap();
        for source in &dumps {
            compile_glsl(source, &replacements.join(source.file_name().unwrap()).with_extension("spv"));
        }
        // The first run has the dumps, and has validated them.
        let replacing = self.clone().setting("VKGUEST_REPLACE_DIR", replacements).setting("VKGUEST_DUMP_DIR", "");
        let again = replacing.setting("VKGUEST_LOG", "info").replay_once(outcome.folder, captures, flags);
        assert!(again.log.matches(" replaced ").count() >= dumps.len(), "not all were replaced:\n{}", again.log);
        if again.status == Some(0) { Outcome { log: outcome.log, ..again } } else { again }
    }

    fn replay_once(&self, folder: TempDir, captures: &[PathBuf], flags: &[&str]) -> Outcome {
        let mut out = folder.path().join("out");
        if let [only] = captures {
            out.push(only.file_name().unwrap());
        }
        let (mut command, config) = (self.command(program()), self.config());
        command.arg("replay").args(captures).args(flags).arg("--out").arg(out);
        command.args(self.aligned_buffers.then_some("--aligned-buffers"));
        command.args(config.no_layer.then_some("--no-layer"));
        command.args(config.validate.map(|place| format!("--validate={place:?}").to_lowercase()));
        self.finish(command, folder)
    }

    /// Runs `command`, and validates each module that the layer made.
    fn finish(&self, mut command: Command, folder: TempDir) -> Outcome {
        let dump = folder.path().join("dump");
        let dumps = !self.settings.iter().any(|setting| setting.0 == "VKGUEST_DUMP_DIR");
        if dumps {
            command.env("VKGUEST_DUMP_DIR", &dump);
        }
        let output = command.output().unwrap();
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if dumps && self.checks_spirv && self.validates() {
            files_in(&dump, "spv").for_each(|path| validate_spirv(&path));
        }
        Outcome { status: output.status.code(), log, folder }
    }
}

impl Outcome {
    /// The bytes at the address of the capture's `index`th expectation, which a [`Builder`](crate::Builder) made.
    pub fn result<T: Pod>(&self, index: usize) -> Vec<T> {
        self.result_of("capture", index)
    }

    /// The text of each file in the layer's dump that has this extension.
    pub fn dumps(&self, extension: &'static str) -> Vec<String> {
        let paths = files_in(&self.folder.path().join("dump"), extension);
        paths.map(|path| std::fs::read_to_string(path).unwrap()).collect()
    }

    /// Like [`Self::result`], for one of several captures.
    pub fn result_of<T: Pod>(&self, name: &str, index: usize) -> Vec<T> {
        let bytes = std::fs::read(self.folder.path().join(format!("out/{name}/expect{index}.bin"))).unwrap();
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    #[track_caller]
    fn with_status(self, wanted: i32, runner: &Runner) -> Self {
        let Self { status, log, folder } = self;
        if status != Some(wanted) {
            panic!("exit status {status:?}, not {wanted}, from {runner:?}; see {}\n{log}", folder.keep().display());
        }
        Self { status, log, folder }
    }
}
