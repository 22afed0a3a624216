//! `cargo xtask VERB` is the release build of `hiplab VERB`, plus a few chores of this repository.

mod bench;
mod dist;
mod evaluate;
mod faults;
mod kernels;
mod pages;
mod peers;
mod product;
mod scale;
mod synthetic;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Result, bail};

use product::Product;

const CHORES: &str = "Chores of this repository (HIPLAB_BIN names a binary to use instead of building one):
  dist                     make a release archive
  evaluate [--trials N] [--splits DIRECTORY]
                           try the statistics on recorded runs, for docs/statistics.md
  evaluate --faults [FAULT or GROUP…] [-- FLAG…]
                           which faults of tests/faults the gate catches, for docs/faults.md; the flags go to `hiplab ab`
  scale                    time importing and judging on large inputs, for docs/performance.md
  pages                    time writing, opening and searching large pages, for docs/reports.md
  kernels [FLAG…]          our kernels against the device's copy rate and the collective library
  peers nvbandwidth BINARY [FLAG…]
  peers nccl-tests DIRECTORY RANKS [FLAG…]
                           our figures beside another tool's; the flags go to `hiplab run`. HIPLAB_ROUNDS gives the
                           number of rounds, and HIPLAB_ONLY a regular expression for the rows to measure
";

fn main() -> ExitCode {
    match run(&std::env::args_os().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn run(arguments: &[OsString]) -> Result<()> {
    let words: Vec<_> = arguments.iter().map(|argument| argument.to_str().unwrap_or_default()).collect();
    match words[..] {
        ["dist"] => dist::run(&Product::build()?),
        ["evaluate", ref words @ ..] if words.contains(&"--help") => {
            println!("{CHORES}");
            Ok(())
        }
        ["evaluate", "--faults", ref words @ ..] => faults::run(&Product::build()?, words),
        ["evaluate", ref flags @ ..] => evaluate::run(flags),
        ["pages"] => pages::run(&Product::build()?),
        ["scale"] => scale::run(&Product::build()?),
        ["kernels", ref flags @ ..] => kernels::run(&Product::build()?, flags),
        ["peers", "nvbandwidth", binary, ref flags @ ..] => {
            peers::nvbandwidth(&Product::build()?, binary, flags)
        }
        ["peers", "nccl-tests", directory, ranks, ref flags @ ..] => {
            peers::nccl_tests(&Product::build()?, directory, ranks, flags)
        }
        ["dist" | "pages" | "scale" | "peers", ..] => {
            bail!("that is not how this chore is called.\n{CHORES}")
        }
        _ => {
            if matches!(words[..], [] | ["help" | "--help" | "-h"]) {
                println!("{CHORES}");
            }
            // It takes this process's place, so its exit code and its signals are its own.
            Err(Product::build()?.command().args(arguments).exec().into())
        }
    }
}
