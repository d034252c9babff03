//! Loads, stores and atomics: the image instructions that address one texel.

use super::operands::{Address, Width};
use super::{Lifter, View};
use crate::gcn::descriptor::{Format, NumberClass};
use crate::gcn::image_facts::{Row, Shows};
use crate::gcn::isa::{self, AtomicOp, ImageFlags};
use crate::gcn::lift::memory::atomic_op;
use crate::ir::{Op, Type, Value};

/// The operands that pick a texel.
#[derive(Clone, Copy)]
pub(super) struct TexelAddress {
    pub guard: Value,
    /// The descriptor.
    pub index: Value,
    /// One for each axis, in the guest's texels, and then the layer.
    pub coordinates: [Value; 3],
    /// The sample of a multisample image, or else the level of a sampled one.
    pub within: Value,
}

/// The words in one operand of an atomic. Its data registers hold two operands if it compares.
fn atomic_words(operands: &isa::Image, atomic: AtomicOp) -> u8 {
    let compares = matches!(atomic, AtomicOp::CompareSwap | AtomicOp::FCompareSwap);
    operands.data.count >> u8::from(compares)
}

impl Lifter<'_> {
    fn texel_address(&mut self, view: View, operands: &isa::Image, flags: ImageFlags) -> TexelAddress {
        let (mut address, width) = (Address::new(operands, false), Width::half_if(operands.a16, NumberClass::Uint));
        let coordinates = address.take(self, view.host_coordinates(), width);
        let has_level = flags.has(ImageFlags::MIP);
        let within = if has_level || view.is_multisample() { address.next(self, width) } else { Value::ZERO };
        let mut at = TexelAddress { guard: self.exec(), index: view.index, coordinates, within };
        if !view.is_storage() || view.is_multisample() {
            return at;
        }
        // A storage view has one level, so the level picks the descriptor.
        at.within = Value::NONE;
        if has_level {
            at.guard = self.b.if_below(at.guard, within, view.facts.levels());
        }
        if view.facts.per_level() {
            let level = self.b.op(Op::UMin, (within, view.facts.levels() - 1));
            at.index = self.b.op(Op::IAdd, (view.index, level));
        }
        at
    }

    /// The host's coordinates for a texel; or, where it is three of the host's, for its word `word`.
    fn host_texel(&mut self, view: View, mut coordinates: [Value; 3], word: u32) -> Value {
        match view.facts.row {
            Row::OneToOne => {}
            Row::Shared { texels, .. } => coordinates[0] = self.b.op(Op::UDiv, (coordinates[0], u32::from(texels))),
            Row::Tripled => {
                // Without a limit, the product for a texel far outside could wrap round into the image.
                let limited = self.b.op(Op::UMin, (coordinates[0], 1 << 20));
                let first = self.b.op(Op::IMul, (limited, 3));
                coordinates[0] = self.add(first, word);
            }
        }
        self.b.vector(Type::I32, &coordinates[..view.host_coordinates()])
    }

    /// The guest's channels of a texel, before the part of DST_SEL that is the shader's.
    pub(super) fn read_texel(&mut self, view: View, at: TexelAddress) -> [Value; 4] {
        let TexelAddress { guard, index, within, .. } = at;
        let mut read = |word: u32| -> [Value; 4] {
            let (place, ty) = (self.host_texel(view, at.coordinates, word), view.texel_type());
            let texel = match view.is_storage() {
                true => self.b.typed(Op::ImageLoad(view.image), ty, (guard, index, place, within)),
                false => self.b.typed(Op::Fetch(view.image), ty, (index, place, within)),
            };
            self.split(texel)
        };
        let shown = match view.facts.row {
            Row::Tripled => [read(0)[0], read(1)[0], read(2)[0], Value::ZERO],
            _ => read(0),
        };
        match view.facts.converts {
            None => shown,
            Some(format) if view.facts.view.shows == Shows::Bits => self.decode_texel(format, shown, at.coordinates[0]),
            Some(format) => self.adjust_texel(format, shown),
        }
    }

    fn has_texel(&mut self, view: View, at: TexelAddress) -> Value {
        let (mut exists, mut level) = (if view.is_storage() { at.guard } else { Value::TRUE }, Value::ZERO);
        if view.is_multisample() {
            let samples = self.b.op(Op::ImageSamples(view.image), at.index);
            exists = self.b.if_below(exists, at.within, samples);
        } else if !view.is_storage() && at.within != Value::ZERO {
            let levels = self.b.op(Op::ImageLevels(view.image), at.index);
            (exists, level) = (self.b.if_below(exists, at.within, levels), self.b.op(Op::And, (at.within, 31)));
        }
        let size = self.level_size(View { index: at.index, ..view }, level);
        (0..view.host_coordinates())
            .fold(exists, |exists, axis| self.b.if_below(exists, at.coordinates[axis], size[axis]))
    }

    pub(super) fn load_texel(&mut self, view: View, operands: &isa::Image, flags: ImageFlags) -> [Value; 4] {
        let at = self.texel_address(view, operands, flags);
        let mut texel = self.read_texel(view, at);
        if flags.has(ImageFlags::PACKED) {
            let bytes = view.facts.raw_bytes;
            texel[usize::from(bytes.div_ceil(4)).min(4)..].fill(Value::ZERO);
            if bytes < 4 && flags.has(ImageFlags::SIGNED) {
                texel[0] = self.b.op(Op::SBfe, (texel[0], 0, 8 * u32::from(bytes)));
            }
            return texel;
        }
        let texel = self.swizzle_texel(view, view.facts.guest_class(), texel);
        if view.facts.converts.is_none() {
            return texel;
        }
        // The zero bits that the host gives outside the image need not stand for the number 0.
        let exists = self.has_texel(view, at);
        texel.map(|channel| self.b.op(Op::Select, (exists, channel, 0)))
    }

    pub(super) fn store_texel(&mut self, view: View, operands: &isa::Image, flags: ImageFlags) {
        let TexelAddress { guard, index, coordinates, within } = self.texel_address(view, operands, flags);
        let given = self.given_texel(operands, view.facts.guest_class());
        // A store undoes DST_SEL: each channel takes the first component that a load would give it to.
        let channels: [Value; 4] = std::array::from_fn(|channel| {
            let component = view.facts.swizzle.iter().position(|&select| usize::from(select) == 4 + channel);
            component.map_or(Value::ZERO, |component| given[component])
        });
        let shown = match (view.facts.converts, view.facts.view.storage) {
            (Some(format), _) => self.encode_texel(format, channels),
            (None, Some(format)) => self.fit_integers(channels, format, flags.has(ImageFlags::PACKED)),
            (None, None) => channels,
        };
        let parts = if view.facts.row == Row::Tripled { 3 } else { 1 };
        for word in 0..parts {
            let mut texel = shown;
            texel.rotate_left(word as usize);
            let place = self.host_texel(view, coordinates, word);
            let texel = self.b.vector(view.texel_type().scalar(), &texel);
            self.b.op(Op::ImageStore(view.image), (guard, index, place, within, texel));
        }
    }

    /// Vulkan leaves it open what becomes of an integer that is too wide. Numbers saturate, and raw bits are cut.
    fn fit_integers(&mut self, channels: [Value; 4], format: Format, is_raw: bool) -> [Value; 4] {
        std::array::from_fn(|channel| match (channels[channel], format.widths()[channel]) {
            (value, width @ 1..32) if is_raw => self.b.op(Op::And, (value, (1u32 << width) - 1)),
            (value, width @ 1..32) if format.class() != NumberClass::Float => {
                self.saturate_integer(value, format.class(), width)
            }
            (value, _) => value,
        })
    }

    /// An atomic whose operand is not the size of a texel cannot use the image, and is treated as one on no image.
    pub(super) fn image_atomic(&mut self, view: View, operands: &isa::Image, atomic: AtomicOp) {
        let (words, first) = (atomic_words(operands, atomic), operands.data.first);
        let texel_bytes = view.facts.view.storage.and_then(Format::block).map(|block| block.bytes);
        let is_long = view.facts.view.shows == Shows::Longs;
        if texel_bytes != Some(4 * u32::from(words)) || words != 1 + u8::from(is_long) {
            return self.return_from_atomic(operands, atomic, [Value::ZERO; 2]);
        }
        let TexelAddress { guard, index, coordinates, within } = self.texel_address(view, operands, ImageFlags::NONE);
        let mut operand = |first: u8| {
            let low = self.vgpr(first);
            if !is_long {
                return low;
            }
            let high = self.vgpr(first + 1);
            self.b.typed(Op::Join, Type::I64, (low, high))
        };
        let compares = matches!(atomic, AtomicOp::CompareSwap | AtomicOp::FCompareSwap);
        let (value, other) = (operand(first), compares.then(|| operand(first + words)));
        let place = self.host_texel(view, coordinates, 0);
        let old =
            self.b.op(Op::ImageAtomic(view.image, atomic_op(atomic)), (guard, index, place, within, value, other));
        let old = if is_long { [Op::Low, Op::High].map(|half| self.b.op(half, old)) } else { [old; 2] };
        self.return_from_atomic(operands, atomic, old);
    }

    /// Hands back the words of the old texel, if GLC asks for them.
    pub(super) fn return_from_atomic(&mut self, operands: &isa::Image, atomic: AtomicOp, old: [Value; 2]) {
        let words = if operands.glc { atomic_words(operands, atomic).max(1) } else { 0 };
        operands.data.iter().zip(old).take(words.into()).for_each(|(vgpr, word)| self.set_vgpr(vgpr, word));
    }
}
