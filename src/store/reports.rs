//! The directory of generated output: new recordings, which of them is the latest, and the HTML report.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::format::{file_name, is_in_the_future, json_files, time_in_name};
use super::{atomic, read_recording, write_file, write_recording};
use crate::model::Recording;

pub struct Reports(pub PathBuf);

/// The last recording that was written to a place of the user's choice.
#[derive(Serialize, Deserialize)]
struct Elsewhere {
    path: PathBuf,
    time: Timestamp,
}

/// A recording that may be the latest.
struct Candidate {
    path: PathBuf,
    /// When it was added, as the file system has it.
    added: Option<Timestamp>,
    /// The recording's own date.
    made: Option<Timestamp>,
}

fn modified(path: &Path) -> Option<Timestamp> {
    path.metadata().and_then(|file| file.modified()).ok()?.try_into().ok()
}

impl Reports {
    pub fn index(&self) -> PathBuf {
        self.0.join("index.html")
    }

    pub fn recordings(&self) -> PathBuf {
        self.0.join("recordings")
    }

    fn pointer(&self) -> PathBuf {
        self.0.join(".latest")
    }

    pub fn add(&self, recording: &Recording) -> Result<PathBuf> {
        let path = self.recordings().join(file_name(recording));
        atomic::remove_abandoned(&self.recordings());
        write_recording(&path, recording).map(|()| path)
    }

    /// Keeps a recording whose file is about to be overwritten, where it is not taken for the latest.
    pub fn add_replaced(&self, recording: &Recording) -> Result<PathBuf> {
        let path = self.0.join("replaced").join(file_name(recording));
        write_recording(&path, recording).map(|()| path)
    }

    /// Makes `recording`, which was written to `path`, the latest.
    pub fn point_to(&self, path: &Path, recording: &Recording) -> Result<()> {
        if path.starts_with(self.recordings()) {
            return Ok(());
        }
        let elsewhere = Elsewhere { path: std::path::absolute(path)?, time: recording.time };
        write_file(&self.pointer(), &serde_json::to_vec(&elsewhere)?)
    }

    fn elsewhere(&self) -> Option<Candidate> {
        let Elsewhere { path, time } = serde_json::from_slice(&fs::read(self.pointer()).ok()?).ok()?;
        let nearby = std::env::current_dir().ok().and_then(|here| Some(path.strip_prefix(here).ok()?.into()));
        Some(Candidate { path: nearby.unwrap_or(path), added: modified(&self.pointer()), made: Some(time) })
    }

    /// The recordings, from the one that was added last. An import can carry any date, so the files' times decide,
    /// unless one of them lies in the future and shows that they cannot be trusted.
    fn list_newest_first(&self) -> Result<Vec<PathBuf>> {
        let own = json_files(&self.recordings())?.into_iter();
        let own = own.map(|path| Candidate { added: modified(&path), made: time_in_name(&path), path });
        let mut candidates: Vec<_> = own.chain(self.elsewhere()).collect();
        let now = Some(Timestamp::now());
        let trusts_file_times = candidates.iter().all(|candidate| candidate.added <= now);
        candidates.sort_by_key(|Candidate { added, made, .. }| {
            let made = made.filter(|&time| !trusts_file_times && !is_in_the_future(time));
            made.or(added.filter(|_| *added <= now))
        });
        Ok(candidates.into_iter().rev().map(|candidate| candidate.path).collect())
    }

    /// The recording that was added last.
    pub fn latest(&self) -> Result<PathBuf> {
        let path = self.list_newest_first()?.into_iter().next().with_context(|| {
            format!(
                "there is no recording in {} yet; make one with `cargo bench` or `hiplab run`, or name a file",
                self.recordings().display()
            )
        })?;
        ensure!(
            path.is_file() && !atomic::is_special(&path),
            "the latest recording went to {}, and is no longer there; measure again, or name a file",
            path.display()
        );
        Ok(path)
    }

    /// The latest recording that is not a side of an `ab`, and its path.
    pub fn read_latest_measurement(&self) -> Result<(PathBuf, Recording)> {
        let latest = self.latest()?;
        for path in self.list_newest_first()? {
            let recording = read_recording(&path)?;
            if !recording.is_experiment() {
                return Ok((path, recording));
            }
            // Only one recording outside this directory is known, so this one may have displaced the right one.
            if !path.starts_with(self.recordings()) {
                break;
            }
        }
        bail!(
            "the latest recording, {}, is a side of an `ab`; name the recording to save, or make one with `hiplab run`",
            latest.display()
        )
    }
}
