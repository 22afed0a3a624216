//! A card for each finding, with its charts, its cases, its runs and its command.

use super::View;
use crate::compare::{self, CaseVerdict};
use crate::model::{capitalized, ceiling, count};
use crate::report::figures::{self, FindingFigures};
use crate::report::html::chart::runs::Runs;
use crate::report::html::chart::{Chart, sizes};
use crate::report::html::document::{Badge, Block, Finding, Section};
use crate::report::html::limits::{self, AS_JSON, MOST_CASES_OF_A_FINDING, MOST_FINDINGS};

/// If at most this many findings fail the gate, all start open. Otherwise only the first does, so that their
/// titles stay in view. Of other findings, this many are shown outside a fold.
const MOST_IN_SIGHT: usize = 3;

/// The findings whose verdict `belongs` here.
pub fn section(
    view: &View,
    anchor: &'static str,
    title: &'static str,
    belongs: fn(CaseVerdict) -> bool,
) -> Section {
    let all: Vec<_> = view.comparison.findings.iter().filter(|finding| belongs(finding.verdict)).collect();
    let (shown, left_out) = limits::first(&all, MOST_FINDINGS, "findings", AS_JSON);
    let fails = belongs(CaseVerdict::Slower);
    let cards = shown
        .iter()
        .enumerate()
        .map(|(position, it)| card(view, it, fails && (position == 0 || all.len() <= MOST_IN_SIGHT)));
    let mut blocks: Vec<_> = cards.collect();
    if !fails && blocks.len() > MOST_IN_SIGHT + 1 {
        let rest = blocks.split_off(MOST_IN_SIGHT);
        blocks.push(Block::fold(format!("{} smaller ones", rest.len()), rest));
    }
    Section::new(anchor, title, blocks.into_iter().chain(left_out))
}

fn card(view: &View, finding: &compare::Finding, is_open: bool) -> Block {
    let comparison = view.comparison;
    let typical = &comparison.cases[finding.typical];
    let figures = FindingFigures::of(comparison, finding).map(|figures| figures.to_string());
    let explanation = finding.explanation.as_ref().map(ToString::to_string);
    let explanation = explanation.as_deref();
    let mut blocks = Vec::new();
    blocks.extend(
        explanation.filter(|_| figures.is_some()).map(|why| Block::paragraph(capitalized(why) + ".")),
    );
    if figures.is_some() {
        let runs = match finding.metric.and_then(|kind| typical.find_metric(kind)) {
            Some(metric) => Some(Runs::of_metric(metric)),
            None => Runs::of_time(typical),
        };
        let runs = runs.filter(|runs| runs.count() > 1);
        let caption = match finding.members.len() {
            1 => "Its runs".to_owned(),
            _ => format!("The runs of its typical case: {}", view.titles.case(&typical.info)),
        };
        let charts = size_chart(view, finding).into_iter().chain(runs.as_ref().map(|it| it.chart(caption)));
        blocks.push(Block::Columns(charts.map(Block::Chart).collect()));
        blocks.extend(runs.map(|runs| Block::fold("The value of each run", runs.table().into_block())));
    }

    let mut members = finding.members.clone();
    members.sort_by(|&a, &b| {
        figures::weight(&comparison.cases[b]).total_cmp(&figures::weight(&comparison.cases[a]))
    });
    let remedy = "a search for the finding's title lists them all";
    let (shown, left_out) = limits::first(&members, MOST_CASES_OF_A_FINDING, "cases", remedy);
    blocks.push(Block::Fold {
        title: if members.len() == 1 {
            "Its case".to_owned()
        } else {
            format!("Its {}", count(members.len(), "case"))
        },
        is_open: figures.is_none(),
        blocks: view.table(shown).into_iter().chain(left_out).collect(),
    });
    if figures.is_some() {
        let label = if members.len() > 1 { "Typical case" } else { "Id" };
        blocks.push(Block::Id { label, id: typical.info.id.to_string() });
    }
    blocks.push(Block::caption("To measure it again:"));
    blocks.extend(Block::command(&finding.repro_command));
    Block::Finding(Finding {
        badge: Badge { verdict: finding.verdict, word: finding.label() },
        title: finding.title.clone(),
        figures: figures.or(explanation.map(str::to_owned)),
        cases: finding.members.clone(),
        is_open,
        blocks,
    })
}

/// A chart of the typical case's series or, if that has one size, of the longest series among the finding's
/// cases.
fn size_chart(view: &View, finding: &compare::Finding) -> Option<Chart> {
    let cases = &view.comparison.cases;
    finding.band.filter(|_| finding.metric.is_none())?;
    let series_of = |case: &usize| &view.series[view.series_of[case]];
    let shown = match series_of(&finding.typical).cases.len() {
        1 => *finding.members.iter().max_by_key(|case| series_of(case).cases.len())?,
        _ => finding.typical,
    };
    let (series, case) = (series_of(&shown), &cases[shown]);
    let members: Vec<_> = series.cases.iter().map(|&case| &cases[case]).collect();
    let own = series.cases.iter().filter(|case| finding.members.binary_search(case).is_ok());
    let sizes: Vec<_> = own.filter_map(|&case| cases[case].info.axes.size).collect();
    let band = [*sizes.first()?, *sizes.last()?];
    let ceiling = ceiling(&view.comparison.head.metadata.hardware, &case.info);
    sizes::series(view.titles.series(series.name), &members, ceiling, Some((case, band)))
}
