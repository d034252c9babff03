//! A GCN capture's shaders and descriptors, in the runner's terms.

use anyhow::{Context, Result, ensure};
use ash::vk;
use vkguest::Stage;
use vkguest::gcn::{self, ShaderFile};

use super::{HardwareStage, Section};
use crate::capture::{Capture, Draw, STAGES_AND_WORK};
use crate::gpu::{self, Job};
use crate::guests::{Guest, Packer, StoredShader};
use crate::replay::LoadedStage;

impl Guest for Section {
    fn shaders_in(file: &[u8]) -> Vec<Result<Box<dyn StoredShader>>> {
        ShaderFile::parse_all(file).map(|shader| Ok(Box::new(shader?) as _)).collect()
    }

    fn stages(&self, capture: &Capture) -> Result<Vec<Stage>> {
        use HardwareStage::*;
        let has = |name| self.stages.contains_key(&name);
        ensure!(capture.draw.is_none() || !has(Cs), STAGES_AND_WORK);
        let has_bit = |name: &str, bit: u32| capture.register(name).is_some_and(|value| value >> bit & 1 != 0);
        let gets_primitive_id = has_bit("VGT_PRIMITIVEID_EN", 0) && has_bit("SPI_SHADER_PGM_RSRC1_VS", 25);
        let assembles = has_own_topology(capture) || gets_primitive_id;
        let stages = [
            (Stage::Compute, has(Cs)),
            (Stage::Vertex, has(Vs)),
            (Stage::Hull, has(Hs)),
            (Stage::Domain, has(Hs)),
            (Stage::Geometry, has(Gs) || assembles && !has(Hs)),
            (Stage::Pixel, has(Ps)),
        ];
        Ok(stages.into_iter().filter_map(|(stage, is_there)| is_there.then_some(stage)).collect())
    }

    fn packer<'a>(&'a self, capture: &'a Capture, stage: Stage) -> Result<Packer<'a>> {
        let name = match stage {
            Stage::Compute => HardwareStage::Cs,
            Stage::Pixel => HardwareStage::Ps,
            _ => HardwareStage::Vs,
        };
        let (registers, memory, options) = (capture.registers(name)?, &capture.memory, capture.pack_options());
        Ok(Box::new(move || {
            if name != HardwareStage::Vs {
                return Ok((&gcn::pack(&capture.shader(name, &registers)?, memory, &options)?).into());
            }
            let packed = gcn::pack_stages(&capture.hardware_stages(&registers)?, memory, &options)?;
            let shader = packed.shaders().iter().find(|shader| shader.stage() == stage);
            Ok(shader.with_context(|| format!("there is no {stage} stage"))?.into())
        }))
    }

    fn load(&self, job: &mut Job<'_>, capture: &Capture) -> Result<Vec<LoadedStage>> {
        let (alignment, mut options) = (job.gpu().storage_alignment(), capture.pack_options());
        options.shared_bytes = Some(job.gpu().limits().max_compute_shared_memory_size);
        let (memory, mut loaded) = (&capture.memory, Vec::new());
        if self.stages.contains_key(&HardwareStage::Vs) {
            let packed = capture.with_stages(|stages| Ok(gcn::pack_stages(stages, memory, &options)?));
            let packed = packed.context("cannot pack the stages before the rasteriser")?;
            for (index, shader) in packed.shaders().iter().enumerate() {
                let bindings = capture.with_stages(|stages| Ok(packed.bind(index, stages, memory, alignment)?))?;
                loaded.push(LoadedStage::new(job, memory, shader, &bindings)?);
            }
        }
        for name in [HardwareStage::Cs, HardwareStage::Ps].into_iter().filter(|name| self.stages.contains_key(name)) {
            let packed = capture.with_shader(name, |shader| Ok(gcn::pack(shader, memory, &options)?));
            let packed = packed.with_context(|| format!("cannot pack the {name} stage"))?;
            let bindings = capture.with_shader(name, |shader| Ok(packed.bind(shader, memory, alignment)?))?;
            loaded.push(LoadedStage::new(job, memory, &packed, &bindings)?);
        }
        Ok(loaded)
    }

    fn color_format(&self, capture: &Capture, target: u32) -> Result<Option<vk::Format>> {
        Ok(capture.registers(HardwareStage::Ps)?.color_attachment(target)?.map(|attachment| attachment.format))
    }

    fn complete_draw(&self, _: &mut Job<'_>, capture: &Capture, _: &Draw, work: &mut gpu::Draw) -> Result<()> {
        work.base_vertex = work.base_vertex.wrapping_add_unsigned(capture.register("VGT_INDX_OFFSET").unwrap_or(0));
        let registers = capture.registers(HardwareStage::Vs)?;
        work.patch_points = registers.patch_control_points();
        work.topology = registers.topology().filter(|_| has_own_topology(capture)).unwrap_or(work.topology);
        self.add_masks_and_blending(capture, work)?;
        add_clipping(capture, work)
    }
}

impl Section {
    fn add_masks_and_blending(&self, capture: &Capture, work: &mut gpu::Draw) -> Result<()> {
        let Some(pixel) = self.stages.get(&HardwareStage::Ps) else { return Ok(()) };
        // What a pixel shader does not export keeps its value in the guest, and is undefined in Vulkan.
        let exported = pixel.registers.get("CB_SHADER_MASK").map_or(u32::MAX, |mask| mask.0);
        let written = exported & capture.register("CB_TARGET_MASK").unwrap_or(u32::MAX);
        let registers = capture.registers(HardwareStage::Ps)?;
        work.blends.resize(work.color.len(), Default::default());
        for ((n, target), blend) in (0u32..).zip(&mut work.color).zip(&mut work.blends) {
            let Some(gpu::ColorTarget { write_mask, .. }) = target else { continue };
            *write_mask = vk::ColorComponentFlags::from_raw(written.unbounded_shr(n.saturating_mul(4)) & 0xf);
            let Some(attachment) = registers.color_attachment(n)?.filter(|_| !write_mask.is_empty()) else { continue };
            *write_mask = attachment.blend.color_write_mask;
            if self.blend && attachment.blend.blend_enable == vk::TRUE {
                (*blend, work.blend_constants) = (attachment.blend, attachment.blend_constants);
            }
        }
        Ok(())
    }
}

/// Whether it draws rectangles or quads, for which a manifest's `topology` has no name.
fn has_own_topology(capture: &Capture) -> bool {
    matches!(capture.register("VGT_PRIMITIVE_TYPE"), Some(17 | 19))
}

/// The host's part of the guest's clipping and viewports. The vertex shader does the rest.
fn add_clipping(capture: &Capture, work: &mut gpu::Draw) -> Result<()> {
    let registers = capture.registers(HardwareStage::Vs)?;
    for (index, viewport) in (0..).zip(&mut work.viewports) {
        *viewport = registers.viewport(index).unwrap_or(*viewport);
    }
    work.depth_clamp = registers.depth_clamp();
    let rasterization_kill = 1 << 22;
    work.discard = capture.register("PA_CL_CLIP_CNTL").is_some_and(|control| control & rasterization_kill != 0);
    Ok(())
}
