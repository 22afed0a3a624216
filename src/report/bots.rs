//! The head's figures, for services that keep and chart their own history.

use serde_json::{Map, Value, json};

use super::json::text;
use crate::compare::Comparison;
use crate::model::{Percent, plain};

/// Bencher Metric Format. The bounds are the fastest and the slowest run.
pub fn bencher(comparison: &Comparison) -> String {
    let is_not_a_gpu = comparison.head.metadata.hardware.disclaimer().is_some();
    let benchmarks = comparison.cases.iter().filter_map(|case| {
        let head = case.time.head.as_ref()?;
        let [lower, upper] = head.range().map(|time| time.stored());
        let mut measures = json!({ "latency": { "value": head.time().stored(), "lower_value": lower, "upper_value": upper } });
        if is_not_a_gpu {
            // The format has no place for a remark.
            measures["not-a-gpu"] = json!({ "value": 1 });
        }
        Some((plain(case.info.id.as_str()), measures))
    });
    text(&benchmarks.collect::<Map<_, _>>())
}

/// The format of github-action-benchmark's `customSmallerIsBetter` tool.
pub fn github_action_benchmark(comparison: &Comparison) -> String {
    let hardware = plain(&comparison.head.metadata.hardware.to_string());
    let entries = comparison.cases.iter().filter_map(|case| {
        let head = case.time.head.as_ref()?;
        Some(json!({
            "name": plain(case.info.id.as_str()),
            "unit": "ns",
            "value": head.time().stored(),
            "range": format!("± {}", Percent(head.noise())),
            "extra": format!("{} runs on {hardware}", head.logs.len()),
        }))
    });
    text(&entries.collect::<Vec<Value>>())
}
