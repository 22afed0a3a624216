//! The exit codes, which scripts rely on.

use crate::compare::Verdict;
use crate::model::Recording;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Regressed = 1,
    BadInput = 2,
    /// A case failed or went missing.
    Broken = 3,
    NotJudged = 4,
    /// For `git bisect run`: this commit cannot be tested.
    Skip = 125,
    /// For `git bisect run`: stop.
    Abort = 128,
    /// What shells give a program that Ctrl-C ended.
    Interrupted = 130,
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Regressed => Self::Regressed,
            Verdict::Broken => Self::Broken,
            Verdict::Suspected | Verdict::NotComparable => Self::NotJudged,
        }
    }
}

impl Exit {
    pub fn after_measuring(recording: &Recording) -> Self {
        match (recording.interrupted, recording.failed().next()) {
            (true, _) => Self::Interrupted,
            (false, Some(_)) => Self::Broken,
            (false, None) if recording.most_runs() == 0 => Self::NotJudged,
            (false, None) => Self::Pass,
        }
    }
}
