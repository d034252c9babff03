use std::process::Command;

use super::*;
use crate::ErrorKind;
use crate::guest::GCN;

fn body(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index * 167 + index / 256) as u8).collect()
}

#[test]
fn bodies_of_any_length_come_back() {
    let full_string = GROUPS_PER_STRING * GROUP_BYTES - HEADER_BYTES;
    for length in (0..40).chain([full_string, full_string + 1, 3 * full_string]) {
        let stage = STAGES[length % STAGES.len()];
        let payload = Payload::parse(&Payload::wrap(&GCN, stage, &body(length))).unwrap();
        assert_eq!((payload.guest.number, payload.stage(), payload.body), (GCN.number, stage, body(length)));
    }
}

#[test]
fn every_stub_is_valid_for_vulkan_1_0() {
    let locations = Locations { float: 0b1001, uint: 0b10, sint: 0b100 };
    let interface = Interface { inputs: locations, outputs: locations, point_mode: true, ..Default::default() };
    for stage in STAGES {
        let module = Payload::wrap_with_interface(&GCN, stage, &interface, &body(60_000));
        assert!(Payload::recognise(&module));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytemuck::cast_slice(&module)).unwrap();
        let output = Command::new("spirv-val").args(["--target-env", "vulkan1.0"]).arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{stage}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn damage_never_changes_what_is_read() {
    let module = Payload::wrap(&GCN, Stage::Compute, &body(48));
    let flipped = (0..module.len() * 32).map(|bit| {
        let mut module = module.clone();
        module[bit / 32] ^= 1 << (bit % 32);
        module
    });
    for damaged in flipped.chain((0..module.len()).map(|length| module[..length].to_vec())) {
        if let Ok(payload) = Payload::parse(&damaged) {
            assert_eq!((payload.stage(), payload.body), (Stage::Compute, body(48)));
        }
    }
}

#[test]
fn a_later_version_is_refused_by_number() {
    let module = stub::build(Stage::Compute, &Interface::default(), 0, |module| {
        module.extend(MARKER);
        write_strings(&[[9, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0], [0; 12]].concat(), module);
    });
    let error = Payload::parse(&module).unwrap_err();
    assert_eq!((error.kind(), error.cause()), (ErrorKind::Unsupported, "payload format version 9 is not supported"));
}

#[test]
fn ordinary_modules_are_not_recognised() {
    assert!(!Payload::recognise(&[]));
    assert!(!Payload::recognise(&stub::build(Stage::Vertex, &Interface::default(), 0, |_| {})));
}
