//! What a pass says that it ruled out, and how much it must decide.

use super::*;
use crate::compare::Verdict;
use crate::model::{Percent, Policy};

#[test]
fn a_pass_says_what_it_ruled_out() {
    assert_eq!(
        format_summary(&after(&[])),
        "No regression; 7 unchanged. No case is over 5% slower among 7 of 7."
    );
    assert_eq!(
        format_assurance(&after(&[("link", 1.1), ("upload0", 1.1)])).unwrap(),
        "No case is over 5% slower among 6 of 7. The other 1 could hide up to 11%."
    );
    assert_eq!(
        format_summary(&after(&[("on_device", 1.1)])),
        "1 of 7 cases is slower, in 1 finding; 6 unchanged. Of the other cases, 6 are not over 5% slower."
    );
}

#[test]
fn too_few_decided_cases_are_no_pass_and_hide_no_regression() {
    let requiring = |min, factors| {
        let policy = Policy { min_decided: Some(Percent(min)), ..Policy::default() };
        compare(
            &recording("base", &[]).into(),
            &recording("head", factors),
            &Options { policy, ..Options::default() },
        )
    };
    let excused = [("cpu", 1.08), ("call", 1.08)];
    assert_eq!(requiring(6.0 / 7.0, &excused).verdict(), Verdict::Pass);
    let short = requiring(0.9, &excused);
    assert_eq!(short.verdict(), Verdict::NotComparable);
    assert!(format_headline(&short).starts_with("Only 85% of the cases were decided, and 90% must be"));
    assert_eq!(
        requiring(1.0, &[("cpu", 1.2), ("call", 1.2), ("on_device", 1.1)]).verdict(),
        Verdict::Regressed
    );
}
