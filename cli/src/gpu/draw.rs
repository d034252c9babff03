//! Draws: fixed-function state and the render pass.

use std::ops::Range;

use anyhow::{Result, ensure};
use ash::vk::{self, ImageUsageFlags as Usage};

use super::{Buffer, Image, ImageShape, Job, Module};

/// A colour attachment. It is loaded and stored.
#[derive(Clone, Copy, Debug)]
pub struct ColorTarget {
    /// An image with one sample and `COLOR_ATTACHMENT` usage.
    pub image: Image,
    /// The channels that the draw writes.
    pub write_mask: vk::ColorComponentFlags,
}

/// A depth or a stencil attachment, tested and written. The stencil reference is 0, but in [`StencilPasses`].
#[derive(Clone, Copy, Debug)]
pub struct DepthTarget {
    /// An image with `DEPTH_STENCIL_ATTACHMENT` usage and the draw's sample count.
    pub image: Image,
    /// The test.
    pub compare: vk::CompareOp,
}

/// The state of a draw whose depth or stencil target has this format and test.
pub fn depth_stencil_state(
    format: vk::Format,
    compare: vk::CompareOp,
) -> vk::PipelineDepthStencilStateCreateInfo<'static> {
    let state = vk::PipelineDepthStencilStateCreateInfo::default();
    if format != vk::Format::S8_UINT {
        return state.depth_test_enable(true).depth_write_enable(true).depth_compare_op(compare);
    }
    let face = vk::StencilOpState::default().compare_op(compare).pass_op(vk::StencilOp::REPLACE);
    let face = face.compare_mask(0xff).write_mask(0xff);
    state.stencil_test_enable(true).front(face).back(face)
}

/// Repeats a draw with each of some words as a push constant, and with its low byte as the stencil reference.
#[derive(Clone, Debug)]
pub struct StencilPasses {
    /// The word's position among the push constants.
    pub position: u32,
    /// The words, in order.
    pub words: Vec<u32>,
}

/// A buffer, and some of its bytes.
pub type BufferRange = (Buffer, Range<u64>);

/// One draw.
#[derive(Clone, Debug)]
pub struct Draw {
    /// The primitives.
    pub topology: vk::PrimitiveTopology,
    /// The control points in a patch, for `PATCH_LIST`.
    pub patch_points: u32,
    /// The number of vertices, or of indices.
    pub vertex_count: u32,
    /// The number of instances.
    pub instance_count: u32,
    /// The first vertex, or what is added to each index.
    pub base_vertex: i32,
    /// The first instance.
    pub first_instance: u32,
    /// The indices, which must cover the draw.
    pub indices: Option<(Buffer, vk::IndexType)>,
    /// Holds the counts and the bases, in place of those above.
    pub indirect: Option<Buffer>,
    /// Whether an index of all ones starts a new strip or fan.
    pub primitive_restart: bool,
    /// The faces that are dropped.
    pub cull_mode: vk::CullModeFlags,
    /// The winding of a front face.
    pub front_face: vk::FrontFace,
    /// The size of the targets.
    pub extent: vk::Extent2D,
    /// The layers of the targets.
    pub layers: u32,
    /// With more than 1, the draw starts from zeros and is resolved into the colour targets.
    pub samples: u32,
    /// The viewports.
    pub viewports: Vec<vk::Viewport>,
    /// Whether depth is clamped in place of being clipped.
    pub depth_clamp: bool,
    /// Whether primitives are dropped before the rasteriser.
    pub discard: bool,
    /// How the first colour targets blend. Their write masks are their own.
    pub blends: Vec<vk::PipelineColorBlendAttachmentState>,
    /// The blend constants.
    pub blend_constants: [f32; 4],
    /// The colour targets, by location.
    pub color: Vec<Option<ColorTarget>>,
    /// The depth or stencil target.
    pub depth: Option<DepthTarget>,
    /// The vertex buffers.
    pub vertex_buffers: Vec<(vk::VertexInputBindingDescription, Buffer)>,
    /// For those that step with the instance, how many instances share a value, if not one.
    pub divisors: Vec<vk::VertexInputBindingDivisorDescriptionEXT>,
    /// The attributes that are read from them.
    pub attributes: Vec<vk::VertexInputAttributeDescription>,
    /// The ranges that transform feedback writes, by its buffer's number.
    pub feedback: Vec<Option<BufferRange>>,
    /// The draw is repeated with each of these as its pixel shader, without transform feedback.
    pub later_pixel_shaders: Vec<Module>,
    /// These are drawn with each pixel shader. Only the very first has transform feedback.
    pub stencil_passes: Option<StencilPasses>,
}

impl Draw {
    /// A list of triangles with one full viewport and no target yet.
    pub fn new(vertex_count: u32, width: u32, height: u32) -> Self {
        Self {
            topology: vk::PrimitiveTopology::TRIANGLE_LIST,
            patch_points: 0,
            vertex_count,
            instance_count: 1,
            base_vertex: 0,
            first_instance: 0,
            indices: None,
            indirect: None,
            primitive_restart: false,
            cull_mode: vk::CullModeFlags::NONE,
            front_face: vk::FrontFace::COUNTER_CLOCKWISE,
            extent: vk::Extent2D { width, height },
            layers: 1,
            samples: 1,
            viewports: vec![vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0)],
            depth_clamp: false,
            discard: false,
            blends: Vec::new(),
            blend_constants: [0.0; 4],
            color: Vec::new(),
            depth: None,
            vertex_buffers: Vec::new(),
            divisors: Vec::new(),
            attributes: Vec::new(),
            feedback: Vec::new(),
            later_pixel_shaders: Vec::new(),
            stencil_passes: None,
        }
    }
}

/// A draw with its render pass.
pub(super) struct Pass {
    draw: Draw,
    render_pass: vk::RenderPass,
    framebuffer: vk::Framebuffer,
    attachment_count: usize,
    /// One for each of the draw's later pixel shaders.
    pub later_pipelines: Vec<vk::Pipeline>,
    feedback: Option<ash::ext::transform_feedback::Device>,
}

#[derive(Default)]
struct Attachments {
    descriptions: Vec<vk::AttachmentDescription>,
    views: Vec<vk::ImageView>,
}

impl Attachments {
    fn add(&mut self, job: &mut Job<'_>, image: Option<Image>) -> Result<vk::AttachmentReference> {
        let layout = vk::ImageLayout::GENERAL;
        let Some(image) = image else {
            return Ok(vk::AttachmentReference { attachment: vk::ATTACHMENT_UNUSED, layout });
        };
        let load = if image.shape.samples == 1 { vk::AttachmentLoadOp::LOAD } else { vk::AttachmentLoadOp::CLEAR };
        self.descriptions.push(
            vk::AttachmentDescription::default()
                .format(image.shape.format)
                .samples(vk::SampleCountFlags::from_raw(image.shape.samples))
                .load_op(load)
                .stencil_load_op(load)
                .initial_layout(layout)
                .final_layout(layout),
        );
        self.views.push(job.raw_view(image, &image.shape.whole(vk::ImageViewType::TYPE_2D_ARRAY))?);
        Ok(vk::AttachmentReference { attachment: self.views.len() as u32 - 1, layout })
    }
}

impl Job<'_> {
    pub(super) fn pass(&mut self, draw: &Draw, tessellates: bool) -> Result<Pass> {
        self.check_topology(draw, tessellates)?;
        self.check_draw(draw)?;
        let mut attachments = Attachments::default();
        let (mut color, mut resolve) = (Vec::new(), Vec::new());
        for target in &draw.color {
            let mut image = target.map(|target| target.image);
            if draw.samples > 1 {
                resolve.push(attachments.add(self, image)?);
                let shape = image.map(|image| ImageShape {
                    samples: draw.samples,
                    usage: Usage::COLOR_ATTACHMENT,
                    ..image.shape
                });
                image = shape.map(|shape| self.image(shape, &[])).transpose()?;
            }
            color.push(attachments.add(self, image)?);
        }
        let depth = attachments.add(self, draw.depth.map(|target| target.image))?;
        let mut subpass = vk::SubpassDescription::default().color_attachments(&color).depth_stencil_attachment(&depth);
        if !resolve.is_empty() {
            subpass = subpass.resolve_attachments(&resolve);
        }
        let subpasses = [subpass];
        let info = vk::RenderPassCreateInfo::default().attachments(&attachments.descriptions).subpasses(&subpasses);
        // SAFETY: every reference is to one of the attachments, and all outlive the call.
        let render_pass = self.own(unsafe { self.gpu.device.create_render_pass(&info, None) }?);
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(render_pass)
            .attachments(&attachments.views)
            .width(draw.extent.width)
            .height(draw.extent.height)
            .layers(draw.layers);
        // SAFETY: the views match the pass, and `check_draw` found them large enough.
        let framebuffer = self.own(unsafe { self.gpu.device.create_framebuffer(&info, None) }?);
        Ok(Pass {
            draw: draw.clone(),
            render_pass,
            framebuffer,
            attachment_count: attachments.views.len(),
            later_pipelines: Vec::new(),
            feedback: self.gpu.feedback.clone().filter(|_| !draw.feedback.is_empty()),
        })
    }

    fn check_topology(&self, draw: &Draw, tessellates: bool) -> Result<()> {
        use vk::PrimitiveTopology as Topology;
        let has_patches = draw.topology == Topology::PATCH_LIST;
        ensure!(tessellates == has_patches, "the topology is `patch_list` if, and only if, there is an `hs` stage");
        ensure!(
            !has_patches || self.gpu.features().tessellation_shader == vk::TRUE,
            "the device lacks tessellationShader"
        );
        let (points, most) = (draw.patch_points, self.gpu.limits().max_tessellation_patch_size);
        ensure!(
            !has_patches || (1..=most).contains(&points),
            "a patch has {points} points; the device allows 1 to {most}"
        );
        let has_adjacency = (Topology::LINE_LIST_WITH_ADJACENCY..Topology::PATCH_LIST).contains(&draw.topology);
        ensure!(!has_adjacency || self.gpu.features().geometry_shader == vk::TRUE, "the device lacks geometryShader");
        Ok(())
    }

    fn check_draw(&self, draw: &Draw) -> Result<()> {
        let limits = self.gpu.limits();
        for (what, value, least, most) in [
            ("width", draw.extent.width, 1, limits.max_framebuffer_width),
            ("height", draw.extent.height, 1, limits.max_framebuffer_height),
            ("number of layers", draw.layers, 1, limits.max_framebuffer_layers),
            ("number of viewports", draw.viewports.len() as u32, 1, limits.max_viewports),
            ("number of colour targets", draw.color.len() as u32, 0, limits.max_color_attachments),
        ] {
            ensure!(
                (least..=most).contains(&value),
                "the draw's {what} is {value}; the device allows {least} to {most}"
            );
        }
        self.check_fixed_functions(draw)?;
        let offered = limits.framebuffer_color_sample_counts.as_raw();
        ensure!(
            draw.samples.is_power_of_two() && offered & draw.samples != 0,
            "the device cannot draw with {} samples",
            draw.samples
        );
        let images =
            draw.color.iter().flatten().map(|target| target.image).chain(draw.depth.map(|target| target.image));
        for ImageShape { extent, layers, .. } in images.map(|image| image.shape) {
            let covers = extent.width >= draw.extent.width && extent.height >= draw.extent.height;
            ensure!(covers && layers >= draw.layers, "a target is smaller than the draw");
        }
        Ok(())
    }

    fn check_fixed_functions(&self, draw: &Draw) -> Result<()> {
        let (limits, features) = (self.gpu.limits(), self.gpu.features());
        let has_second_source = draw.blends.iter().any(|blend| {
            let color = [blend.src_color_blend_factor, blend.dst_color_blend_factor];
            let mut factors = color.into_iter().chain([blend.src_alpha_blend_factor, blend.dst_alpha_blend_factor]);
            factors.any(|factor| factor >= vk::BlendFactor::SRC1_COLOR)
        });
        let has_zero_divisor = draw.divisors.iter().any(|rate| rate.divisor == 0);
        for (is_needed, is_there, feature) in [
            (draw.depth_clamp, features.depth_clamp == vk::TRUE, "depthClamp"),
            (has_second_source, features.dual_src_blend == vk::TRUE, "dualSrcBlend"),
            (draw.indirect.is_some(), features.draw_indirect_first_instance == vk::TRUE, "drawIndirectFirstInstance"),
            (!draw.feedback.is_empty(), self.gpu.feedback.is_some(), "transformFeedback"),
            (!draw.divisors.is_empty(), self.gpu.has_divisors, "vertexAttributeInstanceRateDivisor"),
            (has_zero_divisor, self.gpu.has_zero_divisors, "vertexAttributeInstanceRateZeroDivisor"),
        ] {
            ensure!(is_there || !is_needed, "the device lacks {feature}");
        }
        for (target, blend) in draw.color.iter().zip(&draw.blends) {
            let Some(format) = target.map(|target| target.image.shape.format) else { continue };
            let offered = self.gpu.format_properties(format).optimal_tiling_features;
            let can_blend = offered.contains(vk::FormatFeatureFlags::COLOR_ATTACHMENT_BLEND);
            ensure!(can_blend || blend.blend_enable == vk::FALSE, "the device cannot blend {format:?}");
        }
        let ([least, most], [widest, highest]) = (limits.viewport_bounds_range, limits.max_viewport_dimensions);
        for &vk::Viewport { x, y, width, height, .. } in &draw.viewports {
            let is_inside = [x, y, x + width, y + height].iter().all(|edge| (least..=most).contains(edge));
            let fits = is_inside && width > 0.0 && width <= widest as f32 && height.abs() <= highest as f32;
            ensure!(fits, "the device cannot have a viewport of {width} by {height} at {x}, {y}");
        }
        Ok(())
    }
}

impl Pass {
    pub fn create_pipeline(
        &self,
        device: &ash::Device,
        stages: &[vk::PipelineShaderStageCreateInfo<'_>],
        layout: vk::PipelineLayout,
        flags: vk::PipelineCreateFlags,
    ) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)> {
        let draw = &self.draw;
        let streams: Vec<_> = draw.vertex_buffers.iter().map(|stream| stream.0).collect();
        let mut input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&streams)
            .vertex_attribute_descriptions(&draw.attributes);
        let mut divisors =
            vk::PipelineVertexInputDivisorStateCreateInfoEXT::default().vertex_binding_divisors(&draw.divisors);
        if !draw.divisors.is_empty() {
            input = input.push_next(&mut divisors);
        }
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(draw.topology)
            .primitive_restart_enable(draw.primitive_restart);
        let tessellation = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(draw.patch_points);
        let scissors = vec![draw.extent.into(); draw.viewports.len()];
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewports(&draw.viewports).scissors(&scissors);
        let raster = vk::PipelineRasterizationStateCreateInfo::default()
            .line_width(1.0)
            .cull_mode(draw.cull_mode)
            .front_face(draw.front_face)
            .depth_clamp_enable(draw.depth_clamp)
            .rasterizer_discard_enable(draw.discard);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::from_raw(draw.samples));
        let depth =
            draw.depth.map(|target| depth_stencil_state(target.image.shape.format, target.compare)).unwrap_or_default();
        let reference = draw.stencil_passes.as_ref().map(|_| vk::DynamicState::STENCIL_REFERENCE);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(reference.as_slice());
        let masks = draw.color.iter().map(|target| target.map(|target| target.write_mask).unwrap_or_default());
        let blends = draw.blends.iter().copied().chain(std::iter::repeat_with(Default::default));
        let blends: Vec<_> = masks.zip(blends).map(|(mask, blend)| blend.color_write_mask(mask)).collect();
        let blend =
            vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends).blend_constants(draw.blend_constants);
        let mut info = vk::GraphicsPipelineCreateInfo::default()
            .flags(flags)
            .stages(stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(layout)
            .render_pass(self.render_pass);
        if draw.topology == vk::PrimitiveTopology::PATCH_LIST {
            info = info.tessellation_state(&tessellation);
        }
        // SAFETY: all state outlives the call and agrees with the render pass.
        unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
    }

    /// # Safety
    ///
    /// `commands` must be recording, with this pass's pipeline and its descriptor sets bound. `layout` is its layout.
    pub unsafe fn record(&self, device: &ash::Device, commands: vk::CommandBuffer, layout: vk::PipelineLayout) {
        let zeros = vec![vk::ClearValue::default(); self.attachment_count];
        let mut begin = vk::RenderPassBeginInfo::default()
            .render_pass(self.render_pass)
            .framebuffer(self.framebuffer)
            .render_area(self.draw.extent.into());
        if self.draw.samples > 1 {
            begin = begin.clear_values(&zeros);
        }
        // SAFETY: the caller's promise covers the state; the pass's own objects live as long as its job.
        unsafe {
            for (stream, buffer) in &self.draw.vertex_buffers {
                device.cmd_bind_vertex_buffers(commands, stream.binding, &[buffer.raw], &[0]);
            }
            device.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
            if let Some(feedback) = &self.feedback {
                for (number, bound) in (0..).zip(&self.draw.feedback) {
                    let Some((buffer, range)) = bound else { continue };
                    let (bind, size) = (feedback.fp().cmd_bind_transform_feedback_buffers_ext, range.end - range.start);
                    bind(commands, number, 1, &buffer.raw, &range.start, &size);
                }
                (feedback.fp().cmd_begin_transform_feedback_ext)(commands, 0, 0, std::ptr::null(), std::ptr::null());
            }
            let passes = self.draw.stencil_passes.as_ref();
            let count = passes.map_or(1, |passes| passes.words.len());
            let draw = |pass: usize| {
                if let Some(StencilPasses { position, words }) = passes {
                    let bytes = words[pass].to_ne_bytes();
                    device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::ALL, 4 * position, &bytes);
                    device.cmd_set_stencil_reference(
                        commands,
                        vk::StencilFaceFlags::FRONT_AND_BACK,
                        words[pass] & 0xff,
                    );
                }
                self.record_draw(device, commands);
            };
            (0..count).take(1).for_each(draw);
            if let Some(feedback) = &self.feedback {
                (feedback.fp().cmd_end_transform_feedback_ext)(commands, 0, 0, std::ptr::null(), std::ptr::null());
            }
            (1..count).for_each(draw);
            for &pipeline in &self.later_pipelines {
                device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
                (0..count).for_each(draw);
            }
            device.cmd_end_render_pass(commands);
        }
    }

    /// # Safety
    ///
    /// As for [`Self::record`], inside the render pass.
    unsafe fn record_draw(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let Draw { vertex_count, instance_count, base_vertex, first_instance, indices, indirect, .. } = self.draw;
        // SAFETY: the caller's promise covers the state. The buffers live as long as the job, and cover the draw.
        unsafe {
            if let Some((buffer, kind)) = indices {
                device.cmd_bind_index_buffer(commands, buffer.raw, 0, kind);
            }
            match (indirect, indices) {
                (Some(arguments), Some(_)) => device.cmd_draw_indexed_indirect(commands, arguments.raw, 0, 1, 0),
                (Some(arguments), None) => device.cmd_draw_indirect(commands, arguments.raw, 0, 1, 0),
                (None, Some(_)) => {
                    device.cmd_draw_indexed(commands, vertex_count, instance_count, 0, base_vertex, first_instance)
                }
                (None, None) => {
                    device.cmd_draw(commands, vertex_count, instance_count, base_vertex.cast_unsigned(), first_instance)
                }
            }
        }
    }
}
