//! What the pixels of a quad can tell of one another: kills, and words that they pass through memory.

use fastrand::Rng;
use vkguest_tests::{Driver, Runner};

use crate::scene::{PASS_ON, Scene, each_pixel};

const SIDE: u32 = 8;

/// Runs a shader on a square in the corner of one triangle. A driver may cut a triangle that overhangs the target in
/// two, and then forms other quads along the cut.
fn in_a_corner(code: &str) -> Scene {
    let triangle = [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0)].map(|(x, y)| [[x, y, 0.5, 1.0], [0.0; 4]]);
    Scene::draw(
        2 * SIDE,
        &triangle,
        PASS_ON,
        &format!("v_and_b32 v30, 0x80008, v23\nv_cmpx_eq_u32 vcc, 0, v30\n{code}"),
    )
}

/// The whole target, given the square.
fn target(square: &[[f32; 4]]) -> Vec<[f32; 4]> {
    each_pixel(2 * SIDE, |x, y| if x.max(y) < SIDE { square[(y * SIDE + x) as usize] } else { [0.0; 4] })
}

/// Leaves the pixel's number in v30, and four times that in v31.
const NUMBER: &str = "
    v_and_b32 v30, 7, v23
    v_lshrrev_b32 v31, 16, v23
    v_mad_u32_u24 v30, v31, 8, v30
    v_lshlrev_b32 v31, 2, v30";

const SHOW: &str = "
    v_lshrrev_b32 v30, 16, v30
    v_cvt_f32_u32 v30, v30
    exp mrt0 v30, v30, v30, v30 done vm";

/// What a shader does besides killing pixels twice, and reading its neighbour after each time.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Twist {
    /// The wave ends as soon as all of it is dead.
    Exits,
    StaysOn,
    /// It exits, and the pixels then go round a loop as often as each likes.
    Loops,
    /// The killed pixels are shown after all, so it matters which quads were switched off.
    Revives,
    /// The killed pixels of the quads that are still on write to memory.
    Stores,
}

/// The shader, its colours, and the pixels that store.
fn killing(twist: Twist, random: &mut Rng) -> (String, Vec<[f32; 4]>, Vec<u32>) {
    let mut code = format!("s_mov_b64 s[20:21], exec\ns_mov_b64 s[22:23], exec\ns_wqm_b64 exec, exec{NUMBER}\n");
    let (mut words, mut alive) = (each_pixel(SIDE, |x, y| y * SIDE + x), each_pixel(SIDE, |_, _| true));
    let mut on = alive.clone();
    let update = |words: &[u32], on: &[bool], new: &dyn Fn(usize) -> u32| -> Vec<u32> {
        (0..words.len()).map(|at| if on[at] { new(at) } else { words[at] }).collect()
    };
    for _ in 0..2 {
        let factor = random.u32(..) | 1;
        let exit = if matches!(twist, Twist::Exits | Twist::Loops) { "s_cbranch_scc0 dead" } else { "" };
        code += &format!(
            "s_mov_b32 s24, {factor:#x}\nv_mul_lo_u32 v30, v30, s24\nv_cmp_gt_i32 vcc, 0, v30
            s_andn2_b64 s[20:21], s[20:21], vcc\n{exit}\ns_and_b64 exec, exec, s[20:21]\ns_wqm_b64 exec, exec
            ds_swizzle_b32 v32, v30 offset:0x80b1\ns_waitcnt 0\nv_xor_b32 v30, v32, v30\nv_add_i32 v30, vcc, v31, v30\n"
        );
        words = update(&words, &on, &|at| words[at].wrapping_mul(factor));
        alive = (0..words.len()).map(|at| alive[at] && words[at] >> 31 == 0).collect();
        on = (0..words.len()).map(|at| [0, 1, 8, 9].iter().any(|other| alive[at ^ other])).collect();
        words = update(&words, &on, &|at| (words[at] ^ words[at ^ 1]).wrapping_add(4 * at as u32));
    }
    match twist {
        Twist::Loops => {
            code += "s_mov_b64 exec, s[20:21]\nv_lshrrev_b32 v32, 30, v30\nagain: v_add_i32 v30, vcc, 0x10000, v30
                v_add_i32 v32, vcc, -1, v32\ns_and_b64 exec, exec, vcc\ns_cbranch_execnz again\n";
            words = update(&words, &alive, &|at| words[at].wrapping_add((1 + (words[at] >> 30)) << 16));
        }
        Twist::Revives => {
            code += "s_mov_b64 s[20:21], s[22:23]\n";
            alive.fill(true);
        }
        Twist::Stores => {
            code += "s_and_b64 exec, exec, s[22:23]\nset 32, 1\nbuffer_store_dword v32, v31, s[4:7], 0 offen\n"
        }
        Twist::Exits | Twist::StaysOn => {}
    }
    code += &format!(
        "s_mov_b64 exec, s[20:21]{SHOW}\ns_endpgm\ndead: s_mov_b64 exec, 0\nexp null off, off, off, off done vm"
    );
    let colours = words.iter().zip(alive).map(|(word, alive)| [if alive { (word >> 16) as f32 } else { 0.0 }; 4]);
    (code, colours.collect(), on.into_iter().map(u32::from).collect())
}

#[test]
fn kills_become_demotes_only_where_no_pixel_can_tell() {
    let random = &mut Rng::with_seed(1);
    for twist in [Twist::Exits, Twist::StaysOn, Twist::Loops, Twist::Revives] {
        let (code, colours, _) = killing(twist, random);
        let capture = in_a_corner(&code).expecting(&target(&colours));
        for (driver, without) in [(Driver::Lavapipe26, ""), (Driver::Lavapipe(8), "shaderDemoteToHelperInvocation")] {
            let runner = Runner::on(driver).setting("VKGUEST_DISABLE_FEATURES", without);
            let log = runner.setting("VKGUEST_LOG", "debug").pass(&capture).log;
            assert!(!log.contains("partial-wave"), "{twist:?}: {log}");
        }
    }
    let (code, colours, stores) = killing(Twist::Stores, random);
    let outcome = in_a_corner(&code).run();
    assert_eq!((outcome.colors(), outcome.kept(stores.len())), (target(&colours), stores));
}

#[test]
fn kills_under_an_if_need_no_wave() {
    let random = &mut Rng::with_seed(2);
    let mut code = format!("s_mov_b64 s[20:21], exec{NUMBER}\n");
    let mut words = each_pixel(SIDE, |x, y| Some(y * SIDE + x));
    for turn in 0..3 {
        let factor = random.u32(..) | 1;
        // As LLVM compiles `if (bit 8 is clear && negative) discard`.
        code += &format!(
            "s_mov_b32 s24, {factor:#x}\nv_mul_lo_u32 v30, v30, s24\nv_and_b32 v32, 0x100, v30\nv_cmp_eq_u32 vcc, 0, v32
            s_and_saveexec_b64 s[22:23], vcc\ns_xor_b64 s[22:23], exec, s[22:23]\ns_cbranch_execz join{turn}
            v_cmp_le_i32 vcc, 0, v30\ns_xor_b64 s[24:25], vcc, exec\ns_andn2_b64 s[20:21], s[20:21], s[24:25]
            s_cbranch_scc0 dead\ns_and_b64 exec, exec, s[20:21]\njoin{turn}: s_or_b64 exec, exec, s[22:23]\n"
        );
        for word in &mut words {
            *word = word.map(|word| word.wrapping_mul(factor)).filter(|word| word & 0x8000_0100 != 0x8000_0000);
        }
    }
    code += &format!("{SHOW}\ns_endpgm\ndead: s_mov_b64 exec, 0\nexp null off, off, off, off done vm");
    let colours: Vec<_> = words.iter().map(|word| [word.map_or(0.0, |word| (word >> 16) as f32); 4]).collect();
    let capture = Scene::pixels(SIDE, &code).expecting(&colours);
    let log = Runner::on(Driver::Lavapipe26).setting("VKGUEST_LOG", "debug").pass(&capture).log;
    assert!(log.contains("per-lane") && !log.contains("-wave"), "{log}");
}

#[test]
fn a_branch_that_one_pixel_takes_shows_in_all_its_quad() {
    let code = format!(
        "{NUMBER}
        s_mov_b32 s24, 0x10000
        v_and_b32 v32, 9, v30
        v_cmp_eq_u32 vcc, 0, v32
        s_cbranch_vccz show
        s_mov_b32 s24, 0x20000
        show: v_mov_b32 v30, s24{SHOW}"
    );
    assert_eq!(in_a_corner(&code).run().colors(), target(&each_pixel(SIDE, |_, _| [2.0; 4])));
}

#[test]
fn what_a_waterfall_leaves_in_a_register_is_of_the_last_turn() {
    let code = format!(
        "{NUMBER}
        s_mov_b64 s[20:21], exec
        v_and_b32 v32, 1, v30
        again: v_readfirstlane_b32 s24, v32
        v_cmp_eq_u32 vcc, s24, v32
        s_and_saveexec_b64 s[22:23], vcc
        s_xor_b64 exec, exec, s[22:23]
        s_cbranch_execnz again
        s_mov_b64 exec, s[20:21]
        v_lshl_b32 v30, s24, 16{SHOW}"
    );
    assert_eq!(in_a_corner(&code).run().colors(), target(&each_pixel(SIDE, |_, _| [1.0; 4])));
}

#[test]
fn a_pixel_reads_what_its_neighbour_has_stored_and_not_what_it_stores_next() {
    let code = format!(
        "{NUMBER}
        v_lshlrev_b32 v32, 16, v30
        buffer_store_dword v32, v31, s[4:7], 0 offen glc
        v_xor_b32 v33, 36, v31
        buffer_load_dword v30, v33, s[4:7], 0 offen glc
        s_waitcnt 0
        buffer_store_dword v31, v31, s[4:7], 0 offen glc{SHOW}"
    );
    let capture = in_a_corner(&code).expecting(&target(&each_pixel(SIDE, |x, y| [((y * SIDE + x) ^ 9) as f32; 4])));
    for driver in [Driver::Lavapipe(8), Driver::Lavapipe26] {
        let log = Runner::on(driver).setting("VKGUEST_LOG", "debug").pass(&capture).log;
        assert!(log.contains("barriers order"), "{log}");
    }
}
