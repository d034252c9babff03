//! Copies a program's instructions into another graph, and puts in the phis that this graph needs.
//!
//! A value need no longer dominate its uses, so long as every run computes it first. Each old block keeps its handle.

use crate::error::Result;
use crate::ir::{Block, Builder, Edge, Interface, Op, Program, SsaBuilder, Table, Terminator, Value, Variable};

/// What stands for an old value.
#[derive(Clone, Copy)]
struct StandIn {
    value: Value,
    block: Block,
    /// What carries it to other blocks, once one has asked.
    carrier: Option<Variable>,
    /// For a phi, what its edges write.
    incoming: Option<Variable>,
}

pub struct Rerouter<'a> {
    old: &'a Program,
    pub b: SsaBuilder,
    stand_ins: Table<Value, StandIn>,
}

impl<'a> Rerouter<'a> {
    pub fn new(old: &'a Program, interface: Interface) -> Self {
        let mut b = SsaBuilder::new(interface, old.value_count() * 3 / 2);
        for _ in 1..old.blocks.len() {
            b.new_block();
        }
        let absent = StandIn { value: Value::NONE, block: Block::ENTRY, carrier: None, incoming: None };
        Self { old, b, stand_ins: Table::filled(old.value_count(), absent) }
    }

    /// Begins the block `new`, and gives the phis of an old block what was last passed to them.
    pub fn begin_as(&mut self, block: Block, new: Block, is_loop_head: bool) {
        if is_loop_head {
            self.b.begin_open(new);
        } else {
            self.b.begin(new);
        }
        for &phi in &self.old.blocks[block].phis {
            let variable = self.incoming(phi);
            let value = self.b.read(variable);
            self.define(phi, value);
        }
    }

    /// The variable through which edges pass a value to `phi`.
    pub fn incoming(&mut self, phi: Value) -> Variable {
        *self.stand_ins[phi].incoming.get_or_insert_with(|| self.b.variable(self.old.ty(phi)))
    }

    pub fn define(&mut self, old: Value, value: Value) {
        self.stand_ins[old] = StandIn { value, block: self.b.block(), ..self.stand_ins[old] };
    }

    pub fn read(&mut self, old: Value) -> Value {
        if let Some(bits) = self.old.constant(old) {
            return self.b.bits(self.old.ty(old), bits);
        }
        let (StandIn { value, block, carrier, .. }, here) = (self.stand_ins[old], self.b.block());
        if block == here || block == Block::ENTRY {
            return value;
        }
        let carrier = carrier.unwrap_or_else(|| {
            let variable = self.b.variable(self.old.ty(old));
            Builder::switch_to(&mut self.b, block);
            self.b.write(variable, value);
            Builder::switch_to(&mut self.b, here);
            *self.stand_ins[old].carrier.insert(variable)
        });
        self.b.read(carrier)
    }

    pub fn copy(&mut self, old: Value) {
        let args: smallvec::SmallVec<[Value; 10]> = self.old.args(old).iter().map(|&arg| self.read(arg)).collect();
        let value = self.b.emit(self.old.op_of(old), self.old.ty(old), &args);
        self.define(old, value);
    }

    /// Passes an old edge's values to its target's phis.
    fn pass(&mut self, edge: &Edge) {
        for (&phi, &arg) in self.old.blocks[edge.to].phis.iter().zip(&edge.args) {
            let (variable, value) = (self.incoming(phi), self.read(arg));
            self.b.write(variable, value);
        }
    }

    /// Copies the terminator of an old block. For each way out, `go` ends a block that has passed on the edge's values.
    /// It is given the old target, or `None` for the program's end.
    pub fn terminate(&mut self, block: Block, mut go: impl FnMut(&mut SsaBuilder, Option<Block>)) {
        match &self.old.blocks[block].terminator {
            Terminator::Return => go(&mut self.b, None),
            Terminator::Jump(edge) => {
                self.pass(edge);
                go(&mut self.b, Some(edge.to));
            }
            Terminator::Branch(condition, edges) => {
                let (condition, sides) = (self.read(*condition), [self.b.new_block(), self.b.new_block()]);
                self.b.branch(condition, sides[0], sides[1]);
                for (side, edge) in sides.into_iter().zip(edges) {
                    self.b.begin(side);
                    self.pass(edge);
                    go(&mut self.b, Some(edge.to));
                }
            }
        }
    }

    pub fn finish(self) -> Result<Program> {
        self.b.finish()
    }
}

/// Ends the current block with a search for `number` among `targets`, which are in order. It must be one of them.
pub fn dispatch(b: &mut SsaBuilder, number: Value, targets: &[(u32, Block)]) {
    let (low, high) = targets.split_at(targets.len() / 2);
    if low.is_empty() {
        return b.jump(high[0].1);
    }
    let (is_low, sides) = (b.op(Op::ULt, (number, high[0].0)), [b.new_block(), b.new_block()]);
    b.branch(is_low, sides[0], sides[1]);
    for (side, half) in sides.into_iter().zip([low, high]) {
        b.begin(side);
        dispatch(b, number, half);
    }
}
