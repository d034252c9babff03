//! Guest images on the device.
//!
//! Descriptors that agree on an image's place, its size and the size of its texels share one Vulkan
//! image, so a shader that writes through one of them reads its own texels through another.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use ash::vk::{self, ImageUsageFlags as Usage, ImageViewType as ViewType};
use vkguest::bind::ImageInfo;
use vkguest::{ImageDim, ResourceKind};

use crate::capture::Memory;
use crate::gpu::{Descriptor, Gpu, Image, ImageShape, Job, TexelLayout, View};

const MOST_IMAGE_BYTES: u64 = 1 << 30;
/// How much larger than all of guest memory an image may be. What is not mapped reads as zeros.
const MOST_UNMAPPED_BYTES: u64 = 1 << 20;
/// Every device has sampled images with this many samples.
const STAND_IN_SAMPLES: u32 = 4;

/// The type and the flags of an image that can have views of `view_type`.
pub(crate) fn image_kind(view_type: ViewType) -> (vk::ImageType, vk::ImageCreateFlags) {
    match view_type {
        ViewType::TYPE_1D | ViewType::TYPE_1D_ARRAY => (vk::ImageType::TYPE_1D, Default::default()),
        ViewType::TYPE_3D => (vk::ImageType::TYPE_3D, Default::default()),
        ViewType::CUBE | ViewType::CUBE_ARRAY => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::CUBE_COMPATIBLE),
        _ => (vk::ImageType::TYPE_2D, Default::default()),
    }
}

/// An image as it lies in guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GuestImage {
    /// `None` for a stand-in, which holds zeros.
    pub address: Option<u64>,
    /// Where level 1 starts, if not right after level 0.
    pub mip_address: Option<u64>,
    /// The texels from one row of level 0 to the next.
    pub pitch: u32,
    pub shape: ImageShape,
}

impl GuestImage {
    /// An image whose rows and levels follow one another with no gap.
    pub fn packed(address: Option<u64>, shape: ImageShape) -> Self {
        Self { address, mip_address: None, pitch: shape.extent.width, shape }
    }

    /// The image and the view to bind to a resource of `kind`. An empty descriptor gets one texel of zeros.
    pub fn viewed(info: Option<ImageInfo>, kind: ResourceKind) -> Result<(Self, View)> {
        let Some(ImageInfo { address, mip_address, pitch, image, view, .. }) = info else { return Self::empty(kind) };
        let vk::ImageCreateInfo { image_type: kind, format, extent, usage, flags, .. } = image;
        let (levels, layers, samples) = (image.mip_levels, image.array_layers, image.samples.as_raw());
        let shape = ImageShape { kind, format, extent, levels, layers, samples, usage, flags };
        let range = view.subresource_range;
        let view = View {
            swizzle: view.components,
            levels: range.base_mip_level..range.base_mip_level + range.level_count,
            layers: range.base_array_layer..range.base_array_layer + range.layer_count,
            ..shape.whole(view.view_type)
        };
        Ok((Self { address: Some(address), mip_address, pitch, shape }, view))
    }

    fn empty(kind: ResourceKind) -> Result<(Self, View)> {
        let (dim, format, usage) = match kind {
            ResourceKind::SampledImage { dim, compare: true } => (dim, vk::Format::D32_SFLOAT, Usage::SAMPLED),
            ResourceKind::SampledImage { dim, .. } => (dim, vk::Format::R8G8B8A8_UNORM, Usage::SAMPLED),
            ResourceKind::StorageImage { dim } => (dim, vk::Format::R8G8B8A8_UNORM, Usage::STORAGE),
            _ => anyhow::bail!("an image cannot be bound as {kind:?}"),
        };
        let view_type = dim.view_type().context("an image cannot be bound as a texel buffer")?;
        let is_multisample = matches!(dim, ImageDim::D2Multisample | ImageDim::D2MultisampleArray);
        Ok(Self::stand_in(view_type, format, usage, is_multisample))
    }

    /// The same image and view; or a stand-in, if the device cannot make the image or `memory` is far too small for it.
    ///
    /// Rubbish in a slot that the shader never reads may describe any image at all, and must not fail the draw.
    pub fn or_stand_in(self, view: View, gpu: &Gpu, memory: &Memory) -> (Self, View) {
        let mapped: u64 = memory.regions().iter().map(|region| region.range().end - region.range().start).sum();
        let fits = |bytes: u64| {
            ensure!(bytes <= (mapped + MOST_UNMAPPED_BYTES).min(MOST_IMAGE_BYTES), "it has {bytes} bytes");
            Ok(())
        };
        let (Some(address), Err(reason)) =
            (self.address, gpu.check_image(&self.shape).and(self.shape.bytes()).and_then(fits))
        else {
            return (self, view);
        };
        // A warning that cannot be written is no reason to stop.
        let _ = writeln!(std::io::stderr(), "vkguest: warning: zeros stand in for the image at {address:#x}: {reason}");
        let stand_in = |format| Self::stand_in(view.kind, format, view.usage, self.shape.samples > 1);
        let same_format = stand_in(view.format);
        if gpu.check_image(&same_format.0.shape).is_ok() {
            return same_format;
        }
        stand_in(TexelLayout::of(view.format).map_or(view.format, |texel| texel.commonest_of_its_class()))
    }

    /// One texel of zeros.
    fn stand_in(view_type: ViewType, format: vk::Format, usage: Usage, is_multisample: bool) -> (Self, View) {
        let (kind, flags) = image_kind(view_type);
        let (layers, samples) =
            (if flags.is_empty() { 1 } else { 6 }, if is_multisample { STAND_IN_SAMPLES } else { 1 });
        let shape = ImageShape { kind, layers, samples, flags, ..ImageShape::flat(format, 1, 1, usage) };
        (Self::packed(None, shape), shape.whole(view_type))
    }

    /// What all the descriptors that can share one Vulkan image have in common.
    fn identity(mut self) -> Self {
        // A stand-in that is written must not be one that is read.
        if self.address.is_some() {
            let format = TexelLayout::of(self.shape.format).ok().and_then(|texel| texel.as_integers());
            let (format, usage) = (format.unwrap_or(self.shape.format), Usage::empty());
            self.shape = ImageShape { format, levels: 0, usage, flags: Default::default(), ..self.shape };
        }
        self
    }

    /// Grows to serve the views of `other`, which has the same identity.
    fn absorb(&mut self, other: &Self) {
        self.shape.levels = self.shape.levels.max(other.shape.levels);
        self.shape.usage |= other.shape.usage;
        self.shape.flags |= other.shape.flags;
        if self.shape.format != other.shape.format {
            self.shape.format = self.identity().shape.format;
            self.shape.flags |= vk::ImageCreateFlags::MUTABLE_FORMAT;
        }
    }

    /// The runs of guest memory that hold the packed texels, in order, each as its address and length.
    fn runs(&self) -> Result<Vec<(u64, usize)>> {
        let texel = TexelLayout::of(self.shape.format)?;
        let (mut runs, mut address) = (Vec::new(), self.address.unwrap_or(0));
        for level in 0..self.shape.levels {
            let extent = self.shape.level_extent(level);
            let rows = u64::from(extent.height.div_ceil(texel.block) * extent.depth) * u64::from(self.shape.layers);
            let row = texel.row_bytes(extent.width) * u64::from(self.shape.samples);
            let stride = if level == 0 { texel.row_bytes(self.pitch) * u64::from(self.shape.samples) } else { row };
            let fits = rows.saturating_mul(stride) <= MOST_IMAGE_BYTES;
            ensure!(fits, "a level has more than {} MiB", MOST_IMAGE_BYTES >> 20);
            if stride == row {
                runs.push((address, (rows * row) as usize));
            } else {
                runs.extend((0..rows).map(|index| (address.saturating_add(index * stride), row as usize)));
            }
            address = self.mip_address.filter(|_| level == 0).unwrap_or(address.saturating_add(rows * stride));
        }
        Ok(runs)
    }

    fn texels(&self, memory: &Memory) -> Result<Vec<u8>> {
        let mut texels = Vec::new();
        if self.address.is_none() && self.shape.samples > 1 {
            return Ok(texels);
        }
        for (address, length) in self.runs()? {
            let start = texels.len();
            texels.resize(start + length, 0);
            if self.address.is_some() {
                memory.read_mapped(address, &mut texels[start..]);
            }
        }
        Ok(texels)
    }
}

/// All the images of one dispatch or draw.
pub(super) struct Images {
    images: Vec<(GuestImage, Image)>,
    /// The position in `images` for each identity.
    positions: HashMap<GuestImage, usize>,
}

impl Images {
    /// Copies to the device one image for each group of `wanted` that can share it.
    pub fn upload(job: &mut Job<'_>, memory: &Memory, wanted: impl Iterator<Item = GuestImage>) -> Result<Self> {
        let (mut distinct, mut positions) = (Vec::<GuestImage>::new(), HashMap::<_, usize>::new());
        for image in wanted {
            match positions.entry(image.identity()) {
                Entry::Occupied(known) => distinct[*known.get()].absorb(&image),
                Entry::Vacant(new) => {
                    new.insert(distinct.len());
                    distinct.push(image);
                }
            }
        }
        let mut upload = |guest: &GuestImage| {
            let texels = guest.texels(memory)?;
            if guest.shape.samples == 1 {
                return job.image(guest.shape, &texels);
            }
            ensure!(texels.iter().all(|&byte| byte == 0), "an image with several samples must start as zeros");
            job.cleared_image(guest.shape)
        };
        let images = distinct.into_iter().map(|guest| {
            let image = upload(&guest).with_context(|| format!("the image at {:#x}", guest.address.unwrap_or(0)))?;
            Ok((guest, image))
        });
        Ok(Self { images: images.collect::<Result<_>>()?, positions })
    }

    /// The image that was uploaded for `wanted`, with the format and the usage that `wanted` asks for.
    pub fn get(&self, wanted: &GuestImage) -> Result<Image> {
        let mut image = self.images[*self.positions.get(&wanted.identity()).context("an image was not uploaded")?].1;
        (image.shape.format, image.shape.usage) = (wanted.shape.format, wanted.shape.usage);
        Ok(image)
    }

    /// A descriptor for a view of the image that was uploaded for `wanted`.
    pub fn view(&self, job: &mut Job<'_>, wanted: &GuestImage, view: &View) -> Result<Descriptor> {
        job.view(self.get(wanted)?, view)
    }

    /// Stores in `after` the texels that have changed since `before` was uploaded.
    pub fn write_back(&self, job: &mut Job<'_>, before: &Memory, after: &mut Memory) -> Result<()> {
        let writable = |guest: &GuestImage| {
            guest.address.is_some() && guest.shape.usage != Usage::SAMPLED && guest.shape.samples == 1
        };
        for (guest, image) in self.images.iter().filter(|(guest, _)| writable(guest)) {
            let (old, new) = (guest.texels(before)?, job.read_image(*image)?);
            let mut start = 0;
            for (address, length) in guest.runs()? {
                after.merge(address, &old[start..][..length], &new[start..][..length]);
                start += length;
            }
        }
        Ok(())
    }
}
