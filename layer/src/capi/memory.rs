//! Guest memory, as C gives it for every guest.

pub(super) use super::gcn::{GuestRange, ReadMemory};
