//! The disassembler. A clause follows the instruction that runs it, and each group of it starts with its offset.

use std::fmt::{self, Display, Formatter};

use super::alu::Operand;
use super::{
    Action, Alu, Code, Condition, Control, Fetch, FetchMeaning, Gpr, Group, Index, SLOT_BYTES, Select, Source,
    TRANSCENDENTAL, Transfer,
};
use crate::error::Result;

const LETTERS: [char; 5] = ['x', 'y', 'z', 'w', 't'];

/// The text of all that can be reached.
pub(in super::super) fn listing(code: Code<'_>, prefers_vector: bool) -> Result<String> {
    let offset = |slot: u32| slot as usize * SLOT_BYTES;
    let mut text = format!("; {}\n", code.name);
    for control in code.reachable()? {
        text += &format!("{:04x}  {control}\n", offset(control.slot));
        match control.action() {
            Action::Alu(_) => {
                code.for_each_group(control.clause(), prefers_vector, |group| {
                    let mut label = format!("{:04x}", offset(group.slot));
                    for (place, alu) in group.instructions() {
                        let (label, alu) = (std::mem::take(&mut label), Member(group, alu));
                        text += &format!("{label:4}      {}: {alu}\n", LETTERS[place]);
                    }
                    Ok(())
                })?;
            }
            Action::Fetches => {
                for fetch in code.fetches(control.clause()) {
                    let fetch = fetch?;
                    text += &format!("{:04x}      {fetch}\n", offset(fetch.slot));
                }
            }
            _ => {}
        }
    }
    Ok(text)
}

/// Writes ` name=value`, unless the value is zero.
fn field<T: Display + Default + PartialEq>(f: &mut Formatter<'_>, name: &str, value: T) -> fmt::Result {
    if value == T::default() { Ok(()) } else { write!(f, " {name}={value}") }
}

fn flag(f: &mut Formatter<'_>, text: &str, is_set: bool) -> fmt::Result {
    f.write_str(if is_set { text } else { "" })
}

fn swizzle(selects: [Select; 4]) -> String {
    let letter = |select| match select {
        Select::Channel(channel) => LETTERS[usize::from(channel)],
        Select::Zero => '0',
        Select::One => '1',
        Select::Masked => '_',
    };
    selects.into_iter().map(letter).collect()
}

impl Display for Gpr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "R{}", self.number)?;
        flag(f, "[AL]", self.is_relative)
    }
}

impl Display for Control {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.opcode.name)?;
        match self.action() {
            Action::Alu(_) => {
                for (name, window) in [("KA", self.window(0)), ("KB", self.window(1))] {
                    let Some(window) = window else { continue };
                    let step = if window.follows_loop { "+AL" } else { "" };
                    write!(f, " {name}0=block{}[{}{step}]", window.block, window.first)?;
                }
                flag(f, " alt_const", self.has_other_blocks())?;
            }
            Action::Transfer(kind) => transfer(f, *self, kind)?,
            action => {
                if let Some(target) = self.target() {
                    write!(f, " {:04x}", u64::from(target) * SLOT_BYTES as u64)?;
                }
                field(f, "pop", self.pop_count())?;
                if matches!(action, Action::Loop { counts: true, .. }) {
                    write!(f, " const={}", self.constant())?;
                }
            }
        }
        match self.condition() {
            Condition::Always => {}
            Condition::Never => f.write_str(" if=false")?,
            Condition::Boolean(number, value) => write!(f, " if={}B{number}", if value { "" } else { "!" })?,
        }
        flag(f, " valid_pixel", self.skips_killed())?;
        flag(f, " whole_quad", self.is_for_whole_quads())?;
        flag(f, " end", self.ends_program())
    }
}

fn transfer(f: &mut Formatter<'_>, control: Control, kind: Transfer) -> fmt::Result {
    let (base, first) = (control.array_base(), control.burst().next().unwrap_or(Gpr::new(0)));
    if kind == Transfer::Export {
        match (control.export_kind(), base) {
            (0, 61) => write!(f, " DEPTH"),
            (0, _) => write!(f, " PIX{base}"),
            (1, 60..) => write!(f, " POS{}", base - 60),
            (2, _) => write!(f, " PARAM{base}"),
            (kind, _) => write!(f, " TYPE{kind}_{base}"),
        }?;
        write!(f, ", {first}.{}", swizzle(control.export_selects()))?;
    } else {
        let mut selects = [Select::Masked; 4];
        control.channels().for_each(|channel| selects[usize::from(channel)] = Select::Channel(channel));
        match control.index_gpr() {
            Some(index) => write!(f, " [{base} + R{index}.x], {first}.{}", swizzle(selects)),
            None => write!(f, " [{base}], {first}.{}", swizzle(selects)),
        }?;
    }
    field(f, "burst", control.burst().count() - 1)
}

/// An instruction, with the group that holds its literals.
struct Member<'a>(&'a Group, Alu);

impl Display for Member<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(group, alu) = *self;
        f.write_str(alu.opcode.name)?;
        match alu.scale() {
            1.0 => {}
            0.5 => f.write_str("/2")?,
            factor => write!(f, "*{factor}")?,
        }
        flag(f, ".sat", alu.clamps())?;
        flag(f, ".mask", alu.updates_mask())?;
        flag(f, ".pred", alu.updates_predicate())?;
        if let Some(needed) = alu.needed_predicate() {
            write!(f, ".if{}", u8::from(needed))?;
        }
        match alu.destination() {
            Some(Gpr { number, is_relative }) => {
                write!(f, " R{number}{}.{}", index(alu, is_relative), LETTERS[usize::from(alu.channel())])?
            }
            None => f.write_str(" _")?,
        }
        let mut operands = Vec::new();
        alu.for_each_operand(|_, it| operands.push(it));
        operands.into_iter().try_for_each(|it| operand(f, group, alu, it))
    }
}

fn index(alu: Alu, is_relative: bool) -> &'static str {
    match alu.index() {
        _ if !is_relative => "",
        Index::Address(channel) => ["[AR.x]", "[AR.y]", "[AR.z]", "[AR.w]"][channel],
        Index::Loop => "[AL]",
        Index::Global => "[GLOBAL]",
    }
}

fn operand(f: &mut Formatter<'_>, group: &Group, alu: Alu, operand: Operand) -> fmt::Result {
    f.write_str(", ")?;
    flag(f, "-", operand.is_negated())?;
    flag(f, "|", operand.is_absolute())?;
    let (index, channel) = (index(alu, operand.is_relative()), LETTERS[usize::from(operand.channel())]);
    match operand.source() {
        Source::Gpr(number) => write!(f, "R{number}{index}.{channel}"),
        Source::Cached { window, constant } => write!(f, "K{}{constant}{index}.{channel}", char::from(b'A' + window)),
        Source::Constant(number) => write!(f, "C{number}{index}.{channel}"),
        Source::Bits(bits) => number(f, bits),
        Source::Literal => number(f, group.literal(operand)),
        Source::Previous(TRANSCENDENTAL) => f.write_str("PS"),
        Source::Previous(_) => write!(f, "PV.{channel}"),
        Source::Reserved(number) => write!(f, "SOURCE{number}"),
    }?;
    flag(f, "|", operand.is_absolute())
}

/// Writes a word as what it most likely is.
fn number(f: &mut Formatter<'_>, bits: u32) -> fmt::Result {
    match (f32::from_bits(bits), bits.cast_signed()) {
        (float, _) if (1e-6..1e9).contains(&float.abs()) => write!(f, "{float:?}"),
        (_, small) if small.unsigned_abs() < 1 << 16 => write!(f, "{small}"),
        _ => write!(f, "{bits:#x}"),
    }
}

impl Display for Fetch {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        use FetchMeaning::*;
        match self.meaning() {
            Refused(_) => return f.write_str(self.opcode.name),
            Semantic => write!(f, "{} S{}", self.opcode.name, self.semantic()),
            _ => write!(f, "{} {}", self.opcode.name, self.destination()),
        }?;
        write!(f, ".{}, ", swizzle(self.destination_selects()))?;
        let index = format!("{}.{}", self.source(), LETTERS[usize::from(self.index_channel())]);
        match self.meaning() {
            Vertex | Semantic => {
                write!(f, "{index} resource={:#x}", self.resource())?;
                field(f, "offset", self.offset())?;
                flag(f, " per_instance", self.index_base() == Some(1))?;
                flag(f, " no_stride", self.ignores_stride())?;
                self.format().map_or(Ok(()), |format| write!(f, " format={format}"))
            }
            ReadScratch | ReadScatter => {
                match self.is_indexed() {
                    true => write!(f, "[{} + {index}]", self.array_base()),
                    false => write!(f, "[{}]", self.array_base()),
                }?;
                field(f, "burst", self.burst() - 1)
            }
            _ => {
                let (source, selects) = (self.source(), swizzle(self.source_selects()));
                write!(f, "{source}.{selects} resource={} sampler={}", self.resource(), self.sampler())?;
                let unnormalised = (0..4).filter(|&axis| self.counts_texels(axis)).map(|axis| LETTERS[axis]);
                field(f, "in_texels", unnormalised.collect::<String>())?;
                for (name, halves) in ["offset_x", "offset_y", "offset_z"].into_iter().zip(self.texel_offsets()) {
                    field(f, name, halves as f32 / 2.0)?;
                }
                field(f, "lod_bias", self.lod_bias())
            }
        }
    }
}
