//! Reports accesses that take effect but are wrong: misaligned, against a buffer's flags, or outside their object.

use weftcl_builtins::Intent;
use weftcl_exec::{FaultKind, Reach, variable_name};
use weftcl_interpreter::{Column, LaneAccess, ProbeContext};
use weftcl_ir::{AccessRole, ProbedAccess};

use super::zone::{CheckedRegion, Home};

/// Whether the flags of a buffer allow the access.
pub fn is_intended(zone: &CheckedRegion, touch: ProbedAccess) -> bool {
    match (zone.region.intent(), touch.role) {
        (Intent::Any, _) | (Intent::WriteOnly, AccessRole::Update) => true,
        (Intent::ReadOnly, _) => !touch.writes,
        (Intent::WriteOnly, role) => touch.writes && !matches!(role, AccessRole::Atomic(_)),
    }
}

pub fn check(
    context: &ProbeContext,
    zone: &CheckedRegion,
    touch: ProbedAccess,
    visits: &[LaneAccess],
    bases: Option<Column>,
) {
    if let Home::Private = zone.home {
        let base = |visit: LaneAccess| bases.map_or(visit.address, |bases| bases.get(visit.lane));
        return visits.iter().for_each(|&visit| check_private(context, touch, visit, base(visit)));
    }
    let place = |visit: &LaneAccess| zone.describe(context.environment, visit.address);
    if let Some(visit) = visits.first().filter(|_| !is_intended(zone, touch)) {
        context.report(FaultKind::Forbidden, zone.object, visit.lane, || {
            let (size, intent) = (zone.region.size(), zone.region.intent());
            let flag = if intent == Intent::ReadOnly { "read-only" } else { "write-only" };
            format!("{} at {} ({size} bytes, {flag})", action(touch), place(visit))
        });
    }
    // Counted from the object's start, so that a finding does not depend on where the host's memory happens to lie.
    let loose_bits = u64::from(touch.alignment) - 1;
    if let Some(visit) = visits.iter().find(|visit| (visit.address - zone.region.start()) & loose_bits != 0) {
        context.report(FaultKind::Misaligned, zone.object, visit.lane, || misaligned(touch, &place(visit)));
    }
}

/// Reports an access that leaves its argument's object and takes effect all the same.
pub fn check_reach(context: &ProbeContext, object: usize, touch: ProbedAccess, visits: &[LaneAccess]) {
    let landing = match context.environment.reach_of(object) {
        Reach::Object | Reach::Allocations { is_declared: true } => return,
        Reach::Parent(_) => "in the parent of that sub-buffer",
        Reach::Allocations { is_declared: false } => {
            "in an allocation that clSetKernelExecInfo has not declared"
        }
    };
    let own = context.environment.bindings.objects[object].region;
    if let Some(visit) = visits.iter().find(|visit| !own.contains(visit.address, touch.size.into())) {
        let kind = if touch.writes { FaultKind::Write } else { FaultKind::Read };
        context.report(kind, Some(object), visit.lane, || {
            let (name, offset) =
                (context.environment.name_of(object), visit.address.wrapping_sub(own.start()));
            let place = match own.size() {
                0 => format!("{:#x} through {name}", visit.address),
                size => format!("offset {} of {name} ({size} bytes)", offset as i64),
            };
            format!("{} at {place}, which is {landing}", action(touch))
        });
    }
}

/// A pointer that came from one variable must stay in it.
fn check_private(
    context: &ProbeContext,
    touch: ProbedAccess,
    LaneAccess { address, lane }: LaneAccess,
    base: u64,
) {
    let frame = context.frames.all.start() + u64::from(lane) * context.frames.stride;
    let (offset, base) = (address.wrapping_sub(frame), base.wrapping_sub(frame));
    let own =
        context.sites.variable_at(base).filter(|(place, _)| base.wrapping_sub(place.offset) <= place.size);
    let Some((variable, name)) = own.or_else(|| context.sites.variable_at(offset)) else { return };
    let offset = offset.wrapping_sub(variable.offset);
    let place = || format!("offset {} of {}", offset as i64, variable_name(context.environment, name));
    if offset >= (variable.size + 1).saturating_sub(touch.size.into()) {
        let kind = if touch.writes { FaultKind::Write } else { FaultKind::Read };
        context.report(kind, None, lane, || {
            format!("{} at {} ({} bytes)", action(touch), place(), variable.size)
        });
    } else if !offset.is_multiple_of(touch.alignment.into()) {
        context.report(FaultKind::Misaligned, None, lane, || misaligned(touch, &place()));
    }
}

fn action(touch: ProbedAccess) -> String {
    let verb = match touch.role {
        AccessRole::Atomic(_) if touch.writes => "updates",
        _ if touch.writes => "writes",
        _ => "reads",
    };
    format!("{}{verb} {} bytes", if touch.role.ordering().is_some() { "atomically " } else { "" }, touch.size)
}

fn misaligned(touch: ProbedAccess, place: &str) -> String {
    format!("{} at {place}, which is not aligned to {} bytes", action(touch), touch.alignment)
}
