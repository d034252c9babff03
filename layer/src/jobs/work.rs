//! What a job does: translate, log, dump, and take a replacement if there is one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Once};
use std::thread;
use std::time::Instant;

use tracing::{debug, info, warn};
use vkguest::{Options, Payload, Stage, Target, Translation};

use super::files::ShaderFiles;
use super::{Key, Outcome, Source, Translated};
use crate::ffi::catch;
use crate::settings::Settings;

pub struct Work {
    pub settings: Arc<Settings>,
    /// Absent on a device that lacks Vulkan 1.1.
    target: Option<Target>,
    /// A test puts in one that panics.
    pub(super) translate: fn(&Payload, &Target, &Options) -> Result<Translation, vkguest::Error>,
    dump_warning: Once,
}

impl Work {
    pub fn new(settings: Arc<Settings>, target: Option<Target>) -> Self {
        Self { settings, target, translate: vkguest::translate, dump_warning: Once::new() }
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
        let target = self.target.as_ref().ok_or("the device lacks Vulkan 1.1")?;
        let (name, payload, mut options) = (key.to_string(), &source.payload, self.settings.options.clone());
        options.output_copies.clone_from(&key.copies);
        self.dump(&name, "payload", || Some(bytemuck::cast_slice(&source.words)));
        self.dump(&name, "json", || Some(format!("{:#}\n", serde_json::json!({"target": target, "options": options}))));
        let replacement = self.replacement(&name)?;

        let result = self.translate_and_log(&name, payload, target, &options);
        self.dump(&name, "spv", || Some(bytemuck::cast_slice(&result.as_ref().ok()?.spirv)));
        self.dump(&name, "error", || result.as_ref().err().map(|cause| format!("{cause}\n")));
        self.dump(&name, "s", || vkguest::disassemble(payload).ok());
        self.dump(&name, "ir", || vkguest::translate_to_ir(payload, target, &options).ok());
        self.dump(&name, "glsl", || vkguest::translate_to_glsl(payload, target, &options).ok());

        let subgroup_size = result.as_ref().ok().and_then(|translation| translation.subgroup_size);
        let needed_copies = result.as_ref().map(|translation| translation.needed_copies.clone()).unwrap_or_default();
        let spirv = replacement.map_or_else(|| result.map(|translation| translation.spirv), Ok)?.into();
        let stage = payload.stage();
        let source = matches!(stage, Stage::Vertex | Stage::Domain | Stage::Geometry).then(|| source.clone());
        Ok(Translated { key: key.clone(), spirv, stage, subgroup_size, needed_copies, source })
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

    fn replacement(&self, name: &str) -> Result<Option<Vec<u32>>, String> {
        let Some(folder) = &self.settings.replace_dir else { return Ok(None) };
        let files = ShaderFiles { folder, name };
        Ok(files.replacement()?.inspect(|_| info!(hash = %name, path = ?files.path("spv"), "replaced")))
    }

    /// Writes one file of a dump, or removes it if there are no contents. Nothing that goes wrong here harms the shader.
    fn dump<T: AsRef<[u8]>>(&self, name: &str, extension: &str, contents: impl FnOnce() -> Option<T>) {
        let Some(folder) = &self.settings.dump_dir else { return };
        let files = ShaderFiles { folder, name };
        let result = match catch(contents) {
            Ok(Some(contents)) => files.write(extension, contents.as_ref()),
            Ok(None) | Err(_) => files.remove(extension),
        };
        if let Err(error) = result {
            self.dump_warning
                .call_once(|| warn!("VKGUEST_DUMP_DIR: cannot write {:?}: {error}", files.path(extension)));
        }
    }
}
