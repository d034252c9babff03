//! How an image instruction's address and data lie in its VGPRs. The PS4 Pro can put two values in each.

use super::Lifter;
use crate::gcn::descriptor::NumberClass;
use crate::gcn::isa::{self, Family, Opcode};
use crate::ir::{Op, Value};

/// The form of one value of an address.
#[derive(Clone, Copy)]
pub(super) enum Width {
    Word,
    /// Half of a VGPR, which holds a number of this class.
    Half(NumberClass),
}

impl Width {
    pub fn half_if(is_half: bool, class: NumberClass) -> Self {
        if is_half { Self::Half(class) } else { Self::Word }
    }
}

/// Reads an instruction's address in order.
pub(super) struct Address {
    /// The next value's place, in halves of a VGPR.
    position: u32,
    /// Whether idle lanes must get their registers too, for their neighbours to read.
    in_all_lanes: bool,
}

impl Address {
    pub fn new(operands: &isa::Image, in_all_lanes: bool) -> Self {
        Self { position: 2 * u32::from(operands.address.first), in_all_lanes }
    }

    pub fn next(&mut self, lifter: &mut Lifter<'_>, width: Width) -> Value {
        let (vgpr, half) = ((self.position / 2) as u8, self.position % 2);
        let word = if self.in_all_lanes { lifter.vgpr_in_all_lanes(vgpr) } else { lifter.vgpr(vgpr) };
        let Width::Half(class) = width else {
            self.position += 2;
            return word;
        };
        self.position += 1;
        lifter.widen_half(word, half, class)
    }

    /// The next `count` values, and then zeros.
    pub fn take<const N: usize>(&mut self, lifter: &mut Lifter<'_>, count: usize, width: Width) -> [Value; N] {
        std::array::from_fn(|at| if at < count { self.next(lifter, width) } else { Value::ZERO })
    }

    /// The same, for values that share no VGPR with those after them.
    pub fn take_group<const N: usize>(&mut self, lifter: &mut Lifter<'_>, count: usize, width: Width) -> [Value; N] {
        let values = self.take(lifter, count, width);
        self.position = self.position.next_multiple_of(2);
        values
    }
}

/// The components that `dmask` names. With no bit set the hardware takes the first.
pub(super) fn components(dmask: u8) -> impl Iterator<Item = usize> {
    (0..4).filter(move |component| dmask.max(1) >> component & 1 != 0)
}

impl Lifter<'_> {
    /// The texel that a store's data registers hold. A component that `dmask` leaves out is 0.
    pub(super) fn given_texel(&mut self, operands: &isa::Image, class: NumberClass) -> [Value; 4] {
        let mut texel = [Value::ZERO; 4];
        for (position, component) in (0..).zip(components(operands.dmask)) {
            let word = self.vgpr(operands.data.first + (position >> u8::from(operands.d16)));
            texel[component] = if operands.d16 { self.widen_half(word, u32::from(position % 2), class) } else { word };
        }
        texel
    }

    /// Writes the components of `texel` that the instruction asks for to its data registers.
    pub(super) fn set_texel(&mut self, opcode: Opcode, operands: &isa::Image, class: NumberClass, texel: [Value; 4]) {
        let dmask = if matches!(opcode.family(), Family::Gather(_)) { 0xf } else { operands.dmask };
        let mut results = [Value::ZERO; 4];
        results.iter_mut().zip(components(dmask)).for_each(|(result, component)| *result = texel[component]);
        if operands.d16 {
            let halves = results.map(|result| self.narrow_to_half(result, class));
            for (word, pair) in results.iter_mut().zip(halves.chunks(2)) {
                *word = self.b.op(Op::BitInsert, (pair[0], pair[1], 16, 16));
            }
        }
        self.set_results(operands.data, &results, operands.tfe || operands.lwe);
    }

    /// The number in the low (0) or high (1) half of `word`.
    fn widen_half(&mut self, word: Value, half: u32, class: NumberClass) -> Value {
        let bits = self.b.op(if class == NumberClass::Sint { Op::SBfe } else { Op::UBfe }, (word, 16 * half, 16));
        if class == NumberClass::Float { self.b.op(Op::HalfToFloat, bits) } else { bits }
    }

    /// A number in the low 16 bits. The hardware saturates integers.
    fn narrow_to_half(&mut self, value: Value, class: NumberClass) -> Value {
        if class != NumberClass::Float {
            return self.saturate_integer(value, class, 16);
        }
        let rounded = self.b.op(Op::RoundToHalf, value);
        self.b.op(Op::PackHalf, rounded)
    }

    /// The nearest integer of `class` that has `width` bits, which is below 32.
    pub(super) fn saturate_integer(&mut self, value: Value, class: NumberClass, width: u32) -> Value {
        let max = (1u32 << width) - 1;
        if class == NumberClass::Uint {
            return self.b.op(Op::UMin, (value, max));
        }
        let capped = self.b.op(Op::SMin, (value, max >> 1));
        self.b.op(Op::SMax, (capped, !(max >> 1)))
    }
}
