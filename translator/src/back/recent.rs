//! The parts of SPIR-V that are newer than `rspirv`, or than the `glslangValidator` that most users have.

use crate::Feature;

/// `OpFmaKHR`, which rounds once.
pub(super) const OP_FMA: u32 = 4427;

/// What a module that uses a feature declares, by number.
pub(super) struct Declaration {
    pub extension: &'static str,
    pub capability: Option<u32>,
    /// An execution mode and its name.
    pub mode: Option<(u32, &'static str)>,
}

pub(super) const FMA: Declaration = Declaration { extension: "SPV_KHR_fma", capability: Some(6030), mode: None };

pub(super) fn declaration(feature: Feature) -> Option<Declaration> {
    let (extension, capability, mode) = match feature {
        Feature::Fma32 | Feature::Fma64 => return Some(FMA),
        Feature::SubgroupUniformControlFlow => {
            ("SPV_KHR_subgroup_uniform_control_flow", None, (4421, "SubgroupUniformControlFlowKHR"))
        }
        Feature::MaximalReconvergence => ("SPV_KHR_maximal_reconvergence", None, (6023, "MaximallyReconvergesKHR")),
        Feature::QuadControl => ("SPV_KHR_quad_control", Some(5087), (5088, "QuadDerivativesKHR")),
        _ => return None,
    };
    Some(Declaration { extension, capability, mode: Some(mode) })
}

impl Declaration {
    /// The arguments of a `GL_EXT_spirv_intrinsics` qualifier that declare it, with a comma after each.
    pub fn in_glsl(&self) -> String {
        let capability = self.capability.map(|number| format!("capabilities = [{number}], ")).unwrap_or_default();
        format!("extensions = [\"{}\"], {capability}", self.extension)
    }
}
