//! Compiling the embedded kernels with hipRTC or NVRTC, and caching the result on disk.

use std::ffi::{CString, c_char, c_int};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use super::loader::{Library, text_in};
use super::symbols::Raw;
use super::vendor::{Role, Vendor};
use crate::backend::{Fault, Result};
use crate::model::{self, digest};
use crate::system;

const SOURCE: &str = concat!(
    include_str!("../../../kernels/common.hip"),
    include_str!("../../../kernels/pattern.hip"),
    include_str!("../../../kernels/gate.hip"),
    include_str!("../../../kernels/copy.hip"),
    include_str!("../../../kernels/reduce.hip"),
);

/// A cached file is a checksum of this many hex digits, then the code.
const CHECKSUM_DIGITS: usize = 32;

type Strings = *const *const c_char;

/// The two functions through which a program gives out its log, or its code.
#[derive(Clone, Copy)]
struct Output {
    size: unsafe extern "C" fn(Raw, *mut usize) -> c_int,
    get: unsafe extern "C" fn(Raw, *mut u8) -> c_int,
}

pub struct Compiler {
    vendor: Vendor,
    pub library: model::Library,
    create: unsafe extern "C" fn(*mut Raw, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Raw, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Raw) -> c_int,
    log: Output,
    code: Output,
}

impl Compiler {
    pub fn load(vendor: Vendor, lib_dir: Option<&Path>) -> Result<Self> {
        let library = Library::find(vendor, Role::Compiler, lib_dir)?;
        let name = |function: &str| format!("{}{function}", vendor.pick("hiprtc", "nvrtc"));
        // SAFETY: the two libraries share these signatures, and the version is two integers.
        unsafe {
            let output = |what: &str| -> Result<Output> {
                let (size, get) = (name(&format!("Get{what}Size")), name(&format!("Get{what}")));
                Ok(Output { size: library.function(&size)?, get: library.function(&get)? })
            };
            let version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int =
                library.function(&name("Version"))?;
            let (mut major, mut minor) = (0, 0);
            version(&mut major, &mut minor);
            Ok(Self {
                vendor,
                library: library.describe(version as *const _, format!("{major}.{minor}")),
                create: library.function(&name("CreateProgram"))?,
                compile: library.function(&name("CompileProgram"))?,
                destroy: library.function(&name("DestroyProgram"))?,
                log: output("ProgramLog")?,
                code: output(vendor.pick("Code", "CUBIN"))?,
            })
        }
    }

    /// The kernels' code for `architecture`. A cache that cannot be used only costs time.
    pub fn cached(&self, architecture: &str) -> Result<Vec<u8>> {
        let path = self.cache_file(architecture);
        if let Some(mut stored) = path.as_ref().and_then(|path| std::fs::read(path).ok()) {
            let code = stored.split_off(CHECKSUM_DIGITS.min(stored.len()));
            if stored == digest(&code, CHECKSUM_DIGITS).as_bytes() {
                return Ok(code);
            }
        }
        let code = self.compile(architecture)?;
        if let Some(path) = path {
            let _ = store(&path, &code);
        }
        Ok(code)
    }

    fn cache_file(&self, architecture: &str) -> Option<PathBuf> {
        let file = std::fs::metadata(&self.library.path).ok()?;
        let compiler = (&self.library, file.len(), file.modified().ok()?);
        let key = digest(format!("{compiler:?} {:?} {SOURCE}", self.options(architecture)), 32);
        Some(system::cache_directory()?.join("kernels").join(key))
    }

    fn options(&self, architecture: &str) -> [String; 3] {
        let (target, last) =
            self.vendor.pick(("--offload-arch", "-O3"), ("--gpu-architecture", "-DHIPLAB_NVIDIA"));
        [format!("{target}={architecture}"), "-std=c++17".into(), last.into()]
    }

    /// hipRTC crashes on an architecture that it does not know, so only workers call this.
    pub fn compile(&self, architecture: &str) -> Result<Vec<u8>> {
        let failed = |why: &str| {
            Fault::Device(format!(
                "{} cannot compile our kernels for {architecture}: {why}",
                self.library.name
            ))
        };
        let c_string = |text: &str| CString::new(text).map_err(|error| failed(&error.to_string()));
        let source = c_string(SOURCE)?;
        let options =
            self.options(architecture).iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the program, which is destroyed once, after its last use.
        unsafe {
            let code =
                (self.create)(&mut program, source.as_ptr(), c"hiplab.hip".as_ptr(), 0, null(), null());
            if code != 0 {
                return Err(failed(&format!("creating the program returned {code}")));
            }
            let result = match (self.compile)(program, pointers.len() as c_int, pointers.as_ptr()) {
                0 => self.code.read(program).ok_or_else(|| failed("it gave no code")),
                code => Err(failed(&format!(
                    "error {code}\n{}",
                    text_in(&self.log.read(program).unwrap_or_default())
                ))),
            };
            (self.destroy)(&mut program);
            result
        }
    }
}

impl Output {
    /// # Safety
    /// `program` is alive.
    unsafe fn read(self, program: Raw) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the buffer has the size that the library asked for, and a byte for a terminator.
        unsafe {
            ((self.size)(program, &mut size) == 0 && size > 0).then_some(())?;
            let mut buffer = vec![0; size + 1];
            ((self.get)(program, buffer.as_mut_ptr()) == 0).then_some(buffer)
        }
    }
}

fn store(path: &Path, code: &[u8]) -> std::io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(digest(code, CHECKSUM_DIGITS).as_bytes())?;
    file.write_all(code)?;
    file.persist(path)?;
    Ok(())
}
