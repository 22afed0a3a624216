//! The front end of every importer: from a file as it was captured to what each tool printed.
//!
//! It takes out JSON documents, cleans and numbers the other lines, takes off their prefixes, and
//! splits them into sections, one for each test. It knows a tool only by its [`Landmark`]s.

pub mod crash;
mod json;
mod line;
mod prefix;
mod sections;
mod surroundings;

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::{Regex, RegexBuilder};

pub use json::Document;
pub use line::{Line, figure, is_figure};
pub use sections::{Landmark, Landmarks, Section};
pub use surroundings::{Surroundings, date_in};

const MOST_LINES: usize = 4_000_000;

/// A pattern whose classes are those of ASCII, as the tools' output is.
pub fn pattern(text: &str) -> Regex {
    RegexBuilder::new(&ascii_classes(text)).build().expect("the pattern is valid")
}

/// Word boundaries in Unicode would rule out the fast matcher.
fn ascii_classes(pattern: &str) -> String {
    pattern.replace(r"\b", r"(?-u:\b)").replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]")
}

pub struct Log {
    pub documents: Vec<Document>,
    /// The lines before the first section.
    pub opening_lines: Vec<Line>,
    pub sections: Vec<Section>,
}

impl Log {
    pub fn new(text: &str, landmarks: &Landmarks) -> Result<Self> {
        let text = as_displayed(text);
        let lines: Vec<_> = text.lines().take(MOST_LINES + 1).collect();
        ensure!(lines.len() <= MOST_LINES, "it has more than the limit of {MOST_LINES} lines");
        let (documents, mut lines) = json::extract(&lines);
        let is_cut_in_a_figure = !text.ends_with('\n') && line::ends_within_a_figure(&lines);
        if is_cut_in_a_figure {
            lines.pop();
        }
        let (opening_lines, mut sections) = landmarks.split(lines);
        if let Some(last) = sections.last_mut() {
            last.lost_its_last_line = is_cut_in_a_figure;
        }
        Ok(Self { documents, opening_lines, sections })
    }
}

/// `text` without colour codes and byte-order marks, and with one kind of line end and of space.
fn as_displayed(text: &str) -> String {
    static UNSEEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\x1b(\[[0-9;?]*[ -/]*[@-~]|\([A-Z])|[\u{feff}\u{200b}\x00]"));
    static LINE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\r+\n|\r"));
    LINE_END.replace_all(&UNSEEN.replace_all(text, ""), "\n").replace('\u{a0}', " ")
}
