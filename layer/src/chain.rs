//! Reading `pNext` chains, and changing them without writing to the application's structures.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr::null;

use ash::vk;

use crate::os;

/// The type and the link with which every structure starts.
pub const HEADER_BYTES: usize = size_of::<Header>();
/// Room for any structure that extends a create info. The largest today has 240 bytes.
pub const MOST_BYTES: usize = 2048;

type Header = vk::BaseInStructure<'static>;

/// The structures of a chain, in order.
///
/// # Safety
/// `p_next` is a valid chain for as long as the iterator is used.
pub unsafe fn walk(p_next: *const c_void) -> impl Iterator<Item = *const Header> {
    let present = |node: *const Header| (!node.is_null()).then_some(node);
    // SAFETY: the caller's promise.
    std::iter::successors(present(p_next.cast()), move |&node| present(unsafe { (*node).p_next }))
}

/// The structure of type `T` in a chain.
///
/// # Safety
/// `p_next` is a valid chain for `'a`.
pub unsafe fn find<'a, T: vk::TaggedStructure>(p_next: *const c_void) -> Option<&'a T> {
    // SAFETY: the caller's promise, and `sType` tells the type.
    unsafe { walk(p_next).find(|&node| (*node).s_type == T::STRUCTURE_TYPE).map(|node| &*node.cast()) }
}

/// An extending structure whose type is known only at run time. Its bytes stay in place when it moves.
pub struct Structure(Vec<u64>);

impl Structure {
    /// A structure at the end of a chain, with `value` in each word after the header.
    pub fn filled(s_type: vk::StructureType, size: usize, value: u32) -> Self {
        let mut structure = Self(vec![u64::from(value) << 32 | u64::from(value); size.div_ceil(8)]);
        structure.set_word(0, s_type.as_raw() as u32);
        structure.set_next(null());
        structure
    }

    /// A structure whose members are these 32-bit words.
    pub fn of_words(s_type: vk::StructureType, members: &[u32]) -> Self {
        let mut structure = Self::filled(s_type, HEADER_BYTES + size_of_val(members), 0);
        bytemuck::cast_slice_mut(&mut structure.0)[HEADER_BYTES / 4..][..members.len()].copy_from_slice(members);
        structure
    }

    /// # Safety
    /// `source` is a structure of `size` bytes.
    pub unsafe fn copy(source: *const c_void, size: usize) -> Self {
        let mut copy = Self(vec![0; size.div_ceil(8)]);
        // SAFETY: the caller's promise, and the copy is large enough.
        unsafe { copy.as_mut_ptr().copy_from_nonoverlapping(source, size) };
        copy
    }

    /// Copies a structure of unknown size, by taking more than any structure has. Reading past its end could fault,
    /// so the kernel does the reading: it stops at the first page that is not mapped.
    fn copy_unknown(source: *const c_void) -> Option<Self> {
        let mut copy = Self(vec![0; MOST_BYTES / 8]);
        (os::read_own_memory(source.expose_provenance(), bytemuck::cast_slice_mut(&mut copy.0)) >= HEADER_BYTES)
            .then_some(copy)
    }

    pub fn s_type(&self) -> vk::StructureType {
        vk::StructureType::from_raw(self.word(0) as i32)
    }

    pub fn word(&self, offset: usize) -> u32 {
        bytemuck::cast_slice(&self.0)[offset / 4]
    }

    pub fn set_word(&mut self, offset: usize, value: u32) {
        bytemuck::cast_slice_mut(&mut self.0)[offset / 4] = value;
    }

    fn set_next(&mut self, next: *const c_void) {
        let index = offset_of!(Header, p_next) / size_of::<usize>();
        bytemuck::cast_slice_mut(&mut self.0)[index] = next.expose_provenance();
    }

    pub fn as_mut_ptr(&mut self) -> *mut c_void {
        self.0.as_mut_ptr().cast()
    }
}

/// An application's chain with our changes.
///
/// To change a structure, it and all that lead to it are copied. The rest of the chain stays where it is.
pub struct Chain {
    /// Copies from the front of the application's chain, and the structures that were added.
    own: Vec<Structure>,
    rest: *const c_void,
}

impl Chain {
    /// # Safety
    /// `p_next` is a valid chain for as long as the result is used.
    pub unsafe fn new(p_next: *const c_void) -> Self {
        Self { own: Vec::new(), rest: p_next }
    }

    /// A word of the structure of this type, if the chain has one.
    ///
    /// # Safety
    /// Such a structure has a 32-bit member at `offset`.
    pub unsafe fn word(&self, s_type: vk::StructureType, offset: usize) -> Option<u32> {
        let own = self.own.iter().find(|own| own.s_type() == s_type).map(|own| own.word(offset));
        // SAFETY: the chain is valid, and the caller promises the member.
        own.or_else(|| unsafe {
            walk(self.rest).find(|&node| (*node).s_type == s_type).map(|node| *node.byte_add(offset).cast())
        })
    }

    pub fn has(&self, s_type: vk::StructureType) -> bool {
        // SAFETY: every structure starts with its type.
        unsafe { self.word(s_type, 0) }.is_some()
    }

    /// Adds a structure of a type that the chain does not have.
    pub fn add(&mut self, structure: Structure) {
        self.own.push(structure);
    }

    /// Our copy of the structure of this type, or the type of a structure that is missing or cannot be copied.
    ///
    /// # Safety
    /// Each size that `size_of` gives is right.
    pub unsafe fn edit(
        &mut self,
        s_type: vk::StructureType,
        size_of: impl Fn(vk::StructureType) -> Option<usize>,
    ) -> Result<&mut Structure, vk::StructureType> {
        loop {
            if let Some(index) = self.own.iter().position(|own| own.s_type() == s_type) {
                return Ok(&mut self.own[index]);
            }
            // SAFETY: the chain is valid.
            let first = unsafe { self.rest.cast::<Header>().as_ref() }.ok_or(s_type)?;
            self.own.push(match size_of(first.s_type) {
                // SAFETY: the caller's promise.
                Some(size) => unsafe { Structure::copy(self.rest, size) },
                None => Structure::copy_unknown(self.rest).ok_or(first.s_type)?,
            });
            self.rest = first.p_next.cast();
        }
    }

    /// Links the structures, and gives the first. That pointer is good until `self` is changed or dropped.
    pub fn link(&mut self) -> *const c_void {
        self.own.iter_mut().rev().fold(self.rest, |next, own| {
            own.set_next(next);
            own.as_mut_ptr()
        })
    }
}

/// The size of the structure whose type is `$s_type`, if it is one of those named.
macro_rules! size_among {
    ($s_type:expr, $($name:ident),+) => {
        [$((<vk::$name<'_> as vk::TaggedStructure>::STRUCTURE_TYPE, size_of::<vk::$name<'_>>())),+]
            .into_iter()
            .find_map(|(s_type, size)| (s_type == $s_type).then_some(size))
    };
}
pub(crate) use size_among;
