//! Passes a kernel's calls about device-side queues and events on to the runtime.

use std::fmt::Debug;

use smallvec::{Array, SmallVec};
use weftcl_ir::{Lane, QueueOp};

use super::{LANES, ValidCall, lanes_of, mask_where, pointer};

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
    pub block_bytes: usize,
    /// One for each command, or `None` if the kernel may not read them.
    pub blocks: Option<&'a [u8]>,
    pub local_sizes: &'a [u64],
}

pub struct ChildCommand<'a> {
    /// It stands for so many commands, which differ only in their blocks. If they are several, they want no event.
    pub count: usize,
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
    /// Enqueues all of its commands or none, and returns the event.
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

/// The positions of some operands of [`QueueOp::EnqueueKernel`].
const WANTS_EVENT: usize = 3;
const BLOCK: usize = 5 + QueueOp::RANGE;

pub fn run(operation: QueueOp, call: ValidCall<'_>) {
    let mut results = [[0; LANES]; 2];
    let mut words = SmallVec::<[u64; 20]>::from_elem(0, call.0.operands.len());
    for lane in lanes_of(call.0.active) {
        words.iter_mut().enumerate().for_each(|(index, word)| *word = call.word(index, lane));
        [results[0][lane], results[1][lane]] = match call.0.context.device_queues() {
            Some(queues)
                if operation == QueueOp::EnqueueKernel && enqueue_for_all(&words, lane, queues, call) =>
            {
                break;
            }
            Some(queues) => run_lane(operation, &words, lane, queues, call),
            None if call.0.results.len() == 2 => [EnqueueError::Failure as i64 as u64, 0],
            None => [0; 2],
        };
    }
    (0..call.0.results.len()).for_each(|index| call.set_words(index, &results[index]));
}

/// Lets the first of several lanes enqueue for all, if they differ only in their blocks. Returns whether it has.
fn enqueue_for_all(words: &[u64], lane: usize, queues: &dyn DeviceQueues, call: ValidCall<'_>) -> bool {
    let lanes = call.0.active;
    let is_shared = |index| mask_where(&call.words(index), |word| word == words[index]) & lanes == lanes;
    lanes.count_ones() > 1
        && lane == lanes.trailing_zeros() as usize
        && words[WANTS_EVENT] == 0
        && (0..words.len()).all(|index| index == BLOCK || is_shared(index))
        && enqueue(words, lanes, queues, call).is_ok()
}

fn run_lane(
    operation: QueueOp,
    words: &[u64],
    lane: usize,
    queues: &dyn DeviceQueues,
    call: ValidCall<'_>,
) -> [u64; 2] {
    let mut result = 0;
    match operation {
        QueueOp::EnqueueMarker | QueueOp::EnqueueKernel => {
            return enqueue(words, 1 << lane, queues, call)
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

fn enqueue(
    words: &[u64],
    lanes: u32,
    queues: &dyn DeviceQueues,
    call: ValidCall<'_>,
) -> Result<u64, EnqueueError> {
    let (&[queue, count, list, wants_event], launch) = words.split_first_chunk().expect("it was verified");
    let (mut listed, mut blocks) = (SmallVec::<[u64; 4]>::new(), SmallVec::<[u8; 64]>::new());
    let is_listed = (count == 0) == (list == 0) && read(call, list, count, &mut listed);
    let rest = launch.get(1 + QueueOp::RANGE..).and_then(<[u64]>::split_first_chunk);
    let block_bytes = rest.map_or(0, |(&[_, size], _)| size);
    let has_blocks = rest.is_some()
        && lanes_of(lanes).all(|lane| read(call, call.word(BLOCK, lane), block_bytes, &mut blocks));
    let kernel = launch.split_first().map(|(&kernel, range)| ChildKernel {
        kernel: kernel as usize,
        range: range_of(range),
        block_bytes: block_bytes as usize,
        blocks: has_blocks.then_some(&blocks),
        local_sizes: rest.map_or(&[], |rest| rest.1),
    });
    queues.enqueue(ChildCommand {
        count: lanes.count_ones() as usize,
        queue,
        wait_list: is_listed.then_some(&listed),
        wants_event: wants_event != 0,
        kernel,
    })
}

fn range_of(words: &[u64]) -> ChildRange {
    let [offset, global, local] = [1, 4, 7].map(|first| std::array::from_fn(|d| words[first + d] as usize));
    ChildRange { dimensions: words[0] as u32, offset, global, local }
}

/// Appends `count` elements from an address, if the kernel may read them.
fn read<A: Array<Item: Lane>>(
    call: ValidCall<'_>,
    address: u64,
    count: u64,
    elements: &mut SmallVec<A>,
) -> bool {
    /// More than any block or wait list of a real program.
    const MAX_BYTES: u64 = 16 << 20;
    if count == 0 {
        return true;
    }
    let size = count.saturating_mul(size_of::<A::Item>() as u64);
    let is_readable =
        size <= MAX_BYTES && call.0.context.region_at(address).is_some_and(|it| it.0.contains(address, size));
    if is_readable {
        let known = elements.len();
        elements.reserve(count as usize);
        // SAFETY: the bytes are inside a region of the running launch, there is room for them, and any bits are a lane's value.
        unsafe {
            elements
                .as_mut_ptr()
                .add(known)
                .cast::<u8>()
                .copy_from_nonoverlapping(pointer(address), size as usize);
            elements.set_len(known + count as usize);
        }
    }
    is_readable
}
