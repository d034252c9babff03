//! Mnemonics by opcode number, spelled as LLVM spells them.
//!
//! In each list the names count upward, and a number moves the count.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::decode::Encoding;

const SOP2: &str = "add_u32 sub_u32 add_i32 sub_i32 addc_u32 subb_u32 min_i32 min_u32 max_i32 max_u32 cselect_b32
    cselect_b64 14 and_b32 and_b64 or_b32 or_b64 xor_b32 xor_b64 andn2_b32 andn2_b64 orn2_b32 orn2_b64 nand_b32 nand_b64
    nor_b32 nor_b64 xnor_b32 xnor_b64 lshl_b32 lshl_b64 lshr_b32 lshr_b64 ashr_i32 ashr_i64 bfm_b32 bfm_b64 mul_i32
    bfe_u32 bfe_i32 bfe_u64 bfe_i64 cbranch_g_fork absdiff_i32";

const SOPK: &str = "movk_i32 2 cmovk_i32 cmpk_eq_i32 cmpk_lg_i32 cmpk_gt_i32 cmpk_ge_i32 cmpk_lt_i32 cmpk_le_i32
    cmpk_eq_u32 cmpk_lg_u32 cmpk_gt_u32 cmpk_ge_u32 cmpk_lt_u32 cmpk_le_u32 addk_i32 mulk_i32 cbranch_i_fork getreg_b32
    setreg_b32 21 setreg_imm32_b32";

const SOP1: &str = "3 mov_b32 mov_b64 cmov_b32 cmov_b64 not_b32 not_b64 wqm_b32 wqm_b64 brev_b32 brev_b64 bcnt0_i32_b32
    bcnt0_i32_b64 bcnt1_i32_b32 bcnt1_i32_b64 ff0_i32_b32 ff0_i32_b64 ff1_i32_b32 ff1_i32_b64 flbit_i32_b32
    flbit_i32_b64 flbit_i32 flbit_i32_i64 sext_i32_i8 sext_i32_i16 bitset0_b32 bitset0_b64 bitset1_b32 bitset1_b64
    getpc_b64 setpc_b64 swappc_b64 rfe_b64 36 and_saveexec_b64 or_saveexec_b64 xor_saveexec_b64 andn2_saveexec_b64
    orn2_saveexec_b64 nand_saveexec_b64 nor_saveexec_b64 xnor_saveexec_b64 quadmask_b32 quadmask_b64 movrels_b32
    movrels_b64 movreld_b32 movreld_b64 cbranch_join 52 abs_i32";

const SOPC: &str = "cmp_eq_i32 cmp_lg_i32 cmp_gt_i32 cmp_ge_i32 cmp_lt_i32 cmp_le_i32 cmp_eq_u32 cmp_lg_u32 cmp_gt_u32
    cmp_ge_u32 cmp_lt_u32 cmp_le_u32 bitcmp0_b32 bitcmp1_b32 bitcmp0_b64 bitcmp1_b64 setvskip";

const SOPP: &str = "nop endpgm branch 4 cbranch_scc0 cbranch_scc1 cbranch_vccz cbranch_vccnz cbranch_execz
    cbranch_execnz barrier setkill waitcnt sethalt sleep setprio sendmsg sendmsghalt trap icache_inv incperflevel
    decperflevel ttracedata cbranch_cdbgsys cbranch_cdbguser cbranch_cdbgsys_or_user cbranch_cdbgsys_and_user";

const SMRD: &str = "load_dword load_dwordx2 load_dwordx4 load_dwordx8 load_dwordx16 8 buffer_load_dword
    buffer_load_dwordx2 buffer_load_dwordx4 buffer_load_dwordx8 buffer_load_dwordx16 29 dcache_inv_vol memtime
    dcache_inv";

/// In VOP3's numbering, which holds VOPC from 0, VOP2 from 256 and VOP1 from 384.
const VECTOR: &str = "256 cndmask_b32 readlane_b32 writelane_b32 add_f32 sub_f32 subrev_f32 mac_legacy_f32
    mul_legacy_f32 mul_f32 mul_i32_i24 mul_hi_i32_i24 mul_u32_u24 mul_hi_u32_u24 min_legacy_f32 max_legacy_f32 min_f32
    max_f32 min_i32 max_i32 min_u32 max_u32 lshr_b32 lshrrev_b32 ashr_i32 ashrrev_i32 lshl_b32 lshlrev_b32 and_b32
    or_b32 xor_b32 bfm_b32 mac_f32 madmk_f32 madak_f32 bcnt_u32_b32 mbcnt_lo_u32_b32 mbcnt_hi_u32_b32 add_i32 sub_i32
    subrev_i32 addc_u32 subb_u32 subbrev_u32 ldexp_f32 cvt_pkaccum_u8_f32 cvt_pknorm_i16_f32 cvt_pknorm_u16_f32
    cvt_pkrtz_f16_f32 cvt_pk_u16_u32 cvt_pk_i16_i32
    320 mad_legacy_f32 mad_f32 mad_i32_i24 mad_u32_u24 cubeid_f32 cubesc_f32 cubetc_f32 cubema_f32 bfe_u32 bfe_i32
    bfi_b32 fma_f32 fma_f64 lerp_u8 alignbit_b32 alignbyte_b32 mullit_f32 min3_f32 min3_i32 min3_u32 max3_f32 max3_i32
    max3_u32 med3_f32 med3_i32 med3_u32 sad_u8 sad_hi_u8 sad_u16 sad_u32 cvt_pk_u8_f32 div_fixup_f32 div_fixup_f64
    lshl_b64 lshr_b64 ashr_i64 add_f64 mul_f64 min_f64 max_f64 ldexp_f64 mul_lo_u32 mul_hi_u32 mul_lo_i32 mul_hi_i32
    div_scale_f32 div_scale_f64 div_fmas_f32 div_fmas_f64 msad_u8 qsad_pk_u16_u8 mqsad_pk_u16_u8 trig_preop_f64
    mqsad_u32_u8 mad_u64_u32 mad_i64_i32
    384 nop mov_b32 readfirstlane_b32 cvt_i32_f64 cvt_f64_i32 cvt_f32_i32 cvt_f32_u32 cvt_u32_f32 cvt_i32_f32
    394 cvt_f16_f32 cvt_f32_f16 cvt_rpi_i32_f32 cvt_flr_i32_f32 cvt_off_f32_i4 cvt_f32_f64 cvt_f64_f32 cvt_f32_ubyte0
    cvt_f32_ubyte1 cvt_f32_ubyte2 cvt_f32_ubyte3 cvt_u32_f64 cvt_f64_u32 trunc_f64 ceil_f64 rndne_f64 floor_f64
    416 fract_f32 trunc_f32 ceil_f32 rndne_f32 floor_f32 exp_f32 log_clamp_f32 log_f32 rcp_clamp_f32 rcp_legacy_f32
    rcp_f32 rcp_iflag_f32 rsq_clamp_f32 rsq_legacy_f32 rsq_f32 rcp_f64 rcp_clamp_f64 rsq_f64 rsq_clamp_f64 sqrt_f32
    sqrt_f64 sin_f32 cos_f32 not_b32 bfrev_b32 ffbh_u32 ffbl_b32 ffbh_i32 frexp_exp_i32_f64 frexp_mant_f64 fract_f64
    frexp_exp_i32_f32 frexp_mant_f32 clrexcp movreld_b32 movrels_b32 movrelsd_b32 log_legacy_f32 exp_legacy_f32
    136 cmp_class_f32 152 cmpx_class_f32 168 cmp_class_f64 184 cmpx_class_f64";

const FLOAT_TESTS: &str = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru";
const INTEGER_TESTS: &str = "f lt eq le gt ne ge t";

const DS: &str =
    "13 write_b32 write2_b32 write2st64_b32 cmpst_b32 cmpst_f32 min_f32 max_f32 nop 24 gws_sema_release_all
    gws_init gws_sema_v gws_sema_br gws_sema_p gws_barrier write_b8 write_b16 45 wrxchg_rtn_b32 wrxchg2_rtn_b32
    wrxchg2st64_rtn_b32 cmpst_rtn_b32 cmpst_rtn_f32 min_rtn_f32 max_rtn_f32 wrap_rtn_b32 swizzle_b32 read_b32 read2_b32
    read2st64_b32 read_i8 read_u8 read_i16 read_u16 consume append ordered_count 77 write_b64 write2_b64 write2st64_b64
    cmpst_b64 cmpst_f64 min_f64 max_f64 109 wrxchg_rtn_b64 wrxchg2_rtn_b64 wrxchg2st64_rtn_b64 cmpst_rtn_b64
    cmpst_rtn_f64 min_rtn_f64 max_rtn_f64 118 read_b64 read2_b64 read2st64_b64 126 condxchg32_rtn_b64
    141 write_src2_b32 146 min_src2_f32 max_src2_f32 205 write_src2_b64 210 min_src2_f64 max_src2_f64 222 write_b96
    write_b128 254 read_b96 read_b128";

/// These open each block of 32 DS opcodes: plain, returning or `src2`, in 32 or 64 bits.
const DS_ATOMICS: &str = "add_u sub_u rsub_u inc_u dec_u min_i max_i min_u max_u and_b or_b xor_b mskor_b";

const FORMATTED: &str = "0 load_format_x load_format_xy load_format_xyz load_format_xyzw store_format_x store_format_xy
    store_format_xyz store_format_xyzw";

const UNFORMATTED: &str = "8 load_ubyte load_sbyte load_ushort load_sshort load_dword load_dwordx2 load_dwordx4
    load_dwordx3 24 store_byte 26 store_short 28 store_dword store_dwordx2 store_dwordx4 store_dwordx3";

const ATOMICS: &str = "swap cmpswap add sub 5 smin umin smax umax and or xor inc dec fcmpswap fmin fmax";

/// What the PS4 Pro adds to [`VECTOR`].
const PRO_VECTOR: &str = "306 add_f16 sub_f16 subrev_f16 mul_f16 313 max_f16 min_f16 ldexp_f16
    464 cvt_f16_u16 cvt_f16_i16 cvt_u16_f16 cvt_i16_f16 rcp_f16 sqrt_f16 rsq_f16 log_f16 exp_f16 frexp_mant_f16
    frexp_exp_i16_f16 floor_f16 ceil_f16 trunc_f16 rndne_f16 fract_f16 sin_f16 cos_f16 sat_pk_u8_i16 cvt_norm_i16_f16
    cvt_norm_u16_f16
    771 add_nc_u16 sub_nc_u16 mul_lo_u16 775 lshrrev_b16 ashrrev_i16 max_u16 max_i16 min_u16 min_i16 add_nc_i16
    sub_nc_i16 add_co_u32 sub_co_u32 pack_b32_f16 cvt_pknorm_i16_f16 cvt_pknorm_u16_f16 lshlrev_b16 793 subrev_co_u32
    832 mad_u16 mad_f16 836 perm_b32 xad_u32 lshl_add_u32 add_lshl_u32 843 fma_f16 849 min3_f16 min3_i16 min3_u16
    max3_f16 max3_i16 max3_u16 med3_f16 med3_i16 med3_u16 862 mad_i16 div_fixup_f16 877 add3_u32 879 lshl_or_b32
    881 and_or_b32 or3_b32 mad_u32_u16 885 mad_i32_i16 sub_nc_i32 895 add_nc_i32
    143 cmp_class_f16 159 cmpx_class_f16";

const PACKED: &str = "pk_mad_i16 pk_mul_lo_u16 pk_add_i16 pk_sub_i16 pk_lshlrev_b16 pk_lshrrev_b16 pk_ashrrev_i16
    pk_max_i16 pk_min_i16 pk_mad_u16 pk_add_u16 pk_sub_u16 pk_max_u16 pk_min_u16 pk_fma_f16 pk_add_f16 pk_mul_f16
    pk_min_f16 pk_max_f16 32 mad_mix_f32 mad_mixlo_f16 mad_mixhi_f16";

type Names = BTreeMap<(Encoding, u32), String>;

fn add_list(names: &mut Names, encoding: Encoding, first: u32, list: &str, spell: &dyn Fn(&str) -> String) {
    let mut opcode = 0;
    for word in list.split_whitespace() {
        opcode = word.parse().unwrap_or_else(|_| {
            names.insert((encoding, first + opcode), spell(word));
            opcode + 1
        });
    }
}

static PRO_NAMES: LazyLock<Names> = LazyLock::new(|| {
    let mut names = BTreeMap::new();
    for (encoding, list) in [(Encoding::Vop3, PRO_VECTOR), (Encoding::Vop3p, PACKED)] {
        add_list(&mut names, encoding, 0, list, &|name| format!("v_{name}"));
    }
    let (of_shorts, of_halves) = ("1 lt eq le gt ne ge", FLOAT_TESTS.replace(" u ", " 32 u "));
    for (first, x) in [(0, ""), (16, "x")] {
        for (block, tests, kind) in [(136, of_shorts, "i16"), (168, of_shorts, "u16"), (200, &of_halves, "f16")] {
            add_list(&mut names, Encoding::Vop3, first + block, tests, &|test| format!("v_cmp{x}_{test}_{kind}"));
        }
    }
    names
});

static NAMES: LazyLock<Names> = LazyLock::new(|| {
    let mut names = BTreeMap::new();
    let mut add = |encoding, first, list: &str, spell: &dyn Fn(&str) -> String| {
        add_list(&mut names, encoding, first, list, spell);
    };
    for (encoding, prefix, list) in [
        (Encoding::Sop2, "s", SOP2),
        (Encoding::Sopk, "s", SOPK),
        (Encoding::Sop1, "s", SOP1),
        (Encoding::Sopc, "s", SOPC),
        (Encoding::Sopp, "s", SOPP),
        (Encoding::Smrd, "s", SMRD),
        (Encoding::Vop3, "v", VECTOR),
        (Encoding::Ds, "ds", DS),
        (Encoding::Mubuf, "buffer", FORMATTED),
        (Encoding::Mubuf, "buffer", UNFORMATTED),
        (Encoding::Mubuf, "buffer", "112 wbinvl1_vol wbinvl1"),
        (Encoding::Mtbuf, "tbuffer", FORMATTED),
        (Encoding::Flat, "flat", UNFORMATTED),
    ] {
        add(encoding, 0, list, &|name| format!("{prefix}_{name}"));
    }
    for (first, x) in [(0, ""), (16, "x")] {
        for (block, s, kind) in [(0, "", "f32"), (32, "", "f64"), (64, "s", "f32"), (96, "s", "f64")] {
            add(Encoding::Vop3, first + block, FLOAT_TESTS, &|test| format!("v_cmp{s}{x}_{test}_{kind}"));
        }
        for (block, kind) in [(128, "i32"), (160, "i64"), (192, "u32"), (224, "u64")] {
            add(Encoding::Vop3, first + block, INTEGER_TESTS, &|test| format!("v_cmp{x}_{test}_{kind}"));
        }
    }
    for (first, width, x2) in [(0, 32, ""), (64, 64, "_x2")] {
        for (block, form) in [(0, "_"), (32, "_rtn_"), (128, "_src2_")] {
            let list = if form == "_src2_" { DS_ATOMICS.trim_end_matches("mskor_b") } else { DS_ATOMICS };
            add(Encoding::Ds, first + block, list, &|name| format!("ds_{}{width}", name.replace('_', form)));
        }
        add(Encoding::Mubuf, 48 + first / 2, ATOMICS, &|name| format!("buffer_atomic_{name}{x2}"));
        add(Encoding::Flat, 48 + first / 2, ATOMICS, &|name| format!("flat_atomic_{name}{x2}"));
    }
    names
});

/// The mnemonic of an opcode. Every vector ALU opcode is listed under [`Encoding::Vop3`].
pub(crate) fn name(encoding: Encoding, opcode: u32) -> Option<&'static str> {
    NAMES.get(&(encoding, opcode)).or_else(|| PRO_NAMES.get(&(encoding, opcode))).map(String::as_str)
}

pub(crate) fn of_the_pro() -> impl Iterator<Item = &'static str> {
    PRO_NAMES.values().map(String::as_str)
}

pub(crate) fn all() -> impl Iterator<Item = &'static str> {
    NAMES.values().map(String::as_str)
}
