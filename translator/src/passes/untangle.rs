//! Gives each loop that has several entries a single head, which branches on to the entry that was meant.
//!
//! The structuriser can do without this, but it sets a flag for every loop that an edge enters from the side. In a
//! tangle of jumps that takes code in proportion to the square of their number.
//!
//! All entries of a loop have the same dominators, so each definition still dominates its uses.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::ir::structure::{MAX_DEPTH, too_deep};
use crate::ir::{Block, Builder, Cfg, Dominators, Edge, Op, Program, Table, Terminator, Type, Value};

/// With no more blocks than this, the flags cannot amount to much.
const FEW_BLOCKS: usize = 32;

pub fn is_tangled(program: &Program) -> bool {
    program.blocks.len() > FEW_BLOCKS && program.may_loop() && {
        let cfg = Cfg::new(program);
        cfg.has_loops && Dominators::new(&cfg).has_side_entry(&cfg)
    }
}

pub fn untangle(program: Program) -> Result<Program> {
    let cfg = Cfg::new(&program);
    let tangles = find_tangles(&program, &cfg)?;
    let mut b = Builder::resume(program);
    for entries in tangles {
        add_head(&mut b, &cfg, &entries)?;
    }
    Ok(b.finish())
}

/// The entries of each loop that has more than one. What is left of a loop without its entries holds its inner loops.
fn find_tangles(program: &Program, cfg: &Cfg) -> Result<Vec<Vec<Block>>> {
    let mut search = Search { program, cfg, marks: Table::filled(cfg.block_count(), 0), last_mark: 0 };
    let (mut tangles, mut regions) = (Vec::new(), vec![(cfg.order.clone(), 0)]);
    while let Some((region, depth)) = regions.pop() {
        for members in search.loops_in(&region) {
            if depth == MAX_DEPTH {
                return Err(too_deep());
            }
            let is_outside = |&(from, _): &(Block, u8)| search.marks[from] != search.marks[members[0]];
            let (entries, rest): (Vec<_>, _) =
                members.iter().partition(|&&block| cfg.predecessors(block).iter().any(is_outside));
            tangles.extend((entries.len() > 1).then_some(entries));
            regions.push((rest, depth + 1));
        }
    }
    Ok(tangles)
}

/// Kosaraju's search for strongly connected components. A set of blocks is those that have one mark.
struct Search<'a> {
    program: &'a Program,
    cfg: &'a Cfg,
    marks: Table<Block, u32>,
    last_mark: u32,
}

impl Search<'_> {
    fn new_mark(&mut self) -> u32 {
        self.last_mark += 1;
        self.last_mark
    }

    /// Moves `block` to another set, and says whether it was in the first.
    fn take(&mut self, block: Block, from: u32, to: u32) -> bool {
        let is_there = self.marks[block] == from;
        if is_there {
            self.marks[block] = to;
        }
        is_there
    }

    /// The components of more than one block. Each is left with a mark of its own.
    fn loops_in(&mut self, region: &[Block]) -> Vec<Vec<Block>> {
        let (program, cfg, unseen, seen) = (self.program, self.cfg, self.new_mark(), self.new_mark());
        region.iter().for_each(|&block| self.marks[block] = unseen);
        let (mut postorder, mut path) = (Vec::with_capacity(region.len()), Vec::new());
        let step = |block: Block| (block, program.blocks[block].terminator.edges().iter());
        for &root in region {
            path.extend(self.take(root, unseen, seen).then(|| step(root)));
            while let Some((block, edges)) = path.last_mut() {
                match edges.next() {
                    Some(edge) => path.extend(self.take(edge.to, unseen, seen).then(|| step(edge.to))),
                    None => {
                        postorder.push(*block);
                        path.pop();
                    }
                }
            }
        }
        let (mut loops, mut members) = (Vec::new(), Vec::new());
        for &root in postorder.iter().rev() {
            let (own, mut next) = (self.new_mark(), 0);
            members.clear();
            members.extend(self.take(root, seen, own).then_some(root));
            while let Some(&block) = members.get(next) {
                let sources = cfg.predecessors(block).iter().map(|&(from, _)| from);
                members.extend(sources.filter(|&from| self.take(from, seen, own)));
                next += 1;
            }
            loops.extend((members.len() > 1).then(|| members.clone()));
        }
        loops
    }
}

/// Sends every edge into `entries` to a new block, with the number of its entry and the values for that entry's phis.
fn add_head(b: &mut Builder, cfg: &Cfg, entries: &[Block]) -> Result<()> {
    let head = b.new_block();
    let number = b.phi(head, Type::I32);
    // The entries share the head's other phis, so that there are no more of a type than one entry needs.
    let mut by_type = FxHashMap::default();
    let slots: Vec<_> = entries.iter().map(|&entry| share_phis(b, head, entry, &mut by_type)).collect();
    let phis = b.blocks[head].phis.clone();
    let zeros: Vec<Value> = phis.iter().map(|&phi| b.bits(b.ty(phi), 0)).collect();
    let mut edges = Vec::with_capacity(entries.len());
    for (entry_number, (&entry, slots)) in (0u32..).zip(entries.iter().zip(slots)) {
        let entry_number = b.literal(entry_number);
        for &(from, slot) in cfg.predecessors(entry) {
            let edge = b.edge_mut(from, slot.into());
            let old = std::mem::replace(edge, Edge { to: head, args: zeros[..].into() });
            edge.args[0] = entry_number;
            slots.iter().zip(old.args).for_each(|(&slot, arg)| edge.args[slot] = arg);
            b.charge_edge(zeros.len());
            b.check_budget()?;
        }
        edges.push(Edge { to: entry, args: slots.iter().map(|&slot| phis[slot]).collect() });
    }
    branch_by_number(b, head, number, 0, &edges);
    Ok(())
}

/// For each phi of `entry`, the position of the phi of `head` that carries its value.
fn share_phis(b: &mut Builder, head: Block, entry: Block, by_type: &mut FxHashMap<Type, Vec<usize>>) -> Vec<usize> {
    let phis = b.blocks[entry].phis.clone();
    let mut taken = FxHashMap::<Type, usize>::default();
    let slot_for = |phi: Value| {
        let ty = b.ty(phi);
        let (slots, taken) = (by_type.entry(ty).or_default(), taken.entry(ty).or_default());
        if *taken == slots.len() {
            slots.push(b.blocks[head].phis.len());
            b.phi(head, ty);
        }
        *taken += 1;
        slots[*taken - 1]
    };
    phis.into_iter().map(slot_for).collect()
}

/// Ends `block` with a tree of branches to two or more `edges`, whose numbers start at `first`.
fn branch_by_number(b: &mut Builder, block: Block, number: Value, first: u32, edges: &[Edge]) {
    let (low, high) = edges.split_at(edges.len() / 2);
    let middle = first + low.len() as u32;
    let sides = [(first, low), (middle, high)].map(|(first, edges)| match edges {
        [only] => only.clone(),
        _ => {
            let inner = b.new_block();
            branch_by_number(b, inner, number, first, edges);
            inner.into()
        }
    });
    b.switch_to(block);
    let is_low = b.op(Op::ULt, (number, middle));
    b.terminate(Terminator::Branch(is_low, sides));
}
