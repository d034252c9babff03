//! The storage of a program: instructions, blocks and edges.

use smallvec::SmallVec;

use super::op::Slot;
use super::{Arena, Block, Interface, Op, Type, Value};

/// A shader.
#[derive(Clone, Debug)]
pub struct Program {
    pub interface: Interface,
    pub blocks: Arena<Block, BlockData>,
    pub(super) insts: Arena<Value, Inst>,
    operands: Vec<Value>,
}

/// An instruction. [`Program::args`] gives its operands.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    arg_count: u8,
    first_arg: u32,
    /// Where it stands. A constant counts as standing in the entry block.
    pub block: Block,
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
    pub args: SmallVec<[Value; 4]>,
}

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
            operands: Vec::with_capacity(capacity * 2),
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
        let first_arg = self.operands.len() as u32;
        self.operands.extend(args.iter().copied());
        self.insts.push(Inst { op, ty, arg_count: args.len() as u8, first_arg, block })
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
        self.insts[value].op = op;
    }

    /// Changes the type of a phi or select to another of the same shape.
    pub fn retype(&mut self, value: Value, ty: Type) {
        self.insts[value].ty = ty;
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self.insts[value];
        &self.operands[inst.first_arg as usize..][..inst.arg_count.into()]
    }

    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &self.insts[value];
        &mut self.operands[inst.first_arg as usize..][..inst.arg_count.into()]
    }

    /// The operands of `value`, if it is an `op`.
    #[inline]
    pub fn matching<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        if self.op_of(value) == op { self.args(value).try_into().ok() } else { None }
    }

    /// Whether `value` looks at the other pixels of its quad.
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
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|(_, block)| block.insts.iter().copied())
    }
}
