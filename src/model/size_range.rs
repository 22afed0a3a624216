//! Sizes that grow by a constant factor, and how people write them: `8..1G`, `1M..64M/4`.

use std::str::FromStr;

use super::Bytes;

const MOST_PER_DOUBLING: u64 = 64;

/// A single size is a range of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeRange {
    pub first: Bytes,
    /// The upper bound, which need not be one of the sizes.
    pub last: Bytes,
    pub per_doubling: u64,
}

impl SizeRange {
    /// The sizes in order. Those between two doublings are rounded to sixteenths of the lower one, or to
    /// finer parts with over four sizes per doubling, so that they stay aligned: 128, 152, 184, 216 and 256
    /// KiB.
    pub fn sizes(self) -> Vec<Bytes> {
        let parts = 4 * self.per_doubling.next_power_of_two().max(4);
        let size = |step: u64| {
            let (doublings, within) = (step / self.per_doubling, step % self.per_doubling);
            let factor = (within as f64 / self.per_doubling as f64).exp2();
            Bytes((self.first.0 << doublings) * (factor * parts as f64).round() as u64 / parts)
        };
        let mut sizes: Vec<_> = (0..).map(size).take_while(|&size| size <= self.last).collect();
        sizes.dedup();
        sizes
    }
}

impl FromStr for SizeRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((first, rest)) = text.split_once("..") else {
            if text.trim().rfind(['-', ':', '/']) > Some(0) {
                return Err("write a range with two dots, like 8..1G or 1M..64M/4".into());
            }
            return text.parse().map(|size| Self { first: size, last: size, per_doubling: 1 });
        };
        let (last, steps) = rest.split_once('/').unwrap_or((rest, "1"));
        if [first, last].iter().any(|end| end.trim().is_empty() || end.starts_with(['.', '='])) {
            return Err("write a range with both its ends, like 8..1G or 1M..64M/4".into());
        }
        let (first, last): (Bytes, Bytes) = (first.parse()?, last.parse()?);
        if first > last {
            return Err(format!("a range starts with its smaller end: {last}..{first}"));
        }
        match steps.trim().parse() {
            Ok(per_doubling @ 1..=MOST_PER_DOUBLING) => Ok(Self { first, last, per_doubling }),
            _ => Err(format!(
                "after the slash goes the number of sizes to a doubling, from 1 to {MOST_PER_DOUBLING}"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(text: &str) -> Result<String, String> {
        let sizes: Vec<_> = text.parse::<SizeRange>()?.sizes().iter().map(Bytes::to_string).collect();
        Ok(sizes.join(" "))
    }

    #[test]
    fn a_range_doubles_or_takes_several_sizes_to_a_doubling() {
        assert_eq!(sizes("4K").unwrap(), "4KiB");
        assert_eq!(sizes("8..100").unwrap(), "8B 16B 32B 64B");
        assert_eq!(sizes("1.5M .. 6M").unwrap(), "1536KiB 3MiB 6MiB");
        assert_eq!(sizes("128K..256K/4").unwrap(), "128KiB 152KiB 184KiB 216KiB 256KiB");
        assert_eq!(sizes("16M..64M/2").unwrap(), "16MiB 23MiB 32MiB 46MiB 64MiB");
        assert_eq!(sizes("1..4/64").unwrap(), "1B 2B 3B 4B");
        let count = |text| sizes(text).unwrap().split(' ').count();
        assert_eq!([count("8..16G"), count("1M..64M/4"), count("1G..16T/64")], [32, 25, 14 * 64 + 1]);
    }

    #[test]
    fn a_bad_range_names_its_cause() {
        for (text, cause) in [
            ("1G..8", "smaller end: 8B..1GiB"),
            ("8-1G", "two dots"),
            ("8..", "both its ends"),
            ("1...8", "both its ends"),
            ("0..8", "whole number of bytes"),
            ("8..1GB", "decimal or binary"),
            ("8..1G/0", "from 1 to 64"),
            ("8..1G/1.5", "from 1 to 64"),
        ] {
            assert!(sizes(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
