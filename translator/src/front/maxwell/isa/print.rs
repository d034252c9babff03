//! The disassembler. It writes what NVIDIA's `nvdisasm` does.

use std::fmt::{self, Display};

use super::field::{INTEGER_COMPARE, VIDEO_PART};
use super::syntax::{Item, Names, Style, Syntax};
use super::table::Form;
use super::{Field, Instruction, Opcode, Predicate, Register, Source};

const SYSTEM_REGISTERS: Names = "LANEID CLOCK VIRTCFG VIRTID PM0 PM1 PM2 PM3 PM4 PM5 PM6 PM7 _ _ _ ORDERING_TICKET \
    PRIM_TYPE INVOCATION_ID Y_DIRECTION THREAD_KILL SHADER_TYPE DIRECTCBEWRITEADDRESSLOW DIRECTCBEWRITEADDRESSHIGH \
    DIRECTCBEWRITEENABLED MACHINE_ID_0 MACHINE_ID_1 MACHINE_ID_2 MACHINE_ID_3 AFFINITY INVOCATION_INFO WSCALEFACTOR_XY \
    WSCALEFACTOR_Z TID TID.X TID.Y TID.Z CTA_PARAM CTAID.X CTAID.Y CTAID.Z NTID CirQueueIncrMinusOne NLATC _ _ _ _ _ \
    SWINLO SWINSZ SMEMSZ SMEMBANKS LWINLO LWINSZ LMEMLOSZ LMEMHIOFF EQMASK LTMASK LEMASK GTMASK GEMASK REGALLOC \
    CTXADDR _ GLOBALERRORSTATUS _ WARPERRORSTATUS WARPERRORSTATUSCLEAR _ _ _ _ PM_HI0 PM_HI1 PM_HI2 PM_HI3 PM_HI4 \
    PM_HI5 PM_HI6 PM_HI7 CLOCKLO CLOCKHI GLOBALTIMERLO GLOBALTIMERHI _ _ _ _ _ _ _ _ _ _ _ _ HWTASKID \
    CIRCULARQUEUEENTRYINDEX CIRCULARQUEUEENTRYADDRESSLOW CIRCULARQUEUEENTRYADDRESSHIGH";

impl Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() { f.write_str("RZ") } else { write!(f, "R{}", self.0) }
    }
}

impl Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.negated { "!" } else { "" };
        if self.index == Self::TRUE.index { write!(f, "{sign}PT") } else { write!(f, "{sign}P{}", self.index) }
    }
}

/// Branch targets are written as if the instruction were at offset 0.
impl Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.at(0))
    }
}

impl Instruction {
    /// The text of the instruction at this byte offset.
    pub fn at(&self, offset: u32) -> String {
        let mut line = Line { instruction: self, offset, head: String::new(), operands: Vec::new(), signs: Vec::new() };
        if self.guard() != Predicate::TRUE {
            line.head = format!("@{} ", self.guard());
        }
        line.head += self.name();
        if self.form == Form::Long {
            line.head += if self.name().ends_with('2') { "_32I" } else { "32I" };
        }
        self.layout.items.iter().filter(|item| !self.omits(item.field)).for_each(|item| line.item(item));
        if line.operands.is_empty() { line.head } else { format!("{} {}", line.head, line.operands.join(", ")) }
    }

    /// Whether other fields leave this one without a meaning.
    fn omits(&self, field: Field) -> bool {
        use Opcode::*;
        let mode = self.get(Field::Mode);
        match (self.opcode, field) {
            (_, Field::NegA | Field::NegB | Field::NegC) => self.get(Field::PlusOne) == 3,
            (Ipa, Field::Rc) => self.register(field).is_zero(),
            (Ipa, Field::Pc) => self.predicate(field) == Predicate::TRUE && !self.is(Field::Indexed),
            (R2p, Field::B) => self.b() == Source::Immediate(0xffff),
            (Al2p, Field::Offset) if self.register(Field::Ra).is_zero() => self.get(field) & 0x3ff == 0,
            (Al2p, Field::Ra) => self.register(field).is_zero(),
            (Bar, Field::Reduction) => mode != 2,
            (Bar, Field::Pc) => !matches!(mode, 2 | 3),
            (Bar, Field::Ra | Field::Rb) => mode == 4,
            (B2r, Field::Number) => mode != 0,
            (B2r, Field::Pd) => mode != 1,
            (Depbar, Field::Slot | Field::Number) | (Cctlt, Field::Slot) => mode == 0,
            (Cctl | Cctll, Field::Ra) => matches!(mode, 6 | 8),
            _ => false,
        }
    }
}

fn name(names: Names, value: u32) -> &'static str {
    names.split(' ').nth(value as usize).filter(|&name| name != "_").unwrap_or_default()
}

fn name_in(syntax: Syntax, value: u32) -> &'static str {
    match syntax.style {
        Style::Suffix(names) | Style::Postfix(names) | Style::Special(names) => name(names, value),
        _ => "",
    }
}

fn hex(number: impl Into<i64>) -> String {
    let number: i64 = number.into();
    format!("{}{:#x}", if number < 0 { "-" } else { "" }, number.unsigned_abs())
}

/// As C's `%.20g`, but for the numbers that have names.
fn decimal(number: f64) -> String {
    let sign = if number.is_sign_negative() { '-' } else { '+' };
    if !number.is_finite() {
        return format!(
            "{sign}{}",
            if number.is_infinite() { "INF" } else { ["SNAN", "QNAN"][(number.to_bits() >> 51 & 1) as usize] }
        );
    }
    if number == 0.0 {
        return if sign == '-' { "-0.0" } else { "0" }.into();
    }
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    let scientific = format!("{number:.19e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i32>().unwrap_or_default() {
        exponent @ -4..9 => trimmed(&format!("{number:.*}", (19 - exponent) as usize)),
        exponent @ 9.. => format!("{:.20e}", number).replace(&format!("e{exponent}"), &format!("e{exponent:+03}")),
        exponent => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

fn half(bits: u32) -> String {
    let (exponent, fraction) = (bits as i32 >> 10 & 31, f64::from(bits & 0x3ff));
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (fraction + 1024.0) * 2f64.powi(exponent - 25),
    };
    decimal(magnitude.copysign(if bits & 0x8000 == 0 { 1.0 } else { -1.0 }))
}

/// An instruction's text so far.
struct Line<'a> {
    instruction: &'a Instruction,
    offset: u32,
    /// The guard, the mnemonic and its suffixes.
    head: String,
    operands: Vec<String>,
    /// The signs that wait for the next operand, outermost first.
    signs: Vec<char>,
}

impl Line<'_> {
    fn item(&mut self, &Item { field, syntax, .. }: &Item) {
        let i = self.instruction;
        let value = if field == Field::Text { 0 } else { i.get(field) };
        match syntax.style {
            _ if syntax.default == Some(value) => {}
            Style::Suffix(names) => self.suffix(name(names, value)),
            Style::Postfix(names) => self.postfix(name(names, value)),
            Style::Word(names) => self.operand(name(names, value)),
            Style::Sign(sign) => self.signs.extend((value != 0).then_some(sign)),
            Style::Register => self.operand(i.register(field)),
            Style::Predicate => self.operand(i.predicate(field)),
            Style::Number if field == Field::Slot && i.is(Field::Bindless) => self.operand(hex(0)),
            Style::Number => self.operand(hex(value)),
            Style::Address(letter) if i.opcode == Opcode::Ipa && i.is(Field::Indexed) => self.address(letter, 0),
            Style::Address(letter) => self.address(letter, i.signed(Field::Offset)),
            Style::Special(names) => self.special(field, value, name(names, value)),
            Style::Hidden => {}
        }
    }

    fn suffix(&mut self, name: &str) {
        if !name.is_empty() {
            self.head.extend([".", name]);
        }
    }

    fn postfix(&mut self, name: &str) {
        if let Some(operand) = self.operands.last_mut().filter(|_| !name.is_empty()) {
            operand.insert_str(operand.trim_end_matches('|').len(), &format!(".{name}"));
        }
    }

    fn operand(&mut self, operand: impl Display) {
        let signed = |text, sign| if sign == '|' { format!("|{text}|") } else { format!("{sign}{text}") };
        let text = self.signs.drain(..).rev().fold(operand.to_string(), signed);
        self.operands.extend(Some(text).filter(|text| !text.is_empty()));
    }

    fn address(&mut self, letter: &str, offset: i32) {
        let i = self.instruction;
        let bank = if letter == "c" { format!("[{}]", hex(i.get(Field::Bank))) } else { String::new() };
        let inside = match (i.register(Field::Ra), offset) {
            (Register::ZERO, _) if letter == "c" && (offset != 0 || !matches!(i.opcode, Opcode::Brx | Opcode::Jmx)) => {
                hex(offset)
            }
            (Register::ZERO, _) if i.opcode == Opcode::Ipa && !i.is(Field::Indexed) => hex(offset & 0x3ff),
            (Register::ZERO, _) if letter == "a" && offset & 0x3ff != 0 => hex(offset & 0x3ff),
            (Register::ZERO, _) if letter == "a" => Register::ZERO.to_string(),
            (Register::ZERO, _) if offset != 0 => hex(i.get(Field::Offset)),
            (base, 0) => base.to_string(),
            (base, _) => format!("{base}+{}", hex(offset)),
        };
        self.operand(format!("{letter}{bank}[{inside}]"));
    }

    fn source(&mut self, source: Source) {
        match source {
            Source::Register(register) => self.operand(register),
            Source::Constant { bank, offset } => self.operand(format!("c[{}][{}]", hex(bank), hex(offset as i16))),
            Source::Immediate(bits) if self.instruction.opcode == Opcode::Vadd => {
                let negated = self.signs.pop().is_some();
                self.operand(hex(if negated { -i64::from(bits) } else { bits.into() }));
            }
            Source::Immediate(bits) => {
                let signs = std::mem::take(&mut self.signs);
                self.operand(self.immediate(bits));
                for (sign, name) in [('-', "NEG"), ('|', "ABS"), ('~', "INV")] {
                    self.postfix(if signs.contains(&sign) { name } else { "" });
                }
            }
        }
    }

    fn immediate(&self, bits: u32) -> String {
        use Opcode::*;
        let i = self.instruction;
        match (i.opcode, i.form) {
            (Hadd2 | Hmul2 | Hfma2 | Hset2 | Hsetp2, _) => format!("{}, {}", half(bits >> 16), half(bits)),
            (_, Form::Float) if i.reads_pairs() => decimal(f64::from_bits(u64::from(bits) << 32)),
            (_, Form::Float) if i.get(Field::SourceType) == 1 => half(bits),
            (_, Form::Float) | (Fadd | Fmul | Ffma, _) => {
                let number = f32::from_bits(bits);
                decimal(f64::from(number.abs()).copysign(bits.cast_signed().into()))
            }
            (Mov | Lop, Form::Long) => hex(bits),
            (R2p | Iadd3, _) => hex(bits & 0xf_ffff),
            (Xmad | Vabsdiff | Vmnmx | Vset | Vsetp, _) if i.is(Field::SignedB) => hex(bits as i16),
            (Vabsdiff4, _) if i.is(Field::SignedB) => hex(bits as i8),
            _ => hex(bits.cast_signed()),
        }
    }

    /// A register, or the number that takes its place.
    fn register_or(&mut self, register: Field, is_number: Field, number: Field) {
        let i = self.instruction;
        self.operand(if i.is(is_number) { hex(i.get(number)) } else { i.register(register).to_string() });
    }

    /// A field whose text depends on others. `named` is its value's name in the table.
    fn special(&mut self, field: Field, value: u32, named: &str) {
        let i = self.instruction;
        let integer = |signed| format!("{}{named}", if i.is(signed) { 'S' } else { 'U' });
        match field {
            Field::B => self.source(i.b()),
            Field::C => self.source(i.c()),
            Field::Ra => self.register_or(field, Field::ImmediateA, field),
            Field::Rb => self.register_or(field, Field::ImmediateB, Field::Number),
            Field::Rc => self.register_or(field, Field::ImmediateC, Field::Segment),
            Field::ResultType => self.suffix(&integer(Field::SignedResult)),
            Field::SourceType => self.suffix(&integer(Field::SignedB)),
            Field::SignedA => self.source_types(),
            Field::Round if i.get(Field::ResultType) != i.get(Field::SourceType) => {
                self.suffix(name("_ RM RP RZ", value));
            }
            Field::Round => {
                self.suffix(name("_ PASS PASS PASS ROUND FLOOR CEIL TRUNC", value | i.get(Field::Integral) << 2))
            }
            Field::PartB => self.postfix(match (i.opcode, i.get(Field::SourceType)) {
                _ if i.has(Field::HasRb) => name_in(VIDEO_PART, value * i.get(Field::HasRb)),
                (Opcode::F2f, 1) | (Opcode::F2i, _) => name("_ H1", value),
                (Opcode::F2f, _) => "",
                (_, 1) => name("_ ? H1 ?", value),
                _ => name("_ B1 B2 B3", value),
            }),
            Field::Size if value == 4 && !i.is(Field::Uniform) => {}
            Field::Compare if i.opcode == Opcode::Fcmp && value == 4 => {}
            Field::Compare if i.opcode == Opcode::Fcmp => self.suffix(name_in(field.usual().syntax, value)),
            Field::Compare => self.suffix(name_in(INTEGER_COMPARE, value | i.get(Field::Greater) << 2)),
            Field::High => self.suffix(name("_ HI X XHI", value | i.get(Field::X) << 1)),
            Field::Offset if i.register(Field::Ra).is_zero() => self.operand(hex(value & 0x3ff)),
            Field::Offset => self.operand(hex(i.signed(field))),
            Field::Target => self.target(),
            Field::CasOperands => {
                let first = i.register(Field::Rb);
                let pairs =
                    [[first, first.plus(1 << i.get(Field::Size))], [first, Register::ZERO], [Register::ZERO, first]];
                pairs[value as usize].into_iter().for_each(|register| self.operand(register));
            }
            Field::Patch if value != 0 => self.suffix("P"),
            Field::Patch if !i.register(Field::Ra).is_zero() => self.suffix("PHYS"),
            Field::Mask => self.mask(value),
            Field::Slot => self.operand(format!("SB{value}")),
            Field::Table => self.operand([6, 4, 2, 0].map(|lane| name("PP NP PN ZP", value >> lane & 3)).concat()),
            Field::SystemRegister => self.operand(match name(SYSTEM_REGISTERS, value) {
                "" => format!("SR{value}"),
                "SHADER_TYPE" => "SM_SHADER_TYPE".into(),
                name => format!("SR_{name}"),
            }),
            _ => self.suffix(named),
        }
    }

    /// The signs and sizes of an integer instruction's sources.
    fn source_types(&mut self) {
        const VIDEO: Names = "8 8 8 8 16 16 32";
        let i = self.instruction;
        let [a, b] = [Field::SignedA, Field::SignedB].map(|signed| if i.is(signed) { 'S' } else { 'U' });
        let [part_a, part_b, part_c] = [Field::PartA, Field::PartB, Field::PartC].map(|part| i.get(part));
        let (types, usual) = match i.opcode {
            Opcode::Imul | Opcode::Imad => (format!("{a}32.{b}32"), "S32.S32"),
            Opcode::Xmad => (format!("{a}16.{b}16"), "U16.U16"),
            Opcode::Vabsdiff4 => (format!("{a}8.{b}8"), "S8.S8"),
            Opcode::Imadsp => {
                let sizes = [name("32 24 16H0 16H1", part_a), name("24 16H0", part_b), name("32 24 16H0", part_c)];
                (format!("{a}{}.{b}{}.{}{}", sizes[0], sizes[1], a.min(b), sizes[2]), "")
            }
            opcode => {
                let size_b = if i.is(Field::HasRb) { name(VIDEO, part_b) } else { "16" };
                let usual = match opcode {
                    Opcode::Vshl | Opcode::Vshr => ["S32.U16", "S32.U32"],
                    _ => ["S32.S16", "S32.S32"],
                }[i.get(Field::HasRb) as usize];
                (format!("{a}{}.{b}{size_b}", name(VIDEO, part_a)), usual)
            }
        };
        self.suffix(if types == usual { "" } else { &types });
    }

    fn target(&mut self) {
        let i = self.instruction;
        match i.opcode {
            _ if i.is(Field::Indirect) => self.address("c", i32::from(i.get(Field::Target) as i16)),
            Opcode::Brx | Opcode::Jmx if !i.is(Field::Target) => self.operand(i.register(Field::Ra)),
            Opcode::Brx | Opcode::Jmx => {
                self.operand(format!("{} {}", i.register(Field::Ra), hex(i.signed(Field::Target))))
            }
            Opcode::Jmp | Opcode::Jcal => self.operand(hex(i.get(Field::Target))),
            _ => self.operand(hex(i64::from(self.offset) + 8 + i64::from(i.signed(Field::Target)))),
        }
    }

    fn mask(&mut self, mask: u32) {
        let i = self.instruction;
        match i.opcode {
            Opcode::Depbar if mask == 0 => {}
            Opcode::Depbar => {
                let barriers: Vec<_> =
                    (0..6).rev().filter(|bit| mask >> bit & 1 != 0).map(|bit| bit.to_string()).collect();
                self.operand(format!("{{{}}}", barriers.join(",")));
            }
            Opcode::Vabsdiff4 => {
                let bytes = mask | i.get(Field::Lanes) << 2;
                self.suffix(name("? X Y XY Z XZ YZ XYZ W XW YW XYW ZW XZW YZW _", bytes));
            }
            opcode => {
                const SAMPLED: Names = "1D 2D 2D 2D 2D 2D 2D ARRAY_2D ARRAY_2D ARRAY_2D 3D 3D CUBE CUBE";
                const FETCHED: Names = "1D 1D 2D _ 2D 2D 2D 3D ARRAY_2D _ _ _ 2D";
                self.operand(name(if opcode == Opcode::Texs { SAMPLED } else { FETCHED }, i.get(Field::Shape)));
                let few = i.register(Field::Rd2).is_zero();
                self.operand(name(if few { "R G B A RG RA GA BA" } else { "RGB RGA RBA GBA RGBA ? ? ?" }, mask));
            }
        }
    }
}
