//! Generated data for buffers and textures.

use std::f32::consts::TAU;

use fastrand::Rng;
use serde::Deserialize;

use crate::gpu::ImageShape;

/// Random values for a buffer.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Fill {
    /// Any bits.
    U32,
    /// Floats from 0 up to 1.
    F32,
    F64,
    /// Matrices of 4 by 4 floats that are near the identity, so that what they transform stays in view.
    Mat4,
}

impl Fill {
    pub fn words(self, count: usize, random: &mut Rng) -> Vec<u8> {
        let mut bytes = vec![0; 4 * count];
        match self {
            Self::U32 => random.fill(&mut bytes),
            Self::F32 => bytes.as_chunks_mut().0.fill_with(|| random.f32().to_le_bytes()),
            Self::F64 => bytes.as_chunks_mut().0.fill_with(|| random.f64().to_le_bytes()),
            Self::Mat4 => {
                for (index, word) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
                    let identity = f32::from(index / 4 % 4 == index % 4);
                    *word = (identity + 0.1 * (random.f32() - 0.5)).to_le_bytes();
                }
            }
        }
        bytes
    }
}

/// Texels of four bytes, in which each channel is a wave across plus a wave down.
///
/// A smooth picture keeps the last bits of a coordinate from showing in a result. The waves are lower in each level
/// than in the one before, so that a wrong level does show.
pub(super) fn smooth_texels(shape: &ImageShape, random: &mut Rng) -> Vec<u8> {
    let mut waves = || [(); 4].map(|()| (f32::from(random.u8(1..=3)), random.f32()));
    let (across, down) = (waves(), waves());
    let mut texels = Vec::new();
    for level in 0..shape.levels {
        let (side, height) = (shape.level_extent(level).width, 56.0 / (1.0 + 0.2 * level as f32));
        let halves = |waves: [(f32, f32); 4]| {
            let half = |at: f32| waves.map(|(turns, phase)| (64.0 + height * (TAU * (turns * at + phase)).sin()) as u8);
            Vec::from_iter((0..side).map(|texel| u32::from_le_bytes(half((texel as f32 + 0.5) / side as f32))))
        };
        let columns = halves(across);
        // Each half is below 128, so the sum of two words carries from no channel into the next.
        texels.extend(halves(down).iter().flat_map(|row| columns.iter().map(move |column| row + column)));
    }
    bytemuck::cast_slice(&texels).to_vec()
}
