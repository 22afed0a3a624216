//! Element types and reductions.

use super::{Bytes, choice};

choice! {
    /// The type of a collective's elements.
    pub enum DataType {
        F32 = "f32",
        F64 = "f64",
        I32 = "i32",
        I64 = "i64",
        F16 = "f16",
        Bf16 = "bf16",
    }
}

impl DataType {
    pub fn size(self) -> Bytes {
        match self {
            Self::F16 | Self::Bf16 => Bytes(2),
            Self::F32 | Self::I32 => Bytes(4),
            Self::F64 | Self::I64 => Bytes(8),
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// Every integer of magnitude up to two to this power is exact in the type.
    pub fn exact_bits(self) -> u32 {
        match self {
            Self::Bf16 => 8,
            Self::F16 => 11,
            Self::F32 => 24,
            Self::I32 => 30,
            Self::F64 => 53,
            Self::I64 => 62,
        }
    }
}

choice! {
    /// How a reduction combines the ranks' elements.
    pub enum ReduceOp {
        Sum = "sum",
        Min = "min",
        Max = "max",
        Avg = "avg",
    }
}
