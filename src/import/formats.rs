//! The table of formats. A new one is a file in `tools`, and a row here.

use std::sync::LazyLock;

use anyhow::Result;

use super::log::{Document, Landmark, Landmarks, Section};
use super::names::Names;
use super::sheet::Sheet;
use super::tools::{
    cuda_bandwidth, cuda_p2p, google_benchmark, gpu_runs, nccl_tests, nvbandwidth, nvbench, osu,
    rocm_bandwidth_test, superbench, transfer_bench,
};
use crate::model::near_miss;

pub struct TextFormat {
    pub tool: &'static str,
    pub landmarks: &'static [Landmark],
    pub read: fn(&Section, &mut Names, &mut Sheet) -> Result<()>,
}

pub struct JsonFormat {
    pub tool: &'static str,
    pub claims: fn(&Document) -> bool,
    pub layout: Layout,
    pub read: fn(&Document, &mut Names, &mut Sheet) -> Result<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The document is written at the end, so a cut one is a damaged file.
    Whole,
    /// The document is written as the test goes, so a cut one is what a stopped job leaves.
    Growing,
    /// Like `Growing`, and each document adds rows to those of the one before.
    Rows,
    /// Each document adds runs to those of the one before.
    Runs,
}

pub const TEXT: [TextFormat; 8] = [
    nccl_tests::TEXT,
    nccl_tests::RCCL_CSV,
    nvbandwidth::TEXT,
    transfer_bench::TEXT,
    rocm_bandwidth_test::TEXT,
    osu::TEXT,
    cuda_p2p::TEXT,
    cuda_bandwidth::TEXT,
];

/// No two of these formats claim the same document.
pub const JSON: [JsonFormat; 7] = [
    nccl_tests::JSON,
    nccl_tests::RCCL_JSON,
    nvbandwidth::JSON,
    nvbench::JSON,
    google_benchmark::JSON,
    superbench::JSON,
    gpu_runs::JSON,
];

pub static LANDMARKS: LazyLock<Landmarks> =
    LazyLock::new(|| Landmarks::new(TEXT.iter().map(|format| format.landmarks)));

/// A tool whose files can be read, as `--from` names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tool(pub(super) &'static str);

impl Tool {
    fn all() -> Vec<&'static str> {
        let mut tools: Vec<_> =
            TEXT.iter().map(|format| format.tool).chain(JSON.iter().map(|format| format.tool)).collect();
        tools.sort_by_key(|tool| tool.to_lowercase());
        tools.dedup();
        tools
    }

    pub fn name(self) -> &'static str {
        self.0
    }
}

impl std::str::FromStr for Tool {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let letters = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "").replace("rccl", "nccl");
        let all = Self::all();
        all.iter().find(|tool| letters(tool) == letters(text)).map(|tool| Self(tool)).ok_or_else(|| {
            format!("`{text}` is not one of {}.{}", all.join(", "), near_miss(text, all.iter().copied()))
        })
    }
}

/// Everything that can be read, for help and errors.
pub fn readable() -> String {
    let tools = Tool::all().join(", ").replace(nccl_tests::TOOL, "nccl-tests and rccl-tests");
    format!("its own recordings, Criterion directories, and the output of {tools}")
}
