//! Finds the descriptors that an image instruction uses, among those that the tracker allows.

use super::image::Bound;
use super::{Lifter, wrong_site};
use crate::error::Result;
use crate::gcn::body::{Binding, Candidate, Element, MAX_CANDIDATES, Site, Usage};
use crate::gcn::isa::{Image, Instruction};
use crate::ir::{self, Op, Value};

impl Lifter<'_> {
    pub(super) fn lift_image_site(&mut self, instruction: &Instruction, image: &Image) -> Result<()> {
        let Site::Image(candidates) = self.take_site()? else { return Err(wrong_site()) };
        let (last, others) =
            candidates.split_last().filter(|_| candidates.len() <= MAX_CANDIDATES).ok_or_else(wrong_site)?;
        if others.is_empty() {
            return self.lift_candidate(instruction, image, last);
        }
        // The registers are the same in all lanes, so these branches keep the wave together.
        let done = self.b.new_block();
        for candidate in others {
            let mut matches = Value::TRUE;
            let first = usize::from(candidate.words.ok_or_else(wrong_site)?);
            for (register, index) in image.resource.iter().chain(image.sampler.iter()).zip(first..) {
                let words = [self.sgpr(register), self.draw_word(index)?];
                let equal = self.b.op(Op::IEq, words);
                matches = self.b.op(Op::And, [matches, equal]);
            }
            let (this, next) = (self.b.new_block(), self.b.new_block());
            self.flush();
            self.b.branch(matches, this, next);
            self.b.begin(this);
            self.lift_candidate(instruction, image, candidate)?;
            self.flush();
            self.b.jump(done);
            self.b.begin(next);
        }
        self.lift_candidate(instruction, image, last)?;
        self.flush();
        self.b.jump(done);
        self.b.begin(done);
        Ok(())
    }

    fn lift_candidate(&mut self, instruction: &Instruction, image: &Image, candidate: &Candidate) -> Result<()> {
        match candidate.usage {
            Usage::Unbound { fmask } => {
                self.lift_unbound_image(instruction.opcode, image, fmask);
                Ok(())
            }
            Usage::Bound { image: (facts, element), sampler } => {
                let (binding, index) = self.element(element, Some(facts.levels()))?;
                let sampler = sampler.map(|(facts, element)| {
                    self.element(element, None).map(|(binding, index)| Bound { facts, binding, index })
                });
                self.lift_image(instruction, image, Bound { facts, binding, index }, sampler.transpose()?)
            }
        }
    }

    /// `levels` is how many descriptors one T# takes; a sampler has none.
    fn element(&mut self, element: Element, levels: Option<u32>) -> Result<(ir::Binding, Value)> {
        let (count, step) = match (self.body.bindings.get(usize::from(element.binding)), levels) {
            (Some(&Binding::Image { count }), Some(levels)) => (u32::from(count), levels),
            (Some(&Binding::Sampler { count }), None) => (u32::from(count), 1),
            _ => return Err(wrong_site()),
        };
        let last = (count / step).checked_sub(1).ok_or_else(wrong_site)?;
        let binding =
            ir::Binding { set: self.body.set, binding: self.body.first_binding + u32::from(element.binding), count };
        let Some(table) = element.table.filter(|_| last != 0) else { return Ok((binding, Value::ZERO)) };

        let position = self.memories.positions.get(&(table.load as usize)).filter(|_| table.stride != 0);
        let (position, first) = (self.b.read(*position.ok_or_else(wrong_site)?), self.draw_word(table.first.into())?);
        let distance = self.b.op(Op::ISub, [position, first]);
        let index = self.b.op(Op::UDiv, (distance, table.stride));
        let index = self.b.op(Op::UMin, (index, last));
        Ok((binding, if step == 1 { index } else { self.b.op(Op::IMul, (index, step)) }))
    }
}
