//! The HTML reports: one offline file each, which reads without script.
//!
//! A page is a heading and a list of sections, and a section is a list of the blocks of `document`. Blocks
//! hold numbers and unescaped text, which the templates in templates/report format and escape.

mod chart;
mod comparison;
mod data_sheet;
mod document;
mod fleet;
mod history;
mod limits;
mod sweep;

pub use comparison::{comparison, recording};
pub use fleet::fleet;
pub use history::history;
pub use sweep::sweep;
