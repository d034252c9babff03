//! The guest memory that a binding covers, so that each draw can check what is apart from what.

use std::ops::Range;

use super::descriptor::ImageDescriptor;

pub(super) fn meet(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// Whether any range of `a` meets any of `b`.
pub(super) fn any_meet(a: &[Range<u64>], b: &[Range<u64>]) -> bool {
    if a.len().min(b.len()) <= 1 {
        return a.iter().any(|a| b.iter().any(|b| meet(a, b)));
    }
    let sorted = joined(a.to_vec());
    b.iter().any(|b| sorted.get(sorted.partition_point(|a| a.end <= b.start)).is_some_and(|a| meet(a, b)))
}

/// Sorts ranges, and joins those that touch.
pub(super) fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

/// The texels that a T#'s view covers, were the image stored level by level with no tiling.
///
/// Host images are separate objects, so two views share texels only if they show one image. These ranges then meet
/// exactly when the views do, or span several levels.
pub(super) fn of_image(image: ImageDescriptor) -> Range<u64> {
    let Some(block) = image.texel_block().filter(|_| image.dim().is_some()) else { return 0..0 };
    let (extent, levels, layers) = (image.extent(), image.view_levels(), image.view_layers());
    let layer_bytes = |level: u32| {
        let [width, height, depth] = [extent.width, extent.height, extent.depth].map(|size| (size >> level).max(1));
        let blocks = u64::from(width.div_ceil(block.width) * height.div_ceil(block.height));
        blocks * u64::from(depth * block.bytes)
    };
    let start_of = |level: u32| image.address() + (0..level).map(layer_bytes).sum::<u64>() * u64::from(image.layers());
    let last = levels.end - 1;
    start_of(levels.start) + u64::from(layers.start) * layer_bytes(levels.start)
        ..start_of(last) + u64::from(layers.end) * layer_bytes(last)
}
