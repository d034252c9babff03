//! Barriers for a part of the workgroup.

use vkguest_tests::{Driver, Runner};

use crate::assemble::*;
use crate::kernel::Kernel;

/// `BAR.SYNC` or `BAR.ARV`. No threads means all.
fn barrier(waits: bool, index: u8, threads: u8) -> Op {
    Op::new(0xf0a8, 0, index).with(20, threads).with(32, !waits).with(39, 7u8).with(43, 3u8)
}

/// The second warp hands three numbers to the first through one word for each thread, while the third waits for both
/// to end their loops, and the fourth ends at once.
#[test]
fn a_producer_and_a_consumer_take_turns() {
    let (store_shared, load_shared) = (|data| Op::new(0xef5c, data, 1), |data| Op::new(0xef4c, data, 1));
    // IADD R4, R4, R5
    let accumulate = Op::new(0x5c10, 4, 4).with(20, 5u8);
    let start = [&[system(0, TID_X)], &element(2, 0, 0, 2)[..], &[system(1, 0), shift(1, 1, 2), set(4, 0), set(6, 0)]];
    let choice = [
        below(0, 96),
        pop(EXIT).when(false),
        below(0, 64),
        to(BRA, 28).when(false),
        below(0, 32),
        to(BRA, 21).when(true),
    ];
    let again = |first| [add(6, 6, 1), below(6, 3), to(BRA, first).when(true)];
    let producer = [add(0, 0, 100), store_shared(0), barrier(false, 1, 64), barrier(true, 2, 64)];
    let consumer = [barrier(true, 1, 64), load_shared(5), accumulate, barrier(false, 2, 64)];
    let end = [barrier(true, 0, 0), load_shared(5), accumulate, store(2, 4, 4), pop(EXIT)];
    let code =
        [&start.concat()[..], &choice, &producer, &again(13), &[to(BRA, 28)], &consumer, &again(21), &end].concat();

    let mut kernel = Kernel::new(&code, 128);
    kernel.set("SHARED_MEMORY_SIZE", 128);
    let result = |thread: u32| {
        let handed = |turn: u32| 32 + thread % 32 + 100 * turn;
        handed(3) + if thread < 32 { (1..=3).map(handed).sum() } else { 0 }
    };
    let output = kernel.output(&Vec::from_iter((0..96).map(result)));
    kernel.bank(0, &[output]);
    for driver in [Driver::Lavapipe(4), Driver::Lavapipe26] {
        Runner::on(driver).pass(&kernel.capture());
    }
}
