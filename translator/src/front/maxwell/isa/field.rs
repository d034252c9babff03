//! Every field that an instruction can have, with its usual position and spelling. The [table](super::table) says
//! which opcode has which, and where they differ. A field's values are numbered in the order of their names.

use super::syntax::*;

macro_rules! fields {
    ($($(#[$doc:meta])* $name:ident $(@ $position:literal)? = $syntax:expr;)*) => {
        /// A part of an instruction, named for its meaning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Field { $($(#[$doc])* $name,)* }

        impl Field {
            pub(super) const COUNT: usize = [$(Self::$name),*].len();

            pub(super) const fn usual(self) -> Item {
                match self {
                    $(Self::$name => Item { field: self, position: 0 $(+ $position)?, syntax: $syntax },)*
                }
            }
        }
    };
}

/// The tests of the condition code. The first 16 treat it as the outcome of a comparison of floats.
macro_rules! tests {
    ($prefix:literal, $always:literal) => {
        tests!($prefix, $always: F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU;
            OFF LO SFF LS HI SFT HS OFT CSM_TA CSM_TR CSM_MX FCSM_TA FCSM_TR FCSM_MX RLE RGT)
    };
    ($prefix:literal, $always:literal: $($low:ident)*; $($high:ident)*) => {
        concat!($($prefix, stringify!($low), " ",)* $always, $(" ", $prefix, stringify!($high)),*)
    };
}

pub(super) const TEST_SUFFIX: Syntax = suffix(tests!("", "T"));
pub(super) const INTEGER_COMPARE: Syntax = suffix("F LT EQ LE GT NE GE T");
pub(super) const FLOAT_TYPE: Syntax = suffix("? F16 F32 F64");
pub(super) const HALF_SWIZZLE: Syntax = postfix("_ F32 H0_H0 H1_H1");
pub(super) const VIDEO_PART: Syntax = postfix("_ B1 B2 B3 _ H1 _");
pub(super) const WORD_HALF: Syntax = postfix("_ H0 H1");
pub(super) const STORE_CACHE: Syntax = suffix("_ CG CS WT");
pub(super) const SURFACE_TYPE: Syntax = suffix("_ S32 U64 F32.FTZ.RN F16x2.FTZ.RN S64 SD32 SD64");
pub(super) const SHORT_ATOMIC: Syntax = suffix("ADD MIN MAX INC DEC AND OR XOR");
pub(super) const ATTRIBUTE_SIZE: Syntax = suffix("_ 64 96 128");

fields! {
    /// Text that is always written.
    Text = hidden(0);
    /// Bits among the opcode's that make no difference.
    Unused = hidden(1);

    /// The result, or the data of a store.
    Rd @ 0 = REGISTER;
    /// The second result of a scalar texture instruction.
    Rd2 @ 28 = REGISTER;
    Ra @ 8 = REGISTER;
    Rb @ 20 = REGISTER;
    Rc @ 39 = REGISTER;
    /// The second and third sources of arithmetic, which lie where the form says.
    B = own(0);
    C = own(0);
    /// Predicates that are written.
    Pd @ 3 = PREDICATE;
    Pd2 @ 0 = PREDICATE;
    /// A predicate that is written with whether the memory is resident. Only textures store its index plainly.
    Sparse @ 51 = PREDICATE.unless(0);
    /// Predicates that are read.
    Pa @ 12 = NEGATABLE;
    Pb @ 29 = NEGATABLE;
    Pc @ 39 = NEGATABLE;
    /// A number that only its opcode gives a meaning.
    Number @ 20 = number(16);
    /// A choice that only its opcode gives a meaning.
    Mode = hidden(0);

    /// Sets the condition code.
    Cc @ 47 = postfix("_ CC");
    /// Carries on from the condition code.
    X @ 43 = suffix("_ X");
    Sat @ 50 = suffix("_ SAT");
    /// 1 flushes denormals. 2 does so too, and makes 0 times anything 0.
    Ftz @ 44 = suffix("_ FTZ");
    Round @ 39 = suffix("_ RM RP RZ");
    /// Whether `F2F` between equal types rounds to a whole number.
    Integral @ 42 = hidden(1);
    Scale @ 41 = suffix("_ D2 D4 D8 M8 M4 M2");
    NegA @ 48 = sign('-');
    NegB @ 45 = sign('-');
    NegC @ 49 = sign('-');
    AbsA @ 46 = sign('|');
    AbsB @ 49 = sign('|');
    NotA @ 39 = sign('~');
    NotB @ 40 = sign('~');
    /// Two bits of negation. If both are set nothing is negated, and 1 is added.
    PlusOne @ 48 = suffix("_ _ _ PO");
    /// Which byte or half of a source counts, or how its half floats are swizzled.
    PartA @ 47 = HALF_SWIZZLE;
    PartB @ 28 = HALF_SWIZZLE;
    PartC @ 53 = HALF_SWIZZLE;
    /// How the result is put into the destination, or is combined with the third source.
    Merge @ 49 = suffix("_ F32 MRG_H0 MRG_H1");
    Signed @ 48 = suffix("U32 _");
    SignedA @ 48 = own(1);
    SignedB @ 49 = hidden(1);
    SignedResult @ 12 = hidden(1);
    /// The base-two logarithms of a conversion's sizes in bytes.
    ResultType @ 8 = FLOAT_TYPE;
    SourceType @ 10 = FLOAT_TYPE;
    High @ 39 = suffix("_ HI");
    /// A shift's count wraps round, where it would otherwise saturate.
    Wrap @ 39 = suffix("_ W");
    Left = suffix("R L");
    Reverse @ 40 = suffix("_ BREV");
    Shift @ 39 = number(5);
    /// `XMAD` shifts its product left by 16.
    Psl @ 36 = suffix("_ PSL");
    /// A bit each for less, equal, greater and unordered.
    Compare @ 48 = suffix("F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T");
    /// The bit for greater, where it lies apart from the rest of `Compare`.
    Greater @ 47 = hidden(1);
    /// How the outcome is combined with `Pc`.
    Combine @ 45 = suffix("AND OR XOR");
    Logic @ 41 = suffix("AND OR XOR PASS_B");
    /// A truth table of three inputs.
    Table @ 48 = number(8);
    /// What `Pd` says of a logical result.
    Outcome @ 44 = suffix("_ T Z NZ");
    /// True is 1.0, where it would otherwise be all ones.
    BoolFloat @ 44 = suffix("_ BF");
    /// The second source is a register, where it would otherwise be `Number`.
    HasRb @ 50 = hidden(1);
    Function @ 20 = suffix("COS SIN EX2 LG2 RCP RSQ RCP64H RSQ64H SQRT");
    /// The lanes of a quad that a move is for.
    Lanes @ 39 = number(4).unless(15);
    Test @ 0 = word(tests!("CC.", "_"));

    /// A distance in bytes from the next word, or for a jump an address. With `Indirect`, an offset in `Bank`.
    Target @ 20 = own(24);
    Indirect @ 5 = hidden(1);
    Bank @ 36 = hidden(5);
    Uniform @ 7 = suffix("_ U");
    Limit @ 6 = suffix("_ LMT");

    /// A distance in bytes from `Ra`.
    Offset @ 20 = hidden(24);
    /// The address has 64 bits.
    Wide @ 45 = suffix("_ E");
    Size @ 48 = suffix("U8 S8 U16 S16 _ 64 128");
    Cache @ 46 = suffix("_ CG CI CV");
    AtomicOp @ 52 = suffix("ADD MIN MAX INC DEC AND OR XOR EXCH");
    AtomicType @ 49 = suffix("_ S32 U64 F32.FTZ.RN F16x2.FTZ.RN S64");
    Cas = suffix("_ CAS");
    /// What a compare-and-swap compares with and stores: 0 `Rb` and the registers after it, 1 `Rb` and 0, 2 0 and `Rb`.
    CasOperands @ 50 = special("_ _ _");

    Output @ 32 = suffix("_ O");
    Patch @ 31 = suffix("_ P");
    Indexed @ 38 = suffix("_ IDX");
    Sampling @ 52 = suffix("_ CENTROID OFFSET");

    /// The word of the bindless bank that holds the handle.
    Slot @ 36 = number(13);
    /// The handle is in a register.
    Bindless = suffix("_ B");
    /// The lowest bit says whether it is an array.
    Dimension @ 28 = word("1D ARRAY_1D 2D ARRAY_2D 3D ARRAY_3D CUBE ARRAY_CUBE");
    /// The components that are read or written.
    Mask @ 31 = number(4);
    Lod @ 55 = suffix("_ LZ LB LL ? ? LBA LLA");
    LodClamp @ 58 = suffix("_ LC");
    /// 1 is one texel offset, and 2 is one for each texel of a gather.
    Aoffi @ 54 = suffix("_ AOFFI");
    Dc @ 50 = suffix("_ DC");
    Ndv @ 35 = suffix("_ NDV");
    NoDep @ 49 = suffix("_ NODEP");
    Multisample @ 50 = suffix("_ MS");
    Component @ 56 = suffix("R G B A");
    /// The results have 32 bits, where they would otherwise be packed half floats.
    Full @ 59 = suffix("F16 _");
    /// The results are packed half floats.
    Half @ 55 = suffix("_ F16");
    /// The dimension of a scalar texture instruction, with its modifiers.
    Shape @ 53 = own(4);

    /// `.D`, which moves bytes as they are.
    Raw @ 52 = suffix("P D");
    /// x counts bytes.
    Bytes @ 28 = suffix("_ BA");
    Surface @ 33 = suffix("1D 1D_BUFFER 1D_ARRAY 2D 2D_ARRAY 3D");
    Clamp @ 49 = suffix("IGN _ TRAP");

    SystemRegister @ 20 = own(8);
    /// Whether `Ra`, `Rb` or `Rc` gives way to a number: that in its own bits for `Ra`, `Number`, and `Segment`.
    ImmediateA @ 44 = hidden(1);
    ImmediateB @ 28 = hidden(1);
    ImmediateC @ 29 = hidden(1);
    Segment @ 34 = hidden(13);
    Reduction @ 35 = suffix("POPC AND OR _");
}
