//! The scan: which sizes it has, and that they are checked and counted like no others.

use crate::support::Site;

fn bytes(id: &str) -> u64 {
    let size = id.rsplit('=').next().unwrap();
    let (number, unit) = size.split_at(size.find(char::is_alphabetic).unwrap());
    number.parse::<u64>().unwrap() << (10 * ["B", "KiB", "MiB"].iter().position(|&it| it == unit).unwrap())
}

#[test]
fn quick_leaves_no_gap_from_4_kib_to_64_mib() {
    let site = Site::new();
    let copies =
        ["h2d", "d2h"].map(|way| ["pinned", "pageable"].map(|memory| format!("*dir={way}/memory={memory}")));
    let copies =
        copies.concat().into_iter().map(|rest| ("stream_memcpy", rest)).chain([("peer_copy", "*".into())]);
    for devices in [1, 8] {
        let sizes = |glob: String| -> Vec<_> {
            let list = format!("STANDIN_DEVICES={devices} hiplab list --lib-dir $STANDIN '{glob}'");
            site.run(&list)
                .assert_exit_code(0)
                .assert_output_excludes("cannot run")
                .out
                .lines()
                .map(bytes)
                .collect()
        };
        let widest_step = |glob| {
            let sizes = sizes(glob);
            assert_eq!([sizes[0], sizes[sizes.len() - 1]], [4 << 10, 64 << 20]);
            sizes.windows(2).map(|pair| pair[1] as f64 / pair[0] as f64).fold(0.0, f64::max)
        };
        for (suite, rest) in copies.clone() {
            assert!(widest_step(format!("{suite}/scan=aligned/{rest}")) < 202.0 / 164.0);
            assert_eq!(widest_step(format!("{suite}/scan=unaligned/odd=address/{rest}")), 2.0);
            assert!(
                sizes(format!("{suite}/scan=unaligned/odd=size/{rest}")).iter().all(|size| size % 2 == 1)
            );
        }
        for suite in ["all_reduce", "all_gather", "reduce_scatter"] {
            assert!(widest_step(format!("{suite}/scan=aligned/transport=ccl")) < 1.5);
        }
    }
    site.run("hiplab list '*scan=*' --sizes 4KiB --backend host")
        .assert_exit_code(2)
        .assert_output_contains("no scan where --sizes");
}

#[test]
fn a_wrong_copy_fails_its_size_though_the_buffers_are_shared() {
    let site = Site::new();
    let run = "hiplab run '*_*/scan=*/size=[48]KiB' '*/scan=*/size=5888B' '*/scan=*/size=4097B' $SIM --runs 1 --seed 1";
    site.run(run).assert_exit_code(0).assert_output_contains("39 measured");
    for (fault, failed) in [("nothing@4097", 5), ("overrun@5888", 5), ("odd_address@*", 10)] {
        site.run(&format!("STANDIN_FAULT='{fault}' {run}"))
            .assert_exit_code(3)
            .assert_output_contains(&format!(" {failed} failed"));
    }
}

#[test]
fn a_scan_has_fewer_runs_and_its_own_threshold_and_counts() {
    let site = Site::new();
    let run = "hiplab run 'peer_copy/pattern=self/engine=api/*clock=device/size=4KiB' 'peer_copy/scan=*/size=4KiB' $SIM";
    site.run(&format!("{run} --out old.json && {run} --out new.json"))
        .assert_exit_code(0)
        .assert_output_contains("Peer copies from GPU 0 to GPU 1, size scan\n  1 size: ");
    let result = site.run("hiplab compare old.json new.json --threshold 2% --format json").json();
    let figures = |case: &serde_json::Value| {
        let runs = case["head_runs"].as_u64().unwrap() + case["stalled_runs"].as_u64().unwrap();
        (case["scan"] == true, case["threshold"].as_f64().unwrap(), runs < 10)
    };
    let cases: Vec<_> = result["cases"].as_array().unwrap().iter().map(figures).collect();
    assert_eq!(cases, [(false, 0.02, false), (true, 0.25, true), (true, 0.25, true)]);
    assert_eq!((&result["decided"], &result["brief"]["cases"]), (&1.0.into(), &2.into()));
    assert!(!result["notes"].to_string().contains("lack"), "{}", result["notes"]);
}
