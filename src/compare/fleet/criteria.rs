//! What the nodes of a fleet are held to.

use std::time::Duration;

use crate::model::{Limit, Percent, Policy};

#[derive(Default)]
pub struct Criteria {
    pub policy: Policy,
    /// The least departure from its peers that is a finding in steady work.
    pub threshold: Option<Percent>,
    pub limits: Vec<Limit>,
    /// The hosts that should have sent a recording.
    pub expected: Vec<String>,
    pub max_age: Option<Duration>,
    /// Whether the user vouches for the nodes, so that one needs no peer.
    pub is_known_good: bool,
}
