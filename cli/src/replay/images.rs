//! Guest images on the device.
//!
//! Descriptors that agree on an image's place, size and format share one Vulkan image, so a shader
//! that writes through one of them reads its own texels through another.

use anyhow::{Context, Result, ensure};
use ash::vk::{self, ImageUsageFlags as Usage, ImageViewType as ViewType};
use vkguest::ResourceKind;
use vkguest::gcn::ImageDescriptor;

use crate::capture::Memory;
use crate::gpu::{Descriptor, Image, ImageShape, Job, TexelLayout, View};

const MOST_IMAGE_BYTES: u64 = 1 << 30;

/// The type and the flags of an image that can have views of `view_type`.
pub(super) fn image_kind(view_type: ViewType) -> (vk::ImageType, vk::ImageCreateFlags) {
    match view_type {
        ViewType::TYPE_1D | ViewType::TYPE_1D_ARRAY => (vk::ImageType::TYPE_1D, Default::default()),
        ViewType::TYPE_3D => (vk::ImageType::TYPE_3D, Default::default()),
        ViewType::CUBE | ViewType::CUBE_ARRAY => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::CUBE_COMPATIBLE),
        _ => (vk::ImageType::TYPE_2D, Default::default()),
    }
}

/// An image as it lies in guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct GuestImage {
    /// `None` for the stand-in of an empty descriptor.
    pub address: Option<u64>,
    /// The texels from one row of level 0 to the next.
    pub pitch: u32,
    pub shape: ImageShape,
}

impl GuestImage {
    /// The image and the view that a T# stands for. An empty T# gets one texel of zeros in `fallback`.
    pub fn viewed(
        descriptor: ImageDescriptor,
        kind: ResourceKind,
        level: Option<u32>,
        fallback: Option<vk::Format>,
    ) -> Result<(Self, View)> {
        let (ResourceKind::SampledImage { dim, .. } | ResourceKind::StorageImage { dim }) = kind else {
            anyhow::bail!("a T# cannot be bound as {kind:?}");
        };
        let usage = if matches!(kind, ResourceKind::StorageImage { .. }) { Usage::STORAGE } else { Usage::SAMPLED };
        let view_type = dim.view_type().context("a T# cannot be bound as a texel buffer")?;
        let (image_type, flags) = image_kind(view_type);
        if descriptor.dim().is_none() || descriptor.vk_image_type() != image_type {
            let compare = matches!(kind, ResourceKind::SampledImage { compare: true, .. });
            let format = fallback.unwrap_or(if compare { vk::Format::D32_SFLOAT } else { vk::Format::R8G8B8A8_UNORM });
            let layers = if flags.is_empty() { 1 } else { 6 };
            let shape = ImageShape { kind: image_type, layers, flags, ..ImageShape::flat(format, 1, 1, usage) };
            return Ok((Self { address: None, pitch: 1, shape }, shape.whole(view_type)));
        }

        let info = descriptor.vk_view(kind, level).context("Vulkan has no format for it")?;
        let extent = descriptor.extent();
        ensure!(flags.is_empty() || extent.width == extent.height, "a cube's faces are not square");
        let levels = descriptor.levels().min(extent.width.max(extent.height).max(extent.depth).ilog2() + 1);
        let (layers, samples) = (descriptor.layers(), descriptor.samples().as_raw());
        let shape = ImageShape { kind: image_type, format: info.format, extent, levels, layers, samples, usage, flags };
        let range = info.subresource_range;
        let view = View {
            swizzle: info.components,
            levels: range.base_mip_level.min(levels - 1)..(range.base_mip_level + range.level_count).min(levels),
            layers: range.base_array_layer..range.base_array_layer + range.layer_count,
            ..shape.whole(view_type)
        };
        Ok((Self { address: Some(descriptor.address()), pitch: descriptor.pitch(), shape }, view))
    }

    /// Grows to serve `other`'s views too, if it is the same image.
    fn absorb(&mut self, other: &Self) -> bool {
        let ImageShape { levels, usage, flags, .. } = other.shape;
        let same = Self { shape: ImageShape { levels, usage, flags, ..self.shape }, ..*self } == *other;
        if same {
            self.shape.levels = self.shape.levels.max(levels);
            self.shape.usage |= usage;
            self.shape.flags |= flags;
        }
        same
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
            address = address.saturating_add(rows * stride);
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
pub(super) struct Images(Vec<(GuestImage, Image)>);

impl Images {
    /// Copies to the device one image for each group of `wanted` that can share it.
    pub fn upload(job: &mut Job<'_>, memory: &Memory, wanted: impl Iterator<Item = GuestImage>) -> Result<Self> {
        let mut distinct: Vec<GuestImage> = Vec::new();
        for image in wanted {
            if !distinct.iter_mut().any(|known| known.absorb(&image)) {
                distinct.push(image);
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
        Ok(Self(images.collect::<Result<_>>()?))
    }

    /// The image that was uploaded for `wanted`.
    pub fn get(&self, wanted: &GuestImage) -> Result<Image> {
        let found = self.0.iter().find(|(guest, _)| { *guest }.absorb(wanted));
        Ok(found.context("an image was not uploaded")?.1)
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
        for (guest, image) in self.0.iter().filter(|(guest, _)| writable(guest)) {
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
