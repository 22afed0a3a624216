//! The ranks of a collective that this process drives: all of them, or one among other processes.

use std::ops::{Index, Range};

use super::Result;
use crate::model::Rank;

/// The ranks of a job in which each rank is a process, as one of them sees the others.
pub trait JobRanks {
    fn rank(&self) -> Rank;
    /// An all-gather of bytes: waits for every rank, and returns what each contributed. If one has skipped
    /// the case instead, its reason comes back as [`super::Fault::Unsupported`].
    fn gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>>;
}

/// Which of `ranks` ranks this process drives.
pub fn of_this_process(ranks: usize, job_ranks: Option<&dyn JobRanks>) -> Range<usize> {
    job_ranks.map_or(0..ranks, |job_ranks| job_ranks.rank().0..job_ranks.rank().0 + 1)
}

/// A value for each rank of this process.
pub struct PerRank<T> {
    first: usize,
    values: Vec<T>,
}

impl<T> PerRank<T> {
    pub fn build(ranks: Range<usize>, make: impl FnMut(Rank) -> Result<T>) -> Result<Self> {
        Ok(Self { first: ranks.start, values: ranks.map(Rank).map(make).collect::<Result<_>>()? })
    }

    pub fn range(&self) -> Range<usize> {
        self.first..self.first + self.values.len()
    }

    pub fn ranks(&self) -> impl Iterator<Item = Rank> + use<T> {
        self.range().map(Rank)
    }

    pub fn has(&self, rank: Rank) -> bool {
        self.range().contains(&rank.0)
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, &T)> {
        self.ranks().zip(&self.values)
    }
}

impl<T> Default for PerRank<T> {
    fn default() -> Self {
        Self { first: 0, values: Vec::new() }
    }
}

impl<T> Index<Rank> for PerRank<T> {
    type Output = T;

    fn index(&self, rank: Rank) -> &T {
        &self.values[rank.0 - self.first]
    }
}
