//! The TOML file of `fleet --limits` and `--write-limits`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::{Table, Value};

use super::config::{glob, table};
use super::{expect_writable, is_special, read_text, write_file};
use crate::model::{Bound, Limit, digest, near_miss, plain};

const KEYS: [&str; 4] = ["cases", "min", "min_busbw", "max"];
/// The most limits in a file, since each is matched against each case.
const MOST_LIMITS: usize = 20_000;

/// The first line of a written file, whose other lines are `rest`. It shows whether they have been edited since.
fn checksum_line(rest: &str) -> String {
    format!(
        "# Written by `hiplab fleet --write-limits`, which replaces it unless it has been edited ({}).",
        digest(rest, 8)
    )
}

/// Errors name the file.
pub fn read_limits(path: &Path) -> Result<Vec<Limit>> {
    parse(&read_text(path)?).with_context(|| path.display().to_string())
}

fn parse(text: &str) -> Result<Vec<Limit>> {
    let mut limits = Vec::new();
    for (key, value) in &table(text)? {
        let entries =
            value.as_array().filter(|entries| key == "limit" && entries.iter().all(Value::is_table));
        let Some(entries) = entries else {
            bail!("unexpected `{key}`; start each limit with the line [[limit]], in double brackets")
        };
        ensure!(
            entries.len() <= MOST_LIMITS,
            "it has more than {MOST_LIMITS} limits, which is the most that are read"
        );
        for (number, entry) in (1..).zip(entries.iter().filter_map(Value::as_table)) {
            limits.extend(entry_limits(entry).map_err(|why| anyhow!("[[limit]] number {number}: {why}"))?);
        }
    }
    ensure!(!limits.is_empty(), "it has no [[limit]], so it would pass any node");
    Ok(limits)
}

fn entry_limits(entry: &Table) -> Result<Vec<Limit>> {
    let cases = entry.get("cases").and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty());
    let mut bounds = Vec::new();
    for (key, value) in entry.iter().filter(|(key, _)| *key != "cases") {
        let text = value.as_str().map_or_else(
            || {
                value
                    .as_float()
                    .or(value.as_integer().map(|whole| whole as f64))
                    .unwrap_or_default()
                    .to_string()
            },
            str::to_owned,
        );
        let bound = match key.as_str() {
            "min" => text.parse().map(Bound::MinRate),
            "min_busbw" => text.parse().map(Bound::MinBusRate),
            "max" => text.parse().map(Bound::MaxTime),
            _ => bail!("unknown key `{key}`.{} The keys are {}", near_miss(key, KEYS), KEYS.join(", ")),
        };
        bounds.push(bound.map_err(|why| anyhow!("`{key}`: {why}"))?);
    }
    let cases = glob(cases.context("it needs `cases`, one glob in quotes")?)?;
    ensure!(!bounds.is_empty(), "it needs `min` or `min_busbw`, like \"45 GB/s\", or `max`, like \"20 us\"");
    Ok(bounds.into_iter().map(|bound| Limit { cases: cases.clone(), bound }).collect())
}

/// Fails unless [`write_limits`] can write `path`, and would replace nothing but its own earlier work.
pub fn expect_room_for_limits(path: &Path) -> Result<()> {
    let holds_something =
        !is_special(path) && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    ensure!(
        !holds_something
            || read_text(path).is_ok_and(|text| text
                .split_once('\n')
                .is_some_and(|(first, rest)| first == checksum_line(rest))),
        "--write-limits {} would overwrite a file that it did not write, or that has been edited; \
         name another file, or remove that one",
        path.display()
    );
    expect_writable(path)
}

/// `origin` completes the sentence "The limits are …" at the top of the file.
pub fn write_limits(path: &Path, limits: &[Limit], origin: &str) -> Result<()> {
    let mut text = format!("# The limits are {}.\n", plain(origin));
    for Limit { cases, bound } in limits {
        // A JSON string is a TOML string, but for the one control character that JSON lets through.
        let cases = serde_json::to_string(cases.as_str())?.replace('\u{7f}', r"\u007f");
        text += &format!("\n[[limit]]\ncases = {cases}\n{} = \"{}\"\n", bound.key(), bound.value());
    }
    write_file(path, format!("{}\n{text}", checksum_line(&text)).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CaseId, IdGlob, Nanos};

    const ENTRY: &str = "[[limit]]\ncases = 'a'\nmin = '45 GB/s'\n";

    #[test]
    fn mistakes_are_named() {
        let mistakes = [
            ("# nothing".to_owned(), "has no [[limit]]"),
            (ENTRY.replace("[[limit]]", "[limit]"), "double brackets"),
            (ENTRY.replace("limit", "limits"), "unexpected `limits`"),
            (
                format!("{ENTRY}{}", ENTRY.replace("min", "min_bus_bw")),
                "number 2: unknown key `min_bus_bw`. Did you mean `min_busbw`?",
            ),
            (ENTRY.replace("'45 GB/s'", "45"), "`45` needs one of the units GB/s"),
            (ENTRY.replace("min", "max"), "needs one of the units ns"),
            (ENTRY.replace("min = '45 GB/s'", ""), "it needs `min`"),
            (ENTRY.replace("cases = 'a'", ""), "it needs `cases`"),
            (ENTRY.replace("'45 GB/s'", "45 GB/s"), "line 3"),
            (ENTRY.repeat(MOST_LIMITS + 1), "more than 20000 limits"),
        ];
        for (text, words) in mistakes {
            let error = parse(&text).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_written_file_reads_back_whatever_its_ids_hold() {
        let (file, id) = (tempfile::NamedTempFile::new().unwrap(), CaseId::new("a[1]*\"\n\\\u{7f}'/b"));
        let limits = [Limit { cases: IdGlob::exact(&id), bound: Bound::MaxTime(Nanos(20_500.0)) }];
        write_limits(file.path(), &limits, "from\n[[limit]]").unwrap();
        assert_eq!(read_limits(file.path()).unwrap(), limits);
        assert!(limits[0].cases.matches(&id));
    }
}
