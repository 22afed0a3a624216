//! The collective of a test whose log does not name it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::log::{Surroundings, pattern};

/// The collectives, as the programs of nccl-tests and rccl-tests name them. Of two that start alike, the
/// longer is first.
const COLLECTIVES: [&str; 12] = [
    "all_reduce_bias",
    "all_reduce",
    "all_gather",
    "alltoallv",
    "alltoall",
    "reduce_scatter",
    "reduce",
    "broadcast",
    "scatter",
    "gather",
    "sendrecv",
    "hypercube",
];

/// The program's spelling of `AllReduce`, `all-reduce` and the like.
pub fn known_collective(name: &str) -> Option<&'static str> {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    COLLECTIVES.into_iter().find(|known| letters(known) == letters(name))
}

/// The collective in a path like `./build/all_reduce_perf_mpi`.
pub fn collective_of_program(program: &str) -> &str {
    let program = program.rsplit('/').next().unwrap_or_default();
    program.split("_perf").next().unwrap_or_default()
}

fn the_only(names: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let mut names: BTreeSet<_> = names.collect();
    names.pop_first().filter(|_| names.is_empty())
}

fn in_command(surroundings: &Surroundings) -> Option<&'static str> {
    the_only(surroundings.programs.iter().filter_map(|program| known_collective(program)))
}

fn in_file_name(name: &str) -> Option<&'static str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let spellings = COLLECTIVES.join("|").replace("toall", "_to_all").replace("sendr", "send_r");
        pattern(&format!("(?:^|[^a-z])({})([a-z]*)", spellings.replace('_', "[-_ ]?")))
    });
    let name = name.to_lowercase();
    let whole_words = NAME.captures_iter(&name).filter(|found| ["", "perf"].contains(&&found[2]));
    the_only(whole_words.filter_map(|found| known_collective(&found[1])))
}

/// Gives out names: from `--name`, or else the command that the log shows, the file's name, or its
/// directory's.
#[derive(Default)]
pub struct Names {
    given: Vec<String>,
    /// Tests take the names of a list in turn, and the next file starts again once all are taken.
    next: usize,
    most_taken: usize,
    of_command: Option<&'static str>,
    of_file: Option<&'static str>,
    pub notes: Vec<String>,
}

impl Names {
    pub fn new(given: &[String], command: Option<&str>) -> Self {
        let given = given.iter().map(|name| collective_of_program(name.trim()).to_owned()).collect();
        let of_command = command.and_then(|command| in_command(&Surroundings::of_command(command)));
        Self { given, of_command, ..Self::default() }
    }

    pub fn begin_file(&mut self, path: &Path) {
        self.of_file = path.iter().rev().take(2).find_map(|name| in_file_name(&name.to_string_lossy()));
        if self.next >= self.given.len() {
            self.next = 0;
        }
    }

    /// The name for the next test that does not name itself.
    pub fn take(&mut self, surroundings: &Surroundings) -> Option<String> {
        let evident = in_command(surroundings).or(self.of_command).or(self.of_file);
        let position = if self.given.len() == 1 { 0 } else { self.next };
        let Some(given) = self.given.get(position) else { return evident.map(str::to_owned) };
        self.next = position + 1;
        self.most_taken = self.most_taken.max(self.next);
        if let Some(evident) = evident.filter(|&evident| Some(evident) != known_collective(given)) {
            self.notes.push(format!("--name calls a test {given}, but its command or file says {evident}"));
        }
        Some(given.clone())
    }

    /// The names of a list that no test took.
    pub fn left_over(&self) -> &[String] {
        if self.most_taken == 0 { &[] } else { &self.given[self.most_taken..] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_counts_if_it_names_one_collective() {
        let names = [
            ("all_gather_perf_node01.log", Some("all_gather")),
            ("nccl-AllReduce-8n.txt", Some("all_reduce")),
            ("reducescatter.out", Some("reduce_scatter")),
            ("all_to_all.log", Some("alltoall")),
            ("2_alltoallv.log", Some("alltoallv")),
            ("reduced_clock.log", None),
            ("scatter_then_broadcast.log", None),
        ];
        names.into_iter().for_each(|(file, name)| assert_eq!(in_file_name(file), name, "{file}"));
    }
}
