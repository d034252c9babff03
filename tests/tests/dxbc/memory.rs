//! Buffers, group-shared memory, atomics, counters and Shader Model 5.1's ranges.

use serde_json::json;

use crate::scene::{Translator, check_words, compute};

#[test]
fn raw_structured_and_typed_buffers_are_read_written_and_measured() {
    let mut scene = compute(
        "cs_5_0; dcl_resource_raw t0; dcl_resource_structured t1, 12; dcl_resource buffer t2, float
        dcl_uav_raw u0; dcl_uav_structured u1, 8; dcl_uav_typed buffer u2, uint
        dcl_input vThreadID.x; dcl_temps 2; dcl_thread_group 2, 1, 1
        ishl r1.x, vThreadID.x, l(4)
        ld_raw r0.xyz, r1.x, t0.wxyx; bufinfo r0.w, t0.xxxx; store_raw u0.xyzw, r1.x, r0.xyzw
        ld_structured r0.xy, vThreadID.x, l(4), t1.yxxx; store_structured u1.xy, vThreadID.x, l(0), r0.xyxx
        bufinfo r0.x, t1.xxxx; bufinfo r0.y, t2.xxxx; store_structured u1.xy, l(2), l(0), r0.xyxx
        ld r0.x, vThreadID.xxxx, t2.yyyy; ftou r0.x, r0.x
        ld_uav_typed r0.y, vThreadID.xxxx, u2.xxxx; iadd r0.x, r0.x, r0.y
        store_uav_typed u2.xyzw, vThreadID.xxxx, r0.xxxx; ret",
        [1, 1, 1],
    );
    scene.buffer("t0", &[1, 2, 3, 4, 5, 6, 7, 8]);
    scene.buffer("t1", &[10, 11, 12, 20, 21, 22, 30, 31, 32]);
    scene.typed_buffer("t2", "R32G32_SFLOAT", &[1f32, 2.0, 3.0, 4.0].map(f32::to_bits));
    let (raw, structured) = (scene.buffer("u0", &[0; 8]), scene.buffer("u1", &[0; 6]));
    let typed = scene.typed_buffer("u2", "R32_UINT", &[100, 200]);
    check_words(
        &scene,
        Translator::BOTH,
        &[(raw, &[4, 1, 2, 32, 8, 5, 6, 32]), (structured, &[12, 11, 22, 21, 3, 2]), (typed, &[102, 204])],
    );
}

#[test]
fn accesses_out_of_range_read_zero_and_write_nothing() {
    // The second index wraps around to 0 when it is multiplied by a stride.
    let mut scene = compute(
        "cs_5_0; dcl_constantbuffer dynamic_indexed cb0[1]; dcl_resource_raw t0; dcl_resource_structured t1, 16
        dcl_resource buffer t2, uint; dcl_uav_raw u0; dcl_uav_structured u1, 16; dcl_temps 2; dcl_thread_group 1, 1, 1
        mov r1.xyzw, cb0[0].xyzw
        ld_raw r0.xyzw, r1.z, t0.xyzw; store_raw u0.xyzw, l(0), r0.xyzw
        ld_structured r0.x, r1.x, l(0), t1.x; ld_structured r0.y, r1.y, l(0), t1.x
        mov r0.z, cb0[r1.x + 0].x; mov r0.w, cb0[r1.y + 0].x; store_raw u0.xyzw, l(16), r0.xyzw
        ld r0.x, r1.xxxx, t2.x; ld_raw_s r0.y, null, l(0), t0.x; mov r0.z, l(-1)
        store_raw u0.xyzw, l(32), r0.xyzw
        store_structured u1.x, r1.x, l(0), l(9); store_structured u1.x, r1.y, l(0), l(9)
        atomic_iadd u1, r1.yw, l(9); ret",
        [1, 1, 1],
    );
    scene.buffer("b0", &[1, 1 << 30, 8, 0]);
    scene.buffer("t0", &[1, 2, 3, 4]);
    scene.buffer("t1", &[5; 4]);
    scene.typed_buffer("t2", "R32_UINT", &[6]);
    let (raw, structured) = (scene.buffer("u0", &[7; 11]), scene.buffer("u1", &[8; 4]));
    check_words(&scene, Translator::LAYER, &[(raw, &[3, 4, 0, 0, 0, 0, 0, 0, 0, 1, u32::MAX]), (structured, &[8; 4])]);
}

#[test]
fn workgroups_share_memory_across_a_barrier() {
    let mut scene = compute(
        "cs_5_0; dcl_uav_structured u0, 12; dcl_input vThreadID.xy; dcl_input vThreadGroupID.x
        dcl_input vThreadIDInGroup.xy; dcl_input vThreadIDInGroupFlattened; dcl_temps 2
        dcl_tgsm_structured g0, 8, 32; dcl_tgsm_raw g1, 4; dcl_thread_group 8, 4, 1
        store_raw g1.x, l(0), l(0)
        mov r0.x, vThreadID.x; mov r0.y, vThreadIDInGroup.y
        store_structured g0.xy, vThreadIDInGroupFlattened, l(0), r0.xyxx
        sync_g_t
        atomic_iadd g1, l(0), vThreadIDInGroup.x
        sync_g; sync_uglobal_g_t
        xor r1.x, vThreadIDInGroupFlattened, l(31)
        ld_structured r0.xy, r1.x, l(0), g0.xyxx; ld_raw r0.z, l(0), g1.xxxx
        imad r1.x, vThreadGroupID.x, l(32), vThreadIDInGroupFlattened
        store_structured u0.xyz, r1.x, l(0), r0.xyzx; ret",
        [2, 1, 1],
    );
    let output = scene.buffer("u0", &[0; 192]);
    let expected: Vec<_> = (0..64).flat_map(|n| [n / 32 * 8 + 7 - n % 8, 3 - n % 32 / 8, 4 * 28]).collect();
    check_words(&scene, Translator::BOTH, &[(output, &expected)]);
}

#[test]
fn every_atomic_works_on_every_kind_of_memory() {
    const OLD: u32 = 0xffff_ff0c;
    let both = [("iadd", OLD + 10), ("and", 8), ("or", OLD | 2), ("xor", OLD ^ 10)];
    let both = [both, [("imin", OLD), ("imax", 10), ("umin", 10), ("umax", OLD)]].concat();
    let mut operations = Vec::new();
    for (name, new) in both {
        operations.push((format!("atomic_{name} PLACE, l(10)"), new, 0));
        operations.push((format!("imm_atomic_{name} r0.y, PLACE, l(10)"), new, OLD));
    }
    operations.push(("imm_atomic_exch r0.y, PLACE, l(10)".into(), 10, OLD));
    for (expected, new) in [(OLD, 10), (3, OLD)] {
        operations.push((format!("atomic_cmp_store PLACE, l({expected}), l(10)"), new, 0));
        operations.push((format!("imm_atomic_cmp_exch r0.y, PLACE, l({expected}), l(10)"), new, OLD));
    }
    let memories = [
        ("u1, l(4)", "store_raw u1.x, l(4), r1.x", "ld_raw r0.x, l(4), u1.xxxx"),
        ("u2, l(1, 4, 0, 0)", "store_structured u2.x, l(1), l(4), r1.x", "ld_structured r0.x, l(1), l(4), u2.xxxx"),
        (
            "u3, l(1, 1, 0, 0)",
            "store_uav_typed u3.xyzw, l(1, 1, 0, 0), r1.xxxx",
            "ld_uav_typed r0.x, l(1, 1, 0, 0), u3.xxxx",
        ),
        ("g0, l(4)", "store_raw g0.x, l(4), r1.x", "ld_raw r0.x, l(4), g0.xxxx"),
    ];
    let mut listing = format!(
        "cs_5_0; dcl_uav_raw u0; dcl_uav_raw u1; dcl_uav_structured glc u2, 8; dcl_uav_typed texture2d u3, uint
        dcl_temps 2; dcl_tgsm_raw g0, 8; dcl_thread_group 1, 1, 1; mov r1.x, l({OLD})\n"
    );
    let mut expected = Vec::new();
    for (place, store, load) in memories {
        for (operation, new, returned) in &operations {
            let (operation, offset) = (operation.replace("PLACE", place), 4 * expected.len());
            listing +=
                &format!("mov r0.y, l(0); {store}; {operation}; {load}; store_raw u0.xy, l({offset}), r0.xyxx\n");
            expected.extend([*new, *returned]);
        }
    }
    let mut scene = compute(&(listing + "ret"), [1, 1, 1]);
    let output = scene.buffer("u0", &vec![0; expected.len()]);
    scene.buffer("u1", &[0; 2]);
    scene.buffer("u2", &[0; 4]);
    scene.texture("u3", json!({"format": "R32_UINT", "width": 2, "height": 2}), &[0; 4]);
    check_words(&scene, Translator::BOTH, &[(output, &expected)]);
}

#[test]
fn counters_append_and_consume() {
    let mut scene = compute(
        "cs_5_0; dcl_uav_structured u0, 4; dcl_uav_structured u1, 4; dcl_temps 1; dcl_thread_group 4, 1, 1
        imm_atomic_consume r0.x, u0; ld_structured r0.y, r0.x, l(0), u0.xxxx; store_structured u0.x, r0.x, l(0), l(0)
        imm_atomic_alloc r0.x, u1; iadd r0.y, r0.x, l(50); store_structured u1.x, r0.x, l(0), r0.y; ret",
        [1, 1, 1],
    );
    let (source, left) = (scene.buffer("u0", &[1, 2, 3, 4, 5, 6]), scene.buffer("counter of u0", &[5]));
    let (sink, taken) = (scene.buffer("u1", &[0; 6]), scene.buffer("counter of u1", &[1]));
    let expected: [(_, &[u32]); 4] =
        [(source, &[1, 0, 0, 0, 0, 6]), (left, &[1]), (sink, &[0, 51, 52, 53, 54, 0]), (taken, &[5])];
    check_words(&scene, Translator::BOTH, &expected);
}

#[test]
fn ranges_in_spaces_are_indexed_by_each_thread() {
    let mut scene = compute(
        "cs_5_1; dcl_constantbuffer cb0[3][4], 2, 1; dcl_resource_raw t0[5][0xffffffff], 2
        dcl_resource texture2d t1[5][7], uint, 0; dcl_uav_structured u7[2][2], 12, 1
        dcl_input vThreadID.x; dcl_temps 2; dcl_thread_group 3, 1, 1
        and r1.x, vThreadID.x, l(1); mov r0.x, cb0[r1.x + 3][1].y
        mov r1.x, vThreadID.x; ld_raw r0.y, l(0), t0[r1.x + 5].x; ld r0.z, l(0, 0, 0, 0), t1[r1.x + 5].x
        store_structured u7[2].xyz, vThreadID.x, l(0), r0.xyz; ret",
        [1, 1, 1],
    );
    scene.set_unbounded_count(4);
    for n in 0..3 {
        scene.buffer(&format!("b{}, space1", 3 + n), &[0, 0, 0, 0, 0, 10 + n, 0, 0]);
        scene.buffer(&format!("t{}, space2", 5 + n), &[20 + n]);
        scene.texture(&format!("t{}", 5 + n), json!({"format": "R32_UINT", "width": 1}), &[30 + n]);
    }
    let output = scene.buffer("u2, space1", &[0; 9]);
    check_words(&scene, Translator::LAYER, &[(output, &[10, 20, 30, 11, 21, 31, 10, 22, 32])]);
}
