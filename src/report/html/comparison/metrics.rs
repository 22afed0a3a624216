//! The metrics other than time: how many were judged, and those that deserve a look.

use super::View;
use crate::compare::{CaseVerdict, MetricComparison};
use crate::model::{MetricKind, capitalized, count};
use crate::report::html::document::{Badge, Block, Cell, Row, Section, Table};
use crate::report::html::limits::{self, AS_JSON, MOST_ROWS};

pub fn section(view: &View) -> Section {
    Section::new("metrics", "Other metrics", MetricKind::ALL.iter().filter_map(|&kind| fold(view, kind)))
        .explained(
            "Besides its time, a case can have figures for stalls, blocking, CPU use and memory growth. \
         Less is better, and one that is clearly worse than the base's is a finding.",
        )
}

fn fold(view: &View, kind: MetricKind) -> Option<Block> {
    let cases = view.comparison.cases.iter().enumerate();
    let mut metrics: Vec<_> =
        cases.filter_map(|(position, case)| Some((position, case.find_metric(kind)?))).collect();
    metrics.sort_by(|(_, a), (_, b)| {
        a.result.verdict.cmp(&b.result.verdict).then(b.head().total_cmp(&a.head()))
    });
    let badge = |metric: &MetricComparison| Badge {
        verdict: metric.result.verdict,
        word: metric.result.verdict.metric_label(),
    };
    let has_base = view.comparison.base.is_some();
    let outcome = match has_base {
        true => {
            let counts = Badge::tally(metrics.iter().map(|(_, metric)| badge(metric)));
            counts
                .iter()
                .map(|(badge, cases)| format!("{cases} {}", badge.word))
                .collect::<Vec<_>>()
                .join(", ")
        }
        false => {
            format!("up to {} in {}", kind.show(metrics.first()?.1.head()), count(metrics.len(), "case"))
        }
    };
    let (shown, left_out) = limits::first(&metrics, MOST_ROWS, "smaller figures", AS_JSON);
    let value = |value: Option<f64>| Cell::maybe(value, |value| Cell::Figure(kind.show(value)));
    let rows = shown.iter().map(|&(case, metric)| {
        Row::new([
            Cell::link(view.titles.case(&view.comparison.cases[case].info), view.anchor(case)),
            if has_base { Cell::Verdict(badge(metric)) } else { Cell::Empty },
            value(metric.base()),
            value(Some(metric.head())),
            value(metric.limit()),
            Cell::maybe(metric.result.reason.as_ref().map(ToString::to_string), Cell::Text),
        ])
    });
    let titles =
        ["Case", "Verdict", "Base", if has_base { "Head" } else { "Value" }, "Passes up to", "Remarks"];
    Some(Block::Fold {
        is_open: metrics.len() < 10 && metrics.first()?.1.result.verdict <= CaseVerdict::Accepted,
        title: format!("{}: {outcome}", capitalized(kind.title())),
        blocks: [Table::new(titles, rows).into_block()?].into_iter().chain(left_out).collect(),
    })
}
