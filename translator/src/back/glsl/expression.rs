//! GLSL's types and expressions, with only the parentheses and casts that they and their readers need.

use std::fmt;

use crate::ir::{Texel, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Void,
    Bool,
    Uint,
    Int,
    Float,
    Ulong,
    Long,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ty {
    pub kind: Kind,
    pub components: usize,
}

impl Kind {
    pub fn vector(self, components: usize) -> Ty {
        Ty { kind: self, components }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// What GLSL puts before `vec`, `image` and `texture`.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Uint => "u",
            Self::Int => "i",
            Self::Ulong => "u64",
            _ => "",
        }
    }
}

impl From<Kind> for Ty {
    fn from(kind: Kind) -> Self {
        kind.vector(1)
    }
}

impl From<Texel> for Kind {
    fn from(texel: Texel) -> Self {
        match texel {
            Texel::Float => Self::Float,
            Texel::Uint => Self::Uint,
            Texel::Sint => Self::Int,
        }
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        let kind = match ty.scalar() {
            Type::Void => Kind::Void,
            Type::Bool => Kind::Bool,
            Type::F32 => Kind::Float,
            Type::I64 => Kind::Ulong,
            Type::F64 => Kind::Double,
            _ => Kind::Uint,
        };
        kind.vector(ty.components())
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            _ if self.components > 1 => return write!(f, "{}vec{}", self.kind.prefix(), self.components),
            Kind::Void => "void",
            Kind::Bool => "bool",
            Kind::Uint => "uint",
            Kind::Int => "int",
            Kind::Float => "float",
            Kind::Ulong => "uint64_t",
            Kind::Long => "int64_t",
            Kind::Double => "double",
        })
    }
}

/// How loosely an operator binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Atom,
    Unary,
    Product,
    Sum,
    Shift,
    Order,
    Equality,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Choice,
}

impl Level {
    /// Whether readers get the order wrong, as in `a + b >> 2` and `a & b | c`.
    fn misleads_under(self, outer: Self) -> bool {
        use Level::*;
        matches!(
            (self, outer),
            (Sum, Shift | BitAnd | BitXor | BitOr) | (Shift, Shift) | (BitAnd, BitXor | BitOr) | (And, Or)
        )
    }

    fn of(operator: &str) -> Self {
        match operator {
            "*" | "/" | "%" => Self::Product,
            "+" | "-" => Self::Sum,
            "<<" | ">>" => Self::Shift,
            "<" | "<=" | ">" | ">=" => Self::Order,
            "==" | "!=" => Self::Equality,
            "&" => Self::BitAnd,
            "^" => Self::BitXor,
            "|" => Self::BitOr,
            "&&" => Self::And,
            _ => Self::Or,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Expr {
    pub text: String,
    pub ty: Ty,
    level: Level,
    /// The outermost operator, if it is binary, and the length of the text to its left.
    operator: Option<(&'static str, usize)>,
    /// A plainer way to say the opposite than `!`.
    opposite: Option<Box<Expr>>,
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The names of a vector's components.
pub(super) fn component_name(component: usize) -> char {
    ['x', 'y', 'z', 'w'][component % 4]
}

impl Expr {
    /// A name, a call or an element: text that binds tighter than any operator.
    pub fn atom(text: impl Into<String>, ty: impl Into<Ty>) -> Self {
        Self { text: text.into(), ty: ty.into(), level: Level::Atom, operator: None, opposite: None }
    }

    pub fn call(function: impl fmt::Display, args: &[Self], ty: impl Into<Ty>) -> Self {
        let args: Vec<&str> = args.iter().map(|arg| arg.text.as_str()).collect();
        Self::atom(format!("{function}({})", args.join(", ")), ty)
    }

    pub fn construct(ty: impl Into<Ty>, args: &[Self]) -> Self {
        let ty = ty.into();
        Self::call(ty, args, ty)
    }

    pub fn component(self, component: usize) -> Self {
        self.swizzle(&[component])
    }

    pub fn swizzle(self, components: &[usize]) -> Self {
        let (ty, names) = (self.ty.kind.vector(components.len()), components.iter().copied().map(component_name));
        Self::atom(format!("{}.{}", self.within(Level::Atom), String::from_iter(names)), ty)
    }

    pub fn unary(operator: char, operand: Self) -> Self {
        let ty = operand.ty;
        // Two minus signs in a row would be a decrement.
        let operand = operand.within(Level::Atom);
        Self { level: Level::Unary, ..Self::atom(format!("{operator}{operand}"), ty) }
    }

    pub fn binary(left: Self, operator: &'static str, right: Self, ty: impl Into<Ty>) -> Self {
        let level = Level::of(operator);
        // Only these may be regrouped; sums of floats may not.
        let regroups = right.level == level && matches!(operator, "&" | "|" | "^" | "&&" | "||");
        let [left, right] = [(left, true), (right, regroups)].map(|(operand, may_chain)| {
            let binds = operand.level < level || operand.level == level && may_chain;
            if binds && !operand.level.misleads_under(level) { operand.text } else { format!("({operand})") }
        });
        Self { level, operator: Some((operator, left.len())), ..Self::atom(format!("{left} {operator} {right}"), ty) }
    }

    /// As `binary`, but `a + -b` is `a - b`.
    pub fn sum_or_other(left: Self, operator: &'static str, right: Self, ty: Ty) -> Self {
        match right.text.strip_prefix('-').filter(|_| operator == "+" && right.level == Level::Unary) {
            Some(positive) => Self::binary(left, "-", Self::atom(positive, right.ty), ty),
            None => Self::binary(left, operator, right, ty),
        }
    }

    /// A comparison that is false exactly when `opposite` is true.
    pub fn comparison(left: Self, operator: &'static str, opposite: &'static str, right: Self) -> Self {
        let opposite = Self::binary(left.clone(), opposite, right.clone(), Kind::Bool);
        Self { opposite: Some(Box::new(opposite)), ..Self::binary(left, operator, right, Kind::Bool) }
    }

    pub fn choice(condition: Self, yes: Self, no: Self, ty: Ty) -> Self {
        let text = format!("{} ? {} : {no}", condition.within(Level::Or), yes.within(Level::Or));
        Self { level: Level::Choice, ..Self::atom(text, ty) }
    }

    pub fn negated(mut self) -> Self {
        let opposite = self.opposite.take().map_or_else(|| Self::unary('!', self.clone()), |opposite| *opposite);
        Self { opposite: Some(Box::new(self)), ..opposite }
    }

    /// The text on each side of the outermost operator, and that operator.
    pub fn split(&self) -> Option<(&str, &'static str, &str)> {
        let (operator, left) = self.operator?;
        Some((&self.text[..left], operator, &self.text[left + operator.len() + 2..]))
    }

    fn within(self, level: Level) -> String {
        if self.level <= level { self.text } else { format!("({self})") }
    }

    /// The same bits as another type of the same size.
    pub fn cast(self, to: Ty) -> Self {
        use Kind::*;
        let function = match (self.ty.kind, to.kind) {
            _ if self.ty == to => return self,
            (Float, Uint) => "floatBitsToUint",
            (Float, Int) => "floatBitsToInt",
            (Uint, Float) => "uintBitsToFloat",
            (Int, Float) => "intBitsToFloat",
            (Double, Ulong) => "doubleBitsToUint64",
            (Double, Long) => "doubleBitsToInt64",
            (Ulong, Double) => "uint64BitsToDouble",
            (Long, Double) => "int64BitsToDouble",
            (Uint, Double) => "packDouble2x32",
            (Double, Uint) => "unpackDouble2x32",
            (Uint, Ulong) => "packUint2x32",
            (Ulong, Uint) => "unpackUint2x32",
            (Uint, Long) | (Long, Uint) => return self.cast(Ulong.into()).cast(to),
            _ => return Self::construct(to, &[self]),
        };
        Self::call(function, &[self], to)
    }

    /// As `cast`, but leaves it to GLSL to turn an `int` into a `uint`.
    pub fn cast_loosely(self, to: Ty) -> Self {
        if self.ty == Kind::Int.into() && to == Kind::Uint.into() { self } else { self.cast(to) }
    }

    /// As `literal`, but a `uint` that reads well as an `int` is written as one.
    pub fn loose_literal(ty: Ty, bits: u64) -> Self {
        let is_plain = ty == Kind::Uint.into() && bits as i32 > -(DECIMAL as i32);
        Self::literal(if is_plain { Kind::Int.into() } else { ty }, bits)
    }

    /// The constant with exactly these bits in each component.
    pub fn literal(ty: Ty, bits: u64) -> Self {
        if ty.components > 1 {
            return Self::construct(ty, &[Self::literal(ty.kind.into(), bits)]);
        }
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        let text = match ty.kind {
            Kind::Void | Kind::Bool => (bits != 0).to_string(),
            Kind::Uint => format!("{}u", magnitude(bits)),
            Kind::Ulong => format!("{}ul", magnitude(bits)),
            Kind::Int if bits as i32 > i32::MIN => signed((bits as i32).into()),
            Kind::Long if bits as i64 > i64::MIN => signed(bits as i64) + "l",
            Kind::Float if single.is_normal() || single == 0.0 => {
                // Compilers read a double and then round it, which in rare cases takes more digits.
                let shortest = format!("{single:?}");
                let survives = shortest.parse::<f64>().is_ok_and(|read| read as f32 == single);
                // A large number is clearer with its own digits than with zeros.
                if survives && !(1.6e7..1e16).contains(&single.abs()) {
                    shortest
                } else {
                    format!("{:?}", f64::from(single))
                }
            }
            Kind::Double if double.is_normal() || double == 0.0 => format!("{double:?}lf"),
            Kind::Double => return Self::halves(bits).cast(ty),
            Kind::Long => return Self::literal(Kind::Ulong.into(), bits).cast(ty),
            Kind::Int | Kind::Float => return Self::atom(format!("{bits:#x}u"), Kind::Uint).cast(ty),
        };
        Self { level: if text.starts_with('-') { Level::Unary } else { Level::Atom }, ..Self::atom(text, ty) }
    }

    /// A 64-bit constant as a `uvec2`.
    pub fn halves(bits: u64) -> Self {
        let half = |bits: u64| Self::literal(Kind::Uint.into(), bits & 0xffff_ffff);
        Self::construct(Kind::Uint.vector(2), &[half(bits), half(bits >> 32)])
    }
}

/// Integers from here on are more often masks than counts.
const DECIMAL: u64 = 10_001;

fn magnitude(number: u64) -> String {
    if number < DECIMAL { number.to_string() } else { format!("{number:#x}") }
}

fn signed(number: i64) -> String {
    format!("{}{}", if number < 0 { "-" } else { "" }, magnitude(number.unsigned_abs()))
}
