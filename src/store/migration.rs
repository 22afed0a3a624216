//! Bringing a recording of an earlier format version up to the current one, in memory.

use std::collections::HashSet;

use crate::model::{BackendKind, CaseInfo, CaseResult, Clock, DeviceId, End, IdGlob, Recording, Route, Via};

/// No link to a host carries this many GB/s.
const FASTER_THAN_A_HOST_LINK: f64 = 450.0;

/// Format 2 only adds to format 1, and of its additions only routes, clocks and one setting can be inferred.
/// Format 3 only adds to format 2, and none of its additions can be inferred.
pub(super) fn migrate(recording: &mut Recording) {
    if recording.schema == 1 {
        infer_routes(&mut recording.cases);
        // The workers of format 1 had this setting, which that format did not record.
        if !matches!(recording.hardware.backend, BackendKind::Host | BackendKind::Imported) {
            recording.environment.settings.entry("NCCL_MULTI_RANK_GPU_ENABLE".into()).or_insert("1".into());
        }
    }
    let duplicates: IdGlob = "*scatter/batch=rccl_tests/*".parse().expect("this glob is valid");
    if recording.schema == 2 && recording.cases.iter().any(|result| duplicates.matches(&result.case.id)) {
        recording.selection.retired.push(duplicates);
    }
    recording.schema = Recording::SCHEMA;
}

/// Gives each case the route and the clock that its id and its rate suggest, if any. This is only
/// for sources that cannot declare them: format 1, and gpu-runs files.
pub fn infer_routes(results: &mut [CaseResult]) {
    let is_fast = |result: &&CaseResult| {
        let mut times = result.measured().flat_map(|(_, figures)| &figures.samples);
        result
            .case
            .work
            .bytes
            .is_some_and(|bytes| times.any(|&time| bytes.per(time) > FASTER_THAN_A_HOST_LINK))
    };
    let fast_series: HashSet<_> =
        results.iter().filter(is_fast).map(|result| result.case.series().to_owned()).collect();
    for CaseResult { case, .. } in results {
        let on_device = fast_series.contains(case.series()).then(|| Route::among_devices(Via::Device));
        case.route = route_in_id(case).or(on_device);
        case.clock = case.id.get("clock").unwrap_or(case.id.suite()).parse::<Clock>().ok();
    }
}

fn route_in_id(case: &CaseInfo) -> Option<Route> {
    let (id, axes) = (&case.id, &case.axes);
    let has_word = |words: &[&str]| words.iter().any(|word| id.as_str().contains(word));
    let host = if has_word(&["pageable"]) { End::PAGEABLE } else { End::PINNED };
    let gpu = End::device(axes.source.or(axes.destination).or(id.named_gpu()).unwrap_or(DeviceId(0)));
    let (from, to) = (End::device(axes.source), End::device(axes.destination));
    let crosses_a_link = match case.facts.get(CaseInfo::LINK) {
        Some(kind) => kind != "same_device",
        None => from != to || axes.rank_map.windows(2).any(|ranks| ranks[0] != ranks[1]),
    };
    let among_devices = if crosses_a_link { Via::PeerLink } else { Via::Device };

    let via = match id.suite() {
        // This tool's device numbers count CPUs too.
        "rocm-bandwidth-test" => return None,
        _ if has_word(&["d2h", "_to_host", "download"]) => return Some(Route::between(gpu, host)),
        suite
            if suite == "stream_memcpy" && from == to
                || has_word(&["h2d", "dir=both", "host_to_", "upload"]) =>
        {
            return Some(Route::between(host, gpu));
        }
        _ if matches!(id.get("op"), Some("alloc_free" | "register")) => Via::Host,
        _ if id.get("engine") == Some("staged") => Via::HostLink,
        _ if id.get("nodes").is_some_and(|nodes| nodes != "1") => Via::Network,
        "peer_copy" => among_devices,
        _ if axes.source.and(axes.destination).is_some() || !axes.rank_map.is_empty() => among_devices,
        _ => return None,
    };
    Some(Route { from, to, via })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Bytes, CaseId, Nanos, Outcome};

    #[test]
    fn a_whole_sweep_is_on_the_device_if_one_size_is_too_fast_for_a_host_link() {
        let case = |series: &str, size: Bytes, time: f64| {
            let mut case = CaseInfo::named(CaseId::new(format!("{series}/{}", size.0)));
            (case.axes.size, case.work.bytes) = (Some(size), Some(size));
            CaseResult::once(case, Outcome::measured(vec![Nanos(time)]))
        };
        let mut results = [
            case("host/copy", Bytes::kib(4), 4e3),
            case("host/copy", Bytes::mib(64), 35e3),
            case("device/d2h", Bytes::mib(64), 1.2e6),
            case("threads9", Bytes::mib(64), 1.2e6),
        ];
        infer_routes(&mut results);
        assert_eq!(
            results.map(|result| (result.case.route.map(|route| route.via), result.case.clock)),
            [
                (Some(Via::Device), Some(Clock::Host)),
                (Some(Via::Device), Some(Clock::Host)),
                (Some(Via::HostLink), Some(Clock::Device)),
                (None, None),
            ]
        );
    }
}
