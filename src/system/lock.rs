//! One measuring job on a GPU at a time. The kernel releases a lock when its holder dies, so none
//! goes stale. A process keeps its locks until it ends, and its workers measure under them.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::interrupted;
use crate::model::{Gpu, digest};

static HELD: Mutex<BTreeMap<String, File>> = Mutex::new(BTreeMap::new());

/// The directory of the lock files. It is not under TMPDIR, which schedulers set for each job, since the jobs
/// of all users must share it.
fn directory() -> PathBuf {
    let given = std::env::var_os("HIPLAB_LOCK_DIR").filter(|path| !path.is_empty());
    given.map_or("/tmp/hiplab-locks".into(), PathBuf::from)
}

/// Opens a GPU's lock file. Locking needs only a readable file, so one that another user made will do.
/// Nothing is written.
fn open(gpu: &Gpu) -> io::Result<File> {
    let directory = directory();
    if !directory.is_dir() {
        fs::create_dir_all(&directory)?;
        let _ = fs::set_permissions(&directory, Permissions::from_mode(0o1777));
    }
    let path = directory.join(format!("gpu-{}", digest(&gpu.uuid, 16)));
    if let Ok(new) = File::create_new(&path) {
        new.set_permissions(Permissions::from_mode(0o644))?;
    }
    OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// Waits until no other hiplab job has any of `gpus`, or until an interrupt or `is_cancelled`. `note` is
/// called if there is a wait. All jobs lock in the order of the UUIDs, so no two wait for each other.
pub fn lock_gpus(gpus: &[Gpu], note: &mut dyn FnMut(&str), is_cancelled: &dyn Fn() -> bool) {
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    for gpu in gpus.iter().map(|gpu| (&gpu.uuid, gpu)).collect::<BTreeMap<_, _>>().into_values() {
        if held.contains_key(&gpu.uuid) {
            continue;
        }
        match open(gpu).and_then(|file| wait_for(&file, gpu, note, is_cancelled).map(|()| file)) {
            Ok(file) => drop(held.insert(gpu.uuid.clone(), file)),
            Err(error) => {
                return note(&format!(
                    "warning: another job could measure at the same time, since no lock can be had in {}: \
                     {error}. Set HIPLAB_LOCK_DIR to a local directory that all jobs share",
                    directory().display()
                ));
            }
        }
    }
}

fn wait_for(
    file: &File,
    gpu: &Gpu,
    note: &mut dyn FnMut(&str),
    is_cancelled: &dyn Fn() -> bool,
) -> io::Result<()> {
    let mut has_warned = false;
    while !interrupted() && !is_cancelled() {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if has_warned => std::thread::sleep(Duration::from_millis(100)),
            Err(TryLockError::WouldBlock) => {
                has_warned = true;
                note(&format!(
                    "waiting for another hiplab job, which is measuring on the GPU at {}",
                    gpu.pci_address
                ));
            }
        }
    }
    Ok(())
}
