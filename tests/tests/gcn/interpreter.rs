//! Checks the interpreter itself, on compilers' output whose results come from the source programs.

use gcn_interpreter::{Dispatch, Memory};
use vkguest_tests::{Capture, Cs, fixtures_in};

#[test]
fn the_interpreter_passes_the_compute_captures() {
    for folder in fixtures_in("captures/compute") {
        let capture = Capture::load(&folder, drop).unwrap();
        let shader = &capture.gcn().stages[&Cs];
        let register = |name: &str| shader.registers.get(&format!("COMPUTE_{name}")).map_or(0, |value| value.0);
        let dispatch = Dispatch {
            address: shader.address,
            user_data: shader.user_data.clone(),
            rsrc1: register("PGM_RSRC1"),
            rsrc2: register("PGM_RSRC2"),
            tmpring_size: register("TMPRING_SIZE"),
            threads: ["NUM_THREAD_X", "NUM_THREAD_Y", "NUM_THREAD_Z"].map(register),
            groups: capture.dispatch.unwrap(),
        };
        let mut memory = Memory::default();
        for region in capture.memory.regions() {
            memory.map(region.address, region.bytes.clone());
        }
        gcn_interpreter::run(&dispatch, &mut memory).unwrap_or_else(|fault| panic!("{}: {fault}", folder.display()));
        for expect in &capture.expect {
            let result = memory.bytes(expect.address, expect.bytes.len()).unwrap();
            assert_eq!(expect.mismatch(result), None, "{}", folder.display());
        }
    }
}
