//! The constants that a stage's addresses depend on, such as the strides that the console keeps in a buffer.
//!
//! Only the bits that can reach an address are pinned. So a counter that is masked to an index makes a few versions of
//! a shader, and not one for each of its values.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::bits::Bits;
use crate::gcn::stored::{Binding, Body, Extent, Pin, Space};
use crate::ir::{Cfg, Op, Program, Table, Type, Value};

/// A binding, and a word of it, as in a [`Pin`].
pub(super) type Source = (u16, u32);

/// The bits of each constant that can reach an address.
pub(super) fn wanted(program: &Program, body: &Body<'_>) -> BTreeMap<Source, u32> {
    let (cfg, mut masks) = (Cfg::new(program), Table::filled(program.value_count(), 0));
    let accesses = program.instructions().filter(|&it| Space::of(program.op_of(it), &program.interface).is_some());
    let mut pending: Vec<(Value, u32)> = accesses.map(|access| (program.args(access)[2], u32::MAX)).collect();
    let mut sources = BTreeMap::new();
    while let Some((value, mask)) = pending.pop() {
        if mask & !masks[value] == 0 {
            continue;
        }
        masks[value] |= mask;
        if let Some(source) = source_of(program, body, value) {
            *sources.entry(source).or_default() |= mask;
        } else if program.op_of(value) == Op::Phi {
            let block = program.inst(value).block;
            let position = program.blocks[block].phis.iter().position(|&phi| phi == value);
            pending.extend(cfg.incoming(program, block).filter_map(|(_, edge)| Some((edge.args[position?], mask))));
        } else {
            pending.extend(program.args(value).iter().copied().zip(operand_masks(program, value, mask)));
        }
    }
    sources
}

/// The bits of each operand that reach the bits `mask` of the result, for the arithmetic that layouts are made of.
fn operand_masks(program: &Program, value: Value, mask: u32) -> [u32; 3] {
    let constant = |position: usize| program.args(value).get(position).and_then(|&arg| program.constant(arg));
    let [first, second, third] = [0, 1, 2].map(|position| constant(position).map(|bits| bits as u32));
    let and_below = u32::MAX.unbounded_shr(mask.leading_zeros());
    match (program.op_of(value), second, third) {
        (Op::And, ..) => [mask & second.unwrap_or(!0), mask & first.unwrap_or(!0), 0],
        (Op::Or | Op::Xor | Op::Not, ..) => [mask; 3],
        (Op::IAdd | Op::ISub | Op::IMul, ..) => [and_below; 3],
        (Op::Select, ..) => [0, mask, mask],
        (Op::Shl, Some(count), _) => [mask.unbounded_shr(count), 0, 0],
        (Op::UShr, Some(count), _) => [mask.unbounded_shl(count), 0, 0],
        (Op::Shl | Op::UShr | Op::SShr, ..) => [u32::MAX; 3],
        (Op::UBfe | Op::SBfe, Some(offset), Some(count)) => {
            [(!u32::MAX.unbounded_shl(count) & and_below).unbounded_shl(offset), 0, 0]
        }
        _ => [0; 3],
    }
}

/// What `pins` say of the program's values.
pub(super) fn known(program: &Program, body: &Body<'_>, pins: &[Pin]) -> FxHashMap<Value, Bits> {
    let pins: FxHashMap<Source, Bits> =
        pins.iter().map(|pin| ((pin.binding, pin.word), Bits::new(pin.bits, !pin.mask))).collect();
    program.instructions().filter_map(|value| Some((value, *pins.get(&source_of(program, body, value)?)?))).collect()
}

/// Where `value` is loaded from, if that is one word that does not change during the draw.
fn source_of(program: &Program, body: &Body<'_>, value: Value) -> Option<Source> {
    let (load, component) = match program.op_of(value) {
        Op::Extract(component) => (program.args(value)[0], component.into()),
        _ if program.ty(value) == Type::I32 => (value, 0),
        _ => return None,
    };
    let (binding, index) = constant_load(program, body, load)?;
    let bias = match body.bindings[usize::from(binding)] {
        Binding::DrawData => None,
        Binding::Buffer(buffer) => Some(u32::from(buffer.extent) + Extent::Bias as u32),
        _ => return None,
    };
    Some((binding, without_bias(program, body, index, bias, 6)?.checked_add(component)?))
}

/// The binding and the index.
fn constant_load(program: &Program, body: &Body<'_>, value: Value) -> Option<(u16, Value)> {
    let Op::LoadConstant(memory, _) = program.op_of(value) else { return None };
    let binding = program.interface.memories[memory].binding()?.binding.checked_sub(body.first_binding)?;
    ((binding as usize) < body.bindings.len()).then(|| (binding as u16, program.args(value)[1]))
}

/// What `index` would be if the word `bias` of the draw data were 0, as it is for a V# at the start of its range.
fn without_bias(program: &Program, body: &Body<'_>, index: Value, bias: Option<u32>, depth: u32) -> Option<u32> {
    if let Some(bits) = program.constant(index) {
        return Some(bits as u32);
    }
    if let Some((binding, word)) = constant_load(program, body, index) {
        let is_draw_data = body.bindings[usize::from(binding)] == Binding::DrawData;
        return (is_draw_data && program.constant(word)? == u64::from(bias?)).then_some(0);
    }
    let operand = |&arg: &Value| without_bias(program, body, arg, bias, depth.checked_sub(1)?).map(u64::from);
    let args: Vec<u64> = program.args(index).iter().map(operand).collect::<Option<_>>()?;
    program.op_of(index).eval(Type::I32, Type::I32, &args).map(|bits| bits as u32)
}
