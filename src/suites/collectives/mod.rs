//! The collectives' suites. `model::Collective` describes each, and one operation runs them all.

mod broadcast_slice;
mod buffers;
pub mod common;
mod direct;
mod library;
mod operation;
pub mod reduce_scatter;
pub mod scatter;
mod series;

use super::SetupContext;
use super::workload::Operation;
use crate::backend::Result;
use crate::model::{Bytes, Collective, DataType, DeviceId, Rank, ReduceOp};

/// The library's sum of `size` over the ranks of `map`, for other suites.
pub fn all_reduce(
    context: &mut SetupContext,
    map: &[DeviceId],
    size: Bytes,
) -> Result<impl Operation + use<>> {
    let width = DataType::F32.size().0;
    let shape = buffers::Shape {
        collective: Collective::AllReduce,
        map: map.to_vec(),
        root: Rank(0),
        dtype: DataType::F32,
        op: ReduceOp::Sum,
        place: buffers::Place::Out,
        chunk: Bytes((size.0 / width).max(1) * width),
    };
    operation::CollectiveOperation::new(context, operation::Algorithm::Native, shape)
}
