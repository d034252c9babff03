//! The operands and modifiers of the vector ALU's instructions.

use std::fmt;

use super::{Line, TypedSource};
use crate::gcn::isa::*;

impl Line<'_, '_> {
    pub(super) fn valu(&mut self, valu: &Valu) -> fmt::Result {
        let Info { sources, family, .. } = *self.info;
        self.f.write_str(self.suffix(valu))?;
        self.vgprs(valu.dst)?;
        self.sgprs(valu.sdst)?;
        let spelled = if family == Family::Accumulate { 2 } else { 3 };
        let signed = if let Extension::Sdwa(sdwa) = valu.extension { sdwa.signed } else { 0 };
        for (index, (&source, &ty)) in valu.src.iter().zip(sources).enumerate().take(spelled) {
            // A minus sign before a constant would be read as part of it.
            let (open, close) = match (valu.neg >> index & 1 != 0, valu.abs >> index & 1 != 0) {
                (true, true) => ("-|", "|"),
                (false, true) => ("|", "|"),
                (true, false) if matches!(source, Source::Constant(_)) => ("neg(", ")"),
                (true, false) => ("-", ""),
                (false, false) if signed >> index & 1 != 0 => ("sext(", ")"),
                (false, false) => ("", ""),
            };
            self.operand(format_args!("{open}{}{close}", TypedSource(source, ty)))?;
        }

        match valu.extension {
            Extension::HighHalves(op_sel) => {
                let of_result = op_sel >> 3 << sources.len();
                self.bit_list("op_sel", op_sel & 7 | of_result, 0, sources.len() + 1)?;
            }
            Extension::Packed(modifiers) => self.packed(modifiers)?,
            _ => {}
        }
        let Valu { clamp, omod, .. } = *valu;
        self.flags(&[("clamp", clamp), ("mul:2", omod == 1), ("mul:4", omod == 2), ("div:2", omod == 3)])?;
        match valu.extension {
            Extension::Sdwa(sdwa) => self.sdwa(sdwa),
            Extension::Dpp(dpp) => self.dpp(dpp),
            _ => Ok(()),
        }
    }

    fn suffix(&self, valu: &Valu) -> &'static str {
        use Opcode::*;
        let Info { opcode, encoding, sources, .. } = *self.info;
        match valu.extension {
            Extension::Sdwa(_) => "_sdwa",
            Extension::Dpp(_) => "_dpp",
            _ if matches!(encoding, Encoding::Vop3 | Encoding::Vop3p) => "",
            _ if matches!(opcode, VMadmkF32 | VMadakF32 | VReadlaneB32 | VWritelaneB32 | VReadfirstlaneB32) => "",
            _ if valu.long => "_e64",
            _ if sources.is_empty() => "",
            _ => "_e32",
        }
    }

    /// Writes `name:[0,1]`, unless the `count` bits are those of `default`.
    fn bit_list(&mut self, name: &str, bits: u8, default: u8, count: usize) -> fmt::Result {
        if (bits ^ default) & ((1 << count) - 1) == 0 {
            return Ok(());
        }
        let digits: Vec<_> = (0..count).map(|index| (bits >> index & 1).to_string()).collect();
        write!(self.f, " {name}:[{}]", digits.join(","))
    }

    fn packed(&mut self, PackedModifiers { high_sources, negated }: PackedModifiers) -> fmt::Result {
        let count = self.info.sources.len();
        self.bit_list("op_sel", high_sources[0], 0, count)?;
        if self.info.family == Family::Mixed {
            return self.bit_list("op_sel_hi", high_sources[1], 0, count);
        }
        self.bit_list("op_sel_hi", high_sources[1], 7, count)?;
        self.bit_list("neg_lo", negated[0], 0, count)?;
        self.bit_list("neg_hi", negated[1], 0, count)
    }

    fn sdwa(&mut self, sdwa: Sdwa) -> fmt::Result {
        let name = |Part { offset, bits }| match bits {
            8 => format!("BYTE_{}", offset / 8),
            16 => format!("WORD_{}", offset / 16),
            _ => "DWORD".into(),
        };
        if self.info.encoding != Encoding::Vopc {
            let rest = match sdwa.rest {
                Rest::Cleared => "PAD",
                Rest::SignExtended => "SEXT",
                Rest::Kept => "PRESERVE",
            };
            write!(self.f, " dst_sel:{} dst_unused:UNUSED_{rest}", name(sdwa.result))?;
        }
        let mut sources = sdwa.sources.into_iter().take(self.info.sources.len()).enumerate();
        sources.try_for_each(|(index, part)| write!(self.f, " src{index}_sel:{}", name(part)))
    }

    fn dpp(&mut self, dpp: Dpp) -> fmt::Result {
        use LanePattern::*;
        let pattern = match dpp.pattern {
            Quad(lanes) => format!("quad_perm:[{},{},{},{}]", lanes & 3, lanes >> 2 & 3, lanes >> 4 & 3, lanes >> 6),
            RowShiftLeft(lanes) => format!("row_shl:{lanes}"),
            RowShiftRight(lanes) => format!("row_shr:{lanes}"),
            RowRotateRight(lanes) => format!("row_ror:{lanes}"),
            WaveShiftLeft => "wave_shl:1".into(),
            WaveRotateLeft => "wave_rol:1".into(),
            WaveShiftRight => "wave_shr:1".into(),
            WaveRotateRight => "wave_ror:1".into(),
            RowMirror => "row_mirror".into(),
            RowHalfMirror => "row_half_mirror".into(),
            Broadcast15 => "row_bcast:15".into(),
            Broadcast31 => "row_bcast:31".into(),
            RowShare(lane) => format!("row_share:{lane}"),
            RowXor(lanes) => format!("row_xmask:{lanes}"),
        };
        write!(self.f, " {pattern} row_mask:{:#x} bank_mask:{:#x}", dpp.rows, dpp.banks)?;
        self.flags(&[("bound_ctrl:1", dpp.reads_zero), ("fi:1", dpp.reads_inactive)])
    }
}
