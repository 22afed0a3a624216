//! What the tests share.

mod figures;
pub mod forge;
mod logs;
mod site;
mod stand_in;

pub use figures::{Figures, eight_gpus, sweep};
pub use logs::{days_ago, nccl_log};
pub use site::{Site, repository, wait_until};
pub use stand_in::{build_cached, compile, imitating, stand_in};

use std::io::Write;

/// Whether something optional is there. If not, the test says so and ends; CI makes that a failure.
pub fn needs(what: &str, is_there: bool) -> bool {
    if !is_there {
        assert!(std::env::var_os("HIPLAB_TEST_EVERYTHING").is_none(), "this test needs {what}");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // Past the test runner, which hides what passing tests print.
        std::io::stderr().write_all(format!("SKIPPED {test}: it needs {what}\n").as_bytes()).unwrap();
    }
    is_there
}

pub fn needs_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    needs(name, std::env::split_paths(&path).any(|directory| directory.join(name).is_file()))
}

/// The text of `key` in each object of a JSON array.
pub fn each<'a>(list: &'a serde_json::Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|object| object[key].as_str().unwrap()).collect()
}
