//! What ROCm and RCCL want of a process, as the stand-in imitates them.

use serde_json::json;

use crate::support::{Site, imitating};

#[test]
fn rccl_starts_on_an_mi300x_and_what_it_was_given_is_recorded() {
    let (site, node) = (Site::new(), imitating("mi300x"));
    let run = "hiplab run 'reduce_scatter/scenario=reference' $SIM --sizes 4KiB --runs 1 --out r.json";
    site.run(&format!("{node} {run}")).assert_exit_code(0).assert_output_contains("2 measured, 0 skipped");
    let given = json!({ "HSA_NO_SCRATCH_RECLAIM": "1", "NCCL_MULTI_RANK_GPU_ENABLE": "1" });
    assert_eq!(site.json("r.json")["environment"]["settings"], given);
    site.run(&format!("{node} HSA_NO_SCRATCH_RECLAIM=0 {run}"))
        .assert_exit_code(3)
        .assert_output_contains("ncclCommInitRankConfig");
}

#[test]
fn ranks_on_one_gpu_get_a_queue_each_beside_the_null_stream() {
    let verify = "hiplab verify 'all_reduce/transport=ccl' --lib-dir $STANDIN --mode same --ranks-per-device 4 --sizes 4KiB";
    let site = Site::new();
    site.run(verify).assert_exit_code(0).assert_output_contains(" 0 skipped, 0 failed");
    site.run(&format!("GPU_MAX_HW_QUEUES=4 {verify}"))
        .assert_exit_code(4)
        .assert_output_contains("set GPU_MAX_HW_QUEUES=5");
}

#[test]
fn windows_get_symmetric_memory_and_are_skipped_without_it() {
    let (site, node) = (Site::new(), imitating("mi300x"));
    let run = "hiplab run 'window/transport=ccl' $SIM --sizes 4KiB --runs 1 --out r.json";
    site.run(&format!("{node} {run}"))
        .assert_exit_code(0)
        .assert_output_contains(" 0 skipped, 0 failed")
        .assert_output_contains("NCCL_CUMEM_ENABLE=1");
    let ran = site.run(&format!("{node} NCCL_CUMEM_ENABLE=0 {run}")).assert_exit_code(0);
    // Only allocating, and registering an ordinary window, are left.
    ran.assert_output_contains("2 measured")
        .assert_output_contains("has no symmetric windows on these devices; they need NCCL_CUMEM_ENABLE=1");
}

#[test]
fn a_pull_says_which_gpu_really_copies() {
    let pulls = "'peer_copy/pattern=pair/engine=api/src=0/dst=1/drive=pull/peer=on'";
    let site = Site::new();
    site.run(&format!("hiplab run {pulls} $SIM --sizes 4KiB,1025KiB --runs 1 --out r.json"))
        .assert_exit_code(0);
    let copier = |case: usize| site.json("r.json")["cases"][case]["case"]["facts"]["copied_by"].take();
    assert_eq!([0, 1].map(copier), ["a kernel of the destination", "a copy engine of the source"]);
}

#[test]
fn communicators_that_hang_fail_their_group_at_one_go() {
    let site = Site::new();
    let verify = "hiplab verify 'reduce_scatter/transport=ccl/mode=distinct/*f32/op=sum' --lib-dir $STANDIN --sizes 4KiB,8KiB";
    let ran = site.run(&format!("STANDIN_FAULT=hang_connecting@2 {verify} --timeout 4s")).assert_exit_code(3);
    let failed = "timed out: making the communicators of 2 ranks: no progress for 12s";
    assert_eq!(ran.out.matches(failed).count(), 2);
    assert!(ran.out.lines().any(|line| line.starts_with("ok") && line.contains("ranks=8")));
    assert_eq!(site.read(".state/communicators").matches('2').count(), 1);
}

#[test]
fn one_side_that_cannot_connect_leaves_the_other_to_measure() {
    let ab =
        "hiplab ab 'all_gather/transport=ccl' $SIM --sizes 4KiB --runs 3 --head-env HSA_NO_SCRATCH_RECLAIM=0";
    let site = Site::new();
    let compared =
        site.run(&format!("{} {ab} --format json", imitating("mi300a"))).assert_exit_code(3).json();
    let cases = compared["cases"].as_array().unwrap();
    assert!(
        cases.len() > 1 && cases.iter().all(|case| case["verdict"] == "failed" && case["base_runs"] == 3)
    );
}

#[test]
fn a_desktops_integrated_gpu_is_hidden_and_an_mi300a_is_not() {
    let (site, desktop) = (Site::new(), imitating("radeon"));
    let run = "hiplab run '*self/engine=api*' $SIM --sizes 4KiB --runs 1 --out r.json";
    for (visible, number) in [("", "device 0"), ("HIP_VISIBLE_DEVICES=1,0", "device 1")] {
        let ran = site.run(&format!("{desktop} {visible} {run}")).assert_exit_code(0);
        ran.assert_output_contains("on 1 × Stand-in Radeon RX")
            .assert_output_contains("the integrated GPU (Stand-in Radeon Graphics) is left out")
            .assert_output_contains(&format!("counts it, as {number}"));
        assert_eq!(site.json("r.json")["environment"]["settings"]["HIP_VISIBLE_DEVICES"], "1");
    }
    site.run(&format!("{desktop} {run} --devices 0"))
        .assert_exit_code(0)
        .assert_output_contains("is the CPU's integrated GPU")
        .assert_output_excludes("left out");
    site.run(&format!("{} {run}", imitating("mi300a")))
        .assert_exit_code(0)
        .assert_output_contains("on 4 ×")
        .assert_output_excludes("left out");
}

#[test]
fn an_rccl_that_brings_another_runtime_is_refused() {
    let site = Site::new();
    let older = "mkdir lib; cp -P $STANDIN/lib*hip* lib; cp $STANDIN/libamdhip64.so.7 lib/libamdhip64.so.6";
    let ran =
        site.run(&format!("{older}; ln -s libamdhip64.so.6 lib/librccl.so.1; hiplab list --lib-dir lib"));
    ran.assert_exit_code(2)
        .assert_output_contains("libamdhip64.so.6, and hiplab has loaded")
        .assert_output_contains("libamdhip64.so.7. Two runtimes");
}

#[test]
fn one_process_is_told_of_the_paths_that_it_leaves_off() {
    let run = |cases: &str| {
        Site::new()
            .run(&format!("STANDIN_OLD_RCCL=1 hiplab run {cases} $SIM --sizes 4KiB --runs 1"))
            .assert_exit_code(0)
    };
    run("'reduce_scatter/scenario=reference'")
        .assert_output_contains("MSCCL")
        .assert_output_contains("--across-ranks");
    run("'*timing=ready*'").assert_output_excludes("MSCCL");
}

#[test]
fn kinds_of_memory_are_what_their_cases_say() {
    let site = Site::new();
    let run = "hiplab run $SIM --sizes 4KiB --runs 1 '*=fine_grained*'";
    site.run(&format!("{} {run}", imitating("radeon")))
        .assert_exit_code(0)
        .assert_output_contains("HSA_FORCE_FINE_GRAIN_PCIE=1");
    let ran =
        site.run(&format!("{} {run} '*=managed*' --profile full", imitating("mi300x"))).assert_exit_code(0);
    ran.assert_output_excludes("HSA_FORCE")
        .assert_output_contains("pages stay on the host, since XNACK is off");
}
