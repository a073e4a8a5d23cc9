//! The counters of a pipe. A kernel's own code moves the packets.
//!
//! Each side counts the packets that it has reserved and committed since the pipe was made. Whenever the two are equal,
//! it publishes that count to the other side. So nobody waits, and all lanes of a call share one locked instruction.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use weftcl_ir::{PipeOp, pipe_layout};

use super::{LANES, ValidCall, lanes_of, mask_where, pointer};

#[repr(C)]
struct Side {
    reserved: AtomicU64,
    committed: AtomicU64,
    published: AtomicU64,
}

struct Pipe<'a> {
    capacity: u64,
    writers: &'a Side,
    readers: &'a Side,
}

pub fn run(operation: PipeOp, call: ValidCall<'_>) {
    let (addresses, mut results, mut left) = (call.operand::<u64>(0), [0; LANES], call.0.active);
    while let Some(first) = lanes_of(left).next() {
        let lanes = left & mask_where(&addresses, |address| address == addresses[first]);
        left &= !lanes;
        let Some(pipe) = Pipe::at(addresses[first], call) else { continue };
        match operation {
            PipeOp::Reserve { is_write } => pipe.reserve(is_write, lanes, call.operand(1), &mut results),
            PipeOp::Commit { is_write } => {
                let reservations = call.operand::<u64>(1);
                pipe.commit(is_write, lanes_of(lanes).map(|lane| reservations[lane] >> 32).sum());
            }
            PipeOp::Count => lanes_of(lanes).for_each(|lane| results[lane] = pipe.count()),
        }
    }
    if !call.0.results.is_empty() {
        call.set_words(0, &results);
    }
}

impl<'a> Pipe<'a> {
    /// A module can make a pipe of any address, so nothing here relies on what the counters hold.
    fn at(address: u64, call: ValidCall<'a>) -> Option<Pipe<'a>> {
        let (region, _) = call.0.context.region_at(address)?;
        (address.is_multiple_of(8) && region.allows(address, pipe_layout::PACKETS, true)).then_some(())?;
        // SAFETY: the fields are aligned, and inside writable memory of the running launch. Any bits are atomics.
        let (capacity, [writers, readers]) = unsafe {
            (
                &*pointer::<AtomicU32>(address + pipe_layout::CAPACITY),
                [pipe_layout::WRITERS, pipe_layout::READERS]
                    .map(|offset| &*pointer::<Side>(address + offset)),
            )
        };
        Some(Pipe { capacity: capacity.load(SeqCst).into(), writers, readers }).filter(|it| it.capacity > 0)
    }

    fn side(&self, is_write: bool) -> &Side {
        if is_write { self.writers } else { self.readers }
    }

    fn reserve(&self, is_write: bool, lanes: u32, wanted: [u32; LANES], reservations: &mut [u64; LANES]) {
        let lead = if is_write { self.capacity } else { 0 };
        let grant = |start: u64| {
            let end = self.side(!is_write).published.load(SeqCst).wrapping_add(lead);
            let room = end.wrapping_sub(start).min(self.capacity);
            let (mut place, mut taken) = (start % self.capacity, 0);
            for lane in lanes_of(lanes) {
                let count = Some(u64::from(wanted[lane])).filter(|count| taken + count <= room).unwrap_or(0);
                reservations[lane] = if count == 0 { 0 } else { count << 32 | place };
                (place, taken) = (place + count, taken + count);
                place -= if place >= self.capacity { self.capacity } else { 0 };
            }
            (taken > 0).then(|| start.wrapping_add(taken))
        };
        _ = self.side(is_write).reserved.fetch_update(SeqCst, SeqCst, grant);
    }

    fn commit(&self, is_write: bool, count: u64) {
        let side = self.side(is_write);
        let committed = side.committed.fetch_add(count, SeqCst).wrapping_add(count);
        if committed == side.reserved.load(SeqCst) {
            side.published.fetch_max(committed, SeqCst);
        }
    }

    fn count(&self) -> u64 {
        let read = self.readers.published.load(SeqCst);
        self.writers.published.load(SeqCst).saturating_sub(read).min(self.capacity)
    }
}
