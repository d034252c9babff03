//! Flattens `if`, `loop`, `switch` and calls into blocks, in one pass with a stack of open constructs.
//!
//! Code that nothing reaches adds no edges, so it adds no phis either.

use super::Lifter;
use crate::error::{Error, Result};
use crate::front::d3d::arithmetic::is_nonzero;
use crate::front::d3d::dxbc::decode::{Instruction, Tokens};
use crate::front::d3d::dxbc::outline::undeclared;
use crate::front::d3d::dxbc::syntax::Opcode;
use crate::front::d3d::misplaced;
use crate::ir::{Block, Handle, Op, SsaBuilder, Value};

/// Direct3D allows 64 constructs in each of 32 calls; no compiler comes near this.
const MAX_NESTING: usize = 256;

#[derive(Clone, Copy)]
enum Construct {
    /// The main program, a phase or a subroutine, and where its caller goes on. It needs an `end` block
    /// only if there are several ways out.
    Function {
        start: usize,
        end: Option<Block>,
        resume: usize,
    },
    /// `otherwise` is the `else` arm, until it begins.
    If {
        otherwise: Option<Block>,
        end: Block,
    },
    Loop {
        head: Block,
        end: Block,
    },
    /// `unmatched` is reached when no case so far has matched.
    Switch {
        selector: Value,
        unmatched: Block,
        default: Option<Block>,
        end: Block,
    },
}

#[derive(Default)]
pub struct Flow {
    open: Vec<Construct>,
    /// For each block, whether a live edge leads to it.
    reached: Vec<bool>,
    dead: bool,
}

impl Flow {
    pub fn in_function(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether anything reaches the code that is being written.
    pub fn is_live(&self) -> bool {
        !self.dead
    }

    fn reach(&mut self, block: Block) {
        self.reached.resize(self.reached.len().max(block.index() + 1), false);
        self.reached[block.index()] = true;
    }

    fn is_reached(&self, block: Block) -> bool {
        self.reached.get(block.index()) == Some(&true)
    }

    fn push(&mut self, construct: Construct) -> Result<()> {
        if self.open.len() == MAX_NESTING {
            return Err(Error::too_large("constructs and calls inside one another", MAX_NESTING));
        }
        self.open.push(construct);
        Ok(())
    }

    /// Where `break`, `continue` or `ret` leads.
    fn target(&mut self, b: &mut SsaBuilder, opcode: Opcode) -> Result<Block> {
        use Opcode::*;
        for construct in self.open.iter_mut().rev() {
            match (opcode, construct) {
                (Break | Breakc, Construct::Loop { end, .. } | Construct::Switch { end, .. }) => return Ok(*end),
                (Continue | Continuec, Construct::Loop { head, .. }) => return Ok(*head),
                (Ret | Retc, Construct::Function { end, .. }) => return Ok(*end.get_or_insert_with(|| b.new_block())),
                (_, Construct::Function { .. }) => break,
                _ => {}
            }
        }
        Err(unmatched())
    }
}

fn unmatched() -> Error {
    Error::invalid("it is not inside the construct that it belongs to")
}

impl Lifter<'_> {
    fn jump(&mut self, to: Block) {
        if !std::mem::replace(&mut self.flow.dead, true) {
            self.b.jump(to);
            self.flow.reach(to);
        }
    }

    fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        match condition {
            Value::TRUE => self.jump(if_true),
            Value::FALSE => self.jump(if_false),
            _ if std::mem::replace(&mut self.flow.dead, true) => {}
            _ => {
                self.b.branch(condition, if_true, if_false);
                self.flow.reach(if_true);
                self.flow.reach(if_false);
            }
        }
    }

    fn begin(&mut self, block: Block) {
        self.b.begin(block);
        self.flow.dead = !self.flow.is_reached(block);
    }

    /// Goes to `to` if an instruction's test passes, and otherwise on in a new block.
    fn leave_if(&mut self, inst: &Instruction<'_>, passes: bool, to: Block) -> Result<()> {
        let value = self.integer(&inst.operands[0])?;
        let (nonzero, stay) = (is_nonzero(&mut self.b, value), self.b.new_block());
        if inst.flag(18) == passes {
            self.branch(nonzero, to, stay)
        } else {
            self.branch(nonzero, stay, to)
        }
        self.begin(stay);
        Ok(())
    }

    /// Goes on at `start`, until a return leads to `end`.
    pub(super) fn enter_function(&mut self, start: usize, end: Option<Block>) -> Result<()> {
        if self.flow.open.iter().any(|open| matches!(*open, Construct::Function { start: own, .. } if own == start)) {
            return Err(Error::invalid("a subroutine calls itself"));
        }
        let resume = std::mem::replace(&mut self.next, start);
        self.flow.push(Construct::Function { start, end, resume })?;
        // The main program's entry block is the IR's own.
        if start != Tokens::START {
            let entry = self.b.new_block();
            self.jump(entry);
            self.begin(entry);
        }
        Ok(())
    }

    pub(super) fn leave_function(&mut self) -> Result<()> {
        let Some(Construct::Function { end, resume, .. }) = self.flow.open.pop() else {
            return Err(Error::invalid("an if, loop or switch is not closed"));
        };
        self.next = resume;
        if let Some(end) = end {
            self.jump(end);
            self.begin(end);
        }
        Ok(())
    }

    pub(super) fn control(&mut self, inst: &Instruction<'_>) -> Result<()> {
        use Opcode::*;
        match inst.opcode {
            If => {
                let (otherwise, end) = (self.b.new_block(), self.b.new_block());
                self.leave_if(inst, false, otherwise)?;
                self.flow.push(Construct::If { otherwise: Some(otherwise), end })?;
            }
            Else => {
                let Some(Construct::If { otherwise: Some(otherwise), end }) = self.flow.open.pop() else {
                    return Err(unmatched());
                };
                self.jump(end);
                self.begin(otherwise);
                self.flow.push(Construct::If { otherwise: None, end })?;
            }
            Endif => {
                let Some(Construct::If { otherwise, end }) = self.flow.open.pop() else { return Err(unmatched()) };
                let end = otherwise.unwrap_or(end);
                self.jump(end);
                self.begin(end);
            }
            Loop => {
                let (head, end) = (self.b.new_block(), self.b.new_block());
                self.jump(head);
                self.begin(head);
                self.b.begin_open(head);
                self.flow.push(Construct::Loop { head, end })?;
            }
            Endloop => {
                let Some(Construct::Loop { head, end }) = self.flow.open.pop() else { return Err(unmatched()) };
                self.jump(head);
                self.begin(end);
            }
            Switch => {
                let (selector, unmatched, end) =
                    (self.integer(&inst.operands[0])?, self.b.new_block(), self.b.new_block());
                self.jump(unmatched);
                self.flow.push(Construct::Switch { selector, unmatched, default: None, end })?;
            }
            Case | Default => self.case(inst)?,
            Endswitch => {
                let Some(Construct::Switch { unmatched, default, end, .. }) = self.flow.open.pop() else {
                    return Err(unmatched());
                };
                self.jump(end);
                self.begin(unmatched);
                self.jump(default.unwrap_or(end));
                self.begin(end);
            }
            Ret if matches!(self.flow.open.last(), Some(Construct::Function { .. })) => self.leave_function()?,
            Break | Continue | Ret => {
                let target = self.flow.target(&mut self.b, inst.opcode)?;
                self.jump(target);
            }
            Breakc | Continuec | Retc => {
                let target = self.flow.target(&mut self.b, inst.opcode)?;
                self.leave_if(inst, true, target)?;
            }
            Call | Callc => {
                let label = &inst.operands[inst.operands.len() - 1];
                let start = *self.outline.labels.get(&label.offset(0)).ok_or_else(|| undeclared(label))?;
                let end = (inst.opcode == Callc).then(|| self.b.new_block());
                if let Some(end) = end {
                    self.leave_if(inst, false, end)?;
                }
                self.enter_function(start, end)?;
            }
            _ => return Err(misplaced()),
        }
        Ok(())
    }

    /// Takes all the labels that stand together, from `first` on, and begins their code.
    fn case(&mut self, first: &Instruction<'_>) -> Result<()> {
        let Some(Construct::Switch { selector, unmatched: test, mut default, end }) = self.flow.open.pop() else {
            return Err(unmatched());
        };
        let (code, unmatched) = (self.b.new_block(), self.b.new_block());
        // The case above may fall through.
        self.jump(code);
        self.begin(test);
        let may_match = self.flow.is_live();

        let mut matches = self.label_matches(first, selector)?;
        let is_label = |opcode| matches!(opcode, Opcode::Case | Opcode::Default);
        while let Some(label) = self.tokens.at(self.next)?.filter(|encoded| is_label(encoded.info.opcode)) {
            (self.next, self.lifted) = (label.end(), self.lifted + 1);
            let also = self.label_matches(&label.decode(&mut Vec::new())?, selector)?;
            matches = matches.zip(also).map(|either| self.b.op(Op::Or, either));
        }
        self.branch(matches.unwrap_or(Value::FALSE), code, unmatched);
        self.begin(code);
        if matches.is_none() {
            // The edge for "nothing matched" comes after the last case.
            default = Some(code);
            self.b.begin_open(code);
            self.flow.dead &= !may_match;
        }
        self.flow.push(Construct::Switch { selector, unmatched, default, end })
    }

    /// `None` for `default`, which makes the cases beside it needless.
    fn label_matches(&mut self, label: &Instruction<'_>, selector: Value) -> Result<Option<Value>> {
        let value = label.operands.first().map(|operand| self.integer(operand)).transpose()?;
        Ok(value.map(|value| self.b.op(Op::IEq, (selector, value))))
    }
}
