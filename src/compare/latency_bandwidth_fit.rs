//! Whether a size series changed in its fixed latency or in its cost per byte.

use std::collections::HashMap;

use super::case_comparison::CaseComparison;
use super::size_range::is_unaffected;
use super::verdict::CaseVerdict;
use crate::model::{Bytes, Nanos};
use crate::stats::Line;

/// Which terms of time = latency + bytes / rate have changed in a size series. If neither has, the change is
/// confined to the middle sizes.
#[derive(Clone, Debug)]
pub struct CostChange {
    /// The base's and the head's fixed latency, if that has changed.
    pub latency: Option<[Nanos; 2]>,
    /// The base's and the head's rate at the largest size in GB/s, if the per-byte cost has changed.
    pub rate: Option<[f64; 2]>,
    pub rate_label: &'static str,
    pub largest_size: Option<Bytes>,
}

/// Bytes (for a collective, those on the bus), the base's and the head's time, and the case.
type Point<'a> = (f64, [f64; 2], &'a CaseComparison);

/// The points of each series, by size.
pub struct SizeSeries<'a>(HashMap<&'a str, Vec<Point<'a>>>);

impl<'a> SizeSeries<'a> {
    pub fn new(cases: &'a [CaseComparison]) -> Self {
        let point = |case: &'a CaseComparison| {
            Some((case.info.rated_bytes()?, [case.base_time()?.0, case.head_time()?.0], case))
        };
        let mut all = HashMap::<_, Vec<_>>::new();
        cases.iter().for_each(|case| all.entry(case.info.series()).or_default().extend(point(case)));
        all.values_mut().for_each(|points| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
        Self(all)
    }

    /// Describes the kind of change in the size series that `changed` belongs to.
    pub fn find_cost_change(&self, changed: &CaseComparison) -> Option<CostChange> {
        fit_cost_change(self.0.get(changed.info.series())?, changed.time.verdict, changed.info.rate_label())
    }
}

/// Fits time = latency + bytes / rate to each side. A term is only blamed if the end of the series that it
/// dominates has the `verdict` too.
fn fit_cost_change(points: &[Point], verdict: CaseVerdict, rate_label: &'static str) -> Option<CostChange> {
    let (small, large) = (points.first()?, points.last()?);
    if points.len() < 3 || large.0 < 16.0 * small.0 {
        return None;
    }
    let [base, head] = [0, 1].map(|side| {
        Line::fit_relative_error(
            &points.iter().map(|(bytes, times, _)| (*bytes, times[side])).collect::<Vec<_>>(),
        )
    });
    let (base, head) = (base?, head?);
    // The share of the change at one end that a term accounts for.
    let accounts_for = |term: f64, times: [f64; 2]| term / (times[1] - times[0]) > 0.5;
    let latency = small.2.time.verdict == verdict
        && base.intercept.min(head.intercept) > 0.0
        && accounts_for(head.intercept - base.intercept, small.1);
    let per_byte = large.2.time.verdict == verdict
        && base.slope.min(head.slope) > 0.0
        && accounts_for((head.slope - base.slope) * large.0, large.1);

    let is_confined = is_unaffected(small.2, verdict) && is_unaffected(large.2, verdict);
    (latency || per_byte || is_confined).then(|| CostChange {
        latency: latency.then_some([Nanos(base.intercept), Nanos(head.intercept)]),
        // The measured rates, since a line fits badly where only the larger sizes have changed.
        rate: per_byte.then(|| large.1.map(|time| large.0 / time)),
        rate_label,
        largest_size: large.2.info.axes.size,
    })
}
