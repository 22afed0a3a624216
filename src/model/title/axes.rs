//! The words for each axis of an id, whichever suite or tool it is from.

use super::{Segments, Titles, spaced};

pub enum Wording {
    /// The words for a value that a reader would assume, which a title therefore leaves out.
    Usual(String),
    Notable(String),
}

const USUAL: [(&str, &str); 15] = [
    ("clock=host", "host clock"),
    ("call=async", "asynchronous"),
    ("stream=non_blocking", "non-blocking stream"),
    ("engine=api", "by the API"),
    ("drive=push", "pushed"),
    ("peer=on", "with peer access"),
    ("p2p=enabled", "with peer access"),
    ("dtype=f32", "f32"),
    ("dtype=float", "float"),
    ("op=sum", "sum"),
    ("place=out", "out of place"),
    ("root=0", "root 0"),
    ("offset=0B", "no offset"),
    ("window=default", "default window"),
    ("across=nothing", "on one stream"),
];

const NOTABLE: [(&str, &str); 57] = [
    ("clock=device", "device clock"),
    ("launch=graph", "as a graph"),
    ("scan=aligned", "size scan"),
    ("scan=unaligned", "unaligned size scan"),
    ("odd=size", "odd lengths"),
    ("odd=address", "odd addresses"),
    ("scenario=soak", "soak test"),
    ("scenario=reference", "reference scenario"),
    ("timing=ready", "buffers ready"),
    ("timing=life_cycle", "with allocation"),
    ("batch=rccl_tests", "queued as in rccl-tests"),
    ("dir=h2d", "host to device"),
    ("dir=d2h", "device to host"),
    ("dir=d2d", "device to device"),
    ("dir=both", "both ways"),
    ("call=sync", "synchronous"),
    ("call=peer", "by the peer call"),
    ("stream=null", "null stream"),
    ("stream=legacy", "legacy stream"),
    ("stream=per_thread", "per-thread stream"),
    ("stream=created", "blocking stream"),
    ("stream=mixed", "mixed streams"),
    ("stream=comm", "communication stream"),
    ("stream=compute", "compute stream"),
    ("threads=1", "one thread"),
    ("numa=local", "local NUMA node"),
    ("numa=remote", "remote NUMA node"),
    ("engine=kernel", "by a kernel"),
    ("engine=staged", "staged through the host"),
    ("executor=gfx", "by a kernel"),
    ("executor=dma", "by a copy engine"),
    ("drive=pull", "pulled"),
    ("peer=off", "no peer access"),
    ("p2p=disabled", "no peer access"),
    ("mode=distinct", "a device for each rank"),
    ("mode=same", "ranks sharing a device"),
    ("mode=contiguous", "ranks in blocks"),
    ("mode=round_robin", "ranks in round robin"),
    ("op=min", "minimum"),
    ("op=max", "maximum"),
    ("op=avg", "average"),
    ("op=prod", "product"),
    ("place=in", "in place"),
    ("algo=broadcast_slice", "broadcast and slice"),
    ("algo=send_recv", "sends and receives"),
    ("algo=native", "native call"),
    ("algo=kernel", "one kernel"),
    ("window=symmetric", "symmetric window"),
    ("rows=narrow", "narrow rows"),
    ("rows=wide", "wide rows"),
    ("rows=odd_pitch", "odd pitch"),
    ("across=streams", "across streams"),
    ("across=devices", "across devices"),
    ("part=forward", "the way there"),
    ("part=back", "the way back"),
    ("part=sum", "both ways together"),
    ("job", "the whole job"),
];

/// An axis that is not known here keeps the spelling of its id.
pub fn wording(titles: Titles, segment: &str) -> Wording {
    let look_up = |table: &[(&str, &str)]| {
        table.iter().find(|(known, _)| *known == segment).map(|(_, words)| (*words).to_owned())
    };
    if let Some(words) = look_up(&USUAL) {
        return Wording::Usual(words);
    }
    Wording::Notable(look_up(&NOTABLE).unwrap_or_else(|| match segment.split_once('=') {
        Some(("memory", kind)) => memory(kind),
        Some(("dtype", name)) => name.to_owned(),
        Some(("device", number)) => format!("{} {number}", titles.device),
        Some(("stride", step)) => format!("one in {step} partitions"),
        Some(("buffers", places)) => {
            format!("buffers {}", places.replace('d', "device").replace('h', "host"))
        }
        Some((key @ ("threads" | "puts" | "copies" | "rows" | "transfers" | "nodes"), number)) => {
            format!("{number} {}", if number == "1" { key.trim_end_matches('s') } else { key })
        }
        Some((key @ ("root" | "rank" | "row" | "offset" | "repeat" | "table"), value)) => {
            format!("{key} {value}")
        }
        _ => segment.to_owned(),
    }))
}

pub fn memory(kind: &str) -> String {
    match kind {
        "file" => "a mapped file".to_owned(),
        kind => format!("{} memory", spaced(kind).replace(' ', "-")),
    }
}

/// What does the work and where, which follows the work's name without a comma: " by RCCL on 8 GPUs".
pub fn attached(titles: Titles, rest: &mut Segments) -> String {
    let transport = rest.look_up("transport", &[("ccl", titles.library), ("direct", "hiplab's own code")]);
    let ends = [("src", "from"), ("dst", "to")].map(|(key, way)| {
        rest.take(key).map_or(String::new(), |end| match end.strip_prefix("cpu") {
            Some(number) => format!(" {way} CPU {number}"),
            None => format!(" {way} {} {end}", titles.device),
        })
    });
    let by = transport.map_or(String::new(), |transport| format!(" by {transport}"));
    by + &ends.concat() + &placement(titles, rest)
}

/// " on 8 GPUs", or " with 4 ranks on GPU 0".
fn placement(titles: Titles, rest: &mut Segments) -> String {
    let (device, ranks) = (titles.device, rest.take("ranks"));
    let with_ranks =
        ranks.map_or(String::new(), |n| format!(" with {n} {}", if n == "1" { "rank" } else { "ranks" }));
    let Some(devices) = rest.take("devices") else { return with_ranks };
    let last = devices.strip_prefix("0-").and_then(|last| last.parse::<u16>().ok());
    let on_devices = match last.filter(|_| rest.get("stride").is_none()) {
        Some(last) => format!(" on {} {device}s", u32::from(last) + 1),
        None if devices.contains('-') => format!(" on {device}s {}", devices.replace('-', " to ")),
        None => format!(" on {device} {devices}"),
    };
    let is_one_node = rest.get("nodes").is_none();
    // The counts tell these two modes apart from the others.
    match rest.look_up("mode", &[("distinct", "distinct"), ("same", "same")]) {
        Some("distinct") if is_one_node && devices.contains('-') => on_devices,
        _ => with_ranks + &on_devices,
    }
}
