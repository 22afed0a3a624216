//! Markdown for a pull request, short enough for one comment however large the suite.

use std::collections::HashSet;

use super::diagnostics;
use super::figures::{self, FindingFigures};
use super::summary;
use super::{LONGEST_COMMAND, code_spans};
use crate::compare::{CaseVerdict, Comparison, Finding, ReproCommand, Verdict};
use crate::model::{count, plain};

/// The limit in bytes. GitHub accepts 65,536 characters, each at least one byte, and `comment` adds a few
/// lines.
const LONGEST: usize = 60_000;
/// Each piece of untrusted text is cut at this length, so that none can crowd out the rest.
const LONGEST_PIECE: usize = 400;

/// Escapes untrusted text, so that it makes no markup, mention or link.
pub(super) fn text(foreign: &str) -> String {
    let chars: Vec<_> = plain(foreign).chars().collect();
    let mut out = String::new();
    for (at, &c) in chars.iter().enumerate().take(LONGEST_PIECE) {
        let is_word =
            |at: Option<usize>| at.and_then(|at| chars.get(at)).is_some_and(|c| c.is_alphanumeric());
        let next = chars.get(at + 1);
        match c {
            '_' if is_word(at.checked_sub(1)) && is_word(Some(at + 1)) => out.push(c),
            // A word joiner is invisible, and keeps these from starting a reference.
            '@' | '#' | '!' | '~' | '$' | '&' => out += &format!("&#{};&#8288;", c as u32),
            ':' if next.is_some_and(|next| *next == '/' || next.is_alphabetic()) => out += ":&#8288;",
            '.' if chars[..at].ends_with(&['w'; 3]) => out += "&#8288;.",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' => out += &format!("&#{};", c as u32),
            _ => out.push(c),
        }
    }
    if chars.len() > LONGEST_PIECE { out + "…" } else { out }
}

/// One of hiplab's sentences, which may quote untrusted text. Text between backticks is set as code.
fn prose(sentence: &str) -> String {
    let span = |(span, is_code)| if is_code { format!("<code>{}</code>", text(span)) } else { text(span) };
    if sentence.len() > LONGEST_PIECE { text(sentence) } else { code_spans(sentence).map(span).collect() }
}

fn is_tame(foreign: &str) -> bool {
    foreign.chars().all(|c| c.is_ascii_alphanumeric() || " _=/.,:+*'-()→".contains(c))
}

pub(super) fn code(foreign: &str) -> String {
    if is_tame(foreign) && (1..=LONGEST_PIECE).contains(&foreign.len()) {
        format!("`{foreign}`")
    } else {
        format!("<code>{}</code>", text(foreign))
    }
}

/// A code block from which the command can be copied. A long command is left out, and never cut. Nothing in a
/// block is a mention or a link.
fn command(rerun: &ReproCommand) -> String {
    let command = plain(&rerun.to_string());
    if command.len() > LONGEST_COMMAND {
        return "One command is too long for a comment; `--format json` has it.\n\n".to_owned();
    }
    if is_tame(&command.replace(['"', '$', '{', '}', '?', '%'], "")) {
        return format!("```sh\n{command}\n```\n\n");
    }
    let escaped = |c: char| {
        if c.is_alphanumeric() || " -/=".contains(c) { c.into() } else { format!("&#{};", c as u32) }
    };
    format!("<pre><code>{}</code></pre>\n\n", command.chars().map(escaped).collect::<String>())
}

/// Adds whole lines while they fit in `room`, and counts the rest.
pub(super) fn add(page: &mut String, lines: impl ExactSizeIterator<Item = String>, room: usize, noun: &str) {
    let (limit, all) = ((page.len() + room).min(LONGEST - 1000), lines.len());
    for (shown, line) in lines.enumerate() {
        if page.len() + line.len() > limit {
            *page += &format!(
                "\n… and {}; `--format json` has them all.\n",
                count(all - shown, &format!("more {noun}"))
            );
            break;
        }
        *page += &line;
    }
    page.push('\n');
}

pub(super) fn title(verdict: Verdict, sentence: &str) -> String {
    let mark = match verdict {
        Verdict::Pass => "✅",
        Verdict::Regressed | Verdict::Broken => "❌",
        Verdict::Suspected | Verdict::NotComparable => "⚠️",
    };
    format!("### {mark} hiplab: {sentence}\n\n")
}

/// The line that says that the figures are not a GPU's.
pub(super) fn disclaimer(words: &str) -> String {
    format!("> **{words}**\n\n")
}

/// An item of a list: one of hiplab's words, and then untrusted text.
pub(super) fn item(word: &str, foreign: &str) -> String {
    format!("- **{word}** {}\n", prose(foreign))
}

fn finding_row(comparison: &Comparison, finding: &Finding) -> String {
    let why =
        finding.explanation.as_ref().map_or(String::new(), |why| format!("<br>{}", text(&why.to_string())));
    let id = code(comparison.cases[finding.typical].info.id.as_str());
    let which = if finding.members.len() > 1 { "typical case: " } else { "" };
    let (values, change) = FindingFigures::of(comparison, finding).map_or_else(Default::default, |figures| {
        let place = figures.place.map_or(String::new(), |place| format!("<br><sub>{place}</sub>"));
        let spread = figures.spread.map_or(String::new(), |spread| format!("<br><sub>{spread}</sub>"));
        (figures.values + &place, figures.change + &spread)
    });
    let (word, title) = (finding.label(), text(&finding.title));
    format!("| **{word}** | {title}{why}<br><sub>{which}{id}</sub> | {values} | {change} |\n")
}

pub fn comparison(comparison: &Comparison) -> String {
    let next_step = summary::find_next_step(comparison);
    let mut page = match next_step.as_ref().filter(|_| comparison.verdict() == Verdict::Suspected) {
        Some(step) => {
            let command =
                step.command.as_ref().map(ToString::to_string).filter(|it| it.len() <= LONGEST_PIECE);
            let command = command.map_or("the command below".to_owned(), |command| code(&command));
            let lead = text(&summary::format_lead(comparison).0);
            title(Verdict::Suspected, &format!("{lead}. {} {command}", step.text))
        }
        None => title(comparison.verdict(), &summary::format_headline(comparison)),
    };
    page.extend(summary::format_assurance(comparison).map(|assurance| format!("{assurance}\n\n")));
    if let Some(step) = next_step {
        page += &format!("{}\n\n{}", step.text, step.command.as_ref().map(command).unwrap_or_default());
    }
    page.extend(summary::find_command_note(comparison).map(|note| format!("Note: {}.\n\n", text(&note))));
    page +=
        &format!("{} · {}\n\n", code(&figures::sides(comparison)), text(&figures::circumstances(comparison)));
    page.extend(comparison.head.metadata.hardware.disclaimer().map(disclaimer));

    if !comparison.differences.is_empty() {
        let changes =
            comparison.differences.iter().map(|it| format!("- Changed: {}\n", code(&it.to_string())));
        add(&mut page, changes, 4000, "change");
    }
    if !comparison.findings.is_empty() {
        page += "| verdict | finding | before → after | change |\n|---|---|---|---|\n";
        let rows = comparison.findings.iter().map(|finding| finding_row(comparison, finding));
        add(&mut page, rows, 16_000, "finding");
    }
    let suspected = comparison.list_suspected().into_iter().map(|(case, _)| {
        let title = text(&comparison.titles().case(&case.info));
        format!(
            "- **suspected** {title}: {}<br><sub>{}</sub>\n",
            text(&figures::remarks(case)),
            code(case.info.id.as_str())
        )
    });
    if suspected.len() > 0 {
        add(&mut page, suspected, 8000, "suspected case");
    }
    let drift = comparison.drift.iter().map(|drift| format!("- Machine: {}\n", text(&drift.to_string())));
    let remarks =
        drift.chain(comparison.notes.iter().map(|note| format!("- Note: {}\n", prose(&note.to_string()))));
    let remarks = remarks.chain(
        diagnostics::format_warnings(comparison)
            .into_iter()
            .map(|warning| format!("- Warning: {}\n", prose(&warning))),
    );
    add(&mut page, remarks.collect::<Vec<_>>().into_iter(), 8000, "remark");

    let failing = comparison.findings.iter().filter(|finding| finding.verdict.fails_gate());
    let reruns = failing.map(|finding| &finding.repro_command);
    let notes = figures::rerun_notes(reruns.clone());
    let notes: String = notes.iter().map(|note| format!("Note: {}.\n\n", text(note))).collect();
    // A case can be in a finding for each of its metrics.
    let mut seen = HashSet::new();
    folded(
        &mut page,
        "Commands that measure these again",
        &notes,
        reruns.map(command).filter(|command| seen.insert(command.clone())).collect(),
        8000,
        "command",
    );

    let cases =
        figures::worst_first(comparison).into_iter().filter(|case| case.time.verdict != CaseVerdict::Skipped);
    let rows = cases.map(|case| {
        let [base, head] =
            [case.base_time(), case.head_time()].map(|time| figures::measured(&case.info, time));
        let remark = figures::remarks(case);
        let change = [figures::change(case), text(&remark)]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("; ");
        format!(
            "| {} | {}<br><sub>{}</sub> | {base} | {head} | {change} |\n",
            case.overall_label(),
            text(&comparison.titles().case(&case.info)),
            code(case.info.id.as_str())
        )
    });
    let skips =
        figures::skips(comparison).iter().map(|reason| format!("- Skipped {}\n", text(reason))).collect();
    folded(&mut page, "Skipped cases", "", skips, 3000, "reason");
    folded(
        &mut page,
        "All cases, worst first",
        "| verdict | case | base | head | change |\n|---|---|---|---|---|\n",
        rows.collect(),
        LONGEST,
        "case",
    );
    page
}

fn folded(page: &mut String, title: &str, header: &str, lines: Vec<String>, room: usize, noun: &str) {
    if !lines.is_empty() {
        *page += &format!("<details><summary>{title}</summary>\n\n{header}");
        add(page, lines.into_iter(), room, noun);
        *page += "</details>\n\n";
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_has_no_markup_left() {
        assert_eq!(code("peer_copy/size=1GiB"), "`peer_copy/size=1GiB`");
        assert_eq!(code("<b>|`x`\n@me"), "<code>&lt;b&gt;&#124;&#96;x&#96;&#92;n&#64;&#8288;me</code>");
        assert_eq!(text("_a_b_ http://x"), "&#95;a_b&#95; http:&#8288;//x");
    }
}
