//! Turns a program whose lanes branch alone into one whose wave runs in lockstep, under a mask of *active* lanes.
//!
//! It follows the structured form of the program. The wave runs both arms of an `if`, each with the lanes that chose
//! it, and goes round a loop until no lane is left in it. So lanes meet again behind each `if` and each loop.

use std::ops::Range;

use smallvec::SmallVec;

use super::reroute::Rerouter;
use crate::Stage;
use crate::error::{Error, Result};
use crate::ir::structure::{END, Exit, Joins, Outline, Statement, Test, structure};
use crate::ir::{
    Block, Cfg, Class, Dominators, Flow, Handle, Interface, Loops, Op, Program, Table, Terminator, Type, Value,
    Variable,
};

/// What an instruction that looks at other lanes weighs. Of the ways out of a loop, the heaviest is the one at which
/// lanes wait for one another.
const MEETING_WEIGHT: u32 = 1 << 12;

pub fn lockstep(old: &Program) -> Result<Program> {
    let cfg = Cfg::new(old);
    let outlines: Vec<Outline> = old.blocks.handles().map(|block| outline(old, block)).collect();
    let structure = structure(&outlines, Block::ENTRY.index() as u32, &Joins::of(old))?;
    let is_reducible = Loops::new(cfg.block_count(), &cfg, &Dominators::new(&cfg)).reducible;
    let nesting = Nesting::new(&structure.statements, old.blocks.len());
    let mut copy = Rerouter::new(old, Interface { flow: Flow::Lockstep, ..old.interface.clone() });
    let mut masker = Masker {
        old,
        outlives: outliving_values(old, &cfg, &nesting, is_reducible),
        has_arrivals: Table::filled(old.blocks.len(), !is_reducible),
        nesting,
        active: copy.b.variable(Type::Bool),
        flags: (0..structure.flags).map(|_| copy.b.variable(Type::Bool)).collect(),
        open: Vec::new(),
        copy,
    };
    let interface = &old.interface;
    let is_full =
        interface.stage == Stage::Compute && interface.workgroup_len().is_multiple_of(interface.wave_size.unwrap_or(1));
    let launched = if is_full { Value::TRUE } else { masker.copy.b.op(Op::LaneExists, []) };
    masker.activate(launched);
    structure.statements.iter().try_for_each(|&statement| masker.statement(statement))?;
    masker.copy.finish()
}

fn outline(program: &Program, block: Block) -> Outline {
    let data = &program.blocks[block];
    let number = |edge: &crate::ir::Edge| edge.to.index() as u32;
    let exit = match &data.terminator {
        Terminator::Jump(edge) => Exit::Jump(number(edge)),
        Terminator::Branch(_, edges) => Exit::Branch(edges.each_ref().map(number)),
        Terminator::Return => Exit::Jump(END),
    };
    let weight = |&value: &Value| match program.op_of(value).class() {
        Class::Wave | Class::Convergent | Class::Barrier => MEETING_WEIGHT,
        _ => 1,
    };
    Outline { exit, weight: data.insts.iter().map(weight).fold(1, u32::saturating_add) }
}

/// The loops of the structured form. They may hold more than the graph's, such as the code before a `break`.
struct Nesting {
    /// For each block, the place of its statement, and its innermost loop.
    places: Table<Block, (usize, usize)>,
    /// The statements of each loop. The first stands for the whole program.
    loops: Vec<Range<usize>>,
}

impl Nesting {
    fn new(statements: &[Statement], blocks: usize) -> Self {
        let mut nesting = Self { places: Table::filled(blocks, (0, 0)), loops: Vec::new() };
        nesting.loops.push(0..statements.len());
        let (mut innermost, mut outer) = (0, Vec::new());
        for (place, statement) in statements.iter().enumerate() {
            match *statement {
                Statement::Block(block) => nesting.places[Block::new(block as usize)] = (place, innermost),
                Statement::Loop { .. } => {
                    outer.push(std::mem::replace(&mut innermost, nesting.loops.len()));
                    nesting.loops.push(place..place);
                }
                Statement::EndLoop => {
                    nesting.loops[innermost].end = place;
                    innermost = outer.pop().unwrap_or(0);
                }
                _ => {}
            }
        }
        nesting
    }

    /// Whether other lanes may run `from` again while one lane is on its way from there to `to`.
    fn may_repeat(&self, from: Block, to: Block) -> bool {
        let ((start, around), (end, _)) = (self.places[from], self.places[to]);
        !(start..self.loops[around].end).contains(&end)
    }
}

/// The values that a lane may use after other lanes have computed them again.
fn outliving_values(program: &Program, cfg: &Cfg, nesting: &Nesting, is_reducible: bool) -> Table<Value, bool> {
    let mut outlives = Table::filled(program.value_count(), false);
    for &block in &cfg.order {
        let mut note = |arg: Value| {
            let home = program.inst(arg).block;
            outlives[arg] |= home != block && (!is_reducible || nesting.may_repeat(home, block));
        };
        let data = &program.blocks[block];
        data.insts.iter().for_each(|&value| program.for_each_arg(value, &mut note));
        data.terminator.for_each_arg(note);
    }
    outlives
}

/// An `if` or a loop that has not been closed yet.
struct Construct {
    kind: ConstructKind,
    /// The lanes that entered it.
    entered: Value,
    /// Whether some of them may not come out at its end.
    loses_lanes: bool,
}

enum ConstructKind {
    /// `others` are the lanes that wait for this arm, and `after` is where the wave goes when it is done.
    Arm {
        others: Value,
        after: Block,
    },
    Loop {
        head: Block,
        broken: Variable,
        continued: Variable,
    },
}

struct Masker<'a> {
    old: &'a Program,
    copy: Rerouter<'a>,
    nesting: Nesting,
    outlives: Table<Value, bool>,
    /// Whether other lanes may have passed values to a block's phis already.
    has_arrivals: Table<Block, bool>,
    active: Variable,
    flags: Vec<Variable>,
    open: Vec<Construct>,
}

impl Masker<'_> {
    fn active(&mut self) -> Value {
        self.copy.b.read(self.active)
    }

    fn activate(&mut self, lanes: Value) {
        self.copy.b.write(self.active, lanes);
    }

    /// Writes a variable in the active lanes, and gives what it then holds.
    fn assign(&mut self, variable: Variable, value: Value) -> Value {
        let (active, old) = (self.active(), self.copy.b.read(variable));
        let merged = self.copy.b.op(Op::Select, [active, value, old]);
        self.copy.b.write(variable, merged);
        merged
    }

    /// Goes on in a new block if any of `lanes` is left, and gives the block for the wave that has none.
    fn skip_without(&mut self, lanes: Value) -> Block {
        let b = &mut self.copy.b;
        let (any, inside, after) = (b.op(Op::Any, lanes), b.new_block(), b.new_block());
        b.branch(any, inside, after);
        b.begin(inside);
        after
    }

    fn go_on_in(&mut self, block: Block) {
        self.copy.b.jump(block);
        self.copy.b.begin(block);
    }

    fn statement(&mut self, statement: Statement) -> Result<()> {
        match statement {
            Statement::Block(block) => self.block(Block::new(block as usize)),
            Statement::Edge { from, slot } => self.edge(Block::new(from as usize), slot.into()),
            Statement::Set(flag, is) => {
                let is = self.copy.b.literal(is);
                self.assign(self.flags[flag as usize], is);
            }
            Statement::If(test, when) => self.open_if(test, when),
            Statement::Loop { .. } => self.open_loop(),
            Statement::Else | Statement::EndIf | Statement::EndLoop => {
                let construct = self.open.pop().ok_or_else(|| Error::internal("a construct is closed twice"))?;
                self.close(construct, statement == Statement::Else);
            }
            Statement::Break | Statement::Continue | Statement::Return => self.leave(statement),
        }
        self.copy.b.check_budget()
    }

    fn block(&mut self, block: Block) {
        let old = self.old;
        for &value in old.blocks[block].phis.iter().chain(&old.blocks[block].insts) {
            let mut new = self.instruction(value);
            if self.outlives[value] {
                let kept = self.copy.b.variable(old.ty(value));
                new = self.assign(kept, new);
            }
            self.copy.define(value, new);
        }
    }

    fn instruction(&mut self, value: Value) -> Value {
        let (op, active) = (self.old.op_of(value), self.active());
        let mut args: SmallVec<[Value; 10]> = self.old.args(value).iter().map(|&arg| self.copy.read(arg)).collect();
        match op {
            Op::Phi => {
                let incoming = self.copy.incoming(value);
                return self.copy.b.read(incoming);
            }
            Op::Barrier if active != Value::TRUE => {
                let after = self.skip_without(active);
                self.copy.b.op(op, []);
                self.go_on_in(after);
                return Value::NONE;
            }
            Op::ReadLane => args[1] = self.copy.b.op(Op::ReadFirst, [args[1], active]),
            Op::ReadFirst => args[1] = self.copy.b.op(Op::And, [active, args[1]]),
            _ if op.is_guarded() || matches!(op, Op::Any | Op::Ballot(_) | Op::QuadAny) => {
                args[0] = self.copy.b.op(Op::And, [active, args[0]]);
            }
            _ => {}
        }
        self.copy.b.emit(op, self.old.ty(value), &args)
    }

    fn edge(&mut self, from: Block, slot: usize) {
        let edge = &self.old.blocks[from].terminator.edges()[slot];
        // The first lanes to arrive need not spare the others, unless an earlier turn of a loop has sent some.
        let may_repeat = self.nesting.may_repeat(from, edge.to);
        let is_masked = std::mem::replace(&mut self.has_arrivals[edge.to], true) || may_repeat;
        for (&phi, &arg) in self.old.blocks[edge.to].phis.iter().zip(&edge.args) {
            let (incoming, value) = (self.copy.incoming(phi), self.copy.read(arg));
            if is_masked {
                self.assign(incoming, value);
            } else {
                self.copy.b.write(incoming, value);
            }
        }
    }

    fn open_if(&mut self, test: Test, when: bool) {
        let holds = match test {
            Test::Flag(flag) => self.copy.b.read(self.flags[flag as usize]),
            Test::Branch(block) => {
                let condition = self.old.blocks[Block::new(block as usize)].terminator.condition();
                self.copy.read(condition.unwrap_or(Value::TRUE))
            }
        };
        let (entered, fails) = (self.active(), self.copy.b.op(Op::Not, holds));
        let [chosen, others] = if when { [holds, fails] } else { [fails, holds] };
        let [chosen, others] = [chosen, others].map(|side| self.copy.b.op(Op::And, [entered, side]));
        self.open_arm(chosen, others, entered, false);
    }

    fn open_arm(&mut self, lanes: Value, others: Value, entered: Value, loses_lanes: bool) {
        self.activate(lanes);
        let after = self.skip_without(lanes);
        self.open.push(Construct { kind: ConstructKind::Arm { others, after }, entered, loses_lanes });
    }

    fn open_loop(&mut self) {
        let (entered, b) = (self.active(), &mut self.copy.b);
        let (head, broken, continued) = (b.new_block(), b.variable(Type::Bool), b.variable(Type::Bool));
        b.write(broken, Value::FALSE);
        b.jump(head);
        b.begin_open(head);
        b.write(continued, Value::FALSE);
        let kind = ConstructKind::Loop { head, broken, continued };
        self.open.push(Construct { kind, entered, loses_lanes: false });
    }

    fn close(&mut self, Construct { kind, entered, loses_lanes }: Construct, has_else: bool) {
        let remaining = match kind {
            ConstructKind::Arm { others, after } => {
                self.go_on_in(after);
                let done = self.active();
                if has_else {
                    return self.open_arm(others, done, entered, loses_lanes);
                }
                self.copy.b.op(Op::Or, [others, done])
            }
            ConstructKind::Loop { head, broken, continued } => {
                let (fallen, continued) = (self.active(), self.copy.b.read(continued));
                let again = self.copy.b.op(Op::Or, [fallen, continued]);
                self.activate(again);
                let b = &mut self.copy.b;
                let (any, after) = (b.op(Op::Any, again), b.new_block());
                b.branch(any, head, after);
                b.begin(after);
                b.read(broken)
            }
        };
        self.activate(if loses_lanes { remaining } else { entered });
    }

    fn leave(&mut self, jump: Statement) {
        let lanes = self.active();
        self.activate(Value::FALSE);
        for open in self.open.iter_mut().rev() {
            if let (ConstructKind::Loop { broken, continued, .. }, false) = (&open.kind, jump == Statement::Return) {
                let (b, gone) = (&mut self.copy.b, if jump == Statement::Break { *broken } else { *continued });
                let earlier = b.read(gone);
                let all = b.op(Op::Or, [earlier, lanes]);
                return b.write(gone, all);
            }
            open.loses_lanes = true;
        }
    }
}
