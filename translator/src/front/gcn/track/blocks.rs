//! Turns the nodes that are reached into a body's blocks, and copies their code.

use std::ops::Range;

use super::code::Flow;
use super::expr::Point;
use super::flow::Graph;
use super::layout::BindingLayout;
use crate::error::Result;
use crate::gcn::draw::address_of;
use crate::gcn::plan::{CodeRun, Plan};
use crate::gcn::stored::{Arm, Block, CodeAddress, Exit, SiteAddress};

/// The blocks, the arms of their switches, and where the code lies in the guest.
type Gathered = (Vec<Block>, Vec<Arm>, Vec<Range<u64>>);

impl Graph<'_> {
    pub fn site_address(&self, at: Point) -> SiteAddress {
        let node = usize::from(at.node);
        SiteAddress { block: self.rank(node), offset: (self.code_address(at).offset - self.block(node).offset) as u32 }
    }

    /// Copies the code of the nodes in `order` into `plan`.
    pub fn gather_blocks(&mut self, order: &[usize], plan: &mut Plan, layout: &mut BindingLayout) -> Result<Gathered> {
        let (starts, ranges) = self.gather_code(order, plan);
        let mut arms = Vec::new();
        let block = |&node: &usize| {
            let code = self.block(node);
            let address = CodeAddress { routine: self.nodes[node].routine as u32, offset: code.offset };
            Ok(Block {
                address,
                start: starts[node],
                length: code.words.len() as u32,
                exit: self.exit(node, &mut arms, layout)?,
            })
        };
        Ok((order.iter().map(block).collect::<Result<_>>()?, arms, ranges))
    }

    fn exit(&self, node: usize, arms: &mut Vec<Arm>, layout: &mut BindingLayout) -> Result<Exit> {
        Ok(match (self.block(node).flow, &self.nodes[node].successors[..]) {
            (_, []) => Exit::End,
            (_, &[only]) => Exit::Jump(self.rank(only)),
            (Flow::Branch(_), &[taken, next]) => Exit::Branch { taken: self.rank(taken), next: self.rank(next) },
            _ => {
                let (first, mut targets) = (arms.len() as u32, self.nodes[node].targets.clone());
                targets.sort_by_key(|&(_, address, _)| address);
                targets.dedup_by_key(|&mut (_, address, _)| address);
                for (address, _, target) in targets {
                    arms.push(Arm { address: layout.place(&address)?, block: self.rank(target) });
                }
                Exit::Switch { first, count: arms.len() as u32 - first }
            }
        })
    }

    /// Gives the first word of each node in [`Plan::code`], and where the code lies in the guest.
    fn gather_code(&mut self, order: &[usize], plan: &mut Plan) -> (Vec<u32>, Vec<Range<u64>>) {
        let mut by_address = order.to_vec();
        by_address.sort_unstable_by_key(|&node| (self.nodes[node].routine, self.nodes[node].block));
        let (mut starts, mut ranges) = (vec![0; self.nodes.len()], Vec::<Range<u64>>::new());
        let mut previous = None;
        plan.code.reserve(self.routines.iter().map(|(routine, _)| 4 * routine.words.len()).sum());
        for node in by_address {
            let (code, (routine, address)) = (self.block(node).clone(), &self.routines[self.nodes[node].routine]);
            let identity = (self.nodes[node].routine, self.nodes[node].block);
            if previous.replace(identity) != Some(identity) {
                let (address_slots, start) = (address.map(|half| self.compiler.slot(half)), plan.code.len());
                plan.code.extend(routine.words[code.words.clone()].iter().flat_map(|word| word.to_le_bytes()));
                let [first, end] = [code.offset, code.end()].map(|offset| address_of(routine.address, offset));
                match plan.code_runs.last_mut().zip(ranges.last_mut()) {
                    Some((run, range)) if run.routine == address_slots && range.end == first => {
                        (run.bytes.end, range.end) = (plan.code.len(), end);
                    }
                    _ => {
                        let bytes = start..plan.code.len();
                        plan.code_runs.push(CodeRun { routine: address_slots, offset: code.offset, bytes });
                        ranges.push(first..end);
                    }
                }
            }
            starts[node] = (plan.code.len() / 4 - code.words.len()) as u32;
        }
        (starts, ranges)
    }
}
