//! The format of a buffer's elements, from an instruction or a V#, and the channels that its selects pick.
//!
//! A format is made of IR values, which are constants unless the V# is known only at run time.

use super::Lifter;
use crate::front::kit::element::{self, Element};
use crate::front::kit::memory::Location;
use crate::gcn::descriptor::{self, CHANNEL_BITS, Format as F};
use crate::gcn::scalar::ScalarUnit;
use crate::ir::{Align, MemoryDecl, Op, Type, Value};

/// The DST_SEL of the first channel.
const SELECT_X: u32 = 4;

pub(super) struct Format {
    element: Element,
    selects: [Value; 4],
}

impl Lifter<'_> {
    /// `misalignment` has those of the address's two low bits that may be set.
    pub(super) fn instruction_format(&mut self, data: u8, number: u8, misalignment: u32) -> Format {
        let (data, number) = (self.constant(data.into()), self.constant(number.into()));
        let selects = [0, 1, 2, 3].map(|channel| self.constant(SELECT_X + channel));
        self.format(data, number, selects, misalignment)
    }

    pub(super) fn descriptor_format(&mut self, word3: Value, misalignment: u32) -> Format {
        let (data, number) = (self.b.field(word3, 15, 4), self.b.field(word3, 12, 3));
        let selects = [0, 3, 6, 9].map(|low| self.b.field(word3, low, 3));
        self.format(data, number, selects, misalignment)
    }

    fn format(&mut self, data: Value, number: Value, selects: [Value; 4], misalignment: u32) -> Format {
        let Some(data) = self.b.constant(data) else {
            let table = self.b.declare(MemoryDecl::Constant(CHANNEL_BITS.map(u32::from_le_bytes).into()));
            let widths = self.b.typed(Op::LoadConstant(table, Align::Word), Type::I32, (0, data));
            let widths = [0, 8, 16, 24].map(|low| self.b.field(widths, low, 8));
            return Format { element: Element { widths, number, whole: None }, selects };
        };
        let widths = CHANNEL_BITS[data as usize].map(u32::from);
        let aligned = misalignment & descriptor::alignment_bits(data as u8) == 0;
        let whole = aligned.then(|| widths.iter().sum::<u32>() / 8);
        Format { element: Element { widths: widths.map(|width| self.constant(width)), number, whole }, selects }
    }

    pub(super) fn load_element(&mut self, location: Location, format: &Format, count: u8) -> [Value; 4] {
        let (b, selects) = (&mut *self.b, &format.selects[..count.into()]);
        let wanted =
            [4, 5, 6, 7].map(|code| selects.iter().any(|&select| b.constant(select).is_none_or(|it| it == code)));
        let channels = element::load(b, location, &format.element, wanted);
        let is_integer = element::is_number(b, format.element.number, &[F::UINT, F::SINT]);
        let one = b.op(Op::Select, (is_integer, 1, 1.0f32));
        let choices = [(1, one), (4, channels[0]), (5, channels[1]), (6, channels[2]), (7, channels[3])];
        let mut results = [Value::ZERO; 4];
        for (result, &select) in results.iter_mut().zip(selects) {
            *result = choices.iter().fold(Value::ZERO, |other, &(code, value)| b.if_equal(select, code, value, other));
        }
        results
    }

    /// Writes every channel of the element. One that no register supplies is 0.
    pub(super) fn store_element(&mut self, location: Location, format: &Format, data: [Value; 4]) {
        let channels = [0, 1, 2, 3].map(|channel| {
            let (sources, code) = (format.selects.into_iter().zip(data).rev(), SELECT_X + channel);
            sources.fold(Value::ZERO, |other, (select, value)| self.b.if_equal(select, code, value, other))
        });
        element::store(&mut self.b, location, &format.element, channels);
    }
}
