//! Loads, stores and atomics: the image instructions that address one texel.

use super::{Address, Lifter, View, components};
use crate::error::Result;
use crate::gcn::descriptor::{Format, NumberClass};
use crate::gcn::isa::{self, AtomicOp, ImageFlags, Instruction};
use crate::gcn::lift::memory::atomic_op;
use crate::ir::{Op, Type, Value};

/// The operands that place a texel.
struct Place {
    guard: Value,
    index: Value,
    coordinates: Value,
    /// The sample of a multisample image, or else the level of a sampled one.
    within: Value,
}

impl Lifter<'_> {
    fn place_texel(&mut self, view: View, operands: &isa::Image, flags: ImageFlags) -> Place {
        let mut address = Address(operands.address.first);
        let count = view.axes() + usize::from(view.is_layered());
        let coordinates: [Value; 3] = address.take(self, count);
        let coordinates = self.b.vector(Type::I32, &coordinates[..count]);
        let has_level = flags.has(ImageFlags::MIP);
        let within = if has_level || view.is_multisample() { address.next(self) } else { Value::ZERO };
        let guard = self.exec();
        let mut place = Place { guard, index: view.index, coordinates, within };
        if view.facts.view().storage.is_none() || view.is_multisample() {
            return place;
        }
        // A storage view has one level, so the level picks the descriptor.
        place.within = Value::NONE;
        if has_level {
            let exists = self.b.op(Op::ULt, (within, view.facts.levels()));
            place.guard = self.b.op(Op::And, (guard, exists));
        }
        if view.facts.per_level() {
            let level = self.b.op(Op::UMin, (within, view.facts.levels() - 1));
            place.index = self.b.op(Op::IAdd, (view.index, level));
        }
        place
    }

    pub(super) fn load_texel(&mut self, view: View, operands: &isa::Image, flags: ImageFlags) -> [Value; 4] {
        let Place { guard, index, coordinates, within } = self.place_texel(view, operands, flags);
        let texel = match view.facts.view().storage {
            Some(_) => self.b.typed(Op::ImageLoad(view.image), view.texel_type(), (guard, index, coordinates, within)),
            None => self.b.typed(Op::Fetch(view.image), view.texel_type(), (index, coordinates, within)),
        };
        let mut texel: [Value; 4] = self.split(texel);
        let raw_bytes = view.facts.raw_bytes;
        if raw_bytes == 0 {
            return self.swizzle_texel(view, texel);
        }
        texel[usize::from(raw_bytes.div_ceil(4)).min(4)..].fill(Value::ZERO);
        if raw_bytes < 4 && flags.has(ImageFlags::SIGNED) {
            texel[0] = self.b.op(Op::SBfe, (texel[0], 0, 8 * u32::from(raw_bytes)));
        }
        texel
    }

    pub(super) fn store_texel(&mut self, view: View, operands: &isa::Image, flags: ImageFlags) {
        let Place { guard, index, coordinates, within } = self.place_texel(view, operands, flags);
        let mut given = [Value::ZERO; 4];
        for (component, vgpr) in components(operands.dmask).zip(operands.data.iter()) {
            given[component] = self.vgpr(vgpr);
        }
        // A store undoes DST_SEL: each channel takes the first component that a load would give it to.
        let texel: [Value; 4] = std::array::from_fn(|channel| {
            let component = view.facts.swizzle.iter().position(|&select| usize::from(select) == 4 + channel);
            match (component, view.facts.view().storage) {
                (Some(component), Some(format)) => {
                    self.fit_channel(given[component], format, channel, view.facts.raw_bytes != 0)
                }
                _ => Value::ZERO,
            }
        });
        let texel = self.b.vector(view.texel_type().scalar(), &texel);
        self.b.op(Op::ImageStore(view.image), (guard, index, coordinates, within, texel));
    }

    /// Vulkan leaves it open what becomes of an integer that is too wide. Numbers saturate, and raw bits are cut.
    fn fit_channel(&mut self, value: Value, format: Format, channel: usize, raw: bool) -> Value {
        let width @ 1..32 = format.integer_width(channel) else { return value };
        let max = (1u32 << width) - 1;
        match format.class() {
            _ if raw => self.b.op(Op::And, (value, max)),
            NumberClass::Sint => {
                let capped = self.b.op(Op::SMin, (value, max >> 1));
                self.b.op(Op::SMax, (capped, !(max >> 1)))
            }
            _ => self.b.op(Op::UMin, (value, max)),
        }
    }

    pub(super) fn image_atomic(
        &mut self,
        instruction: &Instruction,
        view: View,
        operands: &isa::Image,
        atomic: AtomicOp,
    ) -> Result<()> {
        let compares = matches!(atomic, AtomicOp::CompareSwap | AtomicOp::FCompareSwap);
        let texel_bytes = view.facts.view().storage.and_then(Format::block).map(|block| block.bytes);
        if operands.data.count != 1 + u8::from(compares) || texel_bytes != Some(4) {
            return Err(instruction.unsupported("an image atomic needs 32-bit texels"));
        }
        let Place { guard, index, coordinates, within } = self.place_texel(view, operands, ImageFlags::NONE);
        let value = self.vgpr(operands.data.first);
        let other = compares.then(|| self.vgpr(operands.data.first + 1));
        let old = self
            .b
            .op(Op::ImageAtomic(view.image, atomic_op(atomic)), (guard, index, coordinates, within, value, other));
        if operands.glc {
            self.set_vgpr(operands.data.first, old);
        }
        Ok(())
    }
}
