//! The check for what works here, and hangs or fails on drivers that hold commands back until a flush.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weftcl_exec::RangeSet;
use weftcl_host::config::Check;
use weftcl_runtime::observer::Submission;
use weftcl_runtime::{Action, Mapping};

use super::finding::{Findings, Mistake};
use super::operation::Operation;
use super::past::Past;
use super::site::CallSite;

/// This many queries of one status, with no enqueue between them, count as a polling loop.
const POLLS_OF_A_LOOP: u32 = 10;
/// After this many queries in all, the host gets the true status in any case.
const MOST_POLLS: u32 = 1000;

thread_local! {
    /// The command in whose callback this thread is.
    static CALLED_BACK: RefCell<Option<Arc<Operation>>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub struct PortabilityCheck {
    /// For each queue that has some, the first command since its last flush.
    unflushed: FxHashMap<u64, u64>,
    /// By their queues, an unflushed command and the first one of another queue that waits for it.
    crossings: FxHashMap<(u64, u64), [Arc<Operation>; 2]>,
    /// The status queries of each command, by its number.
    polls: FxHashMap<u64, Polls>,
    /// By the address that each gave, the maps for which no unmap has been enqueued, and what they may write.
    maps: Vec<(usize, RangeSet, Arc<Operation>)>,
}

#[derive(Default)]
struct Polls {
    /// The count of operations at the last query.
    operations: u64,
    in_a_row: u32,
    in_all: u32,
}

impl PortabilityCheck {
    pub fn submitted(
        &mut self,
        operation: &Arc<Operation>,
        submission: &Submission<'_>,
        host: &Past,
        findings: &mut Findings,
    ) {
        let queue = operation.label.queue;
        for earlier in submission.wait_list.iter().filter_map(|event| event.record()).map(Operation::of) {
            if earlier.label.queue != queue && self.is_unflushed(&earlier) && !host.has(&earlier) {
                self.crossings.entry((earlier.label.queue, queue)).or_insert([earlier, operation.clone()]);
            }
        }
        if !operation.is_user_event() {
            self.unflushed.entry(queue).or_insert(operation.label.number);
        }
        let Action::Declared(declared) = submission.command.action() else { return };
        match (declared.1.mapping, &declared.1.touches[..]) {
            (Some(Mapping::Begins(address)), [touch]) => {
                let written = if touch.how.is_write { touch.bytes.clone() } else { RangeSet::default() };
                self.mapped(address, written, operation, findings);
            }
            (Some(Mapping::Ends(address)), _) => match self.maps.iter().rposition(|map| map.0 == address) {
                Some(place) => _ = self.maps.remove(place),
                None => findings.report(Mistake::of(Check::Portability, "unmap", operation), || {
                    let place = operation.site.line();
                    format!("SVM is unmapped that was not mapped, which other drivers refuse\n  it is {operation}{place}")
                }),
            },
            _ => {}
        }
    }

    fn mapped(&mut self, address: usize, written: RangeSet, map: &Arc<Operation>, findings: &mut Findings) {
        if let Some((_, _, earlier)) =
            self.maps.iter().find(|open| open.1.intersection(&written).hull().is_some())
        {
            findings.report(Mistake::of(Check::Portability, "maps-overlap", map), || {
                format!(
                    "two maps for writing overlap\n  {earlier} is still mapped{}\n  {map} maps some of it again{}\n  unmap the first before",
                    earlier.site.line(),
                    map.site.line()
                )
            });
        }
        self.maps.push((address, written, map.clone()));
    }

    pub fn freed(&mut self, bytes: &std::ops::Range<u64>) {
        self.maps.retain(|map| !bytes.contains(&(map.0 as u64)));
    }

    fn is_unflushed(&self, operation: &Operation) -> bool {
        self.unflushed.get(&operation.label.queue).is_some_and(|&first| first <= operation.label.number)
    }

    pub fn flushed(&mut self, queue: u64) {
        if self.unflushed.remove(&queue).is_some() {
            self.crossings.retain(|&(from, _), _| from != queue);
            self.polls.clear();
        }
    }

    /// A wait flushes the queues of what it names, and no others.
    pub fn began_to_wait(&mut self, call: &str, awaited: &[Arc<Operation>], findings: &mut Findings) {
        awaited.iter().for_each(|operation| self.flushed(operation.label.queue));
        if let Ok(Some(owner)) = CALLED_BACK.try_with(|owner| owner.borrow().clone()) {
            let site = CallSite::here_under_lock();
            let place = site.line();
            findings.report(Mistake::at(Check::Portability, "callback-blocks", &site, &owner.context), || {
                format!(
                    "a callback blocks, which may hold up the thread that other drivers need to end the wait\n  \
                     a callback of {owner} is in {call}{place}\n  enqueue without blocking, or leave it to another thread"
                )
            });
        }
    }

    /// Reports unflushed queues only when the wait has ended, since another thread may flush them meanwhile.
    pub fn waited(&mut self, call: &str, awaited: &[Arc<Operation>], findings: &mut Findings) {
        awaited.iter().for_each(|operation| self.report_crossings(call, operation, findings));
    }

    fn report_crossings(&mut self, subject: &str, awaited: &Operation, findings: &mut Findings) {
        let past = awaited.past();
        let report = |(_, [earlier, later]): (_, [Arc<Operation>; 2])| {
            let key = format!("{} {}", earlier.site.text(), later.site.text());
            findings.report(Mistake { key, ..Mistake::of(Check::Portability, "no-flush", &later) }, || {
                let queue = earlier.label.queue;
                format!(
                    "{subject} needs a command of another queue, which was never flushed\n  {later} waits{}\n  \
                     for {earlier}{}\n  call clFlush on queue {queue} first",
                    later.site.line(),
                    earlier.site.line()
                )
            });
        };
        self.crossings.extract_if(|_, [_, later]| past.has(later)).for_each(report);
    }

    /// Whether to report the command as queued, as a driver that needs a flush would. A host that keeps asking gets a
    /// finding, and then the true status. `operations` is the count of operations so far.
    pub fn withholds_status(&mut self, polled: &Operation, operations: u64, findings: &mut Findings) -> bool {
        let (past, is_unflushed) = (polled.past(), self.is_unflushed(polled));
        if !is_unflushed && !self.crossings.values().any(|[_, later]| past.has(later)) {
            return false;
        }
        let polls = self.polls.entry(polled.label.number).or_default();
        let is_in_a_row = std::mem::replace(&mut polls.operations, operations) == operations;
        (polls.in_a_row, polls.in_all) = (if is_in_a_row { polls.in_a_row + 1 } else { 1 }, polls.in_all + 1);
        if polls.in_a_row < POLLS_OF_A_LOOP {
            return polls.in_all < MOST_POLLS;
        }
        if is_unflushed {
            let site = CallSite::here_under_lock();
            let (place, queue) = (site.line(), polled.label.queue);
            findings.report(Mistake::at(Check::Portability, "poll", &site, &polled.context), || {
                format!(
                    "the host polls a command that was never flushed{place}\n  it is {polled}{}\n  call clFlush on queue {queue} first",
                    polled.site.line()
                )
            });
            self.flushed(queue);
        }
        self.report_crossings("a host that polls", polled, findings);
        false
    }
}

pub fn note_callback(owner: Option<Arc<Operation>>) {
    CALLED_BACK.set(owner);
}
