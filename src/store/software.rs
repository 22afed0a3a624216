//! This machine's copies of the software that measured its baselines, for replaying them.
//!
//! A recording can come from anywhere, so no path or setting is ever taken from one. Measuring
//! leaves a manifest in `measured/`, and saving a baseline copies what that names to `kept/<id>/`.
//! Files with the same hash are hard links to each other, and take room once.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{entries, write_file};
use crate::model::{Bytes, Environment, Machine, RecordingId, digest};

const MANIFEST: &str = "manifest.json";
/// Only this many manifests are kept, and older ones are removed. Their recordings can still be saved, but
/// not replayed.
const MOST_MANIFESTS: usize = 1000;

/// What measured a recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The version of the messages between the parent and its workers.
    pub protocol: u32,
    pub machine: Machine,
    pub environment: Environment,
    /// The original files, by their paths within the copy: [`Self::PROGRAM`], and the libraries and
    /// the settings' files in [`Self::LIBRARIES`].
    pub files: BTreeMap<PathBuf, Original>,
    /// The files that `LD_PRELOAD` named.
    pub preloaded: Vec<PathBuf>,
    /// A salted hash of each setting whose value might be a secret.
    pub withheld: BTreeMap<String, String>,
    /// Whether `environment` has the settings' files and the transports' variables. Format 2 had neither.
    #[serde(default)]
    pub has_all_settings: bool,
}

impl Manifest {
    pub const PROGRAM: &str = "hiplab";
    pub const LIBRARIES: &str = "lib";

    /// The path within a copy of the file that the setting `name` named.
    pub fn locate_setting_file(name: &str) -> PathBuf {
        Path::new(Self::LIBRARIES).join(format!("setting-{}", digest(name, 16)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Original {
    pub path: PathBuf,
    pub sha256: String,
}

pub struct KeptCopy {
    pub directory: PathBuf,
    pub manifest: Manifest,
}

pub struct SoftwareCache {
    pub directory: PathBuf,
    pub limit: Bytes,
    pub hash: fn(&Path) -> std::io::Result<String>,
}

fn read_manifest(path: &Path) -> Option<Manifest> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// The entries of `directory`, the least recently used first.
fn by_age(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = entries(directory)?;
    paths.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    Ok(paths)
}

impl SoftwareCache {
    /// Makes a subdirectory that only its owner can use, since it holds what will later be run.
    fn private(&self, name: &str) -> Result<PathBuf> {
        let directory = self.directory.join(name);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
        made.with_context(|| format!("cannot write {}", directory.display())).map(|()| directory)
    }

    /// Notes what has just measured the recording `id`. Nothing is copied yet.
    pub fn note(&self, id: &RecordingId, manifest: &Manifest) -> Result<()> {
        let directory = self.private("measured")?;
        write_file(&directory.join(id.to_string()), &serde_json::to_vec(manifest)?)?;
        by_age(&directory)?.iter().rev().skip(MOST_MANIFESTS).for_each(|old| drop(fs::remove_file(old)));
        Ok(())
    }

    /// Copies what measured `id`, and gives the room that all copies now take. Returns `None` if it was not
    /// measured here.
    pub fn keep(&self, id: &RecordingId) -> Result<Option<Bytes>> {
        let target = self.directory.join("kept").join(id.to_string());
        if self.kept(id).is_none() {
            let Some(manifest) = read_manifest(&self.directory.join("measured").join(id.to_string())) else {
                return Ok(None);
            };
            let size = |original: &Original| original.path.metadata().map_or(0, |file| file.len());
            let sizes: HashMap<_, _> =
                manifest.files.values().map(|original| (&original.sha256, size(original))).collect();
            let needed = Bytes(sizes.into_values().sum());
            ensure!(
                needed <= self.limit,
                "it takes {}, and HIPLAB_REPLAY_LIMIT is {}",
                needed.rounded(),
                self.limit.rounded()
            );

            let draft = tempfile::Builder::new().prefix(".partial-").tempdir_in(self.private("kept")?)?;
            self.copy(&manifest, draft.path())?;
            let _ = fs::remove_dir_all(&target);
            fs::rename(draft.path(), &target)?;
        }
        self.make_room(&target).map(Some)
    }

    fn copy(&self, manifest: &Manifest, directory: &Path) -> Result<()> {
        let mut known = HashMap::new();
        for other in entries(&self.directory.join("kept"))? {
            let files = read_manifest(&other.join(MANIFEST)).into_iter().flat_map(|manifest| manifest.files);
            known.extend(files.map(|(name, original)| (original.sha256, other.join(name))));
        }
        fs::create_dir(directory.join(Manifest::LIBRARIES))?;
        for (name, Original { path, sha256 }) in &manifest.files {
            let (copy, is_right) =
                (directory.join(name), |path: &Path| (self.hash)(path).is_ok_and(|hash| hash == *sha256));
            let is_linked = known
                .get(sha256)
                .is_some_and(|identical| is_right(identical) && fs::hard_link(identical, &copy).is_ok());
            // Never a link to the original, which an upgrade may overwrite.
            if !is_linked {
                fs::copy(path, &copy).with_context(|| format!("cannot copy {}", path.display()))?;
                if !is_right(&copy) {
                    bail!("{} has changed since it was measured", path.display());
                }
            }
            known.insert(sha256.clone(), copy);
        }
        write_file(&directory.join(MANIFEST), &serde_json::to_vec(manifest)?)
    }

    /// Removes the least recently used copies until the rest fit, but never `newest`.
    fn make_room(&self, newest: &Path) -> Result<Bytes> {
        let mut copies = by_age(&self.directory.join("kept"))?;
        copies.retain(|copy| copy != newest);
        let mut sizes = HashMap::new();
        let mut used = Bytes(0);
        for copy in [newest.to_owned()].into_iter().chain(copies.into_iter().rev()) {
            let files =
                entries(&copy.join(Manifest::LIBRARIES))?.into_iter().chain([copy.join(Manifest::PROGRAM)]);
            let mut with_it = sizes.clone();
            with_it
                .extend(files.filter_map(|path| path.metadata().ok()).map(|file| (file.ino(), file.len())));
            let total = Bytes(with_it.values().sum());
            if total <= self.limit || copy == newest {
                (sizes, used) = (with_it, total);
            } else {
                fs::remove_dir_all(&copy).with_context(|| format!("cannot remove {}", copy.display()))?;
            }
        }
        Ok(used)
    }

    /// The copy of what measured `id`. This marks the copy as recently used.
    pub fn kept(&self, id: &RecordingId) -> Option<KeptCopy> {
        let directory = self.directory.join("kept").join(id.to_string());
        let manifest = read_manifest(&directory.join(MANIFEST))?;
        let _ = File::open(&directory).and_then(|directory| directory.set_modified(SystemTime::now()));
        Some(KeptCopy { directory, manifest })
    }
}
