//! Faults that people have reported in HIP, RCCL and NCCL, as rules of the layer, and what a finding must say of each.

use std::cmp::Reverse;

use glob::Pattern;
use serde_json::Value;

/// What is wrong with the cases of a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    Time,
    Metric(&'static str),
    WrongData,
}

pub struct Fault {
    pub name: &'static str,
    pub what: &'static str,
    /// The rule that causes the fault, in the syntax of rules.hpp.
    pub rule: &'static str,
    pub symptom: Symptom,
    /// Globs for the cases of the operation that has the fault.
    pub cases: &'static [&'static str],
}

const fn fault(
    name: &'static str,
    what: &'static str,
    rule: &'static str,
    symptom: Symptom,
    cases: &'static [&'static str],
) -> Fault {
    Fault { name, what, rule, symptom, cases }
}

use Symptom::{Metric, Time, WrongData};

const COPIES: &[&str] =
    &["stream_memcpy/*", "peer_copy/*engine=[as]*", "memory/op=copy/*", "overlap/*load*", "overlap/*copy*"];
const DOWNLOADS: &[&str] =
    &["*dir=d2h*", "*dir=both*", "overlap/op=download/beside=*", "overlap/op=download/after=uploads*"];

/// The faults of a group touch different cases, or different metrics, and so can share an `ab`.
#[rustfmt::skip]
pub const GROUPS: [&[Fault]; 5] = [
    &[
        fault("tiny_sync", "tiny synchronous copies take twice as long", "synchronous bytes=1..4096 repeat=1", Time, &["stream_memcpy/*call=sync*"]),
        fault("slow_link", "peer copies take twice as long", "peer repeat=1", Time, &["peer_copy/*engine=api*"]),
        fault("all_reduce", "large all-reduces take twice as long", "all_reduce out_of_place bytes=33554432.. repeat=1", Time, &["all_reduce/*transport=ccl*", "overlap/op=all_reduce/*"]),
        fault("alltoall", "all-to-all takes twice as long", "alltoall repeat=1", Time, &["alltoall/*transport=ccl*"]),
        fault("band", "uploads of 164 to 202 KiB take twice as long", "upload bytes=167936..206848 repeat=1", Time, &["stream_memcpy/scan=aligned/dir=h2d*"]),
        fault("narrow_rows", "2D copies of narrow rows take twice as long", "rows bytes=1..64 repeat=1", Time, &["memory/op=copy_2d/rows=narrow*"]),
        fault("huge_pageable", "copies of over 2 GiB take twice as long", "host_link bytes=2147483648.. repeat=1", Time, &["memory/op=copy/*memory=pageable*"]),
        fault("start", "the runtime takes 0.5 s more to start", "start delay=500000000", Time, &["runtime/op=start_runtime/*"]),
        fault("serial_streams", "per-thread streams run one after the other", "per_thread serialise", Time, &["*stream=per_thread*", "*stream=mixed*"]),
        fault("group_leak", "each group call leaks 200 bytes", "group leak=200", Metric("host_memory"), &["*transport=ccl*"]),
        fault("device_leak", "each new stream leaks 64 KiB of device memory", "create_stream leak_device=65536", Metric("device_memory"), &["runtime/op=create_stream/*"]),
        fault("first_launch", "a graph's first launch overtakes the kernel before it", "graph first after_kernel overtake", WrongData, &["ordering/op=first_launch/*"]),
    ],
    &[
        fault("gather", "gather takes twice as long", "gather repeat=1", Time, &["gather/*transport=ccl*"]),
        fault("sendrecv", "sends and receives take twice as long", "send repeat=1", Time, &["sendrecv/*transport=ccl*", "*algo=send_recv*"]),
        fault("average", "averaging bf16 takes 0.4 ms more on each rank", "all_reduce average delay=400000", Time, &["all_reduce/*op=avg*"]),
        fault("collective_band", "all-reduces of 4 to 16 MiB take twice as long", "all_reduce out_of_place bytes=4194304..16777216 repeat=1", Time, &["all_reduce/scan=*"]),
        fault("unaligned", "unaligned peer copies take twice as long", "peer unaligned repeat=1", Time, &["peer_copy/scan=unaligned*"]),
        fault("mapped_file", "uploads from a mapped file take twice as long", "upload file repeat=1", Time, &["memory/*memory=file*"]),
        fault("managed", "copies of managed memory take twice as long", "managed repeat=1", Time, &["memory/*memory=managed*"]),
        fault("one_engine", "uploads and downloads share one engine", "host_link async bytes=1048576.. serialise", Time, &["stream_memcpy/dir=both*"]),
        fault("load", "the collective library takes 0.3 s more to load", "load_library delay=300000000", Time, &["runtime/op=load_library/*"]),
        fault("copy_leak", "each copy leaks 1 KiB", "copy leak=1024", Metric("host_memory"), COPIES),
        fault("two_windows", "an allocation's second window covers its first", "window alias", WrongData, &["ordering/op=two_windows/*"]),
        fault("lost_uploads", "1% of tiny uploads are lost", "upload async bytes=1..256 every=100 drop", WrongData, &["ordering/op=tiny_copies/dir=h2d/*"]),
        fault("overtaking", "a copy overtakes the kernel that fills its source", "download async after_kernel bytes=1048576..4194304 overtake", WrongData, &["ordering/op=copy_after_kernel/*"]),
        fault("no_cu", "the NoCU kind of copy writes nothing", "no_cu drop", WrongData, &["memory/op=copy_no_cu/*"]),
    ],
    &[
        fault("after_uploads", "downloads take twice as long once there have been uploads", "download async after_uploads bytes=1048576.. repeat=1", Time, DOWNLOADS),
        fault("collective_holds", "an all-reduce holds up kernels on other streams", "all_reduce bytes=1048576.. hold_kernels", Time, &["overlap/op=kernel/beside=all_reduce/*"]),
        fault("communicator", "making communicators takes 1 s more", "communicator first delay=1000000000", Time, &["runtime/op=make_communicators/*"]),
        fault("stall", "one copy in 5,000 stalls for 20 ms", "copy every=5000 delay=20000000", Metric("stall"), COPIES),
        fault("wrong_bytes", "one peer copy in 1,000 has 16 wrong bytes", "peer every=1000 corrupt=16", WrongData, &["ordering/*call=peer*", "peer_copy/*engine=api*"]),
    ],
    &[
        fault("fixed_cost", "each collective takes 20 µs more", "group delay=20000", Time, &["[!or]*transport=ccl*", "reduce*transport=ccl*"]),
        fault("copy_holds", "a download holds up kernels on other streams", "download async bytes=1048576.. hold_kernels", Time, &["overlap/op=kernel/beside=download/*"]),
        fault("blocking", "an asynchronous upload blocks its caller", "upload async block", Metric("blocking"), &["*dir=h2d*", "*dir=both*", "*upload*", "*engine=staged*"]),
        fault("stall_amid_kernels", "one in 2,000 copies after a kernel stalls for 10 ms", "async after_kernel every=2000 delay=10000000", Metric("stall"), &["overlap/*copy_amid_kernels*"]),
        fault("spinning", "an idle process keeps a CPU busy", "start spin", Metric("cpu_time"), &["runtime/op=idle/*", "*scenario=soak*"]),
    ],
    // The same kinds again, in other calls and by other amounts. No case was made or tuned for these.
    &[
        fault("short_start", "the runtime takes 0.2 s more to start", "start delay=200000000", Time, &["runtime/op=start_runtime/*"]),
        fault("memset", "memset takes twice as long", "set repeat=1", Time, &["memory/op=set/*"]),
        fault("odd_pitch", "2D copies at an odd pitch take twice as long", "rows unaligned repeat=1", Time, &["memory/op=copy_2d/rows=odd_pitch*"]),
        fault("instantiate", "instantiating a graph takes 10 µs more", "instantiate delay=10000", Time, &["runtime/op=instantiate_graph/*"]),
        fault("put_holds", "a put holds up kernels on other streams", "put bytes=1048576.. hold_kernels", Time, &["overlap/op=kernel/beside=put/*"]),
        fault("small_leak", "each synchronous upload leaks 40 bytes", "synchronous upload leak=40", Metric("host_memory"), &["*dir=h2d*call=sync*"]),
        fault("event_leak", "each new event leaks 100 bytes", "create_event leak=100", Metric("host_memory"), &["runtime/op=create_event/*"]),
        fault("allocation_leak", "each allocation leaks 1 MiB of device memory", "allocate leak_device=1048576", Metric("device_memory"), &["runtime/op=allocate/*", "window/*op=alloc_free*"]),
        fault("collective_stall", "one all-reduce call in 10,000 stalls for 8 ms", "all_reduce every=10000 delay=8000000", Metric("stall"), &["all_reduce/*"]),
        fault("rare_stall", "one peer copy in 20,000 stalls for 50 ms", "peer every=20000 delay=50000000", Metric("stall"), &["peer_copy/*"]),
        fault("blocking_download", "a download of 1 MiB or more blocks its caller", "download async bytes=1048576.. block", Metric("blocking"), &["*dir=d2h*", "*dir=both*", "*download*", "*engine=staged*"]),
        fault("library_spins", "making a communicator starts a thread that keeps a CPU busy", "communicator spin", Metric("cpu_time"), &["runtime/op=idle/transport=ccl*", "all_reduce/scenario=soak*"]),
        fault("lost_downloads", "one tiny download in 3,000 is lost", "download async bytes=1..256 every=3000 drop", WrongData, &["ordering/op=tiny_copies/dir=d2h/*"]),
        fault("small_overtaking", "a small copy overtakes the kernel that fills its source", "async after_kernel bytes=257..4096 overtake", WrongData, &["ordering/op=copy_after_kernel/*", "overlap/*kernel*"]),
    ],
];

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The fault was named. This is the summary of a finding that has the fault's symptom, and most of whose
    /// cases are the fault's.
    Named(String),
    /// Some of its cases have the symptom, but only in findings that are mostly about others.
    Misnamed,
    Missed,
    /// The comparison has none of its cases.
    NoCase,
    /// All its cases were skipped.
    CannotRun,
}

impl Fault {
    pub fn touches(&self, id: &str) -> bool {
        self.cases.iter().any(|glob| Pattern::new(glob).expect("the catalogue's globs are valid").matches(id))
    }

    fn is_shown_by(&self, finding: &Value) -> bool {
        match self.symptom {
            Time => finding["verdict"] == "slower" && finding["metric"].is_null(),
            Metric(name) => finding["verdict"] == "slower" && finding["metric"] == name,
            WrongData => finding["explanation"].as_str().is_some_and(|why| why.starts_with("corrupt")),
        }
    }

    /// What the JSON of a comparison says of the fault.
    pub fn outcome(&self, comparison: &Value) -> Outcome {
        let is_own = |id: &&Value| id.as_str().is_some_and(|id| self.touches(id));
        let own_cases = |finding: &Value| items(&finding["cases"]).iter().filter(is_own).count();
        let findings = items(&comparison["findings"])
            .iter()
            .filter(|finding| self.is_shown_by(finding) && own_cases(finding) > 0);
        let naming =
            findings.clone().filter(|finding| 2 * own_cases(finding) > items(&finding["cases"]).len());
        let cases: Vec<_> = items(&comparison["cases"]).iter().filter(|case| is_own(&&case["id"])).collect();
        match naming.min_by_key(|finding| Reverse(own_cases(finding))) {
            Some(finding) => Outcome::Named(finding["summary"].as_str().unwrap_or_default().to_owned()),
            None if findings.count() > 0 => Outcome::Misnamed,
            None if cases.is_empty() => Outcome::NoCase,
            None if cases.iter().all(|case| case["verdict"] == "skipped") => Outcome::CannotRun,
            None => Outcome::Missed,
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
