//! How near our kernels come to the rate of the device's own copy, measured in the same runs.

use anyhow::{Context, Result};

use crate::product::{Product, Rates, mean};

const TYPES: [&str; 6] = ["f32", "f64", "i32", "i64", "f16", "bf16"];
const MEBIBYTES: u32 = 128;

/// Each collective, and how many times its size it reads and writes in all, given the ranks.
type Traffic = (&'static str, fn(u32) -> u32);
const COLLECTIVES: [Traffic; 5] = [
    ("all_reduce", |ranks| 2 * ranks),
    ("all_gather", |ranks| ranks + 1),
    ("alltoall", |ranks| 2 * ranks),
    ("reduce_scatter", |ranks| ranks + 1),
    ("scatter", |_| 2),
];

pub fn run(product: &Product, flags: &[&str]) -> Result<()> {
    println!("| collective | ranks | µs (f32) | GB/s | of a copy of as many bytes | lead over the library |");
    println!("|---|---|---|---|---|---|");
    for ranks in [2, 4, 8, 7] {
        let rates = measure(product, ranks, flags)?;
        let rate = |parts: &[&str]| {
            let is_wanted = |id: &str| id.starts_with(parts[0]) && parts.iter().all(|part| id.contains(part));
            let found = rates.iter().find(|(id, _)| is_wanted(id));
            found.map(|(_, runs)| mean(runs)).with_context(|| format!("{} was not measured", parts.join(" ")))
        };
        for (name, passes) in COLLECTIVES {
            let of_type = |dtype| rate(&[name, "=direct", &format!("dtype={dtype}/"), "clock=device"]);
            let each = TYPES.map(of_type).into_iter().collect::<Result<Vec<_>>>()?;
            let moved = f64::from(passes(ranks)) * each.iter().copied().fold(f64::MAX, f64::min);
            let copy = 2.0 * rate(&["peer_copy", &format!("size={}", copy_size(passes(ranks)))])?;
            let [direct, library] =
                ["=direct", "=ccl"].map(|transport| rate(&[name, transport, "=f32", "clock=host"]).ok());
            let lead = direct
                .zip(library)
                .map_or(String::new(), |(ours, library)| format!("{:.1}×", ours / library));
            let time = f64::from(MEBIBYTES << 20) / each[0] / 1e3;
            println!("| {name} | {ranks} | {time:.0} | {moved:.0} | {:.1}% | {lead} |", 100.0 * moved / copy);
        }
    }
    Ok(())
}

/// The size of a copy that reads and writes as much as `passes` passes, as an id spells it.
fn copy_size(passes: u32) -> String {
    match passes * MEBIBYTES / 2 {
        size if size.is_multiple_of(1024) => format!("{}GiB", size / 1024),
        size => format!("{size}MiB"),
    }
}

fn measure(product: &Product, ranks: u32, flags: &[&str]) -> Result<Rates> {
    let (mut globs, mut sizes) = (Vec::new(), vec![format!("{MEBIBYTES}MiB")]);
    for (name, passes) in COLLECTIVES {
        let [direct, library, rest] = match name {
            "scatter" => ["direct/algo=kernel", "ccl/algo=native", "root=0"],
            "all_reduce" | "reduce_scatter" => ["direct", "ccl", "op=sum/place=out"],
            _ => ["direct", "ccl", "place=out"],
        };
        for (how, dtype, clock) in
            [(direct, "*", "device"), (direct, "f32", "host"), (library, "f32", "host")]
        {
            globs.push(format!(
                "{name}/transport={how}/*/dtype={dtype}/{rest}/clock={clock}/size={}",
                sizes[0]
            ));
        }
        let size = copy_size(passes(ranks));
        globs.push(format!("peer_copy/pattern=self/engine=api/src=0/*clock=device/size={size}"));
        sizes.push(size);
    }
    let own = [
        "--profile=standard".to_owned(),
        "--mode=same".to_owned(),
        format!("--ranks-per-device={ranks}"),
        format!("--sizes={}", sizes.join(",")),
        format!("--dtype={}", TYPES.join(",")),
    ];
    let arguments = ["run"].into_iter().chain(globs.iter().chain(&own).map(String::as_str));
    Ok(product.rates(&arguments.chain(flags.iter().copied()).collect::<Vec<_>>())?.1)
}
