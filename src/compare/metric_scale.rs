//! How much worse each metric must get to matter, and the scale on which it is tested.

use crate::model::MetricKind;

/// A metric is worse if it exceeds `factor` times the base's value, plus `floor`.
///
/// Tests use log(value + offset), on which that bound is a fixed distance from the base. So a metric that is
/// usually zero is estimated just as a time is.
#[derive(Clone, Copy)]
pub struct MetricScale {
    pub factor: f64,
    pub floor: f64,
    /// The standard deviation to assume between two stored recordings, on that scale. It is zero for a metric
    /// that does not depend on the machine.
    pub drift: f64,
}

impl MetricScale {
    pub fn new(kind: MetricKind) -> Self {
        let (factor, floor, drift) = match kind {
            MetricKind::Stall => (2.0, 2e6, 0.25),
            MetricKind::Blocking => (3.0, 10e3, 0.2),
            MetricKind::CpuTime => (1.25, 0.25, 0.02),
            // The smallest allocation is 32 bytes from `malloc`, and 256 from a device's allocator.
            MetricKind::HostMemory => (2.0, 16.0, 0.0),
            MetricKind::DeviceMemory => (2.0, 128.0, 0.0),
        };
        Self { factor, floor, drift }
    }

    pub fn is_machine_dependent(self) -> bool {
        self.drift > 0.0
    }

    fn offset(self) -> f64 {
        self.floor / (self.factor - 1.0)
    }

    pub fn to_log(self, value: f64) -> f64 {
        (value.max(0.0) + self.offset()).ln()
    }

    pub fn to_value(self, log: f64) -> f64 {
        let value = log.exp() - self.offset();
        // Rounding keeps zero from surviving the logarithm and its inverse exactly.
        if value > 1e-9 * self.offset() { value } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bound_is_a_fixed_log_distance_at_any_level() {
        for scale in MetricKind::ALL.iter().map(|&kind| MetricScale::new(kind)) {
            for base in [0.0, scale.floor, 40.0 * scale.floor] {
                let distance = scale.to_log(scale.factor * base + scale.floor) - scale.to_log(base);
                assert!((distance - scale.factor.ln()).abs() < 1e-12);
                assert!((scale.to_value(scale.to_log(base)) - base).abs() <= 1e-9 * base);
            }
        }
    }
}
