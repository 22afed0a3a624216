//! Baselines: named, append-only series of recordings, in `<name>/<hardware>/<time>-<id>.json`.
//! There is no index to lock or corrupt: each save adds one file under a name of its own.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail};

use super::collection::note_on_others;
use super::format::{entries, file_name, is_json_file, time_in_name};
use super::{Collection, Member, atomic, means_damage, read_recording, write_recording};
use crate::model::{Hardware, Recording, near_miss};

/// This many of the newest files are read at first, where the newest recordings may be enough.
const RECENT: usize = 4;

/// A name that is safe as one directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaselineName(String);

impl FromStr for BaselineName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let allowed = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c));
        if allowed
            && text.len() <= 100
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !text.ends_with(".json")
        {
            return Ok(Self(text.to_owned()));
        }
        Err(format!(
            "`{text}` cannot name a baseline; use letters, digits, `.`, `_`, `+` and `-`, like main or rocm-7.0"
        ))
    }
}

impl fmt::Display for BaselineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The directory of one baseline on one kind of hardware.
pub struct Stored {
    pub hardware_key: String,
    entries: Vec<PathBuf>,
}

impl Stored {
    /// The files that are meant as recordings, whether or not they can be read.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.iter().filter(|path| is_json_file(path))
    }

    pub fn read<T: Send>(&self, reduce: impl Fn(Recording) -> T + Sync) -> Collection<T> {
        Collection::read(&self.entries, reduce)
    }

    /// Like [`Self::read`], but it leaves the older files unread if a recent recording `is_enough`.
    pub fn read_back_to<T: Send>(
        &self,
        reduce: impl Fn(Recording) -> T + Sync,
        is_enough: impl Fn(&T) -> bool,
    ) -> Collection<T> {
        let dated: Vec<_> = self.files().filter_map(|path| time_in_name(path)).collect();
        let since = dated.iter().rev().nth(RECENT - 1).copied();
        let is_recent = |path: &&PathBuf| time_in_name(path).is_none_or(|time| Some(time) >= since);
        let files: Vec<_> = self.entries.iter().filter(is_recent).cloned().collect();
        let recent = Collection::read(&files, &reduce);
        let ends_it = |member: &Member<T>| member.plausible_time() >= since && is_enough(&member.content);
        if since.is_none() || recent.members.iter().any(ends_it) { recent } else { self.read(reduce) }
    }
}

/// Where a recording was saved.
pub struct Saved {
    pub path: PathBuf,
    /// Whether the recording replaced a damaged file of the same name.
    pub replaced_damaged: bool,
}

pub struct Store(pub PathBuf);

fn last_part(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Store {
    /// The baselines that hold a recording.
    pub fn names(&self) -> Result<Vec<BaselineName>> {
        let mut names = Vec::new();
        for name in entries(&self.0)?
            .iter()
            .filter(|path| path.is_dir())
            .filter_map(|path| last_part(path).parse().ok())
        {
            if !self.contents(&name)?.is_empty() {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// The directory of a baseline on each kind of hardware. There are none if there is no such baseline.
    pub fn contents(&self, name: &BaselineName) -> Result<Vec<Stored>> {
        let directories = entries(&self.0.join(&name.0))?.into_iter().filter(|path| path.is_dir());
        let stored = directories.map(|directory| {
            Ok(Stored { hardware_key: last_part(&directory), entries: entries(&directory)? })
        });
        let mut stored = stored.collect::<Result<Vec<_>>>()?;
        stored.retain(|stored| stored.files().next().is_some());
        Ok(stored)
    }

    pub fn on_hardware(&self, name: &BaselineName, hardware: &Hardware) -> Result<Option<Stored>> {
        Ok(self.contents(name)?.into_iter().find(|stored| stored.hardware_key == hardware.key()))
    }

    /// All of a baseline's recordings, on any hardware.
    pub fn read<T: Send>(
        &self,
        name: &BaselineName,
        reduce: impl Fn(Recording) -> T + Sync,
    ) -> Result<Collection<T>> {
        Ok(self.contents(name)?.iter().map(|stored| stored.read(&reduce)).collect())
    }

    /// The newest files on each kind of hardware, among which is the newest recording of all.
    pub fn read_recent(&self, name: &BaselineName) -> Result<Collection<()>> {
        Ok(self.contents(name)?.iter().map(|stored| stored.read_back_to(drop, |()| true)).collect())
    }

    /// Names the files of a baseline that lie outside any hardware's directory, where nothing reads them.
    pub fn note_on_loose_files(&self, name: &BaselineName) -> Result<Option<String>> {
        let mut files = entries(&self.0.join(&name.0))?;
        files.retain(|path| !path.is_dir());
        Ok(note_on_others(&files))
    }

    /// Whether a path within a store has the form `<name>/<hardware>/<file>.json`.
    pub fn is_place_of_a_recording(path: &str) -> bool {
        let [name, hardware, file] = path.split('/').collect::<Vec<_>>()[..] else { return false };
        let ends_in_a_hash =
            |(_, hash): (&str, &str)| hash.len() == 8 && hash.bytes().all(|b| b.is_ascii_hexdigit());
        name.parse::<BaselineName>().is_ok()
            && hardware.rsplit_once('-').is_some_and(ends_in_a_hash)
            && file.ends_with(".json")
            && ![hardware, file].iter().any(|part| part.starts_with('.'))
    }

    fn directories(&self) -> Result<Vec<Stored>> {
        let all = self.names()?.iter().map(|name| self.contents(name)).collect::<Result<Vec<_>>>()?;
        Ok(all.into_iter().flatten().collect())
    }

    /// The files of all baselines that are meant as recordings.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.directories()?.iter().flat_map(Stored::files).cloned().collect())
    }

    /// The files of all baselines that no release could read, each with an error that names it.
    pub fn damaged_files(&self) -> Result<BTreeMap<PathBuf, anyhow::Error>> {
        let mut damaged = BTreeMap::new();
        for stored in self.directories()? {
            let Collection { unreadable, others, .. } = stored.read(drop);
            let errors = unreadable.into_iter().map(|file| (file.path, file.error));
            let foreign = others.into_iter().filter(|path| is_json_file(path));
            let foreign = foreign.filter_map(|path| read_recording(&path).err().map(|error| (path, error)));
            damaged.extend(errors.chain(foreign).filter(|(_, error)| means_damage(error)));
        }
        Ok(damaged)
    }

    /// A "did you mean" sentence, if a baseline has nearly this name.
    pub fn near_miss(&self, name: &BaselineName) -> String {
        near_miss(&name.0, self.names().unwrap_or_default().iter().map(|name| name.0.as_str()))
    }

    /// What to say when there is no baseline of this name.
    pub fn no_such(&self, name: &BaselineName) -> String {
        let guess = self.near_miss(name);
        format!(
            "there is no baseline `{name}` in {}.{guess} To start it, run `cargo xtask baseline save {name}` \
             (installed: `hiplab baseline save {name}`) after a measurement",
            self.0.display()
        )
    }

    /// Like [`Self::contents`], but an absent baseline is an error.
    pub fn existing(&self, name: &BaselineName) -> Result<Vec<Stored>> {
        let contents = self.contents(name)?;
        if contents.is_empty() {
            bail!(self.no_such(name));
        }
        Ok(contents)
    }

    /// Adds `recording`. Saving the same one again changes nothing, unless its file is damaged.
    pub fn save(&self, name: &BaselineName, recording: &Recording) -> Result<Saved> {
        let directory = self.0.join(&name.0).join(recording.hardware.key());
        let path = directory.join(file_name(recording));
        let replaced_damaged = match path.is_file().then(|| read_recording(&path)) {
            None if path.exists() => bail!("{} is in the way, and is no file; remove it", path.display()),
            None => false,
            Some(Ok(known)) if known == *recording => return Ok(Saved { path, replaced_damaged: false }),
            Some(Err(error)) if means_damage(&error) => true,
            Some(_) => bail!(
                "{} holds a different recording with the same id and time, and a baseline is never overwritten",
                path.display()
            ),
        };
        atomic::remove_abandoned(&directory);
        write_recording(&path, recording).map(|()| Saved { path, replaced_damaged })
    }

    pub fn remove(&self, file: &Path) -> Result<()> {
        std::fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))
    }
}
