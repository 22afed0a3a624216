//! Settings of another tool that change what its figures mean.

use super::choice;

choice! {
    pub enum Setting {
        /// How many times a captured graph is launched.
        Graph = "graph",
        /// `cputime`, where the tool gives the time of the calls and not of the work.
        Timer = "timer",
        Algorithm = "algorithm",
        Protocol = "protocol",
        /// How many operations are grouped into one.
        Aggregation = "aggregation",
        /// The offset of the buffers from an aligned address.
        Misalignment = "misalignment",
    }
}

impl Setting {
    /// The setting that an environment variable of the collective library controls.
    pub fn of_variable(name: &str) -> Option<Self> {
        match name {
            "NCCL_ALGO" => Some(Self::Algorithm),
            "NCCL_PROTO" => Some(Self::Protocol),
            _ => None,
        }
    }

    /// The setting's value when it is not set.
    pub fn default_value(self) -> &'static str {
        match self {
            Self::Graph | Self::Misalignment => "0",
            Self::Aggregation => "1",
            Self::Timer => "time",
            Self::Algorithm | Self::Protocol => "any",
        }
    }
}
