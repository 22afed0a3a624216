//! The one place where files become text, with the limits that every reader shares.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::model::Bytes;

/// A recording of 5,000 cases and 10 runs is about 10 MiB.
const LARGEST_FILE: Bytes = Bytes::mib(256);

#[derive(Debug, thiserror::Error)]
#[error("the file is empty")]
pub struct EmptyFile;

/// Reads UTF-8, or UTF-16 as Windows shells write it, without a byte-order mark.
/// Errors name the file.
pub fn read_text(path: &Path) -> Result<String> {
    read(path).with_context(|| path.display().to_string())
}

fn read(path: &Path) -> Result<String> {
    let file = File::open(path)?;
    let mut length = file.metadata()?.len();
    let mut bytes = Vec::new();
    if length <= LARGEST_FILE.0 {
        bytes.reserve(length as usize + 1);
        length = file.take(LARGEST_FILE.0 + 1).read_to_end(&mut bytes)? as u64;
    }
    if length > LARGEST_FILE.0 {
        bail!("the file is larger than the limit of {}", LARGEST_FILE.rounded());
    }
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match &bytes[..] {
        [0x1f, 0x8b, ..] => bail!("the file is compressed; unpack it with gunzip first"),
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8_lossy(rest).into_owned(),
        _ => String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
    };
    if text.trim().is_empty() {
        bail!(EmptyFile);
    }
    if text.starts_with("version https://git-lfs") {
        bail!("the file is a Git LFS pointer; fetch its content with `git lfs pull`");
    }
    Ok(text)
}

/// Why JSON could not be read, in a reader's words.
pub fn json_problem(error: &serde_json::Error) -> String {
    let text = error.to_string();
    if error.is_eof() {
        "the file is truncated: it ends in the middle of its JSON".into()
    } else if text.starts_with("recursion limit") {
        "the JSON is nested deeper than the limit of 128 levels".into()
    } else if text.len() > 200 {
        // The parser quotes the offending value, however long.
        format!("an unexpected value at line {} column {}", error.line(), error.column())
    } else {
        text
    }
}
