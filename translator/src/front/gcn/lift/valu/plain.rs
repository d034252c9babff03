//! Lifts [plain](Plain) instructions straight from their words, with none of the steps that only others need.

use super::{compare, float, formula, words};
use crate::gcn::isa::{Plain, Purpose, Source};
use crate::gcn::lift::Lifter;
use crate::ir::{Op, Type, Value};

impl Lifter<'_> {
    /// The mode must be [native](crate::gcn::lift::mode::Mode::is_native). It gives `None`, having changed no register,
    /// for an instruction that turns out not to be plain.
    #[inline(always)]
    pub(in crate::front::gcn::lift) fn lift_plain(&mut self, plain: &Plain) -> Option<()> {
        let mut sources = [self.read_plain(plain, 0)?, Value::ZERO, Value::ZERO];
        if plain.count > 1 {
            sources[1] = self.read_plain(plain, 1)?;
            if plain.count > 2 {
                sources[2] = self.read_plain(plain, 2)?;
            }
        }
        if plain.abs | plain.neg != 0 {
            sources = self.with_signs(sources, plain.count, plain.abs, plain.neg);
        }
        let (info, [x, y, z]) = (plain.info, sources);
        let result = match plain.purpose {
            Purpose::Word => {
                let result = formula::word(&mut self.b, self.mode, info, [x, y, z, Value::ZERO])?;
                if let Some(part) = float::cube_part(info.opcode) {
                    self.cubes.note(part, [x, y, z], result);
                }
                result
            }
            Purpose::Add => {
                let sum = self.b.op(Op::IAdd, [x, y]);
                self.set_carry(plain.mask, [sum, x]);
                sum
            }
            Purpose::Subtract => {
                self.set_carry(plain.mask, [x, y]);
                self.b.op(Op::ISub, [x, y])
            }
            Purpose::Select => {
                let mask = self.read_mask(Source::Sgprs(plain.mask));
                self.b.op(Op::Select, [mask, y, x])
            }
            Purpose::Compare(condition) => {
                let ty = info.sources[0];
                let holds =
                    compare::compare(&mut self.mode.float(&mut self.b, ty), condition, ty, words([x]), words([y]));
                let exec = self.exec();
                let mask = self.b.op(Op::And, [exec, holds]);
                self.set_mask(plain.mask, mask);
                return Some(());
            }
        };
        self.set_vgpr(plain.dst, result);
        Some(())
    }

    #[inline(always)]
    fn read_plain(&mut self, plain: &Plain, index: usize) -> Option<Value> {
        Some(self.read_word(&plain.source(index)?))
    }

    #[inline(never)]
    fn with_signs(&mut self, mut sources: [Value; 3], count: u8, abs: u8, neg: u8) -> [Value; 3] {
        for (index, source) in (0..count).zip(&mut sources) {
            if abs >> index & 1 != 0 {
                *source = self.b.typed(Op::FAbs, Type::F32, *source);
            }
            if neg >> index & 1 != 0 {
                *source = self.b.typed(Op::FNeg, Type::F32, *source);
            }
        }
        sources
    }
}
