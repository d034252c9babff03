//! What the fuzzer calls. The targets are in the tests, which replay its findings with the same code.

#[path = "../../tests/tests/fuzz/targets.rs"]
mod targets;

/// Runs one target. If `VKGUEST_FUZZ_SPIRV` names a folder, the input and its SPIR-V are kept there.
pub fn run(target: &str, input: &[u8]) {
    if let (Some(spirv), Some(folder)) = (targets::run(target, input), std::env::var_os("VKGUEST_FUZZ_SPIRV")) {
        let path = std::path::Path::new(&folder).join(&blake3::hash(input).to_hex()[..16]);
        std::fs::write(path.with_extension("spv"), bytemuck::cast_slice(&spirv)).unwrap();
        std::fs::write(path, input).unwrap();
    }
}
