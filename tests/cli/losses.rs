//! A machine that has lost a link or a GPU since its baseline was saved.

use serde_json::json;

use crate::support::{Site, each};

const CASES: &str = "'*pair/engine=api/src=0/*clock=device*' $SIM --sizes 4KiB --runs 3";

fn site_with_a_baseline() -> Site {
    let site = Site::new();
    site.run(&format!("hiplab run {CASES} && hiplab baseline save main")).assert_exit_code(0);
    site
}

#[test]
fn a_lost_link_or_gpu_is_a_finding_and_no_reason_for_a_new_baseline() {
    let site = site_with_a_baseline();
    let losses = [
        ("STANDIN_NO_LINK=0-2", "hardware/links: lost 2 links: link 0 → 2 is "),
        ("STANDIN_DEVICES=7", "hardware/gpus: lost 1 GPU: it has 7, and had 8"),
    ];
    for (trouble, summary) in losses {
        for verb in [format!("check {CASES}"), "compare".to_owned()] {
            let ran = site.run(&format!("{trouble} hiplab {verb} --format json")).assert_exit_code(3);
            let result =
                ran.assert_output_excludes("save a baseline").assert_output_excludes("baseline save").json();
            assert!(
                matches!(each(&result["findings"], "summary")[..], [only] if only.starts_with(summary)),
                "{result}"
            );
            assert_eq!(result["verdict"], json!("broken"));
        }
    }
    assert_eq!(site.files("baselines/main/*/*").len(), 1);

    // Whoever took the GPU out on purpose can still say so.
    site.run("hiplab baseline save main")
        .assert_exit_code(2)
        .assert_output_contains("its machine has lost 1 GPU");
    site.run(&format!("hiplab baseline save main --force && STANDIN_DEVICES=7 hiplab check {CASES}"))
        .assert_exit_code(0);
}

#[test]
fn fewer_gpus_by_choice_or_on_another_machine_are_no_loss() {
    let site = site_with_a_baseline();
    site.run(&format!("hiplab run {CASES} --devices 0,1 && hiplab compare"))
        .assert_exit_code(4)
        .assert_output_contains("the hardware differs");
    site.run(&format!(
        "STANDIN_NODE=2 STANDIN_NO_LINK=0-2 hiplab run {CASES} --machine other && hiplab compare"
    ))
    .assert_exit_code(4)
    .assert_output_contains("first see that it is healthy")
    .assert_output_excludes("save a baseline");
}
