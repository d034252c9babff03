//! Real compiler output, and programs in the console's layout.

use std::path::PathBuf;

use vkguest_tests::{Builder, Driver, Ps, Runner, Validation, assemble, fixtures_in, load_fixture};

use crate::rig::uses_workspace;

const FOLDER: &str = "captures/tessellation";

fn all() -> Vec<PathBuf> {
    [FOLDER, "captures/supplied"].into_iter().flat_map(fixtures_in).collect()
}

#[test]
fn as_spirv_and_as_glsl() {
    Runner::default().also_as_glsl().pass_folders(&all());
}

#[test]
fn payloads_pass_validation_above_the_layer() {
    Runner::on(Driver::Lavapipe26).validation(Some(Validation::Above)).pass_folders(&all());
}

#[test]
fn only_a_store_to_an_unknown_address_needs_the_workspace() {
    for folder in fixtures_in(FOLDER) {
        let capture = load_fixture(folder.to_str().unwrap());
        assert_eq!(uses_workspace(&capture), folder.ends_with("indexed-store-llvm"), "{folder:?}");
    }
}

/// Every w is 1, so both ways give what the capture's own pixel shader does, and so does their mean.
#[test]
fn five_stages_feed_one_input_in_two_ways_without_barycentrics() {
    let pixel = r"
        s_mov_b32 m0, s2
        .macro mean to, channel
          v_interp_p1_f32 \to, v0, attr0.\channel
          v_interp_p2_f32 \to, v1, attr0.\channel
          v_interp_p1_f32 v8, v2, attr0.\channel
          v_interp_p2_f32 v8, v3, attr0.\channel
          v_add_f32 \to, \to, v8 div:2
        .endm
        mean v4, x
        mean v5, y
        mean v6, z
        mean v7, w
        v_cvt_pkrtz_f16_f32 v0, v4, v5
        v_cvt_pkrtz_f16_f32 v1, v6, v7
        exp mrt0 v0, v0, v1, v1 done compr vm
        s_endpgm";
    let mut test = Builder { capture: load_fixture(&format!("{FOLDER}/all-tri-fins-aco")) };
    let perspective_and_linear = 0x22;
    test.shader(Ps, &assemble(pixel)).register(Ps, "SPI_PS_INPUT_ENA", perspective_and_linear);
    test.register(Ps, "SPI_PS_INPUT_ADDR", perspective_and_linear);
    Runner::default().setting("VKGUEST_DISABLE_FEATURES", "fragmentShaderBarycentric").pass(&test.capture);
}
