//! What the lifter learns too late to act on.
//!
//! Blocks are lifted once, in order. A few rare instructions change how the code before them must be lifted, and
//! searching every shader for them would slow the rest. So the lifter notes what it learns, and if that is more than
//! it knew, it starts again. Each fact only grows, so this ends; nearly always after the first time.

use super::fences::Publishing;
use super::relative::Reach;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Hindsight {
    /// The bits of MODE that some loop changes.
    pub unsettled_mode: u32,
    /// How many ordered sections a wave may pass through, or 0 if the shader has no `ds_ordered_count`.
    pub ordered_sections: u32,
    pub publishing: Publishing,
    /// For the SGPRs and the VGPRs, those that must live in an array because so many moves pick among them.
    pub arrays: [Option<Reach>; 2],
}
