//! Other tools' output, through the commands. src/import/tests has the whole import of each sample.

use serde_json::{Value, json};

use crate::support::{Site, each, repository};

const ALL_REDUCE: &str = "nccl-tests/collective=all_reduce/ranks=2/dtype=float/op=sum";

pub fn sample(name: &str) -> String {
    std::fs::read_to_string(repository("tests/data/imports").join(name)).unwrap()
}

/// With a copy of every sample.
fn site_with_samples() -> Site {
    let site = Site::new();
    site.run("cp -r $REPO/tests/data/imports/* .").assert_exit_code(0);
    site
}

/// Each case's id, with its first time in nanoseconds or the kind of its failure.
pub fn cases(site: &Site, arguments: &str) -> Value {
    site.run(&format!("rm -f out.json; hiplab import {arguments} --out out.json")).assert_exit_code(0);
    let case = |result: &Value| {
        let (time, failure) =
            (&result["outcome"]["measured"][0]["samples"][0], &result["outcome"]["failed"]["kind"]);
        (
            result["case"]["id"].as_str().unwrap().to_owned(),
            time.as_f64().map_or(failure.clone(), |time| (time.round() as u64).into()),
        )
    };
    Value::Object(site.json("out.json")["cases"].as_array().unwrap().iter().map(case).collect())
}

pub fn cases_of(text: &str) -> Value {
    let site = Site::new();
    site.write("log", text);
    cases(&site, "log --name broadcast")
}

#[test]
fn logs_as_people_post_them_give_what_expected_json_wants() {
    let site = site_with_samples();
    for entry in site.json("expected.json").as_array().unwrap() {
        let [command, want] = ["command", "want"].map(|key| entry[key].as_str().unwrap());
        let exit = entry["exit"].as_i64().unwrap() as i32;
        let report = command.strip_prefix("report ");
        let flags = if report.is_some() { "" } else { "--format json --no-html" };
        let ran = site.run(&format!("hiplab {command} {flags}")).assert_exit_code(exit);
        let words = entry["says"].as_array().into_iter().flatten();
        let ran = words.fold(ran, |ran, words| ran.assert_output_contains(words.as_str().unwrap()));
        let found = match report {
            Some(_) if exit == 2 => vec![],
            Some(arguments) => {
                let read = cases(&site, arguments);
                let times: Vec<_> = read.as_object().unwrap().values().filter_map(Value::as_f64).collect();
                vec![("cases", times.len() as f64), ("slowest_ns", times.into_iter().fold(0.0, f64::max))]
            }
            None => {
                let result = ran.json();
                let slower = each(&result["cases"], "verdict").into_iter().filter(|&each| each == "slower");
                vec![("slower", slower.count() as f64)]
            }
        };
        for (key, found) in found {
            let is_right = entry[key].as_f64().is_none_or(|wanted| (found - wanted).abs() <= wanted * 1e-5);
            assert!(is_right, "`{command}` gives {key} {found}. It should be: {want}");
        }
    }
}

#[test]
fn a_log_cut_at_any_line_never_passes_for_a_whole_one() {
    let site = site_with_samples();
    // Of the formats that have several samples, those with no failure and no prefix.
    let names = "bandwidthTest* google-* nccl-tests.* nvbandwidth.* nvbandwidth-[bm]* nvbench.json osu_[ab]* \
                 p2p* rccl-tests.* rccl-tests-old.log rocm-* rows-only.log transferbench* two-tables.log";
    for path in names.split(' ').flat_map(|pattern| site.files(pattern)) {
        let (name, text) = (path.file_name().unwrap().display(), std::fs::read_to_string(&path).unwrap());
        let whole = cases(&site, &format!("{name} --name broadcast"));
        let ends = text.match_indices('\n').map(|(at, _)| at + 1).filter(|&end| end < text.len());
        for cut in ends.map(|end| &text[..end]) {
            site.write("cut", cut);
            let ran =
                site.run(&format!("hiplab compare {name} cut --name broadcast --threshold 90% --no-html"));
            if ran.code == Some(0) {
                assert_eq!(cases(&site, "cut --name broadcast"), whole, "{name} passes as\n{cut}");
            }
            assert!(!ran.out.contains("crashed"), "{name} is called crashed as\n{cut}");
        }
    }
}

#[test]
fn a_cut_is_noted_and_the_rows_that_it_lost_are_missing() {
    let (site, log) = (Site::new(), sample("nccl-tests.log"));
    site.write("whole", &log);
    for end in ["     1048576 ", "   24.67   24.67"] {
        site.write("cut", &log[..log.find(end).unwrap()]);
        site.run("hiplab report cut")
            .assert_exit_code(0)
            .assert_output_contains("cut: the output of nccl-tests from line 1 is cut short");
        let result = site.run("hiplab compare whole cut --format json").assert_exit_code(3).json();
        assert_eq!(each(&result["cases"], "verdict").iter().filter(|&&each| each == "missing").count(), 2);
    }
}

#[test]
fn the_librarys_messages_and_a_shells_trace_change_nothing() {
    let site = site_with_samples();
    for file in ["nccl-tests.log", "rccl-tests-old.log", "nvbandwidth.log", "transferbench.log"] {
        let message = |line| format!("{line}\nn1:40:40 [0] NCCL INFO Channel 00/02 : 0 1\n");
        let noisy: String = site.read(file).lines().map(message).collect();
        assert_eq!(cases_of(&format!("+ srun ./test -b 8\n++ date\n{noisy}")), cases_of(&site.read(file)));
    }
    let log = sample("nccl-tests.log");
    let within_a_row = log.replace("-1    42.50", "-1n1:40:40 [0] NCCL INFO Connected all rings\n    42.50");
    assert_eq!(cases_of(&within_a_row), cases_of(&log));
}

#[test]
fn wrong_elements_and_dead_jobs_are_failed_cases() {
    let log = sample("nccl-tests.log");
    let wrong = cases_of(&log.replace("25.42      0", "25.42      3"));
    assert_eq!(wrong[format!("{ALL_REDUCE}/place=in/size=1MiB")], "corrupt");
    for before in [&log[..log.find("     1048576 ").unwrap()], &log] {
        let died = cases_of(&format!("{before}job.sh: line 3: 81 Segmentation fault (core dumped) ./test\n"));
        assert_eq!(died["nccl-tests/collective=all_reduce/job"], "crashed");
    }
}

#[test]
fn an_error_gives_its_file_and_line() {
    let site = Site::new();
    let faults = [
        ("nccl-tests.log", "42.50", "42,5x", "line 9: `42,5x` is not a number"),
        ("nvbandwidth.log", "250.00", "-250.00", "line 10: "),
        ("rccl-tests.csv", "1048576", "1e6", "line 2: its size, `1e6`, is not a whole number"),
        ("gpu-runs.jsonl", "2120.5", "\"2120.5\"", "line 2: "),
        ("gpu-runs.jsonl", "2104.5", "\"100\"", "without quotes"),
    ];
    for (file, right, wrong, cause) in faults {
        site.write("bad.log", sample(file).replace(right, wrong));
        site.run("hiplab report bad.log")
            .assert_exit_code(2)
            .assert_output_contains("bad.log: line ")
            .assert_output_contains(cause);
    }
}

#[test]
fn whatever_is_left_out_of_a_file_is_named() {
    let site = Site::new();
    let parts =
        [sample("nccl-tests.log"), "{\"other\": 1}\n".into(), sample("osu_bw.log"), "1.5 2 3\n".into()];
    site.write("log", parts.concat());
    site.run("hiplab report log")
        .assert_exit_code(0)
        .assert_output_contains("10 measured")
        .assert_output_contains("1 JSON document in no known format is not read, from line 12")
        .assert_output_contains("1 line of figures is not read, from line 24");
    site.run("hiplab report log --from osu")
        .assert_exit_code(0)
        .assert_output_contains("6 measured")
        .assert_output_contains("the output of nccl-tests from line 1 is left out");
    site.run("hiplab report log --from nvbench")
        .assert_exit_code(2)
        .assert_output_contains("no output of nvbench");
    site.run("hiplab report log --from nvbandwith")
        .assert_exit_code(2)
        .assert_output_contains("Did you mean `nvbandwidth`?");
}

#[test]
fn input_past_a_limit_is_refused() {
    let site = Site::new();
    let many: Vec<_> = (0..250_001).map(|case| format!("\"{case}\":[1]")).collect();
    site.write("cases", format!("{{{}}}", many.join(",")));
    site.write("lines", "a\n".repeat(4_000_001));
    site.run("hiplab report cases").assert_exit_code(2).assert_output_contains("limit of 250000 cases");
    site.run("hiplab report lines").assert_exit_code(2).assert_output_contains("limit of 4000000 lines");
}

#[test]
fn a_size_too_large_to_double_does_not_wrap_around() {
    let site = Site::new();
    site.write(
        "log",
        format!("[CUDA Bandwidth Test]\nDevice to Device Bandwidth, 1\n{} 1000000.0\n", u64::MAX),
    );
    site.run("hiplab import log --out r.json").assert_exit_code(0);
    assert_eq!(site.json("r.json")["cases"][0]["case"]["work"]["bytes"], u64::MAX);
}

#[test]
fn a_log_needs_a_name_for_each_test_that_has_none() {
    let site = Site::new();
    site.write("log", sample("rccl-tests-old.log").repeat(2) + &sample("nccl-tests.log"));
    site.run("hiplab import log --out r.json").assert_exit_code(2).assert_output_contains("--name");
    assert_eq!(cases(&site, "log --name reduce,gather").as_object().unwrap().len(), 12);
}

#[test]
fn one_slow_setting_of_a_sweep_is_not_pooled_with_the_others() {
    let site = Site::new();
    let settings = ["Ring", "Tree"].map(|algorithm| ["LL", "LL128", "Simple"].map(|each| (algorithm, each)));
    for (side, run) in ["base", "head"].into_iter().flat_map(|side| (0..3).map(move |run| (side, run))) {
        let test = |&(algorithm, protocol): &(&str, &str)| {
            let factor = if (side, algorithm, protocol) == ("head", "Tree", "LL") { 1.15 } else { 1.0 };
            let time = format!("{:.2}", (42.5 + 0.05 * f64::from(run)) * factor);
            let log = sample("nccl-tests.log").replace("42.50", &time);
            format!("+ NCCL_ALGO={algorithm} NCCL_PROTO={protocol} ./all_reduce_perf -b 4\n{log}")
        };
        site.write(&format!("{side}/{run}.log"), settings.iter().flatten().map(test).collect::<String>());
    }
    let result = site.run("hiplab compare base head --format json").assert_exit_code(1).json();
    let slow = format!("{ALL_REDUCE}/place=out/algorithm=tree/protocol=ll/size=1MiB");
    assert_eq!(result["findings"][0]["cases"], json!([slow]));
    assert_eq!(result["cases"].as_array().unwrap().len(), 24);
}

#[test]
fn eager_and_graph_runs_in_one_directory_are_not_pooled() {
    let site = site_with_samples();
    let both = cases(&site, "settings/plain/run1.log settings/graph/run1.log");
    assert_eq!(both.as_object().unwrap().len(), 16);
    assert_eq!(both[format!("{ALL_REDUCE}/place=out/graph=20/size=1KiB")], 6070);
}

#[test]
fn an_upgrade_that_a_log_shows_is_in_the_comparison() {
    let (site, log) = (Site::new(), sample("rccl-tests-versions.log"));
    site.write("old", &log);
    site.write("new", log.replace("2.26.6", "2.27.7").replace("2965.2", "2970.0"));
    let result = site.run("hiplab compare old new --name all_reduce --format json").json();
    assert_eq!(each(&result["environment"], "name"), ["RCCL"]);
}

#[test]
fn the_environment_in_nccl_tests_json_goes_nowhere() {
    let site = Site::new();
    site.write("run.json", sample("nccl-tests.json"));
    site.run("hiplab import run.json --out r.json; cat r.json; hiplab compare run.json run.json --format json; cat reports/*.html").assert_output_contains("size=4KiB").assert_output_excludes("hush");
}

#[test]
fn nvbandwidth_names_its_host() {
    let site = Site::new();
    site.write("a.log", sample("nvbandwidth.log").replace("Device 0:", "\nn1\nDevice 0:"));
    site.write("b.json", sample("nvbandwidth.json").replace("1b:00)", "1b:00): (n3)"));
    site.run("hiplab report a.log")
        .assert_exit_code(0)
        .assert_output_contains("Example GPU (imported) on n1");
    site.run("hiplab report b.json")
        .assert_exit_code(0)
        .assert_output_contains("Example GPU (imported) on n3");
}

#[test]
fn a_copy_from_the_cpu_is_allowed_the_spread_between_hosts() {
    let site = Site::new();
    for (host, factor) in [1.0, 1.005, 0.995, 1.19].into_iter().enumerate() {
        for run in 0..5 {
            let time = format!("{:.3}", (1242.422 + f64::from(run)) * factor);
            let log = sample("rocm-bandwidth-test-1.0-sweep.log").replace("1242.422", &time);
            site.write(&format!("n{host}/{run}.log"), log);
        }
        site.run(&format!("hiplab import n{host} --machine n{host} --out n{host}.json")).assert_exit_code(0);
    }
    site.run("for n in 0 1 2; do hiplab baseline save main n$n.json || exit; done").assert_exit_code(0);
    let result = site.run("hiplab compare main n3.json --format json").json();
    assert_ne!(result["verdict"], "regressed");
    assert_eq!(each(&result["cases"], "verdict"), ["inconclusive"; 5]);
}

#[test]
fn criterion_directories_of_every_age_are_runs() {
    let site = Site::new();
    for run in 0..6 {
        let (directory, time) = (
            format!("{}/run{run}/copy/cut/new", ["old", "new"][run / 3]),
            [2000.0, 3000.0][run / 3] + run as f64,
        );
        let samples = if run < 3 {
            json!([[2.0], [time]])
        } else {
            json!({ "sampling_mode": "Flat", "iters": [2.0], "times": [time] })
        };
        site.write(&format!("{directory}/sample.json"), samples.to_string());
        site.write(
            &format!("{directory}/benchmark.json"),
            json!({ "full_id": "copy/4096", "throughput": { "Bytes": 4096 } }).to_string(),
        );
    }
    assert_eq!(cases(&site, "old/run0"), json!({ "copy/4096": 1000 }));
    site.run("hiplab compare old new")
        .assert_exit_code(1)
        .assert_output_contains("3 runs a side")
        .assert_output_contains("50% more time");
    // A throughput without a size in the id does not hide the measured time.
    let without_a_size = json!({ "full_id": "copy/small", "throughput": { "Bytes": 4096 } });
    site.write("old/run0/copy/cut/new/benchmark.json", without_a_size.to_string());
    site.run("hiplab report old/run0 --no-html").assert_exit_code(0).assert_output_contains("1.00 µs");
}
