//! Short ways to build what lifters need again and again. Each builds nothing where constants decide the result.

use crate::ir::{Builder, Memory, MemoryDecl, Op, Operand, Value};

impl Builder {
    /// `word <op> bits`.
    pub fn with(&mut self, op: Op, word: Value, bits: impl Operand) -> Value {
        match (op, word, self.literal(bits)) {
            (Op::IAdd | Op::Or | Op::Xor, Value::ZERO, other) => other,
            (Op::IAdd | Op::Or | Op::Xor | Op::Shl | Op::UShr | Op::SShr | Op::ISub, _, Value::ZERO) => word,
            (_, _, other) => self.op(op, [word, other]),
        }
    }

    /// The `width` bits of `word` from bit `low` up.
    pub fn field(&mut self, word: Value, low: u32, width: u32) -> Value {
        match self.constant(word) {
            Some(bits) => self.literal((bits >> low & ((1 << width) - 1)) as u32),
            None => self.op(Op::UBfe, (word, low, width)),
        }
    }

    /// The sum of two 64-bit numbers, each given as its low and its high word.
    pub fn add_wide(&mut self, a: [Value; 2], b: [Value; 2]) -> [Value; 2] {
        let low = self.with(Op::IAdd, a[0], b[0]);
        let carries = self.op(Op::ULt, [low, a[0]]);
        let (carry, high) = (self.op(Op::Select, (carries, 1, 0)), self.with(Op::IAdd, a[1], b[1]));
        [low, self.with(Op::IAdd, high, carry)]
    }

    /// `condition ? if_true : if_false`, which builds only one of them if the condition is constant.
    pub fn choose(
        &mut self,
        condition: Value,
        if_true: impl FnOnce(&mut Self) -> Value,
        if_false: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        match condition {
            Value::TRUE => if_true(self),
            Value::FALSE => if_false(self),
            _ => {
                let (if_true, if_false) = (if_true(self), if_false(self));
                self.op(Op::Select, [condition, if_true, if_false])
            }
        }
    }

    /// `value` if `a` is `b`, or else `other`.
    pub fn if_equal(&mut self, a: Value, b: u32, value: Value, other: Value) -> Value {
        match self.constant(a) {
            Some(a) if a == u64::from(b) => value,
            Some(_) => other,
            None => {
                let equal = self.op(Op::IEq, (a, b));
                self.op(Op::Select, [equal, value, other])
            }
        }
    }

    /// `guard`, where `a < b` without sign.
    pub fn if_below(&mut self, guard: Value, a: impl Operand, b: impl Operand) -> Value {
        let below = self.op(Op::ULt, (a, b));
        self.op(Op::And, [guard, below])
    }

    /// The program's memory of this declaration, which is added if it is new.
    pub fn declare(&mut self, declaration: MemoryDecl) -> Memory {
        self.interface_mut().memories.intern(declaration)
    }
}
