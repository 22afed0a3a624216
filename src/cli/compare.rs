//! `compare`: judge one recording against a baseline or another recording.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;

use super::base_commit;
use super::console::say;
use super::exit::Exit;
use super::flags::{Places, age};
use super::fleet::lost_files;
use super::fleet_sides::FleetSides;
use super::log_flags::LogFlags;
use super::sides::{DEFAULT_BASELINE, Reader, Source};
use super::verdict::VerdictFlags;
use crate::compare::fleet::{self, Fleet};
use crate::compare::{self, Base, Comparison, NoiseModel, Options};
use crate::forge::git::Repository;

/// Judge a recording against a baseline, and write the report
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab compare                                   the latest recording against `main`
  hiplab compare before.json after.json --format markdown
  hiplab compare old_logs/ new_logs/ --name all_reduce    a file for each run of another tool
  hiplab compare before/ after/                    each node of a fleet against itself
  hiplab compare nightly tonight/                  the same, against a fleet's baseline
  hiplab compare --base-commit \"$(git merge-base origin/main HEAD)\"")]
pub struct Compare {
    #[command(flatten)]
    sides: Sides,
    /// The runs of the two sides alternated, so allow for no drift between them
    #[arg(long)]
    interleaved: bool,
    /// Of a fleet, a node that was measured longer ago is stale, like 36h [default: a week before the other nodes]
    #[arg(long, value_name = "TIME", value_parser = age)]
    max_age: Option<Duration>,
    #[command(flatten)]
    verdict: VerdictFlags,
}

#[derive(Args)]
pub struct Sides {
    /// A baseline's name, a recording, or anything that `import` reads
    #[arg(default_value = DEFAULT_BASELINE)]
    base: String,
    /// Likewise [default: the latest recording]
    head: Option<String>,
    /// Use the baseline's recording of this commit, or of its nearest recorded ancestor
    #[arg(long, value_name = "SHA")]
    base_commit: Option<String>,
    /// The repository that knows the ancestors
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    #[command(flatten)]
    logs: LogFlags,
}

impl Sides {
    fn paths(&self) -> Vec<&Path> {
        [&self.base].into_iter().chain(&self.head).map(Path::new).collect()
    }

    /// Compares each node with itself, if the sides are a fleet's.
    fn upgrade(
        &self,
        options: &Options,
        max_age: Option<Duration>,
        places: &Places,
    ) -> Result<Option<Fleet>> {
        let (store, reader) = (places.store(), Reader::new(places, self.logs.hints()));
        let Some(head) = &self.head else { return Ok(None) };
        let (base, head) = (Source::new(&self.base, &store)?, Source::new(head, &store)?);
        let Some(FleetSides { before, after, lost, notes }) = FleetSides::read(&base, &head, &reader)? else {
            return Ok(None);
        };
        ensure!(
            self.base_commit.is_none(),
            "--base-commit picks one machine's recording, and these sides have several machines"
        );
        let mut fleet = fleet::compare_upgrade(before, &after, &lost_files(&lost), options, max_age);
        fleet.notes.extend(notes.into_iter().map(Into::into));
        Ok(Some(fleet))
    }

    pub fn compare(&self, options: &Options, places: &Places) -> Result<(Comparison, Base)> {
        let (store, mut reader) = (places.store(), Reader::new(places, self.logs.hints()));
        let source = Source::new(&self.base, &store)?;
        let head = reader.head(self.head.as_deref(), &source)?;
        let mut base = reader.base(&source, &head.metadata.hardware, &head.metadata.machine)?;
        let note = match (&source, &self.base_commit) {
            (Source::Baseline(name), _) if base.recordings.is_empty() => Some(store.no_such(name)),
            (_, Some(commit)) => Some(base_commit::rewind(
                &mut base,
                commit,
                &Repository(self.repo.clone()),
                &head.metadata.machine,
            )?),
            _ => None,
        };
        let mut comparison = compare::compare(&base, &head, options);
        if let Some(side) = comparison.base.as_mut().filter(|_| matches!(source, Source::Path(_))) {
            side.path = Some(self.base.clone());
        }
        comparison.head.path = self.head.clone().filter(|head| Path::new(head).exists());
        let lapsed = compare::find_lapsed_cases(&base, &comparison);
        comparison.notes.extend(
            note.into_iter().map(Into::into).chain(lapsed).chain(reader.notes.into_iter().map(Into::into)),
        );
        Ok((comparison, base))
    }
}

impl Compare {
    pub fn run(self, places: &Places) -> Result<Exit> {
        self.verdict.claim_outputs(&self.sides.paths(), places)?;
        let noise_model = if self.interleaved { NoiseModel::Interleaved } else { NoiseModel::Stored };
        let options = self.verdict.options(places, noise_model)?;
        if let Some(fleet) = self.sides.upgrade(&options, self.max_age, places)? {
            return self.verdict.deliver_fleet(&fleet, places);
        }
        if let (None, Err(nothing)) = (&self.sides.head, places.reports().latest()) {
            let store = places.store();
            say(&format!("nothing to compare: {nothing:#}"));
            match Source::new(&self.sides.base, &store)? {
                Source::Baseline(name) if store.contents(&name)?.is_empty() => {
                    say(&format!("and {}", store.no_such(&name)))
                }
                Source::Baseline(_) => {}
                Source::Path(_) => {
                    Reader::new(places, self.sides.logs.hints()).recording(Some(&self.sides.base))?;
                }
            }
            return Ok(Exit::NotJudged);
        }
        let (comparison, base) = self.sides.compare(&options, places)?;
        ensure!(self.max_age.is_none(), "--max-age is for a fleet, and these sides are of one machine");
        self.verdict.deliver(&comparison, &base, &options, places)
    }
}
