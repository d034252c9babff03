//! Replaces a stage's accesses to the patch by its inputs and outputs.
//!
//! An access that is known to reach one column becomes a plain input or output. Any other compares its address with
//! each column that it may reach. A word that no stage wrote reads as 0, and one that no stage reads is dropped.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::homes::{Home, Homes};
use super::trace::Event;
use crate::Stage;
use crate::gcn::registers::Tessellation;
use crate::gcn::stored::{Column, Space};
use crate::ir::{Builder, Builtin, Io, Op, Program, Type, Value, rebuild};

/// Whose word of a column an access reaches.
#[derive(Clone, Copy, PartialEq)]
struct Owner {
    /// Whether it is always the running point's.
    is_own: bool,
    /// The point, if it is always the same one.
    fixed: Option<u32>,
}

/// All that one access may reach.
#[derive(Default)]
struct Reach {
    /// By their places among the homes.
    columns: BTreeMap<usize, Owner>,
    /// Whether it may reach a word that has no home.
    may_miss: bool,
}

/// `events` are those of each point that runs in `program`.
pub(super) fn use_varyings(
    program: &Program,
    events: &[Vec<Event>],
    homes: &Homes,
    settings: &Tessellation,
) -> Program {
    let mut reaches = FxHashMap::<Option<u64>, Reach>::default();
    for (running, event) in (0..).zip(events).flat_map(|(point, events)| events.iter().map(move |&it| (point, it))) {
        let reach = reaches.entry(program.constant(program.args(event.access)[1])).or_default();
        reach.may_miss |= event.index.exact().is_none() || homes.reached_by(event).next().is_none();
        for (_, place, point) in homes.reached_by(event) {
            let owner = reach.columns.entry(place).or_insert(Owner { is_own: true, fixed: Some(point) });
            *owner = Owner { is_own: owner.is_own && point == running, fixed: owner.fixed.filter(|&it| it == point) };
        }
    }
    let mut copy = rebuild(program, |b, op, ty, args| match op {
        // A domain shader's lanes are the wave lowering's, as any vertex shader's are.
        Op::LaneId if b.interface.stage != Stage::Domain => own_point(b),
        Op::LaneBit if b.interface.stage != Stage::Domain => {
            let point = own_point(b);
            has_bit(b, args[0], point)
        }
        _ if Space::of(op, &b.interface).is_none() => b.emit(op, ty, args),
        _ => match reaches.get(&b.constant(args[1])) {
            Some(reach) => access(b, reach, homes, settings, args),
            None => b.bits(ty, 0),
        },
    });
    copy.interface.workgroup_size = [1; 3];
    pass_inputs_on(copy, homes)
}

/// Outside the hull stage, an invocation has one point, or none.
fn own_point(b: &mut Builder) -> Value {
    if b.interface.stage == Stage::Hull { b.builtin(Builtin::InvocationId, 0) } else { Value::ZERO }
}

fn has_bit(b: &mut Builder, word: Value, bit: Value) -> Value {
    let field = b.op(Op::UBfe, (word, bit, 1));
    b.op(Op::INe, (field, 0))
}

/// `args` are those of a load or a store.
fn access(b: &mut Builder, reach: &Reach, homes: &Homes, settings: &Tessellation, args: &[Value]) -> Value {
    let (guard, index, stored) = (args[0], args[2], args.get(3).copied());
    let mut result = if stored.is_some() { Value::NONE } else { Value::ZERO };
    for (rank, (&place, &owner)) in reach.columns.iter().enumerate() {
        let home @ Home { column, io, component, .. } = homes.list[place];
        let point = match owner {
            _ if !home.is_arrayed => Value::ZERO,
            // Only its own point writes a word of an array, and GLSL wants to see that.
            _ if stored.is_some() => own_point(b),
            Owner { fixed: Some(point), .. } => b.literal(point),
            // An invocation that does not make the access must stay inside the array too.
            Owner { is_own: true, .. } if home.is_output || !homes.has_fewer_inputs => own_point(b),
            _ => point_at(b, column, index),
        };
        let is_certain = !reach.may_miss && if stored.is_some() { reach.columns.len() == 1 } else { rank == 0 };
        let hits = if is_certain { Value::TRUE } else { is_word_of(b, column, point, index) };
        let vertex = if home.is_arrayed { point } else { Value::NONE };
        if let Some(value) = stored {
            let value = if column.space == Space::Factors { clamp_level(b, io, value, settings) } else { value };
            let (guard, value) = (b.op(Op::And, (guard, hits)), b.with(Op::Xor, value, home.key));
            b.op(Op::Output(io, component), [guard, vertex, value]);
        } else {
            let word = match home.is_output {
                true => b.typed(Op::LoadOutput(io, component), Type::I32, [guard, vertex]),
                false => b.typed(Op::Input(io, component), Type::I32, vertex),
            };
            let word = b.with(Op::Xor, word, home.key);
            result = b.op(Op::Select, [hits, word, result]);
        }
    }
    if stored.is_some() { result } else { b.op(Op::Select, (guard, result, 0)) }
}

/// The point whose word of `column` is at `index`, or else some point of the column's array.
fn point_at(b: &mut Builder, column: Column, index: Value) -> Value {
    let distance = match column.stride {
        0.. => b.op(Op::ISub, (index, column.first)),
        _ => b.op(Op::ISub, (column.first, index)),
    };
    let point = b.op(Op::UDiv, (distance, column.stride.unsigned_abs().max(1)));
    b.op(Op::UMin, (point, column.points.checked_ilog2().unwrap_or(0)))
}

fn is_word_of(b: &mut Builder, column: Column, point: Value, index: Value) -> Value {
    let distance = b.op(Op::IMul, (point, column.stride));
    let expected = b.op(Op::IAdd, (distance, column.first));
    let points = b.literal(column.points);
    let tests = (b.op(Op::IEq, (index, expected)), has_bit(b, points, point));
    b.op(Op::And, tests)
}

/// Holds a level within `VGT_HOS_MIN_TESS_LEVEL` and `VGT_HOS_MAX_TESS_LEVEL`, unless it drops the patch.
pub(crate) fn clamp_level(b: &mut Builder, output: Io, level: Value, settings: &Tessellation) -> Value {
    let Some([least, greatest]) = settings.level_limits else { return level };
    let raised = b.op(Op::FMax, (level, least));
    let clamped = b.op(Op::FMin, (raised, greatest));
    let keeps_patch =
        if output == Io::Builtin(Builtin::TessLevelOuter) { b.op(Op::FLt, (0.0f32, level)) } else { Value::TRUE };
    b.op(Op::Select, [keeps_patch, clamped, level])
}

/// Copies the columns that the domain shader reads from the LS.
fn pass_inputs_on(program: Program, homes: &Homes) -> Program {
    let mut b = Builder::resume(program);
    for input in homes.list.iter().filter(|home| !home.is_output) {
        if let Some(output) = homes.list.iter().find(|home| home.is_output && home.column == input.column) {
            let point = own_point(&mut b);
            let source = b.op(Op::UMin, (point, input.column.points.checked_ilog2().unwrap_or(0)));
            let word = b.typed(Op::Input(input.io, input.component), Type::I32, source);
            let word = b.with(Op::Xor, word, output.key);
            let vertex = if output.is_arrayed { point } else { Value::NONE };
            b.op(Op::Output(output.io, output.component), (true, vertex, word));
        }
    }
    b.finish()
}
