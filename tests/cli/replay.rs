//! `check` against the kept copy of a baseline's software. On the stand-in, STANDIN_SLOW changes
//! the machine and HIP_STANDIN_SLOW the software.

use serde_json::Value;

use crate::support::Site;

const CASES: &str = "'*pair/engine=api/src=0/dst=[23]/*clock=device*' --lib-dir lib $BRIEF --sizes 4KiB";
const KEPT: &str = ".state/.cache/hiplab/replay/kept";
const UPGRADE: &str = "sed -i 's/BUILT_SLOW=[.]\\{10\\}/BUILT_SLOW=0-3:1.2000/' lib/libamdhip64.so.7";

fn site_with_libraries() -> Site {
    let site = Site::new();
    site.run("mkdir lib; cp -P $STANDIN/* lib").assert_exit_code(0);
    site
}

fn site_with_a_baseline() -> Site {
    let site = site_with_libraries();
    site.run(&format!("hiplab run {CASES} && hiplab baseline save main"))
        .assert_exit_code(0)
        .assert_output_contains("kept its software");
    site
}

fn check(before: &str) -> String {
    format!("{before} hiplab check {CASES} --format json")
}

/// The verdict of the link to GPU 3, and what it rests on.
fn link(result: &Value) -> [&str; 2] {
    ["verdict", "basis"].map(|key| result["cases"][1][key].as_str().unwrap())
}

#[test]
fn a_replay_tells_the_machines_change_from_a_settings() {
    let site = site_with_a_baseline();
    let drifted = site.run(&(check("STANDIN_SLOW=0-3:1.2") + " --out head.json")).assert_exit_code(0).json();
    assert_eq!(link(&drifted), ["unchanged", "replayed"]);
    assert!(drifted["drift"].to_string().contains("own software takes up to 20% more time"));
    assert_eq!(
        site.run("hiplab compare main head.json --format json").assert_exit_code(0).json()["cases"],
        drifted["cases"]
    );

    assert_eq!(
        link(&site.run(&check("HIP_STANDIN_SLOW=0-3:1.2")).assert_exit_code(1).json()),
        ["slower", "replayed"]
    );
    let unreplayed = site
        .run(&(check("STANDIN_SLOW=0-3:1.2") + " --no-replay"))
        .assert_exit_code(1)
        .assert_output_excludes("replaying");
    assert_eq!(link(&unreplayed.json()), ["slower", "runs"]);
}

#[test]
fn a_setting_that_is_not_recorded_is_not_on_both_sides() {
    let setting = |factor| format!("export HIP_STANDIN_SLOW=0-3:{factor}/store/9x2kq7w1m4zr8c5vb3n6hd0j;");
    let site = site_with_a_baseline();
    assert_eq!(link(&site.run(&check(&setting(1.2))).assert_exit_code(1).json()), ["slower", "replayed"]);

    site.run(&format!("{} hiplab run {CASES} && hiplab baseline save main", setting(1.2)))
        .assert_exit_code(0);
    site.run("grep -rI 9x2kq7w1m4zr8c5vb3n6hd0j .").assert_exit_code(1);
    site.run(&check(&setting(1.5)))
        .assert_exit_code(1)
        .assert_output_contains("HIP_STANDIN_SLOW has changed");
    site.run(&check(&(setting(1.2) + " STANDIN_SLOW=0-3:1.3")))
        .assert_exit_code(0)
        .assert_output_contains("replaying");
}

#[test]
fn a_library_that_was_upgraded_in_place_is_not_on_both_sides() {
    let site = site_with_a_baseline();
    assert_eq!(
        link(&site.run(&check(&format!("{UPGRADE};"))).assert_exit_code(1).json()),
        ["slower", "replayed"]
    );

    // The kept copy is overwritten with the new one too.
    let ran = site.run(&check(&format!(
        "for old in {KEPT}/*/lib/libamdhip64*; do cat lib/libamdhip64.so.7 > $old; done;"
    )));
    assert_eq!(
        link(
            &ran.assert_exit_code(1).assert_output_contains("which is not a library of the baseline").json()
        ),
        ["slower", "runs"]
    );
}

#[test]
fn a_fault_in_two_of_five_processes_is_found() {
    let site = site_with_a_baseline();
    let erratic = check("HIP_STANDIN_SLOW=0-3:2 STANDIN_SLOW_IN=2");
    // The replay makes this many pairs however slow the machine is.
    assert_eq!(link(&site.run(&format!("{erratic} --runs 20")).assert_exit_code(1).json())[0], "slower");
    assert_eq!(
        link(&site.run(&format!("{erratic} --no-replay")).assert_exit_code(1).json()),
        ["slower", "runs"]
    );
}

#[test]
fn where_there_can_be_no_replay_it_says_why_and_still_gates() {
    let site = site_with_a_baseline();
    let slowed = check("HIP_STANDIN_SLOW=0-3:1.2") + " --runs 3";
    let kernel = format!("sed -i 's/\"kernel\":\"/&old/' {KEPT}/*/manifest.json");
    let fault =
        format!("sed -i 's/\"settings\":{{/&\"STANDIN_FAULT\":\"error@4096\",/' {KEPT}/*/manifest.json");
    for (damage, cause) in [
        (fault, "could not be replayed"),
        (format!("echo >> $(echo {KEPT}/*/hiplab)"), "is damaged"),
        (kernel, "the kernel has changed"),
        (format!("rm -r {KEPT}"), "has kept no copy"),
    ] {
        site.run(&format!("{damage}; {slowed}"))
            .assert_exit_code(1)
            .assert_output_contains(cause)
            .assert_output_contains("again that seemed slower");
    }
}

#[test]
fn nothing_that_a_recording_names_is_kept_or_run() {
    let (there, here) = (site_with_libraries(), site_with_libraries());
    there.run(&format!("hiplab run {CASES} --runs 3 --out r.json")).assert_exit_code(0);
    here.write("r.json", there.read("r.json"));
    here.run("hiplab baseline save main r.json")
        .assert_exit_code(0)
        .assert_output_contains("its software was not kept");
    here.run(&(check("HIP_STANDIN_SLOW=0-3:1.2") + " --runs 3"))
        .assert_exit_code(1)
        .assert_output_contains("has kept no copy");
}

#[test]
fn the_cache_keeps_within_its_limit() {
    let site = site_with_libraries();
    let save = format!("hiplab run {CASES} --runs 3 && hiplab baseline save main");
    site.run(&check("HIPLAB_REPLAY_LIMIT=8GB"))
        .assert_exit_code(2)
        .assert_output_contains("HIPLAB_REPLAY_LIMIT must be");
    site.run(&format!("export HIPLAB_REPLAY_LIMIT=1MiB; {save}"))
        .assert_exit_code(0)
        .assert_output_contains("HIPLAB_REPLAY_LIMIT is 1");
    site.run(&format!("{save} && {save}")).assert_exit_code(0);
    let room = site.run(&format!("find {KEPT} -type f ! -name '*.json' -printf '%i %s\\n' | sort -u")).out;
    let sizes =
        room.lines().map(|line| line.split_once(' ').unwrap().1.parse::<u64>().unwrap()).collect::<Vec<_>>();
    // Two copies share their files. Another library fits only once they have gone.
    assert_eq!(site.files(&format!("{KEPT}/*")).len(), 2);
    site.run(&format!("{UPGRADE}; export HIPLAB_REPLAY_LIMIT={}; {save}", sizes.iter().sum::<u64>()))
        .assert_exit_code(0);
    assert_eq!(site.files(&format!("{KEPT}/*")).len(), 1);
}

#[test]
fn wrong_data_in_a_replay_fails_the_gate() {
    let site = site_with_a_baseline();
    let fault =
        format!("sed -i 's/\"settings\":{{/&\"STANDIN_FAULT\":\"short@4096\",/' {KEPT}/*/manifest.json");
    site.run(&format!("{fault}; {} --runs 3", check("STANDIN_SLOW=0-3:1.2")))
        .assert_exit_code(3)
        .assert_output_contains("on the base's side");
}

#[test]
fn a_file_that_a_setting_names_is_replayed_with_its_old_contents() {
    let site = site_with_libraries();
    let setting = "export HIP_STANDIN_SLOW_FILE=$PWD/tuner.conf UCX_TLS=rc;";
    site.write("tuner.conf", "0-3:1");
    site.run(&format!("{setting} hiplab run {CASES} --out base.json && hiplab baseline save main base.json"))
        .assert_exit_code(0);
    assert_eq!(site.json("base.json")["environment"]["settings"]["UCX_TLS"], "rc");
    site.write("tuner.conf", "0-3:1.2");
    let result = site.run(&check(setting)).assert_exit_code(1).json();
    assert_eq!(link(&result), ["slower", "replayed"]);
    assert!(result["environment"].to_string().contains("HIP_STANDIN_SLOW_FILE"), "{}", result["environment"]);
}

#[test]
fn a_changed_default_configuration_file_is_not_on_both_sides() {
    let site = site_with_a_baseline();
    site.write(".state/.nccl.conf", "NCCL_ALGO=Tree");
    site.run(&(check("STANDIN_SLOW=0-3:1.2") + " --runs 3"))
        .assert_exit_code(1)
        .assert_output_contains("the contents of ~/.nccl.conf have changed");
}
