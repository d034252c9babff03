//! The scalar ALU and program control: SOP1, SOP2, SOPC, SOPK and SOPP.

use crate::decode::{Encoding, Instruction, LITERAL};
use crate::wave::{EXEC, M0, State, VCC, Wave};
use crate::{bits, ones, signed};

const MODE_REGISTER: u32 = 1;

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Option<()> {
    match instruction.encoding {
        Encoding::Sopp => control(wave, instruction),
        Encoding::Sopk => with_constant(wave, instruction),
        Encoding::Sop1 => unary(wave, instruction),
        _ => binary(wave, instruction),
    }
}

fn width_of(kind: &str) -> u32 {
    if kind.ends_with("64") { 64 } else { 32 }
}

fn source(wave: &Wave, instruction: &Instruction, first_bit: u32, width: u32) -> u64 {
    let operand = instruction.field(first_bit, 8);
    let value = wave.scalar_source(operand, width, instruction.literal());
    // Only a signed operation extends a literal's sign.
    if operand == LITERAL && instruction.name.ends_with("i64") { signed(value, 32) as u64 & ones(width) } else { value }
}

fn branch_target(wave: &Wave, instruction: &Instruction) -> u64 {
    wave.pc.wrapping_add_signed(4 * signed(instruction.field(0, 16), 16))
}

fn logic(operation: &str, a: u64, b: u64) -> Option<u64> {
    Some(match operation {
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "andn2" => a & !b,
        "orn2" => a | !b,
        "nand" => !(a & b),
        "nor" => !(a | b),
        "xnor" => !(a ^ b),
        _ => return None,
    })
}

fn compare(test: &str, a: i64, b: i64) -> Option<bool> {
    Some(match test {
        "eq" => a == b,
        "lg" => a != b,
        "gt" => a > b,
        "ge" => a >= b,
        "lt" => a < b,
        "le" => a <= b,
        _ => return None,
    })
}

/// The low `width` bits as the number that they are to an operation of type `kind`.
fn number(value: u64, width: u32, kind: &str) -> i64 {
    if kind.starts_with('i') { signed(value, width) } else { (value & ones(width)) as i64 }
}

/// SOP2 and SOPC.
fn binary(wave: &mut Wave, instruction: &Instruction) -> Option<()> {
    let (stem, kind) = instruction.stem_and_type();
    let width = width_of(kind);
    let (a, b) = (source(wave, instruction, 0, width), source(wave, instruction, 8, width));
    let (x, y) = (number(a, width, kind), number(b, width, kind));
    // A count is 32 bits wide, also in a 64-bit operation.
    let count = source(wave, instruction, 8, 32);
    let shift = count as u32 % width;
    if instruction.encoding == Encoding::Sopc {
        match stem {
            "bitcmp0" => wave.scc = a >> shift & 1 == 0,
            "bitcmp1" => wave.scc = a >> shift & 1 == 1,
            "setvskip" => wave.mode.0 = wave.mode.0 & !(1 << 28) | bits(a, shift, 1) << 28,
            _ => wave.scc = compare(stem.strip_prefix("cmp_")?, x, y)?,
        }
        return Some(());
    }
    let carry = i64::from(wave.scc);
    let overflow = |exact: i64| (exact as u64, number(exact as u64, 32, kind) != exact);
    let nonzero = |value: u64| (value, value & ones(width) != 0);
    let (result, scc) = match stem {
        "add" => overflow(x + y),
        "sub" => overflow(x - y),
        "addc" => overflow(x + y + carry),
        "subb" => overflow(x - y - carry),
        "min" => (x.min(y) as u64, x < y),
        "max" => (x.max(y) as u64, x > y),
        "cselect" => (if wave.scc { a } else { b }, wave.scc),
        "mul" => (a.wrapping_mul(b), wave.scc),
        "bfm" => (ones(source(wave, instruction, 0, 32) as u32 % width) << shift, wave.scc),
        "lshl" => nonzero(a << shift),
        "lshr" => nonzero(a >> shift),
        "ashr" => nonzero((x >> shift) as u64),
        "absdiff" => nonzero(signed((x - y) as u64, 32).unsigned_abs()),
        "bfe" => nonzero(match bits(count, 16, 7).min(width - shift) {
            0 => 0,
            length => number(a >> shift, length, kind) as u64,
        }),
        "cbranch_g" => {
            fork(wave, source(wave, instruction, 0, 64), source(wave, instruction, 8, 64));
            return Some(());
        }
        _ => nonzero(logic(stem, a, b)?),
    };
    wave.set_sgprs(instruction.field(16, 7), width, result);
    wave.scc = scc;
    Some(())
}

fn unary(wave: &mut Wave, instruction: &Instruction) -> Option<()> {
    let (stem, kind) = instruction.stem_and_type();
    let width = width_of(kind);
    let mut destination = instruction.field(16, 7);
    let a = source(wave, instruction, 0, width);
    let old = wave.sgpr_pair(destination);
    let chosen_bit = 1 << (source(wave, instruction, 0, 32) as u32 % width);
    let quads = || (0..16).filter(|quad| a >> (4 * quad) & 15 != 0);
    let lowest = |value: u64| (0..width).position(|bit| value >> bit & 1 != 0).map_or(!0, |bit| bit as u64);
    let highest = |value: u64| (0..width).rev().position(|bit| value >> bit & 1 != 0).map_or(!0, |bit| bit as u64);
    let result = match stem {
        "mov" => a,
        "cmov" => [old, a][usize::from(wave.scc)],
        "not" => !a,
        "wqm" => quads().map(|quad| 15 << (4 * quad)).sum(),
        "quadmask" => quads().map(|quad| 1 << quad).sum(),
        "brev" => a.reverse_bits() >> (64 - width),
        "bcnt0_i32" => u64::from(width - a.count_ones()),
        "bcnt1_i32" => u64::from(a.count_ones()),
        "ff0_i32" => lowest(!a),
        "ff1_i32" => lowest(a),
        "flbit" | "flbit_i32" => highest(if number(a, width, kind) < 0 && kind.starts_with('i') { !a } else { a }),
        "sext_i32" => signed(a, kind[1..].parse().ok()?) as u64,
        "abs" => signed(a, 32).unsigned_abs(),
        "bitset0" => old & !chosen_bit,
        "bitset1" => old | chosen_bit,
        "getpc" => wave.pc,
        "swappc" => std::mem::replace(&mut wave.pc, a),
        "setpc" => {
            wave.pc = a;
            return Some(());
        }
        "movrels" => wave.sgpr_pair(instruction.field(0, 8).wrapping_add(wave.sgpr(M0))),
        "movreld" => {
            destination = destination.wrapping_add(wave.sgpr(M0));
            a
        }
        "cbranch" => {
            join(wave, a as u32);
            return Some(());
        }
        _ => {
            let (before, after) = (wave.exec(), logic(stem.strip_suffix("_saveexec")?, a, wave.exec())?);
            wave.set_sgprs(destination, 64, before);
            wave.set_sgprs(EXEC, 64, after);
            wave.scc = after != 0;
            return Some(());
        }
    };
    if matches!(stem, "not" | "wqm" | "quadmask" | "bcnt0_i32" | "bcnt1_i32" | "abs") {
        wave.scc = result & ones(width) != 0;
    }
    wave.set_sgprs(destination, if stem.ends_with("_i32") { 32 } else { width }, result);
    Some(())
}

fn with_constant(wave: &mut Wave, instruction: &Instruction) -> Option<()> {
    let (stem, kind) = instruction.stem_and_type();
    let register = instruction.field(16, 7);
    let old = number(wave.sgpr(register).into(), 32, kind);
    let constant = number(instruction.field(0, 16).into(), 16, kind);
    let (is_mode, first_bit) = (instruction.field(0, 6) == MODE_REGISTER, instruction.field(6, 5));
    let field = (ones(instruction.field(11, 5) + 1) << first_bit) as u32;
    let mut result = old;
    match stem {
        "movk" => result = constant,
        "cmovk" => result = if wave.scc { constant } else { old },
        "mulk" => result *= constant,
        "addk" => {
            result += constant;
            wave.scc = i32::try_from(result).is_err();
        }
        "getreg" => result = i64::from((hardware_register(wave, instruction.field(0, 6))? & field) >> first_bit),
        "setreg" | "setreg_imm32" if is_mode => {
            let value = if stem == "setreg" { old as u32 } else { instruction.literal() };
            wave.mode.0 = wave.mode.0 & !field | value << first_bit & field;
        }
        "cbranch_i" => {
            fork(wave, wave.sgpr_pair(register), branch_target(wave, instruction));
            return Some(());
        }
        _ => wave.scc = compare(stem.strip_prefix("cmpk_")?, old, constant)?,
    }
    wave.set_sgprs(register, 32, result as u64);
    Some(())
}

fn hardware_register(wave: &Wave, number: u32) -> Option<u32> {
    let status =
        [(0, wave.scc), (9, wave.exec() == 0), (10, wave.sgpr_pair(VCC) == 0), (11, wave.is_in_group), (16, true)];
    Some(match number {
        MODE_REGISTER => wave.mode.0,
        2 => status.into_iter().map(|(bit, is_set)| u32::from(is_set) << bit).sum(),
        5 | 6 => wave.allocations[number as usize - 5],
        // Waves run one at a time in one place, and nothing is ever outstanding.
        4 | 7 => 0,
        _ => return None,
    })
}

fn control(wave: &mut Wave, instruction: &Instruction) -> Option<()> {
    let mut taken = false;
    match instruction.operation() {
        "endpgm" => wave.state = State::Ended,
        "barrier" => wave.state = State::AtBarrier,
        "branch" => taken = true,
        "cbranch_scc0" => taken = !wave.scc,
        "cbranch_scc1" => taken = wave.scc,
        "cbranch_vccz" => taken = wave.sgpr_pair(VCC) == 0,
        "cbranch_vccnz" => taken = wave.sgpr_pair(VCC) != 0,
        "cbranch_execz" => taken = wave.exec() == 0,
        "cbranch_execnz" => taken = wave.exec() != 0,
        "nop" | "waitcnt" | "sleep" | "setprio" | "icache_inv" | "incperflevel" | "decperflevel" | "ttracedata" => {}
        // No debugger is attached, and so there is no trap handler.
        "trap" => {}
        debug if debug.starts_with("cbranch_cdbg") => {}
        _ => return None,
    }
    if taken {
        wave.pc = branch_target(wave, instruction);
    }
    Some(())
}

/// Runs the side with fewer lanes first, and pushes the other on the stack in s0 upward that MODE.CSP points into.
fn fork(wave: &mut Wave, condition: u64, target: u64) {
    let (passing, failing) = ((wave.exec() & condition, target), (wave.exec() & !condition, wave.pc));
    if failing.0 == 0 {
        wave.pc = target;
    } else if passing.0 != 0 {
        let (now, later) =
            if failing.0.count_ones() < passing.0.count_ones() { (failing, passing) } else { (passing, failing) };
        let top = 4 * (wave.mode.0 >> 29);
        wave.set_sgprs(top, 64, later.0);
        wave.set_sgprs(top + 2, 64, later.1);
        wave.mode.0 = wave.mode.0.wrapping_add(1 << 29);
        wave.set_sgprs(EXEC, 64, now.0);
        wave.pc = now.1;
    }
}

fn join(wave: &mut Wave, depth_at_fork: u32) {
    if wave.mode.0 >> 29 != depth_at_fork {
        wave.mode.0 = wave.mode.0.wrapping_sub(1 << 29);
        let top = 4 * (wave.mode.0 >> 29);
        wave.set_sgprs(EXEC, 64, wave.sgpr_pair(top));
        wave.pc = wave.sgpr_pair(top + 2);
    }
}
