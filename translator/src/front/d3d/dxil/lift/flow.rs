//! Calls, blocks, branches, phis and selects. A function is written out at each call, and a phi is a
//! variable that each predecessor writes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::number::Number;
use super::{Item, Kind, Lifter, scalar, wrong_type};
use crate::error::{Error, Result};
use crate::front::d3d::dxil::bitcode::{Definition, Function, Id, Instruction, Operation, Type};
use crate::front::d3d::dxil::graph::Graph;
use crate::front::d3d::dxil::text::blame;
use crate::front::d3d::stage::clear_shared_memory;
use crate::ir::{Block, Op, Value, Variable};

const MAX_CALL_DEPTH: usize = 16;
const MAX_INLINED: usize = 1 << 20;

#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub count: u32,
    /// The fields that are needed, a bit each.
    pub fields: u32,
}

#[derive(Clone, Default)]
struct Slot {
    uses: Uses,
    /// Its block and its value, once it is lifted.
    item: Option<(u32, Item)>,
    /// Whether it is a product that a sum may take in.
    fusable: bool,
}

/// The function that is being lifted.
#[derive(Default)]
pub struct Frame {
    graph: Option<Graph>,
    block: u32,
    /// The number of calls that it stands in.
    depth: usize,
    /// One for each of its values, from `first` on.
    slots: Vec<Slot>,
    first: Id,
    /// The phis that some predecessor has written: their kind, and a variable for each part. The
    /// function's own id stands for its result.
    phis: FxHashMap<Id, (Kind, SmallVec<[Variable; 1]>)>,
}

impl Frame {
    fn new(function: &Function, depth: usize) -> Self {
        let (slots, first) = (function.values.clone().map(|_| Slot::default()).collect(), function.values.start);
        let mut frame = Self { graph: Some(Graph::of(function)), depth, slots, first, ..Self::default() };
        for inst in &function.instructions {
            let fields = if let Operation::Extract(field @ ..32) = inst.operation { 1 << field } else { u32::MAX };
            for operand in function.operands(inst).iter().filter(|operand| function.values.contains(operand)) {
                let uses = &mut frame.own(*operand).uses;
                *uses = Uses { count: uses.count + 1, fields: uses.fields | fields };
            }
        }
        frame
    }

    /// `id` must be one of the function's values.
    fn own(&mut self, id: Id) -> &mut Slot {
        &mut self.slots[(id - self.first) as usize]
    }

    fn slot(&self, id: Id) -> Option<&Slot> {
        self.slots.get(id.checked_sub(self.first)? as usize)
    }

    pub(super) fn uses(&self, id: Id) -> Uses {
        self.slot(id).map_or_else(Uses::default, |slot| slot.uses)
    }

    /// An instruction's result, or an argument.
    #[inline(always)]
    pub(super) fn item(&self, id: Id) -> Result<&Item> {
        match (self.slot(id).and_then(|slot| slot.item.as_ref()), &self.graph) {
            (Some((home, item)), Some(graph)) if *home == self.block || graph.dominates(*home, self.block) => Ok(item),
            _ => Err(Error::invalid(format!("%{id} is not defined on every path to this use"))),
        }
    }

    pub(super) fn allow_fusing(&mut self, product: Id) {
        let slot = self.own(product);
        slot.fusable = slot.uses.count == 1;
    }

    pub(super) fn is_fusable(&self, id: Id) -> bool {
        self.slot(id).is_some_and(|slot| slot.fusable)
    }
}

/// For each block, the phis that it gives a value to, each with that value.
fn moves(function: &Function) -> Vec<Vec<(Id, Id)>> {
    let mut moves = vec![Vec::new(); function.blocks.len()];
    for (block, positions) in function.blocks.iter().enumerate() {
        for inst in &function.instructions[positions.clone()] {
            match (inst.operation, inst.result) {
                (Operation::Phi(_), Some(phi)) => {
                    for (&from, &value) in function.blocks_of(inst).iter().zip(function.operands(inst)) {
                        moves[from as usize].push((phi, value));
                    }
                }
                (Operation::Return, _) => {
                    moves[block].extend(function.operands(inst).iter().map(|&value| (function.id, value)))
                }
                _ => {}
            }
        }
    }
    moves
}

fn ambiguous() -> Error {
    Error::unsupported("a choice between different resources, arrays or types")
}

impl<'a> Lifter<'a> {
    pub(super) fn entry_point(&mut self, function: &'a Function) -> Result<()> {
        self.frame = Frame::new(function, 0);
        self.declare_globals()?;
        clear_shared_memory(&mut self.b);
        self.threads.take_number(&mut self.b);
        self.body(function)
    }

    pub(super) fn count_written_out(&mut self, size: usize) -> Result<()> {
        self.inlined += size;
        if self.inlined > MAX_INLINED {
            let what = "instructions, operands and values in functions, counted at each call";
            return Err(Error::too_large(what, MAX_INLINED));
        }
        Ok(())
    }

    /// Gives the call's result. This recurses, but only as deep as calls may nest.
    pub(super) fn inline(&mut self, function: &'a Function, arguments: &[Id]) -> Result<Option<Item>> {
        self.count_written_out(function.size())?;
        if self.frame.depth == MAX_CALL_DEPTH {
            return Err(Error::too_large("calls inside one another", MAX_CALL_DEPTH));
        }
        if arguments.len() != function.arguments {
            return Err(wrong_type());
        }
        let mut frame = Frame::new(function, self.frame.depth + 1);
        for (slot, &argument) in frame.slots.iter_mut().zip(arguments) {
            slot.item = Some((0, self.item(argument)?.passed()?));
        }
        let caller = std::mem::replace(&mut self.frame, frame);
        self.body(function)?;
        let result = self.read_phi(function.id);
        self.frame = caller;
        result.map(Item::passed).transpose()
    }

    /// Writes the frame's function, and stops in the block that all its returns lead to.
    fn body(&mut self, function: &'a Function) -> Result<()> {
        let order = self.frame.graph.as_ref().map(|graph| graph.order.clone()).unwrap_or_default();
        let blocks: Vec<Block> = function.blocks.iter().map(|_| self.b.new_block()).collect();
        let (end, moves) = (self.b.new_block(), moves(function));
        self.b.jump(blocks[0]);
        for block in order {
            self.frame.block = block;
            if self.frame.graph.as_ref().is_some_and(|graph| graph.is_loop_head(block)) {
                self.has_met_loop = true;
                self.b.begin_open(blocks[block as usize]);
            } else {
                self.b.begin(blocks[block as usize]);
            }
            for position in function.blocks[block as usize].clone() {
                let inst = &function.instructions[position];
                let lifted = match inst.operation {
                    Operation::Branch | Operation::Switch | Operation::Return => self
                        .write_phis(&moves[block as usize])
                        .and_then(|()| self.terminator(function, inst, &blocks, end)),
                    _ => self.define(function, inst),
                };
                let lifted = lifted.and_then(|()| self.b.check_budget());
                lifted.map_err(|error| blame(error, self.module, function, position))?;
            }
        }
        self.b.begin(end);
        Ok(())
    }

    fn define(&mut self, function: &'a Function, inst: &Instruction) -> Result<()> {
        let item = match (inst.operation, inst.result) {
            (Operation::Phi(_), Some(phi)) => {
                Some(self.read_phi(phi).ok_or_else(|| Error::invalid("it has no value on the first way in"))?)
            }
            _ => self.instruction(function, inst)?,
        };
        if let Some(id) = inst.result {
            self.frame.own(id).item = Some((self.frame.block, item.ok_or_else(wrong_type)?));
        }
        Ok(())
    }

    fn read_phi(&mut self, phi: Id) -> Option<Item> {
        let (kind, variables) = self.frame.phis.get(&phi)?;
        Some(Item { kind: *kind, parts: variables.iter().map(|&variable| self.b.read(variable)).collect() })
    }

    fn write_phis(&mut self, moves: &[(Id, Id)]) -> Result<()> {
        for &(phi, value) in moves {
            if matches!(self.module.definition(value), Definition::Undefined(ty) if !matches!(ty, Type::Scalar(_))) {
                continue;
            }
            let item = self.item(value)?;
            let (kind, variables) = self.frame.phis.entry(phi).or_insert_with(|| {
                let types = (0..item.parts.len()).map(|position| item.part_type(position));
                (item.kind, types.map(|ty| self.b.variable(ty)).collect())
            });
            if (*kind, variables.len()) != (item.kind, item.parts.len()) {
                return Err(ambiguous());
            }
            variables.iter().zip(item.parts).for_each(|(&variable, part)| self.b.write(variable, part));
            self.b.check_budget()?;
        }
        Ok(())
    }

    fn terminator(&mut self, function: &Function, inst: &Instruction, blocks: &[Block], end: Block) -> Result<()> {
        let targets: SmallVec<[Block; 2]> = function.blocks_of(inst).iter().map(|&to| blocks[to as usize]).collect();
        match (inst.operation, function.operands(inst), &targets[..]) {
            (Operation::Switch, [selector, cases @ ..], [default, targets @ ..]) => {
                let selector = self.number(*selector)?;
                self.switch(selector, cases, targets, *default)?;
            }
            (_, &[condition], &[if_true, if_false]) if if_true != if_false => {
                let condition = self.condition(condition)?;
                self.b.branch(condition, if_true, if_false);
            }
            _ => self.b.jump(targets.first().copied().unwrap_or(end)),
        }
        Ok(())
    }

    /// Cases with one target share a branch, so that their lanes stay together.
    fn switch(&mut self, selector: Number, cases: &[Id], targets: &[Block], default: Block) -> Result<()> {
        let mut arms = BTreeMap::<Block, Vec<Id>>::new();
        for (&case, &target) in cases.iter().zip(targets).filter(|&(_, &target)| target != default) {
            arms.entry(target).or_default().push(case);
        }
        for (target, cases) in arms {
            let mut taken = None;
            for case in cases {
                let case = Some(self.number(case)?).filter(|case| case.ty == selector.ty).ok_or_else(wrong_type)?;
                let equal = scalar::same_bits(&mut self.b, selector, case);
                taken = Some(taken.map_or(equal, |earlier| self.b.op(Op::Or, (earlier, equal))));
            }
            let rest = self.b.new_block();
            self.b.branch(taken.unwrap_or(Value::FALSE), target, rest);
            self.b.begin(rest);
        }
        self.b.jump(default);
        Ok(())
    }

    pub(super) fn select(&mut self, operands: &[Id]) -> Result<Item> {
        let (condition, mut item, other) =
            (self.condition(operands[0])?, self.item(operands[1])?, self.item(operands[2])?);
        if (item.kind, item.parts.len()) != (other.kind, other.parts.len()) {
            return Err(ambiguous());
        }
        for (position, (part, &if_false)) in item.parts.iter_mut().zip(&other.parts).enumerate() {
            *part = self.b.typed(Op::Select, other.part_type(position), (condition, *part, if_false));
        }
        Ok(item)
    }
}

impl Item {
    /// The outline does not follow a handle from one function to another.
    fn passed(self) -> Result<Self> {
        if let Kind::Handle(_) = self.kind {
            Err(Error::unsupported("a resource that is passed between functions"))
        } else {
            Ok(self)
        }
    }

    fn part_type(&self, position: usize) -> crate::ir::Type {
        match self.kind {
            Kind::Fields { each, .. } if position + 1 < self.parts.len() => each.held_in(),
            Kind::Number(ty) | Kind::Fields { last: ty, .. } => ty.held_in(),
            Kind::Pointer(_) | Kind::Handle(_) => crate::ir::Type::I32,
        }
    }
}
