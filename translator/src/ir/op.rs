//! Every operation, declared once with its operands, result and class. [`Op::eval`] computes the
//! arithmetic ones.
//!
//! Operations marked `late` keep a guest's quirk, or a guarantee that Vulkan lacks, in one piece for
//! the optimiser. Passes replace them, so no back end sees one.

use super::{Builtin, Image, Interpolation, Memory, Sampler, Sampling, Type, Varying};

/// What may be done with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Its result follows from its operands and the lane.
    Pure,
    /// Its result follows from its operands in all the lanes of a guest's wave.
    Wave,
    /// It needs the other pixels of its quad, or invocations of its subgroup, so it stays in place.
    Convergent,
    /// It reads something that may change. Its first operand is a guard: if that is false it gives 0.
    Read,
    /// It changes something. Its first operand is a guard: if that is false it does nothing, and gives 0.
    Write,
    /// It orders other instructions, and has no guard.
    Barrier,
}

/// The type of an operand or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Fixed(Type),
    /// An integer with the shape of the first operand that is not fixed. Logic takes `Bool` too.
    Int,
    /// A float with the shape of the first operand that is not fixed.
    Float,
    /// The instruction's own type; a result has that of the first such operand.
    Same,
    /// Integers of any shape, or absent.
    Ints,
    /// Floats of any shape, or absent.
    Floats,
    /// An operand of any type, read as it is; or a result whose type the builder is told.
    Any,
}

/// An operation's row of the table.
#[derive(Debug)]
pub struct Signature {
    pub class: Class,
    pub late: bool,
    pub operands: &'static [Slot],
    pub result: Slot,
    /// The first operand that has the result's slot, and so gives it its type; or 0.
    pub model: u8,
    /// Whether it is pure, and its result has the type of its operands.
    pub is_arithmetic: bool,
    /// Whether it is pure, and takes no mask unless it gives one.
    pub(super) is_unmasked: bool,
}

impl Signature {
    const fn new(class: Class, late: bool, operands: &'static [Slot], result: Slot) -> Self {
        let (mut model, mut takes_mask, mut position) = (0, false, operands.len());
        while position > 0 {
            position -= 1;
            if matches!((operands[position], result), (Slot::Int, Slot::Int) | (Slot::Same, Slot::Same)) {
                model = position as u8;
            }
            takes_mask |= matches!(operands[position], Slot::Fixed(Type::Bool));
        }
        let is_arithmetic = matches!((class, result), (Class::Pure, Slot::Int | Slot::Float | Slot::Same));
        let is_unmasked = matches!(class, Class::Pure) && !takes_mask;
        Self { class, late, operands, result, model, is_arithmetic, is_unmasked }
    }
}

macro_rules! slot {
    (Int) => {
        Slot::Int
    };
    (Float) => {
        Slot::Float
    };
    (Same) => {
        Slot::Same
    };
    (Ints) => {
        Slot::Ints
    };
    (Floats) => {
        Slot::Floats
    };
    (Any) => {
        Slot::Any
    };
    ($fixed:ident) => {
        Slot::Fixed(Type::$fixed)
    };
}

macro_rules! ops {
    ($(
        $(#[$doc:meta])*
        $name:ident $(($($field:ty),*))? = $class:ident $($late:ident)? ($($operand:ident: $slot:ident),*) -> $result:ident;
    )*) => {
        /// An operation, with the parts of it that are not values.
        #[derive(Clone, Copy, Debug, Eq, Hash)]
        #[expect(clippy::derived_hash_with_manual_eq, reason = "equality is as if derived")]
        #[cfg_attr(test, derive(serde::Deserialize))]
        pub enum Op {
            $($(#[$doc])* $name $(($($field),*))?,)*
        }

        /// An operation without its fields.
        #[derive(Clone, Copy, PartialEq)]
        pub enum Kind {
            $($name,)*
        }

        impl Kind {
            pub const COUNT: usize = [$(Self::$name),*].len();
        }

        pub(super) const SIGNATURES: &[Signature] = &[$(Signature::new(
            Class::$class,
            !stringify!($($late)?).is_empty(),
            &[$(slot!($slot)),*],
            slot!($result),
        ),)*];

        impl Op {
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn kind(self) -> Kind {
                match self {
                    $(Self::$name { .. } => Kind::$name,)*
                }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn has_fields(self) -> bool {
                const HAS_FIELDS: &[bool] = &[$(!stringify!($($($field)*)?).is_empty()),*];
                HAS_FIELDS[self.kind() as usize]
            }

            #[inline]
            fn same_fields(&self, other: &Self) -> bool {
                match self {
                    $(Self::$name { .. } => ops!(@same (self, other), $name $($(, $field)*)?),)*
                }
            }

            /// Every operation that has no fields.
            #[cfg(test)]
            pub fn plain() -> impl Iterator<Item = Self> {
                [$(ops!(@plain $name $(($($field),*))?)),*].into_iter().flatten()
            }
        }
    };
    (@same $both:expr, $name:ident) => { true };
    (@same $both:expr, $name:ident, $a:ty) => { matches!($both, (Self::$name(a), Self::$name(x)) if a == x) };
    (@same $both:expr, $name:ident, $a:ty, $b:ty) => {
        matches!($both, (Self::$name(a, b), Self::$name(x, y)) if (a, b) == (x, y))
    };
    (@same $both:expr, $name:ident, $a:ty, $b:ty, $c:ty) => {
        matches!($both, (Self::$name(a, b, c), Self::$name(x, y, z)) if (a, b, c) == (x, y, z))
    };
    (@plain $name:ident) => { Some(Self::$name) };
    (@plain $name:ident $fields:tt) => { None };
}

ops! {
    /// The low word of a constant; [`Program::constant`](super::Program::constant) gives all of it. Constants, like
    /// [`Value::NONE`](super::Value::NONE), are in no block.
    Const(u32) = Pure() -> Any;
    /// A value that each edge into its block supplies.
    Phi = Pure() -> Any;
    Select = Pure(condition: Bool, if_true: Same, if_false: Same) -> Same;
    /// Builds a vector. Operands past its length are absent.
    Vector = Pure(x: Any, y: Any, z: Any, w: Any) -> Any;
    Extract(u8) = Pure(vector: Any) -> Any;
    /// A 64-bit value from its halves. It is `F64` or `I64`, so that doubles need no 64-bit integers.
    Join = Pure(low: I32, high: I32) -> Any;
    Low = Pure(value: Any) -> I32;
    High = Pure(value: Any) -> I32;

    And = Pure(a: Int, b: Int) -> Int;
    Or = Pure(a: Int, b: Int) -> Int;
    Xor = Pure(a: Int, b: Int) -> Int;
    Not = Pure(a: Int) -> Int;
    IAdd = Pure(a: Int, b: Int) -> Int;
    ISub = Pure(a: Int, b: Int) -> Int;
    IMul = Pure(a: Int, b: Int) -> Int;
    UMulHigh = Pure(a: I32, b: I32) -> I32;
    SMulHigh = Pure(a: I32, b: I32) -> I32;
    /// Divisions are undefined for a divisor of 0, and signed ones on overflow.
    UDiv = Pure(a: Int, b: Int) -> Int;
    URem = Pure(a: Int, b: Int) -> Int;
    SDiv = Pure(a: Int, b: Int) -> Int;
    UMin = Pure(a: Int, b: Int) -> Int;
    UMax = Pure(a: Int, b: Int) -> Int;
    SMin = Pure(a: Int, b: Int) -> Int;
    SMax = Pure(a: Int, b: Int) -> Int;
    /// A byte address within a buffer, moved on by `distance`. A sum that would wrap round gives `address`, which the
    /// front end knows to be past the end of the buffer.
    Advance = Pure late(address: I32, distance: I32) -> I32;
    /// The sum that turns the low word of a guest address into that of a device address. Different addresses stay different.
    Relocate = Pure late(address: I32, distance: I32) -> I32;
    /// Shifts are undefined unless `count` is below the width: front ends mask it.
    Shl = Pure(a: Int, count: I32) -> Int;
    UShr = Pure(a: Int, count: I32) -> Int;
    SShr = Pure(a: Int, count: I32) -> Int;
    /// Bit fields are undefined unless `offset + count <= 32`. An empty one is 0.
    UBfe = Pure(a: I32, offset: I32, count: I32) -> I32;
    SBfe = Pure(a: I32, offset: I32, count: I32) -> I32;
    BitInsert = Pure(base: I32, insert: I32, offset: I32, count: I32) -> I32;
    BitCount = Pure(a: I32) -> I32;
    BitReverse = Pure(a: I32) -> I32;
    ByteSwap = Pure(a: I32) -> I32;
    /// Bit searches count from bit 0, and give -1 if they find nothing.
    FindLsb = Pure(a: I32) -> I32;
    FindUMsb = Pure(a: I32) -> I32;
    FindSMsb = Pure(a: I32) -> I32;

    IEq = Pure(a: Int, b: Int) -> Bool;
    INe = Pure(a: Int, b: Int) -> Bool;
    ULt = Pure(a: Int, b: Int) -> Bool;
    ULe = Pure(a: Int, b: Int) -> Bool;
    SLt = Pure(a: Int, b: Int) -> Bool;
    SLe = Pure(a: Int, b: Int) -> Bool;
    /// These four are false if an operand is NaN.
    FEq = Pure(a: Float, b: Float) -> Bool;
    FNe = Pure(a: Float, b: Float) -> Bool;
    FLt = Pure(a: Float, b: Float) -> Bool;
    FLe = Pure(a: Float, b: Float) -> Bool;
    IsNan = Pure(a: Float) -> Bool;

    /// Sums and products round once each, to nearest even, and are never fused or regrouped.
    FAdd = Pure(a: Float, b: Float) -> Float;
    FSub = Pure(a: Float, b: Float) -> Float;
    FMul = Pure(a: Float, b: Float) -> Float;
    /// Rounds once, on any device.
    Fma = Pure(a: Float, b: Float, c: Float) -> Float;
    /// `Fma` for a device that has doubles and no such instruction. Back ends write it once, as a function.
    FmaInDoubles = Pure(a: F32, b: F32, c: F32) -> F32;
    /// `a * b + c`, rounded once or twice, whichever the device does faster.
    MulAdd = Pure(a: Float, b: Float, c: Float) -> Float;
    /// A product that is +0 if either operand is zero, whatever the other.
    FMulLegacy = Pure late(a: F32, b: F32) -> F32;
    /// Turns a denormal into the zero of its sign. Only a target that names it gets it.
    FlushDenormal = Pure late(a: F32) -> F32;
    /// `1 / a`, as close as a guest's integer division needs: closer than Vulkan promises for `FDiv`.
    Reciprocal = Pure late(a: F32) -> F32;
    FNeg = Pure(a: Float) -> Float;
    FAbs = Pure(a: Float) -> Float;
    /// If one operand is NaN, these give the other. Of two zeros they may give either, unless the program
    /// [orders zeros](super::Interface::orders_zeros). They, and `Saturate`, may pass a denormal on in any mode.
    FMin = Pure(a: Float, b: Float) -> Float;
    FMax = Pure(a: Float, b: Float) -> Float;
    /// Clamps to 0..=1. NaN gives 0.
    Saturate = Pure(a: Float) -> Float;
    Floor = Pure(a: Float) -> Float;
    Ceil = Pure(a: Float) -> Float;
    Trunc = Pure(a: Float) -> Float;
    RoundEven = Pure(a: Float) -> Float;
    /// These are as precise as the device is. Angles are in radians.
    FDiv = Pure(a: Float, b: Float) -> Float;
    Sqrt = Pure(a: Float) -> Float;
    InverseSqrt = Pure(a: Float) -> Float;
    Exp2 = Pure(a: F32) -> F32;
    Log2 = Pure(a: F32) -> F32;
    Sin = Pure(a: F32) -> F32;
    Cos = Pure(a: F32) -> F32;
    Tan = Pure(a: F32) -> F32;
    Asin = Pure(a: F32) -> F32;
    Acos = Pure(a: F32) -> F32;
    Atan = Pure(a: F32) -> F32;
    Sinh = Pure(a: F32) -> F32;
    Cosh = Pure(a: F32) -> F32;
    Tanh = Pure(a: F32) -> F32;

    UToF = Pure(a: Int) -> Any;
    SToF = Pure(a: Int) -> Any;
    /// These two truncate, and are undefined out of range.
    FToU = Pure(a: Float) -> Any;
    FToS = Pure(a: Float) -> Any;
    /// These two truncate and saturate. NaN gives 0.
    FToUSat = Pure late(a: Float) -> I32;
    FToSSat = Pure late(a: Float) -> I32;
    FWiden = Pure(a: F32) -> F64;
    FNarrow = Pure(a: F64) -> F32;
    /// These three do 32-bit arithmetic in a mode other than the program's. They keep denormals in any mode.
    WidenExactly = Pure late(a: F32) -> F64;
    NarrowExactly(Rounding) = Pure late(a: F64) -> F32;
    /// A sum whose last bit is set if it is inexact, so that narrowing it rounds as if only once.
    SumToOdd = Pure late(a: F64, b: F64) -> F64;
    /// The half float in the low 16 bits.
    HalfToFloat = Pure(bits: I32) -> F32;
    /// The 16 bits of a value that a half float holds exactly, or of a NaN.
    PackHalf = Pure(a: F32) -> I32;
    /// The 16 bits of one of the two half floats that are next to any value; which, depends on the device.
    NarrowToHalf = Pure(a: F32) -> I32;
    /// The nearest value that a half float holds.
    RoundToHalf = Pure late(a: F32) -> F32;
    /// The next value toward zero that a half float holds.
    TruncToHalf = Pure late(a: F32) -> F32;

    /// Reads one to four words, or an `I64`, from word `index`, which is below 2^30. `element` picks from an
    /// array of descriptors, and is otherwise 0. A word outside the memory reads as 0.
    ///
    /// For device memory, `element` and `index` are the high and low halves of a byte address, and
    /// nothing is checked.
    Load(Memory, Align) = Read(guard: Bool, element: I32, index: I32) -> Any;
    /// A load from memory that does not change while the program runs. It has no guard, so a device address must be
    /// valid in every lane.
    LoadConstant(Memory, Align) = Pure(element: I32, index: I32) -> Any;
    /// Writes one to four words, addressed as by `Load`. A word outside the memory is dropped.
    Store(Memory, Align) = Write(guard: Bool, element: I32, index: I32, value: Ints) -> Void;
    /// Writes the low 8 or 16 bits at a byte address that is a multiple of their size. A back end
    /// sees it only for storage and device memory, and only if the device has such stores.
    StoreNarrow(Memory, u8) = Write(guard: Bool, element: I32, address: I32, value: I32) -> Void;
    /// Gives the old `I32` or `I64`. `other` is absent unless the operation names it.
    Atomic(Memory, AtomicOp) = Write(guard: Bool, element: I32, index: I32, value: Int, other: Ints) -> Int;
    /// The number of words that are bound to a storage buffer.
    BufferWords(Memory) = Pure(element: I32) -> I32;
    /// Waits for the workgroup, and makes its writes to all memory visible within it.
    Barrier = Barrier() -> Void;
    /// The same for a subgroup.
    SubgroupBarrier = Barrier() -> Void;
    /// Orders this invocation's accesses to all memory for the whole device, without waiting.
    Fence = Barrier() -> Void;
    /// A `Fence` that only the subgroup need see.
    SubgroupFence = Barrier() -> Void;
    /// What stands between these runs for one primitive at a time in each pixel, in the order of the
    /// primitives. Each must run exactly once, and the program must have the mode for it.
    BeginInterlock = Barrier() -> Void;
    EndInterlock = Barrier() -> Void;

    /// Filters an image. `image` and `sampler` pick from arrays of descriptors, and are otherwise 0;
    /// lanes may differ in them. An array's layer is the last coordinate. With neither `lod` nor
    /// gradients the quad gives the level. The result is a whole texel, or with `compare` one `F32`.
    /// Only the low four bits of an offset count, unless `lod` is the constant 0. A back end sees only constant
    /// offsets, from -8 to 7.
    Sample(Image, Sampler) = Convergent(
        image: I32, sampler: I32, coordinates: Floats, compare: Floats, offset: Ints,
        bias: Floats, lod: Floats, ddx: Floats, ddy: Floats, min_lod: Floats
    ) -> Any;
    /// One component, or with `compare` the result, of each of four texels of the view's first level.
    Gather(Image, Sampler, u8) = Pure(image: I32, sampler: I32, coordinates: Floats, compare: Floats, offset: Ints) -> Any;
    /// The level that `Sample` would use, clamped and unclamped.
    QueryLod(Image, Sampler) = Convergent(image: I32, sampler: I32, coordinates: Floats) -> F32x2;
    /// A texel of a sampled image; zeros out of range. `level` is the sample of a multisample
    /// image, and absent for a texel buffer.
    Fetch(Image) = Pure(image: I32, coordinates: Ints, level: Ints) -> Any;
    /// A texel of a storage image; zeros out of range.
    ImageLoad(Image) = Read(guard: Bool, image: I32, coordinates: Ints, sample: Ints) -> Any;
    /// Writes a whole texel, unless out of range.
    ImageStore(Image) = Write(guard: Bool, image: I32, coordinates: Ints, sample: Ints, texel: Any) -> Void;
    ImageAtomic(Image, AtomicOp) = Write(guard: Bool, image: I32, coordinates: Ints, sample: Ints, value: Int, other: Ints) -> Int;
    /// As SPIR-V's size queries. `level` is absent for storage, multisample and buffer images.
    ImageSize(Image) = Pure(image: I32, level: Ints) -> Any;
    ImageLevels(Image) = Pure(image: I32) -> I32;
    ImageSamples(Image) = Pure(image: I32) -> I32;

    /// One component of an input. `vertex` is absent unless there is one for each vertex.
    Input(Io, u8) = Pure(vertex: Ints) -> Any;
    Output(Io, u8) = Write(guard: Bool, vertex: Ints, value: Any) -> Void;
    /// Reads back an output of a hull shader.
    LoadOutput(Io, u8) = Read(guard: Bool, vertex: Ints) -> Any;
    InputAtCentroid(Varying, u8) = Pure() -> F32;
    InputAtSample(Varying, u8) = Pure(sample: I32) -> F32;
    InputAtOffset(Varying, u8) = Pure(offset: F32x2) -> F32;
    /// The first and the last of these for `BaryCoord` and `BaryCoordNoPersp`.
    BuiltinAtCentroid(Builtin, u8) = Pure() -> F32;
    BuiltinAtOffset(Builtin, u8) = Pure(offset: F32x2) -> F32;
    /// The weight of the second (0) or third (1) vertex in this pixel.
    Barycentric(Interpolation, Sampling, u8) = Pure late() -> F32;
    /// The component of the input at a location, for these weights of the second and third vertex.
    Interpolate(u8, u8) = Pure late(i: F32, j: F32) -> F32;
    /// Derivatives: fine if the field is true, else coarse.
    Ddx(bool) = Convergent(a: F32) -> F32;
    Ddy(bool) = Convergent(a: F32) -> F32;
    /// Drops the pixel. It goes on as a helper for its quad, if the device can do that.
    Discard = Write(guard: Bool) -> Void;
    /// Whether this pixel is a helper by now.
    IsHelper = Convergent() -> Bool;
    /// The field is the stream.
    EmitVertex(u8) = Write(guard: Bool) -> Void;
    EndPrimitive(u8) = Write(guard: Bool) -> Void;

    /// This lane's place in its wave.
    LaneId = Pure late() -> I32;
    /// This wave's place in its workgroup.
    WaveId = Pure late() -> I32;
    /// False for the lanes that fill up a workgroup's last wave.
    LaneExists = Pure late() -> Bool;
    /// Whether this lane started as a covered pixel, rather than a helper.
    IsLive = Pure late() -> Bool;
    /// This lane's bit of a 64-bit number.
    LaneBit = Pure late(low: I32, high: I32) -> Bool;
    /// Whether `mask` is true in any lane.
    Any = Wave late(mask: Bool) -> Bool;
    /// The low (0) or high (1) word of the number whose bits are the lanes' `mask`.
    Ballot(u8) = Wave late(mask: Bool) -> I32;
    /// `value` in a lane that is the same for the whole wave, and is below the wave's size.
    ReadLane = Wave late(value: I32, lane: I32) -> I32;
    /// `value` in the first lane where `mask` is true, or in lane 0.
    ReadFirst = Wave late(value: I32, mask: Bool) -> I32;
    /// `value` in a lane that each lane picks, below the wave's size.
    Shuffle = Wave late(value: I32, lane: I32) -> I32;
    /// `value` in another lane of the quad: two bits for each lane, lowest first, say which.
    QuadSwizzle(u8) = Wave late(value: I32) -> I32;
    /// Whether `mask` is true in any lane of the quad.
    QuadAny = Wave late(mask: Bool) -> Bool;

    /// These work on the active invocations of the host's subgroup, as SPIR-V's do.
    SubgroupAny = Convergent(a: Bool) -> Bool;
    SubgroupElect = Convergent() -> Bool;
    SubgroupBallot = Convergent(a: Bool) -> I32x4;
    SubgroupFirst = Convergent(a: Same) -> Same;
    SubgroupShuffle = Convergent(a: Same, invocation: I32) -> Same;
    /// The builder is told the type: a float for the float reductions, else an integer.
    SubgroupReduce(ReduceOp, Scan) = Convergent(a: Same) -> Same;
    /// `a` in the given invocation of the quad.
    QuadBroadcast(u8) = Convergent(a: Same) -> Same;
    /// `a` in the invocation of the quad whose place differs by this exclusive or: 1, 2 or 3.
    QuadSwap(u8) = Convergent(a: Same) -> Same;
    /// Whether `a` is true in any invocation of the quad.
    SubgroupQuadAny = Convergent late(a: Bool) -> Bool;
}

/// As many operands as any operation has.
pub(super) const MOST_ARGS: usize = {
    let (mut most, mut rest) = (0, SIGNATURES);
    while let [first, others @ ..] = rest {
        (most, rest) = (if first.operands.len() > most { first.operands.len() } else { most }, others);
    }
    most
};

// So that an operation is passed in one register.
const _: () = assert!(size_of::<Op>() == 8);

/// A derived comparison is too large to be inlined. With this one, `op == Op::And` compares one byte.
impl PartialEq for Op {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && (!other.has_fields() || self.same_fields(other))
    }
}

impl Op {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn signature(self) -> &'static Signature {
        &SIGNATURES[self.kind() as usize]
    }

    #[inline]
    pub fn class(self) -> Class {
        self.signature().class
    }

    /// Whether the first operand is a guard.
    #[inline]
    pub fn is_guarded(self) -> bool {
        matches!(self.class(), Class::Read | Class::Write)
    }

    /// Whether it must run even if nothing uses its result.
    #[inline]
    pub fn has_effect(self) -> bool {
        matches!(self.class(), Class::Write | Class::Barrier)
    }

    /// The memory that it accesses.
    #[inline]
    pub fn memory(self) -> Option<Memory> {
        match self {
            Self::Load(memory, _)
            | Self::LoadConstant(memory, _)
            | Self::Store(memory, _)
            | Self::StoreNarrow(memory, _)
            | Self::Atomic(memory, _)
            | Self::BufferWords(memory) => Some(memory),
            _ => None,
        }
    }

    /// The image that it accesses.
    #[inline]
    pub fn image(self) -> Option<Image> {
        match self {
            Self::Sample(image, _)
            | Self::Gather(image, ..)
            | Self::QueryLod(image, _)
            | Self::Fetch(image)
            | Self::ImageLoad(image)
            | Self::ImageStore(image)
            | Self::ImageAtomic(image, _)
            | Self::ImageSize(image)
            | Self::ImageLevels(image)
            | Self::ImageSamples(image) => Some(image),
            _ => None,
        }
    }

    /// The input and component that it interpolates at a place of its own.
    pub fn interpolant(self) -> Option<(Io, u8)> {
        match self {
            Self::InputAtCentroid(varying, component)
            | Self::InputAtSample(varying, component)
            | Self::InputAtOffset(varying, component) => Some((Io::Varying(varying), component)),
            Self::BuiltinAtCentroid(builtin, component) | Self::BuiltinAtOffset(builtin, component) => {
                Some((Io::Builtin(builtin), component))
            }
            _ => None,
        }
    }

    /// The sampler that it uses.
    pub fn sampler(self) -> Option<Sampler> {
        match self {
            Self::Sample(_, sampler) | Self::Gather(_, sampler, _) | Self::QueryLod(_, sampler) => Some(sampler),
            _ => None,
        }
    }
}

/// What is known of the address of an access, and how far the access must reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Align {
    /// It is a word's.
    Word,
    /// It is a word's, and wherever the access is made it lies wholly inside the memory.
    Inside,
    /// It is a multiple of the access's size, which is two or four words; and the access lies
    /// wholly inside the memory, or wholly outside.
    Whole,
    /// The memory's length is a multiple of the access's size, so it is `Whole` if the address is one too.
    WholeIfAligned,
    /// It is a word's, and the access goes past the caches that other invocations do not share. Such a load is made
    /// each time that it runs, so a loop can wait for a store. Only for storage buffers and device memory.
    Coherent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

/// An input or an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Io {
    Builtin(Builtin),
    Varying(Varying),
}

/// What an atomic operation stores in place of `old`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum AtomicOp {
    Add,
    Sub,
    SMin,
    SMax,
    UMin,
    UMax,
    And,
    Or,
    Xor,
    Exchange,
    /// `value` if `old == other`.
    CompareExchange,
    /// `0` if `old >= value`, else `old + 1`. This one and those below become loops before a back end.
    WrappingIncrement,
    /// `value` if `old == 0` or `old > value`, else `old - 1`.
    WrappingDecrement,
    /// `value - old`.
    ReverseSub,
    /// `old & !other | value`.
    MaskOr,
    /// `old - value` if `old >= value`, else `old + other`.
    WrappingSub,
    FMin,
    FMax,
    /// `value` if `old` and `other` are equal as floats.
    FCompareExchange,
    /// The sum of two singles, with denormals flushed.
    FAdd,
    /// These three work on a pair of half floats. A NaN loses to any number.
    HalvesAdd,
    HalvesMin,
    HalvesMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum ReduceOp {
    IAdd,
    IMul,
    SMin,
    SMax,
    UMin,
    UMax,
    And,
    Or,
    Xor,
    FAdd,
    FMul,
    FMin,
    FMax,
}

/// Which invocations a reduction covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Scan {
    All,
    /// Those below this one.
    Exclusive,
}
