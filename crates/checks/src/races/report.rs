//! Formats the reports of races.

use weftcl_exec::{Environment, FaultKind, FaultSite};
use weftcl_interpreter::{ProbeContext, work_item};
use weftcl_ir::{AccessRole, ProbedAccess, SourceLine};

use super::stamp::Stamp;
use crate::zone::{CheckedRegion, Home};

pub fn touch_of(context: &ProbeContext, access: Stamp) -> Option<ProbedAccess> {
    context.sites.all[access.site as usize].probe.access()
}

/// `unfenced_barrier` is the last barrier, with its time, if it had no flag for this memory.
#[cold]
pub fn race(
    context: &ProbeContext,
    zone: &CheckedRegion,
    address: u64,
    accesses: [Stamp; 2],
    unfenced_barrier: Option<(SourceLine, u64)>,
) {
    let environment = context.environment;
    let lines = accesses.map(|access| context.sites.all[access.site as usize].line);
    let [Some(one), Some(other)] = accesses.map(|access| touch_of(context, access)) else { return };
    let ids = accesses.map(|access| work_item(environment, access.unit, access.item));
    environment.report_between(FaultKind::Race, zone.object, lines, ids[1], || {
        let [first, second] = [0, 1].map(|side| {
            let (touch, fault_site) = ([one, other][side], FaultSite { work_item: ids[side], line: lines[side] });
            let maker = if accesses[side].is_copy { "an asynchronous copy".into() } else { environment.id_of(fault_site) };
            let verb = if touch.writes { "writes" } else { "reads" };
            let role = if touch.role.ordering().is_some() { " atomically" } else { "" };
            format!("{maker} {verb} it{role}{}", environment.cite(fault_site.line))
        });
        let range = &environment.launch.grid.range;
        let group = |id: [u64; 3]| [0, 1, 2].map(|d| id[d].wrapping_sub(range.offset[d] as u64) / range.local[d] as u64);
        let flag = match (&zone.home, zone.image(environment)) {
            (Home::Local(_), _) => "CLK_LOCAL_MEM_FENCE",
            (_, Some(_)) => "CLK_IMAGE_MEM_FENCE",
            _ => "CLK_GLOBAL_MEM_FENCE",
        };
        let is_atomic = [one, other].iter().any(|it| matches!(it.role, AccessRole::Atomic(_) | AccessRole::Exchange(_)));
        let remedy = match unfenced_barrier.filter(|&(_, time)| accesses[0].time < time) {
            _ if zone.image(environment).is_some() && one.writes && other.writes => "give each its own pixel".into(),
            _ if group(ids[0]) != group(ids[1]) => {
                "they are in different work-groups, which no barrier orders: use two launches, make both atomic, \
                or pass a flag with release and acquire"
                    .into()
            }
            _ if accesses[0].is_copy => "call wait_group_events for the copy first".into(),
            Some((line, _)) => format!("add {flag} to the barrier{}", environment.cite(line)),
            _ if accesses[1].is_copy => format!("put barrier({flag}) before the copy, and wait for it before any use"),
            _ if accesses[0].site == accesses[1].site => {
                format!("give each its own place, use an atomic, or put barrier({flag}) between them")
            }
            _ if is_atomic => format!("make both atomic, or put barrier({flag}) between them"),
            _ => format!("put barrier({flag}) between them"),
        };
        let place = zone.describe(environment, address);
        format!("nothing orders two accesses to {place}\n  {first}\n  {second}\n  {remedy}")
    });
}

#[cold]
pub fn abandoned_copy(environment: &Environment, starter: FaultSite) {
    environment.report_between(FaultKind::Race, None, [starter.line; 2], starter.work_item, || {
        let (id, place) = (environment.id_of(starter), environment.cite(starter.line));
        format!(
            "a work-group ends before an asynchronous copy\n  {id} starts it{place}\n  \
            call wait_group_events for its event"
        )
    });
}
