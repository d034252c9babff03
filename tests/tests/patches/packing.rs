//! What a packed tessellation relies on, and what it refuses.

use vkguest::gcn::{self, Descriptor, PackedStages};
use vkguest_tests::{Builder, Capture, Runner, Vs};

use crate::rig::{FACTOR_RING, Hs, Ls, PATCHES, Patches, uses_workspace};

/// The first constant is the stride of the inputs, and two bits of the second pick the point that each step reads.
fn with_constants(constants: [u32; 4]) -> Builder {
    let ls = "s_buffer_load_dword s20, s[4:7], 0\nv_mul_u32_u24 v5, s20, v1\nds_write_b32 v5, v4";
    let ds = "
        s_buffer_load_dwordx4 s[20:23], s[4:7], 0
        s_and_b32 s21, s21, 3
        s_mul_i32 s20, s20, s21
        v_mov_b32 v5, s20
        ds_read_b32 v5, v5
        v_add_i32 v5, vcc, s22, v5";
    let patches = Patches { ls: ls.into(), constants: constants.into(), ..Patches::new([4, 4], "", ds) };
    patches.expecting(|patch, _| patch[constants[1] as usize & 3] + constants[2])
}

fn is_current(packed: &PackedStages, capture: &Capture) -> bool {
    capture.with_stages(|stages| Ok(packed.is_current(stages, &capture.memory))).unwrap()
}

#[test]
fn only_the_bits_of_constants_that_reach_an_address_make_a_new_version() {
    let first = with_constants([16, 1, 0, 0]).capture;
    let packed = first.pack_stages().unwrap();
    assert!(!uses_workspace(&first));
    let others = [([16, 9, 70, 5], true), ([20, 1, 0, 0], false), ([16, 2, 0, 0], false)];
    let others = others.map(|(constants, serves)| {
        let capture = with_constants(constants).capture;
        assert_eq!(is_current(&packed, &capture), serves, "{constants:?}");
        (format!("constants-{}-{}", constants[0], constants[1]), capture)
    });
    Runner::default().pass_all(others.iter().map(|(name, capture)| (name, capture)));
}

#[test]
fn a_stride_that_the_gpu_writes_is_not_relied_on() {
    let capture = with_constants([16, 1, 0, 0]).capture;
    let constants =
        capture.gcn().stages[&Ls].user_data[4..6].iter().rfold(0, |high, &word| high << 32 | u64::from(word));
    let packed = capture.pack_stages().unwrap();
    let bindings = capture.with_stages(|stages| Ok(packed.bind(0, stages, &capture.memory, 256)?)).unwrap();
    assert!(bindings.reads.iter().any(|range| range.contains(&constants)));

    let mut options = gcn::PackOptions::default();
    options.gpu_written.push(constants..constants + 16);
    let packed = capture.with_stages(|stages| Ok(gcn::pack_stages(stages, &capture.memory, &options)?)).unwrap();
    assert!(is_current(&packed, &with_constants([20, 2, 0, 0]).capture));
}

#[test]
fn factors_are_found_by_their_distance_from_the_rings_base() {
    let mut test = with_constants([16, 1, 0, 0]);
    let packed = test.capture.pack_stages().unwrap();
    // Now the factors follow a control word, and the V# starts after it.
    test.capture.gcn_mut().stages.get_mut(&Hs).unwrap().user_data[0] = FACTOR_RING as u32 + 4;
    assert!(!is_current(&packed, &test.capture));
    Runner::default().pass(&test.register(Hs, "VGT_SHADER_STAGES_EN", 0x145).capture);
}

#[test]
fn the_workspace_grows_with_the_draw_up_to_a_limit() {
    let mut test = Patches::new([4, 4], "", "").in_workspace().expecting(|_, _| 0);
    let packed = test.capture.pack_stages().unwrap();
    let mut size = |indices: u32, instances: u32| {
        let capture =
            &test.register(Hs, "VGT_NUM_INDICES", indices).register(Hs, "VGT_NUM_INSTANCES", instances).capture;
        assert!(is_current(&packed, capture));
        let bindings = capture.with_stages(|stages| Ok(packed.bind(1, stages, &capture.memory, 256)?));
        match bindings.map_err(|error| error.to_string())?.descriptors.last() {
            Some(&Descriptor::Zeros { size }) => Ok::<_, String>(size),
            other => panic!("{other:?} is no workspace"),
        }
    };
    // A slot has the factors and 8 KiB of LDS.
    assert_eq!(size(4 * PATCHES, 3), Ok(16 + 15 * (32 + 8192)));
    assert!(size(0, 1).unwrap_err().contains("set VGT_NUM_INDICES"));
    assert!(size(u32::MAX, u32::MAX).unwrap_err().contains("patches in one draw"));
}

#[test]
fn refusals_name_their_cause() {
    for (register, value, message) in [
        ("VGT_LS_HS_CONFIG", 4 << 14, "no control points"),
        ("VGT_LS_HS_CONFIG", 33 << 14 | 4 << 8, "control points in a patch"),
        ("VGT_TF_PARAM", 3, "TYPE"),
        ("VGT_TF_PARAM", 4 << 2, "PARTITIONING"),
        ("VGT_TF_PARAM", 2 << 5, "TOPOLOGY"),
    ] {
        let error = with_constants([16; 4]).register(Hs, register, value).capture.pack_stages().unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
    let mut writes = Patches::new([1, 1], "", "ds_write_b32 v4, v4").expecting(|_, _| 0);
    let log = Runner::default().refuse(&writes.register(Vs, "SPI_SHADER_POS_FORMAT", 4).capture);
    assert!(log.contains("ds_write_b32") && log.contains("can only read"), "{log}");
}
