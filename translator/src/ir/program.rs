//! The storage of a program: instructions, blocks and edges.

use smallvec::SmallVec;

use super::op::Slot;
use super::{Arena, Block, Handle, Interface, Op, Type, Value};

/// A shader.
#[derive(Clone, Debug)]
pub struct Program {
    pub interface: Interface,
    pub blocks: Arena<Block, BlockData>,
    pub(super) insts: Arena<Value, Inst>,
    /// The operands of instructions that have more than [`NEAR_ARGS`].
    far_args: Vec<Value>,
}

/// Nearly all instructions have no more operands than this, and hold them themselves.
pub(super) const NEAR_ARGS: usize = 3;

/// An instruction. [`Program::args`] gives its operands.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub(super) arg_count: u8,
    /// No rule simplifies it, with the operands that it has now.
    pub(super) settled: bool,
    /// Its operands and then absent ones; or, if it has too many, where they start among the far ones.
    pub(super) near_args: [Value; NEAR_ARGS],
    /// Where it stands. A constant counts as standing in the entry block.
    pub block: Block,
    /// While it is built, the instructions whose newest operand it is form a list: this is the first.
    pub(super) first_user: Value,
    /// The next in the list that this one is in.
    pub(super) next_user: Value,
}

impl Inst {
    #[inline(always)]
    pub(super) fn new(op: Op, ty: Type, arg_count: usize, near_args: [Value; NEAR_ARGS], block: Block) -> Self {
        let (first_user, next_user) = (Value::NONE, Value::NONE);
        Self { op, ty, arg_count: arg_count as u8, settled: false, near_args, block, first_user, next_user }
    }

    /// Its operands and then absent ones, unless it has too many.
    #[inline(always)]
    pub fn padded_args(&self) -> Option<[Value; NEAR_ARGS]> {
        (usize::from(self.arg_count) <= NEAR_ARGS).then_some(self.near_args)
    }
}

/// `args` and then absent values, unless they are too many.
#[inline(always)]
pub(super) fn padded(args: &[Value]) -> Option<[Value; NEAR_ARGS]> {
    match *args {
        [a, b] => Some([a, b, Value::NONE]),
        [a] => Some([a, Value::NONE, Value::NONE]),
        [a, b, c] => Some([a, b, c]),
        [] => Some([Value::NONE; NEAR_ARGS]),
        _ => None,
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub phis: Vec<Value>,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the condition is true, else the second.
    Branch(Value, [Edge; 2]),
    #[default]
    Return,
}

/// A way into a block, with a value for each of that block's phis.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub to: Block,
    pub args: EdgeArgs,
}

pub type EdgeArgs = SmallVec<[Value; 8]>;

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Self { to, args: SmallVec::new() }
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return => &mut [],
        }
    }

    pub fn condition(&self) -> Option<Value> {
        match self {
            Self::Branch(condition, _) => Some(*condition),
            _ => None,
        }
    }
}

impl Program {
    /// A program that returns at once, with room for `capacity` instructions.
    pub(super) fn new(interface: Interface, capacity: usize) -> Self {
        let mut program = Self {
            interface,
            blocks: Arena::default(),
            insts: Arena::with_capacity(capacity),
            far_args: Vec::with_capacity(capacity / 4),
        };
        program.blocks.push(BlockData::default());
        // In the order of `Value::NONE`, `FALSE`, `TRUE` and `ZERO`.
        for (ty, bits) in [(Type::Void, 0), (Type::Bool, 0), (Type::Bool, 1), (Type::I32, 0)] {
            program.create(Op::Const(bits, 0), ty, &[], Block::ENTRY);
        }
        program
    }

    /// Makes an instruction, which the caller lists in `block`.
    #[inline]
    pub(super) fn create(&mut self, op: Op, ty: Type, args: &[Value], block: Block) -> Value {
        let near_args = padded(args).unwrap_or_else(|| {
            self.far_args.extend_from_slice(args);
            [Value::new(self.far_args.len() - args.len()); NEAR_ARGS]
        });
        self.insts.push(Inst::new(op, ty, args.len(), near_args, block))
    }

    /// The size of a table with an entry for each value.
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    #[inline]
    pub fn inst(&self, value: Value) -> &Inst {
        &self.insts[value]
    }

    #[inline]
    pub fn op_of(&self, value: Value) -> Op {
        self.insts[value].op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.insts[value].ty
    }

    /// Changes an instruction's operation to another with the same operands and result.
    pub fn replace_op(&mut self, value: Value, op: Op) {
        (self.insts[value].op, self.insts[value].settled) = (op, false);
    }

    /// Changes the type of a phi or select to another of the same shape.
    pub fn retype(&mut self, value: Value, ty: Type) {
        self.insts[value].ty = ty;
    }

    #[inline(always)]
    pub fn args(&self, value: Value) -> &[Value] {
        let Inst { near_args, arg_count, .. } = &self.insts[value];
        let count = usize::from(*arg_count);
        near_args.get(..count).unwrap_or_else(|| &self.far_args[near_args[0].index()..][..count])
    }

    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let Inst { near_args, arg_count, settled, .. } = &mut self.insts[value];
        *settled = false;
        let (count, start) = (usize::from(*arg_count), near_args[0].index());
        near_args.get_mut(..count).unwrap_or_else(|| &mut self.far_args[start..][..count])
    }

    /// The operands of `value`, if it is an `op`.
    #[inline(always)]
    pub fn matching<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        if self.insts[value].op == op { self.args(value).try_into().ok() } else { None }
    }

    /// Whether any block ends in a branch.
    pub fn has_branches(&self) -> bool {
        self.blocks.iter().any(|(_, block)| block.terminator.condition().is_some())
    }

    /// Whether `value` looks at the other pixels of its quad.
    #[inline]
    pub fn needs_quad(&self, value: Value) -> bool {
        match self.op_of(value) {
            Op::Sample(..) => self.args(value)[6..8] == [Value::NONE; 2],
            Op::QueryLod(..) | Op::Ddx(_) | Op::Ddy(_) | Op::QuadSwizzle(_) | Op::QuadAny => true,
            _ => false,
        }
    }

    /// The bits of a constant. A constant vector has these bits in each component.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.op_of(value) {
            Op::Const(low, high) => Some(u64::from(high) << 32 | u64::from(low)),
            _ => None,
        }
    }

    /// The type as which `value` reads its operand at `position`.
    pub fn operand_type(&self, value: Value, position: usize) -> Type {
        let inst = self.inst(value);
        let given = self.ty(self.args(value)[position]);
        match (inst.op.signature().operands[position], inst.op) {
            (Slot::Fixed(ty), _) => ty,
            (Slot::Int | Slot::Ints, _) => given.as_int(),
            (Slot::Float | Slot::Floats, _) => given.as_float(),
            (Slot::Same, _) => inst.ty,
            (Slot::Any, Op::Vector) => inst.ty.scalar(),
            (Slot::Any, Op::ImageStore(image)) => self.interface.images[image].texel.ty(),
            (Slot::Any, Op::Output(io, _)) => self.interface.io_type(io),
            (Slot::Any, _) => given,
        }
    }

    /// Every instruction that stands in a block, phis aside.
    #[inline]
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        let (mut blocks, mut insts) = (self.blocks.iter(), [].iter());
        std::iter::from_fn(
            #[inline(always)]
            move || loop {
                match insts.next() {
                    Some(&value) => return Some(value),
                    None => insts = blocks.next()?.1.insts.iter(),
                }
            },
        )
    }

    /// Whether an instruction has such an operation, or had before it was removed. It is a quick way to skip a pass.
    #[inline]
    pub fn may_have(&self, is_wanted: impl Fn(Op) -> bool) -> bool {
        self.insts.iter().any(|(_, inst)| is_wanted(inst.op))
    }
}
