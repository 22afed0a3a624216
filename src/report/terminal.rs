//! Text for a terminal. Colour only repeats what a word says.

use anstyle::{AnsiColor, Style};

use super::diagnostics;
use super::figures::{self, FindingFigures};
use super::summary;
use super::{LONGEST_COMMAND, layout};
use crate::compare::fleet::NodeFinding;
use crate::compare::{CaseComparison, CaseVerdict, Comparison, ReproCommand, Verdict};
use crate::model::{Bytes, Percent, count, grouped, plain};

/// More inconclusive cases than this would bury the findings.
const MOST_INCONCLUSIVE: usize = 5;
const MOST_FINDINGS: usize = 30;
/// A comparison that has no verdict lists this many cases.
const MOST_UNJUDGED: usize = 40;

pub(super) fn style(verdict: CaseVerdict) -> Style {
    match verdict {
        CaseVerdict::Failed | CaseVerdict::Missing | CaseVerdict::Slower => {
            AnsiColor::Red.on_default().bold()
        }
        CaseVerdict::Faster => AnsiColor::Blue.on_default().bold(),
        CaseVerdict::Accepted | CaseVerdict::Inconclusive | CaseVerdict::NotComparable => {
            AnsiColor::Yellow.on_default()
        }
        CaseVerdict::New | CaseVerdict::Unchanged | CaseVerdict::Skipped => Style::new(),
    }
}

/// Lines of text for a terminal. Everything but their tags has its control characters escaped here.
#[derive(Default)]
pub struct Text(pub String);

impl Text {
    pub fn line(&mut self, text: &str) {
        self.0 += &(plain(text.trim_end()) + "\n");
    }

    pub fn tagged(&mut self, tag: &str, style: Style, text: &str) {
        self.0 += &format!("{style}{tag:<13}{style:#} {}\n", plain(text.trim_end()));
    }

    pub fn note(&mut self, tag: &str, text: &str) {
        self.tagged(tag, Style::new(), text);
    }

    /// Adds a command. A long one is left out, and never cut.
    pub(super) fn command(&mut self, rerun: &ReproCommand) {
        match rerun.to_string() {
            command if command.len() <= LONGEST_COMMAND => self.note("", &command),
            _ => self.note("", "the command that measures these again is long; --format json has it"),
        }
    }

    /// Adds the first `most` of `all`, and counts the rest by `noun`.
    pub(super) fn up_to<T>(
        &mut self,
        most: usize,
        noun: &str,
        all: &[T],
        mut add: impl FnMut(&mut Self, &T),
    ) {
        all.iter().take(most).for_each(|item| add(self, item));
        if let Some(rest @ 1..) = all.len().checked_sub(most) {
            self.note("", &format!("and {}; --all shows them", count(rest, noun)));
        }
    }

    /// Ends a paragraph, if one is open.
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }
}

/// The rows with their cells lined up.
pub fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| {
        rows.iter()
            .filter(|row| column + 1 < row.len())
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
            .min(160)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    rows.iter()
        .map(|row| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}"));
            cells.collect::<Vec<_>>().join("  ")
        })
        .collect()
}

fn heading(text: &mut Text, comparison: &Comparison) {
    text.line(&format!("{}   {}", figures::sides(comparison), figures::circumstances(comparison)));
    comparison
        .head
        .metadata
        .hardware
        .disclaimer()
        .into_iter()
        .for_each(|disclaimer| text.note("note", disclaimer));
    comparison.differences.iter().for_each(|difference| text.note("changed", &difference.to_string()));
    text.gap();
}

fn footnotes(text: &mut Text, comparison: &Comparison) {
    text.gap();
    for drift in &comparison.drift {
        let style = if drift.fails_gate() { style(CaseVerdict::Slower) } else { Style::new() };
        text.tagged("machine", style, &drift.to_string());
    }
    figures::skips(comparison).iter().for_each(|reason| text.note("skipped", reason));
    diagnostics::format_warnings(comparison)
        .iter()
        .for_each(|warning| text.tagged("warning", style(CaseVerdict::Inconclusive), warning));
    comparison.notes.iter().for_each(|note| text.note("note", &note.to_string()));
    text.gap();
    let overall = match comparison.verdict() {
        Verdict::Broken | Verdict::Regressed => style(CaseVerdict::Slower),
        Verdict::Suspected => style(CaseVerdict::Inconclusive).bold(),
        Verdict::Pass | Verdict::NotComparable => Style::new().bold(),
    };
    text.0 += &format!("{overall}{}{overall:#}\n", plain(&summary::format_summary(comparison)));
}

fn findings(text: &mut Text, comparison: &Comparison, most: usize) {
    text.up_to(most, "smaller finding", &comparison.findings, |text, finding| {
        text.tagged(finding.label(), style(finding.verdict), &finding.title);
        FindingFigures::of(comparison, finding)
            .iter()
            .for_each(|figures| text.note("", &figures.to_string()));
        finding.explanation.iter().for_each(|explanation| text.note("", &explanation.to_string()));
        let which = if finding.members.len() > 1 { "typical case" } else { "case" };
        text.note("", &format!("{which}: {}", comparison.cases[finding.typical].info.id));
        if finding.verdict.fails_gate() {
            text.command(&finding.repro_command);
        }
    });
    let failing = comparison.findings.iter().filter(|finding| finding.verdict.fails_gate());
    figures::rerun_notes(failing.map(|finding| &finding.repro_command))
        .iter()
        .for_each(|note| text.note("note", note));
}

pub fn comparison(comparison: &Comparison, every_case: bool) -> String {
    let mut text = Text::default();
    summary::format_first_line(comparison).iter().for_each(|line| text.line(line));
    heading(&mut text, comparison);
    let max_count = if every_case { usize::MAX } else { MOST_FINDINGS };
    findings(&mut text, comparison, max_count);
    add_suspected_cases(&mut text, comparison, max_count);
    text.gap();
    if every_case {
        cases(&mut text, comparison, usize::MAX);
    } else if comparison.verdict() == Verdict::NotComparable && comparison.base.is_some() {
        // With no verdict to give, the figures are all there is to show.
        cases(&mut text, comparison, MOST_UNJUDGED);
    } else {
        inconclusive_cases(&mut text, comparison);
    }
    footnotes(&mut text, comparison);
    text.0
}

fn add_suspected_cases(text: &mut Text, comparison: &Comparison, max_count: usize) {
    text.up_to(max_count, "more suspected case", &comparison.list_suspected(), |text, (case, _)| {
        text.tagged(
            "suspected",
            style(CaseVerdict::Inconclusive).bold(),
            &comparison.titles().case(&case.info),
        );
        text.note("", &figures::remarks(case));
        text.note("", &format!("case: {}", case.info.id));
    });
    summary::find_command_note(comparison).iter().for_each(|note| text.note("note", note));
}

fn cases(text: &mut Text, comparison: &Comparison, most: usize) {
    let mut cases = figures::worst_first(comparison);
    cases.retain(|case| case.time.verdict != CaseVerdict::Skipped);
    let row = |case: &&CaseComparison| {
        let [base, head] =
            [case.base_time(), case.head_time()].map(|time| figures::measured(&case.info, time));
        vec![
            comparison.titles().case(&case.info),
            format!("{base:>9} → {head:>9}"),
            figures::change(case),
            case.info.id.to_string(),
            figures::remarks(case),
        ]
    };
    let mut lines = aligned(&cases.iter().take(most).map(row).collect::<Vec<_>>()).into_iter();
    text.up_to(most, "more case", &cases, |text, case| {
        let tag = format!("{:<14}", case.overall_label());
        text.tagged(&tag, style(case.overall_verdict()), &lines.next().unwrap_or_default());
    });
}

fn inconclusive_cases(text: &mut Text, comparison: &Comparison) {
    let mut cases = figures::worst_first(comparison);
    cases.retain(|case| {
        case.overall_verdict() == CaseVerdict::Inconclusive
            && case.should_report()
            && case.find_suspected().is_none()
    });
    for case in cases.iter().take(MOST_INCONCLUSIVE) {
        text.tagged(
            case.overall_label(),
            style(CaseVerdict::Inconclusive),
            &comparison.titles().case(&case.info),
        );
        text.note("", &figures::remarks(case));
        text.note("", &format!("case: {}", case.info.id));
    }
    if let Some(rest @ 1..) = cases.len().checked_sub(MOST_INCONCLUSIVE) {
        text.note("", &format!("and {rest} more; --all shows every case"));
    }
}

/// A recording by itself, with a row for each measured case. Without `every_case`, it has only those for
/// which Criterion has printed nothing.
pub fn recording(alone: &Comparison, find_outlier_components: &[NodeFinding], every_case: bool) -> String {
    let mut text = Text::default();
    heading(&mut text, alone);
    let is_all_scan = alone.cases.iter().all(|case| case.info.is_scan || case.time.head.is_none());
    let measured = alone.cases.iter().filter(|case| case.time.head.is_some());
    let listed = measured.filter(|case| every_case || case.info.fixed_samples.is_some());
    for (name, cases) in grouped(listed.map(|case| (case.info.series(), case))) {
        text.line(&alone.titles().series(name));
        match figures::of_scan(&cases).filter(|_| cases[0].info.is_scan && !is_all_scan) {
            Some(summary) => text.line(&format!("  {summary}  {name}")),
            None => aligned(&cases.into_iter().filter_map(measured_row).collect::<Vec<_>>())
                .iter()
                .for_each(|row| text.line(row)),
        }
    }
    text.gap();
    let contests = if every_case { layout::contests(&alone.cases, alone.titles()) } else { Vec::new() };
    for contest in contests.iter().filter(|contest| contest.columns().len() > 1) {
        let winners = contest.fastest(&alone.cases).into_iter();
        let winners: Vec<_> =
            winners.filter_map(|(size, (method, _))| Some((size?.rounded(), method))).collect();
        text.note("fastest", &alone.titles().series(&contest.name));
        for band in winners.chunk_by(|a, b| a.1 == b.1) {
            let last = band[1..].last().map_or(String::new(), |(size, _)| format!(" to {size}"));
            text.note("", &format!("{}{last}: {}", band[0].0, band[0].1));
        }
    }
    text.gap();
    for part in find_outlier_components {
        text.tagged("odd", style(CaseVerdict::Inconclusive), &super::fleet::headline(part));
        super::fleet::add_evidence(&mut text, alone.titles(), part);
    }
    findings(&mut text, alone, usize::MAX);
    footnotes(&mut text, alone);
    text.0
}

/// The size, the time, the spread of the runs, the rates, the id and what else is known.
fn measured_row(case: &CaseComparison) -> Option<Vec<String>> {
    let (head, info) = (case.time.head.as_ref()?, &case.info);
    let noise = if head.runs() > 1 { format!("±{}", Percent(head.noise())) } else { String::new() };
    let mut details = figures::details(case);
    details.retain(|detail| !detail.starts_with("peer capable") && !detail.starts_with("shape"));
    Some(vec![
        format!("{:>10}", info.axes.size.map(Bytes::rounded).unwrap_or_default()),
        format!("{:>9}", figures::time(figures::real_time(info, Some(head.time())))),
        format!("{noise:<5}"),
        figures::rates(info, head.time()),
        info.id.to_string(),
        details.join("; "),
    ])
}
