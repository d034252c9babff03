//! Reads the text form back, for tests. It panics on anything else.
//!
//! The program is a compute shader with waves and workgroups of 64, a storage buffer `m0`, 64 words
//! of shared memory `m1`, and a uniform buffer `m2` of 64 words.

use std::collections::HashMap;

use super::*;

pub fn test_interface() -> Interface {
    let mut interface = Interface::new(crate::Stage::Compute);
    interface.wave_size = Some(64);
    interface.workgroup_size = [64, 1, 1];
    let binding = |binding: u32| Binding { set: 0, binding, count: 1 };
    interface.memories.push(MemoryDecl::Storage { binding: binding(0), coherent: false });
    interface.memories.push(MemoryDecl::Shared { words: 64 });
    interface.memories.push(MemoryDecl::Uniform { binding: binding(1), words: 64 });
    interface
}

fn named<T: std::fmt::Debug>(name: &str, mut candidates: impl Iterator<Item = T>) -> T {
    candidates
        .find(|candidate| format!("{candidate:?}").replace(' ', "") == name)
        .unwrap_or_else(|| panic!("what is {name}?"))
}

fn op(name: &str) -> Op {
    let with_fields = (0..3).flat_map(|number: u8| {
        let memory = Memory::new(number.into());
        [
            Op::Ddx(true),
            Op::Load(memory, Align::Coherent),
            Op::Ballot(number),
            Op::Extract(number),
            Op::Input(Io::Builtin(Builtin::LocalInvocationId), number),
            Op::Load(memory, Align::Word),
            Op::LoadConstant(memory, Align::Word),
            Op::Store(memory, Align::Word),
            Op::Atomic(memory, AtomicOp::Add),
        ]
    });
    named(name, Op::plain().chain(with_fields))
}

struct Parser<'a> {
    b: Builder,
    values: HashMap<&'a str, Value>,
}

impl Parser<'_> {
    fn operand(&mut self, text: &str) -> Value {
        let integer = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
            None => text.parse().unwrap(),
        };
        match text {
            "_" => Value::NONE,
            "true" | "false" => self.b.literal(text == "true"),
            _ if text.starts_with('v') => self.values[text],
            _ if text.ends_with('l') => self.b.literal(integer(&text[..text.len() - 1])),
            _ if text.contains('.') => self.b.literal(text.trim_end_matches('f').parse::<f32>().unwrap()),
            _ => self.b.literal(integer(text) as u32),
        }
    }

    fn block(&mut self, name: &str) -> Block {
        let index = name[1..].parse().unwrap();
        while self.b.blocks.len() <= index {
            self.b.new_block();
        }
        Block::new(index)
    }

    fn edge(&mut self, text: &str) -> Edge {
        let mut parts = text.split(['(', ',', ')']).filter(|part| !part.is_empty());
        Edge { to: self.block(parts.next().unwrap()), args: parts.map(|arg| self.operand(arg)).collect() }
    }

    /// The instruction as it is written, with nothing folded.
    fn instruction(&mut self, ty: Type, name: &str, args: &[&str]) -> Value {
        let args: Vec<Value> = args.iter().map(|arg| self.operand(arg)).collect();
        match op(name) {
            Op::Phi => self.b.phi(self.b.block(), ty),
            op => self.b.append(op, ty, &args),
        }
    }
}

pub fn parse(text: &str) -> Program {
    use Type::*;
    let mut parser = Parser { b: Builder::new(test_interface(), 0), values: HashMap::new() };
    for line in text.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] | [";", ..] => {}
            [label] if label.ends_with(':') => {
                let block = parser.block(label.trim_end_matches(':'));
                parser.b.switch_to(block);
            }
            ["return"] => {}
            ["jump", edge] => {
                let edge = parser.edge(edge);
                parser.b.terminate(Terminator::Jump(edge));
            }
            ["branch", condition, first, second] => {
                let terminator =
                    Terminator::Branch(parser.operand(condition), [parser.edge(first), parser.edge(second)]);
                parser.b.terminate(terminator);
            }
            [result, ty, "=", name, ref args @ ..] => {
                let value = parser.instruction(
                    named(ty, [Bool, I32, F32, I64, F64, I32x2, I32x4, F32x3].into_iter()),
                    name,
                    args,
                );
                parser.values.insert(result.trim_end_matches(':'), value);
            }
            [name, ref args @ ..] => {
                parser.instruction(Void, name, args);
            }
        }
    }
    parser.b.finish()
}
