//! The constant banks, each of which is a uniform buffer. A load outside its bank gives 0.

use super::Lifter;
use crate::ir::{self, Align, MemoryDecl, Op, Type, Value};
use crate::maxwell::image_facts::size_in_bytes;
use crate::maxwell::isa::{Field, Instruction};
use crate::maxwell::stored::{BANK_BYTES, BANKS, Binding};

/// The last bank that `LDC.ISL` reaches.
const LAST_LIMITED_BANK: u8 = 13;

impl Lifter<'_> {
    pub(super) fn declare_banks(&mut self) {
        for (index, &binding) in (0..).zip(&self.body.layout.bindings) {
            if let Binding::Bank { bank, bytes } = binding {
                let declaration = MemoryDecl::Uniform { binding: self.binding(index), words: bytes / 4 };
                self.banks[usize::from(bank)] = Some(self.b.declare(declaration));
            }
        }
    }

    pub(super) fn constant(&mut self, bank: u8, offset: u32) -> Value {
        let index = self.b.literal(offset / 4);
        self.bank_word(bank, index)
    }

    fn bank_word(&mut self, bank: u8, index: Value) -> Value {
        let memory = match self.banks[usize::from(bank)] {
            Some(memory) => memory,
            None if self.survey.is_none() => return Value::ZERO,
            None => {
                let binding = ir::Binding { set: 0, binding: bank.into(), count: 1 };
                *self.banks[usize::from(bank)]
                    .insert(self.b.declare(MemoryDecl::Uniform { binding, words: BANK_BYTES / 4 }))
            }
        };
        self.b.typed(Op::LoadConstant(memory, Align::Word), Type::I32, [Value::ZERO, index])
    }

    /// `LDC`. Its modes add the upper half of the address, or of the register, to the bank's number.
    pub(super) fn load_constant(&mut self, i: Instruction) {
        let (register, bank, mode) = (i.register(Field::Ra), i.get(Field::Bank) as u8, i.get(Field::Mode));
        let offset = if register.is_zero() { i.get(Field::Offset) } else { i.signed(Field::Offset).cast_unsigned() };
        let (base, bytes) = (self.reg(register), size_in_bytes(i));
        let mut address = self.b.with(Op::IAdd, base, offset);
        let mut words = [Value::ZERO; 2];
        let words = &mut words[..usize::from(bytes).div_ceil(4).min(2)];
        let first = offset as usize / 4 % 4;
        if mode == 0
            && first + words.len() <= 4
            && let Some(vector) = self.bank_vector(bank, base, offset & !15)
        {
            for (word, component) in words.iter_mut().zip(first..) {
                *word = self.b.extract(vector, component);
            }
        } else if mode == 0 || register.is_zero() {
            self.load_bank_words(bank, address, words);
        } else {
            let distance = self.b.op(Op::UShr, (if mode == 1 { address } else { base }, 16));
            let segment = self.b.op(Op::Shl, (distance, 16));
            address = self.b.op(Op::ISub, [address, segment]);
            for other in bank..=if mode == 3 { LAST_LIMITED_BANK } else { BANKS as u8 - 1 } {
                let mut loaded = [Value::ZERO; 2];
                self.load_bank_words(other, address, &mut loaded[..words.len()]);
                for (word, loaded) in words.iter_mut().zip(loaded).filter(|pair| pair.1 != Value::ZERO) {
                    *word = self.b.if_equal(distance, (other - bank).into(), loaded, *word);
                }
            }
        }
        if bytes < 4 {
            let byte = self.b.op(Op::And, (address, 4 - u32::from(bytes)));
            let (bit, extend) = (self.b.op(Op::Shl, (byte, 3)), super::memory::extension(i));
            words[0] = self.b.op(extend, (words[0], bit, 8 * u32::from(bytes)));
        }
        self.set_regs(i.register(Field::Rd), words);
    }

    /// The four words at `base + offset`, if `base` is computed and is sure to be a multiple of 16. Compilers read an
    /// element of an array word by word, and this makes one load of that.
    fn bank_vector(&mut self, bank: u8, base: Value, offset: u32) -> Option<Value> {
        // The survey follows single words.
        let memory = self.banks[usize::from(bank)].filter(|_| self.survey.is_none())?;
        let (op, &[_, right]) = (self.b.op_of(base), self.b.args(base)) else { return None };
        let is_aligned = match (op, self.b.op_of(right)) {
            (Op::And | Op::IMul, Op::Const(word)) => word.is_multiple_of(16),
            (Op::Shl, Op::Const(count)) => (4..32).contains(&count),
            _ => false,
        };
        is_aligned.then(|| {
            let address = self.b.with(Op::IAdd, base, offset);
            let index = self.b.op(Op::UShr, (address, 2));
            self.b.typed(Op::LoadConstant(memory, Align::Whole), Type::I32x4, [Value::ZERO, index])
        })
    }

    fn load_bank_words(&mut self, bank: u8, address: Value, words: &mut [Value]) {
        for (word, distance) in words.iter_mut().zip([0, 4]) {
            let address = self.b.with(Op::IAdd, address, distance);
            let index = self.b.op(Op::UShr, (address, 2));
            *word = self.bank_word(bank, index);
        }
    }
}
