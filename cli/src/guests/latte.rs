//! Latte in the tool: its section of a capture, and its `.gsh` files.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use ash::vk;
use serde::{Deserialize, Serialize};
use vkguest::Stage;
use vkguest::latte::{self, Registers, Shader, ShaderFile};

use super::{FileFlags, Guest, PackedStage, Packer, StoredShader};
use crate::capture::{Capture, Draw, Hex, Topology};
use crate::gpu::{self, Job};
use crate::replay::LoadedStage;

/// The most workgroups that every device takes along one axis.
const MAX_GROUPS: u32 = 65535;

/// The keys that a Latte capture adds to a manifest. All of them go into the hardware's one file of registers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Section {
    /// Registers by name. One that is left out is 0, unless the draw implies it.
    pub registers: BTreeMap<String, Hex<u32>>,
    /// The uniform registers: a pixel shader's from 0, and a vertex shader's from 256.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub alu_constants: BTreeMap<u32, [Hex<u32>; 4]>,
    /// Buffers and textures.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<u32, [Hex<u32>; 7]>,
    /// Samplers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub samplers: BTreeMap<u32, [Hex<u32>; 3]>,
}

impl Section {
    /// The register file for the draw or the dispatch of `capture`.
    pub fn register_file(&self, capture: &Capture) -> Result<Registers> {
        let mut registers = Registers::default();
        if let Some(draw) = &capture.draw {
            imply_registers(draw, &mut registers)?;
        }
        if let Some(threads) = capture.dispatch {
            let count = threads.into_iter().try_fold(1u32, u32::checked_mul);
            registers.set("VGT_NUM_INDICES", count.context("the dispatch has more than 2^32 threads")?)?;
        }
        for (name, value) in &self.registers {
            // Without the guest's own viewport, depth is in Vulkan's range.
            let is_vulkans = name == "PA_CL_CLIP_CNTL" && !self.registers.contains_key("PA_CL_VTE_CNTL");
            registers.set(name, value.0 | u32::from(is_vulkans) << 19).context("registers")?;
        }
        set_all(&mut registers, "SQ_ALU_CONSTANT0", &self.alu_constants).context("alu_constants")?;
        set_all(&mut registers, "SQ_RESOURCE_WORD0", &self.resources).context("resources")?;
        set_all(&mut registers, "SQ_TEX_SAMPLER_WORD0", &self.samplers).context("samplers")?;
        Ok(registers)
    }
}

fn set_all<const N: usize>(registers: &mut Registers, row: &str, entries: &BTreeMap<u32, [Hex<u32>; N]>) -> Result<()> {
    for (number, words) in entries {
        registers.set_named_run(&format!("{row}_{number}"), &words.map(|word| word.0))?;
    }
    Ok(())
}

/// Sets the registers that say what `draw` says.
fn imply_registers(draw: &Draw, registers: &mut Registers) -> Result<()> {
    let primitive = match draw.topology {
        Topology::PointList => 0x1,
        Topology::LineList => 0x2,
        Topology::LineStrip => 0x3,
        Topology::TriangleList => 0x4,
        Topology::TriangleFan => 0x5,
        Topology::TriangleStrip => 0x6,
        Topology::LineListWithAdjacency => 0xa,
        Topology::LineStripWithAdjacency => 0xb,
        Topology::TriangleListWithAdjacency => 0xc,
        Topology::TriangleStripWithAdjacency => 0xd,
        other => bail!("Latte cannot draw the topology {other:?}"),
    };
    for (name, value) in [
        ("VGT_PRIMITIVE_TYPE", primitive),
        ("PA_CL_VTE_CNTL", 0x43f),
        ("PA_CL_CLIP_CNTL", 1 << 19),
        ("PA_SU_POINT_SIZE", 0x0008_0008),
        ("PA_SU_POINT_MINMAX", 0xffff_0000),
        ("PA_SC_AA_CONFIG", draw.samples.checked_ilog2().unwrap_or(0)),
        ("CB_TARGET_MASK", u32::MAX),
    ] {
        registers.set(name, value)?;
    }
    for (number, [x, y, width, height]) in (0..16).zip(draw.viewport_boxes()) {
        let transform = [width / 2.0, x + width / 2.0, height / 2.0, y + height / 2.0, 1.0, 0.0];
        registers.set_named_run(&format!("PA_CL_VPORT_XSCALE_{number}"), &transform.map(f32::to_bits))?;
    }
    for (number, target) in (0..8).zip(&draw.color) {
        let format = target.map(|target| format!("{:?}", target.format)).unwrap_or_default();
        let number_type = [("_UINT", 4), ("_SINT", 5)].into_iter().find(|(suffix, _)| format.contains(suffix));
        registers.set(&format!("CB_COLOR{number}_INFO"), number_type.map_or(0, |(_, code)| code << 12))?;
    }
    Ok(())
}

fn value_of(registers: &Registers, name: &str) -> u32 {
    latte::register_offset(name).map_or(0, |offset| registers[offset as usize])
}

fn pack(capture: &Capture, shader: &Shader<'_>) -> Result<latte::Packed> {
    latte::pack(shader, &capture.memory, &Default::default())
        .with_context(|| format!("cannot pack the {} stage", shader.stage))
}

impl Guest for Section {
    fn shaders_in(file: &[u8]) -> Vec<Result<Box<dyn StoredShader>>> {
        let shaders = if ShaderFile::recognise(file) { ShaderFile::parse_all(file) } else { Vec::new() };
        shaders.into_iter().map(|shader| Ok(Box::new(shader?) as _)).collect()
    }

    fn stages(&self, capture: &Capture) -> Result<Vec<Stage>> {
        Ok(latte::stages(&*self.register_file(capture)?).into())
    }

    fn packer<'a>(&'a self, capture: &'a Capture, stage: Stage) -> Result<Packer<'a>> {
        let registers = self.register_file(capture)?;
        Ok(Box::new(move || Ok((&pack(capture, &Shader { stage, registers: &registers })?).into())))
    }

    fn load(&self, job: &mut Job<'_>, capture: &Capture) -> Result<Vec<LoadedStage>> {
        let registers = &*self.register_file(capture)?;
        let load = |&stage: &Stage| {
            let shader = Shader { stage, registers };
            let packed = pack(capture, &shader)?;
            let bindings = packed.bind(&shader, job.gpu().storage_alignment())?;
            LoadedStage::new(job, &capture.memory, &packed, &bindings)
        };
        latte::stages(registers).iter().map(load).collect()
    }

    fn complete_draw(&self, _: &mut Job<'_>, capture: &Capture, draw: &Draw, work: &mut gpu::Draw) -> Result<()> {
        let registers = self.register_file(capture)?;
        let pipeline = latte::pipeline(&registers);
        work.topology = pipeline.topology.context("Vulkan lacks the topology in VGT_PRIMITIVE_TYPE")?;
        work.viewports.iter_mut().zip(pipeline.viewports).for_each(|(viewport, guest)| *viewport = guest);
        (work.depth_clamp, work.discard) = (pipeline.depth_clamp, pipeline.discard);
        // The guest counts instances from 0, and its first one goes to the fetches through SQ_VTX_START_INST_LOC.
        anyhow::ensure!(draw.first_instance == 0, "a Latte capture gives its first instance in SQ_VTX_START_INST_LOC");
        work.base_vertex = work.base_vertex.wrapping_add_unsigned(value_of(&registers, "VGT_INDX_OFFSET"));
        let written = value_of(&registers, "CB_SHADER_MASK") & value_of(&registers, "CB_TARGET_MASK");
        for (number, target) in (0u32..).zip(&mut work.color) {
            let mask = vk::ColorComponentFlags::from_raw(written.unbounded_shr(4 * number) & 0xf);
            target.iter_mut().for_each(|target| target.write_mask = mask);
        }
        Ok(())
    }

    fn complete(
        &self,
        _: &mut Job<'_>,
        _: &Capture,
        _: &crate::replay::DeviceMemory,
        program: &mut gpu::Program,
    ) -> Result<()> {
        if let gpu::Work::Dispatch(size) = &mut program.work {
            let groups = size.iter().product::<u32>().div_ceil(latte::WORKGROUP_SIZE);
            *size = [groups.min(MAX_GROUPS), groups.div_ceil(MAX_GROUPS), 1];
        }
        Ok(())
    }
}

impl StoredShader for ShaderFile {
    fn stage(&self) -> Stage {
        self.stage()
    }

    fn pack(&self, _: &FileFlags) -> Result<PackedStage> {
        Ok((&self.pack(&Default::default())?).into())
    }

    fn assumptions(&self) -> Vec<String> {
        self.assumptions().into()
    }
}
