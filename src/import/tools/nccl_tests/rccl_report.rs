//! The CSV and the JSON that rccl-tests writes with `--output_file`. They have the same fields.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::{Row, TOOL, Test};
use crate::import::formats::{JsonFormat, Layout, TextFormat};
use crate::import::log::Landmark::{Body, Opening};
use crate::import::log::{Document, Section, figure};
use crate::import::names::{Names, known_collective};
use crate::import::sheet::Sheet;
use crate::import::tools::{list, whole_number, word};

pub const RCCL_CSV: TextFormat = TextFormat {
    tool: TOOL,
    landmarks: &[
        Opening(r#"(?i)"?num[ _]?cycle"? ?[,; ] ?"?collective"#),
        // A header whose columns were moved or deleted, so that the error can say so.
        Body(r#"(?i)\b(inplace"?[,;].*[,;] ?"?busbw|busbw"?[,;].*[,;] ?"?inplace)\b"#),
        Body(r#""?\b\d+"?[,; ] ?"?[A-Z][A-Za-z]+"?([,; ] ?"?\d+"?){3,5}[,; ] ?"?[a-z]\w+"?[,; ]"#),
    ],
    read: read_csv,
};

pub const RCCL_JSON: JsonFormat = JsonFormat {
    tool: TOOL,
    claims: |document| document.has("busBw") && document.has("inPlace"),
    layout: Layout::Rows,
    read: read_json,
};

/// The fields of a row, by their [`label`]s.
type Fields = HashMap<String, String>;

fn label(text: &str) -> String {
    text.to_lowercase().replace([' ', '_', '"'], "")
}

fn read_csv(section: &Section, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let first = section.lines.first().map_or("", |line| &line.text);
    ensure!(
        label(first).starts_with("numcycle"),
        "line {}: this looks like rccl-tests' CSV, but without the header that the tool writes, which starts \
         with numCycle and collective",
        section.first_line()
    );
    // A spreadsheet may have saved it with semicolons and decimal commas, or with tabs.
    let delimiter = ";,".bytes().find(|&mark| first.as_bytes().contains(&mark)).unwrap_or(b' ');
    let last_line = section.lines.last().map(|line| line.number);
    let mut labels = Vec::new();
    section.each_line(|line, _| {
        let mut fields = fields(&line.text, delimiter)?;
        if labels.is_empty() {
            labels = fields.iter().map(|field| label(field)).collect();
            return Ok(());
        }
        if fields.first().is_none_or(|cycle| whole_number("cycle", cycle).is_err()) {
            sheet.pass_over(line);
            return Ok(());
        }
        // Some versions leave the column `nodes` out of the header.
        if fields.len() == labels.len() + 1
            && labels.len() > 2
            && !labels.iter().any(|label| label == "nodes")
        {
            labels.insert(2, "nodes".to_owned());
        }
        if fields.len() < labels.len() && Some(line.number) == last_line {
            sheet.is_cut = true;
            return Ok(());
        }
        ensure!(
            fields.len() == labels.len(),
            "the row has {} fields, and the header {}",
            fields.len(),
            labels.len()
        );
        fields.iter_mut().for_each(|field| *field = field.replace(',', "."));
        record(&labels.iter().cloned().zip(fields).collect(), sheet)
    })?;
    sheet.is_cut |= sheet.cases.is_empty();
    Ok(())
}

fn fields(line: &str, delimiter: u8) -> Result<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(delimiter)
        .buffer_capacity(line.len() + 1)
        .from_reader(line.as_bytes());
    let record = reader.records().next().transpose()?.unwrap_or_default();
    // Quotes after a space are not CSV's own.
    let mut fields: Vec<_> = record.iter().map(|field| field.trim_matches([' ', '"']).to_owned()).collect();
    while fields.pop_if(|last| last.is_empty()).is_some() {}
    Ok(fields)
}

fn read_json(document: &Document, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let document = document.value()?;
    // Older versions write one object a line.
    let rows = if document.is_array() { list(&document) } else { std::slice::from_ref(&document) };
    for (number, row) in (1..).zip(rows.iter().filter_map(|row| row.as_object())) {
        let fields = row.iter().filter_map(|(key, value)| Some((label(key), word(value)?)));
        record(&fields.collect(), sheet).with_context(|| format!("in row {number}"))?;
    }
    Ok(())
}

fn record(fields: &Fields, sheet: &mut Sheet) -> Result<()> {
    let text = |labels: &[&str]| labels.iter().find_map(|&label| fields.get(label)).map(String::as_str);
    let required = |labels: &[&str]| text(labels).with_context(|| format!("it has no `{}`", labels[0]));
    let whole = |label: &str| text(&[label]).map(|text| whole_number(label, text)).transpose();
    let name = required(&["collective", "name"])?;
    let processes = whole("ranks")?;
    let gpus = whole("gpusperrank")?.or(whole("gpus")?).unwrap_or(u64::from(processes.is_some()));
    let test = Test {
        collective: known_collective(name).map_or_else(|| name.to_lowercase(), str::to_owned),
        ranks: processes.unwrap_or(1).saturating_mul(gpus) as usize,
        // A build without MPI has one process.
        nodes: whole("nodes")?.unwrap_or(u64::from(processes.is_none())) as usize,
        ..Test::default()
    };
    let wrong = text(&["#wrong", "wrong"]).unwrap_or("N/A");
    let row = Row {
        size: whole("size")?.context("it has no `size`")?,
        dtype: required(&["type"])?.to_owned(),
        op: text(&["redop"]).unwrap_or_default().to_owned(),
        in_place: whole("inplace")? == Some(1),
        microseconds: figure(required(&["time"])?)?,
        wrong: figure(wrong)?.is_some_and(|count| count != 0.0).then(|| wrong.to_owned()),
        ..Row::default()
    };
    sheet.repeats_are_samples = whole("numcycle")? > Some(0);
    test.record([row], sheet)
}
