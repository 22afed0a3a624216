//! gpu-runs: one JSON line for each run, which maps a case to its samples in nanoseconds.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use regex::Regex;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

use crate::import::formats::{JsonFormat, Layout};
use crate::import::log::{Document, pattern};
use crate::import::names::Names;
use crate::import::sheet::{Sheet, check_limits, described};
use crate::model::CaseId;

pub const JSON: JsonFormat = JsonFormat { tool: "gpu-runs", claims, layout: Layout::Runs, read };

/// Whether the document starts `{"name": [` and goes on with a number, even one in quotes, or with nothing.
pub fn claims(document: &Document) -> bool {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^\{\s*"([^"\\]|\\.)*"\s*:\s*\[\s*([^{"\[\s]|"[\d.]+")"#));
    !document.has("benchmarks") && !document.has("nccl_version") && START.is_match(&document.text)
}

/// Cases in the order of the file.
struct Line(Vec<(String, Vec<f64>)>);

impl<'de> Deserialize<'de> for Line {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Line {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object that maps each case to its samples")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
            check_limits(self.0.len(), 0).map_err(A::Error::custom)?;
        }
        Ok(self)
    }
}

fn read(document: &Document, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let Line(cases) =
        serde_json::from_str(&document.text).map_err(|error| match document.problem(&error) {
            problem if problem.to_string().contains("limit") => problem,
            problem => anyhow!("{problem} (times must be positive, finite numbers, without quotes)"),
        })?;
    for (id, samples) in cases {
        ensure!(!samples.is_empty(), "case {id} has no samples");
        sheet.times(described(CaseId::new(id)), samples)?;
    }
    sheet.has_routes_in_ids = true;
    sheet.run += 1;
    Ok(())
}
