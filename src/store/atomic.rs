//! Writing files so that a reader sees all of one or none of it, whenever the writer dies.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

/// Unfinished files start with this, and no reader looks at them.
const PARTIAL: &str = ".partial-";
/// No write takes this long, so an unfinished file of this age was abandoned.
const ABANDONED: Duration = Duration::from_secs(3600);

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether `path` is a pipe or a device, such as /dev/stdout, which can only be written in place.
pub fn is_special(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
        || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

fn begin(path: &Path) -> Result<NamedTempFile> {
    if path.is_dir() {
        bail!("it is a directory");
    }
    fs::create_dir_all(directory_of(path))?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(PARTIAL).permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(directory_of(path)).map_err(|error| std::io::Error::from(error.kind()).into())
}

/// Fails now if [`write_file`] would, so that no measurement is made only to be lost.
pub fn expect_writable(path: &Path) -> Result<()> {
    if !is_special(path) {
        begin(path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Creates or replaces `path`, and the directories above it.
pub fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        if is_special(path) {
            return Ok(fs::write(path, content)?);
        }
        let mut file = begin(path)?;
        file.as_file_mut().write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|failed| failed.error)?;
        // Some file systems cannot sync a directory; the file is whole either way.
        let _ = File::open(directory_of(path)).and_then(|directory| directory.sync_all());
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Removes what killed writers left in `directory`.
pub fn remove_abandoned(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(PARTIAL)
            && age().is_some_and(|age| age > ABANDONED)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
