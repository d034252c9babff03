//! What the loader gives a layer: the link to the next layer, and a key to the state of each instance and device.
//!
//! The structures are those of `vk_layer.h`.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::transmute_copy;
use std::sync::Arc;

use ash::vk;
use parking_lot::RwLock;

use crate::chain;

const LAYER_LINK_INFO: i32 = 0;

/// `VkLayerDeviceCreateInfo`, and the start of `VkLayerInstanceCreateInfo`.
#[repr(C)]
pub struct LayerCreateInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    function: i32,
    /// Only if `function` is `LAYER_LINK_INFO`.
    link: *const Link,
}

/// `VkLayerDeviceLink` and `VkLayerInstanceLink`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Link {
    next: *const Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// In an instance's link this is another function, which the layer has no use for.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// Takes this layer's link from a create info's chain, and leaves the next one for the next layer.
///
/// # Safety
/// `p_next` is the chain that the loader passed, and `s_type` the type of its structures in it.
pub unsafe fn take_link(p_next: *const c_void, s_type: vk::StructureType) -> Option<Link> {
    // SAFETY: structures of that type are the loader's, which each layer is meant to advance.
    unsafe {
        let info = chain::walk(p_next)
            .filter(|&node| (*node).s_type == s_type)
            .map(|node| node.cast::<LayerCreateInfo>().cast_mut())
            .find(|&info| (*info).function == LAYER_LINK_INFO)?;
        let link = *(*info).link.as_ref()?;
        (*info).link = link.next;
        Some(link)
    }
}

/// The layer's state for each instance or device, found by any dispatchable handle that it owns.
pub struct Registry<T>(RwLock<BTreeMap<usize, Arc<T>>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    /// A dispatchable object starts with the loader's table, which its children share.
    ///
    /// # Safety
    /// Here and below, `handle` is null or a live dispatchable handle.
    unsafe fn key(handle: impl vk::Handle) -> usize {
        // SAFETY: the caller's promise.
        unsafe { (handle.as_raw() as *const usize).as_ref() }.copied().unwrap_or(0)
    }

    pub unsafe fn insert(&self, handle: impl vk::Handle, state: T) {
        // SAFETY: the caller's promise.
        self.0.write().insert(unsafe { Self::key(handle) }, Arc::new(state));
    }

    pub unsafe fn get(&self, handle: impl vk::Handle) -> Option<Arc<T>> {
        // SAFETY: the caller's promise.
        self.0.read().get(&unsafe { Self::key(handle) }).cloned()
    }

    pub unsafe fn remove(&self, handle: impl vk::Handle) -> Option<Arc<T>> {
        // SAFETY: the caller's promise.
        self.0.write().remove(&unsafe { Self::key(handle) })
    }
}

/// Gives a function that was found by name its type.
///
/// # Safety
/// `F` is the function's pointer type.
pub unsafe fn typed<F: Copy>(function: vk::PFN_vkVoidFunction) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<vk::PFN_vkVoidFunction>()) };
    // SAFETY: the caller's promise.
    function.map(|function| unsafe { transmute_copy(&function) })
}
