//! PS4 shader files, as games ship them and as emulators dump them.

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;

use vkguest::gcn::{self, GuestMemory};

use super::gcn::GcnShader;
use super::registers::GcnRegisters;
use super::{Failure, Status, attempt, lend, needed};
use crate::ffi::{array, guard};

/// A PS4 shader from a file: a `Shdr` block, or bare code with the `OrbShdr` footer.
pub struct GcnFile {
    file: gcn::ShaderFile,
    registers: GcnRegisters,
    vertex_inputs: Vec<GcnVertexInput>,
    assumptions: Vec<CString>,
}

/// One attribute that a vertex shader expects its fetch shader to load.
#[repr(C)]
pub struct GcnVertexInput {
    /// The number by which the game knows it.
    pub semantic: u8,
    /// The VGPR of its first component.
    pub first_vgpr: u8,
    /// How many components are loaded, from 1 to 4.
    pub components: u8,
}

/// How many PS4 shaders a file holds, such as an archive or a program. Some may turn out to be damaged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_file_count(bytes: *const c_void, size: usize) -> usize {
    // SAFETY: the header's rule on pointers.
    guard(0, || gcn::ShaderFile::parse_all(unsafe { array(bytes.cast(), size) }).count())
}

/// Reads the shader at `index`, counted from 0, of a file. After a failure `*file` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_file_parse(
    bytes: *const c_void,
    size: usize,
    index: usize,
    file: Option<&mut MaybeUninit<*mut GcnFile>>,
) -> Status {
    attempt(|| {
        let out = needed(file, "file")?.write(std::ptr::null_mut());
        // SAFETY: the header's rule on pointers.
        let bytes = needed(Some(unsafe { array(bytes.cast::<u8>(), size) }).filter(|it| it.len() == size), "bytes")?;
        let missing = || Failure::invalid(format!("the file has no PS4 shader {index}"));
        let file = gcn::ShaderFile::parse_all(bytes).nth(index).ok_or_else(missing)??;
        let input = |&gcn::VertexInput { semantic, first_vgpr, components, .. }| GcnVertexInput {
            semantic,
            first_vgpr,
            components,
        };
        *out = Box::into_raw(Box::new(GcnFile {
            registers: GcnRegisters(file.shader().registers.clone()),
            vertex_inputs: file.vertex_inputs().iter().map(input).collect(),
            assumptions: file.assumptions().iter().filter_map(|line| CString::new(line.as_str()).ok()).collect(),
            file,
        }));
        Ok(())
    })
}

/// Frees a shader from a file, which may be null.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_file_destroy(file: Option<Box<GcnFile>>) {
    drop(file);
}

/// Makes the attributes of `pixel` read the exports of `vertex` that have the same semantic.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_file_link(pixel: Option<&mut GcnFile>, vertex: Option<&GcnFile>) -> Status {
    attempt(|| {
        let GcnFile { file, registers, .. } = needed(pixel, "pixel")?;
        file.link(&needed(vertex, "vertex")?.file)?;
        registers.0 = file.shader().registers.clone();
        Ok(())
    })
}

/// Gives the shader, with the file's registers and with made-up user data and memory, for `vkguest_gcn_pack`. It
/// points into `file`.
///
/// To draw with it, put its code and its fetch shader in your own guest memory, and replace all but the registers.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_file_shader(
    file: Option<&GcnFile>,
    shader: Option<&mut MaybeUninit<GcnShader>>,
) -> Status {
    unsafe extern "C" fn read(context: *mut c_void, address: u64, bytes: *mut c_void, size: usize) -> bool {
        guard(false, || {
            // SAFETY: the context is the file, which is only read, and `bytes` has room for `size` of them.
            let (file, bytes) =
                unsafe { (&*context.cast::<gcn::ShaderFile>(), std::slice::from_raw_parts_mut(bytes.cast(), size)) };
            file.read(address, bytes)
        })
    }
    attempt(|| {
        let GcnFile { file, registers, .. } = needed(file, "file")?;
        let gcn::Shader { stage, address, user_data, .. } = file.shader();
        needed(shader, "shader")?.write(GcnShader {
            stage: stage.vk_flags(),
            address,
            user_data: user_data.as_ptr(),
            user_data_count: user_data.len(),
            registers,
            read_memory: Some(read),
            context: std::ptr::from_ref(file).cast_mut().cast(),
        });
        Ok(())
    })
}

/// The code, and the constants and footer that follow it.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_file_code(file: Option<&GcnFile>, size: Option<&mut usize>) -> *const c_void {
    lend(file.map(|it| it.file.code()), size).cast()
}

/// A fetch shader that loads input n through the nth V# of the vertex buffer table. Its size is 0 if none is called.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_file_fetch_shader(file: Option<&GcnFile>, size: Option<&mut usize>) -> *const c_void {
    lend(file.map(|it| it.file.fetch_shader()), size).cast()
}

/// The attributes that a vertex shader's fetch shader loads.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_file_vertex_inputs(
    file: Option<&GcnFile>,
    count: Option<&mut usize>,
) -> *const GcnVertexInput {
    lend(file.map(|it| &it.vertex_inputs[..]), count)
}

/// One line on something that was made up because the file does not say it; null past the last.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_file_assumption(file: Option<&GcnFile>, index: usize) -> *const c_char {
    file.and_then(|it| it.assumptions.get(index)).map_or(std::ptr::null(), |line| line.as_ptr())
}
