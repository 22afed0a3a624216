//! The runtime's calls for copying and for setting memory.

use std::ffi::c_int;
use std::ptr::null;

use super::devices::Devices;
use super::loader::Library;
use super::symbols::{self, Raw};
use super::table::{call, call_optional};
use super::vendor::Vendor;
use crate::backend::{CopyBatch, CopyCall, Fault, Handle, Result, Rows, Span, Stream};

/// The attributes of a batch of copies, as CUDA takes them.
#[repr(C)]
pub struct BatchAttributes {
    source_access_order: c_int,
    location_hints: [c_int; 4],
    flags: u32,
}

/// The sources are read in the order of the stream.
const IN_STREAM_ORDER: BatchAttributes =
    BatchAttributes { source_access_order: 1, location_hints: [0; 4], flags: 0 };

type Addresses = *const Handle;
type Numbers = *const usize;

/// The call that queues a batch of copies. CUDA 13 has dropped the index of the copy that failed.
#[derive(Clone, Copy)]
pub enum BatchFunction {
    WithIndex(
        unsafe extern "C" fn(
            Addresses,
            Addresses,
            Numbers,
            usize,
            *const BatchAttributes,
            Numbers,
            usize,
            *mut usize,
            Raw,
        ) -> c_int,
    ),
    WithoutIndex(
        unsafe extern "C" fn(
            Addresses,
            Addresses,
            Numbers,
            usize,
            *const BatchAttributes,
            Numbers,
            usize,
            Raw,
        ) -> c_int,
    ),
}

impl BatchFunction {
    pub fn name(vendor: Vendor) -> &'static str {
        vendor.pick("hipMemcpyBatchAsync", "cudaMemcpyBatchAsync")
    }

    pub fn resolve(vendor: Vendor, runtime: Library, version: c_int) -> Result<Self> {
        // SAFETY: each variant has the signature of those versions.
        unsafe {
            match (vendor, version) {
                (Vendor::Nvidia, 13_000..) => runtime.function(Self::name(vendor)).map(Self::WithoutIndex),
                _ => runtime.function(Self::name(vendor)).map(Self::WithIndex),
            }
        }
    }
}

fn direction(destination: Span, source: Span) -> c_int {
    match (source.memory.device(), destination.memory.device()) {
        (None, None) => symbols::HOST_TO_HOST,
        (None, Some(_)) => symbols::HOST_TO_DEVICE,
        (Some(_), None) => symbols::DEVICE_TO_HOST,
        (Some(_), Some(_)) => symbols::DEVICE_TO_DEVICE,
    }
}

impl Devices {
    /// # Safety
    /// As for [`crate::backend::Backend::copy`].
    pub unsafe fn copy(
        &self,
        call: CopyCall,
        destination: Span,
        source: Span,
        stream: &Stream,
    ) -> Result<()> {
        let (table, stream) = (self.on(stream.device)?, stream.handle.raw());
        let (to, from, length) = (destination.address.raw(), source.address.raw(), source.length());
        let direction = direction(destination, source);
        // SAFETY: both ranges lie in live allocations, whose release waits for the device.
        unsafe {
            match (call, source.memory.device().zip(destination.memory.device())) {
                (CopyCall::Sync, _) => call!(table, memcpy(to, from, length, direction)),
                (CopyCall::Async, _) => call!(table, memcpy_async(to, from, length, direction, stream)),
                (CopyCall::Peer, Some((source, destination))) => {
                    let (source, destination) = (self.ordinal(source), self.ordinal(destination));
                    call!(table, memcpy_peer_async(to, destination, from, source, length, stream))
                }
                (CopyCall::NoCu, Some(_)) => {
                    call!(table, memcpy_async(to, from, length, symbols::HIP_DEVICE_TO_DEVICE_NO_CU, stream))
                }
                (CopyCall::Peer | CopyCall::NoCu, None) => {
                    Err(Fault::Device("this kind of copy needs device memory on both sides".into()))
                }
            }
        }
    }

    /// # Safety
    /// As for [`crate::backend::Backend::copy_rows`].
    pub unsafe fn copy_rows(
        &self,
        destination: Span,
        source: Span,
        rows: Rows,
        stream: &Stream,
    ) -> Result<()> {
        let (table, stream) = (self.on(stream.device)?, stream.handle.raw());
        let (to, from, direction) =
            (destination.address.raw(), source.address.raw(), direction(destination, source));
        let [width, from_pitch, to_pitch] =
            [rows.width, rows.source_pitch, rows.destination_pitch].map(|bytes| bytes.0 as usize);
        // SAFETY: as in `copy`.
        unsafe {
            call_optional!(
                table,
                memcpy_2d_async(to, to_pitch, from, from_pitch, width, rows.count, direction, stream)
            )
        }
    }

    pub fn copy_batch(&self, batch: &CopyBatch, stream: &Stream) -> Result<()> {
        let (table, stream) = (self.on(stream.device)?, stream.handle.raw());
        let (to, from) = (batch.destinations.as_ptr(), batch.sources.as_ptr());
        let (lengths, count) = (batch.lengths.as_ptr(), batch.lengths.len());
        // CUDA wants attributes, and HIP 7.1 takes none.
        let (attributes, firsts, kinds) = table
            .vendor
            .pick((null(), null(), 0), (std::ptr::from_ref(&IN_STREAM_ORDER), std::ptr::from_ref(&0), 1));
        // SAFETY: the lists are equally long, and describe ranges of live allocations.
        let code = unsafe {
            match table.copy_batch.clone()? {
                BatchFunction::WithIndex(call) => {
                    call(to, from, lengths, count, attributes, firsts, kinds, &mut 0, stream)
                }
                BatchFunction::WithoutIndex(call) => {
                    call(to, from, lengths, count, attributes, firsts, kinds, stream)
                }
            }
        };
        table.check_optional(BatchFunction::name(table.vendor), code)
    }

    pub fn set_bytes(&self, span: Span, value: u8, stream: &Stream) -> Result<()> {
        let table = self.on(stream.device)?;
        // SAFETY: as in `copy`.
        unsafe {
            call_optional!(
                table,
                memset_async(span.address.raw(), value.into(), span.length(), stream.handle.raw())
            )
        }
    }
}
