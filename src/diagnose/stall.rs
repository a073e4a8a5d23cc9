//! The check for host waits that cannot end unless the application does something.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::finding::Findings;
use super::operation::Operation;
use super::{Doing, Occupation, State, state};
use crate::config::{Check, settings, warn};
use crate::os;
use crate::sys::*;

/// Of a longer chain, a report shows this many commands at each end.
const SHOWN_LINKS: usize = 4;

#[derive(Default)]
pub struct StallCheck {
    watches: Vec<Watch>,
    has_thread: bool,
}

/// A wait or a callback.
struct Watch {
    occupation: Arc<Occupation>,
    /// How many operations it waited for, directly or not, at the last look.
    pending: usize,
    progressed_at: u64,
}

impl StallCheck {
    pub fn began(&mut self, occupation: &Arc<Occupation>) {
        self.watches.push(Watch {
            occupation: occupation.clone(),
            pending: 0,
            progressed_at: occupation.start,
        });
        if !std::mem::replace(&mut self.has_thread, true)
            && let Err(problem) = os::spawn("weftcl-stall", patrol)
        {
            warn(format_args!("the stall check has no thread: {problem}"));
        }
    }

    pub fn ended(&mut self, occupation: &Arc<Occupation>) {
        self.watches.retain(|watch| !Arc::ptr_eq(&watch.occupation, occupation));
    }

    fn look(&mut self, findings: &mut Findings) {
        let (now, limit) = (os::now(), settings().stall_time);
        for index in 0..self.watches.len() {
            let occupation = self.watches[index].occupation.clone();
            let Doing::Wait(call, awaited) = &occupation.doing else { continue };
            let (watch, blockage) = (&mut self.watches[index], Blockage::of(awaited));
            let pending = blockage.as_ref().map_or(0, |blockage| blockage.pending);
            if std::mem::replace(&mut watch.pending, pending) != pending || pending == 0 {
                watch.progressed_at = now;
            }
            let is_late = u128::from(now - watch.progressed_at) >= limit.as_nanos();
            let Some(Blockage { chain, .. }) = blockage.filter(|_| is_late) else { continue };
            let cause = &chain[chain.len() - 1];
            findings.report_once(Check::Stall, cause.label.number.to_string(), cause, || {
                let (links, callbacks) = (describe(&chain), self.blocked_callbacks(now));
                format!("{call} has made no progress for {limit:?}{links}, which has not been set{callbacks}")
            });
        }
    }

    /// One of them may be what should have set the event.
    fn blocked_callbacks(&self, now: u64) -> String {
        let occupations = || self.watches.iter().map(|watch| &*watch.occupation);
        let is_old = |it: &&Occupation| u128::from(now - it.start) >= settings().stall_time.as_nanos() / 2;
        let line = |callback: &Occupation| {
            let Doing::Callback(owner) = &callback.doing else { return None };
            let wait =
                occupations().filter(|it| it.thread == callback.thread).find_map(|it| match it.doing {
                    Doing::Wait(call, _) => Some(format!(", and is in {call}")),
                    _ => None,
                });
            Some(format!("\n  a callback of {owner} has not returned{}", wait.unwrap_or_default()))
        };
        occupations().filter(is_old).filter_map(line).collect()
    }
}

struct Blockage {
    /// From an awaited operation to a user event.
    chain: Vec<Arc<Operation>>,
    pending: usize,
}

impl Blockage {
    /// There is none while a command that the wait needs is running, however long that takes.
    fn of(awaited: &[Arc<Operation>]) -> Option<Blockage> {
        // Each operation, and the index of the one that waits for it.
        let mut found: Vec<(Arc<Operation>, Option<usize>)> = Vec::new();
        let mut line: VecDeque<_> = awaited.iter().map(|each| (each.clone(), None)).collect();
        let mut seen = FxHashSet::default();
        while let Some((operation, waiter)) = line.pop_front() {
            if operation.has_ended() || !seen.insert(operation.label.number) {
                continue;
            }
            if operation.status() != CL_QUEUED {
                return None;
            }
            line.extend(operation.predecessors().into_iter().map(|earlier| (earlier, Some(found.len()))));
            found.push((operation, waiter));
        }
        let cause = found.iter().position(|(operation, _)| operation.is_user_event())?;
        let indices = std::iter::successors(Some(cause), |&index| found[index].1);
        let mut chain: Vec<_> = indices.map(|index| found[index].0.clone()).collect();
        chain.reverse();
        Some(Blockage { chain, pending: found.len() })
    }
}

fn describe(chain: &[Arc<Operation>]) -> String {
    let hidden = SHOWN_LINKS..chain.len().saturating_sub(SHOWN_LINKS);
    let link = |(index, operation): (usize, &Arc<Operation>)| match index {
        0 => format!("\n  it waits for {operation}"),
        _ if !hidden.contains(&index) => format!("\n  which waits for {operation}"),
        SHOWN_LINKS => format!("\n  ... {} more ...", hidden.len()),
        _ => String::new(),
    };
    chain.iter().enumerate().map(link).collect()
}

fn patrol() {
    loop {
        std::thread::sleep(settings().stall_time / 8);
        let State { stall, findings, .. } = &mut *state();
        stall.look(findings);
    }
}
