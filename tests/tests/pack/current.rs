//! One payload serves while addresses, sizes and constants change, and no longer.

use vkguest::ResourceKind;
use vkguest::gcn::{Bindings, Descriptor, Packed};

use crate::guest::*;

const FETCH: u64 = 0x34_0000_3000;

/// Calls a fetch shader at s[2:3], which loads through the table's first V#, and stores through its second.
fn with_fetch_shader() -> Guest {
    let main = "s_swappc_b64 s[2:3], s[2:3]
        s_load_dword s4, s[0:1], 8
        v_add_f32 v1, s4, v1
        buffer_store_dword v1, v0, s[12:15], 0 offen
        s_endpgm";
    let fetch = "s_load_dwordx8 s[8:15], s[0:1], 0
        buffer_load_format_x v1, v0, s[8:11], 0 idxen
        s_setpc_b64 s[2:3]";
    let table = [&buffer(0x10_0000, 4, 64)[..], &buffer(0x20_0104, 0, 250), &[0xc0ffee]].concat();
    Guest::new(main).user(2, &halves(FETCH)).region(FETCH, &assemble(fetch)).region(TABLE, &table)
}

#[test]
fn moving_everything_and_changing_constants_keeps_the_payload() {
    let mut guest = with_fetch_shader();
    let packed = guest.pack();
    let table = [&buffer(0x77_0000_0010, 4, 9)[..], &buffer(0x88_0000_0008, 0, 4), &[7]].concat();
    guest.relocate(CODE, 0xff_ffff_fffc);
    guest.relocate(FETCH, 0x400);
    guest.address = 0xff_ffff_fffc;
    let guest = guest.user(0, &halves(0x9000)).user(2, &halves(0x400)).user(9, &[5]).region(0x9000, &table);
    assert!(guest.is_current(&packed));
    assert_eq!(guest.bind(&packed).descriptors, guest.bind(&guest.pack()).descriptors);
    assert!(guest.bind(&packed).draw_data.contains(&7));
}

#[test]
fn a_change_that_shapes_the_code_is_noticed() {
    type Change = fn(&mut Guest);
    let changes: [(&str, Change); 7] = [
        ("the shader", |guest| *guest.word(CODE, 2) ^= 1),
        ("the fetch shader", |guest| *guest.word(FETCH, 1) ^= 4),
        ("a stride", |guest| *guest.word(TABLE, 1) ^= 8 << 16),
        ("a format", |guest| *guest.word(TABLE, 3) ^= 1 << 15),
        ("a register", |guest| guest.registers.set("COMPUTE_NUM_THREAD_X", 32).unwrap()),
        ("the fetch shader's pointer", |guest| guest.user_data[2] += 4),
        ("the shader's address", |guest| guest.address += 4),
    ];
    let packed = with_fetch_shader().pack();
    for (what, change) in changes {
        let mut guest = with_fetch_shader();
        change(&mut guest);
        assert!(!guest.is_current(&packed), "{what}");
    }
}

#[test]
fn a_change_that_does_not_is_not() {
    let mut guest = with_fetch_shader();
    let packed = guest.pack();
    *guest.word(TABLE, 7) ^= 1 << 15;
    guest.regions.get_mut(&CODE).unwrap().push(0xdead_beef);
    guest.registers.set("SPI_SHADER_COL_FORMAT", 4).unwrap();
    assert!(guest.is_current(&packed));
}

#[test]
fn dependencies_are_the_code_and_the_descriptors_but_not_the_constants() {
    assert_eq!(with_fetch_shader().pack().dependencies(), [CODE..CODE + 24, FETCH..FETCH + 16, TABLE..TABLE + 32]);
}

#[test]
fn a_range_starts_aligned_and_covers_its_descriptor() {
    let mut guest = with_fetch_shader();
    let (packed, mut bindings) = (guest.pack(), Bindings::default());
    let mut output_range = |guest: &Guest, alignment| {
        packed.bind_into(&guest.shader(), guest, alignment, &mut bindings).unwrap();
        let [_, _, Descriptor::Buffer { address, size, .. }] = bindings.descriptors[..] else { panic!("{bindings:?}") };
        (address, size)
    };
    assert_eq!(output_range(&guest, 256), (0x20_0100, 256));
    assert_eq!(output_range(&guest, 1), (0x20_0104, 252));
    *guest.word(TABLE, 6) = 0;
    assert_eq!(output_range(&guest, 256).1, 0);
    assert!(packed.bind(&guest.shader(), &guest, 48).is_err());
}

#[test]
fn a_table_that_grows_makes_a_new_payload() {
    let source = "s_lshl_b32 s2, s16, 5
        s_load_dwordx8 s[4:11], s[0:1], s2
        image_load v[4:7], v[0:3], s[4:11] dmask:0xf unorm
        s_endpgm";
    let guest = Guest::new(source).region(TABLE, &[image(0x100), image(0x200), [0; 8]].concat());
    let packed = guest.pack();
    let guest = guest.region(TABLE, &[image(0x500), image(0x600)].concat());
    assert!(guest.is_current(&packed));
    assert!(!guest.region(TABLE, &[image(0x100), image(0x200), image(0x300)].concat()).is_current(&packed));
}

#[test]
fn a_payload_for_aligned_buffers_is_current_only_while_they_are() {
    let store = "buffer_store_dwordx4 v[4:7], v0, s[0:3], 0 offen\n s_endpgm";
    let at = |address, bytes| Guest::new(store).user(0, &buffer(address, 0, bytes));
    let mut options = vkguest::gcn::PackOptions::default();
    options.buffer_alignment = Some(64);
    let pack = |guest: Guest| vkguest::gcn::pack(&guest.shader(), &guest, &options).unwrap();
    let aligned = pack(at(0x1040, 48));
    for (address, bytes, current) in [(0x20c0, 16, true), (0x1020, 48, false), (0x1040, 40, false), (0x1040, 0, false)]
    {
        let guest = at(address, bytes);
        assert_eq!(aligned.is_current(&guest.shader(), &guest), current, "{bytes} bytes at {address:#x}");
    }
    assert_eq!(pack(at(0x1020, 48)).payload(), at(0x1040, 48).pack().payload());
    let guest = at(0x1040, 48);
    assert!(aligned.bind(&guest.shader(), &guest, 128).unwrap_err().to_string().contains("64"));
}

#[test]
fn constants_in_a_ring_buffer_are_uniform_and_need_few_payloads() {
    let source = "s_buffer_load_dwordx4 s[20:23], s[4:7], 4
        s_buffer_load_dword s24, s[8:11], 1
        s_buffer_load_dword s25, s[12:15], 0
        s_endpgm";
    let (code, mut versions) = (assemble(source), Vec::new());
    let mut random = fastrand::Rng::with_seed(1);
    for draw in 0..500 {
        let mut next = || buffer(0x1000 + u64::from(draw != 0) * 16 * random.u64(..4096), 16, random.u32(2..9));
        let guest = Guest::with_code(code.clone()).user(4, &[next(), next(), next()].concat());
        if !versions.iter().any(|packed| Packed::is_current(packed, &guest.shader(), &guest)) {
            versions.push(guest.pack());
        }
    }
    assert_eq!(versions.len(), 2);
    assert!(
        versions.iter().all(|packed| packed.resources()[1..].iter().all(|it| it.kind == ResourceKind::UniformBuffer))
    );
    let too_short = Guest::new(source).user(4, &[buffer(0x1000, 16, 1); 3].concat());
    assert!(!too_short.is_current(&versions[1]) && too_short.pack().resources()[1].kind == ResourceKind::StorageBuffer);
}
