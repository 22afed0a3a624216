//! Reading the tests of one file, each by its format, and saying what was left out.

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::formats::{self, JSON, LANDMARKS, Layout, TEXT, Tool};
use super::log::{Document, Log, Section, crash};
use super::merge;
use super::names::Names;
use super::sheet::{Sheet, check_limits, job};
use crate::model::{FailureKind, ONE_DAYS_WORK, Outcome, Recording, count};

/// The error for text with no sign of any tool's output, nor of a job that died.
#[derive(Debug, thiserror::Error)]
#[error("unknown format. hiplab reads {}", formats::readable())]
pub struct UnknownFormat;

#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    /// All the tests of a file are one recording.
    None,
    /// Another recording starts wherever the hosts or the day change.
    ByHostAndDay,
}

/// With `only`, the output of other tools is left out. The first recording has the notes on the file.
pub fn read(text: &str, only: Option<Tool>, division: Division, names: &mut Names) -> Result<Vec<Recording>> {
    let log = Log::new(text, &LANDMARKS)?;
    let mut file = File {
        only,
        division,
        names,
        sheets: Vec::new(),
        last_format: None,
        cases: 0,
        notes: Vec::new(),
        unknown: Vec::new(),
    };
    // Documents and sections are read in the order of the file, since tests take their names in turn.
    let mut documents = log.documents.iter().peekable();
    for section in &log.sections {
        while let Some(document) = documents.next_if(|next| next.first_line < section.first_line()) {
            file.document(document)?;
        }
        file.section(section)?;
    }
    documents.try_for_each(|document| file.document(document))?;
    if file.sheets.is_empty() {
        return Err(file.why_nothing_was_read(&log));
    }
    file.finish(&log)
}

struct File<'a> {
    only: Option<Tool>,
    division: Division,
    names: &'a mut Names,
    sheets: Vec<Sheet>,
    /// The position of the last sheet's format, if that is JSON.
    last_format: Option<usize>,
    cases: usize,
    notes: Vec<String>,
    /// The first lines of the JSON documents that no format claims.
    unknown: Vec<usize>,
}

impl File<'_> {
    fn admits(&mut self, tool: &'static str, line: usize) -> bool {
        let admits = self.only.is_none_or(|only| only == Tool(tool));
        if !admits {
            self.notes.push(format!("the output of {tool} from line {line} is left out, as --from asks"));
        }
        admits
    }

    fn section(&mut self, section: &Section) -> Result<()> {
        let format = &TEXT[section.tool];
        if !self.admits(format.tool, section.first_line()) {
            return Ok(());
        }
        let mut sheet = Sheet::new(format.tool, section.first_line());
        self.last_format = None;
        sheet.date = section.surroundings.date;
        (format.read)(section, self.names, &mut sheet)?;
        sheet.is_cut |= section.lost_its_last_line;
        if let Some(crash) = crash::of_test(section) {
            sheet.fail_job(FailureKind::Crashed, format!("the job died: {crash}"))?;
        }
        self.keep(sheet)
    }

    fn document(&mut self, document: &Document) -> Result<()> {
        let Some((position, format)) = JSON.iter().enumerate().find(|(_, format)| (format.claims)(document))
        else {
            // Too little of a run may be left to tell what it is.
            let follows_a_run = self.last_format.is_some_and(|last| JSON[last].layout == Layout::Runs);
            if document.is_cut && follows_a_run {
                return Err(truncated(document));
            }
            self.unknown.push(document.first_line);
            return Ok(());
        };
        if !self.admits(format.tool, document.first_line) {
            return Ok(());
        }
        if document.is_cut && matches!(format.layout, Layout::Whole | Layout::Runs) {
            return Err(truncated(document));
        }
        let is_divided = self.division == Division::ByHostAndDay;
        let goes_on = |last: &mut Sheet| match format.layout {
            _ if self.last_format != Some(position) => false,
            Layout::Runs => !(is_divided && is_a_hosts_whole_run(last)),
            layout => layout == Layout::Rows,
        };
        let mut sheet = match self.sheets.pop_if(goes_on) {
            Some(last) => {
                self.cases -= last.cases.len();
                last
            }
            None => Sheet::new(format.tool, document.first_line),
        };
        self.last_format = Some(position);
        sheet.is_cut |= document.is_cut;
        (format.read)(document, self.names, &mut sheet).map_err(|error| match format!("{error:#}") {
            cause if cause.starts_with("line ") => error,
            cause => anyhow!("line {}: {cause}", document.first_line),
        })?;
        self.keep(sheet)
    }

    fn keep(&mut self, mut sheet: Sheet) -> Result<()> {
        if sheet.is_cut && sheet.cases.is_empty() {
            sheet.add(job(&sheet.test), Outcome::Skipped("the log ends before the first result".into()))?;
        }
        self.cases += sheet.cases.len();
        self.sheets.push(sheet);
        check_limits(self.cases.max(self.sheets.len()), 0)
    }

    fn why_nothing_was_read(&self, log: &Log) -> anyhow::Error {
        if let Some(Tool(tool)) = self.only {
            return anyhow!("it holds no output of {tool}, which --from asks for");
        }
        let damaged = log.documents.iter().find_map(|document| {
            if document.is_cut { Some(truncated(document)) } else { document.value().err() }
        });
        let cause = damaged
            .map(|error| error.to_string())
            .or_else(|| crash::find(&log.opening_lines).map(|crash| format!("a job died: {crash}")));
        match cause {
            Some(cause) => anyhow!("unknown format ({cause}). hiplab reads {}", formats::readable()),
            None => UnknownFormat.into(),
        }
    }

    fn finish(mut self, log: &Log) -> Result<Vec<Recording>> {
        if let Some(crash) = crash::find(&log.opening_lines) {
            // The crash belongs to a test only if that test was printed before it, as JSON.
            match self.sheets.iter_mut().rfind(|sheet| sheet.first_line <= crash.line) {
                Some(sheet) => sheet.fail_job(FailureKind::Crashed, format!("the job died: {crash}"))?,
                None => self.notes.push(format!("a job died before the first test: {crash}")),
            }
        }
        let mut unread: Vec<_> =
            log.opening_lines.iter().filter(|line| line.holds_figures()).map(|line| line.number).collect();
        for sheet in &mut self.sheets {
            unread.append(&mut sheet.unread);
            let test = format!("the output of {} from line {}", sheet.tool, sheet.first_line);
            if sheet.is_cut && !sheet.has_failed_job() {
                sheet.notes.push(format!(
                    "{test} is cut short: it ends before the test does. Its results so far are read"
                ));
            } else if sheet.cases.is_empty() {
                sheet.notes.push(format!("{test} holds no measurement"));
            }
        }
        let parts = match self.division {
            Division::None => vec![self.sheets],
            Division::ByHostAndDay => by_host_and_day(self.sheets),
        };
        let mut recordings = parts.into_iter().map(merge::tests).collect::<Result<Vec<_>>>()?;
        let left_out =
            [(unread, "line", "of figures"), (self.unknown, "JSON document", "in no known format")];
        for (lines, noun, which) in left_out {
            if let Some(first) = lines.iter().min() {
                let verb = if lines.len() == 1 { "is" } else { "are" };
                self.notes
                    .push(format!("{} {which} {verb} not read, from line {first}", count(lines.len(), noun)));
            }
        }
        recordings[0].notes.extend(self.notes);
        Ok(recordings)
    }
}

/// Whether `sheet` is like a line of SuperBench's summary, of which the next may be another host's.
fn is_a_hosts_whole_run(sheet: &Sheet) -> bool {
    sheet.run > 0 && !sheet.hosts.is_empty()
}

/// A test that names no host or no date goes with the tests before it.
fn by_host_and_day(sheets: Vec<Sheet>) -> Vec<Vec<Sheet>> {
    let (mut parts, mut hosts, mut began) = (Vec::<Vec<Sheet>>::new(), None, None::<Timestamp>);
    let mut date = None;
    for mut sheet in sheets {
        let own_hosts = Some(sheet.hosts.clone()).filter(|hosts| !hosts.is_empty());
        let is_elsewhere = hosts.is_some() && own_hosts.is_some() && hosts != own_hosts;
        let is_another_day = began
            .zip(sheet.date)
            .is_some_and(|(began, date)| date.duration_since(began).abs() > ONE_DAYS_WORK);
        let starts_anew =
            !sheet.cases.is_empty() && (is_elsewhere || is_another_day || is_a_hosts_whole_run(&sheet));
        date = sheet.date.or(date);
        (hosts, sheet.date) = (own_hosts.or(hosts), date);
        match parts.last_mut() {
            Some(part) if !starts_anew || part.iter().all(|known| known.cases.is_empty()) => {
                began = began.or(date);
                part.push(sheet);
            }
            _ => {
                began = date;
                parts.push(vec![sheet]);
            }
        }
    }
    parts
}

fn truncated(document: &Document) -> anyhow::Error {
    anyhow!("line {}: the file is truncated: it ends in the middle of its JSON", document.first_line)
}
