//! Telling what may be a secret, in a setting or in what a program prints.
//!
//! No guess at this is complete. So a setting's value is kept only if it has the form that tuning
//! values have, and a user's command and its output are never recorded or put in a report at all.

use crate::model::Environment;

/// The values of these settings are lists with colons in them, like `allreduce:tree`.
const WITH_COLONS: [&str; 6] = ["ALGO", "PROTO", "ARCH", "ARCHS", "PATH", "PRELOAD"];
/// Secrets shorter than this are not replaced, since that would garble a program's output.
const SHORTEST: usize = 4;

/// Whether a variable may be recorded and shown.
pub(super) fn is_harmless(name: &str, value: &str) -> bool {
    !names_a_secret(name) && (value.split(':').all(is_path) || is_tuning_value(name, value))
}

pub(super) fn names_a_secret(name: &str) -> bool {
    const PARTS: [&str; 11] = [
        "TOKEN",
        "SECRET",
        "KEYID",
        "PASSCODE",
        "PASSW",
        "PASSPHRASE",
        "CREDENTIAL",
        "AUTH",
        "COOKIE",
        "BEARER",
        "WEBHOOK",
    ];
    const WORDS: [&str; 10] = ["PASS", "PWD", "PW", "PAT", "DSN", "CRED", "CREDS", "LOGIN", "JWT", "SIG"];
    let name = name.to_ascii_uppercase().replace("AUTHORIZ", "AUTH").replace("AUTHOR", "");
    // A partition key of InfiniBand is a tuning value.
    let is_a_key = |word: &str| word != "PKEY" && (word.ends_with("KEY") || word.ends_with("KEYS"));
    PARTS.iter().any(|part| name.contains(part))
        || name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|word| WORDS.contains(&word) || is_a_key(word))
}

/// A path may hold a build's hash. A key in Base64 may start with a slash too, but hardly with a
/// whole directory's name in lower case.
fn is_path(text: &str) -> bool {
    let Some((start, rest)) = text.split_once('/') else { return false };
    let is_rooted = rest.split_once('/').is_some_and(|(top, _)| !top.contains(char::is_uppercase));
    (matches!(start, "." | ".." | "~") || start.is_empty() && is_rooted && !rest.starts_with('/'))
        && rest.chars().all(|c| c.is_alphanumeric() || "/_-.+%@".contains(c))
}

/// Whether `value` consists of numbers, words and lists of them, with no login, URL, quoted text or key.
fn is_tuning_value(name: &str, value: &str) -> bool {
    let is_number = |text: &str| text.chars().all(|c| c.is_ascii_digit());
    let value = value.rsplit_once('@').filter(|(_, end)| is_number(end)).map_or(value, |(start, _)| start);
    let follows_a_login = |piece: &str| {
        let word = piece.split([',', ';', ' ']).next().unwrap_or_default();
        !word.starts_with("0x") && !word.contains('=') && word.contains(|c: char| c.is_ascii_alphabetic())
    };
    value.chars().all(|c| c.is_ascii_alphanumeric() || " _-+.,:;=^*/%[]".contains(c))
        && !value.contains("://")
        && (WITH_COLONS.iter().any(|end| name.ends_with(end))
            || !value.split(':').skip(1).any(follows_a_login))
        && !is_a_secret(value)
        && split(value).1.is_empty()
}

/// Whether a word looks like a secret, whatever stands around it.
fn is_a_secret(word: &str) -> bool {
    const MARKS: [&str; 9] =
        ["ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "-----begin"];
    let lower = word.to_ascii_lowercase();
    let has_login = match word.split_once("://") {
        Some((_, rest)) => rest.split('/').next().is_some_and(|host| host.contains('@')),
        None => word.split_once('@').is_some_and(|(login, _)| login.contains(':')),
    };
    // Keys are long unbroken runs of mixed letters and digits; lists and UUIDs are broken up.
    let is_random = |run: &str| {
        run.len() >= 20
            && run.bytes().any(|b| b.is_ascii_digit())
            && run.bytes().filter(u8::is_ascii_alphabetic).count() > 4
            && !run.starts_with("0x")
    };
    MARKS.iter().any(|mark| lower.contains(mark))
        || has_login
        || !is_path(word.trim_matches(['\'', '"', '`', ':', ',']))
            && word.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}

/// Whether a secret starts in or after `word`, as with `--password`, `"token":` and `-u bob:`.
fn announces_a_secret(word: &str, before: &str) -> bool {
    let is_given_a_value = |piece: &str| {
        let name = piece.strip_suffix([':', '=']).and_then(|text| text.rsplit(['/', '?', '&']).next());
        name.is_some_and(names_a_secret)
    };
    let bare = word.trim_matches(['\'', '"']);
    let is_login_flag =
        |flag: &str| flag.starts_with("-u") || flag.starts_with('-') && flag.contains("-user");
    bare.eq_ignore_ascii_case("bearer")
        || bare.starts_with('-') && bare.split('=').next().is_some_and(names_a_secret)
        || word.split_inclusive([':', '=']).any(is_given_a_value)
        || word.contains(':') && (is_login_flag(before) || is_login_flag(bare))
}

/// `line` as it may be shown, and the words that were taken out. Where an announced secret ends is
/// not known, so the rest of the line goes with it.
fn split(line: &str) -> (String, Vec<&str>) {
    let (mut shown, mut hidden, mut before) = (Vec::new(), Vec::new(), "");
    let mut words = line.split([' ', '\t', '\n']);
    while let Some(word) = words.next() {
        let is_announced = announces_a_secret(word, before);
        let is_hidden = is_announced || is_a_secret(word);
        shown.push(if is_hidden { Environment::HIDDEN } else { word });
        hidden.extend(is_hidden.then_some(word));
        if is_announced {
            hidden.extend(&mut words);
        }
        before = word;
    }
    (shown.join(" "), hidden)
}

/// A line that a program printed, without what looks like a secret.
pub fn without_secrets(line: &str) -> String {
    split(line).0
}

/// What a child process was given that may be secret, and that it may therefore repeat.
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Collects the secrets among the variables and the arguments of `command`.
    pub fn of(command: &std::process::Command) -> Self {
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let given = command.get_envs().filter_map(|(name, value)| Some((text(name), text(value?))));
        let given = given.filter(|(name, value)| !is_harmless(name, value));
        let inherited =
            super::own_variables().filter(|(name, value)| names_a_secret(name) || is_a_secret(value));
        let values = given.chain(inherited).map(|(_, value)| value).filter(|value| !is_path(value));
        let mut secrets: Vec<_> = values.collect();
        for argument in command.get_args().map(text) {
            let pieces =
                split(&argument).1.into_iter().flat_map(|word| word.split(|c| "'\"{}:=@,;".contains(c)));
            secrets.extend(pieces.map(str::to_owned));
        }
        secrets.retain(|secret| secret.len() >= SHORTEST);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    /// The last `most` lines of the child's `output` that are not blank, without secrets and cut to a
    /// readable length.
    pub fn last_lines(&self, output: &str, most: usize) -> Vec<String> {
        const LONGEST_LINE: usize = 300;
        let shown = |line: &str| {
            let line = without_secrets(line.trim());
            let line = self.0.iter().fold(line, |line, secret| line.replace(secret, "\0"));
            let line = line.replace('\0', Environment::HIDDEN);
            match line.char_indices().nth(LONGEST_LINE) {
                Some((end, _)) => format!("{}…", &line[..end]),
                None => line,
            }
        };
        let last = output.lines().rev().filter(|line| !line.trim().is_empty()).take(most);
        let mut lines: Vec<_> = last.map(shown).collect();
        lines.reverse();
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_kept(setting: &str) -> bool {
        let (name, value) = setting.split_once('=').unwrap();
        is_harmless(name, value)
    }

    #[test]
    fn tuning_values_and_paths_are_harmless() {
        for setting in [
            "NCCL_MAX_CTAS=16",
            "NCCL_IB_PKEY=0x7fff",
            "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1",
            "NCCL_SOCKET_IFNAME=^lo,docker0",
            "NCCL_ALGO=ring,collnetdirect;allreduce:tree",
            "NCCL_NET=AWS Libfabric",
            "NCCL_COMM_ID=node1:23456",
            "NCCL_TOPO_FILE=/opt/topology/mi300x_8gpu_2024.xml",
            "NCCL_DEBUG_FILE=/tmp/nccl.%h.%p",
            "CUDA_VISIBLE_DEVICES=GPU-8932f937-d72c-4106-c12f-20bd9faed9f6",
            "HSA_CU_MASK=0:0xffffffffffffffffffffffff",
            "LD_LIBRARY_PATH=/builds/3f2a91c8be07d45a6c1e9f0b2d4c6a8e0f1b3d5a/lib:/opt/rocm@6.4/lib",
            "GPU_ARCHS=gfx90a:xnack-",
            "EMPTY=",
        ] {
            assert!(is_kept(setting), "{setting}");
        }
    }

    #[test]
    fn anything_else_may_be_a_secret() {
        for setting in [
            "NCCL_AUTH_TOKEN=abc",
            "AMD_API_KEY=abc",
            "NCCL_ACCESSKEY=abc",
            "NCCL_X_DSN=abc",
            "NCCL_PASSCODE=abc",
            "HIP_APIKEYID=abc",
            "NCCL_X=bob:abc@db",
            "NCCL_X=bob:abc",
            "NCCL_X=Server=db;Pwd=abc",
            "NCCL_X={\"a\":1}",
            "ARGS=--password abc",
            "HIP_MIRROR=https://example.org/x?abc",
            "GPU_NOTE=glpat-abc",
            "GPU_NOTE=x Zk3jQ9vX0pLm2Rt7Yb5NcW8d",
            "GPU_NOTE=/Zk3j/Q9vX0pLm2Rt7Yb5NcW8dZk3j",
        ] {
            assert!(!is_kept(setting), "{setting}");
        }
    }

    #[test]
    fn a_line_keeps_what_comes_before_a_secret() {
        for (line, shown) in [
            ("bench -n 5 --password \"my abc\"", "bench -n 5 (hidden)"),
            ("curl -u bob:abc host", "curl -u (hidden)"),
            ("curl -H \"Authorization: token abc\"", "curl -H (hidden)"),
            ("sent '{\"token\":\"abc\"}'", "sent (hidden)"),
            ("Authentication failed for 'https://a:b@host/': 403", "Authentication failed for (hidden) 403"),
            ("a.cc:12: std::bad_alloc", "a.cc:12: std::bad_alloc"),
        ] {
            assert_eq!(without_secrets(line), shown);
        }
    }

    #[test]
    fn a_program_cannot_repeat_what_it_was_given() {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", "bench --password 'my hunter2'"]).env("MY_TOKEN", "swordfish");
        let lines = Secrets::of(&command).last_lines("first\nneither hunter2\n\nnor swordfish\n", 2);
        assert_eq!(lines, ["neither (hidden)", "nor (hidden)"]);
    }
}
