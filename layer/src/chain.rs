//! Reading `pNext` chains.

use std::ffi::c_void;

use ash::vk;

/// The structures of a chain, in order.
///
/// # Safety
/// `p_next` is a valid chain for as long as the iterator is used.
pub unsafe fn walk(p_next: *const c_void) -> impl Iterator<Item = *const vk::BaseInStructure<'static>> {
    let present = |node: *const vk::BaseInStructure<'static>| (!node.is_null()).then_some(node);
    // SAFETY: the caller's promise.
    std::iter::successors(present(p_next.cast()), move |&node| present(unsafe { (*node).p_next }))
}

/// The structure of type `T` in a chain.
///
/// # Safety
/// `p_next` is a valid chain for `'a`.
pub unsafe fn find<'a, T: vk::TaggedStructure>(p_next: *const c_void) -> Option<&'a T> {
    // SAFETY: the caller's promise, and `sType` tells the type.
    unsafe { walk(p_next).find(|&node| (*node).s_type == T::STRUCTURE_TYPE).map(|node| &*node.cast()) }
}
