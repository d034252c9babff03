//! Maxwell in the tool: its section of a capture, the replay of that, and DKSH files.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, PrimitiveTopology as Topology};
use serde::{Deserialize, Serialize};
use vkguest::Stage;
use vkguest::maxwell::{self, ConstantBuffer, PackOptions, Registers, Shader, ShaderFile};

use super::{FileFlags, Guest, PackedStage, Packer, StoredShader};
use crate::capture::{Capture, Draw, Hex, notation};
use crate::gpu::{self, Job, TexelLayout};
use crate::replay::LoadedStage;

/// The constant banks that a stage can have.
const BANKS: usize = 18;
/// The least `maxVertexInputAttributeOffset`, and room for the widest attribute.
const WIDEST_VERTEX_BYTES: u64 = 2047 + 16;
const MOST_STREAM_BYTES: u64 = 1 << 30;

/// The keys that a Maxwell capture adds to a manifest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Section {
    /// The methods that all stages see, by name. One that is left out is 0.
    #[serde(default)]
    pub registers: BTreeMap<String, Hex<u32>>,
    /// The shaders.
    pub stages: BTreeMap<StageName, BoundShader>,
}

/// A stage by NVIDIA's name for it, in the order in which a draw runs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StageName {
    /// Compute.
    Cs,
    /// Vertex.
    Vs,
    /// Tessellation control.
    Tcs,
    /// Tessellation evaluation.
    Tes,
    /// Geometry.
    Gs,
    /// Pixel.
    Ps,
}

impl From<StageName> for Stage {
    fn from(name: StageName) -> Self {
        [Self::Compute, Self::Vertex, Self::Hull, Self::Domain, Self::Geometry, Self::Pixel][name as usize]
    }
}

/// A shader as the guest has bound it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BoundShader {
    /// The program header, or a compute shader's code.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The banks that are bound.
    #[serde(default)]
    pub constant_buffers: Vec<BoundBank>,
    /// The fields of a compute shader's launch descriptor.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub registers: BTreeMap<String, Hex<u32>>,
}

/// The memory of one constant bank.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BoundBank {
    /// The bank's number.
    pub slot: usize,
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The length in bytes.
    pub size: u32,
}

impl Section {
    /// Calls `user` with the shader of one stage, in the form that the library takes.
    pub fn with_shader<T>(
        &self,
        capture: &Capture,
        stage: Stage,
        user: impl FnOnce(&Shader<'_>) -> Result<T>,
    ) -> Result<T> {
        let found = self.stages.iter().find(|(name, _)| Stage::from(**name) == stage);
        let (name, bound) = found.with_context(|| format!("the capture has no {stage} stage"))?;
        let mut constant_buffers = [ConstantBuffer::default(); BANKS];
        for &BoundBank { slot, address, size } in &bound.constant_buffers {
            let bank = constant_buffers.get_mut(slot).with_context(|| format!("there is no constant bank {slot}"))?;
            *bank = ConstantBuffer { address, size };
        }
        let producer = self.stages.range(..name).next_back().map(|(_, before)| before.address);
        let registers = &self.registers(capture, bound)?;
        user(&Shader { stage, address: bound.address, producer, constant_buffers: &constant_buffers, registers })
    }

    /// The named registers, and those that stand for what the manifest's `draw` says.
    fn registers(&self, capture: &Capture, shader: &BoundShader) -> Result<Registers> {
        let mut registers = Registers::default();
        if let Some(draw) = &capture.draw {
            registers.set("BEGIN", begin(draw.topology.into()))?;
            for (register, stage) in
                [("SET_PIPELINE_SHADER(3)", StageName::Tes), ("SET_PIPELINE_SHADER(4)", StageName::Gs)]
            {
                registers.set(register, self.stages.contains_key(&stage).into())?;
            }
            for (index, target) in draw.color.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_ref()?))) {
                registers.set(&format!("SET_COLOR_TARGET_FORMAT({index})"), target_of_class(target.format)?)?;
            }
        }
        self.registers.iter().chain(&shader.registers).try_for_each(|(name, value)| registers.set(name, value.0))?;
        Ok(registers)
    }
}

/// The value of `BEGIN` for a topology.
fn begin(topology: Topology) -> u32 {
    match topology {
        Topology::POINT_LIST => 0,
        Topology::LINE_LIST => 1,
        Topology::LINE_STRIP => 3,
        Topology::TRIANGLE_STRIP => 5,
        Topology::TRIANGLE_FAN => 6,
        Topology::LINE_LIST_WITH_ADJACENCY => 10,
        Topology::LINE_STRIP_WITH_ADJACENCY => 11,
        Topology::TRIANGLE_LIST_WITH_ADJACENCY => 12,
        Topology::TRIANGLE_STRIP_WITH_ADJACENCY => 13,
        Topology::PATCH_LIST => 14,
        _ => 4,
    }
}

/// A value of `SET_COLOR_TARGET_FORMAT` that holds the same class of numbers, which is all that a shader depends on.
fn target_of_class(format: vk::Format) -> Result<u32> {
    Ok(match TexelLayout::of(format)?.commonest_of_its_class() {
        vk::Format::R8G8B8A8_SINT => 0xd8,
        vk::Format::R8G8B8A8_UINT => 0xd9,
        _ => 0xd5,
    })
}

impl Guest for Section {
    fn shaders_in(file: &[u8]) -> Vec<Result<Box<dyn StoredShader>>> {
        ShaderFile::parse_all(file).into_iter().map(|shader| Ok(Box::new(shader?) as _)).collect()
    }

    fn stages(&self, _: &Capture) -> Result<Vec<Stage>> {
        Ok(self.stages.keys().map(|&name| name.into()).collect())
    }

    fn packer<'a>(&'a self, capture: &'a Capture, stage: Stage) -> Result<Packer<'a>> {
        let kept = self.with_shader(capture, stage, |shader| {
            Ok((shader.address, shader.producer, shader.constant_buffers.to_vec(), shader.registers.clone()))
        })?;
        Ok(Box::new(move || {
            let (address, producer, ref constant_buffers, ref registers) = kept;
            let shader = Shader { stage, address, producer, constant_buffers, registers };
            Ok((&maxwell::pack(&shader, &capture.memory, &Default::default())?).into())
        }))
    }

    fn load(&self, job: &mut Job<'_>, capture: &Capture) -> Result<Vec<LoadedStage>> {
        let (alignment, mut options) = (job.gpu().storage_alignment(), PackOptions::default());
        options.buffer_bytes = Some(job.gpu().limits().max_storage_buffer_range);
        let load = |(set, &name): (u32, &StageName)| {
            options.set = Some(set);
            self.with_shader(capture, name.into(), |shader| {
                let packed = maxwell::pack(shader, &capture.memory, &options);
                let packed = packed.with_context(|| format!("cannot pack the {} stage", shader.stage))?;
                LoadedStage::new(job, &capture.memory, &packed, &packed.bind(shader, &capture.memory, alignment)?)
            })
        };
        (0..).zip(self.stages.keys()).map(load).collect()
    }

    fn complete_draw(&self, job: &mut Job<'_>, capture: &Capture, _: &Draw, work: &mut gpu::Draw) -> Result<()> {
        let registers = self.registers(capture, &BoundShader::default())?;
        work.patch_points = self.registers.get("SET_PATCH").map_or(work.patch_points, |patch| patch.0 & 0xff);
        for location in 0..32 {
            let Some(attribute) = registers.vertex_attribute(location)? else { continue };
            if !work.attributes.iter().any(|earlier| earlier.binding == attribute.binding) {
                add_stream(job, capture, &registers, attribute.binding, work)?;
            }
            work.attributes.push(attribute);
        }
        Ok(())
    }
}

fn add_stream(
    job: &mut Job<'_>,
    capture: &Capture,
    registers: &Registers,
    binding: u32,
    work: &mut gpu::Draw,
) -> Result<()> {
    let Some(stream) = registers.vertex_stream(binding) else {
        bail!("an attribute reads stream {binding}, which is not enabled")
    };
    ensure!(stream.size <= MOST_STREAM_BYTES, "stream {binding} has more than {} MiB", MOST_STREAM_BYTES >> 20);
    // Past its limit a stream reads as zeros.
    let mut bytes = vec![0; (stream.size + WIDEST_VERTEX_BYTES) as usize];
    capture.memory.read_mapped(stream.address, &mut bytes[..stream.size as usize]);
    let input_rate = vk::VertexInputRate::from_raw(stream.divisor.is_some().into());
    let stride = if stream.divisor == Some(0) { 0 } else { stream.stride };
    work.vertex_buffers.push((vk::VertexInputBindingDescription { binding, stride, input_rate }, job.buffer(&bytes)?));
    let divisor = stream.divisor.filter(|&divisor| divisor > 1);
    work.divisors.extend(divisor.map(|divisor| vk::VertexInputBindingDivisorDescriptionEXT { binding, divisor }));
    Ok(())
}

impl StoredShader for ShaderFile {
    fn stage(&self) -> Stage {
        self.stage()
    }

    fn pack(&self, _: &FileFlags) -> Result<PackedStage> {
        Ok((&self.pack(&Default::default())?).into())
    }

    fn assumptions(&self) -> Vec<String> {
        self.assumptions()
    }
}
