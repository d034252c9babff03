//! Spares a shader its quads where the level of detail cannot change what it samples.
//!
//! A sample that names no level takes one from the other lanes of its quad. In a compute shader, or behind a branch,
//! that keeps lanes from running alone. But most such samples read an image of one level, such as a render target.
//!
//! One sample that needs its quad costs as much as many. So a payload relies on this for all of them or for none,
//! and a shader gets at most one more payload from it.

use super::Tracker;
use super::uses::Use;
use crate::Stage;
use crate::gcn::descriptor::{ImageDescriptor, SamplerDescriptor};
use crate::gcn::image_facts::{names_level, samples_alike_at_any_level};
use crate::gcn::isa::Family;
use crate::gcn::plan::Check;
use crate::gcn::stored::Site;

impl Tracker<'_> {
    /// The images must have been bound.
    pub(super) fn spare_quads(&mut self) {
        let stage = self.graph.compiler.shader.stage;
        if stage != Stage::Compute && (stage != Stage::Pixel || self.order.len() < 2) {
            return;
        }
        let (mut spared, mut is_conditional) = (Vec::new(), None);
        for (index, access) in self.accesses.iter().enumerate() {
            let Use::Image(descriptors) = access.located.usage else { continue };
            let Some(opcode) = self.graph.instruction(access.point()).map(|it| it.opcode) else { continue };
            if !matches!(opcode.family(), Family::Sample(flags) if !names_level(flags)) {
                continue;
            }
            let rank = self.graph.rank(access.node) as usize;
            if stage == Stage::Pixel && !is_conditional.get_or_insert_with(|| self.conditional_ranks())[rank] {
                continue;
            }
            if !self.graph.compiler.exprs.all_fixed(&descriptors) {
                return;
            }
            let image = self.graph.compiler.evaluate::<8>(std::array::from_fn(|word| descriptors[word]));
            let sampler = self.graph.compiler.evaluate::<4>(std::array::from_fn(|word| descriptors[8 + word]));
            if !samples_alike_at_any_level(ImageDescriptor(image.words), SamplerDescriptor(sampler.words)) {
                return;
            }
            spared.push((index, (image.slots, sampler.slots)));
        }
        for &(index, _) in &spared {
            let Site::Image(candidates) = &mut self.accesses[index].site else { continue };
            let cases = candidates.iter_mut().flat_map(|candidate| &mut candidate.sampler.cases);
            cases.for_each(|case| case.facts.ignores_level = true);
        }
        spared.sort_unstable_by_key(|&(_, pair)| pair);
        spared.dedup_by_key(|&mut (_, pair)| pair);
        let checks = spared.into_iter().map(|(_, (image, sampler))| Check::AnyLevel { image, sampler });
        self.graph.compiler.checks.extend(checks);
    }

    /// For each rank, whether an edge leads past its node, or back over it.
    fn conditional_ranks(&self) -> Vec<bool> {
        let mut ends = vec![0; self.order.len() + 1];
        for &node in &self.order {
            let from = self.graph.rank(node) as usize;
            for to in self.graph.nodes[node].successors.iter().map(|&next| self.graph.rank(next) as usize) {
                let span = if to > from { from + 1..to } else { to..from + 1 };
                ends[span.start] = span.end.max(ends[span.start]);
            }
        }
        let mut end = 0;
        let is_spanned = |(rank, &reach): (usize, &usize)| {
            end = reach.max(end);
            rank < end
        };
        ends.iter().enumerate().map(is_spanned).collect()
    }
}
