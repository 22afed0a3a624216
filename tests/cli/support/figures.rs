//! Synthetic runs, in the gpu-runs format.

use serde_json::{Map, json};

use super::Site;

const SIZES: [(&str, f64); 6] =
    [("4KiB", 4e3), ("64KiB", 66e3), ("1MiB", 1e6), ("4MiB", 4.2e6), ("16MiB", 17e6), ("64MiB", 67e6)];

/// Each case's id and true time.
#[derive(Clone)]
pub struct Figures(pub Vec<(String, f64)>);

/// Six sizes at 2 µs and 50 GB/s.
pub fn sweep(series: &str) -> Figures {
    Figures(
        SIZES.iter().map(|(size, bytes)| (format!("{series}/size={size}"), 2000.0 + bytes / 50.0)).collect(),
    )
}

/// 300 cases: every pair of eight GPUs at three sizes, and 22 sweeps of host copies.
pub fn eight_gpus() -> Figures {
    let pairs = (0..64).filter(|pair| pair / 8 != pair % 8);
    let pairs = pairs.flat_map(|pair| {
        sweep(&format!("peer_copy/pattern=pair/src={}/dst={}", pair / 8, pair % 8)).0.split_off(3)
    });
    let copies = ["h2d", "d2h"].into_iter().flat_map(|way| {
        (1..=11).flat_map(move |threads| sweep(&format!("stream_memcpy/dir={way}/threads={threads}")).0)
    });
    Figures(pairs.chain(copies).collect())
}

impl Figures {
    /// Multiplies the times of the cases whose id holds all of `words`.
    pub fn slowed(mut self, words: &[&str], factor: f64) -> Self {
        self.0
            .iter_mut()
            .filter(|(id, _)| words.iter().all(|word| id.contains(word)))
            .for_each(|(_, time)| *time *= factor);
        self
    }

    pub fn without(mut self, word: &str) -> Self {
        self.0.retain(|(id, _)| !id.contains(word));
        self
    }

    /// Runs that lie within 0.5% of the truth.
    pub fn lines(&self, runs: usize, seed: u64) -> String {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut run = || {
            let cases =
                self.0.iter().map(|(id, time)| (id.clone(), json!([time * (0.995 + 0.01 * random.f64())])));
            format!("{}\n", json!(cases.collect::<Map<_, _>>()))
        };
        (0..runs).map(|_| run()).collect()
    }

    /// Writes ten runs as the recording `file`. Its name is their seed, and `flags` are `import`'s.
    pub fn record(&self, site: &Site, file: &str, flags: &str) {
        site.write(
            ".state/runs.jsonl",
            self.lines(10, file.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(131) ^ u64::from(byte))),
        );
        site.run(&format!("hiplab import .state/runs.jsonl --out {file} {flags}")).assert_exit_code(0);
    }
}
