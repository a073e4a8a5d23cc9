//! SLP vectorisation: keeps the source's vectors whole, where that is cheaper than a value for each component.
//!
//! A *pack* holds the components of all lanes in memory order, so it is loaded and stored without being transposed.
//! With a batch of one lane it is the source's own vector.

mod find;
mod profit;
mod rewrite;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use weftcl_ir::{Block, Inst, InstData, Value, Values};

use super::{PassContext, simplify};
use crate::vector::{AccessOperands, VectorCode, VectorFunction, VectorOp};
use crate::{AccessKind, VectorAccess};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PackId(u32);
entity_impl!(PackId, "pack");

struct Pack {
    members: Values,
    block: Block,
    kind: PackKind,
    /// What it is made from: an operation's operands, or what each edge passes to parameters.
    inputs: Vec<Values>,
}

#[derive(Clone, Copy, PartialEq)]
enum PackKind {
    /// The results of this read.
    Read(Inst),
    /// Results of the same operation.
    Alike(VectorOp),
    Params,
}

#[derive(Default)]
struct Packs {
    all: PrimaryMap<PackId, Pack>,
    /// The pack that a value is in, and its place there.
    places: SecondaryMap<Value, Option<(PackId, usize)>>,
}

/// Where a list of values comes from when it is needed as a pack.
enum PackSource {
    Pack(PackId),
    /// They are members of one pack, at these places.
    Picked(PackId, Vec<usize>),
    Loose,
}

impl Packs {
    fn source_of(&self, values: &[Value]) -> PackSource {
        let places: Option<Vec<(PackId, usize)>> = values.iter().map(|&value| self.places[value]).collect();
        match places.filter(|places| places.iter().all(|place| place.0 == places[0].0)) {
            Some(places) if self.all[places[0].0].members[..] == *values => PackSource::Pack(places[0].0),
            Some(places) => PackSource::Picked(places[0].0, places.iter().map(|place| place.1).collect()),
            None => PackSource::Loose,
        }
    }
}

/// The access and the values that it moves, if those could be a pack.
fn moved_values(inst: &InstData<VectorOp>) -> Option<(VectorAccess, &[Value])> {
    let VectorOp::Access(access) = inst.op else { return None };
    let values = if access.kind == AccessKind::Read {
        &inst.results[..]
    } else {
        AccessOperands::of(&inst.args).values
    };
    (access.count > 1 && access.count.is_power_of_two()).then_some((access, values))
}

pub fn run(function: &mut VectorFunction, context: &mut PassContext) {
    let code: &VectorCode = &function.code;
    if !code.all_insts().any(|inst| moved_values(inst).is_some()) {
        return;
    }
    let cfg = code.cfg();
    let mut packs = find::packs(code, &cfg, context.model.target);
    profit::keep_profitable(&mut packs, function, &cfg, &context.model);
    if packs.places.values().any(Option::is_some) {
        rewrite::run(&mut function.code, &cfg, &packs);
        simplify::run(&mut function.code);
    }
}
