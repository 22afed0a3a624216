//! A sweep of settings as text, Markdown and JSON.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::terminal::{Text, aligned, style};
use super::{Format, figures, markdown};
use crate::compare::sweep::{Combination, Exclusion, SizeBand, Sweep, SweepEntry, SweptCase, SweptSeries};
use crate::compare::{CaseVerdict, MIN_RUN_COUNT, Verdict};
use crate::model::{Percent, count, plain};

pub const FORMATS: [Format; 3] = [Format::Table, Format::Json, Format::Markdown];

/// A table has each combination's change at each size only if `every_case`.
pub fn render(sweep: &Sweep, format: Format, every_case: bool) -> Result<String> {
    match format {
        Format::Table => Ok(table(sweep, every_case)),
        Format::Json => Ok(document(sweep)),
        Format::Markdown => Ok(page(sweep)),
        _ => bail!("a sweep has no format {format}"),
    }
}

/// "8 × MI300X on node7, up to 10 pairs with the default for each combination"
pub(super) fn circumstances(sweep: &Sweep) -> String {
    let (about, pairs) = (&sweep.side.metadata, count(sweep.side.runs, "pair"));
    format!(
        "{} on {}, up to {pairs} with the default for each combination",
        about.hardware, about.machine.name
    )
}

/// The verdict whose colours a band has, and its word.
pub(super) fn band_tag(band: &SizeBand) -> (CaseVerdict, &'static str) {
    match band.winner {
        Some(_) => (CaseVerdict::Faster, "faster"),
        None if band.is_undecided => (CaseVerdict::Inconclusive, "inconclusive"),
        None => (CaseVerdict::Unchanged, "default"),
    }
}

/// "from 4 MiB to 16 MiB, NCCL_PROTO=LL128 takes 31% less time than the default (…)"
pub(super) fn band_sentence(sweep: &Sweep, series: &SweptSeries, band: &SizeBand) -> String {
    let cases = &series.cases[band.cases.clone()];
    let size = |case: &SweptCase| case.info.axes.size.map(|size| size.rounded());
    let sizes = match (size(&cases[0]), size(&cases[cases.len() - 1])) {
        (Some(first), Some(last)) if cases.len() > 1 => format!("from {first} to {last}, "),
        (only, _) => only.map_or(String::new(), |size| format!("at {size}, ")),
    };
    let less = |change: Percent| Percent(-change.0);
    let Some(winner) = band.winner else {
        let bound = Percent((band.max_saving.0 * 100.0).ceil().max(1.0) / 100.0);
        return match band.is_undecided {
            true => {
                format!("{sizes}no setting is shown to beat the default, but one could save up to {bound}")
            }
            false => format!("{sizes}no setting saves over {bound} against the default"),
        };
    };
    let mut won: Vec<_> =
        cases.iter().filter_map(|case| Some((case, case.entries[winner].as_ref()?))).collect();
    won.sort_by(|a, b| b.1.change.0.total_cmp(&a.1.change.0));
    let ((case, typical), [least, most]) =
        (won[won.len() / 2], [0, won.len() - 1].map(|at| won[at].1.change));
    let mut text = format!(
        "{sizes}{} takes {} less time than the default ({}{}; {})",
        sweep.combinations[winner],
        less(typical.change),
        size(case).filter(|_| cases.len() > 1).map_or(String::new(), |size| format!("at {size}: ")),
        figures::interval(typical.change, typical.interval),
        figures::from_to(&case.info, typical.times),
    );
    if less(least).to_string() != less(most).to_string() {
        text +=
            &format!("; over its {} it saves {} to {}", count(cases.len(), "size"), less(least), less(most));
    }
    if let Some((case, loss)) = series.find_worst_slowdown(winner) {
        let size = size(case).unwrap_or_default();
        text += &format!("; at its worst size, {size}, it takes {} more", loss.change);
    }
    let equals: Vec<_> = band.equals.iter().map(|&index| sweep.combinations[index].to_string()).collect();
    if equals.is_empty() { text } else { format!("{text}; as good: {}", equals.join(", ")) }
}

/// "NCCL_ALGO=Tree in 29 cases, such as …: the reason"
pub(super) fn exclusion_sentence(sweep: &Sweep, exclusion: &Exclusion) -> String {
    let Exclusion { combination, cases, reason, .. } = exclusion;
    let who = combination.map_or("the default".to_owned(), |index| sweep.combinations[index].to_string());
    match &cases[..] {
        [only] => format!("{who} in {only}: {reason}"),
        _ => format!("{who} in {}, such as {}: {reason}", count(cases.len(), "case"), cases[0]),
    }
}

/// The header, and a row for each size: the default's time and rate, and each combination's change in time.
pub(super) fn matrix(sweep: &Sweep, series: &SweptSeries) -> Vec<Vec<String>> {
    let header = ["size", "default", "its rate"].map(str::to_owned).into_iter();
    let header = header.chain(sweep.combinations.iter().map(|it| plain(&it.to_string()))).collect();
    let cell = |entry: &Option<SweepEntry>| match entry {
        Some(entry) => format!("{:+}{}", entry.change, if entry.beats_default { " ★" } else { "" }),
        None => "–".to_owned(),
    };
    let row = |case: &SweptCase| {
        let size = case.info.axes.size.map_or(String::new(), |size| size.rounded());
        let rate = figures::rate(&case.info, case.default_time());
        let rate = rate.map_or(String::new(), |rate| figures::labelled_rate(&case.info, rate));
        [size, case.default_time().to_string(), rate]
            .into_iter()
            .chain(case.entries.iter().map(cell))
            .collect()
    };
    [header].into_iter().chain(series.cases.iter().map(row)).collect()
}

pub(super) const MATRIX_KEY: &str = "a combination's figure is its change in time against the default; ★ beats the default, and – did not run or failed";

fn table(sweep: &Sweep, every_case: bool) -> String {
    let mut text = Text::default();
    text.line(&circumstances(sweep));
    sweep.side.metadata.hardware.disclaimer().iter().for_each(|disclaimer| text.note("note", disclaimer));
    for series in &sweep.series {
        text.gap();
        text.line(&sweep.titles().series(&series.name));
        text.note("series", &series.name);
        for band in &series.bands {
            let (verdict, word) = band_tag(band);
            text.tagged(word, style(verdict), &band_sentence(sweep, series, band));
        }
        if every_case {
            aligned(&matrix(sweep, series)).iter().for_each(|row| text.note("", row));
        }
    }
    text.gap();
    for exclusion in &sweep.exclusions {
        text.tagged(
            exclusion.verdict.name(),
            style(exclusion.verdict),
            &exclusion_sentence(sweep, exclusion),
        );
    }
    sweep
        .warnings
        .iter()
        .for_each(|warning| text.tagged("warning", style(CaseVerdict::Inconclusive), &warning.to_string()));
    if every_case && !sweep.series.is_empty() {
        text.note("note", MATRIX_KEY);
    }
    text.gap();
    text.line(&crate::report::sweep::format_summary(sweep));
    text.0
}

fn page(sweep: &Sweep) -> String {
    let mut page = markdown::title(sweep.verdict(), &crate::report::sweep::format_summary(sweep));
    page += &format!("{}\n\n", markdown::text(&circumstances(sweep)));
    page.extend(sweep.side.metadata.hardware.disclaimer().map(markdown::disclaimer));
    let exclusions =
        sweep.exclusions.iter().map(|it| markdown::item(it.verdict.name(), &exclusion_sentence(sweep, it)));
    let remarks: Vec<_> = exclusions
        .chain(sweep.warnings.iter().map(|warning| markdown::item("warning", &warning.to_string())))
        .collect();
    let of_series = |series: &SweptSeries| {
        let bands = series.bands.iter().map(|band| markdown::text(&band_sentence(sweep, series, band)));
        let title = markdown::text(&sweep.titles().series(&series.name));
        let heading = format!("- {title}<br><sub>{}</sub>\n", markdown::code(&series.name));
        bands.fold(heading, |all, band| format!("{all}  - {band}\n"))
    };
    markdown::add(&mut page, sweep.series.iter().map(of_series), 40_000, "group of sizes");
    markdown::add(&mut page, remarks.into_iter(), 12_000, "remark");
    page
}

/// Programs rely on these fields: add to them, never change one.
fn document(sweep: &Sweep) -> String {
    let settings = |Combination(settings): &Combination| -> Value { settings.iter().cloned().collect() };
    let of = |index: usize| settings(&sweep.combinations[index]);
    let interval = |entry: &SweepEntry| entry.interval.map(|end| end.0.min(1e300));
    let winners = sweep.winners().map(|(case, combination, entry)| {
        json!({
            "id": case.info.id, "settings": settings(combination), "change": entry.change.0, "interval": interval(entry),
        })
    });
    let bands = sweep.series.iter().flat_map(|series| {
        series.bands.iter().map(move |band| {
            let cases = &series.cases[band.cases.clone()];
            json!({
                "series": series.name,
                "first": cases[0].info.axes.size,
                "last": cases[cases.len() - 1].info.axes.size,
                "settings": band.winner.map(of),
                "as_good": band.equals.iter().copied().map(of).collect::<Value>(),
                "summary": band_sentence(sweep, series, band),
            })
        })
    });
    let result = |(index, entry): (usize, &Option<SweepEntry>)| {
        let entry = entry.as_ref()?;
        Some(json!({
            "settings": of(index), "default_ns": entry.times[0].stored(), "ns": entry.times[1].stored(),
            "change": entry.change.0, "interval": interval(entry), "pairs": entry.pairs,
            "beats_the_default": entry.beats_default,
        }))
    };
    let cases = sweep.series.iter().flat_map(|series| &series.cases).map(|case| {
        json!({ "id": case.info.id, "results": case.entries.iter().enumerate().filter_map(result).collect::<Value>() })
    });
    let exclusions = |verdict| -> Value {
        let of_the_kind = sweep.exclusions.iter().filter(|exclusion| exclusion.verdict == verdict);
        of_the_kind
            .map(|it| json!({ "settings": it.combination.map(of), "cases": it.cases, "reason": it.reason.to_string() }))
            .collect()
    };
    super::json::text(&json!({
        "schema": 1, "verdict": sweep.verdict(), "summary": crate::report::sweep::format_summary(sweep),
        "disclaimer": sweep.side.metadata.hardware.disclaimer(), "warnings": sweep.warnings,
        "winners": winners.collect::<Value>(), "bands": bands.collect::<Value>(), "cases": cases.collect::<Value>(),
        "skipped": exclusions(CaseVerdict::Skipped), "failed": exclusions(CaseVerdict::Failed),
    }))
}

pub(super) fn format_summary(sweep: &Sweep) -> String {
    let cases = count(sweep.series.iter().map(|series| series.cases.len()).sum(), "case");
    let all = sweep.combinations.len();
    let compared = (0..all).filter(|&index| sweep.has_compared(index)).count();
    let tried = match compared == all {
        true => format!("{} compared", count(all, "combination")),
        false => format!("{compared} of {} compared", count(all, "combination")),
    };
    let result = match sweep.winners().count() {
        _ if sweep.series.is_empty() && sweep.exclusions.is_empty() => {
            format!("Nothing could be judged, which takes at least {MIN_RUN_COUNT} pairs of runs.")
        }
        _ if sweep.series.is_empty() => "No combination could be compared with the default.".to_owned(),
        0 => format!("No setting is shown to beat the default in {cases}; {tried}."),
        won => format!("A setting beats the default in {won} of {cases}; {tried}."),
    };
    if sweep.verdict() == Verdict::Broken {
        format!("Broken: some cases failed, and a combination that fails wins nowhere. {result}")
    } else {
        result
    }
}
