//! The cache that finds, or packs, the version of a GCN shader for each draw.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;

use ash::vk;
use vkguest::{Payload, gcn};

use super::gcn::{GcnEnvironment, GcnOptions, GcnShader, parts, vkguest_gcn_pack_in};
use super::packed::{Packed, Resource};
use super::{Failure, LAST_ERROR, Status, attempt, needed};
use crate::ffi::array;

/// The packed versions of a guest's shaders. Any number of threads may use it at once.
pub struct GcnCache(gcn::Cache<Box<Packed>>);

/// What tells payloads apart. Equal ones can share modules and pipelines.
#[repr(C)]
pub struct PayloadHash {
    pub bytes: [u8; 16],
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
        let out =
            needed(version, "version")?.write(GcnVersion { packed: std::ptr::null(), hash, owner: std::ptr::null() });
        // SAFETY: the header's rule on pointers.
        let (view, memory) = unsafe { needed(shader, "shader")?.view() }?;
        let found = needed(cache, "cache")?.0.find_or_else(&view, &memory, || {
            let mut made = MaybeUninit::uninit();
            // SAFETY: the same rule holds for both calls.
            let packed = match unsafe { vkguest_gcn_pack_in(shader, options, environment, Some(&mut made)) } {
                // SAFETY: a call that succeeds has written a box, which is now ours.
                Status::Ok => unsafe { Box::from_raw(made.assume_init()) },
                status => return Err(Failure(status, LAST_ERROR.with_borrow(|text| text.to_string_lossy().into()))),
            };
            Ok((parts(Some(&packed))?.packed.clone(), packed))
        })?;
        (out.packed, out.hash.bytes) = (&raw const *found.data, found.hash.into());
        out.owner = Arc::into_raw(found).cast();
        Ok(())
    })
}

/// Lets go of a version, and clears it. It may be null, or cleared already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_version_release(version: Option<&mut GcnVersion>) {
    let Some(version) = version.filter(|version| !version.owner.is_null()) else { return };
    version.packed = std::ptr::null();
    let owner = std::mem::replace(&mut version.owner, std::ptr::null());
    // SAFETY: `owner` came from `Arc::into_raw` for this type, and is now cleared, so it is released once.
    drop(unsafe { Arc::from_raw(owner.cast::<gcn::Version<Box<Packed>>>()) });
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
        let visit = needed(visit, "visit")?;
        for words in needed(cache, "cache")?.0.payloads() {
            let payload = Payload::parse(&words)?;
            let resources: Vec<_> = payload.resources()?.iter().map(|it| Resource::new(it, payload.stage())).collect();
            let listed = ListedPayload {
                hash: PayloadHash { bytes: payload.hash().into() },
                stage: payload.stage().vk_flags(),
                code: words.as_ptr(),
                code_size: size_of_val(&words[..]),
                resources: resources.as_ptr(),
                resource_count: resources.len(),
            };
            // SAFETY: all that `listed` points to outlives the call.
            unsafe { visit(context, &listed) };
        }
        Ok(())
    })
}
