//! Many nodes at once: against their limits and each other, or each against itself before.

mod before_after;
mod component;
mod criteria;
mod environment;
mod fault_localization;
mod hardware;
mod limits;
mod missing_cases;
mod multi_node_jobs;
mod node;
mod peer_comparison;
mod peer_outliers;
mod pooled_test;
mod result;
mod staleness;
mod tolerance;

pub use before_after::compare_upgrade;
pub use criteria::Criteria;
pub use limits::generate_limits;
pub use node::{
    LimitCheck, LostFile, NodeCaseResult, NodeDiagnostic, NodeFinding, NodeResult, ReferenceKind, Scope,
};
pub use peer_comparison::{compare_peers, find_outlier_components};
pub use result::{Fleet, FleetMode, Sensitivity};
pub use staleness::retire_machines;
