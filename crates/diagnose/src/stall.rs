//! The check for host waits that cannot end unless the application does something.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use weftcl_host::config::{Check, settings, warn};
use weftcl_host::os;
use weftcl_runtime::sys::*;

use super::finding::{Findings, Mistake};
use super::operation::{Operation, command_name};
use super::trace::Trace;
use super::{ActivityKind, State, ThreadActivity, state};

/// Of a longer chain, a report shows this many commands at each end.
const SHOWN_LINKS: usize = 4;

/// The most callbacks that have yet to come which a report follows.
const SHOWN_CALLBACKS: usize = 4;

#[derive(Default)]
pub struct StallCheck {
    watches: Vec<WatchedWait>,
    /// The operations, by number, that the host has polled since the last look.
    polled: BTreeMap<u64, Arc<Operation>>,
    /// The operations, by number, that have pending callbacks, and how many each has.
    with_callbacks: BTreeMap<u64, (Arc<Operation>, usize)>,
    /// The progress of a host that waits outside any call of the driver.
    outside: LastProgress,
    /// The time and the process's CPU time at the last look.
    last_look: (u64, u64),
    has_thread: bool,
}

/// A wait or a callback.
struct WatchedWait {
    thread_activity: Arc<ThreadActivity>,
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
    pub fn began(&mut self, thread_activity: &Arc<ThreadActivity>) {
        self.watches.push(WatchedWait {
            thread_activity: thread_activity.clone(),
            progress: LastProgress::default(),
        });
        self.start_watchdog();
    }

    pub fn ended(&mut self, thread_activity: &Arc<ThreadActivity>) {
        self.watches.retain(|watch| !Arc::ptr_eq(&watch.thread_activity, thread_activity));
    }

    pub fn polled(&mut self, operation: &Arc<Operation>) {
        if settings().checks.stall {
            self.polled.insert(operation.label.number, operation.clone());
            self.start_watchdog();
        }
    }

    pub fn will_call_back(&mut self, operation: &Arc<Operation>) {
        if settings().checks.stall && !operation.is_user_event() {
            self.with_callbacks.entry(operation.label.number).or_insert_with(|| (operation.clone(), 0)).1 +=
                1;
            self.start_watchdog();
        }
    }

    pub fn calls_back(&mut self, operation: &Operation) {
        if let Entry::Occupied(mut entry) = self.with_callbacks.entry(operation.label.number) {
            entry.get_mut().1 -= 1;
            if entry.get().1 == 0 {
                entry.remove();
            }
        }
    }

    fn start_watchdog(&mut self) {
        if !std::mem::replace(&mut self.has_thread, true)
            && let Err(problem) = os::spawn("stall", watchdog)
        {
            warn(format_args!("the stall check has no thread: {problem}"));
        }
    }

    fn look(&mut self, findings: &mut Findings, trace: &mut Option<Trace>) {
        let (now, limit) = (os::now(), settings().stall_time);
        let with_callbacks: Vec<_> =
            self.with_callbacks.values().map(|(operation, _)| operation.clone()).collect();
        // A callback that is on its way may yet set any event.
        let is_coming = !with_callbacks.is_empty()
            && (with_callbacks.iter().any(|operation| operation.has_ended())
                || Blockage::of(&with_callbacks).is_none());
        let blockage = |awaited: &[Arc<Operation>]| Blockage::of(awaited).filter(|_| !is_coming);
        let mut stalls = Vec::new();
        for WatchedWait { thread_activity, progress } in &mut self.watches {
            if let ActivityKind::Wait(call, awaited) = &thread_activity.doing {
                stalls.extend(progress.stalled(blockage(awaited), now).map(|blockage| (*call, blockage)));
            }
        }
        let (subject, awaited) = self.awaited_outside(&with_callbacks, now);
        stalls.extend(self.outside.stalled(blockage(&awaited), now).map(|blockage| (subject, blockage)));
        for (subject, Blockage { chain, .. }) in stalls {
            let cause = &chain[chain.len() - 1];
            let key = cause.label.number.to_string();
            findings.report(Mistake { key, ..Mistake::of(Check::Stall, "stall", cause) }, || {
                trace.iter_mut().for_each(|trace| trace.stuck(&[&chain[..1], &with_callbacks].concat()));
                let (links, blocked) = (describe("it", &chain), self.blocked_callbacks(now));
                format!(
                    "{subject} has made no progress for {limit:?}{links}{}{blocked}",
                    callbacks_to_come(&with_callbacks, &chain)
                )
            });
            // Whoever reads the journal waits for the process, which would never end. Other tests may then go on.
            if settings().journal.is_some() && !settings().ignored.covers_all(Check::Stall) {
                os::end_process();
            }
        }
    }

    /// What a host that is in no call of the driver seems to wait for: what it polls, or if it is idle, its callbacks.
    fn awaited_outside(
        &mut self,
        with_callbacks: &[Arc<Operation>],
        now: u64,
    ) -> (&'static str, Vec<Arc<Operation>>) {
        let polled: Vec<_> = std::mem::take(&mut self.polled).into_values().collect();
        let (then, cpu_time) = std::mem::replace(&mut self.last_look, (now, os::cpu_time()));
        let is_idle = (self.last_look.1 - cpu_time) * 20 < now - then;
        if self.watches.iter().any(|watch| matches!(watch.thread_activity.doing, ActivityKind::Wait(..))) {
            ("", Vec::new())
        } else if !polled.is_empty() {
            ("a host that polls", polled)
        } else {
            (
                "an idle host with a callback to come",
                if is_idle { with_callbacks.to_vec() } else { Vec::new() },
            )
        }
    }

    /// Lists the callbacks that have not returned, since one of them may be meant to set the event.
    fn blocked_callbacks(&self, now: u64) -> String {
        let thread_activities = || self.watches.iter().map(|watch| &*watch.thread_activity);
        let is_old =
            |it: &&ThreadActivity| u128::from(now - it.start) >= settings().stall_time.as_nanos() / 2;
        let line = |callback: &ThreadActivity| {
            let ActivityKind::Callback(owner) = &callback.doing else { return None };
            let wait =
                thread_activities().filter(|it| it.thread == callback.thread).find_map(|it| match it.doing {
                    ActivityKind::Wait(call, _) => Some(format!(", and is in {call}")),
                    _ => None,
                });
            Some(format!("\n  a callback of {owner} has not returned{}", wait.unwrap_or_default()))
        };
        thread_activities().filter(is_old).filter_map(line).collect()
    }
}

struct Blockage {
    /// From an awaited operation to a user event.
    chain: Vec<Arc<Operation>>,
    pending: usize,
}

impl Blockage {
    /// Finds the unset user event behind a wait. Returns `None` while a needed command is running, however long it
    /// takes.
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
        let cause = found.iter().position(|(it, _)| it.is_user_event() && it.predecessors().is_empty())?;
        let indices = std::iter::successors(Some(cause), |&index| found[index].1);
        let mut chain: Vec<_> = indices.map(|index| found[index].0.clone()).collect();
        chain.reverse();
        Some(Blockage { chain, pending: found.len() })
    }
}

/// Describes what pending callbacks wait for, since one of them may be meant to set the event that ends `stalled`.
fn callbacks_to_come(with_callbacks: &[Arc<Operation>], stalled: &[Arc<Operation>]) -> String {
    let (mut text, mut causes) = (String::new(), FxHashSet::default());
    let others = with_callbacks.iter().filter(|it| with_callbacks.len() > 1 || !Arc::ptr_eq(it, &stalled[0]));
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
        let state = match index + 1 == chain.len() {
            false => "",
            true if operation.label.name == command_name(CL_COMMAND_USER) => ", which has not been set",
            true => ", which nobody has enqueued",
        };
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

fn watchdog() {
    loop {
        std::thread::sleep(settings().stall_time / 8);
        let State { stall, findings, trace, .. } = &mut *state();
        stall.look(findings, trace);
    }
}
