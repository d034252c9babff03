//! What is not translated is refused by name.

use vkguest::{ErrorKind, Lowering, Target};

use crate::{file, translate};

#[test]
fn each_refusal_names_its_cause() {
    use ErrorKind::{TooLarge, Unsupported};
    for (name, kind, words) in [
        ("library.lib", Unsupported, "a shader library"),
        ("mesh.ms", Unsupported, "a mesh shader"),
        ("ray_query.cs", Unsupported, "t0: ray tracing"),
        ("sampler_feedback.ps", Unsupported, "u0: sampler feedback"),
        ("inner_coverage.ps", Unsupported, "SV_InnerCoverage"),
        ("shading_rate.ps", Unsupported, "SV_ShadingRate"),
        ("compute_level.cs", Unsupported, "CalculateLevelOfDetail in a compute shader"),
        ("quad_vote.ps", Unsupported, "after Shader Model 6.6 (dx.op.quadVote.i1)"),
        ("deep_calls.cs", TooLarge, "more than 16 calls inside one another"),
        ("many_calls.cs", TooLarge, "more than 1048576 instructions, operands and values in functions"),
        ("large_array.cs", TooLarge, "more than 65536 words of indexable temporaries and arrays"),
    ] {
        let error = translate(&file(&format!("refused/{name}.dxil")), &Target::default()).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{name}: {error}");
    }
}

#[test]
fn a_named_wave_size_must_be_the_devices() {
    let (container, mut target) = (file("wave_size.cs.dxil"), Target::default());
    let error = translate(&container, &target).unwrap_err();
    assert_eq!(error.cause(), "a wave size of 16 on subgroups of 32 is not supported");
    target.subgroup_size = 16;
    assert_eq!(translate(&container, &target).unwrap().lowering, Lowering::WholeWave);
}
