//! A dispatch of 64 lanes, each with inputs and results of its own.

use crate::scene::{Outcome, Scene, Texture, VERTICES};

pub const LANES: usize = 64;

/// Starts `code` with each lane's eight `inputs` in `v[20:27]`. Its `put ROW` stores `v[40:43]` as a result.
///
/// The results take slot 0 of the scene's table.
pub fn scene(code: &str, inputs: &[[f32; 8]], rows: usize) -> Scene {
    let prelude = r"
        .macro put row
          v_mov_b32 v1, \row
          image_store v[40:43], v[0:1], s[24:31] dmask:15
        .endm
        s_load_dwordx8 s[24:31], s[0:1], 8
        s_load_dwordx4 s[8:11], s[0:1], 4
        buffer_load_dwordx4 v[20:23], v0, s[8:11], 0 idxen
        buffer_load_dwordx4 v[24:27], v0, s[8:11], 0 idxen offset:16
    ";
    let mut scene = Scene::compute(&format!("{prelude}{code}")).set("COMPUTE_NUM_THREAD_X", LANES as u32);
    scene.capture.memory.map(VERTICES, "inputs.bin", bytemuck::cast_slice(inputs).to_vec());
    scene.texture(Texture::flat([14, 4], LANES as u32, rows as u32), &vec![[0u32; 4]; LANES * rows])
}

/// What each lane put in `row`.
pub fn results<T: bytemuck::Pod>(outcome: &Outcome, row: usize) -> Vec<[T; 4]> {
    outcome.image(0, LANES * (row + 1)).split_off(LANES * row)
}
