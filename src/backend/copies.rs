//! The kinds and shapes of copy that a runtime offers.

use std::marker::PhantomData;

use super::{Handle, Piece, Result};
use crate::model::Bytes;

/// The runtime's entry points for copying one range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyCall {
    /// `hipMemcpy`, which uses the null stream whatever stream it is asked on.
    Sync,
    /// `hipMemcpyAsync`
    Async,
    /// `hipMemcpyPeerAsync`
    Peer,
    /// `hipMemcpyAsync` of AMD's kind that uses a copy engine, and no compute unit.
    NoCu,
}

/// The shape of a 2D copy. A pitch is the distance from the start of one row to that of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    pub count: usize,
    pub width: Bytes,
    pub source_pitch: Bytes,
    pub destination_pitch: Bytes,
}

/// Copies that one call queues, in the form that the runtime takes.
pub struct CopyBatch<'a> {
    pub(super) destinations: Vec<Handle>,
    pub(super) sources: Vec<Handle>,
    pub(super) lengths: Vec<usize>,
    spans: PhantomData<Piece<'a>>,
}

impl<'a> CopyBatch<'a> {
    pub fn new(pieces: &[Piece<'a>]) -> Result<Self> {
        pieces.iter().try_for_each(|piece| piece.destination.expect_length(piece.source.bytes))?;
        Ok(Self {
            destinations: pieces.iter().map(|piece| piece.destination.address).collect(),
            sources: pieces.iter().map(|piece| piece.source.address).collect(),
            lengths: pieces.iter().map(|piece| piece.source.length()).collect(),
            spans: PhantomData,
        })
    }
}
