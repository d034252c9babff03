//! Typed handles, and the vectors that they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A small integer that names one item of one kind.
pub trait Handle: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($int:ty) = $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name($int);

        impl Handle for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as $int)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        #[cfg(test)]
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(text: D) -> Result<Self, D::Error> {
                String::deserialize(text)?.trim_start_matches($prefix).parse().map(Self).map_err(serde::de::Error::custom)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }
    )*};
}

handles! {
    /// An instruction, and its result.
    Value(u32) = "v";
    /// A basic block.
    Block(u32) = "b";
    /// An entry of [`Interface::memories`](super::Interface::memories).
    Memory(u32) = "m";
    /// An entry of [`Interface::images`](super::Interface::images).
    Image(u32) = "t";
    /// An entry of [`Interface::samplers`](super::Interface::samplers).
    Sampler(u16) = "s";
    /// An entry of [`Interface::varyings`](super::Interface::varyings).
    Varying(u16) = "io";
}

impl Value {
    /// Stands for an optional operand that is absent.
    pub const NONE: Self = Self(0);
    pub const FALSE: Self = Self(1);
    pub const TRUE: Self = Self(2);
    /// The 32-bit constant zero.
    pub const ZERO: Self = Self(3);

    /// This operand, unless it is absent.
    pub fn present(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

impl Block {
    /// Where a program starts. No edge leads here.
    pub const ENTRY: Self = Self(0);
}

/// A vector indexed by handles of type `H`.
#[derive(Clone, Debug, PartialEq)]
pub struct Arena<H, T>(Vec<T>, PhantomData<H>);

/// An arena that holds a fact about each item of another.
pub type Table<H, T> = Arena<H, T>;

impl<H, T> Default for Arena<H, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<H: Handle, T> Arena<H, T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity), PhantomData)
    }

    pub fn filled(len: usize, item: T) -> Self
    where
        T: Clone,
    {
        Self(vec![item; len], PhantomData)
    }

    #[inline]
    pub fn push(&mut self, item: T) -> H {
        self.0.push(item);
        H::new(self.0.len() - 1)
    }

    /// Appends `count` copies of `item`, and gives the handle of the first.
    pub fn push_copies(&mut self, item: T, count: usize) -> H
    where
        T: Clone,
    {
        self.0.resize(self.0.len() + count, item);
        H::new(self.0.len() - count)
    }

    /// The handle of an item equal to `item`, which is added if there is none.
    pub fn intern(&mut self, item: T) -> H
    where
        T: PartialEq,
    {
        match self.0.iter().position(|known| *known == item) {
            Some(index) => H::new(index),
            None => self.push(item),
        }
    }

    pub fn reserve(&mut self, additional: usize) {
        self.0.reserve(additional);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn get(&self, handle: H) -> Option<&T> {
        self.0.get(handle.index())
    }

    /// The items, by the indices of their handles. A tight loop over a slice need not reload its bounds.
    #[inline]
    pub fn items(&self) -> &[T] {
        &self.0
    }

    #[inline]
    pub fn items_mut(&mut self) -> &mut [T] {
        &mut self.0
    }

    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// Whether a push would allocate.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.0.len() == self.0.capacity()
    }

    pub fn handles(&self) -> impl DoubleEndedIterator<Item = H> + use<H, T> {
        (0..self.0.len()).map(H::new)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (H, &T)> {
        self.0.iter().enumerate().map(|(index, item)| (H::new(index), item))
    }
}

impl<H, T> FromIterator<T> for Arena<H, T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect(), PhantomData)
    }
}

impl<H: Handle, T> Index<H> for Arena<H, T> {
    type Output = T;

    #[inline]
    fn index(&self, handle: H) -> &T {
        &self.0[handle.index()]
    }
}

impl<H: Handle, T> IndexMut<H> for Arena<H, T> {
    #[inline]
    fn index_mut(&mut self, handle: H) -> &mut T {
        &mut self.0[handle.index()]
    }
}
