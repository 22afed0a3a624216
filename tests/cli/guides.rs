//! The `sh` blocks of docs/guides/ are run. A line exits 0, unless it ends in `# exits N`.
//! Blocks that need a GPU or a scheduler are marked `bash`, and only their flags are checked.

use crate::ab::repository_with_a_regression;
use crate::fleet::{node, record_nodes};
use crate::fleet_logs::{all_pairs, write_pairs};
use crate::fleet_nights::write_night;
use crate::support::{Site, repository};

fn commands(guide: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository(guide)).unwrap().replace("\\\n", " ");
    let blocks = text
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.flat_map(str::lines).map(str::to_owned).collect()
}

/// Gives all that the guide's commands printed.
pub fn follow(guide: &str, site: &Site) -> String {
    let guide = format!("docs/guides/{guide}.md");
    for line in commands(&guide, "bash") {
        let Some((_, own)) = line.split_once("hiplab ") else { continue };
        let help =
            site.run(&format!("hiplab {} --help", own.split(' ').next().unwrap())).assert_exit_code(0).out;
        let unquoted = own.split('\'').step_by(2).flat_map(str::split_whitespace);
        unquoted.filter(|word| word.starts_with("--")).for_each(|flag| {
            assert!(
                help.contains(&format!("{flag} ")) || help.contains(&format!("{flag}\n")),
                "{guide}: {flag}"
            )
        });
    }
    let run = |line: &String| {
        site.run(line)
            .assert_exit_code(line.rsplit_once("# exits ").map_or(0, |(_, code)| code[..1].parse().unwrap()))
            .out
    };
    commands(&guide, "sh").iter().map(run).collect()
}

#[test]
fn gating_a_pull_request() {
    let site = repository_with_a_regression();
    site.run("git checkout -qb feature; git branch -f main v5").assert_exit_code(0);
    let said = follow("gate-a-pull-request", &site);
    assert!(said.contains("slower, in 1 finding") && said.contains("<!-- hiplab: main -->"), "{said}");
}

#[test]
fn bisecting() {
    let said = follow("bisect", &repository_with_a_regression());
    assert!(said.contains("is the first bad commit") && said.contains("    change6"), "{said}");
}

#[test]
fn qualifying_an_upgrade() {
    let site = Site::new();
    site.write("hosts.txt", "n[0-2]");
    for side in ["before", "after"] {
        record_nodes(&site, side, 3, |_| node());
    }
    assert!(follow("qualify-an-upgrade", &site).contains("Go; of 3 nodes, 3 fine."));
}

#[test]
fn finding_a_bad_link() {
    let site = Site::new();
    site.write("hosts.txt", "n[0-3]");
    record_nodes(&site, "today", 4, |n| node().slowed(&["src=2/dst=5"], if n == 2 { 2.0 } else { 1.0 }));
    assert!(follow("find-a-bad-link", &site).contains("n2: the link GPU 2 → GPU 5"));
}

#[test]
fn accepting_new_nodes() {
    let site = Site::new();
    site.write("hosts.txt", "n[0-3]");
    record_nodes(&site, "good", 2, |_| node());
    record_nodes(&site, "new", 3, |_| node().slowed(&["peer_copy"], 2.0));
    record_nodes(&site, "repaired", 1, |_| node());
    write_pairs(&site, "pairs", &all_pairs(4), |a, b| a == 2 || b == 2);
    let said = follow("accept-new-nodes", &site);
    for words in ["1 broken or missing, 3 slower", "n0\nn1\nn2\nn3\n", "met: at least", "node2: All-reduce"] {
        assert!(said.contains(words), "{words}: {said}");
    }
    assert_eq!(site.read("acceptance.csv").lines().count(), 1 + 3 * 308);
}

#[test]
fn watching_a_fleet_nightly() {
    let site = Site::new();
    site.write("hosts.txt", "node[1-6]");
    (1..20).for_each(|age| drop(write_night(&site, age, |_| if age < 10 { 1.1 } else { 1.0 })));
    let tonight = write_night(&site, 0, |n| if n == 4 { 1.5 } else { 1.1 });
    site.run(&format!("mv {tonight} tonight; mv logs archive")).assert_exit_code(0);
    let said = follow("watch-a-fleet-nightly", &site);
    assert!(said.contains("1 slower, 5 fine") && said.contains("on every node (6)"), "{said}");
    assert_eq!(site.read("drain.txt"), "node4\n");
    assert!(
        site.read("hiplab.prom")
            .contains("hiplab_machine_fine{machine=\"node4\",hardware=\"GPU X (imported)\"} 0")
    );
}

#[test]
fn working_on_rccl() {
    let said = follow("work-on-rccl", &Site::new());
    assert!(said.contains("all_reduce/transport=direct/") && said.contains("0 failed"), "{said}");
}
