//! Axes and their ticks. On every chart, faster is up.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::model::{Bytes, CaseInfo, Nanos};
use crate::report::figures;

/// An axis spans at least this share of its values, so that noise does not look like a change.
const LEAST_SPAN: f64 = 0.04;
/// How many characters of labels fit along a horizontal axis.
const CHARACTERS_ACROSS: f64 = 44.0;

/// A linear axis with ticks of our choosing. A logarithmic one takes logarithms as its values.
#[derive(Clone)]
pub struct Axis {
    pub range: Range<f64>,
    ticks: Vec<(f64, String)>,
    is_reversed: bool,
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let share = ((value - self.range.start) / (self.range.end - self.range.start)).clamp(0.0, 1.0);
        first + (if self.is_reversed { 1.0 - share } else { share } * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|(at, _)| *at).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|(at, _)| at == value).map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let values = values.into_iter().filter(|value| value.is_finite()).map(|value| (value, value));
    values.reduce(|(low, high), (value, _)| (low.min(value), high.max(value))).unwrap_or((0.0, 1.0))
}

impl Axis {
    /// Two to five round ticks around `values`.
    pub fn linear(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(values);
        let margin = ((high - low) * 0.08).max((high.abs() * LEAST_SPAN - (high - low)) / 2.0);
        let margin = if margin > 0.0 { margin } else { 1.0 };
        let range = if low >= 0.0 { (low - margin).max(0.0) } else { low - margin }..high + margin;
        let rough = (range.end - range.start) / 5.0;
        let decade = 10f64.powf(rough.log10().floor());
        let step = decade * [1.0, 2.0, 5.0].into_iter().find(|step| step * decade >= rough).unwrap_or(10.0);
        let decimals = (-step.log10() - 1e-9).ceil().clamp(0.0, 12.0) as usize;
        let multiples = (range.start / step).ceil() as i64..=(range.end / step).floor() as i64;
        let ticks = multiples.take(6).map(|n| n as f64 * step).map(|at| (at, format!("{at:.decimals$}")));
        Self { ticks: ticks.collect(), range, is_reversed: false }
    }

    /// For values that are logarithms to base 10.
    pub fn logarithmic(logs: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(logs);
        let range = low - 0.25..high + 0.25;
        let steps: &[f64] = if high - low < 1.5 { &[1.0, 3.0] } else { &[1.0] };
        let decades =
            (range.start.floor() as i32..=range.end.floor() as i32).step_by((high - low) as usize / 6 + 1);
        let tick = |decade: i32, step: f64| {
            let value = step * 10f64.powi(decade);
            (value.log10(), format!("{value:.*}", (-decade).max(0) as usize))
        };
        let ticks = decades.flat_map(|decade| steps.iter().map(move |&step| tick(decade, step)));
        Self { ticks: ticks.filter(|(at, _)| range.contains(at)).collect(), range, is_reversed: false }
    }

    /// A logarithmic axis of `sizes`, which ascend.
    pub fn sizes(sizes: impl IntoIterator<Item = Bytes>) -> Self {
        let sizes: Vec<_> = sizes.into_iter().collect();
        let is_round = |size: &&Bytes| size.0.is_power_of_two() || sizes.len() < 8;
        let tick = |&size: &Bytes| (Self::place_of(size), size.rounded());
        let round: Vec<_> = sizes.iter().filter(is_round).map(tick).collect();
        let ticks = if round.len() < 2 { sizes.iter().map(tick).collect() } else { round };
        Self::labelled(sizes.iter().copied().map(Self::place_of), ticks)
    }

    pub fn place_of(size: Bytes) -> f64 {
        (size.0.max(1) as f64).log2()
    }

    /// A horizontal axis around `values`. Of `ticks`, which ascend, it keeps those that differ and have room.
    pub fn labelled(values: impl IntoIterator<Item = f64>, mut ticks: Vec<(f64, String)>) -> Self {
        let (low, high) = extent(values);
        let longest = ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0) as f64;
        let span = (high - low).max(1.0);
        ticks.dedup_by(|next, kept| {
            next.1 == kept.1 || next.0 - kept.0 < span * (longest + 2.0) / CHARACTERS_ACROSS
        });
        let margin = span * 0.05 + (span - (high - low)) / 2.0;
        let range = low - margin..high + margin;
        // A long label at the far end would run off the chart.
        let room = span * (longest / 2.0 - 3.0) / CHARACTERS_ACROSS;
        ticks.retain(|(at, _)| *at <= range.end - room);
        Self { range, ticks, is_reversed: false }
    }

    /// Puts the axis's greatest value at the bottom.
    pub fn reversed(self) -> Self {
        Self { is_reversed: true, ..self }
    }

    /// Rewrites each label with `label`.
    pub fn relabelled(mut self, label: impl Fn(f64, &str) -> String) -> Self {
        self.ticks.iter_mut().for_each(|(at, text)| *text = label(*at, text));
        self
    }
}

/// What a chart shows of a case's times.
#[derive(Clone, Copy)]
pub enum Scale {
    /// A rate in GB/s, with the label that says which rate of a collective it is.
    Rate(&'static str),
    /// A time in this unit, which is this many nanoseconds.
    Time(&'static str, f64),
}

impl Scale {
    /// The rate or the time, whichever people quote for the case.
    pub fn quoted(case: &CaseInfo, usual: Nanos) -> Self {
        if figures::is_quoted_as_a_rate(case) { Self::Rate(case.rate_label()) } else { Self::time(usual) }
    }

    pub fn time(usual: Nanos) -> Self {
        let (unit, nanoseconds) = usual.unit();
        Self::Time(unit, nanoseconds)
    }

    pub fn value(self, case: &CaseInfo, time: Nanos) -> f64 {
        match self {
            Self::Rate(_) => figures::rate(case, time).unwrap_or(0.0),
            Self::Time(_, nanoseconds) => time.0 / nanoseconds,
        }
    }

    /// "busbw GB/s" or "µs"
    pub fn unit(self) -> String {
        self.affixes().concat()
    }

    /// What stands before and after a value: "busbw " and "GB/s".
    pub fn affixes(self) -> [&'static str; 2] {
        match self {
            Self::Rate(label) => [label, "GB/s"],
            Self::Time(unit, _) => ["", unit],
        }
    }

    pub fn title(self) -> String {
        match self {
            Self::Rate(_) => self.unit(),
            Self::Time(unit, _) => format!("time in {unit} (faster is up)"),
        }
    }

    /// `axis`, turned so that faster is up.
    pub fn upright(self, axis: Axis) -> Axis {
        if matches!(self, Self::Time(..)) { axis.reversed() } else { axis }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn an_axis_has_two_ticks_or_more_and_repeats_none(magnitude in -6.0..9.0f64, span in -9.0..3.0f64) {
            let values = [10f64.powf(magnitude), 10f64.powf(magnitude) * (1.0 + 10f64.powf(span))];
            let labels: Vec<_> = Axis::linear(values).ticks.into_iter().map(|(_, label)| label).collect();
            prop_assert!(labels.len() >= 2 && labels.windows(2).all(|it| it[0] != it[1]), "{:?}", labels);
        }
    }
}
