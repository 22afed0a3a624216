//! What `doctor` has said, kept as a file to attach to a bug report.

use anyhow::Result;

use super::sections::MACHINE;
use crate::cli::console::print_lines;
use crate::model::plain;
use crate::system;

/// The file's first line starts with this.
pub const TITLE: &str = "hiplab doctor, version ";

#[derive(Default)]
pub struct Transcript(Vec<String>);

impl Transcript {
    pub fn print(&mut self, lines: impl IntoIterator<Item = String>) -> Result<()> {
        let earlier = self.0.len();
        self.keep(lines);
        print_lines(&self.0[earlier..])
    }

    /// Adds lines to the file without printing them.
    pub fn keep(&mut self, lines: impl IntoIterator<Item = String>) {
        self.0.extend(lines);
    }

    /// The text of the file, without the host's name, that of the `machine`, the user's home directory, and
    /// whatever looks like a secret.
    pub fn to_share(&self, machine: &str) -> String {
        let home = std::env::var("HOME").unwrap_or_default();
        // Libraries are named by their real paths, and on clusters a home directory is often a link.
        let real_home = std::fs::canonicalize(&home).unwrap_or_default().display().to_string();
        let mut private = Vec::from([&real_home, &home].map(|path| (path.trim_end_matches('/'), "~")));
        // RCCL starts its messages with the host's name, and settings may hold it too.
        let host = system::host_name();
        let names =
            [&host, machine].into_iter().flat_map(|name| [name, name.split('.').next().unwrap_or(name)]);
        // A name that is only a number is not masked, since that would mask figures too.
        private.extend(names.filter(|name| name.parse::<f64>().is_err()).map(|name| (name, "HOST")));
        // The longest comes first, since one name may be the start of another.
        private.sort_by_key(|(word, _)| std::cmp::Reverse(word.len()));
        let shared = |line: &String| {
            let line =
                private.iter().fold(line.clone(), |line, (word, mask)| with_word_replaced(&line, word, mask));
            plain(&system::without_secrets(&line)) + "\n"
        };
        let lines = self.0.iter().filter(|line| !line.starts_with(MACHINE)).map(shared);
        [format!("{TITLE}{}\n", env!("CARGO_PKG_VERSION"))].into_iter().chain(lines).collect()
    }
}

/// Replaces `word` wherever it is not part of a longer name.
fn with_word_replaced(line: &str, word: &str, replacement: &str) -> String {
    let are_joined = |left: &str, right: &str| {
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
    };
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in line.match_indices(word).filter(|_| !word.is_empty()) {
        let end = start + word.len();
        if !are_joined(&line[..start], word) && !are_joined(word, &line[end..]) {
            replaced.extend([&line[done..start], replacement]);
            done = end;
        }
    }
    replaced + &line[done..]
}
