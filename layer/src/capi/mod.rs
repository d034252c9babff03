//! The C API. `include/vkguest.h` is generated from this folder, comments and all.
//!
//! Programs are compiled against these structures, so only one that starts with its own size may grow. Anything
//! else that is new comes as a new function. Each function's safety contract is the header's rule on pointers.

mod bindings;
mod cache;
mod capture;
mod d3d;
mod descriptor;
mod file;
mod gcn;
mod latte;
mod maxwell;
mod memory;
mod packed;
mod registers;
mod stages;
mod target;
mod translation;

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use ash::vk;
use vkguest::layer::ModuleStatus;
use vkguest::{ErrorKind, Stage};

use crate::ffi::{array, catch, guard};
use crate::shaders::module;

/// How a call ended. After a failure, `vkguest_last_error` has the text. Later releases may add values.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Status {
    Ok = 0,
    /// The input is damaged, or breaks its own format's rules, or a needed pointer is null.
    Invalid = 1,
    /// The input is sound, but uses something that vkguest does not translate.
    Unsupported = 2,
    /// The device lacks a feature that the shader needs.
    MissingFeature = 3,
    /// The input is past a stated limit.
    TooLarge = 4,
    /// A bug in vkguest.
    Internal = 5,
    /// A file or a folder cannot be written.
    Unwritable = 6,
}

struct Failure(Status, String);

impl Failure {
    fn invalid(text: impl Into<String>) -> Self {
        Self(Status::Invalid, text.into())
    }
}

impl From<vkguest::Error> for Failure {
    fn from(error: vkguest::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => Status::Invalid,
            ErrorKind::Unsupported => Status::Unsupported,
            ErrorKind::MissingFeature => Status::MissingFeature,
            ErrorKind::TooLarge => Status::TooLarge,
            _ => Status::Internal,
        };
        Self(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of a function that can fail.
fn attempt(body: impl FnOnce() -> Result<(), Failure>) -> Status {
    vkguest_recycler::keep_spares();
    let Err(Failure(status, text)) = catch(body).unwrap_or_else(|panic| Err(Failure(Status::Internal, panic))) else {
        return Status::Ok;
    };
    set_last_error(&text);
    status
}

pub(crate) fn set_last_error(text: &str) {
    // A thread that is exiting has no place for the text any more.
    let _ = LAST_ERROR.try_with(|last| last.replace(CString::new(text.replace('\0', " ")).unwrap_or_default()));
}

fn needed<T>(argument: Option<T>, name: &str) -> Result<T, Failure> {
    argument.ok_or_else(|| Failure::invalid(format!("`{name}` is null")))
}

fn stage_of(flags: vk::ShaderStageFlags) -> Result<Stage, Failure> {
    let stages = [Stage::Compute, Stage::Vertex, Stage::Hull, Stage::Domain, Stage::Geometry, Stage::Pixel];
    let stage = stages.into_iter().find(|stage| stage.vk_flags() == flags);
    stage.ok_or_else(|| Failure::invalid("`stage` is not one stage's bit"))
}

/// An array that may be null only if it is empty.
///
/// # Safety
/// As for [`array()`].
unsafe fn needed_array<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T], Failure> {
    // SAFETY: the caller's promise.
    needed(Some(unsafe { array(first, count) }).filter(|items| items.len() == count), name)
}

/// A structure that may grow, or nothing for null.
///
/// # Safety
/// `T` starts with a `usize`. `structure` is null, or has as many bytes as that says and lasts for `'a`.
unsafe fn sized<'a, T>(structure: *const T, name: &str) -> Result<Option<&'a T>, Failure> {
    // SAFETY: the caller's promise.
    unsafe { check_size(structure, name).map(|()| structure.as_ref()) }
}

/// # Safety
/// As for [`sized`], but only the size need be initialised.
unsafe fn check_size<T>(structure: *const T, name: &str) -> Result<(), Failure> {
    // SAFETY: the caller's promise.
    match unsafe { structure.cast::<usize>().as_ref() } {
        Some(&size) if size < size_of::<T>() => Err(Failure::invalid(format!("the `size` of `{name}` is too small"))),
        _ => Ok(()),
    }
}

/// Hands out an array that its owner keeps.
fn lend<T>(items: Option<&[T]>, count: Option<&mut usize>) -> *const T {
    if let Some(count) = count {
        *count = items.map_or(0, <[T]>::len);
    }
    items.map_or(std::ptr::null(), <[T]>::as_ptr)
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The text of this thread's last failure, in UTF-8; never null. It lasts until the thread's next failure.
///
/// A pipeline or a shader object that fails because a payload cannot be translated counts as one.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_last_error() -> *const c_char {
    guard(c"".as_ptr(), || LAST_ERROR.with_borrow(|text| text.as_ptr()))
}

/// Tells, without waiting, how far the module that was made from `code` has come.
///
/// `code` and `code_size` are as in `VkShaderModuleCreateInfo`. After a failure the error's text is in `message`,
/// cut to `message_size` bytes with its NUL; `message` may be null. `vkGetDeviceProcAddr` also finds this function
/// by its name, if and only if the layer is enabled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_module_status(
    device: vk::Device,
    code: *const u32,
    code_size: usize,
    message: *mut c_char,
    message_size: usize,
) -> ModuleStatus {
    // SAFETY: the two functions have one contract.
    unsafe { module::status(device, code, code_size, message, message_size) }
}
