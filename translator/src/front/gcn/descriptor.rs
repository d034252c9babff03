//! The hardware's resource descriptors.

/// A V#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferDescriptor(pub [u32; 4]);

/// A T#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageDescriptor(pub [u32; 8]);

/// An S#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SamplerDescriptor(pub [u32; 4]);
