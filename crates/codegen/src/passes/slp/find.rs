//! Finds candidate packs. They start at accesses of several values, and grow along operands and uses.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, SecondaryMap};
use weftcl_ir::{Block, Cfg, Definition, Inst, InstData, Value, Values};

use super::{Pack, PackId, PackKind, Packs, moved_values};
use crate::Target;
use crate::vector::{VectorCode, VectorOp};

/// The most registers that a pack takes.
const MAX_REGISTERS: u64 = 8;
/// Only so many uses of a value are looked at.
const MAX_USES: usize = 48;

struct PackFinder<'a> {
    code: &'a VectorCode,
    cfg: &'a Cfg,
    most_bytes: u64,
    homes: SecondaryMap<Value, Option<Block>>,
    users: SecondaryMap<Value, Vec<Inst>>,
    /// The blocks whose edges pass a value.
    senders: SecondaryMap<Value, Vec<Block>>,
    packs: Packs,
    pending: VecDeque<PackId>,
}

pub fn packs(code: &VectorCode, cfg: &Cfg, target: &Target) -> Packs {
    let (users, senders, packs, pending) = Default::default();
    let mut finder = PackFinder {
        code,
        cfg,
        most_bytes: MAX_REGISTERS * target.vector_bytes,
        homes: code.homes(),
        users,
        senders,
        packs,
        pending,
    };
    for &block in &cfg.order {
        for &inst in code.blocks[block].insts.iter().filter(|&&inst| works_on_lanes(code.insts[inst].op)) {
            for &arg in &code.insts[inst].args {
                if finder.users[arg].len() < MAX_USES {
                    finder.users[arg].push(inst);
                }
            }
        }
        for &arg in code.blocks[block].terminator.edges().iter().flat_map(|edge| &edge.args) {
            if finder.senders[arg].len() < MAX_USES {
                finder.senders[arg].push(block);
            }
        }
    }
    let accesses = || cfg.order.iter().flat_map(|&block| code.insts_of(block)).filter_map(moved_values);
    accesses().for_each(|(_, values)| finder.add(values));
    // A pack determines the packs of its operands, so those are added before the packs of its uses.
    let mut grown = 0;
    while grown < finder.packs.all.len() || !finder.pending.is_empty() {
        while let Some(id) = finder.pending.pop_front() {
            finder.packs.all[id].inputs.clone().iter().for_each(|values| finder.add(values));
        }
        if let Some(id) = Some(PackId::new(grown)).filter(|&id| finder.packs.all.is_valid(id)) {
            finder.add_users(id);
            grown += 1;
        }
    }
    finder.packs
}

fn works_on_lanes(op: VectorOp) -> bool {
    matches!(op, VectorOp::Arith(_) | VectorOp::FromHalf | VectorOp::ToHalf | VectorOp::Splat)
}

impl PackFinder<'_> {
    /// Makes a pack of the values if they are all made in the same way, and are in no other.
    fn add(&mut self, values: &[Value]) {
        let (code, first) = (self.code, values[0]);
        let is_new = |(index, &value): (usize, &Value)| {
            self.packs.places[value].is_none()
                && !values[..index].contains(&value)
                && (self.homes[value], code.type_of(value)) == (self.homes[first], code.type_of(first))
        };
        let is_small = code.type_of(first).bytes() * values.len() as u64 <= self.most_bytes;
        let Some(block) = self.homes[first].filter(|_| is_small && values.iter().enumerate().all(is_new))
        else {
            return;
        };
        let found = match code.values[first].definition {
            Definition::Result(inst) if works_on_lanes(code.insts[inst].op) => self.alike(values),
            Definition::Result(inst) => moved_values(&code.insts[inst])
                .filter(|(_, read)| *read == values)
                .map(|_| (PackKind::Read(inst), Vec::new())),
            _ => self.params(block, values),
        };
        if let Some((kind, inputs)) = found {
            let id = self.packs.all.push(Pack { members: values.into(), block, kind, inputs });
            values
                .iter()
                .enumerate()
                .for_each(|(place, &value)| self.packs.places[value] = Some((id, place)));
            self.pending.push_back(id);
        }
    }

    fn params(&self, block: Block, values: &[Value]) -> Option<(PackKind, Vec<Values>)> {
        let params = &self.code.blocks[block].params;
        let places: Vec<usize> = values
            .iter()
            .map(|value| params.iter().position(|param| param == value))
            .collect::<Option<_>>()?;
        let edges =
            self.cfg.predecessors(block).iter().flat_map(|&from| self.code.blocks[from].terminator.edges());
        let passed = edges
            .filter(|edge| edge.target == block)
            .map(|edge| places.iter().map(|&place| edge.args[place]).collect());
        (block != self.code.entry()).then(|| (PackKind::Params, passed.collect()))
    }

    fn alike(&self, values: &[Value]) -> Option<(PackKind, Vec<Values>)> {
        let insts: Vec<&InstData<VectorOp>> =
            values.iter().map(|&value| self.code.producer(value)).collect::<Option<_>>()?;
        let is_alike = |inst: &&InstData<VectorOp>| {
            inst.op == insts[0].op
                && self.code.type_of(inst.args[0]) == self.code.type_of(insts[0].args[0])
                && !inst.args.iter().any(|arg| values.contains(arg))
        };
        let rows: Vec<Values> = insts
            .iter()
            .all(is_alike)
            .then(|| insts.iter().map(|inst| self.aligned(insts[0], inst).1).collect())?;
        Some((
            PackKind::Alike(insts[0].op),
            (0..rows[0].len()).map(|index| rows.iter().map(|row| row[index]).collect()).collect(),
        ))
    }

    /// Orders an instruction's operands to best match those of `model`, and scores the match. The optimiser has sorted
    /// commutative operands in each component separately, so their orders may differ.
    fn aligned(&self, model: &InstData<VectorOp>, inst: &InstData<VectorOp>) -> (u32, Values) {
        let likeness =
            |args: &Values| model.args.iter().zip(args).map(|(&a, &b)| self.likeness(a, b, 1)).sum::<u32>();
        let mut swapped = inst.args.clone();
        if matches!(inst.op, VectorOp::Arith(op) if op.commutes()) {
            swapped.swap(0, 1);
        }
        [swapped, inst.args.clone()]
            .map(|args| (likeness(&args), args))
            .into_iter()
            .max_by_key(|(score, _)| *score)
            .unwrap_or_default()
    }

    fn likeness(&self, a: Value, b: Value, depth: u32) -> u32 {
        let (code, pack) = (self.code, |value| self.packs.places[value].map(|(id, _)| id));
        match (code.values[a].definition, code.values[b].definition) {
            _ if a == b || pack(a).is_some() && pack(a) == pack(b) => 16,
            _ if pack(a) != pack(b) => 0,
            (Definition::Constant(_), Definition::Constant(_)) => 8,
            (Definition::Parameter(a), Definition::Parameter(b)) if a == b => 6,
            (Definition::Result(a), Definition::Result(b)) if code.insts[a].op == code.insts[b].op => {
                let operands =
                    code.insts[a].args.iter().zip(&code.insts[b].args).take(2).filter(|_| depth > 0);
                4 + operands.map(|(&a, &b)| self.likeness(a, b, 0) / 4).sum::<u32>()
            }
            _ => 0,
        }
    }

    fn add_users(&mut self, id: PackId) {
        let (code, members) = (self.code, self.packs.all[id].members.clone());
        for model in self.users[members[0]].clone() {
            let (model, mut results) = (&code.insts[model], Values::new());
            for &member in &members {
                let is_free = |inst: &&InstData<VectorOp>| {
                    let result = inst.results[0];
                    (inst.op, self.homes[result]) == (model.op, self.homes[model.results[0]])
                        && self.packs.places[result].is_none()
                        && !results.contains(&result)
                };
                let users = self.users[member].iter().map(|&inst| &code.insts[inst]).filter(is_free);
                let best = users
                    .rev()
                    .max_by_key(|inst| (inst.results == model.results, self.aligned(model, inst).0));
                results.extend(best.map(|inst| inst.results[0]));
            }
            if results.len() == members.len() {
                self.add(&results);
            }
        }
        for sender in self.senders[members[0]].clone() {
            for edge in code.blocks[sender].terminator.edges() {
                let params = || code.blocks[edge.target].params.iter().zip(&edge.args);
                let taker = |member: &Value| {
                    params().find(|&(&param, arg)| arg == member && self.packs.places[param].is_none())
                };
                let takers: Option<Values> =
                    members.iter().map(|member| taker(member).map(|(&param, _)| param)).collect();
                takers.inspect(|takers| self.add(takers));
            }
        }
    }
}
