//! hiplab.toml: thresholds, accepted slowdowns and ignored cases, by glob, and how much a pass must decide.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use toml::{Table, Value};

use super::read_text;
use crate::model::{Acceptance, Allowed, Bytes, IdGlob, MetricKind, Percent, Policy, near_miss};

const KEYS: [&str; 5] = ["threshold", "thresholds", "ignore", "min_decided", "accept"];
const ACCEPT_KEYS: [&str; 5] = ["cases", "metric", "up_to", "reason", "until"];

/// Reads the policy. Errors name the file. An empty file sets nothing. It has to be read to see that, since a
/// pipe has no length.
pub fn read_config(path: &Path) -> Result<Policy> {
    match read_text(path) {
        Err(error) if error.root_cause().to_string() == "the file is empty" => Ok(Policy::default()),
        text => parse(&text?, TimeZone::UTC.to_datetime(Timestamp::now()).date())
            .with_context(|| path.display().to_string()),
    }
}

/// Parses TOML. An error gives the line.
pub(super) fn table(text: &str) -> Result<Table> {
    text.parse().map_err(|error: toml::de::Error| {
        let line =
            error.span().map_or(1, |span| text[..span.start.min(text.len())].matches('\n').count() + 1);
        anyhow!("line {line}: {}", error.message())
    })
}

fn parse(text: &str, today: Date) -> Result<Policy> {
    let table = table(text)?;
    let mut policy = Policy::default();
    for (key, value) in &table {
        match (key.as_str(), value) {
            ("threshold", value) => policy.threshold = Some(percent(key, value)?),
            ("min_decided", value) => {
                policy.min_decided =
                    Some(percent(key, value)?.as_share().map_err(|why| anyhow!("`{key}`: {why}"))?)
            }
            ("thresholds", Value::Table(globs)) => {
                for (text, value) in globs {
                    if KEYS.contains(&text.as_str()) {
                        bail!("`{text}` is inside [thresholds]; move it above that line");
                    }
                    policy.thresholds.push((glob(text)?, percent(text, value)?));
                }
            }
            ("ignore", Value::Array(globs)) if globs.iter().all(Value::is_str) => {
                policy.ignore = globs.iter().filter_map(Value::as_str).map(glob).collect::<Result<_>>()?;
            }
            ("accept", Value::Array(entries)) if entries.iter().all(Value::is_table) => {
                for (number, entry) in (1..).zip(entries.iter().filter_map(Value::as_table)) {
                    let acceptance = acceptance(entry, today);
                    policy
                        .accepted
                        .push(acceptance.map_err(|why| anyhow!("[[accept]] number {number}: {why}"))?);
                }
            }
            ("accept", _) => {
                bail!("start each accepted slowdown with the line [[accept]], in double brackets")
            }
            ("thresholds", _) => bail!(
                "`thresholds` is a table: write [thresholds], then lines like \"*memory=pageable*\" = \"5%\""
            ),
            ("ignore", _) => bail!("`ignore` is a list of globs, like ignore = [\"*threads=64*\"]"),
            _ => bail!("unknown key `{key}`.{} The keys are {}", near_miss(key, KEYS), KEYS.join(", ")),
        }
    }
    Ok(policy)
}

fn acceptance(entry: &Table, today: Date) -> Result<Acceptance> {
    if let Some(key) = entry.keys().find(|key| !ACCEPT_KEYS.contains(&key.as_str())) {
        if KEYS.contains(&key.as_str()) {
            bail!("`{key}` is inside it; move that above the first [[accept]]");
        }
        bail!("unknown key `{key}`.{} The keys are {}", near_miss(key, ACCEPT_KEYS), ACCEPT_KEYS.join(", "));
    }
    let text = |key: &str, what: &str| {
        let text = entry.get(key).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty());
        text.ok_or_else(|| anyhow!("it needs `{key}`, {what}"))
    };
    let date = |value: &Value| {
        let text = value.as_datetime().map(ToString::to_string).or(value.as_str().map(str::to_owned));
        text.and_then(|text| text.parse().ok())
            .ok_or_else(|| anyhow!("`until` takes a date, like 2027-01-31"))
    };
    let metric = entry.contains_key("metric").then(|| text("metric", "a name in quotes")).transpose()?;
    let metric = metric.map(str::parse::<MetricKind>).transpose();
    let metric = metric.map_err(|why| anyhow!("`metric`: {why}; leave it out for a case's time"))?;
    let up_to = entry
        .get("up_to")
        .ok_or_else(|| anyhow!("it needs `up_to`, a bound like \"{}\"", example(metric)))?;
    let until: Option<Date> = entry.get("until").map(date).transpose()?;
    Ok(Acceptance {
        cases: glob(text("cases", "one glob in quotes")?)?,
        up_to: match metric {
            None => Allowed::MoreTime(
                percent("up_to", up_to)
                    .map_err(|why| anyhow!("{why}. A bound on anything but time needs `metric`"))?,
            ),
            Some(kind) => Allowed::Metric(kind, metric_bound(kind, up_to)?),
        },
        reason: text("reason", "which says in quotes why the slowdown is accepted")?.to_owned(),
        has_ended: until.is_some_and(|last_day| last_day < today),
        until,
    })
}

/// An example of a bound on `metric`, or on the time.
fn example(metric: Option<MetricKind>) -> &'static str {
    match metric {
        None => "30%",
        Some(MetricKind::Stall | MetricKind::Blocking) => "30ms",
        Some(MetricKind::CpuTime) => "150%",
        Some(MetricKind::HostMemory | MetricKind::DeviceMemory) => "2KiB",
    }
}

fn metric_bound(kind: MetricKind, up_to: &Value) -> Result<f64> {
    let parse = |text: &str| match kind {
        MetricKind::Stall | MetricKind::Blocking => match text.trim().parse::<SignedDuration>() {
            Ok(time) if time.is_positive() => Ok(time.as_nanos() as f64),
            _ => Err(format!("`{text}` is not a time")),
        },
        MetricKind::CpuTime => text.parse().map(|share: Percent| share.0),
        MetricKind::HostMemory | MetricKind::DeviceMemory => text.parse().map(|bytes: Bytes| bytes.0 as f64),
    };
    let value = up_to.as_str().ok_or_else(|| "it is not in quotes".to_owned()).and_then(parse);
    value.map_err(|why| {
        anyhow!("`up_to`: {why}. For `{kind}` it is the largest value, like \"{}\"", example(Some(kind)))
    })
}

pub(super) fn glob(text: &str) -> Result<IdGlob> {
    text.parse().map_err(|reason: String| anyhow!(reason))
}

fn percent(key: &str, value: &Value) -> Result<Percent> {
    let text = value.as_str().ok_or_else(|| anyhow!("`{key}` takes a percentage in quotes, like \"2%\""))?;
    text.parse().map_err(|reason| anyhow!("`{key}`: {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CaseId;

    const TODAY: Date = Date::constant(2027, 1, 31);
    const ACCEPT: &str = "[[accept]]\ncases = 'a'\nup_to = '30%'\nreason = 'known'\n";

    #[test]
    fn an_acceptance_holds_through_its_last_day() {
        let has_ended = |until| parse(&format!("{ACCEPT}{until}"), TODAY).unwrap().accepted[0].has_ended;
        let untils = ["", "until = 2027-01-31", "until = '2027-01-31'", "until = 2027-01-30"];
        assert_eq!(untils.map(has_ended), [false, false, false, true]);
    }

    #[test]
    fn mistakes_in_an_acceptance_are_named() {
        let mistakes = [
            (ACCEPT.replace("known", " "), "number 1: it needs `reason`"),
            (ACCEPT.replace("'30%'", "30"), "`up_to` takes a percentage in quotes"),
            (ACCEPT.replace("up_to", "upto"), "Did you mean `up_to`?"),
            (format!("{ACCEPT}metric = 'leak'"), "is not one of stall, blocking"),
            (format!("{ACCEPT}metric = 'stall'"), "like \"30ms\""),
            (ACCEPT.replace("30%", "2KiB"), "needs `metric`"),
            (ACCEPT.replace("'30%'", "'2KB'\nmetric = 'host_memory'"), "decimal or binary"),
            (ACCEPT.replace("up_to = '30%'", "metric = 'host_memory'"), "a bound like \"2KiB\""),
            (ACCEPT.replace("[[accept]]", "[accept]"), "double brackets"),
            (format!("{ACCEPT}{ACCEPT}until = '31/01/2027'"), "number 2: `until` takes a date"),
            (format!("{ACCEPT}threshold = '2%'"), "move that above"),
        ];
        for (text, words) in mistakes {
            let error = parse(&text, TODAY).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn the_longest_matching_glob_sets_the_threshold() {
        let policy =
            parse("threshold = '2%'\nignore = ['b']\n[thresholds]\n'a/*=1' = '9%'\n'a' = '5%'", TODAY)
                .unwrap();
        let threshold = |id| policy.threshold_of(&CaseId::new(id));
        assert_eq!(
            [threshold("a/x=1"), threshold("a/x=2"), threshold("c")],
            [0.09, 0.05, 0.02].map(|t| Some(Percent(t)))
        );
        assert!(policy.ignores(&CaseId::new("b/x=1")));
    }

    #[test]
    fn mistakes_are_named() {
        let error = |text| parse(text, TODAY).unwrap_err().to_string();
        assert!(error("treshold = '1%'").contains("Did you mean `threshold`?"));
        assert!(error("threshold = 0.05").contains("in quotes"));
        assert!(error("[thresholds]\nignore = ['a']").contains("move it above"));
        assert!(error("\n\nignore = [").starts_with("line 3"));
    }
}
