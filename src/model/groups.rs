//! Sorting things into groups without losing their order.

use std::collections::HashMap;
use std::hash::Hash;

use jiff::{SignedDuration, Timestamp};

/// Whatever is measured within this time of a day's first measurement belongs to that day. Calendar days
/// would cut a nightly job in two at midnight.
pub const ONE_DAYS_WORK: SignedDuration = SignedDuration::from_hours(12);

/// Groups `things` by the day on which they were measured, oldest first. Within a day, they keep their order.
pub fn by_day<T>(things: Vec<T>, time: impl Fn(&T) -> Timestamp) -> Vec<Vec<T>> {
    let mut starts: Vec<_> = things.iter().map(&time).collect();
    starts.sort_unstable();
    starts.dedup_by(|later, start| later.duration_since(*start) <= ONE_DAYS_WORK);
    let mut days: Vec<_> = starts.iter().map(|_| Vec::new()).collect();
    for thing in things {
        days[starts.partition_point(|&start| start <= time(&thing)) - 1].push(thing);
    }
    days
}

/// Groups values by their keys. The groups are in the order in which they first appear.
pub fn grouped<K: Hash + Eq + Clone, T>(keyed: impl Iterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let (mut groups, mut places) = (Vec::<(K, Vec<T>)>::new(), HashMap::new());
    for (key, member) in keyed {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(member);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_stays_whole_and_steady_measuring_still_makes_days() {
        let at = |hour: &i64| Timestamp::from_second(hour * 3600).unwrap();
        assert_eq!(by_day(vec![47, 25, 23, 49], at), [vec![25, 23], vec![47, 49]]);
        assert_eq!(by_day(vec![0, 8, 16, 24, 32], at), [vec![0, 8], vec![16, 24], vec![32]]);
    }
}
