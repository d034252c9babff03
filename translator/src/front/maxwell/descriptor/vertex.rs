//! A vertex attribute, and the part of its conversion that the host's vertex input does.

use ash::vk::Format as Vk;

use super::field;
use super::format::{FLOAT, Family, SINT, SNORM, UINT, UNORM};
use crate::error::{Error, Result};
use crate::maxwell::stored::{Attribute, Format};

const USCALED: u8 = 5;
const SSCALED: u8 = 6;

/// A value of `SET_VERTEX_ATTRIBUTE_A`.
#[derive(Clone, Copy)]
pub struct VertexAttribute(pub u32);

impl VertexAttribute {
    pub fn stream(self) -> u32 {
        field(&[self.0], 0, 5)
    }

    pub fn offset(self) -> u32 {
        field(&[self.0], 7, 14)
    }

    /// The host's format, and what the shader must know; `None` if it is inactive.
    pub fn host(self) -> Result<Option<(Vk, Attribute)>> {
        use Family::*;
        let [is_inactive, widths, number, swaps] =
            [(6, 1), (21, 6), (27, 3), (31, 1)].map(|it| field(&[self.0], it.0, it.1) as u8);
        let refusal = || Error::unsupported(format_args!("the vertex format {widths:#x} of type {number}"));
        let (family, components) = match widths {
            _ if is_inactive != 0 || widths == 0 => return Ok(None),
            0x01 => (Words(Vk::R32G32B32A32_UINT), 4),
            0x02 => (Words(Vk::R32G32B32_UINT), 3),
            0x04 => (Words(Vk::R32G32_UINT), 2),
            0x12 => (Words(Vk::R32_UINT), 1),
            0x03 => (Shorts(Vk::R16G16B16A16_UNORM), 4),
            0x05 => (Shorts(Vk::R16G16B16_UNORM), 3),
            0x0f => (Shorts(Vk::R16G16_UNORM), 2),
            0x1b => (Shorts(Vk::R16_UNORM), 1),
            0x0a | 0x2f => (Bytes(Vk::R8G8B8A8_UNORM), 4),
            0x13 | 0x33 => (Bytes(Vk::R8G8B8_UNORM), 3),
            0x18 | 0x32 => (Bytes(Vk::R8G8_UNORM), 2),
            0x1d => (Bytes(Vk::R8_UNORM), 1),
            0x30 => (Packed(Vk::A2B10G10R10_UNORM_PACK32), 4),
            0x31 => (Only(FLOAT, Vk::B10G11R11_UFLOAT_PACK32), 3),
            _ => return Err(refusal()),
        };
        let (fetched, normalised) = match (family, number) {
            (_, USCALED) => (UINT, 0),
            (_, SSCALED) => (SINT, 0),
            (Words(_), UNORM) => (UINT, components),
            (Words(_), SNORM) => (SINT, components),
            _ => (number, 0),
        };
        let attribute = Attribute {
            class: Some(Format { components: widths, number: fetched }.class()),
            becomes_float: fetched != number,
            normalised,
            swaps_red_and_blue: swaps != 0,
        };
        Ok(Some((family.format(fetched, false).ok_or_else(refusal)?, attribute)))
    }
}
