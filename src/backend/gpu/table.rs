//! The one table of runtime functions, filled from either vendor's libraries.

use std::ffi::{c_char, c_int, c_uint};
use std::path::Path;

use super::copies::BatchFunction;
use super::loader::{self, Library};
use super::symbols::{self, Raw, optional_symbols, runtime_symbols};
use super::vendor::{Role, Vendor};
use crate::backend::{Fault, Result};

const LINK_TYPE: &str = "hipExtGetLinkTypeAndHopCount";

/// A function with its name on this platform, for messages.
#[derive(Clone, Copy)]
pub struct Entry<F> {
    pub name: &'static str,
    pub call: F,
}

#[derive(Clone, Copy)]
pub struct Libraries {
    pub runtime: Library,
    pub driver: Library,
}

macro_rules! declare_table {
    ($($field:ident: $hip:ident, $library:ident $cuda:ident($($argument:ty),*);)+) => {
        pub struct Functions {
            $(pub $field: Entry<unsafe extern "C" fn($($argument),*) -> c_int>,)+
        }

        impl Functions {
            fn resolve(vendor: Vendor, libraries: Libraries) -> Result<Self> {
                Ok(Self {$($field: {
                    let name = vendor.pick(stringify!($hip), stringify!($cuda));
                    // SAFETY: the list gives each function's signature.
                    Entry { name, call: unsafe { libraries.$library.function(name) }? }
                },)+})
            }

            #[cfg(feature = "link-hip")]
            fn linked() -> Self {
                Self {$($field: Entry {
                    name: stringify!($hip),
                    // SAFETY: the two signatures pass the same registers, which checks/hip-sys
                    // tests. Ours returns an integer, so a code that hip-sys lacks is harmless.
                    call: unsafe {
                        std::mem::transmute::<*const (), unsafe extern "C" fn($($argument),*) -> c_int>(
                            hip_sys::hiprt::$hip as *const (),
                        )
                    },
                },)+}
            }
        }
    };
}

runtime_symbols!(declare_table);

macro_rules! declare_optional {
    ($($field:ident: $hip:ident, $library:ident $cuda:ident($($argument:ty),*);)+) => {
        /// A function that is absent is an error, which is the reason to skip its cases.
        pub struct OptionalFunctions {
            $(pub $field: Result<Entry<unsafe extern "C" fn($($argument),*) -> c_int>>,)+
        }

        impl OptionalFunctions {
            fn resolve(vendor: Vendor, libraries: Libraries) -> Self {
                Self {$($field: {
                    let name = vendor.pick(stringify!($hip), stringify!($cuda));
                    // SAFETY: the list gives each function's signature.
                    unsafe { libraries.$library.function(name) }.map(|call| Entry { name, call })
                },)+}
            }

            fn absent(&self, vendor: Vendor) -> Vec<&'static str> {
                let names = [$(self.$field.is_err().then(|| vendor.pick(stringify!($hip), stringify!($cuda))),)+];
                names.into_iter().flatten().collect()
            }
        }
    };
}

optional_symbols!(declare_optional);

pub struct Table {
    pub vendor: Vendor,
    pub libraries: Libraries,
    pub functions: Functions,
    pub optional: OptionalFunctions,
    pub copy_batch: Result<BatchFunction>,
    pub properties: unsafe extern "C" fn(*mut u8, c_int) -> c_int,
    /// Only AMD's runtime has this function.
    pub link_type: Option<unsafe extern "C" fn(c_int, c_int, *mut u32, *mut u32) -> c_int>,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// Calls a function of the table and checks its code. The caller provides the `unsafe` block.
macro_rules! call {
    ($table:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let entry = $table.functions.$function;
        $table.check(entry.name, (entry.call)($($argument),*))
    }};
}

/// Like `call`, for an optional function. If it is absent or not supported, that is a reason to skip.
macro_rules! call_optional {
    ($table:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $table.optional.$function.clone().and_then(|entry| $table.check_optional(entry.name, (entry.call)($($argument),*)))
    };
}

pub(super) use {call, call_optional};

impl Table {
    pub fn load(vendor: Vendor, lib_dir: Option<&Path>) -> Result<Self> {
        #[cfg(feature = "link-hip")]
        if vendor == Vendor::Amd
            && lib_dir.is_none_or(|dir| loader::supplied(dir, vendor, Role::Runtime).is_none())
        {
            let functions = Functions::linked();
            let path = loader::file_of(functions.malloc.call as *const _).unwrap_or_default();
            let runtime = Library::open("libamdhip64", &path).map_err(Fault::Device)?;
            return Self::with_extra_functions(vendor, Libraries { runtime, driver: runtime }, functions);
        }
        let libraries = Libraries {
            runtime: Library::find(vendor, Role::Runtime, lib_dir)?,
            driver: Library::find(vendor, Role::Driver, lib_dir)?,
        };
        Self::with_extra_functions(vendor, libraries, Functions::resolve(vendor, libraries)?)
    }

    /// Adds the functions that hip-sys lacks, or describes in an outdated form.
    fn with_extra_functions(vendor: Vendor, libraries: Libraries, functions: Functions) -> Result<Self> {
        let runtime = libraries.runtime;
        // HIP's unsuffixed function fills an old layout, as does CUDA 12's; CUDA 13 has only that name.
        let properties = match vendor {
            Vendor::Amd => "hipGetDevicePropertiesR0600",
            Vendor::Nvidia if runtime.has("cudaGetDeviceProperties_v2") => "cudaGetDeviceProperties_v2",
            Vendor::Nvidia => "cudaGetDeviceProperties",
        };
        // SAFETY: the fields' types are these functions' signatures, and the version is one integer.
        unsafe {
            let mut version = 0;
            (functions.runtime_version.call)(&mut version);
            Ok(Self {
                properties: runtime.function(properties)?,
                link_type: runtime.function(LINK_TYPE).ok(),
                error_string: runtime.function(vendor.pick("hipGetErrorString", "cudaGetErrorString"))?,
                optional: OptionalFunctions::resolve(vendor, libraries),
                copy_batch: BatchFunction::resolve(vendor, runtime, version),
                vendor,
                libraries,
                functions,
            })
        }
    }

    /// The functions that only some cases need, and that this version of the runtime lacks.
    pub fn absent(&self) -> Vec<&'static str> {
        let mut absent = self.optional.absent(self.vendor);
        absent.retain(|name| self.vendor == Vendor::Amd || !name.starts_with("hip"));
        absent.extend(self.copy_batch.is_err().then(|| BatchFunction::name(self.vendor)));
        absent.extend((self.vendor == Vendor::Amd && self.link_type.is_none()).then_some(LINK_TYPE));
        absent
    }

    #[inline]
    pub fn check(&self, call: &str, code: c_int) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(self.fault(call, code)) }
    }

    pub fn check_optional(&self, call: &str, code: c_int) -> Result<()> {
        self.check(call, code).map_err(|fault| match code {
            symbols::NOT_SUPPORTED => Fault::Unsupported(format!("this device does not support {call}")),
            _ => fault,
        })
    }

    #[cold]
    pub fn fault(&self, call: &str, code: c_int) -> Fault {
        self.clear_error();
        // SAFETY: the function takes any code, and returns a static string.
        let meaning = unsafe { loader::text((self.error_string)(code)) };
        Fault::Device(format!("{call} returned {code} ({meaning})"))
    }

    /// Forgets an error that has been dealt with, which RCCL would otherwise take for its own.
    pub fn clear_error(&self) {
        // SAFETY: it takes no argument.
        unsafe { (self.functions.clear_error.call)() };
    }

    pub fn device_count(&self) -> Result<usize> {
        let (mut count, entry) = (0, self.functions.device_count);
        // SAFETY: it writes one integer.
        match unsafe { (entry.call)(&mut count) } {
            symbols::NO_DEVICE => Ok(0),
            code => self.check(entry.name, code).map(|()| count as usize),
        }
    }

    pub fn runtime_version(&self) -> Result<c_int> {
        let mut version = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self, runtime_version(&mut version)) }?;
        Ok(version)
    }
}
