//! The types of values.

/// The type of a value. Integers have no sign; operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Type {
    Void,
    Bool,
    I32,
    F32,
    I64,
    F64,
    I32x2,
    I32x3,
    I32x4,
    F32x2,
    F32x3,
    F32x4,
}

impl Type {
    /// `count` components of `self`, which is `I32` or `F32`.
    pub fn vector(self, count: usize) -> Self {
        let types = match self {
            Self::F32 => [Self::F32, Self::F32x2, Self::F32x3, Self::F32x4],
            _ => [Self::I32, Self::I32x2, Self::I32x3, Self::I32x4],
        };
        types[count.clamp(1, 4) - 1]
    }

    /// The type of one component.
    pub fn scalar(self) -> Self {
        match self {
            Self::I32x2 | Self::I32x3 | Self::I32x4 => Self::I32,
            Self::F32x2 | Self::F32x3 | Self::F32x4 => Self::F32,
            scalar => scalar,
        }
    }

    pub fn components(self) -> usize {
        match self {
            Self::I32x2 | Self::F32x2 => 2,
            Self::I32x3 | Self::F32x3 => 3,
            Self::I32x4 | Self::F32x4 => 4,
            _ => 1,
        }
    }

    /// How many words a value of this type fills.
    #[inline]
    pub fn words(self) -> u32 {
        if self.is_64_bit() { 2 } else { self.components() as u32 }
    }

    /// The integer type of the same shape. `Bool` is its own.
    pub fn as_int(self) -> Self {
        match self {
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            Self::F32x2 => Self::I32x2,
            Self::F32x3 => Self::I32x3,
            Self::F32x4 => Self::I32x4,
            other => other,
        }
    }

    /// The float type of the same shape.
    pub fn as_float(self) -> Self {
        match self {
            Self::I32 => Self::F32,
            Self::I64 => Self::F64,
            Self::I32x2 => Self::F32x2,
            Self::I32x3 => Self::F32x3,
            Self::I32x4 => Self::F32x4,
            other => other,
        }
    }

    pub fn is_float(self) -> bool {
        self != self.as_int()
    }

    pub fn is_64_bit(self) -> bool {
        matches!(self, Self::I64 | Self::F64)
    }

    /// Whether a value of this type can be read as `other`.
    pub fn same_shape(self, other: Self) -> bool {
        self.as_int() == other.as_int()
    }

    /// The bits that a scalar of this type has.
    pub fn mask(self) -> u64 {
        match self {
            Self::Bool => 1,
            Self::I64 | Self::F64 => u64::MAX,
            _ => u32::MAX.into(),
        }
    }
}
