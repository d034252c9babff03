//! Reads a module: its types, globals, constants, metadata and names.

use super::stream::{Block, Entry, Stream, damaged};
use super::{Aggregate, Definition, Global, Id, Metadata, Module, Scalar, Type};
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

/// The fields of a record that have not been read yet.
pub(super) struct Fields<'a>(pub &'a [u64]);

impl Fields<'_> {
    pub fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(|| damaged("a record is too short"))
    }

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
        std::iter::from_fn(|| (!self.0.is_empty()).then(|| read(self))).collect()
    }

    /// The characters up to a zero, or to the end.
    fn text(&mut self) -> String {
        let length = self.0.iter().position(|&field| field == 0).unwrap_or(self.0.len());
        let text = self.0[..length.min(MAX_NAME_BYTES)].iter().map(|&field| char::from(field as u8)).collect();
        self.0 = self.0.get(length + 1..).unwrap_or_default();
        text
    }
}

pub(super) struct Reader<'a> {
    pub stream: Stream<'a>,
    pub module: Module,
    types: Vec<Type>,
    /// How deeply each aggregate nests.
    depths: Vec<u8>,
    /// Each function type's result, then its parameters.
    signatures: Vec<Vec<Type>>,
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
    pub fn read(bitcode: &[u8]) -> Result<Self> {
        let mut reader = Reader {
            stream: Stream::new(bitcode)?,
            module: Self::default(),
            types: Vec::new(),
            depths: Vec::new(),
            signatures: Vec::new(),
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

fn push<T>(list: &mut Vec<T>, item: T, what: &str) -> Result<u32> {
    if list.len() == MAX_ITEMS {
        return Err(Error::too_large(what, MAX_ITEMS));
    }
    list.push(item);
    Ok(list.len() as u32 - 1)
}

impl Reader<'_> {
    fn file(&mut self) -> Result<()> {
        let mut fields = Vec::new();
        match self.stream.next(&mut fields)? {
            Some(Entry::Block(block)) if block.id == MODULE => self.stream.enter(block)?,
            _ => return Err(damaged("it holds no module")),
        }
        while let Some(entry) = self.stream.next(&mut fields)? {
            match entry {
                Entry::Block(block) => self.block(block)?,
                Entry::Record(code) => self.declaration(code, Fields(&fields))?,
            }
        }
        if self.module.functions.len() < self.bodies.len() {
            return Err(damaged("a function's body is missing"));
        }
        self.check_named()
    }

    fn block(&mut self, block: Block) -> Result<()> {
        match block.id {
            TYPES => self.records(block, Self::define_type),
            ATTRIBUTE_GROUPS => self.records(block, |reader, _, fields| reader.attribute_group(fields)),
            CONSTANTS => self.constants(block),
            METADATA => self.metadata(block),
            SYMBOLS => self.records(block, |reader, _, mut fields| {
                let id = reader.id(fields.word()?);
                reader.module.names.insert(id, fields.text());
                Ok(())
            }),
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
        mut read: impl FnMut(&mut Self, u64, Fields<'_>) -> Result<()>,
    ) -> Result<()> {
        self.stream.enter(block)?;
        let mut fields = Vec::new();
        while let Some(code) = self.stream.next_record(&mut fields)? {
            read(self, code, Fields(&fields))?;
        }
        Ok(())
    }

    pub fn ty(&self, fields: &mut Fields<'_>) -> Result<Type> {
        self.types.get(fields.word()? as usize).copied().ok_or_else(|| damaged("a type is not defined"))
    }

    pub fn signature(&self, ty: Type) -> Result<&[Type]> {
        let Type::Function(position) = ty else { return Err(damaged("a function has no function's type")) };
        Ok(&self.signatures[position as usize])
    }

    pub fn define(&mut self, definition: Definition) -> Result<Id> {
        push(&mut self.module.values, definition, "values")
    }

    /// The id for LLVM's number of a value, which may be defined later.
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
                let types = [vec![self.ty(fields)?], fields.rest(|fields| self.ty(fields))?].concat();
                Type::Function(push(&mut self.signatures, types, "types")?)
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
        self.records(block, |reader, code, mut fields| {
            if code == SET_TYPE {
                ty = reader.ty(&mut fields)?;
                return Ok(());
            }
            let constant = reader.constant(code, ty, &mut fields)?;
            reader.define(constant).map(drop)
        })
    }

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
            _ => Definition::Other,
        })
    }

    fn metadata(&mut self, block: Block) -> Result<()> {
        let mut name = String::new();
        self.records(block, |reader, code, mut fields| {
            let node = match code {
                2 => {
                    reader.ty(&mut fields)?;
                    Metadata::Value(reader.id(fields.word()?))
                }
                3 | 5 => Metadata::Node(fields.rest(Fields::word)?),
                4 | 6 | 10 => return reader.metadata_name(code, fields, &mut name),
                _ => Metadata::Other,
            };
            push(&mut reader.module.metadata, node, "metadata nodes").map(drop)
        })
    }

    /// The records that define no node: a name (4), a kind (6), and the list that the last name has (10).
    fn metadata_name(&mut self, code: u64, mut fields: Fields<'_>, name: &mut String) -> Result<()> {
        if code == 4 {
            *name = fields.text();
        } else if code == 6 {
            let kind = fields.next()?;
            self.precise_kind = self.precise_kind.or((fields.text() == "dx.precise").then_some(kind));
        } else if name == "dx.entryPoints" {
            self.module.entry_points = fields.rest(|fields| Ok(fields.word()?.saturating_add(1)))?;
        }
        Ok(())
    }
}
