//! The command line: a file for each verb, and the only code that prints.

mod ab;
mod base_commit;
mod baseline;
mod bench;
mod calibrate;
mod check;
mod comment;
mod compare;
mod completions;
mod console;
mod doctor;
mod exit;
mod flags;
mod fleet;
mod fleet_sides;
mod history;
mod import;
mod init;
mod launched;
mod list;
mod log_flags;
mod outputs;
mod report;
mod run;
mod save;
mod sides;
mod sweep;
mod variants;
mod verdict;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use exit::Exit;
use flags::Places;

use crate::harness;

/// Tells whether GPU data movement got slower, where, and how sure that is
#[derive(Parser)]
#[command(
    name = "hiplab",
    version,
    after_help = "Start with `hiplab check`. In a checkout, write `cargo xtask` for `hiplab`.

Exit codes: 0 no regression, 1 regression, 2 bad usage or input,
            3 a case failed or went missing, 4 a regression is suspected, or too little could be judged"
)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    places: Places,
}

#[derive(Subcommand)]
enum Verb {
    Check(check::Check),
    Run(run::Run),
    Compare(compare::Compare),
    Ab(Box<ab::Ab>),
    Baseline(baseline::Baseline),
    Report(report::Report),
    History(history::History),
    Fleet(fleet::Fleet),
    Import(import::Import),
    List(list::List),
    Verify(verify::Verify),
    Doctor(doctor::Doctor),
    Calibrate(calibrate::Calibrate),
    Comment(comment::Comment),
    Init(init::Init),
    Completions(completions::Completions),
}

pub fn main() -> ExitCode {
    conclude(|| {
        let Cli { verb, places } = match Cli::try_parse() {
            Ok(cli) => cli,
            Err(error) if error.use_stderr() => {
                let arguments: Vec<_> = std::env::args_os().collect();
                console::print_usage_error(&error);
                outputs::withdraw_named(&arguments);
                // To `git bisect run`, 2 would mean "bad".
                let is_bisecting = arguments.iter().any(|argument| argument == "--bisect");
                return Ok(if is_bisecting { Exit::Abort } else { Exit::BadInput });
            }
            Err(help) => help.exit(),
        };
        match verb {
            Verb::Check(verb) => verb.run(&places),
            Verb::Run(verb) => verb.run(&places),
            Verb::Compare(verb) => verb.run(&places),
            Verb::Ab(verb) => verb.run(&places),
            Verb::Baseline(verb) => verb.run(&places),
            Verb::Report(verb) => verb.run(&places),
            Verb::History(verb) => verb.run(&places),
            Verb::Fleet(verb) => verb.run(&places),
            Verb::Import(verb) => verb.run(&places),
            Verb::List(verb) => verb.run(),
            Verb::Verify(verb) => verb.run(&places),
            Verb::Doctor(verb) => verb.run(&places),
            Verb::Calibrate(verb) => verb.run(&places),
            Verb::Comment(verb) => verb.run(&places),
            Verb::Init(verb) => verb.run(),
            Verb::Completions(verb) => verb.run(),
        }
    })
}

pub fn bench(suite: Option<&str>) -> ExitCode {
    conclude(|| bench::main(suite))
}

fn conclude(work: impl FnOnce() -> Result<Exit>) -> ExitCode {
    let exit = harness::serve_if_worker().and_then(|()| work()).unwrap_or_else(|error| {
        console::say(&format!("error: {error:#}"));
        match error {
            _ if error.is::<harness::RankLost>() => Exit::Broken,
            _ if error.is::<flags::NoGpu>() => Exit::NotJudged,
            _ => Exit::BadInput,
        }
    });
    exit.into()
}
