//! Ordinary, page-aligned memory, for the host backend and for a GPU's pageable buffers.
//! It comes straight from the kernel, so a case never inherits the state of an allocator.

use std::os::fd::AsRawFd;

use rustix::fs::FallocateFlags;

use crate::backend::{Fault, Handle, Result};
use crate::model::Bytes;
use crate::system;

/// Linux promises memory that it does not have and kills the process later, so ask first.
pub fn expect_room(bytes: Bytes) -> Result<()> {
    if bytes < Bytes::mib(32) {
        return Ok(());
    }
    match system::available_memory() {
        Some(free) if bytes.0 > free.0 / 10 * 9 => Err(Fault::NoRoom(format!(
            "a buffer of {} does not fit in host memory ({} is free)",
            bytes.rounded(),
            free.rounded()
        ))),
        _ => Ok(()),
    }
}

pub fn allocate(bytes: Bytes) -> Result<Handle> {
    expect_room(bytes)?;
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping touches nothing that exists.
    let address = unsafe { libc::mmap(std::ptr::null_mut(), bytes.0 as usize, access, flags, -1, 0) };
    if address == libc::MAP_FAILED {
        return Err(Fault::NoRoom(format!("a buffer of {} does not fit in host memory", bytes.rounded())));
    }
    Ok(Handle::from_raw(address))
}

/// Like [`allocate`], but the memory is backed by an unnamed file in the temporary directory.
pub fn map_file(bytes: Bytes) -> Result<Handle> {
    expect_room(bytes)?;
    let map = || {
        let file = tempfile::tempfile()?;
        // With a full disk, writing to a page that has no block yet would kill the process.
        rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, bytes.0)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping of a file that nothing else can open touches nothing that exists.
        match unsafe {
            libc::mmap(std::ptr::null_mut(), bytes.0 as usize, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
        } {
            libc::MAP_FAILED => Err(std::io::Error::last_os_error()),
            address => Ok(Handle::from_raw(address)),
        }
    };
    map().map_err(|error| {
        Fault::NoRoom(format!(
            "a file of {} cannot be mapped from the temporary directory ({error}); TMPDIR chooses another",
            bytes.rounded()
        ))
    })
}

/// # Safety
/// The range is exactly what one call above gave, and is not used again.
pub unsafe fn free(address: Handle, bytes: Bytes) {
    // SAFETY: passed on to the caller.
    unsafe { libc::munmap(address.raw(), bytes.0 as usize) };
}
