//! What the work of hiplab's own suites is called.

use super::{Segments, Titles};

/// The axes that choose a kind of work, and not a way of doing it.
pub const KINDS: [&str; 6] = ["op", "dir", "direction", "pattern", "collective", "test"];

const COLLECTIVES: [(&str, &str, &str); 9] = [
    ("all_reduce", "All-reduce", "all-reduce"),
    ("all_gather", "All-gather", "all-gather"),
    ("reduce_scatter", "Reduce-scatter", "reduce-scatter"),
    ("broadcast", "Broadcast", "broadcast"),
    ("reduce", "Reduce", "reduce"),
    ("gather", "Gather", "gather"),
    ("scatter", "Scatter", "scatter"),
    ("alltoall", "All-to-all", "all-to-all"),
    ("sendrecv", "Send-receive", "send-receive"),
];

const HEADINGS: [(&str, &str); 9] = [
    ("peer_copy", "Peer copies"),
    ("stream_memcpy", "Host copies"),
    ("window", "One-sided windows"),
    ("memory", "Other kinds of memory and of copy"),
    ("runtime", "Runtime calls and start-up"),
    ("overlap", "Overlap with kernels"),
    ("ordering", "Ordering checks"),
    ("control", "Controls"),
    ("hardware", "Hardware"),
];

const WINDOW: [(&str, &str); 7] = [
    ("alloc_free", "allocating and freeing a window's memory"),
    ("register", "registering a window"),
    ("put", "one-sided puts"),
    ("ping_pong", "one-sided ping-pong"),
    ("ring", "one-sided puts around a ring"),
    ("burst", "bursts of one-sided puts"),
    ("signal", "one-sided signals"),
];

const RUNTIME: [(&str, &str); 10] = [
    ("load_runtime", "loading the runtime"),
    ("start_runtime", "starting the runtime"),
    ("load_library", "loading the collective library"),
    ("make_communicators", "making the first communicators"),
    ("create_stream", "creating a stream"),
    ("create_event", "creating an event"),
    ("instantiate_graph", "instantiating a graph"),
    ("launch", "launching a kernel"),
    ("launch_and_wait", "launching a kernel and waiting"),
    ("idle", "an idle process"),
];

const OVERLAP: [(&str, &str); 9] = [
    ("upload", "an upload"),
    ("download", "a download"),
    ("kernel", "a kernel"),
    ("memory_kernel", "a memory-bound kernel"),
    ("all_reduce", "an all-reduce"),
    ("put", "a one-sided put"),
    ("kernel_and_copy", "kernels and copies at once"),
    ("copy_amid_kernels", "downloads between kernels"),
    ("nothing", "nothing"),
];

const ORDERING: [(&str, &str); 5] = [
    ("copy_after_kernel", "order of a copy after a kernel"),
    ("copy_no_cu_after_kernel", "order of a copy engine's copy after a kernel"),
    ("kernel_after_copy", "order of a kernel after a copy"),
    ("first_launch", "order of a graph's first launch"),
    ("two_windows", "puts into two windows of one allocation"),
];

pub fn heading(suite: &str) -> Option<&'static str> {
    let collectives = COLLECTIVES.into_iter().map(|(name, heading, _)| (name, heading));
    HEADINGS.into_iter().chain(collectives).find(|(name, _)| *name == suite).map(|(_, heading)| heading)
}

pub fn collective(name: &str) -> Option<&'static str> {
    COLLECTIVES.into_iter().find(|(known, ..)| *known == name).map(|(.., words)| words)
}

pub fn is_a_collective(series: &str) -> bool {
    let mut segments = series.split('/');
    segments.next().and_then(collective).is_some() || segments.any(|it| it.starts_with("collective="))
}

/// Words for the work of a case, or None if `suite` is not one of hiplab's.
pub fn work(titles: Titles, suite: &str, rest: &mut Segments) -> Option<String> {
    Some(match suite {
        "peer_copy" => peer_copies(titles, rest),
        "stream_memcpy" => copies(titles, rest, "dir").unwrap_or_else(|| "host copies".to_owned()),
        "memory" => memory(titles, rest),
        "runtime" => runtime(rest),
        "overlap" => overlap(rest),
        "ordering" => ordering(titles, rest),
        "window" => rest.look_up("op", &WINDOW).unwrap_or("one-sided windows").to_owned(),
        // These ids stand for a whole job or machine that failed.
        "node" | "command" if rest.0 == ["job"] => format!("the {suite}'s whole {}", rest.0.remove(0)),
        "hardware" if rest.0 == ["gpus"] || rest.0 == ["links"] => {
            format!("the machine's {}", rest.0.remove(0).replace("gpu", titles.device))
        }
        _ => collective(suite)?.to_owned(),
    })
}

/// "uploads from pinned memory", from the direction under `key` and the kind of memory.
pub fn copies(titles: Titles, rest: &mut Segments, key: &str) -> Option<String> {
    let (copies, preposition) = rest.take_as(key, |direction| match direction {
        "h2d" => Some(("uploads".to_owned(), "from")),
        "d2h" => Some(("downloads".to_owned(), "to")),
        "both" => Some(("uploads and downloads at once".to_owned(), "with")),
        "d2d" => Some((format!("copies on the {}", titles.device), "in")),
        _ => None,
    })?;
    Some(match rest.take("memory") {
        Some(kind) => format!("{copies} {preposition} {}", super::axes::memory(kind)),
        None => copies,
    })
}

fn peer_copies(titles: Titles, rest: &mut Segments) -> String {
    let device = titles.device;
    let pattern = rest.take_as("pattern", |pattern| {
        ["self", "pair", "bidirectional", "one_to_all", "all_to_one", "all_to_all"]
            .into_iter()
            .find(|known| *known == pattern)
    });
    let mut end = |key| rest.take(key).map_or(format!("one {device}"), |number| format!("{device} {number}"));
    match pattern {
        Some("self") => {
            let (within, _) = (end("src"), end("dst"));
            // Peer access means nothing within a device.
            rest.take("peer");
            format!("copies within {within}")
        }
        Some("one_to_all") => format!("copies from {} to all others", end("src")),
        Some("all_to_one") => format!("copies from all others to {}", end("dst")),
        Some("all_to_all") => format!("copies from every {device} to every other"),
        Some("bidirectional") => "two-way peer copies".to_owned(),
        _ => "peer copies".to_owned(),
    }
}

fn memory(titles: Titles, rest: &mut Segments) -> String {
    let copies = copies(titles, rest, "dir");
    let plain = copies.as_deref().unwrap_or("copies");
    let work = rest.take_as("op", |op| match op {
        "copy" => Some(plain.to_owned()),
        "copy_by_kernel" => Some(format!("{plain} by a kernel")),
        "copy_2d" => Some(format!("two-dimensional {plain}")),
        "copy_batch" => Some(format!("batched {plain}")),
        "copy_no_cu" => Some("copies without compute units".to_owned()),
        "set" => Some("memset".to_owned()),
        _ => None,
    });
    work.or(copies).unwrap_or_else(|| "other kinds of memory and of copy".to_owned())
}

fn runtime(rest: &mut Segments) -> String {
    if rest.take_as("op", |op| (op == "allocate").then_some(())).is_some() {
        return format!(
            "allocating {}",
            rest.take("memory").map_or("memory".to_owned(), super::axes::memory)
        );
    }
    let work = rest.look_up("op", &RUNTIME);
    if work.is_some() {
        // Only the collective library is loaded, or has communicators.
        rest.take("transport");
    }
    work.unwrap_or("runtime calls").to_owned()
}

fn overlap(rest: &mut Segments) -> String {
    // Only the collective library has collectives and puts to overlap.
    rest.take("transport");
    let work = rest.look_up("op", &OVERLAP).unwrap_or("overlapped work");
    let beside = rest.look_up("beside", &OVERLAP).map(|other| format!(" beside {other}"));
    let after = rest.look_up("after", &[("nothing", " before any upload"), ("uploads", " after uploads")]);
    format!("{work}{}{}", beside.unwrap_or_default(), after.unwrap_or_default())
}

fn ordering(titles: Titles, rest: &mut Segments) -> String {
    if rest.take_as("op", |op| (op == "tiny_copies").then_some(())).is_some() {
        return format!("one-by-one check of {}", copies(titles, rest, "dir").as_deref().unwrap_or("copies"));
    }
    rest.look_up("op", &ORDERING).unwrap_or("ordering checks").to_owned()
}
