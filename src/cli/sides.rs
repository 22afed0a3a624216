//! Turning what the user names as BASE and HEAD into recordings, with a note on whatever that
//! picks or leaves out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::flags::Places;
use crate::compare::{self, Base, MIN_RUN_COUNT, Summary};
use crate::import::{self, Hints, Split};
use crate::model::{Hardware, Machine, Recording};
use crate::store::{self, BaselineName, Collection, Store, Unreadable};

pub const DEFAULT_BASELINE: &str = "main";
/// One machine's logs of fewer days than this are too few for a history, and count as the runs of one
/// recording.
const LEAST_DAYS: usize = 5;

pub enum Source {
    Baseline(BaselineName),
    /// A recording, or anything that `import` reads.
    Path(PathBuf),
}

impl Source {
    /// A baseline that exists wins over a file of the same name; `./name` is always the file.
    pub fn new(text: &str, store: &Store) -> Result<Self> {
        let is_file_name = [".jsonl", ".log", ".txt", ".out"].iter().any(|ending| text.ends_with(ending));
        Ok(match text.parse::<BaselineName>() {
            Ok(name) if !store.contents(&name)?.is_empty() || !(Path::new(text).exists() || is_file_name) => {
                Self::Baseline(name)
            }
            _ => Self::Path(text.into()),
        })
    }
}

pub struct Reader<'a> {
    pub places: &'a Places,
    pub hints: Hints,
    /// The notes to add to the result.
    pub notes: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(places: &'a Places, hints: Hints) -> Self {
        Self { places, hints, notes: Vec::new() }
    }

    /// The one recording that `text` names, or else the latest. For a baseline, it is the newest recording.
    pub fn recording(&mut self, text: Option<&str>) -> Result<Recording> {
        let Some(text) = text else { return self.latest() };
        match Source::new(text, &self.places.store())? {
            Source::Path(path) => self.path(&path),
            Source::Baseline(name) => {
                let store = self.places.store();
                let recent = store.read_recent(&name)?;
                expect_newest(&recent, None)?;
                match self.newest(&name, &recent)? {
                    Some(recording) => Ok(recording),
                    None => expect_all_readable(&recent).and_then(|()| bail!(store.no_such(&name))),
                }
            }
        }
    }

    /// Like [`Self::recording`], except that one machine's recordings give the latest result of each case,
    /// and one machine's logs give their last days.
    pub fn head(&mut self, text: Option<&str>, base: &Source) -> Result<Summary> {
        let source = text.map(|text| Source::new(text, &self.places.store())).transpose()?;
        if let Some(Source::Path(path)) = source
            && let Some(Split { all: series, has_logs }) = self.series(&path)?
            && (!has_logs || machine_ids(&series).len() == 1)
        {
            expect_all_readable(&series)?;
            let notes = series.notes();
            if has_logs {
                self.notes.extend(notes);
                return self.last_days(&path, base).map(Summary::from);
            }
            if let [only] = &compare::group_by_machine(series.into_contents())[..]
                && let Some(latest) = compare::merge_latest_results(only)
            {
                self.notes.extend(notes);
                return Ok(latest);
            }
        }
        self.recording(text).map(Summary::from)
    }

    /// The last day of the logs in `path`, with as many earlier days as a test needs, and any day of the last
    /// week that had wrong data. Against a baseline, one run is enough: the baseline may hold the earlier
    /// days itself, and has a history to test against.
    fn last_days(&mut self, path: &Path, base: &Source) -> Result<Recording> {
        // Summaries cannot be joined as runs.
        let mut days = import::split(&[path.to_owned()], &self.hints, |day| day)?.all.into_contents();
        let least_runs = if matches!(base, Source::Baseline(_)) { 1 } else { MIN_RUN_COUNT };
        let (all, mut head) = (days.len(), days.pop().context("there is no log")?);
        let (last_day, mut taken) = (head.time, 1);
        for day in days.into_iter().rev() {
            if head.most_runs() < least_runs
                || compare::find_recent_corruption(day.failed(), day.time, last_day).is_some()
            {
                import::append_runs(&mut head, day)?;
                taken += 1;
            }
        }
        self.notes.push(format!(
            "the head is {taken} of the {all} days of its logs, up to {}",
            last_day.strftime("%F")
        ));
        Ok(Recording { time: last_day, ..head })
    }

    /// The contents of `path`, split by host and day, or a directory's recordings. None if it is simply read
    /// as one recording.
    pub fn split<T: Send + AsMut<Recording>>(
        &self,
        path: &Path,
        reduce: impl Fn(Recording) -> T + Sync,
    ) -> Result<Option<Split<T>>> {
        // A pipe can be read only once.
        if !path.is_dir() && (!path.is_file() || store::is_special(path) || import::is_a_recording(path)) {
            return Ok(None);
        }
        let split = import::split(&[path.to_owned()], &self.hints, reduce)?;
        Ok((split.all.members.len() > usize::from(split.has_logs)).then_some(split))
    }

    /// Like [`Self::split`], but None for one machine's logs of only a few days.
    fn series(&self, path: &Path) -> Result<Option<Split<Summary>>> {
        let is_runs = |Split { all, has_logs }: &Split<Summary>| {
            *has_logs && machine_ids(all).len() == 1 && all.members.len() < LEAST_DAYS
        };
        Ok(self.split(path, Summary::from)?.filter(|split| !is_runs(split)))
    }

    /// What a head from this hardware and machine is compared with. A baseline that does not exist
    /// has no recordings.
    pub fn base(&mut self, source: &Source, hardware: &Hardware, machine: &Machine) -> Result<Base> {
        let (name, series) = match source {
            Source::Path(path) => {
                let Some(Split { all: series, .. }) = self.series(path)? else {
                    return Ok(Summary::from(self.path(path)?).into());
                };
                // Unlike in the store, a file's name need not give its time, so an unreadable file may be the
                // newest.
                if let Some(file) = series.unreadable.iter().find(|file| file.time.is_none()) {
                    return Err(refusal(file));
                }
                (None, series)
            }
            Source::Baseline(name) => {
                let store = self.places.store();
                let Some(stored) = store.on_hardware(name, hardware)? else {
                    // Judging will say how its hardware differs.
                    let newest = self.newest(name, &store.read_recent(name)?)?;
                    let recordings = newest.into_iter().map(Summary::from).collect();
                    return Ok(Base { name: Some(name.to_string()), recordings });
                };
                self.notes.extend(store.note_on_loose_files(name)?);
                (Some(name.to_string()), stored.read(Summary::from))
            }
        };
        expect_newest(&series, Some(machine))?;
        self.notes.extend(series.notes());
        Ok(Base { name, recordings: series.into_contents() })
    }

    fn latest(&mut self) -> Result<Recording> {
        let path = self.places.reports().latest()?;
        let recording = store::read_recording(&path)?;
        self.note_choice("the latest recording", &path, &recording);
        Ok(recording)
    }

    /// The latest recording that is not a side of an `ab`.
    pub fn read_latest_measurement(&mut self) -> Result<Recording> {
        let reports = self.places.reports();
        let (path, recording) = reports.read_latest_measurement()?;
        let is_latest = path == reports.latest()?;
        self.note_choice(
            if is_latest { "the latest recording" } else { "the latest recording before `ab`" },
            &path,
            &recording,
        );
        Ok(recording)
    }

    fn note_choice(&mut self, description: &str, path: &Path, recording: &Recording) {
        let time = recording.time.strftime("%F %R UTC");
        self.notes.push(format!("this is {description}: {}, of {time}", path.display()));
    }

    fn newest(&mut self, name: &BaselineName, recent: &Collection<()>) -> Result<Option<Recording>> {
        self.notes.extend(recent.notes().into_iter().chain(self.places.store().note_on_loose_files(name)?));
        recent.members.last().map(|newest| store::read_recording(&newest.path)).transpose()
    }

    /// The recordings of a directory are taken as the runs of one.
    fn path(&mut self, path: &Path) -> Result<Recording> {
        let series = if path.is_dir() {
            Collection::read(&store::entries(path)?, drop)
        } else {
            Collection::default()
        };
        if series.are_single_runs() {
            return import::read(path, &self.hints);
        }
        expect_all_readable(&series)?;
        self.notes.extend(series.notes());
        let files: Vec<_> = series.members.into_iter().map(|member| member.path).collect();
        import::read_all(&files, &self.hints)
    }
}

pub fn machine_ids<T>(all: &Collection<T>) -> HashSet<&str> {
    all.members.iter().map(|member| member.machine.id.as_str()).collect()
}

pub fn no_results(directory: &Path) -> String {
    format!(
        "{} holds no recording and no log; `hiplab run --out DIR/` writes a recording for each node. hiplab reads {}",
        directory.display(),
        import::readable()
    )
}

fn refusal(file: &Unreadable) -> anyhow::Error {
    anyhow::anyhow!(
        "{:#}. Without it, an older recording might decide in its place; restore it (`hiplab baseline pull` \
         does, from the data branch), or remove it to go on without",
        file.error
    )
}

pub fn expect_newest<T>(all: &Collection<T>, machine: Option<&Machine>) -> Result<()> {
    all.lost_newest(machine).map_or(Ok(()), |file| Err(refusal(file)))
}

/// Fails if any file is unreadable, since what is judged must be complete.
fn expect_all_readable<T>(all: &Collection<T>) -> Result<()> {
    match all.unreadable.first() {
        Some(file) => bail!("{:#}; restore it, or remove it to go on without", file.error),
        None => Ok(()),
    }
}
