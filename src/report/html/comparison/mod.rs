//! The pages of a comparison and of a single recording: which sections each has, and their shorter ones.

mod cases;
mod findings;
mod grids;
mod links;
mod methods;
mod metrics;

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::document::{Anchor, Badge, Block, Cell, Heading, Page, Prose, Row, Section, Table};
use super::limits::{self, AS_JSON, MOST_CASES, MOST_ROWS};
use super::{data_sheet, history};
use crate::compare::fleet::NodeFinding;
use crate::compare::{CaseComparison, CaseVerdict, Comparison, History, NoiseModel, Variant, Verdict};
use crate::model::{CaseId, Environment, Hardware, Titles, count};
use crate::report::diagnostics;
use crate::report::figures;
use crate::report::layout::{self, Series};
use crate::report::summary;

const MAX_SUSPECTED_ROWS: usize = 100;

/// A comparison, with what all its sections look up.
pub struct View<'a> {
    pub comparison: &'a Comparison,
    pub titles: Titles,
    series: Vec<Series<'a>>,
    /// For each case, the position of its series in `series`.
    series_of: HashMap<usize, usize>,
    /// Whether the page has room for each case.
    is_listed: Vec<bool>,
    /// On a data sheet, the cases that are slower than those of the machine's like parts.
    odd: HashSet<&'a CaseId>,
}

impl<'a> View<'a> {
    fn new(comparison: &'a Comparison) -> Self {
        let cases = &comparison.cases;
        let mut worst_first: Vec<_> = (0..cases.len()).collect();
        worst_first.sort_by_cached_key(|&case| cases[case].overall_verdict());
        let mut is_listed = vec![false; cases.len()];
        worst_first.into_iter().take(MOST_CASES).for_each(|case| is_listed[case] = true);
        let series = layout::series(cases);
        let places =
            series.iter().enumerate().flat_map(|(at, it)| it.cases.iter().map(move |&case| (case, at)));
        Self {
            comparison,
            titles: comparison.titles(),
            series_of: places.collect(),
            series,
            is_listed,
            odd: HashSet::new(),
        }
    }

    pub fn anchor(&self, case: usize) -> Option<Anchor> {
        self.is_listed[case].then_some(Anchor::Case(case))
    }

    /// With nothing to compare with, a case is not new but simply measured.
    fn badge(&self, case: &CaseComparison) -> Badge {
        match Badge::of_case(case) {
            badge if badge.verdict == CaseVerdict::New && self.comparison.base.is_none() => {
                Badge { word: "measured", ..badge }
            }
            badge => badge,
        }
    }

    /// How many of `cases` have each verdict, worst first.
    fn counts(&self, cases: impl Iterator<Item = usize>) -> Vec<(Badge, usize)> {
        Badge::tally(cases.map(|case| self.badge(&self.comparison.cases[case])))
    }

    /// A table of cases from any series, each with a link to its own row.
    fn table(&self, cases: &[usize]) -> Option<Block> {
        let row = |&position: &usize| {
            let case = &self.comparison.cases[position];
            Row::new([
                Cell::case(self.titles, &case.info, self.anchor(position)),
                Cell::quoted(&case.info, case.base_time()),
                Cell::quoted(&case.info, case.head_time()),
                Cell::maybe(case.change(), Cell::Change),
                Cell::maybe(case.time.interval, Cell::Interval),
                Cell::text(figures::remarks(case)),
            ])
        };
        let titles = ["Case", "Base", "Head", "Change in time", "95% interval", "Remarks"];
        Table::new(titles, cases.iter().map(row)).into_block()
    }
}

/// `baseline` is the history of the base, if it has one.
pub fn comparison(comparison: &Comparison, baseline: Option<&History>) -> Result<String> {
    let Some(base) = &comparison.base else { return recording(comparison, &[]) };
    let view = &View::new(comparison);
    let suspects: HashSet<_> =
        comparison.findings.iter().map(|finding| &comparison.cases[finding.typical].info.id).collect();
    let mut sections = vec![
        findings::section(view, "findings", "Findings", CaseVerdict::fails_gate),
        build_suspected_section(view),
        machine(comparison),
        findings::section(view, "accepted", "Accepted slowdowns", |it| it == CaseVerdict::Accepted)
            .explained("These pass the gate, because `[[accept]]` in the configuration allows them."),
        notes(comparison),
        findings::section(view, "improvements", "Improvements", |it| it == CaseVerdict::Faster),
        inconclusive(view),
        metrics::section(view),
        links::section(view),
        methods::section(view),
        cases::section(view),
    ];
    sections.extend(baseline.map(|baseline| history::of_a_baseline(baseline, &suspects)));
    sections.push(environment(comparison));
    Page { heading: heading(view, base), sections }.finish()
}

/// The page of a single recording. `find_outlier_components` are its GPUs and links that are slower than like ones.
pub fn recording(alone: &Comparison, find_outlier_components: &[NodeFinding]) -> Result<String> {
    let odd =
        find_outlier_components.iter().flat_map(|part| &part.cases).map(|figure| &figure.info.id).collect();
    let (view, about) = (&View { odd, ..View::new(alone) }, &alone.head.metadata);
    let failed = alone.count_by_verdict(CaseVerdict::Failed);
    let mut heading = Heading {
        kind: "data sheet",
        verdict: (failed > 0).then_some(Verdict::Broken),
        title: match (about.hardware == Hardware::unknown(), about.machine.is_unnamed()) {
            (true, true) => alone.head.label(),
            (true, false) => about.machine.name.clone(),
            (false, true) => about.hardware.to_string(),
            (false, false) => format!("{} on {}", about.hardware, about.machine.name),
        },
        conclusions: vec![Prose(match failed {
            0 => "This is one recording, compared with nothing.".to_owned(),
            _ => format!("{} failed. This is one recording, compared with nothing.", count(failed, "case")),
        })],
        counts: view.counts(0..alone.cases.len()),
        facts: vec![
            ("Recording", side(&alone.head)),
            ("Driver", about.environment.driver().to_owned()),
            ("Runs", format!("{}{}", if alone.head.is_uneven { "up to " } else { "" }, alone.head.runs)),
        ],
        disclaimer: about.hardware.disclaimer(),
    };
    heading.facts.retain(|(_, value)| value != "unknown");
    let sections = vec![
        findings::section(view, "findings", "Failures", CaseVerdict::fails_gate),
        data_sheet::find_outlier_components(view, find_outlier_components),
        data_sheet::peaks(view),
        links::section(view),
        methods::section(view),
        notes(alone),
        metrics::section(view),
        cases::section(view),
        environment(alone),
    ];
    Page { heading, sections }.finish()
}

/// A log that has no date is dated when it is read, so only measured recordings and baselines show theirs.
fn side(side: &Variant) -> String {
    match side.metadata.sampling.is_some() || side.path.is_none() {
        true => format!("{}, {}", side.label(), side.metadata.time.strftime("%F %R UTC")),
        false => side.label(),
    }
}

fn heading(view: &View, base: &Variant) -> Heading {
    /// The heading lists this many changes of the environment. The environment's section has the rest.
    const MOST_CHANGES: usize = 3;
    let comparison = view.comparison;
    let mut facts = vec![
        ("Base", side(base)),
        ("Head", side(&comparison.head)),
        ("Measured", figures::circumstances(comparison)),
    ];
    let (changes, rest) = comparison.differences.split_at(comparison.differences.len().min(MOST_CHANGES));
    facts.extend(changes.iter().map(|difference| ("Changed", difference.to_string())));
    facts.extend((!rest.is_empty()).then(|| ("Changed", format!("{} more, under Environment", rest.len()))));
    let (mut title, _) = summary::format_lead(comparison);
    let broken =
        comparison.count_by_verdict(CaseVerdict::Failed) + comparison.count_by_verdict(CaseVerdict::Missing);
    if broken > 0 {
        title += &format!(": {} failed or went missing", count(broken, "case"));
        match comparison.count_by_verdict(CaseVerdict::Slower) {
            0 => {}
            1 => title += ", and 1 is slower",
            slower => title += &format!(", and {slower} are slower"),
        }
    }
    Heading {
        kind: "comparison",
        verdict: Some(comparison.verdict()),
        title,
        conclusions: summary::format_assurance(comparison).into_iter().map(Prose).collect(),
        counts: view.counts(0..comparison.cases.len()),
        facts,
        disclaimer: comparison.head.metadata.hardware.disclaimer(),
    }
}

fn build_step_blocks(step: summary::NextStep) -> impl Iterator<Item = Block> {
    [Block::paragraph(step.text)]
        .into_iter()
        .chain(step.command.as_ref().map(Block::command).unwrap_or_default())
}

fn build_suspected_section(view: &View) -> Section {
    let comparison = view.comparison;
    let next_step =
        summary::find_next_step(comparison).filter(|_| comparison.verdict() == Verdict::Suspected);
    let suspected =
        (0..comparison.cases.len()).filter(|&case| comparison.cases[case].find_suspected().is_some());
    let suspected: Vec<_> = suspected.collect();
    let (shown, rest) = suspected.split_at(suspected.len().min(MAX_SUSPECTED_ROWS));
    let rest = (!rest.is_empty())
        .then(|| Block::paragraph(format!("{} more; `--format json` has them all.", rest.len())));
    let blocks = next_step.into_iter().flat_map(build_step_blocks).chain(view.table(shown)).chain(rest);
    Section::new("suspected", "Suspected regressions", blocks)
        .explained("Measuring ended before these were proven or ruled out, so the result is no pass.")
}

fn machine(comparison: &Comparison) -> Section {
    let drift = comparison.drift.iter().map(|drift| {
        let verdict = if drift.fails_gate() { CaseVerdict::Slower } else { CaseVerdict::Inconclusive };
        Block::remark(Badge { verdict, word: "machine" }, drift.to_string())
    });
    let next_step =
        summary::find_next_step(comparison).filter(|_| comparison.verdict() != Verdict::Suspected);
    let section = Section::new(
        "machine",
        "The machine",
        drift.chain(next_step.into_iter().flat_map(build_step_blocks)),
    );
    match comparison.noise_model {
        NoiseModel::Stored => {
            section.explained("How the machine itself has changed, apart from the software.")
        }
        _ => section,
    }
}

fn notes(comparison: &Comparison) -> Section {
    let warnings =
        diagnostics::format_warnings(comparison).into_iter().map(|warning| (Badge::WARNING, warning));
    let notes = comparison.notes.iter().map(|note| (Badge::NOTE, note.to_string()));
    Section::new("notes", "Notes", limits::remarks(warnings.chain(notes)))
}

/// Brief cases that show no sign of a change are only counted.
fn inconclusive(view: &View) -> Section {
    let cases = &view.comparison.cases;
    let mut open: Vec<_> =
        (0..cases.len()).filter(|&case| cases[case].overall_verdict() == CaseVerdict::Inconclusive).collect();
    let all = open.len();
    open.retain(|&case| cases[case].should_report());
    open.sort_by(|&a, &b| figures::weight(&cases[b]).total_cmp(&figures::weight(&cases[a])));
    let (shown, left_out) =
        limits::first(&open, MOST_ROWS, "inconclusive cases", "the list of all cases has them");
    let table = view.table(shown).map(|table| {
        let title = format!("{} that the runs could not decide", count(open.len(), "case"));
        Block::fold(title, [table].into_iter().chain(left_out))
    });
    let quiet = (all > open.len()).then(|| {
        Block::caption(format!(
            "{} measured only briefly, with no sign of a change; the list of all cases has them.",
            count(all - open.len(), "other case") + if all - open.len() == 1 { " was" } else { " were" }
        ))
    });
    Section::new("inconclusive", "Inconclusive", table.into_iter().chain(quiet)).explained(
        "These pass the gate unless they are suspected. What a case could hide is the upper end of its interval or, \
         if that is more, the slowdown that its test would still miss one time in five.",
    )
}

fn environment(comparison: &Comparison) -> Section {
    let about = &comparison.head.metadata;
    let origin = [("recording", about.id.to_string()), ("written by", about.tool.clone())];
    let entries =
        origin.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(about.environment.entries());
    let rows = entries.map(|(name, value)| {
        // rccl-tests and nccl-tests have the same output format.
        let is_either = name == Environment::IMPORTED_FROM && value == "nccl-tests";
        Row::new([Cell::Text(name), Cell::text(if is_either { "rccl-tests or nccl-tests" } else { &value })])
    });
    let (differences, left_out) = limits::first(&comparison.differences, MOST_ROWS, "differences", AS_JSON);
    let title = if comparison.base.is_some() {
        "All of the head's environment"
    } else {
        "Driver, libraries and settings"
    };
    let all = Block::fold(title, Table::new(["Name", "Value"], rows).into_block());
    let blocks = Block::differences(differences, ["Base", "Head"]).into_iter().chain(left_out);
    Section::new("environment", "Environment", blocks.chain([all]))
}
