//! Verdicts, findings, history and fleets. It only reads recordings, and knows no suite. `pipeline` has the
//! stages of a comparison.

mod adjacent_sizes;
mod baseline_lookup;
mod case_comparison;
mod case_matching;
mod compact_summary;
mod comparison;
mod controls;
mod diagnostic;
mod diagnostics;
mod drift;
mod error_budget;
mod estimation;
mod evaluation;
mod evidence;
mod findings;
pub mod fleet;
mod gate;
mod glob_builder;
mod grouping;
mod hardware_loss;
mod history;
mod hypothesis_test;
mod latency_bandwidth_fit;
mod log_times;
mod machine_grouping;
mod metric_scale;
mod noise_model;
mod paired_test;
mod pipeline;
mod policy_diagnostics;
mod reason;
mod replay;
mod repro_command;
mod resampling;
mod retention;
mod run_spread;
mod single_run;
mod size_range;
mod stopping_rule;
mod summary;
mod suspicion;
pub mod sweep;
mod test_result;
mod variant;
mod verdict;
mod waivers;

pub use case_comparison::{CaseComparison, MetricComparison};
pub use compact_summary::CaseInterner;
pub use comparison::{Comparison, Confounding};
pub use controls::BROKEN_LINK_FACTOR;
pub use diagnostic::{Diagnostic, Mismatch};
pub use drift::{Consequence, Drift};
pub use error_budget::{MARGIN, SCREENING_THRESHOLD};
pub use findings::{Explanation, Finding};
pub use hardware_loss::find_hardware_loss;
pub use history::{Change, Event, EventScope, History, Point, Series};
pub use latency_bandwidth_fit::CostChange;
pub use log_times::LogTimes;
pub use machine_grouping::{find_recent_corruption, group_by_machine, is_fleet, merge_latest_results};
pub use noise_model::{MIN_MACHINE_COUNT, MIN_RUN_COUNT, NoiseModel};
pub use pipeline::{Base, Options, compare, compare_cases, summarize_recording};
pub use reason::{
    ControlledComponent, DriftSource, HardwareLoss, IncomparableReason, Reason, RunAbsence, Suspicion,
};
pub use repro_command::{Invocation, ReproCommand, build_run_command};
#[cfg(test)]
pub use resampling::PairDraw;
pub use resampling::{PairResampler, RunResampler};
pub use retention::{
    BaselineDegradation, RetentionReason, find_degradations, find_lapsed_cases, find_retained,
};
pub use single_run::MIN_ADJACENT_SIZE_COUNT;
pub use size_range::AffectedSizes;
pub use stopping_rule::{PendingCases, StoppingRule};
#[cfg(test)]
pub use summary::ReplaySummary;
pub use summary::{CaseSummary, Status, Summary};
pub use test_result::{MIN_SINGLE_RUN_CHANGE, TestResult};
pub use variant::{Difference, Variant};
pub use verdict::{Basis, CaseVerdict, Verdict};
