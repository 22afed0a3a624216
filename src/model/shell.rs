//! A shell command as data, so that nothing in it is quoted, cut or hidden before it is printed.

use std::fmt;

use super::Environment;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Text(String),
    /// `NAME=value`, before a program or as an argument.
    Setting {
        name: String,
        value: String,
    },
    /// A setting whose value may be a secret, and comes from this variable of the reader's shell.
    HiddenSetting {
        name: String,
        variable: String,
    },
    /// A command of the user's, which comes from this shell variable. The shell stops if that is not set.
    Command {
        variable: &'static str,
    },
    /// A directory of libraries that no recording names. It comes from this shell variable, which must be set.
    LibraryDirectory {
        variable: &'static str,
    },
    /// A file that came through a pipe. Its new path comes from this shell variable, which must be set.
    PipedFile {
        variable: &'static str,
    },
}

impl Word {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// `--name value`
    pub fn flag(name: &str, value: Self) -> [Self; 2] {
        [Self::Text(format!("--{name}")), value]
    }

    /// A setting as recordings hold it. A hidden value comes from the variable named `prefix` plus `name`.
    pub fn setting(name: &str, value: &str, prefix: &str) -> Self {
        if value != Environment::HIDDEN {
            return Self::Setting { name: name.to_owned(), value: value.to_owned() };
        }
        let variable = format!("{prefix}{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        Self::HiddenSetting { name: name.to_owned(), variable }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(&shell_word(text)),
            Self::Setting { name, value } => write!(f, "{}={}", shell_word(name), shell_word(value)),
            Self::HiddenSetting { name, variable } => write!(f, "{}=\"${variable}\"", shell_word(name)),
            Self::Command { variable }
            | Self::LibraryDirectory { variable }
            | Self::PipedFile { variable } => write!(f, "\"${{{variable}:?}}\""),
        }
    }
}

/// `text` as one word of a shell command, in which nothing is expanded.
fn shell_word(text: &str) -> String {
    let is_bare =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=/.,:".contains(c));
    // Adjacent hashes are split, so that the console's escaping of CI runners' commands leaves the word
    // alone.
    let quoted = || format!("'{}'", text.replace('\'', r"'\''").replace("##", "#''#''"));
    if is_bare { text.to_owned() } else { quoted() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_expand_nothing_but_their_placeholders() {
        let words = [
            (Word::text("a/size=4KiB"), "a/size=4KiB"),
            (Word::text("it's $(x) *"), r"'it'\''s $(x) *'"),
            (Word::text("###[a]"), "'#''#''#[a]'"),
            (Word::setting("A", "b c", "HEAD_"), "A='b c'"),
            (Word::setting("A$(x)", Environment::HIDDEN, "HEAD_"), "'A$(x)'=\"$HEAD_A__x_\""),
            (Word::Command { variable: "COMMAND" }, "\"${COMMAND:?}\""),
        ];
        words.iter().for_each(|(word, printed)| assert_eq!(word.to_string(), *printed));
    }
}
