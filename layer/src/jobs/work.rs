//! What a job does: translate, log, dump, and take a replacement if there is one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Cursor, ErrorKind};
use std::sync::{Arc, Once};
use std::time::Instant;
use std::{fs, thread};

use tracing::{debug, info, warn};
use vkguest::{Lowering, Options, Payload, Stage, Target, Translation};

use super::{Key, Outcome, Source, Translated};
use crate::device::Capabilities;
use crate::ffi::catch;
use crate::settings::Settings;

const SPIRV_HEADER_WORDS: usize = 5;

pub struct Work {
    pub settings: Arc<Settings>,
    capabilities: Option<Capabilities>,
    /// A test puts in one that panics.
    pub(super) translate: fn(&Payload, &Target, &Options) -> Result<Translation, vkguest::Error>,
    dump_warning: Once,
}

impl Work {
    pub fn new(settings: Arc<Settings>, capabilities: Option<Capabilities>) -> Self {
        Self { settings, capabilities, translate: vkguest::translate, dump_warning: Once::new() }
    }

    /// Translates a payload. A failure is its cause alone.
    pub(super) fn run(&self, key: &Key, source: &Arc<Source>) -> Outcome {
        self.settings.logged(|| self.translate_or_replace(key, source))
    }

    /// Dumps a module that could not be unwrapped, and gives the message for it.
    pub(super) fn refuse(&self, words: &[u32], error: &vkguest::Error) -> String {
        let mut hasher = DefaultHasher::new();
        words.hash(&mut hasher);
        let name = format!("unreadable-{:016x}", hasher.finish());
        self.settings.logged(|| self.dump(&name, "payload", || Some(bytemuck::cast_slice(words))));
        format!("shader {name}: {error}")
    }

    fn translate_or_replace(&self, key: &Key, source: &Arc<Source>) -> Outcome {
        let target = &self.capabilities.as_ref().ok_or("the device lacks Vulkan 1.1")?.target;
        let (name, payload, mut options) = (key.to_string(), &source.payload, self.settings.options.clone());
        options.output_copies.clone_from(&key.copies);
        self.dump(&name, "payload", || Some(bytemuck::cast_slice(&source.words)));
        self.dump(&name, "json", || Some(format!("{:#}\n", serde_json::json!({"target": target, "options": options}))));
        let replacement = self.replacement(&name)?;

        let result = self.translate_and_log(&name, payload, target, &options);
        match &result {
            // The dump folder may be the replacement folder, where this file has been edited.
            Ok(_) if replacement.is_some() && self.settings.dumps_over_replacements() => {}
            Ok(translation) => self.dump(&name, "spv", || Some(bytemuck::cast_slice(&translation.spirv))),
            Err(cause) => self.dump(&name, "error", || Some(format!("{cause}\n"))),
        }
        self.dump(&name, "s", || vkguest::disassemble(payload).ok());
        self.dump(&name, "ir", || vkguest::translate_to_ir(payload, target, &options).ok());
        if replacement.is_none() {
            self.dump(&name, "glsl", || vkguest::translate_to_glsl(payload, target, &options).ok());
        }

        let whole_wave = result.as_ref().is_ok_and(|translation| translation.lowering == Lowering::WholeWave);
        let needed_copies = result.as_ref().map(|translation| translation.needed_copies.clone()).unwrap_or_default();
        let spirv = replacement.map_or_else(|| result.map(|translation| translation.spirv), Ok)?.into();
        let stage = payload.stage();
        let vertex_source = (stage == Stage::Vertex).then(|| source.clone());
        Ok(Translated { key: key.clone(), spirv, stage, whole_wave, needed_copies, vertex_source })
    }

    fn translate_and_log(
        &self,
        hash: &str,
        payload: &Payload,
        target: &Target,
        options: &Options,
    ) -> Result<Translation, String> {
        let start = Instant::now();
        // A panic is caught here too, so that it is dumped and can be replaced as any failure can.
        let result = catch(|| (self.translate)(payload, target, options).map_err(|error| error.to_string()));
        let result = result.and_then(|result| result);
        let (micros, thread) = (start.elapsed().as_micros(), thread::current());
        let (stage, payload_bytes, thread) = (payload.stage(), payload.size(), thread.name().unwrap_or("application"));
        match &result {
            Ok(Translation { spirv, lowering, reason, .. }) => {
                let spirv_bytes = size_of_val(&spirv[..]);
                debug!(%hash, %stage, payload_bytes, spirv_bytes, %lowering, reason, %thread, micros, "translated");
            }
            Err(cause) => debug!(%hash, %stage, payload_bytes, cause, %thread, micros, "failed"),
        }
        result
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
            self.dump_warning.call_once(|| warn!("VKGUEST_DUMP_DIR: cannot write {path:?}: {error}"));
        }
    }
}
