//! The part of LLVM 3.7's bitcode that DXIL uses.
//!
//! Every id in a [`Module`] that was read is in range, and a type holds only earlier types. Whether
//! an instruction's operands have the right types is for the lifter to check. Pointers are opaque:
//! each instruction that follows one says what it points to.

mod bits;
mod function;
mod module;
mod stream;

use std::ops::Range;

use rustc_hash::FxHashMap;

/// A position in [`Module::values`]. Unlike LLVM's own numbers, those of two functions differ.
pub type Id = u32;

/// How much of a module to read.
#[derive(Clone, Copy)]
pub enum Depth {
    Whole,
    /// What packing needs. The code is read only if the module declares a function with such a name.
    Declarations {
        needs_code: fn(&str) -> bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    I1,
    I8,
    I16,
    I32,
    I64,
    /// An integer with another number of bits, below 64. DXIL allows none, but DXC makes them of a switch.
    Odd(u8),
    F16,
    F32,
    F64,
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
            Self::Odd(bits) => bits.into(),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// All its bits.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Pointer,
    /// A position in [`Module::aggregates`].
    Aggregate(u32),
    /// A position in the reader's list of signatures.
    Function(u32),
    Metadata,
    Other,
}

#[derive(Debug)]
pub enum Aggregate {
    /// An array or a vector.
    Array(Type, u64),
    Struct(Vec<Type>),
}

/// What defines a value.
#[derive(Debug)]
pub enum Definition {
    Global(Global),
    /// A position in [`Module::functions`], if it has a body.
    Function(Option<usize>),
    /// A function whose name starts with `dx.op.`.
    Intrinsic,
    /// A scalar with these bits. With no bits set it may be an aggregate too.
    Bits(Type, u64),
    Undefined(Type),
    /// An array of scalars.
    Data(Vec<u64>),
    Aggregate(Vec<Id>),
    /// A constant pointer: a base and its indices into a type. A cast has no indices.
    Address(Type, Vec<Id>),
    /// A constant expression on numbers, with its operands.
    Expression(Operation, Vec<Id>),
    /// An instruction's result, or an argument.
    Result,
    /// A constant that DXIL does not allow.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Global {
    pub ty: Type,
    pub constant: bool,
    pub address_space: u64,
    pub initial: Option<Id>,
}

#[derive(Debug)]
pub enum Metadata {
    Value(Id),
    /// A run of [`Module::node_operands`].
    Node(Range<u32>),
    Other,
}

/// What an instruction does. The numbers are LLVM's codes for an operator or a predicate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// `fast` lets floats be regrouped.
    Binary {
        operator: u8,
        fast: bool,
    },
    Compare(u8),
    Cast(u8, Type),
    /// The operands are the condition, and the values for true and false.
    Select,
    Extract(u32),
    Phi(Type),
    Allocate(Type),
    Address(Type),
    Load(Type),
    /// The operands are the pointer and the value.
    Store,
    Atomic(u8),
    /// The operands are the pointer, the expected value and the new one.
    CompareExchange,
    /// The callee and its result's type. Metadata is left out of the operands.
    Call(Id, Type),
    /// To the first block, or with a condition that is false to the second.
    Branch,
    /// The first operand is compared with each other one, and the first block is the default.
    Switch,
    /// The operand, if there is one, is the result.
    Return,
}

#[derive(Debug)]
pub struct Instruction {
    pub operation: Operation,
    pub result: Option<Id>,
    /// Whether it has the metadata `dx.precise`.
    pub precise: bool,
    operands: Range<u32>,
    blocks: Range<u32>,
}

#[derive(Debug, Default)]
pub struct Function {
    pub id: Id,
    /// Its own values, which start with its arguments.
    pub values: Range<Id>,
    pub arguments: usize,
    pub instructions: Vec<Instruction>,
    /// Each block's instructions. The last, and no other, is a branch, a switch or a return.
    pub blocks: Vec<Range<usize>>,
    operands: Vec<Id>,
    named_blocks: Vec<u32>,
}

impl Function {
    pub fn operands(&self, inst: &Instruction) -> &[Id] {
        &self.operands[inst.operands.start as usize..inst.operands.end as usize]
    }

    /// A measure of the work that a pass over it takes.
    pub fn size(&self) -> usize {
        self.instructions.len() + self.operands.len() + self.values.len()
    }

    /// The blocks that a terminator leads to, or that a phi's operands come from.
    pub fn blocks_of(&self, inst: &Instruction) -> &[u32] {
        &self.named_blocks[inst.blocks.start as usize..inst.blocks.end as usize]
    }
}

#[derive(Debug, Default)]
pub struct Module {
    pub aggregates: Vec<Aggregate>,
    pub values: Vec<Definition>,
    pub functions: Vec<Function>,
    pub metadata: Vec<Metadata>,
    /// Positions in `metadata`, plus one; or 0 for null.
    pub node_operands: Vec<u32>,
    /// Whether the functions are left without their instructions.
    pub lacks_code: bool,
    /// The operands of `dx.entryPoints`, in the form of a node's.
    pub entry_points: Vec<u32>,
    /// The attributes of all functions that are pairs of strings.
    pub attributes: FxHashMap<String, String>,
    /// Runs of `spelling`.
    names: FxHashMap<Id, Range<usize>>,
    spelling: String,
}

impl Module {
    #[inline]
    pub fn definition(&self, id: Id) -> &Definition {
        &self.values[id as usize]
    }

    pub fn body(&self, function: Id) -> Option<&Function> {
        let Definition::Function(position) = *self.definition(function) else { return None };
        Some(&self.functions[position?])
    }

    /// The name of a global or a function, as the source has it.
    pub fn name(&self, id: Id) -> &str {
        let name = self.names.get(&id).map_or("", |name| &self.spelling[name.clone()]);
        name.strip_prefix("\u{1}?").and_then(|mangled| mangled.split('@').next()).unwrap_or(name)
    }

    /// The low 32 bits of a constant.
    #[inline]
    pub fn word(&self, id: Id) -> Option<u32> {
        match *self.definition(id) {
            Definition::Bits(_, bits) => Some(bits as u32),
            _ => None,
        }
    }

    /// The low 32 bits of a field of a constant structure.
    pub fn field(&self, id: Id, position: usize) -> Option<u32> {
        match self.definition(id) {
            Definition::Aggregate(fields) => self.word(*fields.get(position)?),
            _ => self.word(id).filter(|&bits| bits == 0),
        }
    }
}
