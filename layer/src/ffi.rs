//! Helpers for functions that C calls.

use std::any::Any;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs an entry point's body, and gives `on_panic` rather than unwind into the caller.
pub fn guard<T>(on_panic: T, body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(on_panic)
}

/// Runs `body`, and turns a panic into a message.
pub fn catch<T>(body: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(body)).map_err(|panic| format!("internal error: {}", panic_text(&*panic)))
}

fn panic_text(panic: &dyn Any) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("a panic")
}

/// A C array, whose pointer may be anything if it is empty.
///
/// # Safety
/// If `count` is not 0, `items` is null or points to that many items that live for `'a`.
pub unsafe fn array<'a, T>(items: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 || items.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

/// Whether a list of extension names holds `name`.
///
/// # Safety
/// Each of `names` is a C string.
pub unsafe fn names_hold(names: &[*const c_char], name: &CStr) -> bool {
    // SAFETY: the caller's promise.
    names.iter().any(|&listed| unsafe { CStr::from_ptr(listed) } == name)
}

/// Copies as much of `text` as fits, in whole characters and with a NUL.
///
/// # Safety
/// `buffer` is null or has room for `size` bytes.
pub unsafe fn copy_text(text: &str, buffer: *mut c_char, size: usize) {
    if buffer.is_null() || size == 0 {
        return;
    }
    let length = (0..=text.len().min(size - 1)).rfind(|&length| text.is_char_boundary(length)).unwrap_or(0);
    // SAFETY: `length` is below `size`.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr().cast(), length);
        buffer.add(length).write(0);
    }
}
