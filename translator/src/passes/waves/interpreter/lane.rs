//! What one lane holds, and the instructions that need no other lane.

use fastrand::Rng;

use crate::ir::{AtomicOp, Block, Builtin, Interface, Io, Memory, MemoryDecl, Op, Program, Table, Terminator, Value};

/// What an operation gives where its result is undefined.
const RUBBISH: u64 = 0xdead_beef;

/// The one workgroup that runs.
const WORKGROUP: u32 = 3;

pub struct Memories(Table<Memory, Vec<u32>>);

impl Memories {
    /// Shared memory starts with random words.
    pub fn new(interface: &Interface, buffers: &[(Memory, Vec<u32>)], random: &mut Rng) -> Self {
        let contents = |(memory, declaration): (Memory, &MemoryDecl)| match *declaration {
            MemoryDecl::Shared { words } => (0..words).map(|_| random.u32(..4)).collect(),
            _ => buffers.iter().find(|(given, _)| *given == memory).map_or(Vec::new(), |(_, words)| words.clone()),
        };
        Self(interface.memories.iter().map(contents).collect())
    }

    pub fn words(&self, memory: Memory) -> &[u32] {
        &self.0[memory]
    }

    fn load(&self, memory: Memory, index: u128, count: usize) -> u128 {
        let word = |at: usize| u128::from(self.0[memory].get(index as usize + at).copied().unwrap_or(0));
        (0..count).map(|at| word(at) << (32 * at)).sum()
    }

    fn store(&mut self, memory: Memory, index: u128, count: usize, bits: u128) {
        let words = self.0[memory].iter_mut().skip(index as usize).take(count);
        words.enumerate().for_each(|(at, word)| *word = (bits >> (32 * at)) as u32);
    }
}

pub struct Lane<'a> {
    program: &'a Program,
    /// Its place in the workgroup.
    index: u32,
    pub subgroup: u32,
    /// The block that it is in, and how many of that block's instructions it has run; `None` once it has ended.
    pub place: Option<(Block, usize)>,
    /// The components of a vector take 32 bits each, the first lowest.
    values: Table<Value, u128>,
}

impl<'a> Lane<'a> {
    pub fn new(program: &'a Program, index: u32, subgroup: u32) -> Self {
        let values = Table::filled(program.value_count(), RUBBISH.into());
        Self { program, index, subgroup, place: Some((Block::ENTRY, 0)), values }
    }

    /// The instruction that it runs next, unless that is a terminator.
    pub fn next(&self) -> Option<Value> {
        self.place.and_then(|(block, done)| self.program.blocks[block].insts.get(done).copied())
    }

    pub fn read(&self, value: Value) -> u128 {
        let splat = |bits: u64| (0..self.program.ty(value).components()).map(|at| u128::from(bits) << (32 * at)).sum();
        self.program.constant(value).map_or(self.values[value], splat)
    }

    pub fn finish(&mut self, value: Value, result: u128) {
        self.values[value] = result;
        self.place = self.place.map(|(block, done)| (block, done + 1));
    }

    pub fn leave_block(&mut self) {
        let edge = self.place.and_then(|(block, _)| match &self.program.blocks[block].terminator {
            Terminator::Jump(edge) => Some(edge),
            Terminator::Branch(condition, edges) => Some(&edges[usize::from(self.read(*condition) == 0)]),
            Terminator::Return => None,
        });
        self.place = edge.map(|edge| (edge.to, 0));
        let Some(edge) = edge else { return };
        let passed: Vec<u128> = edge.args.iter().map(|&arg| self.read(arg)).collect();
        self.program.blocks[edge.to].phis.iter().zip(passed).for_each(|(&phi, bits)| self.values[phi] = bits);
    }

    pub fn compute(&self, value: Value, memories: &mut Memories) -> u128 {
        let (program, op, ty) = (self.program, self.program.op_of(value), self.program.ty(value));
        let (args, wave) = (program.args(value), program.interface.wave_size.unwrap_or(1));
        let arg = |position: usize| self.read(args[position]);
        match op {
            _ if op.is_guarded() && arg(0) == 0 => 0,
            Op::Load(memory, _) => memories.load(memory, arg(2), ty.components()),
            Op::LoadConstant(memory, _) => memories.load(memory, arg(1), ty.components()),
            Op::Store(memory, _) => {
                memories.store(memory, arg(2), program.ty(args[3]).components(), arg(3));
                0
            }
            Op::Atomic(memory, atomic) => {
                let old = memories.load(memory, arg(2), 1);
                let new = match atomic {
                    AtomicOp::Add => old + arg(3),
                    AtomicOp::Xor => old ^ arg(3),
                    AtomicOp::UMax => old.max(arg(3)),
                    AtomicOp::Exchange => arg(3),
                    _ => panic!("{op:?} is not interpreted"),
                };
                memories.store(memory, arg(2), 1, new);
                old
            }
            Op::BufferWords(memory) => memories.words(memory).len() as u128,
            Op::Select => arg(if arg(0) != 0 { 1 } else { 2 }),
            Op::Vector => (0..ty.components()).map(|at| arg(at) << (32 * at)).sum(),
            Op::Extract(at) => arg(0) >> (32 * at) & u128::from(u32::MAX),
            Op::LaneId => (self.index % wave).into(),
            Op::WaveId => (self.index / wave).into(),
            Op::LaneExists => (self.index < program.interface.workgroup_len()).into(),
            Op::LaneBit => (arg(1) << 32 | arg(0)) >> (self.index % wave) & 1,
            Op::Input(Io::Builtin(builtin), axis) => self.builtin(builtin, axis.into()).into(),
            _ => {
                let bits = [0, 1, 2, 3].map(|position| args.get(position).map_or(0, |&arg| self.read(arg) as u64));
                op.eval(ty, program.ty(args[0]), &bits).unwrap_or(RUBBISH & ty.mask()).into()
            }
        }
    }

    fn builtin(&self, builtin: Builtin, axis: usize) -> u32 {
        let sizes = self.program.interface.workgroup_size;
        let local_id = || self.index / sizes[..axis].iter().product::<u32>() % sizes[axis];
        match builtin {
            Builtin::LocalInvocationIndex => self.index,
            Builtin::LocalInvocationId => local_id(),
            Builtin::WorkgroupId => WORKGROUP,
            Builtin::GlobalInvocationId => WORKGROUP * sizes[axis] + local_id(),
            Builtin::SubgroupId => self.index / self.subgroup,
            Builtin::SubgroupLocalInvocationId => self.index % self.subgroup,
            _ => panic!("{builtin:?} is not interpreted"),
        }
    }
}
