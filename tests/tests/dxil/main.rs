//! DXIL, from HLSL that DXC compiled, through the layer to results.
//!
//! Expected values come from DXC's SPIR-V for the same source, or from Direct3D's specification.

mod bitcode;
mod games;
mod oracle;
mod pack;
mod refusals;
mod root_signature;
mod scene;
mod specified;

use vkguest::{Error, Options, Payload, Target, Translation, d3d};

/// The contents of a file under `fixtures/dxil`.
fn file(name: &str) -> Vec<u8> {
    std::fs::read(vkguest_tests::fixture("dxil").join(name)).unwrap()
}

fn payload(container: &[u8]) -> Result<Payload, Error> {
    Payload::parse(d3d::pack(container, &Default::default())?.payload())
}

fn translate(container: &[u8], target: &Target) -> Result<Translation, Error> {
    vkguest::translate(&payload(container)?, target, &Options::default())
}
