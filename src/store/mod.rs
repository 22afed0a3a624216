//! Files: recordings, the baselines that hold them, generated reports, limits, and hiplab.toml.

mod atomic;
mod baselines;
mod collection;
mod config;
mod format;
mod hostfile;
mod input;
mod limits;
mod migration;
mod reports;
mod software;

pub use atomic::{expect_writable, is_special, write_file};
pub use baselines::{BaselineName, Saved, Store};
pub use collection::{Collection, Member, Unreadable};
pub use config::read_config;
pub use format::{
    add_to_shared, entries, is_in_the_future, is_json_file, is_recording, means_damage, parse_recording,
    read_recording, write_recording,
};
pub use hostfile::read_hosts;
pub use input::{EmptyFile, json_problem, read_text};
pub use limits::{expect_room_for_limits, read_limits, write_limits};
pub use migration::infer_routes;
pub use reports::Reports;
pub use software::{KeptCopy, Manifest, Original, SoftwareCache};
