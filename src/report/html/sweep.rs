//! The page of a sweep of settings: its winners, and then every series with every combination.

use anyhow::Result;

use super::chart::{Axis, Chart, MOST_LINES, Mark, Panel, Role, Shape, sizes};
use super::document::Finding;
use super::document::{Badge, Block, Cell, Entry, Group, Heading, Listing, Page, Row, Section, Table};
use super::limits::{self, AS_JSON, MOST_DETAILED_SERIES, MOST_FINDINGS, MOST_SWEEP_CELLS};
use crate::compare::CaseVerdict;
use crate::compare::sweep::{SizeBand, Sweep, SweptCase, SweptSeries};
use crate::model::{Bytes, capitalized, grouped};
use crate::report::sweep::{MATRIX_KEY, band_sentence, band_tag, circumstances, exclusion_sentence, matrix};

pub fn sweep(sweep: &Sweep) -> Result<String> {
    let label = |(position, combination)| {
        format!("{combination}{}", if sweep.has_compared(position) { "" } else { " (not compared)" })
    };
    let combinations: Vec<_> = sweep.combinations.iter().enumerate().map(label).collect();
    let heading = Heading {
        kind: "sweep of settings",
        verdict: Some(sweep.verdict()),
        title: crate::report::sweep::format_summary(sweep),
        facts: vec![("Measured", circumstances(sweep)), ("Combinations", combinations.join("; "))],
        disclaimer: sweep.side.metadata.hardware.disclaimer(),
        ..Heading::default()
    };
    let exclusions = sweep.exclusions.iter().map(|it| (Badge::of(it.verdict), exclusion_sentence(sweep, it)));
    let warnings = sweep.warnings.iter().map(|warning| (Badge::WARNING, warning.to_string()));
    let notes = Section::new("notes", "Notes", limits::remarks(exclusions.chain(warnings)));
    Page { heading, sections: vec![notes, winners(sweep), all_series(sweep)] }.finish()
}

fn badge(band: &SizeBand) -> Badge {
    let (verdict, word) = band_tag(band);
    Badge { verdict, word }
}

fn bands<'a>(sweep: &'a Sweep, series: &'a SweptSeries) -> impl Iterator<Item = Block> {
    series.bands.iter().map(|band| Block::remark(badge(band), band_sentence(sweep, series, band)))
}

/// The combinations that win at some size.
fn winning(sweep: &Sweep, series: &SweptSeries) -> Vec<String> {
    let winners = grouped(series.bands.iter().filter_map(|band| Some((band.winner?, ()))));
    winners.into_iter().map(|(winner, _)| sweep.combinations[winner].to_string()).collect()
}

fn winners(sweep: &Sweep) -> Section {
    let won: Vec<_> =
        sweep.series.iter().filter(|it| it.bands.iter().any(|band| band.winner.is_some())).collect();
    let (shown, left_out) = limits::first(&won, MOST_FINDINGS, "winners", "the list of all series has them");
    let cards = shown.iter().enumerate().map(|(position, series)| {
        Block::Finding(Finding {
            badge: Badge::of(CaseVerdict::Faster),
            title: sweep.titles().series(&series.name),
            figures: Some(winning(sweep, series).join("; ")),
            cases: Vec::new(),
            is_open: position < 3,
            blocks: bands(sweep, series).chain(chart(sweep, series)).collect(),
        })
    });
    Section::new("winners", "Winners", cards.chain(left_out))
}

fn all_series(sweep: &Sweep) -> Section {
    let mut cells = 0;
    let fits = |series: &&SweptSeries| {
        cells += (series.cases.len() + 1) * (sweep.combinations.len() + 2);
        cells <= MOST_SWEEP_CELLS
    };
    let fitting = sweep.series.iter().take_while(fits).take(MOST_DETAILED_SERIES).count();
    let (shown, rest) = sweep.series.split_at(fitting);
    let badges = |series: &SweptSeries| -> Vec<_> {
        series.bands.iter().flat_map(|band| band.cases.clone().map(|_| badge(band))).collect()
    };
    let entry = |series: &SweptSeries| {
        let (title, mut figures) = (sweep.titles().series(&series.name), matrix(sweep, series));
        let titles = figures.remove(0);
        let rows =
            figures.into_iter().zip(&series.cases).zip(badges(series)).map(|((cells, case), badge)| Row {
                item: Some((badge.verdict, case.info.axes.size)),
                ..Row::new(
                    cells
                        .into_iter()
                        .map(|cell| Cell::maybe(Some(cell).filter(|it| !it.is_empty()), Cell::Figure)),
                )
            });
        let table = Table::new(titles, rows).into_block();
        let id = Block::Id { label: "Id", id: series.name.clone() };
        let best = badges(series).into_iter().min_by_key(|badge| badge.verdict);
        Entry {
            anchor: None,
            keywords: [series.name.clone()]
                .into_iter()
                .chain(winning(sweep, series))
                .collect::<Vec<_>>()
                .join(" "),
            item: None,
            cells: vec![Cell::Text(title), Cell::Count(series.cases.len()), Cell::maybe(best, Cell::Verdict)],
            is_open: false,
            blocks: [id]
                .into_iter()
                .chain(bands(sweep, series))
                .chain(chart(sweep, series))
                .chain(table)
                .collect(),
        }
    };
    let groups = grouped(shown.iter().map(|series| (sweep.titles().group(&series.name), series)));
    let is_one = groups.len() == 1;
    let groups = groups.into_iter().map(|(title, members)| {
        let counts = Badge::tally(members.iter().flat_map(|series| badges(series)));
        Group::new(title, counts, &["Series", "Sizes", "Result"], members.into_iter().map(entry).collect())
            .open_if(is_one)
    });
    let counts = Badge::tally(shown.iter().flat_map(badges));
    let listing = Listing { items: "cases", examples: "all-reduce 4 MiB", counts, groups: groups.collect() };
    let left_out = limits::left_out(rest.iter().map(|series| series.cases.len()).sum(), "cases", AS_JSON);
    let listing = (!shown.is_empty()).then_some(Block::Listing(listing));
    Section::new("all", "All series", left_out.into_iter().chain(listing))
        .explained(capitalized(MATRIX_KEY) + ".")
}

/// Each combination's speed over the default's, by size. Rates would hide all but the largest sizes.
fn chart(sweep: &Sweep, series: &SweptSeries) -> Vec<Block> {
    let line = |combination: usize| -> Vec<_> {
        let point = |case: &SweptCase| {
            Some((
                Axis::place_of(case.info.axes.size?),
                1.0 / (1.0 + case.entries[combination].as_ref()?.change.0),
            ))
        };
        series.cases.iter().filter_map(point).collect()
    };
    let mut lines: Vec<_> =
        (0..sweep.combinations.len()).map(|combination| (combination, line(combination))).collect();
    lines.retain(|(_, points)| points.len() > 1);
    let wins = |combination| series.bands.iter().any(|band| band.winner == Some(combination));
    lines.sort_by_key(|&(combination, _)| !wins(combination));
    let (lines, left_out) =
        limits::first(&lines, MOST_LINES, "chart's lines", "the series' table has every combination");
    if lines.is_empty() {
        return Vec::new();
    }
    let speeds = lines.iter().flat_map(|(_, points)| points).map(|(_, speed)| *speed);
    let y = Axis::linear(speeds.chain([0.9, 1.1])).relabelled(|_, label| format!("{label}×"));
    let curves = lines.iter().enumerate().flat_map(|(position, (combination, points))| {
        sizes::curve(Role::Rival(position), points.clone(), &sweep.combinations[*combination].to_string())
    });
    let marks =
        [Mark::named(Role::Reference, Shape::Level(1.0), "the default")].into_iter().chain(curves).collect();
    let x = Axis::sizes(series.cases.iter().map(|case| case.info.axes.size.unwrap_or(Bytes(1))));
    let panel = Panel { height: 200, title: "speed over the default's".to_owned(), y, marks };
    [Block::Chart(Chart::new("By size", (x, "size"), &[panel]))].into_iter().chain(left_out).collect()
}
