//! From an instruction's handle to the host's images and samplers.
//!
//! Where the handle may name images of several kinds, the instruction runs once for each, with no branch that would
//! spoil a derivative. A kind that was not picked reads its first element, and writes nothing.

use super::{Lifter, wrong_site};
use crate::ImageDim;
use crate::error::Result;
use crate::ir::{self, Align, ImageDecl, MemoryDecl, Op, SamplerDecl, Texel, Type, Value};
use crate::maxwell::image_facts::{Usage, axes, is_cube, is_layered, is_multisample};
use crate::maxwell::isa::Instruction;
use crate::maxwell::resolve::HEADER_BITS;
use crate::maxwell::stored::{Binding, ImageFacts, Map, SamplerChoice, TAG_SHIFT, View};

/// One kind of image that a handle may name.
#[derive(Clone, Copy)]
pub(super) struct Picked {
    pub image: ir::Image,
    pub element: Value,
    pub facts: ImageFacts,
    /// Whether the handle does name this kind.
    pub is_picked: Value,
    handle: Value,
    sampler: Option<SamplerChoice>,
}

pub(super) struct PickedSampler {
    pub sampler: ir::Sampler,
    pub element: Value,
    /// Whether it leaves each of the [chores](SamplerChoice::chores) to the shader, by the number of its bit.
    pub chores: [Value; 4],
}

impl Lifter<'_> {
    /// Gives what `access` gives for the image that is picked, or zeros if none is. `handle` is absent for a slot.
    pub(super) fn with_images(
        &mut self,
        i: Instruction,
        handle: Option<Value>,
        mut access: impl FnMut(&mut Self, Picked) -> Result<[Value; 4]>,
    ) -> Result<[Value; 4]> {
        if self.is_surveyed(handle.map(|handle| [handle; 2])) {
            let anywhere = self.b.declare(MemoryDecl::Device);
            return Ok([self.b.typed(Op::Load(anywhere, Align::Word), Type::I32, (true, 0, 0)); 4]);
        }
        let (site, handle) = (self.take_site()?, handle.unwrap_or(Value::ZERO));
        let choice = self.body.layout.images.get(site).ok_or_else(wrong_site)?;
        let entry = choice.map.map(|map| self.look_up(map, handle, 0..HEADER_BITS)).transpose()?;
        let mut result = [Value::ZERO; 4];
        for (tag, case) in (1u32..).zip(&choice.cases) {
            let Binding::Images { facts, .. } = self.stored_binding(case.binding)? else { return Err(wrong_site()) };
            if !Usage::of(i).suits(facts) {
                return Err(wrong_site());
            }
            let is_picked = entry.map_or(Value::TRUE, |(found, _)| self.b.op(Op::IEq, (found, tag)));
            let element = entry.map_or(Value::ZERO, |(_, element)| self.b.op(Op::Select, (is_picked, element, 0)));
            let (image, element) = (self.image(case.binding, facts), self.element_of(case.binding, element));
            let texel = access(self, Picked { image, element, facts, is_picked, handle, sampler: case.sampler })?;
            result = [0, 1, 2, 3].map(|at| self.b.op(Op::Select, [is_picked, texel[at], result[at]]));
        }
        Ok(result)
    }

    /// A binding of one descriptor is no array.
    fn element_of(&self, binding: u16, element: Value) -> Value {
        if self.binding(binding).count == 1 { Value::ZERO } else { element }
    }

    /// The tag and the element of the entry for some bits of a handle. Outside the map both are 0.
    fn look_up(&mut self, Map(word): Map, handle: Value, bits: std::ops::Range<u32>) -> Result<(Value, Value)> {
        let word = u32::from(word);
        let (first, length, start) = (self.draw_word(word)?, self.draw_word(word + 1)?, self.draw_word(word + 2)?);
        let binding =
            self.body.layout.bindings.iter().rposition(|&it| it == Binding::SlotMaps).ok_or_else(wrong_site)?;
        let (maps, index) = (self.storage(binding as u16), self.b.field(handle, bits.start, bits.len() as u32));
        let distance = self.b.op(Op::ISub, [index, first]);
        let (is_listed, distance) = (self.b.op(Op::ULt, [distance, length]), self.b.op(Op::UMin, [distance, length]));
        let position = self.b.op(Op::IAdd, [start, distance]);
        let entry = self.b.typed(Op::LoadConstant(maps, Align::Word), Type::I32, (0, position));
        let entry = self.b.op(Op::Select, (is_listed, entry, 0));
        Ok((self.b.op(Op::UShr, (entry, TAG_SHIFT)), self.b.field(entry, 0, TAG_SHIFT)))
    }

    fn image(&mut self, index: u16, ImageFacts { dim, view }: ImageFacts) -> ir::Image {
        let (texel, storage) = match view {
            View::Sampled { class, .. } => (class.into(), None),
            View::Compared { .. } => (Texel::Float, None),
            View::Storage { shown, .. } => (shown.class().into(), shown.storage()),
        };
        let declaration = ImageDecl { binding: self.binding(index), dim, texel, storage, coherent: false };
        *self.images[usize::from(index)].get_or_insert_with(|| self.b.interface_mut().images.push(declaration))
    }

    pub(super) fn sampler(&mut self, picked: Picked) -> Result<PickedSampler> {
        let SamplerChoice { binding, map, chores } = picked.sampler.ok_or_else(wrong_site)?;
        let Binding::Samplers { .. } = self.stored_binding(binding)? else { return Err(wrong_site()) };
        let bits = if self.settings.samplers_follow_headers { 0..HEADER_BITS } else { HEADER_BITS..32 };
        let entry = map.map(|map| self.look_up(map, picked.handle, bits)).transpose()?;
        let chores = [0, 1, 2, 3].map(|bit| match entry {
            _ if chores >> bit & 1 == 0 => Value::FALSE,
            Some((tag, _)) => {
                let chore = self.b.field(tag, bit, 1);
                self.b.op(Op::INe, (chore, 0))
            }
            None => Value::TRUE,
        });
        let (declaration, element) =
            (SamplerDecl { binding: self.binding(binding) }, entry.map_or(Value::ZERO, |entry| entry.1));
        let sampler = self.b.interface_mut().samplers.intern(declaration);
        Ok(PickedSampler { sampler, element: self.element_of(binding, element), chores })
    }

    /// The size of the view's first level, then its layers or cubes, and then ones.
    pub(super) fn image_size(
        &mut self,
        Picked { image, element, facts: ImageFacts { dim, view }, .. }: Picked,
    ) -> [Value; 3] {
        let has_levels = !matches!(view, View::Storage { .. }) && dim != ImageDim::Buffer && !is_multisample(dim);
        let count = axes(dim) - usize::from(is_cube(dim)) + usize::from(is_layered(dim));
        let size =
            self.b.typed(Op::ImageSize(image), Type::I32.vector(count), (element, has_levels.then_some(Value::ZERO)));
        [0, 1, 2].map(|axis| if axis < count { self.b.extract(size, axis) } else { self.b.literal(1) })
    }

    /// The host's coordinates for a view of `dim`: one for each of its axes, and then its layer.
    pub(super) fn host_coordinates(
        &mut self,
        dim: ImageDim,
        scalar: Type,
        coordinates: [Value; 3],
        layer: Value,
    ) -> Value {
        let mut all = [layer; 4];
        all[..axes(dim)].copy_from_slice(&coordinates[..axes(dim)]);
        self.b.vector(scalar, &all[..axes(dim) + usize::from(is_layered(dim))])
    }

    /// `coordinate`, moved into `0..size`.
    pub(super) fn clamped(&mut self, coordinate: Value, size: Value) -> Value {
        let last = self.b.op(Op::ISub, (size, 1));
        let below = self.b.op(Op::SMin, [coordinate, last]);
        self.b.op(Op::SMax, (below, 0))
    }

    pub(super) fn components(&mut self, texel: Value) -> [Value; 4] {
        [0, 1, 2, 3].map(|at| self.b.extract(texel, at))
    }

    /// What a component that has the source `source` in its header reads as, given the texel's channels.
    pub(super) fn swizzled(&mut self, source: u8, channels: [Value; 4]) -> Value {
        use crate::maxwell::descriptor::{SOURCE_ONE_FLOAT, SOURCE_ONE_INT, SOURCE_RED};
        match source {
            SOURCE_ONE_INT => self.b.literal(1),
            SOURCE_ONE_FLOAT => self.b.literal(1f32),
            _ => channels.get(usize::from(source.wrapping_sub(SOURCE_RED))).copied().unwrap_or(Value::ZERO),
        }
    }
}
