//! Trials of `ab --sweep`: each of six settings gets ten of a host's recorded pairs.

use fastrand::Rng;

use super::hosts::{LOCKSTEP, LOCKSTEP_NAMES};
use super::rate::{Rate, assert_rates};
use super::{RUN_COUNT, get_trial_count};
use crate::compare::sweep::{Candidate, Combination, Sweep};
use crate::compare::{NoiseModel, Options, PairResampler};

const SETTING_COUNT: usize = 6;

#[test]
fn sweeps_meet_error_rates() {
    let random = &mut Rng::with_seed(0x2c41_5270_45cc_e97f);
    let options = Options { noise_model: NoiseModel::Interleaved, ..Options::default() };
    let rounds: Vec<_> = (0..RUN_COUNT as u32).collect();
    for (name, sides) in LOCKSTEP_NAMES.iter().zip(&*LOCKSTEP) {
        let [base, head] = sides.clone().map(Into::into);
        let pairs = PairResampler::new(&base, &head);
        let create_rate =
            |label, expected| Rate::new(format!("sweep of six settings on {name}: {label}"), expected);
        let mut false_positives = create_rate("identical ones that name any winner", 0.0..=5.0);
        let mut power = create_rate("cases won by one that takes 10% less time", 93.0..=100.0);
        for _ in 0..get_trial_count(4) {
            let draws: Vec<_> = (0..SETTING_COUNT).map(|_| pairs.draw_distinct(RUN_COUNT, random)).collect();
            // Only the first setting can differ from the default.
            let run_sweep = |factor: f64| {
                let build_candidate = |(index, draws): (usize, &Vec<_>)| {
                    let [default, runs] = pairs.build_summaries(
                        draws,
                        |_| &rounds,
                        |_| if index == 0 { factor } else { 1.0 },
                        None,
                    );
                    Candidate {
                        combination: Combination(vec![("SETTING".into(), index.to_string())]),
                        default,
                        runs,
                    }
                };
                Sweep::new(&draws.iter().enumerate().map(build_candidate).collect::<Vec<_>>(), &options)
            };
            false_positives.record(run_sweep(1.0).winners().next().is_some());
            let faster = run_sweep(0.9);
            power.add(
                faster.winners().filter(|(_, winner, _)| **winner == faster.combinations[0]).count(),
                pairs.cases().len(),
            );
        }
        assert_rates([false_positives, power]);
    }
}
