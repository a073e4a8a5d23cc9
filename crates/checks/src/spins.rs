//! Reports a work-item that waits in a loop for another of its own sub-group, which has left that loop.
//!
//! Where a sub-group moves in step, lanes that leave a loop stand at its end until all have left. So the one never gets
//! to the write that the other waits for.

use rustc_hash::FxHashMap;
use weftcl_exec::{FaultKind, FaultSite};
use weftcl_interpreter::{LaneAccess, ProbeContext};

/// The work-items of one unit that are in a waiting loop, by their number in the unit.
#[derive(Default)]
pub struct Spinners(FxHashMap<u32, Spinner>);

struct Spinner {
    address: u64,
    site: FaultSite,
    /// It has read the word more than once.
    has_waited: bool,
}

impl Spinners {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn spin(&mut self, context: &ProbeContext, visits: &[LaneAccess]) {
        for &LaneAccess { address, lane } in visits {
            let new = || Spinner { address, site: context.fault_site(lane), has_waited: false };
            self.0
                .entry(context.first_item + lane)
                .and_modify(|it| it.has_waited |= std::mem::replace(&mut it.address, address) == address)
                .or_insert_with(new);
        }
    }

    pub fn leave(&mut self, context: &ProbeContext, lanes: &[u32]) {
        lanes.iter().for_each(|lane| _ = self.0.remove(&(context.first_item + lane)));
    }

    pub fn check_write(&self, context: &ProbeContext, visits: &[LaneAccess]) {
        let environment = context.environment;
        let group = environment.launch.grid.range.local.iter().product::<usize>() as u32;
        let width = environment.plan.traits.sub_group_size as u32;
        for visit in visits.iter().filter(|it| !self.0.contains_key(&(context.first_item + it.lane))) {
            let item = context.first_item + visit.lane;
            let first = item - item % group % width;
            let mut mates = (first..(first + width).min(item - item % group + group))
                .filter_map(|mate| self.0.get(&mate));
            let Some(waiter) = mates.find(|mate| mate.has_waited && mate.address == visit.address) else {
                continue;
            };
            let writer = context.fault_site(visit.lane);
            environment.report_between(FaultKind::Unportable, None, [waiter.site.line, writer.line], writer.work_item, || {
                let [(waiter, waits), (writer, writes)] = [waiter.site, writer].map(|site| (environment.id_of(site), environment.cite(site.line)));
                format!(
                    "a work-item waits for another of its sub-group, which hangs a GPU that moves them in step\n  \
                     {waiter} waits in a loop{waits}\n  {writer} ends that wait from outside the loop{writes}\n  \
                     release a lock inside the loop that takes it, or let one work-item of each group take it"
                )
            });
        }
    }
}
