//! The `dx.op` intrinsics, each declared once with its number and operands.

use super::bitcode::{Definition, Function, Id, Instruction, Module, Operation};
use crate::error::{Error, Result};

/// The part of the lifter that an intrinsic goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Float,
    Integer,
    Handle,
    Load,
    Store,
    Atomic,
    Sample,
    Query,
    Stage,
    Wave,
    Quad,
}

macro_rules! opcodes {
    ($($group:ident { $($number:literal $name:ident $operands:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opcode {
            $($($name,)*)*
        }

        impl Opcode {
            pub fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($($number => Some(Self::$name),)*)*
                    _ => None,
                }
            }

            pub fn group(self) -> Group {
                match self {
                    $($(Self::$name)|* => Group::$group,)*
                }
            }

            /// A letter for each operand after the opcode: `b` is an `i1`, `i` an `i32`, `f` a `float`,
            /// `c` a constant integer, `s` a constant structure and `h` a handle. Capitals all have the
            /// overload's type: `F` any float, `I` any integer, `N` either.
            pub fn operands(self) -> &'static [u8] {
                match self {
                    $($(Self::$name => $operands.as_bytes(),)*)*
                }
            }
        }
    };
}

opcodes! {
    Float {
        6 FAbs "F", 7 Saturate "F", 8 IsNaN "F", 9 IsInf "F", 10 IsFinite "F", 11 IsNormal "F",
        12 Cos "F", 13 Sin "F", 14 Tan "F", 15 Acos "F", 16 Asin "F", 17 Atan "F", 18 Hcos "F", 19 Hsin "F", 20 Htan "F",
        21 Exp "F", 22 Frc "F", 23 Log "F", 24 Sqrt "F", 25 Rsqrt "F",
        26 RoundNe "F", 27 RoundNi "F", 28 RoundPi "F", 29 RoundZ "F",
        35 FMax "FF", 36 FMin "FF", 46 FMad "FFF", 47 Fma "FFF",
        54 Dot2 "FFFF", 55 Dot3 "FFFFFF", 56 Dot4 "FFFFFFFF", 162 Dot2AddHalf "fFFFF",
        83 DerivCoarseX "F", 84 DerivCoarseY "F", 85 DerivFineX "F", 86 DerivFineY "F",
        101 MakeDouble "ii", 102 SplitDouble "F",
        124 BitcastI16toF16 "I", 125 BitcastF16toI16 "F", 126 BitcastI32toF32 "I", 127 BitcastF32toI32 "F",
        128 BitcastI64toF64 "I", 129 BitcastF64toI64 "F", 130 LegacyF32ToF16 "f", 131 LegacyF16ToF32 "i",
        132 LegacyDoubleToFloat "F", 133 LegacyDoubleToSInt32 "F", 134 LegacyDoubleToUInt32 "F",
    }
    Integer {
        30 Bfrev "I", 31 Countbits "I", 32 FirstbitLo "I", 33 FirstbitHi "I", 34 FirstbitSHi "I",
        37 IMax "II", 38 IMin "II", 39 UMax "II", 40 UMin "II",
        41 IMul "ii", 42 UMul "ii", 43 UDiv "ii", 44 UAddc "ii", 45 USubb "ii", 48 IMad "III", 49 UMad "III",
        50 Msad "iii", 51 Ibfe "iii", 52 Ubfe "iii", 53 Bfi "iiii",
        163 Dot4AddI8Packed "iii", 164 Dot4AddU8Packed "iii", 219 Unpack4x8 "ci", 220 Pack4x8 "cIIII",
    }
    Handle {
        57 CreateHandle "ccib", 216 AnnotateHandle "hs", 217 CreateHandleFromBinding "sib", 218 CreateHandleFromHeap "icb",
    }
    Load {
        58 CBufferLoad "hii", 59 CBufferLoadLegacy "hi", 66 TextureLoad "hiiiiiii", 68 BufferLoad "hii", 139 RawBufferLoad "hiici",
    }
    Store {
        67 TextureStore "hiiiNNNNc", 69 BufferStore "hiiNNNNc", 140 RawBufferStore "hiiNNNNci",
        225 TextureStoreSample "hiiiNNNNci",
    }
    Atomic {
        78 AtomicBinOp "hciiiI", 79 AtomicCompareExchange "hiiiII",
    }
    Sample {
        60 Sample "hhffffiiif", 61 SampleBias "hhffffiiiff", 62 SampleLevel "hhffffiiif",
        63 SampleGrad "hhffffiiifffffff", 64 SampleCmp "hhffffiiiff", 65 SampleCmpLevelZero "hhffffiiif",
        73 TextureGather "hhffffiic", 74 TextureGatherCmp "hhffffiicf", 223 TextureGatherRaw "hhffffii",
        224 SampleCmpLevel "hhffffiiiff", 254 SampleCmpGrad "hhffffiiiffffffff", 255 SampleCmpBias "hhffffiiifff",
    }
    Query {
        70 BufferUpdateCounter "hc", 71 CheckAccessFullyMapped "i", 72 GetDimensions "hi",
        75 Texture2DMSGetSamplePosition "hi", 76 RenderTargetGetSamplePosition "i", 77 RenderTargetGetSampleCount "",
        81 CalculateLod "hhfffc",
    }
    Stage {
        4 LoadInput "cici", 5 StoreOutput "cicN", 80 Barrier "c", 82 Discard "b",
        87 EvalSnapped "cicii", 88 EvalSampleIndex "cici", 89 EvalCentroid "cic", 90 SampleIndex "", 91 Coverage "",
        93 ThreadId "c", 94 GroupId "c", 95 ThreadIdInGroup "c", 96 FlattenedThreadIdInGroup "",
        97 EmitStream "c", 98 CutStream "c", 99 EmitThenCutStream "c", 100 GsInstanceId "",
        103 LoadOutputControlPoint "cici", 104 LoadPatchConstant "cic", 105 DomainLocation "c",
        106 StorePatchConstant "cicN", 107 OutputControlPointId "", 108 PrimitiveId "",
        137 AttributeAtVertex "cicI", 138 ViewId "", 221 IsHelperLane "", 92 InnerCoverage "",
        244 BarrierByMemoryType "cc", 245 BarrierByMemoryHandle "hc", 256 StartVertexLocation "", 257 StartInstanceLocation "",
    }
    Wave {
        110 WaveIsFirstLane "", 111 WaveGetLaneIndex "", 112 WaveGetLaneCount "", 113 WaveAnyTrue "b",
        114 WaveAllTrue "b", 115 WaveActiveAllEqual "N", 116 WaveActiveBallot "b", 117 WaveReadLaneAt "Ni",
        118 WaveReadLaneFirst "N", 119 WaveActiveOp "Ncc", 120 WaveActiveBit "Ic", 121 WavePrefixOp "Ncc",
        135 WaveAllBitCount "b", 136 WavePrefixBitCount "b",
        165 WaveMatch "N", 166 WaveMultiPrefixOp "Niiiicc", 167 WaveMultiPrefixBitCount "biiii",
    }
    Quad {
        122 QuadReadLaneAt "Ni", 123 QuadOp "Nc", 222 QuadVote "bc",
    }
}

impl Opcode {
    /// The intrinsic that an instruction calls, with the right number of operands. Gives `None` for
    /// other instructions, for the module's own functions, and for LLVM's intrinsics that do nothing.
    #[inline]
    pub fn called<'a>(module: &Module, function: &'a Function, inst: &Instruction) -> Result<Option<(Self, &'a [Id])>> {
        let Operation::Call(callee, _) = inst.operation else { return Ok(None) };
        if !matches!(module.definition(callee), Definition::Intrinsic) {
            return check_callee(module, callee).map(|()| None);
        }
        let first = function.operands(inst).split_first().and_then(|(&first, rest)| Some((module.word(first)?, rest)));
        let (number, operands) = first.ok_or_else(|| Error::invalid("the opcode is not a constant"))?;
        let opcode = Self::from_number(number).ok_or_else(|| refusal(number, module.name(callee)))?;
        if operands.len() != opcode.operands().len() {
            return Err(Error::invalid(format!("{opcode:?} has {} operands", operands.len())));
        }
        Ok(Some((opcode, operands)))
    }

    pub fn compares(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            SampleCmp | SampleCmpLevelZero | SampleCmpLevel | SampleCmpGrad | SampleCmpBias | TextureGatherCmp
        )
    }

    /// Whether it looks at the other threads of a quad.
    pub fn needs_quad(self) -> bool {
        use Opcode::*;
        matches!(self, Sample | SampleBias | SampleCmp | SampleCmpBias | CalculateLod)
            || matches!(self, DerivCoarseX | DerivCoarseY | DerivFineX | DerivFineY)
            || self.group() == Group::Quad
    }
}

fn check_callee(module: &Module, callee: Id) -> Result<()> {
    let name = module.name(callee);
    let is_idle = || ["llvm.lifetime.", "llvm.dbg.", "llvm.donothing"].iter().any(|idle| name.starts_with(idle));
    if module.body(callee).is_some() || is_idle() {
        Ok(())
    } else {
        Err(Error::unsupported(format_args!("a call to {name:?}")))
    }
}

fn refusal(number: u32, name: &str) -> Error {
    let feature = match number {
        0..=3 => "a temporary register of converted DXBC",
        109 => "the cycle counter",
        141..=161 | 178..=215 => "ray tracing",
        168..=173 => "mesh shading",
        174..=177 => "sampler feedback",
        238..=243 | 246..=253 => "a work graph",
        _ => "an operation from after Shader Model 6.8",
    };
    Error::unsupported(format_args!("{feature} ({})", name.escape_debug()))
}
