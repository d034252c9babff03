//! What `pack` finds, when its result stays current, and what it refuses.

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
