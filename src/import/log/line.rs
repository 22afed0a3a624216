//! A numbered line of a log, and the figures in it.

use anyhow::{Result, anyhow};

const ABSENT: [&str; 5] = ["N/A", "NA", "-", "–", "—"];

/// Words with one space between them. A table's rules count as spaces.
#[derive(Clone, Debug)]
pub struct Line {
    /// The line's number, counted from 1.
    pub number: usize,
    pub text: String,
}

impl Line {
    pub fn new(number: usize, text: &str) -> Self {
        let is_space = |c: char| c.is_whitespace() || c == '|' || c == '│';
        let words: Vec<_> = text.split(is_space).filter(|word| !word.is_empty()).collect();
        Self { number, text: words.join(" ") }
    }

    pub fn words(&self) -> Vec<&str> {
        self.text.split_whitespace().collect()
    }

    /// The text that follows `label`.
    pub fn after(&self, label: &str) -> Option<&str> {
        self.text.split_once(label).map(|(_, rest)| rest.trim())
    }

    /// The word that follows `label`.
    pub fn word_after(&self, label: &str) -> Option<&str> {
        self.after(label)?.split_whitespace().next()
    }

    /// Whether the line could be a row of measurements, of whatever tool.
    pub fn holds_figures(&self) -> bool {
        let words: Vec<_> = self.text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        let figures: Vec<_> = words.iter().filter(|word| word.parse::<f64>().is_ok()).collect();
        figures.len() >= 2 && 2 * figures.len() > words.len() && figures.iter().any(|word| word.contains('.'))
    }

    /// The start of the line's text, for a message.
    pub fn quoted(&self) -> String {
        self.text.chars().take(200).collect()
    }
}

/// Parses a table's cell, which is `None` for N/A.
pub fn figure(text: &str) -> Result<Option<f64>> {
    match text.trim() {
        text if ABSENT.contains(&text) => Ok(None),
        text => text
            .parse()
            .map(Some)
            .map_err(|_| anyhow!("`{}` is not a number", text.chars().take(40).collect::<String>())),
    }
}

pub fn is_figure(text: &str) -> bool {
    ABSENT.contains(&text) || text.parse::<f64>().is_ok()
}

/// Whether the last figure has fewer decimals than the one above it. In a file without a final line
/// end, `45` under `44621.85` is what is left of `45674.21`.
pub(super) fn ends_within_a_figure(lines: &[Line]) -> bool {
    let [.., above, last] = lines else { return false };
    let (above, last) = (above.words(), last.words());
    let decimals = |words: &[&str]| {
        let figure = words.get(last.len().checked_sub(1)?).filter(|word| word.parse::<f64>().is_ok())?;
        Some(figure.split_once('.').map_or(0, |(_, fraction)| fraction.len()))
    };
    above.iter().zip(&last).all(|(above, last)| is_figure(above) == is_figure(last))
        && decimals(&last).zip(decimals(&above)).is_some_and(|(last, above)| last < above)
}
