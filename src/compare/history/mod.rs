//! Change points and trends over the recordings of a baseline.

mod change_points;
mod fleet_wide;
mod series;
mod stopped_series;
mod timeline;

pub use change_points::{Event, EventScope};
pub use series::{Change, Point, Series};
pub use timeline::History;
