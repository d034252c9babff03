//! Direct3D 12's root signatures, and the one pipeline layout that serves each.

use ash::vk;

use super::binding::{Register, RegisterClass};
use super::container::{self, word_at};
use super::limits::MAX_ROOT_WORDS;
use super::location::{Location, RootArgument};
use super::sampler::SamplerDescription;
use super::unknown;
use crate::error::{Error, Result};
use crate::{ResourceKind, Stage};

const TAG: &container::Tag = b"RTS0";
/// Direct3D's limit.
const MAX_STATIC_SAMPLERS: usize = 2032;
/// Direct3D has no such limit, but tables may share their ranges, so the size of the input is none.
const MAX_TABLE_RANGES: usize = 1 << 14;
/// A range's count if it has no bound, and its offset if it follows the range before.
const ALL_ONES: u32 = u32::MAX;

/// A parsed root signature, of version 1.0, 1.1 or 1.2.
///
/// Every shader that is packed with it fits one pipeline layout:
///
/// | set | binding | holds |
/// | --- | --- | --- |
/// | 0 | 0 to 5 | The heap of views, as uniform buffers, storage buffers, sampled images, storage images, uniform texel buffers and storage texel buffers |
/// | 0 | 6 | The counters of the heap's views |
/// | 0 | 7 | [`Register::VIEW_OFFSETS`] |
/// | 1 | 0 | The heap of samplers |
/// | 2 | 0 | The [static samplers](Self::static_samplers) |
/// | 2 | 1 | [`Register::ROOT_ARGUMENTS`] |
///
/// Element `i` of a heap's arrays is descriptor `i` of the heap.
#[derive(Clone, Debug)]
pub struct RootSignature {
    flags: u32,
    parameters: Vec<RootParameter>,
    static_samplers: Vec<StaticSampler>,
    entries: Vec<Entry>,
    /// What it was read from.
    part: Box<[u8]>,
}

/// One parameter of a [`RootSignature`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RootParameter {
    /// Where the application puts its argument. That of a table is the index in the heap at which it starts.
    pub argument: RootArgument,
    /// The stages that see it.
    pub stages: vk::ShaderStageFlags,
}

/// A sampler that is part of a [`RootSignature`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StaticSampler {
    /// Its register.
    pub register: Register,
    /// The stages that see it.
    pub stages: vk::ShaderStageFlags,
    /// What to create it from.
    pub info: vk::SamplerCreateInfo<'static>,
    /// The mode to chain to `info`, unless it is the weighted average.
    pub reduction: vk::SamplerReductionMode,
}

/// Registers that a parameter gives to some stages.
#[derive(Clone, Copy, Debug)]
struct Entry {
    first: Register,
    count: u32,
    stages: vk::ShaderStageFlags,
    argument: RootArgument,
    /// The first register's place in its table.
    offset: u32,
}

impl RootSignature {
    /// Reads a serialised root signature, or the one that is embedded in a compiled shader.
    pub fn parse(container: &[u8]) -> Result<Self> {
        let part = container::find_part(container, TAG)?;
        let part = part.ok_or_else(|| Error::invalid("the container holds no root signature"))?;
        Self::read(Words(part)).map_err(|error| error.at("the root signature"))
    }

    /// The `D3D12_ROOT_SIGNATURE_FLAGS`.
    pub fn flags(&self) -> u32 {
        self.flags
    }

    /// The parameters, in Direct3D's order.
    pub fn parameters(&self) -> &[RootParameter] {
        &self.parameters
    }

    /// The static samplers, in Direct3D's order, which is that of their binding's elements.
    pub fn static_samplers(&self) -> &[StaticSampler] {
        &self.static_samplers
    }

    /// The size of the layout's one range of push constants, which starts at byte 0. It is a multiple of 16.
    pub fn argument_bytes(&self) -> u32 {
        (4 * self.parameters.last().map_or(0, |last| end(last.argument))).next_multiple_of(16)
    }

    /// A container that holds it alone.
    pub(super) fn serialised(&self) -> Vec<u8> {
        container::with_only(TAG, &self.part)
    }

    fn read(part: Words<'_>) -> Result<Self> {
        let [version, count, parameters, sampler_count, samplers, flags] = part.record(0, 0, 6)?;
        if !(1..=3).contains(&version) {
            return Err(Error::unsupported(format_args!("version {version}")));
        }
        if count > MAX_ROOT_WORDS {
            return Err(Error::too_large("root parameters", MAX_ROOT_WORDS as usize));
        }
        if sampler_count as usize > MAX_STATIC_SAMPLERS {
            return Err(Error::too_large("static samplers", MAX_STATIC_SAMPLERS));
        }
        let mut signature = Self {
            flags,
            parameters: Vec::new(),
            static_samplers: Vec::new(),
            entries: Vec::new(),
            part: part.0.into(),
        };
        for number in 0..count {
            let added = part.record(parameters, number, 3).and_then(|header| signature.add(part, version, header));
            added.map_err(|error| error.at(format_args!("root parameter {number}")))?;
        }
        for number in 0..sampler_count {
            // Version 1.2 adds a word of flags.
            let fields = part.record(samplers, number, if version == 3 { 14 } else { 13 })?;
            let sampler = static_sampler(fields).map_err(|error| error.at(format_args!("static sampler {number}")))?;
            signature.static_samplers.push(sampler);
        }
        Ok(signature)
    }

    fn add(&mut self, part: Words<'_>, version: u32, [kind, visibility, details]: [u32; 3]) -> Result<()> {
        use RegisterClass::*;
        let (stages, word) = (stages(visibility)?, self.parameters.last().map_or(0, |last| end(last.argument)));
        let argument = match kind {
            0 => RootArgument::Table { word },
            1 => RootArgument::Constants { word, count: part.record::<3>(details, 0, 3)?[2] },
            2..=4 => RootArgument::Address { word },
            _ => return Err(unknown("kind of parameter", kind)),
        };
        if end(argument) > MAX_ROOT_WORDS {
            return Err(Error::too_large("words of root arguments", MAX_ROOT_WORDS as usize));
        }
        self.parameters.push(RootParameter { argument, stages });
        let [first, second] = part.record(details, 0, 2)?;
        if kind != 0 {
            let class = [ConstantBuffer, ConstantBuffer, ShaderResource, UnorderedAccess][kind as usize - 1];
            let first = Register { class, index: first, space: second };
            self.entries.push(Entry { first, count: 1, stages, argument, offset: 0 });
            return Ok(());
        }
        if first as usize + self.entries.len() > MAX_TABLE_RANGES {
            return Err(Error::too_large("ranges in descriptor tables", MAX_TABLE_RANGES));
        }
        let mut next = 0u32;
        for number in 0..first {
            // Version 1.1 puts flags before the offset.
            let length = if version == 1 { 5 } else { 6 };
            let fields @ [kind, count, index, space, ..] = part.record::<6>(second, number, length)?;
            let class = [ShaderResource, UnorderedAccess, ConstantBuffer, Sampler].get(kind as usize);
            let first = Register { class: *class.ok_or_else(|| unknown("kind of range", kind))?, space, index };
            let offset = Some(fields[length - 1]).filter(|&offset| offset != ALL_ONES).unwrap_or(next);
            if offset == ALL_ONES {
                return Err(Error::invalid(format!("{first} follows a range that has no bound")));
            }
            if count != ALL_ONES && offset.checked_add(count.saturating_sub(1)).is_none() {
                return Err(Error::invalid(format!("the range of {first} ends past the last offset of a table")));
            }
            next = offset.saturating_add(count);
            self.entries.push(Entry { first, count, stages, argument, offset });
        }
        Ok(())
    }

    /// `count` is `None` for a range without a bound, of which only the first register need be there.
    pub(super) fn locate(
        &self,
        stage: Stage,
        register: Register,
        count: Option<u32>,
        kind: ResourceKind,
    ) -> Result<Location> {
        let (set, binding) = heap_binding(register, kind);
        match register {
            Register::VIEW_OFFSETS => return Ok(Location::at(0, 7)),
            Register::ROOT_ARGUMENTS => return Ok(Location::at(2, 1)),
            _ if register.is_heap() => return Ok(Location::at(set, binding)),
            _ => {}
        }
        let count = count.unwrap_or(1);
        let class =
            if register.class == RegisterClass::Counter { RegisterClass::UnorderedAccess } else { register.class };
        let in_entry = |entry: &Entry| {
            let skipped = register.index.checked_sub(entry.first.index)?;
            let holds = (entry.first.class, entry.first.space) == (class, register.space)
                && entry.stages.contains(stage.vk_flags())
                && skipped.saturating_add(count) <= entry.count;
            let element = entry.offset.saturating_add(skipped);
            holds.then_some(Location { element, root: entry.argument, ..Location::at(set, binding) })
        };
        let among_samplers = || {
            let element = self.static_sampler(stage, register).filter(|_| count == 1)? as u32;
            Some(Location { element, ..Location::at(2, 0) })
        };
        let found = self.entries.iter().find_map(in_entry).or_else(among_samplers);
        found.ok_or_else(|| Error::invalid(format!("the root signature does not give all of it to a {stage} shader")))
    }

    /// The position of the static sampler that `stage` sees in `register`.
    pub(super) fn static_sampler(&self, stage: Stage, register: Register) -> Option<usize> {
        let is_it = |sampler: &StaticSampler| sampler.register == register && sampler.stages.contains(stage.vk_flags());
        self.static_samplers.iter().position(is_it)
    }
}

fn heap_binding(register: Register, kind: ResourceKind) -> (u32, u32) {
    use vk::DescriptorType as Type;
    match kind.descriptor_type() {
        _ if register.class == RegisterClass::Counter => (0, 6),
        Type::UNIFORM_BUFFER => (0, 0),
        Type::STORAGE_BUFFER => (0, 1),
        Type::SAMPLED_IMAGE => (0, 2),
        Type::STORAGE_IMAGE => (0, 3),
        Type::UNIFORM_TEXEL_BUFFER => (0, 4),
        Type::STORAGE_TEXEL_BUFFER => (0, 5),
        _ => (1, 0),
    }
}

/// The word after an argument's last.
pub(super) fn end(argument: RootArgument) -> u32 {
    match argument {
        RootArgument::None => 0,
        RootArgument::Table { word } => word.saturating_add(1),
        RootArgument::Constants { word, count } => word.saturating_add(count),
        RootArgument::Address { word } => word.saturating_add(2),
    }
}

#[derive(Clone, Copy)]
struct Words<'a>(&'a [u8]);

impl Words<'_> {
    /// Record `number` of those of `length` words that start at byte `start`. Zeros follow its last word.
    fn record<const N: usize>(self, start: u32, number: u32, length: usize) -> Result<[u32; N]> {
        let bytes = self.0.get(start as usize..).and_then(|rest| rest.chunks_exact(4 * length).nth(number as usize));
        let bytes = bytes.ok_or_else(|| Error::invalid("it is cut short"))?;
        Ok(std::array::from_fn(|position| word_at(bytes, 4 * position).unwrap_or(0)))
    }
}

/// From a `D3D12_SHADER_VISIBILITY`.
fn stages(visibility: u32) -> Result<vk::ShaderStageFlags> {
    use vk::ShaderStageFlags as Stages;
    const STAGES: [Stages; 8] = [
        Stages::ALL,
        Stages::VERTEX,
        Stages::TESSELLATION_CONTROL,
        Stages::TESSELLATION_EVALUATION,
        Stages::GEOMETRY,
        Stages::FRAGMENT,
        Stages::TASK_EXT,
        Stages::MESH_EXT,
    ];
    STAGES.get(visibility as usize).copied().ok_or_else(|| unknown("visibility", visibility))
}

/// From the words of a `D3D12_STATIC_SAMPLER_DESC1`.
fn static_sampler(fields: [u32; 14]) -> Result<StaticSampler> {
    use vk::BorderColor as Border;
    const INTEGER_BORDER: u32 = 1;
    const UNNORMALISED: u32 = 2;
    let [filter, u, v, w, bias, anisotropy, compare, border, min_lod, max_lod, index, space, visibility, flags] =
        fields;
    let description = SamplerDescription([filter, u, v, w, bias, anisotropy, compare, 0, 0, 0, 0, min_lod, max_lod]);
    let (info, reduction) = (description.info()?, description.reduction_mode().unwrap_or_default());
    let border = match (border, flags & INTEGER_BORDER != 0) {
        (0, false) => Border::FLOAT_TRANSPARENT_BLACK,
        (0, true) => Border::INT_TRANSPARENT_BLACK,
        (1, _) => Border::FLOAT_OPAQUE_BLACK,
        (2, _) => Border::FLOAT_OPAQUE_WHITE,
        (3, _) => Border::INT_OPAQUE_BLACK,
        (4, _) => Border::INT_OPAQUE_WHITE,
        _ => return Err(unknown("border colour", border)),
    };
    let info = info.border_color(border).unnormalized_coordinates(flags & UNNORMALISED != 0);
    let register = Register { class: RegisterClass::Sampler, space, index };
    Ok(StaticSampler { register, stages: stages(visibility)?, info, reduction })
}
