//! Finds the descriptors that an instruction uses, among those that the tracker allows.
//!
//! The registers that hold them are the same in all lanes, so every branch here keeps the wave together.

use super::image::Bound;
use super::{Lifter, wrong_site};
use crate::error::Result;
use crate::gcn::isa::{Image, Instruction, Sgprs};
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::{
    Binding, Candidate, ENTRY_CASE_SHIFT, HASH_FACTOR, HASH_SHIFT, ImageCase, Key, Lookup, MAX_CANDIDATES, MAX_CASES,
    MAX_TABLE_BUFFERS, MapStorage, Pick, Site,
};
use crate::ir::{Align, Op, Type, Value};

/// What a lookup finds.
#[derive(Clone, Copy)]
struct Found {
    case: Value,
    element: Value,
}

impl Lifter<'_> {
    pub(super) fn lift_image_site(&mut self, instruction: &Instruction, image: &Image) -> Result<()> {
        let Site::Image(candidates) = self.site() else { return Err(wrong_site()) };
        if candidates.len() > MAX_CANDIDATES {
            return Err(wrong_site());
        }
        self.first_of(
            candidates,
            |this, _, candidate| this.holds(image, candidate),
            |this, candidate| this.lift_candidate(instruction, image, candidate),
        )
    }

    /// Lifts an instruction with its site, or if that is a table of V#s, with the site of each slot.
    pub(super) fn lift_each_buffer(&mut self, lift: impl Fn(&mut Self, &Site) -> Result<()>) -> Result<()> {
        let site = self.site();
        let &Site::Table { load, first, stride, slots: slots @ ..=MAX_TABLE_BUFFERS } = site else {
            return lift(self, site);
        };
        let position = *self.memories.positions.get(&load).ok_or_else(wrong_site)?;
        let (position, first) = (self.b.read(position), self.draw_word(first.into())?);
        let distance = self.b.op(Op::ISub, [position, first]);
        let sites = self.sites.get(1..=slots.into()).ok_or_else(wrong_site)?;
        self.first_of(
            sites,
            |this, slot, _| Ok(this.b.op(Op::IEq, (distance, slot.wrapping_mul(stride)))),
            |this, (_, site)| lift(this, site),
        )
    }

    /// Runs `lift` for the first of `choices` that `matches`. The last one always does.
    fn first_of<T>(
        &mut self,
        choices: &[T],
        matches: impl Fn(&mut Self, u32, &T) -> Result<Value>,
        lift: impl Fn(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        let (last, others) = choices.split_last().ok_or_else(wrong_site)?;
        if others.is_empty() {
            return lift(self, last);
        }
        let done = self.b.new_block();
        for (index, choice) in (0..).zip(others) {
            let (condition, this, next) = (matches(self, index, choice)?, self.b.new_block(), self.b.new_block());
            self.flush();
            self.b.branch(condition, this, next);
            self.b.begin(this);
            lift(self, choice)?;
            self.flush();
            self.b.jump(done);
            self.b.begin(next);
        }
        lift(self, last)?;
        self.flush();
        self.b.jump(done);
        self.b.begin(done);
        Ok(())
    }

    /// Whether the instruction's registers hold `candidate`.
    fn holds(&mut self, image: &Image, candidate: &Candidate) -> Result<Value> {
        let (first, mut all_equal) = (usize::from(candidate.words.ok_or_else(wrong_site)?), Value::TRUE);
        for (register, index) in image.resource.iter().chain(image.sampler.iter()).zip(first..) {
            let words = [self.sgpr(register), self.draw_word(index)?];
            let equal = self.b.op(Op::IEq, words);
            all_equal = self.b.op(Op::And, [all_equal, equal]);
        }
        Ok(all_equal)
    }

    fn lift_candidate(&mut self, instruction: &Instruction, operands: &Image, candidate: &Candidate) -> Result<()> {
        let Candidate { image: images, sampler: samplers, .. } = candidate;
        if images.cases.len().saturating_mul(samplers.cases.len().max(1)) > MAX_CASES {
            return Err(wrong_site());
        }
        let (image, sampler) = (self.find(images, operands.resource)?, self.find(samplers, operands.sampler)?);
        self.each_case(images, image, |this, case| {
            let &ImageCase::Bound { facts, binding } = case else {
                this.lift_unbound_image(instruction.opcode, operands, *case == ImageCase::Fmask);
                return Ok(());
            };
            let image = this.bound_element(facts, binding, image.element, Some(facts.levels()))?;
            if samplers.cases.is_empty() {
                return this.lift_image(instruction, operands, image, None);
            }
            this.each_case(samplers, sampler, |this, case| {
                let sampler = this.bound_element(case.facts, case.binding, sampler.element, None)?;
                this.lift_image(instruction, operands, image, Some(sampler))
            })
        })
    }

    fn each_case<T>(&mut self, pick: &Pick<T>, found: Found, lift: impl Fn(&mut Self, &T) -> Result<()>) -> Result<()> {
        self.first_of(&pick.cases, |this, case, _| Ok(this.b.op(Op::IEq, (found.case, case))), lift)
    }

    /// `levels` is how many descriptors one T# takes; a sampler has none.
    fn bound_element<F>(&mut self, facts: F, binding: u16, element: Value, levels: Option<u32>) -> Result<Bound<F>> {
        let (count, step) = match (self.body.bindings.get(usize::from(binding)), levels) {
            (Some(&Binding::Images { count, .. }), Some(levels)) => (count, levels),
            (Some(&Binding::Samplers { count, .. }), None) => (count, 1),
            _ => return Err(wrong_site()),
        };
        let index = match count / step {
            0 => return Err(wrong_site()),
            1 => Value::ZERO,
            _ if step == 1 => element,
            _ => self.b.op(Op::IMul, (element, step)),
        };
        Ok(Bound { facts, binding: self.binding(binding), index })
    }

    /// Looks up the descriptor that is in `registers`.
    fn find<T>(&mut self, pick: &Pick<T>, registers: Sgprs) -> Result<Found> {
        let Some(lookup) = pick.lookup else { return Ok(Found { case: Value::ZERO, element: Value::ZERO }) };
        let entry = match lookup.key {
            Key::Slot { load, first, stride } => {
                let position = *self.memories.positions.get(&load).filter(|_| stride != 0).ok_or_else(wrong_site)?;
                let (position, first) = (self.b.read(position), self.draw_word(first.into())?);
                let distance = self.b.op(Op::ISub, [position, first]);
                let slot = self.b.op(Op::UDiv, (distance, stride));
                self.slot_entry(lookup, slot, (pick.cases.len() as u32).saturating_sub(1))?
            }
            Key::Words => self.hashed_entry(lookup, registers)?,
        };
        Ok(Found {
            case: self.with(Op::UShr, entry, ENTRY_CASE_SHIFT),
            element: self.with(Op::And, entry, (1 << ENTRY_CASE_SHIFT) - 1),
        })
    }

    fn slot_entry(&mut self, lookup: Lookup, slot: Value, last_case: u32) -> Result<Value> {
        let last = lookup.capacity.checked_sub(1).ok_or_else(wrong_site)?;
        if matches!(lookup.storage, MapStorage::Identity) {
            let (inside, entry) =
                (self.with(Op::ULe, slot, last), self.with(Op::Or, slot, last_case << ENTRY_CASE_SHIFT));
            return Ok(self.b.op(Op::Select, (inside, entry, 0)));
        }
        // The last entry is 0, and stands for every slot outside the map.
        let slot = self.with(Op::UMin, slot, last);
        self.map_word(lookup, slot)
    }

    fn hashed_entry(&mut self, lookup: Lookup, registers: Sgprs) -> Result<Value> {
        if !lookup.capacity.is_power_of_two() || lookup.capacity < 4 {
            return Err(wrong_site());
        }
        let (words, bits): (Vec<Value>, _) =
            (registers.iter().map(|it| self.sgpr(it)).collect(), lookup.capacity.ilog2());
        let absorb = |this: &mut Self, hash: Value, word: Value| {
            let sum = this.add(hash, word);
            this.with(Op::IMul, sum, HASH_FACTOR)
        };
        let plain = words.iter().fold(Value::ZERO, |hash, &word| absorb(self, hash, word));
        let group = self.with(Op::UShr, plain, 33 - bits);
        let seed = self.map_word(lookup, group)?;
        let mixed = words.iter().fold(seed, |hash, &word| {
            let high = self.with(Op::UShr, hash, HASH_SHIFT);
            let hash = self.b.op(Op::Xor, [hash, high]);
            absorb(self, hash, word)
        });
        let bucket = self.with(Op::UShr, mixed, 32 - bits);
        let start = self.with(Op::IMul, bucket, 1 + words.len() as u32);
        let (start, mut all_equal) = (self.add(start, lookup.capacity / 2), Value::TRUE);
        for (offset, word) in (1u32..).zip(words) {
            let index = self.add(start, offset);
            let key = self.map_word(lookup, index)?;
            let equal = self.b.op(Op::IEq, [key, word]);
            all_equal = self.b.op(Op::And, [all_equal, equal]);
        }
        let entry = self.map_word(lookup, start)?;
        Ok(self.b.op(Op::Select, (all_equal, entry, 0)))
    }

    fn map_word(&mut self, lookup: Lookup, index: Value) -> Result<Value> {
        let (memory, start) = match lookup.storage {
            MapStorage::DrawData(start) => (self.memories.draw_data, start.into()),
            MapStorage::SlotMaps(start) => (self.memories.slot_maps, start),
            MapStorage::Identity => (None, 0),
        };
        let (memory, index) = (memory.ok_or_else(wrong_site)?, self.add(index, start));
        Ok(self.b.typed(Op::LoadConstant(memory, Align::Word), Type::I32, (0, index)))
    }
}
