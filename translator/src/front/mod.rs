//! Front ends: one folder for each guest. Each gives an IR program.

pub mod gcn;
