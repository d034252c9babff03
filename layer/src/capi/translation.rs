//! Translation on the caller's thread, for an application that has no layer.

use std::mem::MaybeUninit;

use ash::vk::{self, PipelineShaderStageCreateFlags as StageFlags};
use vkguest::{Options, Payload, Stage};

use super::target::Target;
use super::{Failure, Status, attempt, lend, needed, sized};
use crate::ffi::array;

/// Zeros are the defaults. Later releases may add members at the end.
#[repr(C)]
pub struct TranslateOptions {
    /// `sizeof(VkguestTranslateOptions)`.
    pub size: usize,
    /// For the last stage before the rasteriser: the pixel shader that follows, which may need outputs written twice.
    pub pixel_shader: *const Translation,
    /// Turns the optimiser off.
    pub no_optimiser: bool,
    /// Keeps the lanes of every wave together, even where that is proved needless.
    pub exact_waves: bool,
    /// Lets the driver fuse products with sums. That is faster, and changes last bits; positions stay exact.
    pub fuse_multiply_adds: bool,
}

/// A shader as SPIR-V. Any number of threads may read it at once.
pub struct Translation {
    raw: vkguest::Translation,
    stage: Stage,
    flags: StageFlags,
    required_size: Option<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'static>>,
}

/// Translates a payload, which `code` and `code_size` give as in `VkShaderModuleCreateInfo`.
///
/// With a null `target` it is for a desktop GPU with subgroups of 32, as `vkguest translate` has it. `options` may be
/// null. After a failure `*translation` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_translate(
    target: Option<&Target>,
    code: *const u32,
    code_size: usize,
    options: *const TranslateOptions,
    translation: Option<&mut MaybeUninit<*mut Translation>>,
) -> Status {
    attempt(|| {
        let out = needed(translation, "translation")?.write(std::ptr::null_mut());
        needed((!code.is_null()).then_some(()), "code")?;
        // SAFETY: the header's rule on pointers.
        let (payload, choices) = unsafe { (Payload::parse(array(code, code_size / 4))?, choices(options)?) };
        let (capabilities, default) = (target.map(|target| &target.capabilities), vkguest::Target::default());
        let raw = vkguest::translate(&payload, capabilities.map_or(&default, |device| &device.target), &choices)?;

        let (mut flags, mut required_size) = (StageFlags::empty(), None);
        if let Some(size) = raw.subgroup_size {
            if capabilities.is_none_or(|device| device.full_subgroups) {
                flags = StageFlags::REQUIRE_FULL_SUBGROUPS;
            }
            if capabilities.is_none_or(|device| device.size_control) {
                required_size =
                    Some(vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(size));
            }
        }
        *out = Box::into_raw(Box::new(Translation { raw, stage: payload.stage(), flags, required_size }));
        Ok(())
    })
}

/// # Safety
/// The header's rule on pointers.
unsafe fn choices(options: *const TranslateOptions) -> Result<Options, Failure> {
    let mut choices = Options::default();
    // SAFETY: the caller's promise.
    let Some(options) = (unsafe { sized(options, "options") })? else { return Ok(choices) };
    choices.optimise = !options.no_optimiser;
    (choices.exact_waves, choices.fuse_multiply_adds) = (options.exact_waves, options.fuse_multiply_adds);
    // SAFETY: the caller's promise.
    if let Some(pixel) = unsafe { options.pixel_shader.as_ref() } {
        if pixel.stage != Stage::Pixel {
            return Err(Failure::invalid(format!("`pixel_shader` is for the {} stage", pixel.stage)));
        }
        choices.output_copies.clone_from(&pixel.raw.needed_copies);
    }
    Ok(choices)
}

/// Frees a translation, which may be null. Modules and pipelines that were made from it live on.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_translation_destroy(translation: Option<Box<Translation>>) {
    drop(translation);
}

/// The SPIR-V, for `pCode`. Its size in bytes, for `codeSize`, goes to `code_size`.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_translation_code(
    translation: Option<&Translation>,
    code_size: Option<&mut usize>,
) -> *const u32 {
    lend::<u8>(translation.map(|translation| bytemuck::cast_slice(&translation.raw.spirv)), code_size).cast()
}

/// Whether a pixel shader is right only after a stage that was translated with it as `pixel_shader`.
///
/// If not, that option changes nothing, so one translation of the earlier stage serves all such pixel shaders.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_translation_needs_link(translation: Option<&Translation>) -> bool {
    translation.is_some_and(|translation| !translation.raw.needed_copies.is_empty())
}

/// Fills in a pipeline's stage, but for its `module`. Its chain, which may ask for a subgroup size, is the translation's.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_translation_stage(
    translation: Option<&Translation>,
    stage: Option<&mut MaybeUninit<vk::PipelineShaderStageCreateInfo<'static>>>,
) -> Status {
    attempt(|| {
        let translation = needed(translation, "translation")?;
        let p_next =
            translation.required_size.as_ref().map_or(std::ptr::null(), |size| std::ptr::from_ref(size).cast());
        let info = vk::PipelineShaderStageCreateInfo { p_next, flags: translation.flags, ..Default::default() };
        needed(stage, "stage")?.write(info.stage(translation.stage.vk_flags()).name(c"main"));
        Ok(())
    })
}
