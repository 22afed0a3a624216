//! Which libraries a command has loaded, from the log of glibc's dynamic loader.
//!
//! A program that was linked with `DT_RPATH` ignores `LD_LIBRARY_PATH`. Both sides would then run the same
//! library, and the comparison would pass whatever the libraries under test do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::{store, system};

/// The loader prints this before the path of each library that it initializes, also one from `dlopen`.
const MARKER: &str = "calling init: ";

/// What a command must be seen to load.
pub enum ExpectedLibraries {
    /// Those of the side's own directory.
    In(PathBuf),
    /// Not those of the other side's directory.
    NotIn(PathBuf),
}

/// A directory with a log for each process of a command.
pub struct LoaderLog(PathBuf);

impl LoaderLog {
    pub fn new(scratch: &Path) -> Result<Self> {
        let directory = scratch.join("loader");
        std::fs::create_dir(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
        Ok(Self(directory))
    }

    pub fn enable(&self, command: &mut Command) {
        command.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", self.0.join("process"));
    }

    fn read_loaded_paths(&self) -> Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        for file in store::entries(&self.0)? {
            let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let text = String::from_utf8_lossy(&bytes);
            paths.extend(text.lines().filter_map(|line| Some(PathBuf::from(line.split_once(MARKER)?.1))));
        }
        Ok(paths)
    }

    pub fn verify(&self, expected: &ExpectedLibraries) -> Result<()> {
        match expected {
            ExpectedLibraries::In(directory) => self.verify_loaded(directory),
            ExpectedLibraries::NotIn(directory) => self.verify_not_loaded(directory),
        }
    }

    /// Fails if the command, which is to use the installed libraries, loaded one of the canonical `directory`.
    fn verify_not_loaded(&self, directory: &Path) -> Result<()> {
        let is_from_directory =
            |path: &PathBuf| path.canonicalize().is_ok_and(|path| path.parent() == Some(directory));
        ensure!(
            !self.read_loaded_paths()?.iter().any(is_from_directory),
            "it loaded the other side's libraries in {}, so both sides would measure the same code. Give this side \
             a library directory too",
            directory.display()
        );
        Ok(())
    }

    /// Fails unless the command loaded a library of `directory`, and had no other build in place of any.
    fn verify_loaded(&self, directory: &Path) -> Result<()> {
        let loaded = self.read_loaded_paths()?;
        // Each loaded library whose file name is in the directory too, and whether it has that file's content.
        let compare = |path: &'_ PathBuf| {
            let expected = system::file_hash(directory.join(path.file_name()?)).ok()?;
            Some((path.clone(), system::file_hash(path).is_ok_and(|actual| actual == expected)))
        };
        let (own, others): (Vec<_>, Vec<_>) =
            loaded.iter().filter_map(compare).partition(|(_, is_own)| *is_own);
        let is_replaced = |path: &Path| own.iter().all(|(own, _)| own.file_name() != path.file_name());
        if let Some((path, _)) = others.iter().find(|(path, _)| is_replaced(path)) {
            bail!(
                "it loaded {} instead of the library in {}. Either the command overrides LD_LIBRARY_PATH, or the \
                 program was linked with DT_RPATH, which -Wl,--enable-new-dtags avoids",
                path.display(),
                directory.display()
            );
        }
        ensure!(
            !own.is_empty(),
            "it loaded no library of {} on this machine, so it does not measure them. For a command that runs \
             elsewhere, select the libraries in the command itself",
            directory.display()
        );
        Ok(())
    }
}
