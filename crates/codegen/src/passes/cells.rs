//! Turns the cells' accesses into loads and stores. The cells of a pack hold it in memory order, so that it crosses a
//! barrier without being transposed twice.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::{Value, Values, passes};

use super::simplify;
use crate::vector::{BuildVectors, Ty, VectorBuilder, VectorCode, VectorModule, VectorOp};

/// The offsets of the cells that hold one pack.
type CellGroup = Vec<u64>;

pub fn run(module: &mut VectorModule) {
    let mut taken = FxHashSet::default();
    let mut groups =
        Vec::from_iter(module.functions.iter().flat_map(|function| restored_packs(&function.code)));
    groups.retain(|group| {
        group.iter().all(|&cell| taken.insert(cell))
            && module.functions.iter().all(|function| is_kept_together(&function.code, group))
    });
    let group_of =
        FxHashMap::from_iter(groups.iter().flat_map(|group| group.iter().map(move |&cell| (cell, group))));
    for function in &mut module.functions {
        expand(&mut function.code, &group_of);
        if !groups.is_empty() {
            simplify::fold(&mut function.code);
        }
    }
}

fn restored_packs(code: &VectorCode) -> impl Iterator<Item = CellGroup> {
    let cell_of = |&value: &Value| match code.producer(value)?.op {
        VectorOp::Restore(cell) if code.type_of(value).lanes > 1 => Some(cell),
        _ => None,
    };
    let packs = code.all_insts().filter(|inst| inst.op == VectorOp::Interleave);
    packs.filter_map(move |inst| inst.args.iter().map(cell_of).collect())
}

/// Whether each block writes all of the cells or none, and reads none that it has written.
fn is_kept_together(code: &VectorCode, group: &CellGroup) -> bool {
    code.blocks.keys().all(|block| {
        let mut kept = FxHashSet::default();
        let is_in_order = code.insts_of(block).all(|inst| match inst.op {
            VectorOp::Keep(cell) if group.contains(&cell) => kept.insert(cell),
            VectorOp::Restore(cell) => !kept.contains(&cell),
            _ => true,
        });
        is_in_order && [0, group.len()].contains(&kept.len())
    })
}

fn expand(code: &mut VectorCode, group_of: &FxHashMap<u64, &CellGroup>) {
    let (mut restored, mut kept) = (FxHashMap::default(), FxHashMap::default());
    passes::replace_insts(code, &code.cfg().order, |b, inst| match inst.op {
        VectorOp::Restore(cell) => {
            let (private, ty) = (inst.args[0], b.type_of(inst.results[0]));
            let Some(group) = group_of.get(&cell) else {
                return Some(Values::from_elem(b.load_at(private, cell as i64, ty), 1));
            };
            if !restored.contains_key(&(b.block, cell)) {
                let block = b.block;
                restored
                    .extend(group.iter().map(|&cell| (block, cell)).zip(load_pack(b, private, group, ty)));
            }
            Some(Values::from_elem(restored[&(b.block, cell)], 1))
        }
        VectorOp::Keep(cell) => {
            let (private, value) = (inst.args[0], inst.args[1]);
            kept.insert((b.block, cell), value);
            match group_of.get(&cell) {
                None => b.store_at(private, cell as i64, value),
                Some(group) => {
                    let values: Option<Values> =
                        group.iter().map(|&cell| kept.get(&(b.block, cell)).copied()).collect();
                    values.inspect(|values| store_pack(b, private, group, values));
                }
            }
            Some(Values::new())
        }
        _ => None,
    });
}

fn load_pack(b: &mut VectorBuilder, private: Value, group: &CellGroup, ty: Ty) -> Values {
    let parts = Vec::from_iter(group.iter().map(|&cell| b.load_at(private, cell as i64, ty)));
    let pack = b.concatenate(&parts);
    b.emit(VectorOp::Deinterleave, &[pack], &vec![ty; group.len()])
}

fn store_pack(b: &mut VectorBuilder, private: Value, group: &CellGroup, values: &[Value]) {
    let ty = b.type_of(values[0]);
    let pack = b.emit_one(VectorOp::Interleave, values, Ty::new(ty.element, ty.lanes * group.len()));
    for (number, &cell) in group.iter().enumerate() {
        let part = b.shuffle(pack, pack, (number * ty.lanes..).take(ty.lanes));
        b.store_at(private, cell as i64, part);
    }
}
