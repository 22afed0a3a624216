//! Other tools' output, as recordings.
//!
//! `log` is the front end that finds each test in a file. `formats` is the table that gives it to one
//! of the `tools`, which fills a `sheet`. `merge` makes a recording of the sheets of all the files,
//! and `split` one for each host and day.

mod apart;
mod attribution;
mod file;
mod formats;
mod log;
mod merge;
mod names;
mod origin;
mod sheet;
mod split;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use crate::model::{Recording, RecordingId};
use crate::store;
pub use attribution::HostSource;
use file::Division;
pub use formats::{Tool, readable};
pub use log::crash::tells_of_a_crash;
pub use merge::{append_runs, blank};
use names::Names;
pub use sheet::job;
pub use split::{Split, is_a_recording, split};
use tools::criterion_directory;

/// A file is taken for a copy only if it has this many cases. Two runs may agree on fewer figures, since
/// tools round them.
const LEAST_CASES_OF_A_COPY: usize = 10;

/// What the user says about files that do not say it themselves.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The names for tests whose logs do not say what they are.
    pub names: Vec<String>,
    /// The only tool to read the output of.
    pub tool: Option<Tool>,
    /// The command whose output this is. Notes then speak of that, and not of a file.
    pub command: Option<String>,
    pub host_source: HostSource,
}

/// Reads one path: a file in any format, a Criterion directory, or a directory of files. Errors name
/// the file.
///
/// The same content always gets the same id, so a file compared with itself is noticed.
pub fn read(path: &Path, hints: &Hints) -> Result<Recording> {
    read_all(&[path.to_owned()], hints)
}

/// Each file adds its runs after those that have the same cases.
pub fn read_all(paths: &[PathBuf], hints: &Hints) -> Result<Recording> {
    let mut reader = Reader::new(hints, Division::None);
    paths.iter().try_for_each(|path| reader.path(path))?;
    reader.note_unused_names();
    let machines = reader.parts.iter().map(|(_, part)| &part.machine).filter(|machine| !machine.is_unnamed());
    if let machines @ 2.. = machines.map(|machine| &machine.id).collect::<BTreeSet<_>>().len() {
        reader.notes.push(format!(
            "the logs are from {machines} machines, and count as runs of one; `hiplab fleet` judges each by itself"
        ));
    }
    joined(reader.parts, reader.notes)
}

/// Whether a file may hold some tool's output, even if that cannot be read as it is.
pub fn may_hold_output(path: &Path) -> bool {
    !read(path, &Hints::default()).is_err_and(|error| holds_no_output(&error).is_some())
}

/// What a file is, if `error` shows that it is no tool's output at all.
fn holds_no_output(error: &anyhow::Error) -> Option<&'static str> {
    let is_unknown = error.is::<file::UnknownFormat>().then_some("in no known format");
    is_unknown.or(error.is::<store::EmptyFile>().then_some("empty"))
}

/// The files among a directory's entries, and the rest. A link to nothing is a file, so that it is an error.
fn files_and_others(entries: Vec<PathBuf>) -> (Vec<PathBuf>, Vec<PathBuf>) {
    entries.into_iter().partition(|entry| entry.is_file() || !entry.exists())
}

fn not_read(path: &Path, kind: &str) -> String {
    format!("{} is not read, since it is {kind}", path.display())
}

struct Reader<'a> {
    hints: &'a Hints,
    division: Division,
    names: Names,
    /// The recordings that have been read, each with its path.
    parts: Vec<(PathBuf, Recording)>,
    results: usize,
    notes: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(hints: &'a Hints, division: Division) -> Self {
        let names = Names::new(&hints.names, hints.command.as_deref());
        Self { hints, division, names, parts: Vec::new(), results: 0, notes: Vec::new() }
    }

    fn path(&mut self, path: &Path) -> Result<()> {
        if !path.is_dir() {
            return self.file(path);
        }
        if let Some(recording) = criterion_directory::read(path, &self.hints.names)? {
            return self.keep(path, identified(recording)?);
        }
        let (files, others) = files_and_others(store::entries(path)?);
        let read_before = self.parts.len();
        // Jobs leave their scripts and empty error logs beside their output.
        for file in &files {
            let Err(error) = self.file(file) else { continue };
            let may_be_a_damaged_recording = store::is_json_file(file);
            let kind = holds_no_output(&error).filter(|_| !may_be_a_damaged_recording).ok_or(error)?;
            self.notes.push(not_read(file, kind));
        }
        if self.parts.len() == read_before {
            let within = if others.is_empty() { "" } else { ", and directories within it are not read" };
            bail!("{}: the directory holds no results{within}. hiplab reads {}", path.display(), readable());
        }
        others.iter().for_each(|other| self.pass_over(other));
        Ok(())
    }

    fn pass_over(&mut self, other: &Path) {
        let kind = if other.is_dir() { "a directory within a directory" } else { "not a regular file" };
        self.notes.push(not_read(other, kind));
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let text = store::read_text(path)?;
        let recordings = if store::is_recording(&text) {
            self.recording(&text).map(|recording| vec![recording])
        } else {
            self.log(path, &text)
        };
        let recordings = recordings.with_context(|| path.display().to_string())?;
        recordings.into_iter().try_for_each(|recording| self.keep(path, recording))
    }

    fn recording(&self, text: &str) -> Result<Recording> {
        let recording = store::parse_recording(text)?;
        let before = self.parts.first().map_or(&recording.machine, |(_, first)| &first.machine);
        ensure!(
            recording.machine == *before || self.division == Division::ByHostAndDay,
            "it is of machine {}, and the one before of {}, so they are not runs of one recording. Name one \
             file; `fleet DIR` and `compare BEFORE_DIR AFTER_DIR` take many machines",
            recording.machine.name,
            before.name
        );
        Ok(recording)
    }

    fn log(&mut self, path: &Path, text: &str) -> Result<Vec<Recording>> {
        self.names.begin_file(path);
        let began = Timestamp::now();
        let mut recordings = file::read(text, self.hints.tool, self.division, &mut self.names)?;
        let (source, date) = match self.hints.command {
            Some(_) => ("the command's output".to_owned(), None),
            None => (path.display().to_string(), origin::date(path)),
        };
        for recording in &mut recordings {
            recording.time = date.filter(|_| recording.time >= began).unwrap_or(recording.time);
            recording.notes.append(&mut self.names.notes);
            recording.notes.iter_mut().for_each(|note| *note = format!("{source}: {note}"));
        }
        recordings.into_iter().map(identified).collect()
    }

    fn keep(&mut self, path: &Path, recording: Recording) -> Result<()> {
        self.results += recording.cases.iter().map(|result| result.runs.len()).sum::<usize>();
        self.parts.push((path.to_owned(), recording));
        self.check_limits().with_context(|| path.display().to_string())
    }

    fn check_limits(&self) -> Result<()> {
        sheet::check_limits(0, self.results)
    }

    fn note_unused_names(&mut self) {
        if let [first, ..] = self.names.left_over() {
            self.notes.push(format!("--name has more names than there are tests to name, from {first} on"));
        }
    }
}

/// Joins `parts` as the runs of one recording, with `notes`.
fn joined(parts: Vec<(PathBuf, Recording)>, mut notes: Vec<String>) -> Result<Recording> {
    let mut parts: Vec<_> =
        parts.into_iter().map(|(path, part)| (path.display().to_string(), part)).collect();
    notes.extend(leave_out_copies(&mut parts));
    let is_one_part = parts.len() == 1;
    for (path, part) in parts.iter().filter(|_| !is_one_part) {
        notes.extend(part.failed().next().map(|(id, why)| format!("{path}: {id} failed ({why})")));
    }
    if let Some((_, first)) = parts.first_mut() {
        first.notes.append(&mut notes);
    }
    let all = merge::runs(parts)?;
    if is_one_part { Ok(all) } else { identified(all) }
}

/// Removes copies, which would pass for runs that agree perfectly. Returns a note on each.
fn leave_out_copies(parts: &mut Vec<(String, Recording)>) -> Vec<String> {
    let (mut originals, mut notes) = (HashMap::new(), Vec::new());
    parts.retain(|(path, part)| {
        let original = originals.get(&part.id).filter(|_| part.cases.len() >= LEAST_CASES_OF_A_COPY);
        if let Some(original) = original {
            notes.push(format!("{path} is left out, since it has the very figures of {original}"));
            return false;
        }
        originals.insert(part.id.clone(), path.clone());
        true
    });
    notes
}

fn identified(mut recording: Recording) -> Result<Recording> {
    recording.id = RecordingId::of_content(serde_json::to_vec(&recording.cases)?);
    Ok(recording)
}
