//! The terminal: results on standard output; progress, notes and errors on standard error.
//! Either may be a CI job's log, so nothing leaves here that a runner would obey.

use std::io::{ErrorKind, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::harness::Observer;
use crate::model::{CaseId, Outcome, inert, plain};

const PIECE: usize = 1 << 20;

/// Prints results. Colour is dropped where it is not wanted, and a reader may stop reading.
pub fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    // The text is printed in pieces of whole lines, so that a large result is not in memory twice.
    let mut rest = text;
    let mut pieces = std::iter::from_fn(|| {
        let end =
            rest.bytes().skip(PIECE).position(|byte| byte == b'\n').map_or(rest.len(), |at| PIECE + at + 1);
        let piece;
        (piece, rest) = rest.split_at(end);
        Some(piece).filter(|piece| !piece.is_empty())
    });
    match pieces.try_for_each(|piece| out.write_all(inert(piece).as_bytes())).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints lines that may hold text from users or files.
pub fn print_lines<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Result<()> {
    print(&lines.into_iter().map(|line| plain(line.as_ref()) + "\n").collect::<String>())
}

/// Says something on standard error. Further lines are set off as quotations.
pub fn say(text: &str) {
    let lines: Vec<_> = text.lines().map(plain).collect();
    let _ = writeln!(std::io::stderr(), "{}", inert(&lines.join("\n  | ")));
}

/// Prints clap's error message, which repeats the arguments.
pub fn print_usage_error(error: &clap::Error) {
    let _ = write!(anstream::stderr(), "{}", inert(&error.render().ansi().to_string()));
}

/// Says notes for which a result has no place.
pub fn say_notes(notes: impl IntoIterator<Item = impl std::fmt::Display>) {
    notes.into_iter().for_each(|note| say(&format!("note: {note}")));
}

/// A progress bar with the time left. In a log, it is a line now and then.
pub struct Progress {
    bar: ProgressBar,
    began: Instant,
    last_line: Instant,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:24} {percent:>3}% {prefix:<18} {wide_msg}")
            .expect("the template is valid");
        Self { bar: ProgressBar::new(0).with_style(style), began: Instant::now(), last_line: Instant::now() }
    }

    /// Estimates the time left from the average so far, since cases differ too much for the latest few to say
    /// anything.
    fn time_left(&self) -> String {
        let (done, all) = (self.bar.position(), self.bar.length().unwrap_or(0));
        let left = self.began.elapsed().mul_f64(all.saturating_sub(done) as f64 / done.max(1) as f64);
        format!("{} left", HumanDuration(left))
    }
}

impl Observer for Progress {
    fn expect(&mut self, steps: usize) {
        if self.bar.position() == 0 {
            // The time until now may have gone to waiting for another job.
            (self.began, self.last_line) = (Instant::now(), Instant::now());
        }
        self.bar.set_length(self.bar.position() + steps as u64);
    }

    fn started(&mut self, id: &CaseId) {
        self.bar.set_message(plain(id.as_str()));
    }

    fn finished(&mut self, id: &CaseId, outcome: &Outcome) {
        if let Outcome::Failed(failure) = outcome {
            self.note(&format!("failed: {id}: {failure}"));
        }
        self.bar.inc(1);
        self.bar.set_prefix(self.time_left());
        if self.bar.is_hidden() && self.last_line.elapsed() > Duration::from_secs(15) {
            self.last_line = Instant::now();
            say(&format!(
                "{}% measured, {}",
                self.bar.position() * 100 / self.bar.length().unwrap_or(1).max(1),
                self.time_left()
            ));
        }
    }

    fn output(&mut self, line: &str) {
        let _ = self.bar.suspend(|| print(&format!("{line}\n")));
    }

    fn note(&mut self, text: &str) {
        self.bar.suspend(|| say(text));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
