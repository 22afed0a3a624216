//! Finding vendor libraries and their symbols.

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};

use super::vendor::{Role, Vendor};
use crate::backend::{Fault, Result};
use crate::model;

/// A library that stays loaded for the rest of the process.
#[derive(Clone, Copy)]
pub struct Library {
    name: &'static str,
    inner: &'static libloading::Library,
}

/// The file names under which a library may be found.
fn file_names(vendor: Vendor, role: Role) -> impl Iterator<Item = String> {
    let (stem, majors) = vendor.library(role);
    majors.iter().map(move |major| format!("{stem}.so.{major}")).chain([format!("{stem}.so")])
}

/// The library's file in `directory`. A dangling link counts, so that it is reported.
pub fn supplied(directory: &Path, vendor: Vendor, role: Role) -> Option<PathBuf> {
    file_names(vendor, role).map(|name| directory.join(name)).find(|path| path.symlink_metadata().is_ok())
}

/// The one of `vendors` whose libraries `directory` supplies.
pub fn supplier(directory: &Path, vendors: &[Vendor]) -> Result<Vendor> {
    let supplies =
        |vendor: &Vendor| Role::ALL.iter().any(|&role| supplied(directory, *vendor, role).is_some());
    let candidates = vendors.iter().copied().filter(supplies);
    candidates.min_by_key(|vendor| !vendor.has_device_node()).ok_or_else(|| {
        let mut wanted: Vec<_> =
            vendors.iter().flat_map(|vendor| Role::ALL.map(|role| vendor.library(role).0)).collect();
        wanted.dedup();
        Fault::Device(format!("--lib-dir {} holds none of {}", directory.display(), wanted.join(", ")))
    })
}

impl Library {
    /// A library that `lib_dir` holds must load: falling back would measure the wrong one. One that is not
    /// found anywhere is [`Fault::Unsupported`].
    pub fn find(vendor: Vendor, role: Role, lib_dir: Option<&Path>) -> Result<Self> {
        let name = vendor.library(role).0;
        if let Some(path) = lib_dir.and_then(|directory| supplied(directory, vendor, role)) {
            return Self::open(name, &path)
                .map_err(|error| Fault::Device(format!("{} does not load: {error}", path.display())));
        }
        let mut broken = None;
        for directory in vendor.search_path() {
            // An unversioned name is a link to some release, or to a stub for linking against.
            for file in file_names(vendor, role).filter(|file| !file.ends_with(".so")) {
                match Self::open(name, &directory.join(&file)) {
                    Ok(library) => return Ok(library),
                    Err(error) if error.contains(&format!("{file}: cannot open shared object file")) => {}
                    Err(error) => drop(broken.get_or_insert(error)),
                }
            }
        }
        let root = vendor.pick("ROCM_PATH", "CUDA_HOME");
        Err(Fault::Unsupported(match broken {
            Some(error) => format!("{name} does not load: {error}"),
            None => format!("{name} was not found (name its directory with --lib-dir, or set {root})"),
        }))
    }

    pub fn open(name: &'static str, path: &Path) -> std::result::Result<Self, String> {
        // SAFETY: loading runs the library's initialisers. It is a GPU runtime that the user
        // installed or named, and it is never unloaded.
        let inner = unsafe { libloading::Library::new(path) }.map_err(|error| error.to_string())?;
        Ok(Self { name, inner: Box::leak(Box::new(inner)) })
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// # Safety
    /// `F` is the function pointer type of `symbol`.
    pub unsafe fn function<F: Copy>(&self, symbol: &str) -> Result<F> {
        // SAFETY: passed on to the caller; the library is never unloaded.
        let found = unsafe { self.inner.get::<F>(symbol.as_bytes()) };
        found
            .map(|function| *function)
            .map_err(|_| Fault::Unsupported(format!("this {} has no {symbol}", self.name)))
    }

    /// The address of `symbol` in this library, or in one that it has loaded.
    pub fn address_of(&self, symbol: &str) -> Option<*const c_void> {
        // SAFETY: the address is never called.
        unsafe { self.function(symbol) }.ok()
    }

    pub fn has(&self, symbol: &str) -> bool {
        self.address_of(symbol).is_some()
    }

    /// The record of the file that `function`, one of this library's, really comes from.
    pub fn describe(&self, function: *const c_void, version: String) -> model::Library {
        let path = file_of(function).unwrap_or_default().display().to_string();
        model::Library { name: self.name.to_owned(), path, version, sha256: String::new() }
    }
}

/// The mapped file that holds `address`.
pub fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`; `dladdr` only looks the address up, and leaves a
    // name that lives as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| text(info.dli_fname))?
    };
    std::fs::canonicalize(name).ok()
}

/// # Safety
/// `pointer` is null or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: passed on to the caller.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// The C string at the start of a buffer that a library filled.
pub fn text_in(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
