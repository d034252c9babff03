//! What cannot be translated is refused, with a message that says what and where.

use vkguest_tests::{Driver, assemble};

use crate::case::{Case, Check};
use crate::run::{Setting, capture};

/// What is said when `code` is replayed, and the case that holds it. The code leaves a result in v40.
fn refusal(code: &str, setting: Setting) -> (String, Case) {
    let mut case = Case::new("refused").lds(512);
    case.subject(vec![0; 128]);
    case.code(code);
    case.output("v40", 40, Check::Bits);
    (setting.runner().refuse(&capture(&case).0), case)
}

#[test]
fn a_missing_feature_is_named() {
    let swiftshader = Setting::on(Driver::SwiftShader);
    let without = |features| Setting { without: features, ..Setting::DEFAULT };
    let wide_atomic = "buffer_atomic_add_x2 v[40:41], v3, s[8:11], 0 offen glc";
    for (code, setting, feature) in [
        ("v_cvt_f64_u32 v[4:5], v0; v_sqrt_f64 v[40:41], v[4:5]", swiftshader, "shaderFloat64"),
        (wide_atomic, swiftshader, "Int64"),
        (wide_atomic, without("shaderInt64"), "shaderInt64"),
        (wide_atomic, without("shaderBufferInt64Atomics"), "shaderBufferInt64Atomics"),
        (
            "s_mov_b32 m0, -1; ds_add_rtn_u64 v[40:41], v3, v[0:1]",
            without("shaderSharedInt64Atomics"),
            "shaderSharedInt64Atomics",
        ),
        ("flat_load_dword v40, v[2:3]", without("bufferDeviceAddress"), "bufferDeviceAddress"),
    ] {
        let (message, _) = refusal(code, setting);
        assert!(message.contains(&format!("{feature}, which the device lacks")), "{code}: {message}");
    }
}

#[test]
fn debugging_and_global_wave_sync_are_refused_with_their_name_offset_and_words() {
    for code in [
        "s_rfe_b64 s[20:21]",
        "s_sethalt 1",
        "ds_gws_init v0 gds",
        "ds_gws_barrier v0 gds",
        "s_getreg_b32 s20, hwreg(HW_REG_HW_ID)",
    ] {
        let (message, case) = refusal(code, Setting::DEFAULT);
        let offset = assemble(case.source().split(code).next().unwrap()).len();
        let bytes = assemble(code);
        let words = bytes.chunks(4).map(|word| format!("{:08x}", bytemuck::pod_read_unaligned::<u32>(word)));
        for part in words.chain([code.split(' ').next().unwrap().into(), format!("{offset:#x}")]) {
            assert!(message.to_lowercase().contains(&part), "{code}: {part} is not in {message}");
        }
    }
}

#[test]
fn scratch_without_a_size_is_refused() {
    let mut case = Case::new("no-scratch-size").scratch(512);
    case.code("buffer_load_dword v40, off, s[8:11], s13");
    case.output("v40", 40, Check::Bits);
    let message = Setting::DEFAULT.runner().refuse(&capture(&case).0);
    assert!(message.contains("WAVESIZE"), "{message}");
}
