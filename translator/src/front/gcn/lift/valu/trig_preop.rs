//! `v_trig_preop_f64`, which gives the bits of 2/π that reduce a large angle.

use super::integer::funnel_shift_right;
use crate::front::kit::float::Float;
use crate::ir::{self, Op, Value};

/// The first 1,201 bits after the point, which is as many as the hardware has.
#[rustfmt::skip]
const TWO_OVER_PI: [u32; 38] = [
    0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1, 0xf534_ddc0, 0xdb62_9599, 0x3c43_9041, 0xfe51_63ab, 0xdebb_c561,
    0xb724_6e3a, 0x424d_d2e0, 0x0649_2eea, 0x09d1_921c, 0xfe1d_eb1c, 0xb129_a73e, 0xe882_35f5, 0x2ebb_4484,
    0xe99c_7026, 0xb45f_7e41, 0x3991_d639, 0x8353_39f4, 0x9c84_5f8b, 0xbdf9_283b, 0x1ff8_97ff, 0xde05_980f,
    0xef2f_118b, 0x5a0a_6d1f, 0x6d36_7ecf, 0x27cb_09b7, 0x4f46_3f66, 0x9e5f_ea2d, 0x7527_bac7, 0xebe5_f17b,
    0x3d07_39f7, 0x8a52_92ea, 0x6bfb_5fb1, 0x1f8d_5d08, 0x5603_3046, 0xfc7b_0000,
];

/// The `segment`th run of 53 bits, counted from the first bit that matters for `angle`, at its true weight.
pub(super) fn two_over_pi(b: &mut Float, angle: Value, segment: Value) -> Value {
    let exponent = b.exponent(angle);
    let excess = b.op(Op::ISub, (exponent, 1077));
    let skipped = b.op(Op::SMax, (excess, 0));
    let segment = b.op(Op::And, (segment, 31));
    let earlier = b.op(Op::IMul, (segment, 53));
    let start = b.op(Op::IAdd, (earlier, skipped));

    // With a word of zeros in front, `last` is the bit before `start`, and no shift is as large as 32.
    let last = b.op(Op::IAdd, (start, 31));
    let [first, second, third] = three_words(b, last);
    let count = b.op(Op::Not, last);
    let high = funnel_shift_right(b, first, second, count);
    let low = funnel_shift_right(b, second, third, count);
    let low = b.op(Op::And, (low, !0x7ffu32));
    let [high, low] = [high, low].map(|word| b.typed(Op::UToF, ir::Type::F64, word));
    let high = b.with_number(Op::FMul, high, 2f64.powi(32));
    let bits = b.op(Op::FAdd, (high, low));

    // For the largest angles the result is raised, so that it does not underflow.
    let is_huge = b.op(Op::SLe, (1968, exponent));
    let weight = b.select(is_huge, 128 - 64, -64);
    let weight = b.op(Op::ISub, (weight, start));
    b.ldexp(bits, weight)
}

/// The word that holds `bit` and the next two, of the table with a word of zeros in front and zeros behind.
fn three_words(b: &mut Float, bit: Value) -> [Value; 3] {
    let mut words = [Value::ZERO; 66];
    for (word, bits) in words[1..].iter_mut().zip(TWO_OVER_PI) {
        *word = b.literal(bits);
    }
    let index = b.op(Op::UShr, (bit, 5));
    let index = b.op(Op::UMin, (index, 63));
    for step in [32, 16, 8, 4, 2, 1] {
        let masked = b.op(Op::And, (index, step as u32));
        let moves = b.op(Op::INe, (masked, 0));
        for at in 0..step + 2 {
            words[at] = b.select(moves, words[at + step], words[at]);
        }
    }
    [words[0], words[1], words[2]]
}
