//! What each release offered to programs is still there: case ids, flags and JSON fields.
//!
//! tests/data/releases has a directory for each release. To add one, run these tests on the
//! released commit with `HIPLAB_RELEASE` set to its name.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{Site, repository, sweep};

/// Every line that a release wrote to `file` must be among `today`'s.
#[track_caller]
fn expect_nothing_lost(file: &str, today: &BTreeSet<String>) {
    let releases = repository("tests/data/releases");
    if let Some(release) = std::env::var_os("HIPLAB_RELEASE") {
        let text: String = today.iter().map(|line| format!("{line}\n")).collect();
        fs::create_dir_all(releases.join(&release)).unwrap();
        fs::write(releases.join(&release).join(file), text).unwrap();
    }
    for release in fs::read_dir(releases).unwrap() {
        let path = release.unwrap().path().join(file);
        let released = fs::read_to_string(&path).unwrap();
        let lost: Vec<_> = released.lines().filter(|line| !today.contains(*line)).collect();
        assert!(released.lines().count() > 50, "{} is too short to be whole", path.display());
        assert!(lost.is_empty(), "{} has lines that are gone: {lost:#?}", path.display());
    }
}

#[test]
fn case_ids_stay_in_their_profiles() {
    let site = Site::new();
    for (file, command) in [
        ("quick-on-the-host.txt", "hiplab list --backend host"),
        ("quick-on-1-gpu.txt", "STANDIN_DEVICES=1 hiplab list --lib-dir $STANDIN"),
        // There the plan leaves out the library's ranks that share a GPU, unless they are asked for.
        ("quick-on-8-gpus.txt", "hiplab list --lib-dir $STANDIN '*' '*=ccl/*mode=[scr][ao]*'"),
        ("standard-on-1-gpu.txt", "STANDIN_DEVICES=1 hiplab list --lib-dir $STANDIN --profile standard"),
    ] {
        expect_nothing_lost(
            file,
            &site.run(command).assert_exit_code(0).out.lines().map(str::to_owned).collect(),
        );
    }
}

/// Adds the flags of `command` and of all its subcommands, as its help lists them.
fn add_flags(site: &Site, command: &str, flags: &mut BTreeSet<String>) {
    let help = site.run(&format!("{command} --help")).assert_exit_code(0).out;
    for line in help.lines().map(str::trim_start).filter(|line| line.starts_with('-')) {
        let name = line.split_whitespace().find(|word| word.starts_with("--"));
        let values = line.split_once("[possible values: ").map_or("", |(_, list)| list.trim_end_matches(']'));
        for value in values.split(", ") {
            flags.extend(name.map(|name| format!("{command} {name} {value}").trim_end().to_owned()));
        }
        flags.extend(name.map(|name| format!("{command} {name}")));
    }
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for verb in listed.map_while(|line| line.split_whitespace().next()).filter(|verb| *verb != "help") {
        add_flags(site, &format!("{command} {verb}"), flags);
    }
}

#[test]
fn commands_keep_their_flags() {
    let mut flags = BTreeSet::new();
    add_flags(&Site::new(), "hiplab", &mut flags);
    expect_nothing_lost("flags.txt", &flags);
}

/// Adds the path and the type of every value, but for what depends on the machine.
fn add_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    let kind = match value {
        _ if path.ends_with(".foreign_load") || path.contains(".warnings[]") => return,
        Value::Null => return fields.extend([path.to_owned()]),
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| add_fields(&format!("{path}[]"), item, fields));
            "array"
        }
        Value::Object(_) if path.ends_with(".system") => "object",
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| add_fields(&format!("{path}.{name}"), member, fields));
            "object"
        }
    };
    fields.extend([path.to_owned(), format!("{path}: {kind}")]);
}

#[test]
fn json_keeps_its_fields() {
    let site = Site::new();
    for day in 0..12 {
        let figures = sweep("copy").slowed(&["=1MiB"], if day >= 6 { 1.2 } else { 1.0 });
        let flags = format!("--time 2026-01-{:02}T00:00:00Z --commit c{day}", day + 1);
        figures.record(&site, &format!("{day}.json"), &flags);
        site.run(&format!("hiplab baseline save main {day}.json")).assert_exit_code(0);
    }
    for (node, factor) in [1.0, 1.0, 3.0].into_iter().enumerate() {
        let figures = sweep("copy").slowed(&[], factor);
        figures.record(&site, &format!("nodes/{node}.json"), &format!("--machine node{node}"));
    }
    site.edit("11.json", "head.json", |json| json["environment"]["system"]["driver"] = "7.0".into());
    let measure = "GPU_MAX_HW_QUEUES=8 STANDIN_NO_LINK=0-1 STANDIN_FAULT=short@8192 \
                   hiplab run '*timing=ready*' '*algo=kernel*' \
                   '*pattern=pair/engine=api/src=0/dst=[12]*' $SIM --sizes 4KiB,8KiB --runs 1 --out r.json";

    let mut fields = BTreeSet::new();
    for (name, command) in [
        ("compare", "hiplab compare 0.json head.json --format json"),
        ("bmf", "hiplab compare 0.json head.json --format bmf"),
        ("gab", "hiplab compare 0.json head.json --format gab"),
        ("history", "hiplab history --format json"),
        ("fleet", "hiplab fleet nodes --format json"),
        ("recording", &format!("{measure} > /dev/null; cat r.json")),
    ] {
        add_fields(name, &site.run(command).json(), &mut fields);
    }
    expect_nothing_lost("json-fields.txt", &fields);
}
