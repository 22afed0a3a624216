//! The catalogue of tests/faults, over the stand-in. Only what no load on this machine can change is tested.

#[path = "../faults/catalogue.rs"]
mod catalogue;
#[path = "../faults/layer.rs"]
mod layer;

use std::path::PathBuf;
use std::sync::OnceLock;

use catalogue::{Fault, GROUPS, Outcome, Symptom};
use serde_json::Value;

use crate::support::{Site, build_cached, stand_in};

fn faults() -> impl Iterator<Item = &'static Fault> {
    GROUPS.into_iter().flatten()
}

fn fault(name: &str) -> &'static Fault {
    faults().find(|fault| fault.name == name).unwrap()
}

/// The flags that measure briefly through the layer.
fn layered() -> String {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    let directory = DIRECTORY.get_or_init(|| {
        build_cached("fault-layer", &["tests/faults", "tests/stand_in", "kernels"], |directory| {
            let site = Site::new();
            let run = format!(
                "hiplab run runtime/op=launch --lib-dir '{}' --runs 1 --out r.json",
                stand_in().display()
            );
            site.run(&run).assert_exit_code(0);
            layer::build(&site.json("r.json"), directory).unwrap();
        })
    });
    format!("--lib-dir '{}' --devices 0,1 $BRIEF", directory.display())
}

/// `ab` of `cases`, whose head has `rule`.
fn ab(site: &Site, rule: &str, cases: &str, runs: usize) -> String {
    site.write("rule", rule);
    format!(
        "hiplab ab {cases} {} --head-env \"HIPLAB_FAULTS=$(cat rule)\" --runs {runs} --max-runs {runs} --no-html",
        layered()
    )
}

#[track_caller]
fn expect_named(fault: &Fault, cases: &str, exit: i32) -> Value {
    let site = Site::new();
    let comparison =
        site.run(&(ab(&site, fault.rule, cases, 3) + " --format json")).assert_exit_code(exit).json();
    assert!(
        matches!(fault.outcome(&comparison), Outcome::Named(_)),
        "{}: {}",
        fault.what,
        comparison["findings"]
    );
    comparison
}

/// The first run of the first case of `cases`, with `rule`.
fn measured(rule: &str, cases: &str) -> Value {
    let site = Site::new();
    site.run(&format!("HIPLAB_FAULTS='{rule}' hiplab run {cases} {} --runs 1 --out r.json", layered()))
        .assert_exit_code(0);
    site.json("r.json")["cases"][0].take()
}

#[test]
fn faults_of_one_group_touch_different_cases() {
    let site = Site::new();
    let ids = site.run("hiplab list --lib-dir $STANDIN --profile full").assert_exit_code(0).out;
    assert!(faults().count() >= 24);
    for group in GROUPS {
        for (position, fault) in group.iter().enumerate() {
            let own: Vec<_> = ids.lines().filter(|id| fault.touches(id)).collect();
            assert!(!own.is_empty(), "{} has no case", fault.name);
            for other in group[..position].iter().filter(|other| other.symptom == fault.symptom) {
                let is_in_quick = |id: &&&str| quick().contains(&format!("{id}\n"));
                let shared = own.iter().filter(|id| other.touches(id)).find(is_in_quick);
                assert_eq!(shared, None, "{} and {}", fault.name, other.name);
            }
        }
        let rules: Vec<_> = group.iter().map(|fault| fault.rule).collect();
        site.run(&format!(
            "HIPLAB_FAULTS='{}' hiplab list runtime {}",
            rules.join(";"),
            layered().replace("$BRIEF", "")
        ))
        .assert_exit_code(0);
    }
    site.run(&format!("HIPLAB_FAULTS='uplaod drop' hiplab run {}", layered()))
        .assert_exit_code(2)
        .assert_output_contains("`uplaod` is not a word");
}

fn quick() -> &'static str {
    static IDS: OnceLock<String> = OnceLock::new();
    IDS.get_or_init(|| {
        Site::new().run("STANDIN_DEVICES=1 hiplab list --lib-dir $STANDIN").assert_exit_code(0).out
    })
}

#[test]
fn each_kind_of_wrong_data_is_named_and_nothing_else_is() {
    for fault in faults().filter(|fault| fault.symptom == Symptom::WrongData) {
        let cases = "'ordering/op=tiny*size=64B' 'ordering/*across=nothing*d2h*' 'ordering/*=first*' 'ordering/*=two*' 'memory/*no_cu'";
        let site = Site::new();
        let command = ab(&site, fault.rule, cases, 1);
        let comparison = site.run(&(command + " --format json")).assert_exit_code(3).json();
        assert!(matches!(fault.outcome(&comparison), Outcome::Named(_)), "{}", fault.what);
        let failed =
            comparison["cases"].as_array().unwrap().iter().filter(|case| case["verdict"] == "failed");
        assert!(
            failed.map(|case| case["id"].as_str().unwrap()).all(|id| fault.touches(id)),
            "{}",
            fault.what
        );
    }
}

#[test]
fn each_leak_is_named_with_its_size() {
    let leaks = [
        ("copy_leak", "'stream_memcpy/scenario=soak/dir=h2d/memory=pinned'", 1024.0),
        ("group_leak", "'all_reduce/scenario=soak'", 200.0),
        ("device_leak", "runtime/op=create_stream", 65536.0),
    ];
    for (name, cases, bytes) in leaks {
        let Symptom::Metric(metric) = fault(name).symptom else { panic!("{name} is no leak") };
        let comparison = expect_named(fault(name), cases, 1);
        let row =
            comparison["metrics"].as_array().unwrap().iter().find(|row| row["metric"] == metric).unwrap();
        assert_eq!(
            (&row["verdict"], &row["unit"], row["base"].as_f64().unwrap().round()),
            (&"slower".into(), &"B".into(), 0.0)
        );
        assert!((bytes * 0.95..bytes * 1.5).contains(&row["head"].as_f64().unwrap()), "{row}");
    }
}

#[test]
fn a_leak_in_every_collective_is_one_finding() {
    let cases =
        "'[abg]*/transport=ccl/*place=out' 'window/transport=ccl/op=put' --sizes 4KiB --sample-size 10";
    let comparison = expect_named(fault("group_leak"), cases, 1);
    let leaks = comparison["findings"].as_array().unwrap().iter().filter(|it| it["metric"] == "host_memory");
    let [leak] = leaks.collect::<Vec<_>>()[..] else { panic!("{}", comparison["findings"]) };
    assert!(leak["summary"].as_str().unwrap().starts_with("Work in 6 suites by RCCL"), "{leak}");
}

#[test]
fn a_leak_reaches_every_format_and_can_be_accepted() {
    let site = Site::new();
    let ab = ab(&site, fault("device_leak").rule, "runtime/op=create_stream --threshold 9000%", 3);
    let said = "device memory growth per operation 0 B → 64 KiB";
    site.run(&format!("{ab} --bisect"))
        .assert_exit_code(1)
        .assert_output_contains("worse")
        .assert_output_contains(said)
        .assert_output_contains("1 of 1 case is worse, in 1 finding");
    let recordings = "$(ls reports/recordings/*)";
    for (format, text) in [
        ("markdown", said),
        ("junit", "<failure message=\"worse;"),
        ("csv", "\"slower\""),
        ("prometheus", "hiplab_case_failing"),
    ] {
        site.run(&format!(
            "hiplab compare {recordings} --threshold 9000% --format {format} --html page.html"
        ))
        .assert_exit_code(1)
        .assert_output_contains(text);
    }
    assert!(site.read("page.html").contains(said));
    site.write(
        "hiplab.toml",
        "[[accept]]\ncases = 'runtime'\nmetric = 'device_memory'\nup_to = '64.5KiB'\nreason = 'a cache'\n",
    );
    site.run(&format!("hiplab compare {recordings} --threshold 9000%"))
        .assert_exit_code(0)
        .assert_output_contains("1 accepted")
        .assert_output_contains("a cache");
}

#[test]
fn slower_work_is_named_by_the_virtual_clock() {
    for (name, cases) in [
        ("slow_link", "'peer_copy/pattern=pair/engine=api*clock=device' --sizes 256KiB"),
        ("one_engine", "'stream_memcpy/dir=*threads=1/clock=device' --sizes 4MiB"),
    ] {
        assert_eq!(expect_named(fault(name), cases, 1)["findings"].as_array().unwrap().len(), 1, "{name}");
    }
}

/// A busy machine can only add to these.
#[test]
fn delays_are_recorded_where_they_happen() {
    for (name, cases, least) in [
        ("start", "runtime/op=start_runtime", 0.5e9),
        ("load", "runtime/op=load_library", 0.3e9),
        ("communicator", "runtime/op=make_communicators", 1e9),
    ] {
        assert!(
            measured(fault(name).rule, cases)["outcome"]["measured"][0]["samples"][0].as_f64() > Some(least),
            "{name}"
        );
    }
    for (rule, cases, metric, least) in [
        (fault("stall").rule, "peer_copy/scenario=soak", "stall", 10e6),
        (fault("stall_amid_kernels").rule, "overlap/scenario=soak", "stall", 5e6),
        ("set delay=100000", "memory/op=set --sizes 4KiB", "blocking", 100e3),
    ] {
        assert!(
            measured(rule, cases)["outcome"]["measured"][0]["metrics"][metric].as_f64() > Some(least),
            "{rule}"
        );
    }
}

#[test]
fn stalls_that_burn_cpu_time_are_no_second_thread() {
    let run = measured("copy every=100 delay=500000", "peer_copy/scenario=soak");
    assert!(run["outcome"]["measured"][0]["metrics"]["cpu_time"].as_f64().unwrap() < 1.2, "{run}");
}

#[test]
fn a_call_that_blocks_is_timed_without_the_gate() {
    let cases = "'stream_memcpy/dir=h2d/*threads=1/clock=device' --sizes 4KiB";
    let gate = |rule| measured(rule, cases)["case"]["facts"]["start_gate"].is_null();
    assert_eq!([gate("upload async block"), gate("download async block")], [false, true]);
}

#[test]
fn downloads_come_before_any_upload_and_then_after_some() {
    let site = Site::new();
    let cases =
        "'overlap/op=download/after=*' 'stream_memcpy/dir=h2d' 'memory/op=copy' --sizes 64KiB --runs 3";
    site.run(&format!("HIPLAB_FAULTS='download async after_uploads drop' hiplab run {cases} {}", layered()))
        .assert_exit_code(3)
        .assert_output_contains("failed: overlap/op=download/after=uploads")
        .assert_output_contains(" 1 failed");
}

#[test]
fn a_swept_setting_that_leaks_wins_nowhere() {
    let cases = "'stream_memcpy/scenario=soak/dir=h2d/memory=pinned'";
    let sweep = format!("--sweep 'HIPLAB_FAULTS={}'", fault("copy_leak").rule);
    Site::new()
        .run(&format!("hiplab ab {cases} {} {sweep} --runs 3", layered()))
        .assert_output_contains("is worse than the default's, so it wins nowhere");
}
