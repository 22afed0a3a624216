//! The words every other part shares: ids, units, cases, outcomes and recordings. No I/O.

mod case;
mod case_result;
mod choice;
mod control;
mod environment;
mod hardware;
mod id;
mod metric;
mod numeric;
mod outcome;
mod placement;
mod policy;
mod recording;
mod route;
mod selection;
mod shell;
mod text;
mod units;

pub use case::{Axes, CaseInfo, Work};
pub use case_result::{CaseResult, Overall};
pub(crate) use choice::choice;
pub use control::{Control, ControlKind};
pub use environment::{Environment, Gpu, Library, Warning};
pub use hardware::{BackendKind, Hardware, Link, LinkKind, Machine};
pub use id::{CaseId, IdGlob};
pub use metric::{Metric, MetricName};
pub use numeric::{DataType, ReduceOp};
pub use outcome::{Failure, FailureKind, Figures, Outcome, Run};
pub use placement::{MAX_RANKS, Mode, Placement, PlacementRequest, Seat};
pub use policy::Policy;
pub use recording::{Build, FollowUp, Recording, RecordingId, Replay, RunInfo, Sampling};
pub use route::{Clock, End, MemoryKind, Route, Via};
pub use selection::{IdFilter, Overrides, Profile, Selection};
pub use shell::Word;
pub use text::{count, digest, inert, near_miss, plain};
pub use units::{Bytes, DeviceId, Nanos, NumaNode, Percent, Rank, three_digits};
