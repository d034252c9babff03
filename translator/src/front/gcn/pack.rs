//! Packing: from code, registers and guest memory to a payload and its resource list.

use std::ops::Range;

use super::descriptor::NumberClass;
use super::packer::{Draft, Numbering};
use super::plan::Plan;
use super::registers::HardwareStage;
use super::rings::Origins;
use super::track::{Preceding, Touched};
use super::{Bindings, GuestMemory, Packed, Registers};
use crate::Stage;
use crate::error::{Error, Result};
use crate::payload::Interface;

/// Vulkan asks for no more than 256; a page leaves room for an application's own needs.
const MAX_ALIGNMENT: u32 = 1 << 16;

/// The shared memory that every desktop GPU has.
const COMMON_SHARED_BYTES: u32 = 32 << 10;

/// A shader as the guest has bound it.
#[derive(Clone, Copy, Debug)]
pub struct Shader<'a> {
    /// Compute, vertex or pixel. A draw with any other stage needs [`Stages`](super::Stages).
    pub stage: Stage,
    /// The guest address of the first instruction.
    pub address: u64,
    /// The user SGPRs, from s0 upward.
    pub user_data: &'a [u32],
    /// The hardware registers.
    pub registers: &'a Registers,
}

/// Choices for [`pack`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PackOptions {
    /// The descriptor set. By default it is 1 for a pixel shader and 0 for the others.
    pub set: Option<u32>,
    /// The first binding; the others follow it.
    pub first_binding: u32,
    /// The alignment that [`Packed::bind`] will get; by default 256, which serves on any device. A buffer that starts
    /// at a multiple of it gets the fastest code.
    pub buffer_alignment: Option<u32>,
    /// The device's `maxComputeSharedMemorySize`; by default 32 KiB. A shader with more LDS gets a
    /// [workspace](crate::ResourceKind::Workspace), which it uses if the device turns out to need it.
    pub shared_bytes: Option<u32>,
    /// Guest memory that the GPU writes, and that is not up to date on the CPU. The shader loads from there by
    /// itself. [`Bindings::reads`] shows when a range must be named here.
    pub gpu_written: Vec<Range<u64>>,
    /// How many slots a table of descriptors has at most, from the shader's pointer on, where neither the code nor
    /// a V# limits its index. By default such a table is all the mapped memory around the pointer.
    pub table_slots: Option<u32>,
}

impl PackOptions {
    pub(super) fn shared_bytes(&self) -> u32 {
        self.shared_bytes.unwrap_or(COMMON_SHARED_BYTES)
    }
}

/// What a packed GCN shader keeps for each draw.
#[derive(Clone, Debug)]
pub struct Details {
    pub(super) dependencies: Vec<Range<u64>>,
    /// One for each of the payload's programs.
    pub(super) parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    /// The shape that the payload has.
    pub registers: Box<Registers>,
    /// One bit for each attribute that a pixel shader reads.
    pub attributes: u32,
    pub plan: Plan,
}

impl Part {
    /// For one of a set of stages.
    pub fn hardware_stage(&self) -> HardwareStage {
        self.registers.hardware_stage(Stage::Vertex)
    }
}

impl Details {
    /// The only program, unless the shader is one of a set of stages.
    fn alone(&self) -> Option<&Part> {
        self.parts.first().filter(|part| part.registers.named_stage().is_none())
    }

    pub(super) fn bind<'a>(
        &self,
        shader_of: impl Fn(&Part) -> Shader<'a>,
        memory: &dyn GuestMemory,
        alignment: u32,
        bindings: &mut Bindings,
    ) -> Result<()> {
        check_alignment(alignment)?;
        bindings.descriptors.clear();
        bindings.draw_data.clear();
        bindings.slot_maps.clear();
        bindings.reads.clear();
        bindings.feedback.clear();
        for part in &self.parts {
            if let Some(packed) = part.plan.widest_alignment.filter(|&packed| alignment > packed) {
                return Err(Error::invalid(format!(
                    "the alignment {alignment} is above the {packed} that was packed for"
                )));
            }
            part.plan.bind(&shader_of(part), memory, alignment, bindings)?;
        }
        Ok(())
    }
}

impl Packed {
    /// The guest memory that packing read: code first, then descriptors and pointers to them.
    pub fn dependencies(&self) -> &[Range<u64>] {
        &self.details.dependencies
    }

    /// Whether the payload and the resource list still serve for `shader`.
    ///
    /// They do after the code or its buffers have moved, as long as those stay as well aligned, and after constants have
    /// changed.
    pub fn is_current(&self, shader: &Shader<'_>, memory: &dyn GuestMemory) -> bool {
        let Some(Part { registers, attributes, plan }) = self.details.alone() else { return false };
        shader.stage == self.stage
            && shader.registers.reduce_to(registers, self.stage, *attributes)
            && plan.still_holds(shader, memory, &mut Origins::default())
    }

    /// Finds what to bind for one draw of a `shader` for which this [is current](Self::is_current).
    /// `alignment` is `minStorageBufferOffsetAlignment`.
    pub fn bind(&self, shader: &Shader<'_>, memory: &dyn GuestMemory, alignment: u32) -> Result<Bindings> {
        let mut bindings = Bindings::default();
        self.bind_into(shader, memory, alignment, &mut bindings)?;
        Ok(bindings)
    }

    /// As [`bind`](Self::bind), but overwrites `bindings`, and allocates only if they must grow.
    pub fn bind_into(
        &self,
        shader: &Shader<'_>,
        memory: &dyn GuestMemory,
        alignment: u32,
        bindings: &mut Bindings,
    ) -> Result<()> {
        self.details
            .alone()
            .ok_or_else(|| Error::invalid("the shader is one of a set of stages: bind it through the set"))?;
        self.details.bind(|_| *shader, memory, alignment, bindings)
    }
}

pub(super) fn check_alignment(alignment: u32) -> Result<()> {
    if alignment.is_power_of_two() && alignment <= MAX_ALIGNMENT {
        return Ok(());
    }
    Err(Error::invalid(format!("the alignment {alignment} is not a power of two up to {MAX_ALIGNMENT}")))
}

/// Follows a shader's code through guest memory, and packs it.
///
/// An instruction that cannot be translated does not fail here: translation names it.
pub fn pack(shader: &Shader<'_>, memory: &dyn GuestMemory, options: &PackOptions) -> Result<Packed> {
    let (stage, registers) = (shader.stage, shader.registers.for_stage(shader.stage)?);
    let mut numbering = Numbering::new(options, (stage == Stage::Pixel).into())?;
    let mut draft = Draft::new(shader, registers, memory, options, Preceding::default())?;
    let interface = match stage {
        Stage::Compute => Interface::default(),
        Stage::Pixel => {
            draft.body.registers = shader.registers.for_shader(stage, draft.touched.attribute_mask())?;
            pixel_interface(&draft.body.registers, &draft.touched)
        }
        _ => vertex_interface(&draft.body.registers),
    };
    numbering.wrap(stage, &interface, [draft])
}

/// The locations that the translated shader will have, so that the payload links as it does.
pub(super) fn vertex_interface(registers: &Registers) -> Interface {
    let mut interface = Interface { feedback: registers.stream_out().is_on(), ..Interface::default() };
    interface.outputs.float = u32::MAX >> (32 - registers.vertex().params);
    interface
}

fn pixel_interface(registers: &Registers, touched: &Touched) -> Interface {
    let mut interface = Interface::default();
    let attributes = (0..64).filter(|index| touched.attributes >> index & 1 != 0);
    let params = attributes.filter_map(|index| registers.attribute(index).param);
    interface.inputs.float = params.fold(0, |locations, param| locations | 1 << param);
    for target in (0..8).filter(|mrt| touched.colors >> mrt & 1 != 0).filter_map(|mrt| registers.color_target(mrt)) {
        *match target.class {
            NumberClass::Float => &mut interface.outputs.float,
            NumberClass::Uint => &mut interface.outputs.uint,
            NumberClass::Sint => &mut interface.outputs.sint,
        } |= 1 << target.location;
    }
    interface
}
