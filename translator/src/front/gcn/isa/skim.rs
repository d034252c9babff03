//! Tells the length of the many instructions that change no scalar register but VCC, without decoding them.

use super::decode::{LITERAL, classify, is_extended};
use super::plain::{VECTOR_NUMBERS, vector_number};
use super::table::OPCODES;
use super::{Encoding, Family, Info, Opcode, Type};

/// An instruction that changes only VGPRs, or nothing, and perhaps VCC. Its operands have not been checked.
#[derive(Clone, Copy)]
pub(crate) struct Skimmed {
    pub length: u8,
    pub aside: Aside,
}

/// What a skimmed instruction does beside its work on VGPRs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aside {
    Nothing,
    SetsVcc,
    /// It reads the attribute that [`attribute_in`] gives.
    Interpolates,
}

/// The attribute that a VINTRP word names.
pub(crate) fn attribute_in(word: u32) -> u8 {
    (word >> 10 & 0x3f) as u8
}

/// The counters that a word waits for, if it is `s_waitcnt`. That is too common to be decoded like the others.
#[inline]
pub(crate) fn awaited_counters(word: u32) -> Option<i16> {
    const SOPP: u32 = 0x17f << 7;
    (word >> 16 == SOPP | u32::from(Opcode::SWaitcnt.info().number)).then_some(word as i16)
}

/// For each [number](vector_number) of an opcode, what a short form with no literal is, and what the long form is.
static FORMS: [[Option<Skimmed>; 2]; VECTOR_NUMBERS] = {
    let (mut all, mut rest) = ([[None; 2]; VECTOR_NUMBERS], OPCODES);
    while let [info, others @ ..] = rest {
        if let Some(number) = info.vector_number() {
            all[number] = forms(info);
        }
        rest = others;
    }
    all
};

const fn forms(info: &Info) -> [Option<Skimmed>; 2] {
    let short = Skimmed { length: 1, aside: Aside::Nothing };
    let long = Some(Skimmed { length: 2, ..short });
    match (info.opcode, info.family, info.results, info.sources) {
        (Opcode::VMadmkF32 | Opcode::VMadakF32, ..) => [long, None],
        (Opcode::VWritelaneB32, ..)
        | (_, Family::Refused(_) | Family::CompareExec(_) | Family::ClassExec, ..)
        | (_, _, [] | [Type::Scalar], _)
        | (.., []) => [None; 2],
        // The long form may write a mask to any pair, or take one as its third source.
        (_, _, [Type::Mask] | [_, _, ..], _) => [Some(Skimmed { aside: Aside::SetsVcc, ..short }), None],
        (.., [_, _, third, ..]) if third.dwords() == 2 => [Some(short), None],
        _ => [Some(short), long],
    }
}

/// `None` unless the instruction that starts with `word` is such a one.
#[inline(always)]
pub(crate) fn skim(word: u32) -> Option<Skimmed> {
    match vector_number(word) {
        Some((number, true)) => FORMS[number][1],
        Some((number, false)) if word & 0x1ff == LITERAL => Some(Skimmed { length: 2, ..FORMS[number][0]? }),
        Some((number, false)) => FORMS[number][0].filter(|_| !is_extended(word)),
        None => {
            let (encoding @ (Encoding::Sopp | Encoding::Vintrp), number, length) = classify(word)? else { return None };
            let aside = match (encoding, Opcode::find(encoding, number)?.family()) {
                (Encoding::Vintrp, _) => Aside::Interpolates,
                (_, Family::Hint) => Aside::Nothing,
                _ => return None,
            };
            Some(Skimmed { length, aside })
        }
    }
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
                assert_eq!(
                    written,
                    if skimmed.aside == Aside::SetsVcc { Sgprs::VCC } else { Sgprs::default() },
                    "{word:#x}"
                );
                assert_eq!(skimmed.aside == Aside::Interpolates, matches!(instruction.operands, Operands::Interp(_)));
                assert_eq!(awaited_counters(word).is_some(), instruction.opcode == Opcode::SWaitcnt, "{word:#x}");
                agreed += 1;
            }
        }
        assert!(agreed > 40_000, "{agreed}");
    }
}
