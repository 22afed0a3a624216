//! `history`: steps and slow creep over a baseline's recordings, or a directory's.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;

use super::console::{print, say, say_notes};
use super::exit::Exit;
use super::flags::{Places, one_of};
use super::log_flags::LogFlags;
use super::outputs::PageFlags;
use super::sides::{DEFAULT_BASELINE, Source, no_results};
use crate::compare::{self, CaseInterner, Summary};
use crate::import;
use crate::model::{IdGlob, Percent, grouped};
use crate::report::{self, Format};

/// Find when a baseline's cases stepped or crept, and on which of its nodes
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab history
  hiplab history nightly '*all_reduce*' --html history.html
  hiplab history logs/ --format csv")]
pub struct History {
    /// A baseline's name, or a directory of recordings or of other tools' logs
    #[arg(default_value = DEFAULT_BASELINE)]
    name: String,
    /// Only the cases that match one of these [default: all]
    #[arg(value_name = "GLOB")]
    globs: Vec<IdGlob>,
    /// What goes to standard output
    #[arg(long, default_value = "table", value_parser = one_of!(Format, report::LISTINGS))]
    format: Format,
    /// Smaller steps are left out [default: 1%; 10% on the host backend]
    #[arg(long, value_name = "PERCENT")]
    threshold: Option<Percent>,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    logs: LogFlags,
}

impl History {
    pub fn run(self, places: &Places) -> Result<Exit> {
        self.page.claim(&[Path::new(&self.name)], places)?;
        let (store, mut policy, catalogue) = (places.store(), places.policy()?, CaseInterner::default());
        policy.threshold = self.threshold.or(policy.threshold);
        let reduce = |recording| {
            let mut trace = catalogue.summarize(&Summary::from(recording));
            trace.select(&self.globs);
            trace
        };
        let (traces, loose_files, nothing) = match Source::new(&self.name, &store)? {
            Source::Baseline(name) => {
                (store.read(&name, reduce)?, store.note_on_loose_files(&name)?, store.no_such(&name))
            }
            Source::Path(path) => (
                import::split(std::slice::from_ref(&path), &self.logs.hints(), reduce)?.all,
                None,
                no_results(&path),
            ),
        };
        let mut notes: Vec<_> = loose_files.into_iter().chain(traces.notes()).collect();
        let mut kinds =
            grouped(traces.into_contents().into_iter().map(|trace| (trace.metadata.hardware.key(), trace)));
        kinds.sort_by(|a, b| a.0.cmp(&b.0));
        let histories: Vec<_> =
            kinds.into_iter().map(|(_, traces)| compare::History::new(traces, &policy)).collect();
        if histories.is_empty() {
            say_notes(notes);
            say(&nothing);
            return Ok(Exit::NotJudged);
        }
        if histories.iter().all(compare::History::is_too_short) {
            notes.push(
                "no series has the four recordings that a step needs; a host's day of logs is one".into(),
            );
        }
        for glob in &self.globs {
            let is_used = histories
                .iter()
                .flat_map(|history| &history.series)
                .any(|series| glob.matches(&series.info.id));
            ensure!(
                is_used,
                "no case of {} matches `{}`; --format csv lists their ids",
                self.name,
                glob.as_str()
            );
        }
        print(&report::history::render(&self.name, &histories, &notes, self.format))?;
        say_notes(notes.iter().filter(|_| self.format.holds_only_figures()).cloned());
        self.page.write(|| report::html::history(&self.name, &histories, &notes))?;
        Ok(Exit::Pass)
    }
}
