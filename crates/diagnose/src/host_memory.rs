//! The part of the order check that finds a host which changes or frees a transfer's memory too early.
//!
//! No driver sees the host's stores. So the bytes are hashed when the host must leave them alone, and again when it
//! learns that the command has ended. Bytes that some other command may change meanwhile are not watched.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use weftcl_exec::RangeSet;
use weftcl_host::config::Check;
use weftcl_host::os;
use weftcl_runtime::observer::Submission;
use weftcl_runtime::sys::*;
use weftcl_runtime::{Action, DeclaredAccess};

use super::finding::{Findings, Mistake};
use super::operation::Operation;
use super::past::Past;

/// The most transfers that are watched until the host sees them end. The oldest are forgotten.
const MOST_WATCHES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Digest {
    /// Not hashed yet: the host may still fill the bytes, and then set a user event that the command waits for.
    Open,
    Fixed(blake3::Hash),
    /// The command is writing the bytes.
    Changing,
    Ignored,
}

struct WatchedTransfer {
    operation: Arc<Operation>,
    bytes: RangeSet,
    is_target: bool,
    contents: Digest,
}

#[derive(Default)]
pub struct HostMemory {
    watches: VecDeque<WatchedTransfer>,
    /// By number, the commands that have yet to end and may write any memory of the host.
    unbounded_writers: FxHashSet<u64>,
}

impl HostMemory {
    /// `is_hosts` tells whether some bytes belong to the host alone, so that no kernel may use them.
    pub fn submitted(
        &mut self,
        operation: &Arc<Operation>,
        submission: &Submission<'_>,
        is_hosts: impl Fn(&Range<u64>) -> bool,
        findings: &mut Findings,
    ) {
        let touches = match submission.command.action() {
            Action::Declared(declared) if declared.1.mapping.is_none() => &declared.1.touches,
            Action::Call(_) => {
                self.unbounded_writers.insert(operation.label.number);
                return self.hand_over(0..u64::MAX, findings);
            }
            _ => return,
        };
        for DeclaredAccess { how, bytes, .. } in touches.iter().filter(|touch| touch.is_by_pointer) {
            let Some(hull) = bytes.hull() else { continue };
            let is_rival = |other: &WatchedTransfer| {
                other.is_target && other.meets(&hull) && !other.operation.has_ended()
            };
            let is_calm = self.unbounded_writers.is_empty() && !self.watches.iter().any(is_rival);
            let is_watched = is_calm && !submission.is_blocking && is_hosts(&hull);
            if how.is_write {
                self.hand_over(hull, findings);
            }
            let contents = if is_watched { Digest::Open } else { Digest::Ignored };
            let mut watch = WatchedTransfer {
                operation: operation.clone(),
                bytes: bytes.clone(),
                is_target: how.is_write,
                contents,
            };
            if is_watched && !operation.is_gated {
                watch.fix(findings);
            }
            self.watches.push_back(watch);
            if self.watches.len() > MOST_WATCHES {
                let oldest = self.watches.pop_front().filter(|it| it.is_target && !it.operation.has_ended());
                self.unbounded_writers.extend(oldest.map(|it| it.operation.label.number));
            }
        }
    }

    /// From now on, the device may change these bytes.
    pub fn hand_over(&mut self, bytes: Range<u64>, findings: &mut Findings) {
        self.watches.iter_mut().filter(|watch| watch.meets(&bytes)).for_each(|watch| watch.settle(findings));
    }

    pub fn reached(&mut self, operation: &Arc<Operation>, status: cl_int, findings: &mut Findings) {
        if status <= CL_COMPLETE {
            self.unbounded_writers.remove(&operation.label.number);
        }
        for watch in self.watches.iter_mut().filter(|watch| Arc::ptr_eq(&watch.operation, operation)) {
            match (status, watch.contents) {
                (CL_SUBMITTED, Digest::Open) | (..=CL_COMPLETE, Digest::Changing) => watch.fix(findings),
                (CL_RUNNING, Digest::Fixed(_)) if watch.is_target => {
                    watch.compare(Digest::Changing, findings)
                }
                _ => {}
            }
        }
    }

    pub fn learnt(&mut self, host: &Past, findings: &mut Findings) {
        self.watches.retain_mut(|watch| {
            let is_known = host.has(&watch.operation);
            if is_known {
                watch.settle(findings);
            }
            !is_known
        });
    }
}

impl WatchedTransfer {
    fn meets(&self, bytes: &Range<u64>) -> bool {
        self.bytes.within(bytes.clone()).next().is_some()
    }

    fn fix(&mut self, findings: &mut Findings) {
        match digest(&self.bytes) {
            Some(hash) => self.contents = Digest::Fixed(hash),
            None => self.report(true, findings),
        }
    }

    fn settle(&mut self, findings: &mut Findings) {
        self.compare(Digest::Ignored, findings);
    }

    fn compare(&mut self, next: Digest, findings: &mut Findings) {
        if let Digest::Fixed(before) = std::mem::replace(&mut self.contents, next) {
            match digest(&self.bytes) {
                Some(now) if now == before => {}
                // An allocator writes into the blocks that it takes back.
                Some(_) => self.report(false, findings),
                None => self.report(true, findings),
            }
        }
    }

    fn report(&mut self, is_gone: bool, findings: &mut Findings) {
        if is_gone || self.is_target {
            self.operation.lost_memory.get_or_init(|| ());
        }
        let deed = if is_gone { "freed" } else { "changed or freed" };
        self.contents = Digest::Ignored;
        let WatchedTransfer { operation, bytes, .. } = self;
        let (verb, number) = (if self.is_target { "writes" } else { "reads" }, operation.label.number);
        let key = format!("{} {verb} {}", operation.label.kind(), operation.site.text());
        findings.report(Mistake { key, ..Mistake::of(Check::Order, "host-memory", operation) }, || {
            format!(
                "the host {deed} memory before it had seen the end of a command that uses it\n  \
                 {operation} {verb} {} bytes of it{}\n  wait for the event of #{number} first, or make the call blocking",
                bytes.count(),
                operation.site.line()
            )
        });
    }
}

/// Hashes the bytes. Returns `None` if some of them are no longer accessible.
fn digest(bytes: &RangeSet) -> Option<blake3::Hash> {
    const PIECE: u64 = 64 << 10;
    let (mut hasher, mut copy) = (blake3::Hasher::new(), vec![0; bytes.count().min(PIECE) as usize]);
    for range in bytes.iter() {
        for start in range.clone().step_by(PIECE as usize) {
            let piece = &mut copy[..(range.end - start).min(PIECE) as usize];
            let source = std::ptr::with_exposed_provenance(start as usize);
            // SAFETY: the target is our own.
            unsafe { os::copy_guarded(source, piece.as_mut_ptr(), piece.len()) }
                .then(|| hasher.update(piece))?;
        }
    }
    Some(hasher.finalize())
}
