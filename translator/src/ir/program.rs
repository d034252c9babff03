//! The storage of a program: instructions, blocks and edges.

use smallvec::SmallVec;

use super::op::Slot;
use super::{Arena, Block, Handle, Interface, Kind, Kinds, Op, Type, Value};

/// A shader.
#[derive(Clone, Debug)]
pub struct Program {
    pub interface: Interface,
    pub blocks: Arena<Block, BlockData>,
    /// Each block that [names a join](super::Builder::name_join), and that join.
    pub joins: Vec<[Block; 2]>,
    pub(super) insts: Arena<Value, Inst>,
    /// The operands of instructions that have more than [`NEAR_ARGS`].
    far_args: Vec<Value>,
    /// What its blocks, and the values on its edges, count for against the budget.
    pub(super) overhead: usize,
    /// The kinds of instruction that have been made.
    kinds: Kinds,
}

/// Nearly all instructions have no more operands than this, and hold them themselves.
pub(super) const NEAR_ARGS: usize = 3;

/// Up to that many operands, and then absent ones.
pub type Near = [Value; NEAR_ARGS];

/// An instruction. [`Program::args`] gives its operands.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub(super) arg_count: u8,
    /// No rule simplifies it, with the operands that it has now.
    pub(super) settled: bool,
    /// It only computes a number from numbers. No mask, effect or other lane has a part in it.
    pub is_plain: bool,
    /// Its operands and then absent ones; or, if it has too many, where they start among the far ones.
    pub(super) near_args: Near,
    /// Where it stands. A constant counts as standing in the entry block.
    pub block: Block,
    /// The next instruction in its chain of the builder's hash table.
    pub(super) next: Value,
}

/// What an instruction is, besides its operation and operands.
/// Its fields lie as they do in [`Inst`], so that they are stored as one word.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Form {
    pub ty: Type,
    pub arg_count: u8,
    pub settled: bool,
    pub is_plain: bool,
}

impl Form {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(op: Op, ty: Type, arg_count: usize, settled: bool) -> Self {
        Self { ty, arg_count: arg_count as u8, settled, is_plain: op.signature().is_unmasked && ty != Type::Bool }
    }
}

impl Inst {
    /// Its operands and then absent ones, unless it has too many.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn padded_args(&self) -> Option<Near> {
        (usize::from(self.arg_count) <= NEAR_ARGS).then_some(self.near_args)
    }
}

/// `args` and then absent values, unless they are too many.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn padded(args: &[Value]) -> Option<Near> {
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

    /// Calls `visit` with each value on its edges, and with its condition.
    #[inline]
    pub fn for_each_arg(&self, mut visit: impl FnMut(Value)) {
        self.edges().iter().for_each(|edge| edge.args.iter().copied().for_each(&mut visit));
        self.condition().into_iter().for_each(visit);
    }
}

impl Program {
    /// A program that returns at once, with room for `capacity` instructions and `blocks` blocks.
    pub(super) fn new(interface: Interface, capacity: usize, blocks: usize) -> Self {
        let mut program = Self {
            interface,
            blocks: Arena::with_capacity(blocks),
            joins: Vec::new(),
            insts: Arena::with_capacity(capacity),
            far_args: Vec::new(),
            overhead: 0,
            kinds: Kinds::NONE,
        };
        program.blocks.push(BlockData::default());
        // In the order of `Value::NONE`, `FALSE`, `TRUE` and `ZERO`.
        for (ty, bits) in [(Type::Void, 0), (Type::Bool, 0), (Type::Bool, 1), (Type::I32, 0)] {
            program.create(Op::Const(bits), ty, &[], Block::ENTRY);
        }
        program
    }

    /// Moves the program out, and leaves one that is good for nothing but to be replaced.
    pub fn take(&mut self) -> Self {
        let (interface, blocks, insts) = (Interface::new(self.interface.stage), Arena::default(), Arena::default());
        std::mem::replace(
            self,
            Self { interface, blocks, joins: Vec::new(), insts, far_args: Vec::new(), overhead: 0, kinds: Kinds::NONE },
        )
    }

    /// Adds an instruction at the end of `block`, without folding or numbering it.
    pub fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.create(op, ty, args, block);
        self.blocks[block].insts.push(value);
        value
    }

    /// A 32-bit constant for such an instruction. The next copy of the program merges it with any equal one.
    pub fn new_word(&mut self, word: u32) -> Value {
        if word == 0 { Value::ZERO } else { self.create(Op::Const(word), Type::I32, &[], Block::ENTRY) }
    }

    /// As [`Self::append`], just before `next`.
    pub fn insert_before(&mut self, next: Value, op: Op, ty: Type, args: &[Value]) -> Value {
        let block = self.insts[next].block;
        let value = self.create(op, ty, args, block);
        let insts = &mut self.blocks[block].insts;
        insts.insert(insts.iter().position(|&other| other == next).unwrap_or(insts.len()), value);
        value
    }

    /// Lists an instruction that has been taken out of its block at the end of `block`.
    pub fn relist(&mut self, value: Value, block: Block) {
        self.insts[value].block = block;
        self.blocks[block].insts.push(value);
    }

    /// Makes an instruction, which the caller lists in `block`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn create(&mut self, op: Op, ty: Type, args: &[Value], block: Block) -> Value {
        let near_args = padded(args).unwrap_or_else(|| {
            self.far_args.reserve(if self.far_args.is_empty() { 192 } else { 0 });
            self.far_args.extend_from_slice(args);
            [Value::new(self.far_args.len() - args.len()); NEAR_ARGS]
        });
        self.push(op, Form::new(op, ty, args.len(), false), near_args, block, Value::NONE)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push(&mut self, op: Op, form: Form, near_args: Near, block: Block, next: Value) -> Value {
        let Form { ty, arg_count, settled, is_plain } = form;
        self.kinds.insert(op);
        self.insts.push(Inst { op, ty, arg_count, settled, is_plain, near_args, block, next })
    }

    /// The size of a table with an entry for each value.
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// The size of such a table that is likely to be enough for a program that is still being built.
    pub fn value_capacity(&self) -> usize {
        self.insts.capacity()
    }

    #[inline]
    pub fn inst(&self, value: Value) -> &Inst {
        &self.insts[value]
    }

    /// Every instruction, by the index of its value. A tight loop over a slice need not reload its bounds.
    #[inline]
    pub fn all_insts(&self) -> &[Inst] {
        self.insts.items()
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
        self.kinds.insert(op);
        let inst = &mut self.insts[value];
        (inst.op, inst.settled, inst.is_plain) = (op, false, Form::new(op, inst.ty, 0, false).is_plain);
    }

    /// Changes an instruction to another with the same result, and at most three operands.
    pub fn replace<const N: usize>(&mut self, value: Value, op: Op, args: [Value; N]) {
        const { assert!(N <= NEAR_ARGS) };
        let near_args = std::array::from_fn(|at| args.get(at).copied().unwrap_or(Value::NONE));
        self.replace_op(value, op);
        self.insts[value] = Inst { arg_count: N as u8, near_args, ..self.insts[value] };
    }

    /// Gives an instruction with few operands as many others, and then absent ones.
    #[inline]
    pub fn replace_args(&mut self, value: Value, args: Near) {
        let inst = &mut self.insts[value];
        (inst.near_args, inst.settled) = (args, false);
    }

    /// Replaces the operands of the [plain](Inst::is_plain) instructions that `insts` starts with, and counts those.
    #[inline]
    pub fn replace_plain_args(&mut self, insts: &[Value], new: impl Fn(Value) -> Value) -> usize {
        let all = self.insts.items_mut();
        let replace = |value: &&Value| {
            let inst = &mut all[value.index()];
            let Some([a, b, c]) = inst.padded_args().filter(|_| inst.is_plain) else { return false };
            let args = [new(a), new(b), new(c)];
            if args[0] != a || args[1] != b || args[2] != c {
                (inst.near_args, inst.settled) = (args, false);
            }
            true
        };
        insts.iter().take_while(replace).count()
    }

    /// Takes the instructions that are not wanted out of their blocks, and forgets their kinds. Phis stay.
    #[inline]
    pub fn retain(&mut self, is_wanted: impl Fn(Value) -> bool) {
        self.kinds = const { Kinds::NONE.and(&[Kind::Phi]) };
        let insts = self.insts.items();
        for block in self.blocks.handles() {
            self.blocks[block].insts.retain(|&value| {
                let stays = is_wanted(value);
                if stays {
                    self.kinds.insert(insts[value.index()].op);
                }
                stays
            });
        }
    }

    /// Changes the type of a phi or select to another of the same shape.
    pub fn retype(&mut self, value: Value, ty: Type) {
        self.insts[value].ty = ty;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn args(&self, value: Value) -> &[Value] {
        let Inst { near_args, arg_count, .. } = &self.insts[value];
        let count = usize::from(*arg_count);
        near_args.get(..count).unwrap_or_else(|| &self.far_args[near_args[0].index()..][..count])
    }

    /// Calls `visit` with each operand, and perhaps with absent ones, which takes fewer steps than counting them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn for_each_arg(&self, value: Value, mut visit: impl FnMut(Value)) {
        match self.inst(value).padded_args() {
            Some([a, b, c]) => _ = (visit(a), visit(b), visit(c)),
            None => self.args(value).iter().copied().for_each(visit),
        }
    }

    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let Inst { near_args, arg_count, settled, .. } = &mut self.insts[value];
        *settled = false;
        let (count, start) = (usize::from(*arg_count), near_args[0].index());
        near_args.get_mut(..count).unwrap_or_else(|| &mut self.far_args[start..][..count])
    }

    /// The operands of `value`, if it is an `op`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn matching<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        let inst = &self.insts[value];
        if inst.op != op || usize::from(inst.arg_count) != N {
            return None;
        }
        inst.near_args.first_chunk().or_else(|| self.args(value).first_chunk()).copied()
    }

    /// The operand beside `known`, if `value` is that commutative operation.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn other_operand(&self, value: Value, op: Op, known: Value) -> Option<Value> {
        let [a, b] = self.matching(value, op)?;
        if a == known { Some(b) } else { (b == known).then_some(a) }
    }

    /// Whether any block ends in a branch.
    pub fn has_branches(&self) -> bool {
        self.blocks.iter().any(|(_, block)| block.terminator.condition().is_some())
    }

    /// Whether an edge leads back to an older block, as one of every cycle must.
    pub fn may_loop(&self) -> bool {
        self.blocks.iter().any(|(from, block)| block.terminator.edges().iter().any(|edge| edge.to <= from))
    }

    /// Whether `value` looks at the other pixels of its quad.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn needs_quad(&self, value: Value) -> bool {
        self.op_of(value).needs_quad(self.args(value))
    }

    /// The bits of a constant. A constant vector has these bits in each component.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn constant(&self, value: Value) -> Option<u64> {
        let &Inst { op: Op::Const(low), near_args: [high, ..], .. } = self.inst(value) else { return None };
        // The high word is a constant of its own, or absent.
        let Some(&Inst { op: Op::Const(high), .. }) = self.insts.get(high) else { return Some(low.into()) };
        Some(u64::from(high) << 32 | u64::from(low))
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
            #[cfg_attr(not(debug_assertions), inline(always))]
            move || loop {
                match insts.next() {
                    Some(&value) => return Some(value),
                    None => insts = blocks.next()?.1.insts.iter(),
                }
            },
        )
    }

    /// Those of `insts` that are not [plain](Inst::is_plain), which are all that most analyses care for.
    #[inline]
    pub fn notable<'a>(&'a self, insts: &'a [Value]) -> impl Iterator<Item = Value> + 'a {
        let all = self.insts.items();
        insts.iter().copied().filter(move |value| !all[value.index()].is_plain)
    }

    /// The same for all blocks.
    #[inline]
    pub fn all_notable(&self) -> impl Iterator<Item = Value> {
        self.blocks.items().iter().flat_map(|block| self.notable(&block.insts))
    }

    /// Whether an instruction is of one of these kinds, or was before it was removed. It takes constant time.
    #[inline]
    pub fn may_have<const N: usize>(&self, kinds: [Kind; N]) -> bool {
        kinds.iter().any(|&kind| self.kinds.has(kind))
    }
}
