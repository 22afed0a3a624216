//! What the work of other tools is called, by the ids that the importers give it.

use super::{Segments, Titles, spaced, suites};
use crate::model::capitalized;

const HEADINGS: [(&str, &str); 8] = [
    ("nvbandwidth", "nvbandwidth"),
    ("transferbench", "TransferBench"),
    ("rocm-bandwidth-test", "ROCm Bandwidth Test"),
    ("osu", "OSU Micro-Benchmarks"),
    ("superbench", "SuperBench"),
    ("nvbench", "NVBench"),
    ("device", "By the device clock"),
    ("host", "By the host clock"),
];

/// The tests of TransferBench, ROCm Bandwidth Test and p2pBandwidthLatencyTest.
const LINK_TESTS: [(&str, &str); 9] = [
    ("unidirectional", "copies"),
    ("bidirectional", "two-way copies"),
    ("unidirectional_peak", "peak rate of copies"),
    ("bidirectional_peak", "peak rate of two-way copies"),
    ("unidirectional_average", "average rate of copies"),
    ("bidirectional_average", "average rate of two-way copies"),
    ("a2a", "all-to-all copies"),
    ("latency", "latency of copies"),
    ("validation", "check of copies"),
];

pub fn heading<'a>(tool: &str, mut segments: impl Iterator<Item = &'a str>) -> Option<String> {
    // rccl-tests prints what nccl-tests does, and has the same ids, so neither is named.
    if tool == "nccl-tests" {
        let name = segments.find_map(|segment| segment.strip_prefix("collective="));
        return Some(name.map_or("Collectives".to_owned(), |name| capitalized(&collective(name))));
    }
    HEADINGS.into_iter().find(|(name, _)| *name == tool).map(|(_, heading)| heading.to_owned())
}

/// Words for the work of an imported case, or None if the id is not from a known importer.
pub fn work(titles: Titles, tool: &str, rest: &mut Segments) -> Option<String> {
    match tool {
        "nccl-tests" => Some(rest.take("collective").map_or("collectives".to_owned(), collective)),
        "nvbandwidth" => nvbandwidth(rest),
        "bandwidthTest" => {
            // Its `devices` is a count, where ours is a range.
            let on_several = rest.take("devices").map_or(String::new(), |count| format!(" on {count} GPUs"));
            suites::copies(titles, rest, "direction").map(|copies| copies + &on_several)
        }
        "transferbench" => match rest.take("route") {
            Some(route) => Some(format!("transfer {route}")),
            None => rest.look_up("test", &LINK_TESTS).map(str::to_owned),
        },
        "p2pBandwidthLatencyTest" => rest.look_up("test", &LINK_TESTS).map(str::to_owned),
        "rocm-bandwidth-test" => rocm_bandwidth_test(rest),
        "osu" => rest.take("test").map(|test| match test {
            // Its large sizes are quoted as rates, which would read oddly beside the word latency.
            "latency" => "MPI ping-pong".to_owned(),
            _ => format!("MPI {}", spaced(test)),
        }),
        "superbench" => superbench(titles, rest),
        "nvbench" => rest.take("benchmark").map(spaced),
        "device" | "host" => by_a_clock(titles, tool, rest),
        _ => None,
    }
}

fn collective(name: &str) -> String {
    suites::collective(name).map_or_else(|| spaced(name), str::to_owned)
}

fn nvbandwidth(rest: &mut Segments) -> Option<String> {
    let test = rest.take("test")?;
    let word = |word| match word {
        "memcpy" => "copies",
        "ce" => "by a copy engine",
        "sm" => "by a kernel",
        "read" => "(read)",
        "write" => "(write)",
        word => word,
    };
    let work = test.split('_').map(word).collect::<Vec<_>>().join(" ");
    // A row is a GPU only where both ends are GPUs. Other tables have a row for each CPU.
    let has_gpu_rows = test.contains("device_to_device") || test.contains("bisect");
    let row = rest.take("row").filter(|&row| has_gpu_rows || row != "0");
    let row = row.map(|row| format!("{} {row}", if has_gpu_rows { "GPU" } else { "CPU" }));
    let ends: Vec<_> = row.into_iter().chain(rest.take("column").map(|gpu| format!("GPU {gpu}"))).collect();
    Some(if ends.is_empty() { work } else { format!("{work}, {}", ends.join(" with ")) })
}

/// This tool's device numbers count the CPUs as well as the GPUs.
fn rocm_bandwidth_test(rest: &mut Segments) -> Option<String> {
    let work = rest.look_up("test", &LINK_TESTS)?;
    let ends = [("src", "from"), ("dst", "to")]
        .map(|(key, way)| rest.take(key).map_or(String::new(), |device| format!(" {way} device {device}")));
    Some(format!("{work}{}", ends.concat()))
}

fn superbench(titles: Titles, rest: &mut Segments) -> Option<String> {
    let work = rest.take("collective").map(collective).or_else(|| suites::copies(titles, rest, "copy"));
    match (work, rest.take("test")) {
        (Some(work), Some(test)) => Some(format!("{work} in {test}")),
        (work, test) => work.or(test.map(str::to_owned)),
    }
}

/// Ids of the gpu-runs format may name the clock first, as in `device/h2d`.
fn by_a_clock(titles: Titles, clock: &str, rest: &mut Segments) -> Option<String> {
    let work = match rest.0.first().copied().filter(|work| !work.contains('=')) {
        Some(name) => {
            rest.0.remove(0);
            match name {
                "h2d" => "uploads".to_owned(),
                "d2h" => "downloads".to_owned(),
                "d2d" => format!("copies on the {}", titles.device),
                name => spaced(name),
            }
        }
        None => "work".to_owned(),
    };
    rest.0.push(if clock == "device" { "clock=device" } else { "clock=host" });
    Some(work)
}
