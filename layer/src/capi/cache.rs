//! The cache that finds, or packs, the version of a GCN shader for each draw.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null;
use std::sync::Arc;

use ash::vk;
use vkguest::{Payload, gcn};

use super::gcn::{GcnEnvironment, GcnOptions, GcnShader, Parts, pack_options};
use super::packed::{Packed, Resource};
use super::stages::{GcnPackedStages, GcnStages};
use super::{Failure, Status, attempt, needed};
use crate::ffi::array;

/// The packed versions of a guest's shaders. Any number of threads may use it at once.
pub struct GcnCache(gcn::Cache<Lent>);

/// What C sees of a version. It has the one of these that fits its kind.
#[derive(Default)]
struct Lent {
    shader: Option<Box<Packed>>,
    stages: Option<Box<GcnPackedStages>>,
}

/// What tells payloads apart. Equal ones can share modules and pipelines.
#[repr(C)]
pub struct PayloadHash {
    pub bytes: [u8; 16],
}

impl From<vkguest::PayloadHash> for PayloadHash {
    fn from(hash: vkguest::PayloadHash) -> Self {
        Self { bytes: hash.into() }
    }
}

/// One way in which a shader was packed. Give it to `vkguest_gcn_version_release` when the draw is recorded.
#[repr(C)]
pub struct GcnVersion {
    /// It is not yours to destroy.
    pub packed: *const Packed,
    pub hash: PayloadHash,
    /// Keeps `packed` alive, even if the cache drops it or is destroyed.
    pub owner: *const c_void,
}

/// One way in which a set of stages was packed. Give it to `vkguest_gcn_stages_version_release` when the draw is recorded.
#[repr(C)]
pub struct GcnStagesVersion {
    /// It is not yours to destroy.
    pub packed: *const GcnPackedStages,
    /// One hash for all its payloads.
    pub hash: PayloadHash,
    /// Keeps `packed` alive, even if the cache drops it or is destroyed.
    pub owner: *const c_void,
}

/// A payload, with all that its module and its pipeline layout need.
#[repr(C)]
pub struct ListedPayload {
    pub hash: PayloadHash,
    pub stage: vk::ShaderStageFlags,
    /// These two are as in `VkShaderModuleCreateInfo`.
    pub code: *const u32,
    pub code_size: usize,
    pub resources: *const Resource,
    pub resource_count: usize,
}

/// Is shown one payload, which lasts until it returns. It must not throw.
pub type VisitPayload = Option<unsafe extern "C" fn(context: *mut c_void, payload: *const ListedPayload)>;

/// Makes a cache that keeps up to `capacity` versions, or with 0 up to 16,384. It drops those used longest ago.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_cache_create(capacity: usize) -> Box<GcnCache> {
    Box::new(GcnCache(if capacity == 0 { gcn::Cache::default() } else { gcn::Cache::new(capacity) }))
}

/// Frees a cache, which may be null.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_cache_destroy(cache: Option<Box<GcnCache>>) {
    drop(cache);
}

/// Gives a version that is current for `shader`. It is meant for each draw.
///
/// If the cache has none, it packs one as `vkguest_gcn_pack_in` does. After a failure `*version` holds zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_cache_find_or_pack(
    cache: Option<&GcnCache>,
    shader: Option<&GcnShader>,
    options: Option<&GcnOptions>,
    environment: Option<&GcnEnvironment>,
    version: Option<&mut MaybeUninit<GcnVersion>>,
) -> Status {
    attempt(|| {
        let hash = PayloadHash { bytes: [0; 16] };
        let out = needed(version, "version")?.write(GcnVersion { packed: null(), hash, owner: null() });
        // SAFETY: the header's rule on pointers.
        let (view, memory) = unsafe { needed(shader, "shader")?.view() }?;
        let found = needed(cache, "cache")?.0.find_or_else(&view, &memory, || {
            // SAFETY: the header's rule on pointers.
            let packed = gcn::pack(&view, &memory, &unsafe { pack_options(options, environment) }?)?;
            // SAFETY: `Packed::new` makes a box, which is now ours.
            let shader = unsafe { Box::from_raw(Packed::new(Parts::new(packed.clone()), view.stage)) };
            Ok::<_, Failure>((packed, Lent { shader: Some(shader), ..Lent::default() }))
        })?;
        (out.packed, out.hash) = (found.data.shader.as_deref().map_or(null(), std::ptr::from_ref), found.hash.into());
        out.owner = Arc::into_raw(found).cast();
        Ok(())
    })
}

/// Lets go of a version, and clears it. It may be null, or cleared already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_version_release(version: Option<&mut GcnVersion>) {
    let Some(version) = version.filter(|version| !version.owner.is_null()) else { return };
    version.packed = null();
    let owner = std::mem::replace(&mut version.owner, null());
    // SAFETY: `owner` came from `Arc::into_raw` for this type, and is now cleared, so it is released once.
    drop(unsafe { Arc::from_raw(owner.cast::<gcn::Version<Lent>>()) });
}

/// Drops the versions at the address of `shader`, so that the next draw packs it again, as with other options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_cache_forget(cache: Option<&GcnCache>, shader: Option<&GcnShader>) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let (shader, _) = unsafe { needed(shader, "shader")?.view() }?;
        needed(cache, "cache")?.0.forget(shader.stage, shader.address);
        Ok(())
    })
}

/// As `vkguest_gcn_cache_find_or_pack`, for a set of stages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_cache_find_or_pack_stages(
    cache: Option<&GcnCache>,
    stages: Option<&GcnStages>,
    options: Option<&GcnOptions>,
    environment: Option<&GcnEnvironment>,
    version: Option<&mut MaybeUninit<GcnStagesVersion>>,
) -> Status {
    attempt(|| {
        let hash = PayloadHash { bytes: [0; 16] };
        let out = needed(version, "version")?.write(GcnStagesVersion { packed: null(), hash, owner: null() });
        // SAFETY: the header's rule on pointers.
        let (stages, memory) = unsafe { needed(stages, "stages")?.view() }?;
        let found = needed(cache, "cache")?.0.find_stages_or_else(&stages, &memory, || {
            // SAFETY: the header's rule on pointers.
            let packed = gcn::pack_stages(&stages, &memory, &unsafe { pack_options(options, environment) }?)?;
            let lent = Lent { stages: Some(GcnPackedStages::new(packed.clone())?), ..Lent::default() };
            Ok::<_, Failure>((packed, lent))
        })?;
        (out.packed, out.hash) = (found.data.stages.as_deref().map_or(null(), std::ptr::from_ref), found.hash.into());
        out.owner = Arc::into_raw(found).cast();
        Ok(())
    })
}

/// Lets go of a version of a set of stages, and clears it. It may be null, or cleared already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_stages_version_release(version: Option<&mut GcnStagesVersion>) {
    let Some(version) = version.filter(|version| !version.owner.is_null()) else { return };
    version.packed = null();
    let owner = std::mem::replace(&mut version.owner, null());
    // SAFETY: `owner` came from `Arc::into_raw` for this type, and is now cleared, so it is released once.
    drop(unsafe { Arc::from_raw(owner.cast::<gcn::Version<Lent, gcn::PackedStages>>()) });
}

/// As `vkguest_gcn_cache_forget`, for the set of stages with these addresses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_cache_forget_stages(
    cache: Option<&GcnCache>,
    stages: Option<&GcnStages>,
) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let (stages, _) = unsafe { needed(stages, "stages")?.view() }?;
        needed(cache, "cache")?.0.forget_stages(&stages);
        Ok(())
    })
}

/// Writes the cache's payloads as bytes, for the next run to load.
///
/// `*size` goes in as the room at `bytes` and comes out as the size that is needed. With a null `bytes`, only that is
/// given. With too little room, as when another thread has packed in between, the call fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_cache_save(
    cache: Option<&GcnCache>,
    bytes: *mut c_void,
    size: Option<&mut usize>,
) -> Status {
    attempt(|| {
        let saved = needed(cache, "cache")?.0.save();
        let room = std::mem::replace(needed(size, "size")?, saved.len());
        if bytes.is_null() {
            return Ok(());
        }
        if room < saved.len() {
            return Err(Failure::invalid(format!("the cache has {} bytes, but there is room for {room}", saved.len())));
        }
        // SAFETY: the room was checked.
        unsafe { bytes.copy_from_nonoverlapping(saved.as_ptr().cast(), saved.len()) };
        Ok(())
    })
}

/// Takes the payloads that an earlier run has saved, in place of any loaded before. After a failure it takes none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_cache_load(cache: Option<&GcnCache>, bytes: *const c_void, size: usize) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let saved =
            needed(Some(unsafe { array(bytes.cast::<u8>(), size) }).filter(|saved| saved.len() == size), "bytes")?;
        Ok(needed(cache, "cache")?.0.load(saved)?)
    })
}

/// Shows each distinct payload to `visit`, so that modules and pipelines can be made at start-up. Those of this run
/// come first, and then those that were loaded. `visit` may call the cache.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_cache_list(
    cache: Option<&GcnCache>,
    visit: VisitPayload,
    context: *mut c_void,
) -> Status {
    attempt(|| {
        needed(visit, "visit")?;
        // SAFETY: the header's rule on pointers.
        needed(cache, "cache")?.0.payloads().iter().try_for_each(|words| unsafe { show(words, visit, context) })
    })
}

/// # Safety
/// `visit` does as [`VisitPayload`] says.
unsafe fn show(words: &[u32], visit: VisitPayload, context: *mut c_void) -> Result<(), Failure> {
    let (visit, payload) = (needed(visit, "visit")?, Payload::parse(words)?);
    let resources: Vec<_> = payload.resources()?.iter().map(|it| Resource::new(it, payload.stage())).collect();
    let listed = ListedPayload {
        hash: payload.hash().into(),
        stage: payload.stage().vk_flags(),
        code: words.as_ptr(),
        code_size: size_of_val(words),
        resources: resources.as_ptr(),
        resource_count: resources.len(),
    };
    // SAFETY: all that `listed` points to outlives the call.
    unsafe { visit(context, &listed) };
    Ok(())
}

/// Shows a stored payload of any guest to `visit`, with its stage and its resources. `code` and `code_size` are as in
/// `VkShaderModuleCreateInfo`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_payload_describe(
    code: *const u32,
    code_size: usize,
    visit: VisitPayload,
    context: *mut c_void,
) -> Status {
    // SAFETY: the header's rule on pointers.
    attempt(|| unsafe { show(array(code, code_size / 4), visit, context) })
}

/// Gives the hash by which logs, dumps and replacements know a payload of any guest. They print its bytes in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_payload_hash(
    code: *const u32,
    code_size: usize,
    hash: Option<&mut MaybeUninit<PayloadHash>>,
) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let payload = Payload::parse(unsafe { array(code, code_size / 4) })?;
        needed(hash, "hash")?.write(payload.hash().into());
        Ok(())
    })
}
