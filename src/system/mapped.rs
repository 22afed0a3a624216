//! The shared libraries that this process has loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The parts of the C library, which only work with the system's own loader.
const SYSTEM_LIBRARIES: [&str; 12] = [
    "ld-",
    "linux-vdso",
    "libc.",
    "libm.",
    "libmvec.",
    "libdl.",
    "libpthread.",
    "librt.",
    "libutil.",
    "libresolv.",
    "libnss_",
    "libgcc_s.",
];

/// All loaded libraries but the system's own, in the order of loading, each under the path by which it was
/// found.
pub fn mapped_libraries() -> Vec<PathBuf> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record whose name is a C string, and our own vector.
        unsafe {
            let name = OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes());
            (*paths.cast::<Vec<PathBuf>>()).push(name.into());
        }
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: the vector outlives the call, and only `add` uses it meanwhile.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    let is_wanted = |path: &&PathBuf| {
        let name = path.file_name().and_then(OsStr::to_str).filter(|_| path.to_str().is_some());
        name.is_some_and(|name| !SYSTEM_LIBRARIES.iter().any(|start| name.starts_with(start)))
    };
    paths.iter().filter(is_wanted).filter_map(|path| std::path::absolute(Path::new(path)).ok()).collect()
}
