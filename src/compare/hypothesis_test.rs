//! The fourth stage: tests a family of estimates together, and gives each its verdict.

use super::error_budget::{HOST_MARGIN, MARGIN, TestFamily};
use super::estimation::{Confounder, EstimatedChange};
use super::noise_model::ChangeEstimate;
use super::reason::Reason;
use super::run_spread::{self, RunSpread};
use super::test_result::{Significance, TestResult};
use super::verdict::{Basis, CaseVerdict, Direction};
use crate::model::{FollowUp, Percent};
use crate::stats::{self, Estimate};

/// Covariates are sought among this many cases nearest by id. More would only find chance correlations.
const COVARIATE_WINDOW: usize = 64;
/// z = 0.84 gives 80% power.
const POWER_Z: f64 = 0.84;
/// A p-value is overwhelming if it is this many times below the strictest cutoff. Only such a case stops
/// early, so the interim analyses cost hardly any of the error rate (Haybittle, 1971; Peto and others, 1976).
const OVERWHELMING_FACTOR: f64 = 25.0;
/// Where runs are added until a change is clear, the Benjamini-Hochberg cutoff rises no further than it would
/// for this many discoveries. So many changed cases cannot carry a marginal one.
const MAX_COUNTED_DISCOVERIES: usize = 4;

pub struct Hypothesis {
    pub estimated: EstimatedChange,
    pub threshold: Percent,
}

/// What the tests of one family have in common.
#[derive(Clone, Copy)]
pub struct FamilyDesign {
    pub family: TestFamily,
    /// The analysis' share of the error rate.
    pub rate_share: f64,
    pub follow_up: Option<FollowUp>,
    pub is_host: bool,
}

/// The outcome of the two one-sided tests of one hypothesis.
#[derive(Clone, Copy)]
struct Discovery {
    direction: Direction,
    p_value: f64,
    /// Whether the change is still significant with its confounder's part taken off.
    is_unconfounded: bool,
}

/// Returns a result for each of `hypotheses`, which are in the order of their cases' ids.
pub fn test_family(design: FamilyDesign, hypotheses: Vec<Hypothesis>) -> Vec<TestResult> {
    let discoveries = design.find_discoveries(&hypotheses);
    let strictest_cutoff = design.rate() / hypotheses.len() as f64;
    let build = |(hypothesis, discovery)| design.build_result(hypothesis, discovery, strictest_cutoff);
    hypotheses.into_iter().zip(discoveries).map(build).collect()
}

impl FamilyDesign {
    fn rate(self) -> f64 {
        self.family.budget().compute_rate(self.rate_share, self.follow_up)
    }

    fn find_discoveries(self, hypotheses: &[Hypothesis]) -> Vec<Option<Discovery>> {
        let mut discoveries = vec![None; hypotheses.len()];
        let spreads = run_spread::estimate_spreads(
            &hypotheses.iter().map(|it| &it.estimated.change).collect::<Vec<_>>(),
        );
        for direction in Direction::BOTH {
            let test = |is_adjusted| {
                let compute = |(index, &spread)| {
                    self.compute_p_value(hypotheses, index, spread, direction, is_adjusted)
                };
                self.reject(spreads.iter().enumerate().map(compute).collect())
            };
            let rejected = test(false);
            let has_confounder = |it: &Hypothesis| it.estimated.confounders[direction as usize].is_some();
            let adjusted = hypotheses.iter().any(has_confounder).then(|| test(true));
            for (index, p_value) in rejected.into_iter().enumerate() {
                let is_unconfounded = adjusted.as_ref().is_none_or(|adjusted| adjusted[index].is_some());
                let discovery = p_value.map(|p_value| Discovery { direction, p_value, is_unconfounded });
                discoveries[index] = discoveries[index].or(discovery);
            }
        }
        discoveries
    }

    /// The p-value for a change of `hypotheses[index]` beyond its threshold. If `is_adjusted`, the part that its
    /// confounder may have caused is taken off first.
    fn compute_p_value(
        self,
        hypotheses: &[Hypothesis],
        index: usize,
        spread: RunSpread,
        direction: Direction,
        is_adjusted: bool,
    ) -> f64 {
        let Hypothesis { estimated: EstimatedChange { change, extra_std_dev, confounders, .. }, threshold } =
            &hypotheses[index];
        let (allowance, allowance_error) =
            match confounders[direction as usize].as_ref().filter(|_| is_adjusted) {
                None => (0.0, 0.0),
                Some(Confounder::Drift(allowance)) => (allowance.amount, allowance.standard_deviation()),
                Some(Confounder::ForeignLoad | Confounder::SameCpuTime) => return 1.0,
            };
        let estimate =
            change.estimate.signed(direction.sign()).widened(*extra_std_dev).widened(allowance_error);
        let estimate = Estimate { value: estimate.value - allowance, ..estimate };
        let log_threshold = threshold.log();
        // The p-value is slow to compute, and here it is at least a half.
        if estimate.value <= log_threshold {
            return 1.0;
        }
        let min_gap = self.family.select_suspicion_limits(*threshold, self.is_host).lower_bound;
        let max_drift = allowance + 2.0 * extra_std_dev.hypot(allowance_error);
        if run_spread::is_separated(change, direction, spread, min_gap, max_drift) {
            return 0.0;
        }
        let p_value = estimate.p_above(log_threshold);
        // Whatever its covariates or the rest of the family say, a case needs evidence of its own.
        if p_value >= 0.05 || estimate.interval()[0] <= 0.0 {
            return p_value.max(0.05);
        }
        let p_value = adjust_for_covariates(hypotheses, index, direction.sign())
            .map_or(p_value, |adjusted| p_value.min(adjusted.p_above(log_threshold)));
        if spread.state_gap <= log_threshold {
            return p_value;
        }
        // A change that two states of the processes could explain is no less likely than a chance split.
        p_value.max(run_spread::compute_split_probability(change).min(estimate.p_above(spread.state_gap)))
    }

    /// Keeps the p-values that the Benjamini-Hochberg procedure rejects.
    fn reject(self, p_values: Vec<f64>) -> Vec<Option<f64>> {
        let max_cutoff = match self.follow_up {
            Some(FollowUp::UntilClear(_)) => {
                self.rate() * MAX_COUNTED_DISCOVERIES as f64 / p_values.len() as f64
            }
            _ => 1.0,
        };
        let cutoff = stats::find_fdr_cutoff(&p_values, self.rate()).map(|cutoff| cutoff.min(max_cutoff));
        p_values.into_iter().map(|p_value| (Some(p_value) <= cutoff).then_some(p_value)).collect()
    }

    /// The largest slowdown that the interval of an unchanged case may allow, as a logarithm.
    fn select_margin(self, estimate: Estimate, threshold: f64) -> f64 {
        let is_noisy = self.is_host && estimate.value.abs() <= threshold;
        match self.family {
            TestFamily::Metric(_) => threshold,
            _ => if is_noisy { HOST_MARGIN } else { MARGIN }.log().max(threshold),
        }
    }

    fn is_unchanged(self, estimate: Estimate, threshold: f64) -> bool {
        let half_width = estimate.half_width(0.025);
        // A metric only has to be no worse. A time that seems to be past its threshold is not unchanged, even
        // if the correction for multiple tests leaves that open.
        let size = if self.family.metric().is_some() { estimate.value } else { estimate.value.abs() };
        size + half_width <= self.select_margin(estimate, threshold) && size - half_width <= threshold
    }

    fn build_result(
        self,
        hypothesis: Hypothesis,
        discovery: Option<Discovery>,
        strictest_cutoff: f64,
    ) -> TestResult {
        let Hypothesis { estimated, threshold } = hypothesis;
        let (estimate, log_threshold) = (estimated.change.estimate, threshold.log());
        let margin = self.select_margin(estimate, log_threshold);
        let (verdict, reason) = self.select_verdict(&estimated, discovery, log_threshold);
        let critical_t = stats::t_quantile(strictest_cutoff, estimate.degrees_of_freedom);
        let spread = estimate.standard_error.hypot(estimated.extra_std_dev);
        let more_runs = (verdict == CaseVerdict::Inconclusive && reason.is_none())
            .then(|| estimate_more_runs(&estimated, log_threshold, margin, critical_t));
        let is_confounded_slowdown =
            matches!(reason, Some(Reason::Confounded { change, .. }) if change.0 > 0.0);
        let hidden_by_drift = match &estimated.confounders[Direction::Faster as usize] {
            Some(Confounder::Drift(speedup)) => Some(Percent::from_log(speedup.amount)),
            _ => None,
        };
        let ChangeEstimate { base, head, outlier_run_count, .. } = estimated.change;
        TestResult {
            basis: if is_confounded_slowdown { Basis::Confounded } else { Basis::Runs },
            reason,
            outlier_run_count,
            estimate: Some(estimate),
            interval: Some(estimate.interval().map(Percent::from_log)),
            significance: match discovery {
                Some(it) if it.p_value <= strictest_cutoff / OVERWHELMING_FACTOR => {
                    Significance::Overwhelming
                }
                Some(_) => Significance::Significant,
                None => Significance::None,
            },
            detectable: Some(Percent::from_log((log_threshold + (critical_t + POWER_Z) * spread).min(10.0))),
            more_runs: more_runs.flatten(),
            hidden_by_drift,
            ..TestResult::new(self.family, verdict, threshold, [Some(base), Some(head)])
        }
    }

    /// Drift and load only ever make a case inconclusive. `threshold` is a logarithm.
    fn select_verdict(
        self,
        EstimatedChange { change, confounders, .. }: &EstimatedChange,
        discovery: Option<Discovery>,
        threshold: f64,
    ) -> (CaseVerdict, Option<Reason>) {
        let estimate = change.estimate;
        let Some(Discovery { direction, p_value, is_unconfounded }) = discovery else {
            return match &confounders[Direction::Faster as usize] {
                _ if !self.is_unchanged(estimate, threshold) => (CaseVerdict::Inconclusive, None),
                Some(Confounder::Drift(speedup))
                    if estimate.interval()[1] + speedup.amount > self.select_margin(estimate, threshold) =>
                {
                    (CaseVerdict::Inconclusive, Some(Reason::MaskedByDrift(speedup.source.clone())))
                }
                _ => (CaseVerdict::Unchanged, None),
            };
        };
        match confounders[direction as usize].as_ref().filter(|_| !is_unconfounded) {
            None => {
                let is_separated =
                    p_value == 0.0 && estimate.signed(direction.sign()).interval()[0] <= threshold;
                (direction.verdict(), is_separated.then_some(Reason::SeparatedRuns))
            }
            Some(Confounder::Drift(allowance)) => {
                let (change, source) = (Percent::from_log(estimate.value), allowance.source.clone());
                (CaseVerdict::Inconclusive, Some(Reason::Confounded { change, source }))
            }
            Some(Confounder::ForeignLoad) => (CaseVerdict::Inconclusive, Some(Reason::ForeignLoad)),
            Some(Confounder::SameCpuTime) => (CaseVerdict::Unchanged, Some(Reason::SameCpuTime)),
        }
    }
}

/// The change of `hypotheses[index]`, adjusted for the covariates among its neighbours that were measured in
/// the same rounds.
fn adjust_for_covariates(hypotheses: &[Hypothesis], index: usize, sign: f64) -> Option<Estimate> {
    let own = hypotheses[index].estimated.covariate.as_ref()?;
    let first =
        index.saturating_sub(COVARIATE_WINDOW / 2).min(hypotheses.len().saturating_sub(COVARIATE_WINDOW));
    let neighbours = (first..hypotheses.len()).take(COVARIATE_WINDOW).filter(|&other| other != index);
    let candidates = neighbours
        .filter_map(|other| hypotheses[other].estimated.covariate.as_ref())
        .filter(|other| other.rounds == own.rounds);
    stats::adjust_by_covariates(
        (own.estimate.signed(sign), &own.residuals),
        candidates.map(|other| (other.estimate.signed(sign), &other.residuals)),
    )
}

/// How many more runs would show a change or rule one out, if drift leaves room for either. `threshold` and
/// `margin` are logarithms.
fn estimate_more_runs(
    estimated: &EstimatedChange,
    threshold: f64,
    margin: f64,
    critical_t: f64,
) -> Option<usize> {
    let ChangeEstimate { estimate, sampling_variance, head, .. } = &estimated.change;
    let (size, half_width) = (estimate.value.abs(), estimate.half_width(0.025));
    let variance_to_show =
        ((size - threshold).max(0.0) / critical_t).powi(2) - estimated.extra_std_dev.powi(2);
    let error_to_rule_out = if size - half_width > threshold {
        0.0
    } else {
        (margin - size) * estimate.standard_error / half_width
    };
    let target_error = error_to_rule_out.max(variance_to_show.max(0.0).sqrt());
    let drift_variance = (estimate.standard_error.powi(2) - sampling_variance).max(0.0);
    let target_sampling_variance = target_error.powi(2) - drift_variance;
    let required = head.runs() as f64 * sampling_variance / target_sampling_variance;
    (target_sampling_variance > 0.0 && required < 10_000.0)
        .then(|| (required.ceil() as usize).saturating_sub(head.runs()).max(1))
}
