//! One quick pass over the code, for what each handle names and what is done with each resource.

use rustc_hash::{FxHashMap, FxHashSet};

use super::bitcode::{Depth, Function, Id, Instruction, Module, Operation, Scalar, Type};
use super::entry::{CLASSES, Entry, heap_range};
use super::graph::Graph;
use super::opcode::{Group, Opcode};
use super::shader::Shader;
use super::text::blame;
use crate::error::{Error, Result};
use crate::front::d3d::binding::Register;
use crate::front::d3d::range::Declarations;

/// What a handle names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A position in the entry's ranges.
    Range(usize),
    /// A descriptor heap, before an annotation says what it holds there.
    Heap,
}

pub struct Outline<'a> {
    /// Its ranges go on with one for each way in which the code sees a heap.
    pub entry: Entry<'a>,
    pub handles: FxHashMap<Id, Origin>,
    /// The ids of the inputs that are read at a vertex.
    pub per_vertex_inputs: FxHashSet<u32>,
    pub reads_output_points: bool,
    pub needs_quads: bool,
    pub calculates_level: bool,
    by_register: FxHashMap<Register, usize>,
    by_annotation: FxHashMap<[u32; 2], usize>,
}

/// Most shaders only read the resources that their metadata lists, and for those it reads no code.
pub fn declarations(part: &[u8]) -> Result<Declarations> {
    let shader = Shader::read(part, Depth::Declarations { needs_code: tells_more })?;
    let Entry { modes, mut ranges, .. } = if shader.module.lacks_code {
        let mut entry = Entry::of(&shader)?;
        entry.ranges.iter_mut().for_each(|range| range.access.read = true);
        entry
    } else {
        Outline::of(&shader)?.entry
    };
    // Views of a heap that differ only in a stride or a texel's type share a register, and so a binding.
    ranges.sort_by_key(|range| range.register);
    ranges.dedup_by(|range, known| {
        let is_same = range.register == known.register;
        if is_same {
            known.access = known.access.union(range.access);
            known.compare |= range.compare;
            known.counter |= range.counter;
            known.one_sample &= range.one_sample;
        }
        is_same
    });
    Ok(Declarations { modes, ranges })
}

/// Whether an intrinsic of this name writes a resource, compares with one, takes one from a heap, or reads coverage.
fn tells_more(name: &str) -> bool {
    const TELLING: [&str; 9] = [
        "bufferStore",
        "rawBufferStore",
        "textureStore",
        "atomic",
        "bufferUpdateCounter",
        "sampleCmp",
        "textureGatherCmp",
        "createHandleFromHeap",
        "coverage",
    ];
    name.strip_prefix("dx.op.").is_some_and(|class| TELLING.iter().any(|telling| class.starts_with(telling)))
}

impl<'a> Outline<'a> {
    pub fn of(shader: &'a Shader) -> Result<Self> {
        let entry = Entry::of(shader)?;
        let mut functions: Vec<_> = [entry.function, entry.patch_function].into_iter().flatten().collect();
        let mut outline = Self {
            by_register: entry.ranges.iter().enumerate().map(|(position, range)| (range.register, position)).collect(),
            by_annotation: FxHashMap::default(),
            entry,
            handles: FxHashMap::with_capacity_and_hasher(28, Default::default()),
            per_vertex_inputs: FxHashSet::default(),
            reads_output_points: false,
            needs_quads: false,
            calculates_level: false,
        };
        let (module, mut called) = (&shader.module, FxHashSet::default());
        while let Some(function) = functions.pop() {
            for position in Graph::of(function).order.iter().flat_map(|&block| function.blocks[block as usize].clone())
            {
                let inst = &function.instructions[position];
                outline.note(module, function, inst).map_err(|error| blame(error, module, function, position))?;
                if let Operation::Call(callee, _) = inst.operation {
                    functions.extend(module.body(callee).filter(|_| called.insert(callee)));
                }
            }
        }
        Ok(outline)
    }

    #[inline(always)]
    fn note(&mut self, module: &Module, function: &Function, inst: &Instruction) -> Result<()> {
        let origin = match (Opcode::called(module, function, inst)?, inst.operation) {
            (Some((opcode, operands)), _) if opcode.group() == Group::Handle => {
                Some(self.origin(module, opcode, operands)?)
            }
            (Some((opcode, operands)), _) => {
                self.access(module, opcode, operands, inst.operation);
                None
            }
            // The lifter checks that the other operands agree.
            (None, Operation::Phi(_) | Operation::Select) => {
                function.operands(inst).iter().find_map(|operand| self.handles.get(operand)).copied()
            }
            (None, _) => None,
        };
        self.handles.extend(inst.result.zip(origin));
        Ok(())
    }

    fn origin(&mut self, module: &Module, opcode: Opcode, operands: &[Id]) -> Result<Origin> {
        let class = |number: u32| CLASSES.get(number as usize).copied();
        let by_id = || self.entry.range_ids.get(&(class(module.word(operands[0])?)?, module.word(operands[1])?));
        let by_binding = || {
            let field = |position| module.field(operands[0], position);
            self.by_register.get(&Register { class: class(field(3)?)?, space: field(2)?, index: field(0)? })
        };
        let position = match opcode {
            Opcode::CreateHandle => by_id(),
            Opcode::CreateHandleFromBinding => by_binding(),
            Opcode::CreateHandleFromHeap => return Ok(Origin::Heap),
            _ => return self.annotated(module, operands[0], operands[1]),
        };
        position.map(|&position| Origin::Range(position)).ok_or_else(|| Error::invalid("the resource is not declared"))
    }

    fn annotated(&mut self, module: &Module, handle: Id, properties: Id) -> Result<Origin> {
        let (Some(&origin), Some(basic), Some(detail)) =
            (self.handles.get(&handle), module.field(properties, 0), module.field(properties, 1))
        else {
            return Err(Error::invalid("the annotation is not of a handle, or is not constant"));
        };
        let view = heap_range([basic, detail])?;
        if let Origin::Range(position) = origin
            && !self.entry.ranges[position].register.is_heap()
        {
            self.entry.ranges[position].coherent |= view.coherent;
            return Ok(origin);
        }
        let position = match self.by_annotation.get(&[basic, detail]) {
            Some(&position) => position,
            None => view.append_to(&mut self.entry.ranges)?,
        };
        self.by_annotation.insert([basic, detail], position);
        Ok(Origin::Range(position))
    }

    fn access(&mut self, module: &Module, opcode: Opcode, operands: &[Id], call: Operation) {
        self.needs_quads |= opcode.needs_quad();
        self.entry.modes.reads_coverage |= opcode == Opcode::Coverage;
        self.calculates_level |= opcode == Opcode::CalculateLod;
        self.reads_output_points |= opcode == Opcode::LoadOutputControlPoint;
        if opcode == Opcode::AttributeAtVertex {
            self.per_vertex_inputs.extend(module.word(operands[0]));
        }
        let group = opcode.group();
        if matches!(group, Group::Float | Group::Integer | Group::Stage) {
            return;
        }
        for (operand, _) in operands.iter().zip(opcode.operands()).filter(|(_, letter)| **letter == b'h') {
            if let Some(&Origin::Range(position)) = self.handles.get(operand) {
                let range = &mut self.entry.ranges[position];
                range.access.read |= matches!(group, Group::Sample | Group::Load | Group::Atomic);
                range.access.write |= matches!(group, Group::Store | Group::Atomic);
                range.atomic |= group == Group::Atomic;
                range.long_atomic |=
                    group == Group::Atomic && matches!(call, Operation::Call(_, Type::Scalar(Scalar::I64)));
                range.counter |= opcode == Opcode::BufferUpdateCounter;
                range.compare |= opcode.compares();
            }
        }
    }
}
