//! What one draw of a GCN shader binds, and the Vulkan objects that its descriptors stand for.

use std::mem::MaybeUninit;

use ash::vk;
use vkguest::{ResourceKind, bind, gcn};

use super::gcn::{GcnShader, GuestRange, parts};
use super::packed::Packed;
use super::{Failure, Status, attempt, lend, needed};

/// What one draw or dispatch binds. Keep one for each thread: once it has grown, binding allocates nothing.
#[derive(Default)]
pub struct Bindings {
    raw: gcn::Bindings,
    descriptors: Vec<Descriptor>,
    reads: Vec<GuestRange>,
}

/// What to put in one descriptor. The kind of its resource says which members count.
#[derive(Default)]
#[repr(C)]
pub struct Descriptor {
    /// The index in the resource list.
    pub resource: u32,
    /// The element of the binding.
    pub element: u32,
    /// For a buffer, where the range to bind starts. For an image, the address of level 0, layer 0.
    pub address: u64,
    /// For a buffer, the range's size. If it is 0, or nothing is mapped there, bind any buffer of zeros.
    /// For a workspace, its least size.
    pub size: u64,
    /// The guest's V#, T# or S#.
    pub words: [u32; 8],
    /// For a storage image, the one level to view; otherwise -1.
    pub level: i32,
}

/// The image and the view that a T# stands for.
#[repr(C)]
pub struct ImageInfo {
    /// The least that the image must be. It has the usage that the shader needs.
    pub image: vk::ImageCreateInfo<'static>,
    /// Complete but for its `image`.
    pub view: vk::ImageViewCreateInfo<'static>,
    /// The texels from one row of level 0 to the next in guest memory.
    pub pitch: u32,
    /// The entry of the tile mode table that says how texels are ordered in guest memory.
    pub tiling_index: u32,
    /// The finest level that the view must allow. It is 0, as the shader applies the T#'s limit.
    pub min_lod: f32,
}

/// The sampler that an S# stands for.
#[repr(C)]
pub struct SamplerInfo {
    /// All that the shader needs. It may ask for `samplerAnisotropy`.
    pub sampler: vk::SamplerCreateInfo<'static>,
    /// A `VkSamplerReductionMode`. It is the weighted average, as the shader takes minima and maxima by itself.
    pub reduction_mode: i32,
    /// The entry of the guest's border colour table to apply. It is -1, for none, as the shader holds the colour.
    pub custom_border_color: i32,
}

/// Makes an empty set of bindings.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_bindings_create() -> Box<Bindings> {
    Box::default()
}

/// Frees a set of bindings, which may be null.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_bindings_destroy(bindings: Option<Box<Bindings>>) {
    drop(bindings);
}

/// Overwrites `bindings` with what to bind for one draw of a `shader` for which `packed` is current.
///
/// `alignment` is the device's `minStorageBufferOffsetAlignment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_bind(
    packed: Option<&Packed>,
    shader: Option<&GcnShader>,
    alignment: u32,
    bindings: Option<&mut Bindings>,
) -> Status {
    attempt(|| {
        let (packed, Bindings { raw, descriptors, reads }) = (&parts(packed)?.packed, needed(bindings, "bindings")?);
        // SAFETY: the header's rule on pointers.
        let (shader, memory) = unsafe { needed(shader, "shader")?.view() }?;
        packed.bind_into(&shader, &memory, alignment, raw)?;
        let places = (0..)
            .zip(packed.resources())
            .flat_map(|(index, resource)| (0..resource.count).map(move |element| (index, element)));
        reads.clear();
        reads.extend(raw.reads.iter().map(GuestRange::from));
        descriptors.clear();
        descriptors.extend(places.zip(&raw.descriptors).map(|((resource, element), raw)| {
            let mut descriptor = Descriptor { resource, element, level: -1, ..Descriptor::default() };
            match *raw {
                gcn::Descriptor::Buffer { address, size, descriptor: buffer } => {
                    (descriptor.address, descriptor.size) = (address, size);
                    descriptor.words[..4].copy_from_slice(&buffer.0);
                }
                gcn::Descriptor::Image { descriptor: image, level } => {
                    (descriptor.address, descriptor.words) = (image.address(), image.0);
                    descriptor.level = level.map_or(-1, u32::cast_signed);
                }
                gcn::Descriptor::Sampler(sampler) => descriptor.words[..4].copy_from_slice(&sampler.0),
                gcn::Descriptor::Zeros { size } => descriptor.size = size,
                _ => {}
            }
            descriptor
        }));
        Ok(())
    })
}

/// For each resource in turn, its `count` descriptors. They last until the next `vkguest_gcn_bind`.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_bindings_descriptors(
    bindings: Option<&Bindings>,
    count: Option<&mut usize>,
) -> *const Descriptor {
    lend(bindings.map(|bindings| &bindings.descriptors[..]), count)
}

/// The contents of the `VKGUEST_RESOURCE_KIND_DRAW_DATA` buffer. Their size in bytes goes to `size`.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_bindings_draw_data(bindings: Option<&Bindings>, size: Option<&mut usize>) -> *const u32 {
    lend::<u8>(bindings.map(|bindings| bytemuck::cast_slice(&bindings.raw.draw_data)), size).cast()
}

/// The contents of the `VKGUEST_RESOURCE_KIND_SLOT_MAPS` buffer. Their size in bytes goes to `size`.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_bindings_slot_maps(bindings: Option<&Bindings>, size: Option<&mut usize>) -> *const u32 {
    lend::<u8>(bindings.map(|bindings| bytemuck::cast_slice(&bindings.raw.slot_maps)), size).cast()
}

/// The guest memory that `vkguest_gcn_bind` read on the CPU, in no order. If the GPU writes any of it, bring it up to
/// date and bind again, or pack again and name it in `gpu_written`.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_bindings_reads(bindings: Option<&Bindings>, count: Option<&mut usize>) -> *const GuestRange {
    lend(bindings.map(|bindings| &bindings.reads[..]), count)
}

fn kind_of(packed: Option<&Packed>, descriptor: &Descriptor) -> Result<ResourceKind, Failure> {
    let resource = parts(packed)?.packed.resources().get(descriptor.resource as usize);
    Ok(resource.ok_or_else(|| Failure::invalid("`descriptor` belongs to another shader"))?.kind)
}

/// Describes the image and the view for a descriptor of an image resource.
///
/// `VKGUEST_STATUS_INVALID` means that the guest left the slot empty: bind any view of the resource's type.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_image_info(
    packed: Option<&Packed>,
    descriptor: Option<&Descriptor>,
    info: Option<&mut MaybeUninit<ImageInfo>>,
) -> Status {
    attempt(|| {
        let descriptor = needed(descriptor, "descriptor")?;
        let (kind, image) = (kind_of(packed, descriptor)?, gcn::ImageDescriptor(descriptor.words));
        let raw = gcn::Descriptor::Image { descriptor: image, level: descriptor.level.try_into().ok() };
        let bind::ImageInfo { image: create_info, view, .. } =
            raw.image_info(kind).ok_or_else(|| Failure::invalid("`descriptor` is not an image's"))?;
        let (pitch, tiling_index, min_lod) = (image.pitch(), image.tiling_index(), image.min_lod());
        needed(info, "info")?.write(ImageInfo { image: create_info, view, pitch, tiling_index, min_lod });
        Ok(())
    })
}

/// Describes the sampler for a descriptor of a sampler resource.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_sampler_info(
    packed: Option<&Packed>,
    descriptor: Option<&Descriptor>,
    info: Option<&mut MaybeUninit<SamplerInfo>>,
) -> Status {
    attempt(|| {
        let descriptor = needed(descriptor, "descriptor")?;
        let ResourceKind::Sampler { compare } = kind_of(packed, descriptor)? else {
            return Err(Failure::invalid("`descriptor` is not a sampler's"));
        };
        let sampler = gcn::SamplerDescriptor(std::array::from_fn(|index| descriptor.words[index]));
        needed(info, "info")?.write(SamplerInfo {
            sampler: sampler.vk_sampler(compare),
            reduction_mode: sampler.vk_reduction_mode().as_raw(),
            custom_border_color: sampler.custom_border_color().map_or(-1, u32::cast_signed),
        });
        Ok(())
    })
}
