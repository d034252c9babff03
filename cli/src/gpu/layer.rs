//! Makes the loader find the layer that was built or installed together with this program.

use std::env;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// The name under which the loader knows the layer.
pub const LAYER_NAME: &CStr = c"VK_LAYER_VKGUEST_translate";

/// The layer's library, if it lies beside this program or in the `lib` folder of its prefix.
pub fn find_layer() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let folder = program.parent()?;
    let file = format!("{}vkguest_layer{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
    [folder.join(&file), folder.join("../lib").join(&file)].into_iter().find(|path| path.is_file())
}

/// Writes into `folder` a manifest that names `library`.
pub fn write_manifest(library: &Path, folder: &Path) -> Result<()> {
    let library = library.canonicalize().with_context(|| format!("cannot find the layer {}", library.display()))?;
    let mut manifest: serde_json::Value = serde_json::from_str(
        r#"{"file_format_version":"1.1.2","layer":{"name":"VK_LAYER_VKGUEST_translate","type":"GLOBAL","api_version":"1.3.0","implementation_version":"1","description":""}}"#,
    )?;
    manifest["layer"]["library_path"] = serde_json::to_value(&library)?;
    crate::write_file(&folder.join("vkguest.json"), manifest.to_string().as_bytes())
}

/// Puts a manifest for `library` first on the loader's search path, for as long as the result lives.
///
/// # Safety
///
/// It changes the environment, so no other thread may be running.
pub unsafe fn expose_layer(library: &Path) -> Result<TempDir> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder for the layer's manifest")?;
    write_manifest(library, folder.path())?;

    // The loader ignores VK_ADD_LAYER_PATH while VK_LAYER_PATH is set.
    let variable = if env::var_os("VK_LAYER_PATH").is_some() { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
    let mut folders = vec![folder.path().to_owned()];
    folders.extend(env::var_os(variable).iter().flat_map(env::split_paths));
    // SAFETY: the caller promises that no other thread runs.
    unsafe { env::set_var(variable, env::join_paths(folders)?) };
    Ok(folder)
}
