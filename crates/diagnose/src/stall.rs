//! The check for host waits that cannot end unless the application does something.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use weftcl_host::config::{Check, settings, warn};
use weftcl_host::os;
use weftcl_runtime::sys::*;

use super::finding::Findings;
use super::operation::Operation;
use super::trace::Trace;
use super::{Doing, Occupation, State, state};

/// Of a longer chain, a report shows this many commands at each end.
const SHOWN_LINKS: usize = 4;

/// The most callbacks that have yet to come which a report follows.
const SHOWN_CALLBACKS: usize = 4;

#[derive(Default)]
pub struct StallCheck {
    watches: Vec<WatchedWait>,
    /// By number, what the host has asked about since the last look.
    polled: BTreeMap<u64, Arc<Operation>>,
    /// By number, what has callbacks to come, and how many.
    listened: BTreeMap<u64, (Arc<Operation>, usize)>,
    /// Of a host that waits in no call of the driver.
    outside: LastProgress,
    /// The time and the process's CPU time at the last look.
    last_look: (u64, u64),
    has_thread: bool,
}

/// A wait or a callback.
struct WatchedWait {
    occupation: Arc<Occupation>,
    progress: LastProgress,
}

#[derive(Default)]
struct LastProgress {
    /// How many operations were waited for, directly or not, at the last look.
    pending: usize,
    at: u64,
}

impl LastProgress {
    /// Gives the blockage if it has been the same for too long.
    fn stalled(&mut self, blockage: Option<Blockage>, now: u64) -> Option<Blockage> {
        let pending = blockage.as_ref().map_or(0, |blockage| blockage.pending);
        if std::mem::replace(&mut self.pending, pending) != pending || pending == 0 {
            self.at = now;
        }
        blockage.filter(|_| u128::from(now - self.at) >= settings().stall_time.as_nanos())
    }
}

impl StallCheck {
    pub fn began(&mut self, occupation: &Arc<Occupation>) {
        self.watches.push(WatchedWait { occupation: occupation.clone(), progress: LastProgress::default() });
        self.start_patrol();
    }

    pub fn ended(&mut self, occupation: &Arc<Occupation>) {
        self.watches.retain(|watch| !Arc::ptr_eq(&watch.occupation, occupation));
    }

    pub fn polled(&mut self, operation: &Arc<Operation>) {
        if settings().checks.stall {
            self.polled.insert(operation.label.number, operation.clone());
            self.start_patrol();
        }
    }

    pub fn will_call_back(&mut self, operation: &Arc<Operation>) {
        if settings().checks.stall && !operation.is_user_event() {
            self.listened.entry(operation.label.number).or_insert_with(|| (operation.clone(), 0)).1 += 1;
            self.start_patrol();
        }
    }

    pub fn calls_back(&mut self, operation: &Operation) {
        if let Entry::Occupied(mut entry) = self.listened.entry(operation.label.number) {
            entry.get_mut().1 -= 1;
            if entry.get().1 == 0 {
                entry.remove();
            }
        }
    }

    fn start_patrol(&mut self) {
        if !std::mem::replace(&mut self.has_thread, true)
            && let Err(problem) = os::spawn("stall", patrol)
        {
            warn(format_args!("the stall check has no thread: {problem}"));
        }
    }

    fn look(&mut self, findings: &mut Findings, trace: &mut Option<Trace>) {
        let (now, limit) = (os::now(), settings().stall_time);
        let listened: Vec<_> = self.listened.values().map(|(operation, _)| operation.clone()).collect();
        // A callback that is on its way may yet set any event.
        let is_coming = !listened.is_empty()
            && (listened.iter().any(|operation| operation.has_ended()) || Blockage::of(&listened).is_none());
        let blockage = |awaited: &[Arc<Operation>]| Blockage::of(awaited).filter(|_| !is_coming);
        let mut stalls = Vec::new();
        for WatchedWait { occupation, progress } in &mut self.watches {
            if let Doing::Wait(call, awaited) = &occupation.doing {
                stalls.extend(progress.stalled(blockage(awaited), now).map(|blockage| (*call, blockage)));
            }
        }
        let (subject, awaited) = self.awaited_outside(&listened, now);
        stalls.extend(self.outside.stalled(blockage(&awaited), now).map(|blockage| (subject, blockage)));
        for (subject, Blockage { chain, .. }) in stalls {
            let cause = &chain[chain.len() - 1];
            findings.report_once(Check::Stall, cause.label.number.to_string(), cause, || {
                trace.iter_mut().for_each(|trace| trace.stuck(&[&chain[..1], &listened].concat()));
                let (links, blocked) = (describe("it", &chain), self.blocked_callbacks(now));
                format!(
                    "{subject} has made no progress for {limit:?}{links}{}{blocked}",
                    callbacks_to_come(&listened, &chain)
                )
            });
        }
    }

    /// What a host that is in no call of the driver seems to wait for: what it polls, or if it is idle, its callbacks.
    fn awaited_outside(
        &mut self,
        listened: &[Arc<Operation>],
        now: u64,
    ) -> (&'static str, Vec<Arc<Operation>>) {
        let polled: Vec<_> = std::mem::take(&mut self.polled).into_values().collect();
        let (then, cpu_time) = std::mem::replace(&mut self.last_look, (now, os::cpu_time()));
        let is_idle = (self.last_look.1 - cpu_time) * 20 < now - then;
        if self.watches.iter().any(|watch| matches!(watch.occupation.doing, Doing::Wait(..))) {
            ("", Vec::new())
        } else if !polled.is_empty() {
            ("a host that polls", polled)
        } else {
            ("an idle host with a callback to come", if is_idle { listened.to_vec() } else { Vec::new() })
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

/// One of them may be what would set the event at the end of `stalled`.
fn callbacks_to_come(listened: &[Arc<Operation>], stalled: &[Arc<Operation>]) -> String {
    let (mut text, mut causes) = (String::new(), FxHashSet::default());
    let others = listened.iter().filter(|it| listened.len() > 1 || !Arc::ptr_eq(it, &stalled[0]));
    for Blockage { chain, .. } in others.take(64).filter_map(|it| Blockage::of(std::slice::from_ref(it))) {
        let cause = chain[chain.len() - 1].label.number;
        if causes.len() < SHOWN_CALLBACKS && causes.insert(cause) {
            text += &describe("a callback that may be meant to set it", &chain);
        }
    }
    let is_circular = causes.contains(&stalled[stalled.len() - 1].label.number);
    text + if is_circular { "\n  if only callbacks set these events, they wait in a cycle" } else { "" }
}

fn describe(subject: &str, chain: &[Arc<Operation>]) -> String {
    let hidden = SHOWN_LINKS..chain.len().saturating_sub(SHOWN_LINKS);
    let link = |(index, operation): (usize, &Arc<Operation>)| {
        let state = if index + 1 == chain.len() { ", which has not been set" } else { "" };
        match index {
            0 => format!("\n  {subject} waits for {operation}{state}{}", operation.site.line()),
            _ if !hidden.contains(&index) => {
                format!("\n  which waits for {operation}{state}{}", operation.site.line())
            }
            SHOWN_LINKS => format!("\n  ... {} more ...", hidden.len()),
            _ => String::new(),
        }
    };
    chain.iter().enumerate().map(link).collect()
}

fn patrol() {
    loop {
        std::thread::sleep(settings().stall_time / 8);
        let State { stall, findings, trace, .. } = &mut *state();
        stall.look(findings, trace);
    }
}
