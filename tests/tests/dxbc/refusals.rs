//! What is refused: features that are not translated, broken code, and code past a limit.

use vkguest::{Error, ErrorKind, Payload, d3d};

use crate::assemble::{assemble, bytes, container};

fn translate(container: &[u8]) -> Result<(), Error> {
    let payload = Payload::parse(d3d::pack(container, &Default::default())?.payload())?;
    vkguest::translate(&payload, &Default::default(), &Default::default()).map(drop)
}

#[track_caller]
fn refuses(kind: ErrorKind, cases: &[(&str, &str)]) {
    for (listing, message) in cases {
        let error = translate(&assemble(listing)).expect_err(message);
        assert!(error.kind() == kind && error.to_string().contains(message), "{error:?} is not {kind:?}: {message}");
    }
}

#[test]
fn what_is_not_translated_is_named() {
    refuses(
        ErrorKind::Unsupported,
        &[
            ("ps_5_0; dcl_resource_raw t0; ld_raw_s r0.x, r0.y, l(0), t0.x", "the status of a read from a raw"),
            ("ps_5_0; mov r0.x, vCycleCounter.x", "vCycleCounter"),
            ("ps_5_0; abort", "abort"),
            ("cs_5_0; dcl_uav_typed buffer u0, float; atomic_or u0, l(0), l(1)", "on a float texture"),
            ("gs_5_0; dcl_inputprimitive patch1", "a geometry shader whose input is a patch"),
            ("ps_6_0", "Shader Model 6.0"),
        ],
    );
    assert_eq!(translate(&0xffff_0300u32.to_le_bytes()).unwrap_err().cause(), "Direct3D 9 bytecode is not supported");
}

#[test]
fn broken_code_is_refused_with_its_place() {
    refuses(
        ErrorKind::Invalid,
        &[
            ("vs_4_0; nop; endif", "endif at token 3: it is not inside"),
            ("vs_4_0; loop; ret", "not closed"),
            ("vs_4_0; loop; call label0; endloop; label label0; break", "break at token 10"),
            ("vs_4_0; call label0; label label0; call label0", "calls itself"),
            ("vs_5_0; fcall 0, fp0[0]", "the interface is not declared"),
            ("vs_4_0; call label1", "label1 is not declared"),
            ("vs_4_0; mov r0.x, cb2[0].x", "cb2 is not declared"),
            ("vs_4_0; mov l(1), r0.x", "l(1) cannot stand here"),
            ("vs_4_0; discard_z r0.x", "a vs shader cannot use this"),
            ("vs_4_0; dcl_resource_raw t0; store_raw t0.x, l(0), l(0)", "a shader resource view is written"),
            ("vs_4_0; .output A 0 0.xy float; .output B 0 0.y float", "output signature: two elements overlap"),
            ("cs_5_0; dcl_thread_group 64, 32, 1", "Direct3D allows 1 to 1024"),
            ("ds_5_0", "tessellator domain"),
        ],
    );
}

#[test]
fn each_limit_is_stated() {
    // Each subroutine calls the next twice.
    let doubling: String = (0..30).map(|n| format!("label label{n}; call label{0}; call label{0};", n + 1)).collect();
    let samplers: String = (0..1025).map(|n| format!("dcl_sampler s{n};")).collect();
    let distances: String = (0..3).map(|n| format!(".output SV_ClipDistance {n} {n}.xyz float;")).collect();
    refuses(
        ErrorKind::TooLarge,
        &[
            (&format!("vs_4_0; call label0; {doubling} label label30"), "262144 instructions"),
            (&format!("vs_4_0; {}", "loop;".repeat(300)), "256 constructs"),
            ("vs_4_0; mov r0.x, x0[x0[x0[x0[x0[r0.x + 0].x + 0].x + 0].x + 0].x + 0].x", "4 indices"),
            ("vs_4_0; mov r4096.x, l(0)", "4096 temporary registers"),
            ("vs_4_0; dcl_indexable_temp 0, 0x40000000, 4", "65536 words"),
            ("cs_5_0; dcl_tgsm_structured g0, 16, 0x10000000", "32768 bytes"),
            ("cs_5_1; dcl_sampler s0[0][0x7fffffff], 0", "1048576 descriptors"),
            (&format!("cs_5_0; {samplers}"), "1024 register ranges"),
            ("cs_5_0; dcl_constantbuffer cb0[4097]", "4096 vectors in a constant buffer"),
            (&format!("cs_5_0; customdata immediate_constant_buffer {}0", "0, ".repeat(16384)), "4096 vectors in its"),
            (&format!("vs_4_0; {distances}"), "8 clip and cull distances"),
            (&format!("vs_4_0; {}", ".input A 0 0.x float;".repeat(529)), "528 elements"),
            ("hs_5_0; hs_fork_phase; dcl_hs_fork_phase_instance_count 129", "128 instances"),
            ("ds_5_0; dcl_tessellator_domain tri; dcl_input_control_point_count 33", "32 control points"),
        ],
    );
}

#[test]
fn a_small_shader_cannot_grow_without_bound() {
    let calls: String = (0..12).map(|n| format!("label label{n}; call label{0}; call label{0};", n + 1)).collect();
    let sums = "msad r0.xyzw, r0.xyzw, r0.yzwx, r0.zwxy;".repeat(16);
    let listing =
        format!("vs_5_0; .input A 0 0.xyzw uint; mov r0.xyzw, v0.xyzw; call label0; {calls} label label12; {sums}");
    refuses(ErrorKind::TooLarge, &[(&listing, "2097152 scalar operations")]);
}

#[test]
fn a_container_has_limits_that_its_debug_data_does_not_count_against() {
    let code = (b"SHEX", bytes(&[0x5_0050, 2]));
    let with =
        |tag, count, size| translate(&container(&[vec![code.clone()], vec![(tag, vec![0; size]); count]].concat()));
    assert_eq!(with(b"PRIV", 255, 0), Ok(()));
    assert!(with(b"PRIV", 256, 0).unwrap_err().cause().contains("256 container parts"));
    assert_eq!(with(b"SPDB", 1, 4 << 20), Ok(()));
    assert!(with(b"ISGN", 1, 4 << 20).unwrap_err().cause().contains("4194304 bytes"));
}

#[test]
fn a_container_that_is_cut_short_says_so() {
    let whole = assemble("vs_4_0; .input A 0 0.x float; ret");
    for length in 4..whole.len() {
        assert!(translate(&whole[..length]).unwrap_err().cause().contains("cut short"), "at {length} bytes");
    }
}
