//! Straight lines.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub intercept: f64,
    pub slope: f64,
}

impl Line {
    /// Least squares over points `(x, y)` with `y > 0`, weighted so that relative errors count. Returns
    /// `None` if the points have only one `x`.
    pub fn fit_relative_error(points: &[(f64, f64)]) -> Option<Self> {
        let average = |of: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|&(x, y)| of(x, y) / (y * y)).sum::<f64>()
                / points.iter().map(|(_, y)| 1.0 / (y * y)).sum::<f64>()
        };
        let (x_center, y_center) = (average(&|x, _| x), average(&|_, y| y));
        let slope =
            average(&|x, y| (x - x_center) * (y - y_center)) / average(&|x, _| (x - x_center).powi(2));
        slope.is_finite().then_some(Self { intercept: y_center - slope * x_center, slope })
    }
}

#[cfg(test)]
mod tests {
    use super::super::assert_close;
    use super::*;

    /// The expected values are those of `numpy.polyfit(x, y, 1, w=1/y)`.
    #[test]
    fn the_fit_matches_numpy() {
        let line = Line::fit_relative_error(&[(1.0, 3.0), (10.0, 7.0), (100.0, 55.0)]).unwrap();
        assert_close(line.slope, 0.501_183_952);
        assert_close(line.intercept, 2.425_749_273);
    }
}
