//! The texture header, which describes textures, surfaces and texel buffers alike.

use std::ops::Range;

use ash::vk;

use super::format::{Arrangement, SNORM, UNORM};
use super::{field, lod_bias, set_field};
use crate::bind::ImageInfo;
use crate::maxwell::stored::{Class, Format};
use crate::{ImageDim, ResourceKind};

// The sources of a result's component. Green, blue and alpha follow red, and any other value gives 0.
pub const SOURCE_RED: u8 = 2;
pub const SOURCE_ONE_INT: u8 = 6;
pub const SOURCE_ONE_FLOAT: u8 = 7;
pub const IDENTITY: [u8; 4] = [2, 3, 4, 5];

/// A texture header: an entry of the pool at `SET_TEX_HEADER_POOL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextureHeader(pub [u32; 8]);

impl TextureHeader {
    fn field(self, position: u32, width: u32) -> u32 {
        field(&self.0, position, width)
    }

    fn is_buffer(self) -> bool {
        self.field(85, 3) == 0
    }

    /// Whether its texels lie in plain rows, rather than in the block-linear arrangement.
    pub fn is_pitch(self) -> bool {
        matches!(self.field(85, 3), 1 | 2)
    }

    /// The guest address of level 0 of its first layer.
    pub fn address(self) -> u64 {
        // The low bits of an aligned address hold other fields.
        let spare_bits = if self.is_buffer() { 0 } else { if self.is_pitch() { 5 } else { 9 } };
        u64::from(self.field(64, 16)) << 32 | u64::from(self.0[1] >> spare_bits << spare_bits)
    }

    /// The shape of the image, or `None` if the header describes none.
    pub fn dim(self) -> Option<ImageDim> {
        use ImageDim::*;
        let is_multisample = self.samples() != vk::SampleCountFlags::TYPE_1;
        Some(match (self.field(85, 3), self.field(151, 4)) {
            _ if self.format().components == 0 => return None,
            (0, _) => Buffer,
            (1 | 2, _) => D2,
            (5.., _) => return None,
            (_, 0) => D1,
            (_, 1 | 7) if is_multisample => D2Multisample,
            (_, 1 | 7) => D2,
            (_, 2) => D3,
            (_, 3) => Cube,
            (_, 4) => D1Array,
            (_, 5) if is_multisample => D2MultisampleArray,
            (_, 5) => D2Array,
            (_, 8) => CubeArray,
            _ => return None,
        })
    }

    /// The size of level 0, in texels.
    pub fn extent(self) -> vk::Extent3D {
        let high = if self.is_buffer() { self.field(96, 16) << 16 } else { 0 };
        let is_row = matches!(self.dim(), Some(ImageDim::Buffer | ImageDim::D1 | ImageDim::D1Array));
        vk::Extent3D {
            width: (high | self.field(128, 16)).saturating_add(1),
            height: if is_row { 1 } else { self.field(160, 16) + 1 },
            depth: if self.dim() == Some(ImageDim::D3) { self.field(176, 14) + 1 } else { 1 },
        }
    }

    /// The number of layers, of which a cube has six.
    pub fn layers(self) -> u32 {
        use ImageDim::*;
        match self.dim() {
            Some(D1Array | D2Array | D2MultisampleArray) => self.field(176, 14) + 1,
            Some(CubeArray) => 6 * (self.field(176, 14) + 1),
            Some(Cube) => 6,
            _ => 1,
        }
    }

    /// The number of levels of the whole image.
    pub fn levels(self) -> u32 {
        if self.is_buffer() || self.is_pitch() || self.samples() != vk::SampleCountFlags::TYPE_1 {
            return 1;
        }
        let extent = self.extent();
        self.field(124, 4).min(extent.width.max(extent.height).max(extent.depth).ilog2()) + 1
    }

    /// The levels that shaders see.
    pub fn view_levels(self) -> Range<u32> {
        let last = self.levels() - 1;
        let first = self.field(224, 4).min(last);
        first..self.field(228, 4).clamp(first, last) + 1
    }

    /// The samples in each texel.
    pub fn samples(self) -> vk::SampleCountFlags {
        vk::SampleCountFlags::from_raw(match self.field(232, 4) {
            _ if self.is_buffer() || self.is_pitch() => 1,
            1 | 5 => 2,
            2 | 8 | 9 => 4,
            3 | 4 | 10 | 11 => 8,
            6 => 16,
            _ => 1,
        })
    }

    pub(in crate::front::maxwell) fn format(self) -> Format {
        let number = match self.field(7, 3) as u8 {
            5 => SNORM,
            6 => UNORM,
            number => number,
        };
        Format { components: self.field(0, 7) as u8, number }
    }

    pub(in crate::front::maxwell) fn sources(self) -> [u8; 4] {
        [19, 22, 25, 28].map(|position| self.field(position, 3) as u8)
    }

    pub(in crate::front::maxwell) fn counts_texels(self) -> bool {
        !self.is_buffer() && self.field(191, 1) == 0
    }

    /// The bias and the least level that it adds to those of its sampler, in 256ths.
    pub(in crate::front::maxwell) fn lod_limits(self) -> (i32, u32) {
        if self.levels() == 1 {
            return (0, 0);
        }
        (lod_bias(&self.0, 198), self.field(236, 12).saturating_sub(self.view_levels().start << 8))
    }

    /// The same memory in another format, whose texels may have another size, and with no swizzle.
    pub(in crate::front::maxwell) fn shown_as(mut self, format: Format) -> Option<Self> {
        let (old, new) = (self.format().arrangement()?.bytes, format.arrangement()?.bytes);
        let width = |width: u32| u32::try_from(u64::from(width) * u64::from(old) / u64::from(new)).ok();
        let (whole, level) = (self.extent().width, self.view_levels().start);
        let last = width(whole)?.checked_sub(1).filter(|&last| self.is_buffer() || last < 1 << 16)?;
        // A smaller level must still be as many bytes wide.
        if ((last + 1) >> level).max(1) != width((whole >> level).max(1))? {
            return None;
        }
        set_field(&mut self.0, 128, 16, last);
        if self.is_buffer() {
            set_field(&mut self.0, 96, 16, last >> 16);
        }
        set_field(&mut self.0, 0, 7, format.components.into());
        for (component, source) in (0..).zip(IDENTITY) {
            set_field(&mut self.0, 7 + 3 * component, 3, format.number.into());
            set_field(&mut self.0, 19 + 3 * component, 3, source.into());
        }
        set_field(&mut self.0, 150, 1, 0);
        (self.view_levels().start == level).then_some(self)
    }

    /// The host's format, the aspect to view and its class. `compare` asks for a format of depth.
    pub(in crate::front::maxwell) fn host_format(
        self,
        compare: bool,
    ) -> Option<(vk::Format, vk::ImageAspectFlags, Class)> {
        let format = self.format();
        let arrangement = format.arrangement()?;
        let is_also_color = matches!(format.components, 0x0f | 0x1b);
        match format.depth().filter(|_| compare || !is_also_color) {
            _ if self.is_buffer() && (compare || arrangement.widths == [0; 4]) => None,
            Some(depth) => {
                let first = self.sources().into_iter().find(|source| IDENTITY.contains(source));
                if depth.stencil.is_some_and(|stencil| first == Some(SOURCE_RED + stencil)) {
                    return (!compare).then_some((depth.host, vk::ImageAspectFlags::STENCIL, Class::Uint));
                }
                Some((depth.host, vk::ImageAspectFlags::DEPTH, Class::Float))
            }
            None if compare => None,
            None => {
                let host = arrangement.family.format(format.number, self.field(150, 1) != 0)?;
                Some((host, vk::ImageAspectFlags::COLOR, format.class()))
            }
        }
    }

    fn swizzle(self, arrangement: Arrangement, aspect: vk::ImageAspectFlags) -> vk::ComponentMapping {
        let [r, g, b, a] = self.sources().map(|source| match source {
            SOURCE_ONE_INT | SOURCE_ONE_FLOAT => vk::ComponentSwizzle::ONE,
            ..SOURCE_RED => vk::ComponentSwizzle::ZERO,
            _ if aspect != vk::ImageAspectFlags::COLOR => vk::ComponentSwizzle::R,
            _ => arrangement.order[usize::from(source - SOURCE_RED)],
        });
        vk::ComponentMapping { r, g, b, a }
    }

    /// The guest memory that the image may take. Padding to whole blocks of GOBs, and the smaller levels, are included.
    pub(in crate::front::maxwell) fn footprint(self) -> Range<u64> {
        let Some(Arrangement { block, bytes, .. }) = self.format().arrangement() else { return 0..0 };
        let extent = self.extent();
        let row = u64::from(extent.width.div_ceil(block[0].into())) * u64::from(bytes);
        let rows = u64::from(extent.height.div_ceil(block[1].into()));
        let size = match (self.is_buffer(), self.is_pitch()) {
            (true, _) => row,
            (_, true) => u64::from(self.field(96, 16) << 5) * rows,
            _ => {
                let slice = row.next_multiple_of(64) * rows.next_multiple_of(8 << self.field(99, 3));
                let slices = extent.depth.next_multiple_of(1 << self.field(102, 3)) * self.layers();
                slice * u64::from(slices) * u64::from(self.samples().as_raw() * self.levels().min(2))
            }
        };
        self.address()..self.address() + size
    }

    pub(in crate::front::maxwell) fn image_info(self, kind: ResourceKind, level: Option<u32>) -> Option<ImageInfo> {
        use vk::ImageViewType as View;
        let (dim, compare, usage) = match kind {
            ResourceKind::SampledImage { dim, compare } => (dim, compare, vk::ImageUsageFlags::SAMPLED),
            ResourceKind::StorageImage { dim } => (dim, false, vk::ImageUsageFlags::STORAGE),
            _ => return None,
        };
        let (view_type, arrangement) = (self.dim().and(dim.view_type())?, self.format().arrangement()?);
        let (format, aspect_mask, _) = self.host_format(compare)?;
        let (image_type, flags, layer_count) = match view_type {
            View::TYPE_1D => (vk::ImageType::TYPE_1D, Default::default(), 1),
            View::TYPE_1D_ARRAY => (vk::ImageType::TYPE_1D, Default::default(), self.layers()),
            View::TYPE_2D => (vk::ImageType::TYPE_2D, Default::default(), 1),
            View::TYPE_3D => (vk::ImageType::TYPE_3D, Default::default(), 1),
            View::CUBE => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::CUBE_COMPATIBLE, 6),
            View::CUBE_ARRAY => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::CUBE_COMPATIBLE, self.layers() / 6 * 6),
            _ => (vk::ImageType::TYPE_2D, Default::default(), self.layers()),
        };
        let image = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(image_type)
            .format(format)
            .extent(self.extent())
            .mip_levels(self.levels())
            .array_layers(self.layers())
            .samples(self.samples())
            .usage(usage);
        let levels = level.map_or(self.view_levels(), |level| level..level.saturating_add(1));
        let (base_mip_level, level_count) = (levels.start, levels.len() as u32);
        let range =
            vk::ImageSubresourceRange { aspect_mask, base_mip_level, level_count, base_array_layer: 0, layer_count };
        // The shader swizzles the result of a comparison, and the texels of a surface.
        let is_swizzled = !compare && usage == vk::ImageUsageFlags::SAMPLED;
        let view = vk::ImageViewCreateInfo::default()
            .view_type(view_type)
            .format(format)
            .components(if is_swizzled { self.swizzle(arrangement, aspect_mask) } else { Default::default() })
            .subresource_range(range);
        let blocks = (self.field(96, 16) << 5) / u32::from(arrangement.bytes);
        let pitch = if self.is_pitch() { blocks * u32::from(arrangement.block[0]) } else { self.extent().width };
        Some(ImageInfo { address: self.address(), mip_address: None, pitch, image, view })
    }
}
