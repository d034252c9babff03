//! Payloads that were stored by an earlier release still work.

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
