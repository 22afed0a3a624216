//! The chart of one series over its recordings, with its steps, creeps and changes of driver.

use crate::compare::{History, Point, Series};
use crate::model::{Nanos, three_digits};
use crate::report::html::chart::{Axis, Chart, Mark, Panel, Role, Scale, Shape};

/// Up to this many points have dots.
const MOST_DOTS: usize = 40;
/// A lone point is a spike if it lies this many times the others' range beyond them.
const SPIKE: f64 = 1.5;

/// The recordings on either side of each change of driver.
pub fn driver_changes<'a>(history: &'a History, series: &'a Series) -> impl Iterator<Item = [usize; 2]> {
    let driver = |index: usize| history.recordings[index].environment.driver();
    let pairs = series.points.windows(2).map(|pair| [pair[0].index, pair[1].index]);
    // The points of a fleet's own series stand for many nodes, whose drivers may differ.
    pairs.filter(move |&[from, to]| {
        driver(from) != driver(to) && (series.machine.is_some() || history.fleet_series.is_empty())
    })
}

/// The range of the values without their lone spikes, which would flatten every step.
fn range_without_spikes(values: &[f64]) -> [f64; 2] {
    let median_of_three = |near: &[f64]| near[2].clamp(near[0].min(near[1]), near[0].max(near[1]));
    let calm = values.windows(3).map(median_of_three).chain(values.last().copied());
    let (low, high) = calm.fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)));
    let room = if values.len() < 8 { f64::MAX } else { SPIKE * (high - low).max(0.03 * high) };
    [low - room, high + room]
}

/// `points` are the newest points of `series`.
pub fn chart(caption: String, history: &History, series: &Series, points: &[Point]) -> (Chart, Scale) {
    let scale = Scale::quoted(&series.info, points.last().map_or(Nanos(1.0), |point| point.level.time()));
    let values: Vec<_> = points.iter().map(|point| scale.value(&series.info, point.level.time())).collect();
    let line: Vec<_> =
        points.iter().zip(&values).map(|(point, &value)| (point.index as f64, value)).collect();
    let [low, high] = range_without_spikes(&values);
    let (usual, spikes): (Vec<_>, Vec<_>) =
        line.iter().copied().partition(|(_, value)| (low..=high).contains(value));
    let y = scale.upright(Axis::linear(usual.iter().map(|(_, value)| *value)));

    let first = points.first().map_or(0, |point| point.index);
    let last = if series.has_stopped {
        history.recordings.len() - 1
    } else {
        points.last().map_or(0, |it| it.index)
    };
    let is_one_day =
        history.recordings[last].time.duration_since(history.recordings[first].time).as_hours() < 48;
    let format = if is_one_day { "%F %R" } else { "%F" };
    let ticks = (first..=last).step_by((last - first) / 24 + 1);
    let ticks =
        ticks.map(|index| (index as f64, history.recordings[index].time.strftime(format).to_string()));
    let x = Axis::labelled([first as f64, last as f64], ticks.collect());

    let mut marks = Vec::new();
    for creep in series.trends.iter().filter(|creep| creep.to > first) {
        marks.push(Mark::named(
            Role::Doubtful,
            Shape::Stretch([creep.from as f64, creep.to as f64]),
            "creep",
        ));
    }
    let between = |[from, to]: [usize; 2]| Shape::Upright((from + to) as f64 / 2.0);
    let steps = series.steps.iter().filter(|step| step.to > first);
    marks.extend(steps.map(|step| {
        let (role, name) = if step.change.0 > 0.0 {
            (Role::Slower, "step to slower")
        } else {
            (Role::Head, "step to faster")
        };
        Mark::named(role, between([step.from, step.to]), name)
    }));
    let drivers = driver_changes(history, series).filter(|&[_, to]| to > first);
    marks.extend(
        drivers.map(|recordings| Mark::named(Role::Reference, between(recordings), "change of driver")),
    );
    marks.push(Mark::new(Role::Head, Shape::Timeline(line.clone())));
    marks.extend((line.len() <= MOST_DOTS).then(|| Mark::new(Role::Head, Shape::Dots(usual))));
    marks.extend(
        series
            .jump
            .as_ref()
            .zip(line.last())
            .map(|(_, &at)| Mark::named(Role::Slower, Shape::Dots(vec![at]), "jump")),
    );
    let name = match spikes[..] {
        [(_, value)] => format!("off the scale, at {} {}", three_digits(value), scale.unit()),
        _ => "off the scale".to_owned(),
    };
    marks.push(Mark::named(Role::Doubtful, Shape::Dots(spikes), name));
    let panel = Panel { height: 150, title: scale.title(), y, marks };
    (Chart::new(caption, (x, "recordings, in order"), &[panel]), scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_does_not_flatten_a_step() {
        let values = [10.0, 10.1, 90.0, 10.0, 10.1, 11.0, 11.1, 11.0, 11.1];
        let [low, high] = range_without_spikes(&values);
        let outside: Vec<_> = values.into_iter().filter(|value| !(low..=high).contains(value)).collect();
        assert_eq!(outside, [90.0]);
    }
}
