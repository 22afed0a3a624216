//! One table for a spreadsheet, with a row for each machine and case. Programs rely on its columns: add to
//! them at the end, and never change one.

use csv::{QuoteStyle, WriterBuilder};

use super::sheets::Sheet;
use crate::compare::CaseVerdict;
use crate::compare::fleet::NodeCaseResult;
use crate::model::{Nanos, plain, six_digits};

const COLUMNS: [&str; 18] = [
    "machine",
    "hardware",
    "date",
    "commit",
    "machine_verdict",
    "case",
    "verdict",
    "size_bytes",
    "runs",
    "time_ns",
    "gb_per_s",
    "busbw_gb_per_s",
    "base_ns",
    "change",
    "change_low",
    "change_high",
    "limit",
    "limit_ns",
];

/// A spreadsheet takes a cell for a formula by its first character, and rounds one that looks like a number.
/// An apostrophe before it keeps it text.
fn text(foreign: &str) -> String {
    let cell = plain(foreign);
    let is_live = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || cell.trim().parse::<f64>().is_ok();
    if is_live { format!("'{cell}") } else { cell }
}

fn number(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map_or_else(String::new, |value| six_digits(value).to_string())
}

fn cells(figure: &NodeCaseResult, is_judged: bool) -> [String; COLUMNS.len() - 5] {
    let (info, time) = (&figure.info, |time: Option<Nanos>| number(time.map(|time| time.0)));
    [
        text(info.id.as_str()),
        if figure.verdict == CaseVerdict::New && !is_judged { "measured" } else { figure.verdict.name() }
            .to_owned(),
        info.axes.size.map_or_else(String::new, |size| size.0.to_string()),
        figure.runs.to_string(),
        time(figure.time),
        number(figure.rate()),
        number(figure.bus_rate()),
        time(figure.base),
        number(figure.change().map(|change| change.0)),
        number(figure.interval.map(|[low, _]| low.0)),
        number(figure.interval.map(|[_, high]| high.0)),
        figure.limit.map_or_else(String::new, |bound| bound.to_string()),
        time(figure.limit.and_then(|bound| bound.most_time(info))),
    ]
}

/// A machine that has no figures still has a row.
pub fn table<'a>(sheets: impl IntoIterator<Item = Sheet<'a>>) -> String {
    // All text is quoted, since some spreadsheets divide cells at semicolons too.
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
    let write = || -> csv::Result<_> {
        writer.write_record(COLUMNS)?;
        for sheet in sheets {
            let machine = [
                text(sheet.machine),
                text(&sheet.hardware),
                sheet.time.map_or_else(String::new, |time| time.strftime("%FT%TZ").to_string()),
                text(sheet.commit.unwrap_or_default()),
                sheet.verdict.map_or("", CaseVerdict::name).to_owned(),
            ];
            let rows = sheet.figures.iter().map(|figure| cells(figure, sheet.verdict.is_some()));
            for row in rows.chain(sheet.figures.is_empty().then(Default::default)) {
                writer.write_record(machine.iter().chain(&row))?;
            }
        }
        Ok(writer.into_inner().map_err(|error| error.into_error())?)
    };
    String::from_utf8(write().expect("rows of one length go into memory")).expect("the cells are text")
}
