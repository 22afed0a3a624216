//! Synthetic logs of nccl-tests, and dates that stay recent.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};

/// The midnight that began that day. Today stays the same, should the tests run past midnight.
pub fn days_ago(days: i64) -> String {
    static NOW: LazyLock<Timestamp> = LazyLock::new(Timestamp::now);
    (*NOW - SignedDuration::from_hours(24 * days)).strftime("%FT00:00:00Z").to_string()
}

/// An all-reduce on four GPUs of each of `hosts`, at five sizes. Its algbw is 200 GB/s over `factor`, within 0.5%.
pub fn nccl_log(hosts: &[&str], factor: f64, seed: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let mut lines = vec![
        "# Collective test starting: all_reduce_perf".to_owned(),
        "# nThread 1 nGpus 1 minBytes 16777216 maxBytes 268435456 step: 2(factor) iters: 20 graph: 0"
            .to_owned(),
    ];
    let ranks = 0..4 * hosts.len();
    lines.extend(ranks.map(|rank| {
        format!("#  Rank {rank} Pid 40 on {} device {} [0x1b] GPU X", hosts[rank / 4], rank % 4)
    }));
    lines.push("# size count type redop root time algbw busbw #wrong time algbw busbw #wrong".to_owned());
    for size in (24..=28).map(|power| 1_u64 << power) {
        let [out_of_place, in_place] = [(); 2]
            .map(|()| format!("{:.2} 1.0 1.0 0", size as f64 / 2e5 * factor * (0.995 + 0.01 * random.f64())));
        lines.push(format!("{size} {} float sum -1 {out_of_place} {in_place}", size / 4));
    }
    lines.join("\n") + "\n# Out of bounds values : 0 OK\n"
}
