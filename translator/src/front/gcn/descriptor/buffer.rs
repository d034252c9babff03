//! The buffer descriptor.

use ash::vk;

use super::{ADDRESS_MASK, Format, TexelBlock, bit, bits, dst_sel};

/// A V#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferDescriptor(pub [u32; 4]);

impl BufferDescriptor {
    /// The guest address of the first byte.
    pub fn address(self) -> u64 {
        (u64::from(self.0[1]) << 32 | u64::from(self.0[0])) & ADDRESS_MASK
    }

    /// The bytes from one record to the next; 0 in a raw buffer.
    pub fn stride(self) -> u32 {
        bits(self.0[1], 16, 14)
    }

    /// The number of records, or of bytes if the stride is 0.
    pub fn num_records(self) -> u32 {
        self.0[2]
    }

    /// The bytes that the records span.
    pub fn size(self) -> u64 {
        u64::from(self.num_records()) * u64::from(self.stride().max(1))
    }

    /// The format of an element, if Vulkan has it.
    pub fn vk_format(self) -> Option<vk::Format> {
        self.format().vk()
    }

    /// The size of an element, if the format is valid.
    pub fn texel_block(self) -> Option<TexelBlock> {
        self.format().block()
    }

    /// The channels of [`vk_format`](Self::vk_format) that a format load returns.
    pub fn vk_components(self) -> vk::ComponentMapping {
        self.format().components(self.dst_sel())
    }

    pub(crate) fn format(self) -> Format {
        Format { data: bits(self.0[3], 15, 4) as u8, number: bits(self.0[3], 12, 3) as u8 }
    }

    /// For each result: 0 and 1 are those constants, and 4 to 7 the channels x to w.
    pub(crate) fn dst_sel(self) -> [u32; 4] {
        dst_sel(self.0[3])
    }

    pub(crate) fn swizzled(self) -> bool {
        bit(self.0[1], 31)
    }

    /// In a swizzled buffer, the bytes of one record that lie together.
    pub(crate) fn element_size(self) -> u32 {
        2 << bits(self.0[3], 19, 2)
    }

    /// In a swizzled buffer, how many records are interleaved.
    pub(crate) fn index_stride(self) -> u32 {
        8 << bits(self.0[3], 21, 2)
    }

    /// Whether the lane's number is added to the index.
    pub(crate) fn adds_lane(self) -> bool {
        bit(self.0[3], 23)
    }
}
