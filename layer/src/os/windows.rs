//! Windows.

use std::path::PathBuf;
use std::ptr::{null_mut, without_provenance};

use windows_registry::{CURRENT_USER, Key, LOCAL_MACHINE};
use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::Security::{GetTokenInformation, TOKEN_ELEVATION, TOKEN_QUERY, TokenElevation};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

const PAGE_BYTES: usize = 4096;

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
    let listed = |hive: &Key| {
        let key = hive.open(r"Software\Khronos\Vulkan\Settings").ok()?;
        let enabled = key.values().ok()?.filter(|(_, value)| u32::try_from(value.clone()) == Ok(0));
        enabled.map(|(path, _)| PathBuf::from(path)).find(|path| path.is_file())
    };
    // Settings name files to write, so an administrator's process takes none from what any program may change.
    listed(LOCAL_MACHINE).or_else(|| listed(CURRENT_USER).filter(|_| !is_elevated()))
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
