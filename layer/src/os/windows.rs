//! Windows.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::{null, null_mut, without_provenance};

use windows_sys::Win32::Foundation::{CloseHandle, ERROR_MORE_DATA};
use windows_sys::Win32::Security::{GetTokenInformation, TOKEN_ELEVATION, TOKEN_QUERY, TokenElevation};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Registry::{
    HKEY, HKEY_CURRENT_USER, HKEY_LOCAL_MACHINE, KEY_READ, REG_DWORD, RegCloseKey, RegEnumValueW, RegOpenKeyExW,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};
use windows_sys::w;

const PAGE_BYTES: usize = 4096;
/// The registry's limit on a value's name, with its NUL.
const MOST_NAME_LENGTH: usize = 16384;

/// Keeps the library in the process when the loader frees it, which it does with each instance. Its statics and the
/// thread-local data of the threads that have called it would otherwise leak each time.
pub fn stay_loaded() {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with the first flag the name is any address in the library, and is not read.
    unsafe { GetModuleHandleExW(flags, stay_loaded as *const u16, &mut null_mut()) };
}

/// Fills the start of `bytes` from `address`, up to the first page that is not mapped, and gives that length.
pub fn read_own_memory(address: usize, bytes: &mut [u8]) -> usize {
    let mut done = 0;
    // The call reads all or nothing, so each takes from one page.
    while done < bytes.len() {
        let (from, rest) = (address.wrapping_add(done), &mut bytes[done..]);
        let (to, size) = (rest.as_mut_ptr().cast(), rest.len().min(PAGE_BYTES - from % PAGE_BYTES));
        // SAFETY: the system checks the source, and `rest` has room.
        if unsafe { ReadProcessMemory(GetCurrentProcess(), without_provenance(from), to, size, null_mut()) } == 0 {
            break;
        }
        done += size;
    }
    done
}

/// The file of layer settings that Vulkan Configurator has written, if there is one.
pub fn configurator_file() -> Option<PathBuf> {
    // Settings name files to write, so an administrator's process takes none from what any program may change.
    listed_file(HKEY_LOCAL_MACHINE).or_else(|| listed_file(HKEY_CURRENT_USER).filter(|_| !is_elevated()))
}

/// Each value of the key is named after a file, and is 0 if that file is in use.
fn listed_file(hive: HKEY) -> Option<PathBuf> {
    let mut key = null_mut();
    // SAFETY: the name ends with a NUL.
    if unsafe { RegOpenKeyExW(hive, w!("Software\\Khronos\\Vulkan\\Settings"), 0, KEY_READ, &mut key) } != 0 {
        return None;
    }
    let entry = |index| {
        let mut name = vec![0; MOST_NAME_LENGTH];
        let (mut length, mut kind, mut value, mut size) = (name.len() as u32, 0, 1u32, 4);
        // SAFETY: the key is open, and each buffer comes with its size.
        let status = unsafe {
            let value = (&raw mut value).cast();
            RegEnumValueW(key, index, name.as_mut_ptr(), &mut length, null(), &mut kind, value, &mut size)
        };
        match status {
            0 if (kind, value) == (REG_DWORD, 0) => Some(Some(OsString::from_wide(&name[..length as usize]))),
            0 | ERROR_MORE_DATA => Some(None),
            _ => None,
        }
    };
    let found = (0..).map_while(entry).flatten().map(PathBuf::from).find(|path| path.is_file());
    // SAFETY: the key is open, and is not used again.
    unsafe { RegCloseKey(key) };
    found
}

/// Says yes if it cannot tell.
fn is_elevated() -> bool {
    let (mut token, mut elevation) = (null_mut(), TOKEN_ELEVATION { TokenIsElevated: 1 });
    // SAFETY: the token is ours to close, and the answer has the size that is given.
    unsafe {
        if OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token) != 0 {
            let size = size_of_val(&elevation) as u32;
            GetTokenInformation(token, TokenElevation, (&raw mut elevation).cast(), size, &mut 0);
            CloseHandle(token);
        }
    }
    elevation.TokenIsElevated != 0
}
