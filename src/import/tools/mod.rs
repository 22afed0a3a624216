//! A reader for each tool's output. None knows of prefixes, crashes, or the other tests of its file.

pub mod criterion_directory;
pub mod cuda_bandwidth;
pub mod cuda_p2p;
pub mod google_benchmark;
pub mod gpu_runs;
pub mod nccl_tests;
pub mod nvbandwidth;
pub mod nvbench;
pub mod osu;
pub mod rocm_bandwidth_test;
pub mod superbench;
pub mod transfer_bench;

use anyhow::{Context, Result};
use serde_json::Value;

/// The items of an array, and none of anything else.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string or a number as text, since tools write either for both.
fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A count that is called `label`. A data frame may have saved 8 as 8.0.
fn whole_number(label: &str, text: &str) -> Result<u64> {
    let number = text.strip_suffix(".0").unwrap_or(text).parse().ok();
    number.with_context(|| format!("its {label}, `{text:.40}`, is not a whole number"))
}
