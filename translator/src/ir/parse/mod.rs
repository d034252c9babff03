//! Reads the text form back, for tests. It panics on anything else.
//!
//! A text may leave its interface out, or give only what differs from [`test_interface`]. A line `; stage = ...` starts
//! again from an empty one. Any other line that starts with `;` and has no ` = ` after its first word is a comment.

mod debug;

use std::collections::HashMap;
use std::sync::Arc;

use rspirv::spirv::ImageFormat;
use serde::{Deserialize, Deserializer};

use self::debug::from_debug;
use super::text::with_interface_fields;
use super::*;

/// A compute shader with waves and workgroups of 64, a storage buffer `m0`, 64 words of shared memory `m1`, and a
/// uniform buffer `m2` of 64 words.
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

pub(super) fn table<'de, D: Deserializer<'de>>(text: D) -> Result<Arc<[u32]>, D::Error> {
    Vec::deserialize(text).map(Arc::from)
}

pub(super) fn format<'de, D: Deserializer<'de>>(text: D) -> Result<Option<ImageFormat>, D::Error> {
    let named = |name| (0..).map_while(ImageFormat::from_u32).find(|format| format!("{format:?}") == name).unwrap();
    Ok(Option::<String>::deserialize(text)?.map(named))
}

/// Applies a line `; name = value`. A declaration replaces the one of its name, or is the next of its kind.
fn set(interface: &mut Interface, name: &str, value: &str) {
    fn declare<H: Handle + std::fmt::Debug, T: serde::de::DeserializeOwned>(
        list: &mut Arena<H, T>,
        name: &str,
        value: &str,
    ) -> bool {
        match (0..=list.len()).map(H::new).find(|handle| format!("{handle:?}") == name) {
            Some(handle) if handle.index() < list.len() => list[handle] = from_debug(value),
            Some(_) => _ = list.push(from_debug(value)),
            None => return false,
        }
        true
    }
    macro_rules! set {
        ($($setting:ident),*; $($list:ident),*) => {
            match name {
                "stage" => *interface = Interface::new(from_debug(value)),
                $(stringify!($setting) => interface.$setting = from_debug(value),)*
                _ => assert!($(declare(&mut interface.$list, name, value))||*, "what is {name}?"),
            }
        };
    }
    with_interface_fields!(set);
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
            _ if text.contains('*') => {
                let (bits, count) = text.split_once('*').unwrap();
                self.b.bits(Type::I32.vector(count.parse().unwrap()), integer(bits))
            }
            _ if text.ends_with('l') => self.b.literal(integer(&text[..text.len() - 1])),
            _ if text.starts_with("0x") || !text.contains(['.', 'e']) => self.b.literal(integer(text) as u32),
            _ => self.b.literal(text.trim_end_matches('f').parse::<f32>().unwrap()),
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
        match from_debug(name) {
            Op::Phi => self.b.phi(self.b.block(), ty),
            op => self.b.append(op, ty, &args),
        }
    }
}

pub fn parse(text: &str) -> Program {
    let mut parser = Parser { b: Builder::new(test_interface(), 0), values: HashMap::new() };
    for line in text.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [";", name, "=", ref value @ ..] => set(parser.b.interface_mut(), name, &value.join(" ")),
            [] | [";", ..] => {}
            [label] if label.ends_with(':') => {
                let block = parser.block(label.trim_end_matches(':'));
                parser.b.switch_to(block);
            }
            ["return"] => {}
            ["join", join] => {
                let join = parser.block(join);
                parser.b.name_join(join);
            }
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
                let value = parser.instruction(from_debug(ty), name, args);
                parser.values.insert(result.trim_end_matches(':'), value);
            }
            [name, ref args @ ..] => {
                parser.instruction(Type::Void, name, args);
            }
        }
    }
    parser.b.finish()
}

#[test]
fn all_that_is_printed_is_read_back() {
    let text = "\
; stage = Pixel
; wave_size = Some(32)
; flow = PerLane
; denormals32 = Flush
; modes = [DepthLess, Invocations(2)]
; overlaps = [[Binding { set: 0, binding: 1, count: 1 }, Binding { set: 2, binding: 3, count: 4 }]]
; zero_outside = [(t0, 7)]
; needed_copies = [OutputCopy { from: 1, to: 2 }]
; m0 = Constant([1, 2, 3])
; m1 = Device
; t0 = ImageDecl { binding: Binding { set: 0, binding: 1, count: 1 }, dim: D2, texel: Float, storage: Some(Rg16f), coherent: true }
; s0 = SamplerDecl { binding: Binding { set: 2, binding: 3, count: 4 } }
b0:
  v0: F32x4 = ImageLoad(t0) true 0 0x5*2 _
  v1: F32 = Extract(3) v0
  v2: F32 = FMul v1 1e-7f
  v3: F64 = Select false 0x3ff0000000000000l 0x0l
  v4: F32 = SubgroupReduce(FMin,Exclusive) v2
  Output(Builtin(FragDepth),0) true _ v4
  join b1
  jump b1(0x7fe,-2.5f)
b1:
  v5: I32 = Phi
  v6: F32 = Phi
  return
";
    assert_eq!(parse(text).to_string(), text);
}
