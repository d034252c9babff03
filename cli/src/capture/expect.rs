//! What memory must hold afterwards, and how closely.

use std::path::Path;

use anyhow::{Result, ensure};
use bytemuck::pod_read_unaligned as read;
use serde::{Deserialize, Serialize};

use super::{Memory, memory::MOST_BYTES, notation, read_member};

/// The type by which bytes are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    /// Unsigned bytes.
    U8,
    /// Unsigned words.
    #[default]
    U32,
    /// Half-precision floats.
    F16,
    /// Floats.
    F32,
    /// Doubles.
    F64,
}

impl Element {
    fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::F16 => 2,
            Self::U32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    fn value(self, bytes: &[u8]) -> f64 {
        match self {
            Self::U8 => bytes[0].into(),
            Self::U32 => read::<u32>(bytes).into(),
            Self::F16 => half::f16::from_bits(read(bytes)).into(),
            Self::F32 => read::<f32>(bytes).into(),
            Self::F64 => read(bytes),
        }
    }

    fn show(self, bytes: &[u8]) -> String {
        match self {
            Self::U32 => format!("{:#x}", read::<u32>(bytes)),
            Self::F32 => format!("{:?}", read::<f32>(bytes)),
            _ => self.value(bytes).to_string(),
        }
    }
}

/// Bytes that must be at an address after the work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expect {
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The file that holds them, and the name under which `replay` writes the result.
    pub file: String,
    /// How to read them.
    #[serde(rename = "type")]
    pub element: Element,
    /// The absolute tolerance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abs: f64,
    /// The tolerance as a share of the expected value, added to `abs`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rel: f64,
    /// How many elements may miss.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outliers: usize,
    /// The bytes.
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Expect {
    pub(super) fn load(&mut self, folder: &Path, memory: &Memory) -> Result<()> {
        self.bytes = read_member(folder, &self.file, MOST_BYTES)?;
        let (length, size) = (self.bytes.len(), self.element.size());
        ensure!(length % size == 0, "{:?} has {length} bytes, which is not a whole number of {size}", self.file);
        memory.read(self.address, length as u64).map(drop)
    }

    /// Says how `result`, which is as long as the expected bytes, misses them, if it does.
    pub fn mismatch(&self, result: &[u8]) -> Option<String> {
        if result == self.bytes {
            return None;
        }
        let element = self.element;
        let pairs = result.chunks_exact(element.size()).zip(self.bytes.chunks_exact(element.size()));
        let total = pairs.len();
        let mut wrong =
            pairs.enumerate().filter(|(_, (got, want))| !self.is_close(element.value(got), element.value(want)));
        let (index, (got, want)) = wrong.next()?;
        let count = wrong.count() + 1;
        let (file, got, want) = (&self.file, element.show(got), element.show(want));
        (count > self.outliers)
            .then(|| format!("{file}: {count} of {total} differ; [{index}] is {got}, expected {want}"))
    }

    fn is_close(&self, got: f64, want: f64) -> bool {
        got == want
            || (got.is_nan() && want.is_nan())
            || (want.is_finite() && (got - want).abs() <= self.abs + self.rel * want.abs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tolerances_nans_and_outliers() {
        let bytes = |values: [f32; 4]| bytemuck::cast_slice(&values).to_vec();
        let want = bytes([100.0, f32::NAN, f32::INFINITY, 0.0]);
        let mut expect = Expect { element: Element::F32, abs: 0.5, rel: 0.01, bytes: want, ..Default::default() };
        assert_eq!(expect.mismatch(&bytes([101.5, -f32::NAN, f32::INFINITY, -0.5])), None);
        let two_wrong = bytes([101.6, f32::NAN, f32::MAX, 0.0]);
        assert_eq!(expect.mismatch(&two_wrong).unwrap(), ": 2 of 4 differ; [0] is 101.6, expected 100.0");
        expect.outliers = 2;
        assert_eq!(expect.mismatch(&two_wrong), None);
    }
}
