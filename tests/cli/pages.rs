//! What each section of a page holds, and that a page says what it leaves out.

use regex::Regex;

use crate::support::{Figures, Site, eight_gpus, nccl_log};

/// Links that have no device in common, so that their matrix is nearly empty.
fn links(count: usize) -> Figures {
    Figures((0..count).map(|n| (format!("copy/src={}/dst={}/size=1MiB", 2 * n, 2 * n + 1), 2e4)).collect())
}

/// With the page of a comparison of `count` links, of which every other is slower.
pub fn site_with_links(count: usize) -> Site {
    let (site, mut figures) = (Site::new(), links(count));
    site.write("base.jsonl", figures.lines(3, 1));
    figures.0.iter_mut().step_by(2).for_each(|(_, time)| *time *= 2.0);
    site.write("head.jsonl", figures.lines(3, 2));
    site.run("hiplab compare base.jsonl head.jsonl --interleaved").assert_exit_code(1);
    site
}

/// The text of the page's section with this anchor, with a space for each tag.
#[track_caller]
pub fn section(page: &str, anchor: &str) -> String {
    let (_, rest) = page.split_once(&format!("<section id=\"{anchor}\">")).expect("the section is there");
    let text = Regex::new("<[^>]*>").unwrap().replace_all(rest.split_once("</section>").unwrap().0, " ");
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace("&#39;", "'")
}

#[track_caller]
pub fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "`{expected}` is not in: {:.3000}", text);
}

#[test]
fn a_page_too_full_says_what_it_leaves_out_and_how_to_get_it() {
    let page = site_with_links(21_000).read("reports/index.html");
    assert_says(&section(&page, "findings"), "leaves out 10400 of the findings; --format json has them all");
    assert_says(&section(&page, "links"), "leaves out 20800 of the pairs; the list of all cases has");
    let cases = section(&page, "all");
    assert_says(&cases, "leaves out 1000 of the cases; --format json has them all");
    assert_says(&cases, "Only 600 of the 20000 series have a chart and their runs");
    let rows = |verdict: &str| page.matches(&format!(" data-verdict=\"{verdict}\" data-bytes")).count();
    assert_eq!([rows("slower"), rows("unchanged") + rows("inconclusive")], [10_500, 9500]);
}

#[test]
fn a_page_with_room_leaves_nothing_out() {
    let page = site_with_links(100).read("reports/index.html");
    assert!(!page.contains(">left out<"));
    assert_eq!(page.matches("<tr id=\"c").count(), 100);
}

#[test]
fn nodes_with_one_fault_share_a_finding_and_each_has_an_entry() {
    let site = Site::new();
    links(2).record(&site, "node.json", "--machine present");
    site.write("hosts", (0..400).map(|node| format!("absent{node}\n")).collect::<String>());
    site.run("hiplab fleet node.json --expect hosts --html fleet.html").assert_exit_code(1);
    let page = site.read("fleet.html");
    assert_says(&section(&page, "findings"), "400 nodes: it was expected, and sent no recording");
    assert_says(&section(&page, "findings"), "leaves out 350 of the nodes; the list of nodes has them all");
    assert_eq!(page.matches("<details id=\"n").count(), 401);
}

#[test]
fn a_large_fleets_nodes_keep_their_worst_figures() {
    let site = Site::new();
    for node in 0..150 {
        let figures = eight_gpus().slowed(&["src=1/dst=6"], if node == 7 { 2.0 } else { 1.0 });
        site.write(&format!("nodes/node{node}.jsonl"), figures.lines(3, node));
    }
    site.run("hiplab fleet nodes --html fleet.html").assert_exit_code(1);
    let nodes = section(&site.read("fleet.html"), "all");
    assert_eq!(nodes.matches("leaves out 60 of the node's figures; --format csv has them all").count(), 150);
    assert_eq!(
        Regex::new(r"src=1/dst=6/size=\S+ [^%]* \+\d{2,3}% slower").unwrap().find_iter(&nodes).count(),
        3
    );
}

#[test]
fn a_finding_says_which_case_its_figures_are_from_and_lists_the_rest() {
    let site = Site::new();
    eight_gpus().record(&site, "a.json", "");
    eight_gpus().slowed(&["h2d/threads=1/", "MiB"], 1.5).record(&site, "b.json", "");
    site.run("hiplab compare a.json b.json").assert_exit_code(1);
    let findings = section(&site.read("reports/index.html"), "findings");
    assert_says(&findings, "Uploads, one thread, 1 MiB to 64 MiB (4 sizes) typical case, at ");
    assert_says(&findings, "Typical case: stream_memcpy/dir=h2d/threads=1/size=");
    for size in [1, 4, 16, 64] {
        assert_says(
            &findings,
            &format!("one thread, {size} MiB stream_memcpy/dir=h2d/threads=1/size={size}MiB"),
        );
    }
}

#[test]
fn a_data_sheet_has_peaks_beside_ceilings_and_pinned_beside_pageable() {
    let site = Site::new();
    let times = [("pinned", "4KiB", 2e3), ("pinned", "64MiB", 1.25e6), ("pageable", "64MiB", 5e6)];
    let figures = times
        .map(|(memory, size, time)| (format!("stream_memcpy/dir=h2d/memory={memory}/size={size}"), time));
    Figures(figures.into()).record(&site, "r.json", "--hardware 'AMD Instinct MI300X'");
    site.run("hiplab report r.json").assert_exit_code(0);
    let page = site.read("reports/index.html");
    let pinned = r"Uploads from pinned memory 53\.\d GB/s 64 MiB 63 GB/s \(PCIe\) 85% 2\.0\d µs 4 KiB";
    assert!(Regex::new(pinned).unwrap().is_match(&section(&page, "peaks")), "{}", section(&page, "peaks"));
    let methods = Regex::new(r"Pageable memory 13\.\d .* Pinned memory .* ★ 53\.\d").unwrap();
    assert!(methods.is_match(&section(&page, "methods")), "{}", section(&page, "methods"));
}

#[test]
fn a_collectives_rates_say_what_they_are_and_no_sentence_has_backticks() {
    let site = Site::new();
    site.write("a.log", nccl_log(&["n1"], 1.0, 1));
    site.write("b.log", nccl_log(&["n2"], 1.0, 2));
    site.write("hiplab.toml", "ignore = ['nothing/*']");
    site.run("hiplab compare a.log b.log").assert_output_contains("`nothing/*` under");
    let page = site.read("reports/index.html");
    assert_says(&section(&page, "all"), "Base busbw GB/s Head busbw GB/s Head algbw GB/s");
    assert_says(&section(&page, "environment"), "imported from rccl-tests or nccl-tests");
    let (_, body) = page.split_once("<body>").unwrap();
    let (text, _) = body.split_once("<script").unwrap();
    assert!(
        text.contains("<code>nothing/*</code> under") && !text.contains('`'),
        "{}",
        section(&page, "notes")
    );
}

/// The peaks of the data sheet of `arguments`.
fn peaks(site: &Site, arguments: &str) -> String {
    site.run(&format!("hiplab report {arguments}")).assert_exit_code(0);
    section(&site.read("reports/index.html"), "peaks")
}

#[test]
fn a_tools_peaks_keep_its_ways_apart_and_invent_no_latency() {
    let site = Site::new();
    let matrix = peaks(&site, "\"$REPO/tests/data/imports/transferbench-p2p.log\"");
    for way in ["between GPUs", "host to GPU", "GPU to host"] {
        assert_says(&matrix, &format!("Copies, {way}"));
    }
    let rates = peaks(&site, "\"$REPO/tests/data/imports/nvbandwidth.json\"");
    assert!(rates.contains("Peak rate") && !rates.contains(" ms"), "{rates}");

    let slower =
        "sed -E 's/ [0-9]+\\.[0-9]+ *$/ 1.00/' \"$REPO/tests/data/imports/nvbandwidth.log\" > slower.log";
    site.run(&format!(
        "{slower}; hiplab compare \"$REPO/tests/data/imports/nvbandwidth.log\" slower.log --all"
    ))
    .assert_output_contains("1.00 GB/s")
    .assert_output_excludes(" ms");

    site.write("both.log", nccl_log(&["n1"], 1.0, 1) + &nccl_log(&["n1", "n2"], 1.0, 2));
    assert_says(&peaks(&site, "both.log"), "All-reduce with 8 ranks");
}

#[test]
fn a_page_names_its_logs_and_a_mixed_fleet_has_a_chart_for_each_hardware() {
    let site = Site::new();
    site.write("before.log", nccl_log(&["n1"], 1.0, 1));
    site.write("after.log", nccl_log(&["n1"], 2.0, 2));
    site.run("hiplab compare before.log after.log")
        .assert_exit_code(1)
        .assert_output_contains("before.log → after.log");
    assert_says(&site.read("reports/index.html"), "<dt>Base</dt><dd>before.log</dd>");

    for node in 0..6 {
        let (hardware, factor) = if node < 3 { ("New", 1.0) } else { ("Old", 2.0) };
        let flags = format!("--machine n{node} --hardware {hardware}");
        links(1).slowed(&[], factor).record(&site, &format!("nodes/{node}.json"), &flags);
    }
    site.run("hiplab fleet nodes --html fleet.html").assert_exit_code(0);
    let charts = Regex::new(r"on New .* median, 52\.\d GB/s .* on Old .* median, 26\.\d GB/s").unwrap();
    let picture = section(&site.read("fleet.html"), "picture");
    assert!(charts.is_match(&picture), "{picture}");
}

#[test]
fn rarer_hardware_gets_a_chart_or_is_said_to_have_none() {
    let site = Site::new();
    for (node, hardware) in "A A A B C D E".split(' ').enumerate() {
        let flags = format!("--machine n{node} --hardware {hardware}");
        eight_gpus().record(&site, &format!("nodes/{node}.json"), &flags);
    }
    site.run("hiplab fleet nodes --html fleet.html");
    let picture = section(&site.read("fleet.html"), "picture");
    for words in [", on A", ", on B", ", on C", ", on D", "No chart has the hardware of n6."] {
        assert_says(&picture, words);
    }
}

#[test]
fn the_jobs_of_a_bad_node_are_charted_and_put_down_to_it() {
    let site = Site::new();
    for (first, second) in (1..=5).flat_map(|first| (first + 1..=6).map(move |second| (first, second))) {
        let (hosts, factor) =
            ([first, second].map(|node| format!("n{node}")), if second == 6 { 2.0 } else { 1.0 });
        let log = nccl_log(&[&hosts[0], &hosts[1]], factor, first * 10 + second);
        site.write(&format!("pairs/{first}-{second}.log"), log);
    }
    site.run("hiplab fleet pairs --html fleet.html").assert_exit_code(1);
    let page = site.read("fleet.html");
    assert_says(&section(&page, "picture"), "jobs, by name");
    assert_says(&section(&page, "all"), "1 slower 5 with a bad node 15 fine");
    assert!(!page.contains("No chart has") && !page.contains("unjudged"));
}
