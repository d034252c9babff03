//! Class linkage, as an application sees it: the instances that it puts in a shader's interface slots.
//!
//! The container's `IFCE` part names the classes and the declared instances, and says which function table each
//! class has in each slot.

use super::container::{find_part, word_at};
use crate::error::{Error, Result};

/// Direct3D's limit.
pub const MAX_INTERFACE_SLOTS: u32 = 253;
const MAX_NAME_BYTES: usize = 1024;
const CLASS_BYTES: usize = 12;
const INSTANCE_BYTES: usize = 16;
const SLOT_BYTES: usize = 16;

/// An instance of a class, with the arguments of `ID3D11ClassLinkage::CreateClassInstance`.
///
/// The default, which has no class, leaves a slot empty: a call through it does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassInstance<'a> {
    /// The name of its class.
    pub class: &'a str,
    /// The `b` register that holds its members.
    pub constant_buffer: u32,
    /// Where they start in that buffer, in vectors of 16 bytes.
    pub first_vector: u32,
    /// The `t` register of its first texture or buffer.
    pub first_texture: u32,
    /// The `s` register of its first sampler.
    pub first_sampler: u32,
}

impl<'a> ClassInstance<'a> {
    /// The instance that a compiled shader declares as `name`, as `ID3D11ClassLinkage::GetClassInstance` finds it.
    /// `index` picks from an array of instances, and is otherwise 0.
    pub fn declared(container: &'a [u8], name: &str, index: u32) -> Result<Self> {
        let classes = Classes::of(container)?;
        let instance = classes.named(classes.instances.chunks_exact(INSTANCE_BYTES), name)?;
        let (_, instance) = instance
            .ok_or_else(|| Error::invalid(format!("the shader declares no class instance {}", name.escape_debug())))?;
        let class =
            classes.classes.chunks_exact(CLASS_BYTES).nth(short_at(instance, 4) as usize).ok_or_else(damaged)?;
        let [first_vector, first_texture, first_sampler] = [(10, 6), (12, 8), (14, 10)]
            .map(|(first, size)| short_at(class, size).saturating_mul(index).saturating_add(short_at(instance, first)));
        let constant_buffer = short_at(instance, 8);
        Ok(Self { class: classes.name(class)?, constant_buffer, first_vector, first_texture, first_sampler })
    }
}

/// The lists of an `IFCE` part. Each record of a class or an instance starts with the offset of its name.
pub struct Classes<'a> {
    part: &'a [u8],
    /// A name, an unused short, and the vectors, textures and samplers that one instance takes.
    classes: &'a [u8],
    /// A name, then shorts: its class, a count, its constant buffer, and its first vector, texture and sampler.
    instances: &'a [u8],
    /// For a run of slots: its length, the number of classes that fit it, and the offsets of those and of their tables.
    slots: &'a [u8],
}

impl<'a> Classes<'a> {
    pub fn of(container: &'a [u8]) -> Result<Self> {
        let part = find_part(container, b"IFCE")?.ok_or_else(|| Error::invalid("the container lists no classes"))?;
        let [instances, classes, slots, first_class, first_slot] =
            [0, 4, 8, 20, 24].map(|offset| word_at(part, offset).unwrap_or(u32::MAX) as usize);
        let classes = list(part, first_class, classes, CLASS_BYTES)?;
        let instances = list(part, first_class + classes.len(), instances, INSTANCE_BYTES)?;
        Ok(Self { part, classes, instances, slots: list(part, first_slot, slots, SLOT_BYTES)? })
    }

    /// The number of the function table that `class` has in an interface slot.
    pub fn table(&self, slot: u32, class: &str) -> Result<u32> {
        let misfit = || Error::invalid(format!("no class {} fits interface slot {slot}", class.escape_debug()));
        let (number, _) = self.named(self.classes.chunks_exact(CLASS_BYTES), class)?.ok_or_else(misfit)?;
        let mut end = 0u32;
        for record in self.slots.chunks_exact(SLOT_BYTES) {
            let [length, count, classes, tables] = [0, 4, 8, 12].map(|offset| word_at(record, offset).unwrap_or(0));
            end = end.saturating_add(length);
            if slot < end {
                let classes = list(self.part, classes as usize, count as usize, 2)?;
                let position = classes.chunks_exact(2).position(|known| short_at(known, 0) as usize == number);
                let tables = list(self.part, tables as usize, count as usize, 4)?;
                return position.and_then(|position| word_at(tables, 4 * position)).ok_or_else(misfit);
            }
        }
        Err(damaged())
    }

    fn name(&self, record: &[u8]) -> Result<&'a str> {
        let text = word_at(record, 0).and_then(|offset| self.part.get(offset as usize..)).unwrap_or_default();
        let name = std::ffi::CStr::from_bytes_until_nul(&text[..text.len().min(MAX_NAME_BYTES)]).ok();
        name.and_then(|name| name.to_str().ok()).ok_or_else(damaged)
    }

    /// The record that has `name`, and its position.
    fn named(&self, records: impl Iterator<Item = &'a [u8]>, name: &str) -> Result<Option<(usize, &'a [u8])>> {
        for (position, record) in records.enumerate() {
            if self.name(record)? == name {
                return Ok(Some((position, record)));
            }
        }
        Ok(None)
    }
}

/// Records name one another by shorts, so no list is longer than a short can count.
fn list(part: &[u8], start: usize, count: usize, record_bytes: usize) -> Result<&[u8]> {
    let count = u16::try_from(count).map_err(|_| damaged())?;
    part.get(start..).and_then(|rest| rest.get(..usize::from(count) * record_bytes)).ok_or_else(damaged)
}

fn short_at(record: &[u8], offset: usize) -> u32 {
    u16::from_le_bytes([record[offset], record[offset + 1]]).into()
}

fn damaged() -> Error {
    Error::invalid("the container's list of classes is damaged")
}
