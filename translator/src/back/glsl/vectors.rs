//! Puts scalars back together as vectors: `vec2(a.x * s, a.y * s)` is written as `a.xy * s`.
//!
//! Like values that each need a variable form a *bundle*, which gets one vector variable just before its first use.

use smallvec::SmallVec;

use super::Writer;
use super::arithmetic::{float_function, float_operator};
use super::expression::{Expr, Kind, Ty};
use super::helpers::Helper;
use super::listing::Var;
use super::survey::is_free;
use super::values::{Held, Reads, WIDTH};
use crate::Feature;
use crate::back::usage::Shape;
use crate::ir::{Io, Op, Type, Value};

/// One value for each component.
pub(super) type Column = SmallVec<[Value; 4]>;

/// How many bundles may be open at once.
const MAX_BUNDLES: usize = 8;

/// What values must have in common to be written as one.
#[derive(Clone, Copy, PartialEq)]
enum Kin {
    PartOf(Value),
    PartOfInput(Io, Value),
    PartOfVariable(Var),
    /// It waits for its user, and GLSL has this operation for vectors.
    ResultOf(Op),
    Constant,
    Only(Value),
}

pub(super) fn has_vector_form(op: Op) -> bool {
    matches!(op, Op::FNeg | Op::FMin | Op::FMax | Op::Saturate | Op::TruncToHalf | Op::FlushDenormal)
        || float_operator(op).or(float_function(op)).is_some()
}

impl Writer<'_> {
    /// A constructor turns `int` and `uint` into one another by itself.
    pub fn vector(&mut self, ty: Ty, components: &[Value]) -> Expr {
        let runs: SmallVec<[&[Value]; 4]> =
            components[..ty.components].chunk_by(|&a, &b| self.kin(a) == self.kin(b)).collect();
        let mut parts = Vec::new();
        for run in runs {
            let together = if run.len() > 1 { self.together(ty.kind, run) } else { None };
            match together {
                Some(vector) => parts.push(vector),
                None if ty.kind == Kind::Float => parts.extend(run.iter().map(|&one| self.float(one))),
                None => parts.extend(run.iter().map(|&one| self.int(one))),
            }
        }
        if parts.iter().all(|part| part.ty.components == 1 && part.text == parts[0].text) {
            parts.truncate(1);
        }
        if parts[0].ty == ty { parts.swap_remove(0) } else { Expr::construct(ty, &parts) }
    }

    fn kin(&self, value: Value) -> Kin {
        let (op, args) = (self.program.op_of(value), self.program.args(value));
        match (op, &self.held[value]) {
            (Op::Const(..), _) => Kin::Constant,
            (Op::Extract(_), _) => Kin::PartOf(args[0]),
            (Op::Input(io, _), _) if is_free(self.program, value) => Kin::PartOfInput(io, args[0]),
            (_, Held::InPart(variable, _)) => Kin::PartOfVariable(*variable),
            (_, Held::Waiting(_)) if self.program.ty(value) == Type::F32 && has_vector_form(op) => Kin::ResultOf(op),
            _ => Kin::Only(value),
        }
    }

    /// Adds a waiting value to the bundle that it fits best, or starts one.
    pub fn hold_back(&mut self, value: Value) {
        let gain_with = |bundle: &Column| self.gain(&bundle.iter().copied().chain([value]).collect::<Column>());
        let open = self.bundles.iter().enumerate().filter(|(_, bundle)| bundle.len() < 4);
        let fitting = open.map(|(at, bundle)| (gain_with(bundle), at, bundle));
        let best = fitting
            .filter(|&(gain, _, bundle)| gain >= 0 && (bundle.len() == 1 || gain >= self.gain(bundle)))
            .max_by_key(|&(gain, ..)| gain);
        match best {
            Some((_, at, _)) => self.bundles[at].push(value),
            None => self.bundles.push(smallvec::smallvec![value]),
        }
        if self.bundles.len() > MAX_BUNDLES {
            self.release(0);
        }
    }

    pub fn release_operands_of(&mut self, value: Value) {
        for operand in self.program.args(value) {
            if let Some(at) = self.bundles.iter().position(|bundle| bundle.contains(operand)) {
                self.release(at);
            }
        }
    }

    pub fn release_all(&mut self) {
        while !self.bundles.is_empty() {
            self.release(0);
        }
    }

    fn release(&mut self, at: usize) {
        let bundle = self.bundles.remove(at);
        // Two values may be alike by chance.
        if bundle.len() == 1 || bundle.len() == 2 && self.gain(&bundle) == 0 {
            return bundle.iter().for_each(|&value| self.force(value));
        }
        self.reads = Reads::default();
        let vector = self.vector(Kind::Float.vector(bundle.len()), &bundle);
        if vector.text.len() > WIDTH {
            return bundle.iter().for_each(|&value| self.force(value));
        }
        let variable = self.listing.variable(vector.ty);
        self.listing.assign(variable, vector, &self.reads);
        (0..).zip(bundle).for_each(|(component, value)| self.held[value] = Held::InPart(variable, component));
    }

    /// Values of one kin as a vector, if that reads better.
    fn together(&mut self, kind: Kind, values: &[Value]) -> Option<Expr> {
        let (vector, length) = match self.kin(values[0]) {
            Kin::ResultOf(op) if kind == Kind::Float && self.gain(values) >= 0 => return self.operation(op, values),
            Kin::PartOf(vector) => {
                self.settle(vector);
                (self.natural(vector), self.program.ty(vector).components())
            }
            Kin::PartOfVariable(variable) => {
                self.reads.variables.push(variable);
                (self.listing.name(variable), self.listing.ty(variable).components)
            }
            Kin::PartOfInput(io, vertex) => {
                let Shape::Vector(length) = self.plan.usage.shape(self.interface, io, false) else { return None };
                let ty = self.io_kind(io).vector(length as usize);
                (Expr::atom(self.io_variable(io, false, vertex), ty), ty.components)
            }
            _ => return None,
        };
        let component = |&value: &Value| match (self.program.op_of(value), &self.held[value]) {
            (Op::Extract(component) | Op::Input(_, component), _) | (_, &Held::InPart(_, component)) => {
                component.into()
            }
            _ => 0,
        };
        let components: SmallVec<[usize; 4]> = values.iter().map(component).collect();
        let part = if components.iter().copied().eq(0..length) { vector } else { vector.swizzle(&components) };
        Some(if part.ty.kind.is_float() == kind.is_float() { part } else { part.cast(kind.vector(values.len())) })
    }

    /// The operations that writing `values` as one saves, less the constructors that it takes.
    /// An expression is short, which bounds the recursion.
    fn gain(&self, values: &[Value]) -> i32 {
        let kin = self.kin(values[0]);
        match kin {
            _ if values.iter().any(|&value| self.kin(value) != kin) => -1,
            Kin::Constant if values.iter().any(|&value| value != values[0]) => -1,
            Kin::ResultOf(_) => 1 + self.columns(values).iter().map(|column| self.gain(column).max(-1)).sum::<i32>(),
            _ => 0,
        }
    }

    /// The operands of one operation on each component, with like ones in the same place if their order is free.
    fn columns(&self, values: &[Value]) -> SmallVec<[Column; 3]> {
        let first = self.program.args(values[0]);
        let commutes = matches!(self.program.op_of(values[0]), Op::FAdd | Op::FMul | Op::FMin | Op::FMax | Op::Fma);
        let fit = |a, b| u8::from(self.kin(a) == self.kin(first[0])) + u8::from(self.kin(b) == self.kin(first[1]));
        let operand = |value, at: usize| {
            let args = self.program.args(value);
            args[at ^ usize::from(commutes && at < 2 && fit(args[1], args[0]) > fit(args[0], args[1]))]
        };
        (0..first.len()).map(|at| values.iter().map(|&value| operand(value, at)).collect()).collect()
    }

    fn operation(&mut self, op: Op, values: &[Value]) -> Option<Expr> {
        let (ty, columns) = (Kind::Float.vector(values.len()), self.columns(values));
        if let Some(operator) = float_operator(op) {
            // An operator takes a scalar on one side.
            let scalar = columns.iter().position(|column| column.iter().all(|&value| value == column[0]));
            let [left, right] = [0, 1]
                .map(|at| if scalar == Some(at) { self.float(columns[at][0]) } else { self.vector(ty, &columns[at]) });
            self.reads.rounds = true;
            return Some(Expr::sum_or_other(left, operator, right, ty));
        }
        let mut operands: Vec<_> = columns.iter().map(|column| self.vector(ty, column)).collect();
        let name = match op {
            Op::FNeg => return Some(Expr::unary('-', operands.pop()?)),
            Op::Fma if self.target.has(Feature::Fma32) => self.preamble.helper(Helper::FusedFma(ty)),
            Op::FMin => self.preamble.helper(Helper::Min(ty)),
            Op::FMax => self.preamble.helper(Helper::Max(ty)),
            Op::Saturate => self.preamble.helper(Helper::Saturate(ty)),
            Op::TruncToHalf => self.preamble.for_each_component(Helper::TruncToHalf, ty),
            Op::FlushDenormal => self.preamble.for_each_component(Helper::FlushDenormal, ty),
            _ => float_function(op)?,
        };
        Some(Expr::call(name, &operands, ty))
    }
}
