//! Directories of other tools' logs from many hosts and days.

use crate::fleet::{only_finding, summaries};
use crate::imports::sample;
use crate::support::{Site, days_ago, each, nccl_log, sweep};

fn write_nodes(site: &Site, directory: &str, seed: usize, factor: impl Fn(usize) -> f64) {
    for n in 1..=8 {
        site.write(
            &format!("{directory}/slurm-{seed}{n}.out"),
            nccl_log(&[&format!("node{n}")], factor(n), 10 * seed + n),
        );
    }
}

fn machines(site: &Site, arguments: &str) -> Vec<String> {
    let result = site.run(&format!("hiplab fleet {arguments} --format json")).json();
    each(&result["nodes"], "machine").into_iter().map(str::to_owned).collect()
}

#[test]
fn logs_are_split_by_the_hosts_in_them_in_files_of_their_own_or_in_one() {
    let site = Site::new();
    write_nodes(&site, "logs", 1, |n| if n == 6 { 1.42 } else { 1.0 });
    site.run("cat logs/* > all.out; touch logs/job.err; echo srun > logs/job.sh").assert_exit_code(0);
    for logs in ["logs", "all.out", "logs/*.out"] {
        assert!(
            only_finding(&site, &format!("fleet {logs}"))
                .starts_with("node6: All-reduce with 4 ranks, busbw 21")
        );
    }
    let summary = sample("superbench.jsonl");
    site.write("summary.jsonl", ["oak", "elm", "oak"].map(|host| summary.replace("node01", host)).concat());
    assert_eq!(machines(&site, "summary.jsonl"), ["elm", "oak"]);
}

#[test]
fn a_lost_or_crashed_log_is_a_finding_and_stops_nothing() {
    let site = Site::new();
    (1..=4).for_each(|n| site.write(&format!("logs/node{n}.log"), nccl_log(&[&format!("node{n}")], 1.0, n)));
    for (content, words) in [("", "the file is empty"), ("Segmentation fault\n", "a job died")] {
        site.write("logs/node5.log", content);
        for logs in ["logs", "logs/*"] {
            assert!(only_finding(&site, &format!("fleet {logs}")).contains(words));
        }
        assert_eq!(site.run("hiplab fleet logs --format hosts").assert_exit_code(1).out, "node5\n");
    }
    let log = nccl_log(&["node5"], 1.0, 5);
    site.write("logs/node5.log", &log[..log.find("268435456 67108864").unwrap()]);
    assert!(
        only_finding(&site, "fleet logs")
            .starts_with("node5: All-reduce with 4 ranks, 256 MiB, and 1 more case")
    );
}

#[test]
fn a_lost_log_is_its_hosts_until_a_later_day_and_other_files_are_nobodys() {
    let site = Site::new();
    let [old, new] =
        [2, 0].map(|age| format!("gpu01/{}", crate::fleet_nights::write_night(&site, age, |_| 1.0)));
    site.write("hosts", "node[1-6]");
    site.run(&format!(
        "mkdir gpu01; mv logs gpu01; : > {old}/node3.log; echo '{{\"job\": 1}}' > {new}/manifest.json"
    ))
    .assert_exit_code(0);
    site.run("hiplab fleet gpu01/logs")
        .assert_exit_code(0)
        .assert_output_contains("its host has been measured since")
        .assert_output_contains("6 fine");
    site.run(&format!(": > {new}/node4.log; : > {new}/e.json")).assert_exit_code(0);
    let ran = site.run(&format!("hiplab fleet {new} --expect hosts --format hosts")).assert_exit_code(1);
    assert_eq!(ran.assert_output_contains("2 findings; of 7 nodes").out, "node4\n");
}

#[test]
fn no_directory_is_passed_over_and_an_empty_one_of_a_host_is_a_finding() {
    let site = Site::new();
    (1..=4)
        .for_each(|n| site.write(&format!("logs/node{n}/a.log"), nccl_log(&[&format!("node{n}")], 1.0, n)));
    site.write("logs/retry.log", nccl_log(&["node1"], 1.0, 9));
    site.run("hiplab fleet logs").assert_exit_code(0).assert_output_contains("4 fine");
    site.run("rm logs/node3/a.log").assert_exit_code(0);
    assert!(only_finding(&site, "fleet logs").starts_with("node3: "));
}

#[test]
fn logs_from_containers_get_their_hosts_from_their_paths() {
    let site = Site::new();
    for n in 1..=4 {
        let factor = if n == 3 { 1.4 } else { 1.0 };
        site.write(&format!("same/node{n}.log"), nccl_log(&["localhost"], factor, n));
        site.write(&format!("random/node{n}.log"), nccl_log(&[&format!("67afee8{n}")], factor, n));
    }
    for arguments in ["same", "random --host-in-path"] {
        assert!(only_finding(&site, &format!("fleet {arguments}")).starts_with("node3: "));
    }
}

#[test]
fn logs_without_a_date_are_as_old_as_their_files() {
    let site = Site::new();
    write_nodes(&site, "before", 1, |_| 1.0);
    write_nodes(&site, "24-12-2026", 2, |_| 1.0);
    site.run("hiplab history 24-12-2026")
        .assert_exit_code(0)
        .assert_output_contains("put the year first")
        .assert_output_contains("four recordings that a step needs");
    site.run(&format!("mv 24-12-2026 after; touch -d {} after/*", days_ago(18))).assert_exit_code(0);
    site.run("hiplab fleet after --max-age 36h").assert_exit_code(4).assert_output_contains("18 days ago");
    site.run("hiplab compare before after --threshold 20%")
        .assert_exit_code(4)
        .assert_output_contains("its head is older than its base");
    site.run("touch -d @0 after/*; hiplab fleet after").assert_exit_code(0);
}

#[test]
fn one_slow_size_of_one_log_is_a_warning_unless_it_is_the_largest() {
    let site = Site::new();
    write_nodes(&site, "logs", 1, |_| 1.0);
    for (size, code, words) in
        [("67108864 ", 0, "no neighbouring size does"), ("268435456 ", 1, "node3: All-reduce")]
    {
        let [usual, slow] = [1.0, 1.5].map(|factor| nccl_log(&["node3"], factor, 13));
        let lines = usual
            .lines()
            .zip(slow.lines())
            .map(|(usual, slow)| [if usual.starts_with(size) { slow } else { usual }, "\n"].concat());
        site.write("logs/slurm-13.out", lines.collect::<String>());
        site.run("hiplab fleet logs").assert_exit_code(code).assert_output_contains(words);
    }
}

/// TransferBench's matrix of two CPUs and four GPUs. A GPU's way to the far CPU has two thirds of the near one's rate.
fn matrix(slow_gpu: Option<usize>) -> String {
    let devices: Vec<_> = [("CPU", 2), ("GPU", 4)]
        .into_iter()
        .flat_map(|(kind, count)| (0..count).map(move |n| (kind, n)))
        .collect();
    let rate = |from: (&str, usize), to: (&str, usize)| match (from, to) {
        (("CPU", a), ("CPU", b)) => {
            if a == b {
                66.0
            } else {
                25.0
            }
        }
        (("CPU", cpu), (_, gpu)) | ((_, gpu), ("CPU", cpu)) => {
            (if gpu / 2 == cpu { 54.0 } else { 36.0 }) / if slow_gpu == Some(gpu) { 2.0 } else { 1.0 }
        }
        _ if from == to => 1600.0,
        _ => 48.0,
    };
    let mut log = "TransferBench v1.52\nBytes Per Direction 67108864\nUnidirectional copy peak bandwidth GB/s [Local read / Remote write]\n SRC+EXE\\DST".to_owned();
    log.extend(devices.iter().map(|(kind, n)| format!(" {kind} 0{n}")));
    for &from in &devices {
        log += &format!("\n {} 0{} ->", from.0, from.1);
        log.extend(devices.iter().map(|&to| format!(" {:.2}", rate(from, to))));
    }
    log + "\nAverages (During UniDir): 1 1 1 1\n"
}

#[test]
fn the_kinds_of_copy_in_one_matrix_are_not_held_against_each_other() {
    let site = Site::new();
    (1..=4).for_each(|n| site.write(&format!("logs/node0{n}.log"), matrix(None)));
    site.run("hiplab fleet logs").assert_exit_code(0).assert_output_contains("of 4 nodes, 4 fine");
    site.run("hiplab fleet logs/node01.log").assert_exit_code(0).assert_output_contains("of 1 node, 1 fine");
    site.write("logs/node03.log", matrix(Some(2)));
    for logs in ["logs", "logs/node03.log"] {
        assert!(only_finding(&site, &format!("fleet {logs}")).starts_with("node03: the host link of GPU 2,"));
    }
}

#[test]
fn files_that_name_no_host_are_named_after_their_paths() {
    let site = Site::new();
    for host in ["oak", "elm"] {
        site.write(&format!("tree/{host}/p2p.log"), matrix(None));
        site.write(
            &format!("tree/{host}/all_reduce.log"),
            nccl_log(&[&format!("{host}.example.org")], 1.0, 1),
        );
        site.run(&format!("hiplab import tree/{host}/p2p.log --out imported/{host}.json"))
            .assert_exit_code(0);
    }
    assert_eq!(machines(&site, "tree"), ["elm.example.org", "oak.example.org"]);
    assert_eq!(machines(&site, "imported"), ["elm", "oak"]);

    for (side, seed) in [("a", 0), ("b", 10)] {
        (1..=3).for_each(|n| site.write(&format!("{side}/x{n}"), sweep("copy").lines(4, seed + n)));
    }
    site.run("hiplab compare a b").assert_exit_code(0).assert_output_contains("12 runs a side");
    site.run("hiplab compare a b --host-in-path")
        .assert_exit_code(0)
        .assert_output_contains("Go; of 3 nodes");
}

#[test]
fn tests_of_different_days_count_together_for_a_week() {
    let site = Site::new();
    for (n, age) in [(1, 3), (2, 3), (3, 3)] {
        let factor = if n == 2 { 2.0 } else { 1.0 };
        site.write(
            &format!("logs/{:.10}/node{n}.log", days_ago(age)),
            nccl_log(&[&format!("node{n}")], factor, n),
        );
        site.write(&format!("logs/{:.10}/node{n}.log", days_ago(1)), matrix(None));
    }
    assert!(only_finding(&site, "fleet logs").starts_with("node2: All-reduce"));
}

/// Writes a log for each of `pairs`.
pub fn write_pairs(
    site: &Site,
    directory: &str,
    pairs: &[(usize, usize)],
    is_slow: impl Fn(usize, usize) -> bool,
) {
    site.run(&format!("rm -rf {directory}")).assert_exit_code(0);
    for &(a, b) in pairs {
        let log = nccl_log(
            &[&format!("node{a}"), &format!("node{b}")],
            if is_slow(a, b) { 1.9 } else { 1.0 },
            directory.len() * 100 + 10 * a + b,
        );
        site.write(&format!("{directory}/{a}-{b}.log"), log);
    }
}

pub fn all_pairs(nodes: usize) -> Vec<(usize, usize)> {
    (1..=nodes).flat_map(|a| (a + 1..=nodes).map(move |b| (a, b))).collect()
}

#[test]
fn slow_pairs_are_put_down_to_the_nodes_that_they_share() {
    let site = Site::new();
    let ring: Vec<_> = (1..=8).map(|n| (n, n % 8 + 1)).collect();
    for (pairs, bad) in
        [(all_pairs(6), &[4][..]), (all_pairs(6), &[2, 5]), (all_pairs(3), &[3]), (ring, &[7])]
    {
        write_pairs(&site, "pairs", &pairs, |a, b| bad.contains(&a) || bad.contains(&b));
        let result = site.run("hiplab fleet pairs --format json").assert_exit_code(1).json();
        let mut named = each(&result["findings"], "machine");
        named.sort_unstable();
        assert_eq!(
            named,
            bad.iter().map(|n| format!("node{n}")).collect::<Vec<_>>(),
            "{:#?}",
            summaries(&result)
        );
        let fine = each(&result["nodes"], "verdict").into_iter().filter(|&verdict| verdict == "unchanged");
        assert_eq!(fine.count() + bad.len(), result["nodes"].as_array().unwrap().len());
    }
    let ring: Vec<_> = (1..=16).map(|n| (n, n % 16 + 1)).collect();
    for (bad, drained) in [([1, 15], "node1\nnode15\n"), ([7, 8], "node7\nnode8\n")] {
        write_pairs(&site, "pairs", &ring, |a, b| bad.contains(&a) || bad.contains(&b));
        assert_eq!(site.run("hiplab fleet pairs --format hosts").assert_exit_code(1).out, drained);
    }
    write_pairs(&site, "pairs", &all_pairs(8), |a, b| (a <= 4) != (b <= 4));
    site.run("hiplab fleet pairs")
        .assert_exit_code(0)
        .assert_output_contains("several others take 47% less time");
    write_pairs(&site, "before", &all_pairs(6), |_, _| false);
    write_pairs(&site, "after", &all_pairs(6), |a, b| a == 4 || b == 4);
    assert!(only_finding(&site, "compare before after").starts_with("node4: "));
}

#[test]
fn a_slow_pair_that_shares_no_node_with_another_stays_a_pair() {
    let site = Site::new();
    write_pairs(&site, "pairs", &all_pairs(5), |a, b| (a, b) == (2, 3));
    site.run("hiplab fleet pairs")
        .assert_exit_code(1)
        .assert_output_contains("node2 + node3: All-reduce")
        .assert_output_contains("the network between them");
    assert_eq!(site.run("hiplab fleet pairs --format hosts").assert_exit_code(1).out, "");
    write_pairs(&site, "pairs", &[(1, 2), (3, 4), (5, 6)], |a, _| a == 3);
    site.run("hiplab fleet pairs")
        .assert_exit_code(1)
        .assert_output_contains("no other job clears node3 or node4")
        .assert_output_contains("2 not judged, 4 fine");
    assert_eq!(site.run("hiplab fleet pairs --format hosts").out, "node3\nnode4\n");
}

#[test]
fn logs_of_the_same_hosts_are_compared_host_by_host_and_repeats_on_other_hosts_as_runs() {
    let site = Site::new();
    write_nodes(&site, "before", 1, |n| 1.0 + n as f64 / 10.0);
    write_nodes(&site, "after", 2, |n| (1.0 + n as f64 / 10.0) * if n == 2 { 1.3 } else { 1.0 });
    assert!(only_finding(&site, "compare before after").starts_with("node2: "));
    write_nodes(&site, "after", 2, |n| 1.0 + n as f64 / 10.0);
    site.run("hiplab compare before after")
        .assert_exit_code(4)
        .assert_output_contains("`--threshold 20%` lets that pass");
    site.run("hiplab compare before after --threshold 20%")
        .assert_exit_code(0)
        .assert_output_contains("Go; of 8 nodes");
    write_nodes(&site, "after", 2, |n| 1.05 + 1.05 * n as f64 / 10.0);
    site.run("hiplab compare before after").assert_exit_code(1).assert_output_contains("8 nodes together");
    site.run("rm after/slurm-2[2-8].out; hiplab compare before after")
        .assert_exit_code(3)
        .assert_output_contains("7 broken or missing");
    assert_eq!(
        site.run("hiplab compare before after --format hosts")
            .assert_exit_code(3)
            .assert_output_contains("points to the job")
            .out,
        ""
    );

    (1..=3).for_each(|n| site.write(&format!("repeats/{n}.log"), nccl_log(&[&format!("other{n}")], 3.0, n)));
    site.run("hiplab compare before repeats")
        .assert_exit_code(1)
        .assert_output_contains("from 3 machines, and count as runs of one");
}

#[test]
fn a_fleet_that_was_partly_replaced_is_still_one_and_a_stray_repeat_makes_none() {
    let site = Site::new();
    write_nodes(&site, "before", 1, |_| 1.0);
    (5..=12).for_each(|n| {
        site.write(
            &format!("after/{n}.log"),
            nccl_log(&[&format!("node{n}")], if n == 5 { 2.0 } else { 1.0 }, n),
        )
    });
    site.run("hiplab compare before after")
        .assert_exit_code(3)
        .assert_output_contains("4 broken or missing, 1 slower");
    for run in 0..5 {
        site.write(&format!("a/{run}"), nccl_log(&[if run == 4 { "elm" } else { "oak" }], 1.0, run));
        site.write(&format!("b/{run}"), nccl_log(&["oak"], 1.0, 10 + run));
    }
    site.run("hiplab compare a b").assert_exit_code(0).assert_output_contains("No regression");
}

#[test]
fn a_node_that_lacks_a_test_or_a_rank_is_not_fine() {
    let site = Site::new();
    write_nodes(&site, "logs", 1, |_| 1.0);
    site.run(
        "for n in 1 2 3 5 6 7 8; do sed s/all_reduce/all_gather/ logs/slurm-1$n.out > logs/gather$n; done",
    )
    .assert_exit_code(0);
    site.run("hiplab fleet logs")
        .assert_exit_code(4)
        .assert_output_contains("node4: it has no result of all_gather");
    site.run("rm logs/gather*; sed -i '/Rank 3/d' logs/slurm-14.out").assert_exit_code(0);
    assert_eq!(only_finding(&site, "fleet logs"), "node4: it ran with 3 ranks, and its peers with 4");
}

#[test]
fn import_writes_a_recording_for_each_host_and_blends_none_unasked() {
    let site = Site::new();
    write_nodes(&site, "logs", 1, |_| 1.0);
    site.run("hiplab import logs --out all.json")
        .assert_exit_code(2)
        .assert_output_contains("logs of 8 machines")
        .assert_output_contains("--machine NAME");
    site.run("hiplab import logs --out all.json --machine any")
        .assert_exit_code(0)
        .assert_output_contains("8 runs");
    site.run("hiplab import logs/*[12].out --out two.json")
        .assert_exit_code(0)
        .assert_output_contains("from 2 machines");
    site.run("hiplab import logs --hardware '4 x G' --out nodes/").assert_exit_code(0);
    assert_eq!(site.files("nodes/node?-*.json").len(), 8);
    site.run("hiplab fleet nodes --all").assert_exit_code(0).assert_output_contains("node8: 4 x G");
}
