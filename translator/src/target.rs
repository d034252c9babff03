//! What the host device can do. Translation depends on nothing else about it.

mod driver;
mod locations;

use ash::vk::{DriverId, PhysicalDeviceLimits, ShaderStageFlags};
use serde::{Deserialize, Serialize};

pub(crate) use self::driver::Driver;
use self::driver::Quirks;
use self::locations::LocationLimits;
use crate::Stage;
use crate::error::{Error, Result};
use crate::ir::Type;

macro_rules! features {
    ($($variant:ident = $name:literal,)*) => {
        /// Something that a device may lack. It prints as its name in the Vulkan specification.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Feature {
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $variant,)*
        }

        impl Feature {
            /// Every feature that translation can use.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in the Vulkan specification.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

features! {
    RobustBufferAccess = "robustBufferAccess",
    RobustBufferAccess2 = "robustBufferAccess2",
    RobustImageAccess2 = "robustImageAccess2",
    Float64 = "shaderFloat64",
    Int64 = "shaderInt64",
    BufferInt64Atomics = "shaderBufferInt64Atomics",
    SharedInt64Atomics = "shaderSharedInt64Atomics",
    WorkgroupMemoryExplicitLayout = "workgroupMemoryExplicitLayout",
    Storage8 = "storageBuffer8BitAccess",
    Storage16 = "storageBuffer16BitAccess",
    BufferDeviceAddress = "bufferDeviceAddress",
    VertexStores = "vertexPipelineStoresAndAtomics",
    FragmentStores = "fragmentStoresAndAtomics",
    GeometryShader = "geometryShader",
    TessellationShader = "tessellationShader",
    SampleRateShading = "sampleRateShading",
    ClipDistance = "shaderClipDistance",
    CullDistance = "shaderCullDistance",
    MultiViewport = "multiViewport",
    OutputLayer = "shaderOutputLayer",
    OutputViewportIndex = "shaderOutputViewportIndex",
    DrawParameters = "shaderDrawParameters",
    GeometryStreams = "geometryStreams",
    Demote = "shaderDemoteToHelperInvocation",
    StencilExport = "VK_EXT_shader_stencil_export",
    Barycentric = "fragmentShaderBarycentric",
    ImageCubeArray = "imageCubeArray",
    ImageGatherExtended = "shaderImageGatherExtended",
    ResourceMinLod = "shaderResourceMinLod",
    StorageImageExtendedFormats = "shaderStorageImageExtendedFormats",
    StorageImageMultisample = "shaderStorageImageMultisample",
    StorageImageReadWithoutFormat = "shaderStorageImageReadWithoutFormat",
    StorageImageWriteWithoutFormat = "shaderStorageImageWriteWithoutFormat",
    UniformBufferDynamicIndexing = "shaderUniformBufferArrayDynamicIndexing",
    StorageBufferDynamicIndexing = "shaderStorageBufferArrayDynamicIndexing",
    SampledImageDynamicIndexing = "shaderSampledImageArrayDynamicIndexing",
    StorageImageDynamicIndexing = "shaderStorageImageArrayDynamicIndexing",
    UniformTexelBufferDynamicIndexing = "shaderUniformTexelBufferArrayDynamicIndexing",
    StorageTexelBufferDynamicIndexing = "shaderStorageTexelBufferArrayDynamicIndexing",
    UniformBufferNonUniformIndexing = "shaderUniformBufferArrayNonUniformIndexing",
    StorageBufferNonUniformIndexing = "shaderStorageBufferArrayNonUniformIndexing",
    SampledImageNonUniformIndexing = "shaderSampledImageArrayNonUniformIndexing",
    StorageImageNonUniformIndexing = "shaderStorageImageArrayNonUniformIndexing",
    UniformTexelBufferNonUniformIndexing = "shaderUniformTexelBufferArrayNonUniformIndexing",
    StorageTexelBufferNonUniformIndexing = "shaderStorageTexelBufferArrayNonUniformIndexing",
    RuntimeDescriptorArray = "runtimeDescriptorArray",
    SubgroupVote = "VK_SUBGROUP_FEATURE_VOTE_BIT",
    SubgroupBallot = "VK_SUBGROUP_FEATURE_BALLOT_BIT",
    SubgroupShuffle = "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
    SubgroupArithmetic = "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT",
    SubgroupQuad = "VK_SUBGROUP_FEATURE_QUAD_BIT",
    SignedZeroInfNanPreserve32 = "shaderSignedZeroInfNanPreserveFloat32",
    SignedZeroInfNanPreserve64 = "shaderSignedZeroInfNanPreserveFloat64",
    DenormFlush32 = "shaderDenormFlushToZeroFloat32",
    DenormPreserve32 = "shaderDenormPreserveFloat32",
    DenormPreserve16 = "shaderDenormPreserveFloat16",
    DenormFlush64 = "shaderDenormFlushToZeroFloat64",
    DenormPreserve64 = "shaderDenormPreserveFloat64",
    SubgroupExtendedTypes = "shaderSubgroupExtendedTypes",
    Multiview = "multiview",
    PixelInterlock = "fragmentShaderPixelInterlock",
    ImageInt64Atomics = "shaderImageInt64Atomics",
    Fma32 = "shaderFmaFloat32",
    Fma64 = "shaderFmaFloat64",
    SubgroupUniformControlFlow = "shaderSubgroupUniformControlFlow",
    MaximalReconvergence = "shaderMaximalReconvergence",
    QuadControl = "shaderQuadControl",
    ResourceResidency = "shaderResourceResidency",
    TransformFeedback = "transformFeedback",
    StagePointSize = "shaderTessellationAndGeometryPointSize",
    FullyCovered = "fullyCoveredFragmentShaderInputVariable",
    ShadingRate = "primitiveFragmentShadingRate",
    ComputeDerivatives = "computeDerivativeGroupLinear",
}

impl Feature {
    pub(crate) fn for_fma(ty: Type) -> Self {
        if ty.is_64_bit() { Self::Fma64 } else { Self::Fma32 }
    }
}

impl std::fmt::Display for Feature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// A set of [`Feature`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Feature>", into = "Vec<Feature>")]
pub struct Features(u128);

impl Features {
    /// Whether the set holds `feature`.
    pub fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 != 0
    }

    /// Adds or removes `feature`.
    pub fn set(&mut self, feature: Feature, present: bool) {
        self.0 = self.0 & !(1 << feature as u32) | u128::from(present) << feature as u32;
    }

    pub(crate) fn iter(mut self) -> impl Iterator<Item = Feature> {
        std::iter::from_fn(move || {
            let first = *Feature::ALL.get(self.0.trailing_zeros() as usize)?;
            self.set(first, false);
            Some(first)
        })
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        Self(features.into_iter().fold(0, |bits, feature| bits | 1 << feature as u32))
    }
}

impl From<Vec<Feature>> for Features {
    fn from(features: Vec<Feature>) -> Self {
        features.into_iter().collect()
    }
}

impl From<Features> for Vec<Feature> {
    fn from(features: Features) -> Self {
        features.iter().collect()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ShaderStageFlags")]
struct StageBits(#[serde(getter = "StageBits::of")] u32);

impl StageBits {
    fn of(stages: &ShaderStageFlags) -> u32 {
        stages.as_raw()
    }
}

impl From<StageBits> for ShaderStageFlags {
    fn from(bits: StageBits) -> Self {
        Self::from_raw(bits.0)
    }
}

/// The features that the default target lacks, because many drivers and tools in use refuse a module that names them.
const RECENT: [Feature; 5] = [
    Feature::Fma32,
    Feature::Fma64,
    Feature::SubgroupUniformControlFlow,
    Feature::MaximalReconvergence,
    Feature::QuadControl,
];

/// The device to translate for. The default is a desktop GPU with subgroups of 32, from no vendor in particular.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Target {
    /// The features that are enabled on the device.
    pub features: Features,
    /// The size of a compute shader's subgroups: a power of two.
    pub subgroup_size: u32,
    /// The least and the most size that a compute pipeline may require instead, if it has a choice.
    pub subgroup_sizes: Option<[u32; 2]>,
    /// The stages that have subgroup operations.
    #[serde(with = "StageBits")]
    pub subgroup_stages: ShaderStageFlags,
    /// `maxComputeSharedMemorySize`.
    pub max_shared_bytes: u32,
    /// `maxComputeWorkGroupSize`.
    pub max_workgroup_size: [u32; 3],
    /// `maxComputeWorkGroupInvocations`.
    pub max_workgroup_invocations: u32,
    /// See [`Self::set_limits`].
    pub(crate) locations: LocationLimits,
    /// Whether the driver is known to round `GLSL.std.450`'s `Fma` once. Vulkan lets it round twice.
    pub fused_fma: bool,
    /// See [`Self::set_driver`].
    pub(crate) driver: Driver,
    /// Whether the back end names the simplest late operations, as GLSL's does, so that they stay whole.
    #[serde(skip)]
    pub(crate) names_quirks: bool,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            features: Feature::ALL.iter().copied().filter(|feature| !RECENT.contains(feature)).collect(),
            subgroup_size: 32,
            subgroup_sizes: None,
            subgroup_stages: ShaderStageFlags::ALL,
            max_shared_bytes: 65536,
            max_workgroup_size: [1024, 1024, 64],
            max_workgroup_invocations: 1024,
            locations: LocationLimits::default(),
            fused_fma: false,
            driver: Driver::Generic,
            names_quirks: false,
        }
    }
}

impl Target {
    /// Names the driver, by the `driverID` and `driverInfo` of its `VkPhysicalDeviceDriverProperties`. Translation then
    /// avoids that driver's faults, and leaves out work that it does unasked. This also sets [`Self::fused_fma`].
    pub fn set_driver(&mut self, id: DriverId, info: &str) {
        self.driver = Driver::identify(id, info);
        // RADV splits `Fma` on many GPUs.
        self.fused_fma = matches!(self.driver, Driver::Nvidia | Driver::Nvidia580);
    }

    /// Takes the limits on workgroups, and on each stage's inputs and outputs. A shader past one is then refused.
    pub fn set_limits(&mut self, limits: &PhysicalDeviceLimits) {
        self.max_shared_bytes = limits.max_compute_shared_memory_size;
        self.max_workgroup_size = limits.max_compute_work_group_size;
        self.max_workgroup_invocations = limits.max_compute_work_group_invocations;
        self.locations = LocationLimits::of(limits);
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    #[inline]
    pub(crate) fn quirks(&self) -> &'static Quirks {
        self.driver.quirks()
    }

    /// Whether singles are flushed in a program that flushes them, by an execution mode or unasked.
    pub(crate) fn flushes_singles(&self, stage: Stage) -> bool {
        self.has(Feature::DenormFlush32) || self.quirks().flushing_stages.contains(stage.vk_flags())
    }

    /// The same for keeping denormal singles.
    pub(crate) fn keeps_singles(&self, stage: Stage) -> bool {
        self.has(Feature::DenormPreserve32) || self.quirks().preserving_stages.contains(stage.vk_flags())
    }

    /// The same for doubles.
    pub(crate) fn keeps_doubles(&self, stage: Stage) -> bool {
        self.has(Feature::DenormPreserve64) || self.quirks().double_preserving_stages.contains(stage.vk_flags())
    }

    /// Whether asking to keep denormal halves makes sums, products, comparisons and conversions keep denormal singles.
    pub(crate) fn keeps_sums(&self, stage: Stage) -> bool {
        self.quirks().half_mode_stages.contains(stage.vk_flags()) && self.has(Feature::DenormPreserve16)
    }

    /// Whether the device has a multiply-add of this type that rounds once.
    pub(crate) fn fuses(&self, ty: Type) -> bool {
        self.fused_fma || self.has(Feature::for_fma(ty))
    }

    pub(crate) fn require(&self, feature: Feature) -> Result<()> {
        if self.has(feature) { Ok(()) } else { Err(Error::missing(feature)) }
    }
}
