//! Splitting a log into one section for each test, by the lines that only its tool prints.

use anyhow::{Result, anyhow};
use regex::{Regex, RegexSet};

use super::prefix::{self, Prefix};
use super::surroundings::{Surroundings, SurroundingsCollector};
use super::{Line, ascii_classes, pattern};

/// A pattern for text that only one tool prints, from the start of what it prints on that line.
#[derive(Clone, Copy)]
pub enum Landmark {
    /// Printed once, before the results. A tool lists these in the order that it prints them, so
    /// that one out of turn starts another test.
    Opening(&'static str),
    /// Printed anywhere among the results, perhaps many times.
    Body(&'static str),
    /// Printed after the results.
    Closing(&'static str),
    /// Like `Closing`, but other tools print it too, so it starts no section.
    SharedClosing(&'static str),
}

impl Landmark {
    fn pattern(self) -> &'static str {
        let (Self::Opening(text) | Self::Body(text) | Self::Closing(text) | Self::SharedClosing(text)) = self;
        text
    }
}

/// What one run of one tool printed, and whatever follows it until the next one starts.
pub struct Section {
    /// The position of its tool among those that [`Landmarks::new`] was given.
    pub tool: usize,
    /// The lines, without prefixes and leading `#`. None of them is empty.
    pub lines: Vec<Line>,
    pub surroundings: Surroundings,
    /// Whether the file ended within a figure, whose line is left out.
    pub lost_its_last_line: bool,
    progress: Progress,
    /// The line of the last landmark.
    last_marked: usize,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Progress {
    /// The section is at its opening, and this is the position of the last landmark.
    Opening(usize),
    Body,
    Closed,
}

impl Section {
    pub fn first_line(&self) -> usize {
        self.lines.first().map_or(0, |line| line.number)
    }

    /// Whether its tool printed what it prints last.
    pub fn is_closed(&self) -> bool {
        self.progress == Progress::Closed
    }

    /// Whether its tool had printed what it prints last before `line`.
    pub fn ends_before(&self, line: &Line) -> bool {
        self.is_closed() && self.last_marked < line.number
    }

    /// Gives each line and its words to `read`, whose errors get the line's number.
    pub fn each_line<'a>(&'a self, mut read: impl FnMut(&'a Line, &[&'a str]) -> Result<()>) -> Result<()> {
        self.lines.iter().try_for_each(|line| {
            read(line, &line.words()).map_err(|error| anyhow!("line {}: {error:#}", line.number))
        })
    }
}

pub struct Landmarks {
    all: RegexSet,
    /// Each landmark, with its tool and its compiled pattern.
    each: Vec<(usize, Landmark, Regex)>,
}

impl Landmarks {
    pub fn new<'a>(tools: impl Iterator<Item = &'a [Landmark]>) -> Self {
        let each: Vec<_> = tools
            .enumerate()
            .flat_map(|(tool, marks)| marks.iter().map(move |&mark| (tool, mark, pattern(mark.pattern()))))
            .collect();
        let all = RegexSet::new(each.iter().map(|(_, mark, _)| ascii_classes(mark.pattern())));
        Self { all: all.expect("the patterns are valid"), each }
    }

    /// The landmark in `text` and where it starts. That of the `current` tool wins, and then the earliest.
    fn find(&self, text: &str, current: Option<usize>) -> Option<(usize, usize)> {
        let found = self.all.matches(text).into_iter().filter_map(|position| {
            let (tool, mark, regex) = &self.each[position];
            let is_current = Some(*tool) == current;
            let start = regex.find(text)?.start();
            (start <= prefix::LONGEST && (is_current || !matches!(mark, Landmark::SharedClosing(_))))
                .then_some((!is_current, start, position))
        });
        found.min().map(|(_, start, position)| (position, start))
    }

    /// The lines before the first section, and the sections.
    pub(super) fn split(&self, lines: Vec<Line>) -> (Vec<Line>, Vec<Section>) {
        let (mut before, mut sections) = (Vec::new(), Vec::<Section>::new());
        let (mut prefix, mut collector) = (Prefix::default(), SurroundingsCollector::default());
        for line in lines {
            let own_text = match self.find(&line.text, sections.last().map(|section| section.tool)) {
                Some((position, start)) => {
                    let (stood_before, own_text) = line.text.split_at(start);
                    prefix.learn(stood_before.trim_end_matches(['#', '\\', ' ']));
                    self.advance(&mut sections, position, line.number, collector.take(stood_before));
                    own_text
                }
                None => {
                    collector.read_line(&line.text);
                    prefix.strip(&line.text)
                }
            };
            let own_text = prefix.without_tags(own_text);
            let line = Line::new(line.number, own_text.trim_start_matches(['#', '\\', ' ']));
            if !line.text.is_empty() {
                sections.last_mut().map_or(&mut before, |section| &mut section.lines).push(line);
            }
        }
        (before, sections)
    }

    /// Takes the last section on to the landmark at `position`, or starts one with it.
    fn advance(&self, sections: &mut Vec<Section>, position: usize, line: usize, surroundings: Surroundings) {
        let (tool, mark, _) = self.each[position];
        let progress = match mark {
            Landmark::Opening(_) => Progress::Opening(position),
            Landmark::Body(_) => Progress::Body,
            Landmark::Closing(_) | Landmark::SharedClosing(_) => Progress::Closed,
        };
        let goes_on = |section: &&mut Section| {
            section.tool == tool
                && (section.progress < progress
                    || section.progress == progress && !matches!(mark, Landmark::Opening(_)))
        };
        match sections.last_mut().filter(goes_on) {
            Some(section) => (section.progress, section.last_marked) = (progress, line),
            None => sections.push(Section {
                tool,
                lines: Vec::new(),
                surroundings,
                lost_its_last_line: false,
                progress,
                last_marked: line,
            }),
        }
    }
}
