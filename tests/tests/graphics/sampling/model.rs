//! A sampler on the CPU, written from the formulas of Vulkan and of OpenGL's mirror-clamp modes.

use crate::scene::Texture;

pub const LINEAR: u32 = 2;

/// The fields of an S#.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sampler {
    pub clamps: [u32; 3],
    /// For magnifying and for minifying.
    pub is_linear: [bool; 2],
    pub z_filter: u32,
    pub mip_filter: u32,
    /// The bias, minimum and maximum.
    pub lod: [f64; 3],
    pub compare: u32,
    pub reduction: u32,
    pub border: u32,
    pub faces_apart: bool,
}

impl Sampler {
    pub fn words(self) -> [u32; 8] {
        let ([x, y, z], [mag, min]) = (self.clamps, self.is_linear.map(u32::from));
        let [bias, min_lod, max_lod] = self.lod.map(|levels| (levels * 256.0) as i32 as u32);
        let modes = x | y << 3 | z << 6 | self.compare << 12 | u32::from(self.faces_apart) << 28 | self.reduction << 29;
        let filters = bias & 0x3fff | mag << 20 | min << 22 | self.z_filter << 24 | self.mip_filter << 26;
        [modes, min_lod | max_lod << 12, filters, self.border << 30, 0, 0, 0, 0]
    }
}

/// An image with four channels.
pub struct Image {
    pub texture: Texture,
    pub texels: Vec<[f64; 4]>,
}

/// What an instruction gives the sampler.
#[derive(Clone, Copy, Debug)]
pub struct Lookup {
    /// A cube's run from 0 to 1, and its face is the layer.
    pub coordinates: [f64; 3],
    pub lod: f64,
    pub offset: [i32; 3],
    pub reference: Option<f64>,
}

pub fn axes(texture: Texture) -> usize {
    match texture.kind {
        8 | 12 => 1,
        10 => 3,
        _ => 2,
    }
}

/// The width, the height, and the slices or layers.
pub fn level_size(texture: Texture, level: u32) -> [u32; 3] {
    std::array::from_fn(
        |axis| if axis < axes(texture) { (texture.size[axis] >> level).max(1) } else { texture.size[axis] },
    )
}

pub fn texels_before(texture: Texture, level: u32) -> usize {
    (0..level).map(|level| level_size(texture, level).iter().product::<u32>() as usize).sum()
}

/// The texel that an index stands for, or `None` for the border.
fn wrapped(index: i32, size: i32, mode: u32, is_linear: bool) -> Option<i32> {
    let mirror = |index: i32| if index >= 0 { index } else { -1 - index };
    let once = if mode % 2 == 1 { mirror(index) } else { index };
    match mode {
        0 => Some(index.rem_euclid(size)),
        1 => Some(size - 1 - mirror(index.rem_euclid(2 * size) - size)),
        2 | 3 => Some(once.clamp(0, size - 1)),
        4 | 5 if !is_linear => Some(once.clamp(0, size - 1)),
        _ => (0..size).contains(&once).then_some(once),
    }
}

impl Image {
    fn lod(&self, sampler: Sampler, lookup: Lookup) -> f64 {
        (lookup.lod + sampler.lod[0]).clamp(sampler.lod[1], sampler.lod[2])
    }

    fn levels(&self, sampler: Sampler, lod: f64) -> Vec<(u32, f64)> {
        let level = lod.min(f64::from(self.texture.levels - 1));
        match sampler.mip_filter {
            0 => vec![(0, 1.0)],
            LINEAR => vec![(level as u32, 1.0 - level.fract()), (level.ceil() as u32, level.fract())],
            _ => vec![(level.round() as u32, 1.0)],
        }
    }

    /// The texels around the lookup's place with their weights, with x changing fastest.
    fn footprint(&self, sampler: Sampler, lookup: Lookup, level: u32, is_linear: [bool; 3]) -> Vec<([f64; 4], f64)> {
        let (size, axes) = (level_size(self.texture, level).map(u32::cast_signed), axes(self.texture));
        let along = |axis: usize| -> Vec<(Option<i32>, f64)> {
            if axis >= axes {
                let layer = if axis == 2 { lookup.coordinates[axes].round_ties_even() as i32 } else { 0 };
                return vec![(Some(layer.clamp(0, size[axis] - 1)), 1.0)];
            }
            let (mode, length) = (sampler.clamps[axis], f64::from(size[axis]));
            let at = lookup.coordinates[axis] * length + f64::from(lookup.offset[axis]);
            let at = match mode {
                4 => at.clamp(0.0, length),
                5 => at.clamp(-length, length),
                _ => at,
            };
            let texel = |at: f64| wrapped(at.floor() as i32, size[axis], mode, is_linear[axis]);
            let fraction = (at - 0.5).rem_euclid(1.0);
            if is_linear[axis] {
                vec![(texel(at - 0.5), 1.0 - fraction), (texel(at + 0.5), fraction)]
            } else {
                vec![(texel(at), 1.0)]
            }
        };
        let mut taps = Vec::new();
        for (z, z_weight) in along(2) {
            for (y, y_weight) in along(1) {
                for (x, x_weight) in along(0) {
                    let index = x.zip(y).zip(z).map(|((x, y), z)| (x + size[0] * (y + size[1] * z)) as usize);
                    let texel = index.map(|index| self.texels[texels_before(self.texture, level) + index]);
                    taps.push((self.result(sampler, lookup, texel), x_weight * y_weight * z_weight));
                }
            }
        }
        taps
    }

    /// DST_SEL here only ever permutes, so the border's colour comes out as it is.
    fn result(&self, sampler: Sampler, lookup: Lookup, texel: Option<[f64; 4]>) -> [f64; 4] {
        let border = [[0.0; 4], [0.0, 0.0, 0.0, 1.0], [1.0; 4]][sampler.border as usize];
        let swizzled = |texel: [f64; 4]| [0, 3, 6, 9].map(|low| texel[(self.texture.dst_sel >> low & 3) as usize]);
        let Some(reference) = lookup.reference else { return texel.map_or(border, swizzled) };
        let depth = texel.unwrap_or(border)[0];
        let (less, greater) = (reference < depth, reference > depth);
        let passes = [false, less, !less && !greater, !greater, greater, less || greater, !less, true];
        swizzled([f64::from(passes[sampler.compare as usize]), 0.0, 0.0, 1.0])
    }

    pub fn sample(&self, sampler: Sampler, lookup: Lookup) -> [f64; 4] {
        let lod = self.lod(sampler, lookup);
        let xy = sampler.is_linear[usize::from(lod > 0.0)];
        let is_linear = [xy, xy, if sampler.z_filter == 0 { xy } else { sampler.z_filter == LINEAR }];
        let on_level = |(level, share): (u32, f64)| {
            self.footprint(sampler, lookup, level, is_linear)
                .into_iter()
                .map(move |(texel, weight)| (texel, weight * share))
        };
        let taps: Vec<_> = self.levels(sampler, lod).into_iter().flat_map(on_level).filter(|tap| tap.1 > 0.0).collect();
        std::array::from_fn(|at| match sampler.reduction {
            1 => taps.iter().map(|tap| tap.0[at]).fold(f64::INFINITY, f64::min),
            2 => taps.iter().map(|tap| tap.0[at]).fold(f64::NEG_INFINITY, f64::max),
            _ => taps.iter().map(|tap| tap.0[at] * tap.1).sum(),
        })
    }

    /// Gathers from a flat image.
    pub fn gather(&self, sampler: Sampler, lookup: Lookup, component: usize) -> [f64; 4] {
        let nearest = Sampler { mip_filter: sampler.mip_filter.min(1), ..sampler };
        let level = self.levels(nearest, self.lod(sampler, lookup))[0].0;
        let taps = self.footprint(sampler, lookup, level, [true; 3]);
        [2, 3, 1, 0].map(|at| taps[at].0[component])
    }
}
