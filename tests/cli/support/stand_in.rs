//! Building tests/stand_in, once for each state of its sources.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::repository;

/// Runs the C++ compiler in tests/stand_in.
pub fn compile(arguments: &[&str], output: &Path) {
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or_else(|| "c++".into()));
    compiler.current_dir(repository("tests/stand_in")).args([
        "-std=c++20",
        "-O1",
        "-fwrapv",
        "-fno-strict-aliasing",
    ]);
    let built =
        compiler.args(arguments).arg("-o").arg(output).output().expect("the tests need a C++20 compiler");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
}

/// The variables that make the stand-in the node of tests/stand_in/node.cpp that has this name.
pub fn imitating(name: &str) -> String {
    format!("STANDIN_MACHINE={name} HIPLAB_SYSFS=$STANDIN/.sysfs/{name}")
}

/// Returns a directory that `build` has filled, for the present state of the files in `source_directories`. It is
/// kept from one run of the tests to the next.
pub fn build_cached(name: &str, source_directories: &[&str], build: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    for directory in source_directories {
        let pattern = format!("{}/*", glob::Pattern::escape(repository(directory).to_str().unwrap()));
        glob::glob(&pattern).unwrap().for_each(|file| fs::read(file.unwrap()).unwrap().hash(&mut hasher));
    }
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{:x}", hasher.finish()));
    if !directory.exists() {
        let draft = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        build(draft.path());
        // Another test process may have got there first.
        fs::rename(draft.path(), &directory).ok();
    }
    directory
}

/// A directory with the three libraries of ROCm, which are all one file, and each node's tree in `.sysfs`.
pub fn stand_in() -> &'static Path {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    DIRECTORY.get_or_init(|| {
        build_cached("stand-in", &["tests/stand_in", "kernels"], |draft| {
            compile(
                &[
                    "-shared",
                    "-fPIC",
                    "node.cpp",
                    "machine.cpp",
                    "links.cpp",
                    "hip.cpp",
                    "kernels.cpp",
                    "rccl.cpp",
                ],
                &draft.join("libamdhip64.so.7"),
            );
            for name in ["libhiprtc.so.7", "librccl.so.1"] {
                std::os::unix::fs::symlink("libamdhip64.so.7", draft.join(name)).unwrap();
            }
            let write_sysfs = draft.join(".write-sysfs");
            compile(&["node.cpp", "sysfs.cpp"], &write_sysfs);
            assert!(Command::new(write_sysfs).arg(draft.join(".sysfs")).status().unwrap().success());
        })
    })
}
