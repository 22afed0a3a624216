//! The lines by which shells, launchers, schedulers and runtimes say that a job died.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::{Line, Section, pattern};

/// Patterns for what shells, launchers and schedulers print. Such a line may go on to repeat the command,
/// which may hold a secret, so only the match is quoted.
const OF_THE_JOB: [&str; 15] = [
    r"(Segmentation fault|Bus error|Illegal instruction|Floating point exception)( \(core dumped\))?",
    r"(Aborted )?\(core dumped\)",
    r"(^|\d |[\]>]: ?)(Killed|Aborted|Terminated)( |$)",
    r"exited on signal \d+( \([A-Za-z ]+\))?",
    r"exited with non-zero status",
    r"Caught signal \d+",
    r"MPI_ABORT was invoked",
    r"terminate called",
    r"(JOB|STEP) \S+ (ON \S+ )?CANCELLED( AT \S+)?( DUE TO [A-Z ]*[A-Z])?",
    r"srun: error: \S+ tasks? \S+ [A-Za-z ]+\d*",
    r"oom[-_]kill event",
    r"BAD TERMINATION",
    r"PBS: job killed(: [a-z]+)?",
    r"\bTERM_(RUN|MEM|CPU)LIMIT",
    // A shell adds 128 to the number of a signal.
    r"completed with exit code 13[4-9]",
];
/// Patterns for what programs print. The rest of such a line says what went wrong, and is quoted too.
const OF_THE_PROGRAM: [&str; 7] = [
    r"Test ((NCCL|CUDA|HIP) )?failure",
    r"Test timeout \(",
    r"HW Exception by GPU",
    r"aborting with error",
    r"HSA Error",
    r"Memory access fault",
    r"(Cuda failure|CUDA error at) \S+:\d+",
];

static CRASH: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("{}|({}).{{0,160}}", OF_THE_JOB.join("|"), OF_THE_PROGRAM.join("|"))));

pub struct Crash {
    pub line: usize,
    words: String,
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (line {})", self.words, self.line)
    }
}

/// The first crash among `lines`.
pub fn find(lines: &[Line]) -> Option<Crash> {
    all(lines).next()
}

/// Whether any line of `text` reports a crash.
pub fn tells_of_a_crash(text: &str) -> bool {
    text.lines().any(|line| find(&[Line::new(0, line)]).is_some())
}

/// The first crash in a test's output. Once the test has finished, scripts terminate their own monitors.
pub fn of_test(section: &Section) -> Option<Crash> {
    all(&section.lines).find(|crash| !section.is_closed() || crash.words != "Terminated")
}

fn all(lines: &[Line]) -> impl Iterator<Item = Crash> {
    // A script that looks for these words has not crashed.
    let is_a_command = |line: &Line| {
        line.text.split_once(' ').is_some_and(|(first, _)| first.chars().all(|c| c == '+' || c == '$'))
            || line.text.contains("grep ")
    };
    lines.iter().filter_map(move |line| {
        let found = CRASH.find(&line.text).filter(|_| !is_a_command(line))?.as_str();
        let words = found.trim_start_matches(|c: char| !c.is_ascii_alphabetic() && c != '(').trim();
        Some(Crash { line: line.number, words: words.to_owned() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_quoted_without_its_command_and_a_warning_is_none() {
        let crash = |text: &str| find(&[Line::new(7, text)]).map(|crash| crash.to_string());
        let quoted = [
            (
                "job.sh: line 3: 81 Segmentation fault (core dumped) ./t --key X",
                "Segmentation fault (core dumped)",
            ),
            ("job.sh: line 3: 81 Killed ./t --key X", "Killed"),
            ("[1,3]<stderr>:Killed", "Killed"),
            ("HW Exception by GPU node-2 reason :GPU Hang", "HW Exception by GPU node-2 reason :GPU Hang"),
            ("=>> PBS: job killed: walltime 61 exceeded limit 60", "PBS: job killed: walltime"),
            ("= BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES", "BAD TERMINATION"),
            (
                "srun: error: n1: task 3: Exited with exit code 1",
                "srun: error: n1: task 3: Exited with exit code 1",
            ),
            (
                "n1: Test NCCL failure common.cu:9 'internal error'",
                "Test NCCL failure common.cu:9 'internal error'",
            ),
        ];
        for (line, words) in quoted {
            assert_eq!(crash(line), Some(format!("{words} (line 7)")));
        }
        for line in [
            "+ test Killed = 1 Killed",
            "1: Test timeout computed to be: 1500",
            "srun: error: ioctl(TIOCGWINSZ): Inappropriate ioctl",
        ] {
            assert_eq!(crash(line), None, "{line}");
        }
    }
}
