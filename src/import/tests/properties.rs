//! What must hold for any log, however it was captured. tests/cli/imports.rs cuts them at every line.

use proptest::prelude::*;

use super::{SAMPLES, Sample, described, import};
use crate::model::{CaseResult, Recording};

/// As CI systems, schedulers, launchers and editors write them. Each `9` is a number that changes.
const PREFIXES: [&str; 12] = [
    "9: ",
    "  9: ",
    "[9,9]<stdout>:",
    "> ",
    "> > ",
    "    ",
    "[9:9:9] ",
    "[pod/bench-worker-9/main] ",
    "2026-03-09T14:20:09.9Z ",
    "bench (gpu)\tRun the tests\t2026-03-09T14:20:09.9Z ",
    "node9: ",
    "    bench_test.go:9: ",
];

/// One of those, or any words and numbers that end in punctuation, as a prefix does to be told apart.
fn prefixes() -> impl Strategy<Value = String> {
    let invented = r"[\[<(]?([A-Za-z]{1,8}|9)([ :/_.,=@-]([A-Za-z]{1,8}|9)){0,4}[\]>):|$-] ?";
    prop_oneof![proptest::sample::select(&PREFIXES[..]).prop_map(str::to_owned), invented]
}

fn prefixed(text: &str, prefix: &str, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut character = |c: char| if c == '9' { random.u32(..200).to_string() } else { c.to_string() };
    text.lines()
        .map(|line| format!("{}{line}\n", prefix.chars().map(&mut character).collect::<String>()))
        .collect()
}

#[track_caller]
fn assert_same_import(sample: &Sample, captured: &str) {
    let [clean, found] = [&sample.text, captured]
        .map(|text| import(text).map_or_else(|error| format!("{error:#}"), |all| described(&all)));
    assert!(clean == found, "{} as\n{captured}\ngives\n{found}\nand not\n{clean}", sample.name);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, max_shrink_iters: 0, ..crate::seeded_cases() })]

    #[test]
    fn a_prefix_on_every_line_changes_nothing(prefix in prefixes(), seed: u64) {
        for sample in SAMPLES.iter() {
            assert_same_import(sample, &prefixed(&sample.text, &prefix, seed));
        }
    }
}

#[test]
fn line_ends_spaces_and_colours_change_nothing() {
    let spaces = regex::Regex::new("[ \t]+").unwrap();
    for sample in SAMPLES.iter() {
        let text = &sample.text;
        let captures = [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', "  \n"),
            text.trim_end().to_owned(),
            spaces.replace_all(text, " ").into_owned(),
            text.replace(' ', "\u{a0}"),
            format!("\u{feff}{text}"),
            text.lines().map(|line| format!("\x1b[32m{line}\x1b[0m\n")).collect(),
        ];
        captures.iter().for_each(|captured| assert_same_import(sample, captured));
    }
}

/// The runs of each case, by its id without the axes that keep a file's tests apart.
fn results(recordings: &[&Recording]) -> Vec<String> {
    let apart = regex::Regex::new(r"/(repeat|graph|algorithm|protocol)=\w+| \(line \d+\)").unwrap();
    let runs = |result: &CaseResult| -> Vec<_> {
        let texts = result.runs.iter().map(|run| format!("{} {:?}", result.case.id, run.outcome));
        texts.map(|text| apart.replace_all(&text, "").into_owned()).collect()
    };
    let mut all: Vec<_> = recordings.iter().flat_map(|recording| &recording.cases).flat_map(runs).collect();
    all.sort();
    all
}

#[test]
fn any_two_logs_joined_give_the_cases_of_both() {
    let alone: Vec<_> = SAMPLES.iter().map(|sample| (sample, import(&sample.text).unwrap())).collect();
    let mut wrong = Vec::new();
    for (first, of_first) in &alone {
        for (second, of_second) in &alone {
            let joined = import(&format!("{}{}", first.text, second.text));
            if !joined.is_ok_and(|joined| results(&[&joined]) == results(&[of_first, of_second])) {
                wrong.push(format!("{} then {}", first.name, second.name));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
