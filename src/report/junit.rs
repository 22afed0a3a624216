//! JUnit XML: a test for each case. Slower is a failure, and failed, missing or suspected is an error.

use std::collections::BTreeMap;

use super::figures;
use super::summary;
use crate::compare::{CaseComparison, CaseVerdict, Comparison, Verdict};
use crate::model::plain;

fn escaped(text: &str) -> String {
    let text = plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    // The console would otherwise escape a CI runner's commands, in a way that XML does not undo.
    text.replace("##", "#&#35;").replace("travis_", "travis&#95;")
}

/// One test: its name, the element that says how it ended, and a message.
pub(super) struct Test(pub String, pub Option<&'static str>, pub String);

fn test(case: &CaseComparison) -> Test {
    let element = match case.overall_verdict() {
        CaseVerdict::Failed | CaseVerdict::Missing => Some("error"),
        CaseVerdict::Slower => Some("failure"),
        _ if case.find_suspected().is_some() => Some("error"),
        CaseVerdict::Accepted | CaseVerdict::Faster | CaseVerdict::Unchanged => None,
        CaseVerdict::Inconclusive | CaseVerdict::NotComparable | CaseVerdict::New | CaseVerdict::Skipped => {
            Some("skipped")
        }
    };
    let parts = [
        case.overall_label().to_owned(),
        figures::before_and_after(case),
        figures::change(case),
        figures::remarks(case),
    ];
    Test(
        case.info.id.to_string(),
        element,
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; "),
    )
}

fn counts<'a>(tests: impl Iterator<Item = &'a Test> + Clone) -> String {
    let with = |element| tests.clone().filter(|test| test.1 == Some(element)).count();
    format!(
        r#"tests="{}" failures="{}" errors="{}" skipped="{}""#,
        tests.clone().count(),
        with("failure"),
        with("error"),
        with("skipped")
    )
}

pub fn comparison(comparison: &Comparison) -> String {
    let mut suites = BTreeMap::<_, Vec<_>>::new();
    comparison.cases.iter().for_each(|case| suites.entry(case.info.id.suite()).or_default().push(test(case)));
    if matches!(comparison.verdict(), Verdict::Suspected | Verdict::NotComparable) {
        // Skipped tests alone would show as a pass.
        let why = [summary::format_summary(comparison)]
            .into_iter()
            .chain(comparison.notes.iter().map(ToString::to_string))
            .collect::<Vec<_>>()
            .join(" ");
        let name = if comparison.verdict() == Verdict::Suspected {
            "no regression is suspected"
        } else {
            "some case is judged"
        };
        suites.entry("hiplab").or_default().push(Test(name.into(), Some("error"), why));
    }
    for drift in comparison.drift.iter().filter(|drift| drift.fails_gate()) {
        let test = Test("the machine is as it was".into(), Some("failure"), drift.to_string());
        suites.entry("hiplab").or_default().push(test);
    }
    document(&format!("hiplab on {}", comparison.head.metadata.hardware), &suites)
}

pub(super) fn document(name: &str, suites: &BTreeMap<&str, Vec<Test>>) -> String {
    let name = escaped(name);
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{name}\" {}>\n",
        counts(suites.values().flatten())
    );
    for (suite, tests) in suites {
        let suite = escaped(suite);
        xml += &format!("  <testsuite name=\"{suite}\" {}>\n", counts(tests.iter()));
        for Test(name, element, message) in tests {
            let body = match element {
                Some(element) => format!("<{element} message=\"{}\"/>", escaped(message)),
                None => format!("<system-out>{}</system-out>", escaped(message)),
            };
            xml += &format!(
                "    <testcase classname=\"{suite}\" name=\"{}\">{body}</testcase>\n",
                escaped(name)
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
