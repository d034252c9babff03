//! What all guests' calls that write a capture share.

use std::ffi::{CStr, c_char};
use std::fs;
use std::path::Path;

use ash::vk;
use vkguest::capture::{self, Capture, Command, Work};

use super::memory::GuestRange;
use super::{Failure, Status, needed, needed_array, sized};

/// A target of a draw. It is recorded as rows with no padding, and as zeros where nothing is mapped.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CaptureTarget {
    pub address: u64,
    /// `VK_FORMAT_UNDEFINED` if there is no such target.
    pub format: vk::Format,
}

/// A draw or a dispatch to record, as the guest gave it. Start from zeros. Later releases may add members at the end.
#[repr(C)]
pub struct CaptureInfo {
    /// `sizeof(VkguestCaptureInfo)`.
    pub size: usize,
    /// The folder to write to, in UTF-8. It is created, and must be empty if it exists.
    pub folder: *const c_char,
    /// More guest memory to record. For a shader with a memory map, it is all that its pointers may reach.
    pub memory: *const GuestRange,
    pub memory_count: usize,
    /// For a dispatch, its counts. No later member then matters.
    pub groups: [u32; 3],
    pub topology: vk::PrimitiveTopology,
    /// The number of vertices, or of indices. For an indirect draw, give the arguments that the GPU would find.
    pub vertex_count: u32,
    pub instance_count: u32,
    /// The first vertex, or what is added to each index, apart from what a register adds.
    pub base_vertex: i32,
    pub first_instance: u32,
    /// The size of an index: 16 or 32, or 0 for a draw that has none.
    pub index_bits: u32,
    pub index_address: u64,
    /// The size of the targets. 0 layers count as 1.
    pub width: u32,
    pub height: u32,
    pub layers: u32,
    pub color: [CaptureTarget; 8],
    pub depth: CaptureTarget,
    pub depth_compare: vk::CompareOp,
    /// The samples of a pixel. 0 counts as 1.
    pub samples: u32,
    /// The pipeline's viewports, of which the range of depth is left out. With none, one covers the targets.
    pub viewports: *const vk::Viewport,
    pub viewport_count: usize,
    /// The pipeline's blending and write masks, by location. GCN needs none: they follow from its registers.
    pub blends: *const vk::PipelineColorBlendAttachmentState,
    pub blend_count: usize,
    pub blend_constants: [f32; 4],
    /// A `VkCullModeFlags`.
    pub cull_mode: u32,
    pub front_face: vk::FrontFace,
    /// Whether an index of all ones starts a new strip or fan.
    pub primitive_restart: bool,
}

impl CaptureInfo {
    /// # Safety
    /// Its members obey the header's rule on pointers.
    unsafe fn draw(&self) -> Result<capture::Draw, Failure> {
        let target = |CaptureTarget { address, format }| {
            (format != vk::Format::UNDEFINED).then_some(capture::Target { address, format })
        };
        let mut draw = capture::Draw::default();
        (draw.topology, draw.vertex_count, draw.instance_count) =
            (self.topology, self.vertex_count, self.instance_count);
        (draw.base_vertex, draw.first_instance) = (self.base_vertex, self.first_instance);
        draw.indices = match self.index_bits {
            0 => None,
            16 => Some((self.index_address, vk::IndexType::UINT16)),
            32 => Some((self.index_address, vk::IndexType::UINT32)),
            _ => return Err(Failure::invalid("`index_bits` is not 0, 16 or 32")),
        };
        (draw.extent, draw.layers) = (vk::Extent2D { width: self.width, height: self.height }, self.layers);
        let used = self.color.iter().rposition(|&color| target(color).is_some()).map_or(0, |last| last + 1);
        draw.color = self.color[..used].iter().copied().map(target).collect();
        draw.depth = target(self.depth).map(|depth| (depth, self.depth_compare));
        draw.samples = self.samples;
        // SAFETY: the caller's promise.
        unsafe {
            draw.viewports = needed_array(self.viewports, self.viewport_count, "viewports")?.into();
            draw.blends = needed_array(self.blends, self.blend_count, "blends")?.into();
        }
        (draw.blend_constants, draw.primitive_restart) = (self.blend_constants, self.primitive_restart);
        (draw.cull_mode, draw.front_face) = (vk::CullModeFlags::from_raw(self.cull_mode), self.front_face);
        Ok(draw)
    }
}

/// Has a guest `record` the work of `info`, and writes the result to its folder.
///
/// # Safety
/// `info` and its members obey the header's rule on pointers.
pub(super) unsafe fn write(
    info: *const CaptureInfo,
    is_dispatch: bool,
    record: impl FnOnce(&Work) -> Result<Capture, vkguest::Error>,
) -> Result<(), Failure> {
    // SAFETY: the caller's promise.
    let (info, folder, ranges) = unsafe {
        let info = needed(sized(info, "info")?, "info")?;
        let folder = needed((!info.folder.is_null()).then(|| CStr::from_ptr(info.folder)), "folder")?;
        (info, folder, needed_array(info.memory, info.memory_count, "memory")?)
    };
    let folder = folder.to_str().ok().filter(|folder| !folder.is_empty()).map(Path::new);
    let folder = folder.ok_or_else(|| Failure::invalid("`folder` is empty, or is not UTF-8"))?;
    // SAFETY: the caller's promise.
    let command = if is_dispatch { Command::Dispatch(info.groups) } else { Command::Draw(unsafe { info.draw() }?) };
    let mut work = Work::from(command);
    work.memory = ranges.iter().map(|range| range.address..range.address.saturating_add(range.size)).collect();
    let capture = record(&work)?;

    let unwritable = |error| Failure(Status::Unwritable, format!("cannot write {}: {error}", folder.display()));
    fs::create_dir_all(folder).map_err(unwritable)?;
    if folder.read_dir().map_err(unwritable)?.next().is_some() {
        return Err(unwritable(std::io::ErrorKind::DirectoryNotEmpty.into()));
    }
    capture.files().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes)).map_err(unwritable)
}
