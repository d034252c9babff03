//! Random hull shaders that pass words among their control points, against a model of one wave in lockstep.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;

use crate::rig::{PATCHES, Patches, pass_all, seeds, uses_workspace, word_of};

/// The word `first + stride * (turned point % 8)`, where the point may be moved on by its running word.
#[derive(Clone, Copy)]
struct Address {
    first: u32,
    stride: i32,
    flip: u32,
    follows_data: bool,
}

impl Address {
    fn random(random: &mut Rng) -> Self {
        let stride = random.choice([0, 1, 1, 2, 4, 4, -1, 8]).unwrap();
        let first = if random.u8(..4) == 0 && stride == 4 { 0 } else { 256 + 8 * random.u32(1..4) + random.u32(..2) };
        Self { first, stride, flip: random.choice([0, 0, 0, 1, 3, 7]).unwrap(), follows_data: random.u8(..8) == 0 }
    }

    fn of(self, point: u32, word: u32) -> u32 {
        let turned = (point ^ self.flip).wrapping_add(if self.follows_data { word } else { 0 }) % 8;
        self.first.wrapping_add_signed(self.stride * turned as i32)
    }

    /// Leaves the byte address in v6.
    fn code(self, point: &str, word: &str) -> String {
        let Self { first, stride, flip, follows_data } = self;
        format!(
            "v_xor_b32 v6, {flip}, {point}\nv_add_i32 v6, vcc, {}, v6\nv_and_b32 v6, 7, v6
            v_mul_i32_i24 v6, {}, v6\nv_add_i32 v6, vcc, {}, v6\n",
            if follows_data { word } else { "0" },
            4 * stride,
            4 * first
        )
    }
}

#[derive(Clone, Copy)]
enum Condition {
    Below(u32),
    Is(u32),
    /// This bit of the running word is set.
    Bit(u32),
}

/// The points for which the condition holds make the accesses, each of which stores if its flag is set.
struct Run {
    condition: Condition,
    branches: bool,
    accesses: Vec<(Address, bool)>,
}

/// One patch while its HS runs.
#[derive(Clone)]
struct Model {
    lds: BTreeMap<u32, u32>,
    words: Vec<u32>,
}

impl Model {
    fn new(inputs: &[u32], points: u32) -> Self {
        let words = (0..points).map(|point| inputs[0].wrapping_add(point)).collect();
        Self { lds: (0..).step_by(4).zip(inputs.iter().copied()).collect(), words }
    }

    /// Gives `None` where the hardware's result is undefined.
    fn after(&self, run: &Run) -> Option<Self> {
        let mut next = self.clone();
        let holds = |&point: &u32| match run.condition {
            Condition::Below(limit) => point < limit,
            Condition::Is(only) => point == only,
            Condition::Bit(bit) => self.words[point as usize] >> bit & 1 != 0,
        };
        for &(address, stores) in &run.accesses {
            let mut stored = BTreeMap::new();
            for point in (0..self.words.len() as u32).filter(holds) {
                let word = &mut next.words[point as usize];
                let index = address.of(point, *word);
                if stores {
                    stored.insert(index, *word).is_none().then_some(())?;
                } else {
                    *word = word.rotate_right(3).wrapping_add(*next.lds.get(&index)?);
                }
            }
            next.lds.append(&mut stored);
        }
        Some(next)
    }
}

impl Run {
    fn random(random: &mut Rng, points: u32) -> Self {
        let condition = match random.u8(..5) {
            0 => Condition::Below(random.u32(1..=points)),
            1 => Condition::Is(random.u32(..points)),
            2 => Condition::Bit(random.u32(..8)),
            _ => Condition::Below(points),
        };
        let accesses = (0..random.usize(1..3)).map(|_| (Address::random(random), random.bool())).collect();
        Self { condition, branches: random.bool(), accesses }
    }

    fn code(&self) -> String {
        let mut code = match self.condition {
            Condition::Below(limit) => format!("v_cmpx_gt_u32 vcc, {limit}, v2\n"),
            Condition::Is(only) => format!("v_cmpx_eq_u32 vcc, {only}, v2\n"),
            Condition::Bit(bit) => format!("v_bfe_u32 v6, v4, {bit}, 1\nv_cmpx_ne_u32 vcc, 0, v6\n"),
        };
        code += if self.branches { "s_cbranch_execz 1f\n" } else { "" };
        for &(address, stores) in &self.accesses {
            let access = if stores { "ds_write_b32 v6, v4" } else { &mix("v4") };
            writeln!(code, "{}{access}", address.code("v2", "v4")).unwrap();
        }
        code + "1:\ns_mov_b64 exec, s[40:41]\n"
    }
}

/// Loads from v6, and adds that to a turned `word`.
fn mix(word: &str) -> String {
    format!("ds_read_b32 v6, v6\nv_alignbit_b32 {word}, {word}, {word}, 3\nv_add_i32 {word}, vcc, {word}, v6\n")
}

fn draw(random: &mut Rng) -> vkguest_tests::Capture {
    let points = [8, random.choice([1, 3, 4, 8, 8]).unwrap()];
    let inputs: Vec<u32> = (0..PATCHES * 8).map(word_of).collect();
    let mut models: Vec<Model> = inputs.chunks(8).map(|patch| Model::new(patch, points[1])).collect();
    let mut hs = String::from("v_mov_b32 v4, 0\nds_read_b32 v4, v4\nv_add_i32 v4, vcc, v4, v2\n");
    let mut runs = 0;
    while runs < 6 {
        let run = Run::random(random, points[1]);
        if let Some(next) = models.iter().map(|model| model.after(&run)).collect() {
            (models, hs, runs) = (next, hs + &run.code(), runs + 1);
        }
    }
    // The domain shader mixes each point's running word, and all that the HS has written in every patch.
    hs += "v_lshlrev_b32 v6, 2, v2\nds_write_b32 v6, v4 offset:2048";
    let mut read: Vec<u32> = models[0].lds.keys().copied().collect();
    read.retain(|index| *index >= 256 && models.iter().all(|model| model.lds.contains_key(index)));
    let mut ds =
        format!("v_min_u32 v5, {}, v4\nv_lshlrev_b32 v5, 2, v5\nds_read_b32 v5, v5 offset:2048\n", points[1] - 1);
    read.iter().for_each(|index| writeln!(ds, "v_mov_b32 v6, {}\n{}", 4 * index, mix("v5")).unwrap());

    let result = |patch: &[u32], step: u32| {
        let model = &models[inputs.chunks(8).position(|other| other == patch).unwrap()];
        let own = model.words[step.min(points[1] - 1) as usize];
        read.iter().fold(own, |word, index| word.rotate_right(3).wrapping_add(model.lds[index]))
    };
    Patches::new(points, &hs, &ds).expecting(result).capture
}

#[test]
fn random_exchanges_agree_with_a_wave_in_lockstep() {
    let captures: Vec<_> = seeds(12).map(|seed| (format!("seed-{seed}"), draw(&mut Rng::with_seed(seed)))).collect();
    let in_workspace = captures.iter().filter(|(_, capture)| uses_workspace(capture)).count();
    assert!((1..captures.len()).contains(&in_workspace), "one route has all the draws");
    pass_all(&captures);
}
