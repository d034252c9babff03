//! Front ends: one folder for each guest. Each gives an IR program.

pub mod d3d;
pub mod gcn;
mod kit;
pub mod latte;
pub mod maxwell;
