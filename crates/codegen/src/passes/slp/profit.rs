//! Keeps each connected component of packs only if it saves more than packing and unpacking it costs.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::{Block, Cfg, InstData, Value};

use super::{PackId, PackKind, PackSource, Packs, moved_values};
use crate::cost::Model;
use crate::vector::{Ty, VectorFunction, VectorOp};
use crate::{AccessKind, VectorAccess};

struct PackCosts<'a> {
    function: &'a VectorFunction,
    model: &'a Model<'a>,
    packs: &'a Packs,
    homes: SecondaryMap<Value, Option<Block>>,
    /// A union-find forest: each pack links towards the first one of its component.
    links: Vec<usize>,
    gains: SecondaryMap<PackId, f32>,
    /// For each pack, the members that are also needed unpacked, and the highest frequency of such a use.
    wanted_alone: FxHashMap<PackId, (FxHashSet<Value>, f32)>,
    gathered: FxHashSet<&'a [Value]>,
}

pub fn keep_profitable(packs: &mut Packs, function: &VectorFunction, cfg: &Cfg, model: &Model) {
    let (gains, wanted_alone, gathered) = Default::default();
    let links = (0..packs.all.len()).collect();
    let mut costs = PackCosts {
        function,
        model,
        packs,
        homes: function.code.homes(),
        links,
        gains,
        wanted_alone,
        gathered,
    };
    packs.all.keys().for_each(|id| costs.pack(id));
    cfg.order.iter().for_each(|&block| costs.other_uses(block));
    for (id, (members, frequency)) in std::mem::take(&mut costs.wanted_alone) {
        let (ty, count) = (function.code.type_of(packs.all[id].members[0]), packs.all[id].members.len());
        let share =
            if ty.lanes == 1 { members.len() } else { (2 * members.len()).min(count) } as f32 / count as f32;
        costs.gains[id] -=
            model.transposition(ty, count) * share * frequency.min(costs.frequency(packs.all[id].block));
    }
    let mut totals = vec![0.0; packs.all.len()];
    packs.all.keys().for_each(|id| totals[costs.component_of(id)] += costs.gains[id]);
    let lost: Vec<PackId> = packs.all.keys().filter(|&id| totals[costs.component_of(id)] <= 0.0).collect();
    lost.into_iter()
        .flat_map(|id| packs.all[id].members.clone())
        .for_each(|member| packs.places[member] = None);
}

impl<'a> PackCosts<'a> {
    fn frequency(&self, block: Block) -> f32 {
        self.function.weights[block].frequency
    }

    fn component_of(&mut self, id: PackId) -> usize {
        let mut index = id.index();
        while self.links[index] != index {
            (self.links[index], index) = (self.links[self.links[index]], self.links[index]);
        }
        index
    }

    fn access_gain(&self, inst: &InstData<VectorOp>, access: VectorAccess) -> f32 {
        let cost = |is_packed| {
            self.model.access(&self.function.code, &VectorAccess { is_packed, ..access }, &inst.args).issue
        };
        cost(false) - cost(true)
    }

    fn pack(&mut self, id: PackId) {
        let (code, pack) = (&self.function.code, &self.packs.all[id]);
        let (first, count, frequency) = (pack.members[0], pack.members.len(), self.frequency(pack.block));
        let packed = |ty: Ty| Ty::new(ty.element, ty.lanes * count);
        self.gains[id] += frequency
            * match (pack.kind, code.producer(first)) {
                (PackKind::Read(_), Some(inst)) => {
                    moved_values(inst).map_or(0.0, |(access, _)| self.access_gain(inst, access))
                }
                (PackKind::Alike(VectorOp::Arith(op)), Some(inst)) => {
                    let last = inst.args[inst.args.len() - 1];
                    let whole = self.model.arith(
                        op,
                        packed(code.type_of(last)),
                        packed(code.type_of(first)),
                        code.as_constant(last).is_some(),
                    );
                    count as f32 * self.model.inst(code, inst).issue - whole.issue
                }
                (_, Some(inst)) => (count - 1) as f32 * self.model.inst(code, inst).issue,
                _ => 0.0,
            };
        pack.inputs.iter().for_each(|values| self.take(id, values, frequency));
    }

    /// Charges a pack for assembling an input, at most as often as that input is computed.
    fn take(&mut self, id: PackId, values: &'a [Value], frequency: f32) {
        let (code, source) = (&self.function.code, self.packs.source_of(values));
        if let PackSource::Pack(other) | PackSource::Picked(other, _) = source {
            let (a, b) = (self.component_of(id), self.component_of(other));
            self.links[a.max(b)] = a.min(b);
        }
        let made = values.iter().filter_map(|&value| self.homes[value]).map(|home| self.frequency(home));
        let (frequency, ty) = (made.fold(0f32, f32::max).min(frequency), code.type_of(values[0]));
        let is_splat = |&value: &Value| {
            code.as_constant(value).is_some()
                || code.producer(value).is_some_and(|it| it.op == VectorOp::Splat)
        };
        let is_restored =
            |&value: &Value| code.producer(value).is_some_and(|it| matches!(it.op, VectorOp::Restore(_)));
        let one_shuffle = self.model.shuffles(Ty::new(ty.element, ty.lanes * values.len()));
        let cost = match source {
            PackSource::Pack(_) => 0.0,
            _ if !self.gathered.insert(values) => 0.0,
            // Cells can hold a whole pack.
            PackSource::Loose if ty.lanes > 1 && values.iter().all(is_restored) => 0.0,
            PackSource::Picked(..) => one_shuffle,
            PackSource::Loose => {
                values.iter().for_each(|&value| self.want_alone(value, frequency));
                match (values.iter().all(|&value| value == values[0]), values.iter().all(is_splat)) {
                    (true, true) => 0.0,
                    (true, false) => one_shuffle,
                    (false, true) => self.model.transposition(ty.element.into(), values.len()),
                    (false, false) => self.model.transposition(ty, values.len()),
                }
            }
        };
        self.gains[id] -= cost * frequency;
    }

    fn want_alone(&mut self, value: Value, frequency: f32) {
        if let Some((id, _)) = self.packs.places[value] {
            let (members, most) = self.wanted_alone.entry(id).or_default();
            members.insert(value);
            *most = most.max(frequency);
        }
    }

    /// Accounts for the uses of members by instructions that are in no pack.
    fn other_uses(&mut self, block: Block) {
        let (code, packs, frequency) = (&self.function.code, self.packs, self.frequency(block));
        for inst in code.insts_of(block) {
            let stored = moved_values(inst).filter(|(access, _)| access.kind == AccessKind::Write);
            let mut alone = &inst.args[..];
            match stored.map(|(access, values)| (access, values, packs.source_of(values))) {
                Some((access, values, PackSource::Pack(id) | PackSource::Picked(id, _))) => {
                    self.gains[id] += self.access_gain(inst, access) * frequency;
                    self.take(id, values, frequency);
                    alone = &alone[..alone.len() - values.len()];
                }
                _ if matches!(inst.op, VectorOp::Keep(_)) && code.type_of(inst.args[1]).lanes > 1 => continue,
                _ if !matches!(inst.op, VectorOp::Access(_))
                    && inst.results.first().is_some_and(|&it| packs.places[it].is_some()) =>
                {
                    continue;
                }
                _ => {}
            }
            alone.iter().for_each(|&arg| self.want_alone(arg, frequency));
        }
        let terminator = &code.blocks[block].terminator;
        let passed =
            terminator.edges().iter().flat_map(|edge| code.blocks[edge.target].params.iter().zip(&edge.args));
        let alone = passed.filter(|&(&param, _)| packs.places[param].is_none()).map(|(_, arg)| arg);
        alone.chain(terminator.operands()).for_each(|&arg| self.want_alone(arg, frequency));
    }
}
