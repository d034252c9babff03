//! What is not translated is refused by name.

use vkguest::{ErrorKind, Target};

use crate::{file, translate};

#[test]
fn each_refusal_names_its_cause() {
    use ErrorKind::{TooLarge, Unsupported};
    for (name, kind, words) in [
        ("library.lib", Unsupported, "a shader library"),
        ("mesh.ms", Unsupported, "a mesh shader"),
        ("ray_query.cs", Unsupported, "t0: ray tracing"),
        ("sampler_feedback.ps", Unsupported, "u0: sampler feedback"),
        ("deep_calls.cs", TooLarge, "more than 16 calls inside one another"),
        ("many_calls.cs", TooLarge, "more than 1048576 instructions, operands and values in functions"),
        ("large_array.cs", TooLarge, "more than 65536 words of indexable temporaries and arrays"),
    ] {
        let error = translate(&file(&format!("refused/{name}.dxil")), &Target::default()).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{name}: {error}");
    }
}
