//! The `hiplab` command, used as its users would. No test here depends on how fast anything ran:
//! verdicts come from seeded figures, or from the stand-in's virtual clock.

mod ab;
mod accepting;
mod browser;
mod ci_files;
mod collectives;
mod comment;
mod compatibility;
mod configuration;
mod controls;
mod data_branch;
mod durability;
mod faults;
mod fleet;
mod formats;
mod guides;
mod imports;
mod judging;
mod launchers;
mod layering;
mod left_out;
mod losses;
mod measuring;
mod mixed_logs;
mod one_log;
mod outputs;
mod pages;
mod processes;
mod real_libraries;
mod replay;
mod reruns;
mod scan;
mod stored;
mod support;
mod sweep;
mod weakening;
