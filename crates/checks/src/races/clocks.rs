//! What orders the accesses of one work-group: barriers, waits for copies, and atomics that release and acquire.
//!
//! A group's logical time advances at each of those. Each release in the launch draws the next *ticket* from one
//! counter, and a work-item remembers the highest that it has acquired. An access happens before that work-item's next
//! one if a release with no higher ticket covers it. This takes constant space for each release, and can miss races but
//! not invent them: it tells two sequences of releases apart only if no work-group takes part in both.

use rustc_hash::FxHashMap;
use weftcl_exec::FaultSite;
use weftcl_host::config::settings;
use weftcl_ir::{Fence, MemoryOrder, Ordering, SourceLine};

use super::stamp::Stamp;
use super::sync_sets::SyncSets;

/// A value for local memory, and one for global memory.
type PerSpace<T = u64> = [T; 2];
pub const LOCAL: usize = 0;
pub const GLOBAL: usize = 1;

fn spaces(fence: Fence) -> impl Iterator<Item = usize> {
    [(LOCAL, fence.local), (GLOBAL, fence.global)]
        .into_iter()
        .filter_map(|(space, is_in)| is_in.then_some(space))
}

fn later(one: PerSpace, other: PerSpace) -> PerSpace {
    [LOCAL, GLOBAL].map(|space| one[space].max(other[space]))
}

#[derive(Default)]
pub struct Clocks {
    pub unit: u64,
    pub time: u64,
    /// A non-atomic access has been stamped with the current time.
    pub is_dirty: bool,
    /// The time of the last barrier.
    pub barrier: PerSpace,
    /// The last barrier without the space's flag, and its time.
    pub unfenced_barrier: PerSpace<Option<(SourceLine, u64)>>,
    pub pending_barrier: Option<(Fence, SourceLine)>,
    /// The asynchronous copies that nobody has waited for yet.
    pub copies: Vec<Copy>,
    copy_count: u64,
    /// Empty unless something finer than the group's barriers orders accesses.
    items: Vec<ItemClock>,
    sub_group_size: u32,
    /// The highest ticket that any work-item has acquired with a scope beyond the group.
    widely_acquired: u64,
    has_wide_fence: bool,
}

#[derive(Clone, Copy, Default)]
struct ItemClock {
    /// The time of its last fence that releases.
    fence: PerSpace,
    sub_group_barrier: PerSpace,
    known: PerSpace,
    /// The highest ticket that it has read, which a fence may yet acquire.
    seen: u64,
    copy_count: u64,
}

pub struct Copy {
    number: u64,
    event: u64,
    pub starter: FaultSite,
    is_awaited: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Agent {
    Item(u32),
    SubGroup(u32),
    Group,
}

#[derive(Clone, Copy, Default)]
struct Release {
    /// It covers the agent's accesses before these times, and its atomics up to `at`.
    before: PerSpace,
    at: u64,
    ticket: u64,
}

/// The releases of a whole launch.
#[derive(Default)]
pub struct Releases {
    ticket: u64,
    by_address: FxHashMap<u64, u64>,
    /// The releases of each unit's agents. All fields increase along a list.
    by_agent: FxHashMap<(u64, Agent), Vec<Release>>,
    /// For each unit, the tickets of the releases whose scope is wider than the work-group.
    wide: FxHashMap<u64, Vec<u64>>,
    listed: u64,
    sync_sets: SyncSets,
}

impl Releases {
    /// Estimates the memory used.
    pub fn bytes(&self) -> u64 {
        64 * self.listed
            + 32 * self.by_address.len() as u64
            + 192 * self.by_agent.len() as u64
            + self.sync_sets.bytes()
    }

    fn add(&mut self, agent: (u64, Agent), before: PerSpace, at: u64) {
        let list = self.by_agent.entry(agent).or_default();
        let before = later(before, list.last().map_or([0; 2], |last| last.before));
        match list.last_mut() {
            Some(last) if last.before == before => last.at = at,
            _ => {
                list.push(Release { before, at, ticket: self.ticket });
                self.listed += 1;
            }
        }
    }

    /// The ticket of the first release that covers an access.
    fn first_after(&self, access: Stamp, is_atomic: bool, space: usize, sub_group_size: u32) -> Option<u64> {
        let agents = [Agent::Item(access.item), Agent::SubGroup(access.item / sub_group_size), Agent::Group];
        let tickets = agents.into_iter().filter_map(|agent| {
            let list = self.by_agent.get(&(access.unit, agent))?;
            let is_too_early = |release: &Release| match agent {
                // A copy has no time, so any release of its group may follow it.
                _ if access.is_copy => false,
                Agent::Item(_) if is_atomic => release.at < access.time,
                _ => release.before[space] <= access.time,
            };
            list.get(list.partition_point(is_too_early)).map(|release| release.ticket)
        });
        tickets.min()
    }
}

impl Clocks {
    pub fn reset(&mut self, unit: u64, item_count: usize, sub_group_size: u32) {
        let mut items = std::mem::take(&mut self.items);
        items.clear();
        items.resize(item_count, ItemClock::default());
        *self = Clocks { unit, items, sub_group_size, ..Clocks::default() };
    }

    /// Gives a time that all plain accesses so far precede. With `must_rise`, atomics do too.
    fn tick(&mut self, must_rise: bool) -> u64 {
        self.time += u64::from(std::mem::take(&mut self.is_dirty) || must_rise);
        self.time
    }

    pub fn open_barrier(&mut self) {
        self.copies.retain(|copy| !copy.is_awaited);
        let Some((fence, line)) = self.pending_barrier.take() else { return };
        let time = self.tick(true);
        self.unfenced_barrier = [Some((line, time)); 2];
        for space in spaces(fence) {
            (self.barrier[space], self.unfenced_barrier[space]) = (time, None);
        }
        self.meet(0..self.items.len(), fence);
    }

    /// `items` must be in ascending order.
    pub fn sub_group_barrier(&mut self, items: impl Iterator<Item = u32>, fence: Fence) {
        let (time, size, mut done) = (self.tick(true), self.sub_group_size as usize, 0);
        for first in items.map(|item| item as usize / size * size) {
            if first >= done {
                done = self.items.len().min(first + size);
                for item in &mut self.items[first..done] {
                    spaces(fence).for_each(|space| item.sub_group_barrier[space] = time);
                }
                self.meet(first..done, fence);
            }
        }
    }

    /// A barrier is a fence for each of its members, and gives each the highest ticket that any has seen.
    fn meet(&mut self, members: std::ops::Range<usize>, fence: Fence) {
        let members = &mut self.items[members];
        for space in spaces(fence) {
            let known = members.iter().map(|item| item.known[space].max(item.seen)).max().unwrap_or(0);
            members.iter_mut().for_each(|item| item.known[space] = known);
            if fence.ordering.is_wide {
                (self.has_wide_fence, self.widely_acquired) = (true, self.widely_acquired.max(known));
            }
        }
    }

    pub fn fence(&mut self, items: impl Iterator<Item = u32>, fence: Fence) {
        let Ordering { order, is_wide } = fence.ordering;
        let time = self.tick(self.time == 0);
        self.has_wide_fence |= is_wide && order.releases();
        for item in items {
            let Some(item) = self.items.get_mut(item as usize) else { return };
            for space in spaces(fence) {
                item.fence[space] = if order.releases() { time } else { item.fence[space] };
                if order.acquires() {
                    item.known[space] = item.known[space].max(item.seen);
                    self.widely_acquired = self.widely_acquired.max(if is_wide { item.seen } else { 0 });
                }
            }
        }
    }

    /// Work-items are about to write these addresses atomically.
    pub fn release(
        &mut self,
        all: &mut Releases,
        writes: impl Iterator<Item = (u32, u64)>,
        ordering: Ordering,
        is_global: bool,
    ) {
        let now = ordering.order.releases().then(|| [self.tick(false); 2]);
        // OpenCL 1 has no fence for more than a work-group, and programs use the ones that it has. Not every
        // GPU lets them.
        let is_wide = ordering.order == MemoryOrder::Unstated && !settings().checks.portability
            || ordering.is_wide && (now.is_some() || self.has_wide_fence);
        all.ticket += 1;
        let (mut last_sub_group, mut has_released) = (None, false);
        for (place, address) in writes {
            let (item, sub_group) = (self.items[place as usize], place / self.sub_group_size);
            let before = now.unwrap_or(later(item.fence, later(item.sub_group_barrier, self.barrier)));
            if now.is_none() && before == [0; 2] {
                continue;
            }
            has_released = true;
            all.by_address.insert(address, all.ticket);
            if is_global {
                all.sync_sets.join(self.unit, address);
            }
            all.add((self.unit, Agent::Item(place)), before, self.time);
            if item.sub_group_barrier != [0; 2] && last_sub_group.replace(sub_group) != Some(sub_group) {
                all.add((self.unit, Agent::SubGroup(sub_group)), item.sub_group_barrier, 0);
            }
        }
        if has_released {
            all.add((self.unit, Agent::Group), self.barrier, 0);
        }
        if has_released && is_wide {
            let tickets = all.wide.entry(self.unit).or_default();
            tickets.push(all.ticket);
            all.listed += 1;
        }
    }

    /// Work-items have read these addresses atomically.
    pub fn observe(
        &mut self,
        all: &mut Releases,
        reads: impl Iterator<Item = (u32, u64)>,
        ordering: Ordering,
        is_global: bool,
    ) {
        let acquires = ordering.order.acquires() || ordering.order == MemoryOrder::Unstated;
        for (item, address) in reads {
            let (Some(&ticket), item) = (all.by_address.get(&address), &mut self.items[item as usize]) else {
                continue;
            };
            item.seen = item.seen.max(ticket);
            if is_global {
                all.sync_sets.join(self.unit, address);
            }
            if acquires {
                item.known = later(item.known, [ticket; 2]);
                self.widely_acquired =
                    self.widely_acquired.max(if ordering.is_wide && is_global { ticket } else { 0 });
            }
        }
    }

    /// Gives the copy's event.
    pub fn start_copy(&mut self, items: impl Iterator<Item = u32>, event: u64, starter: FaultSite) -> u64 {
        let mut number = 0;
        for item in items {
            self.items[item as usize].copy_count += 1;
            number = self.items[item as usize].copy_count;
        }
        let event = if event == 0 { number } else { event };
        if number > self.copy_count {
            self.copy_count = number;
            self.copies.push(Copy { number, event, starter, is_awaited: false });
        }
        event
    }

    pub fn await_copies(&mut self, event: u64) {
        self.copies.iter_mut().for_each(|copy| copy.is_awaited |= copy.event == event);
    }

    /// Returns the number of the last asynchronous copy that a work-item has reached.
    pub fn copy_of(&self, item: u32) -> u64 {
        self.items.get(item as usize).map_or(0, |item| item.copy_count)
    }

    /// Whether something other than atomics puts an access before a later one, of this unit and after its last barrier.
    pub fn orders(&self, earlier: Stamp, later: Stamp, space: usize) -> bool {
        let Some(item) = self.items.get(later.item as usize).filter(|_| earlier.unit == self.unit) else {
            return false;
        };
        match (earlier.is_copy, later.is_copy) {
            (true, _) => {
                let is_pending = self.copies.binary_search_by_key(&earlier.time, |copy| copy.number).is_ok();
                !is_pending || later.is_copy && later.time == earlier.time
            }
            (false, true) if self.items.len() == 1 => true,
            (false, true) if self.items.len() > self.sub_group_size as usize => false,
            (false, _) => {
                earlier.item / self.sub_group_size == later.item / self.sub_group_size
                    && earlier.time < item.sub_group_barrier[space]
            }
        }
    }

    /// Whether a work-item has acquired a release that follows an access.
    pub fn has_acquired(
        &self,
        all: &Releases,
        item: u32,
        earlier: Stamp,
        is_atomic: bool,
        space: usize,
    ) -> bool {
        let Some(ticket) = all.first_after(earlier, is_atomic, space, self.sub_group_size) else {
            return false;
        };
        let has_crossed = || {
            let wide = all.wide.get(&earlier.unit).map_or(&[][..], Vec::as_slice);
            wide.get(wide.partition_point(|&wide| wide < ticket))
                .is_some_and(|&wide| wide <= self.widely_acquired)
        };
        ticket <= self.items[item as usize].known[space]
            && (earlier.unit == self.unit || has_crossed() && all.sync_sets.connect(earlier.unit, self.unit))
    }
}
