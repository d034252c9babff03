//! When a table of V#s is bound, and when it is left to the memory map.

use vkguest::gcn::{self, PackOptions};

use crate::guest::*;

const DATA: u64 = 0x30_0000_0000;

/// A table of 16 buffers, of which the shader's index can reach those below `slots`.
fn with_table(slots: u32) -> Guest {
    let main = format!(
        "s_min_u32 s17, s16, {}
        s_lshl_b32 s17, s17, 4
        s_load_dwordx4 s[20:23], s[0:1], s17
        buffer_load_dword v1, v0, s[20:23], 0 idxen
        buffer_store_dword v1, v0, s[4:7], 0 idxen
        s_endpgm",
        slots - 1
    );
    let table: Vec<u32> = (0..16).flat_map(|slot| buffer(DATA + 256 * slot, 4, 64)).collect();
    Guest::new(&main).user(4, &buffer(0x10_0000, 4, 64)).region(TABLE, &table).region(DATA, &[0; 1024])
}

fn bound_slots(guest: &Guest) -> Vec<u64> {
    guest.layout().1.into_iter().filter_map(|address| Some(address.checked_sub(DATA)? / 256)).collect()
}

#[test]
fn only_a_short_table_of_like_buffers_is_bound() {
    assert_eq!(bound_slots(&with_table(3)), [0, 1, 2]);
    assert_eq!(bound_slots(&with_table(8)).len(), 8);
    assert!(bound_slots(&with_table(9)).is_empty());
    for (word, rubbish) in [(8, 0xdead_0000), (9, 0x30 | 8 << 16), (10, 0)] {
        let mut guest = with_table(3);
        *guest.word(TABLE, word) = rubbish;
        assert!(bound_slots(&guest).is_empty(), "word {word}");
    }
}

#[test]
fn a_table_that_the_gpu_writes_is_not() {
    let (guest, mut options) = (with_table(3), PackOptions::default());
    options.gpu_written.push(TABLE + 16..TABLE + 20);
    let packed = gcn::pack(&guest.shader(), &guest, &options).unwrap();
    assert!(packed.resources().len() < guest.pack().resources().len());
}

#[test]
fn the_payload_for_the_memory_map_serves_when_the_other_does_not() {
    let (like, mut unlike) = (with_table(3), with_table(3));
    *unlike.word(TABLE, 5) ^= 8 << 16;
    assert!(!unlike.is_current(&like.pack()));
    assert!(unlike.pack().is_current(&like.shader(), &like));
}
