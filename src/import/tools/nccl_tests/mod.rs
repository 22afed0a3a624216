//! nccl-tests and rccl-tests: the cases that all their formats come to.

mod json;
mod rccl_report;
mod row;
mod text;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::import::sheet::{Sheet, described};
use crate::model::{Bytes, CaseId, Clock, Collective, FailureKind, Route, Setting, Via};
pub use json::JSON;
pub use rccl_report::{RCCL_CSV, RCCL_JSON};
pub use text::TEXT;

pub const TOOL: &str = "nccl-tests";
const LIBRARY: &str = "collective library";

/// One run of one test program.
#[derive(Default)]
struct Test {
    collective: String,
    /// The number of ranks. Like `nodes`, it is zero if the output does not say.
    ranks: usize,
    nodes: usize,
    /// The settings that are not at their defaults, if the output shows them.
    settings: Option<BTreeMap<Setting, String>>,
    /// Whether the program's last check failed.
    is_out_of_bounds: bool,
}

/// Half a line of the table: in place or out of place.
#[derive(Clone, Debug, Default)]
struct Row {
    size: u64,
    dtype: String,
    op: String,
    root: String,
    in_place: bool,
    microseconds: Option<f64>,
    wrong: Option<String>,
    /// The algorithm and the protocol that the library chose, where the table shows them.
    choices: BTreeMap<String, String>,
}

impl Test {
    /// Keeps a setting unless it is at its default.
    fn set(&mut self, setting: Setting, value: Option<&str>) {
        let settings = self.settings.get_or_insert_default();
        settings.extend(
            value
                .filter(|&value| value != setting.default_value() && !value.is_empty())
                .map(|value| (setting, value.to_lowercase())),
        );
    }

    fn record(&self, rows: impl IntoIterator<Item = Row>, sheet: &mut Sheet) -> Result<()> {
        sheet.test = CaseId::new(TOOL).with("collective", &self.collective);
        let placed = if self.ranks > 0 { sheet.test.with("ranks", self.ranks) } else { sheet.test.clone() };
        let via = match (self.nodes, self.ranks) {
            (_, 1) => Some(Via::Device),
            (0, _) => None,
            (1, _) => Some(Via::PeerLink),
            _ => Some(Via::Network),
        };
        let mut any_wrong = false;
        for row in rows.into_iter().filter(|row| row.size > 0) {
            let axes = [("dtype", &row.dtype), ("op", &row.op), ("root", &row.root)];
            let id = axes
                .iter()
                .filter(|(_, value)| !["", "none", "-1"].contains(&value.as_str()))
                .fold(placed.clone(), |id, (key, value)| id.with(key, value));
            let mut case = described(
                id.with("place", if row.in_place { "in" } else { "out" }).with("size", Bytes(row.size)),
            );
            case.work.bus_factor = bus_factor(&self.collective, self.ranks);
            case.work.settings = self.settings.clone();
            (case.route, case.clock, case.facts) =
                (via.map(Route::among_devices), Some(Clock::Host), row.choices);
            match (row.wrong, row.microseconds) {
                (Some(wrong), _) => {
                    any_wrong = true;
                    let message = format!("the test's own check found wrong elements ({wrong})");
                    sheet.fail(case, FailureKind::Corrupt, message)?;
                }
                (None, Some(time)) => sheet.time(case, time * 1e3)?,
                (None, None) => {}
            }
        }
        if self.is_out_of_bounds && !any_wrong {
            sheet.fail_job(FailureKind::Corrupt, "the test reports values out of bounds")?;
        }
        Ok(())
    }
}

/// Some versions spell the names without their underscores.
fn bus_factor(name: &str, ranks: usize) -> Option<f64> {
    let is_named = |known: &&Collective| known.name().replace('_', "") == name.replace('_', "");
    Collective::ALL.iter().find(is_named).filter(|_| ranks > 0).map(|known| known.bus_factor(ranks))
}
