//! The words here are spelled out from the field tables of AMD's Sea Islands instruction set manual.

use ash::vk::{self, ComponentSwizzle as Swizzle};

use super::*;
use crate::{ImageDim, ResourceKind};

const SAMPLED: ResourceKind = ResourceKind::SampledImage { dim: ImageDim::D2, compare: false };
const COMPARED: ResourceKind = ResourceKind::SampledImage { dim: ImageDim::D2, compare: true };
const STORAGE: ResourceKind = ResourceKind::StorageImage { dim: ImageDim::D2 };

fn flat_image(data: u32, number: u32, dst_sel: u32) -> ImageDescriptor {
    ImageDescriptor([0x1234, data << 20 | number << 26, 0, 9 << 28 | dst_sel, 0, 0, 0, 0])
}

fn swizzles(mapping: vk::ComponentMapping) -> [Swizzle; 4] {
    [mapping.r, mapping.g, mapping.b, mapping.a]
}

#[test]
fn a_buffer_gives_its_range_and_format() {
    let buffer = BufferDescriptor([0x89ab_cdef, 24 << 16 | 0xf067, 10, 13 << 15 | 7 << 12 | 0o1654]);
    assert_eq!((buffer.address(), buffer.stride(), buffer.size()), (0x67_89ab_cdef, 24, 240));
    assert_eq!(buffer.vk_format(), Some(vk::Format::R32G32B32_SFLOAT));
    assert_eq!(swizzles(buffer.vk_components()), [Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::ONE]);
}

#[test]
fn a_view_covers_the_levels_and_layers_of_its_descriptor() {
    let words = [
        0x100,
        41 << 20 | 9 << 26,
        99 | 49 << 14,
        13 << 28 | 5 << 16 | 2 << 12 | 0o7654,
        7 | 127 << 13,
        3 | 6 << 13,
        0,
        0,
    ];
    let image = ImageDescriptor(words);
    assert_eq!((image.address(), image.pitch(), image.levels(), image.layers()), (0x10000, 128, 6, 8));
    assert_eq!(image.extent(), vk::Extent3D { width: 100, height: 50, depth: 1 });
    assert_eq!(image.texel_block(), Some(TexelBlock { bytes: 16, width: 4, height: 4 }));
    let view = image.vk_view(ResourceKind::SampledImage { dim: ImageDim::D2Array, compare: false }, None).unwrap();
    assert_eq!((view.view_type, view.format), (vk::ImageViewType::TYPE_2D_ARRAY, vk::Format::BC7_SRGB_BLOCK));
    let range = view.subresource_range;
    assert_eq!([range.base_mip_level, range.level_count, range.base_array_layer, range.layer_count], [2, 4, 3, 4]);
}

#[test]
fn the_kind_of_binding_decides_the_format() {
    assert_eq!(flat_image(10, 9, 0).vk_format(SAMPLED), Some(vk::Format::R8G8B8A8_SRGB));
    assert_eq!(flat_image(10, 9, 0).vk_format(STORAGE), Some(vk::Format::R8G8B8A8_UNORM));
    assert_eq!(flat_image(2, 0, 0).vk_format(COMPARED), Some(vk::Format::D16_UNORM));
    assert_eq!(flat_image(10, 0, 0).vk_format(COMPARED), None);
    assert_eq!(flat_image(7, 7, 0).vk_format(SAMPLED), None);
}

#[test]
fn packed_formats_keep_x_in_the_lowest_bits() {
    // Vulkan names the channels of a packed format from the highest bit down.
    for data in 16..=19 {
        let image = flat_image(data, 0, 0o7654);
        let name = format!("{:?}", image.vk_format(SAMPLED).unwrap());
        let lowest_first = name.split('_').next().unwrap().chars().rev().filter(char::is_ascii_alphabetic);
        for (channel, swizzle) in lowest_first.zip(swizzles(image.vk_components(SAMPLED))) {
            assert_eq!(channel.to_string(), format!("{swizzle:?}"), "{name}");
        }
    }
}

#[test]
fn a_sampler_gives_its_modes_and_limits() {
    let minus_one_and_a_half = 0x4000 - 384;
    let modes = 1 | 2 << 3 | 6 << 6 | 3 << 9 | 3 << 12;
    let sampler = SamplerDescriptor([modes, 128 | 768 << 12, minus_one_and_a_half | 3 << 22 | 2 << 26, 2 << 30]);
    let info = sampler.vk_sampler(true);
    use vk::SamplerAddressMode as Mode;
    let modes = [info.address_mode_u, info.address_mode_v, info.address_mode_w];
    assert_eq!(modes, [Mode::MIRRORED_REPEAT, Mode::CLAMP_TO_EDGE, Mode::CLAMP_TO_BORDER]);
    assert_eq!([info.mip_lod_bias, info.min_lod, info.max_lod, info.max_anisotropy], [-1.5, 0.5, 3.0, 8.0]);
    assert_eq!((info.mag_filter, info.min_filter), (vk::Filter::NEAREST, vk::Filter::LINEAR));
    assert_eq!(
        (info.compare_op, info.border_color),
        (vk::CompareOp::LESS_OR_EQUAL, vk::BorderColor::FLOAT_OPAQUE_WHITE)
    );
}
