//! CSV, Prometheus' text format and the list of hosts.

use std::collections::HashMap;

use crate::fleet::{node, record_nodes};
use crate::formats::hostile_site;
use crate::support::{Figures, Site, nccl_log, needs_program, sweep};

type Row = HashMap<String, String>;

fn rows(site: &Site, command: &str, code: i32) -> Vec<Row> {
    let text = site.run(&format!("hiplab {command} --format csv --no-html")).assert_exit_code(code).out;
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn is_near(text: &str, wanted: f64) -> bool {
    (text.parse::<f64>().unwrap() / wanted - 1.0).abs() < 0.01
}

/// Two nights of three nodes, of which n1 has a link at half speed on the second.
fn site() -> Site {
    let site = Site::new();
    record_nodes(&site, "before", 3, |_| node());
    record_nodes(&site, "after", 3, |n| node().slowed(&["src=5/dst=2"], if n == 1 { 2.0 } else { 1.0 }));
    site.run("hiplab baseline save nightly before && hiplab baseline save nightly after").assert_exit_code(0);
    site
}

/// Each with its exit code, and how many figures of the 308 cases it has.
const RESULTS: [(&str, i32, usize); 4] = [
    ("report after/n1.json", 0, 1),
    ("compare before/n1.json after/n1.json", 1, 1),
    ("compare before after", 1, 3),
    ("fleet after", 1, 3),
];
const LINK: &str = "peer_copy/pattern=pair/src=5/dst=2/size=64MiB";

#[test]
fn every_result_has_every_node_and_case_in_each_format() {
    let site = site();
    for (command, code, machines) in RESULTS.into_iter().chain([("history nightly", 0, 3)]) {
        let all = rows(&site, command, code);
        assert_eq!(
            all.len(),
            308 * machines * if command.starts_with("history") { 2 } else { 1 },
            "{command}"
        );
        let link = all.iter().rfind(|row| row["machine"] == "n1" && row["case"] == LINK).unwrap();
        assert!(
            is_near(&link["gb_per_s"], 25.0) && is_near(&link["time_ns"], 2.684e6),
            "{command}: {link:?}"
        );
        assert!(
            code == 0 || link["verdict"] == "slower" && is_near(&link["change"], 1.0),
            "{command}: {link:?}"
        );

        let metrics =
            site.run(&format!("hiplab {command} --format prometheus --no-html")).assert_exit_code(code).out;
        assert_eq!(metrics.matches("\nhiplab_case_duration_seconds{").count(), 308 * machines, "{command}");
        let series = format!(
            "hiplab_case_bytes_per_second{{machine=\"n1\",hardware=\"8 x G (imported)\",case=\"{LINK}\"}} "
        );
        assert!(
            is_near(metrics.lines().find_map(|line| line.strip_prefix(&series)).unwrap(), 25e9),
            "{command}"
        );
    }
    assert!(site.files("reports/index.html").is_empty());
    for node in site.run("hiplab fleet after --format json").json()["nodes"].as_array().unwrap() {
        assert_eq!(
            node["cases"].as_array().unwrap().iter().filter(|case| case["head_ns"].is_number()).count(),
            308
        );
    }
    assert_eq!(
        site.run("hiplab report after/n1.json --format json").json()["cases"].as_array().unwrap().len(),
        308
    );
}

#[test]
fn a_collective_has_its_busbw_and_an_absent_node_its_row() {
    let site = Site::new();
    site.write("oak.log", nccl_log(&["oak"], 1.0, 1));
    site.write("hosts", "oak\nelm\n");
    let all = rows(&site, "fleet oak.log --expect hosts", 1);
    assert_eq!([&all[0]["machine"], &all[0]["machine_verdict"], &all[0]["case"]], ["elm", "missing", ""]);
    assert!(is_near(&all[1]["gb_per_s"], 200.0) && is_near(&all[1]["busbw_gb_per_s"], 300.0));
    let ran = site.run("hiplab fleet oak.log --expect hosts --format prometheus");
    ran.assert_output_contains("hiplab_machine_failing{machine=\"elm\",hardware=\"\"} 1\n")
        .assert_output_contains("hiplab_machine_fine{machine=\"oak\",hardware=\"GPU X (imported)\"} 0\n");
}

#[test]
fn text_from_files_is_no_formula_and_no_command() {
    let site = Site::new();
    let names = ["=1+1", "+a", " -b", "@SUM(A1)", "1e5", "a;=b", "$(reboot)", "\t=c"];
    for (n, name) in names.iter().enumerate() {
        let figures = Figures(names.iter().map(|id| (id.to_string(), 1e3)).collect());
        figures.record(
            &site,
            &format!("day/{n}.json"),
            &format!("--machine='{name}' --hardware='{name}' --commit='=x'"),
        );
    }
    let text = site.run("hiplab fleet day --format csv").out;
    for row in csv::Reader::from_reader(text.as_bytes()).records() {
        assert!(
            row.unwrap()
                .iter()
                .all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@', '\t']) && cell != "1e5")
        );
    }
    assert!(text.contains("\"'=1+1\"") && text.contains("\"a;=b\""), "{text}");

    site.write("limits.toml", "[[limit]]\ncases = '*'\nmax = '1 ns'");
    let ran = site.run("hiplab fleet day --limits limits.toml --format hosts").assert_exit_code(1);
    assert_eq!(ran.assert_output_contains("`$(reboot)` has a finding").out, "1e5\n");
}

#[test]
fn promtool_accepts_every_result_whatever_its_text() {
    if !needs_program("promtool") {
        return;
    }
    let (friendly, hostile) = (site(), hostile_site());
    sweep("a\\b/##[group]/travis_fold:x/\u{e9}\"}").record(&hostile, "marks.json", "--machine '##[error]'");
    hostile.run("hiplab baseline save main base.json --force").assert_exit_code(0);
    friendly.write("limits.toml", "[[limit]]\ncases = 'peer_copy'\nmin = '40 GB/s'");
    for age in 0..12 {
        crate::fleet_nights::write_night(&friendly, age, |_| if age < 6 { 1.2 } else { 1.0 });
    }
    let commands = RESULTS
        .map(|(command, ..)| command)
        .into_iter()
        .chain(["history logs", "fleet after --limits limits.toml"]);
    let hostile_commands = [
        "report marks.json",
        "compare base.json head.json",
        "compare before after",
        "fleet before",
        "history",
    ];
    for (site, command) in commands.map(|it| (&friendly, it)).chain(hostile_commands.map(|it| (&hostile, it)))
    {
        let metrics = site.run(&format!("hiplab {command} --format prometheus > metrics; cat metrics")).out;
        assert!(metrics.contains("hiplab_case_duration_seconds{") && !metrics.contains("##["), "{command}");
        assert_eq!(metrics.contains("hiplab_case_last_step_ratio{"), command == "history logs");
        site.run("promtool check metrics < metrics").assert_exit_code(0);
    }
}
