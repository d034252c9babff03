//! Binds every buffer of a small table of V#s, so that a shader which indexes it need not go through the memory map.
//!
//! The instruction becomes one access for each slot, each with a fixed V#, and the shader branches on the slot. A table
//! that does not qualify is left to the memory map, and that payload serves whatever the table holds later.

use std::ops::{Range, RangeInclusive};

use super::expr::{Id, Kind};
use super::layout::needed_facts;
use super::tables::compile;
use super::trace::{Traced, Way};
use super::uses::{BufferMode, BufferUse, Located, ScalarLoad, Use};
use super::{Access, Tracker};
use crate::bind::memory::{Recorder, any_meet, read_words};
use crate::error::Result;
use crate::gcn::descriptor::BufferDescriptor;
use crate::gcn::plan::Check;
use crate::gcn::stored::{MAX_TABLE_BUFFERS, Site};
use crate::gcn::survey::Survey;
use crate::ir::Op;

impl Tracker<'_> {
    pub(super) fn spread_over_tables(&mut self, gpu_written: &[Range<u64>]) -> Result<()> {
        if self.accesses.iter().all(|access| self.varying_descriptor(access).is_none()) {
            return Ok(());
        }
        for mut access in std::mem::take(&mut self.accesses) {
            let (node, located) = (access.node, access.located);
            let descriptors = self.list_table(&mut access, gpu_written)?;
            self.accesses.push(access);
            self.accesses.extend(descriptors.into_iter().map(|descriptor| {
                let usage = match located.usage {
                    Use::Scalar(load) => Use::Scalar(ScalarLoad { descriptor: Some(descriptor), ..load }),
                    Use::Buffer(usage) => Use::Buffer(BufferUse { descriptor, ..usage }),
                    other => other,
                };
                Access { node, located: Located { usage, ..located }, site: Site::Dynamic }
            }));
        }
        Ok(())
    }

    fn varying_descriptor(&self, access: &Access) -> Option<([Id; 4], BufferMode)> {
        let (descriptor, mode) = match (&access.site, access.located.usage) {
            (Site::Dynamic, Use::Buffer(usage)) => (usage.descriptor, usage.mode),
            (Site::Dynamic, Use::Scalar(load)) => (load.descriptor?, BufferMode::Scalar),
            _ => return None,
        };
        (!self.graph.compiler.exprs.all_fixed(&descriptor)).then_some((descriptor, mode))
    }

    /// The V# of each slot, if the access takes its V# from a table that qualifies. Its site then says so.
    fn list_table(&mut self, access: &mut Access, gpu_written: &[Range<u64>]) -> Result<Vec<[Id; 4]>> {
        let Some((descriptor, mode)) = self.varying_descriptor(access) else { return Ok(Vec::new()) };
        let Ok(Traced { ways, sees_stores: false, has_junk: false }) = self.graph.trace(descriptor, access.point())
        else {
            return Ok(Vec::new());
        };
        let [way @ Way { indices, .. }] = &ways[..] else { return Ok(Vec::new()) };
        let (Some(load), [index]) = (indices.first().and_then(|index| index.load), &indices[..]) else {
            return Ok(Vec::new());
        };
        let (compiler, stride) = (&mut self.graph.compiler, i64::from(index.stride));
        let bound = index.distance.map(&mut |id| compiler.slot(id));
        let known = compiler.words();
        let Some(range) = bound.range(&|slot| known[slot as usize]) else { return Ok(Vec::new()) };
        let slots = -(-range.start()).div_euclid(stride)..=range.end().div_euclid(stride);
        if !self.holds_like_buffers(way, &slots, mode, gpu_written) {
            return Ok(Vec::new());
        }
        self.graph.compiler.checks.push(Check::Within(bound, range));

        let exprs = &mut self.graph.compiler.exprs;
        let ([low, _, _, offset], skipped) =
            (exprs[index.origin].args, exprs.constant((slots.start() * stride) as u32));
        let is_in_buffer = matches!(exprs[index.origin].kind, Kind::Origin { buffer: true, .. });
        let start = if is_in_buffer { offset } else { exprs.binary(Op::IAdd, low, offset) };
        let first = exprs.binary(Op::IAdd, start, skipped);
        let of_slot = |slot: i64| {
            exprs.substitute(way.words, |exprs, id| match exprs[id].kind {
                Kind::Distance { high, .. } => Some(exprs.constant(((slot * stride) >> (32 * u8::from(high))) as u32)),
                _ => None,
            })
        };
        let descriptors: Vec<[Id; 4]> = slots.map(of_slot).collect();
        if !exprs.is_fixed(first) {
            return Ok(Vec::new());
        }
        let (load, first) = (self.graph.site_address(load), self.layout.place(&[first])?);
        access.site = Site::Table { load, first, stride: index.stride, slots: descriptors.len() as u8 };
        Ok(descriptors)
    }

    /// Whether the slots are few, and hold buffers that are alike. A slot that is never used may hold anything, and
    /// what that happens to be must not shape the payload.
    fn holds_like_buffers(
        &mut self,
        way: &Way<4>,
        slots: &RangeInclusive<i64>,
        mode: BufferMode,
        gpu_written: &[Range<u64>],
    ) -> bool {
        let (compiler, count, mut reads) = (&mut self.graph.compiler, slots.end() - slots.start() + 1, Vec::new());
        if !(1..=MAX_TABLE_BUFFERS.into()).contains(&count) {
            return false;
        }
        let source = compile(way, &mut compiler.exprs);
        let survey = Survey::of(&[source], compiler.shader, &Recorder::new(compiler.memory, &mut reads), None);
        let Some(survey) = survey.ok().filter(|survey| survey.slots.len() as i64 == count) else { return false };
        let words = survey.slots.iter().map(|&(_, place)| survey.distinct[place as usize]);
        let buffers: Vec<_> = words.map(|[a, b, c, d, ..]| BufferDescriptor([a, b, c, d])).collect();
        // An application need not show its buffers' bytes, but then it shows none.
        let traits = |&buffer: &BufferDescriptor| {
            (needed_facts(mode, buffer).of(buffer.0), read_words(compiler.memory, buffer.address(), &mut [0]))
        };
        !any_meet(&reads, gpu_written)
            && buffers.iter().all(|buffer| buffer.size() != 0 && traits(buffer) == traits(&buffers[0]))
    }
}
