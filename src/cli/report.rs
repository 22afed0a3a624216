//! `report`: one recording, with no baseline.

use std::path::Path;

use anyhow::Result;
use clap::Args;

use super::console::{print, say, say_notes};
use super::exit::Exit;
use super::flags::{Places, one_of};
use super::log_flags::LogFlags;
use super::outputs::{self, Page, ReportFlags};
use super::sides::Reader;
use crate::report::{self, Format};
use crate::{compare, store};

/// Show one recording, and write its report
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab report
  hiplab report node7.json --html node7.html
  hiplab report node7.json --format csv --no-html")]
pub struct Report {
    /// A recording, a baseline's name, or anything that `import` reads [default: the latest recording]
    file: Option<String>,
    #[command(flatten)]
    report: ReportFlags,
    /// What goes to standard output
    #[arg(long, default_value = "table", value_parser = one_of!(Format, report::LISTINGS))]
    format: Format,
    #[command(flatten)]
    logs: LogFlags,
}

impl Report {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let path = self.report.path(places);
        let page = path.clone().map(|path| (Page::Html, path));
        outputs::claim(page.as_slice(), self.file.as_ref().map(Path::new).as_slice(), places)?;
        let mut reader = Reader::new(places, self.logs.hints());
        let recording = reader.recording(self.file.as_deref())?;
        let is_empty = recording.most_runs() == 0;
        let summary = recording.into();
        let (mut alone, find_outlier_components) =
            (compare::summarize_recording(&summary), compare::fleet::find_outlier_components(&summary));
        alone.head.path = self.file.clone().filter(|file| Path::new(file).exists());
        alone.notes.extend(reader.notes.into_iter().map(Into::into));
        if let Some(path) = &path {
            store::write_file(path, report::html::recording(&alone, &find_outlier_components)?.as_bytes())?;
        }
        print(&match self.format {
            Format::Table => report::terminal::recording(&alone, &find_outlier_components, true),
            format => report::render(&alone, format, true),
        })?;
        path.iter().try_for_each(|path| outputs::tell_of_report(path, self.format))?;
        say_notes(alone.notes.iter().filter(|_| self.format.holds_only_figures()));
        if !alone.is_listing() {
            return Ok(Exit::Broken);
        }
        if is_empty {
            say("nothing was measured in this recording");
            return Ok(Exit::NotJudged);
        }
        Ok(Exit::Pass)
    }
}
