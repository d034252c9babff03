//! The features and float modes that follow from a program as a whole, and whether the device has them.

use super::{FloatControl, Usage};
use crate::error::{Error, Result};
use crate::ir::{Builtin, Denormals, Interpolation, Kind, Mode, Program, Sampling, Type};
use crate::{Feature, Stage, Target};

impl Usage {
    /// Adds what follows from the declarations, and checks it all against the device.
    pub fn finish(&mut self, program: &Program, target: &Target) -> Result<()> {
        let interface = &program.interface;
        for (ty, feature) in [(Type::I64, Feature::Int64), (Type::F64, Feature::Float64)] {
            if self.has_type(ty) {
                self.need(feature);
            }
        }
        if target.subgroup_size > target.quirks().most_lanes_in_a_join && target.has(Feature::Int64) {
            let wide = [Feature::Int64, Feature::Float64, Feature::BufferDeviceAddress];
            if wide.into_iter().any(|feature| self.features.has(feature)) {
                (self.joins_by_shifts, self.long_addresses) = (true, true);
                self.need(Feature::Int64);
            }
        }
        let stage = interface.stage;
        match stage {
            Stage::Geometry => self.need(Feature::GeometryShader),
            Stage::Hull | Stage::Domain => self.need(Feature::TessellationShader),
            _ => {}
        }
        if interface.modes.contains(&Mode::PixelInterlockOrderedEXT) {
            self.need(Feature::PixelInterlock);
        }
        if interface.modes.contains(&Mode::DerivativeGroupLinear) {
            self.need(Feature::ComputeDerivatives);
        }
        if stage != Stage::Compute && (self.writes_buffers || self.writes_images) {
            self.need(if stage == Stage::Pixel { Feature::FragmentStores } else { Feature::VertexStores });
        }
        for (varying, declaration) in interface.varyings.iter() {
            self.varyings[varying] |= declaration.output;
            if declaration.feedback.is_some() {
                self.need(Feature::TransformFeedback);
            }
            if stage == Stage::Geometry && declaration.output && declaration.index != 0 {
                self.need(Feature::GeometryStreams);
            }
            if stage == Stage::Pixel && !declaration.output && self.varyings[varying] {
                if declaration.interpolation == Interpolation::PerVertex {
                    self.need(Feature::Barycentric);
                }
                if declaration.sampling == Sampling::Sample {
                    self.need(Feature::SampleRateShading);
                }
            }
        }
        self.builtins.sort_unstable();
        for at in 0..self.builtins.len() {
            use Builtin::*;
            let builtin = self.builtins[at].builtin;
            self.subgroups |= matches!(builtin, SubgroupId | SubgroupSize | SubgroupLocalInvocationId);
            self.need(match (builtin, stage) {
                (BaseVertex | BaseInstance, _) => Feature::DrawParameters,
                (ViewIndex, _) => Feature::Multiview,
                (ClipDistance, _) => Feature::ClipDistance,
                (CullDistance, _) => Feature::CullDistance,
                (Layer, Stage::Vertex | Stage::Domain) => Feature::OutputLayer,
                (ViewportIndex, Stage::Vertex | Stage::Domain) => Feature::OutputViewportIndex,
                (ViewportIndex, _) => Feature::MultiViewport,
                (Layer | PrimitiveId, Stage::Pixel) => Feature::GeometryShader,
                (SampleId | SamplePosition, _) => Feature::SampleRateShading,
                (PointSize, Stage::Domain | Stage::Geometry) => Feature::StagePointSize,
                (FullyCovered, _) => Feature::FullyCovered,
                (ShadingRate | PrimitiveShadingRate, _) => Feature::ShadingRate,
                (FragStencilRef, _) => Feature::StencilExport,
                (BaryCoord | BaryCoordNoPersp, _) => Feature::Barycentric,
                _ => continue,
            });
        }
        // Version 1.3.239 of the validation layer accepts different denormal modes only in this order.
        if self.features.has(Feature::Float64) {
            let features = [Feature::SignedZeroInfNanPreserve64, Feature::DenormFlush64, Feature::DenormPreserve64];
            self.control_floats(64, interface.denormals64, features, target);
        }
        if self.has_type(Type::F32) {
            let features = [Feature::SignedZeroInfNanPreserve32, Feature::DenormFlush32, Feature::DenormPreserve32];
            self.control_floats(32, interface.denormals32, features, target);
            let lacks_mode = interface.denormals32 == Denormals::Preserve && !target.has(Feature::DenormPreserve32);
            if lacks_mode && target.keeps_sums(stage) {
                self.float_controls.push((FloatControl::DenormPreserve, 16));
            }
        }
        if self.subgroups && !target.subgroup_stages.contains(stage.vk_flags()) {
            return Err(Error::unsupported(format_args!("a subgroup operation in this device's {stage} stage")));
        }
        self.ask_for_guarantees(program, target);
        self.needed().try_for_each(|feature| target.require(feature))?;
        let declared = interface.varyings.items().iter().zip(self.varyings.items());
        target.locations.check(stage, declared.filter_map(|(varying, &is_used)| is_used.then_some(varying)))
    }

    /// Adds the features that promise what the program relies on, where the device has them.
    fn ask_for_guarantees(&mut self, program: &Program, target: &Target) {
        use Feature::*;
        let has_fma = program.may_have([Kind::Fma]);
        for (feature, helps) in [
            (MaximalReconvergence, self.subgroups),
            (SubgroupUniformControlFlow, self.subgroups && !target.has(MaximalReconvergence)),
            (QuadControl, self.has_derivative_in_branch && program.interface.stage == Stage::Pixel),
            (Fma32, has_fma && self.has_type(Type::F32)),
            (Fma64, has_fma && self.has_type(Type::F64)),
        ] {
            self.features.set(feature, helps && target.has(feature));
        }
    }

    pub fn needed(&self) -> impl Iterator<Item = Feature> + use<> {
        self.features.iter()
    }

    fn control_floats(&mut self, width: u32, denormals: Denormals, features: [Feature; 3], target: &Target) {
        let [specials, flush, preserve] = features;
        for (wanted, feature, control) in [
            (true, specials, FloatControl::SignedZeroInfNanPreserve),
            (denormals == Denormals::Flush, flush, FloatControl::DenormFlushToZero),
            (denormals == Denormals::Preserve, preserve, FloatControl::DenormPreserve),
        ] {
            if wanted && target.has(feature) {
                self.float_controls.push((control, width));
            }
        }
    }
}
