//! Payloads that were stored by an earlier release still work.

use vkguest::Payload;

use crate::app::Wishes;
use crate::guest::{Guest, counted_from};
use crate::rig::Rig;
use crate::{alone, read_words};

#[test]
fn a_stored_compute_payload_of_version_1_runs() {
    alone(|_| {
        let (rig, path) = (Rig::new(&Wishes::default()), vkguest_tests::fixture("gcn/version-1.payload"));
        // The four user SGPRs, and then the buffer's offset and record count.
        let draw_data = vec![0x1_0000, 0, 256, 0x2_7fac, 0, 256];
        let stored = Guest { stage: vkguest::Stage::Compute, payload: read_words(&path), draw_data };
        assert_eq!(rig.dispatch(&stored, rig.pipeline(&stored).unwrap()), counted_from(2024));
    });
}

/// Each of these has a part of the body that the others lack.
#[test]
fn stored_payloads_of_version_1_hold_their_captures_code_and_translate() {
    use vkguest_tests::{Cs, Ps, Vs};
    let stored = [
        ("compute/scratch_call", Cs),
        ("compute/pointer_chase", Cs),
        ("images/table-divergent-aco", Cs),
        ("graphics/ps4-fetch", Vs),
        ("graphics/gather-shadow-aco", Ps),
    ];
    for (name, stage) in stored {
        let path = vkguest_tests::fixture(&format!("gcn/version-1-{}.payload", name.split_once('/').unwrap().1));
        let fresh = vkguest_tests::load_fixture(&format!("captures/{name}")).pack(stage).unwrap();
        let [stored, fresh] = [&read_words(&path)[..], fresh.payload()].map(|words| Payload::parse(words).unwrap());
        assert_eq!(vkguest::disassemble(&stored), vkguest::disassemble(&fresh), "{name}");
        let spirv = vkguest::translate(&stored, &Default::default(), &Default::default()).unwrap().spirv;
        vkguest_tests::run_tool("spirv-val", &["--target-env", "vulkan1.1", "-"], bytemuck::cast_slice(&spirv));
    }
}
