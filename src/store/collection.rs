//! Many recordings at once, as a directory or a baseline holds them: which of them count, in what
//! order, and why each of the other files does not.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use regex::Regex;
use serde::de::IgnoredAny;

use super::format::{Refusal, is_in_the_future, is_json_file, is_recording, parse_recording, time_in_name};
use super::read_text;
use crate::model::{Machine, Recording, count};

/// A note lists this many files.
const MOST_NAMED: usize = 20;

/// What is kept of a recording, and where it came from.
pub struct Member<T> {
    pub path: PathBuf,
    pub time: Timestamp,
    pub machine: Machine,
    /// The most runs that any of its cases has.
    runs: usize,
    pub content: T,
    /// The hash of the file's text, if the recording is a file of its own.
    hash: Option<u64>,
}

/// A file that is meant as a recording or as a log, and cannot be read.
pub struct Unreadable {
    pub path: PathBuf,
    /// Why the file cannot be read. The error names the file.
    pub error: anyhow::Error,
    /// The time and the machine's id come from the file's name or from what is left of its text.
    pub time: Option<Timestamp>,
    machine_id: Option<String>,
    /// The host that its path names.
    pub host: Option<String>,
}

pub struct Collection<T> {
    /// The recordings, oldest first by their own dates, whatever their names. A date in the future counts as
    /// the oldest.
    pub members: Vec<Member<T>>,
    pub unreadable: Vec<Unreadable>,
    /// Logs, directories, pipes and whatever else lies among them.
    pub(super) others: Vec<PathBuf>,
    /// Notes about copies, wrong dates and the like.
    pub remarks: Vec<String>,
}

enum Entry<T> {
    Member(Member<T>),
    Unreadable(Unreadable),
    Other(PathBuf),
}

impl<T: Send> Collection<T> {
    /// Reads the recordings among `paths`, and keeps of each only what `reduce` makes of it.
    pub fn read(paths: &[PathBuf], reduce: impl Fn(Recording) -> T + Sync) -> Self {
        Self::of(in_parallel(paths, |path| entry(path, &reduce)))
    }
}

impl<T> Collection<T> {
    fn of(entries: Vec<Entry<T>>) -> Self {
        let mut all = Self::default();
        for entry in entries {
            match entry {
                Entry::Member(member) => all.members.push(member),
                Entry::Unreadable(file) => all.unreadable.push(file),
                Entry::Other(path) => all.others.push(path),
            }
        }
        // Of two copies, the one under the name that hiplab gave it is the original.
        all.members
            .sort_by_cached_key(|member| (member.plausible_time(), time_in_name(&member.path).is_none()));
        all.leave_out_copies();
        all.leave_out_the_future();
        all
    }

    fn leave_out_copies(&mut self) {
        let mut originals = HashMap::<_, PathBuf>::new();
        for member in std::mem::take(&mut self.members) {
            if let Some(original) = member.hash.and_then(|hash| originals.get(&hash)) {
                let (copy, original) = (member.path.display(), original.display());
                self.remarks.push(format!("left out {copy}: it is a copy of {original}"));
            } else {
                originals.extend(member.hash.map(|hash| (hash, member.path.clone())));
                self.members.push(member);
            }
        }
    }

    /// Leaves out a recording that is dated in the future, if its machine has others. It would hide every
    /// later one of its machine until that date.
    fn leave_out_the_future(&mut self) {
        let dated = self.members.iter().filter(|member| member.plausible_time().is_some());
        let machines: HashSet<_> = dated.map(|member| member.machine.id.clone()).collect();
        self.members.retain(|member| {
            if member.plausible_time().is_some() {
                return true;
            }
            let (path, day) = (member.path.display(), member.time.strftime("%F"));
            let has_others = machines.contains(&member.machine.id);
            self.remarks.push(if has_others {
                format!("left out {path}: it is dated {day}, in the future")
            } else {
                format!("{path} is dated {day}, in the future, and counts only until its machine has another")
            });
            !has_others
        });
    }

    /// An unreadable file that would have been the newest recording of `machine`, or of all. With
    /// it left out, an older one would decide in its place.
    pub fn lost_newest(&self, machine: Option<&Machine>) -> Option<&Unreadable> {
        self.unreadable.iter().find(|file| {
            let own = file.machine_id.as_ref().zip(machine);
            let mut others =
                self.members.iter().filter(|member| own.is_none_or(|(id, _)| member.machine.id == *id));
            file.time.is_some_and(|time| !is_in_the_future(time))
                && own.is_none_or(|(id, machine)| *id == machine.id)
                && others.all(|member| member.plausible_time() < file.time)
        })
    }

    /// Whether the collection has nothing but single runs of one machine. Those are read like logs, as the
    /// runs of one recording.
    pub fn are_single_runs(&self) -> bool {
        self.members.iter().all(|member| member.runs <= 1 && member.machine == self.members[0].machine)
    }

    /// Sentences that name every file that does not count.
    pub fn notes(&self) -> Vec<String> {
        let unreadable = self.unreadable.iter().map(|file| format!("left out {:#}", file.error));
        unreadable.chain(self.remarks.iter().cloned()).chain(note_on_others(&self.others)).collect()
    }

    pub fn into_contents(self) -> Vec<T> {
        self.members.into_iter().map(|member| member.content).collect()
    }
}

impl<T> Default for Collection<T> {
    fn default() -> Self {
        Self { members: Vec::new(), unreadable: Vec::new(), others: Vec::new(), remarks: Vec::new() }
    }
}

impl<T> FromIterator<Self> for Collection<T> {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.members.extend(part.members);
            all.unreadable.extend(part.unreadable);
            all.others.extend(part.others);
            all.remarks.extend(part.remarks);
        }
        all.members.sort_by_cached_key(Member::plausible_time);
        all
    }
}

impl Unreadable {
    /// `error` names the file.
    pub fn new(path: PathBuf, error: anyhow::Error) -> Self {
        Self { time: time_in_name(&path), path, error, machine_id: None, host: None }
    }
}

impl<T> Member<T> {
    pub fn new(path: PathBuf, recording: Recording, reduce: impl Fn(Recording) -> T) -> Self {
        let (time, machine, runs) = (recording.time, recording.machine.clone(), recording.most_runs());
        Self { path, time, machine, runs, content: reduce(recording), hash: None }
    }

    /// The recording's time, unless that lies in the future.
    pub fn plausible_time(&self) -> Option<Timestamp> {
        Some(self.time).filter(|&time| !is_in_the_future(time))
    }
}

/// Names `others`, which lie among the recordings but are not recordings.
pub(super) fn note_on_others(others: &[PathBuf]) -> Option<String> {
    let mut names: Vec<_> = others.iter().take(MOST_NAMED).map(|path| path.display().to_string()).collect();
    names.extend((others.len() > MOST_NAMED).then(|| format!("and {} more", others.len() - MOST_NAMED)));
    (!others.is_empty()).then(|| {
        format!(
            "left out {} beside the recordings: {}. To judge a log, name it by itself, or make a recording \
             of it with `hiplab import`",
            count(others.len(), "other file"),
            names.join(", ")
        )
    })
}

fn member<T>(path: &Path, text: &str, reduce: impl Fn(Recording) -> T) -> Result<Member<T>> {
    let recording = parse_recording(text).with_context(|| path.display().to_string())?;
    let hash = Some(xxhash_rust::xxh3::xxh3_64(text.as_bytes()));
    Ok(Member { hash, ..Member::new(path.to_owned(), recording, reduce) })
}

/// Only regular files are opened, since a pipe that nobody writes to would never end.
fn entry<T>(path: &Path, reduce: impl Fn(Recording) -> T) -> Entry<T> {
    if !is_json_file(path) {
        return Entry::Other(path.to_owned());
    }
    let text = match read_text(path) {
        Ok(text) => text,
        Err(error) => return Entry::Unreadable(unreadable(path, "", error)),
    };
    let is_whole_json =
        || serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>().all(|value| value.is_ok());
    match member(path, &text, reduce) {
        Ok(member) => Entry::Member(member),
        Err(error) if error.downcast_ref() == Some(&Refusal::Comparison) => Entry::Other(path.to_owned()),
        Err(_) if !is_recording(&text) && is_whole_json() => Entry::Other(path.to_owned()),
        Err(error) => Entry::Unreadable(unreadable(path, &text, error)),
    }
}

fn unreadable(path: &Path, text: &str, error: anyhow::Error) -> Unreadable {
    let find = |pattern| Some(Regex::new(pattern).ok()?.captures(text)?[1].to_owned());
    Unreadable {
        path: path.to_owned(),
        error,
        time: time_in_name(path).or_else(|| find(r#""time":\s*"([^"]+)""#)?.parse().ok()),
        machine_id: find(r#""machine":\s*\{\s*"id":\s*"([^"]+)""#),
        host: None,
    }
}

/// Does `work` for each path on all CPUs, and gives the results in order.
fn in_parallel<T: Send>(paths: &[PathBuf], work: impl Fn(&Path) -> T + Sync) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, |cpus| cpus.get().min(8));
    std::thread::scope(|scope| {
        let readers: Vec<_> = paths
            .chunks(paths.len().div_ceil(threads).max(1))
            .map(|share| scope.spawn(|| share.iter().map(|path| work(path)).collect::<Vec<_>>()))
            .collect();
        readers
            .into_iter()
            .flat_map(|reader| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
