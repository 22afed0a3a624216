//! Sweeps of made-up settings whose truth is known.

use crate::compare::sweep::{Candidate, Combination, Sweep};
use crate::compare::{CaseSummary, LogTimes, NoiseModel, Options, Summary};
use crate::model::{Bytes, CaseId, CaseInfo, Hardware, Machine, Recording, RecordingId};

const SIZES: usize = 12;

/// Ten runs of sizes from 64 KiB. Half the processes take 8% longer at the smaller sizes, and one
/// figure in a hundred stalls.
fn side(random: &mut fastrand::Rng, factor: impl Fn(usize) -> f64) -> Summary {
    let levels: Vec<_> = (0..10).map(|_| if random.bool() { 0.08 } else { 0.0 }).collect();
    let case = |step: usize| {
        let size = Bytes::kib(64 << step);
        let mut info = CaseInfo::named(CaseId::new("all_reduce").with("size", size));
        info.axes.size = Some(size);
        let mut run = |level: &f64| {
            let noise =
                0.03 * (random.f64() + random.f64() - 1.0) + if random.u8(..100) == 0 { 0.5 } else { 0.0 };
            (1e4 * factor(step)).ln() + noise + if step < 4 { *level } else { 0.0 }
        };
        CaseSummary::from_times(info, LogTimes::from_logs(levels.iter().map(&mut run).collect()))
    };
    let cases = (0..SIZES).map(case).collect();
    let metadata = Recording {
        id: RecordingId::of_content(random.u64(..).to_string()),
        ..Recording::begin(Hardware::imported("GPU"), Machine::new("node", "node"))
    };
    Summary::new(metadata, cases)
}

/// `factor` gives a combination's time over the default's, at each step of the sizes.
fn sweep(seed: u64, combinations: usize, factor: impl Fn(usize, usize) -> f64) -> Sweep {
    let random = &mut fastrand::Rng::with_seed(seed);
    let candidate = |index: usize| Candidate {
        combination: Combination(vec![("SETTING".into(), index.to_string())]),
        default: side(random, |_| 1.0),
        runs: side(random, |step| factor(index, step)),
    };
    let candidates: Vec<_> = (0..combinations).map(candidate).collect();
    Sweep::new(&candidates, &Options { noise_model: NoiseModel::Interleaved, ..Options::default() })
}

#[test]
fn six_identical_settings_seldom_name_a_winner() {
    let naming_any = (0..1000).filter(|&seed| sweep(seed, 6, |_, _| 1.0).winners().next().is_some()).count();
    assert!(naming_any <= 25, "{naming_any} of 1000");
}

#[test]
fn each_band_has_its_winner_and_equals_do_not_break_it_up() {
    let factor = |index, step| match (index, step) {
        (0, 0..=2) | (1 | 2, 6..=8) => 0.69,
        (3, 6..=8) => 0.85,
        (4, _) => 1.5,
        _ => 1.0,
    };
    let whole = (0..50).map(|seed| sweep(seed, 6, factor)).filter(|sweep| {
        let bands =
            sweep.series[0].bands.iter().map(|band| (band.cases.clone(), band.winner.map(|it| it.min(1))));
        assert!(sweep.winners().all(|(_, combination, _)| combination.0[0].1.as_str() <= "3"));
        bands.eq([(0..3, Some(0)), (3..6, None), (6..9, Some(1)), (9..12, None)])
    });
    assert!(whole.count() >= 45);
}

#[test]
fn the_winners_interval_holds_though_it_was_chosen_for_being_best() {
    let sweeps: Vec<_> = (0..50).map(|seed| sweep(seed, 6, |_, _| 0.7)).collect();
    let intervals: Vec<_> =
        sweeps.iter().flat_map(Sweep::winners).map(|(.., entry)| entry.interval).collect();
    let holding = intervals.iter().filter(|[low, high]| (low.0..=high.0).contains(&-0.3)).count();
    assert!(intervals.len() == 50 * SIZES && holding * 100 >= 95 * intervals.len(), "{holding}");
}
