//! What `pack` finds, when its result stays current, and what it refuses.

mod buffer_tables;
mod choices;
mod current;
mod guest;
mod jumps;
mod levels;
mod refusals;
mod stored;
mod stores;
mod tables;
mod tracking;
