//! Writes a program's [graph](super::graph) as blocks, and lifts what each of its instructions does on the way.

use rustc_hash::FxHashMap;

use super::Lifter;
use super::graph::{Graph, Node, Stack};
use crate::error::{Error, Result};
use crate::ir::{Block, Op, Type, Value, Variable};
use crate::latte::isa::{Action, Control};
use crate::{Feature, Stage};

/// For each loop that counts, the turns that it has finished.
type Counters = FxHashMap<Stack, Variable>;

impl Lifter<'_> {
    /// Lifts program 0 or 1 from the current block on. The block in which it ends is current afterwards.
    pub(super) fn run(&mut self, program: u8) -> Result<()> {
        let (graph, order) = Graph::new(self.programs, program, self.b.interface.stage == Stage::Pixel)?;
        let (mut blocks, mut counters) = (vec![None; graph.nodes.len()], Counters::default());
        let end = graph.nodes.iter().position(|node| node.control.is_none());
        let end =
            end.ok_or_else(|| Error::invalid("it never ends").at(self.programs[usize::from(program)].code.name))?;
        // How the current block ends.
        let (mut test, mut edges) = (Value::TRUE, [0, 0]);
        // The order of the nodes need not put the end last, but nothing follows from the end.
        for index in order.into_iter().filter(|&index| index != end).chain([end]) {
            let node = &graph.nodes[index];
            // A node that only the one before it leads to goes on in the same block.
            if edges != [index; 2] || node.predecessors > 1 {
                let mut block = |node: usize| *blocks[node].get_or_insert_with(|| self.b.new_block());
                let ([passed, failed], own): ([Block; 2], _) = (edges.map(&mut block), block(index));
                if passed == failed {
                    self.b.jump(passed)
                } else {
                    self.b.branch(test, passed, failed)
                }
                if node.heads_loop { self.b.begin_open(own) } else { self.b.begin(own) }
            }
            let Some(control) = node.control else { break };
            self.program = self.programs[usize::from(node.site.program)];
            let lifted = self.instruction(&graph, node, control, &mut counters);
            (test, edges) = (lifted.map_err(|error| self.program.code.blame(error, control.slot))?, node.next);
            self.b.check_budget()?;
        }
        Ok(())
    }

    /// Gives the outcome of the instruction's test.
    fn instruction(
        &mut self,
        graph: &Graph<'_>,
        node: &Node,
        control: Control,
        counters: &mut Counters,
    ) -> Result<Value> {
        let mut counter = |this: &mut Self, stack| *counters.entry(stack).or_insert_with(|| this.b.variable(Type::I32));
        self.loop_index = graph.indexing_loop(node.site).map_or(Value::ZERO, |counted| {
            let counter = counter(self, counted.identity);
            let turn = self.b.read(counter);
            let moved = self.b.op(Op::IMul, (turn, counted.step));
            self.b.with(Op::IAdd, moved, counted.first_index)
        });
        match control.action() {
            Action::Loop { .. } => {
                let body = graph.nodes[node.next[0]].site;
                if let Some(counted) = graph.innermost_loop(body).filter(|it| graph.is_above(it.identity, node.site)) {
                    let counter = counter(self, counted.identity);
                    self.b.write(counter, Value::ZERO);
                }
            }
            Action::LoopEnd => {
                let mut goes_on = Value::TRUE;
                if let Some(counted) = graph.innermost_loop(node.site) {
                    let counter = counter(self, counted.identity);
                    let turn = self.b.read(counter);
                    let finished = self.b.op(Op::IAdd, (turn, 1));
                    self.b.write(counter, finished);
                    goes_on = self.b.op(Op::ULt, (finished, counted.turns));
                }
                return Ok(if control.skips_killed() { self.unless_killed(goes_on) } else { goes_on });
            }
            Action::Refused(reason) => return Err(refusal(control.opcode.name, reason)),
            Action::CallFetchShader if !matches!(self.b.interface.stage, Stage::Vertex | Stage::Compute) => {
                return Err(self.misplaced(control.opcode.name));
            }
            _ if !graph.meets_condition(node.site, control) => {}
            Action::Alu(_) => return self.alu_clause(control),
            Action::Fetches => self.fetch_clause(control, graph.is_nested(node.site))?,
            Action::Transfer(transfer) => self.transfer(control, transfer)?,
            Action::Primitive { emits, cuts } => self.mark_primitive(control, emits, cuts)?,
            Action::Kill => self.kill(Value::TRUE, control.opcode.name)?,
            _ => {}
        }
        Ok(Value::TRUE)
    }

    /// Kills the pixel where `condition` holds. It goes on as a helper, or where the device has none until the end.
    pub(super) fn kill(&mut self, condition: Value, opcode: &str) -> Result<()> {
        if self.b.interface.stage != Stage::Pixel {
            return Err(self.misplaced(opcode));
        }
        let before = self.b.read(self.killed);
        let killed = if before == Value::FALSE { condition } else { self.b.op(Op::Or, (before, condition)) };
        self.b.write(self.killed, killed);
        if self.target.has(Feature::Demote) {
            self.b.op(Op::Discard, condition);
        }
        Ok(())
    }

    pub(super) fn unless_killed(&mut self, guard: Value) -> Value {
        let killed = self.b.read(self.killed);
        let lives = self.b.op(Op::Not, killed);
        self.b.op(Op::And, (guard, lives))
    }

    pub(super) fn misplaced(&self, what: &str) -> Error {
        Error::unsupported(format_args!("{what} in a {}", self.program.code.name))
    }
}

pub(super) fn refusal(opcode: &str, reason: &str) -> Error {
    Error::unsupported(format_args!("{opcode} ({reason})"))
}
