//! Verdicts, findings and exit codes.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Figures, Site, each, eight_gpus, sweep};

#[test]
fn each_outcome_has_its_exit_code() {
    let (site, figures) = (Site::new(), sweep("copy"));
    figures.record(&site, "base.json", "--hardware A");
    let heads = [
        (figures.clone(), "A", 0, "pass"),
        (figures.clone().slowed(&["=1MiB"], 0.8), "A", 0, "pass"),
        (figures.clone().slowed(&["=1MiB"], 1.1), "A", 1, "regressed"),
        (figures.clone().slowed(&["=1MiB"], 1.1).without("=4KiB"), "A", 3, "broken"),
        (figures.clone(), "B", 4, "not_comparable"),
    ];
    for (head, hardware, code, verdict) in heads {
        head.record(&site, "head.json", &format!("--hardware {hardware}"));
        assert_eq!(
            site.run("hiplab compare base.json head.json --format json").assert_exit_code(code).json()["verdict"],
            verdict
        );
    }
    site.run("hiplab compare base.json base.json").assert_exit_code(4).assert_output_contains("with itself");
    site.run("hiplab compare")
        .assert_exit_code(4)
        .assert_output_contains("cargo bench")
        .assert_output_contains("baseline save main");
    site.write("two.jsonl", figures.lines(2, 1));
    for (factor, code, words) in [(1.1, 4, "So few runs can show only"), (2.0, 1, "100% more time")] {
        site.write("slow.jsonl", figures.clone().slowed(&[], factor).lines(2, 2));
        site.run("hiplab compare two.jsonl slow.jsonl")
            .assert_exit_code(code)
            .assert_output_contains(words)
            .assert_output_contains("more time");
    }
    let run = "hiplab run '*pair/engine=api/src=0/*clock=device*' $SIM --sizes 4KiB --runs 2 --out";
    site.run(&format!("{run} a.json && {run} b.json && hiplab compare a.json b.json"))
        .assert_exit_code(4)
        .assert_output_contains("fewer than 3 runs");
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let site = Site::new();
    sweep("copy").record(&site, "good.json", "");
    let good = site.read("good.json");
    site.edit("good.json", "zero.json", |json| {
        json["cases"][0]["outcome"]["measured"][0]["samples"][0] = 0.into()
    });
    let files = [
        (String::new(), "empty"),
        (good[..good.len() / 2].to_owned(), "truncated"),
        (good.replace("\"schema\":3", "\"schema\":99"), "format version 99"),
        (site.read("zero.json"), "must be positive"),
        ("{\"a\": [1.0, -2.0]}".into(), "must be positive"),
        ("{\"a\": [NaN]}".into(), "must be positive"),
        (format!("{{\"benchmarks\": {}", "[".repeat(100_000)), "truncated"),
        (format!("{{\"benchmarks\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000)), "nested deeper"),
        ("dear diary".into(), "unknown format. hiplab reads"),
    ];
    for (content, cause) in files {
        site.write("bad.json", content);
        for verb in ["compare good.json", "baseline save main", "report"] {
            site.run(&format!("hiplab {verb} bad.json"))
                .assert_exit_code(2)
                .assert_output_contains("bad.json")
                .assert_output_contains(cause);
        }
        site.run("hiplab fleet bad.json").assert_exit_code(2).assert_output_contains("bad.json");
    }
    site.run("truncate -s 300M huge.json; hiplab compare good.json huge.json")
        .assert_exit_code(2)
        .assert_output_contains("limit of 256 MiB");
}

#[test]
fn a_sick_gpu_and_a_size_band_are_two_findings_among_300_cases() {
    let site = Site::new();
    assert_eq!(eight_gpus().0.len(), 300);
    eight_gpus().record(&site, "base.json", "");
    let head = ["=4MiB", "=16MiB"]
        .iter()
        .fold(eight_gpus().slowed(&["dst=3"], 2.0), |head, size| head.slowed(&["dir=h2d", size], 1.14));
    head.record(&site, "head.json", "");
    let result = site.run("hiplab compare base.json head.json --format json").assert_exit_code(1).json();
    let [gpu, band] = each(&result["findings"], "summary")[..] else { panic!("{}", result["findings"]) };
    assert!(gpu.contains("every pair into GPU 3"), "{gpu}");
    assert!(band.contains("Uploads, 4 MiB to 16 MiB") && band.contains("14% more time"), "{band}");
    assert!(
        ["4", "16"].iter().any(|size| band.contains(&format!("typical case, at {size} MiB: "))),
        "{band}"
    );
}

#[test]
fn a_sweep_says_whether_latency_or_bandwidth_moved() {
    let site = Site::new();
    sweep("copy").record(&site, "base.json", "");
    for (latency, per_byte, explanation) in
        [(1500.0, 1.0, "the fixed latency moved"), (0.0, 1.3, "the per-byte cost moved")]
    {
        let head =
            sweep("copy").0.into_iter().map(|(id, time)| (id, 2000.0 + latency + (time - 2000.0) * per_byte));
        Figures(head.collect()).record(&site, "head.json", "");
        site.run("hiplab compare base.json head.json")
            .assert_exit_code(1)
            .assert_output_contains(explanation);
    }
}

#[test]
fn the_configuration_sets_thresholds_and_ignores() {
    let site = Site::new();
    sweep("copy").record(&site, "a.json", "");
    sweep("copy").slowed(&["=1MiB"], 1.1).record(&site, "b.json", "");
    site.run("hiplab compare a.json b.json --threshold 15%").assert_exit_code(0);
    for (config, code) in [
        ("ignore = ['*=1MiB']", 0),
        ("[thresholds]\n'*=1MiB' = '15%'", 0),
        ("[thresholds]\n'*=4KiB' = '15%'", 1),
    ] {
        site.write("hiplab.toml", config);
        site.run("hiplab compare a.json b.json").assert_exit_code(code);
    }
    site.write("hiplab.toml", "treshold = '2%'");
    site.run("hiplab compare a.json b.json")
        .assert_exit_code(2)
        .assert_output_contains("Did you mean `threshold`?");
}

/// Each case with its samples.
type Run = Vec<(String, Vec<f64>)>;

/// Real runs, in which the seed picks the sides and changes a few cases.
fn real_sides(seed: u64) -> [Vec<Run>; 2] {
    let text =
        std::fs::read_to_string(crate::support::repository("tests/data/gpu-runs/h100-b.jsonl")).unwrap();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut runs: Vec<BTreeMap<String, Vec<f64>>> = text
        .lines()
        .skip(random.usize(..40))
        .take(20)
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    random.shuffle(&mut runs);
    let factors = (0..runs[0].len())
        .map(|_| if random.u8(..4) == 0 { 0.9 + 0.2 * random.f64() } else { 1.0 })
        .collect::<Vec<_>>();
    let side = |runs: &[BTreeMap<String, Vec<f64>>], power: i32| {
        let scaled = |((id, samples), factor): ((&String, &Vec<f64>), &f64)| {
            (id.clone(), samples.iter().map(|time| time * factor.powi(power)).collect())
        };
        runs.iter().map(|run| run.iter().zip(&factors).map(scaled).collect()).collect()
    };
    [side(&runs[..10], 0), side(&runs[10..], 1)]
}

#[test]
fn verdicts_mirror_and_ignore_the_unit_of_time_and_the_order_of_cases() {
    let site = Site::new();
    for (seed, design) in (0..12).zip(["", "--interleaved"].iter().cycle()) {
        let verdicts = |sides: &[Vec<Run>; 2]| {
            for (runs, file) in sides.iter().zip(["a.jsonl", "b.jsonl"]) {
                let line = |run: &Run| {
                    run.iter()
                        .map(|(id, samples)| format!("{id:?}:{samples:?}"))
                        .collect::<Vec<_>>()
                        .join(",")
                };
                site.write(file, runs.iter().map(|run| format!("{{{}}}\n", line(run))).collect::<String>());
            }
            let cases: Value = site
                .run(&format!("hiplab compare a.jsonl b.jsonl --format json --no-html {design}"))
                .json()["cases"]
                .take();
            each(&cases, "id")
                .into_iter()
                .map(str::to_owned)
                .zip(each(&cases, "verdict").into_iter().map(str::to_owned))
                .collect::<BTreeMap<_, _>>()
        };
        let mut sides = real_sides(seed);
        let mut expected = verdicts(&sides);
        assert!(expected.values().any(|verdict| verdict == "slower" || verdict == "faster"));
        sides.iter_mut().flatten().for_each(|run| run.reverse());
        sides
            .iter_mut()
            .flatten()
            .flatten()
            .flat_map(|(_, samples)| samples)
            .for_each(|time| *time *= 1000.0);
        assert_eq!(verdicts(&sides), expected, "seed {seed}");
        sides.reverse();
        for verdict in expected.values_mut() {
            *verdict = match verdict.as_str() {
                "slower" => "faster".into(),
                "faster" => "slower".into(),
                other => other.into(),
            };
        }
        assert_eq!(verdicts(&sides), expected, "seed {seed}");
    }
}

/// The promises of docs/statistics.md. The trials are seeded, so this is the same every time.
#[test]
fn calibrate_says_what_each_case_could_show() {
    let ran = Site::new()
        .run("hiplab calibrate --from $REPO/tests/data/gpu-runs/h100-b.jsonl '*/1073741824'")
        .assert_exit_code(0)
        .assert_output_contains("False alarms: 0% of interleaved");
    let row = ran.out.lines().find(|row| row.starts_with("device/peer_self")).unwrap();
    assert!(row.split_whitespace().nth(2).unwrap().starts_with("1."), "{row}");
}

#[test]
fn calibrate_measures_in_lockstep() {
    Site::new()
        .run("hiplab calibrate '*pattern=self/engine=api/*clock=device*' $SIM --sizes 4KiB --runs 3 --rounds 2")
        .assert_exit_code(0)
        .assert_output_contains("6 unchanged pairs in lockstep")
        .assert_output_contains("False alarms: 0% of interleaved");
}

#[test]
fn a_case_that_runs_lack_is_told_of_and_one_that_most_lack_is_missing() {
    let site = Site::new();
    sweep("copy").record(&site, "base.json", "");
    for (runs, code, verdict) in [(8, 0, "unchanged"), (3, 3, "missing")] {
        site.write(
            "head.jsonl",
            sweep("copy").lines(runs, 1) + &sweep("copy").without("=16MiB").lines(10 - runs, 2),
        );
        let case = site
            .run("hiplab compare base.json head.jsonl --format json")
            .assert_exit_code(code)
            .json()["cases"][0]
            .take();
        assert_eq!((&case["verdict"], &case["head_runs"]), (&verdict.into(), &runs.into()));
        site.run("hiplab compare base.json head.jsonl")
            .assert_output_contains(&format!("in only {runs} of the head's 10 runs"));
    }
}

#[test]
fn a_dead_link_in_an_imported_log_is_a_failure() {
    let site = Site::new();
    site.run(
        "cp $REPO/tests/data/imports/nvbandwidth.log good; hiplab import good good good --out base.json",
    )
    .assert_exit_code(0);
    for (rate, cause) in [("0.00", "the link carried 0 GB/s"), ("N/A", "in only 1 of the head's 3 runs")] {
        site.write("dead", site.read("good").replace("250.00", rate));
        site.run("hiplab import dead good dead --out head.json; hiplab compare base.json head.json")
            .assert_exit_code(3)
            .assert_output_contains(cause);
    }
}

#[test]
fn fan_outs_over_a_slow_gpus_links_join_its_finding() {
    let site = Site::new();
    let run = "hiplab run 'peer_copy/*peer=on/clock=device*' $SIM --sizes 4KiB --runs 3 --out";
    site.run(&format!("{run} a.json && STANDIN_SLOW='*-3:2' {run} b.json")).assert_exit_code(0);
    site.run("hiplab compare a.json b.json")
        .assert_exit_code(1)
        .assert_output_contains("11 of ")
        .assert_output_contains(" cases are slower, in 1 finding")
        .assert_output_contains("every pair into GPU 3");
}

#[test]
fn only_the_host_backend_takes_a_rough_answer_for_unchanged() {
    let site = Site::new();
    let rough = |level: f64| {
        (0..10).map(|run| format!("{{\"a\": [{}]}}\n", level * [0.88, 1.12][run % 2])).collect::<String>()
    };
    for (backend, level, code) in [("host", 103.0, 0), ("host", 112.0, 4), ("amd", 103.0, 4)] {
        for (file, level) in [("a.json", 100.0), ("b.json", level)] {
            site.write("runs.jsonl", rough(level));
            site.run(&format!("hiplab import runs.jsonl --out {file}")).assert_exit_code(0);
            site.edit(file, file, |json| json["hardware"]["backend"] = backend.into());
        }
        site.run("hiplab compare a.json b.json").assert_exit_code(code);
    }
}

#[test]
fn a_finding_names_its_kinds_of_work_and_its_range() {
    let ran = Site::new().run("cd $REPO/tests/data/gpu-runs; hiplab compare h100-b.good.jsonl h100-b.spilled.jsonl --interleaved --no-html");
    ran.assert_exit_code(1)
        .assert_output_contains("Reduce scatter4 and scatter4, 128 MiB")
        .assert_output_contains("its 4 cases take 49% to 115% more time")
        .assert_output_excludes("hiplab run");
}

#[test]
fn unrelated_cases_are_findings_of_their_own_unless_everything_slowed() {
    let site = Site::new();
    let findings = |ids: &[&str], slowed: &[&str]| -> Vec<String> {
        let base = Figures(ids.iter().map(|id| (id.to_string(), 5000.0)).collect());
        base.record(&site, "base.json", "");
        slowed.iter().fold(base, |head, word| head.slowed(&[word], 1.2)).record(&site, "head.json", "");
        let result = site.run("hiplab compare base.json head.json --format json").assert_exit_code(1).json();
        let mut subjects: Vec<_> = each(&result["findings"], "summary")
            .iter()
            .map(|summary| summary.split(':').next().unwrap().to_owned())
            .collect();
        subjects.sort();
        subjects
    };
    let two = ["event_record", "staging"];
    assert_eq!(findings(&two, &two), two);
    let suffixed = ["event_record/real_time", "staging/real_time"];
    assert_eq!(findings(&suffixed, &two), suffixed);
    let sized = ["event_record", "staging/size=1MiB", "copy/size=4KiB", "fill/size=4KiB"];
    assert_eq!(findings(&sized, &two), sized[..2]);
    assert_eq!(findings(&["a", "b", "c", "d", "e"], &[""]), ["Work of 5 kinds"]);
    let sharing =
        ["copy/memory=pageable", "fill/memory=pageable", "copy/memory=pinned", "fill/memory=pinned"];
    assert_eq!(findings(&sharing, &["pageable"]), ["Copy and fill, pageable memory"]);
}
