//! A packed shader of any guest: its payload and its resource list.

use std::any::Any;

use ash::vk;
use vkguest::{ImageDim, Stage};

use super::lend;

/// A packed shader. Any number of threads may read it at once.
pub struct Packed {
    parts: Box<dyn GuestParts>,
    resources: Vec<Resource>,
}

/// A guest's packed shader, with what its own calls lend to C.
pub(super) trait GuestParts: Any {
    fn payload(&self) -> &[u32];
    fn resources(&self) -> &[vkguest::Resource];
}

impl Packed {
    pub(super) fn new(parts: impl GuestParts, stage: Stage) -> *mut Self {
        let resources = parts.resources().iter().map(|resource| Resource::new(resource, stage)).collect();
        Box::into_raw(Box::new(Self { parts: Box::new(parts), resources }))
    }

    /// `None` for a shader of another guest.
    pub(super) fn parts<T: GuestParts>(&self) -> Option<&T> {
        (&*self.parts as &dyn Any).downcast_ref()
    }
}

/// What a resource is. Later releases may add values.
#[repr(C)]
pub enum ResourceKind {
    /// A uniform buffer that holds `vkguest_bindings_draw_data`.
    DrawData = 0,
    /// A storage buffer that holds the result of `vkguest_gcn_memory_map`.
    MemoryMap = 1,
    /// A storage buffer of 64 KiB that stands for GCN's global data share.
    Gds = 2,
    /// A guest buffer, bound as a uniform or a storage buffer.
    Buffer = 3,
    /// A guest buffer, bound through a `VkBufferView`.
    TexelBuffer = 4,
    Image = 5,
    Sampler = 6,
    /// A storage buffer that holds `vkguest_bindings_slot_maps`.
    SlotMaps = 7,
    /// A storage buffer that holds zeros when the draw or dispatch starts. Its descriptor gives the size.
    Workspace = 8,
}

/// One binding of a descriptor set layout.
#[repr(C)]
pub struct Resource {
    pub set: u32,
    pub binding: u32,
    /// The number of descriptors: above 1 where the shader picks one at run time.
    pub count: u32,
    pub kind: ResourceKind,
    pub descriptor_type: vk::DescriptorType,
    pub stage: vk::ShaderStageFlags,
    /// For an image, the type of its view.
    pub view_type: vk::ImageViewType,
    /// Whether an image has several samples in each texel.
    pub multisampled: bool,
    /// Whether an image or a sampler is used for depth comparisons.
    pub compare: bool,
    /// Whether the shader may read it.
    pub read: bool,
    /// Whether the shader may write it.
    pub write: bool,
}

impl Resource {
    pub(super) fn new(resource: &vkguest::Resource, stage: Stage) -> Self {
        use vkguest::ResourceKind as Kind;
        let image = |dim| if dim == ImageDim::Buffer { ResourceKind::TexelBuffer } else { ResourceKind::Image };
        let (kind, dim, compare) = match resource.kind {
            Kind::DrawData => (ResourceKind::DrawData, None, false),
            Kind::MemoryMap => (ResourceKind::MemoryMap, None, false),
            Kind::Gds => (ResourceKind::Gds, None, false),
            Kind::SlotMaps => (ResourceKind::SlotMaps, None, false),
            Kind::Workspace => (ResourceKind::Workspace, None, false),
            Kind::SampledImage { dim, compare } => (image(dim), Some(dim), compare),
            Kind::StorageImage { dim } => (image(dim), Some(dim), false),
            Kind::Sampler { compare } => (ResourceKind::Sampler, None, compare),
            _ => (ResourceKind::Buffer, None, false),
        };
        Self {
            set: resource.set,
            binding: resource.binding,
            count: resource.count,
            kind,
            descriptor_type: resource.kind.descriptor_type(),
            stage: stage.vk_flags(),
            view_type: dim.and_then(ImageDim::view_type).unwrap_or_default(),
            multisampled: matches!(dim, Some(ImageDim::D2Multisample | ImageDim::D2MultisampleArray)),
            compare,
            read: resource.access.read,
            write: resource.access.write,
        }
    }
}

/// Frees a packed shader, which may be null. Modules and pipelines that were made from it live on.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_packed_destroy(packed: Option<Box<Packed>>) {
    drop(packed);
}

/// The payload, for `pCode`. Its size in bytes, for `codeSize`, goes to `code_size`.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_packed_payload(packed: Option<&Packed>, code_size: Option<&mut usize>) -> *const u32 {
    lend::<u8>(packed.map(|packed| bytemuck::cast_slice(packed.parts.payload())), code_size).cast()
}

/// The bindings that the pipeline layout must have.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_packed_resources(packed: Option<&Packed>, count: Option<&mut usize>) -> *const Resource {
    lend(packed.map(|packed| &packed.resources[..]), count)
}
