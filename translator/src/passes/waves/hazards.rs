//! Finds the accesses to memory that may rely on a wave's lanes running in lockstep.
//!
//! Such an access may touch a word that another lane touched since the last barrier, where one of
//! the two writes. Shared memory is checked by [`Survey`]. In a buffer, only reading back after
//! a write counts, and a lane that uses its own index again is taken to own that word.

use super::footprint::{Footprints, Survey};
use super::uniformity::Uniformity;
use crate::ir::{Cfg, Class, Handle, MemoryDecl, Op, Program, Table, Value};

/// Rounds after which everything is taken to have been touched at the head of a loop.
const PATIENCE: usize = 8;

/// What has happened since the last barrier. In the last two, each bit is a buffer or an image.
#[derive(Clone, Copy, Default, PartialEq)]
struct Touched {
    shared: Footprints,
    stored_to: u64,
    updated_in: u64,
}

impl Touched {
    const ALL: Self = Self { shared: !0, stored_to: !0, updated_in: !0 };

    fn union(self, other: Self) -> Self {
        Self {
            shared: self.shared | other.shared,
            stored_to: self.stored_to | other.stored_to,
            updated_in: self.updated_in | other.updated_in,
        }
    }

    /// Whether `access` must come after what has happened.
    fn orders(self, access: &Access, survey: &mut Survey<'_>) -> bool {
        let Touched { shared, updated_in, .. } = access.touches;
        access.buffer_read & (self.stored_to | self.updated_in) | updated_in & self.stored_to != 0
            || shared != 0 && survey.clashes(shared.trailing_zeros() as usize, self.shared)
    }
}

struct Access {
    value: Value,
    touches: Touched,
    buffer_read: u64,
}

/// The accesses that must wait for the rest of their wave, in the order of their handles.
pub fn find(program: &Program, cfg: &Cfg, uniformity: &Uniformity) -> Vec<Value> {
    if program.interface.workgroup_len() == 1 {
        return Vec::new();
    }
    let mut touching = Vec::with_capacity(64);
    let mut spans = Table::filled(program.blocks.len(), 0..0);
    for &block in &cfg.order {
        let start = touching.len();
        touching
            .extend(program.blocks[block].insts.iter().filter(|&&value| program.op_of(value).class() != Class::Pure));
        spans[block] = start..touching.len();
    }
    let owned = owned_buffers(program, &touching, uniformity);
    let mut survey = Survey::new(program, cfg);
    let accesses: Vec<_> = touching.iter().map(|&value| access(program, &mut survey, owned, value)).collect();

    let mut at_start = Table::filled(program.blocks.len(), Touched::default());
    let mut hazards = Vec::new();
    for round in 0.. {
        let mut changed = false;
        hazards.clear();
        for &block in &cfg.order {
            if round == PATIENCE && cfg.is_loop_head(block) {
                at_start[block] = Touched::ALL;
            }
            let mut touched = at_start[block];
            for access in accesses[spans[block].clone()].iter().flatten() {
                if program.op_of(access.value) == Op::Barrier {
                    touched = Touched::default();
                } else if touched.orders(access, &mut survey) {
                    hazards.push(access.value);
                    touched = access.touches;
                } else {
                    touched = touched.union(access.touches);
                }
            }
            for edge in program.blocks[block].terminator.edges() {
                let merged = at_start[edge.to].union(touched);
                changed |=
                    std::mem::replace(&mut at_start[edge.to], merged) != merged && cfg.rank(edge.to) <= cfg.rank(block);
            }
        }
        if !changed {
            break;
        }
    }
    hazards.sort_unstable();
    hazards
}

fn bit(resource: impl Handle) -> u64 {
    1 << (resource.index() % 32)
}

/// The buffers that are loaded from and stored to at one index only, which differs between lanes. It may include
/// others that are only read or only written.
fn owned_buffers(program: &Program, touching: &[Value], uniformity: &Uniformity) -> u64 {
    let mut indices = [Value::NONE; 32];
    let (mut shared, mut read, mut written) = (0, 0, 0);
    for &value in touching {
        let Some(memory) = program.op_of(value).memory() else { continue };
        match program.op_of(value) {
            Op::Load(..) => read |= bit(memory),
            Op::Store(..) => written |= bit(memory),
            _ => shared |= bit(memory),
        }
        let index = program.args(value)[2];
        if std::mem::replace(&mut indices[memory.index() % 32], index).present().is_some_and(|earlier| earlier != index)
        {
            shared |= bit(memory);
        }
    }
    for &value in touching {
        if let Some(memory) = program.op_of(value).memory()
            && read & written & !shared & bit(memory) != 0
            && uniformity.is_uniform_under(program.args(value)[2], program.args(value)[0])
        {
            shared |= bit(memory);
        }
    }
    !shared
}

fn access(program: &Program, survey: &mut Survey<'_>, owned: u64, value: Value) -> Option<Access> {
    let op = program.op_of(value);
    let mut access = Access { value, touches: Touched::default(), buffer_read: 0 };
    let resource = match op {
        Op::Barrier => return Some(access),
        Op::ImageLoad(image) | Op::ImageStore(image) | Op::ImageAtomic(image, _) => {
            // Without this mark the guest's caches promise nothing either.
            u64::from(program.interface.images[image].coherent) * (bit(image) << 32)
        }
        Op::Load(memory, _) | Op::Store(memory, _) | Op::StoreNarrow(memory, _) | Op::Atomic(memory, _) => {
            match program.interface.memories[memory] {
                MemoryDecl::Storage { .. } | MemoryDecl::Device => bit(memory) & !owned,
                MemoryDecl::Shared { .. } => {
                    access.touches.shared = 1 << survey.add(value);
                    return Some(access);
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    match op {
        Op::Load(..) | Op::ImageLoad(_) => access.buffer_read = resource,
        Op::Atomic(..) | Op::ImageAtomic(..) => access.touches.updated_in = resource,
        _ => access.touches.stored_to = resource,
    }
    Some(access)
}
