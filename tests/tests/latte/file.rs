//! `.gsh` files, written here as GX2's structures lie.

use std::process::Command;

use vkguest::latte::ShaderFile;
use vkguest::{ImageDim, Payload, ResourceKind, Stage};
use vkguest_tests::{program, validate_spirv};

use crate::assemble::assemble;

fn big_endian(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

/// A header of an odd length, with these words at these offsets.
fn header(fields: &[(usize, u32)]) -> Vec<u8> {
    let mut bytes = vec![0; 0x163];
    fields.iter().for_each(|&(at, word)| bytes[at..][..4].copy_from_slice(&word.to_be_bytes()));
    bytes
}

fn file() -> Vec<u8> {
    let vertex = header(&[(0x3c, !1), (0x40, 1), (0x44, 6), (0xd8, 2), (0x10c, 4)]);
    let geometry = header(&[(0x04, 2), (0x08, 3), (0x14, 4), (0x20, 9), (0x88, 12)]);
    // One sampler, of a cube, at location 3.
    let pixel = header(&[(0x08, 1), (0x14, 9), (0x94, 0xf), (0xd0, 1), (0xd4, 0xd060_0100), (0x104, 4), (0x108, 3)]);
    let ring = "TEX\n  VFETCH R1.xyzw, R0.x resource=0x9f";
    let blocks = [
        (3, vertex),
        (2, vec![0; 5]),
        (5, assemble("CALL_FS\nMEM_RING R1.xyzw end")),
        (6, pixel),
        (7, assemble("TEX\n  SAMPLE R0.xyzw, R0.xyzw resource=3 sampler=3\nEXPORT_DONE PIX0, R0.xyzw end")),
        (8, geometry),
        (9, assemble(&format!("{ring}\nMEM_RING R1.xyzw\nEMIT_VERTEX end"))),
        (10, assemble(&format!("{ring}\nEXPORT_DONE POS0, R1.xyzw end"))),
        (14, header(&[])),
        (15, assemble("MEM_EXPORT R0.xyzw index=0 end")),
        (1, Vec::new()),
    ];
    let mut bytes = [&b"Gfx2"[..], &big_endian(&[32, 7, 1, 2, 0, 0, 0])].concat();
    for (kind, data) in blocks {
        bytes.extend([&b"BLK{"[..], &big_endian(&[32, 1, 0, kind, data.len() as u32, 0, 0]), &data].concat());
    }
    bytes
}

#[test]
fn each_stage_is_found_with_its_registers() {
    let shaders = Vec::from_iter(ShaderFile::parse_all(&file()).into_iter().map(Result::unwrap));
    assert_eq!(
        Vec::from_iter(shaders.iter().map(ShaderFile::stage)),
        [Stage::Vertex, Stage::Pixel, Stage::Geometry, Stage::Compute]
    );
    let [vertex, pixel] = [0, 1].map(|at| shaders[at].pack(&Default::default()).unwrap());
    assert!(vkguest::disassemble(&Payload::parse(vertex.payload()).unwrap()).unwrap().contains("SEMANTIC S6.xyzw"));
    assert_eq!(pixel.resources()[0].kind, ResourceKind::SampledImage { dim: ImageDim::Cube, compare: false });
    let glsl =
        vkguest::translate_to_glsl(&Payload::parse(pixel.payload()).unwrap(), &Default::default(), &Default::default());
    assert!(glsl.unwrap().contains("in vec4 param0"));
}

#[test]
fn the_tool_translates_and_inspects_them() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["all.gsh", "out.spv"].map(|name| folder.path().join(name));
    std::fs::write(&input, file()).unwrap();
    for stage in ["vs", "gs", "ps", "cs"] {
        let run = Command::new(program())
            .arg("translate")
            .arg(&input)
            .args(["--stage", stage, "-o"])
            .arg(&output)
            .output()
            .unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        validate_spirv(&output);
    }
    let listing =
        String::from_utf8(Command::new(program()).arg("inspect").arg(&input).output().unwrap().stdout).unwrap();
    assert!(listing.contains("; copy shader") && listing.contains("EMIT_VERTEX end"), "{listing}");
}

#[test]
fn damage_is_reported_with_its_offset() {
    let whole = file();
    let error = ShaderFile::parse_all(&whole[..0x100]).remove(0).unwrap_err();
    assert_eq!(error.to_string(), "offset 0x20: a block goes past the end of the file");
    let random = &mut fastrand::Rng::with_seed(7);
    for _ in 0..200 {
        let mut bytes = whole.clone();
        (0..8).for_each(|_| bytes[random.usize(4..whole.len())] = random.u8(..));
        for packed in ShaderFile::parse_all(&bytes).into_iter().map(|shader| shader?.pack(&Default::default())) {
            assert!(packed.err().is_none_or(|error| error.kind() != vkguest::ErrorKind::Internal));
        }
    }
}
