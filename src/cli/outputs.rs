//! What a verb may write over. No output takes the place of an input or of measurements, and no
//! earlier result outlives a command that was meant to replace it.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::console::{print_lines, say};
use super::flags::Places;
use crate::import;
use crate::model::Recording;
use crate::report::Format;
use crate::store;

/// What the Markdown file says until there is a result, so that a comment made from it is true.
const NO_RESULT: &str = "### ⚠️ hiplab: there is no result; the job's log says why.\n";

#[derive(Clone, Copy)]
pub enum Page {
    Html,
    Markdown,
}

impl Page {
    fn flag(self) -> &'static str {
        match self {
            Self::Html => "--html",
            Self::Markdown => "--markdown",
        }
    }

    fn withdraw(self, path: &Path) -> Result<()> {
        match self {
            _ if store::is_special(path) => Ok(()),
            Self::Markdown => store::write_file(path, NO_RESULT.as_bytes()),
            Self::Html => match fs::remove_file(path) {
                // Another job may have removed it just now.
                Err(error) if path.is_file() => {
                    Err(error).context(format!("cannot write {}", path.display()))
                }
                _ => Ok(()),
            },
        }
    }
}

/// The flags of a verb that writes its report unless it is asked not to.
#[derive(Args)]
pub struct ReportFlags {
    /// Where the HTML report goes [default: index.html in the reports directory]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write no HTML report
    #[arg(long, conflicts_with = "html")]
    no_html: bool,
}

impl ReportFlags {
    pub fn path(&self, places: &Places) -> Option<PathBuf> {
        (!self.no_html).then(|| self.html.clone().unwrap_or_else(|| places.reports().index()))
    }
}

/// Says where a report went. Only a table has room for that on standard output.
pub fn tell_of_report(path: &Path, format: Format) -> Result<()> {
    let line = format!("report: {}", path.display());
    if format == Format::Table {
        return print_lines([line]);
    }
    say(&line);
    Ok(())
}

/// The flags of a verb that writes a page only if it is asked to.
#[derive(Args)]
pub struct PageFlags {
    /// Also write a page here
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write no page, which is the default
    #[arg(long, conflicts_with = "html")]
    no_html: bool,
}

impl PageFlags {
    /// See [`claim`].
    pub fn claim(&self, others: &[&Path], places: &Places) -> Result<()> {
        claim(self.html.clone().map(|path| (Page::Html, path)).as_slice(), others, places)
    }

    pub fn write(&self, page: impl FnOnce() -> Result<String>) -> Result<()> {
        if let Some(path) = &self.html {
            store::write_file(path, page()?.as_bytes())?;
            say(&format!("report: {}", path.display()));
        }
        Ok(())
    }
}

/// What a file holds that an output would replace.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Nothing,
    /// A page that hiplab wrote as a result.
    Page,
    Recording,
    Other,
}

impl Content {
    /// A pipe is not opened, since it can be read only once.
    fn of(path: &Path) -> Self {
        if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            return Self::Nothing;
        }
        let text = store::read_text(path).unwrap_or_default();
        let is_a_page = text.starts_with("<!DOCTYPE html>") && text.contains("<title>hiplab: ")
            || text.lines().next().is_some_and(|line| line.starts_with("### ") && line.contains(" hiplab: "));
        if is_a_page {
            Self::Page
        } else if store::is_recording(&text) {
            Self::Recording
        } else {
            Self::Other
        }
    }
}

/// `path` with `.` and `..` resolved, and with symbolic links resolved in the part that exists.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    absolute.components().fold(PathBuf::new(), |mut start, part| {
        match part {
            Component::ParentDir => drop(start.pop()),
            part => start.push(part),
        }
        start.canonicalize().unwrap_or(start)
    })
}

/// Fails if `path` is a file that no verb may replace.
pub fn expect_replaceable(flag: &str, path: &Path, places: &Places) -> Result<()> {
    expect_no_loss(flag, path, Content::of(&resolved(path)), places)
}

fn expect_no_loss(flag: &str, path: &Path, content: Content, places: &Places) -> Result<()> {
    let (name, own) = (path.display(), resolved(path));
    if own.is_file() && own == resolved(places.config()) {
        bail!("{flag} {name} would overwrite the configuration; name another file");
    }
    if content == Content::Recording && own.starts_with(resolved(&places.store().0)) {
        bail!("{flag} {name} would overwrite a recording of a baseline; name another file");
    }
    let is_a_log = content == Content::Other && !store::is_special(path) && import::may_hold_output(&own);
    ensure!(!is_a_log, overwrites_measurements(flag, path));
    Ok(())
}

fn overwrites_measurements(flag: &str, path: &Path) -> String {
    format!("{flag} {} would overwrite measurements; name another file, or remove that one", path.display())
}

fn expect_free(page: Page, path: &Path, others: &[&Path], places: &Places) -> Result<()> {
    if store::is_special(path) {
        return Ok(());
    }
    let (flag, name, own) = (page.flag(), path.display(), resolved(path));
    let content = Content::of(&own);
    let is_foreign = matches!(content, Content::Recording | Content::Other);
    for other in others {
        let is_part = is_foreign && own.starts_with(resolved(other));
        ensure!(
            own != resolved(other) && !is_part,
            "{flag} {name} would overwrite a file that this command also reads or writes; name another file"
        );
    }
    expect_no_loss(flag, path, content, places)?;
    ensure!(content != Content::Recording, overwrites_measurements(flag, path));
    Ok(())
}

/// Withdraws what an earlier command left where `pages` are to go. `others` are the other files and
/// directories that this command reads or writes. If a page would overwrite something of value, this fails,
/// but only after it has dealt with the other pages.
pub fn claim(pages: &[(Page, PathBuf)], others: &[&Path], places: &Places) -> Result<()> {
    let claim = |(position, (page, path)): (usize, &(Page, PathBuf))| {
        let earlier = pages[..position].iter().map(|(_, path)| path.as_path());
        let others: Vec<_> = others.iter().copied().chain(earlier).collect();
        expect_free(*page, path, &others, places).and_then(|()| page.withdraw(path))
    };
    let outcomes: Vec<_> = pages.iter().enumerate().map(claim).collect();
    outcomes.into_iter().collect()
}

/// Withdraws the earlier results that a command line names, when it cannot be parsed.
pub fn withdraw_named(arguments: &[OsString]) {
    for page in [Page::Markdown, Page::Html] {
        let apart =
            arguments.windows(2).filter(|pair| pair[0] == page.flag()).map(|pair| Path::new(&pair[1]));
        let joined =
            arguments.iter().filter_map(|word| word.to_str()?.strip_prefix(page.flag())?.strip_prefix('='));
        for path in apart.chain(joined.map(Path::new)).filter(|path| Content::of(path) == Content::Page) {
            page.withdraw(path).unwrap_or_else(|error| say(&format!("warning: {error:#}")));
        }
    }
}

/// The recording at `path`, if there is one that measured something.
fn measurements_at(path: &Path) -> Option<Recording> {
    let is_file = path.is_file() && !store::is_special(path);
    is_file.then(|| store::read_recording(path).ok()).flatten().filter(|old| old.most_runs() > 0)
}

fn described(recording: &Recording) -> String {
    format!("the recording of {} ({})", recording.time.strftime("%F %R UTC"), recording.tally("measured"))
}

/// Writes the recording imported from `inputs` to the file of `--out`. An import can be repeated, so it must
/// not replace an input, nor replace measurements if it has none.
pub fn write_import(path: &Path, recording: &Recording, inputs: &[PathBuf], places: &Places) -> Result<()> {
    let name = path.display();
    let is_input = path.is_file() && inputs.iter().any(|input| resolved(path).starts_with(resolved(input)));
    ensure!(!is_input, "--out {name} would overwrite one of the inputs; name another file");
    expect_replaceable("--out", path, places)?;
    let earlier = measurements_at(path).as_ref().map(described);
    if let Some(earlier) =
        earlier.as_ref().filter(|_| recording.most_runs() == 0 && recording.failed().next().is_none())
    {
        bail!(
            "nothing was measured in these files, and {name} holds {earlier}; name another file, or remove that one"
        );
    }
    store::write_recording(path, recording)?;
    earlier.iter().for_each(|earlier| say(&format!("note: in {name}, this replaces {earlier}")));
    Ok(())
}

/// Writes `recording` to the file of `--out`, unless it is interrupted or empty and would replace
/// measurements. Returns the path that it was written to.
pub fn write_out(path: &Path, recording: &Recording, places: &Places) -> Result<PathBuf> {
    let Some(old) = measurements_at(path) else {
        return store::write_recording(path, recording).map(|()| path.to_owned());
    };
    let (name, is_empty) = (path.display(), recording.most_runs() == 0);
    let earlier = described(&old);
    let has_failures = recording.failed().next().is_some();
    if recording.interrupted || is_empty && !has_failures {
        let why = if recording.interrupted { "was interrupted" } else { "measured nothing" };
        say(&format!("note: {name} still holds {earlier}, since this one {why}"));
        return places.reports().add(recording);
    }
    // A failure is a result, and the next step of a job looks for it under this name.
    let rescued = has_failures.then(|| places.reports().add_replaced(&old)).transpose()?;
    store::write_recording(path, recording)?;
    let rescued = rescued.map_or(String::new(), |path| format!(", which is now {}", path.display()));
    say(&format!("note: in {name}, this replaces {earlier}{rescued}"));
    Ok(path.to_owned())
}
