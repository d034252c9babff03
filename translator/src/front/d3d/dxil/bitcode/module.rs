//! Reads a module: its types, globals, constants, metadata and names.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::stream::{Block, Entry, Stream, Wanted, damaged, everything};
use super::{Aggregate, Definition, Depth, Function, Global, Id, Metadata, Module, Operation, Scalar, Type};
use crate::error::{Error, Result};

/// The limit on types, on values and on metadata nodes.
const MAX_ITEMS: usize = 1 << 20;
const MAX_TYPE_DEPTH: u8 = 32;
/// Longer names are cut. They serve only to know intrinsics by, and in messages.
const MAX_NAME_BYTES: usize = 256;

const MODULE: u64 = 8;
const ATTRIBUTE_GROUPS: u64 = 10;
pub(super) const CONSTANTS: u64 = 11;
const FUNCTION: u64 = 12;
const SYMBOLS: u64 = 14;
const METADATA: u64 = 15;
const TYPES: u64 = 17;

const PRECISE: &str = "dx.precise";
const ENTRY_POINTS: &str = "dx.entryPoints";

/// The fields of a record that have not been read yet.
pub(super) struct Fields<'a>(pub &'a [u64]);

impl Fields<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(|| damaged("a record is too short"))
    }

    #[inline(always)]
    pub fn word(&mut self) -> Result<u32> {
        u32::try_from(self.next()?).map_err(|_| damaged("a number is too large"))
    }

    /// A number whose lowest bit is its sign.
    pub fn signed(&mut self) -> Result<u64> {
        Ok(match self.next()? {
            1 => 1 << 63,
            bits if bits & 1 == 1 => (bits >> 1).wrapping_neg(),
            bits => bits >> 1,
        })
    }

    /// Applies `read` until no field is left.
    pub fn rest<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(self.0.len());
        while !self.0.is_empty() {
            items.push(read(self)?);
        }
        Ok(items)
    }

    fn spells(&self, text: &str) -> bool {
        self.0.iter().copied().eq(text.bytes().map(u64::from))
    }

    /// The characters up to a zero, or to the end.
    fn text(&mut self) -> String {
        let length = self.0.iter().position(|&field| field == 0).unwrap_or(self.0.len());
        let text = letters(&self.0[..length]).collect();
        self.0 = self.0.get(length + 1..).unwrap_or_default();
        text
    }
}

/// A name, as ASCII.
fn letters(fields: &[u64]) -> impl Iterator<Item = char> {
    fields[..fields.len().min(MAX_NAME_BYTES)].iter().map(|&field| char::from(field as u8 & 0x7f))
}

pub(super) struct Reader<'a> {
    pub stream: Stream<'a>,
    depth: Depth,
    /// Room for the fields of a record in a block that holds no other blocks.
    fields: Vec<u64>,
    pub module: Module,
    types: Vec<Type>,
    /// How deeply each aggregate nests.
    depths: Vec<u8>,
    /// For each function type, a run of `signature_types`: its result, then its parameters.
    signatures: Vec<Range<usize>>,
    pub signature_types: Vec<Type>,
    /// The functions that have bodies, in the order of those, each with its type.
    bodies: Vec<(Id, Type)>,
    /// While a function is read: the number of values outside functions, and the id of its first own one.
    pub locals: Option<(Id, Id)>,
    /// One more than the highest id that has been named.
    named: usize,
    /// The number of the metadata kind `dx.precise`.
    pub precise_kind: Option<u64>,
    pub instructions: usize,
}

impl Module {
    pub fn read(bitcode: &[u8], depth: Depth) -> Result<Self> {
        // Each list starts with room for a usual shader's, since growing them would be much of the work.
        let module = Self {
            aggregates: Vec::with_capacity(32),
            values: Vec::with_capacity(128),
            metadata: Vec::with_capacity(128),
            node_operands: Vec::with_capacity(256),
            names: FxHashMap::with_capacity_and_hasher(28, Default::default()),
            spelling: String::with_capacity(512),
            ..Self::default()
        };
        let mut reader = Reader {
            stream: Stream::new(bitcode)?,
            depth,
            fields: Vec::with_capacity(64),
            module,
            types: Vec::with_capacity(64),
            depths: Vec::with_capacity(32),
            signatures: Vec::with_capacity(32),
            signature_types: Vec::with_capacity(120),
            bodies: Vec::new(),
            locals: None,
            named: 0,
            precise_kind: None,
            instructions: 0,
        };
        reader.file().map_err(|error| error.at(format_args!("bitcode byte {}", reader.stream.byte_offset())))?;
        Ok(reader.module)
    }
}

#[inline(always)]
fn push<T>(list: &mut Vec<T>, item: T, what: &str) -> Result<u32> {
    if list.len() == MAX_ITEMS {
        return Err(Error::too_large(what, MAX_ITEMS));
    }
    list.push(item);
    Ok(list.len() as u32 - 1)
}

impl Reader<'_> {
    fn file(&mut self) -> Result<()> {
        let mut fields = Vec::with_capacity(32);
        let mut is_open = false;
        // Records 2 and 3 are the names of the target and of its data layout.
        while let Some(entry) = self.stream.next(&mut fields, |code, _| !matches!(code, 2 | 3))? {
            match entry {
                Entry::Block(block) if block.id == MODULE && !is_open => {
                    is_open = self.stream.enter(block).map(|()| true)?
                }
                _ if !is_open => return Err(damaged("it holds no module")),
                Entry::Block(block) if block.id == FUNCTION && !self.needs_code() => {
                    self.module
                        .functions
                        .extend(self.bodies.iter().map(|&(id, _)| Function { id, ..Function::default() }));
                    self.module.lacks_code = true;
                    break;
                }
                Entry::Block(block) => self.block(block)?,
                Entry::Record(code) => self.declaration(code, Fields(&fields))?,
            }
        }
        if self.module.functions.len() < self.bodies.len() {
            return Err(damaged("a function's body is missing"));
        }
        self.check_named()
    }

    /// LLVM writes the names and the metadata before the code. Another writer might not.
    fn needs_code(&self) -> bool {
        let (module, Depth::Declarations { needs_code }) = (&self.module, self.depth) else { return true };
        let is_telling = |(&id, name): (&Id, &Range<usize>)| {
            matches!(module.values.get(id as usize), Some(Definition::Intrinsic))
                && needs_code(&module.spelling[name.clone()])
        };
        module.names.is_empty()
            || module.entry_points.is_empty()
            || self.locals.is_some()
            || module.names.iter().any(is_telling)
    }

    fn block(&mut self, block: Block) -> Result<()> {
        const STRUCTURE_NAME: u64 = 19;
        let is_whole = matches!(self.depth, Depth::Whole);
        match block.id {
            TYPES => self.records(block, |code, _| code != STRUCTURE_NAME, Self::define_type),
            ATTRIBUTE_GROUPS if is_whole => {
                self.records(block, everything, |reader, _, fields| reader.attribute_group(fields))
            }
            CONSTANTS => self.constants(block),
            METADATA if is_whole || self.module.entry_points.is_empty() => self.metadata(block),
            SYMBOLS => self.records(block, everything, |reader, _, fields| reader.symbol(fields)),
            FUNCTION => {
                let body = self.bodies.get(self.module.functions.len());
                let &(id, ty) = body.ok_or_else(|| damaged("a body belongs to no function"))?;
                self.function(block, id, ty)
            }
            _ => {
                self.stream.skip(block);
                Ok(())
            }
        }
    }

    pub fn records(
        &mut self,
        block: Block,
        wanted: impl Wanted,
        mut read: impl FnMut(&mut Self, u64, Fields<'_>) -> Result<()>,
    ) -> Result<()> {
        self.stream.enter(block)?;
        let mut fields = std::mem::take(&mut self.fields);
        while let Some(code) = self.stream.next_record(&mut fields, wanted)? {
            read(self, code, Fields(&fields))?;
        }
        self.fields = fields;
        Ok(())
    }

    fn symbol(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let id = self.id(fields.word()?);
        let module = &mut self.module;
        let start = module.spelling.len();
        module.spelling.extend(letters(fields.0));
        module.names.insert(id, start..module.spelling.len());
        if let Some(definition @ Definition::Function(None)) = module.values.get_mut(id as usize)
            && module.spelling[start..].starts_with("dx.op.")
        {
            *definition = Definition::Intrinsic;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn ty(&self, fields: &mut Fields<'_>) -> Result<Type> {
        self.types.get(fields.word()? as usize).copied().ok_or_else(|| damaged("a type is not defined"))
    }

    /// A run of `signature_types`, which is not empty.
    pub fn signature(&self, ty: Type) -> Result<Range<usize>> {
        let Type::Function(position) = ty else { return Err(damaged("a function has no function's type")) };
        Ok(self.signatures[position as usize].clone())
    }

    #[inline(always)]
    pub fn define(&mut self, definition: Definition) -> Result<Id> {
        push(&mut self.module.values, definition, "values")
    }

    /// The id for LLVM's number of a value, which may be defined later.
    #[inline(always)]
    pub fn id(&mut self, number: u32) -> Id {
        let id = match self.locals {
            Some((globals, first)) if number >= globals => (number - globals).saturating_add(first),
            _ => number,
        };
        self.named = self.named.max((id as usize).saturating_add(1));
        id
    }

    pub fn check_named(&self) -> Result<()> {
        if self.named > self.module.values.len() { Err(damaged("a value is not defined")) } else { Ok(()) }
    }

    fn define_type(&mut self, code: u64, mut fields: Fields<'_>) -> Result<()> {
        let fields = &mut fields;
        let ty = match code {
            // The number of types, and a structure's name.
            1 | 19 => return Ok(()),
            2 => Type::Void,
            3 => Type::Scalar(Scalar::F32),
            4 => Type::Scalar(Scalar::F64),
            10 => Type::Scalar(Scalar::F16),
            7 => match fields.word()? {
                1 => Type::Scalar(Scalar::I1),
                8 => Type::Scalar(Scalar::I8),
                16 => Type::Scalar(Scalar::I16),
                32 => Type::Scalar(Scalar::I32),
                64 => Type::Scalar(Scalar::I64),
                bits @ 2..64 => Type::Scalar(Scalar::Odd(bits as u8)),
                _ => Type::Other,
            },
            8 => Type::Pointer,
            16 => Type::Metadata,
            11 | 12 => {
                let length = fields.next()?;
                self.aggregate(Aggregate::Array(self.ty(fields)?, length))?
            }
            18 | 20 => {
                let _packed = fields.next()?;
                self.aggregate(Aggregate::Struct(fields.rest(|fields| self.ty(fields))?))?
            }
            21 => {
                let _variadic = fields.next()?;
                let start = self.signature_types.len();
                while self.signature_types.len() == start || !fields.0.is_empty() {
                    self.signature_types.push(self.ty(fields)?);
                }
                Type::Function(push(&mut self.signatures, start..self.signature_types.len(), "types")?)
            }
            _ => Type::Other,
        };
        push(&mut self.types, ty, "types").map(drop)
    }

    fn aggregate(&mut self, aggregate: Aggregate) -> Result<Type> {
        let members = match &aggregate {
            Aggregate::Array(element, _) => std::slice::from_ref(element),
            Aggregate::Struct(fields) => fields,
        };
        let depth = |member: &Type| if let Type::Aggregate(inner) = *member { self.depths[inner as usize] } else { 0 };
        let depth = members.iter().map(depth).max().unwrap_or(0) + 1;
        if depth > MAX_TYPE_DEPTH {
            return Err(Error::too_large("types inside one another", MAX_TYPE_DEPTH.into()));
        }
        self.depths.push(depth);
        push(&mut self.module.aggregates, aggregate, "types").map(Type::Aggregate)
    }

    fn attribute_group(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let _group_and_parameter = (fields.next()?, fields.next()?);
        while !fields.0.is_empty() {
            match fields.next()? {
                0 => drop(fields.next()?),
                1 => drop((fields.next()?, fields.next()?)),
                kind => {
                    let (key, value) = (fields.text(), if kind == 4 { fields.text() } else { String::new() });
                    self.module.attributes.insert(key, value);
                }
            }
        }
        Ok(())
    }

    fn declaration(&mut self, code: u64, mut fields: Fields<'_>) -> Result<()> {
        const VERSION: u64 = 1;
        const VARIABLE: u64 = 7;
        const PROCEDURE: u64 = 8;
        const ALIAS: u64 = 14;
        let definition = match code {
            VERSION if fields.next()? != 1 => return Err(Error::unsupported("bitcode that is not LLVM 3.7's")),
            VARIABLE | PROCEDURE | ALIAS if self.locals.is_some() => return Err(damaged("a global follows code")),
            VARIABLE => {
                let (ty, flags, initial) = (self.ty(&mut fields)?, fields.next()?, fields.word()?);
                let initial = initial.checked_sub(1).map(|number| self.id(number));
                Definition::Global(Global { ty, constant: flags & 1 != 0, address_space: flags >> 2, initial })
            }
            PROCEDURE => {
                let (ty, _convention, has_body) = (self.ty(&mut fields)?, fields.next()?, fields.next()? == 0);
                self.bodies.extend(has_body.then_some((self.module.values.len() as Id, ty)));
                Definition::Function(has_body.then(|| self.bodies.len() - 1))
            }
            ALIAS => Definition::Other,
            _ => return Ok(()),
        };
        self.define(definition).map(drop)
    }

    pub fn constants(&mut self, block: Block) -> Result<()> {
        const SET_TYPE: u64 = 1;
        let mut ty = Type::Scalar(Scalar::I32);
        self.records(block, everything, |reader, code, mut fields| {
            if code == SET_TYPE {
                ty = reader.ty(&mut fields)?;
                return Ok(());
            }
            let constant = reader.constant(code, ty, &mut fields)?;
            reader.define(constant).map(drop)
        })
    }

    #[inline(always)]
    fn constant(&mut self, code: u64, ty: Type, fields: &mut Fields<'_>) -> Result<Definition> {
        let typed_value = |reader: &mut Self, fields: &mut Fields<'_>| {
            reader.ty(fields)?;
            Ok(reader.id(fields.word()?))
        };
        Ok(match (code, ty) {
            (2, _) => Definition::Bits(ty, 0),
            (3, _) => Definition::Undefined(ty),
            (4, Type::Scalar(scalar)) => Definition::Bits(ty, fields.signed()? & scalar.mask()),
            (6, Type::Scalar(scalar)) => Definition::Bits(ty, fields.next()? & scalar.mask()),
            (7, _) => Definition::Aggregate(fields.rest(|fields| Ok(self.id(fields.word()?)))?),
            // Strings, with and without a zero at the end, and other arrays.
            (8 | 9 | 22, _) => Definition::Data(fields.0.to_vec()),
            (11, Type::Pointer) => {
                let _cast = fields.next()?;
                Definition::Address(Type::Void, vec![typed_value(self, fields)?])
            }
            (12 | 20, _) => Definition::Address(self.ty(fields)?, fields.rest(|fields| typed_value(self, fields))?),
            (10 | 11 | 13 | 17, Type::Scalar(_)) => self.expression(code, ty, fields)?,
            _ => Definition::Other,
        })
    }

    /// DXC leaves one where a constant meets a variable that was never set.
    #[cold]
    fn expression(&mut self, code: u64, ty: Type, fields: &mut Fields<'_>) -> Result<Definition> {
        let small = |field: u64| field.try_into().unwrap_or(u8::MAX);
        let (operation, operands) = match (code, fields.0) {
            (10, &[operator, x, y, ..]) => (Operation::Binary { operator: small(operator), fast: false }, vec![x, y]),
            (11, &[cast, _type, x]) => (Operation::Cast(small(cast), ty), vec![x]),
            (13, &[condition, x, y]) => (Operation::Select, vec![condition, x, y]),
            (17, &[_type, x, y, predicate]) => (Operation::Compare(small(predicate)), vec![x, y]),
            _ => return Err(damaged("a constant expression has the wrong length")),
        };
        Ok(Definition::Expression(operation, Fields(&operands).rest(|fields| Ok(self.id(fields.word()?)))?))
    }

    fn metadata(&mut self, block: Block) -> Result<()> {
        const STRING: u64 = 1;
        const VALUE: u64 = 2;
        const NODE: u64 = 3;
        const NAME: u64 = 4;
        const DISTINCT_NODE: u64 = 5;
        const KIND: u64 = 6;
        const NAMED_LIST: u64 = 10;
        // Of all the text only two names matter, and most others differ from those in length.
        let wanted = |code: u64, length: u64| match code {
            STRING => false,
            NAME => length == ENTRY_POINTS.len() as u64,
            KIND => length.abs_diff(PRECISE.len() as u64) <= 1,
            _ => true,
        };
        let mut names_entry_points = false;
        self.records(block, wanted, |reader, code, mut fields| {
            let node = match code {
                VALUE => {
                    reader.ty(&mut fields)?;
                    Metadata::Value(reader.id(fields.word()?))
                }
                NODE | DISTINCT_NODE => {
                    let operands = &mut reader.module.node_operands;
                    let start = operands.len() as u32;
                    operands.extend(fields.0.iter().map(|&field| u32::try_from(field).unwrap_or(u32::MAX)));
                    Metadata::Node(start..operands.len() as u32)
                }
                NAME | KIND | NAMED_LIST => {
                    match (code, fields.0.split_first()) {
                        (NAME, _) => names_entry_points = fields.spells(ENTRY_POINTS),
                        (KIND, Some((&kind, name))) if Fields(name).spells(PRECISE) => reader.precise_kind = Some(kind),
                        (NAMED_LIST, _) if names_entry_points => {
                            reader.module.entry_points = fields.rest(|fields| Ok(fields.word()?.saturating_add(1)))?;
                        }
                        _ => {}
                    }
                    return Ok(());
                }
                _ => Metadata::Other,
            };
            push(&mut reader.module.metadata, node, "metadata nodes").map(drop)
        })
    }
}
