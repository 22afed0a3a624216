//! Building the layer over the libraries that a recording names.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The sources are embedded, so that a machine with a GPU needs only the binaries and a compiler.
const SOURCES: [(&str, &str); 3] = [
    ("rules.hpp", include_str!("rules.hpp")),
    ("effects.hpp", include_str!("effects.hpp")),
    ("layer.cpp", include_str!("layer.cpp")),
];

/// Fills the empty `directory` with what `--lib-dir` needs.
pub fn build(recording: &Value, directory: &Path) -> Result<()> {
    let compile = |arguments: &[&OsStr]| {
        let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or_else(|| "c++".into()));
        compiler
            .current_dir(directory)
            .args(["-std=c++20", "-O2", "-shared", "-fPIC", "-pthread"])
            .args(arguments);
        let built = compiler.output().context("the layer needs a C++20 compiler")?;
        ensure!(
            built.status.success(),
            "the layer does not compile: {}",
            String::from_utf8_lossy(&built.stderr)
        );
        Ok(())
    };
    SOURCES.iter().try_for_each(|(name, text)| fs::write(directory.join(name), text))?;
    let mut arguments =
        ["layer.cpp", "-o", "layer.so", "-Wl,--no-as-needed", "-ldl"].map(String::from).to_vec();
    arguments.extend((recording["hardware"]["backend"] == "nvidia").then(|| "-DHIPLAB_NVIDIA".into()));

    let libraries = recording["environment"]["libraries"].as_array().filter(|all| !all.is_empty());
    for library in libraries.context("the faults need a GPU runtime, and the host backend has none")? {
        let (name, path) =
            library["name"].as_str().zip(library["path"].as_str()).context("a library has no path")?;
        let link = directory.join(format!("{name}.so"));
        if name.ends_with("rtc") {
            symlink(path, link)?;
            continue;
        }
        // A library's own name could lead the loader back to the layer. So the layer is linked to an empty
        // library whose name is the real one's path.
        let stub = format!("stub-{name}.so");
        compile(
            &["-x", "c++", "/dev/null", "-Xlinker", "-soname", "-Xlinker", path, "-o", &stub].map(OsStr::new),
        )?;
        arguments.push(stub);
        symlink("layer.so", link)?;
    }
    compile(&arguments.iter().map(OsStr::new).collect::<Vec<_>>())
}
