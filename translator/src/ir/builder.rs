//! Appends instructions to a program, folding and numbering them on the way.
//!
//! `b.op(Op::IAdd, (x, 4))` takes its operands as a tuple of values and literals. What comes back
//! may be a constant, or an earlier instruction that computes the same.
//!
//! Inlining is forced only without debug assertions. Unoptimised, each call would hold a copy of the whole builder.

use std::ops::{Deref, Range};

use super::budget::BLOCK_COST;
use super::numbering::Numbering;
use super::op::Slot;
use super::program::{Form, Near, padded};
use super::{
    Block, BlockData, Builtin, Class, Denormals, Edge, Handle, Interface, Io, Op, Program, Table, Terminator, Type,
    Value,
};

/// A program under construction. It derefs to what has been built so far, but for the current block's list.
pub struct Builder {
    pub(super) program: Program,
    pub(super) block: Block,
    /// The instructions of that block.
    pub(super) open: Vec<Value>,
    pub(super) numbering: Numbering,
    pub(super) scopes: Table<Block, Scope>,
}

/// What is known of a block's place in the dominator tree, in preorder numbers.
#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    pub position: u32,
    pub dominated: Range<u32>,
}

/// A value, or a literal that stands for a constant.
pub trait Operand: Copy {
    fn value(self, builder: &mut Builder) -> Value;
}

impl Operand for Value {
    #[inline]
    fn value(self, _: &mut Builder) -> Value {
        self
    }
}

impl Operand for Option<Value> {
    fn value(self, _: &mut Builder) -> Value {
        self.unwrap_or(Value::NONE)
    }
}

macro_rules! literals {
    ($($literal:ty => $ty:ident, $bits:expr;)*) => {$(
        impl Operand for $literal {
            #[inline]
            fn value(self, builder: &mut Builder) -> Value {
                builder.bits(Type::$ty, $bits(self).into())
            }
        }
    )*};
}

// A bare `1.0` is an `f64`, so write `1.0f32`. A bare integer is an `i32`.
literals! {
    bool => Bool, u64::from;
    u32 => I32, u64::from;
    i32 => I32, i32::cast_unsigned;
    f32 => I32, f32::to_bits;
    u64 => I64, u64::from;
    f64 => I64, f64::to_bits;
}

/// The operands of one instruction: a tuple or an array of [`Operand`]s, or a single one.
pub trait Operands<const N: usize> {
    fn values(self, builder: &mut Builder) -> [Value; N];
}

impl<A: Operand> Operands<1> for A {
    #[inline]
    fn values(self, builder: &mut Builder) -> [Value; 1] {
        [self.value(builder)]
    }
}

impl<const N: usize> Operands<N> for [Value; N] {
    #[inline]
    fn values(self, _: &mut Builder) -> [Value; N] {
        self
    }
}

macro_rules! tuples {
    ($($count:literal: $($name:ident $field:tt),*;)*) => {$(
        impl<$($name: Operand),*> Operands<$count> for ($($name,)*) {
            #[inline]
            fn values(self, builder: &mut Builder) -> [Value; $count] {
                [$(self.$field.value(builder)),*]
            }
        }
    )*};
}

tuples! {
    2: A 0, B 1;
    3: A 0, B 1, C 2;
    4: A 0, B 1, C 2, D 3;
    5: A 0, B 1, C 2, D 3, E 4;
    6: A 0, B 1, C 2, D 3, E 4, F 5;
}

impl Deref for Builder {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

impl Builder {
    /// Starts a program in its entry block, with room for about `capacity` instructions.
    pub fn new(interface: Interface, capacity: usize) -> Self {
        Self::with_blocks(interface, capacity, 8)
    }

    pub(super) fn with_blocks(interface: Interface, capacity: usize, blocks: usize) -> Self {
        let mut scopes = Table::with_capacity(blocks);
        scopes.push(Scope { position: 0, dominated: 0..u32::MAX });
        let program = Program::new(interface, capacity, blocks);
        Self { program, block: Block::ENTRY, open: Vec::new(), numbering: Numbering::new(capacity), scopes }
    }

    /// Goes on with a finished program, in its entry block. Nothing that it holds is found by numbering.
    pub fn resume(mut program: Program) -> Self {
        let open = std::mem::take(&mut program.blocks[Block::ENTRY].insts);
        let scopes = Table::filled(program.blocks.len(), Scope::default());
        Self { program, block: Block::ENTRY, open, numbering: Numbering::new(0), scopes }
    }

    pub fn finish(mut self) -> Program {
        self.program.blocks[self.block].insts = self.open;
        self.program
    }

    pub fn interface_mut(&mut self) -> &mut Interface {
        &mut self.program.interface
    }

    /// The block that instructions go to.
    pub fn block(&self) -> Block {
        self.block
    }

    /// A new block, which returns until it is terminated otherwise.
    pub fn new_block(&mut self) -> Block {
        self.scopes.push(Scope::default());
        self.program.overhead += BLOCK_COST;
        self.program.blocks.push(BlockData::default())
    }

    #[inline]
    pub fn switch_to(&mut self, block: Block) {
        if block == self.block {
            return;
        }
        std::mem::swap(&mut self.open, &mut self.program.blocks[self.block].insts);
        std::mem::swap(&mut self.open, &mut self.program.blocks[block].insts);
        self.block = block;
    }

    /// Makes room for `count` more blocks.
    pub fn reserve_blocks(&mut self, count: usize) {
        self.scopes.reserve(count);
        self.program.blocks.reserve(count);
    }

    /// Makes room for `count` more instructions in the current block.
    pub fn reserve(&mut self, count: usize) {
        self.open.reserve(count);
    }

    /// Adds a phi to `block`. Each edge into the block must get a value for it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn phi(&mut self, block: Block, ty: Type) -> Value {
        let phi = self.program.create(Op::Phi, ty, &[], block);
        let phis = &mut self.program.blocks[block].phis;
        phis.reserve(if phis.capacity() == 0 { 16 } else { 0 });
        phis.push(phi);
        phi
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        terminator.edges().iter().for_each(|edge| self.charge_edge(edge.args.len()));
        self.program.blocks[self.block].terminator = terminator;
    }

    /// Says that the lanes which run the current block together wait for one another at `join`, a later block.
    ///
    /// It matters where lanes [branch alone](super::Flow::PerLane) out of a loop: a loop that they enter on the way
    /// ends before the join, and what they do between leaving it and the join is part of their last turn. Lanes that
    /// never reach the join are not waited for. With no join named, lanes meet behind each `if` and each loop.
    pub fn name_join(&mut self, join: Block) {
        self.program.joins.push([self.block, join]);
    }

    /// Counts values that were put on an edge against the budget.
    #[inline]
    pub fn charge_edge(&mut self, values: usize) {
        self.program.overhead += values;
    }

    pub fn edge_mut(&mut self, from: Block, slot: usize) -> &mut Edge {
        &mut self.program.blocks[from].terminator.edges_mut()[slot]
    }

    /// The constant for a literal.
    #[inline]
    pub fn literal(&mut self, literal: impl Operand) -> Value {
        literal.value(self)
    }

    /// The constant with these bits, in each component.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        match (ty.as_int(), bits) {
            (Type::Void, _) => Value::NONE,
            (Type::Bool, 0) => Value::FALSE,
            (Type::Bool, _) => Value::TRUE,
            (Type::I32, _) => self.word(bits as u32),
            (ty, _) => self.wide_constant(ty, bits),
        }
    }

    /// The constant `value` with the width of `like`.
    pub fn float_like(&mut self, like: Value, value: f64) -> Value {
        if self.ty(like).is_64_bit() { self.literal(value) } else { self.literal(value as f32) }
    }

    /// An instruction whose type follows from its operation and operands.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn op<const N: usize>(&mut self, op: Op, operands: impl Operands<N>) -> Value {
        let args = operands.values(self);
        let ty = self.result_type(op, &args);
        self.emit(op, ty, &args)
    }

    /// An instruction whose result is declared as `Any`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn typed<const N: usize>(&mut self, op: Op, ty: Type, operands: impl Operands<N>) -> Value {
        let args = operands.values(self);
        self.emit(op, ty, &args)
    }

    /// As [`Self::typed`], without folding it or looking for an equal one. Every copy of the program does both, so a
    /// front end may leave that out for what no analysis looks into, such as float arithmetic.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fresh(&mut self, op: Op, ty: Type, [a, b]: [Value; 2]) -> Value {
        self.list(op, Form::new(op, ty, 2, false), [a, b, Value::NONE], Value::NONE)
    }

    /// A vector of one to four `I32` or `F32` components. One component is a scalar.
    pub fn vector(&mut self, scalar: Type, components: &[Value]) -> Value {
        if let [only] = components {
            return *only;
        }
        let args: [Value; 4] = std::array::from_fn(|position| components.get(position).copied().unwrap_or(Value::NONE));
        self.emit(Op::Vector, scalar.vector(components.len()), &args)
    }

    /// A component of a vector. A scalar is its own only component.
    pub fn extract(&mut self, vector: Value, component: usize) -> Value {
        let ty = self.ty(vector);
        if ty.components() == 1 { vector } else { self.emit(Op::Extract(component as u8), ty.scalar(), &[vector]) }
    }

    /// A component of a built-in input that is not one of an array of vertices.
    pub fn builtin(&mut self, builtin: Builtin, component: u8) -> Value {
        self.emit(Op::Input(Io::Builtin(builtin), component), builtin.ty(), &[Value::NONE])
    }

    /// The type that [`Self::op`] gives its result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn result_type(&self, op: Op, args: &[Value]) -> Type {
        let signature = op.signature();
        let model = || self.ty(args[usize::from(signature.model)]);
        match signature.result {
            Slot::Fixed(ty) => ty,
            Slot::Int => model().as_int(),
            Slot::Float => model().as_float(),
            // Constants are integers, so the other arm knows better.
            Slot::Same if op == Op::Select && self.constant(args[1]).is_some() => self.ty(args[2]),
            Slot::Same => model(),
            // The verifier names the instruction that needed `typed`.
            Slot::Ints | Slot::Floats | Slot::Any => Type::Void,
        }
    }

    /// Any instruction.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit_marked(op, ty, args, false)
    }

    /// An instruction that no rule simplifies, so that [`rebuild_where`](super::rebuild_where) need only copy it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn emit_settled(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit_marked(op, ty, args, true)
    }

    /// Most callers name the operation, so that little of this is left once it is inlined.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn emit_marked(&mut self, op: Op, ty: Type, args: &[Value], settled: bool) -> Value {
        let Some([first, second, third]) = padded(args) else { return self.emit_far(op, ty, args) };
        let (form, args) = (Form::new(op, ty, args.len(), settled), [first, second, third]);
        match self.shortcut(op, args) {
            Some(known) => known,
            None if is_numbered(op) => self.numbered(op, form, args),
            None => self.unnumbered(op, form, args),
        }
    }

    /// The operand or constant that an instruction plainly gives.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn shortcut(&self, op: Op, [first, second, third]: Near) -> Option<Value> {
        Some(match op {
            Op::Select if first == Value::TRUE || second == third => second,
            Op::Select if first == Value::FALSE => third,
            Op::And if first == Value::TRUE => second,
            Op::And if second == Value::TRUE => first,
            Op::And if first == Value::FALSE || second == Value::FALSE => Value::FALSE,
            Op::Extract(at) if self.op_of(first) == Op::Vector => self.args(first)[usize::from(at)],
            _ => return None,
        })
    }

    pub(super) fn unnumbered(&mut self, op: Op, form: Form, args: Near) -> Value {
        if args[0] == Value::FALSE && op.is_guarded() {
            return self.bits(form.ty, 0);
        }
        self.list(op, form, args, Value::NONE)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn list(&mut self, op: Op, form: Form, args: Near, next: Value) -> Value {
        self.open.push(Value::new(self.program.value_count()));
        self.program.push(op, form, args, self.block, next)
    }

    pub(super) fn emit_far(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        match self.fold(op, ty, args) {
            Some(known) => known,
            None if is_numbered(op) => self.hashed(op, ty, args),
            None => self.append(op, ty, args),
        }
    }

    /// The result, if constants decide it.
    #[inline(never)]
    pub(super) fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Extract(_), &[vector]) => return self.constant(vector).map(|bits| self.bits(ty, bits)),
            (_, &[guard, ..]) if op.is_guarded() => return (guard == Value::FALSE).then(|| self.bits(ty, 0)),
            (Op::LoadConstant(..) | Op::Input(..), _) => return None,
            _ => {}
        }
        let mut bits = [0; 4];
        for (slot, &arg) in bits.iter_mut().zip(args) {
            *slot = self.constant(arg)?;
        }
        let operand = self.ty(*args.first()?);
        let result = op.eval(ty, operand, &bits)?;
        // Whether a denormal is flushed is decided later, and in one place.
        let float_operands = matches!(op.signature().operands[0], Slot::Float | Slot::Fixed(Type::F32 | Type::F64));
        let in_doubt = float_operands && bits.iter().any(|&bits| self.may_flush(operand, bits))
            || ty.is_float() && self.may_flush(ty, result);
        (!in_doubt || matches!(op, Op::FNeg | Op::FAbs)).then(|| self.bits(ty, result))
    }

    fn may_flush(&self, ty: Type, bits: u64) -> bool {
        if ty.is_64_bit() {
            self.interface.denormals64 == Denormals::Flush && f64::from_bits(bits).is_subnormal()
        } else {
            self.interface.denormals32 == Denormals::Flush && f32::from_bits(bits as u32).is_subnormal()
        }
    }

    pub(super) fn append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.program.create(op, ty, args, self.block);
        self.open.push(value);
        value
    }
}

/// Whether two such instructions with equal operands have equal results.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn is_numbered(op: Op) -> bool {
    matches!(op.class(), Class::Pure | Class::Wave)
}
