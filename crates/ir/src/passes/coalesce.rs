//! Coalesces the loads of one block that read adjacent values, such as a struct's fields, and likewise its stores.
//!
//! A batch then checks them once and moves each work-item's values in one piece.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::canonical;
use super::store_forwarding::touches;
use crate::analysis::{Launches, MemoryEffect, MemoryFacts, Origin, PlainAccess};
use crate::{Arith, Builder, Function, Inst, InstData, Values};

/// The largest coalesced access in bytes, and how many accesses may lie between two that are coalesced.
const PIECE_BYTES: u64 = 16;
const REACH: usize = 24;

/// Accesses in the order of their addresses, which become one in the place of `anchor`.
struct AccessRun {
    members: Vec<Inst>,
    anchor: Inst,
    /// From the anchor's address to the first member's.
    distance: i64,
}

pub fn run(function: &mut Function, launches: &dyn Launches) {
    canonical::run(function);
    let schedule = function.schedule();
    let facts = MemoryFacts::new(function, &schedule, launches);
    let touches = touches(function, &schedule, &facts);
    let (mut runs, mut joined) = (rustc_hash::FxHashMap::default(), EntitySet::new());
    for &block in &schedule.order {
        let insts = function.blocks[block].insts.iter().map(|&inst| (inst, &touches[inst]));
        let mut accesses: Vec<_> =
            insts.filter(|(_, touch)| !matches!(touch, MemoryEffect::Nothing)).collect();
        // Loads move up to the first of them, and stores down to the last.
        for is_write in [false, true] {
            for start in 0..accesses.len() {
                let nearby = &accesses[start..accesses.len().min(start + REACH)];
                if let Some(run) = find_run(function, &facts, nearby, is_write, &joined) {
                    joined.extend(run.members.iter().copied());
                    runs.insert(run.anchor, run);
                }
            }
            accesses.reverse();
        }
    }
    let mut loaded = SecondaryMap::new();
    for &block in &schedule.order {
        let mut builder = Builder::new(function, block);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            let Some(run) = runs.get(&inst) else {
                builder.function.blocks[block].insts.extend((!joined.contains(inst)).then_some(inst));
                continue;
            };
            let InstData { op, args, line, .. } = builder.function.insts[inst].clone();
            builder.line = line;
            let address = builder.with_constant(Arith::Offset, args[0], run.distance as u64);
            let members = || run.members.iter().map(|&member| &builder.function.insts[member]);
            let args: Values =
                [address].into_iter().chain(members().flat_map(|it| it.args[1..].iter().copied())).collect();
            let old: Values = members().flat_map(|member| member.results.clone()).collect();
            let types = builder.function.types_of(&old);
            old.into_iter()
                .zip(builder.emit(op, &args, &types))
                .for_each(|(old, new)| loaded[old] = Some(new));
        }
    }
    function.replace_uses(&loaded);
}

/// The run around the first of `nearby`, whose other members can be moved there.
fn find_run(
    function: &Function,
    facts: &MemoryFacts,
    nearby: &[(Inst, &MemoryEffect)],
    is_write: bool,
    joined: &EntitySet<Inst>,
) -> Option<AccessRun> {
    let (anchor, MemoryEffect::Plain(first)) = nearby[0] else { return None };
    // An out-of-bounds access is reported by line, and still moves the bytes inside a known object. So an unproven
    // access joins only if it has the anchor's line and a known origin.
    let is_joinable = |inst: Inst, access: &PlainAccess| {
        let faults_alike =
            function.insts[inst].line == function.insts[anchor].line && access.origin != Origin::Unknown;
        (access.is_write, access.element) == (is_write, first.element)
            && !joined.contains(inst)
            && (access.is_allowed || faults_alike)
    };
    let (mut found, mut passed) = (Vec::new(), Vec::new());
    for &(inst, touch) in nearby {
        let MemoryEffect::Plain(access) = touch else { break };
        // A coalesced load also reads for later loads.
        let is_in_the_way = |&(other, is_joined): &(&PlainAccess, bool)| {
            (is_write || other.is_write)
                && (facts.may_meet(other, access)
                    || is_joined && !other.is_write && facts.may_share(other, access))
        };
        let distance = first.address.distance_to(&access.address);
        match distance.filter(|_| is_joinable(inst, access) && !passed.iter().any(is_in_the_way)) {
            Some(distance) => found.push((distance, access.bytes() as i64, inst)),
            None if inst == anchor => return None,
            None => {}
        }
        passed.push((access, joined.contains(inst)));
    }
    let mut run = vec![found[0]];
    loop {
        let (start, (last, length, _)) = (run[0].0, run[run.len() - 1]);
        let fits = |bytes: i64| last + length - start + bytes <= PIECE_BYTES as i64;
        let touches_run = |&&(at, bytes, _): &&(i64, i64, Inst)| {
            fits(bytes) && (at == last + length || at.checked_add(bytes) == Some(start))
        };
        let Some(&next) = found.iter().find(touches_run) else { break };
        run.insert(if next.0 < start { 0 } else { run.len() }, next);
    }
    (run.len() > 1).then(|| AccessRun {
        distance: run[0].0,
        members: run.iter().map(|member| member.2).collect(),
        anchor,
    })
}
