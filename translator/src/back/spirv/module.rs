//! A SPIR-V module under construction, as words: one list for each section of the specification's
//! logical layout. Types, constants, capabilities and extensions are declared on first use.

use rspirv::spirv::{self, AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::back::check_output;
use crate::error::{Error, Result};

pub(super) type Id = u32;

/// The operands of one instruction.
pub(super) type Words = SmallVec<[u32; 12]>;

const VERSION_1_3: u32 = 0x0001_0300;
const VERSION_1_4: u32 = 0x0001_0400;

/// The most that SPIR-V lets a module count on for its bound on ids.
const MAX_BOUND: Id = 0x3f_ffff;

/// The most operands that the 16-bit length of an instruction leaves room for.
pub(super) const MAX_OPERANDS: usize = 0xfffe;

/// A run of instructions.
#[derive(Default)]
pub(super) struct Section(pub Vec<u32>);

impl Section {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn push(&mut self, op: Op, operands: &[u32]) {
        self.push_parts(op, [], operands);
    }

    /// Inlined, it knows the length of nearly every instruction.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn push_parts<const N: usize>(&mut self, op: Op, head: [u32; N], tail: &[u32]) {
        self.0.push(((1 + N + tail.len()) as u32) << 16 | op as u32);
        self.0.extend_from_slice(&head);
        self.0.extend_from_slice(tail);
    }

    /// Appends the first `length` of `words`, of which the first is the opcode. Copying them all is quicker than counting.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn push_prefix<const N: usize>(&mut self, mut words: [u32; N], length: usize) {
        words[0] |= (length as u32) << 16;
        let end = self.0.len() + length;
        self.0.extend_from_slice(&words);
        self.0.truncate(end);
    }
}

#[derive(Default)]
pub(super) struct Module {
    last_id: Id,
    capabilities: Vec<u32>,
    extensions: Vec<&'static str>,
    glsl_import: Option<Id>,
    /// The variables outside `main`.
    interface: Vec<(Id, StorageClass)>,
    modes: Vec<(u32, Words)>,
    decorations: Section,
    /// The results that a driver must neither fuse nor reorder.
    exact: Vec<Id>,
    globals: Section,
    /// The types and constants, by opcode and operands. Nearly all have at most two.
    declared: FxHashMap<u128, Id>,
    long_declared: FxHashMap<Words, Id>,
    /// The same for constants of one word, which are far the most frequent, by type and value.
    words: FxHashMap<u64, Id>,
    locals: Section,
    /// The body of `main`, after its first label and its variables.
    pub code: Section,
    /// The functions that `main` calls.
    pub functions: Section,
    /// The one for a multiply-add, once it is among them.
    pub fma: Option<Id>,
}

impl Module {
    /// An empty module with room for about this many instructions.
    pub fn with_capacity(instructions: usize) -> Self {
        Self {
            declared: FxHashMap::with_capacity_and_hasher(28, FxBuildHasher),
            words: FxHashMap::with_capacity_and_hasher(56, FxBuildHasher),
            capabilities: Vec::with_capacity(8),
            interface: Vec::with_capacity(16),
            exact: Vec::with_capacity(instructions),
            decorations: Section(Vec::with_capacity(224)),
            globals: Section(Vec::with_capacity(256 + instructions)),
            code: Section(Vec::with_capacity(instructions * 8 + 64)),
            ..Self::default()
        }
    }

    #[inline]
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn capability(&mut self, capability: Capability) {
        self.numbered_capability(capability as u32);
    }

    pub fn numbered_capability(&mut self, capability: u32) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    pub fn extension(&mut self, name: &'static str) {
        if !self.extensions.contains(&name) {
            self.extensions.push(name);
        }
    }

    pub fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        self.numbered_mode(mode as u32, operands);
    }

    pub fn numbered_mode(&mut self, mode: u32, operands: &[u32]) {
        if !self.modes.iter().any(|(other, words)| *other == mode && words[..] == *operands) {
            self.modes.push((mode, operands.into()));
        }
    }

    #[inline]
    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.push_parts(Op::Decorate, [id, decoration as u32], operands);
    }

    pub fn decorate_member(&mut self, id: Id, member: u32, decoration: Decoration, operands: &[u32]) {
        self.decorations.push_parts(Op::MemberDecorate, [id, member, decoration as u32], operands);
    }

    pub fn forbid_contraction(&mut self, id: Id) {
        self.exact.push(id);
    }

    /// The type with these operands.
    #[inline(never)]
    pub fn declare_type(&mut self, op: Op, operands: &[u32]) -> Id {
        self.decorated_type(op, operands, 0, |_, _| {})
    }

    /// The type with these operands and this `layout`: a number, not zero, that stands for whatever
    /// `decorate` does to a new one.
    pub fn decorated_type(&mut self, op: Op, operands: &[u32], layout: u32, decorate: impl Fn(&mut Self, Id)) -> Id {
        self.declare([op as u32, layout], operands, |module, id| {
            module.globals.push_parts(op, [id], operands);
            decorate(module, id);
        })
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare_type(Op::TypePointer, &[class as u32, pointee])
    }

    /// The constant, or undefined value, with this type and these operands.
    pub fn constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        self.declare([op as u32, ty], operands, |module, id| module.globals.push_parts(op, [ty, id], operands))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn word_constant(&mut self, ty: Id, word: u32) -> Id {
        *self.words.entry(u64::from(ty) << 32 | u64::from(word)).or_insert_with(|| {
            self.last_id += 1;
            self.globals.push(Op::Constant, &[ty, self.last_id, word]);
            self.last_id
        })
    }

    /// The same, though there may be an equal one, which SPIR-V allows.
    #[inline]
    pub fn new_word_constant(&mut self, ty: Id, word: u32) -> Id {
        let id = self.id();
        self.globals.push(Op::Constant, &[ty, id, word]);
        id
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn declare(&mut self, head: [u32; 2], operands: &[u32], write: impl FnOnce(&mut Self, Id)) -> Id {
        let short_key = |rest: [u32; 2]| {
            let words = [head[0] | (operands.len() as u32) << 16, head[1], rest[0], rest[1]];
            bytemuck::cast(words)
        };
        let key = match *operands {
            [] => Ok(short_key([0; 2])),
            [a] => Ok(short_key([a, 0])),
            [a, b] => Ok(short_key([a, b])),
            _ => Err(head.iter().chain(operands).copied().collect::<Words>()),
        };
        let known = key.as_ref().map_or_else(|long| self.long_declared.get(long), |short| self.declared.get(short));
        if let Some(&id) = known {
            return id;
        }
        let id = self.id();
        write(self, id);
        match key {
            Ok(short) => self.declared.insert(short, id),
            Err(long) => self.long_declared.insert(long, id),
        };
        id
    }

    pub fn variable(&mut self, class: StorageClass, ty: Id, initial: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer_type(class, ty), self.id());
        let section = if class == StorageClass::Function { &mut self.locals } else { &mut self.globals };
        section.push_parts(Op::Variable, [pointer, id, class as u32], initial.as_slice());
        if class != StorageClass::Function {
            self.interface.push((id, class));
        }
        id
    }

    /// Appends an instruction that has a result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn op(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.push_parts(op, [ty, id], operands);
        id
    }

    #[inline]
    pub fn glsl_import(&mut self) -> Id {
        let set = self.glsl_import.unwrap_or_else(|| self.id());
        *self.glsl_import.insert(set)
    }

    /// Appends an instruction of `GLSL.std.450`.
    pub fn extended(&mut self, op: spirv::GLOp, ty: Id, operands: &[u32]) -> Id {
        let (set, id) = (self.glsl_import(), self.id());
        self.code.push_parts(Op::ExtInst, [ty, id, set, op as u32], operands);
        id
    }

    /// The finished module. `start` labels the first block of `code`.
    pub fn finish(mut self, model: ExecutionModel, start: Id) -> Result<Vec<u32>> {
        let void = self.declare_type(Op::TypeVoid, &[]);
        let signature = self.declare_type(Op::TypeFunction, &[void]);
        let main = self.id();
        if main >= MAX_BOUND {
            return Err(Error::too_large("results in its SPIR-V", MAX_BOUND as usize - 1));
        }

        // This extension alone needs version 1.4, whose entry points list more than inputs and outputs.
        let is_newer = self.capabilities.contains(&(Capability::WorkgroupMemoryExplicitLayoutKHR as u32));
        let version = if is_newer { VERSION_1_4 } else { VERSION_1_3 };
        self.interface.retain(|(_, class)| is_newer || matches!(class, StorageClass::Input | StorageClass::Output));
        let mut entry_point = string("main");
        entry_point.extend(self.interface.iter().map(|&(id, _)| id));

        let sections = [&self.decorations, &self.globals, &self.functions, &self.locals, &self.code];
        let length = sections.iter().map(|section| section.0.len()).sum::<usize>() + 3 * self.exact.len();
        check_output(length * size_of::<u32>())?;
        let mut out = Section(Vec::with_capacity(192 + length));
        out.0.extend([spirv::MAGIC_NUMBER, version, 0, self.last_id + 1, 0]);
        for &capability in &self.capabilities {
            out.push(Op::Capability, &[capability]);
        }
        for name in &self.extensions {
            out.push(Op::Extension, &string(name));
        }
        if let Some(id) = self.glsl_import {
            out.push_parts(Op::ExtInstImport, [id], &string("GLSL.std.450"));
        }
        let physical = self.capabilities.contains(&(Capability::PhysicalStorageBufferAddresses as u32));
        let addressing = if physical { AddressingModel::PhysicalStorageBuffer64 } else { AddressingModel::Logical };
        out.push(Op::MemoryModel, &[addressing as u32, spirv::MemoryModel::GLSL450 as u32]);
        out.push_parts(Op::EntryPoint, [model as u32, main], &entry_point);
        for (mode, operands) in &self.modes {
            out.push_parts(Op::ExecutionMode, [main, *mode], operands);
        }
        out.0.extend(&self.decorations.0);
        // A decoration group would be shorter, but it crashes version 1.3.239 of the validation layer.
        let exact = |&id: &Id| [3 << 16 | Op::Decorate as u32, id, Decoration::NoContraction as u32];
        out.0.extend(self.exact.iter().flat_map(exact));
        out.0.extend(&self.globals.0);
        out.0.extend(&self.functions.0);
        out.push(Op::Function, &[void, main, 0, signature]);
        out.push(Op::Label, &[start]);
        out.0.extend(&self.locals.0);
        out.0.extend(&self.code.0);
        out.push(Op::FunctionEnd, &[]);
        Ok(out.0)
    }
}

/// A literal string: its bytes and a zero, padded to words.
fn string(text: &str) -> Words {
    let mut words = Words::from_elem(0, text.len() / 4 + 1);
    bytemuck::cast_slice_mut(&mut words)[..text.len()].copy_from_slice(text.as_bytes());
    words.iter_mut().for_each(|word| *word = u32::from_le(*word));
    words
}
