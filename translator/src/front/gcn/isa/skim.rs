//! Tells the length of the many instructions that change no scalar register but VCC, without decoding them.

use super::decode::{LITERAL, classify, is_extended};
use super::table::OPCODES;
use super::{Encoding, Family, Info, Opcode, Type};

/// An instruction that changes only VGPRs, or nothing, and perhaps VCC. Its operands have not been checked.
#[derive(Clone, Copy)]
pub(crate) struct Skimmed {
    pub length: u8,
    pub sets_vcc: bool,
}

#[derive(Clone, Copy)]
enum Effect {
    Other,
    Nothing,
    /// With `on_pair`, the third source takes two registers, as a mask does.
    Vgprs {
        on_pair: bool,
    },
    /// A lane mask, and perhaps VGPRs too.
    Mask,
}

static EFFECTS: [Effect; OPCODES.len()] = {
    let mut effects = [Effect::Other; OPCODES.len()];
    let mut row = 0;
    while row < OPCODES.len() {
        effects[row] = effect(&OPCODES[row]);
        row += 1;
    }
    effects
};

const fn effect(info: &Info) -> Effect {
    match (info.encoding, info.family, info.results) {
        (Encoding::Sopp, Family::Hint, _) => Effect::Nothing,
        _ if matches!(info.opcode, Opcode::VWritelaneB32 | Opcode::VMadmkF32 | Opcode::VMadakF32) => Effect::Other,
        _ if info.vop3_number().is_none() || info.sources.is_empty() => Effect::Other,
        (_, Family::Refused(_) | Family::CompareExec(_) | Family::ClassExec, _) | (.., [] | [Type::Scalar]) => {
            Effect::Other
        }
        (.., [Type::Mask] | [_, _, ..]) => Effect::Mask,
        _ => Effect::Vgprs { on_pair: info.sources.len() > 2 && info.sources[2].dwords() == 2 },
    }
}

/// `None` unless the instruction that starts with `word` is such a one.
#[inline(always)]
pub(crate) fn skim(word: u32) -> Option<Skimmed> {
    let (encoding, number, length) = classify(word)?;
    let (length, sets_vcc) = match (EFFECTS[Opcode::find(encoding, number)? as usize], encoding) {
        (Effect::Other, _) | (Effect::Mask | Effect::Vgprs { on_pair: true }, Encoding::Vop3) => return None,
        (Effect::Nothing, _) | (_, Encoding::Vop3) => (length, false),
        _ if is_extended(word) => return None,
        (effect, _) => (1 + u8::from(word & 0x1ff == LITERAL), matches!(effect, Effect::Mask)),
    };
    Some(Skimmed { length, sets_vcc })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gcn::isa::{Operands, Sgprs, decode};

    #[test]
    fn it_agrees_with_the_decoder() {
        let mut agreed = 0;
        for top in 0..1 << 17 {
            let (number, source) = (top << 15, [0x100, 4, LITERAL, 0x1f9, 249][top as usize % 5]);
            for word in [number | source, number & !0x1_fe00 | (top & 0xff) << 9 | source] {
                let (Some(skimmed), Ok(instruction)) = (skim(word), decode(&[word, 0x0404_0100])) else { continue };
                let written =
                    if let Operands::Valu(valu) = instruction.operands { valu.sdst } else { Sgprs::default() };
                assert_eq!(usize::from(skimmed.length), instruction.words().len(), "{word:#x}");
                assert_eq!(written, if skimmed.sets_vcc { Sgprs::VCC } else { Sgprs::default() }, "{word:#x}");
                agreed += 1;
            }
        }
        assert!(agreed > 40_000, "{agreed}");
    }
}
