//! What the gate can do on one machine, from runs of unchanged code on it.

use anyhow::{Result, ensure};

use crate::compare::{CaseVerdict, NoiseModel, Options, PairResampler, RunResampler, Summary, compare_cases};
use crate::model::{CaseId, Percent, Policy};
use crate::stats;

const SPLITS: usize = 300;

/// Each pair of figures is for interleaved runs, then for a stored baseline.
pub struct Calibration {
    pub runs: usize,
    pub splits: usize,
    /// The share of splits in which any case was called slower.
    pub false_alarms: [Percent; 2],
    /// Each case's noise between runs, and the slowdown that it would detect with 80% power.
    pub cases: Vec<(CaseId, Percent, [Option<Percent>; 2])>,
}

/// Cuts the recording into two sides of `each` runs, over and over, and judges one against the other.
/// With its `partner` from lockstep, the interleaved sides are drawn from their pairs.
pub fn calibrate(
    recording: &Summary,
    partner: Option<&Summary>,
    each: usize,
    policy: &Policy,
) -> Result<Calibration> {
    let pool = RunResampler::new(recording);
    ensure!(each >= 3, "calibrating needs at least 3 runs a side");
    ensure!(
        pool.run_count() >= 2 * each,
        "calibrating {each} runs a side needs {} runs, and the recording has {}",
        2 * each,
        pool.run_count()
    );
    let (pairs, rounds): (_, Vec<_>) =
        (partner.map(|partner| PairResampler::new(partner, recording)), (0..each as u32).collect());
    let mut random = fastrand::Rng::with_seed(0);
    let mut detectable = std::collections::HashMap::<_, [Vec<f64>; 2]>::new();
    let false_alarms = [0, 1].map(|design| {
        let options = Options {
            policy: policy.clone(),
            noise_model: [NoiseModel::Interleaved, NoiseModel::Stored][design],
            ..Options::default()
        };
        let raises_alarm = |_: &usize| {
            let [base, head] = match (options.noise_model, &pairs) {
                (NoiseModel::Interleaved, Some(pairs)) => {
                    pairs.build_summaries(&pairs.draw_distinct(each, &mut random), |_| &rounds, |_| 1.0, None)
                }
                (NoiseModel::Interleaved, None) => {
                    pool.draw_interleaved(each, &mut random).map(|runs| pool.build_summary(&runs, |_| 1.0))
                }
                _ => pool.draw_disjoint(each, &mut random).map(|runs| pool.build_summary(&runs, |_| 1.0)),
            };
            let comparison = compare_cases(&base.into(), &head, &options);
            for case in &comparison.cases {
                detectable.entry(case.info.id.clone()).or_default()[design]
                    .extend(case.time.detectable.map(|change| change.0));
            }
            comparison.cases.iter().any(|case| case.overall_verdict() == CaseVerdict::Slower)
        };
        Percent((0..SPLITS).filter(raises_alarm).count() as f64 / SPLITS as f64)
    });
    let typical = |changes: Vec<f64>| (!changes.is_empty()).then(|| Percent(stats::median(changes)));
    let cases = pool.cases().enumerate().filter_map(|(case, info)| {
        Some((info.id.clone(), Percent(pool.compute_noise(case)), detectable.remove(&info.id)?.map(typical)))
    });
    Ok(Calibration { runs: pool.run_count(), splits: SPLITS, false_alarms, cases: cases.collect() })
}
