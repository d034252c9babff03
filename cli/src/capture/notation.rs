//! How a manifest writes addresses, register values and formats.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A number that is written as a string of hexadecimal digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hex<T>(pub T);

impl<T: std::fmt::LowerHex> Serialize for Hex<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

impl<'de, T: TryFrom<u64>> Deserialize<'de> for Hex<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(&text);
        let value = u64::from_str_radix(digits, 16).ok().and_then(|value| value.try_into().ok());
        let bits = size_of::<T>() * 8;
        value.map(Self).ok_or_else(|| D::Error::custom(format!("{text:?} is not a hexadecimal number of {bits} bits")))
    }
}

pub(crate) mod hex {
    use super::*;

    pub fn serialize<S: Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        Hex(value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        Ok(Hex::deserialize(deserializer)?.0)
    }
}

pub(crate) mod hex_list {
    use super::*;

    pub fn serialize<S: Serializer>(values: &[u32], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(values.iter().map(Hex))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u32>, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(|Hex(value)| value).collect())
    }
}

pub(crate) mod format {
    use ash::vk;

    use super::*;

    pub fn serialize<S: Serializer>(format: &vk::Format, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{format:?}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<vk::Format, D::Error> {
        let name = String::deserialize(deserializer)?;
        crate::gpu::format_by_name(&name).ok_or_else(|| D::Error::custom(format!("{name:?} is not a VkFormat")))
    }
}
