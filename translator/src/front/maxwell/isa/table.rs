//! Every opcode, declared once. The decoder, the disassembler and the coverage page derive from it, and the lifter
//! reads an instruction's fields through it.
//!
//! An opcode is `Variant "MNEMONIC" family { layouts }`, and a layout is `forms => fields;`. A form gives the top 16
//! bits of the word. Of the top 13, those that no field covers tell the form from all others. Fields come in the order
//! in which they are written, each as `Name@position(syntax)`, less whatever is [usual](Field::usual) for it.

use super::field::*;
use super::syntax::*;

/// Who deals with an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// It computes registers, predicates or flags from others, within one lane.
    Alu,
    Flow,
    Memory,
    Texture,
    Surface,
    /// It reads a stage's inputs or writes its outputs.
    Attribute,
    /// It involves other threads, or tells this one its place among them.
    Warp,
    /// It only affects the guest's timing or caches.
    Hint,
    Refused(&'static str),
}

/// Where the sources [`Field::B`] and [`Field::C`] are. Unless said otherwise, C is a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// B is a register, or there are no such sources.
    Plain,
    /// B is in a constant bank.
    Constant,
    /// B is a register, and C is in a constant bank.
    Swapped,
    /// B is a signed number of 20 bits.
    Integer,
    /// B is the top 20 bits of a float.
    Float,
    /// B is the top 10 bits of each of two half floats.
    Halves,
    /// B is the field [`Field::Number`].
    Short,
    /// B has 32 bits, and C is the destination.
    Long,
}

#[derive(Debug)]
pub(super) struct Row {
    pub opcode: Opcode,
    pub form: Form,
    pub pattern: u16,
    pub layout: &'static Layout,
}

const DEBUG: Family = Family::Refused("it hands the warp to a debugger or to the driver's trap handler");
const TRAP: Family = Family::Refused("it belongs to the trap handler, which is the guest driver's code");
const UNDOCUMENTED: Family = Family::Refused("no public source defines its result, and no public compiler writes it");

const FMZ: Syntax = suffix("_ FTZ FMZ");
const UNLESS_PT: Syntax = PREDICATE.unless(7);
const UNLESS_RZ: Syntax = REGISTER.unless(255);
const MEMORY: Syntax = address("");
const ATTRIBUTE: Syntax = address("a");
const BYTE: Syntax = postfix("_ B1 B2 B3");
const UPPER: Syntax = postfix("_ H1");
const SIGNED_RESULT: Syntax = suffix("UD _");
const VIDEO_MERGE: Syntax = suffix("MRG_16H MRG_16L MRG_8B0 MRG_8B2 ACC MIN MAX _");
const GATHER_OFFSETS: Syntax = suffix("_ AOFFI PTP");
const COMPONENTS: Syntax = suffix("? R G RG B RB GB RGB A RA GA RGA BA RBA GBA _");
const GLOBAL_ATOMIC: Syntax = suffix("ADD MIN MAX INC DEC AND OR XOR EXCH ? SAFEADD");
const NO_SLOT: Syntax = word("0x0");
const CACHE_OPERATION: Syntax = suffix("QRY1 PF1 PF1.5 PF2 WB IV IVALL RS WBALL RSLB");
const QUERY: Syntax = word(
    "? TEX_HEADER_DIMENSION TEX_HEADER_TEXTURE_TYPE ? ? TEX_HEADER_SAMPLER_POS ? ? ? ? ? ? ? ? ? ? \
     TEX_SAMPLER_FILTER ? TEX_SAMPLER_LOD ? TEX_SAMPLER_WRAP ? TEX_SAMPLER_BORDER_COLOR ? ? ? ? ? ? ? ? ? ?",
);

macro_rules! opcodes {
    (@or $default:expr;) => { $default };
    (@or $default:expr; $given:expr) => { $given };
    (@rows $variant:ident [$($form:ident $pattern:literal)*] $items:expr) => {{
        const LAYOUT: &Layout = &Layout::new($items, &[$($pattern),*]);
        &[$(Row { opcode: Opcode::$variant, form: Form::$form, pattern: $pattern, layout: LAYOUT }),*]
    }};
    ($($variant:ident $name:literal $family:ident {$(
        $($form:ident $pattern:literal),* => $($field:ident $(@ $position:tt)? $(($syntax:expr))?)*;
    )*})*) => {
        /// An operation, in all its forms.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Opcode { $($variant,)* }

        impl Opcode {
            /// The mnemonic.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            #[inline]
            pub fn family(self) -> Family {
                use Family::*;
                const FAMILIES: &[Family] = &[$($family),*];
                FAMILIES[self as usize]
            }
        }

        /// The rows of each layout.
        pub(super) static LAYOUTS: &[&[Row]] = &[$($(opcodes!(@rows $variant [$($form $pattern)*] &[$(Item {
            field: Field::$field,
            position: opcodes!(@or Field::$field.usual().position; $($position)?),
            syntax: opcodes!(@or Field::$field.usual().syntax; $($syntax)?),
        }),*]),)*)*];
    };
}

opcodes! {
    Fadd "FADD" Alu {
        Plain 0x5c58, Constant 0x4c58, Float 0x3858 => Ftz Round Sat Rd Cc NegA AbsA Ra NegB AbsB B;
        Long 0x0800 => Ftz@55 Rd Cc@52 NegA@56 AbsA@54 Ra NegB@53 AbsB@57 B;
    }
    Fmul "FMUL" Alu {
        Plain 0x5c68, Constant 0x4c68, Float 0x3868 => Ftz(FMZ) Scale Round Sat Rd Cc Ra NegB@48 B;
        Long 0x1e00 => Ftz@53(FMZ) Sat@55 Rd Cc@52 Ra B;
    }
    Ffma "FFMA" Alu {
        Plain 0x5980, Constant 0x4980, Swapped 0x5180, Float 0x3280 =>
            Ftz@53(FMZ) Round@51 Sat Rd Cc Ra NegB@48 B NegC C;
        Long 0x0c00 => Ftz@53(FMZ) Sat@55 Rd Cc@52 NegA@56 Ra B NegC@57 C;
    }
    Fmnmx "FMNMX" Alu { Plain 0x5c60, Constant 0x4c60, Float 0x3860 => Ftz Rd Cc NegA AbsA Ra NegB AbsB B Pc; }
    Fcmp "FCMP" Alu { Plain 0x5ba0, Constant 0x4ba0, Swapped 0x53a0, Float 0x36a0 => Compare(own(4)) Ftz@47 Rd Ra B C; }
    Fset "FSET" Alu {
        Plain 0x5800, Constant 0x4800, Float 0x3000 =>
            BoolFloat@52 Compare Ftz@55 Combine Rd Cc NegA@43 AbsA@54 Ra NegB@53 AbsB@44 B Pc;
    }
    Fsetp "FSETP" Alu {
        Plain 0x5bb0, Constant 0x4bb0, Float 0x36b0 =>
            Compare Ftz@47 Combine Pd Pd2 NegA@43 AbsA@7 Ra NegB@6 AbsB@44 B Pc;
    }
    Fchk "FCHK" Alu {
        Plain 0x5c88, Constant 0x4c88, Float 0x3888 =>
            Mode@39(Syntax { width: 6, ..suffix("DIVIDE") }) Pd NegA AbsA Ra NegB AbsB B;
    }
    Rro "RRO" Alu { Plain 0x5c90, Constant 0x4c90, Float 0x3890 => Mode@39(suffix("SINCOS EX2")) Rd NegB AbsB B; }
    Mufu "MUFU" Alu { Plain 0x5080 => Function Sat Rd NegA AbsA Ra; }

    Dadd "DADD" Alu { Plain 0x5c70, Constant 0x4c70, Float 0x3870 => Round Rd Cc NegA AbsA Ra NegB AbsB B; }
    Dmul "DMUL" Alu { Plain 0x5c80, Constant 0x4c80, Float 0x3880 => Round Rd Cc Ra NegB@48 B; }
    Dfma "DFMA" Alu {
        Plain 0x5b70, Constant 0x4b70, Swapped 0x5370, Float 0x3670 => Round@50 Rd Cc Ra NegB@48 B NegC C;
    }
    Dmnmx "DMNMX" Alu { Plain 0x5c50, Constant 0x4c50, Float 0x3850 => Rd Cc NegA AbsA Ra NegB AbsB B Pc; }
    Dset "DSET" Alu {
        Plain 0x5900, Constant 0x4900, Float 0x3200 =>
            BoolFloat@52 Compare Combine Rd Cc NegA@43 AbsA@54 Ra NegB@53 AbsB@44 B Pc;
    }
    Dsetp "DSETP" Alu {
        Plain 0x5b80, Constant 0x4b80, Float 0x3680 => Compare Combine Pd Pd2 NegA@43 AbsA@7 Ra NegB@6 AbsB@44 B Pc;
    }

    Hadd2 "HADD2" Alu {
        Plain 0x5d10 => Merge Ftz@39 Sat@32 Rd NegA@43 AbsA@44 Ra PartA NegB@31 AbsB@30 B PartB;
        Constant 0x7a80 => Merge Ftz@39 Sat@52 Rd NegA@43 AbsA@44 Ra PartA NegB@56 AbsB@54 B Unused@51 Unused@53;
        Halves 0x7a00 => Merge Ftz@39 Sat@52 Rd NegA@43 AbsA@44 Ra PartA B Unused@51 Unused@53(hidden(2));
        Long 0x2c00 => Ftz@55 Sat@52 Rd NegA@56 Ra PartA@53 B;
    }
    Hmul2 "HMUL2" Alu {
        Plain 0x5d08 => Merge Ftz@39(FMZ) Sat@32 Rd AbsA@44 Ra PartA NegB@31 AbsB@30 B PartB;
        Constant 0x7880 => Merge Ftz@39(FMZ) Sat@52 Rd AbsA@44 Ra PartA NegB@43 AbsB@54 B Unused@51 Unused@53 Unused@56;
        Halves 0x7800 => Merge Ftz@39(FMZ) Sat@52 Rd NegA@43 AbsA@44 Ra PartA B Unused@51 Unused@53(hidden(2));
        Long 0x2a00 => Ftz@55(FMZ) Sat@52 Rd Ra PartA@53 B;
    }
    Hfma2 "HFMA2" Alu {
        Plain 0x5d00 => Merge Ftz@37(FMZ) Sat@32 Rd Ra PartA NegB@31 B PartB NegC@30 C PartC@35;
        Constant 0x7080 => Merge Ftz@57(FMZ) Sat@52 Rd Ra PartA NegB@56 B NegC@51 C PartC;
        Swapped 0x6080 => Merge Ftz@57(FMZ) Sat@52 Rd Ra PartA NegB@56 B PartB@53 NegC@51 C;
        Halves 0x7000 => Merge Ftz@57(FMZ) Sat@52 Rd Ra PartA B NegC@51 C PartC;
        Long 0x2800 => Ftz@55(FMZ) Rd Ra PartA@53 B NegC@52 C;
    }
    Hset2 "HSET2" Alu {
        Plain 0x5d18 => BoolFloat@49 Compare@35 Ftz@50 Combine Rd NegA@43 AbsA@44 Ra PartA NegB@31 AbsB@30 B PartB Pc;
        Constant 0x7c80 => BoolFloat@53 Compare@49 Ftz@54 Combine Rd NegA@43 AbsA@44 Ra PartA NegB@56 B Pc;
        Halves 0x7c00 => BoolFloat@53 Compare@49 Ftz@54 Combine Rd NegA@43 AbsA@44 Ra PartA B Pc;
    }
    Hsetp2 "HSETP2" Alu {
        Plain 0x5d20 =>
            Compare@35 Mode@49(suffix("_ H_AND")) Ftz@6 Combine
            Pd Pd2 NegA@43 AbsA@44 Ra PartA NegB@31 AbsB@30 B PartB Pc;
        Constant 0x7e80 =>
            Compare@49 Mode@53(suffix("_ H_AND")) Ftz@6 Combine Pd Pd2 NegA@43 AbsA@44 Ra PartA NegB@56 AbsB@54 B Pc;
        Halves 0x7e00 =>
            Compare@49 Mode@53(suffix("_ H_AND")) Ftz@6 Combine Pd Pd2 NegA@43 AbsA@44 Ra PartA B Pc Unused@54;
    }

    F2f "F2F" Alu {
        Plain 0x5ca8, Constant 0x4ca8, Float 0x38a8 =>
            Ftz ResultType SourceType Integral Round(own(2)) Sat Rd Cc NegB AbsB B PartB@41(own(1));
    }
    F2i "F2I" Alu {
        Plain 0x5cb0, Constant 0x4cb0, Float 0x38b0 =>
            Ftz SignedResult ResultType(special("? 16 32 64")) SourceType Round(suffix("_ FLOOR CEIL TRUNC"))
            Rd Cc NegB AbsB B PartB@41(own(1));
    }
    I2f "I2F" Alu {
        Plain 0x5cb8, Constant 0x4cb8, Integer 0x38b8 =>
            ResultType SignedB@13 SourceType(special("8 16 32 64")) Round Rd Cc NegB AbsB B PartB@41(own(2));
    }
    I2i "I2I" Alu {
        Plain 0x5ce0, Constant 0x4ce0, Integer 0x38e0 =>
            SignedResult ResultType(special("8 16 32")) SignedB@13 SourceType(special("8 16 32")) Sat
            Rd Cc NegB AbsB B PartB@41(own(2));
    }

    Iadd "IADD" Alu {
        Plain 0x5c10, Constant 0x4c10, Integer 0x3810 => PlusOne Sat X Rd Cc NegA@49 Ra NegB@48 B;
        Long 0x1c00 => PlusOne@55(suffix("_ ? _ PO")) Sat@54 X@53 Rd Cc@52 NegA@56 Ra B;
    }
    Iadd3 "IADD3" Alu {
        Plain 0x5cc0 =>
            Mode@37(suffix("_ RS LS")) X@48 Rd Cc
            NegA@51 Ra PartA@35(WORD_HALF) NegB@50 B PartB@33(WORD_HALF) NegC C PartC@31(WORD_HALF);
        Constant 0x4cc0, Integer 0x38c0 => X@48 Rd Cc NegA@51 Ra NegB@50 B NegC C;
    }
    Iscadd "ISCADD" Alu {
        Plain 0x5c18, Constant 0x4c18, Integer 0x3818 => PlusOne Rd Cc NegA@49 Ra NegB@48 B Shift;
        Long 0x1400 => Rd Cc@52 Ra B Shift@53;
    }
    Lea "LEA" Alu {
        Plain 0x5bd0, Constant 0x4bd0, Integer 0x36d0 =>
            X@46 Pd@48(UNLESS_PT) Rd Cc NegA@45 Ra B Shift(number(5).unless(0));
        Plain 0x5bd8 => High@SET X@38 Pd@48(UNLESS_PT) Rd Cc NegA@37 Ra B C Shift@28(number(5).unless(0));
        Constant 0x1800 => High@SET X@57 Pd@48(UNLESS_PT) Rd Cc NegA@56 Ra B C Shift@51(number(5).unless(0));
    }
    Imul "IMUL" Alu {
        Plain 0x5c38, Constant 0x4c38, Integer 0x3838 => SignedA@40 SignedB@41 High Rd Cc Ra B;
        Long 0x1f00 => SignedA@54 SignedB@55 High@53 Rd Cc@52 Ra B;
    }
    Imad "IMAD" Alu {
        Plain 0x5a00, Constant 0x4a00, Swapped 0x5200, Integer 0x3400 =>
            SignedA SignedB@53 High@54 PlusOne@51 Sat X@49 Rd Cc NegA@52 Ra B NegC@51 C;
        Long 0x1000 => SignedA@54 SignedB@57 High@53 PlusOne@55 Rd Cc@52 NegA@56 Ra B NegC@55 C;
    }
    Imadsp "IMADSP" Alu {
        Plain 0x5a80, Constant 0x4a80, Swapped 0x5280, Integer 0x3480 =>
            SignedA PartA@49(hidden(2)) SignedB@53 PartB@54(hidden(1)) PartC@51(special("_ _ _")) Rd Cc Ra B C;
    }
    Xmad "XMAD" Alu {
        Plain 0x5b00 =>
            SignedA SignedB Psl Mode@50(suffix("_ CLO CHI CSFU CBCC")) Merge@37(suffix("_ MRG")) X@38
            Rd Cc Ra PartA@53(UPPER) B PartB@35(UPPER) C;
        Constant 0x4e00 =>
            SignedA SignedB Psl@55 Mode@50(suffix("_ CLO CHI CSFU")) Merge@56(suffix("_ MRG")) X@54
            Rd Cc Ra PartA@53(UPPER) B PartB@52(UPPER) C;
        Swapped 0x5100 =>
            SignedA SignedB Mode@50(suffix("_ CLO CHI CSFU")) X@54 Rd Cc Ra PartA@53(UPPER) B PartB@52(UPPER) C;
        Short 0x3600 =>
            SignedA SignedB Psl Mode@50(suffix("_ CLO CHI CSFU CBCC")) Merge@37(suffix("_ MRG")) X@38
            Rd Cc Ra PartA@53(UPPER) Number(hidden(16)) B C Unused@56;
    }
    Imnmx "IMNMX" Alu {
        Plain 0x5c20, Constant 0x4c20, Integer 0x3820 => Signed Mode@43(suffix("_ XLO XMED XHI")) Rd Cc Ra B Pc;
    }
    Icmp "ICMP" Alu {
        Plain 0x5b40, Constant 0x4b40, Swapped 0x5340, Integer 0x3640 => Compare@49(INTEGER_COMPARE) Signed Rd Ra B C;
    }
    Iset "ISET" Alu {
        Plain 0x5b50, Constant 0x4b50, Integer 0x3650 =>
            BoolFloat Compare@49(INTEGER_COMPARE) Signed X Combine Rd Cc Ra B Pc;
    }
    Isetp "ISETP" Alu {
        Plain 0x5b60, Constant 0x4b60, Integer 0x3660 => Compare@49(INTEGER_COMPARE) Signed X Combine Pd Pd2 Ra B Pc;
    }

    Lop "LOP" Alu {
        Plain 0x5c40, Constant 0x4c40, Integer 0x3840 => Logic X Outcome Pd@48(UNLESS_PT) Rd Cc NotA Ra NotB B;
        Long 0x0400 => Logic@53 X@57 Rd Cc@52 NotA@55 Ra NotB@56 B;
    }
    Lop3 "LOP3" Alu {
        Plain 0x5be0 => Text(suffix("LUT")) X@38 Outcome@36 Pd@48(UNLESS_PT) Rd Cc Ra B C Table@28;
        Constant 0x0200 => Text(suffix("LUT")) X@56 Rd Cc Ra B C Table;
        Integer 0x3c00 => Text(suffix("LUT")) X@57 Rd Cc Ra B C Table;
    }
    Shl "SHL" Alu { Plain 0x5c48, Constant 0x4c48, Integer 0x3848 => Wrap X Rd Cc Ra B; }
    Shr "SHR" Alu {
        Plain 0x5c28, Constant 0x4c28, Integer 0x3828 => Signed Wrap X(suffix("_ ? X XHI")) Reverse Rd Cc Ra B;
    }
    Shf "SHF" Alu {
        Plain 0x5bf8 => Left@SET Wrap@50 Size@37(suffix("_ ? U64 S64")) X@49(hidden(1)) High@48(own(1)) Rd Cc Ra B C;
        Plain 0x5cf8 =>
            Text(suffix("R")) Wrap@50 Size@37(suffix("_ ? U64 S64")) X@49(hidden(1)) High@48(own(1)) Rd Cc Ra B C;
        Short 0x36f8 =>
            Left@SET Wrap@50 Size@37(suffix("_ ? U64 S64")) X@49(hidden(1)) High@48(own(1))
            Rd Cc Ra Number(hidden(6)) B C Unused@56;
        Short 0x38f8 =>
            Text(suffix("R")) Wrap@50 Size@37(suffix("_ ? U64 S64")) X@49(hidden(1)) High@48(own(1))
            Rd Cc Ra Number(hidden(6)) B C Unused@56;
    }
    Bfe "BFE" Alu { Plain 0x5c00, Constant 0x4c00, Integer 0x3800 => Signed Reverse Rd Cc Ra B; }
    Bfi "BFI" Alu { Plain 0x5bf0, Constant 0x4bf0, Swapped 0x53f0, Integer 0x36f0 => Rd Cc Ra B C; }
    Flo "FLO" Alu { Plain 0x5c30, Constant 0x4c30, Integer 0x3830 => Signed Mode@41(suffix("_ SH")) Rd Cc NotB B; }
    Popc "POPC" Alu { Plain 0x5c08, Constant 0x4c08, Integer 0x3808 => Rd NotB B; }
    Prmt "PRMT" Alu {
        Plain 0x5bc0, Constant 0x4bc0, Swapped 0x53c0, Integer 0x36c0 =>
            Mode@48(suffix("_ F4E B4E RC8 ECL ECR RC16 ? ?")) Rd Ra B C;
    }

    Vadd "VADD" Alu {
        Short 0x2000 =>
            SignedResult@54(SIGNED_RESULT) SignedA SignedB PlusOne@56 Sat@55 Merge@51(VIDEO_MERGE)
            Rd Cc NegA@57 Ra PartA@36(VIDEO_PART) HasRb Number(hidden(16)) NegB@56 B PartB(own(3)) C;
    }
    Vabsdiff "VABSDIFF" Alu {
        Short 0x5400 =>
            SignedResult@54(suffix("_ SD")) SignedA SignedB Sat@55 Merge@51(VIDEO_MERGE)
            Rd Cc Ra PartA@36(VIDEO_PART) HasRb Number(hidden(16)) B PartB(own(3)) C;
    }
    Vmnmx "VMNMX" Alu {
        Short 0x3a00 =>
            SignedResult@54(SIGNED_RESULT) SignedA SignedB Mode@56(suffix("_ MX")) Sat@55 Merge@51(VIDEO_MERGE)
            Rd Cc Ra PartA@36(VIDEO_PART) HasRb Number(hidden(16)) B PartB(own(3)) C;
    }
    Vshl "VSHL" Alu {
        Short 0x5700 =>
            SignedResult@54(SIGNED_RESULT) SignedA Wrap@49 Sat@55 Merge@51(VIDEO_MERGE)
            Rd Cc Ra PartA@36(VIDEO_PART) HasRb Number(hidden(16)) B PartB(own(3)) C;
    }
    Vshr "VSHR" Alu {
        Short 0x5600 =>
            SignedResult@54(SIGNED_RESULT) SignedA Wrap@49 Sat@55 Merge@51(VIDEO_MERGE)
            Rd Cc Ra PartA@36(VIDEO_PART) HasRb Number(hidden(16)) B PartB(own(3)) C;
    }
    Vmad "VMAD" Alu {
        Short 0x5f00 =>
            SignedA SignedB PlusOne@53 Scale@51(suffix("_ SHR_7 SHR_15")) Sat@55
            Rd Cc NegA@54 Ra PartA@36(VIDEO_PART) HasRb Number(hidden(16)) B PartB(own(3)) NegC@53 C;
    }
    Vset "VSET" Alu {
        Short 0x4000 =>
            Compare@54(INTEGER_COMPARE) SignedA SignedB Merge@51(VIDEO_MERGE)
            Rd Cc Ra PartA@36(VIDEO_PART) HasRb Number(hidden(16)) B PartB(own(3)) C;
    }
    Vsetp "VSETP" Alu {
        Short 0x50f0 =>
            Compare@43(own(2)) Greater SignedA SignedB Combine
            Pd Pd2 Ra PartA@36(VIDEO_PART) HasRb Number(hidden(16)) B PartB(own(3)) Pc;
    }
    Vabsdiff4 "VABSDIFF4" Alu {
        Short 0x5000 =>
            SignedResult@38(suffix("_ SD")) SignedA SignedB Sat
            Merge@53(suffix("_ ACC ?")) Mask@51(own(2)) Lanes@36(hidden(2)) Rd Cc
            Ra PartA@32(postfix("0000 1111 2222 3333 _ 4321 5432 6543 3201 3012 0213 3120 1230 2310"))
            Number(hidden(8)) B PartB(postfix("4444 5555 6666 7777 _ 6543 5432 4321 4567 6745 5476 ? ? ? ? _")) C;
    }

    Mov "MOV" Alu {
        Plain 0x5c98, Constant 0x4c98, Integer 0x3898 => Rd B Lanes;
        Long 0x0100 => Rd B Lanes@12;
    }
    Sel "SEL" Alu { Plain 0x5ca0, Constant 0x4ca0, Integer 0x38a0 => Rd Ra B Pc; }
    Pset "PSET" Alu { Plain 0x5088 => BoolFloat Logic@24(suffix("AND OR XOR")) Combine Rd Cc Pa Pb Pc; }
    Psetp "PSETP" Alu { Plain 0x5090 => Logic@24(suffix("AND OR XOR")) Combine Pd Pd2 Pa Pb Pc; }
    Cset "CSET" Alu { Plain 0x5098 => BoolFloat Test@8(TEST_SUFFIX) Combine Rd Cc Text(word("CC")) Pc; }
    Csetp "CSETP" Alu { Plain 0x50a0 => Test@8(TEST_SUFFIX) Combine Pd Pd2 Text(word("CC")) Pc; }
    P2r "P2R" Alu {
        Plain 0x5ce8, Constant 0x4ce8, Integer 0x38e8 =>
            PartA@41(suffix("_ B1 B2 B3")) Rd Mode@40(word("PR CC")) Ra B;
    }
    R2p "R2P" Alu { Plain 0x5cf0, Constant 0x4cf0, Integer 0x38f0 => Mode@40(word("PR CC")) Ra PartA@41(BYTE) B; }

    Bra "BRA" Flow { Plain 0xe240 => Uniform Limit Test Indirect Bank Target Unused@51; }
    Brx "BRX" Flow { Plain 0xe250 => Limit Test Indirect Bank Ra(hidden(8)) Target Unused@51; }
    Jmp "JMP" Flow { Plain 0xe210 => Uniform Limit Test Indirect Bank Target(own(32)); }
    Jmx "JMX" Flow { Plain 0xe200 => Limit Test Indirect Bank Ra(hidden(8)) Target(own(32)); }
    Cal "CAL" Flow { Plain 0xe260 => Mode@6(suffix("NOINC _")) Indirect Bank Target Unused@51; }
    Jcal "JCAL" Flow { Plain 0xe220 => Mode@6(suffix("NOINC _")) Indirect Bank Target(own(32)); }
    Pret "PRET" Flow { Plain 0xe270 => Mode@6(suffix("NOINC _")) Indirect Bank Target Unused@51; }
    Ret "RET" Flow { Plain 0xe320 => Test Unused@51; }
    Ssy "SSY" Flow { Plain 0xe290 => Indirect Bank Target Unused@51; }
    Sync "SYNC" Flow { Plain 0xf0f8 => Test; }
    Pbk "PBK" Flow { Plain 0xe2a0 => Indirect Bank Target Unused@51; }
    Brk "BRK" Flow { Plain 0xe340 => Test Unused@51; }
    Pcnt "PCNT" Flow { Plain 0xe2b0 => Indirect Bank Target Unused@51; }
    Cont "CONT" Flow { Plain 0xe350 => Test Unused@51; }
    Plongjmp "PLONGJMP" Flow { Plain 0xe280 => Indirect Bank Target Unused@51; }
    Longjmp "LONGJMP" Flow { Plain 0xe310 => Test Unused@51; }
    Pexit "PEXIT" Flow { Plain 0xe230 => Target Unused@51; }
    Exit "EXIT" Flow { Plain 0xe300 => Mode@5(suffix("_ KEEPREFCOUNT")) Test Unused@51; }
    Kil "KIL" Flow { Plain 0xe330 => Test Unused@51; }

    Ldc "LDC" Memory {
        Plain 0xef90 =>
            Size(suffix("U8 S8 U16 S16 _ 64")) Mode@44(suffix("_ IL IS ISL"))
            Rd Bank Offset(hidden(16)) Ra(address("c"));
    }
    Ld "LD" Memory {
        Plain 0x8000 =>
            Wide@52 Cache@56 Size@53(suffix("U8 S8 U16 S16 _ 64 128 U.128"))
            Rd Offset(hidden(32)) Ra(MEMORY) Pa@58(UNLESS_PT);
    }
    St "ST" Memory {
        Plain 0xa000 => Wide@52 Cache@56(STORE_CACHE) Size@53 Offset(hidden(32)) Ra(MEMORY) Rd Pa@58(UNLESS_PT);
    }
    Ldg "LDG" Memory {
        Plain 0xeed0 => Wide Cache Size(suffix("U8 S8 U16 S16 _ 64 128 U.128")) Rd Offset Ra(MEMORY);
        Plain 0xeec8 =>
            Wide Cache Size(suffix("U8 S8 U16 S16 _ 64 128 U.128")) Sparse@41(PREDICATE)
            Rd Offset(hidden(20)) Ra(MEMORY);
    }
    Stg "STG" Memory { Plain 0xeed8 => Wide Cache(STORE_CACHE) Size Offset Ra(MEMORY) Rd; }
    Ldl "LDL" Memory { Plain 0xef40 => Cache@44(suffix("_ LU CI CV")) Size Rd Offset Ra(MEMORY); }
    Stl "STL" Memory { Plain 0xef50 => Cache@44(STORE_CACHE) Size Offset Ra(MEMORY) Rd; }
    Lds "LDS" Memory { Plain 0xef48 => Uniform@44 Size(special("U8 S8 U16 S16 32 64 128")) Rd Offset Ra(MEMORY); }
    Sts "STS" Memory { Plain 0xef58 => Size Offset Ra(MEMORY) Rd; }
    Atoms "ATOMS" Memory {
        Plain 0xec00 =>
            AtomicOp AtomicType@28(suffix("_ S32 U64 S64")) Rd Offset@30(hidden(22).in_words()) Ra(MEMORY) Rb;
        Plain 0xee00 =>
            Cas@SET(hidden(1)) Mode@53(suffix("CAST CAST.SPIN CAS")) Size@52(suffix("_ 64"))
            Rd Offset@30(hidden(22).in_words()) Ra(MEMORY) Rb(hidden(8)) CasOperands@28;
    }
    Atom "ATOM" Memory {
        Plain 0xed00 =>
            Wide@48 AtomicOp(GLOBAL_ATOMIC) AtomicType
            Rd Offset@28(hidden(20)) Ra(MEMORY) Rb;
        Plain 0xeef0 =>
            Wide@48 Cas@SET Size@49(suffix("_ 64")) Rd Offset@28(hidden(20)) Ra(MEMORY) Rb(hidden(8)) CasOperands;
        Plain 0xee60 => Wide@48 AtomicOp@44(GLOBAL_ATOMIC) AtomicType Sparse@41(PREDICATE) Rd Ra(MEMORY) Rb;
        Plain 0xee70 =>
            Wide@48 Cas@SET Size@49(suffix("_ 64")) Sparse@41(PREDICATE) Rd Ra(MEMORY) Rb(hidden(8)) CasOperands;
    }
    Red "RED" Memory {
        Plain 0xebf8 => Wide@48 AtomicOp@23(SHORT_ATOMIC) AtomicType@20 Offset@28(hidden(20)) Ra(MEMORY) Rd;
    }
    Cctl "CCTL" Hint {
        Plain 0xef60 =>
            Wide@52 Cache@4(suffix("_ U C I CRS")) Mode(CACHE_OPERATION) Offset@22(hidden(30).in_words()) Ra(MEMORY);
    }
    Cctll "CCTLL" Hint {
        Plain 0xef80 => Cache@4(suffix("_ CRS ?")) Mode(CACHE_OPERATION) Offset@22(hidden(22).in_words()) Ra(MEMORY);
    }
    Cctlt "CCTLT" Hint { Plain 0xebf0 => Mode(suffix("IVALL IVTH ?")) Slot; Plain 0xebe8 => Text(suffix("IVTH")) Rc; }

    Tex "TEX" Texture {
        Plain 0xc000 => Lod LodClamp Aoffi Dc Ndv NoDep Sparse(UNLESS_PT) Rd Ra Rb(UNLESS_RZ) Slot Dimension Mask;
        Plain 0xde80 =>
            Bindless@SET Lod@37 LodClamp@40 Aoffi@36 Dc Ndv NoDep Sparse(UNLESS_PT)
            Rd Ra Rb(UNLESS_RZ) Text(NO_SLOT) Dimension Mask;
    }
    Texs "TEXS" Texture {
        Plain 0xd000 =>
            Full Shape(special("LZ _ LZ LL DC LL.DC LZ.DC _ LZ LZ.DC _ LZ _ LL")) NoDep
            Rd2 Rd Ra Rb(UNLESS_RZ) Slot Mask@50(own(3));
    }
    Tld "TLD" Texture {
        Plain 0xdc00 =>
            Bindless@56 Lod(suffix("LZ LL")) Aoffi@35 Multisample Clamp@54(suffix("_ CL")) NoDep
            Sparse(UNLESS_PT) Rd Ra Rb(UNLESS_RZ) Slot Dimension Mask;
    }
    Tlds "TLDS" Texture {
        Plain 0xd200 =>
            Full Shape(special("LZ LL LZ ? LZ.AOFFI LL LZ.MS LZ LZ ? ? ? LL.AOFFI")) NoDep
            Rd2 Rd Ra Rb(UNLESS_RZ) Slot Mask@50(own(3));
    }
    Tld4 "TLD4" Texture {
        Plain 0xc800 =>
            Component Aoffi(GATHER_OFFSETS) Dc Ndv NoDep Sparse(UNLESS_PT) Rd Ra Rb(UNLESS_RZ) Slot Dimension Mask;
        Plain 0xdec0 =>
            Component@38 Bindless@SET Aoffi@36(GATHER_OFFSETS) Dc Ndv NoDep Sparse(UNLESS_PT)
            Rd Ra Rb(UNLESS_RZ) Text(NO_SLOT) Dimension Mask;
    }
    Tld4s "TLD4S" Texture { Plain 0xdf00 => Half Component@52 Aoffi@51 Dc NoDep Rd2 Rd Ra Rb Slot; }
    Txd "TXD" Texture {
        Plain 0xde00 => Bindless@54 LodClamp@50 Aoffi@35 NoDep Sparse(UNLESS_PT) Rd Ra Rb Slot Dimension Mask;
    }
    Tmml "TMML" Texture {
        Plain 0xdf58 => Text(suffix("LOD")) Ndv NoDep Rd Ra Slot Dimension Mask;
        Plain 0xdf60 => Bindless@SET Text(suffix("LOD")) Ndv NoDep Rd Ra Rb(UNLESS_RZ) Text(NO_SLOT) Dimension Mask;
    }
    Txq "TXQ" Texture {
        Plain 0xdf48 => NoDep Rd Ra Mode@22(QUERY) Slot Mask;
        Plain 0xdf50 => Bindless@SET NoDep Rd Ra Mode@22(QUERY) Text(NO_SLOT) Mask;
    }
    Txa "TXA" UNDOCUMENTED { Plain 0xdf40 => Ndv NoDep Rd Ra Slot Mask; }
    Stp "STP" UNDOCUMENTED { Plain 0xeea0 => Mode@31(suffix("_ WAIT")) Number(number(8)); }

    Suld "SULD" Surface {
        Plain 0xeb00 =>
            Text(suffix("P")) Surface Cache@24 Mask@20(COMPONENTS) Clamp Sparse@30
            Rd Ra(MEMORY) Bindless@SET(hidden(1)) Rc;
        Plain 0xeb08 => Text(suffix("P")) Surface Cache@24 Mask@20(COMPONENTS) Clamp Sparse@30 Rd Ra(MEMORY) Slot;
        Plain 0xeb10 =>
            Raw@SET Bytes@23 Surface Cache@24 Size@20 Clamp Sparse@30 Rd Ra(MEMORY) Bindless@SET(hidden(1)) Rc;
        Plain 0xeb18 => Raw@SET Bytes@23 Surface Cache@24 Size@20 Clamp Sparse@30 Rd Ra(MEMORY) Slot;
    }
    Sust "SUST" Surface {
        Plain 0xeb20 =>
            Text(suffix("P")) Surface Cache@24(STORE_CACHE) Mask@20(COMPONENTS) Clamp
            Ra(MEMORY) Rd Bindless@SET(hidden(1)) Rc;
        Plain 0xeb28 => Text(suffix("P")) Surface Cache@24(STORE_CACHE) Mask@20(COMPONENTS) Clamp Ra(MEMORY) Rd Slot;
        Plain 0xeb30 =>
            Raw@SET Bytes@23 Surface Cache@24(STORE_CACHE) Size@20 Clamp Ra(MEMORY) Rd Bindless@SET(hidden(1)) Rc;
        Plain 0xeb38 => Raw@SET Bytes@23 Surface Cache@24(STORE_CACHE) Size@20 Clamp Ra(MEMORY) Rd Slot;
    }
    Sured "SURED" Surface {
        Plain 0xeb40 =>
            Text(suffix("P")) Surface AtomicOp@24(SHORT_ATOMIC) Clamp Ra(MEMORY) Rd Bindless@SET(hidden(1)) Rc;
        Plain 0xeb48 => Text(suffix("P")) Surface AtomicOp@24(SHORT_ATOMIC) Clamp Ra(MEMORY) Rd Slot;
        Plain 0xeb50 =>
            Raw@SET Bytes@23 Surface AtomicOp@24(SHORT_ATOMIC) AtomicType@20(SURFACE_TYPE) Clamp
            Ra(MEMORY) Rd Bindless@SET(hidden(1)) Rc;
        Plain 0xeb58 =>
            Raw@SET Bytes@23 Surface AtomicOp@24(SHORT_ATOMIC) AtomicType@20(SURFACE_TYPE) Clamp Ra(MEMORY) Rd Slot;
    }
    Suatom "SUATOM" Surface {
        Plain 0xea00 => Raw@SET Bytes Surface AtomicOp@29 AtomicType@51(SURFACE_TYPE) Clamp Rd Ra(MEMORY) Rb Slot;
        Plain 0xea60 => Text(suffix("P")) Surface AtomicOp@29 Clamp Rd Ra(MEMORY) Rb Bindless@SET(hidden(1)) Rc;
        Plain 0xea68 => Text(suffix("P")) Surface AtomicOp@29 Clamp Rd Ra(MEMORY) Rb Slot;
        Plain 0xea70 =>

            Raw@SET Bytes Surface AtomicOp@29 AtomicType@36(SURFACE_TYPE) Clamp Rd Ra(MEMORY) Rb Bindless@SET(hidden(1)) Rc;
        Plain 0xeb80 =>
            Raw@SET Bytes Surface AtomicOp@29 AtomicType@36(SURFACE_TYPE) Clamp
            Sparse(PREDICATE) Rd Ra(MEMORY) Rb Bindless@SET(hidden(1)) Rc;
        Plain 0xea80 => Raw@SET Bytes Surface Cas@SET AtomicType@51(SURFACE_TYPE) Clamp Sparse@30 Rd Ra(MEMORY) Rb Slot;
        Plain 0xeac0 => Text(suffix("P")) Surface Cas@SET Clamp Rd Ra(MEMORY) Rb Bindless@SET(hidden(1)) Rc;
        Plain 0xeac8 => Text(suffix("P")) Surface Cas@SET Clamp Rd Ra(MEMORY) Rb Slot;
        Plain 0xead0 =>
            Raw@SET Bytes Surface Cas@SET AtomicType@36(SURFACE_TYPE) Clamp
            Sparse@30 Rd Ra(MEMORY) Rb Bindless@SET(hidden(1)) Rc;
    }

    Ald "ALD" Attribute {
        Plain 0xefd8 => Output Patch(own(1)) Size@47(ATTRIBUTE_SIZE) Rd Offset(hidden(11)) Ra(ATTRIBUTE) Rc(UNLESS_RZ);
    }
    Ast "AST" Attribute {
        Plain 0xeff0 => Patch(own(1)) Size@47(ATTRIBUTE_SIZE) Offset(hidden(11)) Ra(ATTRIBUTE) Rd Rc(UNLESS_RZ);
    }
    Al2p "AL2P" Attribute {
        Plain 0xefa0 => Output Size@47(ATTRIBUTE_SIZE) Pd@44(UNLESS_PT) Rd Ra Offset(own(11).unless(0));
    }
    Ipa "IPA" Attribute {
        Plain 0xe000 =>
            Indexed Mode@54(suffix("PASS _ CONSTANT SC")) Sampling Sat@51
            Rd Offset@28(hidden(10)) Ra(ATTRIBUTE) Rb Rc Pc@47;
    }
    Isberd "ISBERD" Attribute {
        Plain 0xefd0 =>
            Output Mode@33(suffix("_ PATCH PRIM ATTR")) Indexed@31(suffix("_ SKEW")) Size@47(suffix("_ U16 32"))
            Rd Ra(MEMORY);
    }
    Out "OUT" Attribute {
        Plain 0xfbe0, Constant 0xebe0, Integer 0xf6e0 => Mode@39(suffix("? EMIT CUT EMIT_THEN_CUT")) Rd Ra B;
    }
    Pixld "PIXLD" Attribute {
        Plain 0xefe8 =>
            Mode@31(suffix("_ COVMASK COVERED OFFSET CENTROID_OFFSET MY_INDEX"))
            Rd Pd@45(UNLESS_PT) Offset(hidden(8)) Ra(MEMORY);
    }

    S2r "S2R" Warp { Plain 0xf0c8 => Rd SystemRegister; }
    Cs2r "CS2R" Warp { Plain 0x50c8 => Rd SystemRegister; }
    Vote "VOTE" Warp { Plain 0x50d8 => Mode@48(suffix("ALL ANY EQ")) Rd(UNLESS_RZ) Pd@45 Pc; }
    Shfl "SHFL" Warp {
        Plain 0xef10 =>
            Mode@30(suffix("IDX UP DOWN BFLY")) Pd@48 Rd Ra
            ImmediateB Number(hidden(5)) Rb(own(8)) ImmediateC Segment Rc(own(8));
    }
    Fswzadd "FSWZADD" Warp { Plain 0x50f8 => Ftz Round Ndv@38 Rd Cc Ra Rb Table@28(own(8)); }
    Bar "BAR" Warp {
        Plain 0xf0a8 =>
            Mode@32(suffix("SYNC ARV RED SCAN SYNCALL")) Reduction ImmediateA Ra(own(8))
            ImmediateB@43 Number(hidden(12)) Rb(own(8)) Pc;
    }
    B2r "B2R" Warp { Plain 0xf0b8 => Mode@32(suffix("_ RESULT WARP")) Rd Number@8(number(8)) Pd@45(UNLESS_PT); }
    Membar "MEMBAR" Warp {
        Plain 0xef98 => Mode@8(suffix("CTA GL SYS VC")) Cache@0(suffix("_ IVALLD IVALLT IVALLTD"));
    }

    Nop "NOP" Hint { Plain 0x50b0 => Mode@13(suffix("_ TRIG")) Test@8 Number(number(16).unless(0)); }
    Depbar "DEPBAR" Hint {
        Plain 0xf0f0 => Mode@29(suffix("_ LE")) Slot@26(own(3)) Number(number(6)) Mask@0(own(6));
    }
    VoteVtg "VOTE.VTG" Hint { Plain 0x50e0 => Mode@48(suffix("R A RA")) Number(number(28)); }
    Sam "SAM" Flow { Plain 0xe370 => Unused@51; }
    Ram "RAM" Flow { Plain 0xe380 => Unused@51; }
    Lepc "LEPC" Flow { Plain 0x50d0 => Rd; }

    Bpt "BPT" DEBUG {
        Plain 0xe3a0 =>
            Mode@6(suffix("DRAIN_ILLEGAL CAL PAUSE TRAP INT DRAIN")) Number(number(20).unless(0)) Unused@51;
    }
    Rtt "RTT" TRAP { Plain 0xe360 => Mode(suffix("_ TERMINATE FALLTHROUGH PREEMPTED")) Unused@51; }
    Ide "IDE" TRAP { Plain 0xe390 => Mode@5(suffix("EN _")) Number Unused@51; }
    R2b "R2B" TRAP { Plain 0xf0c0 => Mode@32(suffix("_ RESULT WARP")) Number@28(number(4)) Rb; }
    Getcrsptr "GETCRSPTR" TRAP { Plain 0xe2c0 => Rd Unused@51; }
    Setcrsptr "SETCRSPTR" TRAP { Plain 0xe2e0 => Ra Unused@51; }
    Getlmembase "GETLMEMBASE" TRAP { Plain 0xe2d0 => Rd Unused@51; }
    Setlmembase "SETLMEMBASE" TRAP { Plain 0xe2f0 => Ra Unused@51; }
}
