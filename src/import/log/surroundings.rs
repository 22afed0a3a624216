//! What the lines before a test say about it: the command, its variables and the date.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use regex::Regex;

use super::pattern;
use crate::model::Setting;

#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// The programs like `all_reduce_perf` that commands named, without that ending.
    pub programs: BTreeSet<String>,
    /// The settings that variables make. Only those of the algorithm and the protocol are ever read.
    pub settings: BTreeMap<Setting, String>,
    pub date: Option<Timestamp>,
}

impl Surroundings {
    pub fn of_command(command: &str) -> Self {
        let mut collector = SurroundingsCollector::default();
        command.lines().for_each(|line| collector.read_line(line));
        collector.take("")
    }
}

/// Gathers surroundings from the lines that no tool printed.
#[derive(Default)]
pub(super) struct SurroundingsCollector {
    /// The programs that have flags after them, and those that are only mentioned.
    programs: [BTreeSet<String>; 2],
    /// The values that were assigned since the last test. A script that is shown whole may give a variable
    /// several values.
    assigned: BTreeMap<Setting, BTreeSet<String>>,
    exported: BTreeMap<Setting, String>,
    date: Option<Timestamp>,
}

impl SurroundingsCollector {
    pub fn read_line(&mut self, line: &str) {
        static PROGRAM: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"\b([a-z_]+)_perf(?:_mpi)?(?:(["']? -)|[ "']|$)"#));
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"\b(NCCL_ALGO|NCCL_PROTO)(?:=["']?([\w,^:]{0,64}))?"#));
        static EXPORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[^-\w])export "));
        static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^| )#+ ?(export|unset) "));
        /// The date of a build, or of a commit as git writes it.
        static OTHER_DATE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"[Bb]uil[dt]|[Cc]ompil|[Vv]ersion|:\d\d \d{4} [+-]\d{4}"));
        for found in PROGRAM.captures_iter(line) {
            self.programs[usize::from(found.get(2).is_none())].insert(found[1].to_owned());
        }
        for found in VARIABLE.captures_iter(line).filter(|_| !COMMENT.is_match(line)) {
            let Some(setting) = Setting::of_variable(&found[1]) else { continue };
            match found.get(2).map(|value| value.as_str().to_lowercase()) {
                Some(value) if value.is_empty() => self.forget(setting),
                Some(value) if EXPORT.is_match(line) => drop(self.exported.insert(setting, value)),
                Some(value) => drop(self.assigned.entry(setting).or_default().insert(value)),
                None if line.contains("unset ") => self.forget(setting),
                None => {}
            }
        }
        self.date = date_in(line).filter(|_| !OTHER_DATE.is_match(line)).or(self.date);
    }

    fn forget(&mut self, setting: Setting) {
        self.exported.remove(&setting);
        self.assigned.remove(&setting);
    }

    /// What has been seen since the last landmark. `prefix` stood before this one.
    pub fn take(&mut self, prefix: &str) -> Surroundings {
        let mut settings = self.exported.clone();
        let assigned = std::mem::take(&mut self.assigned).into_iter().filter(|(_, values)| values.len() == 1);
        settings.extend(assigned.filter_map(|(setting, mut values)| Some((setting, values.pop_first()?))));
        let [run, mentioned] = std::mem::take(&mut self.programs);
        let date = date_in(prefix).or(self.date.take());
        Surroundings { programs: if run.is_empty() { mentioned } else { run }, settings, date }
    }
}

/// A date with a time of day, as ISO 8601 or the `date` command writes it. Without an offset it is
/// taken as UTC.
pub fn date_in(text: &str) -> Option<Timestamp> {
    static ISO: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,]\d+)?([+-]\d\d:?\d\d)?")
    });
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b([A-Z][a-z]{2} \d\d? \d\d:\d\d:\d\d) (?:[A-Z]+ )?(\d{4})\b"));
    if let Some(found) = ISO.captures(text) {
        let offset = found.get(5).map_or("Z", |offset| offset.as_str());
        return format!("{}-{}-{}T{}{offset}", &found[1], &found[2], &found[3], &found[4]).parse().ok();
    }
    let found = COMMAND.captures(text)?;
    let time = DateTime::strptime("%b %d %T %Y", format!("{} {}", &found[1], &found[2])).ok()?;
    TimeZone::UTC.to_timestamp(time).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_with_their_offsets() {
        let dates = [
            ("2026-03-09T14:20:05.197+02:00", "2026-03-09T12:20:05Z"),
            ("[2026/03/09 14:20:05,197]", "2026-03-09T14:20:05Z"),
            ("Mon Mar 9 14:20:05 UTC 2026", "2026-03-09T14:20:05Z"),
        ];
        for (text, date) in dates {
            assert_eq!(date_in(text), Some(date.parse().unwrap()), "{text}");
        }
        assert_eq!(date_in("2026-13-09 14:20:05"), None);
    }

    #[test]
    fn an_export_lasts_and_an_assignment_holds_for_one_test() {
        let mut collector = SurroundingsCollector::default();
        let mut settings = |lines: &[&str]| {
            lines.iter().for_each(|line| collector.read_line(line));
            collector.take("").settings.into_values().collect::<Vec<_>>()
        };
        assert_eq!(settings(&["+ export NCCL_ALGO=Ring", "$ NCCL_PROTO=LL128 ./t"]), ["ring", "ll128"]);
        assert_eq!(settings(&["NCCL_PROTO=LL ./t", "NCCL_PROTO=Simple ./t"]), ["ring"]);
        assert_eq!(settings(&["+ unset NCCL_ALGO"]), [""; 0]);
        assert_eq!(settings(&["srun --export ALL,NCCL_ALGO=Tree ./t"]), ["tree"]);
        assert_eq!(settings(&["# export NCCL_PROTO=LL"]), [""; 0]);
        assert_eq!(settings(&["export NCCL_ALGO=Tree", "export NCCL_ALGO="]), [""; 0]);
    }

    #[test]
    fn a_commits_date_is_not_the_tests() {
        assert_eq!(Surroundings::of_command("Date: Mon Mar 9 14:20:05 2020 +0100").date, None);
    }
}
