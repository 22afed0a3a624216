//! The flags of every verb that judges, and how such a verb hands over its result.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::console::{print, say, say_notes};
use super::exit::Exit;
use super::flags::{Places, one_of};
use super::outputs::{self, Page, ReportFlags};
use crate::compare::fleet::Fleet;
use crate::compare::sweep::Sweep;
use crate::compare::{Base, CaseInterner, Comparison, History, Invocation, NoiseModel, Options};
use crate::model::{Percent, Word};
use crate::report::summary;
use crate::report::{self, Format};
use crate::store;

/// A baseline with this many recordings has its history drawn in the report.
const WORTH_DRAWING: usize = 4;

#[derive(Args)]
#[command(next_help_heading = "Judging")]
pub struct VerdictFlags {
    /// What goes to standard output
    #[arg(long, default_value = "table", value_parser = one_of!(Format))]
    format: Format,
    /// List every case, or node, in the table
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    report: ReportFlags,
    /// Also write the result as Markdown, for `hiplab comment --file`
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Changes up to this are not regressions [default: 1%; 10% on the host backend]
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    threshold: Option<Percent>,
    /// Exit 4 instead of 0 unless this share of the cases is decided, like 90% [default: off]
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true, value_parser = |text: &str| text.parse::<Percent>()?.as_share())]
    min_decided: Option<Percent>,
}

impl VerdictFlags {
    pub fn options(&self, places: &Places, noise_model: NoiseModel) -> Result<Options> {
        let mut policy = places.policy()?;
        policy.threshold = self.threshold.or(policy.threshold);
        policy.min_decided = self.min_decided.or(policy.min_decided);
        let threshold =
            self.threshold.map(|threshold| Word::text(format!("{}%", (threshold.0 * 1e8).round() / 1e6)));
        let mut comparison_flags = places.given();
        comparison_flags
            .extend(threshold.into_iter().flat_map(|threshold| Word::flag("threshold", threshold)));
        Ok(Options {
            policy,
            noise_model,
            invocation: Invocation { comparison_flags, ..Invocation::default() },
            is_same_software: false,
        })
    }

    /// Call this first, so that no failure leaves an earlier result in place. `others` are the other files
    /// and directories that the verb reads or writes.
    pub fn claim_outputs(&self, others: &[&Path], places: &Places) -> Result<()> {
        let pages = [(Page::Markdown, self.markdown.clone()), (Page::Html, self.report.path(places))];
        let pages: Vec<_> = pages.into_iter().filter_map(|(page, path)| Some((page, path?))).collect();
        outputs::claim(&pages, others, places)
    }

    /// Fails before measuring if the result could not be kept.
    pub fn expect_room(&self, places: &Places) -> Result<()> {
        self.report
            .path(places)
            .iter()
            .chain(&self.markdown)
            .try_for_each(|path| store::expect_writable(path))
    }

    pub fn deliver(
        &self,
        comparison: &Comparison,
        base: &Base,
        options: &Options,
        places: &Places,
    ) -> Result<Exit> {
        let html = || {
            let catalogue = CaseInterner::default();
            let traces = base.recordings.iter().map(|summary| catalogue.summarize(summary));
            let history = (base.recordings.len() >= WORTH_DRAWING)
                .then(|| History::new(traces.collect(), &options.policy));
            report::html::comparison(comparison, history.as_ref())
        };
        self.hand_over(|format| Ok(report::render(comparison, format, self.all)), html, places)?;
        if self.format.holds_only_figures() {
            say_notes(comparison.notes.iter());
            say(&summary::format_summary(comparison));
        }
        Ok(comparison.verdict().into())
    }

    pub fn deliver_fleet(&self, fleet: &Fleet, places: &Places) -> Result<Exit> {
        self.hand_over(
            |format| report::fleet::render(fleet, format, self.all),
            || report::html::fleet(fleet),
            places,
        )?;
        super::fleet::say_verdict_and_notes(fleet, self.format);
        Ok(fleet.verdict().into())
    }

    /// Fails before measuring if the result could not be shown.
    pub fn expect_sweep_format(&self) -> Result<()> {
        let formats = report::sweep::FORMATS;
        let names = formats.map(Format::name).join(", ");
        ensure!(formats.contains(&self.format), "a sweep has no --format {}; it has {names}", self.format);
        Ok(())
    }

    pub fn deliver_sweep(&self, sweep: &Sweep, places: &Places) -> Result<Exit> {
        self.hand_over(
            |format| report::sweep::render(sweep, format, self.all),
            || report::html::sweep(sweep),
            places,
        )?;
        Ok(sweep.verdict().into())
    }

    fn hand_over(
        &self,
        render: impl Fn(Format) -> Result<String>,
        html: impl FnOnce() -> Result<String>,
        places: &Places,
    ) -> Result<()> {
        print(&render(self.format)?)?;
        if let Some(path) = &self.markdown {
            store::write_file(path, render(Format::Markdown)?.as_bytes())?;
        }
        if let Some(path) = self.report.path(places) {
            store::write_file(&path, html()?.as_bytes())?;
            outputs::tell_of_report(&path, self.format)?;
        }
        Ok(())
    }
}
