//! Names for the operands of the image operations, which have too many to count by eye.
//!
//! Each field is the operand of that name in the table of [`Op`]. One that is absent is [`Value::NONE`].

use super::{Op, Value};

macro_rules! named_operands {
    ($($(#[$doc:meta])* $name:ident { $($field:ident),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name {
            $(pub $field: Value,)*
        }

        impl $name {
            #[inline]
            pub fn of(args: &[Value]) -> Self {
                let mut args = args.iter().copied();
                Self { $($field: args.next().unwrap_or(Value::NONE),)* }
            }
        }
    )*};
}

named_operands! {
    /// The operands of `Sample`, or the first few of them, which are those of `Gather` and `QueryLod`.
    SampleArgs { image, sampler, coordinates, compare, offset, bias, lod, ddx, ddy, min_lod }
    /// The operands of `Fetch`, and those after the guard of `ImageLoad`, `ImageStore` and `ImageAtomic`.
    TexelArgs { image, coordinates, level_or_sample, value, other }
}

impl SampleArgs {
    pub fn in_order(self) -> [Value; 10] {
        let Self { image, sampler, coordinates, compare, offset, bias, lod, ddx, ddy, min_lod } = self;
        [image, sampler, coordinates, compare, offset, bias, lod, ddx, ddy, min_lod]
    }
}

impl Op {
    /// Whether, with these operands, it looks at the other pixels of its quad.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn needs_quad(self, args: &[Value]) -> bool {
        match self {
            Op::Sample(..) => matches!(SampleArgs::of(args), SampleArgs { lod: Value::NONE, ddx: Value::NONE, .. }),
            Op::QueryLod(..) | Op::Ddx(_) | Op::Ddy(_) | Op::QuadSwizzle(_) | Op::QuadAny => true,
            _ => false,
        }
    }
}
