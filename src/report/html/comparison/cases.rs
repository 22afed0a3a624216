//! Every case, folded by suite and by series.

use super::View;
use crate::compare::{CaseComparison, CaseVerdict};
use crate::model::{CaseInfo, Percent, ceiling, grouped};
use crate::report::figures;
use crate::report::html::chart::runs::Runs;
use crate::report::html::chart::sizes;
use crate::report::html::document::{Badge, Block, Cell, Entry, Group, Listing, Row, Section, Table};
use crate::report::html::limits::{self, AS_JSON, MOST_CASES, MOST_DETAILED_SERIES};
use crate::report::layout::Series;
use crate::report::reasons;

const COLUMNS: [&str; 6] =
    ["Series", "Sizes", "Largest change in time", "Peak rate", "Least latency", "Verdict"];
/// A page with up to this many series starts with its groups open...
const MOST_SERIES_IN_SIGHT: usize = 12;
/// ...and one with up to this many, with the series open too.
const MOST_OPEN_SERIES: usize = 2;

pub fn section(view: &View) -> Section {
    let comparison = view.comparison;
    let listed = |series: &Series| -> Vec<_> {
        series.cases.iter().copied().filter(|&it| view.is_listed[it]).collect()
    };
    let mut all: Vec<_> = view.series.iter().map(|series| (series.name, listed(series))).collect();
    all.retain(|(_, cases)| !cases.is_empty());
    // Changes come first. Otherwise series stay in the order of the plan, which has like ones together.
    let urgency = |verdict: CaseVerdict| {
        if verdict == CaseVerdict::Skipped { verdict } else { verdict.min(CaseVerdict::Inconclusive) }
    };
    all.sort_by_cached_key(|(_, cases)| {
        cases.iter().map(|&it| urgency(comparison.cases[it].overall_verdict())).min()
    });

    let ranked = all.iter().enumerate().map(|(rank, series)| (view.titles.group(series.0), (rank, series)));
    let groups = grouped(ranked).into_iter().map(|(title, members)| {
        let counts = view.counts(members.iter().flat_map(|(_, (_, cases))| cases.iter().copied()));
        let entries = members
            .iter()
            .map(|&(rank, (name, cases))| entry(view, name, cases, rank < MOST_DETAILED_SERIES));
        let entries = entries.map(|entry| Entry { is_open: all.len() <= MOST_OPEN_SERIES, ..entry });
        Group::new(title, counts, &COLUMNS, entries.collect()).open_if(all.len() <= MOST_SERIES_IN_SIGHT)
    });
    let listing = Listing {
        items: "cases",
        examples: "uploads 4 MiB, threads=1 or >= 1M",
        counts: view.counts((0..comparison.cases.len()).filter(|&case| view.is_listed[case])),
        groups: groups.collect(),
    };
    let skips = figures::skips(comparison).into_iter().map(|why| (Badge::of(CaseVerdict::Skipped), why));
    let skips = Some(limits::remarks(skips)).filter(|skips| !skips.is_empty());
    let blocks = [
        limits::left_out(comparison.cases.len().saturating_sub(MOST_CASES), "cases", AS_JSON),
        (all.len() > MOST_DETAILED_SERIES).then(|| {
            let text = format!(
                "Only {MOST_DETAILED_SERIES} of the {} series have a chart and their runs, the changed ones first. \
                 The recordings hold every run.",
                all.len()
            );
            Block::remark(Badge::LEFT_OUT, text)
        }),
        Some(Block::Listing(listing)),
        skips.map(|skips| Block::fold("Why cases were skipped", skips)),
    ];
    Section::new("all", "All cases", blocks.into_iter().flatten())
}

fn entry(view: &View, name: &str, positions: &[usize], is_detailed: bool) -> Entry {
    let cases: Vec<_> = positions.iter().map(|&case| &view.comparison.cases[case]).collect();
    let info = &cases[0].info;
    let mut blocks = vec![Block::Id {
        label: "Id",
        id: name.to_owned() + if name == info.id.as_str() { "" } else { "/…" },
    }];
    // What holds for every size is said once.
    let details =
        |case: &CaseComparison| if case.time.head.is_some() { figures::details(case) } else { Vec::new() };
    let mut shared = details(cases[0]);
    cases[1..].iter().map(|case| details(case)).for_each(|own| shared.retain(|detail| own.contains(detail)));
    blocks.extend((!shared.is_empty()).then(|| Block::caption(shared.join(" · "))));
    let ceiling = ceiling(&view.comparison.head.metadata.hardware, info);
    if let Some(chart) =
        is_detailed.then(|| sizes::series("By size".to_owned(), &cases, ceiling, None)).flatten()
    {
        blocks = vec![Block::Columns(vec![Block::Chart(chart), Block::Stack(blocks)])];
    }
    let rows = positions.iter().zip(&cases).map(|(&position, case)| {
        let own = details(case).into_iter().filter(|detail| !shared.contains(detail));
        let shares = case.head_time().into_iter().flat_map(|time| figures::shares(&case.info, time));
        let remarks: Vec<_> = reasons::format_remark(case).into_iter().chain(shares).chain(own).collect();
        Row {
            anchor: view.anchor(position),
            item: Some((case.overall_verdict(), case.info.axes.size)),
            cells: cells(view, case, remarks.join("; ")),
        }
    });
    blocks.extend(Table::new(titles(view, &cases), rows).into_block());
    blocks.extend(is_detailed.then(|| runs(view, &cases)).flatten());
    Entry {
        anchor: None,
        keywords: [name]
            .into_iter()
            .chain(info.facts.get(CaseInfo::LINK).map(String::as_str))
            .collect::<Vec<_>>()
            .join(" "),
        item: None,
        cells: summary(view, name, &cases),
        is_open: false,
        blocks,
    }
}

fn summary(view: &View, name: &str, cases: &[&CaseComparison]) -> Vec<Cell> {
    let sizes = cases[0].info.axes.size.zip(cases[cases.len() - 1].info.axes.size).map(|(first, last)| {
        if first == last { first.rounded() } else { format!("{} to {}", first.rounded(), last.rounded()) }
    });
    let change =
        cases.iter().filter_map(|case| case.change()).max_by(|a, b| a.log().abs().total_cmp(&b.log().abs()));
    let measured = || cases.iter().filter_map(|case| Some((&case.info, case.head_time()?)));
    let peak = measured().filter_map(|(case, time)| figures::rate(case, time)).reduce(f64::max);
    let latencies = measured().filter(|(case, _)| !figures::is_quoted_as_a_rate(case));
    let least = latencies.map(|(_, time)| time).min_by(|a, b| a.0.total_cmp(&b.0));
    let worst = cases.iter().map(|case| view.badge(case)).min_by_key(|badge| badge.verdict);
    vec![
        Cell::Text(view.titles.series(name)),
        Cell::maybe(sizes, Cell::Figure),
        Cell::maybe(change, Cell::Change),
        Cell::maybe(peak, |rate| Cell::Figure(figures::labelled_rate(&cases[0].info, rate))),
        Cell::maybe(least.filter(|_| view.comparison.base.is_none()), Cell::Time),
        Cell::maybe(worst.filter(|badge| badge.word != "measured"), Cell::Verdict),
    ]
}

fn titles(view: &View, cases: &[&CaseComparison]) -> [String; 11] {
    let (label, has_base) = (cases[0].info.rate_label(), view.comparison.base.is_some());
    let head = if has_base { "Head " } else { "" };
    [
        "Size".to_owned(),
        "Verdict".to_owned(),
        "Base time".to_owned(),
        if has_base { "Head time" } else { "Time" }.to_owned(),
        "Change in time".to_owned(),
        "95% interval".to_owned(),
        format!("Base {label}GB/s"),
        format!("{head}{label}GB/s"),
        format!("{head}algbw GB/s"),
        "Spread of the runs".to_owned(),
        "Remarks".to_owned(),
    ]
}

fn cells(view: &View, case: &CaseComparison, remarks: String) -> Vec<Cell> {
    let (info, badge) = (&case.info, view.badge(case));
    let rate = |time: Option<_>| Cell::maybe(time.and_then(|time| figures::rate(info, time)), Cell::Number);
    let differs = info.work.bus_factor.is_some_and(|factor| factor > 0.0 && factor != 1.0);
    let algbw = info.work.bytes.zip(case.head_time()).filter(|_| differs);
    let spread = case.time.head.as_ref().filter(|runs| runs.runs() > 1 && view.comparison.base.is_none());
    vec![
        Cell::maybe(info.axes.size, Cell::Size),
        if badge.word == "measured" { Cell::Empty } else { Cell::Verdict(badge) },
        Cell::maybe(figures::real_time(info, case.base_time()), Cell::Time),
        Cell::maybe(figures::real_time(info, case.head_time()), Cell::Time),
        Cell::maybe(case.change(), Cell::Change),
        Cell::maybe(case.time.interval, Cell::Interval),
        rate(case.base_time()),
        rate(case.head_time()),
        Cell::maybe(algbw, |(bytes, time)| Cell::Number(bytes.per(time))),
        Cell::maybe(spread, |runs| Cell::Figure(format!("±{}", Percent(runs.noise())))),
        Cell::text(remarks),
    ]
}

/// Each case's id and the values of its runs.
fn runs(view: &View, cases: &[&CaseComparison]) -> Option<Block> {
    let row = |case: &&CaseComparison| {
        let title = case.info.axes.size.map(|size| size.rounded()).unwrap_or_default();
        let name = Cell::Name { title, to: None, id: Some(case.info.id.to_string()) };
        Some(Row::new([name].into_iter().chain(Runs::of_time(case)?.lists())))
    };
    let head = if view.comparison.base.is_some() { "Head's runs" } else { "Runs" };
    let table = Table::new(["Case", "Base's runs", head], cases.iter().filter_map(row)).into_block()?;
    Some(Block::fold("The id and the runs of each case", [table]))
}
