//! Every opcode, register file and named field of Shader Models 4.0 to 5.1, declared once.
//!
//! The decoder, the disassembler and the tests' assembler all read these tables. The assembler
//! includes this file, so it depends on nothing else in the crate.

/// The part of the lifter that an opcode goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Declaration,
    /// Starts a subroutine or a hull shader's phase, and ends what came before.
    Section,
    Flow,
    /// Computes each component of one result by itself.
    Each,
    /// The same for two results.
    Pair,
    Dot,
    Double,
    Sample,
    Query,
    Load,
    Store,
    Atomic,
    Counter,
    /// Talks to the stage: its inputs, primitives, pixel or workgroup.
    Stage,
    /// Class linkage, which packing rewrites.
    Linkage,
}

/// An opcode's row of the table.
#[derive(Debug)]
pub struct Info {
    pub opcode: Opcode,
    pub name: &'static str,
    pub group: Group,
    /// A letter for each thing that follows the opcode token. Operands come first: `d` a
    /// destination, `f` a float, `i` an integer, `D` and `F` the same for doubles, and `r` a register
    /// that is not read as a value. Plain words follow: `n` a number, `x` a float, `v` a system
    /// value, `t` a resource's return types.
    pub shape: &'static [u8],
    /// How many letters of the shape are operands.
    pub operands: usize,
    /// What the opcode token holds besides the opcode and the length.
    pub fields: &'static [Field],
}

const fn count_operands(shape: &[u8]) -> usize {
    match shape {
        [operands @ .., b'n' | b'x' | b'v' | b't'] => count_operands(operands),
        _ => shape.len(),
    }
}

macro_rules! opcodes {
    ($($number:literal $opcode:ident $name:literal $group:ident $shape:literal $fields:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opcode {
            $($opcode = $number,)*
        }

        /// By number.
        pub static OPCODES: [Option<Info>; 256] = {
            let mut table = [const { None }; 256];
            $(table[$number] = Some(Info {
                opcode: Opcode::$opcode,
                name: $name,
                group: Group::$group,
                shape: $shape.as_bytes(),
                operands: count_operands($shape.as_bytes()),
                fields: $fields,
            });)*
            table
        };
    };
}

opcodes! {
    0 Add "add" Each "dff" FLOAT;
    1 And "and" Each "dii" PLAIN;
    2 Break "break" Flow "" PLAIN;
    3 Breakc "breakc" Flow "i" TEST;
    4 Call "call" Flow "r" PLAIN;
    5 Callc "callc" Flow "ir" TEST;
    6 Case "case" Flow "i" PLAIN;
    7 Continue "continue" Flow "" PLAIN;
    8 Continuec "continuec" Flow "i" TEST;
    9 Cut "cut" Stage "" PLAIN;
    10 Default "default" Flow "" PLAIN;
    11 DerivRtx "deriv_rtx" Each "df" FLOAT;
    12 DerivRty "deriv_rty" Each "df" FLOAT;
    13 Discard "discard" Stage "i" TEST;
    14 Div "div" Each "dff" FLOAT;
    15 Dp2 "dp2" Dot "dff" FLOAT;
    16 Dp3 "dp3" Dot "dff" FLOAT;
    17 Dp4 "dp4" Dot "dff" FLOAT;
    18 Else "else" Flow "" PLAIN;
    19 Emit "emit" Stage "" PLAIN;
    20 EmitThenCut "emit_then_cut" Stage "" PLAIN;
    21 Endif "endif" Flow "" PLAIN;
    22 Endloop "endloop" Flow "" PLAIN;
    23 Endswitch "endswitch" Flow "" PLAIN;
    24 Eq "eq" Each "dff" PLAIN;
    25 Exp "exp" Each "df" FLOAT;
    26 Frc "frc" Each "df" FLOAT;
    27 Ftoi "ftoi" Each "df" PLAIN;
    28 Ftou "ftou" Each "df" PLAIN;
    29 Ge "ge" Each "dff" PLAIN;
    30 Iadd "iadd" Each "dii" PLAIN;
    31 If "if" Flow "i" TEST;
    32 Ieq "ieq" Each "dii" PLAIN;
    33 Ige "ige" Each "dii" PLAIN;
    34 Ilt "ilt" Each "dii" PLAIN;
    35 Imad "imad" Each "diii" PLAIN;
    36 Imax "imax" Each "dii" PLAIN;
    37 Imin "imin" Each "dii" PLAIN;
    38 Imul "imul" Pair "ddii" PLAIN;
    39 Ine "ine" Each "dii" PLAIN;
    40 Ineg "ineg" Each "di" PLAIN;
    41 Ishl "ishl" Each "dii" PLAIN;
    42 Ishr "ishr" Each "dii" PLAIN;
    43 Itof "itof" Each "di" PLAIN;
    44 Label "label" Section "r" PLAIN;
    45 Ld "ld" Load "dir" FLOAT;
    46 LdMs "ld_ms" Load "diri" FLOAT;
    47 Log "log" Each "df" FLOAT;
    48 Loop "loop" Flow "" PLAIN;
    49 Lt "lt" Each "dff" PLAIN;
    50 Mad "mad" Each "dfff" FLOAT;
    51 Min "min" Each "dff" FLOAT;
    52 Max "max" Each "dff" FLOAT;
    53 Customdata "customdata" Declaration "" CUSTOM_DATA;
    54 Mov "mov" Each "df" FLOAT;
    55 Movc "movc" Each "diff" FLOAT;
    56 Mul "mul" Each "dff" FLOAT;
    57 Ne "ne" Each "dff" PLAIN;
    58 Nop "nop" Stage "" PLAIN;
    59 Not "not" Each "di" PLAIN;
    60 Or "or" Each "dii" PLAIN;
    61 Resinfo "resinfo" Query "dir" RESINFO;
    62 Ret "ret" Flow "" PLAIN;
    63 Retc "retc" Flow "i" TEST;
    64 RoundNe "round_ne" Each "df" FLOAT;
    65 RoundNi "round_ni" Each "df" FLOAT;
    66 RoundPi "round_pi" Each "df" FLOAT;
    67 RoundZ "round_z" Each "df" FLOAT;
    68 Rsq "rsq" Each "df" FLOAT;
    69 Sample "sample" Sample "dfrr" FLOAT;
    70 SampleC "sample_c" Sample "dfrrf" FLOAT;
    71 SampleCLz "sample_c_lz" Sample "dfrrf" FLOAT;
    72 SampleL "sample_l" Sample "dfrrf" FLOAT;
    73 SampleD "sample_d" Sample "dfrrff" FLOAT;
    74 SampleB "sample_b" Sample "dfrrf" FLOAT;
    75 Sqrt "sqrt" Each "df" FLOAT;
    76 Switch "switch" Flow "i" PLAIN;
    77 Sincos "sincos" Pair "ddf" FLOAT;
    78 Udiv "udiv" Pair "ddii" PLAIN;
    79 Ult "ult" Each "dii" PLAIN;
    80 Uge "uge" Each "dii" PLAIN;
    81 Umul "umul" Pair "ddii" PLAIN;
    82 Umad "umad" Each "diii" PLAIN;
    83 Umax "umax" Each "dii" PLAIN;
    84 Umin "umin" Each "dii" PLAIN;
    85 Ushr "ushr" Each "dii" PLAIN;
    86 Utof "utof" Each "di" PLAIN;
    87 Xor "xor" Each "dii" PLAIN;
    88 DclResource "dcl_resource" Declaration "rt" RESOURCE;
    89 DclConstantbuffer "dcl_constantbuffer" Declaration "r" CONSTANT_BUFFER;
    90 DclSampler "dcl_sampler" Declaration "r" SAMPLER;
    91 DclIndexrange "dcl_indexrange" Declaration "dn" PLAIN;
    92 DclOutputtopology "dcl_outputtopology" Declaration "" TOPOLOGY;
    93 DclInputprimitive "dcl_inputprimitive" Declaration "" PRIMITIVE;
    94 DclMaxout "dcl_maxout" Declaration "n" PLAIN;
    95 DclInput "dcl_input" Declaration "d" PLAIN;
    96 DclInputSgv "dcl_input_sgv" Declaration "dv" PLAIN;
    97 DclInputSiv "dcl_input_siv" Declaration "dv" PLAIN;
    98 DclInputPs "dcl_input_ps" Declaration "d" INTERPOLATION;
    99 DclInputPsSgv "dcl_input_ps_sgv" Declaration "dv" INTERPOLATION;
    100 DclInputPsSiv "dcl_input_ps_siv" Declaration "dv" INTERPOLATION;
    101 DclOutput "dcl_output" Declaration "d" PLAIN;
    102 DclOutputSgv "dcl_output_sgv" Declaration "dv" PLAIN;
    103 DclOutputSiv "dcl_output_siv" Declaration "dv" PLAIN;
    104 DclTemps "dcl_temps" Declaration "n" PLAIN;
    105 DclIndexableTemp "dcl_indexable_temp" Declaration "nnn" PLAIN;
    106 DclGlobalFlags "dcl_global_flags" Declaration "" GLOBAL_FLAGS;
    108 Lod "lod" Query "dfrr" FLOAT;
    109 Gather4 "gather4" Sample "dfrr" FLOAT;
    110 Samplepos "samplepos" Query "dri" FLOAT;
    111 Sampleinfo "sampleinfo" Query "dr" SAMPLE_INFO;
    113 HsDecls "hs_decls" Declaration "" PLAIN;
    114 HsControlPointPhase "hs_control_point_phase" Section "" PLAIN;
    115 HsForkPhase "hs_fork_phase" Section "" PLAIN;
    116 HsJoinPhase "hs_join_phase" Section "" PLAIN;
    117 EmitStream "emit_stream" Stage "r" PLAIN;
    118 CutStream "cut_stream" Stage "r" PLAIN;
    119 EmitThenCutStream "emit_then_cut_stream" Stage "r" PLAIN;
    120 Fcall "fcall" Linkage "" PLAIN;
    121 Bufinfo "bufinfo" Query "dr" PLAIN;
    122 DerivRtxCoarse "deriv_rtx_coarse" Each "df" FLOAT;
    123 DerivRtxFine "deriv_rtx_fine" Each "df" FLOAT;
    124 DerivRtyCoarse "deriv_rty_coarse" Each "df" FLOAT;
    125 DerivRtyFine "deriv_rty_fine" Each "df" FLOAT;
    126 Gather4C "gather4_c" Sample "dfrrf" FLOAT;
    127 Gather4Po "gather4_po" Sample "dfirr" FLOAT;
    128 Gather4PoC "gather4_po_c" Sample "dfirrf" FLOAT;
    129 Rcp "rcp" Each "df" FLOAT;
    130 F32tof16 "f32tof16" Each "df" PLAIN;
    131 F16tof32 "f16tof32" Each "di" FLOAT;
    132 Uaddc "uaddc" Pair "ddii" PLAIN;
    133 Usubb "usubb" Pair "ddii" PLAIN;
    134 Countbits "countbits" Each "di" PLAIN;
    135 FirstbitHi "firstbit_hi" Each "di" PLAIN;
    136 FirstbitLo "firstbit_lo" Each "di" PLAIN;
    137 FirstbitShi "firstbit_shi" Each "di" PLAIN;
    138 Ubfe "ubfe" Each "diii" PLAIN;
    139 Ibfe "ibfe" Each "diii" PLAIN;
    140 Bfi "bfi" Each "diiii" PLAIN;
    141 Bfrev "bfrev" Each "di" PLAIN;
    142 Swapc "swapc" Pair "ddiff" PLAIN;
    143 DclStream "dcl_stream" Declaration "r" PLAIN;
    144 DclFunctionBody "dcl_function_body" Linkage "" PLAIN;
    145 DclFunctionTable "dcl_function_table" Linkage "" PLAIN;
    146 DclInterface "dcl_interface" Linkage "" PLAIN;
    147 DclInputControlPointCount "dcl_input_control_point_count" Declaration "" COUNT;
    148 DclOutputControlPointCount "dcl_output_control_point_count" Declaration "" COUNT;
    149 DclTessellatorDomain "dcl_tessellator_domain" Declaration "" DOMAIN;
    150 DclTessellatorPartitioning "dcl_tessellator_partitioning" Declaration "" PARTITIONING;
    151 DclTessellatorOutputPrimitive "dcl_tessellator_output_primitive" Declaration "" TESSELLATOR_OUTPUT;
    152 DclHsMaxTessfactor "dcl_hs_max_tessfactor" Declaration "x" PLAIN;
    153 DclHsForkPhaseInstanceCount "dcl_hs_fork_phase_instance_count" Declaration "n" PLAIN;
    154 DclHsJoinPhaseInstanceCount "dcl_hs_join_phase_instance_count" Declaration "n" PLAIN;
    155 DclThreadGroup "dcl_thread_group" Declaration "nnn" PLAIN;
    156 DclUavTyped "dcl_uav_typed" Declaration "rt" TYPED_UAV;
    157 DclUavRaw "dcl_uav_raw" Declaration "r" BUFFER_UAV;
    158 DclUavStructured "dcl_uav_structured" Declaration "rn" BUFFER_UAV;
    159 DclTgsmRaw "dcl_tgsm_raw" Declaration "rn" PLAIN;
    160 DclTgsmStructured "dcl_tgsm_structured" Declaration "rnn" PLAIN;
    161 DclResourceRaw "dcl_resource_raw" Declaration "r" PLAIN;
    162 DclResourceStructured "dcl_resource_structured" Declaration "rn" PLAIN;
    163 LdUavTyped "ld_uav_typed" Load "dir" FLOAT;
    164 StoreUavTyped "store_uav_typed" Store "dif" PLAIN;
    165 LdRaw "ld_raw" Load "dir" PLAIN;
    166 StoreRaw "store_raw" Store "dif" PLAIN;
    167 LdStructured "ld_structured" Load "diir" PLAIN;
    168 StoreStructured "store_structured" Store "diif" PLAIN;
    169 AtomicAnd "atomic_and" Atomic "rii" PLAIN;
    170 AtomicOr "atomic_or" Atomic "rii" PLAIN;
    171 AtomicXor "atomic_xor" Atomic "rii" PLAIN;
    172 AtomicCmpStore "atomic_cmp_store" Atomic "riii" PLAIN;
    173 AtomicIadd "atomic_iadd" Atomic "rii" PLAIN;
    174 AtomicImax "atomic_imax" Atomic "rii" PLAIN;
    175 AtomicImin "atomic_imin" Atomic "rii" PLAIN;
    176 AtomicUmax "atomic_umax" Atomic "rii" PLAIN;
    177 AtomicUmin "atomic_umin" Atomic "rii" PLAIN;
    178 ImmAtomicAlloc "imm_atomic_alloc" Counter "dr" PLAIN;
    179 ImmAtomicConsume "imm_atomic_consume" Counter "dr" PLAIN;
    180 ImmAtomicIadd "imm_atomic_iadd" Atomic "drii" PLAIN;
    181 ImmAtomicAnd "imm_atomic_and" Atomic "drii" PLAIN;
    182 ImmAtomicOr "imm_atomic_or" Atomic "drii" PLAIN;
    183 ImmAtomicXor "imm_atomic_xor" Atomic "drii" PLAIN;
    184 ImmAtomicExch "imm_atomic_exch" Atomic "drii" PLAIN;
    185 ImmAtomicCmpExch "imm_atomic_cmp_exch" Atomic "driii" PLAIN;
    186 ImmAtomicImax "imm_atomic_imax" Atomic "drii" PLAIN;
    187 ImmAtomicImin "imm_atomic_imin" Atomic "drii" PLAIN;
    188 ImmAtomicUmax "imm_atomic_umax" Atomic "drii" PLAIN;
    189 ImmAtomicUmin "imm_atomic_umin" Atomic "drii" PLAIN;
    190 Sync "sync" Stage "" SYNC;
    191 Dadd "dadd" Double "DFF" FLOAT;
    192 Dmax "dmax" Double "DFF" FLOAT;
    193 Dmin "dmin" Double "DFF" FLOAT;
    194 Dmul "dmul" Double "DFF" FLOAT;
    195 Deq "deq" Double "dFF" PLAIN;
    196 Dge "dge" Double "dFF" PLAIN;
    197 Dlt "dlt" Double "dFF" PLAIN;
    198 Dne "dne" Double "dFF" PLAIN;
    199 Dmov "dmov" Double "DF" FLOAT;
    200 Dmovc "dmovc" Double "DiFF" FLOAT;
    201 Dtof "dtof" Double "dF" FLOAT;
    202 Ftod "ftod" Double "Df" FLOAT;
    203 EvalSnapped "eval_snapped" Stage "dfi" FLOAT;
    204 EvalSampleIndex "eval_sample_index" Stage "dfi" FLOAT;
    205 EvalCentroid "eval_centroid" Stage "df" FLOAT;
    206 DclGsinstances "dcl_gsinstances" Declaration "n" PLAIN;
    207 Abort "abort" Stage "" PLAIN;
    208 DebugBreak "debug_break" Stage "" PLAIN;
    210 Ddiv "ddiv" Double "DFF" FLOAT;
    211 Dfma "dfma" Double "DFFF" FLOAT;
    212 Drcp "drcp" Double "DF" FLOAT;
    213 Msad "msad" Each "diii" PLAIN;
    214 Dtoi "dtoi" Double "dF" PLAIN;
    215 Dtou "dtou" Double "dF" PLAIN;
    216 Itod "itod" Double "Di" PLAIN;
    217 Utod "utod" Double "Di" PLAIN;
    219 Gather4S "gather4_s" Sample "ddfrr" FLOAT;
    220 Gather4CS "gather4_c_s" Sample "ddfrrf" FLOAT;
    221 Gather4PoS "gather4_po_s" Sample "ddfirr" FLOAT;
    222 Gather4PoCS "gather4_po_c_s" Sample "ddfirrf" FLOAT;
    223 LdS "ld_s" Load "ddir" FLOAT;
    224 LdMsS "ld_ms_s" Load "ddiri" FLOAT;
    225 LdUavTypedS "ld_uav_typed_s" Load "ddir" FLOAT;
    226 LdRawS "ld_raw_s" Load "ddir" PLAIN;
    227 LdStructuredS "ld_structured_s" Load "ddiir" PLAIN;
    228 SampleLS "sample_l_s" Sample "ddfrrf" FLOAT;
    229 SampleCLzS "sample_c_lz_s" Sample "ddfrrf" FLOAT;
    230 SampleClS "sample_cl_s" Sample "ddfrrf" FLOAT;
    231 SampleBClS "sample_b_cl_s" Sample "ddfrrff" FLOAT;
    232 SampleDClS "sample_d_cl_s" Sample "ddfrrfff" FLOAT;
    233 SampleCClS "sample_c_cl_s" Sample "ddfrrff" FLOAT;
    234 CheckAccessFullyMapped "check_access_fully_mapped" Each "di" PLAIN;
}

/// Some bits of an opcode token, and a name for each of their values that has one.
#[derive(Debug)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
    pub names: &'static [&'static str],
}

const fn field(shift: u32, bits: u32, names: &'static [&'static str]) -> Field {
    Field { shift, bits, names }
}

macro_rules! flags {
    ($($bit:literal $name:literal),*) => { &[$(field($bit, 1, &["", $name])),*] };
}

#[rustfmt::skip]
const PRECISE: Field = field(19, 4, &[
    "", "precise(x)", "precise(y)", "precise(xy)", "precise(z)", "precise(xz)", "precise(yz)", "precise(xyz)",
    "precise(w)", "precise(xw)", "precise(yw)", "precise(xyw)", "precise(zw)", "precise(xzw)", "precise(yzw)", "precise",
]);
#[rustfmt::skip]
const DIMENSION: Field = field(11, 5, &[
    "", "buffer", "texture1d", "texture2d", "texture2dms", "texture3d", "texturecube", "texture1darray",
    "texture2darray", "texture2dmsarray", "texturecubearray",
]);
const COHERENT: Field = field(16, 1, &["", "glc"]);
const ORDERED: Field = field(17, 1, &["", "rov"]);

const PLAIN: &[Field] = &[];
const FLOAT: &[Field] = &[field(13, 1, &["", "sat"]), PRECISE];
const TEST: &[Field] = &[field(18, 1, &["z", "nz"])];
const RESINFO: &[Field] = &[field(11, 2, &["", "rcpfloat", "uint"])];
const SAMPLE_INFO: &[Field] = flags![11 "uint"];
const SYNC: &[Field] = flags![14 "uglobal", 13 "ugroup", 12 "g", 11 "t"];
const CUSTOM_DATA: &[Field] =
    &[field(11, 21, &["comment", "debug_info", "opaque", "immediate_constant_buffer", "message", "clip_planes"])];
/// The second field is the number of samples, if it is declared.
const RESOURCE: &[Field] = &[DIMENSION, field(16, 7, &[""])];
const TYPED_UAV: &[Field] = &[DIMENSION, COHERENT, ORDERED];
const BUFFER_UAV: &[Field] = &[COHERENT, ORDERED, field(23, 1, &["", "opc"])];
const CONSTANT_BUFFER: &[Field] = flags![11 "dynamic_indexed"];
const SAMPLER: &[Field] = &[field(11, 4, &["", "comparison", "mono"])];
const TOPOLOGY: &[Field] =
    &[field(11, 6, &["", "pointlist", "linelist", "linestrip", "trianglelist", "trianglestrip"])];
const PRIMITIVE: &[Field] =
    &[field(11, 6, &["", "point", "line", "triangle", "", "", "lineadj", "triangleadj", "patch1"])];
#[rustfmt::skip]
const INTERPOLATION: &[Field] = &[field(11, 4, &[
    "", "constant", "linear", "centroid", "noperspective", "noperspective_centroid", "sample", "noperspective_sample",
])];
const GLOBAL_FLAGS: &[Field] = flags![
    11 "refactoring_allowed", 12 "doubles", 13 "early_depth_stencil", 14 "raw_and_structured_buffers",
    15 "skip_optimization", 16 "minimum_precision", 17 "double_extensions", 18 "shader_extensions",
    19 "all_resources_bound"
];
const COUNT: &[Field] = &[field(11, 6, &[])];
const DOMAIN: &[Field] = &[field(11, 2, &["", "isoline", "tri", "quad"])];
const PARTITIONING: &[Field] = &[field(11, 3, &["", "integer", "pow2", "fractional_odd", "fractional_even"])];
const TESSELLATOR_OUTPUT: &[Field] = &[field(11, 3, &["", "point", "line", "triangle_cw", "triangle_ccw"])];

macro_rules! files {
    ($($number:literal $file:ident $name:literal,)*) => {
        /// What an operand names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum File {
            $($file = $number,)*
        }

        /// By number, with their names.
        pub static FILES: [Option<(File, &str)>; 64] = {
            let mut table = [None; 64];
            $(table[$number] = Some((File::$file, $name));)*
            table
        };
    };
}

files! {
    0 Temp "r",
    1 Input "v",
    2 Output "o",
    3 IndexableTemp "x",
    4 Immediate32 "l",
    5 Immediate64 "d",
    6 Sampler "s",
    7 Resource "t",
    8 ConstantBuffer "cb",
    9 ImmediateConstantBuffer "icb",
    10 Label "label",
    11 PrimitiveId "vPrim",
    12 Depth "oDepth",
    13 Null "null",
    14 Rasterizer "rasterizer",
    15 OutputCoverage "oMask",
    16 Stream "m",
    17 FunctionBody "fb",
    19 Interface "fp",
    22 OutputPointId "vOutputControlPointID",
    23 ForkInstanceId "vForkInstanceID",
    24 JoinInstanceId "vJoinInstanceID",
    25 InputPoint "vicp",
    26 OutputPoint "vocp",
    27 PatchConstant "vpc",
    28 DomainPoint "vDomain",
    29 This "this",
    30 Uav "u",
    31 Shared "g",
    32 ThreadId "vThreadID",
    33 GroupId "vThreadGroupID",
    34 ThreadIdInGroup "vThreadIDInGroup",
    35 InputCoverage "vCoverage",
    36 FlatThreadIdInGroup "vThreadIDInGroupFlattened",
    37 GsInstanceId "vGSInstanceID",
    38 DepthGreater "oDepthGE",
    39 DepthLess "oDepthLE",
    40 CycleCounter "vCycleCounter",
    41 StencilRef "oStencilRef",
    42 InnerCoverage "vInnerCoverage",
}

/// The names of the system values in declarations, by number.
#[rustfmt::skip]
pub const SYSTEM_VALUES: &[&str] = &[
    "undefined", "position", "clip_distance", "cull_distance", "rendertarget_array_index", "viewport_array_index",
    "vertex_id", "primitive_id", "instance_id", "is_front_face", "sample_index",
    "quad_edge0", "quad_edge1", "quad_edge2", "quad_edge3", "quad_inside0", "quad_inside1",
    "tri_edge0", "tri_edge1", "tri_edge2", "tri_inside", "line_detail", "line_density",
];

/// The names of a resource's return types, by number.
pub const RETURN_TYPES: &[&str] =
    &["", "unorm", "snorm", "sint", "uint", "float", "mixed", "double", "continued", "unused"];

/// The names of the kinds of shader, by number.
pub const KINDS: &[&str] = &["ps", "vs", "gs", "hs", "ds", "cs"];
