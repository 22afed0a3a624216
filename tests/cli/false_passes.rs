//! Ways in which a command could exit 0 without having measured the change, or on the wrong baseline.

use crate::ab::repository_with_a_regression;
use crate::support::{Site, compile, each, sweep};

const CASES: &str = "'*pair/engine=api/src=0/dst=[23]/*clock=device*' --sizes 4KiB --runs 3";

fn create_site_with_baseline() -> Site {
    let site = Site::new();
    site.run(&format!("hiplab run {CASES} $SIM && hiplab baseline save main")).assert_exit_code(0);
    site
}

#[test]
fn check_records_a_baseline_only_if_it_is_empty_and_expected() {
    let site = create_site_with_baseline();
    let check = format!("STANDIN_SLOW=0-3:2 hiplab check {CASES} $SIM");
    site.run(&format!("{check} --baseline mian")).assert_exit_code(4).assert_output_contains("`main`");
    let ran = site.run(&format!("{check} --devices 0,1,2,3")).assert_exit_code(4);
    assert_eq!(site.files("baselines/*/*/*").len(), 1);

    let (_, command) = ran.err.split_once("under that name, run: ").unwrap();
    site.run(&command.replace("hiplab run", "hiplab run $BRIEF --runs 3")).assert_exit_code(0);
    site.run(&format!("hiplab check {CASES} $SIM --devices 0,1,2,3"))
        .assert_exit_code(0)
        .assert_output_excludes("Self-check");

    // The first baseline of a store may have any name, and `main` may follow it.
    let site = Site::new();
    for name in ["nightly", "main"] {
        site.run(&format!("hiplab check {CASES} $SIM --baseline {name}"))
            .assert_exit_code(0)
            .assert_output_contains("Self-check");
    }
}

#[test]
fn without_a_gpu_the_host_backend_gives_a_verdict_only_on_request() {
    let site = create_site_with_baseline();
    let hidden = "CUDA_VISIBLE_DEVICES= HIP_VISIBLE_DEVICES=";
    let cases = "'peer_copy/pattern=self/*' --sizes 4KiB";
    for verb in ["ab", "ab --sweep P=a", "verify", "check"] {
        site.run(&format!("{hidden} hiplab {verb} {cases}"))
            .assert_exit_code(4)
            .assert_output_contains("--backend host");
    }
    site.run(&format!("{hidden} hiplab verify {cases} --backend host")).assert_exit_code(0);
    assert_eq!(site.files("baselines/*/*/*").len(), 1);
}

#[test]
fn wrong_data_in_the_base_fails_if_both_sides_are_the_same_software() {
    // The number counts processes. One of the first few is a worker of the base.
    let results = (1..=6).map(|process| {
        let fault = format!("STANDIN_FAULT=short@4096 STANDIN_FAULT_IN={process}");
        Site::new().run(&format!("{fault} hiplab ab {CASES} $SIM"))
    });
    let corrupt: Vec<_> = results.filter(|ran| (ran.out.clone() + &ran.err).contains("corrupt")).collect();
    assert!(corrupt.iter().any(|ran| ran.out.contains("on the base's side")));
    assert!(corrupt.iter().all(|ran| ran.code == Some(3)));
}

#[test]
fn a_command_must_load_the_library_under_test() {
    let site = Site::new();
    let locate = |name: &str| site.path(name).display().to_string();
    site.write("figure.cpp", "int get_figure() { return FIGURE; }");
    site.write(
        "main.cpp",
        r#"#include <cstdio>
        int get_figure();
        int main() { printf("{\"copy\": [%d]}\n", get_figure()); }"#,
    );
    for (side, figure) in [("old", "-DFIGURE=100"), ("new/lib", "-DFIGURE=200")] {
        std::fs::create_dir_all(site.path(side)).unwrap();
        compile(
            &["-shared", "-fPIC", figure, &locate("figure.cpp")],
            &site.path(&format!("{side}/libccl.so")),
        );
    }
    for (program, tags) in [("with_rpath", "disable"), ("with_runpath", "enable")] {
        let link = format!("-Wl,--{tags}-new-dtags,-rpath,{0},-L,{0}", locate("old"));
        compile(&[&locate("main.cpp"), &link, "-lccl"], &site.path(program));
    }
    site.write("runs", sweep("copy").lines(1, 0));
    let ab = |flags: &str| site.run(&format!("hiplab ab --runs 3 --base-lib-dir old {flags}"));
    ab("--head-lib-dir new/lib --cmd ./with_runpath")
        .assert_exit_code(1)
        .assert_output_contains("100% more time");
    ab("--head-lib-dir new/lib --cmd ./with_rpath").assert_exit_code(2).assert_output_contains("DT_RPATH");
    site.run("hiplab ab --runs 3 --head-lib-dir old --cmd ./with_runpath")
        .assert_exit_code(2)
        .assert_output_contains("the other side's libraries");
    ab("--head-lib-dir new --cmd ./with_runpath")
        .assert_exit_code(2)
        .assert_output_contains("holds no shared library");
    ab("--head-lib-dir new/lib --cmd 'cat runs'")
        .assert_exit_code(2)
        .assert_output_contains("loaded no library of");
}

#[test]
fn uncommitted_changes_are_measured_or_refused() {
    let site = repository_with_a_regression();
    site.write("runs", sweep("copy").slowed(&[], 2.0).lines(1, 0));
    let ab = "hiplab ab --base-rev main --build-cmd true --cmd 'sh bench.sh' --runs 3";
    let head_flag = r#"--head-rev "$(git stash create)""#;
    site.run(ab).assert_exit_code(2).assert_output_contains(head_flag);
    site.run(&format!("{ab} {head_flag}")).assert_exit_code(1);
}

#[test]
fn baseline_save_skips_the_sides_of_an_experiment() {
    let site = Site::new();
    let ab = format!("hiplab ab {CASES} $SIM --head-env STANDIN_SLOW=0-3:2");
    site.run(&ab).assert_exit_code(1);
    site.run("hiplab baseline save main").assert_exit_code(2);
    site.run(&format!("hiplab run {CASES} $SIM --commit measured")).assert_exit_code(0);
    site.run(&ab).assert_exit_code(1);
    site.run("hiplab baseline save main").assert_exit_code(0);
    let [saved] = &site.files("baselines/main/*/*")[..] else { panic!("one recording is saved") };
    assert_eq!(site.json(saved.to_str().unwrap())["commit"], "measured");
}

#[test]
fn a_lost_case_is_missing_against_a_base_of_a_larger_profile() {
    let site = Site::new();
    let run = "hiplab run 'peer_copy/pattern=self/engine=api/*clock=device*' $SIM --devices 0 --sizes 4KiB,8KiB --runs 3";
    site.run(&format!("{run} --profile standard --out base.json && {run} --out head.json"))
        .assert_exit_code(0);
    site.run("hiplab compare base.json head.json").assert_exit_code(0);
    let lost = site.json("head.json")["cases"][0]["case"]["id"].take();
    site.edit("head.json", "head.json", |json| drop(json["cases"].as_array_mut().unwrap().remove(0)));
    let result = site.run("hiplab compare base.json head.json --format json").assert_exit_code(3).json();
    assert_eq!(each(&result["findings"], "verdict"), ["missing"]);
    assert_eq!(result["findings"][0]["cases"][0], lost);
}

#[test]
fn a_retired_case_of_format_2_is_not_missing() {
    let site = Site::new();
    site.run("hiplab run 'scatter/*clock=device' $SIM --devices 0,1 --sizes 4KiB --runs 3 --out head.json")
        .assert_exit_code(0);
    for (schema, exit_code) in [(2, 0), (3, 3)] {
        site.edit("head.json", "base.json", |json| {
            let mut retired = json["cases"][0].clone();
            retired["case"]["id"] = retired["case"]["id"]
                .as_str()
                .unwrap()
                .replace("scatter/", "scatter/batch=rccl_tests/")
                .into();
            json["cases"].as_array_mut().unwrap().push(retired);
            (json["schema"], json["id"]) = (schema.into(), "0123456789ab".into());
        });
        site.edit("head.json", "all.json", |json| json["selection"]["globs"] = ["scatter"].into());
        site.run("hiplab compare base.json all.json").assert_exit_code(exit_code);
    }
}

#[test]
fn more_runs_than_the_maximum_are_refused() {
    for sides in ["--cmd true", "--cmd true --sweep P=a", "$SIM"] {
        Site::new()
            .run(&format!("hiplab ab {sides} --runs 5 --max-runs 3"))
            .assert_exit_code(2)
            .assert_output_contains("--runs 5 is more than --max-runs 3");
    }
}
