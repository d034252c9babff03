//! The disassembler: an [`Instruction`] displays as LLVM's assembler would print it.
//!
//! An image instruction shows the fewest address registers that its opcode can have, as the T# decides the rest.

mod vector;

use std::fmt::{self, Display, Formatter};

use super::decode::{INLINE_FLOATS, float_bits};
use super::*;

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut line = Line { f, info: self.opcode.info(), separator: " " };
        line.f.write_str(self.opcode.name())?;
        match &self.operands {
            Operands::Salu(salu) => line.salu(salu),
            Operands::Smrd(smrd) => line.smrd(smrd),
            Operands::Valu(valu) => line.valu(valu),
            Operands::Interp(interp) => line.interp(interp),
            Operands::Ds(ds) => line.ds(ds),
            Operands::Buffer(buffer) => line.buffer(buffer),
            Operands::Flat(flat) => line.flat(flat),
            Operands::Image(image) => line.image(image),
            Operands::Export(export) => line.export(export),
        }
    }
}

impl Display for Sgprs {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = match self.first & !1 {
            ..Self::GENERAL => return write_range(f, 's', self.first, self.count),
            first if first == Self::FLAT_SCRATCH.first => "flat_scratch",
            first if first == Self::VCC.first => "vcc",
            first if first == Self::M0.first => return f.write_str("m0"),
            _ => "exec",
        };
        let half = if self.count > 1 { "" } else { ["_lo", "_hi"][usize::from(self.first & 1)] };
        write!(f, "{name}{half}")
    }
}

impl Display for Vgprs {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_range(f, 'v', self.first, self.count)
    }
}

fn write_range(f: &mut Formatter<'_>, file: char, first: u8, count: u8) -> fmt::Result {
    match count {
        0 => f.write_str("off"),
        1 => write!(f, "{file}{first}"),
        _ => write!(f, "{file}[{first}:{}]", u32::from(first) + u32::from(count) - 1),
    }
}

fn vgpr(first: u8) -> Vgprs {
    Vgprs { first, count: 1 }
}

/// The registers, and the one after them that takes the status.
fn with_status(registers: Vgprs, status: bool) -> Vgprs {
    Vgprs { count: registers.count + u8::from(status), ..registers }
}

struct TypedSource(Source, Type);

impl Display for TypedSource {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bits = match self.0 {
            Source::None => return f.write_str("off"),
            Source::Sgprs(registers) => return registers.fmt(f),
            Source::Vgprs(registers) => return registers.fmt(f),
            Source::VccZero => return f.write_str("src_vccz"),
            Source::ExecZero => return f.write_str("src_execz"),
            Source::Scc => return f.write_str("src_scc"),
            Source::LdsDirect => return f.write_str("src_lds_direct"),
            Source::Constant(bits) => bits,
        };
        let integer = if self.1.dwords() == 1 { i64::from(bits as i32) } else { bits as i64 };
        if (-16..=64).contains(&integer) {
            write!(f, "{integer}")
        } else if let Some(float) = INLINE_FLOATS.into_iter().find(|&float| float_bits(float, self.1) == bits) {
            if self.1.dwords() == 1 && float.abs() < 0.5 { write!(f, "{float:.8}") } else { write!(f, "{float:?}") }
        } else {
            write!(f, "{:#x}", if self.1 == Type::F64 { (bits >> 32) as u32 } else { bits as u32 })
        }
    }
}

/// What follows the mnemonic: operands with commas between them, then modifiers.
struct Line<'a, 'f> {
    f: &'a mut Formatter<'f>,
    info: &'static Info,
    separator: &'static str,
}

impl Line<'_, '_> {
    fn operand(&mut self, operand: impl Display) -> fmt::Result {
        write!(self.f, "{}{operand}", std::mem::replace(&mut self.separator, ", "))
    }

    fn sgprs(&mut self, registers: Sgprs) -> fmt::Result {
        if registers.is_empty() { Ok(()) } else { self.operand(registers) }
    }

    fn vgprs(&mut self, registers: Vgprs) -> fmt::Result {
        if registers.is_empty() { Ok(()) } else { self.operand(registers) }
    }

    fn flags(&mut self, flags: &[(&str, bool)]) -> fmt::Result {
        flags.iter().filter(|(_, set)| *set).try_for_each(|(name, _)| write!(self.f, " {name}"))
    }

    fn offset(&mut self, name: &str, value: u16) -> fmt::Result {
        if value == 0 { Ok(()) } else { write!(self.f, " {name}:{value}") }
    }

    fn salu(&mut self, salu: &Salu) -> fmt::Result {
        use Opcode::*;
        let immediate = salu.simm16 as u16;
        let [id, low, width] = [immediate & 63, immediate >> 6 & 31, (immediate >> 11) + 1];
        let register = || format!("hwreg({id}, {low}, {width})");
        let first = TypedSource(salu.src[0], self.info.sources.first().copied().unwrap_or(Type::B32));
        self.sgprs(salu.dst)?;
        match (self.info.encoding, self.info.opcode) {
            (_, SWaitcnt) => self.waitcnt(immediate),
            (_, SGetregB32 | SGetregRegrdB32) => self.operand(register()),
            (_, SSetregB32 | SSetregImm32B32) => self.operand(register()).and_then(|()| self.operand(first)),
            (Encoding::Sopp, _) if self.info.sources.is_empty() => Ok(()),
            (Encoding::Sopp, _) => self.operand(immediate),
            (Encoding::Sopk, _) => {
                if self.info.results.is_empty() {
                    self.operand(first)?;
                }
                self.operand(format_args!("{immediate:#x}"))
            }
            _ => salu.src.iter().zip(self.info.sources).try_for_each(|(&src, &ty)| self.operand(TypedSource(src, ty))),
        }
    }

    /// A counter at its maximum is not waited for.
    fn waitcnt(&mut self, immediate: u16) -> fmt::Result {
        let counters = [("vmcnt", 0, 15), ("expcnt", 4, 7), ("lgkmcnt", 8, 15)];
        let counters = counters.map(|(name, low, max)| (name, immediate >> low & max, max));
        let waits_for_none = counters.iter().all(|(_, count, max)| count == max);
        let mut shown = counters.iter().filter(|(_, count, max)| waits_for_none || count != max);
        shown.try_for_each(|(name, count, _)| write!(self.f, " {name}({count})"))
    }

    fn smrd(&mut self, smrd: &Smrd) -> fmt::Result {
        self.sgprs(smrd.dst)?;
        self.sgprs(smrd.base)?;
        match smrd.offset {
            Source::Constant(bytes) => self.operand(format_args!("{:#x}", bytes / 4)),
            Source::Sgprs(register) => self.operand(register),
            _ => Ok(()),
        }
    }

    fn interp(&mut self, interp: &Interp) -> fmt::Result {
        self.operand(vgpr(interp.dst))?;
        match self.info.opcode {
            Opcode::VInterpMovF32 => self.operand(["p10", "p20", "p0"][usize::from(interp.src)])?,
            _ => self.operand(vgpr(interp.src))?,
        }
        self.operand(format_args!("attr{}.{}", interp.attribute, ['x', 'y', 'z', 'w'][usize::from(interp.channel)]))
    }

    fn ds(&mut self, ds: &Ds) -> fmt::Result {
        [ds.dst, ds.address, ds.data[0], ds.data[1]].into_iter().try_for_each(|registers| self.vgprs(registers))?;
        if matches!(self.info.family, Family::LoadPair(_) | Family::StorePair(_) | Family::SwapPair(_)) {
            self.offset("offset0", ds.offset & 0xff)?;
            self.offset("offset1", ds.offset >> 8)?;
        } else {
            self.offset("offset", ds.offset)?;
        }
        self.flags(&[("gds", ds.gds)])
    }

    fn buffer(&mut self, buffer: &Buffer) -> fmt::Result {
        let Buffer { idxen, offen, addr64, glc, slc, lds, tfe, .. } = *buffer;
        if buffer.resource.is_empty() {
            return Ok(());
        }
        self.vgprs(with_status(if buffer.data.is_empty() { buffer.dst } else { buffer.data }, tfe && !lds))?;
        self.operand(buffer.address)?;
        self.operand(buffer.resource)?;
        self.operand(TypedSource(buffer.soffset, Type::U32))?;
        if let Some((data, number)) = buffer.format {
            self.format(data, number)?;
        }
        self.flags(&[("idxen", idxen), ("offen", offen), ("addr64", addr64)])?;
        self.offset("offset", buffer.offset)?;
        self.flags(&[("glc", glc), ("slc", slc), ("lds", lds), ("tfe", tfe)])
    }

    /// The default of each half, `8` and `UNORM`, is left out.
    fn format(&mut self, data: u8, number: u8) -> fmt::Result {
        #[rustfmt::skip]
        const DATA: [&str; 16] = [
            "INVALID", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10", "8_8_8_8",
            "32_32", "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15",
        ];
        const NUMBER: [&str; 8] = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "SNORM_OGL", "FLOAT"];
        match (DATA[usize::from(data)], NUMBER[usize::from(number)]) {
            ("8", "UNORM") => Ok(()),
            ("8", number) => write!(self.f, " format:[BUF_NUM_FORMAT_{number}]"),
            (data, "UNORM") => write!(self.f, " format:[BUF_DATA_FORMAT_{data}]"),
            (data, number) => write!(self.f, " format:[BUF_DATA_FORMAT_{data},BUF_NUM_FORMAT_{number}]"),
        }
    }

    fn flat(&mut self, flat: &Flat) -> fmt::Result {
        [flat.dst, flat.address, flat.data].into_iter().try_for_each(|registers| self.vgprs(registers))?;
        self.flags(&[("glc", flat.glc), ("slc", flat.slc), ("tfe", flat.tfe)])
    }

    fn image(&mut self, image: &Image) -> fmt::Result {
        let Image { unorm, glc, slc, r128, tfe, lwe, da, .. } = *image;
        let fewest = match self.info.family {
            Family::Sample(flags) | Family::Gather(flags) => {
                let extras = [ImageFlags::OFFSET, ImageFlags::BIAS, ImageFlags::COMPARE, ImageFlags::GRADIENTS];
                1 + extras.into_iter().filter(|&extra| flags.has(extra)).count() as u8
            }
            _ => 1,
        };
        self.operand(with_status(image.data, tfe || lwe))?;
        self.operand(Vgprs { count: fewest, ..image.address })?;
        // LLVM names eight registers even with `r128`.
        self.operand(Sgprs { count: 8, ..image.resource })?;
        self.sgprs(image.sampler)?;
        if image.dmask != 0 {
            write!(self.f, " dmask:{:#x}", image.dmask)?;
        }
        self.flags(&[("unorm", unorm), ("glc", glc), ("slc", slc), ("r128", r128)])?;
        self.flags(&[
            ("tfe", tfe),
            ("lwe", lwe),
            ("da", da),
            ("g16", image.g16),
            ("a16", image.a16),
            ("d16", image.d16),
        ])
    }

    fn export(&mut self, export: &Export) -> fmt::Result {
        match export.target {
            ExportTarget::Color(index) => write!(self.f, " mrt{index}"),
            ExportTarget::Depth => write!(self.f, " mrtz"),
            ExportTarget::Null => write!(self.f, " null"),
            ExportTarget::Position(index) => write!(self.f, " pos{index}"),
            ExportTarget::Parameter(index) => write!(self.f, " param{index}"),
        }?;
        for component in 0..4 {
            let first = export.src[if export.compressed { component / 2 } else { component }];
            self.operand(Vgprs { first, count: export.enable >> component & 1 })?;
        }
        self.flags(&[("done", export.done), ("compr", export.compressed), ("vm", export.valid_mask)])
    }
}
