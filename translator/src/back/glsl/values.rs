//! Where each value is: in a variable, or waiting as an expression for its one user.
//!
//! glslang forbids contraction only in what flows to a `precise` variable, and does not look into indices
//! or conditions. So an expression that rounds is *settled* in such a variable before it goes to any other place.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Writer;
use super::expression::{Expr, Kind, Ty};
use super::listing::Var;
use super::survey::{is_free, whole};
use super::vectors::has_vector_form;
use crate::error::Result;
use crate::ir::{Class, Edge, Op, Type, Value};

/// The longest expression that is made of others.
pub(super) const WIDTH: usize = 100;

/// Naming an expression of this length gains nothing.
const SHORT: usize = 16;

#[derive(Clone)]
pub(super) enum Held {
    Nowhere,
    In(Var),
    /// In a component of a variable.
    InPart(Var, u8),
    Waiting(Box<(Expr, Reads)>),
}

/// What an expression depends on.
#[derive(Clone, Default)]
pub(super) struct Reads {
    pub variables: SmallVec<[Var; 4]>,
    /// It holds float arithmetic that a compiler could fuse or regroup.
    pub rounds: bool,
}

impl Reads {
    pub fn of(variable: Var) -> Self {
        Self { variables: smallvec::smallvec![variable], rounds: false }
    }
}

impl Writer<'_> {
    pub fn instruction(&mut self, value: Value) -> Result<()> {
        if is_free(self.program, value) || !self.survey.is_needed(self.program, value) {
            return Ok(());
        }
        let (op, is_inline) = (self.program.op_of(value), self.survey.is_inline(value));
        // Only a store, control flow, or an assignment to a shared variable can change what a held-back value reads.
        let is_plain = op.class() == Class::Pure && self.survey.leader(value).is_none();
        if is_plain || is_inline {
            self.release_operands_of(value);
        } else {
            self.release_all();
        }
        let Some(expr) = self.fit(self.program.args(value), |writer| writer.expression(value))? else { return Ok(()) };
        let reads = std::mem::take(&mut self.reads);
        if is_inline {
            self.held[value] = Held::Waiting(Box::new((expr, reads)));
        } else if is_plain && expr.ty == Kind::Float.into() && has_vector_form(op) {
            self.held[value] = Held::Waiting(Box::new((expr, reads)));
            self.hold_back(value);
        } else if self.survey.is_used(value) {
            self.name(value, expr, &reads);
        } else if expr.ty.kind == Kind::Void || op.has_effect() {
            self.listing.add(expr.text, &reads);
        }
        Ok(())
    }

    /// Builds an expression, and names its longest operands until it is short enough.
    pub fn fit(
        &mut self,
        operands: &[Value],
        build: impl Fn(&mut Self) -> Result<Option<Expr>>,
    ) -> Result<Option<Expr>> {
        loop {
            self.reads = Reads::default();
            let expr = build(self)?;
            let length = |&operand: &Value| match &self.held[whole(self.program, operand)] {
                Held::Waiting(waiting) => waiting.0.text.len(),
                _ => 0,
            };
            match operands.iter().copied().max_by_key(length).filter(|longest| length(longest) > SHORT) {
                Some(longest) if expr.as_ref().is_some_and(|expr| expr.text.len() > WIDTH) => self.force(longest),
                _ => return Ok(expr),
            }
        }
    }

    /// Puts `value` in a variable now, if it was waiting, so that it can be written more than once.
    pub fn force(&mut self, value: Value) {
        let value = whole(self.program, value);
        match std::mem::replace(&mut self.held[value], Held::Nowhere) {
            Held::Waiting(waiting) => self.name(value, waiting.0, &waiting.1),
            held => self.held[value] = held,
        }
    }

    /// Puts `value` in a `precise` variable now, if it needs one.
    pub fn settle(&mut self, value: Value) {
        if matches!(&self.held[whole(self.program, value)], Held::Waiting(waiting) if waiting.1.rounds) {
            self.force(value);
        }
    }

    fn name(&mut self, value: Value, expr: Expr, reads: &Reads) {
        let variable = match (&self.held[value], self.survey.leader(value)) {
            (Held::In(variable), _) => *variable,
            (_, Some(_)) => self.phi_variable(value),
            _ => self.listing.variable(self.preferred(value, expr.ty)),
        };
        self.listing.assign(variable, expr, reads);
        self.held[value] = Held::In(variable);
    }

    /// The best type for a variable that holds `value`, which comes as `ty`.
    pub fn preferred(&self, value: Value, ty: Ty) -> Ty {
        let declared = self.program.ty(value);
        match self.survey.wants_float(value) {
            Some(true) => declared.as_float().into(),
            _ if declared == Type::I32 && self.survey.wants_signed(value) == Some(true) => Kind::Int.into(),
            Some(false) if ty.kind != Kind::Int || self.survey.wants_signed(value) == Some(false) => {
                declared.as_int().into()
            }
            _ if ty.components != declared.components() => declared.into(),
            _ => ty,
        }
    }

    fn phi_variable(&mut self, value: Value) -> Var {
        let leader = self.survey.leader(value).unwrap_or(value);
        let is_signed = self.program.ty(leader) == Type::I32 && self.survey.wants_signed(leader) == Some(true);
        let ty = if is_signed { Kind::Int.into() } else { self.program.ty(leader).into() };
        *self.shared.entry(leader).or_insert_with(|| self.listing.variable(ty))
    }

    /// Assigns an edge's values to the phis, as if all at once.
    pub fn copy_to_phis(&mut self, edge: &Edge) {
        let mut copies = VecDeque::new();
        let mut readers = FxHashMap::<Var, u32>::default();
        for (&phi, &arg) in self.plan.phis(edge.to).iter().zip(&edge.args) {
            let to = self.phi_variable(phi);
            self.held[phi] = Held::In(to);
            if !matches!(self.held[arg], Held::In(from) if from == to) {
                self.reads = Reads::default();
                let expr = self.loosely(arg, self.listing.ty(to));
                let reads = std::mem::take(&mut self.reads);
                reads
                    .variables
                    .iter()
                    .filter(|&&read| read != to)
                    .for_each(|&read| *readers.entry(read).or_default() += 1);
                copies.push_back((to, expr, reads));
            }
        }
        while !copies.is_empty() {
            let ready = copies.iter().position(|(to, ..)| readers.get(to).is_none_or(|&count| count == 0));
            // In a cycle, one copy has to go by way of another variable.
            let at = ready.unwrap_or(0);
            let Some((to, expr, reads)) = copies.remove(at) else { break };
            reads.variables.iter().filter(|&&read| read != to).for_each(|&read| *readers.entry(read).or_default() -= 1);
            if ready.is_some() {
                self.listing.assign(to, expr, &reads);
            } else {
                let temporary = self.listing.variable(expr.ty);
                self.listing.assign(temporary, expr, &reads);
                copies.push_back((to, self.listing.name(temporary), Reads::of(temporary)));
                readers.insert(temporary, 1);
            }
        }
    }

    /// `value` in the type that it has.
    pub fn natural(&mut self, value: Value) -> Expr {
        let ty = self.program.ty(value).into();
        match &self.held[value] {
            Held::In(variable) => {
                self.reads.variables.push(*variable);
                self.listing.name(*variable)
            }
            Held::InPart(variable, component) => {
                self.reads.variables.push(*variable);
                self.listing.name(*variable).component((*component).into())
            }
            Held::Waiting(waiting) => {
                self.reads.variables.extend_from_slice(&waiting.1.variables);
                self.reads.rounds |= waiting.1.rounds;
                waiting.0.clone()
            }
            Held::Nowhere => self.spell_out(value, ty),
        }
    }

    /// A value that is written at each use, in the type `wanted` if that takes no cast.
    fn spell_out(&mut self, value: Value, wanted: Ty) -> Expr {
        let args = self.program.args(value);
        match self.program.op_of(value) {
            Op::Extract(component) => {
                self.settle(args[0]);
                self.natural(args[0]).component(component.into())
            }
            Op::Vector => self.vector(wanted, args),
            Op::Input(io, component) => self.io_component(io, false, args[0], component),
            Op::LoadConstant(memory, align) => {
                self.named_word(value, memory).unwrap_or_else(|| self.load(memory, align, wanted, args))
            }
            _ => {
                let bits = self.program.constant(value).unwrap_or(0);
                if wanted.components > self.program.ty(value).components() {
                    Expr::halves(bits)
                } else {
                    Expr::literal(wanted, bits)
                }
            }
        }
    }

    /// `value` as exactly this type.
    pub fn exactly(&mut self, value: Value, ty: Ty) -> Expr {
        match self.held[value] {
            Held::Nowhere => self.spell_out(value, ty),
            Held::Waiting(_) if self.program.op_of(value) == Op::Vector && ty.kind == Kind::Int => {
                self.spell_out(value, ty)
            }
            _ => self.natural(value),
        }
        .cast(ty)
    }

    /// `value` as something that GLSL turns into `ty` by itself.
    pub fn loosely(&mut self, value: Value, ty: Ty) -> Expr {
        match self.program.constant(value) {
            Some(bits) if ty.components == 1 => Expr::loose_literal(ty, bits),
            _ if self.kind(value) == Some(Kind::Int) => self.natural(value).cast_loosely(ty),
            _ => self.exactly(value, ty),
        }
    }

    /// `value` with its own shape and this kind of component.
    pub fn read(&mut self, value: Value, kind: Kind) -> Expr {
        self.exactly(value, kind.vector(self.program.ty(value).components()))
    }

    /// `value` as an integer or a truth value, for an operation that does not care about the sign.
    pub fn int(&mut self, value: Value) -> Expr {
        self.loosely(value, self.program.ty(value).as_int().into())
    }

    pub fn unsigned(&mut self, value: Value) -> Expr {
        self.exactly(value, self.program.ty(value).as_int().into())
    }

    pub fn signed(&mut self, value: Value) -> Expr {
        self.read(value, if self.program.ty(value).is_64_bit() { Kind::Long } else { Kind::Int })
    }

    pub fn float(&mut self, value: Value) -> Expr {
        self.exactly(value, self.program.ty(value).as_float().into())
    }

    /// `value` as an index.
    pub fn index(&mut self, value: Value) -> Expr {
        self.settle(value);
        self.int(value)
    }

    /// `value` as an index that is `offset` further on. It may be written several times.
    pub fn index_plus(&mut self, value: Value, offset: u32) -> Expr {
        let sum = match (&self.held[value], self.program.op_of(value), self.program.args(value)) {
            (Held::Waiting(_), Op::IAdd, &[base, constant]) if !matches!(self.held[base], Held::Waiting(_)) => {
                self.program.constant(constant).filter(|&constant| constant < 1 << 30).map(|constant| (base, constant))
            }
            _ => None,
        };
        let (base, constant) = sum.unwrap_or((value, 0));
        self.force(base);
        match (self.int(base), constant + u64::from(offset)) {
            (base, 0) => base,
            (base, total) => Expr::binary(base, "+", Expr::literal(Kind::Int.into(), total), Kind::Uint),
        }
    }

    /// The kind that `value` has, unless it can be written as any.
    pub fn kind(&self, value: Value) -> Option<Kind> {
        let value = whole(self.program, value);
        match (&self.held[value], self.program.op_of(value)) {
            (Held::In(variable) | Held::InPart(variable, _), _) => Some(self.listing.ty(*variable).kind),
            (Held::Waiting(waiting), _) => Some(waiting.0.ty.kind),
            (Held::Nowhere, Op::Input(io, _)) => Some(self.io_kind(io)),
            (Held::Nowhere, _) => None,
        }
    }
}
