//! The sizes that a finding covers, and the nearest ones on either side that are not part of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::iter::successors;
use std::ops::Bound::{Excluded, Unbounded};

use super::case_comparison::CaseComparison;
use super::error_budget::{GPU_THRESHOLD, MARGIN};
use super::grouping::compute_effect;
use super::verdict::CaseVerdict;
use crate::model::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AffectedSizes {
    pub first: Bytes,
    pub last: Bytes,
    pub sizes: usize,
    /// The nearest unchanged sizes. The true edges lie between these and the band's own sizes.
    pub unchanged_below: Option<Bytes>,
    pub unchanged_above: Option<Bytes>,
}

/// Whether `case` is known to lack the change that a finding of `verdict` has.
pub fn is_unaffected(case: &CaseComparison, verdict: CaseVerdict) -> bool {
    case.time.verdict == CaseVerdict::Unchanged && !is_leaning(case, verdict)
}

/// Whether `case` has moved in the direction of `verdict`, even if it is within a wide threshold.
fn is_leaning(case: &CaseComparison, verdict: CaseVerdict) -> bool {
    let is_faster = verdict == CaseVerdict::Faster;
    let Some([low, high]) = case.time.interval else {
        return !is_faster && case.time.tolerated_change().is_some();
    };
    // A screening case's few pairs often show a few percent by chance.
    let noise_floor = if case.info.is_brief() { MARGIN } else { GPU_THRESHOLD };
    let lower_bound = if is_faster { -high.log() } else { low.log() };
    lower_bound > noise_floor.log()
        || (case.time.is_screening_candidate() && compute_effect(case, verdict) > 0.0)
}

type Series<'a> = BTreeMap<Bytes, &'a CaseComparison>;

/// The cases of each series, by size.
pub(super) struct SizeIndex<'a>(HashMap<&'a str, Series<'a>>);

impl<'a> SizeIndex<'a> {
    pub fn new(cases: &'a [CaseComparison]) -> Self {
        let mut all = HashMap::<_, Series>::new();
        for case in cases {
            all.entry(case.info.series()).or_default().extend(case.info.axes.size.map(|size| (size, case)));
        }
        Self(all)
    }

    /// None if `members` have no sizes.
    pub fn find_range(&self, members: &[&CaseComparison], verdict: CaseVerdict) -> Option<AffectedSizes> {
        let sizes: BTreeSet<_> = members.iter().filter_map(|case| case.info.axes.size).collect();
        let (&first, &last) = sizes.first().zip(sizes.last())?;
        let names: BTreeSet<_> = members.iter().map(|case| case.info.series()).collect();
        let series: Vec<_> = names.into_iter().filter_map(|name| self.0.get(name)).collect();
        let below =
            |size: &Bytes| series.iter().filter_map(|it| Some(*it.range(..size).next_back()?.0)).max();
        let above = |&size: &Bytes| {
            series.iter().filter_map(|it| Some(*it.range((Excluded(size), Unbounded)).next()?.0)).min()
        };
        Some(AffectedSizes {
            first,
            last,
            sizes: sizes.len(),
            unchanged_below: find_edge(&series, successors(below(&first), below), verdict),
            unchanged_above: find_edge(&series, successors(above(&last), above), verdict),
        })
    }
}

/// The first of `sizes` that is unchanged in some series and leans towards `verdict` in none. The search
/// stops at a size that has `verdict`, which belongs to another finding.
fn find_edge(series: &[&Series], sizes: impl Iterator<Item = Bytes>, verdict: CaseVerdict) -> Option<Bytes> {
    let at = |size: Bytes| series.iter().filter_map(move |it| it.get(&size));
    sizes.take_while(|&size| at(size).all(|case| case.time.verdict != verdict)).find(|&size| {
        at(size).any(|case| is_unaffected(case, verdict)) && !at(size).any(|case| is_leaning(case, verdict))
    })
}

impl AffectedSizes {
    /// "not at 152 KiB or 216 KiB"
    pub fn edges(&self) -> Option<String> {
        let edges: Vec<_> =
            [self.unchanged_below, self.unchanged_above].into_iter().flatten().map(Bytes::rounded).collect();
        (!edges.is_empty()).then(|| format!("not at {}", edges.join(" or ")))
    }
}

/// "4 MiB to 16 MiB (5 sizes)"
impl fmt::Display for AffectedSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, last] = [self.first, self.last].map(Bytes::rounded);
        if self.sizes == 1 {
            f.write_str(&first)
        } else {
            write!(f, "{first} to {last} ({} sizes)", self.sizes)
        }
    }
}
