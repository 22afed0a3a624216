//! RCCL and NCCL, which share one API: their symbols, errors, and limits on a shared GPU.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_uint};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::Instant;

use super::devices::Devices;
use super::loader::{Library, file_of, text};
use super::symbols::Raw;
use super::table::Table;
use super::vendor::Role;
use crate::backend::needs::VIRTUAL_MEMORY;
use crate::backend::{CclFeature, Fault, Result};
use crate::model::{self, DataType, DeviceId, Nanos, ReduceOp};

pub type CclCode = c_int;
const INVALID_ARGUMENT: CclCode = 4;
const INVALID_USAGE: CclCode = 5;
pub const BYTE_TYPE: c_int = 1;

pub fn ccl_type(dtype: DataType) -> c_int {
    match dtype {
        DataType::I32 => 2,
        DataType::I64 => 4,
        DataType::F16 => 6,
        DataType::F32 => 7,
        DataType::F64 => 8,
        DataType::Bf16 => 9,
    }
}

pub fn ccl_op(op: ReduceOp) -> c_int {
    match op {
        ReduceOp::Sum => 0,
        ReduceOp::Max => 2,
        ReduceOp::Min => 3,
        ReduceOp::Avg => 4,
    }
}

thread_local!(static IS_IN_A_GROUP: Cell<bool> = const { Cell::new(false) });

/// This thread's one open group. The library would put the calls of a group within it off until the
/// outer one ends, when their arguments may be gone.
struct OpenGroup;

impl OpenGroup {
    fn new() -> Result<Self> {
        if IS_IN_A_GROUP.replace(true) {
            return Err(Fault::Device("a group of calls cannot be opened within another".into()));
        }
        Ok(Self)
    }
}

impl Drop for OpenGroup {
    fn drop(&mut self) {
        IS_IN_A_GROUP.set(false);
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct UniqueId(pub [u8; 128]);

/// `ncclConfig_t` as 2.18 had it. Later versions read `size` bytes and default the rest.
#[repr(C)]
pub struct Config {
    size: usize,
    magic: c_uint,
    version: c_uint,
    blocking: c_int,
    cluster_size: c_int,
    min_ctas: c_int,
    max_ctas: c_int,
    net_name: *const c_char,
    split_share: c_int,
}

#[repr(C)]
pub struct WaitDescriptor {
    pub count: c_int,
    pub peer: c_int,
    pub signal: c_int,
    pub context: c_int,
}

macro_rules! declare_api {
    (
        required { $($field:ident: $symbol:ident($($argument:ty),*);)+ }
        optional { $($feature:ident $extra:ident: $extra_symbol:ident $(or $older_symbol:ident)? ($($extra_argument:ty),*);)+ }
    ) => {
        /// The library's functions. An optional one that is absent is an error, which is the reason to skip
        /// its cases.
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> CclCode,)+
            $(pub $extra: Result<unsafe extern "C" fn($($extra_argument),*) -> CclCode>,)+
        }

        impl Api {
            fn resolve(library: Library) -> Result<Self> {
                // SAFETY: the list gives each function's signature.
                unsafe {
                    Ok(Self {
                        $($field: library.function(stringify!($symbol))?,)+
                        $($extra: library.function(stringify!($extra_symbol))$(.or_else(|absent| {
                            library.function(stringify!($older_symbol)).or(Err(absent))
                        }))?,)+
                    })
                }
            }

            pub fn missing(&self) -> BTreeMap<CclFeature, String> {
                let absent = [$((CclFeature::$feature, self.$extra.as_ref().err()),)+];
                absent.into_iter().rev().filter_map(|(feature, why)| Some((feature, why?.to_string()))).collect()
            }
        }
    };
}

declare_api! {
    required {
        get_version: ncclGetVersion(*mut c_int);
        get_unique_id: ncclGetUniqueId(*mut UniqueId);
        comm_init_rank_config: ncclCommInitRankConfig(*mut Raw, c_int, UniqueId, c_int, *mut Config);
        comm_destroy: ncclCommDestroy(Raw);
        group_start: ncclGroupStart();
        group_end: ncclGroupEnd();
        all_reduce: ncclAllReduce(Raw, Raw, usize, c_int, c_int, Raw, Raw);
        all_gather: ncclAllGather(Raw, Raw, usize, c_int, Raw, Raw);
        reduce: ncclReduce(Raw, Raw, usize, c_int, c_int, c_int, Raw, Raw);
        reduce_scatter: ncclReduceScatter(Raw, Raw, usize, c_int, c_int, Raw, Raw);
        broadcast: ncclBroadcast(Raw, Raw, usize, c_int, c_int, Raw, Raw);
        send: ncclSend(Raw, usize, c_int, c_int, Raw, Raw);
        recv: ncclRecv(Raw, usize, c_int, c_int, Raw, Raw);
    }
    optional {
        Scatter scatter: ncclScatter(Raw, Raw, usize, c_int, c_int, Raw, Raw);
        Gather gather: ncclGather(Raw, Raw, usize, c_int, c_int, Raw, Raw);
        AllToAll all_to_all: ncclAlltoAll or ncclAllToAll(Raw, Raw, usize, c_int, Raw, Raw);
        Allocation mem_alloc: ncclMemAlloc(*mut Raw, usize);
        Allocation mem_free: ncclMemFree(Raw);
        Windows window_register: ncclCommWindowRegister(Raw, Raw, usize, *mut Raw, c_int);
        Windows window_deregister: ncclCommWindowDeregister(Raw, Raw);
        Puts put_signal: ncclPutSignal(Raw, usize, c_int, c_int, Raw, usize, c_int, c_int, c_uint, Raw, Raw);
        Puts signal: ncclSignal(c_int, c_int, c_int, c_uint, Raw, Raw);
        Puts wait_signal: ncclWaitSignal(c_int, *mut WaitDescriptor, Raw, Raw);
    }
}

/// A failed call, which its caller may still read as "not offered".
pub struct CclError {
    fault: Fault,
    /// The library's name, if it turned the call down rather than failed in it.
    refused_by: Option<String>,
}

impl CclError {
    /// A refusal becomes a reason to skip, worded as "NCCL 2.28.9 `what`".
    pub fn refusing(self, what: &str) -> Fault {
        match self.refused_by {
            Some(library) => Fault::Unsupported(format!("{library} {what}")),
            None => self.fault,
        }
    }
}

impl From<CclError> for Fault {
    fn from(error: CclError) -> Self {
        error.fault
    }
}

impl From<Fault> for CclError {
    fn from(fault: Fault) -> Self {
        Self { fault, refused_by: None }
    }
}

type CclResult = std::result::Result<(), CclError>;

pub struct Ccl {
    pub(in crate::backend) api: Api,
    pub(super) library: model::Library,
    /// How long the library took to load.
    pub load_time: Nanos,
    devices: &'static Devices,
    error_string: unsafe extern "C" fn(CclCode) -> *const c_char,
    last_error: Option<unsafe extern "C" fn(Raw) -> *const c_char>,
    /// Only RCCL has this function.
    window_address: Option<unsafe extern "C" fn(Raw, Raw, *mut Raw) -> CclCode>,
}

/// RCCL loads the HIP runtime that it was built for. If that is not ours, it knows none of our buffers and
/// streams. NCCL has its runtime built in, and that shares one driver with ours.
fn expect_one_runtime(collectives: Library, table: &Table) -> Result<()> {
    let address = |library: Library| library.address_of("hipGetDeviceCount");
    match address(collectives).zip(address(table.libraries.runtime)) {
        Some((theirs, ours)) if theirs != ours => {
            let [theirs, ours] = [theirs, ours].map(|address| file_of(address).unwrap_or_default());
            Err(Fault::Device(format!(
                "RCCL loads the HIP runtime {}, and hiplab has loaded {}. Two runtimes cannot share buffers; \
                 name one directory with both libraries in --lib-dir, or one ROCm in ROCM_PATH",
                theirs.display(),
                ours.display()
            )))
        }
        _ => Ok(()),
    }
}

impl Ccl {
    pub(super) fn load(devices: &'static Devices, lib_dir: Option<&Path>) -> Result<Self> {
        let began = Instant::now();
        let library = Library::find(devices.table.vendor, Role::Collectives, lib_dir)?;
        expect_one_runtime(library, &devices.table)?;
        let api = Api::resolve(library)?;
        let mut n = 0;
        // SAFETY: the version is one integer, and the fields' types are the functions' signatures.
        unsafe {
            (api.get_version)(&mut n);
            Ok(Self {
                library: library.describe(
                    api.get_version as *const _,
                    format!("{}.{}.{}", n / 10000, n / 100 % 100, n % 100),
                ),
                error_string: library.function("ncclGetErrorString")?,
                last_error: library.function("ncclGetLastError").ok(),
                window_address: devices.table.vendor.pick(library.function("ncclWinGetUserPtr").ok(), None),
                load_time: began.elapsed().into(),
                api,
                devices,
            })
        }
    }

    pub(in crate::backend) fn name(&self) -> String {
        format!("{} {}", self.devices.table.vendor.pick("RCCL", "NCCL"), self.library.version)
    }

    pub(in crate::backend) fn select(&self, device: DeviceId) -> Result<()> {
        self.devices.on(device).map(drop)
    }

    pub(in crate::backend) fn check(&self, call: &str, code: CclCode) -> CclResult {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: both return a string that the library keeps, and the second ignores its argument.
        let (meaning, detail) =
            unsafe { (text((self.error_string)(code)), self.last_error.map(|last| text(last(null_mut())))) };
        let detail = detail.filter(|detail| !detail.is_empty()).map(|detail| format!(": {}", detail.trim()));
        let message = format!("{call} returned {code} ({meaning}){}", detail.unwrap_or_default());
        // In older versions, this refusal has the code of an internal error.
        if matches!(code, INVALID_ARGUMENT | INVALID_USAGE)
            || message.contains("no algorithm/protocol available")
        {
            return Err(CclError { fault: Fault::Refused(message), refused_by: Some(self.name()) });
        }
        Err(Fault::Device(message).into())
    }

    /// Where RCCL has no symmetric memory, it may register an ordinary window instead. That has no address.
    ///
    /// # Safety
    /// `window` is registered on `comm`.
    pub(in crate::backend) unsafe fn is_symmetric(&self, comm: Raw, window: Raw) -> bool {
        let mut address = null_mut();
        // SAFETY: it writes one pointer.
        self.window_address
            .is_none_or(|get| unsafe { get(comm, window, &mut address) } == 0 && !address.is_null())
    }

    /// What the user can do if the library has no symmetric windows, to be added to a reason.
    pub(in crate::backend) fn advice_on_windows(&self) -> String {
        let is_off = !std::env::var(VIRTUAL_MEMORY).is_ok_and(|value| value.trim() == "1");
        let advice = format!("; they need {VIRTUAL_MEMORY}=1, which takes ROCm 7.2 and Linux 6.8");
        self.devices.table.vendor.pick(is_off.then_some(advice), None).unwrap_or_default()
    }

    /// Runs `calls` inside a group, which is closed whatever they return.
    pub(in crate::backend) fn grouped(&self, calls: impl FnOnce() -> CclResult) -> CclResult {
        let _open = OpenGroup::new()?;
        // SAFETY: it takes no argument.
        self.check("ncclGroupStart", unsafe { (self.api.group_start)() })?;
        let queued = calls();
        // SAFETY: it takes no argument, and what the calls lent the library is still alive.
        let code = unsafe { (self.api.group_end)() };
        queued.and_then(|()| self.check("ncclGroupEnd", code))
    }

    pub(in crate::backend) fn config(max_ctas: Option<usize>) -> Config {
        const UNSET: c_int = c_int::MIN;
        Config {
            size: size_of::<Config>(),
            magic: 0xcafe_beef,
            version: 21800,
            blocking: UNSET,
            cluster_size: UNSET,
            min_ctas: UNSET,
            max_ctas: max_ctas.map_or(UNSET, |limit| limit as c_int),
            net_name: null(),
            split_share: UNSET,
        }
    }

    /// Text that distinguishes `device` from every other GPU of a cluster.
    pub(in crate::backend) fn identity(&self, device: DeviceId) -> String {
        let gpu = &self.devices.gpus[device.0];
        format!("{} {}", gpu.uuid, gpu.pci_address)
    }

    /// Whether two of `devices` have one UUID, by which RCCL 2.30 finds ranks that share a GPU.
    pub(in crate::backend) fn has_partitions_of_one_gpu(&self, devices: &[DeviceId]) -> bool {
        let gpus = || devices.iter().map(|device| &self.devices.gpus[device.0]);
        gpus().any(|one| gpus().any(|other| one.uuid == other.uuid && one.pci_address != other.pci_address))
    }

    /// The limit on each rank's thread blocks, if ranks share a GPU. Their kernels wait for each other, so
    /// they hang unless all of them fit on the GPU, and in its queues, at once. `gpus` has the identity of
    /// each rank's GPU, and `device` is one of them. Processes have queues of their own.
    pub(in crate::backend) fn cta_limit(
        &self,
        gpus: &[Vec<u8>],
        device: DeviceId,
        in_one_process: bool,
    ) -> Result<Option<usize>> {
        let sharing = gpus.iter().map(|gpu| gpus.iter().filter(|other| *other == gpu).count());
        let Some(ranks @ 2..) = sharing.max() else { return Ok(None) };
        let setting =
            |name: &str| std::env::var(name).ok().and_then(|value| value.trim().parse::<usize>().ok());
        let (queue_setting, default_queues) = self.devices.table.vendor.hardware_queues();
        let queues = setting(queue_setting).unwrap_or(default_queues);
        // On AMD's GPUs the null stream holds a queue too.
        let needed = ranks + self.devices.table.vendor.pick(1, 0);
        if in_one_process && needed > queues {
            return Err(Fault::Unsupported(format!(
                "{ranks} ranks on one GPU could hang in its {queues} hardware queues; set {queue_setting}={needed}"
            )));
        }
        let room = (self.devices.gpus[device.0].multiprocessors / ranks).max(1);
        for name in ["NCCL_MAX_CTAS", "NCCL_MIN_CTAS", "NCCL_MIN_NCHANNELS"] {
            if let Some(asked) = setting(name).filter(|&asked| asked > room) {
                return Err(Fault::Unsupported(format!(
                    "{ranks} ranks on one GPU would hang with {name}={asked}; {room} is the most that fits"
                )));
            }
        }
        // The user's setting overrides ours inside the library too, which has at most 64 channels.
        Ok(Some(setting("NCCL_MAX_CTAS").filter(|&asked| asked > 0).unwrap_or(1 << room.min(64).ilog2())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_do_not_nest() {
        let outer = OpenGroup::new().unwrap();
        assert!(OpenGroup::new().is_err() && OpenGroup::new().is_err());
        drop(outer);
        assert!(OpenGroup::new().is_ok());
    }
}
