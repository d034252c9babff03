//! A 32-bit integer as a sum of multiples of other values, which shows what cancels and what two addresses share.

use smallvec::SmallVec;

use crate::ir::{Op, Program, Value};

/// How many operations are looked through.
const FUEL: u32 = 16;

/// It equals its value modulo 2^32.
#[derive(Default)]
pub struct Linear {
    /// Values, each with a factor that is not 0.
    pub terms: SmallVec<[(Value, i32); 4]>,
    pub constant: i32,
}

impl Linear {
    /// The sum of these multiples of values.
    pub fn of<const N: usize>(program: &Program, multiples: [(Value, i32); N]) -> Self {
        let (mut sum, mut fuel) = (Self::default(), FUEL);
        multiples.into_iter().for_each(|(value, factor)| sum.add(program, value, factor, &mut fuel));
        sum.terms.retain(|term| term.1 != 0);
        sum
    }

    pub fn factor_of(&self, value: Value) -> i32 {
        self.terms.iter().find(|term| term.0 == value).map_or(0, |term| term.1)
    }

    fn add(&mut self, program: &Program, value: Value, factor: i32, fuel: &mut u32) {
        if let Some(bits) = program.constant(value) {
            self.constant = self.constant.wrapping_add(factor.wrapping_mul(bits as i32));
            return;
        }
        let (op, args) = (program.op_of(value), program.args(value));
        let parts = match (op, args, args.last().and_then(|&last| program.constant(last))) {
            (Op::IAdd, &[a, b], _) => Some([(a, 1), (b, 1)]),
            (Op::ISub, &[a, b], _) => Some([(a, 1), (b, -1)]),
            (Op::IMul, &[a, _], Some(bits)) => Some([(a, bits as i32), (Value::ZERO, 0)]),
            (Op::Shl, &[a, _], Some(count @ ..32)) => Some([(a, 1 << count), (Value::ZERO, 0)]),
            _ => None,
        };
        if let Some(parts) = parts.filter(|_| *fuel > 0) {
            *fuel -= 1;
            return parts
                .into_iter()
                .for_each(|(part, scale)| self.add(program, part, factor.wrapping_mul(scale), fuel));
        }
        match self.terms.iter_mut().find(|term| term.0 == value) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => self.terms.push((value, factor)),
        }
    }
}
