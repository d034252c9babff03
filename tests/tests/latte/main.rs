//! Latte's instructions against an interpreter, its fixed functions against worked results, and its API.

mod alu;
mod assemble;
mod c;
mod captures;
mod fetch;
mod file;
mod flow;
mod interpreter;
mod pack;
mod raster;
mod sampling;
mod scene;
mod syntax;
