//! The files that steer GPU libraries: those that settings name, and the default configuration files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::host::file_hash;
use super::settings::recorded_settings;
use crate::model::SettingFile;

/// The variables that name a file of `NAME=value` lines, and the files that are read without any.
const CONFIGURATION_VARIABLES: [&str; 2] = ["NCCL_CONF_FILE", "RCCL_CONF_FILE"];
const DEFAULT_CONFIGURATIONS: [&str; 6] =
    ["~/.nccl.conf", "~/.rccl.conf", "~/ucx.conf", "/etc/nccl.conf", "/etc/rccl.conf", "/etc/ucx/ucx.conf"];
/// A variable with one of these words in its name is for a file that the library writes, or for a credential,
/// whose hash could give it away.
const EXCLUDED_WORDS: [&str; 14] = [
    "DEBUG",
    "DUMP",
    "LOG",
    "OUTPUT",
    "TRACE",
    "REPLAY",
    "PROFILE",
    "STATS",
    "CACHE",
    "PSK",
    "KEY",
    "CERT",
    "LICENSE",
    "CREDENTIALS",
];
/// A variable with one of these words in its name may name a directory of input files, as `MSCCL_ALGO_DIR` does.
const DIRECTORY_WORDS: [&str; 4] = ["ALGO", "TUNER", "TUNING", "TOPO"];
/// A variable with one of these words in its name may name a file of the working directory.
const FILE_WORDS: [&str; 5] = ["FILE", "DIR", "PATH", "CONF", "CONFIG"];

/// Hashes the files that `settings` name, the default configuration files, and the files that the settings in a
/// configuration file name.
pub fn hash_setting_files(settings: &BTreeMap<String, String>) -> BTreeMap<String, SettingFile> {
    let expand = |name: &str| match name.strip_prefix("~/") {
        Some(rest) => std::env::home_dir().map(|home| home.join(rest)),
        None => Some(name.into()),
    };
    let mut paths: BTreeMap<_, _> = list_named_files(settings).collect();
    paths.extend(DEFAULT_CONFIGURATIONS.iter().filter_map(|&name| Some((name.to_owned(), expand(name)?))));
    for name in CONFIGURATION_VARIABLES.iter().chain(&DEFAULT_CONFIGURATIONS) {
        let inner = paths.get(*name).map(|path| read_configuration(path)).unwrap_or_default();
        paths.extend(list_named_files(&inner).map(|(setting, path)| (format!("{setting} in {name}"), path)));
    }
    let hash = |(name, path): (String, PathBuf)| {
        let path = std::path::absolute(path).ok().filter(|path| path.is_file())?;
        Some((name, SettingFile { sha256: file_hash(&path).ok()?, path: path.to_str()?.to_owned() }))
    };
    paths.into_iter().filter_map(hash).collect()
}

fn list_named_files(settings: &BTreeMap<String, String>) -> impl Iterator<Item = (String, PathBuf)> {
    let has_word = |name: &str, words: &[&str]| name.split('_').any(|word| words.contains(&word));
    let named = settings.iter().filter(move |(name, value)| {
        !has_word(name, &EXCLUDED_WORDS) && (value.contains('/') || has_word(name, &FILE_WORDS))
    });
    named.flat_map(move |(name, value)| {
        let entries = has_word(name, &DIRECTORY_WORDS).then(|| std::fs::read_dir(value).ok()).flatten();
        let files = entries.into_iter().flatten().flatten();
        files
            .map(move |file| (format!("{} in {name}", file.file_name().display()), file.path()))
            .chain([(name.clone(), value.into())])
    })
}

fn read_configuration(path: &Path) -> BTreeMap<String, String> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let assignments = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once('='));
    recorded_settings(assignments.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_files_are_hashed_and_outputs_and_credentials_are_not() {
        let directory = tempfile::tempdir().unwrap();
        let write = |name: &str, text: String| {
            let path = directory.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, text).unwrap();
            path.display().to_string()
        };
        let file = write("algorithms/ring.xml", "<algo/>".into());
        let configuration =
            write("site.conf", format!("\u{feff}NCCL_TOPO_FILE = {file}\r\n#NCCL_GRAPH_FILE={file}\r\n"));
        let settings = [
            ("NCCL_CONF_FILE", configuration),
            ("MSCCL_ALGO_DIR", file.replace("/ring.xml", "")),
            ("NCCL_DEBUG_FILE", file.clone()),
            ("NCCL_NET_PSK_FILE", file),
        ];
        let files = hash_setting_files(&settings.map(|(name, value)| (name.to_owned(), value)).into());
        let names: Vec<_> = files.keys().filter(|name| !name.contains('/')).collect();
        assert_eq!(
            names,
            ["NCCL_CONF_FILE", "NCCL_TOPO_FILE in NCCL_CONF_FILE", "ring.xml in MSCCL_ALGO_DIR"]
        );
    }
}
