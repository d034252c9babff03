//! Each SMRD, MUBUF, MTBUF and FLAT opcode, each format, and each way to make an address.

use crate::case::{Case, Check, RAW, registers};
use crate::probe::{Probe, loaded_form};
use crate::values::{EDGES, Random, Type};

/// The number formats, in the order of their codes.
const NUMBERS: [&str; 8] = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "SNORM_OGL", "FLOAT"];
/// The data formats, in the order of their codes from 1.
const LAYOUTS: [&str; 14] = [
    "8",
    "16",
    "8_8",
    "32",
    "16_16",
    "10_11_11",
    "11_11_10",
    "10_10_10_2",
    "2_10_10_10",
    "8_8_8_8",
    "32_32",
    "16_16_16_16",
    "32_32_32",
    "32_32_32_32",
];

#[derive(Clone, Copy)]
pub struct Format {
    layout: usize,
    number: usize,
}

impl Format {
    /// The pairs that the manual allows.
    pub fn all() -> impl Iterator<Item = Self> {
        let pairs = (0..LAYOUTS.len()).flat_map(|layout| (0..NUMBERS.len()).map(move |number| Self { layout, number }));
        pairs.filter(|format| match (format.widths().min().unwrap(), NUMBERS[format.number]) {
            (32, number) => matches!(number, "UINT" | "SINT" | "FLOAT"),
            (2 | 8, number) => number != "FLOAT",
            _ => true,
        })
    }

    fn widths(self) -> impl Iterator<Item = u32> {
        LAYOUTS[self.layout].split('_').map(|width| width.parse().unwrap())
    }

    fn components(self) -> u32 {
        self.widths().count() as u32
    }

    fn is_integer(self) -> bool {
        NUMBERS[self.number].ends_with("INT")
    }

    /// The modifier of a typed instruction.
    pub fn modifier(self) -> String {
        format!("format:[BUF_DATA_FORMAT_{},BUF_NUM_FORMAT_{}]", LAYOUTS[self.layout], NUMBERS[self.number])
    }

    /// The last word of a V#, with these `DST_SEL` fields.
    pub fn word(self, selectors: [u32; 4]) -> u32 {
        let selectors = selectors.iter().rev().fold(0, |word, selector| word << 3 | selector);
        (self.layout as u32 + 1) << 15 | (self.number as u32) << 12 | selectors
    }

    /// The manual does not say how a normalised value is rounded.
    pub fn check(self) -> Check {
        match NUMBERS[self.number] {
            "UINT" | "SINT" => Check::Bits,
            "UNORM" | "SNORM" | "SNORM_OGL" => Check::Float { abs: 0.0, rel: f32::EPSILON.into() },
            _ => Check::FLOAT,
        }
    }
}

/// Each thread has 16 bytes of the subject, at offset v4 and at address v[6:7].
fn with_slots(name: &str) -> Case {
    let mut case = Case::new(name).sized(4, 1);
    let mut random = Random(7);
    let mut words: Vec<_> = (0..4 * EDGES).map(|index| Type::Word.edge(index / 4) as u32).collect();
    words.extend(random.words(6 * EDGES * EDGES - words.len()));
    case.subject(words);
    case.code("v_lshlrev_b32 v4, 4, v1; v_add_i32 v6, vcc, s8, v4; v_mov_b32 v7, s9; v_addc_u32 v7, vcc, 0, v7, vcc");
    case
}

const SLOT: &str = "v4, s[8:11], 0 offen";

fn letters(components: u32) -> &'static str {
    &"xyzw"[..components as usize]
}

pub fn formatted_loads() -> Vec<Case> {
    let mut probes = Vec::new();
    let mut random = Random(8);
    for (index, format) in Format::all().enumerate() {
        let load = |count: u32, prefix: &str, operands: &str| {
            let text =
                format!("{prefix}buffer_load_format_{} {}, {operands}", letters(count), registers('v', 40, count));
            Probe::new(text, &vec![format.check(); count as usize])
        };
        probes.push(load(format.components(), "t", &format!("v4, s[8:11], 0 {} offen", format.modifier())));
        if index % 5 == 0 {
            // The V#'s own format, with its components moved about, and with those that it lacks.
            let word = format.word([(); 4].map(|()| random.pick(&[0, 1, 4, 4, 5, 5, 6, 7])));
            probes.push(load(4 - index as u32 % 4, &format!("s_mov_b32 s11, {word:#x}; "), SLOT));
            probes.push(load(4, "t", &format!("v4, s[8:11], 0 {} offen", format.modifier())));
        }
    }
    loaded_form(&with_slots("format-loads"), &probes, 16)
}

pub fn formatted_stores() -> Vec<Case> {
    let writable =
        Format::all().filter(|it| matches!(NUMBERS[it.number], "UNORM" | "SNORM" | "UINT" | "SINT" | "FLOAT"));
    let probe = |(index, format): (usize, Format)| {
        let count = format.components();
        let dwords = format.widths().sum::<u32>().div_ceil(32);
        let is_float = NUMBERS[format.number] == "FLOAT";
        let is_half = is_float && format.widths().all(|width| width == 16);
        // No check of the small floats lets one NaN stand for another.
        let letter = if format.is_integer() {
            'u'
        } else if is_float && dwords == 1 && count != 2 {
            'F'
        } else {
            'f'
        };
        let moves: String = (0..count).map(|it| format!("v_mov_b32 v{}, ${letter}{}; ", 20 + it, it % 3)).collect();
        let store = format!("buffer_store_format_{} {}", letters(count), registers('v', 20, count));
        let store = match index % 2 {
            0 => format!("t{store}, v4, s[8:11], 0 {} offen", format.modifier()),
            _ => format!("s_mov_b32 s11, {:#x}; {store}, {SLOT}", format.word([4, 5, 6, 7])),
        };
        let suffix = ["", "x2", "x3", "x4"][dwords as usize - 1];
        let text = format!("{moves}{store}; buffer_load_dword{suffix} {}, {SLOT}", registers('v', 40, dwords));
        Probe::new(text, &vec![if is_half { Check::Halves } else { Check::Bits }; dwords as usize])
    };
    loaded_form(&with_slots("format-stores"), &writable.enumerate().map(probe).collect::<Vec<_>>(), 12)
}

/// The same access as a MUBUF and as a FLAT instruction.
fn access(unit: &str, name: &str, data: &str) -> String {
    match unit {
        "buffer" => format!("buffer_{name} {data}, {SLOT}"),
        _ if name.starts_with("load") => format!("flat_{name} {data}, v[6:7]"),
        _ => format!("flat_{name} v[6:7], {data}"),
    }
}

pub fn loads_and_stores() -> Vec<Case> {
    let case = |unit| {
        let mut probes = Vec::new();
        let sizes =
            [("ubyte", "byte"), ("sbyte", "byte"), ("ushort", "short"), ("sshort", "short"), ("dword", "dword")];
        let sizes = sizes.map(|(load, store)| (load, store, 1));
        let wide = [("dwordx2", 2), ("dwordx3", 3), ("dwordx4", 4)].map(|(name, dwords)| (name, name, dwords));
        for (index, (load, store, dwords)) in sizes.into_iter().chain(wide).enumerate() {
            let data = format!("v_lshl_b64 v[20:21], $l0, {index}; v_lshr_b64 v[22:23], $l1, {index}");
            let store = access(unit, &format!("store_{store}"), &registers('v', 20, dwords));
            let load = access(unit, &format!("load_{load}"), &registers('v', 40, dwords));
            probes.push(Probe::new(format!("{load}; {data}; {store}"), &vec![Check::Bits; dwords as usize]));
        }
        loaded_form(&with_slots(unit), &probes, 8)
    };
    ["buffer", "flat"].into_iter().flat_map(case).collect()
}

pub fn atomics() -> Vec<Case> {
    let probe = |(index, name): (usize, &str)| {
        let (unit, operation) = name.split_once("_atomic_").unwrap();
        let (dwords, suffix) = if name.ends_with("x2") { (2, "x2") } else { (1, "") };
        let letter = [['u', 'l'], ['F', 'D']][usize::from(operation.starts_with('f'))][dwords as usize - 1];
        let copy = |first, position| match dwords {
            1 => format!("v_mov_b32 v{first}, ${letter}{position}"),
            _ => format!("v_lshl_b64 {}, ${letter}{position}, 0", registers('v', first, 2)),
        };
        let [after, before] = [40, 40 + dwords].map(|first| registers('v', first, dwords));
        let (data, moves) = match operation.contains("cmpswap") {
            true => (registers('v', 40 + dwords, 2 * dwords), copy(40 + dwords, 2) + "; " + &copy(40 + 2 * dwords, 1)),
            false => (before.clone(), copy(40 + dwords, 1)),
        };
        // Without `glc` nothing comes back, and the data register keeps its value.
        let glc = if index % 5 == 2 { "" } else { " glc" };
        let atomic = match unit {
            "flat" if !glc.is_empty() => format!("{name} {before}, v[6:7], {data} glc"),
            _ => access(unit, &format!("atomic_{operation}"), &data) + glc,
        };
        let store = access(unit, &format!("store_dword{suffix}"), &format!("${letter}0"));
        let load = access(unit, &format!("load_dword{suffix}"), &after);
        Probe::new(format!("{moves}; {store}; {atomic}; {load}"), &vec![Check::Bits; 2 * dwords as usize])
    };
    let names = gcn_interpreter::mnemonics().filter(|name| name.contains("_atomic_"));
    loaded_form(&with_slots("atomics"), &names.enumerate().map(probe).collect::<Vec<_>>(), 8)
}

/// Code that makes a V# of the subject in s[16:19]. `high` is added to its second word.
pub fn descriptor(skipped: u32, high: u32, records: u32, last: u32) -> String {
    format!(
        "s_add_u32 s16, s8, {skipped}; s_or_b32 s17, s9, {high:#x}; s_mov_b32 s18, {records}; s_mov_b32 s19, {last:#x}"
    )
}

/// The V#s and the operands of an access, for each addressing mode. Each leaves some lanes out of range.
///
/// A swizzled access may not be wider than the V#'s element.
/// v10 is an index, v11 an offset, v12 a different offset in each lane, v[14:15] an address, and s20 is 24.
pub fn addressing_modes() -> Vec<(String, &'static str)> {
    let swizzled = |element: u32, group: u32| RAW | element << 19 | group << 21;
    vec![
        (descriptor(0, 0, 600, RAW), "v12, s[16:19], 0 offen"),
        (descriptor(4, 0, 604, RAW), "v12, s[16:19], s20 offen offset:100"),
        (descriptor(8, 20 << 16, 50, RAW), "v10, s[16:19], 4 idxen offset:4"),
        (descriptor(0, 32 << 16, 41, RAW), "v[10:11], s[16:19], s20 idxen offen offset:8"),
        (descriptor(0, 8 << 16, 60, 1 << 23 | 0xfac), "off, s[16:19], s20"),
        (descriptor(0, 1 << 31 | 32 << 16, 45, swizzled(2, 0)), "v[10:11], s[16:19], s20 idxen offen offset:8"),
        (descriptor(0, 1 << 31 | 32 << 16, 45, swizzled(3, 2)), "v[10:11], s[16:19], 0 idxen offen"),
        (descriptor(0, 1 << 31, 1400, swizzled(2, 3) | 1 << 23), "v11, s[16:19], 0 offen"),
        (descriptor(16, 0, 0, RAW), "v[14:15], s[16:19], s20 addr64 offset:12"),
    ]
}

/// A wave whose registers are as [`addressing_modes`] needs them.
pub fn with_addresses(name: &str) -> Case {
    let mut case = Case::new(name);
    let mut random = Random(9);
    case.subject(random.words(1024));
    case.input("v10", |thread| thread * 37 % 64);
    case.code("v_and_b32 v11, 16, v0; v_mul_u32_u24 v12, 12, v10; v_lshlrev_b32 v14, 3, v10; s_mov_b32 s20, 24");
    case
}

/// Reads two dwords of each lane's record, and writes them back changed.
pub fn read_and_write(case: &mut Case, operands: &str) {
    case.code(&format!("buffer_load_dwordx2 v[40:41], {operands}; s_waitcnt 0"));
    case.output(&format!("the first dword at {operands}"), 40, Check::Bits);
    case.code(&format!("v_add_i32 v40, vcc, v41, v0; buffer_store_dwordx2 v[40:41], {operands}"));
    case.output(&format!("the second dword at {operands}"), 41, Check::Bits);
}

pub fn addressing() -> Vec<Case> {
    let case = |(index, (descriptor, operands)): (usize, (String, &str))| {
        let mut case = with_addresses(&format!("addressing-{index}"));
        case.code(&descriptor);
        read_and_write(&mut case, operands);
        case
    };
    let mut cases: Vec<_> = addressing_modes().into_iter().enumerate().map(case).collect();

    let mut to_lds = with_addresses("load-to-lds").lds(512);
    to_lds.code("s_mov_b32 m0, 128; buffer_load_dword v12, s[8:11], 0 offen lds; s_waitcnt 0");
    to_lds.code("s_mov_b32 m0, -1; v_lshlrev_b32 v4, 2, v10; ds_read_b32 v40, v4 offset:128");
    to_lds.output("LDS", 40, Check::Bits);
    cases.push(to_lds);

    let mut scratch = Case::new("scratch").sized(128, 2).scratch(1024);
    scratch.code(
        "s_mov_b32 s20, s13; s_mov_b32 s21, 0
         1: v_mov_b32 v4, s21; v_mad_u32_u24 v5, v1, 16, s21; buffer_store_dword v5, v4, s[8:11], s20 offen
         s_add_u32 s21, s21, 4; s_cmp_lt_u32 s21, 16; s_cbranch_scc1 1b
         v_and_b32 v4, 12, v0; buffer_store_byte v0, off, s[8:11], s20 offset:7
         buffer_load_dword v40, v4, s[8:11], s20 offen",
    );
    scratch.expect("a lane's own array", 40, |thread| {
        thread * 16 + (thread & 12) + if thread & 12 == 4 { (thread % 128) << 24 } else { 0 }
    });
    cases.push(scratch);
    cases
}

/// Each size, from a pointer and from a V#, by each kind of offset. The V# ends within the longer loads.
pub fn scalar_loads() -> Vec<Case> {
    let mut case = Case::new("scalar-loads").sized(1, 24);
    case.subject(Random(10).words(512));
    case.code(&format!("{}; s_mul_i32 s20, s12, 6", descriptor(4, 0, 100, RAW)));
    let mut load = |name: String, dwords: u32, operands: &str| {
        let code = format!("{name} {}, {operands}", registers('s', 32, dwords));
        case.code(&format!("{code}; s_waitcnt 0; v_mov_b32 v40, 0"));
        for register in 32..32 + dwords {
            case.code(&format!("v_alignbit_b32 v40, v40, v40, 3; v_add_i32 v40, vcc, s{register}, v40"));
        }
        case.output(&code, 40, Check::Bits);
    };
    for (suffix, dwords) in [("", 1), ("x2", 2), ("x4", 4), ("x8", 8), ("x16", 16)] {
        for offset in ["20", "0x101", "s20"] {
            load(format!("s_load_dword{suffix}"), dwords, &format!("s[8:9], {offset}"));
            load(format!("s_buffer_load_dword{suffix}"), dwords, &format!("s[16:19], {offset}"));
        }
    }
    vec![case]
}
