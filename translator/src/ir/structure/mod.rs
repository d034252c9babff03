//! The structuriser: from any flat graph to nested `if`s and loops, with no block written twice.
//!
//! 1. [`graph`] finds the loops, and gives each loop with several entries one head that tests flags.
//! 2. [`tree`] puts each node under the node that dominates it: in an arm of its branch if it has
//!    no other predecessor, and otherwise behind the whole branch or loop, as a *follower*.
//! 3. [`layout`] writes the tree as a flat list of statements. An edge becomes `break`, `continue`,
//!    `return` or nothing at all. Where it has to pass a follower, that follower runs under a flag.
//!
//! A graph that came from `if`s and loops needs no flag, so invocations reconverge where they did in
//! the source; where the graph leaves that open, [`joins`] decide. Time is O(n log n) in the edges,
//! and nothing recurses.

mod graph;
mod joins;
mod layout;
#[cfg(test)]
mod tests;
mod tree;

use crate::error::{Error, Result};
use graph::Graph;
pub use joins::Joins;
use tree::Tree;

/// SPIR-V allows 1,023 levels; the back ends add a few for guards.
pub const MAX_DEPTH: u32 = 1000;

/// lavapipe miscompiles at about 80 levels. Deeper `if`s are cut into runs of this many levels, which
/// follow one another under flags, so only loops can reach [`MAX_DEPTH`].
const RUN_DEPTH: u32 = 32;

/// The successor that ends the program.
pub const END: u32 = u32::MAX;

/// What the structuriser needs to know of a block.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    pub exit: Exit,
    /// About how much code it holds. Light exits from a loop stay inside it.
    pub weight: u32,
}

/// Where a block goes: to other blocks, or to [`END`].
#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Jump(u32),
    /// To the first if its condition holds.
    Branch([u32; 2]),
}

/// A Boolean variable that steers control. It is set before it is tested.
pub type Flag = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement {
    /// The instructions of a block.
    Block(u32),
    /// Hands the arguments of one of a block's edges to its target's phis.
    Edge {
        from: u32,
        slot: u8,
    },
    Set(Flag, bool),
    /// Opens an arm that runs if the test has the given result.
    If(Test, bool),
    Else,
    EndIf,
    /// Opens a loop that only `Break` and `Return` leave. It starts with `header`, if not with flags.
    Loop {
        header: Option<u32>,
    },
    EndLoop,
    Break,
    Continue,
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// The condition of a block's branch.
    Branch(u32),
    Flag(Flag),
}

/// A structured program. Every statement but a closing one can be reached.
#[derive(Debug)]
pub struct Structure {
    pub statements: Vec<Statement>,
    /// How many flags there are. With none, blocks dominate each other as they did in the graph.
    pub flags: u32,
    /// For each block, whether some edge reaches it by way of a flag. If not, the paths from its
    /// `Edge` statements meet only one another on their way to it.
    pub indirect: Vec<bool>,
}

/// Structures the blocks that `entry` reaches.
pub fn structure(blocks: &[Outline], entry: u32, joins: &Joins) -> Result<Structure> {
    if let Exit::Jump(END) = blocks[entry as usize].exit {
        let statements = vec![Statement::Block(entry)];
        return Ok(Structure { statements, flags: 0, indirect: vec![false; blocks.len()] });
    }
    let graph = Graph::new(blocks, entry)?;
    let tree = Tree::natural(&graph, &joins::meetings(&graph, joins));
    let mut layout = layout::lay_out(&graph, &tree, blocks.len());
    if layout.deepest() > RUN_DEPTH * 3 / 2 {
        layout = layout::lay_out(&graph, &tree.flattened(&graph, &layout.depths), blocks.len());
    }
    if layout.deepest() > MAX_DEPTH { Err(too_deep()) } else { Ok(layout.structure) }
}

pub fn too_deep() -> Error {
    Error::too_large("levels of nested control flow", MAX_DEPTH as usize)
}
