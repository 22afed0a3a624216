//! Communicators of the vendor's library for the ranks of this process, and their checked calls.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

use super::gpu::{Ccl, CclCode, UniqueId, ccl_op, ccl_type};
use super::{Fault, Handle, JobRanks, PerRank, Result, Runtime, Span, Stream};
use crate::model::{Bytes, Collective, DataType, DeviceId, Participants, Rank, ReduceOp};

/// One communicator and one stream for each rank of this process.
pub struct Communicators {
    pub(super) ccl: &'static Ccl,
    pub(super) handles: PerRank<Handle>,
    streams: PerRank<Stream>,
    size: usize,
    max_ctas: Option<usize>,
}

impl Communicators {
    /// `map` gives each rank's device. With `job_ranks` this process drives one rank, and otherwise all of
    /// them.
    pub fn new(runtime: Runtime, map: &[DeviceId], job_ranks: Option<&dyn JobRanks>) -> Result<Self> {
        let ccl = runtime.collectives()?;
        let here = super::ranks::of_this_process(map.len(), job_ranks);
        let own_device = map[here.start];
        let gpus = match job_ranks {
            Some(job_ranks) => job_ranks.gather(ccl.identity(own_device).as_bytes())?,
            None => map.iter().map(|&device| ccl.identity(device).into_bytes()).collect(),
        };
        let max_ctas = ccl.cta_limit(&gpus, own_device, job_ranks.is_none())?;
        let streams = PerRank::build(here.clone(), |rank| Stream::non_blocking(runtime, map[rank.0]))?;
        let mut id = UniqueId([0; 128]);
        if here.start == 0 {
            // SAFETY: the id is 128 writable bytes.
            ccl.check("ncclGetUniqueId", unsafe { (ccl.api.get_unique_id)(&mut id) })?;
        }
        if let Some(job_ranks) = job_ranks {
            let first = job_ranks.gather(&id.0)?.swap_remove(0).try_into();
            id.0 = first.map_err(|_| Fault::Device("rank 0 sent no communicator id".into()))?;
        }
        let mut handles = vec![null_mut(); here.len()];
        let mut config = Ccl::config(max_ctas);
        let created = ccl.grouped(|| {
            for (rank, handle) in here.clone().zip(&mut handles) {
                ccl.select(map[rank])?;
                // SAFETY: the handles and the configuration outlive the group, at whose end the library
                // writes the handles and has read the configuration.
                let code = unsafe {
                    (ccl.api.comm_init_rank_config)(
                        handle,
                        map.len() as c_int,
                        id,
                        rank as c_int,
                        &mut config,
                    )
                };
                ccl.check("ncclCommInitRankConfig", code)?;
            }
            Ok(())
        });
        let has_a_choice = ["NCCL_ALGO", "NCCL_PROTO"].iter().any(|name| std::env::var_os(name).is_some());
        created.map_err(|error| match max_ctas {
            Some(_) if has_a_choice => error
                .refusing("refuses this NCCL_ALGO or NCCL_PROTO, or does not run several ranks on one GPU"),
            Some(_) => error.refusing("does not run several ranks on one GPU"),
            None if ccl.has_partitions_of_one_gpu(map) => {
                error.refusing("does not tell the partitions of a GPU apart with this driver")
            }
            None => error.into(),
        })?;
        let handles =
            PerRank::build(here.clone(), |rank| Ok(Handle::from_raw(handles[rank.0 - here.start])))?;
        Ok(Self { ccl, handles, streams, size: map.len(), max_ctas })
    }

    /// How many ranks there are, in all processes.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn streams(&self) -> &PerRank<Stream> {
        &self.streams
    }

    /// A rank's communicator and stream, for a call.
    pub(super) fn raw(&self, rank: Rank) -> (*mut c_void, *mut c_void) {
        (self.handles[rank].raw(), self.streams[rank].handle.raw())
    }

    /// The limit on each rank's thread blocks, where ranks share a GPU.
    pub fn max_ctas(&self) -> Option<usize> {
        self.max_ctas
    }

    /// Queues the calls that `calls` makes as one group, as one thread must for several ranks.
    pub fn group<'a>(&'a self, calls: impl FnOnce(&CallGroup<'a>) -> Result<()>) -> Result<()> {
        Ok(self.ccl.grouped(|| Ok(calls(&CallGroup(self, PhantomData))?))?)
    }
}

impl Drop for Communicators {
    fn drop(&mut self) {
        for handle in self.handles.values() {
            // SAFETY: each communicator is destroyed once, after its windows, which keep it alive.
            unsafe { (self.ccl.api.comm_destroy)(handle.raw()) };
        }
    }
}

/// One rank's part in a collective.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub collective: Collective,
    pub rank: Rank,
    pub root: Rank,
    /// A rank may lack a buffer that only the root needs.
    pub send: Option<Span<'a>>,
    pub receive: Option<Span<'a>>,
    pub chunk: Bytes,
    pub dtype: DataType,
    pub op: ReduceOp,
    pub stream: &'a Stream,
}

/// An open group. Each call is made for one rank.
///
/// The library uses a call's arguments only when the group ends, so they are borrowed for `'a`,
/// which outlasts the group. The marker keeps the compiler from shortening `'a`.
pub struct CallGroup<'a>(&'a Communicators, PhantomData<fn(&'a ()) -> &'a ()>);

impl<'a> CallGroup<'a> {
    fn check(&self, call: &str, code: CclCode) -> Result<()> {
        Ok(self.0.ccl.check(call, code)?)
    }

    /// The library has no call for `sendrecv`, which is sends and receives.
    pub fn collective(&self, call: &Call<'a>) -> Result<()> {
        let Call { collective, rank, root, send, receive, chunk, dtype, op, stream } = *call;
        let (descriptor, among) = (collective.descriptor(), Participants { ranks: self.0.size, root });
        let address = |span: Option<Span>, chunks: usize| match span {
            _ if chunks == 0 => Ok(span.map_or(null_mut(), Span::as_ptr)),
            Some(span) => span.expect_length(chunk.times(chunks)).map(|()| span.as_ptr()),
            None => Err(Fault::Device(format!("rank {rank} lacks a buffer of its {collective}"))),
        };
        let from = address(send, descriptor.input.chunks(rank, among))?;
        let to = address(receive, descriptor.output.chunks(rank, among))?;
        let (api, comm, stream) = (&self.0.ccl.api, self.0.handles[rank].raw(), stream.handle.raw());
        let (count, root) = ((chunk.0 / dtype.size().0) as usize, root.0 as c_int);
        let (dtype, op) = (ccl_type(dtype), ccl_op(op));
        // SAFETY: each buffer that this rank needs has as many chunks of `count` elements as it must.
        let (name, code) = unsafe {
            match collective {
                Collective::AllReduce => {
                    ("ncclAllReduce", (api.all_reduce)(from, to, count, dtype, op, comm, stream))
                }
                Collective::AllGather => {
                    ("ncclAllGather", (api.all_gather)(from, to, count, dtype, comm, stream))
                }
                Collective::ReduceScatter => {
                    ("ncclReduceScatter", (api.reduce_scatter)(from, to, count, dtype, op, comm, stream))
                }
                Collective::Broadcast => {
                    ("ncclBroadcast", (api.broadcast)(from, to, count, dtype, root, comm, stream))
                }
                Collective::Reduce => {
                    ("ncclReduce", (api.reduce)(from, to, count, dtype, op, root, comm, stream))
                }
                Collective::Scatter => {
                    ("ncclScatter", api.scatter.clone()?(from, to, count, dtype, root, comm, stream))
                }
                Collective::Gather => {
                    ("ncclGather", api.gather.clone()?(from, to, count, dtype, root, comm, stream))
                }
                Collective::AllToAll => {
                    ("ncclAlltoAll", api.all_to_all.clone()?(from, to, count, dtype, comm, stream))
                }
                Collective::SendRecv => return Err(Fault::Device("sendrecv is not one call".into())),
            }
        };
        self.check(name, code)
    }

    pub fn send(&self, rank: Rank, to: Rank, data: Span<'a>, dtype: DataType) -> Result<()> {
        let (comm, stream) = self.0.raw(rank);
        let (from, count) = (data.address.raw(), elements(data, dtype));
        // SAFETY: the buffer is as long as the count says.
        self.check("ncclSend", unsafe {
            (self.0.ccl.api.send)(from, count, ccl_type(dtype), to.0 as c_int, comm, stream)
        })
    }

    pub fn receive(&self, rank: Rank, from: Rank, data: Span<'a>, dtype: DataType) -> Result<()> {
        let (comm, stream) = self.0.raw(rank);
        let (to, count) = (data.address.raw(), elements(data, dtype));
        // SAFETY: the buffer is as long as the count says.
        self.check("ncclRecv", unsafe {
            (self.0.ccl.api.recv)(to, count, ccl_type(dtype), from.0 as c_int, comm, stream)
        })
    }
}

fn elements(span: Span, dtype: DataType) -> usize {
    (span.bytes.0 / dtype.size().0) as usize
}
