//! What the fuzzer calls. The targets are in the tests, which replay its findings with the same code.

pub mod dxbc;
#[path = "../../tests/tests/fuzz/targets.rs"]
mod targets;

use std::ffi::{CStr, c_char, c_int, c_void};

const SPV_ENV_VULKAN_1_1_SPIRV_1_4: c_int = 21;

/// `spv_diagnostic_t`.
#[repr(C)]
struct Diagnostic {
    position: [usize; 3],
    error: *const c_char,
}

// The validator of `spirv-val`. Starting that program for each input would take longer than all the rest.
#[link(name = "SPIRV-Tools")]
unsafe extern "C" {
    safe fn spvContextCreate(environment: c_int) -> *const c_void;
    fn spvValidateBinary(
        context: *const c_void,
        words: *const u32,
        count: usize,
        out: &mut Option<&Diagnostic>,
    ) -> c_int;
}

/// Runs one target, and panics if it gives invalid SPIR-V.
pub fn run(target: &str, input: &[u8]) {
    thread_local!(static CONTEXT: *const c_void = spvContextCreate(SPV_ENV_VULKAN_1_1_SPIRV_1_4));
    let (Some(spirv), mut diagnostic) = (targets::run(target, input), None) else { return };
    // SAFETY: the context is never freed, the words come with their count, and a diagnostic's text is a C string.
    unsafe {
        let result = spvValidateBinary(CONTEXT.with(|context| *context), spirv.as_ptr(), spirv.len(), &mut diagnostic);
        assert!(result == 0, "invalid SPIR-V: {:?}", diagnostic.map(|diagnostic| CStr::from_ptr(diagnostic.error)));
    }
}
