//! The ids of types and values, with the bitcasts that uses need.

use rspirv::spirv::{Op, StorageClass};

use super::module::{Id, Words};
use super::{Variable, Writer};
use crate::back::plan::{Plan, Step, block_at};
use crate::back::structure::{Ancestors, Statement, Test};
use crate::ir::{Block, Handle, Table, Type, Value};

pub(super) struct Values {
    slots: Table<Value, Slot>,
    types: [Id; 16],
    /// The block being written.
    pub block: Block,
}

#[derive(Clone, Copy)]
struct Slot {
    id: Id,
    ty: Type,
    /// Other blocks must read it from a variable.
    spilled: bool,
    /// Its latest bitcast, which serves for as long as the scope that holds it is open.
    cast: Id,
    cast_ty: Type,
    cast_scope: u32,
}

impl Values {
    pub fn new(plan: &Plan) -> Self {
        let empty = Slot { id: 0, ty: Type::Void, spilled: false, cast: 0, cast_ty: Type::Void, cast_scope: 0 };
        let slots = Table::filled(plan.program.value_count(), empty);
        let mut values = Self { slots, types: [0; 16], block: Block::ENTRY };
        if plan.flags > 0 {
            values.find_spills(plan);
        }
        values
    }

    /// Flags add paths that never run, and so take dominance from some definitions.
    fn find_spills(&mut self, plan: &Plan) {
        let program = plan.program;
        let mut dominators = Ancestors::new(program.blocks.len(), Block::ENTRY.index());
        // The last block on every path to here, if there is a path; and the same for the way round each
        // open `if`, and out of each open loop.
        let mut here = Some(Block::ENTRY.index());
        let (mut ifs, mut loops) = (Vec::new(), Vec::new());
        for step in &plan.steps {
            let meet =
                |a: Option<usize>, b: Option<usize>| a.into_iter().chain(b).reduce(|a, b| dominators.common(a, b));
            let used: &[Value] = match *step {
                Step::Inst(value) => program.args(value),
                Step::Flow(Statement::Edge { from, slot }) => &plan.edge(from, slot).args,
                Step::Flow(Statement::If(Test::Branch(block), _)) => &[plan.condition(block)],
                _ => &[],
            };
            for &value in used {
                let home = Some(program.inst(value).block.index());
                self.slots[value].spilled |= home != here && meet(home, here) != home;
            }
            let Step::Flow(statement) = *step else { continue };
            match statement {
                Statement::Block(block) if block_at(block) != Block::ENTRY => {
                    dominators.add(block as usize, here.unwrap_or(0));
                    here = Some(block as usize);
                }
                Statement::If(..) => ifs.push(here),
                Statement::Else => here = ifs.last_mut().and_then(|other| std::mem::replace(other, here)),
                Statement::EndIf => here = meet(here, ifs.pop().flatten()),
                Statement::Loop { .. } => loops.push(None),
                Statement::EndLoop => here = loops.pop().flatten(),
                Statement::Break => {
                    let exits = meet(here.take(), loops.pop().flatten());
                    loops.push(exits);
                }
                Statement::Continue | Statement::Return => here = None,
                _ => {}
            }
        }
    }
}

impl Writer<'_> {
    #[inline]
    pub fn ty(&mut self, ty: Type) -> Id {
        match self.values.types[ty as usize] {
            0 => self.declare_type(ty),
            id => id,
        }
    }

    fn declare_type(&mut self, ty: Type) -> Id {
        let id = match ty {
            Type::Void => self.module.declare_type(Op::TypeVoid, &[]),
            Type::Bool => self.module.declare_type(Op::TypeBool, &[]),
            Type::I32 => self.module.declare_type(Op::TypeInt, &[32, 0]),
            Type::I64 => self.module.declare_type(Op::TypeInt, &[64, 0]),
            Type::F32 => self.module.declare_type(Op::TypeFloat, &[32]),
            Type::F64 => self.module.declare_type(Op::TypeFloat, &[64]),
            _ => {
                let scalar = self.ty(ty.scalar());
                self.vector_type(scalar, ty.components())
            }
        };
        self.values.types[ty as usize] = id;
        id
    }

    /// `count` components; one is a scalar.
    pub fn vector_type(&mut self, scalar: Id, count: usize) -> Id {
        if count == 1 { scalar } else { self.module.declare_type(Op::TypeVector, &[scalar, count as u32]) }
    }

    pub fn signed_type(&mut self, count: usize) -> Id {
        let scalar = self.module.declare_type(Op::TypeInt, &[32, 1]);
        self.vector_type(scalar, count)
    }

    pub fn array_type(&mut self, element: Id, length: u32) -> Id {
        let length = self.word(length);
        self.module.declare_type(Op::TypeArray, &[element, length])
    }

    pub fn word(&mut self, word: u32) -> Id {
        let ty = self.ty(Type::I32);
        self.module.word_constant(ty, word)
    }

    /// The constant with these bits in each component.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let type_id = self.ty(ty);
        match ty {
            Type::I32 | Type::F32 => self.module.word_constant(type_id, bits as u32),
            Type::I64 | Type::F64 => self.module.constant(Op::Constant, type_id, &[bits as u32, (bits >> 32) as u32]),
            Type::Bool => {
                self.module.constant(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, type_id, &[])
            }
            _ => {
                let components = Words::from_elem(self.constant(ty.scalar(), bits), ty.components());
                self.module.constant(Op::ConstantComposite, type_id, &components)
            }
        }
    }

    /// Appends an instruction that has a result.
    #[inline]
    pub fn op(&mut self, op: Op, ty: Type, operands: &[Id]) -> Id {
        let ty = self.ty(ty);
        self.module.op(op, ty, operands)
    }

    /// An instruction on a word and a constant.
    pub fn op_with(&mut self, op: Op, word: Id, constant: u32) -> Id {
        let constant = self.word(constant);
        self.op(op, Type::I32, &[word, constant])
    }

    pub fn cast(&mut self, id: Id, from: Type, to: Type) -> Id {
        if from == to { id } else { self.op(Op::Bitcast, to, &[id]) }
    }

    /// `value` as a type of the same size.
    #[inline]
    pub fn read(&mut self, value: Value, ty: Type) -> Id {
        let slot = &self.values.slots[value];
        if slot.ty == ty && !slot.spilled { slot.id } else { self.convert(value, ty) }
    }

    /// `value` as an integer.
    pub fn int(&mut self, value: Value) -> Id {
        self.read(value, self.program.ty(value).as_int())
    }

    /// `value` as a float.
    pub fn float(&mut self, value: Value) -> Id {
        self.read(value, self.program.ty(value).as_float())
    }

    /// `value` in whichever type it was made, with that type.
    pub fn as_made(&mut self, value: Value) -> (Id, Type) {
        let made = self.values.slots[value].ty;
        let ty = if made.same_shape(self.program.ty(value)) { made } else { self.program.ty(value) };
        (self.read(value, ty), ty)
    }

    /// The id and type that `value` was given by its definition.
    pub fn as_defined(&self, value: Value) -> (Id, Type) {
        (self.values.slots[value].id, self.values.slots[value].ty)
    }

    fn convert(&mut self, value: Value, ty: Type) -> Id {
        if let Some(bits) = self.program.constant(value) {
            if self.program.ty(value).is_64_bit() && ty == Type::I32x2 {
                let (pair, halves) = (self.ty(ty), [self.word(bits as u32), self.word((bits >> 32) as u32)]);
                return self.module.constant(Op::ConstantComposite, pair, &halves);
            }
            let id = self.constant(ty, bits);
            let slot = &mut self.values.slots[value];
            (slot.id, slot.ty) = (id, ty);
            return id;
        }
        let slot = self.values.slots[value];
        if slot.cast_ty == ty && self.flow.is_open(slot.cast_scope) {
            return slot.cast;
        }
        let mut id = slot.id;
        if slot.spilled && self.program.inst(value).block != self.values.block {
            let variable = self.local(Variable::Spill(value), slot.ty);
            id = self.op(Op::Load, slot.ty, &[variable]);
        }
        let cast = self.cast(id, slot.ty, ty);
        self.values.slots[value] = Slot { cast, cast_ty: ty, cast_scope: self.flow.scope(), ..slot };
        cast
    }

    #[inline]
    pub fn define(&mut self, value: Value, id: Id, ty: Type) {
        let slot = &mut self.values.slots[value];
        (slot.id, slot.ty, slot.cast_ty) = (id, ty, Type::Void);
        if slot.spilled && !self.flow.awaits_merge(value) {
            let variable = self.local(Variable::Spill(value), ty);
            self.module.code.push(Op::Store, &[variable, id]);
        }
    }

    pub fn local(&mut self, variable: Variable, ty: Type) -> Id {
        self.variable(variable, |writer| {
            let ty = writer.ty(ty);
            writer.module.variable(StorageClass::Function, ty, None)
        })
    }
}
