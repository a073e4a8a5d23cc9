//! Passes a kernel's calls about device-side queues and events on to the runtime, one lane at a time.

use std::fmt::Debug;

use weftcl_ir::QueueOp;

use super::{LANES, ValidCall, lanes_of, pointer};

/// Why `enqueue_kernel` or `enqueue_marker` fails. The numbers are OpenCL C's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnqueueError {
    OutOfResources = -5,
    InvalidArgumentSize = -51,
    InvalidWaitList = -57,
    EventAllocationFailure = -100,
    /// Stands for all the others in a program that was built without `-g`.
    Failure = -101,
    InvalidQueue = -102,
    InvalidRange = -160,
    QueueFull = -161,
}

/// A local size of zero leaves the choice to the driver.
#[derive(Clone, Copy)]
pub struct ChildRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: [usize; 3],
}

pub struct ChildKernel<'a> {
    /// Its index among the program's kernels.
    pub kernel: usize,
    pub range: ChildRange,
    /// `None` if the kernel may not read it.
    pub block: Option<&'a [u8]>,
    pub local_sizes: &'a [usize],
}

pub struct ChildCommand<'a> {
    pub queue: u64,
    /// `None` if its count and its address do not make a list that the kernel may read.
    pub wait_list: Option<&'a [u64]>,
    pub wants_event: bool,
    /// A marker has none.
    pub kernel: Option<ChildKernel<'a>>,
}

/// What one submission of a launch may ask of the runtime. The handle zero is no queue and no event.
pub trait DeviceQueues: Debug + Send + Sync {
    fn default_queue(&self) -> u64;
    /// Returns the command's event.
    fn enqueue(&self, command: ChildCommand<'_>) -> Result<u64, EnqueueError>;
    /// See [`QueueOp::GroupSize`].
    fn group_size(&self, kernel: usize, range: ChildRange) -> usize;
    fn create_user_event(&self) -> u64;
    fn change_references(&self, event: u64, change: i64);
    fn is_event(&self, event: u64) -> bool;
    fn set_user_event_status(&self, event: u64, status: i32);
    fn capture_profiling(&self, event: u64, address: u64);
    /// The number of requests so far.
    fn checkpoint(&self) -> usize;
    /// Forgets the requests since a checkpoint, because their work-items will run again.
    fn rewind(&self, checkpoint: usize);
}

pub fn run(operation: QueueOp, call: ValidCall<'_>) {
    let operands = Vec::from_iter((0..call.0.operands.len()).map(|index| call.words(index)));
    let (mut results, mut words) = ([[0; LANES]; 2], Vec::new());
    for lane in lanes_of(call.0.active) {
        words.clear();
        words.extend(operands.iter().map(|operand| operand[lane]));
        [results[0][lane], results[1][lane]] = match call.0.context.device_queues() {
            Some(queues) => run_lane(operation, &words, queues, call),
            None if call.0.results.len() == 2 => [EnqueueError::Failure as i64 as u64, 0],
            None => [0; 2],
        };
    }
    (0..call.0.results.len()).for_each(|index| call.set_words(index, results[index]));
}

fn run_lane(operation: QueueOp, words: &[u64], queues: &dyn DeviceQueues, call: ValidCall<'_>) -> [u64; 2] {
    let mut result = 0;
    match operation {
        QueueOp::EnqueueMarker | QueueOp::EnqueueKernel => {
            return enqueue(words, queues, call)
                .map_or_else(|error| [error as i64 as u64, 0], |event| [0, event]);
        }
        QueueOp::DefaultQueue => result = queues.default_queue(),
        QueueOp::GroupSize => result = queues.group_size(words[0] as usize, range_of(&words[1..])) as u64,
        QueueOp::CreateUserEvent => result = queues.create_user_event(),
        QueueOp::IsValidEvent => result = queues.is_event(words[0]).into(),
        QueueOp::RetainEvent => queues.change_references(words[0], 1),
        QueueOp::ReleaseEvent => queues.change_references(words[0], -1),
        QueueOp::SetUserEventStatus => queues.set_user_event_status(words[0], words[1] as i32),
        QueueOp::CaptureProfiling => queues.capture_profiling(words[0], words[1]),
    }
    [result, 0]
}

fn enqueue(words: &[u64], queues: &dyn DeviceQueues, call: ValidCall<'_>) -> Result<u64, EnqueueError> {
    let (&[queue, count, list, wants_event], launch) = words.split_first_chunk().expect("it was verified");
    let listed = read(call, list, 8 * count).filter(|_| (count == 0) == (list == 0));
    let listed: Option<Vec<u64>> =
        listed.map(|bytes| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect());
    let rest = launch.get(1 + QueueOp::RANGE..).and_then(<[u64]>::split_first_chunk);
    let block = rest.and_then(|(&[address, size], _)| read(call, address, size));
    let local_sizes = Vec::from_iter(rest.iter().flat_map(|rest| rest.1).map(|&size| size as usize));
    let kernel = launch.split_first().map(|(&kernel, range)| ChildKernel {
        kernel: kernel as usize,
        range: range_of(range),
        block: block.as_deref(),
        local_sizes: &local_sizes,
    });
    queues.enqueue(ChildCommand {
        queue,
        wait_list: listed.as_deref(),
        wants_event: wants_event != 0,
        kernel,
    })
}

fn range_of(words: &[u64]) -> ChildRange {
    let [offset, global, local] = [1, 4, 7].map(|first| std::array::from_fn(|d| words[first + d] as usize));
    ChildRange { dimensions: words[0] as u32, offset, global, local }
}

fn read(call: ValidCall<'_>, address: u64, size: u64) -> Option<Vec<u8>> {
    /// More than any block or wait list of a real program.
    const MAX_BYTES: u64 = 16 << 20;
    let is_readable = || call.0.context.region_at(address).is_some_and(|it| it.0.contains(address, size));
    let mut bytes = Vec::new();
    if size > 0 {
        (size <= MAX_BYTES && is_readable()).then_some(())?;
        bytes.resize(size as usize, 0);
        // SAFETY: the bytes are inside a region of the running launch.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(pointer(address), bytes.len()) };
    }
    Some(bytes)
}
