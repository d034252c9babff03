//! What a job does: translate, log, dump, and take a replacement if there is one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Cursor, ErrorKind};
use std::sync::Arc;
use std::time::Instant;
use std::{fs, thread};

use tracing::{debug, info, warn};
use vkguest::{Lowering, OutputCopy, Payload, Stage};

use super::{Outcome, Translated};
use crate::device::Capabilities;
use crate::ffi::catch;
use crate::settings::Settings;

const SPIRV_HEADER_WORDS: usize = 5;

pub struct Work {
    pub settings: Arc<Settings>,
    pub capabilities: Option<Capabilities>,
}

impl Work {
    /// Translates a payload. `words` is the module that it came in, for the dump folder.
    pub fn run(&self, payload: &Payload, words: &[u32]) -> Outcome {
        let outcome = self.settings.logged(|| self.translate_or_replace(payload, words));
        outcome.map_err(|cause| format!("shader {} ({}): {cause}", payload.hash(), payload.stage()))
    }

    /// Dumps a module that could not be unwrapped, and gives the message for it.
    pub fn refuse(&self, words: &[u32], error: &vkguest::Error) -> String {
        let mut hasher = DefaultHasher::new();
        words.hash(&mut hasher);
        let name = format!("unreadable-{:016x}", hasher.finish());
        self.settings.logged(|| self.dump(&name, "payload", || Some(bytemuck::cast_slice(words))));
        format!("shader {name}: {error}")
    }

    fn translate_or_replace(&self, payload: &Payload, words: &[u32]) -> Outcome {
        let capabilities = self.capabilities.as_ref().ok_or("the device lacks Vulkan 1.1")?;
        let (target, options) = (&capabilities.target, &self.settings.options);
        let (hash, stage) = (payload.hash().to_string(), payload.stage());
        self.dump(&hash, "payload", || Some(bytemuck::cast_slice(words)));
        let replacement = self.replacement(&hash)?;

        let start = Instant::now();
        let result = catch(|| vkguest::translate(payload, target, options).map_err(|error| error.to_string()));
        let result = result.and_then(|result| result);
        let micros = start.elapsed().as_micros();
        let thread = thread::current();
        let thread = thread.name().unwrap_or("application");
        match &result {
            Ok(translation) => {
                let (spirv_bytes, lowering) = (translation.spirv.len() * 4, translation.lowering);
                let (payload_bytes, reason) = (payload.size(), &translation.reason);
                debug!(%hash, %stage, payload_bytes, spirv_bytes, %lowering, reason, %thread, micros, "translated");
                // The dump folder may be the replacement folder, where this file has been edited.
                if replacement.is_none() || self.settings.dump_dir != self.settings.replace_dir {
                    self.dump(&hash, "spv", || Some(bytemuck::cast_slice(&translation.spirv)));
                }
            }
            Err(cause) => {
                debug!(%hash, %stage, payload_bytes = payload.size(), cause, %thread, micros, "failed");
                self.dump(&hash, "error", || Some(format!("{cause}\n{}\n", self.command(&hash, capabilities))));
            }
        }
        self.dump(&hash, "s", || vkguest::disassemble(payload).ok());
        self.dump(&hash, "ir", || vkguest::translate_to_ir(payload, target, options).ok());
        self.dump(&hash, "glsl", || vkguest::translate_to_glsl(payload, target, options).ok());

        let whole_wave = result.as_ref().is_ok_and(|translation| translation.lowering == Lowering::WholeWave);
        let needed_copies = result.as_ref().map(|translation| translation.needed_copies.clone()).unwrap_or_default();
        let vertex_payload = (stage == Stage::Vertex).then(|| payload.clone());
        let mut spirv = replacement.map_or_else(|| result.map(|translation| translation.spirv), Ok)?;
        spirv.shrink_to_fit();
        Ok(Translated { spirv, stage, whole_wave, needed_copies, vertex_payload })
    }

    pub fn translate_with_copies(&self, payload: &Payload, copies: &[OutputCopy]) -> Result<Vec<u32>, String> {
        let capabilities = self.capabilities.as_ref().ok_or("the device lacks Vulkan 1.1")?;
        let mut options = self.settings.options.clone();
        options.output_copies = copies.into();
        let translation = catch(|| vkguest::translate(payload, &capabilities.target, &options))?;
        Ok(translation.map_err(|error| error.to_string())?.spirv)
    }

    /// The command that translates a dumped payload as this device did.
    fn command(&self, hash: &str, capabilities: &Capabilities) -> String {
        let (options, lacking) = (&self.settings.options, capabilities.lacking());
        format!(
            "vkguest translate {hash}.payload -o {hash}.spv --subgroup-size {}{}{lacking}{}{}",
            capabilities.target.subgroup_size,
            if lacking.is_empty() { "" } else { " --without " },
            if options.exact_waves { " --exact-waves" } else { "" },
            if options.optimise { "" } else { " --no-opt" },
        )
    }

    fn replacement(&self, hash: &str) -> Result<Option<Vec<u32>>, String> {
        let Some(folder) = &self.settings.replace_dir else { return Ok(None) };
        let path = folder.join(format!("{hash}.spv"));
        match fs::read(&path).and_then(|bytes| ash::util::read_spv(&mut Cursor::new(bytes))) {
            Ok(spirv) if spirv.len() > SPIRV_HEADER_WORDS => {
                info!(%hash, ?path, "replaced");
                Ok(Some(spirv))
            }
            Ok(_) => Err(format!("the replacement {path:?} is cut short")),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(format!("cannot read the replacement {path:?} as SPIR-V: {error}")),
        }
    }

    /// Writes one file of a dump. Nothing that goes wrong here harms the shader.
    fn dump<T: AsRef<[u8]>>(&self, name: &str, extension: &str, contents: impl FnOnce() -> Option<T>) {
        let Some(folder) = &self.settings.dump_dir else { return };
        let Ok(Some(contents)) = catch(contents) else { return };
        let path = folder.join(format!("{name}.{extension}"));
        if let Err(error) = fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents)) {
            warn!("VKGUEST_DUMP_DIR: cannot write {path:?}: {error}");
        }
    }
}
