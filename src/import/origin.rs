//! The host and the date that a file's path gives, for logs that do not give their own.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::log::pattern;
use crate::model::Machine;

/// This many parts of a path count, from its end: `2026/03/01/node07.log`.
pub const DEPTH: usize = 4;

/// The year comes first, since nothing tells 01-03-2026 from 03-01-2026.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|\D)(20\d\d)[-_./]?(0[1-9]|1[0-2])[-_./]?([0-2]\d|3[01])(?:[T_ -]([01]\d|2[0-3])[:-]?([0-5]\d)(?:[:-]?[0-5]\d)?Z?)?(\D|$)",
    )
});

/// The last parts of `path`, innermost first, and the file's without its ending.
fn parts(path: &Path) -> Vec<String> {
    let directories = path.iter().rev().skip(1).take(DEPTH - 1);
    path.file_stem().into_iter().chain(directories).map(|part| part.to_string_lossy().into_owned()).collect()
}

/// The date in `path`, which is taken as UTC.
pub fn date(path: &Path) -> Option<Timestamp> {
    static JOB: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(slurm|job)[-_]?\d{8}"));
    let text = parts(path).into_iter().rev().collect::<Vec<_>>().join("/");
    let text = JOB.replace_all(&text, "");
    let found = DATE.captures_iter(&text).last()?;
    let [hour, minute] = [5, 6].map(|group| found.get(group).map_or("00", |digits| digits.as_str()));
    let time = format!("{}-{}-{}T{hour}:{minute}:00Z", &found[2], &found[3], &found[4]).parse().ok();
    time.filter(|&time| time <= Timestamp::now())
}

/// Whether `path` has a date like 24-12-2026, which is not read.
pub fn has_a_doubtful_date(path: &Path) -> bool {
    static YEAR_LAST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|\D)\d\d?[-_.]\d\d?[-_.]20\d\d(\D|$)"));
    path.iter().rev().take(DEPTH).any(|part| YEAR_LAST.is_match(&part.to_string_lossy()))
}

/// One part of a path, without its date, its run and the words that say what was measured.
fn remainder(part: &str) -> String {
    static OTHER_WORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix)(^|[-_.\ ])((run|rep|try|trial)[-_]?\d+|before|after|base|head|logs?|results?|summary|tests?|perf
              |[nr]ccl|transferbench|tb|nvbandwidth|rbt|rocm|osu|superbench|p2p|a2a|bandwidth|bw|latency
              |all[-_]?(reduce|gather|to[-_]?all)|reduce|scatter|gather|broadcast|sendrecv)([-_.\ ]|$)",
        )
    });
    let mut text = DATE.replace_all(part, "$1$7").into_owned();
    while let Some(word) = OTHER_WORD.find(&text) {
        text.replace_range(word.range(), " ");
    }
    text.trim_matches(['-', '_', '.', ' ']).to_owned()
}

/// A name that is unmistakably a host's, like `node07`; or several, as a log of a pair has.
fn plain_host(remainder: &str) -> Option<String> {
    static HOST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix)(?:^|[^a-z\d])((?:[a-z]+\d+-)*?
              (?:[a-z]*(?:node|host|server|worker|compute|machine)|nid|dgx|gpu|cn|n)[-_]?[a-z]?\d[a-z\d]*(?:-\d+)*)",
        )
    });
    static KIND_OF_JOB: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)(multi|single|inter|intra)node"));
    let found = HOST.captures_iter(remainder).filter_map(|found| found.get(1));
    let found: Vec<_> = found.filter(|host| !KIND_OF_JOB.is_match(host.as_str())).collect();
    let hosts: BTreeSet<_> = found.iter().map(|host| host.as_str()).collect();
    // The hosts of a pair are named alike, and the parts of a name like `gpu-r2-n3` are not.
    let kinds: BTreeSet<_> = hosts.iter().map(|host| host.replace(char::is_numeric, "")).collect();
    let whole = &remainder[found.first()?.start()..found.last()?.end()];
    Some(if kinds.len() == 1 {
        hosts.into_iter().collect::<Vec<_>>().join(Machine::JOINER)
    } else {
        whole.to_owned()
    })
}

/// The host that `path` unmistakably names.
pub fn host(path: &Path) -> Option<String> {
    parts(path).iter().find_map(|part| plain_host(&remainder(part)))
}

/// A host for each of `paths`, if they name several. `1.log` and `2.log` are more often runs than hosts, so
/// such names count only if `takes_any_name`.
pub fn several_hosts(paths: &[&Path], takes_any_name: bool) -> Option<Vec<Option<String>>> {
    let remainders: Vec<Vec<_>> =
        paths.iter().map(|path| parts(path).iter().map(|part| remainder(part)).collect()).collect();
    let names = |depth: usize, takes_any_name: bool| -> Vec<_> {
        let name = |text: &String| {
            plain_host(text).or(Some(text.clone()).filter(|name| takes_any_name && !name.is_empty()))
        };
        remainders.iter().map(|parts| parts.get(depth).and_then(name)).collect()
    };
    let varying = |takes_any_name: bool| {
        (0..DEPTH)
            .find(|&depth| names(depth, takes_any_name).iter().flatten().collect::<BTreeSet<_>>().len() > 1)
    };
    let depth = varying(false).or_else(|| varying(takes_any_name))?;
    Some(names(depth, takes_any_name))
}

/// A host name from `path`, or else from the file's stem. It is for the only file that names no host.
pub fn any_name(path: &Path) -> Option<String> {
    host(path).or_else(|| parts(path).first().map(|stem| remainder(stem)).filter(|name| !name.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_starts_with_its_year_and_is_no_job_number() {
        let dates = [
            ("logs/2026-03-01/node07.log", Some("2026-03-01T00:00:00Z")),
            ("2026/03/01/n7.log", Some("2026-03-01T00:00:00Z")),
            ("2026-01-01/n7_20260301_2215.log", Some("2026-03-01T22:15:00Z")),
            ("slurm-20260301.out", None),
            ("01-03-2026.log", None),
            ("2099-01-01.log", None),
        ];
        for (path, wanted) in dates {
            assert_eq!(date(Path::new(path)), wanted.map(|time| time.parse().unwrap()), "{path}");
        }
    }

    #[test]
    fn hosts_are_told_from_runs_tools_and_dates() {
        let hosts = |paths: &str, takes_any_name| {
            let paths: Vec<_> = paths.split(' ').map(Path::new).collect();
            let hosts = several_hosts(&paths, takes_any_name).unwrap_or_default();
            hosts.into_iter().flatten().collect::<Vec<_>>().join(", ")
        };
        let examples = [
            ("tb_node01_run1.log node02-2026-03-01.log", "node01, node02", "node01, node02"),
            ("rack1-gpu-7/p2p.log rack2-gpu-7/a.log", "rack1-gpu-7, rack2-gpu-7", "rack1-gpu-7, rack2-gpu-7"),
            ("osu_n2-n1.log n1_n3.log", "n1 + n2, n1 + n3", "n1 + n2, n1 + n3"),
            ("gpu-r2-n3.log gpu-r2-n4.log", "gpu-r2-n3, gpu-r2-n4", "gpu-r2-n3, gpu-r2-n4"),
            ("oak-p2p.log elm_before.log", "", "oak, elm"),
            ("1.log 2.log", "", "1, 2"),
            ("multinode1.log multinode2.log", "", "multinode1, multinode2"),
            ("node7/run1.log node7/run2.log", "", ""),
            ("2026-03-01.log 2026-03-02.log", "", ""),
        ];
        for (paths, plain, any) in examples {
            assert_eq!([hosts(paths, false), hosts(paths, true)], [plain, any], "{paths}");
        }
    }
}
