//! Which host and which day a file is from, where it does not say so itself.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::origin;
use crate::model::{Machine, ONE_DAYS_WORK, Recording, count};
use crate::store::{Member, Unreadable};

/// Archives and reproducible builds give their files a time in 1970 or 1980, which says nothing.
const EARLIEST_FILE_TIME: Timestamp = Timestamp::constant(1_000_000_000, 0);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum HostSource {
    /// The log, or else a name like `node07` in its path.
    #[default]
    LogOrPlainName,
    /// The log, or else any name that differs between the paths.
    LogOrAnyName,
    /// Any name that differs between the paths, or else the log.
    Path,
}

/// Logs from containers all name one host, or a new one each time. Where their paths name several hosts, this
/// removes the logs' own host names.
pub fn distrust_hosts(logs: &mut [(PathBuf, Recording)], source: HostSource) {
    let named = || logs.iter().filter(|(_, log)| !log.machine.is_unnamed() && log.sampling.is_none());
    let names: HashSet<_> = named().map(|(_, log)| log.machine.name.as_str()).collect();
    let takes_any_name =
        source == HostSource::Path || source == HostSource::LogOrAnyName && names.contains("localhost");
    let paths: Vec<_> = named().map(|(path, _)| path.as_path()).collect();
    if (names.len() == 1 || source == HostSource::Path)
        && origin::several_hosts(&paths, takes_any_name).is_some()
    {
        let others = logs.iter_mut().filter(|(_, log)| log.sampling.is_none());
        others.for_each(|(_, log)| log.machine = Machine::named(Machine::UNNAMED));
    }
}

/// Names the recordings that name no host after their paths, with a note if it does.
pub fn name_hosts(all: Vec<(&Path, &mut Recording)>, source: HostSource) -> Option<String> {
    let takes_any_name = source != HostSource::LogOrPlainName;
    let (unnamed, named): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(_, recording)| recording.machine.is_unnamed());
    let known: HashMap<_, _> = named
        .iter()
        .map(|(_, recording)| (Machine::short_name(&recording.machine.name), &recording.machine))
        .collect();
    let paths: Vec<_> = unnamed.iter().map(|(path, _)| *path).collect();
    let name_alone = |path: &&Path| match (origin::host(path), known.values().next()) {
        (None, Some(only)) if known.len() == 1 => Some(only.name.clone()),
        (None, other) if takes_any_name && (other.is_some() || paths.len() == 1) => origin::any_name(path),
        (host, other) => host.filter(|_| takes_any_name || other.is_some()),
    };
    let hosts = origin::several_hosts(&paths, takes_any_name)
        .unwrap_or_else(|| paths.iter().map(name_alone).collect());
    let mut examples = Vec::new();
    for ((path, recording), host) in unnamed.into_iter().zip(hosts) {
        let Some(host) = host else { continue };
        recording.machine = known
            .get(&Machine::short_name(&host))
            .map_or_else(|| Machine::named(&host), |&known| known.clone());
        examples.push(format!("{} is from {}", path.display(), recording.machine.name));
    }
    Some(format!("the path gives the host of {}: {}", count(examples.len(), "file"), examples.first()?))
}

fn file_time(path: &Path) -> Option<Timestamp> {
    let modified = Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok()?;
    Some(modified.min(Timestamp::now())).filter(|&time| time > EARLIEST_FILE_TIME)
}

/// Gives logs that have no date the times of their files, with a note if there are any.
pub fn date_by_file_times<'a>(undated: impl Iterator<Item = &'a mut (PathBuf, Recording)>) -> Option<String> {
    let (mut logs, mut doubtful) = (0, None);
    for (path, log) in undated {
        log.time = file_time(path).unwrap_or(log.time);
        logs += 1;
        doubtful = doubtful.or_else(|| origin::has_a_doubtful_date(path).then(|| path.display().to_string()));
    }
    let advice = doubtful.map_or(String::new(), |path| {
        format!(". The date in {path} is not read; put the year first, like 2026-12-24")
    });
    (logs > 0).then(|| {
        let logs = count(logs, "log");
        format!(
            "there is no date in {logs}, so file times count, and a host's logs within twelve \
                 hours are its runs{advice}"
        )
    })
}

/// Gives each lost file its host, and takes out those whose host has been measured on a later day, with a note on each.
pub fn place_lost_files<T>(lost: &mut Vec<Unreadable>, members: &[Member<T>]) -> Vec<String> {
    let mut newest = HashMap::new();
    for member in members {
        let time = newest.entry(Machine::short_name(&member.machine.name)).or_insert(member.time);
        *time = member.time.max(*time);
    }
    // A directory that holds all the files is no host's own, whatever its name.
    let paths = lost.iter().map(|file| &file.path).chain(members.iter().map(|member| &member.path));
    let holds_all = |directory: &&Path| paths.clone().all(|path| path.starts_with(directory));
    let root = paths
        .clone()
        .next()
        .and_then(|path| path.ancestors().skip(1).find(holds_all))
        .map(Path::to_owned)
        .unwrap_or_default();
    // Where logs are named exactly after their hosts, a lost file with a name of that form is too.
    let stem = |path: &Path| Some(Machine::short_name(path.file_stem()?.to_str()?));
    let form = |name: &str| name.replace(char::is_numeric, "");
    let own_names = members.iter().filter_map(|member| {
        stem(&member.path).filter(|stem| *stem == Machine::short_name(&member.machine.name))
    });
    let forms: HashSet<_> = own_names.map(|name| form(&name)).collect();
    let mut notes = Vec::new();
    lost.retain_mut(|file| {
        let named_alike = stem(&file.path).filter(|stem| forms.contains(&form(stem)));
        file.host = named_alike.or_else(|| origin::host(file.path.strip_prefix(&root).unwrap_or(&file.path)));
        let time = file.time.or_else(|| origin::date(&file.path)).or_else(|| file_time(&file.path));
        let later = file.host.as_deref().and_then(|host| newest.get(&Machine::short_name(host)));
        let is_outdated =
            later.zip(time).is_some_and(|(later, time)| later.duration_since(time) > ONE_DAYS_WORK);
        notes.extend(
            is_outdated.then(|| format!("left out {:#}; its host has been measured since", file.error)),
        );
        !is_outdated
    });
    notes
}
