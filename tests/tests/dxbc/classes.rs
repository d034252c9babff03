//! Class linkage. The listings have the shape that Microsoft's compiler gives to interfaces.

use serde_json::{Value, json};
use vkguest::ErrorKind;
use vkguest::d3d::{self, ClassInstance, PackOptions};

use crate::assemble::{bytes, container, parts};
use crate::scene::{Scene, words};

/// Slots 0 to 2 are an array that each thread picks from, and slot 3 stands alone. `Scale` multiplies by its member.
/// `Lookup` adds what its texture and its structured buffer hold, three times over.
const LISTING: &str = "cs_5_0; dcl_uav_structured u0, 4; dcl_input vThreadID.x; dcl_temps 4; dcl_thread_group 3, 1, 1
    dcl_function_body 0; dcl_function_body 1; dcl_function_body 2; dcl_function_body 3
    dcl_function_table 0, 1, 0; dcl_function_table 1, 1, 1; dcl_function_table 2, 1, 2; dcl_function_table 3, 1, 3
    dcl_interface 0, 1, 0x30002, 0, 1; dcl_interface 3, 1, 0x10002, 2, 3
    mov r0.x, l(7); mov r0.z, vThreadID.x
    fcall 0, fp0[r0.z + 0]
    mov r3.x, l(0)
    loop; uge r3.y, r3.x, l(2); breakc_nz r3.y; fcall 0, fp3[0]; iadd r3.x, r3.x, l(1); endloop
    store_structured u0.x, vThreadID.x, l(0), r0.x; ret
    label fb0
      if_z r0.x; mov r0.z, l(9); ret; else; mov r0.w, this[r0.z + 0].y; mov r0.z, this[r0.z + 0].x; endif
      imul null, r0.x, r0.x, cb[r0.z + 0][r0.w + 1].y; ret
    label fb1
      mov r1.xy, this[r0.z + 0].zw; mov r1.z, l(3)
      loop
        breakc_z r1.z; iadd r1.z, r1.z, l(-1)
        sample_l_indexable(3,0,5) r2.x, l(0.5), t[r1.x + 0].x, s[r1.y + 0], l(0); ftou r2.x, r2.x
        ld_structured_indexable(12,8,6) r2.y, l(1), l(4), t[r1.x + 1].x
        iadd r0.x, r0.x, r2.x; iadd r0.x, r0.x, r2.y
      endloop; ret
    label fb2
      mov r1.xy, this[3].xy; imul null, r0.x, r0.x, cb[r1.x + 0][r1.y + 1].y; ret
    label fb3
      ineg r0.x, r0.x; ret";

/// The `IFCE` part: the two classes, and an array `scales` of instances from vector 4 of `b2` on.
fn with_classes(listing: &str) -> Vec<u8> {
    let header = [1, 2, 2, 4, 0, 68, 36, 0, 0];
    let slots = [3, 2, 108, 112, 1, 2, 108, 120];
    let classes = [128, 2 << 16, 0, 136, 0, 2 | 1 << 16];
    let instance = [144, 2 << 16, 2 | 4 << 16, u32::MAX];
    let classes_and_tables = [1 << 16, 0, 1, 2, 3];
    let records = bytes(&[&header[..], &slots, &classes, &instance, &classes_and_tables].concat());
    let mut parts = parts(listing);
    parts.push((b"IFCE", [&records[..], b"Scale\0\0\0Lookup\0\0scales\0\0"].concat()));
    container(&parts)
}

fn run(instances: Value) -> Vec<u32> {
    let mut scene = Scene::compute(with_classes(LISTING), [1; 3]);
    scene.options("cs").class_instances = serde_json::from_value(instances).unwrap();
    scene.buffer("b2", &Vec::from_iter(0..32));
    scene.buffer("b5", &Vec::from_iter(100..108));
    scene.texture("t6", json!({"format": "R32_SFLOAT", "width": 1}), &words([1000.0]));
    scene.buffer("t7", &[1, 2, 3, 40]);
    scene.sampler("s3", json!({}));
    let output = scene.buffer("u0", &[0; 3]);
    scene.run().words(output)
}

#[test]
fn each_slot_calls_its_own_instance_with_its_own_members() {
    let lookup = json!({"class": "Lookup", "first_texture": 6, "first_sampler": 3});
    let (second, created) = (json!({"name": "scales", "index": 1}), json!({"class": "Scale", "constant_buffer": 5}));
    // A member is word 5 of its instance, and the second of `scales` starts at word 24.
    let expected = [7 * 29, 7 + 3 * 1040, 7 * 105].map(|result| result * 21 * 21);
    assert_eq!(run(json!([second, lookup, created, {"name": "scales"}])), expected);
    assert_eq!(run(json!([created, {}, second, {"class": "Lookup"}])), [7 * 105, 7, 7 * 29]);
}

#[test]
fn only_the_registers_of_the_instances_are_bound() {
    let (container, mut options) = (with_classes(LISTING), PackOptions::default());
    assert_eq!(d3d::reflect(&container).unwrap().interface_slots, 4);
    let instances = [ClassInstance::declared(&container, "scales", 0).unwrap(); 4];
    options.class_instances = &instances;
    let packed = d3d::pack(&container, &options).unwrap();
    assert_eq!(Vec::from_iter(packed.registers().iter().map(ToString::to_string)), ["b2", "u0"]);
}

#[test]
fn what_cannot_be_linked_is_named() {
    let of_class = |class, first_texture| ClassInstance { class, first_texture, ..Default::default() };
    let (scales, overlapping) = ([of_class("Scale", 0); 4], [0, 1, 0, 0].map(|first| of_class("Lookup", first)));
    let (drifting, endless) = (
        LISTING.replace("iadd r0.x, r0.x, r2.y", "iadd r1.x, r1.x, l(2)"),
        LISTING.replace("mov r1.xy, this[3].xy", "fcall 0, fp3[0]"),
    );
    for (listing, instances, kind, message) in [
        (LISTING, &scales[1..], ErrorKind::Invalid, "4 interface slots, and 3"),
        (LISTING, &[of_class("Spot", 0); 4], ErrorKind::Invalid, "no class Spot fits interface slot 0"),
        (LISTING, &overlapping, ErrorKind::Invalid, "two kinds of resource in t1"),
        (&drifting, &[of_class("Lookup", 0); 4], ErrorKind::Unsupported, "does not follow from one instance"),
        (&endless, &scales, ErrorKind::TooLarge, "32 calls"),
    ] {
        let mut options = PackOptions::default();
        options.class_instances = instances;
        let error = d3d::pack(&with_classes(listing), &options).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(message), "{error:?}");
    }
}

#[test]
fn a_damaged_container_gives_an_error_or_a_payload() {
    let (whole, mut random) = (with_classes(LISTING), fastrand::Rng::with_seed(17));
    let instances = ["Scale", "Lookup", "Scale", "Scale"].map(|class| ClassInstance { class, ..Default::default() });
    let mut options = PackOptions::default();
    options.class_instances = &instances;
    let mut pack_damaged = || {
        let mut container = whole.clone();
        container[random.usize(32..whole.len())] ^= 1 << random.u8(0..8);
        let _ = ClassInstance::declared(&container, "scales", u32::MAX);
        d3d::pack(&container, &options).inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}"))
    };
    let packed = (0..2000).filter(|_| pack_damaged().is_ok()).count();
    assert!((1..2000).contains(&packed), "{packed}");
}
