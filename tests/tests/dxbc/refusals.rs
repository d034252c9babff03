//! What is refused: features that are not translated, broken code, and code past a limit.

use vkguest::{Error, ErrorKind, Payload, d3d};

use crate::assemble::assemble;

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
            ("ps_5_0; dcl_function_body 0", "dcl_function_body at token 2: class linkage is not supported"),
            ("ps_5_0; dcl_uav_raw rov u0", "a rasterizer-ordered view"),
            ("ps_5_0; mov r0.x, vInnerCoverage.x", "vInnerCoverage"),
            ("ps_5_0; mov r0.x, vCycleCounter.x", "vCycleCounter"),
            ("ps_5_0; abort", "abort"),
            ("gs_5_0; dcl_inputprimitive point; dcl_outputtopology pointlist; fcall", "class linkage"),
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
        ],
    );
}

#[test]
fn a_container_that_is_cut_short_says_so() {
    let whole = assemble("vs_4_0; .input A 0 0.x float; ret");
    for length in 4..whole.len() {
        assert!(translate(&whole[..length]).unwrap_err().cause().contains("cut short"), "at {length} bytes");
    }
}
