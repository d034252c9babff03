//! Every opcode of the R700 family, declared once. The decoder, the disassembler, the lifter and the coverage page all
//! work from these rows.

use self::{AluMeaning::*, Compare::*, Unit::*};
use crate::ir::Op;

/// One row. The names are AMD's.
#[derive(Debug)]
pub(in super::super) struct Opcode<Meaning> {
    pub number: u8,
    pub name: &'static str,
    pub meaning: Meaning,
}

/// The opcodes of one encoding.
pub(super) struct Table<Meaning: 'static> {
    pub rows: &'static [Opcode<Meaning>],
    by_number: [Option<&'static Opcode<Meaning>>; 128],
}

impl<Meaning> Table<Meaning> {
    const fn new(rows: &'static [Opcode<Meaning>]) -> Self {
        let (mut by_number, mut rest) = ([None; 128], rows);
        while let [row, others @ ..] = rest {
            (by_number[row.number as usize], rest) = (Some(row), others);
        }
        Self { rows, by_number }
    }

    pub fn find(&self, number: u32) -> Option<&'static Opcode<Meaning>> {
        *self.by_number.get(number as usize)?
    }
}

macro_rules! table {
    ($($number:literal $name:ident $meaning:expr;)*) => {
        Table::new(&[$(Opcode { number: $number, name: stringify!($name), meaning: $meaning }),*])
    };
}

/// What a control-flow instruction does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Action {
    Nothing,
    Alu(Clause),
    Fetches,
    /// Starts a loop that takes its count, and perhaps the loop index, from a loop constant.
    Loop {
        counts: bool,
        indexes: bool,
    },
    LoopEnd,
    Continue,
    Break,
    Stack(Stacking),
    Call,
    CallFetchShader,
    Return,
    End,
    Primitive {
        emits: bool,
        cuts: bool,
    },
    Kill,
    Transfer(Transfer),
    Refused(&'static str),
}

/// What an ALU clause does to the stack and to the lanes that fail its predicate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Clause {
    Plain,
    PushBefore,
    PopAfter(u8),
    ElseAfter,
    Continue,
    Break,
}

/// The instructions that work on the stack of lane masks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Stacking {
    Jump,
    Else,
    Pop,
    PopJump,
    /// `pops_first` pops before anything else. `always` pushes even if no lane passes the condition.
    Push {
        pops_first: bool,
        always: bool,
    },
}

/// Where an instruction sends whole registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Transfer {
    Export,
    Stream(u8),
    Scratch,
    Ring,
    Scatter,
}

const NO_REDUCTION_BUFFER: &str = "GX2 has no reduction buffer";
const NO_SHARING: &str = "how GX2 groups the threads that share data is not public";
const NO_DOUBLES: &str = "Latte is an RV730, which has no doubles";

pub(super) static FLOW: Table<Action> = table! {
    0x00 NOP Action::Nothing;
    0x01 TEX Action::Fetches;
    0x02 VTX Action::Fetches;
    0x03 VTX_TC Action::Fetches;
    0x04 LOOP_START Action::Loop { counts: true, indexes: true };
    0x05 LOOP_END Action::LoopEnd;
    0x06 LOOP_START_DX10 Action::Loop { counts: false, indexes: false };
    0x07 LOOP_START_NO_AL Action::Loop { counts: true, indexes: false };
    0x08 LOOP_CONTINUE Action::Continue;
    0x09 LOOP_BREAK Action::Break;
    0x0a JUMP Action::Stack(Stacking::Jump);
    0x0b PUSH Action::Stack(Stacking::Push { pops_first: false, always: false });
    0x0c PUSH_ELSE Action::Stack(Stacking::Push { pops_first: false, always: true });
    0x0d ELSE Action::Stack(Stacking::Else);
    0x0e POP Action::Stack(Stacking::Pop);
    0x0f POP_JUMP Action::Stack(Stacking::PopJump);
    0x10 POP_PUSH Action::Stack(Stacking::Push { pops_first: true, always: false });
    0x11 POP_PUSH_ELSE Action::Stack(Stacking::Push { pops_first: true, always: true });
    0x12 CALL Action::Call;
    0x13 CALL_FS Action::CallFetchShader;
    0x14 RETURN Action::Return;
    0x15 EMIT_VERTEX Action::Primitive { emits: true, cuts: false };
    0x16 EMIT_CUT_VERTEX Action::Primitive { emits: true, cuts: true };
    0x17 CUT_VERTEX Action::Primitive { emits: false, cuts: true };
    0x18 KILL Action::Kill;
    0x19 END_PROGRAM Action::End;
    0x1a WAIT_ACK Action::Nothing;
    0x1b TEX_ACK Action::Fetches;
    0x1c VTX_ACK Action::Fetches;
    0x1d VTX_TC_ACK Action::Fetches;
    0x20 MEM_STREAM0 Action::Transfer(Transfer::Stream(0));
    0x21 MEM_STREAM1 Action::Transfer(Transfer::Stream(1));
    0x22 MEM_STREAM2 Action::Transfer(Transfer::Stream(2));
    0x23 MEM_STREAM3 Action::Transfer(Transfer::Stream(3));
    0x24 MEM_SCRATCH Action::Transfer(Transfer::Scratch);
    0x25 MEM_REDUCTION Action::Refused(NO_REDUCTION_BUFFER);
    0x26 MEM_RING Action::Transfer(Transfer::Ring);
    0x27 EXPORT Action::Transfer(Transfer::Export);
    0x28 EXPORT_DONE Action::Transfer(Transfer::Export);
    0x3a MEM_EXPORT Action::Transfer(Transfer::Scatter);
};

pub(super) static ALU_CLAUSES: Table<Action> = table! {
    0x08 ALU Action::Alu(Clause::Plain);
    0x09 ALU_PUSH_BEFORE Action::Alu(Clause::PushBefore);
    0x0a ALU_POP_AFTER Action::Alu(Clause::PopAfter(1));
    0x0b ALU_POP2_AFTER Action::Alu(Clause::PopAfter(2));
    0x0d ALU_CONTINUE Action::Alu(Clause::Continue);
    0x0e ALU_BREAK Action::Alu(Clause::Break);
    0x0f ALU_ELSE_AFTER Action::Alu(Clause::ElseAfter);
};

/// The slots of a group in which an opcode can run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Unit {
    Any,
    Vector,
    Transcendental,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Compare {
    Equal,
    Unequal,
    Greater,
    AtLeast,
    Less,
    AtMost,
}

/// How a comparison reads its operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Number {
    Float,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) struct Test(pub Compare, pub Number);

/// What stands for an infinite result of the transcendental unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Substitute {
    Infinity,
    Largest,
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum AluMeaning {
    Nothing,
    Move,
    /// One operation of the IR, on floats.
    Float(Op),
    /// The same on integers.
    Integer(Op),
    Shift(Op),
    ToInteger(Op),
    ToFloat(Op),
    Fraction,
    /// The first source if it passes the test against the second, and else the second.
    Extreme(Compare),
    /// A product of this kind, plus the third source, times a factor.
    MulAdd(Op, f32),
    /// The exponent of Direct3D's `lit`, times a factor.
    Lighting(f32),
    /// `FDiv` stands for the reciprocal.
    Approximate(Op, Substitute),
    Circular(Op),
    UnsignedReciprocal,
    /// 1.0 or 0.0.
    SetFloat(Compare),
    /// All bits or none.
    SetMask(Test),
    /// The second source if the first passes the test against zero, and else the third.
    Choose(Test),
    Kill(Test),
    Predicate(Test),
    /// These five keep a count of nested conditions in a register, as Direct3D 9's predication does.
    PredicatePush(Test),
    PredicateInvert,
    PredicatePop,
    PredicateClear,
    PredicateRestore,
    /// Loads the address register from a float plus this much, rounded down.
    AddressFloat(f32),
    AddressInteger,
    /// These three take their sources from all four vector slots.
    Dot(Op),
    Greatest,
    Cube,
    Refused(&'static str),
}

/// The number of sources, the unit and the meaning.
pub(super) type AluRow = (u8, Unit, AluMeaning);

const fn float(compare: Compare) -> Test {
    Test(compare, Number::Float)
}

const fn signed(compare: Compare) -> Test {
    Test(compare, Number::Signed)
}

const fn unsigned(compare: Compare) -> Test {
    Test(compare, Number::Unsigned)
}

pub(super) static OP2: Table<AluRow> = table! {
    0x00 ADD (2, Any, Float(Op::FAdd));
    0x01 MUL (2, Any, Float(Op::FMulLegacy));
    0x02 MUL_IEEE (2, Any, Float(Op::FMul));
    0x03 MAX (2, Any, Extreme(AtLeast));
    0x04 MIN (2, Any, Extreme(Less));
    0x05 MAX_DX10 (2, Any, Float(Op::FMax));
    0x06 MIN_DX10 (2, Any, Float(Op::FMin));
    0x07 FREXP_64 (1, Vector, Refused(NO_DOUBLES));
    0x08 SETE (2, Any, SetFloat(Equal));
    0x09 SETGT (2, Any, SetFloat(Greater));
    0x0a SETGE (2, Any, SetFloat(AtLeast));
    0x0b SETNE (2, Any, SetFloat(Unequal));
    0x0c SETE_DX10 (2, Any, SetMask(float(Equal)));
    0x0d SETGT_DX10 (2, Any, SetMask(float(Greater)));
    0x0e SETGE_DX10 (2, Any, SetMask(float(AtLeast)));
    0x0f SETNE_DX10 (2, Any, SetMask(float(Unequal)));
    0x10 FRACT (1, Any, Fraction);
    0x11 TRUNC (1, Any, Float(Op::Trunc));
    0x12 CEIL (1, Any, Float(Op::Ceil));
    0x13 RNDNE (1, Any, Float(Op::RoundEven));
    0x14 FLOOR (1, Any, Float(Op::Floor));
    0x15 MOVA (1, Vector, AddressFloat(0.5));
    0x16 MOVA_FLOOR (1, Vector, AddressFloat(0.0));
    0x17 ADD_64 (2, Vector, Refused(NO_DOUBLES));
    0x18 MOVA_INT (1, Vector, AddressInteger);
    0x19 MOV (1, Any, Move);
    0x1a NOP (0, Any, Nothing);
    0x1b MUL_64 (2, Vector, Refused(NO_DOUBLES));
    0x1c FLT64_TO_FLT32 (1, Vector, Refused(NO_DOUBLES));
    0x1d FLT32_TO_FLT64 (1, Vector, Refused(NO_DOUBLES));
    0x1e PRED_SETGT_UINT (2, Any, Predicate(unsigned(Greater)));
    0x1f PRED_SETGE_UINT (2, Any, Predicate(unsigned(AtLeast)));
    0x20 PRED_SETE (2, Any, Predicate(float(Equal)));
    0x21 PRED_SETGT (2, Any, Predicate(float(Greater)));
    0x22 PRED_SETGE (2, Any, Predicate(float(AtLeast)));
    0x23 PRED_SETNE (2, Any, Predicate(float(Unequal)));
    0x24 PRED_SET_INV (1, Any, PredicateInvert);
    0x25 PRED_SET_POP (2, Any, PredicatePop);
    0x26 PRED_SET_CLR (0, Any, PredicateClear);
    0x27 PRED_SET_RESTORE (1, Any, PredicateRestore);
    0x28 PRED_SETE_PUSH (2, Any, PredicatePush(float(Equal)));
    0x29 PRED_SETGT_PUSH (2, Any, PredicatePush(float(Greater)));
    0x2a PRED_SETGE_PUSH (2, Any, PredicatePush(float(AtLeast)));
    0x2b PRED_SETNE_PUSH (2, Any, PredicatePush(float(Unequal)));
    0x2c KILLE (2, Any, Kill(float(Equal)));
    0x2d KILLGT (2, Any, Kill(float(Greater)));
    0x2e KILLGE (2, Any, Kill(float(AtLeast)));
    0x2f KILLNE (2, Any, Kill(float(Unequal)));
    0x30 AND_INT (2, Any, Integer(Op::And));
    0x31 OR_INT (2, Any, Integer(Op::Or));
    0x32 XOR_INT (2, Any, Integer(Op::Xor));
    0x33 NOT_INT (1, Any, Integer(Op::Not));
    0x34 ADD_INT (2, Any, Integer(Op::IAdd));
    0x35 SUB_INT (2, Any, Integer(Op::ISub));
    0x36 MAX_INT (2, Any, Integer(Op::SMax));
    0x37 MIN_INT (2, Any, Integer(Op::SMin));
    0x38 MAX_UINT (2, Any, Integer(Op::UMax));
    0x39 MIN_UINT (2, Any, Integer(Op::UMin));
    0x3a SETE_INT (2, Any, SetMask(signed(Equal)));
    0x3b SETGT_INT (2, Any, SetMask(signed(Greater)));
    0x3c SETGE_INT (2, Any, SetMask(signed(AtLeast)));
    0x3d SETNE_INT (2, Any, SetMask(signed(Unequal)));
    0x3e SETGT_UINT (2, Any, SetMask(unsigned(Greater)));
    0x3f SETGE_UINT (2, Any, SetMask(unsigned(AtLeast)));
    0x40 KILLGT_UINT (2, Any, Kill(unsigned(Greater)));
    0x41 KILLGE_UINT (2, Any, Kill(unsigned(AtLeast)));
    0x42 PRED_SETE_INT (2, Any, Predicate(signed(Equal)));
    0x43 PRED_SETGT_INT (2, Any, Predicate(signed(Greater)));
    0x44 PRED_SETGE_INT (2, Any, Predicate(signed(AtLeast)));
    0x45 PRED_SETNE_INT (2, Any, Predicate(signed(Unequal)));
    0x46 KILLE_INT (2, Any, Kill(signed(Equal)));
    0x47 KILLGT_INT (2, Any, Kill(signed(Greater)));
    0x48 KILLGE_INT (2, Any, Kill(signed(AtLeast)));
    0x49 KILLNE_INT (2, Any, Kill(signed(Unequal)));
    0x4a PRED_SETE_PUSH_INT (2, Any, PredicatePush(signed(Equal)));
    0x4b PRED_SETGT_PUSH_INT (2, Any, PredicatePush(signed(Greater)));
    0x4c PRED_SETGE_PUSH_INT (2, Any, PredicatePush(signed(AtLeast)));
    0x4d PRED_SETNE_PUSH_INT (2, Any, PredicatePush(signed(Unequal)));
    0x4e PRED_SETLT_PUSH_INT (2, Any, PredicatePush(signed(Less)));
    0x4f PRED_SETLE_PUSH_INT (2, Any, PredicatePush(signed(AtMost)));
    0x50 DOT4 (2, Vector, Dot(Op::FMulLegacy));
    0x51 DOT4_IEEE (2, Vector, Dot(Op::FMul));
    0x52 CUBE (2, Vector, Cube);
    0x53 MAX4 (1, Vector, Greatest);
    0x60 MOVA_GPR_INT (1, Transcendental, Refused("only the first R600 has it"));
    0x61 EXP_IEEE (1, Transcendental, Float(Op::Exp2));
    0x62 LOG_CLAMPED (1, Transcendental, Approximate(Op::Log2, Substitute::Largest));
    0x63 LOG_IEEE (1, Transcendental, Float(Op::Log2));
    0x64 RECIP_CLAMPED (1, Transcendental, Approximate(Op::FDiv, Substitute::Largest));
    0x65 RECIP_FF (1, Transcendental, Approximate(Op::FDiv, Substitute::Zero));
    0x66 RECIP_IEEE (1, Transcendental, Approximate(Op::FDiv, Substitute::Infinity));
    0x67 RECIPSQRT_CLAMPED (1, Transcendental, Approximate(Op::InverseSqrt, Substitute::Largest));
    0x68 RECIPSQRT_FF (1, Transcendental, Approximate(Op::InverseSqrt, Substitute::Zero));
    0x69 RECIPSQRT_IEEE (1, Transcendental, Float(Op::InverseSqrt));
    0x6a SQRT_IEEE (1, Transcendental, Float(Op::Sqrt));
    0x6b FLT_TO_INT (1, Transcendental, ToInteger(Op::FToSSat));
    0x6c INT_TO_FLT (1, Transcendental, ToFloat(Op::SToF));
    0x6d UINT_TO_FLT (1, Transcendental, ToFloat(Op::UToF));
    0x6e SIN (1, Transcendental, Circular(Op::Sin));
    0x6f COS (1, Transcendental, Circular(Op::Cos));
    0x70 ASHR_INT (2, Any, Shift(Op::SShr));
    0x71 LSHR_INT (2, Any, Shift(Op::UShr));
    0x72 LSHL_INT (2, Any, Shift(Op::Shl));
    0x73 MULLO_INT (2, Transcendental, Integer(Op::IMul));
    0x74 MULHI_INT (2, Transcendental, Integer(Op::SMulHigh));
    0x75 MULLO_UINT (2, Transcendental, Integer(Op::IMul));
    0x76 MULHI_UINT (2, Transcendental, Integer(Op::UMulHigh));
    0x77 RECIP_INT (1, Transcendental, Refused("no open compiler shows how its result is scaled"));
    0x78 RECIP_UINT (1, Transcendental, UnsignedReciprocal);
    0x79 FLT_TO_UINT (1, Transcendental, ToInteger(Op::FToUSat));
    0x7a LDEXP_64 (2, Vector, Refused(NO_DOUBLES));
    0x7b FRACT_64 (1, Vector, Refused(NO_DOUBLES));
    0x7c PRED_SETGT_64 (2, Vector, Refused(NO_DOUBLES));
    0x7d PRED_SETE_64 (2, Vector, Refused(NO_DOUBLES));
    0x7e PRED_SETGE_64 (2, Vector, Refused(NO_DOUBLES));
};

pub(super) static OP3: Table<AluRow> = table! {
    0x08 MULADD_64 (3, Vector, Refused(NO_DOUBLES));
    0x09 MULADD_64_M2 (3, Vector, Refused(NO_DOUBLES));
    0x0a MULADD_64_M4 (3, Vector, Refused(NO_DOUBLES));
    0x0b MULADD_64_D2 (3, Vector, Refused(NO_DOUBLES));
    0x0c MUL_LIT (3, Transcendental, Lighting(1.0));
    0x0d MUL_LIT_M2 (3, Transcendental, Lighting(2.0));
    0x0e MUL_LIT_M4 (3, Transcendental, Lighting(4.0));
    0x0f MUL_LIT_D2 (3, Transcendental, Lighting(0.5));
    0x10 MULADD (3, Any, MulAdd(Op::FMulLegacy, 1.0));
    0x11 MULADD_M2 (3, Any, MulAdd(Op::FMulLegacy, 2.0));
    0x12 MULADD_M4 (3, Any, MulAdd(Op::FMulLegacy, 4.0));
    0x13 MULADD_D2 (3, Any, MulAdd(Op::FMulLegacy, 0.5));
    0x14 MULADD_IEEE (3, Any, MulAdd(Op::FMul, 1.0));
    0x15 MULADD_IEEE_M2 (3, Any, MulAdd(Op::FMul, 2.0));
    0x16 MULADD_IEEE_M4 (3, Any, MulAdd(Op::FMul, 4.0));
    0x17 MULADD_IEEE_D2 (3, Any, MulAdd(Op::FMul, 0.5));
    0x18 CNDE (3, Any, Choose(float(Equal)));
    0x19 CNDGT (3, Any, Choose(float(Greater)));
    0x1a CNDGE (3, Any, Choose(float(AtLeast)));
    0x1c CNDE_INT (3, Any, Choose(signed(Equal)));
    0x1d CNDGT_INT (3, Any, Choose(signed(Greater)));
    0x1e CNDGE_INT (3, Any, Choose(signed(AtLeast)));
};

/// Where a sample's level of detail comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Level {
    Quad,
    /// The quad's, plus the fourth operand.
    Biased,
    /// The fourth operand.
    Given,
    Zero,
    Gradients,
    BiasedGradients,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum FetchMeaning {
    Vertex,
    /// A vertex fetch into the register that the semantic table names.
    Semantic,
    ReadScratch,
    ReadScatter,
    Load,
    Size,
    SampleCount,
    LevelOfDetail,
    /// The field is the axis: 0 along a row of pixels, and 1 along a column.
    Derivative(usize),
    SetGradient(usize),
    KeepGradients,
    SetCubeIndex,
    Gather,
    Sample(Level),
    Compare(Level),
    Refused(&'static str),
}

/// The opcode of a fetch that is one of [`MEMORY`].
pub(super) const MEMORY_FETCH: u32 = 2;

pub(super) static FETCH: Table<FetchMeaning> = table! {
    0x00 VFETCH FetchMeaning::Vertex;
    0x01 SEMANTIC FetchMeaning::Semantic;
    0x03 LD FetchMeaning::Load;
    0x04 GET_TEXTURE_RESINFO FetchMeaning::Size;
    0x05 GET_NUMBER_OF_SAMPLES FetchMeaning::SampleCount;
    0x06 GET_COMP_TEX_LOD FetchMeaning::LevelOfDetail;
    0x07 GET_GRADIENTS_H FetchMeaning::Derivative(0);
    0x08 GET_GRADIENTS_V FetchMeaning::Derivative(1);
    0x09 GET_LERP FetchMeaning::Refused("no open compiler shows the order of its results");
    0x0a KEEP_GRADIENTS FetchMeaning::KeepGradients;
    0x0b SET_GRADIENTS_H FetchMeaning::SetGradient(0);
    0x0c SET_GRADIENTS_V FetchMeaning::SetGradient(1);
    0x0d PASS FetchMeaning::Refused("it gives the address of a texel in tiled memory");
    0x0e SET_CUBEMAP_INDEX FetchMeaning::SetCubeIndex;
    0x0f FETCH4 FetchMeaning::Gather;
    0x10 SAMPLE FetchMeaning::Sample(Level::Quad);
    0x11 SAMPLE_L FetchMeaning::Sample(Level::Given);
    0x12 SAMPLE_LB FetchMeaning::Sample(Level::Biased);
    0x13 SAMPLE_LZ FetchMeaning::Sample(Level::Zero);
    0x14 SAMPLE_G FetchMeaning::Sample(Level::Gradients);
    0x15 SAMPLE_G_L FetchMeaning::Sample(Level::Given);
    0x16 SAMPLE_G_LB FetchMeaning::Sample(Level::BiasedGradients);
    0x17 SAMPLE_G_LZ FetchMeaning::Sample(Level::Zero);
    0x18 SAMPLE_C FetchMeaning::Compare(Level::Quad);
    0x19 SAMPLE_C_L FetchMeaning::Compare(Level::Given);
    0x1a SAMPLE_C_LB FetchMeaning::Compare(Level::Biased);
    0x1b SAMPLE_C_LZ FetchMeaning::Compare(Level::Zero);
    0x1c SAMPLE_C_G FetchMeaning::Compare(Level::Gradients);
    0x1d SAMPLE_C_G_L FetchMeaning::Compare(Level::Given);
    0x1e SAMPLE_C_G_LB FetchMeaning::Compare(Level::BiasedGradients);
    0x1f SAMPLE_C_G_LZ FetchMeaning::Compare(Level::Zero);
};

pub(super) static MEMORY: Table<FetchMeaning> = table! {
    0x00 READ_SCRATCH FetchMeaning::ReadScratch;
    0x01 READ_REDUCTION FetchMeaning::Refused(NO_REDUCTION_BUFFER);
    0x02 READ_SCATTER FetchMeaning::ReadScatter;
    0x04 LOCAL_DS_WRITE FetchMeaning::Refused(NO_SHARING);
    0x05 LOCAL_DS_READ FetchMeaning::Refused(NO_SHARING);
    0x06 GLOBAL_DS_WRITE FetchMeaning::Refused(NO_SHARING);
    0x07 GLOBAL_DS_READ FetchMeaning::Refused(NO_SHARING);
};
