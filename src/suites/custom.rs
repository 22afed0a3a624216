//! Other crates' suites. What is public here is `hiplab::suite`, and must keep working.

use std::ffi::c_void;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use super::planner::{Case, Planner};
use super::timer::Timer;
use super::workload::{Operation, Routine};
use super::{SetupContext, buffer};
use crate::backend::{self, CopyCall, Fault, Memory, Pattern, Span};
use crate::model::{Bytes, CaseId, Clock, DeviceId, End, Rank, Route};

static REGISTERED: OnceLock<Vec<Suite>> = OnceLock::new();

type Queue = Box<dyn Fn(&Stream) -> Result<(), Error>>;
type Prepare = dyn Fn(&mut Setup) -> Result<Queue, Error> + Send + Sync;

/// Why a case cannot go on.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Fault);

impl Error {
    /// This machine cannot run the case.
    pub fn skip(reason: impl Into<String>) -> Self {
        Self(Fault::Unsupported(reason.into()))
    }

    /// A call failed, which fails the case.
    pub fn fail(message: impl Into<String>) -> Self {
        Self(Fault::Device(message.into()))
    }
}

/// A named set of cases, which every profile measures by the host clock.
pub struct Suite {
    name: String,
    cases: Vec<(String, Bytes, Arc<Prepare>)>,
}

impl Suite {
    /// `name` is letters, digits and `_`.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), cases: Vec::new() }
    }

    /// Adds the case `NAME/AXES/clock=host/size=SIZE`, where `axes` is like `chunks=4/order=up`.
    ///
    /// `prepare` runs once in each run, untimed, and gives the operation to time. That queues work
    /// on a stream of device 0, and counts as moving `size` bytes.
    #[must_use]
    pub fn case<F>(
        mut self,
        axes: &str,
        size: u64,
        prepare: impl Fn(&mut Setup) -> Result<F, Error> + Send + Sync + 'static,
    ) -> Self
    where
        F: Fn(&Stream) -> Result<(), Error> + 'static,
    {
        let boxed = move |setup: &mut Setup| prepare(setup).map(|queue| Box::new(queue) as Queue);
        self.cases.push((axes.to_owned(), Bytes(size), Arc::new(boxed)));
        self
    }
}

/// Where a buffer lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// A position in `--devices`. A case that needs more devices than there are is skipped.
    Device(usize),
    /// Page-locked host memory.
    Pinned,
    /// Ordinary host memory.
    Pageable,
}

/// A range of memory, which lives as long as its case.
#[derive(Clone)]
pub struct Buffer {
    whole: Rc<buffer::Buffer>,
    end: End,
    offset: Bytes,
    bytes: Bytes,
    /// What the whole holds after an operation.
    data: Pattern,
}

impl Buffer {
    /// `bytes` of it, from `offset` on.
    pub fn part(&self, offset: u64, bytes: u64) -> Result<Self, Error> {
        self.span()?.part(Bytes(offset), Bytes(bytes)).map_err(Error)?;
        Ok(Self { offset: Bytes(self.offset.0 + offset), bytes: Bytes(bytes), ..self.clone() })
    }

    /// Its address, for your own calls to HIP. On the host backend it is ordinary memory.
    pub fn as_ptr(&self) -> *mut c_void {
        self.whole.span().as_ptr().wrapping_byte_add(self.offset.0 as usize)
    }

    fn span(&self) -> Result<Span<'_>, Error> {
        self.whole.span().part(self.offset, self.bytes).map_err(Error)
    }
}

/// The stream that an operation queues its work on. hiplab waits for it.
pub struct Stream(backend::Stream);

impl Stream {
    /// `hipMemcpyAsync` between two equally long buffers.
    pub fn copy(&self, destination: &Buffer, source: &Buffer) -> Result<(), Error> {
        self.0.copy(CopyCall::Async, destination.span()?, source.span()?).map_err(Error)
    }

    /// The `hipStream_t`, for your own calls. It is null on the host backend.
    pub fn as_ptr(&self) -> *mut c_void {
        self.0.as_ptr()
    }
}

/// Makes a case's buffers, each with guard bands.
pub struct Setup<'a, 'b> {
    context: &'a mut SetupContext<'b>,
    inputs: Vec<Buffer>,
    outputs: Vec<Buffer>,
}

impl Setup<'_, '_> {
    /// A buffer of data that is new in each run, and must stay as it is.
    pub fn input(&mut self, place: Place, bytes: u64) -> Result<Buffer, Error> {
        let data = Pattern::noise(self.context.seed(), Rank(0));
        let input = self.buffer(place, Bytes(bytes), data, format!("input {}", self.inputs.len()))?;
        input.whole.fill(data).map_err(Error)?;
        self.inputs.push(input.clone());
        Ok(input)
    }

    /// A buffer that the operation must make equal to `expected`, an input or a part of one.
    pub fn output(&mut self, place: Place, expected: &Buffer) -> Result<Buffer, Error> {
        let (data, owner) = (expected.data.skip(expected.offset), format!("output {}", self.outputs.len()));
        let output = self.buffer(place, expected.bytes, data, owner)?;
        self.outputs.push(output.clone());
        Ok(output)
    }

    fn buffer(&mut self, place: Place, bytes: Bytes, data: Pattern, owner: String) -> Result<Buffer, Error> {
        let memory = match place {
            _ if !(1..=1 << 44).contains(&bytes.0) => {
                return Err(Error::fail(format!("{owner} must be 1 B to 16 TiB")));
            }
            Place::Device(device) if device >= self.context.platform.device_count() => {
                return Err(Error::skip(format!("needs device {device}, which this run does not have")));
            }
            Place::Device(device) => Memory::Device(DeviceId(device)),
            Place::Pinned => Memory::Pinned,
            Place::Pageable => Memory::Pageable,
        };
        let end = match memory {
            Memory::Pinned => End::PINNED,
            Memory::Pageable => End::PAGEABLE,
            _ => End::device(memory.device()),
        };
        let whole = Rc::new(self.context.buffer(memory, bytes, owner).map_err(Error)?);
        Ok(Buffer { whole, end, offset: Bytes(0), bytes, data })
    }
}

struct Custom {
    queue: Queue,
    stream: Stream,
    inputs: Vec<Buffer>,
    outputs: Vec<Buffer>,
}

impl Custom {
    fn new(context: &mut SetupContext, prepare: &Prepare) -> backend::Result<Self> {
        let stream = Stream(backend::Stream::non_blocking(context.runtime, DeviceId(0))?);
        let mut setup = Setup { context, inputs: Vec::new(), outputs: Vec::new() };
        let queue = prepare(&mut setup).map_err(|error| error.0)?;
        if setup.outputs.is_empty() {
            return Err(Fault::Device(
                "the case has no output, so nothing would show that it did its work".into(),
            ));
        }
        // The route follows from the places of the case's buffers. Of several, the one through the outermost
        // part of the machine counts.
        let routes = setup
            .inputs
            .iter()
            .flat_map(|input| setup.outputs.iter().map(|output| Route::between(input.end, output.end)));
        setup.context.setup_info.route = routes.max_by_key(|route| route.via);
        Ok(Self { queue, stream, inputs: setup.inputs, outputs: setup.outputs })
    }
}

impl Operation for Custom {
    fn streams(&self) -> Vec<&backend::Stream> {
        vec![&self.stream.0]
    }

    fn routine(&self) -> backend::Result<Routine<'_>> {
        Ok(Box::new(|| (self.queue)(&self.stream).map_err(|error| error.0)))
    }

    /// The suite's author has made no promise that the operation returns without waiting.
    fn is_asynchronous(&self) -> bool {
        false
    }

    fn inputs(&self) -> Vec<buffer::Expected<'_>> {
        self.inputs.iter().map(|input| input.whole.holding(input.data)).collect()
    }

    fn outputs(&self) -> Vec<buffer::Expected<'_>> {
        self.outputs.iter().map(|output| output.whole.holding(output.data)).collect()
    }
}

pub fn register(suites: Vec<Suite>) {
    REGISTERED.get_or_init(|| suites);
}

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    let is_word = |text: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-+".contains(c))
    };
    let is_axis = |axis: &str| {
        axis.split_once('=')
            .is_some_and(|(key, value)| is_word(key) && is_word(value) && !["clock", "size"].contains(&key))
    };
    for Suite { name, cases } in REGISTERED.get().into_iter().flatten() {
        for (axes, size, prepare) in cases {
            let series = CaseId::new(if axes.is_empty() { name.clone() } else { format!("{name}/{axes}") });
            if !is_word(name) || !series.segments().skip(1).all(is_axis) || size.0 == 0 {
                return Err(format!(
                    "`{series}` cannot name a case: write a word and then key=value/…, without clock or size, and move at least a byte"
                ));
            }
            let (timer, prepare) =
                (Timer::new(Clock::Host, planner.batch(*size, 1, false)), Arc::clone(prepare));
            let case = Case::new(&series, timer.clock, Some(*size), timer.batch, move |context| {
                timer.prepare(Custom::new(context, &*prepare)?, context)
            });
            if planner.has(&case.info.id) {
                return Err(format!("the case {} is declared twice", case.info.id));
            }
            planner.add(case);
        }
    }
    Ok(())
}
