//! What each access touches, and whether two accesses can touch the same bytes in different lanes of a wave.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::addresses::Addresses;
use super::spread::{Extent, LaneBox, Spread};
use super::uniformity::Uniformity;
use crate::ImageDim;
use crate::ir::{AtomicOp, Binding, Cfg, Image, Interface, Kind, Memory, MemoryDecl, Op, Program, Table, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Resource {
    Memory(Memory),
    Image(Image),
}

impl Resource {
    /// What an instruction reads or writes, if that can change while the program runs, and is not the lane's own.
    #[inline]
    pub fn of(interface: &Interface, op: Op) -> Option<Self> {
        match op {
            Op::Load(memory, _) | Op::Store(memory, _) | Op::StoreNarrow(memory, _) | Op::Atomic(memory, _) => {
                let is_common = matches!(
                    interface.memories[memory],
                    MemoryDecl::Storage { .. } | MemoryDecl::Shared { .. } | MemoryDecl::Device
                );
                is_common.then_some(Self::Memory(memory))
            }
            Op::ImageLoad(image) | Op::ImageStore(image) | Op::ImageAtomic(image, _) => Some(Self::Image(image)),
            Op::Sample(image, _) | Op::Gather(image, ..) | Op::Fetch(image) if !interface.overlaps.is_empty() => {
                Some(Self::Image(image))
            }
            _ => None,
        }
    }
}

/// How the bytes of two resources lie.
#[derive(PartialEq)]
pub enum Relation {
    Apart,
    /// Equal addresses are the same bytes, and different addresses are different bytes.
    Same,
    /// Any address of one may be any address of the other.
    Overlapping,
}

/// Which of a program's resources may share bytes.
pub struct Aliasing<'a> {
    interface: &'a Interface,
    overlaps: FxHashSet<[Binding; 2]>,
}

impl<'a> Aliasing<'a> {
    pub fn new(interface: &'a Interface) -> Self {
        Self { interface, overlaps: interface.overlaps.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect() }
    }

    fn binding(&self, resource: Resource) -> Option<Binding> {
        match resource {
            Resource::Memory(memory) => self.interface.memories[memory].binding(),
            Resource::Image(image) => Some(self.interface.images[image].binding),
        }
    }

    fn is_device(&self, resource: Resource) -> bool {
        matches!(resource, Resource::Memory(memory) if self.interface.memories[memory] == MemoryDecl::Device)
    }

    /// Whether a pointer may reach it. A sampled image is the application's copy, unless it is a texel buffer.
    fn is_addressable(&self, resource: Resource) -> bool {
        match resource {
            Resource::Memory(_) => self.binding(resource).is_some(),
            Resource::Image(image) => {
                let image = &self.interface.images[image];
                image.storage.is_some() || image.dim == ImageDim::Buffer
            }
        }
    }

    pub fn relation(&self, a: Resource, b: Resource) -> Relation {
        if a == b || self.is_device(a) && self.is_device(b) {
            return Relation::Same;
        }
        let overlap = match (self.binding(a), self.binding(b)) {
            (Some(a), Some(b)) => a == b || self.overlaps.contains(&[a, b]),
            _ => self.is_device(a) && self.is_addressable(b) || self.is_device(b) && self.is_addressable(a),
        };
        if overlap { Relation::Overlapping } else { Relation::Apart }
    }
}

/// What an access does. Two with the same use may run in either order, unless that is `Write`.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
    /// A store of this constant to one word.
    Set(Value),
    /// An atomic whose order among its like cannot be seen, as nothing uses its result.
    Update(AtomicOp),
}

struct Footprint {
    lanes: LaneBox,
    /// The bytes of a memory, or the coordinates of a texel. With none, the access may touch anything.
    extents: SmallVec<[Extent; 1]>,
    /// The first and the last byte of a memory that any lane can touch.
    bounds: [u64; 2],
}

/// The footprints of a program's accesses, worked out as they are asked for. Most are never.
pub struct Survey<'a> {
    program: &'a Program,
    cfg: &'a Cfg,
    uniformity: &'a Uniformity<'a>,
    aliasing: &'a Aliasing<'a>,
    accesses: &'a [(Value, Resource)],
    addresses: Option<Addresses<'a>>,
    footprints: Vec<Option<Footprint>>,
    used: OnceCell<Table<Value, bool>>,
}

impl<'a> Survey<'a> {
    pub fn new(uniformity: &'a Uniformity<'a>, aliasing: &'a Aliasing<'a>, accesses: &'a [(Value, Resource)]) -> Self {
        let (program, cfg, used) = (uniformity.program, uniformity.cfg, OnceCell::new());
        Self { program, cfg, uniformity, aliasing, accesses, addresses: None, footprints: Vec::new(), used }
    }

    /// Whether the order of two accesses, given by their places in the list, can matter to lanes of one wave.
    pub fn clash(&mut self, pair: [usize; 2]) -> bool {
        let [(a, first), (b, second)] = pair.map(|number| self.accesses[number]);
        let relation = self.aliasing.relation(first, second);
        if relation == Relation::Apart {
            return false;
        }
        let usage = self.usage(a);
        if usage != Use::Write && usage == self.usage(b) {
            return false;
        }
        relation == Relation::Overlapping || !self.have_one_element(a, b, first) || self.can_meet(pair)
    }

    fn addresses(&mut self) -> &mut Addresses<'a> {
        self.addresses.get_or_insert_with(|| Addresses::new(self.program, self.cfg, self.uniformity))
    }

    /// Two elements of an array of descriptors may overlap in any way.
    fn have_one_element(&mut self, a: Value, b: Value, resource: Resource) -> bool {
        let element = |access: Value| self.program.args(access)[usize::from(self.program.op_of(access).is_guarded())];
        let (a, b) = (element(a), element(b));
        self.aliasing.binding(resource).is_none_or(|binding| binding.count == 1)
            || a == b && self.addresses().is_fixed(a)
    }

    fn usage(&self, access: Value) -> Use {
        use AtomicOp::*;
        let (program, args) = (self.program, self.program.args(access));
        let is_used = || self.used.get_or_init(|| used_values(program, self.cfg))[access];
        match program.op_of(access) {
            Op::Store(..) if program.op_of(args[3]).kind() == Kind::Const && words(program, args[3]) == 1 => {
                Use::Set(args[3])
            }
            Op::Atomic(_, atomic) | Op::ImageAtomic(_, atomic) if words(program, access) == 1 && !is_used() => {
                match atomic {
                    Add | Sub => Use::Update(Add),
                    UMin | UMax | SMin | SMax | And | Or | Xor => Use::Update(atomic),
                    _ => Use::Write,
                }
            }
            op if op.has_effect() => Use::Write,
            _ => Use::Read,
        }
    }

    fn can_meet(&mut self, pair: [usize; 2]) -> bool {
        self.footprints.resize_with(self.accesses.len(), || None);
        for number in pair {
            if self.footprints[number].is_none() {
                self.footprints[number] = Some(self.footprint(self.accesses[number]));
            }
        }
        let shape = self.addresses().shape;
        let [Some(a), Some(b)] = pair.map(|number| &self.footprints[number]) else { return true };
        a.bounds[0].max(b.bounds[0]) <= a.bounds[1].min(b.bounds[1])
            && shape.can_meet([&a.extents, &b.extents], [a.lanes, b.lanes])
    }

    fn footprint(&mut self, (access, resource): (Value, Resource)) -> Footprint {
        let (program, op, args) = (self.program, self.program.op_of(access), self.program.args(access));
        let is_device = self.aliasing.is_device(resource);
        let addresses = self.addresses();
        let lanes = addresses.under(if op.is_guarded() { args[0] } else { Value::TRUE });
        let (length, unit) = match op {
            Op::StoreNarrow(_, bits) => (u32::from(bits / 8), 1),
            Op::Store(..) => (4 * words(program, args[3]), if is_device { 1 } else { 4 }),
            Op::Load(..) | Op::Atomic(..) => (4 * words(program, access), if is_device { 1 } else { 4 }),
            _ => {
                let coordinates = match op {
                    Op::Sample(..) | Op::Gather(..) | Op::Fetch(_) => &[],
                    _ if program.op_of(args[2]) == Op::Vector => {
                        &program.args(args[2])[..program.ty(args[2]).components()]
                    }
                    _ if program.ty(args[2]).components() == 1 => &args[2..3],
                    _ => &[],
                };
                let extents = coordinates.iter().map(|&along| Extent { start: addresses.of(along), length: 1 });
                return Footprint { lanes, extents: extents.collect(), bounds: [0, u64::MAX] };
            }
        };
        let start: Spread = if unit == 1 { addresses.of(args[2]) } else { addresses.of_index(args[2]).times(unit) };
        let range = addresses.range(args[2]);
        let [first, last] = [range.min, range.max].map(|index| u64::from(index) * u64::from(unit));
        let bounds = if is_device { [0, u64::MAX] } else { [first, last + u64::from(length) - 1] };
        Footprint { lanes, extents: [Extent { start, length }].into(), bounds }
    }
}

pub fn words(program: &Program, data: Value) -> u32 {
    program.ty(data).words()
}

/// The values that an instruction or an edge takes.
fn used_values(program: &Program, cfg: &Cfg) -> Table<Value, bool> {
    let mut used = Table::filled(program.value_count(), false);
    for data in cfg.order.iter().map(|&block| &program.blocks[block]) {
        data.insts.iter().for_each(|&value| program.for_each_arg(value, |arg| used[arg] = true));
        data.terminator.edges().iter().for_each(|edge| edge.args.iter().for_each(|&arg| used[arg] = true));
    }
    used
}
