//! Runs one invocation of a SPIR-V module that has only integers, truth values and one buffer.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::Op;

fn word(instruction: &Instruction, position: usize) -> u32 {
    match instruction.operands[position] {
        Operand::IdRef(word) | Operand::LiteralBit32(word) => word,
        ref other => panic!("{other:?} is not a word"),
    }
}

/// Runs `module` on `buffer`. A pointer is an index into the buffer, or the id of a variable.
pub fn run(module: &Module, buffer: &mut [u32]) {
    let mut values = HashMap::new();
    let mut variables = HashMap::new();
    for instruction in &module.types_global_values {
        let value = match instruction.class.opcode {
            Op::Constant => word(instruction, 0),
            Op::ConstantTrue => 1,
            Op::ConstantFalse => 0,
            _ => continue,
        };
        values.insert(instruction.result_id.unwrap(), value);
    }
    let blocks = &module.functions[0].blocks;
    let by_label: HashMap<_, _> = blocks.iter().map(|block| (block.label_id().unwrap(), block)).collect();
    let (mut previous, mut label) = (0, blocks[0].label_id().unwrap());
    for _ in 0..1_000_000 {
        let instructions = &by_label[&label].instructions;
        let phis = instructions.iter().filter(|phi| phi.class.opcode == Op::Phi).map(|phi| {
            let at = (1..phi.operands.len()).step_by(2).find(|&at| word(phi, at) == previous).unwrap();
            (phi.result_id.unwrap(), values[&word(phi, at - 1)])
        });
        values.extend(phis.collect::<Vec<_>>());
        previous = label;
        for instruction in instructions {
            let id = |position| word(instruction, position);
            let value = |position| values[&id(position)];
            let result = match instruction.class.opcode {
                Op::Phi | Op::SelectionMerge | Op::LoopMerge | Op::Variable => continue,
                Op::Return => return,
                Op::Branch | Op::BranchConditional | Op::Switch => {
                    label = match instruction.class.opcode {
                        Op::Branch => id(0),
                        Op::BranchConditional => id(2 - value(0) as usize),
                        _ => {
                            id((2..instruction.operands.len()).step_by(2).find(|&at| id(at) == value(0)).unwrap_or(0)
                                + 1)
                        }
                    };
                    continue;
                }
                Op::Store => {
                    match values.get(&id(0)) {
                        Some(&index) => buffer[index as usize] = value(1),
                        None => _ = variables.insert(id(0), value(1)),
                    }
                    continue;
                }
                Op::Load => values.get(&id(0)).map_or_else(|| variables[&id(0)], |&index| buffer[index as usize]),
                Op::AccessChain => value(2),
                Op::Bitcast => value(0),
                Op::Select => value(2 - value(0) as usize),
                Op::LogicalNot => value(0) ^ 1,
                Op::SNegate => value(0).wrapping_neg(),
                op => binary(op, value(0), value(1)),
            };
            values.insert(instruction.result_id.unwrap(), result);
        }
    }
    panic!("the module does not end");
}

fn binary(op: Op, a: u32, b: u32) -> u32 {
    match op {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::ShiftLeftLogical => a << b,
        Op::ShiftRightLogical => a >> b,
        Op::ShiftRightArithmetic => (a as i32 >> b) as u32,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => ((a as i32) < b as i32).into(),
        Op::SLessThanEqual => (a as i32 <= b as i32).into(),
        Op::SGreaterThan => (a as i32 > b as i32).into(),
        Op::SGreaterThanEqual => (a as i32 >= b as i32).into(),
        _ => panic!("{op:?} is not simulated"),
    }
}
