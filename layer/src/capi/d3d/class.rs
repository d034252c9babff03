//! The instances of classes that go in a shader's interface slots.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use vkguest::d3d::ClassInstance;

use crate::capi::{Failure, Status, attempt, needed};
use crate::ffi::array;

/// An instance of a class, with the arguments of `ID3D11ClassLinkage::CreateClassInstance`.
#[repr(C)]
pub struct D3dClassInstance {
    /// Null leaves the slot empty: a call through it does nothing.
    pub class_name: *const c_char,
    pub constant_buffer: u32,
    pub first_vector: u32,
    pub first_texture: u32,
    pub first_sampler: u32,
}

impl D3dClassInstance {
    /// # Safety
    /// `first` is null or points to `count` instances, whose names are null or valid. All of them last for `'a`.
    pub(super) unsafe fn read_all<'a>(first: *const Self, count: usize) -> Result<Vec<ClassInstance<'a>>, Failure> {
        let read = |&Self { class_name, constant_buffer, first_vector, first_texture, first_sampler }: &_| {
            // SAFETY: the caller's promise.
            let class = unsafe { name(class_name) }?;
            Ok(ClassInstance { class, constant_buffer, first_vector, first_texture, first_sampler })
        };
        // SAFETY: the caller's promise.
        unsafe { array(first, count) }.iter().map(read).collect()
    }
}

/// # Safety
/// `text` is null, or a string that lasts for `'a`.
unsafe fn name<'a>(text: *const c_char) -> Result<&'a str, Failure> {
    // SAFETY: the caller's promise.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_str().map_err(|_| Failure::invalid("the name of a class or an instance is not UTF-8".to_owned()))
}

/// Finds an instance that a compiled shader declares, as `ID3D11ClassLinkage::GetClassInstance` does.
///
/// `index` picks from an array of instances, and is otherwise 0. The result's `class_name` points into `container`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_d3d_declared_instance(
    container: *const c_void,
    size: usize,
    instance_name: *const c_char,
    index: u32,
    instance: Option<&mut MaybeUninit<D3dClassInstance>>,
) -> Status {
    attempt(|| {
        let out = needed(instance, "instance")?;
        // SAFETY: the header's rule on pointers.
        let (container, name) = unsafe { (array(container.cast(), size), name(instance_name)?) };
        let ClassInstance { class, constant_buffer, first_vector, first_texture, first_sampler } =
            ClassInstance::declared(container, name, index)?;
        // A zero follows each name in the container.
        let class_name = class.as_ptr().cast();
        out.write(D3dClassInstance { class_name, constant_buffer, first_vector, first_texture, first_sampler });
        Ok(())
    })
}
