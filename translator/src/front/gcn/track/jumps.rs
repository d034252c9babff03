//! Follows computed jumps: calls, returns, far jumps and jump tables.

use smallvec::SmallVec;

use super::expr::{Id, Kind, Point};
use super::flow::{Frame, Graph};
use super::trace::Way;
use super::uses::Use;
use crate::error::{Error, Result};
use crate::gcn::draw::address_of;
use crate::gcn::plan::Check;
use crate::gcn::stored::{MAX_CALL_DEPTH, MAX_JUMP_TARGETS};

/// How many slots of a jump table are read. Many may lead to one place.
const MAX_TABLE_SLOTS: usize = 1024;

impl Graph<'_> {
    /// Adds `target`, which is fixed, to those of the jump that ends node `from`. Says whether that is news.
    pub fn add_target(&mut self, from: usize, target: [Id; 2]) -> Result<bool> {
        if self.nodes[from].targets.iter().any(|known| known.0 == target) {
            return Ok(false);
        }
        let concrete = self.compiler.address(target);
        if let Some(&(same, _, node)) = self.nodes[from].targets.iter().find(|known| known.1 == concrete) {
            self.compiler.expect_equal(target, same);
            self.nodes[from].targets.push((target, concrete, node));
            return Ok(false);
        }
        let Some(node) = self.jump(from, target, concrete).map_err(|error| error.at(self.last_address(from)))? else {
            return Ok(false);
        };
        if self.nodes[from].successors.len() == MAX_JUMP_TARGETS {
            return Err(Error::too_large("targets of one jump", MAX_JUMP_TARGETS).at(self.last_address(from)));
        }
        self.nodes[from].targets.push((target, concrete, node));
        self.nodes[from].successors.push(node);
        Ok(true)
    }

    /// Finds everything that a target which varies may be.
    pub fn list_targets(&mut self, from: usize) -> Result<Vec<[Id; 2]>> {
        let ([low, high], last) = (self.nodes[from].target, Point::new(from, self.block(from).instructions.end - 1));
        // As an address to load from, the target may itself be a multiple of an index.
        let origin = self.compiler.exprs.origin(false, [low, high, Id::ZERO, Id::ZERO], None);
        let ways = self.trace([origin], last).ok().filter(|traced| !traced.has_junk).map(|traced| traced.ways);
        let origins = ways.and_then(|ways| ways.into_iter().map(|way| self.each_slot(way)).collect::<Option<Vec<_>>>());
        let Some(origins) = origins else {
            let jump = self.instruction(last).ok_or_else(|| Error::internal("a jump was not decoded"))?;
            let why = "its target is known only at run time, and nothing in the code limits it to a table";
            return Err(jump.unsupported(why).at(self.last_address(from)));
        };
        let halves = |origin: Id| [0, 1].map(|half| self.compiler.exprs[origin].args[half]);
        Ok(origins.concat().into_iter().map(halves).collect())
    }

    /// The way's word for each choice of its indices, if they are few.
    fn each_slot(&mut self, way: Way<1>) -> Option<Vec<Id>> {
        let mut words = way.words.to_vec();
        for (level, index) in (0..).zip(&way.indices) {
            let (bound, stride) = (index.distance.map(&mut |id| self.compiler.slot(id)), i64::from(index.stride));
            let known = self.compiler.words();
            let range = bound.range(&|slot| known[slot as usize])?;
            let slots = -(-range.start()).div_euclid(stride)..=range.end().div_euclid(stride);
            if (slots.end() - slots.start()) as usize * words.len() >= MAX_TABLE_SLOTS {
                return None;
            }
            self.compiler.checks.push(Check::Within(bound, range));
            let choices = words.iter().flat_map(|&word| slots.clone().map(move |slot| (word, slot * stride)));
            let choose = |(word, distance): (Id, i64)| {
                self.compiler.exprs.substitute([word], |exprs, id| match exprs[id].kind {
                    Kind::Distance { level: own, high } if own == level => {
                        Some(exprs.constant((distance >> (32 * u8::from(high))) as u32))
                    }
                    _ => None,
                })[0]
            };
            words = choices.map(choose).collect();
        }
        Some(words)
    }

    /// The node that a jump from `from` reaches. Gives `None` if its routine must first be read again with that entry.
    fn jump(&mut self, from: usize, target: [Id; 2], concrete: u64) -> Result<Option<usize>> {
        let frame = self.nodes[from].frame;
        let stack: SmallVec<[usize; 4]> = std::iter::successors(frame, |&frame| self.frames[frame].caller).collect();
        for &Frame { resume, resume_address, .. } in stack.iter().map(|&frame| &self.frames[frame]) {
            if concrete == address_of(self.routines[self.nodes[resume].routine].0.address, self.block(resume).offset) {
                self.compiler.expect_equal(target, resume_address);
                return Ok(Some(resume));
            }
        }
        let saved = self.nodes[from].uses.last().map(|it| it.usage);
        let (Some(resume), Some(Use::Address(resume_address))) = (self.resume_node(from), saved) else {
            return self.jump_without_return(from, target, concrete);
        };
        let callee = self.routine(target)?;
        if callee == 0 || stack.iter().any(|&frame| self.frames[frame].callee == callee) {
            return Err(Error::unsupported("a recursive call by s_swappc_b64"));
        }
        if stack.len() == MAX_CALL_DEPTH {
            return Err(Error::too_large("nested calls", MAX_CALL_DEPTH));
        }
        self.frames.push(Frame { caller: frame, callee, resume, resume_address });
        self.enter(callee, Some(self.frames.len() - 1)).map(Some)
    }

    /// A target that is worked out from the routine's own address moves with it, and so is part of it.
    fn jump_without_return(&mut self, from: usize, target: [Id; 2], concrete: u64) -> Result<Option<usize>> {
        let (routine, address) = &self.routines[self.nodes[from].routine];
        if !self.compiler.exprs.is_addend_of(address[0], target[0]) || !concrete.is_multiple_of(4) {
            let routine = self.routine(target)?;
            return self.enter(routine, self.nodes[from].frame).map(Some);
        }
        let (bytes, address) = (concrete.wrapping_sub(routine.address).cast_signed(), *address);
        let Some(block) = routine.find_block(bytes / 4) else {
            self.hints.entries.entry(routine.address).or_default().push(bytes / 4);
            self.is_outdated = true;
            return Ok(None);
        };
        let distance = [bytes as u32, (bytes >> 32) as u32].map(|half| self.compiler.exprs.constant(half));
        let expected = self.compiler.exprs.add_wide(address, distance);
        self.compiler.expect_equal(target, expected);
        Ok(Some(self.nodes[from].first + block))
    }
}
