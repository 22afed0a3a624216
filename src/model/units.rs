//! Bytes, time, percentages, devices and ranks, and how people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A size. It prints exactly (`4KiB`, `1048580B`), so it can stand in an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Bytes(pub u64);

const BINARY_UNITS: [(&str, u32); 5] = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10), ("B", 0)];

impl Bytes {
    pub const fn kib(n: u64) -> Self {
        Self(n << 10)
    }

    pub const fn mib(n: u64) -> Self {
        Self(n << 20)
    }

    pub const fn gib(n: u64) -> Self {
        Self(n << 30)
    }

    pub const fn times(self, n: usize) -> Self {
        Self(self.0.saturating_mul(n as u64))
    }

    /// The unit in which people would write it, and that unit's bytes.
    pub fn unit(self) -> (&'static str, f64) {
        let fits = BINARY_UNITS.into_iter().find(|(_, shift)| self.0 >> shift > 0);
        fits.map_or(("B", 1.0), |(unit, shift)| (unit, (1u64 << shift) as f64))
    }

    /// For prose: `4 KiB`, `1.50 MiB`.
    pub fn rounded(self) -> String {
        let (unit, bytes) = self.unit();
        match self.0 as f64 / bytes {
            whole if whole.fract() == 0.0 => format!("{whole} {unit}"),
            number => format!("{} {unit}", three_digits(number)),
        }
    }

    /// The rate of moving this much in `time`, in GB/s (10^9).
    pub fn per(self, time: Nanos) -> f64 {
        self.0 as f64 / time.0
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let divides = |(_, shift): &(&str, u32)| self.0 > 0 && self.0.is_multiple_of(1 << shift);
        let (unit, shift) = BINARY_UNITS.into_iter().find(divides).unwrap_or(("B", 0));
        write!(f, "{}{unit}", self.0 >> shift)
    }
}

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let split = text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len());
        let (number, unit) = text.split_at(split);
        let not_a_size = || format!("`{text}` is not a size; write it like 4096, 4KiB, 1M or 1.5GiB");
        let shift = match unit.to_ascii_lowercase().as_str() {
            "" | "b" => 0,
            "k" | "ki" | "kib" => 10,
            "m" | "mi" | "mib" => 20,
            "g" | "gi" | "gib" => 30,
            "t" | "ti" | "tib" => 40,
            "kb" | "mb" | "gb" | "tb" => {
                let binary = format!("{number}{}iB", unit[..1].to_ascii_uppercase());
                return Err(format!("`{text}` could be decimal or binary; write {binary}, or the bytes"));
            }
            _ => return Err(not_a_size()),
        };
        let number: f64 = number.trim().parse().map_err(|_| not_a_size())?;
        let bytes = number * (1u64 << shift) as f64;
        if bytes.fract() != 0.0 || !(1.0..=(1u64 << 44) as f64).contains(&bytes) {
            return Err(format!("`{text}` is not a whole number of bytes from 1 B to 16 TiB"));
        }
        Ok(Self(bytes as u64))
    }
}

/// A time in nanoseconds, usually of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Nanos(pub f64);

impl Nanos {
    /// Whether this can be a measured time: from a femtosecond to 30 years. NaN cannot.
    pub fn is_plausible(self) -> bool {
        (1e-6..=1e18).contains(&self.0)
    }

    /// The unit in which people would write it, and that unit's nanoseconds.
    pub fn unit(self) -> (&'static str, f64) {
        let units = [("s", 1e9), ("ms", 1e6), ("µs", 1e3)];
        units.into_iter().find(|(_, scale)| self.0 >= scale * 0.9995).unwrap_or(("ns", 1.0))
    }

    /// Rounded to six digits, which is finer than any clock here and halves a recording's size.
    pub fn stored(self) -> Self {
        Self(six_digits(self.0))
    }
}

impl From<Duration> for Nanos {
    fn from(time: Duration) -> Self {
        Self(time.as_nanos() as f64)
    }
}

impl std::ops::AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, scale) = self.unit();
        f.pad(&format!("{} {unit}", three_digits(self.0 / scale)))
    }
}

pub fn six_digits(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

/// `value` to three significant digits; whole digits are never dropped.
pub fn three_digits(value: f64) -> String {
    let magnitude = (value.abs() * 1.0005).log10().floor();
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - magnitude).clamp(0.0, 9.0) };
    format!("{value:.*}", decimals as usize)
}

/// A relative amount, held as a fraction: 5% is 0.05.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Percent(pub f64);

impl Percent {
    /// The change by a factor that has this natural logarithm.
    pub fn from_log(log: f64) -> Self {
        Self(log.exp_m1())
    }

    /// Checks that this can be a share of a whole, which is at most 100%.
    pub fn as_share(self) -> Result<Self, String> {
        if self.0 <= 1.0 { Ok(self) } else { Err(format!("{self} is more than all; write 0% to 100%")) }
    }

    /// "14% more time". A sign would mean opposite things for time and for bandwidth.
    pub fn in_time(self) -> String {
        format!("{} {} time", Self(self.0.abs()), if self.0 < 0.0 { "less" } else { "more" })
    }

    /// The text of a bound, capped at "over 300%", since a larger figure says nothing more.
    pub fn capped(self) -> String {
        if self.0 > 3.0 { "over 300%".to_owned() } else { self.to_string() }
    }

    pub fn log(self) -> f64 {
        self.0.ln_1p()
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.0 * 100.0;
        let digits = format!("{value:.*}", usize::from(value.abs() < 9.95));
        let digits = digits.trim_end_matches(".0");
        let digits = if digits == "-0" { "0" } else { digits };
        let sign = if f.sign_plus() && !digits.starts_with('-') { "+" } else { "" };
        write!(f, "{sign}{digits}%")
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().strip_suffix('%').or((text.trim() == "0").then_some("0"));
        match number.and_then(|number| number.trim().parse::<f64>().ok()) {
            Some(value) if (0.0..=1e4).contains(&value) => Ok(Self(value / 100.0)),
            _ => Err(format!("`{text}` is not a percentage; write it with the sign, like 2.5%")),
        }
    }
}

/// A logical device: a position in the `--devices` list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeviceId(pub usize);

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A NUMA node, by the kernel's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NumaNode(pub usize);

impl fmt::Display for NumaNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A participant in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rank(pub usize);

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        for (text, bytes) in [("4", 4), ("4KiB", 4096), ("1M", 1 << 20), (" 1.5 g", 3 << 29), ("7B", 7)] {
            assert_eq!(text.parse(), Ok(Bytes(bytes)), "{text}");
        }
        for text in ["", "0", "-4", "1.5", "4KB", "4x", "1e30", "nan", "99999T", "4é"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded_cases())]
        #[test]
        fn a_size_survives_its_id(n in 1u64..1 << 14, shift in 0u32..30) {
            let size = Bytes(n << shift);
            assert_eq!(size.to_string().parse(), Ok(size));
        }
    }

    #[test]
    fn figures_have_three_digits() {
        assert_eq!(Nanos(712_345.0).to_string(), "712 µs");
        assert_eq!(Nanos(999.7).to_string(), "1.00 µs");
        assert_eq!(three_digits(0.001_234), "0.00123");
        assert_eq!(three_digits(1508.2), "1508");
        assert_eq!(Bytes((3 << 19) + 4).rounded(), "1.50 MiB");
        assert_eq!(
            format!("{:+} {} {:+}", Percent(0.141), Percent(0.025), Percent(-0.0001)),
            "+14% 2.5% +0%"
        );
    }

    #[test]
    fn a_percentage_needs_its_sign() {
        assert_eq!("2.5%".parse(), Ok(Percent(0.025)));
        assert!("0.05".parse::<Percent>().is_err());
        assert!("-1%".parse::<Percent>().is_err());
    }
}
