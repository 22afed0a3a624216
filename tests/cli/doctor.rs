//! `doctor`: its cross-checks, its estimates and its file.

use crate::support::{Site, imitating, wait_until};

const DOCTOR: &str = "hiplab doctor --lib-dir $STANDIN";

/// The lines in which it doubts something.
fn doubts(variables: &str, flags: &str) -> Vec<String> {
    let ran = Site::new().run(&format!("{variables} {DOCTOR} {flags}")).assert_exit_code(0);
    ran.out.lines().filter_map(|line| Some(line.split_once("DOUBT")?.1.trim().to_owned())).collect()
}

#[test]
fn a_healthy_node_agrees_with_itself_and_gets_a_time_for_each_profile() {
    let ran = Site::new()
        .run(&format!("{} {DOCTOR}", imitating("mi300x")))
        .assert_exit_code(0)
        .assert_output_excludes("DOUBT");
    assert_eq!(ran.out.matches("`run` should take about").count(), 3);
    ran.assert_output_contains("where its 7 links at once would give")
        .assert_output_contains("xgmi of 64 GB/s to 0-2,4-7")
        .assert_output_contains("simulated figures");
}

#[test]
fn a_fan_out_in_too_few_queues_and_a_slow_link_are_doubted() {
    let node = imitating("mi300x");
    let found = doubts(&format!("{node} GPU_MAX_HW_QUEUES=2"), "--devices 0,1,2,3");
    assert!(
        matches!(&found[..], [only] if only.starts_with("fan-outs against their single links, in 2 of 2")),
        "{found:?}"
    );
    let found = doubts(&format!("{node} STANDIN_SLOW=2-1:1.8"), "--devices 0,1,2");
    assert!(
        matches!(&found[..], [only] if only.contains("GPU 2 → 1") && only.ends_with("of the link's 64.0")),
        "{found:?}"
    );
}

#[test]
fn an_mi250x_is_told_only_of_its_copy_engines() {
    let found = doubts(&imitating("mi250x"), "--devices 0,1,2,3");
    assert!(
        matches!(&found[..], [only] if only.starts_with("the API against our kernel, in 4 of")),
        "{found:?}"
    );
}

#[test]
fn the_file_has_the_figures_and_no_secret_name_or_home() {
    let site = Site::new();
    let variables = "STANDIN_DEVICES=1 NCCL_API_TOKEN=hush NCCL_ALGO=Ring NCCL_TOPO_FILE=$HOME/topology.xml \
                     NCCL_DIR=$HOME NCCL_DEBUG_FILE=/logs/$(uname -n).log NCCL_RAS_ADDR=node17:28028 \
                     NCCL_FLAGS=-I$HOME/include NCCL_GRAPH_FILE=$(realpath $HOME)/graph.xml";
    // On clusters, a home directory is often a link into a shared file system.
    let home = "mkdir alice; ln -s ../alice .state/link; export HOME=$PWD/.state/link";
    site.run(&format!("{home}; {variables} {DOCTOR} --machine node17"))
        .assert_exit_code(0)
        .assert_output_contains("node17")
        .assert_output_contains("reports/doctor.txt");
    let file = site.read("reports/doctor.txt");
    for wanted in [
        "NCCL_ALGO=Ring",
        "~/topology.xml",
        "~/graph.xml",
        "-I~/include",
        "/logs/HOST.log",
        "HOST:28028",
        "cross-checks",
        "peer_copy/pattern=self/engine=api",
        "not a GPU",
    ] {
        assert!(file.contains(wanted), "{wanted} is not in\n{file}");
    }
    assert!(["hush", "node17", "alice", ".state"].iter().all(|private| !file.contains(private)), "{file}");
}

#[test]
fn a_name_is_masked_whole_unless_it_is_a_number() {
    let site = Site::new();
    let file = |name: &str| {
        site.run(&format!("STANDIN_DEVICES=1 NCCL_RAS_ADDR={name}:28028 {DOCTOR} --machine {name}"))
            .assert_exit_code(0);
        site.read("reports/doctor.txt")
    };
    assert!(file("$(uname -n).rack4.example").contains("NCCL_RAS_ADDR=HOST:28028"));
    assert!(file("7.0").contains("libamdhip64 7.0.0"));
}

#[test]
fn a_machine_that_does_not_start_gets_a_file_too_and_no_other_file_is_lost() {
    let site = Site::new();
    for _ in 0..2 {
        site.run(&format!("STANDIN_DEVICES=0 {DOCTOR} --out report.txt"))
            .assert_exit_code(2)
            .assert_output_contains("finds no device");
        assert!(site.read("report.txt").contains("finds no device"));
    }
    site.write("notes.txt", "mine");
    site.run(&format!("{DOCTOR} --out notes.txt"))
        .assert_exit_code(2)
        .assert_output_contains("did not write");
    assert_eq!(site.read("notes.txt"), "mine");
}

#[test]
fn a_slow_link_shows_where_no_rate_is_known() {
    let node = imitating("mi300x-cpx");
    let found = doubts(&format!("{node} STANDIN_SLOW=16-8:3"), "--devices 0,8,16");
    let is_it =
        |line: &str| line.starts_with("each link against those like it") && line.contains("GPU 2 → 1");
    assert!(matches!(&found[..], [only] if is_it(only)), "{found:?}");
}

#[test]
fn a_desktop_is_told_that_the_library_needs_more_gpus() {
    let ran = Site::new().run(&format!("{} {DOCTOR}", imitating("radeon"))).assert_exit_code(0);
    assert_eq!(ran.out.matches("skipped: RCCL 2.30.0 does not run several ranks on one GPU").count(), 3);
}

#[test]
fn an_interrupted_doctor_leaves_no_report_that_looks_whole() {
    let site = Site::new();
    let doctor = site.start(&format!("STANDIN_FAULT='hang@*' exec {DOCTOR} --timeout 1h"));
    wait_until("it measures", || site.files(".state/gpu-*").len() == 8 && site.workers() > 0);
    doctor.signal("INT");
    doctor
        .finish()
        .assert_exit_code(130)
        .assert_output_contains("interrupted")
        .assert_output_excludes("should take");
    assert!(!site.path("reports/doctor.txt").exists());
}
