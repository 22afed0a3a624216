//! Our figures beside another tool's on one machine, in alternating runs.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::product::{Product, Rates, mean, median, output};

const ROUNDS: usize = 10;
/// One cycle of nccl-tests times a single batch, which can be over in a millisecond. Like a run of ours, a
/// round takes the median of several.
const CYCLES: &str = "9";

/// One piece of work, as the peer does it and as we do.
struct Pairing {
    title: String,
    command: Command,
    /// A pattern for the ids of the peer's figures, once they are imported.
    peer_cases: String,
    own_case: String,
}

pub fn nvbandwidth(product: &Product, binary: &str, flags: &[&str]) -> Result<()> {
    let pinned =
        |way| format!("stream_memcpy/dir={way}/memory=pinned/call=async/stream=non_blocking/threads=1");
    let tests = [
        ("device_local_copy", "peer_copy/pattern=self/engine=api/src=0/dst=0/peer=off".to_owned()),
        ("host_to_device_memcpy_ce", pinned("h2d")),
        ("device_to_host_memcpy_ce", pinned("d2h")),
    ];
    let pairings = tests.map(|(test, series)| {
        let mut command = Command::new(binary);
        command.args(["--bufferSize", "1024", "--testcase", test]);
        Pairing {
            title: format!("{test}, 1GiB"),
            command,
            peer_cases: format!("^nvbandwidth/test={test}/row=0/column=0$"),
            own_case: format!("{series}/clock=device/size=1GiB"),
        }
    });
    alternate(product, pairings.into(), &[&["--sizes", "1GiB"], flags].concat())
}

/// With more than one rank they share GPU 0, which the peer must have been built to allow.
pub fn nccl_tests(product: &Product, directory: &str, ranks: &str, flags: &[&str]) -> Result<()> {
    let placement = format!("mode=same/devices=0/ranks={ranks}/dtype=f32");
    let collectives = [
        ("all_reduce", "", "op=sum/place=out"),
        ("all_gather", "", "place=out"),
        ("reduce_scatter", "", "op=sum/place=out"),
        ("broadcast", "", "root=0/place=out"),
        ("reduce", "", "op=sum/root=0/place=out"),
        ("scatter", "algo=native/", "root=0"),
        ("gather", "", "root=0/place=out"),
        ("alltoall", "", "place=out"),
        ("sendrecv", "", "place=out"),
    ];
    // Given a range, the peer moves each operation to another part of its largest buffer, which keeps the
    // smaller sizes out of the cache. Given one size, it reuses its buffers as we do.
    let pairing = |(collective, algorithm, axes), size: u32| {
        let mut command = Command::new(Path::new(directory).join(format!("{collective}_perf")));
        let bytes = format!("{size}M");
        command.args(["-g", ranks, "-b", &bytes, "-e", &bytes, "-N", CYCLES]);
        command.env("NCCL_MULTI_RANK_GPU_ENABLE", "1");
        Pairing {
            title: format!("{collective}, {ranks} ranks, {size}MiB"),
            command,
            peer_cases: format!("^nccl-tests/collective={collective}/.*place=out/.*size={size}MiB$"),
            own_case: format!(
                "{collective}/transport=ccl/{algorithm}{placement}/{axes}/clock=host/size={size}MiB"
            ),
        }
    };
    let pairings = collectives
        .into_iter()
        .flat_map(|collective| [16, 32, 64, 128, 256].map(|size| pairing(collective, size)));
    let own = ["--mode", "same", "--ranks-per-device", ranks, "--sizes", "16M..256M"];
    alternate(product, pairings.collect(), &[&own, flags].concat())
}

fn alternate(product: &Product, mut pairings: Vec<Pairing>, flags: &[&str]) -> Result<()> {
    let rounds = std::env::var("HIPLAB_ROUNDS")
        .map_or(Ok(ROUNDS), |rounds| rounds.parse())
        .context("HIPLAB_ROUNDS")?;
    if let Ok(pattern) = std::env::var("HIPLAB_ONLY") {
        let wanted = Regex::new(&pattern).context("HIPLAB_ONLY")?;
        pairings.retain(|pairing| wanted.is_match(&pairing.title));
        ensure!(!pairings.is_empty(), "HIPLAB_ONLY matches no work of this comparison");
    }
    let (mut own, mut theirs, mut hardware) = (Rates::new(), Rates::new(), String::new());
    let log = tempfile::NamedTempFile::new()?;
    for _ in 0..rounds {
        for Pairing { command, peer_cases, own_case, .. } in &mut pairings {
            std::fs::write(log.path(), output(command)?)?;
            let (_, rates) = product.rates(&["import", &log.path().to_string_lossy()])?;
            let wanted = Regex::new(peer_cases)?;
            let found = rates.into_iter().filter(|(id, _)| wanted.is_match(id)).flat_map(|(_, rates)| rates);
            let rate = median(found).with_context(|| format!("the peer gave no case like {peer_cases}"))?;
            theirs.entry(own_case.clone()).or_default().push(rate);
        }
        let cases = pairings.iter().map(|pairing| pairing.own_case.as_str());
        let arguments = ["run", "--runs", "1"].into_iter().chain(cases).chain(flags.iter().copied());
        let rates;
        (hardware, rates) = product.rates(&arguments.collect::<Vec<_>>())?;
        rates.into_iter().for_each(|(id, runs)| own.entry(id).or_default().extend(runs));
    }
    let shown = |rates: &[f64]| {
        let (low, high) =
            rates.iter().fold((f64::MAX, 0f64), |(low, high), &rate| (low.min(rate), high.max(rate)));
        format!("{:.1} ({low:.1} to {high:.1})", mean(rates))
    };
    println!(
        "{hardware}, {rounds} rounds\n\n| work | the peer, GB/s | hiplab, GB/s | difference |\n|---|---|---|---|"
    );
    for Pairing { title, own_case, .. } in &pairings {
        let (theirs, own) =
            (&theirs[own_case], own.get(own_case).with_context(|| format!("{own_case} was skipped"))?);
        println!(
            "| {title} | {} | {} | {:+.1}% |",
            shown(theirs),
            shown(own),
            100.0 * (mean(own) / mean(theirs) - 1.0)
        );
    }
    Ok(())
}
