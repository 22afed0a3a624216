//! Markdown, JUnit, the bots' formats and the schemas, with friendly and with hostile text.

use serde_json::json;

use crate::support::{Figures, Site, each, needs_program, sweep};

pub const HOSTILE: &str = "<script>alert(1)</script>|`x`@someone\n::error::\u{1b}[31m\u{9b}\"&'[a](b)";

/// base.json and head.json, with hostile text in every place that takes any.
pub fn hostile_site() -> Site {
    let (site, figures) =
        (Site::new(), Figures([sweep(&format!("copy/name={HOSTILE}")).0, sweep(HOSTILE).0].concat()));
    figures.record(&site, "base.json", "");
    figures.slowed(&["=1MiB"], 1.5).record(&site, "head.json", "");
    for file in ["base.json", "head.json"] {
        site.edit(file, file, |json| {
            json["commit"] = format!("{file}{HOSTILE}").into();
            json["machine"]["name"] = HOSTILE.into();
            json["hardware"]["model"] = HOSTILE.into();
            json["environment"]["settings"][HOSTILE] = format!("{file}{HOSTILE}").into();
            json["environment"]["warnings"] = json!([{ "cause": HOSTILE, "remedy": HOSTILE }]);
            json["cases"][0]["outcome"] = json!({ "failed": { "kind": "corrupt", "message": HOSTILE } });
            json["cases"][1]["outcome"] = json!({ "skipped": HOSTILE });
        });
    }
    site.run("mkdir before after; cp base.json before; cp head.json after").assert_exit_code(0);
    site.edit("base.json", "before/other.json", |json| json["machine"]["id"] = "other".into());
    site
}

#[test]
fn foreign_text_stays_text_in_every_format() {
    let site = hostile_site();
    let formats = ["table --all", "json", "markdown", "junit", "csv", "prometheus", "bmf", "gab"];
    let single = formats.map(|format| format!("compare base.json head.json --format {format}"));
    let many = formats[..6].iter().map(|format| format!("compare before after --format {format}"));
    let others = [
        "report head.json",
        "fleet before",
        "baseline save main base.json --force",
        "baseline show",
        "baseline list",
        "history",
    ];
    for verb in single.into_iter().chain(many).chain(others.map(str::to_owned)) {
        let ran = site.run(&format!("CLICOLOR_FORCE=1 hiplab {verb}")).assert_output_contains("alert(1)");
        let text = ran.out.replace("\u{1b}[1m\u{1b}[31m", "") + &ran.err;
        assert!(
            !text.contains("\u{1b}[31m") && !text.contains(['\u{9b}']) && !text.contains("\n::error"),
            "{verb}:\n{text}"
        );
        if verb.ends_with("markdown") {
            assert!(
                ["<script", "@", "`x`", "[a]", ">|"].iter().all(|markup| !text.contains(markup)),
                "{text}"
            );
        }
        assert!(!verb.ends_with("junit") || !text.contains("<script") && !text.contains("\"&'"), "{text}");
        assert!(!site.read("reports/index.html").contains("<script>alert"), "{verb}");
    }

    let result = site.run("hiplab compare base.json head.json --format json").json();
    let finding = &result["findings"][0];
    let words = site
        .run(&format!(
            "BASE_COMMAND=a HEAD_COMMAND=b; hiplab() {{ printf %s \"$2\"; }}; {}",
            finding["rerun"].as_str().unwrap()
        ))
        .assert_exit_code(0)
        .out;
    assert!(glob::Pattern::new(&words).unwrap().matches(finding["cases"][0].as_str().unwrap()), "{words}");
}

#[test]
fn markdown_fits_a_comment_however_much_is_wrong() {
    let site = Site::new();
    let figures = Figures((0..5000).map(|n| (format!("s{n}/{}", "<é>".repeat(20)), 1000.0)).collect());
    figures.record(&site, "a.json", "");
    figures.slowed(&["s1"], 2.0).slowed(&["7/"], 1.3).without("s2").record(&site, "b.json", "");
    let markdown = site
        .run("hiplab compare a.json b.json --format markdown --no-html")
        .assert_exit_code(3)
        .assert_output_contains("more findings")
        .out;
    assert!(
        markdown.len() < 65_536
            && markdown.matches("<details>").count() == markdown.matches("</details>").count()
    );
}

#[test]
fn junit_counts_what_the_verdict_counts() {
    let site = hostile_site();
    site.run("hiplab compare base.json head.json --format junit")
        .assert_exit_code(3)
        .assert_output_contains(r#"tests="12" failures="1" errors="1" skipped="1""#);
}

#[test]
fn every_json_output_fits_its_schema() {
    if !needs_program("jsonschema") {
        return;
    }
    let site = hostile_site();
    let number = json!({ "type": "number" });
    let metric = json!({ "type": "object", "required": ["value"], "additionalProperties": false,
        "properties": { "value": number, "lower_value": number, "upper_value": number } });
    let map = |of| json!({ "type": "object", "minProperties": 1, "additionalProperties": of });
    site.write("bmf.schema", map(map(metric)).to_string());
    let entry = json!({ "type": "object", "required": ["name", "unit", "value"], "properties": { "value": number }, "additionalProperties": { "type": "string" } });
    site.write("gab.schema", json!({ "type": "array", "minItems": 1, "items": entry }).to_string());
    for (format, schema) in
        [("bmf", "bmf.schema"), ("gab", "gab.schema"), ("json", "$REPO/docs/schemas/comparison.schema.json")]
    {
        site.run(&format!(
            "hiplab compare base.json head.json --format {format} > out.json; jsonschema -i out.json {schema}"
        ))
        .assert_exit_code(0);
    }
    site.run("jsonschema -i head.json $(printf -- '-i %s ' $REPO/tests/data/recordings/*) $REPO/docs/schemas/recording.schema.json").assert_exit_code(0);
}

#[test]
fn no_line_is_a_command_to_a_ci_runner() {
    let site = Site::new();
    let ids =
        ["::error::x", "  ::add-mask::x", "--- x", "a ##[error]x", "##vso[task.complete]x", "##teamcity[x]"];
    let figures = Figures(ids.map(|id| (id.to_owned(), 1000.0)).into());
    figures.record(&site, "base.json", "--machine ::warning::x --commit ::notice::x");
    figures.slowed(&[], 1.5).record(&site, "head.json", "--machine ::warning::x");
    let formats = ["table", "table --all", "json", "markdown", "junit", "bmf", "gab"];
    let others =
        ["report head.json", "fleet head.json --all", "report '::error::x'", "report a '\n::error::x'"];
    let compares = formats.map(|format| format!("compare base.json head.json --format {format}"));
    for verb in compares.into_iter().chain(others.map(str::to_owned)) {
        let ran = site.run(&format!("hiplab {verb}")).assert_output_contains("::");
        for line in ran.out.lines().chain(ran.err.lines()) {
            let is_obeyed = ["::", "--- "].iter().any(|mark| line.trim_start().starts_with(mark))
                || ["##[", "##vso[", "##teamcity["].iter().any(|mark| line.contains(mark));
            assert!(!is_obeyed, "{verb}: {line}");
        }
    }
    let result = site.run("hiplab compare base.json head.json --format json").json();
    assert!(ids.iter().all(|id| each(&result["cases"], "id").contains(id)), "{result}");
}
