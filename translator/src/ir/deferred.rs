//! Values that are built only if something reads them.
//!
//! At the end of a block a front end must say what each register holds, though most are never read again. It can
//! write a *recipe* to the variable instead, which becomes an instruction of that block when a read finds it.

use super::{Block, Handle, Op, Type, Value, Variable};

/// A [`Value`], or what [`SsaBuilder`](super::SsaBuilder) needs to build one. It may be used only in the block in which
/// it was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Deferred(u32);

/// What a [`Deferred`] stands for. Its two top bits say which.
pub(super) enum Promise {
    Value(Value),
    Small(u32),
    /// What the variable held when the block began.
    AtStart(Variable),
    Recipe(RecipeId),
}

const TAG_SHIFT: u32 = 30;

impl From<Value> for Deferred {
    #[inline]
    fn from(value: Value) -> Self {
        Self(value.index() as u32)
    }
}

impl Deferred {
    pub(super) const NONE: Self = Self(0);

    /// A 32-bit constant.
    pub fn small(number: u16) -> Self {
        Self(1 << TAG_SHIFT | u32::from(number))
    }

    pub(super) fn at_start(variable: Variable) -> Self {
        Self(2 << TAG_SHIFT | variable.index() as u32)
    }

    pub(super) fn recipe(id: RecipeId) -> Self {
        Self(3 << TAG_SHIFT | id.0)
    }

    /// The value, if there is one already.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn built(self) -> Option<Value> {
        (1..1 << TAG_SHIFT).contains(&self.0).then(|| Value::new(self.0 as usize))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn promise(self) -> Promise {
        let rest = self.0 & ((1 << TAG_SHIFT) - 1);
        match self.0 >> TAG_SHIFT {
            0 => Promise::Value(Value::new(rest as usize)),
            1 => Promise::Small(rest),
            2 => Promise::AtStart(Variable::new(rest as usize)),
            _ => Promise::Recipe(RecipeId(rest)),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct RecipeId(u32);

impl Handle for RecipeId {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// An instruction that waits to be built.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub op: Op,
    /// `Void` if it follows from the operation and its operands.
    pub ty: Type,
    pub args: [Deferred; 3],
    pub block: Block,
    /// The instruction, once it is built; until then `NONE`.
    pub built: Value,
}
