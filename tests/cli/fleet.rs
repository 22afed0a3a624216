//! `fleet`: nodes and links against their peers.

use serde_json::Value;

use crate::support::{Figures, Site, days_ago, each, eight_gpus, sweep};

/// Eight GPUs, each with its host link.
pub fn node() -> Figures {
    let links = (0..8).flat_map(|gpu| sweep(&format!("stream_memcpy/dir=h2d/device={gpu}")).0.split_off(5));
    Figures(eight_gpus().0.into_iter().chain(links).collect())
}

pub fn record_nodes(site: &Site, directory: &str, nodes: usize, figures: impl Fn(usize) -> Figures) {
    (0..nodes).for_each(|n| {
        figures(n).record(
            site,
            &format!("{directory}/n{n}.json"),
            &format!("--machine n{n} --hardware '8 x G'"),
        )
    });
}

pub fn summaries(result: &Value) -> Vec<&str> {
    each(&result["findings"], "summary")
}

#[test]
fn each_kind_of_sick_node_is_one_finding_and_a_slowish_host_is_none() {
    let site = Site::new();
    record_nodes(&site, "day", 8, |n| {
        node()
            .slowed(&["d2h"], if n == 0 { 1.6 } else { 1.0 })
            .slowed(&["h2d"], if n == 0 { 1.28 } else { 1.0 })
    });
    site.run("hiplab fleet day")
        .assert_exit_code(0)
        .assert_output_contains("No finding; of 8 nodes, 8 fine.");
    let sick = [
        (node().slowed(&["src=5/dst=2"], 2.0), "8 x G", "n3: the link GPU 5 → GPU 2,"),
        (
            node().slowed(&["src=5/dst=2"], 2.0).slowed(&["src=2/dst=5"], 2.0),
            "8 x G",
            "n3: the link GPU 2 ↔ GPU 5,",
        ),
        (node().slowed(&["dst=6"], 2.0), "8 x G", "n3: 7 links into GPU 6,"),
        (node().slowed(&["device=4"], 2.0), "8 x G", "n3: the host link of GPU 4,"),
        (node().slowed(&[], 2.0), "8 x G", "n3: the whole node"),
        (node().without("=7/"), "7 x G", "n3: lost 1 GPU"),
        (
            node().without("src=1/dst=2"),
            "8 x G",
            "n3: Peer copies from GPU 1 to GPU 2, 16 MiB, and 2 more cases",
        ),
    ];
    for (figures, hardware, start) in sick {
        figures.record(&site, "day/n3.json", &format!("--machine n3 --hardware '{hardware}'"));
        let result = site.run("hiplab fleet day --format json").assert_exit_code(1).json();
        assert!(
            matches!(summaries(&result)[..], [only] if only.starts_with(start)),
            "{:?}",
            summaries(&result)
        );
    }
}

#[test]
fn a_finding_says_what_is_different_and_an_absent_host_is_one() {
    let site = Site::new();
    record_nodes(&site, "day", 3, |n| node().slowed(&["device=4"], if n == 1 { 2.0 } else { 1.0 }));
    for (n, width) in ["x16", "x8", "x16"].into_iter().enumerate() {
        let file = format!("day/n{n}.json");
        site.edit(&file, &file, |json| json["environment"]["system"]["GPU 4 host link"] = width.into());
    }
    site.write("hosts", "n[0-2].example.org slots=8\nn3\n");
    let ran = site
        .run("hiplab fleet day --expect hosts --html f.html")
        .assert_exit_code(1)
        .assert_output_contains("2 findings; of 4 nodes");
    ran.assert_output_contains("GPU 4 host link is x8 here, and x16 on most nodes")
        .assert_output_contains("n3: it was expected, and sent no recording");
    assert!(site.read("f.html").contains("n1: the host link of GPU 4"));
    site.run("hiplab fleet day/n1.json").assert_exit_code(1).assert_output_contains("the host link of GPU 4");
    sweep("copy").record(&site, "alone.json", "");
    site.run("hiplab fleet alone.json").assert_exit_code(4);
}

#[test]
fn one_bad_gpu_of_four_shows_on_a_lone_node() {
    let site = Site::new();
    let four = ["=4/", "=5/", "=6/", "=7/"].iter().fold(node(), |figures, gpu| figures.without(gpu));
    four.slowed(&["src=3"], 2.0).slowed(&["dst=3"], 2.0).record(&site, "n.json", "");
    site.run("hiplab fleet n.json")
        .assert_exit_code(1)
        .assert_output_contains("3 links of GPU 3")
        .assert_output_contains("1 finding");
}

#[test]
fn measuring_a_node_again_replaces_only_what_was_measured() {
    let site = Site::new();
    let run = |node: usize, trouble: &str, pairs: &str, side: &str| {
        let cases = format!("'*pair/engine=api/{pairs}/*clock=device*' $SIM --sizes 4KiB --runs 3");
        site.run(&format!("STANDIN_NODE={node} {trouble} SLURM_PROCID=1 SLURM_NTASKS=2 hiplab run {cases} --machine n{node} --out {side}/")).assert_exit_code(0);
    };
    run(1, "STANDIN_DEVICES=0", "src=0", "before");
    run(1, "STANDIN_DEVICES=3", "src=0/dst=7", "before");
    site.run("hiplab fleet before")
        .assert_exit_code(1)
        .assert_output_contains("no case in the quick profile matches");
    run(1, "STANDIN_DEVICES=7", "src=0", "before");
    for (node, side) in [(0, "before"), (1, "before"), (0, "after")] {
        run(node, "", "src=0", side);
    }
    run(1, "STANDIN_SLOW=0-2:3", "src=0", "after");
    site.run("hiplab fleet before").assert_exit_code(0).assert_output_contains("of 2 nodes");
    for (pair, code) in [("src=0/dst=5", 1), ("src=0/dst=2", 0)] {
        run(1, "", pair, "after");
        site.run("hiplab compare before after").assert_exit_code(code);
        site.run("hiplab fleet after").assert_exit_code(code);
    }
}

#[test]
fn a_directory_never_blends_machines_or_days_into_runs() {
    let site = Site::new();
    record_nodes(&site, "before", 2, |n| sweep("copy").slowed(&[], 2.0 - n as f64));
    for (file, factor) in [("a", 1.0), ("b", 1.0), ("c", 1.2)] {
        sweep("copy").slowed(&[], factor).record(
            &site,
            &format!("days/{file}.json"),
            "--machine n1 --hardware '8 x G'",
        );
    }
    site.run("hiplab compare before days/a.json").assert_exit_code(0);
    site.run("hiplab compare before/n1.json days").assert_exit_code(1);
    for verb in ["compare days/a.json", "report"] {
        site.run(&format!("hiplab {verb} before"))
            .assert_exit_code(2)
            .assert_output_contains("not runs of one recording");
    }
}

/// The one finding of `command`.
#[track_caller]
pub fn only_finding(site: &Site, command: &str) -> String {
    let result = site.run(&format!("hiplab {command} --format json")).assert_exit_code(1).json();
    let [only] = summaries(&result)[..] else { panic!("{:#?}", summaries(&result)) };
    only.to_owned()
}

fn collective(gb_per_s: f64) -> Figures {
    Figures(vec![("all_reduce/ranks=8/size=1GiB".into(), (1 << 30) as f64 / gb_per_s)])
}

#[test]
fn a_tight_fleet_shows_a_smaller_departure_than_a_loose_one_and_says_how_small() {
    let site = Site::new();
    record_nodes(&site, "tight", 24, |n| collective(if n == 5 { 265.0 } else { 318.0 + 0.1 * n as f64 }));
    let finding = only_finding(&site, "fleet tight");
    assert!(
        finding.starts_with("n5: All-reduce with 8 ranks, 1 GiB, 265 GB/s where 319 GB/s is usual"),
        "{finding}"
    );
    site.run("hiplab fleet tight --threshold 30%")
        .assert_exit_code(0)
        .assert_output_contains("could have shown 30% more time in long device");

    record_nodes(&site, "loose", 24, |n| collective(if n == 5 { 265.0 } else { 280.0 + 3.5 * n as f64 }));
    let seen =
        site.run("hiplab fleet loose --format json").assert_exit_code(0).json()["detectable"][0]["typical"]
            .take();
    assert!((0.4..0.7).contains(&seen.as_f64().unwrap()), "{seen}");
}

#[test]
fn a_threshold_shows_a_smaller_fault_and_blames_no_healthy_host() {
    let site = Site::new();
    record_nodes(&site, "day", 8, |n| match n {
        0 => node().slowed(&["d2h"], 1.6),
        3 => node().slowed(&["src=5/dst=2"], 1.07),
        _ => node(),
    });
    site.run("hiplab fleet day").assert_exit_code(0).assert_output_contains("could have shown 10% more time");
    assert!(only_finding(&site, "fleet day --threshold 5%").starts_with("n3: the link GPU 5 → GPU 2,"));
}

#[test]
fn a_link_at_three_quarters_of_its_siblings_rate_shows_on_a_lone_node() {
    let site = Site::new();
    node().slowed(&["src=1/dst=4"], 44.0 / 33.8).record(&site, "n.json", "");
    assert!(only_finding(&site, "fleet n.json").starts_with("n: the link GPU 1 → GPU 4,"));
}

#[test]
fn a_finding_gives_its_worst_link_and_is_ranked_by_it() {
    let site = Site::new();
    record_nodes(&site, "day", 6, |n| match n {
        1 => node().slowed(&["src=0/dst=1"], 2.0),
        4 => node().slowed(&["dst=6"], 1.5).slowed(&["src=3/dst=6"], 6.0),
        _ => node(),
    });
    let result = site.run("hiplab fleet day --format json").assert_exit_code(1).json();
    let [worst, _] = summaries(&result)[..] else { panic!("{:?}", summaries(&result)) };
    assert!(
        worst.starts_with("n4: 7 links into GPU 6, 5.")
            && worst.contains("worst in peer_copy/pattern=pair/src=3/dst=6"),
        "{worst}"
    );
}

#[test]
fn a_node_that_could_hardly_be_judged_has_no_peer_or_is_stale_is_not_fine() {
    let site = Site::new();
    record_nodes(&site, "day", 6, |_| node());
    let stale = format!("--hardware '8 x G' --time {}", days_ago(20));
    for (figures, flags, words) in [
        (node(), "--hardware '8 x g'", "it has no peer"),
        (node(), &stale, "20 days before the other nodes"),
        (Figures(node().0.split_off(300)), "--hardware '8 x G'", "it has only 8 of the 308 cases"),
    ] {
        figures.record(&site, "day/n2.json", &format!("--machine n2 {flags}"));
        site.run("hiplab fleet day")
            .assert_exit_code(4)
            .assert_output_contains("unjudged")
            .assert_output_contains(words)
            .assert_output_contains("1 not judged, 5 fine");
    }
    site.write("erratic", node().lines(6, 1) + &node().slowed(&["src=2/dst=3"], 2.0).lines(3, 2));
    site.run("hiplab import erratic --machine n2 --hardware '8 x G' --out day/n2.json").assert_exit_code(0);
    site.run("hiplab fleet day")
        .assert_exit_code(4)
        .assert_output_contains("src=2/dst=3")
        .assert_output_contains("its runs vary too much to tell");
}

#[test]
fn a_whole_fleet_can_be_stale() {
    let site = Site::new();
    for (age, flags, code, words) in [
        (30, "", 0, "these figures are 30 days old"),
        (30, "--max-age 36h", 4, "over --max-age"),
        (730, "", 4, "730 days ago"),
        (730, "--max-age 800d", 0, "2 fine"),
    ] {
        for n in 0..2 {
            collective(318.0).record(
                &site,
                &format!("day/{n}.json"),
                &format!("--machine n{n} --time {}", days_ago(age)),
            );
        }
        site.run(&format!("hiplab fleet day {flags}")).assert_exit_code(code).assert_output_contains(words);
    }
}

#[test]
fn a_slow_majority_is_not_fine_beside_several_faster_nodes() {
    let site = Site::new();
    record_nodes(&site, "day", 8, |n| collective(if n < 5 { 159.0 } else { 318.0 }));
    site.run("hiplab fleet day")
        .assert_exit_code(4)
        .assert_output_contains("several others take 50% less time")
        .assert_output_contains("5 not judged, 3 fine");
    site.run("hiplab fleet day --write-limits l.toml")
        .assert_exit_code(4)
        .assert_output_contains("from 3 nodes");
    site.run("hiplab fleet day --limits l.toml")
        .assert_exit_code(1)
        .assert_output_contains("5 slower, 3 fine");
}
