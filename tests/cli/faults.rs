//! Wrong data, hangs and crashes fail their case, and nothing else.

use crate::support::{Site, wait_until};

const COPIES: &str = "'peer_copy/pattern=self/engine=api/*clock=device*' $SIM --sizes 4KiB,8KiB --runs 3";

#[test]
fn a_wrong_copy_fails_its_case_and_the_comparison() {
    let site = Site::new();
    site.run(&format!("hiplab run {COPIES} --out good.json")).assert_exit_code(0);
    let faults = [
        ("nothing", "offset 0 of 8192 was never written"),
        ("short", "offset 8191 of 8192 was never written"),
        ("shifted", "of 8192 is wrong"),
        ("stale", "of 8192 is wrong"),
        ("passing", "offset 100 of 8192 is wrong"),
        ("overrun", "past the end was overwritten, at offset 8192"),
        ("crash", "crashed"),
        ("error", "hipMemcpyPeerAsync returned"),
    ];
    for (fault, message) in faults {
        let ran =
            site.run(&format!("STANDIN_FAULT={fault}@8192 hiplab run {COPIES} --seed 1 --out bad.json"));
        ran.assert_exit_code(3)
            .assert_output_contains(message)
            .assert_output_contains("1 measured, 0 skipped, 1 failed");
        site.run("hiplab compare good.json bad.json").assert_exit_code(3).assert_output_contains("size=8KiB");
    }
    site.run("hiplab baseline save main bad.json").assert_exit_code(3).assert_output_contains("--force");
    assert_eq!(site.files("baselines/*/*/*").len(), 0);
}

#[test]
fn wrong_data_on_either_side_of_a_self_check_fails_it() {
    for process in 2..=5 {
        let site = Site::new();
        let fault = format!("STANDIN_FAULT=short@8192 STANDIN_FAULT_IN={process}");
        site.run(&format!("{fault} hiplab check {COPIES}"))
            .assert_exit_code(3)
            .assert_output_contains("never written");
        assert_eq!(site.files("baselines/*/*/*").len(), 0);
    }
}

#[test]
fn every_host_copy_is_checked() {
    Site::new()
        .run("STANDIN_FAULT=short@4096 hiplab verify stream_memcpy --lib-dir $STANDIN --sizes 4KiB")
        .assert_exit_code(3)
        .assert_output_contains("\n0 verified, 0 skipped");
}

#[test]
fn every_other_kind_of_copy_is_checked() {
    let site = Site::new();
    for (fault, cases) in [
        (
            "short@4096",
            "memory/op=copy memory/op=copy_no_cu memory/op=copy_batch memory/op=set 'ordering/*copy*' 'ordering/*tiny*' 'overlap/op=*load'",
        ),
        ("short@16", "memory/op=copy_2d/rows=narrow"),
        ("overrun@1000", "memory/op=copy_2d/rows=odd_pitch"),
    ] {
        site.run(&format!("STANDIN_FAULT={fault} hiplab verify {cases} --lib-dir $STANDIN --sizes 4KiB"))
            .assert_exit_code(3)
            .assert_output_contains("\n0 verified, 0 skipped");
    }
}

#[test]
fn a_lost_put_and_a_failed_deregistration_are_reported() {
    let site = Site::new();
    let verify = "--lib-dir $STANDIN --sizes 4KiB";
    site.run(&format!("STANDIN_FAULT=nothing@4096 hiplab verify 'window/transport=ccl/op=put' {verify}"))
        .assert_exit_code(3)
        .assert_output_contains("never written");
    site.run(&format!("STANDIN_FAULT=deregister@4096 hiplab verify '*op=register' {verify}"))
        .assert_exit_code(3)
        .assert_output_contains("ncclCommWindowDeregister");
}

const HUNG: &str = "STANDIN_FAULT=hang@4096 exec hiplab run 'reduce_scatter/scenario=reference/transport=ccl' $SIM --runs 2 --out r.json";

#[test]
fn a_hung_collective_is_timed_out_and_the_rest_still_run() {
    let site = Site::new();
    let ran = site.run(&format!("{HUNG} --sizes 4KiB,8KiB,16KiB --timeout 8s"));
    ran.assert_exit_code(3)
        .assert_output_contains("size=8KiB: timed out")
        .assert_output_contains("2 measured, 0 skipped, 1 failed");
    assert_eq!(site.workers(), 0);
}

#[test]
fn no_worker_outlives_its_parent() {
    for signal in ["INT", "TERM", "HUP", "KILL"] {
        let site = Site::new();
        let parent = site.start(&format!("{HUNG} --sizes 8KiB --timeout 1h"));
        wait_until("a worker measures", || site.files(".state/gpu-*").len() == 8 && site.workers() > 0);
        parent.signal(signal);
        let ran = parent.finish();
        wait_until("the worker ends", || site.workers() == 0);
        if signal != "KILL" {
            ran.assert_exit_code(130);
            assert_eq!(site.json("r.json")["interrupted"], true);
        }
    }
}
