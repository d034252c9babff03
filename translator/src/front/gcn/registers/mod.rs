//! The hardware registers, and what each means for a shader and for its pipeline.
//!
//! A register reaches a shader in one of two ways. What changes its code is its *shape*: a few words that the payload
//! stores and `is_current` compares. What only changes numbers, such as a clip plane, is its *state*, which `bind`
//! puts in the draw data.

mod clipping;
mod color;
mod fields;
mod geometry;
mod shape;
mod stages;
mod table;
mod tessellation;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(crate) use self::clipping::{VertexFlags, vertex_state};
pub use self::color::ColorAttachment;
pub(crate) use self::fields::{Attribute, Pixel, PositionAt, Program, Vertex};
pub(crate) use self::geometry::{Geometry, STREAMS};
pub(crate) use self::stages::{HardwareStage, Primitive, SystemSgprs};
use self::table::{
    BORDER_TABLE, BORDER_TABLE_CS, DEFAULTS, DRAW_SGPRS, INDIRECT_ARGUMENTS, KEPT_BITS, SHAPE_SLOTS, SLOTS,
};
pub(crate) use self::tessellation::{Assembly, Tessellation};
use crate::Stage;
use crate::error::{Error, Result};

/// The values of the registers in AMD's Sea Islands register reference.
///
/// One that was never set is zero, or else has the value that gives Vulkan's conventions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "Vec<(u8, u32)>")]
pub struct Registers([u32; SLOTS]);

impl Default for Registers {
    fn default() -> Self {
        Self(DEFAULTS)
    }
}

/// As the slots of its shape that are not 0, each with its value.
impl Serialize for Registers {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut stored = Vec::with_capacity(SHAPE_SLOTS);
        stored.extend((0u8..).zip(self.shape_words()).filter(|&(_, &value)| value != 0));
        stored.serialize(serializer)
    }
}

impl TryFrom<Vec<(u8, u32)>> for Registers {
    type Error = &'static str;

    fn try_from(stored: Vec<(u8, u32)>) -> std::result::Result<Self, Self::Error> {
        let mut registers = Self::default();
        for (slot, value) in stored {
            *registers.0[..SHAPE_SLOTS].get_mut(usize::from(slot)).ok_or("an unknown register")? = value;
        }
        Ok(registers)
    }
}

impl Registers {
    /// Sets the register called `name`, such as `COMPUTE_PGM_RSRC1`. Only an unknown name is an error.
    pub fn set(&mut self, name: &str, value: u32) -> Result<()> {
        match table::slot_named(name) {
            Some(slot) => self.store(slot, value),
            None if table::is_passed_over(name) => {}
            None => return Err(Error::invalid(format!("{name:?} is not a known GCN register"))),
        }
        Ok(())
    }

    /// Sets the register at `offset`, which counts dwords: its byte address divided by 4.
    ///
    /// A packet's offset counts from 0x2c00 in `SET_SH_REG`, from 0xa000 in `SET_CONTEXT_REG`, and from 0xc000 in
    /// `SET_UCONFIG_REG`. Every offset is accepted.
    #[inline]
    pub fn set_at(&mut self, offset: u32, value: u32) {
        self.set_run(offset, &[value]);
    }

    /// Sets the registers from [`offset`](Self::set_at) upward, as one packet does.
    #[inline]
    pub fn set_run(&mut self, offset: u32, values: &[u32]) {
        let slots = table::slots_from(offset).iter().map(|&slot| usize::from(slot));
        slots.zip(values).filter(|&(slot, _)| slot < SLOTS).for_each(|(slot, &value)| self.store(slot, value));
    }

    /// Names the vertex shader's user SGPRs to which an indirect draw's packet sends its base vertex and its first
    /// instance. The shader then takes them from Vulkan's draw. Pass `None` again for a direct draw.
    pub fn set_indirect_sgprs(&mut self, base_vertex: Option<u8>, first_instance: Option<u8>) {
        let [low, high] = [base_vertex, first_instance].map(|sgpr| sgpr.map_or(0, |number| u32::from(number) + 1));
        self.0[DRAW_SGPRS] = high << 16 | low;
    }

    /// Gives the guest address of an indirect draw's arguments. Pass `None` again for a direct draw.
    ///
    /// Only a tessellated draw with a workspace needs it. `bind` then reads the draw's size there, and lists that in
    /// [`Bindings::reads`](crate::bind::Bindings::reads).
    pub fn set_indirect_arguments(&mut self, address: Option<u64>) {
        // The arguments start at a dword, which leaves a bit to say that there are any.
        let marked = address.map_or(0, |address| address | 1);
        self.0[INDIRECT_ARGUMENTS..][..2].copy_from_slice(&[marked as u32, (marked >> 32) as u32]);
    }

    pub(crate) fn indirect_arguments(&self) -> Option<u64> {
        let marked = u64::from(self.0[INDIRECT_ARGUMENTS + 1]) << 32 | u64::from(self.0[INDIRECT_ARGUMENTS]);
        (marked != 0).then_some(marked & !3)
    }

    /// Each register that can matter and is not as it starts, by the name that [`set`](Self::set) takes. Bits that
    /// cannot matter are clear.
    pub fn named(&self) -> impl Iterator<Item = (String, u32)> {
        table::names().filter(|&(slot, _)| self.0[slot] != DEFAULTS[slot]).map(|(slot, name)| (name, self.0[slot]))
    }

    /// The user SGPRs that hold the base vertex and the first instance, which only the GPU knows.
    pub fn indirect_sgprs(&self) -> [Option<u32>; 2] {
        [self.0[DRAW_SGPRS] & 0xffff, self.0[DRAW_SGPRS] >> 16].map(|field| field.checked_sub(1))
    }

    /// The guest address of the table of border colours.
    pub(crate) fn border_table(&self, stage: Stage) -> u64 {
        u64::from(self.0[if stage == Stage::Compute { BORDER_TABLE_CS } else { BORDER_TABLE }]) << 8
    }

    /// How many words [`Self::write_state`] gives. `self` comes from [`Self::for_stage`].
    pub(crate) fn state_words(&self, stage: Stage) -> usize {
        match stage {
            Stage::Compute => 0,
            Stage::Pixel => 2 * self.centroid_samples(),
            _ => self.vertex_state_words(),
        }
    }

    /// Fills the part of the draw data that holds register values. `self` is as the application has set it.
    pub(crate) fn write_state(&self, stage: Stage, words: &mut [u32]) {
        if stage == Stage::Pixel { self.write_sample_places(words) } else { self.write_vertex_state(words) }
    }

    #[inline]
    fn store(&mut self, slot: usize, value: u32) {
        self.0[slot] = value & KEPT_BITS[slot];
    }

    fn shape_words(&self) -> &[u32; SHAPE_SLOTS] {
        self.0.first_chunk().unwrap_or(&[0; SHAPE_SLOTS])
    }

    fn float(&self, slot: usize) -> f32 {
        f32::from_bits(self.0[slot])
    }
}
