//! GCN's tessellation, and the stages that the translator supplies for rectangles, quads and primitive ids.

mod assembly;
mod captures;
mod damage;
mod draws;
mod geometry;
mod packing;
mod random;
mod rig;
mod routes;
