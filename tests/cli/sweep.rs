//! `ab --sweep`, on hiplab's suites and on commands.

use serde_json::json;

use crate::support::{Site, each, repository, sweep};

const LINK: &str = "'peer_copy/pattern=pair/engine=api/src=0/dst=2/*clock=device*' $SIM --sizes 4KiB,8KiB";

#[test]
fn a_faster_setting_wins_and_the_others_are_given_up_early() {
    let site = Site::new();
    let ab = format!("hiplab ab {LINK} --sweep STANDIN_SLOW=0-2:0.69,0-2:2 --sweep OTHER=a");
    let result = site.run(&format!("{ab} --format json --markdown m.md")).assert_exit_code(0).json();
    let winner = &result["winners"][1];
    assert_eq!(winner["settings"], json!({ "STANDIN_SLOW": "0-2:0.69", "OTHER": "a" }));
    assert!(winner["id"].as_str().unwrap().ends_with("size=8KiB"));
    let [low, change, high] =
        [&winner["interval"][0], &winner["change"], &winner["interval"][1]].map(|it| it.as_f64().unwrap());
    assert!(low < change && change < high && (change + 0.31).abs() < 1e-3, "{winner}");
    let results = result["cases"][0]["results"].as_array().unwrap();
    assert_eq!([&results[0]["pairs"], &results[1]["pairs"]], [10, 4]);
    for page in
        [result["bands"][0]["summary"].to_string(), site.read("m.md"), site.read("reports/index.html")]
    {
        assert!(page.contains(
            "from 4 KiB to 8 KiB, STANDIN_SLOW=0-2:0.69 OTHER=a takes 31% less time than the default"
        ));
    }
    // The latest recording is the default's, so that no swept setting becomes a baseline by mistake.
    site.run("hiplab report").assert_exit_code(0);
    assert!(!site.read("reports/index.html").contains("STANDIN_SLOW"));
}

#[test]
fn what_the_library_refuses_is_skipped_and_wrong_data_is_not() {
    let site = Site::new();
    let cases = "'all_reduce/transport=*/place=out/clock=*' 'all_gather/transport=*/place=out/clock=*' $SIM --sizes 4KiB --runs 3";
    let ran = site.run(&format!("hiplab ab {cases} --sweep NCCL_ALGO=Ring,Tree --format json"));
    let result = ran.assert_exit_code(0).assert_output_contains("only transport=ccl").json();
    assert_eq!(result["skipped"][0]["settings"], json!({ "NCCL_ALGO": "Tree" }));
    assert!(each(&result["skipped"], "reason")[0].starts_with("the library refuses it: ncclAllGather"));
    let compared = |case: usize| result["cases"][case]["results"].as_array().unwrap().len();
    assert_eq!([compared(0), compared(1)], [2, 1]);

    site.run(&format!("hiplab ab {cases} --head-env NCCL_ALGO=Tree")).assert_exit_code(3);
    for fault in ["short@4096", "crash@4096", "error@4096"] {
        site.run(&format!("hiplab ab {LINK} --sweep STANDIN_FAULT={fault} --runs 3"))
            .assert_exit_code(3)
            .assert_output_contains(&format!("failed        STANDIN_FAULT={fault} in "));
    }
}

/// A program that prints the next line of the file that `$P` names.
fn site_with_a_benchmark() -> Site {
    let site = Site::new();
    site.write(
        "bench.sh",
        "echo \"${P:=default}\" >> ~/order; sed -n \"$(grep -cx \"$P\" ~/order)p\" \"$P\"",
    );
    site.write("default", sweep("sum").lines(40, 1));
    site
}

#[test]
fn a_command_is_swept_band_by_band() {
    let site = site_with_a_benchmark();
    site.write("small", sweep("sum").slowed(&["KiB"], 0.8).slowed(&["MiB"], 1.5).lines(10, 2));
    site.write("large", sweep("sum").slowed(&["=4MiB"], 0.69).slowed(&["=16MiB"], 0.69).lines(10, 3));
    let ran =
        site.run("hiplab ab --cmd 'sh bench.sh' --sweep P=small,large,absent --all").assert_exit_code(0);
    ran.assert_output_contains("from 4 KiB to 64 KiB, P=small takes 20% less time than the default")
        .assert_output_contains("default       at 1 MiB, no setting saves over 1% against the default")
        .assert_output_contains("from 4 MiB to 16 MiB, P=large takes 31% less time than the default")
        .assert_output_contains(" it takes 50% more")
        .assert_output_contains("skipped       P=absent in command/job")
        .assert_output_contains("A setting beats the default in 4 of 6 cases; 2 of 3 combinations compared.");
    assert_eq!(site.read(".state/order").matches("absent").count(), 1);
    assert!(site.read("reports/index.html").contains("P=absent (not compared)"));
}

#[test]
fn a_command_that_crashes_or_loses_sizes_fails_and_wins_nowhere() {
    let site = Site::new();
    let log = std::fs::read_to_string(repository("tests/data/imports/collectives/all_reduce.log")).unwrap();
    let row = log.lines().position(|line| !line.starts_with('#') && line.contains("float")).unwrap();
    site.write("whole.log", &log);
    let ending =
        |rows: usize, text: &str| format!("head -n {} whole.log; echo \"{text}\"; exit 3", row + rows);
    let on_standard_error = |text| ending(0, text).replace("; exit", " >&2; exit");
    for (trouble, word) in [
        (on_standard_error("Memory access fault by GPU node-2"), "failed"),
        (on_standard_error("n1: Test NCCL failure common.cu:619 'invalid usage'"), "skipped"),
        (on_standard_error("unknown protocol"), "skipped"),
        (ending(0, "n1: Test NCCL failure common.cu:619 'invalid usage'"), "skipped"),
        (ending(2, "n1: Test NCCL failure common.cu:619 'invalid usage'"), "skipped"),
        (ending(0, "n1: Test NCCL failure common.cu:619 'internal error'"), "failed"),
        (ending(2, "n1: Test HIP failure common.cu:70 'invalid argument'"), "failed"),
        ("echo 'Memory access fault by GPU node-2'; exit 3".into(), "failed"),
        ("echo \"Test NCCL failure common.cu:619 'internal error'\"; exit 3".into(), "failed"),
        ("echo \"Test NCCL failure common.cu:619 'invalid usage'\"; exit 3".into(), "skipped"),
        ("kill -SEGV $$".into(), "failed"),
        (format!("sed {}d whole.log", row + 1), "failed"),
    ] {
        site.write("bench.sh", format!("[ \"$P\" = bad ] || exec cat whole.log\n{trouble}"));
        let ran = site.run("hiplab ab --cmd 'sh bench.sh' --name all_reduce --sweep P=good,bad --runs 3");
        let (exit, other_word) = if word == "failed" { (3, "skipped") } else { (0, "failed") };
        let [line, other_line] = [word, other_word].map(|word| format!("{word:<13} P=bad in "));
        ran.assert_exit_code(exit).assert_output_contains(&line).assert_output_excludes(&other_line);
    }

    let site = site_with_a_benchmark();
    site.write("fast", sweep("sum").slowed(&[], 0.5).without("=64MiB").lines(10, 2));
    let result =
        site.run("hiplab ab --cmd 'sh bench.sh' --sweep P=fast --format json").assert_exit_code(3).json();
    assert_eq!((&result["winners"], &result["failed"][0]["cases"]), (&json!([]), &json!(["sum/size=64MiB"])));
    assert_eq!(result["bands"], json!([]), "a saving is held out");
}

#[test]
fn a_command_that_is_not_found_or_has_other_ids_says_so() {
    let site = site_with_a_benchmark();
    site.run("hiplab ab --cmd no_such_perf --sweep P=a")
        .assert_exit_code(3)
        .assert_output_contains("exit status: 127, as when a program or library is not found");
    site.run("hiplab ab all_reduce --cmd 'sh bench.sh' --sweep P=a")
        .assert_exit_code(2)
        .assert_output_contains("matches the globs; its ids are like sum/size=");
}

#[test]
fn a_setting_without_any_effect_gets_a_hint() {
    let site = site_with_a_benchmark();
    site.run("hiplab ab --cmd 'sh bench.sh' --sweep NCCL_PORTO=LL")
        .assert_exit_code(0)
        .assert_output_contains("check the names");
}

#[test]
fn a_default_that_fails_or_too_few_runs_give_no_verdict() {
    let site = site_with_a_benchmark();
    site.run("hiplab ab --cmd 'exit 1' --sweep P=a")
        .assert_exit_code(3)
        .assert_output_contains("failed        the default in command/job");
    site.run("hiplab ab --cmd 'sh bench.sh' --sweep OTHER=a --runs 2")
        .assert_exit_code(4)
        .assert_output_contains("at least 3 pairs");
}

#[test]
fn a_bad_sweep_names_its_cause_before_anything_runs() {
    let site = Site::new();
    for (flags, cause) in [
        ("--sweep NCCL_PROTO", "NAME=A,B,C"),
        ("--sweep A=1,,2", "empty value"),
        ("--sweep A=1 --sweep A=2", "gives A twice"),
        ("--sweep A=1,2,3,4,5,6,7,8,9 --sweep B=1,2,3,4,5,6,7,8", "over 64 combinations"),
        ("--sweep MY_TOKEN=hush", "looks like a secret"),
        ("--sweep A=1 --head-env B=2", "cannot be used with"),
        ("--sweep A=1 --format junit", "it has table, json, markdown"),
        ("--sweep A=1 --out one.json", "must be a directory"),
    ] {
        site.run(&format!("hiplab ab --cmd 'touch ran' {flags}"))
            .assert_exit_code(2)
            .assert_output_contains(cause)
            .assert_output_excludes("hush");
    }
    assert!(!site.path("ran").exists());
}

#[test]
fn a_silent_or_incomplete_combination_wins_nowhere_and_stops_nothing() {
    let site = site_with_a_benchmark();
    let fast = sweep("sum").slowed(&[], 0.5);
    let patchy = (0..10)
        .map(|run| if run % 3 == 1 { fast.clone().without("=64MiB") } else { fast.clone() }.lines(1, run));
    site.write("patchy", patchy.collect::<String>());
    site.write("silent", "");
    let ran = site.run("hiplab ab --cmd 'sh bench.sh' --sweep P=silent,patchy --runs 9 --format json");
    let result = ran.assert_exit_code(0).json();
    let skipped = result["skipped"].to_string();
    assert!(
        skipped.contains("its output cannot be read") && skipped.contains("measured in only 6"),
        "{skipped}"
    );
    let winners = result["winners"].to_string();
    assert!(winners.contains("sum/size=16MiB") && !winners.contains("sum/size=64MiB"), "{winners}");
}
