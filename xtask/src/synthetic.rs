//! Recordings and logs of any size, as input for the benchmarks.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

/// A case's kind, source, destination and size.
pub type Shape = (usize, usize, usize, u64);

/// Sweeps of six sizes over every pair of eight GPUs.
pub fn on_eight_gpus(case: usize) -> Shape {
    let (pair, from) = (case / 6 % 56, case / 6 % 56 / 7);
    (case / 6 / 56, from, (from + 1 + pair % 7) % 8, 4096 << (3 * (case % 6)))
}

/// Short sweeps that have no device in common, which makes for the most findings and the widest tables.
pub fn between_distinct_devices(case: usize) -> Shape {
    (0, case / 3 * 2, case / 3 * 2 + 1, 4096 << (6 * (case % 3)))
}

/// Ten runs of ten samples, as `run` records them, made `age` days ago. `factor` multiplies a case's times.
pub fn write_recording(
    path: &Path,
    machine: &str,
    age: usize,
    cases: impl Iterator<Item = Shape>,
    factor: impl Fn(usize) -> f64,
) -> Result<()> {
    let seed = machine.bytes().fold(age as u64, |seed, byte| seed.wrapping_mul(1021) + u64::from(byte));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = format!(
        r#"{{"schema":1,"id":"r{seed}","time":"{}","tool":"synthetic","selection":{{}},"interrupted":false,
        "hardware":{{"backend":"imported","model":"synthetic","devices":[],"links":[]}},"machine":{{"id":"{machine}","name":"{machine}"}},
        "environment":{{"system":{{}},"settings":{{}},"libraries":[],"gpus":[]}},"cases":["#,
        Timestamp::now() - SignedDuration::from_hours(24 * age as i64)
    );
    for (case, (kind, from, to, size)) in cases.enumerate() {
        let runs = (0..10).map(|run| {
            let level = (2000.0 + size as f64 / 50.0) * factor(case) * (1.0 + 0.02 * random.f64());
            let samples = (0..10).map(|_| (level * (1.0 + 0.01 * random.f64())).round()).collect::<Vec<_>>();
            format!(r#"{{"index":{run},"samples":{samples:?}}}"#)
        });
        write!(
            text,
            r#"{}{{"case":{{"id":"copy/kind={kind}/src={from}/dst={to}/size={size}B","work":{{"bytes":{size}}},
            "axes":{{"size":{size},"source":{from},"destination":{to}}}}},"outcome":{{"measured":[{}]}}}}"#,
            if case == 0 { "" } else { "," },
            runs.collect::<Vec<_>>().join(",")
        )?;
    }
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(std::fs::write(path, text + "]}")?)
}

/// A log of nccl-tests as a CI job keeps it: 8 ranks and 28 sizes, with a time stamp before every line.
pub fn write_log(path: &Path, node: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(node as u64);
    let mut lines = vec![
        "# Collective test starting: all_reduce_perf".to_owned(),
        "# nThread 1 nGpus 8 minBytes 8 maxBytes 1073741824 step: 2(factor) iters: 20 graph: 0".to_owned(),
    ];
    lines.extend((0..8).map(|rank| format!("#  Rank {rank} Pid 40 on node{node} device {rank} [0x1b] GPU")));
    lines.push("# size count type redop root time algbw busbw #wrong time algbw busbw #wrong".to_owned());
    for size in (3..=30).map(|power| 1_u64 << power) {
        let time = (20.0 + size as f64 / 2e5) * (1.0 + 0.02 * random.f64());
        let half = format!("{time:10.2} {0:7.2} {0:7.2} 0", size as f64 / time / 1e3);
        lines.push(format!("{size:12} {:12} float sum -1 {half} {half}", size / 4));
    }
    lines.push("# Out of bounds values : 0 OK".to_owned());
    let today = Timestamp::now().strftime("%F");
    let stamped = lines.iter().zip(0..).map(|(line, second)| format!("{today}T00:00:{second:02}Z {line}\n"));
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(std::fs::write(path, stamped.collect::<String>())?)
}
