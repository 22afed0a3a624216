//! The JSON documents among a log's lines, which may have a prefix too.

use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use regex::Regex;
use serde_json::Value;

use super::prefix::{self, Prefix};
use super::{Line, pattern};
use crate::model::Bytes;
use crate::store::json_problem;

/// A tree of values takes some thirty times the memory of its text.
const LARGEST_TREE: Bytes = Bytes::mib(64);
/// This many keys are enough to tell the formats apart.
const MOST_KEYS: usize = 4096;

#[derive(Debug, Default)]
pub struct Document {
    pub first_line: usize,
    /// The document's text. If it is cut short, this goes up to its last whole object or array, and is closed
    /// there.
    pub text: String,
    /// The first keys of the outermost object, or of the objects in the outermost array.
    pub keys: Vec<String>,
    pub is_cut: bool,
}

impl Document {
    pub fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|known| known == key)
    }

    pub fn value(&self) -> Result<Value> {
        /// C++ and Python write numbers that JSON has no spelling for.
        static NOT_A_NUMBER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"("\s*:\s*)-?(?:NaN|nan|Infinity|inf)\b"#));
        ensure!(
            self.text.len() as u64 <= LARGEST_TREE.0,
            "line {}: the JSON is larger than the limit of {LARGEST_TREE}",
            self.first_line
        );
        serde_json::from_str(&NOT_A_NUMBER.replace_all(&self.text, "${1}null"))
            .map_err(|error| self.problem(&error))
    }

    /// `error` with the number of its line in the file.
    pub fn problem(&self, error: &serde_json::Error) -> anyhow::Error {
        let problem = json_problem(error);
        let cause = problem.rsplit_once(" at line ").map_or(&*problem, |(cause, _)| cause);
        anyhow!("line {}: {cause}", self.first_line + error.line().saturating_sub(1))
    }
}

/// Follows brackets and strings to the end of a document.
#[derive(Default)]
struct Scanner {
    document: Document,
    /// The closing brackets that are due.
    open: Vec<u8>,
    /// The length of the text, and of `open`, when a bracket last closed.
    last_whole: (usize, usize),
    /// Where the last string starts and ends in its line.
    last_string: (usize, usize),
}

impl Scanner {
    /// Takes the document's part of `line`. If it ends there, the rest is returned.
    fn feed<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        let (offset, mut string, mut is_escaped) = (self.document.text.len(), None, false);
        for (at, byte) in line.bytes().enumerate() {
            match (string, byte) {
                (Some(_), _) if is_escaped => is_escaped = false,
                (Some(_), b'\\') => is_escaped = true,
                (Some(start), b'"') => (self.last_string, string) = ((start, at), None),
                (Some(_), _) => {}
                (None, b'"') => string = Some(at + 1),
                (None, b':') if matches!(self.open[..], [b'}'] | [b']', b'}']) => {
                    let (start, end) = std::mem::take(&mut self.last_string);
                    let key = line.get(start..end).filter(|_| self.document.keys.len() < MOST_KEYS);
                    self.document.keys.extend(key.map(str::to_owned));
                }
                (None, b'{') => self.open.push(b'}'),
                (None, b'[') => self.open.push(b']'),
                (None, b'}' | b']') => {
                    self.open.pop();
                    self.last_whole = (offset + at + 1, self.open.len());
                    if self.open.is_empty() {
                        self.document.text.push_str(&line[..=at]);
                        return Some(&line[at + 1..]);
                    }
                }
                (None, _) => {}
            }
        }
        self.document.text.extend([line, "\n"]);
        None
    }

    fn cut_short(mut self) -> Document {
        let (length, depth) = self.last_whole;
        self.document.text.truncate(length);
        self.document.text.extend(self.open[..depth].iter().rev().map(|&bracket| char::from(bracket)));
        Document { is_cut: true, ..self.document }
    }
}

/// Where a document starts in `line`, and the prefix that its lines have.
fn opening<'a>(line: &str, mut later: impl Iterator<Item = &'a str>) -> Option<(usize, Prefix)> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(\[\s*)?\{\s*("|$)|\[\s*$"#));
    let found = OPENING.find(line).filter(|found| found.start() <= prefix::LONGEST)?;
    let mut prefix = Prefix::default();
    prefix.learn(&line[..found.start()]);
    let wanted = if found.as_str().contains('{') { '"' } else { '{' };
    let goes_on = found.as_str().ends_with('"')
        || later.find_map(|next| prefix.strip(next).trim_start().chars().next()) == Some(wanted);
    goes_on.then_some((found.start(), prefix))
}

fn could_be_json(line: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        // A prefix in brackets, such as a time stamp, must not pass for an array.
        let array = r#"\[[\[\]\s\d.,eE+-]*($|["{}]|true|false|null|NaN)"#;
        pattern(&format!(r#"^\s*($|["{{}}\],:]|{array}|(-?[\d.eE+-]+|true|false|null|NaN)\s*($|[,\]}}]))"#))
    });
    START.is_match(line)
}

/// The documents, and the lines that are not part of one.
pub(super) fn extract(lines: &[&str]) -> (Vec<Document>, Vec<Line>) {
    let (mut documents, mut others) = (Vec::new(), Vec::new());
    // Documents may follow one another on a line, so `rest` is what is left of line `at`.
    let (mut at, mut rest) = (0, None);
    while at < lines.len() {
        let line = rest.take().unwrap_or(lines[at]);
        let found = opening(line, lines[at + 1..].iter().copied());
        // What stands before a document may be a command, or a shell's message that the command died.
        let text = found.as_ref().map_or(line, |&(start, _)| &line[..start]);
        others.extend(Some(Line::new(at + 1, text)).filter(|line| !line.text.is_empty()));
        let Some((start, prefix)) = found else {
            at += 1;
            continue;
        };
        let mut scanner = Scanner::default();
        scanner.document.first_line = at + 1;
        rest = scanner.feed(&line[start..]);
        while rest.is_none() {
            at += 1;
            match lines.get(at).map(|next| prefix.strip(next)).filter(|next| could_be_json(next)) {
                Some(next) => rest = scanner.feed(next),
                None => break,
            }
        }
        documents.push(if rest.is_some() { scanner.document } else { scanner.cut_short() });
    }
    (documents, others)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn documents(text: &str) -> Vec<(usize, String, bool)> {
        let (documents, _) = extract(&text.lines().collect::<Vec<_>>());
        documents
            .iter()
            .map(|each| (each.first_line, each.value().unwrap().to_string(), each.is_cut))
            .collect()
    }

    #[test]
    fn documents_are_found_among_text_behind_prefixes_and_side_by_side() {
        let text = "noise {\n[0] {\n[0] \"a\": \"}\\\"\", \"b\": NaN\n[0] }{\"c\":1}\nnoise }}";
        assert_eq!(
            documents(text),
            [(2, r#"{"a":"}\"","b":null}"#.into(), false), (4, r#"{"c":1}"#.into(), false)]
        );
    }

    #[test]
    fn a_cut_document_keeps_its_whole_parts() {
        let text = "{\"rows\": [{\"a\": 1},\n{\"a\": 2}, {\"a\": 3\nKilled";
        assert_eq!(documents(text), [(1, r#"{"rows":[{"a":1},{"a":2}]}"#.into(), true)]);
    }
}
