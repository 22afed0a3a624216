//! Each kind of page in Chromium. The scenarios of tests/browser use it by mouse and by keyboard, at 1280 and
//! 390 px, and then look for anything that is cut off and for any violation that axe-core knows.

use crate::formats::hostile_site;
use crate::history::sixteen_commits;
use crate::pages::site_with_links;
use crate::support::{Figures, Site, eight_gpus, imitating, needs, needs_program, repository};

/// None if the browser tests were not asked for, or their tools are missing.
fn with_a_browser(site: impl FnOnce() -> Site) -> Option<Site> {
    let packages = repository("tests/browser/node_modules/playwright-core");
    // They take as long as all other tests together.
    let has_tools = needs("HIPLAB_TEST_EVERYTHING=1", std::env::var_os("HIPLAB_TEST_EVERYTHING").is_some())
        && needs_program("chromium")
        && needs_program("node")
        && needs("`npm install --no-package-lock --prefix tests/browser`", packages.is_dir());
    has_tools.then(site)
}

#[track_caller]
fn read_as(site: &Site, scenario: &str) {
    site.run(&format!("node \"$REPO/tests/browser/scenarios.mjs\" {scenario} reports/index.html"))
        .assert_exit_code(0);
}

#[test]
fn a_finding_leads_to_its_evidence_and_a_search_to_its_cases() {
    let Some(site) = with_a_browser(Site::new) else { return };
    eight_gpus().record(&site, "a.json", "");
    eight_gpus().slowed(&["dst=3"], 2.0).record(&site, "b.json", "");
    site.run("hiplab compare a.json b.json").assert_exit_code(1);
    read_as(&site, "comparison");
}

#[test]
fn a_data_sheet_names_the_odd_gpu_and_shades_its_links() {
    let Some(site) = with_a_browser(Site::new) else { return };
    eight_gpus().slowed(&["dst=3"], 2.0).record(&site, "b.json", "");
    site.run("hiplab report b.json").assert_exit_code(0);
    read_as(&site, "dataSheet");
}

#[test]
fn a_fleets_picture_leads_to_each_node() {
    let Some(site) = with_a_browser(Site::new) else { return };
    for node in 1..=12 {
        let mut figures = eight_gpus().slowed(&["src=5/dst=2"], if node == 10 { 2.0 } else { 1.0 });
        figures.0.retain(|(id, _)| id.starts_with("peer_copy") && id.ends_with("64MiB"));
        figures.record(&site, &format!("nodes/{node}.json"), &format!("--machine node{node}"));
    }
    site.write("limits.toml", "[[limit]]\ncases = '*'\nmin = '40 GB/s'");
    site.run("hiplab fleet nodes --limits limits.toml --html reports/index.html").assert_exit_code(1);
    read_as(&site, "fleet");
}

#[test]
fn each_point_of_a_history_can_be_read() {
    let Some(site) = with_a_browser(sixteen_commits) else { return };
    site.run("hiplab history --html reports/index.html").assert_exit_code(0);
    read_as(&site, "history");
}

#[test]
fn a_sweep_shows_its_winners() {
    let Some(site) = with_a_browser(Site::new) else { return };
    let link = "'peer_copy/pattern=pair/engine=api/src=0/dst=2/*clock=device*' $SIM --sizes 4KiB..32KiB";
    site.run(&format!("hiplab ab {link} --runs 4 --sweep STANDIN_SLOW=0-2:0.7,0-2:2")).assert_exit_code(0);
    read_as(&site, "sweep");
}

#[test]
fn a_search_lists_all_its_results_when_it_is_asked_to() {
    let Some(site) = with_a_browser(|| site_with_links(1500)) else { return };
    read_as(&site, "many");
}

#[test]
fn the_pages_of_a_real_gpu_have_no_flaw() {
    let Some(site) = with_a_browser(Site::new) else { return };
    site.run("hiplab compare example \"$REPO/reports/example/max-ctas-8.json\" --store \"$REPO/baselines\"")
        .assert_exit_code(1);
    read_as(&site, "any");
    site.run("hiplab report example --store \"$REPO/baselines\"").assert_exit_code(0);
    read_as(&site, "any");
}

#[test]
fn the_links_of_many_partitions_have_no_flaw() {
    let Some(site) = with_a_browser(Site::new) else { return };
    let pairs = "'peer_copy/pattern=pair/engine=api/*clock=device*' $SIM --sizes 4KiB --runs 1";
    site.run(&format!("{} hiplab run {pairs} && hiplab report", imitating("mi300x-cpx"))).assert_exit_code(0);
    assert!(site.read("reports/index.html").contains("pairs were measured, which are listed slowest first"));
    read_as(&site, "any");
}

#[test]
fn every_case_of_the_suites_is_found_by_its_id_and_by_its_title() {
    let Some(site) = with_a_browser(Site::new) else { return };
    let ids =
        site.run(&format!("{} hiplab list --lib-dir $STANDIN --profile standard", imitating("mi300x"))).out;
    let ids = ids.lines().filter_map(|line| line.split_whitespace().next());
    site.write("all.jsonl", Figures(ids.map(|id| (id.to_owned(), 1e3)).collect()).lines(1, 0));
    site.run("hiplab report all.jsonl --format json --no-html > all.json").assert_exit_code(0);
    assert!(site.json("all.json")["cases"].as_array().unwrap().len() > 3000);
    site.run("node \"$REPO/tests/browser/queries.mjs\" all.json").assert_exit_code(0);
}

#[test]
fn hostile_text_runs_nothing_on_any_page() {
    let Some(site) = with_a_browser(hostile_site) else { return };
    for (verb, code) in
        [("compare base.json head.json", 3), ("compare before after", 3), ("history before", 0)]
    {
        site.run(&format!("hiplab {verb} --html reports/index.html")).assert_exit_code(code);
        read_as(&site, "any");
    }
}
