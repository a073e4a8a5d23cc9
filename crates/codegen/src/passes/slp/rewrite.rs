//! Rewrites the code to use packs in place of their members.
//!
//! A pack of operations is emitted after its last member. The members stay, and become dead code unless an instruction
//! between them uses one.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weftcl_ir::{Builder, Cfg, Inst, Value, Values};

use super::{PackId, PackKind, PackSource, Packs, moved_values};
use crate::vector::{AccessOperands, BuildVectors, Ty, VectorBuilder, VectorCode, VectorOp};
use crate::{AccessKind, VectorAccess};

struct Rewriter<'a> {
    b: VectorBuilder<'a>,
    packs: &'a Packs,
    made: SecondaryMap<PackId, Option<Value>>,
    /// The packs that the current block has already deinterleaved.
    components: FxHashMap<PackId, Values>,
}

pub fn run(code: &mut VectorCode, cfg: &Cfg, packs: &Packs) {
    let entry = code.entry();
    let mut this = Rewriter {
        b: Builder::new(code, entry),
        packs,
        made: SecondaryMap::new(),
        components: FxHashMap::default(),
    };
    // For each block's new parameters, the places of their members among the old ones.
    let mut new_params = SecondaryMap::<_, Vec<Vec<usize>>>::new();
    for (id, pack) in packs
        .all
        .iter()
        .filter(|(_, pack)| pack.kind == PackKind::Params && packs.places[pack.members[0]].is_some())
    {
        let params = &this.b.function.blocks[pack.block].params;
        new_params[pack.block].push(
            pack.members
                .iter()
                .filter_map(|member| params.iter().position(|param| param == member))
                .collect(),
        );
        this.made[id] = Some(this.b.function.add_param(pack.block, this.type_of_pack(&pack.members)));
    }
    let mut seen = SecondaryMap::<PackId, usize>::new();
    for &block in &cfg.order {
        this.b.block = block;
        this.components.clear();
        for inst in std::mem::take(&mut this.b.function.blocks[block].insts) {
            let pack = this.b.function.insts[inst].results.first().and_then(|&result| packs.places[result]);
            this.inst(inst, pack.map(|(id, _)| id));
            if let Some((id, PackKind::Alike(op))) = pack.map(|(id, _)| (id, packs.all[id].kind)) {
                seen[id] += 1;
                this.made[id] = (seen[id] == packs.all[id].members.len()).then(|| this.operation(id, op));
            }
        }
        let mut terminator = std::mem::take(&mut this.b.function.blocks[block].terminator);
        let old_args: Vec<Values> = terminator.edges().iter().map(|edge| edge.args.clone()).collect();
        terminator.map_uses(|value| this.alone(value));
        for (edge, old) in terminator.edges_mut().iter_mut().zip(old_args) {
            let passed = new_params[edge.target]
                .iter()
                .map(|places| places.iter().map(|&place| old[place]).collect::<Values>());
            edge.args.extend(passed.map(|values| this.together(&values)));
        }
        this.b.terminate(terminator);
    }
}

impl Rewriter<'_> {
    fn type_of_pack(&self, members: &[Value]) -> Ty {
        Ty::new(self.b.element_of(members[0]), self.b.lanes_of(members[0]) * members.len())
    }

    fn inst(&mut self, inst: Inst, pack: Option<PackId>) {
        let old = self.b.function.insts[inst].clone();
        self.b.line = old.line;
        let is_whole = |&(access, values): &(VectorAccess, &[Value])| match access.kind {
            AccessKind::Read => pack.is_some(),
            _ => !matches!(self.packs.source_of(values), PackSource::Loose),
        };
        let Some((access, values)) = moved_values(&old).filter(is_whole) else {
            self.b.function.insts[inst].args = old.args.iter().map(|&arg| self.alone(arg)).collect();
            return self.b.function.blocks[self.b.block].insts.push(inst);
        };
        let op = VectorOp::Access(VectorAccess { is_packed: true, ..access });
        let mut args: Vec<Value> =
            old.args[..AccessOperands::COUNT].iter().map(|&arg| self.alone(arg)).collect();
        match pack {
            Some(id) => self.made[id] = Some(self.b.emit_one(op, &args, self.type_of_pack(values))),
            None => {
                args.push(self.together(values));
                self.b.emit(op, &args, &[]);
            }
        }
    }

    fn operation(&mut self, id: PackId, op: VectorOp) -> Value {
        let pack = &self.packs.all[id];
        let args: Values = pack.inputs.iter().map(|values| self.together(values)).collect();
        match op {
            VectorOp::Splat => self.repeat(args[0], self.b.lanes_of(pack.members[0])),
            _ => self.b.emit_one(op, &args, self.type_of_pack(&pack.members)),
        }
    }

    /// The pack in which every lane has the same components.
    fn repeat(&mut self, components: Value, lanes: usize) -> Value {
        let count = self.b.lanes_of(components);
        self.b.shuffle(components, components, (0..lanes * count).map(|place| place % count))
    }

    /// Returns a value unpacked, extracting it from its pack if that has been emitted.
    fn alone(&mut self, value: Value) -> Value {
        let Some((id, place, pack)) =
            self.packs.places[value].and_then(|(id, place)| Some((id, place, self.made[id]?)))
        else {
            return value;
        };
        let types = vec![self.b.type_of(value); self.packs.all[id].members.len()];
        self.components.entry(id).or_insert_with(|| self.b.emit(VectorOp::Deinterleave, &[pack], &types))
            [place]
    }

    /// Assembles any values of one type into a pack.
    fn together(&mut self, values: &[Value]) -> Value {
        let (lanes, count) = (self.b.lanes_of(values[0]), values.len());
        match self.packs.source_of(values) {
            PackSource::Pack(id) if self.made[id].is_some() => self.made[id].unwrap_or(values[0]),
            PackSource::Picked(id, places) if self.made[id].is_some() => {
                let (pack, all) = (self.made[id].unwrap_or(values[0]), self.packs.all[id].members.len());
                self.b.shuffle(
                    pack,
                    pack,
                    (0..lanes * count).map(|place| place / count * all + places[place % count]),
                )
            }
            _ => {
                let scalar = |this: &mut Self, &value: &Value| match (
                    this.b.function.as_constant(value),
                    this.b.function.producer(value),
                ) {
                    (Some(bits), _) => Some(this.b.constant(this.b.element_of(value), bits)),
                    (_, Some(inst)) if inst.op == VectorOp::Splat => Some(inst.args[0]),
                    _ => (lanes == 1).then(|| this.alone(value)),
                };
                if let Some(scalars) =
                    values.iter().map(|value| scalar(self, value)).collect::<Option<Values>>()
                {
                    let is_one = scalars.iter().all(|&scalar| scalar == scalars[0]);
                    let constants =
                        scalars.iter().all(|&scalar| self.b.function.as_constant(scalar).is_some());
                    if is_one || constants {
                        return self.b.build(&scalars.repeat(lanes));
                    }
                    let components = self.b.build(&scalars);
                    return self.repeat(components, lanes);
                }
                let parts: Values = values.iter().map(|&value| self.alone(value)).collect();
                match parts.iter().all(|&part| part == parts[0]) {
                    true => self.b.shuffle(parts[0], parts[0], (0..lanes * count).map(|place| place / count)),
                    false => self.b.emit_one(VectorOp::Interleave, &parts, self.type_of_pack(values)),
                }
            }
        }
    }
}
