//! A short measurement of a machine, for cross-checks and for estimates of time.

mod cross_checks;
mod estimate;
#[cfg(test)]
mod tests;

use anyhow::{Result, anyhow};

pub use cross_checks::{Agreement, CrossCheck, cross_checks};
pub use estimate::MachineSpeeds;

use super::Schedule;
use crate::harness::{Lab, Measurement, Method, Observer, default_sampling};
use crate::model::{BackendKind, Bytes, Profile, Recording, Selection};

/// Regular expressions for the starts of the ids.
const CASES: [&str; 5] = [
    "peer_copy/pattern=self/engine=(api|kernel)/src=0/dst=0/peer=off/clock",
    "peer_copy/pattern=(pair|one_to_all)/engine=(api|kernel)/.*/drive=push/peer=on/clock=device",
    "peer_copy/pattern=pair/engine=api/src=0/dst=1/drive=push/peer=on/clock=host",
    "stream_memcpy/dir=(h2d|d2h)/memory=pinned/call=async/stream=non_blocking/(device=[0-9]+/)?threads=1/clock=device",
    "runtime/op=make_communicators",
];

pub fn first_look(lab: &Lab, observer: &mut dyn Observer) -> Result<Recording> {
    let backend = lab.hardware().backend;
    let filter = format!("^({})", CASES.join("|")).try_into().map_err(|reason: String| anyhow!(reason))?;
    let mut selection =
        Selection { profile: Some(Profile::Standard), filter: Some(filter), ..Selection::default() };
    // On a GPU, source and destination together are larger than any cache.
    let is_a_gpu = matches!(backend, BackendKind::Amd | BackendKind::Nvidia);
    selection.overrides.sizes = vec![if is_a_gpu { Bytes::mib(256) } else { Bytes::mib(1) }];
    // The stand-in's clock is exact, so one batch will do.
    let sampling =
        (backend != BackendKind::StandIn).then(|| default_sampling(Profile::Quick, lab.is_host(), 0));
    let method = Method { selection, sampling, commit: None, criterion_output: None, has_controls: false };
    let mut measurement = Measurement::new([lab], method, observer)?;
    Schedule::fixed(1).run_all(&mut measurement, observer)?;
    let [recording] = measurement.recordings();
    Ok(recording)
}
