//! Planning, verifying and measuring, on the host backend and on the stand-in.

use std::collections::BTreeSet;

use crate::collectives::COLLECTIVES;
use crate::support::{Site, compile, each, stand_in, wait_until};

/// Verifies the standard cases of `suites` at an aligned and an unaligned size.
fn verify_suites(suites: &[&str]) {
    let command = format!(
        "hiplab verify {} --lib-dir $STANDIN --profile standard --sizes 4KiB,10007",
        suites.join(" ")
    );
    let output = Site::new().run(&command).assert_exit_code(0);
    let output =
        output.assert_output_contains(" verified, 0 skipped, 0 failed on 8 × Stand-in GPU (not a GPU)");
    for suite in suites {
        assert!(output.out.contains(&format!("ok       {suite}/")), "{suite}");
    }
}

const COPY_SUITES: [&str; 3] = ["peer_copy", "stream_memcpy", "memory"];
const OTHER_SUITES: [&str; 4] = ["window", "runtime", "overlap", "ordering"];

#[test]
fn copy_cases_verify_on_eight_devices() {
    verify_suites(&COPY_SUITES);
}

#[test]
fn first_collectives_verify_on_eight_devices() {
    verify_suites(&COLLECTIVES[..3]);
}

#[test]
fn other_collectives_verify_on_eight_devices() {
    verify_suites(&COLLECTIVES[3..]);
}

#[test]
fn other_cases_verify_on_eight_devices() {
    verify_suites(&OTHER_SUITES);
}

#[test]
fn every_suite_is_verified() {
    let ids = Site::new().run("hiplab list --lib-dir $STANDIN --profile standard").assert_exit_code(0).out;
    let listed: BTreeSet<_> = ids.lines().map(|id| id.split('/').next().unwrap()).collect();
    assert_eq!(listed, COPY_SUITES.into_iter().chain(OTHER_SUITES).chain(COLLECTIVES).collect());
}

#[test]
fn managed_memory_is_only_in_full_and_never_large() {
    let site = Site::new();
    let managed = "'*memory=managed*' --lib-dir $STANDIN";
    site.run(&format!("hiplab list {managed} --profile standard"))
        .assert_exit_code(2)
        .assert_output_contains("`--profile full` has such a case");
    site.run(&format!("hiplab list {managed} --profile full"))
        .assert_exit_code(0)
        .assert_output_contains("size=64MiB")
        .assert_output_excludes("size=256MiB");
    site.run(&format!("hiplab verify {managed} --profile full --sizes 10007,65MiB"))
        .assert_exit_code(0)
        .assert_output_contains("4 verified, 0 skipped");
}

#[test]
fn the_host_backend_verifies_all_but_the_library_and_says_what_it_is() {
    let ran = Site::new()
        .run("hiplab verify --backend host --profile standard --sizes 4KiB,10007")
        .assert_exit_code(0)
        .assert_output_contains("not a GPU");
    assert!(
        ran.out.lines().filter(|line| line.starts_with("skipped")).all(|line| line.contains("transport=ccl"))
    );
}

#[test]
fn quick_is_neither_thin_nor_bloated() {
    let cases = |line: &str| {
        Site::new().run(line).assert_exit_code(0).out.lines().filter(|id| !id.contains("/scan=")).count()
    };
    assert!((250..400).contains(&cases("hiplab list --lib-dir $STANDIN")));
    Site::new()
        .run("STANDIN_DEVICES=1 hiplab doctor --lib-dir $STANDIN")
        .assert_exit_code(0)
        .assert_output_contains("profile quick: 785 of");
}

#[test]
fn precise_samples_end_a_case_early_unless_their_number_or_time_is_named() {
    let site = Site::new();
    let samples = |flags: &str| {
        let case = "'all_reduce/transport=direct/*place=out/clock=device' --sizes 4KiB --lib-dir $STANDIN";
        site.run(&format!("hiplab run {case} --runs 1 --out r.json {flags}")).assert_exit_code(0);
        site.json("r.json")["cases"][0]["outcome"]["measured"][0]["samples"].as_array().unwrap().len()
    };
    assert_eq!(["", "--sample-size 10", "--measurement-time 12ms"].map(samples), [6, 10, 10]);
}

#[test]
fn the_stand_in_rejects_what_hip_rejects() {
    let site = Site::new();
    compile(&["misuse.cpp", stand_in().join("libamdhip64.so.7").to_str().unwrap()], &site.path("misuse"));
    for (misuse, code) in [
        ("foreign_event", "400"),
        ("no_access", "700"),
        ("freed_buffer", "1"),
        ("mismatch", "719"),
        ("deferred", "1"),
    ] {
        assert_eq!(site.run(&format!("./misuse {misuse}")).assert_exit_code(0).out, code, "{misuse}");
    }
}

#[test]
fn each_mode_places_and_records_its_ranks() {
    let site = Site::new();
    for (mode, map) in [("0", "[4,5]"), ("same", "[4,4]"), ("2", "[4,4,5,5]"), ("round_robin", "[4,5,4,5]")] {
        let placement = format!("--mode {mode} --start-device 4 --num-devices 2 --ranks-per-device 2");
        site.run(&format!(
            "hiplab run 'reduce_scatter/scenario*' $SIM --sizes 4KiB --runs 1 --out r.json {placement}"
        ))
        .assert_exit_code(0)
        .assert_output_contains(map);
        assert_eq!(site.json("r.json")["cases"][0]["case"]["axes"]["rank_map"].to_string(), map);
    }
}

#[test]
fn impossible_requests_name_their_cause() {
    let site = Site::new();
    let requests = [
        ("--start-device 7 --num-devices 2", "the last one is 7"),
        ("--mode 1 --ranks-per-device 0", "zero ranks"),
        ("--mode 9", "unknown mode"),
        ("--root -1", "never negative"),
        ("--root 2", "too large"),
        ("--rows 3", "does not divide"),
        ("--sizes 4KB", "decimal or binary"),
        ("--devices 8", "device 8"),
        ("reduce_scater", "Did you mean `reduce_scatter`?"),
        ("scatter_perf", "Did you mean `scatter`?"),
        ("gather_perf", "Did you mean `gather`?"),
        ("all_to_all", "Did you mean `alltoall`?"),
        ("AllReduce", "Did you mean `all_reduce`?"),
        ("'broadcast/*launch=graph*'", "`--profile standard` has such a case"),
        ("'all_reduce/scan=*/size=48KiB'", "`--sizes` chooses other sizes"),
    ];
    for (flags, cause) in requests {
        site.run(&format!("hiplab run $SIM {flags}")).assert_exit_code(2).assert_output_contains(cause);
    }
    site.run("hiplab run --lib-dir .").assert_exit_code(2).assert_output_contains("holds none of");
    site.run("echo broken > librccl.so.1; ln -s $STANDIN/libamdhip64.so.7 $STANDIN/libhiprtc.so.7 .; hiplab run --lib-dir .").assert_exit_code(2).assert_output_contains("does not load");
}

#[test]
fn what_a_machine_cannot_do_is_skipped_with_the_reason() {
    let site = Site::new();
    let verify = "hiplab verify --lib-dir $STANDIN --sizes 4KiB";
    site.run(&format!("STANDIN_OLD_RCCL=1 {verify}"))
        .assert_exit_code(0)
        .assert_output_contains("RCCL 2.27.0 gave a null symmetric window");
    site.run(&format!("STANDIN_OLD_RCCL=1 {verify} all_gather --mode same"))
        .assert_exit_code(0)
        .assert_output_contains("several ranks on one GPU");
    site.run("STANDIN_OLD_RCCL=1 hiplab doctor --lib-dir $STANDIN")
        .assert_exit_code(0)
        .assert_output_contains("only direct");
    site.run(&format!("STANDIN_NO_LINK=0-1 {verify} peer_copy"))
        .assert_exit_code(0)
        .assert_output_contains("cannot be given peer access");
    site.run(&format!("STANDIN_DEVICES=1 {verify} peer_copy"))
        .assert_exit_code(0)
        .assert_output_contains("needs 2 devices");
    site.run("hiplab verify --backend host --sizes 8T '*pattern=self*'")
        .assert_exit_code(4)
        .assert_output_contains("does not fit");
}

#[test]
fn check_starts_a_baseline_then_gates_against_it() {
    let site = Site::new();
    let check = "hiplab check '*pair/engine=api/src=0/*clock=device*' $SIM --sizes 4KiB --runs 3";
    site.run(&format!("{check} --require-baseline")).assert_exit_code(4);
    site.run(check).assert_exit_code(0).assert_output_contains("Self-check: no regression");
    assert!(site.read("reports/index.html").contains("simulated figures"));
    site.run(check).assert_exit_code(0).assert_output_excludes("Self-check");
    let slowed = site
        .run(&format!("STANDIN_SLOW=0-3:1.5 {check} --format json"))
        .assert_exit_code(1)
        .assert_output_contains("replaying the baseline's software beside 1 case")
        .json();
    assert!(each(&slowed["findings"], "summary")[0].contains("src=0/dst=3"));
    assert_eq!(site.files("baselines/main/*/*").len(), 1);

    // A machine that has lost something does not get a fresh start.
    site.run(&format!("STANDIN_NO_LINK=0-2 {check}"))
        .assert_exit_code(3)
        .assert_output_contains("link 0 → 2 is");
    site.run(&format!("STANDIN_DEVICES=7 {check}"))
        .assert_exit_code(3)
        .assert_output_contains("lost 1 GPU: it has 7, and had 8");
    site.run(&format!("{check} --devices 0,1"))
        .assert_exit_code(4)
        .assert_output_contains("for this machine, only for others");

    // A finding's command selects its cases and no others.
    let rerun = slowed["findings"][0]["rerun"].as_str().unwrap().replace("hiplab check", "hiplab list");
    assert_eq!(site.run(&rerun).assert_exit_code(0).out.trim(), slowed["findings"][0]["cases"][0]);
}

#[test]
fn a_recording_keeps_its_settings_and_no_secret() {
    let site = Site::new();
    let variables = "NCCL_ALGO=Ring NCCL_API_TOKEN=hush OTHER=hush HIP_LAUNCH_BLOCKING=1";
    site.run(&format!("{variables} hiplab run '*timing=ready*' $SIM --runs 2 --commit v1 --out r.json"))
        .assert_exit_code(0)
        .assert_output_contains("makes every call wait");
    let recording = site.json("r.json");
    assert_eq!(
        (&recording["environment"]["settings"]["NCCL_ALGO"], &recording["commit"]),
        (&"Ring".into(), &"v1".into())
    );
    assert_eq!(recording["environment"]["libraries"][0]["sha256"].as_str().unwrap().len(), 64);
    assert_eq!(
        recording["cases"][0]["outcome"]["measured"][1]["slowest_thread"].as_array().unwrap().len(),
        10
    );
    assert!(!site.read("r.json").contains("hush"));
}

#[test]
fn a_second_job_waits_for_the_gpu_and_says_so() {
    let site = Site::new();
    let run = "hiplab run '*engine=api/src=0/dst=0*clock=device*' $SIM --sizes 4KiB --runs 1 --timeout 1h";
    let first = site.start(&format!("STANDIN_FAULT=hang@4096 exec {run}"));
    wait_until("the first job measures", || site.files(".state/gpu-*").len() == 8);
    let second = site.start(&format!("exec {run} --out second.json 2> log"));
    wait_until("the second job waits", || {
        site.path("log").exists() && site.read("log").contains("waiting for another hiplab job")
    });
    site.run(&format!("STANDIN_NODE=2 {run}")).assert_exit_code(0).assert_output_excludes("waiting");
    assert!(!site.path("second.json").exists());
    first.kill();
    second.finish().assert_exit_code(0);
}

#[test]
fn another_crates_suite_gets_the_same_checks_and_verdicts() {
    let site = Site::new();
    site.run("chunked_copy run chunked_copy $SIM --runs 1 --out own.json")
        .assert_exit_code(0)
        .assert_output_contains("6 measured");
    site.run("STANDIN_FAULT=short@4096 chunked_copy run chunked_copy $SIM --runs 1 --out bad.json")
        .assert_exit_code(3);
    site.run("hiplab compare own.json bad.json")
        .assert_exit_code(3)
        .assert_output_contains("chunked_copy/chunks=64/clock=host/size=256KiB");
}

#[test]
fn help_has_examples_and_completions_know_the_verbs() {
    let site = Site::new();
    let help = site.run("hiplab --help").assert_exit_code(0).out;
    let verbs = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let verbs = verbs.filter(|verb| *verb != "help").collect::<Vec<_>>();
    assert!(verbs.len() > 12);
    for verb in verbs {
        site.run(&format!("hiplab {verb} --help")).assert_exit_code(0).assert_output_contains("Example");
        site.run("hiplab completions fish").assert_output_contains(verb);
    }
}
