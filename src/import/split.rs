//! Directories of recordings or of other tools' logs, as a recording for each host and day.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use super::file::Division;
use super::tools::criterion_directory;
use super::{Hints, Reader, attribution, holds_no_output, identified, joined, merge, origin};
use crate::model::{Recording, RecordingId, by_day, count, grouped};
use crate::store::{self, Collection, Member, Unreadable};

pub struct Split<T> {
    pub all: Collection<T>,
    /// Whether some of them were made of logs or of single runs.
    pub has_logs: bool,
}

/// Keeps of each recording only what `reduce` makes of it. A file that cannot be read stops nothing, since it
/// may be a faulty node's.
pub fn split<T: Send + AsMut<Recording>>(
    paths: &[PathBuf],
    hints: &Hints,
    reduce: impl Fn(Recording) -> T + Sync,
) -> Result<Split<T>> {
    let began = Timestamp::now();
    let reader = Reader::new(hints, Division::ByHostAndDay);
    let mut finder = Finder { reader, reduce: &reduce, recordings: Vec::new(), passed_over: Vec::new() };
    let (recordings, others): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| is_a_recording(path));
    finder.recordings.push(Collection::read(&recordings, &reduce));
    let mut lost = Vec::new();
    for path in others {
        if path.metadata().with_context(|| path.display().to_string())?.is_dir() {
            finder.directory(&path, origin::DEPTH)?;
        } else if let Err(error) = finder.reader.file(&path) {
            lost.push(Unreadable::new(path, error));
        }
    }
    lost.extend(finder.lost_files());
    let Finder { mut reader, recordings, .. } = finder;
    reader.check_limits()?;
    reader.note_unused_names();

    let (mut logs, mut notes) = (reader.parts, reader.notes);
    let mut all: Collection<T> = recordings.into_iter().collect();
    attribution::distrust_hosts(&mut logs, hints.host_source);
    let mut files: Vec<_> = logs.iter_mut().map(|(path, log)| (&**path, log)).collect();
    files.extend(all.members.iter_mut().map(|member| (&*member.path, member.content.as_mut())));
    notes.extend(attribution::name_hosts(files, hints.host_source));
    all.members.iter_mut().for_each(|member| member.machine = member.content.as_mut().machine.clone());
    // A log without a date has the time at which it was read.
    let undated: HashSet<_> =
        logs.iter().filter(|(_, log)| log.time >= began).map(|(path, _)| path.clone()).collect();
    notes.extend(attribution::date_by_file_times(logs.iter_mut().filter(|(_, log)| log.time >= began)));

    let has_logs = !logs.is_empty();
    let hosts = grouped(logs.into_iter().map(|log| (log.1.machine.id.clone(), log)));
    for day in hosts.into_iter().flat_map(|(_, logs)| by_day(logs, |(_, log)| log.time)) {
        let path = day[0].0.clone();
        match joined(day, Vec::new()) {
            Ok(mut recording) => {
                // The same logs get the same id again, even if they are copied. Equal figures of another
                // host or date do not.
                let date = (!undated.contains(&path)).then_some(recording.time);
                recording.id =
                    RecordingId::of_content(format!("{} {} {date:?}", recording.id, recording.machine.id));
                all.members.push(Member::new(path, recording, &reduce));
            }
            Err(error) => lost.push(Unreadable::new(path, error)),
        }
    }
    all.members.sort_by_key(Member::plausible_time);
    all.unreadable.append(&mut lost);
    notes.extend(attribution::place_lost_files(&mut all.unreadable, &all.members));
    all.remarks.extend(merge::abridged(notes));
    Ok(Split { all, has_logs })
}

pub fn is_a_recording(path: &Path) -> bool {
    store::is_json_file(path) && store::read_text(path).is_ok_and(|text| store::is_recording(&text))
}

/// A file's name without its numbers. An empty `node09.log` beside `node08.log` is a lost log, and `job.err` is not.
fn shape(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_numeric, "")
}

struct Finder<'a, T> {
    reader: Reader<'a>,
    reduce: &'a (dyn Fn(Recording) -> T + Sync),
    recordings: Vec<Collection<T>>,
    /// The files of directories that gave no results, and why.
    passed_over: Vec<(PathBuf, anyhow::Error)>,
}

impl<T: Send> Finder<'_, T> {
    /// Reads the recordings of `directory`; or, if it has none, its logs and the directories in it.
    fn directory(&mut self, directory: &Path, depth: usize) -> Result<()> {
        let entries = store::entries(directory)?;
        if entries.is_empty() && depth < origin::DEPTH {
            let error = anyhow!(store::EmptyFile).context(directory.display().to_string());
            self.passed_over.push((directory.to_owned(), error));
        }
        let recordings = Collection::read(&entries, self.reduce);
        if !recordings.are_single_runs() {
            self.recordings.push(recordings);
            return Ok(());
        }
        if let Some(recording) = criterion_directory::read(directory, &self.reader.hints.names)? {
            return self.reader.keep(directory, identified(recording)?);
        }
        let (files, others) = super::files_and_others(entries);
        for file in files {
            self.reader.check_limits()?;
            self.passed_over.extend(self.reader.file(&file).err().map(|error| (file, error)));
        }
        for other in others {
            if depth > 1 && other.is_dir() {
                self.directory(&other, depth - 1)?;
            } else {
                self.reader.pass_over(&other);
            }
        }
        Ok(())
    }

    /// Those of the files passed over that were meant as results. The others get a note.
    fn lost_files(&mut self) -> Vec<Unreadable> {
        let read = self.reader.parts.iter().flat_map(|(path, _)| path.ancestors().take(origin::DEPTH));
        let shapes: HashSet<_> = read.map(shape).collect();
        let (mut lost, mut others) = (Vec::new(), Vec::new());
        for (path, error) in std::mem::take(&mut self.passed_over) {
            let is_an_empty_recording = store::is_json_file(&path) && error.is::<store::EmptyFile>();
            match holds_no_output(&error)
                .filter(|_| !is_an_empty_recording && !shapes.contains(&shape(&path)))
            {
                Some(kind) => others.push(((kind, shape(&path)), path)),
                None => lost.push(Unreadable::new(path, error)),
            }
        }
        for ((kind, _), paths) in grouped(others.into_iter()) {
            let rest = (paths.len() > 1)
                .then(|| format!("; the same holds for {} named like it", count(paths.len() - 1, "file")));
            self.reader.notes.push(super::not_read(&paths[0], kind) + &rest.unwrap_or_default());
        }
        lost
    }
}
