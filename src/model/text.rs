//! Small operations on text that messages and ids share.

use std::fmt::Write;

use sha2::{Digest, Sha256};

/// `count(1, "case")` is "1 case", and `count(2, "case")` is "2 cases".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `text` as it would start a sentence.
pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

/// "a, b and c"
pub fn listed<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    match items.into_iter().collect::<Vec<_>>()[..] {
        [ref others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        ref few => few.concat(),
    }
}

/// The first `digits` hex digits (64 at most) of the SHA-256 of `data`.
pub fn digest(data: impl AsRef<[u8]>, digits: usize) -> String {
    hex::encode(Sha256::digest(data))[..digits].to_owned()
}

/// A "did you mean" sentence with a leading space, or nothing if no candidate is close.
pub fn near_miss<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(typed, candidate), candidate))
        .filter(|(distance, _)| (1..=(typed.len() / 3).max(1)).contains(distance))
        .min()
        .map_or_else(String::new, |(_, best)| format!(" Did you mean `{best}`?"))
}

/// A key that sorts node2 before node10.
pub fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let pieces = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    pieces
        .map(|piece| (if piece[0].is_ascii_digit() { piece.len() } else { usize::MAX }, piece.to_vec()))
        .collect()
}

/// `text` on one line, with anything that a terminal would act on spelled out.
pub fn plain(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            let _ = write!(out, "{}", c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// `text` with nothing left that a CI runner would obey if it read it in a job's log.
///
/// GitHub acts on `::error::` at a line's start, whatever its indent, and Buildkite on `--- ` and the like.
/// GitHub's `##[`, Azure's `##vso[`, TeamCity's `##teamcity[` and Travis's marks count anywhere. Those get a
/// character spelled out as JSON does it, so that JSON keeps its meaning.
pub fn inert(text: &str) -> String {
    const AT_THE_START: [&str; 5] = ["::", "--- ", "+++ ", "~~~ ", "^^^ "];
    const ANYWHERE: [(&str, &str); 5] = [
        ("##[", r"#\u0023["),
        ("##vso[", r"#\u0023vso["),
        ("##teamcity[", r"#\u0023teamcity["),
        ("travis_fold:", r"travis\u005ffold:"),
        ("travis_time:", r"travis\u005ftime:"),
    ];
    let mut out = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let mut words = line.trim_start();
        while let Some((_, rest)) = words.strip_prefix("\x1b[").and_then(|colour| colour.split_once('m')) {
            words = rest.trim_start();
        }
        let escape = if AT_THE_START.iter().any(|mark| words.starts_with(mark)) { "\\" } else { "" };
        out.extend([&line[..line.len() - words.len()], escape, words]);
    }
    ANYWHERE
        .iter()
        .fold(out, |out, (mark, spelled)| if out.contains(mark) { out.replace(mark, spelled) } else { out })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(plain("a\x1b[31m\nµ"), "a\\u{1b}[31m\\nµ");
    }

    #[test]
    fn no_ci_runner_finds_a_command() {
        assert_eq!(
            inert("::error::x\n  \x1b[1m::a::\n--- b\nstd::c"),
            "\\::error::x\n  \x1b[1m\\::a::\n\\--- b\nstd::c"
        );
        let marks = "a ###[error] ##vso[task.complete] ##teamcity[buildStatus] travis_fold:start";
        let json = inert(&format!("{marks:?}"));
        assert!(["##[", "##v", "##t", "travis_"].iter().all(|mark| !json.contains(mark)), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), marks);
    }

    #[test]
    fn only_close_names_are_suggested() {
        assert_eq!(near_miss("mian", ["nightly", "main"]), " Did you mean `main`?");
        assert_eq!(near_miss("release", ["main"]), "");
    }
}
