//! Makes each invocation carry several lanes of a wave, in lockstep with the rest of its [`Group`].
//!
//! A value that differs between lanes is computed once for each lane that an invocation carries,
//! and any other value once. The graph stays as it is, and all of the group takes each branch.

use smallvec::SmallVec;

use super::group::{Group, is_live, lane_bit, quad_any};
use super::uniformity::Uniformity;
use crate::error::Result;
use crate::ir::{
    Block, Builder, Builtin, Cfg, Class, Edge, Handle, Interface, Io, Memory, MemoryDecl, Near, Op, Program, Table,
    Terminator, Value,
};
use crate::passes::ranges::Ranges;

type Lanes = SmallVec<[Value; 16]>;

/// `hazards` are the instructions that must wait for the whole wave; `lanes` is how many to carry in all.
pub fn widen(
    old: &Program,
    cfg: &Cfg,
    uniformity: &Uniformity,
    hazards: &[Value],
    group: Group,
    lanes: u32,
) -> Result<Program> {
    let rows = (lanes / group.size()) as usize;
    let mut interface = old.interface.clone();
    interface.wave_size = None;
    let waves = interface.workgroup_len().div_ceil(lanes);
    if let Some(subgroup) = group.subgroup() {
        interface.workgroup_size = [(waves * group.size()).next_multiple_of(subgroup), 1, 1];
    }
    // Each row has its own copy of every private memory.
    for _ in 1..rows {
        for (_, memory) in old.interface.memories.iter() {
            interface.memories.push(if let MemoryDecl::Private { .. } = memory {
                memory.clone()
            } else {
                MemoryDecl::Device
            });
        }
    }
    let mut wide = Widener {
        old,
        uniformity,
        group,
        rows,
        b: Builder::new(interface, old.value_count() * rows.min(4)),
        ranges: Ranges::default(),
        runs: Table::filled(old.value_count(), None),
        copies: Vec::with_capacity(old.value_count() * rows.min(4)),
    };
    wide.b.reserve_blocks(old.blocks.len());

    // Blocks keep their handles.
    for _ in 1..old.blocks.len() {
        wide.b.new_block();
    }
    let start = if has_spare_waves(&old.interface, group) { wide.dismiss_waves_from(waves) } else { Block::ENTRY };
    for &block in &cfg.order {
        wide.b.switch_to(if block == Block::ENTRY { start } else { block });
        let data = &old.blocks[block];
        wide.b.reserve(data.insts.len() * rows);
        for &phi in &data.phis {
            wide.define_each(phi, |wide, _| wide.b.phi(block, old.ty(phi)));
            wide.b.check_budget()?;
        }
        for &value in &data.insts {
            let op = old.op_of(value);
            if hazards.binary_search(&value).is_ok() {
                wide.b.op(Op::SubgroupBarrier, []);
            }
            if op.class() == Class::Wave {
                let copies = wide.wave_operation(value);
                wide.define_each(value, |_, row| copies[row]);
            } else if let Some(args) = old.inst(value).padded_args().filter(|_| op.signature().is_arithmetic) {
                wide.arithmetic(value, args);
            } else {
                wide.define_each(value, |wide, row| wide.in_row(value, row));
            }
            wide.b.check_budget()?;
        }
        let terminator = wide.terminator(block);
        wide.b.terminate(terminator);
    }
    Ok(wide.b.finish())
}

/// Whether the workgroup's last subgroup has room for waves that the guest does not launch. They end at once.
pub fn has_spare_waves(interface: &Interface, group: Group) -> bool {
    let Group::Part { size, subgroup } = group else { return false };
    !interface.workgroup_len().next_multiple_of(size).is_multiple_of(subgroup)
}

struct Widener<'a> {
    old: &'a Program,
    uniformity: &'a Uniformity<'a>,
    group: Group,
    /// The number of lanes that an invocation carries.
    rows: usize,
    b: Builder,
    ranges: Ranges,
    /// Where each value's run in `copies` starts, and whether it has one for each row.
    runs: Table<Value, Option<(u32, bool)>>,
    copies: Vec<Value>,
}

impl Widener<'_> {
    fn width(&self, value: Value) -> usize {
        if self.uniformity.is_uniform(value) { 1 } else { self.rows }
    }

    /// Gives `value` a copy for each row, or one for them all.
    #[inline(always)]
    fn define_each(&mut self, value: Value, mut copy: impl FnMut(&mut Self, usize) -> Value) {
        let (start, width) = (self.copies.len(), self.width(value));
        self.copies.extend(std::iter::repeat_n(Value::NONE, width));
        for row in 0..width {
            self.copies[start + row] = copy(self, row);
        }
        self.runs[value] = Some((start as u32, width > 1));
    }

    #[inline(always)]
    fn copy(&mut self, value: Value, row: usize) -> Value {
        match self.runs[value] {
            Some((start, varies)) => self.copies[start as usize + if varies { row } else { 0 }],
            None => self.copy_constant(value),
        }
    }

    #[cold]
    fn copy_constant(&mut self, value: Value) -> Value {
        let copy = self.b.bits(self.old.ty(value), self.old.constant(value).unwrap_or(0));
        self.runs[value] = Some((self.copies.len() as u32, false));
        self.copies.push(copy);
        copy
    }

    fn all_rows(&mut self, value: Value) -> Lanes {
        (0..self.rows).map(|row| self.copy(value, row)).collect()
    }

    fn terminator(&mut self, block: Block) -> Terminator {
        let old = self.old;
        let mut edge = |edge: &Edge| {
            let mut args = SmallVec::with_capacity(edge.args.len() * self.rows);
            for (&phi, &arg) in old.blocks[edge.to].phis.iter().zip(&edge.args) {
                (0..self.width(phi)).for_each(|row| args.push(self.copy(arg, row)));
            }
            Edge { to: edge.to, args }
        };
        match &old.blocks[block].terminator {
            Terminator::Jump(only) => Terminator::Jump(edge(only)),
            Terminator::Branch(condition, edges) => {
                let edges = edges.each_ref().map(edge);
                Terminator::Branch(self.copy(*condition, 0), edges)
            }
            Terminator::Return => Terminator::Return,
        }
    }

    fn wave_operation(&mut self, value: Value) -> Lanes {
        let (group, op, args) = (self.group, self.old.op_of(value), self.old.args(value));
        if let (Op::Any | Op::Ballot(_), Some(words)) = (op, self.old.matching::<2>(args[0], Op::LaneBit))
            && self.rows as u32 * group.size() == 64
            && words.iter().all(|&word| self.uniformity.is_uniform(word))
        {
            // A mask that was made from a number gives that number back.
            let words = words.map(|word| self.copy(word, 0));
            let either = self.b.op(Op::Or, words);
            return Lanes::from_slice(&[if let Op::Ballot(word) = op {
                words[usize::from(word)]
            } else {
                self.b.op(Op::INe, (either, 0))
            }]);
        }
        let first = self.all_rows(args[0]);
        let result = match op {
            Op::Ballot(word) if self.old.interface.is_past_wave(word) => Value::ZERO,
            Op::Ballot(_) if self.uniformity.is_uniform(args[0]) => self.b.op(Op::Select, (first[0], -1, 0)),
            _ if self.uniformity.is_uniform(args[0]) => first[0],
            Op::Any => group.any(&mut self.b, &first),
            Op::Ballot(word) => group.ballot(&mut self.b, &first, word.into()),
            Op::ReadLane => {
                let lane = self.copy(args[1], 0);
                group.read_lane(&mut self.b, &first, lane)
            }
            Op::ReadFirst if args[1] == Value::TRUE || self.old.op_of(args[1]) == Op::LaneExists => {
                group.read_lane(&mut self.b, &first, Value::ZERO)
            }
            Op::ReadFirst => {
                let masks = self.all_rows(args[1]);
                group.read_first(&mut self.b, &first, &masks)
            }
            Op::Shuffle => return (0..self.rows).map(|row| self.shuffle(&first, args[1], row)).collect(),
            Op::QuadSwizzle(pattern) if group == Group::Single => {
                let source = |row: usize| row & !3 | usize::from(pattern >> (2 * (row & 3)) & 3);
                return (0..self.rows).map(|row| first[source(row) % self.rows]).collect();
            }
            Op::QuadSwizzle(pattern) => {
                return first.iter().map(|&value| group.quad_swizzle(&mut self.b, value, pattern)).collect();
            }
            _ if group == Group::Single => {
                return first.chunks(4).flat_map(|quad| vec![group.any(&mut self.b, quad); quad.len()]).collect();
            }
            _ => return first.iter().map(|&mask| quad_any(&mut self.b, mask)).collect(),
        };
        Lanes::from_slice(&[result])
    }

    fn shuffle(&mut self, values: &[Value], lane: Value, row: usize) -> Value {
        let lane = self.copy(lane, row);
        let (source_row, place) = self.group.split(&mut self.b, lane);
        // A fixed pattern of bits, which is what compilers use, reads from one known row.
        let values = match self.ranges.of(&self.b, source_row).constant() {
            Some(row) => std::slice::from_ref(&values[row as usize % values.len()]),
            None => values,
        };
        self.group.gather(&mut self.b, values, source_row, place)
    }

    fn lane(&mut self, row: usize) -> Value {
        let place = self.group.place(&mut self.b);
        self.b.op(Op::Or, (place, row as u32 * self.group.size()))
    }

    fn wave(&mut self) -> Value {
        let is_alone = self.b.interface.workgroup_len() <= self.group.size();
        let subgroup = if is_alone { Value::ZERO } else { self.b.builtin(Builtin::SubgroupId, 0) };
        let Group::Part { size, subgroup: width } = self.group else { return subgroup };
        let (first, start) = (self.b.op(Op::IMul, (subgroup, width / size)), self.group.start(&mut self.b));
        let part = self.b.op(Op::UShr, (start, size.ilog2()));
        self.b.op(Op::Or, (first, part))
    }

    /// Ends the waves that have this number or a higher one, and gives the block in which the others go on.
    fn dismiss_waves_from(&mut self, count: u32) -> Block {
        let (wave, sides) = (self.wave(), [self.b.new_block(), self.b.new_block()]);
        let exists = self.b.op(Op::ULt, (wave, count));
        self.b.terminate(Terminator::Branch(exists, sides.map(Edge::from)));
        sides[0]
    }

    fn local_id(&mut self, row: usize, axis: u8) -> Value {
        let (sizes, axis, index) = (self.old.interface.workgroup_size, usize::from(axis), self.index(row));
        let rest = self.b.op(Op::UDiv, (index, sizes[..axis].iter().product::<u32>()));
        self.b.op(Op::URem, (rest, sizes[axis]))
    }

    /// The lane's place in the guest's workgroup.
    fn index(&mut self, row: usize) -> Value {
        let (wave, lane) = (self.wave(), self.lane(row));
        let first = self.b.op(Op::IMul, (wave, self.rows as u32 * self.group.size()));
        self.b.op(Op::Or, (first, lane))
    }

    /// Rows often have equal operands, above all those that were never launched.
    fn arithmetic(&mut self, value: Value, args: Near) {
        let (op, ty, count) = (self.old.op_of(value), self.old.ty(value), self.old.args(value).len());
        let mut last = ([Value::NONE; 3], Value::NONE);
        self.define_each(value, |wide, row| {
            let args = args.map(|arg| wide.copy(arg, row));
            if args != last.0 {
                last = (args, wide.b.emit(op, ty, &args[..count]));
            }
            last.1
        });
    }

    fn in_row(&mut self, value: Value, row: usize) -> Value {
        let (old, ty) = (self.old, self.old.ty(value));
        let mut op = old.op_of(value);
        let mut args = [Value::NONE; 10];
        let args = &mut args[..old.args(value).len()];
        args.iter_mut().zip(old.args(value)).for_each(|(copy, &arg)| *copy = self.copy(arg, row));
        let is_compute = self.group.subgroup().is_some();
        // In a graphics stage, only the first row was launched, or one for each control point of a patch.
        let exists = is_compute || row < old.interface.workgroup_len() as usize;
        match op {
            Op::LaneId => return self.lane(row),
            Op::WaveId => return self.wave(),
            Op::LaneBit => {
                let lane = self.lane(row);
                return lane_bit(&mut self.b, args[0], args[1], lane);
            }
            Op::LaneExists if is_compute => {
                let index = self.index(row);
                return self.b.op(Op::ULt, (index, old.interface.workgroup_len()));
            }
            Op::LaneExists => return self.b.literal(exists),
            Op::IsLive if exists => return is_live(&mut self.b),
            Op::Input(Io::Builtin(Builtin::LocalInvocationIndex), _) => return self.index(row),
            Op::Input(Io::Builtin(Builtin::LocalInvocationId), axis) => return self.local_id(row, axis),
            Op::Input(Io::Builtin(Builtin::GlobalInvocationId), axis) => {
                let (workgroup, id) = (self.b.builtin(Builtin::WorkgroupId, axis), self.local_id(row, axis));
                let first = self.b.op(Op::IMul, (workgroup, old.interface.workgroup_size[usize::from(axis)]));
                return self.b.op(Op::IAdd, (first, id));
            }
            Op::IsLive | Op::Input(..) | Op::Barycentric(..) | Op::Interpolate(..) if !exists => {
                return self.b.bits(ty, 0);
            }
            _ if !exists && op.class() != Class::Pure => return self.b.bits(ty, 0),
            _ => {}
        }
        if let Op::Load(memory, _) | Op::Store(memory, _) | Op::StoreNarrow(memory, _) | Op::Atomic(memory, _) = &mut op
            && let MemoryDecl::Private { .. } = old.interface.memories[*memory]
        {
            *memory = Memory::new(memory.index() + row * old.interface.memories.len());
        }
        self.b.emit(op, ty, args)
    }
}
