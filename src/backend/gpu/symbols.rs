//! The runtime's entry points and constants, under both of their names.
//!
//! This file stands alone: checks/hip-sys includes it, to compare every line with hip-sys.

/// Calls `$then!` with the list. A line gives our name, HIP's, the NVIDIA library and name, and
/// the arguments. Every function returns an error code as a plain integer.
macro_rules! runtime_symbols {
    ($then:ident) => {
        $then! {
            device_count: hipGetDeviceCount, runtime cudaGetDeviceCount(*mut c_int);
            set_device: hipSetDevice, runtime cudaSetDevice(c_int);
            device_synchronize: hipDeviceSynchronize, runtime cudaDeviceSynchronize();
            attribute: hipDeviceGetAttribute, runtime cudaDeviceGetAttribute(*mut c_int, c_int, c_int);
            pci_bus_id: hipDeviceGetPCIBusId, runtime cudaDeviceGetPCIBusId(*mut c_char, c_int, c_int);
            runtime_version: hipRuntimeGetVersion, runtime cudaRuntimeGetVersion(*mut c_int);
            driver_version: hipDriverGetVersion, runtime cudaDriverGetVersion(*mut c_int);
            clear_error: hipGetLastError, runtime cudaGetLastError();
            can_access_peer: hipDeviceCanAccessPeer, runtime cudaDeviceCanAccessPeer(*mut c_int, c_int, c_int);
            peer_attribute: hipDeviceGetP2PAttribute, runtime cudaDeviceGetP2PAttribute(*mut c_int, c_int, c_int, c_int);
            enable_peer: hipDeviceEnablePeerAccess, runtime cudaDeviceEnablePeerAccess(c_int, c_uint);
            disable_peer: hipDeviceDisablePeerAccess, runtime cudaDeviceDisablePeerAccess(c_int);
            malloc: hipMalloc, runtime cudaMalloc(*mut Raw, usize);
            free: hipFree, runtime cudaFree(Raw);
            host_malloc: hipHostMalloc, runtime cudaHostAlloc(*mut Raw, usize, c_uint);
            host_free: hipHostFree, runtime cudaFreeHost(Raw);
            memcpy: hipMemcpy, runtime cudaMemcpy(Raw, Raw, usize, c_int);
            memcpy_async: hipMemcpyAsync, runtime cudaMemcpyAsync(Raw, Raw, usize, c_int, Raw);
            memcpy_peer_async: hipMemcpyPeerAsync, runtime cudaMemcpyPeerAsync(Raw, c_int, Raw, c_int, usize, Raw);
            stream_create: hipStreamCreateWithFlags, runtime cudaStreamCreateWithFlags(*mut Raw, c_uint);
            stream_destroy: hipStreamDestroy, runtime cudaStreamDestroy(Raw);
            stream_synchronize: hipStreamSynchronize, runtime cudaStreamSynchronize(Raw);
            stream_wait_event: hipStreamWaitEvent, runtime cudaStreamWaitEvent(Raw, Raw, c_uint);
            event_create: hipEventCreateWithFlags, runtime cudaEventCreateWithFlags(*mut Raw, c_uint);
            event_destroy: hipEventDestroy, runtime cudaEventDestroy(Raw);
            event_record: hipEventRecord, runtime cudaEventRecord(Raw, Raw);
            event_elapsed: hipEventElapsedTime, runtime cudaEventElapsedTime(*mut f32, Raw, Raw);
            begin_capture: hipStreamBeginCapture, runtime cudaStreamBeginCapture(Raw, c_int);
            end_capture: hipStreamEndCapture, runtime cudaStreamEndCapture(Raw, *mut Raw);
            graph_instantiate: hipGraphInstantiateWithFlags, runtime cudaGraphInstantiateWithFlags(*mut Raw, Raw, u64);
            graph_launch: hipGraphLaunch, runtime cudaGraphLaunch(Raw, Raw);
            graph_destroy: hipGraphDestroy, runtime cudaGraphDestroy(Raw);
            graph_exec_destroy: hipGraphExecDestroy, runtime cudaGraphExecDestroy(Raw);
            module_load: hipModuleLoadData, driver cuModuleLoadData(*mut Raw, *const u8);
            module_function: hipModuleGetFunction, driver cuModuleGetFunction(*mut Raw, Raw, *const c_char);
            launch: hipModuleLaunchKernel, driver cuLaunchKernel(
                Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *mut Raw, *mut Raw
            );
        }
    };
}

/// Like `runtime_symbols`, for functions that only some cases need. Where one is absent, those cases are
/// skipped.
macro_rules! optional_symbols {
    ($then:ident) => {
        $then! {
            memory_info: hipMemGetInfo, runtime cudaMemGetInfo(*mut usize, *mut usize);
            host_register: hipHostRegister, runtime cudaHostRegister(Raw, usize, c_uint);
            host_unregister: hipHostUnregister, runtime cudaHostUnregister(Raw);
            malloc_managed: hipMallocManaged, runtime cudaMallocManaged(*mut Raw, usize, c_uint);
            malloc_async: hipMallocAsync, runtime cudaMallocAsync(*mut Raw, usize, Raw);
            free_async: hipFreeAsync, runtime cudaFreeAsync(Raw, Raw);
            malloc_with_flags: hipExtMallocWithFlags, runtime hipExtMallocWithFlags(*mut Raw, usize, c_uint);
            memcpy_2d_async: hipMemcpy2DAsync, runtime cudaMemcpy2DAsync(Raw, usize, Raw, usize, usize, usize, c_int, Raw);
            memset_async: hipMemsetAsync, runtime cudaMemsetAsync(Raw, c_int, usize, Raw);
        }
    };
}

pub(crate) use {optional_symbols, runtime_symbols};

/// An address or an opaque handle.
pub type Raw = *mut std::ffi::c_void;

// The constants without the prefix `HIP_` are the same on both platforms.
pub const OUT_OF_MEMORY: i32 = 2;
pub const NO_DEVICE: i32 = 100;
pub const PEER_ALREADY_ENABLED: i32 = 704;
pub const PEER_NOT_ENABLED: i32 = 705;
pub const NOT_SUPPORTED: i32 = 801;
pub const LEGACY_STREAM: usize = 1;
pub const PER_THREAD_STREAM: usize = 2;
pub const STREAM_NON_BLOCKING: u32 = 1;
pub const EVENT_DISABLE_TIMING: u32 = 2;
pub const CAPTURE_RELAXED: i32 = 2;
pub const HOST_PORTABLE: u32 = 1;
pub const HOST_MAPPED: u32 = 2;
pub const REGISTER_PORTABLE: u32 = 1;
pub const REGISTER_MAPPED: u32 = 2;
pub const ATTACH_GLOBAL: u32 = 1;
pub const HOST_TO_HOST: i32 = 0;
pub const HOST_TO_DEVICE: i32 = 1;
pub const DEVICE_TO_HOST: i32 = 2;
pub const DEVICE_TO_DEVICE: i32 = 3;

pub const HIP_HOST_COHERENT: u32 = 0x4000_0000;
pub const HIP_HOST_NON_COHERENT: u32 = 0x8000_0000;
pub const HIP_DEVICE_FINE_GRAINED: u32 = 1;
pub const HIP_DEVICE_UNCACHED: u32 = 3;
pub const HIP_DEVICE_TO_DEVICE_NO_CU: i32 = 1024;
pub const HIP_HOST_NUMA_USER: u32 = 0x2000_0000;
pub const HIP_ATTRIBUTE_INTEGRATED: i32 = 16;
pub const HIP_ATTRIBUTE_L2_SIZE: i32 = 19;
pub const HIP_ATTRIBUTE_MULTIPROCESSORS: i32 = 63;
