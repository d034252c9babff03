//! Surfaces: loads, stores and atomics, on raw bytes or on texels.
//!
//! A raw access sees a row as elements of its own size, whatever the format. The host's view has unsigned texels, of
//! which an element may take several, or for a load a part of one.

use super::images::Picked;
use super::memory::{Number, atomic_op, extension};
use super::{Lifter, wrong_site};
use crate::ImageDim;
use crate::error::Result;
use crate::front::kit::element;
use crate::ir::{Op, Type, Value};
use crate::maxwell::descriptor::{FLOAT, SINT, SNORM, SOURCE_RED, UINT, UNORM};
use crate::maxwell::image_facts::{Operands, SurfaceUsage, axes, is_layered};
use crate::maxwell::isa::{Field, Instruction, Opcode, Register};
use crate::maxwell::stored::{Class, Format, View};

/// The value of `Field::Clamp` that moves an access to the nearest element. The others drop it, or would trap.
const NEAREST: u32 = 1;

/// An element of one kind of surface.
#[derive(Clone, Copy)]
struct Element {
    image: Picked,
    guard: Value,
    /// Its place in its row, then its row and its slice; and its layer.
    coordinates: [Value; 3],
    layer: Value,
    bytes: u32,
    /// The size of a texel of the view.
    texel_bytes: u32,
}

impl Lifter<'_> {
    pub(super) fn lift_surface(&mut self, i: Instruction) -> Result<()> {
        self.memory.is_ordered = false;
        let (usage, Operands { axes, has_layer, .. }) = (SurfaceUsage::of(i), Operands::of(i));
        let (address, guard) = (i.register(Field::Ra), self.live_guard(i));
        let [x, y, z, _] = self.regs(address, axes);
        let layer = if has_layer { self.reg(address.plus(axes)) } else { Value::ZERO };
        let (layer, handle) =
            (self.b.field(layer, 0, 16), i.is(Field::Bindless).then(|| self.reg(i.register(Field::Rc))));
        let wanted = || (0..4).filter(|at| i.get(Field::Mask) >> at & 1 != 0);
        let count = usage.bytes.map_or(wanted().count() as u8, |bytes| bytes.div_ceil(4));
        let data = match i.opcode {
            Opcode::Suld => [Value::ZERO; 4],
            Opcode::Suatom => self.regs(i.register(Field::Rb), count << u8::from(i.is(Field::Cas))),
            _ => self.regs(i.register(Field::Rd), count),
        };

        let result = self.with_images(i, handle, |this, image| {
            let View::Storage { shown, format, sources } = image.facts.view else { return Err(wrong_site()) };
            let [own, texel] = [format, shown].map(|format| format.arrangement().ok_or_else(wrong_site));
            let (own, texel_bytes) = (own?, texel?.bytes.into());
            let bytes = u32::from(usage.bytes.unwrap_or(own.bytes));
            let x = if i.is(Field::Bytes) { this.b.with(Op::SShr, x, bytes.ilog2()) } else { x };
            // The slices of a volume serve as layers.
            let z = if image.facts.dim == ImageDim::D3 && has_layer { layer } else { z };
            let guard = this.b.op(Op::And, [guard, image.is_picked]);
            let mut at = Element { image, guard, coordinates: [x, y, z], layer, bytes, texel_bytes };
            at = if i.get(Field::Clamp) == NEAREST { this.nearest_element(at) } else { this.without_wrapping(at) };
            this.b.interface_mut().images[image.image].coherent |= i.get(Field::Cache) % 2 == 1;

            Ok(match (i.opcode, usage.bytes) {
                (Opcode::Suld, Some(_)) => this.load_element(at, extension(i)),
                (Opcode::Suld, None) => {
                    let channels = this.load_texel(at, format, shown, own.widths);
                    let mut picked = wanted().map(|component| this.swizzled(sources[component], channels));
                    [(); 4].map(|()| picked.next().unwrap_or(Value::ZERO))
                }
                (Opcode::Sust, Some(_)) => this.store_element(at, data),
                (Opcode::Sust, None) => {
                    let register_of =
                        |channel: u8| wanted().position(|component| sources[component] == SOURCE_RED + channel);
                    let channels = [0, 1, 2, 3].map(|channel| register_of(channel).map_or(Value::ZERO, |at| data[at]));
                    this.store_texel(at, format, shown, own.widths, channels)
                }
                _ => this.surface_atomic(i, at, format, usage, data)?,
            })
        })?;
        let destination =
            if matches!(i.opcode, Opcode::Suld | Opcode::Suatom) { i.register(Field::Rd) } else { Register::ZERO };
        self.set_regs(destination, &result[..count.into()]);
        self.report_resident(i);
        Ok(())
    }

    fn nearest_element(&mut self, mut at: Element) -> Element {
        let (mut size, dim) = (self.image_size(at.image), at.image.facts.dim);
        size[0] = self.rescaled(size[0], at.texel_bytes, at.bytes);
        at.coordinates = [0, 1, 2].map(|axis| self.clamped(at.coordinates[axis], size[axis]));
        at.layer = if is_layered(dim) { self.clamped(at.layer, size[axes(dim)]) } else { at.layer };
        at
    }

    /// Drops an access so far out that counting it in smaller texels would bring it back.
    fn without_wrapping(&mut self, mut at: Element) -> Element {
        if at.bytes > at.texel_bytes {
            at.guard = self.b.if_below(at.guard, at.coordinates[0], u32::MAX / (at.bytes / at.texel_bytes));
        }
        at
    }

    /// A count of things of `from` bytes, in things of `to` bytes.
    fn rescaled(&mut self, count: Value, from: u32, to: u32) -> Value {
        if from >= to {
            self.b.with(Op::Shl, count, (from / to).ilog2())
        } else {
            self.b.op(Op::SShr, (count, (to / from).ilog2()))
        }
    }

    /// The host's coordinates of one of the texels that an element lies in.
    fn texel_of(&mut self, at: Element, part: u32) -> Value {
        let [x, y, z] = at.coordinates;
        let first = self.rescaled(x, at.bytes, at.texel_bytes);
        let x = self.b.with(Op::IAdd, first, part);
        self.host_coordinates(at.image.facts.dim, Type::I32, [x, y, z], at.layer)
    }

    fn read_texel(&mut self, at: Element, part: u32) -> [Value; 4] {
        let (coordinates, ty) = (self.texel_of(at, part), self.texel_type(at.image));
        let texel =
            self.b.typed(Op::ImageLoad(at.image.image), ty, [at.guard, at.image.element, coordinates, Value::NONE]);
        self.components(texel)
    }

    fn write_texel(&mut self, at: Element, part: u32, components: [Value; 4]) {
        let (coordinates, scalar) = (self.texel_of(at, part), self.texel_type(at.image).scalar());
        let texel = self.b.vector(scalar, &components);
        self.b.op(Op::ImageStore(at.image.image), [at.guard, at.image.element, coordinates, Value::NONE, texel]);
    }

    fn load_element(&mut self, at: Element, extend: Op) -> [Value; 4] {
        let (mut words, mut bit) = ([Value::ZERO; 4], Value::ZERO);
        for part in 0..at.bytes.div_ceil(at.texel_bytes) {
            let (texel, byte) = (self.read_texel(at, part), part * at.texel_bytes);
            for (word, &component) in
                words[byte as usize / 4..].iter_mut().zip(&texel[..at.texel_bytes.div_ceil(4) as usize])
            {
                let component = self.b.with(Op::Shl, component, 8 * (byte % 4));
                *word = self.b.with(Op::Or, *word, component);
            }
        }
        if at.bytes < at.texel_bytes {
            let byte = self.b.with(Op::Shl, at.coordinates[0], at.bytes.ilog2());
            let (byte, texel) = (self.b.op(Op::And, (byte, at.texel_bytes - 1)), words);
            let (first, step) = (self.b.op(Op::UShr, (byte, 2)), at.bytes.div_ceil(4) as usize);
            for other in (step..at.texel_bytes as usize / 4).step_by(step) {
                (0..step).for_each(|word| {
                    words[word] = self.b.if_equal(first, other as u32, texel[other + word], words[word])
                });
            }
            let within = self.b.op(Op::And, (byte, 3));
            bit = self.b.op(Op::Shl, (within, 3));
        }
        if at.bytes < 4 {
            words[0] = self.b.op(extend, (words[0], bit, 8 * at.bytes));
        }
        words
    }

    /// Gives zeros, as a store has no result.
    fn store_element(&mut self, at: Element, words: [Value; 4]) -> [Value; 4] {
        for part in 0..at.bytes / at.texel_bytes {
            let (byte, mut texel) = (part * at.texel_bytes, [Value::ZERO; 4]);
            let count = at.texel_bytes.div_ceil(4) as usize;
            texel[..count].copy_from_slice(&words[byte as usize / 4..][..count]);
            if at.texel_bytes < 4 {
                texel[0] = self.b.field(texel[0], 8 * (byte % 4), 8 * at.texel_bytes);
            }
            self.write_texel(at, part, texel);
        }
        [Value::ZERO; 4]
    }

    /// The kit's name for the numbers of a format.
    fn number_format(&mut self, format: Format) -> Value {
        self.b.literal(u32::from(match format.number {
            SNORM => element::SNORM,
            UNORM => element::UNORM,
            SINT => element::SINT,
            FLOAT => element::FLOAT,
            _ => element::UINT,
        }))
    }

    /// The channels of a texel. Those that the format lacks are 0, or for alpha 1.
    fn load_texel(&mut self, at: Element, format: Format, shown: Format, widths: [u8; 4]) -> [Value; 4] {
        if shown == format {
            return self.read_texel(at, 0);
        }
        let (words, number, mut next) = (self.load_element(at, Op::UBfe), self.number_format(format), 0);
        let one = if format.class() == Class::Float { 1f32.to_bits() } else { 1 };
        [0, 1, 2, 3].map(|channel| {
            let (first, width) = (next, u32::from(widths[channel]));
            next += width;
            if width == 0 {
                return self.b.literal(if channel == 3 { one } else { 0 });
            }
            let [bit, width] = [first % 32, width].map(|number| self.b.literal(number));
            element::decode(&mut self.b, number, words[first as usize / 32], bit, width)
        })
    }

    fn store_texel(
        &mut self,
        at: Element,
        format: Format,
        shown: Format,
        widths: [u8; 4],
        mut channels: [Value; 4],
    ) -> [Value; 4] {
        let (mut words, number, mut next) = ([Value::ZERO; 4], self.number_format(format), 0);
        for (channel, width) in channels.iter_mut().zip(widths.map(u32::from)).filter(|pair| pair.1 != 0) {
            // The guest saturates an integer that does not fit, for which Vulkan defines no result.
            *channel = match format.number {
                UINT if width < 32 => self.b.op(Op::UMin, (*channel, (1u32 << width) - 1)),
                SINT if width < 32 => {
                    let below = self.b.op(Op::SMin, (*channel, (1i32 << (width - 1)) - 1));
                    self.b.op(Op::SMax, (below, -1i32 << (width - 1)))
                }
                _ => *channel,
            };
            if shown != format {
                let (word, size) = (&mut words[next as usize / 32], self.b.literal(width));
                let bits = element::encode(&mut self.b, number, *channel, size);
                *word = if width == 32 { bits } else { self.b.op(Op::BitInsert, (*word, bits, next % 32, width)) };
            }
            next += width;
        }
        if shown == format {
            self.write_texel(at, 0, channels);
            return [Value::ZERO; 4];
        }
        self.store_element(at, words)
    }

    fn surface_atomic(
        &mut self,
        i: Instruction,
        at: Element,
        format: Format,
        usage: SurfaceUsage,
        data: [Value; 4],
    ) -> Result<[Value; 4]> {
        let number = match (i.is(Field::Raw), i.get(Field::AtomicType)) {
            (true, 3) => Number::Single,
            (true, 4) => Number::Halves,
            (false, _) if format.number == FLOAT && format.arrangement().is_some_and(|it| it.widths[0] == 16) => {
                Number::Halves
            }
            (false, _) if format.number == FLOAT => Number::Single,
            _ if usage.atomic.is_some_and(|sign| sign.is_signed(format)) => Number::Signed,
            _ => Number::Unsigned,
        };
        let [first, second] = match at.bytes {
            8 => [0, 2].map(|low| self.b.typed(Op::Join, Type::I64, [data[low], data[low + 1]])),
            _ => [data[0], data[1]],
        };
        let [value, expected] = if i.is(Field::Cas) { [second, first] } else { [first, Value::NONE] };
        let (op, coordinates) = (Op::ImageAtomic(at.image.image, atomic_op(i, number)?), self.texel_of(at, 0));
        let old = self.b.op(op, [at.guard, at.image.element, coordinates, Value::NONE, value, expected]);
        let [low, high] =
            if at.bytes == 8 { [Op::Low, Op::High].map(|half| self.b.op(half, old)) } else { [old, Value::ZERO] };
        Ok([low, high, Value::ZERO, Value::ZERO])
    }
}
