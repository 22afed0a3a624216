//! The recorded runs of tests/data/gpu-runs. Each file is read once, by the first test that needs it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::compare::{RunResampler, Summary};
use crate::model::{Machine, Recording};
use crate::{import, store};

pub const QUIET_NAMES: [&str; 4] = ["h100-a", "h100-b", "h100-c", "h200-a"];
/// The runs of unchanged code on each of [`QUIET_NAMES`]. The first three have the same hardware.
pub static QUIET: LazyLock<[RunResampler; 4]> =
    LazyLock::new(|| QUIET_NAMES.map(|name| RunResampler::new(&read_runs(name))));

/// A long series on h200-c, whose CPU speed drifts: without its controls, and with them.
pub static DRIFTING: LazyLock<[RunResampler; 2]> = LazyLock::new(|| {
    let with_controls = read_runs("h200-c.controls");
    let mut without_controls = with_controls.clone();
    without_controls.controls.clear();
    [without_controls, with_controls].each_ref().map(RunResampler::new)
});

pub const LOCKSTEP_NAMES: [&str; 2] = ["h100-d", "h100-e"];
/// The base and the head of an `ab` with identical sides, on each of [`LOCKSTEP_NAMES`].
pub static LOCKSTEP: LazyLock<[[Recording; 2]; 2]> = LazyLock::new(|| LOCKSTEP_NAMES.map(read_pairs));

/// The heads of [`LOCKSTEP`], as runs. They tuned no rule for fleets or for stored baselines.
pub static HELD_OUT: LazyLock<[RunResampler; 2]> =
    LazyLock::new(|| LOCKSTEP.each_ref().map(|[_, head]| RunResampler::new(&head.clone().into())));

fn build_path(file_name: String) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/gpu-runs").join(file_name)
}

/// Reads a file in the gpu-runs format, whose `stem` starts with its host's name.
pub fn read_runs(stem: &str) -> Summary {
    let mut recording =
        import::read(&build_path(format!("{stem}.jsonl")), &import::Hints::default()).unwrap();
    recording.machine = Machine::named(stem.split('.').next().unwrap());
    recording.mark_controls(&"control".parse().unwrap());
    recording.into()
}

pub fn read_pairs(host: &str) -> [Recording; 2] {
    ["base", "head"].map(|side| store::read_recording(&build_path(format!("{host}.{side}.json"))).unwrap())
}
