//! Keeps the DLL loaded on Windows, whose linkers have no flag for that. See `build.rs`.

use std::{ffi::c_void, ptr, sync::Once};

const PIN: u32 = 1;
const FROM_ADDRESS: u32 = 4;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleExW(flags: u32, address: *const u16, module: *mut *mut c_void) -> i32;
}

pub(crate) fn this_library() {
    static PINNED: Once = Once::new();
    PINNED.call_once(|| {
        let (inside, mut module) = (ptr::from_ref(&PINNED).cast(), ptr::null_mut());
        // SAFETY: with `FROM_ADDRESS` the address only names the module, and `module` can be written.
        unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, inside, &raw mut module) };
    });
}
