//! One quick pass over the code, for what each handle names and what is done with each resource.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Shader;
use super::bitcode::{Function, Id, Instruction, Module, Operation, Scalar, Type};
use super::entry::{CLASSES, Entry, heap_range};
use super::graph::Graph;
use super::opcode::{Group, Opcode};
use super::text::blame;
use crate::error::{Error, Result};
use crate::front::d3d::Register;
use crate::front::d3d::range::Range;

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
    by_register: FxHashMap<Register, usize>,
    by_annotation: FxHashMap<[u32; 2], usize>,
}

impl<'a> Outline<'a> {
    pub fn of(shader: &'a Shader) -> Result<Self> {
        let entry = Entry::of(shader)?;
        let mut functions: Vec<_> = [entry.function, entry.patch_function].into_iter().flatten().collect();
        let mut outline = Self {
            by_register: entry.ranges.iter().enumerate().map(|(position, range)| (range.register, position)).collect(),
            by_annotation: FxHashMap::default(),
            entry,
            handles: FxHashMap::default(),
            per_vertex_inputs: FxHashSet::default(),
            reads_output_points: false,
            needs_quads: false,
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

    /// One range for each register. Views of a heap that differ only in a stride or a texel's type share one.
    pub fn bound_ranges(&self) -> Vec<Range> {
        let mut ranges = BTreeMap::new();
        for range in &self.entry.ranges {
            let known: &mut Range = ranges.entry(range.register).or_insert(*range);
            known.access.read |= range.access.read;
            known.access.write |= range.access.write;
            known.compare |= range.compare;
            known.counter |= range.counter;
        }
        ranges.into_values().collect()
    }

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
        self.reads_output_points |= opcode == Opcode::LoadOutputControlPoint;
        if opcode == Opcode::AttributeAtVertex {
            self.per_vertex_inputs.extend(module.word(operands[0]));
        }
        let group = opcode.group();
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
