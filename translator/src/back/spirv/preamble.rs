//! What a module says of itself: capabilities, extensions and execution modes.

use rspirv::spirv::{Capability, ExecutionMode, ExecutionModel};

use super::Writer;
use crate::back::recent::{self, Declaration};
use crate::back::usage::FloatControl;
use crate::ir::{Io, Mode};
use crate::{Feature, Stage};

impl Writer<'_> {
    pub fn preamble(&mut self) -> ExecutionModel {
        let usage = &self.plan.usage;
        self.module.capability(Capability::Shader);
        if usage.subgroups {
            self.module.capability(Capability::GroupNonUniform);
        }
        for (capability, extension) in usage.needed().filter_map(declaration) {
            self.module.capability(capability);
            extension.into_iter().for_each(|name| self.module.extension(name));
        }
        for Declaration { extension, capability, mode } in usage.needed().filter_map(recent::declaration) {
            self.module.extension(extension);
            capability.into_iter().for_each(|capability| self.module.numbered_capability(capability));
            mode.into_iter().for_each(|(mode, _)| self.module.numbered_mode(mode, &[]));
        }
        for &(control, width) in &usage.float_controls {
            let (capability, mode) = control.in_spirv();
            self.module.extension("SPV_KHR_float_controls");
            self.module.capability(capability);
            self.module.mode(mode, &[width]);
        }
        if usage.features.has(Feature::TransformFeedback) {
            self.module.mode(ExecutionMode::Xfb, &[]);
        }
        for &mode in &self.interface.modes {
            let (mode, operand) = execution_mode(mode);
            self.module.mode(mode, operand.as_slice());
        }
        for (varying, _) in self.interface.varyings.iter().filter(|(_, varying)| varying.output) {
            self.io_variable(Io::Varying(varying), true);
        }
        match self.interface.stage {
            Stage::Compute => {
                self.module.mode(ExecutionMode::LocalSize, &self.interface.workgroup_size);
                ExecutionModel::GLCompute
            }
            Stage::Pixel => {
                self.module.mode(ExecutionMode::OriginUpperLeft, &[]);
                ExecutionModel::Fragment
            }
            Stage::Vertex => ExecutionModel::Vertex,
            Stage::Geometry => ExecutionModel::Geometry,
            Stage::Hull => ExecutionModel::TessellationControl,
            Stage::Domain => ExecutionModel::TessellationEvaluation,
        }
    }
}

/// What a module that uses `feature` declares, where that does not depend on how it uses it.
fn declaration(feature: Feature) -> Option<(Capability, Option<&'static str>)> {
    use {Capability as C, Feature as F};
    let core = |capability| (capability, None);
    let extension = |capability, name| (capability, Some(name));
    let indexing = |capability| extension(capability, "SPV_EXT_descriptor_indexing");
    Some(match feature {
        F::Float64 => core(C::Float64),
        F::Int64 => core(C::Int64),
        F::BufferInt64Atomics | F::SharedInt64Atomics => core(C::Int64Atomics),
        F::WorkgroupMemoryExplicitLayout => {
            extension(C::WorkgroupMemoryExplicitLayoutKHR, "SPV_KHR_workgroup_memory_explicit_layout")
        }
        F::Storage8 => extension(C::StorageBuffer8BitAccess, "SPV_KHR_8bit_storage"),
        F::Storage16 => core(C::StorageBuffer16BitAccess),
        F::BufferDeviceAddress => extension(C::PhysicalStorageBufferAddresses, "SPV_KHR_physical_storage_buffer"),
        F::GeometryShader => core(C::Geometry),
        F::TessellationShader => core(C::Tessellation),
        F::SampleRateShading => core(C::SampleRateShading),
        F::ClipDistance => core(C::ClipDistance),
        F::CullDistance => core(C::CullDistance),
        F::MultiViewport => core(C::MultiViewport),
        F::OutputLayer | F::OutputViewportIndex => {
            extension(C::ShaderViewportIndexLayerEXT, "SPV_EXT_shader_viewport_index_layer")
        }
        F::DrawParameters => core(C::DrawParameters),
        F::PixelInterlock => extension(C::FragmentShaderPixelInterlockEXT, "SPV_EXT_fragment_shader_interlock"),
        F::ImageInt64Atomics => extension(C::Int64ImageEXT, "SPV_EXT_shader_image_int64"),
        F::ResourceResidency => core(C::SparseResidency),
        F::TransformFeedback => core(C::TransformFeedback),
        F::FullyCovered => extension(C::FragmentFullyCoveredEXT, "SPV_EXT_fragment_fully_covered"),
        F::ShadingRate => extension(C::FragmentShadingRateKHR, "SPV_KHR_fragment_shading_rate"),
        F::ComputeDerivatives => extension(C::ComputeDerivativeGroupLinearNV, "SPV_KHR_compute_shader_derivatives"),
        F::Multiview => core(C::MultiView),
        F::GeometryStreams => core(C::GeometryStreams),
        F::Demote => extension(C::DemoteToHelperInvocation, "SPV_EXT_demote_to_helper_invocation"),
        F::StencilExport => extension(C::StencilExportEXT, "SPV_EXT_shader_stencil_export"),
        F::Barycentric => extension(C::FragmentBarycentricKHR, "SPV_KHR_fragment_shader_barycentric"),
        F::ImageGatherExtended => core(C::ImageGatherExtended),
        F::ResourceMinLod => core(C::MinLod),
        F::StorageImageExtendedFormats => core(C::StorageImageExtendedFormats),
        F::StorageImageMultisample => core(C::StorageImageMultisample),
        F::StorageImageReadWithoutFormat => core(C::StorageImageReadWithoutFormat),
        F::StorageImageWriteWithoutFormat => core(C::StorageImageWriteWithoutFormat),
        F::UniformBufferDynamicIndexing => core(C::UniformBufferArrayDynamicIndexing),
        F::StorageBufferDynamicIndexing => core(C::StorageBufferArrayDynamicIndexing),
        F::SampledImageDynamicIndexing => core(C::SampledImageArrayDynamicIndexing),
        F::StorageImageDynamicIndexing => core(C::StorageImageArrayDynamicIndexing),
        F::UniformTexelBufferDynamicIndexing => indexing(C::UniformTexelBufferArrayDynamicIndexing),
        F::StorageTexelBufferDynamicIndexing => indexing(C::StorageTexelBufferArrayDynamicIndexing),
        F::UniformBufferNonUniformIndexing => indexing(C::UniformBufferArrayNonUniformIndexing),
        F::StorageBufferNonUniformIndexing => indexing(C::StorageBufferArrayNonUniformIndexing),
        F::SampledImageNonUniformIndexing => indexing(C::SampledImageArrayNonUniformIndexing),
        F::StorageImageNonUniformIndexing => indexing(C::StorageImageArrayNonUniformIndexing),
        F::UniformTexelBufferNonUniformIndexing => indexing(C::UniformTexelBufferArrayNonUniformIndexing),
        F::StorageTexelBufferNonUniformIndexing => indexing(C::StorageTexelBufferArrayNonUniformIndexing),
        F::RuntimeDescriptorArray => indexing(C::RuntimeDescriptorArray),
        F::SubgroupVote => core(C::GroupNonUniformVote),
        F::SubgroupBallot => core(C::GroupNonUniformBallot),
        F::SubgroupShuffle => core(C::GroupNonUniformShuffle),
        F::SubgroupArithmetic => core(C::GroupNonUniformArithmetic),
        F::SubgroupQuad => core(C::GroupNonUniformQuad),
        _ => return None,
    })
}

impl FloatControl {
    pub fn in_spirv(self) -> (Capability, ExecutionMode) {
        match self {
            Self::SignedZeroInfNanPreserve => {
                (Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve)
            }
            Self::DenormFlushToZero => (Capability::DenormFlushToZero, ExecutionMode::DenormFlushToZero),
            Self::DenormPreserve => (Capability::DenormPreserve, ExecutionMode::DenormPreserve),
        }
    }
}

pub(in crate::back) fn execution_mode(mode: Mode) -> (ExecutionMode, Option<u32>) {
    macro_rules! same_names {
        ($($name:ident)*) => {
            match mode {
                Mode::DerivativeGroupLinear => (ExecutionMode::DerivativeGroupLinearNV, None),
                Mode::Invocations(count) => (ExecutionMode::Invocations, Some(count)),
                Mode::OutputVertices(count) => (ExecutionMode::OutputVertices, Some(count)),
                $(Mode::$name => (ExecutionMode::$name, None),)*
            }
        };
    }
    same_names! {
        EarlyFragmentTests DepthGreater DepthLess InputPoints InputLines InputLinesAdjacency Triangles
        InputTrianglesAdjacency Quads Isolines OutputPoints OutputLineStrip OutputTriangleStrip SpacingEqual
        SpacingFractionalEven SpacingFractionalOdd VertexOrderCw VertexOrderCcw PointMode PixelInterlockOrderedEXT
    }
}
