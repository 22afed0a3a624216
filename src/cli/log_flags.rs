//! The flags of every verb that reads other tools' output.

use clap::Args;

use crate::import::{Hints, HostSource, Tool};

#[derive(Args)]
pub struct LogFlags {
    /// The collective of each log that does not name its own
    #[arg(id = "collectives", long = "name", value_name = "LIST", value_delimiter = ',')]
    names: Vec<String>,
    /// Read only this tool's output, from logs that hold several [default: all of them]
    #[arg(id = "tool", long = "from", value_name = "TOOL")]
    tool: Option<Tool>,
    /// Take each log's host from its path, whatever the log itself says
    #[arg(long)]
    host_in_path: bool,
}

impl LogFlags {
    pub fn hints(&self) -> Hints {
        Hints {
            names: self.names.clone(),
            tool: self.tool,
            command: None,
            host_source: if self.host_in_path { HostSource::Path } else { HostSource::default() },
        }
    }

    /// Each flag that was given, with its value, for a command that reads the same logs.
    pub fn given(&self) -> Vec<(&'static str, String)> {
        let names = (!self.names.is_empty()).then(|| ("name", self.names.join(",")));
        names.into_iter().chain(self.tool.map(|tool| ("from", tool.name().to_owned()))).collect()
    }
}
