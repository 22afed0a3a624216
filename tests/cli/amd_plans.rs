//! The plan for each node that the stand-in imitates.

use std::collections::BTreeSet;

use crate::support::{Site, days_ago, imitating};

fn list(site: &Site, node: &str, flags: &str) -> Vec<String> {
    let ran =
        site.run(&format!("{} hiplab list --lib-dir $STANDIN {flags}", imitating(node))).assert_exit_code(0);
    ran.out.lines().map(str::to_owned).collect()
}

/// The values of `key` in the ids that hold all of `parts`.
fn values<'a>(ids: &'a [String], parts: &[&str], key: &str) -> BTreeSet<&'a str> {
    let chosen = ids.iter().filter(|id| parts.iter().all(|part| id.contains(part)));
    chosen
        .filter_map(|id| id.split('/').find_map(|segment| segment.strip_prefix(key)?.strip_prefix('=')))
        .collect()
}

fn pairs(ids: &[String]) -> BTreeSet<(usize, usize)> {
    let ends = |id: &String| {
        let (from, rest) = id.strip_prefix("peer_copy/pattern=pair/engine=api/src=")?.split_once("/dst=")?;
        Some((from.parse().unwrap(), rest.split('/').next()?.parse().unwrap()))
    };
    ids.iter().filter_map(ends).collect()
}

/// Verifies `quick`, and gives the reasons for its skips and the ranks of the communicators that it made.
fn verify(node: &str) -> (BTreeSet<String>, Vec<String>) {
    let site = Site::new();
    let ran = site
        .run(&format!("{} hiplab verify --lib-dir $STANDIN --sizes 10007", imitating(node)))
        .assert_exit_code(0);
    // The imitated NUMA nodes are not this machine's, so no memory can be put there.
    let skips = ran.out.lines().filter(|line| line.starts_with("skipped") && !line.contains("/numa="));
    let mut made: Vec<_> = site.read(".state/communicators").lines().map(str::to_owned).collect();
    made.sort();
    (skips.map(|line| line.split_once(": ").unwrap().1.to_owned()).collect(), made)
}

#[test]
fn quick_verifies_on_each_node_with_no_skip_and_few_communicators() {
    for (node, gpus) in [("mi300x", "8"), ("mi300x-cpx", "8"), ("mi250x", "8"), ("mi300a", "4")] {
        let (skips, communicators) = verify(node);
        assert_eq!(skips, BTreeSet::new(), "{node}");
        // Windows have a worker of their own.
        assert_eq!(communicators, ["2", "2", gpus, gpus], "{node}");
    }
}

#[test]
fn a_desktop_skips_only_what_takes_a_second_gpu() {
    let reasons =
        ["RCCL 2.30.0 does not run several ranks on one GPU", "needs 2 devices, and this run has 1 device"];
    assert_eq!(verify("radeon").0, reasons.map(str::to_owned).into());
}

#[test]
fn on_eight_gpus_quick_tries_the_library_across_them_all_and_every_link() {
    let ids = list(&Site::new(), "mi300x", "");
    let across = ["reduce_scatter/transport=ccl/mode=distinct/devices=0-7/"];
    assert_eq!(["dtype", "op", "place", "size"].map(|key| values(&ids, &across, key).len()), [6, 4, 2, 3]);
    assert_eq!(values(&ids, &["transport=ccl"], "mode"), ["distinct"].into());
    assert_eq!(values(&ids, &["transport=direct"], "mode").len(), 4);
    assert_eq!(pairs(&ids).len(), 56);
}

#[test]
fn on_two_gpus_no_algorithm_of_the_library_is_lost() {
    let ids = list(&Site::new(), "mi300x", "--devices 0,1");
    assert_eq!(values(&ids, &["scatter/transport=ccl"], "algo").len(), 3);
    assert_eq!(values(&ids, &["window/transport=ccl/op=ring"], "mode"), ["distinct"].into());
}

#[test]
fn partitions_are_sampled_by_their_kind_of_link() {
    let ids = list(&Site::new(), "mi300x-cpx", "");
    let pairs = pairs(&ids);
    assert!(pairs.len() < 80 && ids.len() < 1000, "{} pairs in {} cases", pairs.len(), ids.len());
    let gpus: BTreeSet<_> = pairs.iter().map(|(from, to)| (from / 8, to / 8)).collect();
    let sources: BTreeSet<_> = pairs.iter().map(|(from, _)| from).collect();
    // Every link between two GPUs, a pair within each GPU, and every partition.
    assert_eq!((gpus.len(), sources.len()), (56 + 8, 64));
    assert_eq!(values(&ids, &["all_reduce/"], "devices"), ["0-56"].into());
}

const SAMPLED_OUT: &str =
    "peer_copy/pattern=pair/engine=api/src=3/dst=40/drive=push/peer=on/clock=device/size=4KiB";
const PLANNED: &str = "'*self/engine=api*device'";

fn record(site: &Site, node: &str, arguments: &str, file: &str) {
    site.run(&format!("{} hiplab run $SIM --sizes 4KiB --runs 3 {arguments} --out {file}", imitating(node)))
        .assert_exit_code(0);
}

/// Without its `globs`, a recording has measured its whole profile.
fn forget(site: &Site, file: &str, keys: &[&str]) {
    site.edit(file, file, |json| keys.iter().for_each(|key| json["selection"][key] = serde_json::json!([])));
}

#[test]
fn a_case_that_is_left_out_can_be_asked_for_and_is_never_missing() {
    let shared = "reduce_scatter/transport=ccl/mode=same/devices=0/ranks=2/dtype=f32/op=sum/place=out/clock=host/size=4KiB";
    for (node, id) in [("generic", shared), ("mi300x-cpx", SAMPLED_OUT)] {
        let site = Site::new();
        assert!(!list(&site, node, "--sizes 4KiB").iter().any(|planned| planned == id));
        record(&site, node, &format!("{PLANNED} {id}"), "base.json");
        assert!(site.json("base.json")["cases"].to_string().contains(id));
        record(&site, node, PLANNED, "head.json");
        forget(&site, "head.json", &["globs"]);
        site.run("hiplab compare base.json head.json").assert_exit_code(0);
        // As if the base had planned the case itself: then it is really lost.
        forget(&site, "base.json", &["globs", "beyond_plan"]);
        site.run("hiplab compare base.json head.json")
            .assert_exit_code(3)
            .assert_output_contains("no longer there");
        // As if the base were from before plans were tailored.
        forget(&site, "base.json", &["left_out"]);
        site.run("hiplab compare base.json head.json").assert_exit_code(0);
    }
}

#[test]
fn a_case_that_both_sides_planned_or_asked_for_is_missing_when_it_is_lost() {
    let site = Site::new();
    record(&site, "mi300x-cpx", &format!("{PLANNED} {SAMPLED_OUT}"), "base.json");
    for (lost, forgotten) in [("pattern=self", &["globs", "beyond_plan"][..]), (SAMPLED_OUT, &[])] {
        site.edit("base.json", "head.json", |json| {
            let cases = json["cases"].as_array_mut().unwrap();
            let position = cases.iter().position(|it| it["case"]["id"].as_str().unwrap().contains(lost));
            cases.remove(position.unwrap());
        });
        forget(&site, "head.json", forgotten);
        site.run("hiplab compare base.json head.json")
            .assert_exit_code(3)
            .assert_output_contains("no longer there");
    }
}

#[test]
fn a_glob_that_reaches_beyond_the_plan_only_in_a_smaller_profile_loses_nothing() {
    let site = Site::new();
    let cases = format!(
        "{PLANNED} 'reduce_scatter/transport=direct/mode=distinct/devices=0-[17]/*f32/op=sum/place=out/clock=device'"
    );
    record(&site, "mi300x-cpx", &cases, "base.json");
    record(&site, "mi300x-cpx", &format!("{cases} --profile standard"), "head.json");
    assert!(
        site.read("base.json").contains("devices=0-1/") && !site.read("head.json").contains("devices=0-1/")
    );
    site.run("hiplab compare base.json head.json").assert_exit_code(0);
}

#[test]
fn a_node_lacks_only_what_one_of_its_own_recordings_asked_for() {
    let of_standard = "'peer_copy/pattern=pair/engine=kernel/src=0/*=push/*=device' --profile standard";
    let sampled_out = format!("{SAMPLED_OUT} {}", SAMPLED_OUT.replace("dst=40", "dst=41"));
    for (besides, order) in [(&*sampled_out, [0, 1]), (of_standard, [1, 0])] {
        let site = Site::new();
        record(&site, "mi300x-cpx", besides, "besides.json");
        record(
            &site,
            "mi300x-cpx",
            "'peer_copy/pattern=pair/engine=api/*=push/peer=on/*=device'",
            "all.json",
        );
        forget(&site, "all.json", &["globs"]);
        site.run("mkdir fleet").assert_exit_code(0);
        for (node, files) in [["all", "besides"].as_slice(), &["all", "besides"], &["all"]].iter().enumerate()
        {
            for (file, age) in files.iter().zip(order) {
                site.edit(&format!("{file}.json"), &format!("fleet/{node}-{file}.json"), |json| {
                    json["id"] = format!("{node}{file}").into();
                    json["machine"] =
                        serde_json::json!({ "id": format!("{node}"), "name": format!("n{node}") });
                    json["time"] = days_ago(age).into();
                });
            }
        }
        site.run("hiplab fleet fleet").assert_exit_code(0).assert_output_contains("of 3 nodes, 3 fine");

        site.edit("fleet/1-besides.json", "fleet/2-besides.json", |json| {
            json["id"] = "2besides".into();
            json["machine"] = serde_json::json!({ "id": "2", "name": "n2" });
            json["cases"].as_array_mut().unwrap().pop();
        });
        site.run("hiplab fleet fleet").assert_exit_code(1).assert_output_contains("missing       n2");
    }
}

#[test]
fn a_left_out_case_of_a_larger_profile_is_pointed_to() {
    let list =
        "hiplab list 'peer_copy/pattern=pair/engine=kernel/src=3/dst=40' --lib-dir $STANDIN --sizes 4KiB";
    Site::new()
        .run(&format!("{} {list}", imitating("mi300x-cpx")))
        .assert_exit_code(2)
        .assert_output_contains("`--profile standard` has such a case");
}
