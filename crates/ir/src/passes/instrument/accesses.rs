//! Puts exactly one probe just before each access, and refines the probe's role from how the access is used.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::{
    AccessRole, Atomic, Builder, Function, InstData, MemoryOrder, Op, Ordering, Probe, ProbedAccess, Value,
};

pub fn refine(function: &mut Function, observes_atomics: bool) {
    let uses = Uses::count(function);
    for block in function.blocks.keys() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let (mut insts, mut builder) = (insts.into_iter().peekable(), Builder::new(function, block));
        while let Some(mut inst) = insts.next() {
            let data = builder.function.insts[inst].clone();
            builder.line = data.line;
            let touch = match data.op {
                Op::Probe(Probe::Access(touch)) => {
                    let Some(access) =
                        insts.next_if(|&next| builder.function.insts[next].op.accesses_memory())
                    else {
                        let unused = ProbedAccess { role: AccessRole::Unused, ..touch };
                        builder.emit(Op::Probe(Probe::Access(unused)), &data.args, &[]);
                        continue;
                    };
                    inst = access;
                    uses.refined(touch, &builder.function.insts[inst])
                }
                op if op.accesses_memory() => internal(builder.function, &data),
                _ => {
                    builder.function.blocks[block].insts.push(inst);
                    continue;
                }
            };
            let InstData { args, results, .. } = builder.function.insts[inst].clone();
            builder.emit(Op::Probe(Probe::Access(touch)), &args[..1], &[]);
            builder.function.blocks[block].insts.push(inst);
            if let Some(ordering) = touch.role.ordering()
                && observes_atomics
                && results.iter().any(|&result| uses.all[result] > 0)
            {
                builder.emit(Op::Probe(Probe::Observed(ordering)), &args[..1], &[]);
            }
        }
    }
}

fn internal(function: &Function, access: &InstData) -> ProbedAccess {
    let values = if access.results.is_empty() { &access.args[1..] } else { &access.results };
    let size = values.iter().map(|&value| function.type_of(value).bytes() as u8).sum();
    ProbedAccess { writes: access.op.writes_memory(), size, alignment: 1, role: AccessRole::Internal }
}

/// Whether a store only puts back a component that was loaded from the same vector. That is how clang sets the others.
pub fn is_put_back(function: &Function, store: &InstData, component: usize) -> bool {
    let value = store.args[1 + component];
    function.producer(value).is_some_and(|load| {
        matches!(load.op, Op::Load { .. })
            && load.args[0] == store.args[0]
            && load.results.len() > 1
            && load.results.get(component) == Some(&value)
    })
}

/// These values, and all that arithmetic and edges make them of.
fn with_inputs(function: &Function, mut pending: Vec<Value>) -> EntitySet<Value> {
    let (mut passed, mut found) = (SecondaryMap::<Value, Vec<Value>>::new(), EntitySet::new());
    for edge in function
        .blocks
        .values()
        .flat_map(|block| block.terminator.edges())
        .take_while(|_| !pending.is_empty())
    {
        function.blocks[edge.target]
            .params
            .iter()
            .zip(&edge.args)
            .for_each(|(&param, &arg)| passed[param].push(arg));
    }
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(function.as_arith(value).map_or(&passed[value][..], |(_, args)| args));
        }
    }
    found
}

#[derive(Default)]
struct Uses {
    all: SecondaryMap<Value, u32>,
    put_back: SecondaryMap<Value, u32>,
    /// The addresses of compare-and-swaps.
    swapped: EntitySet<Value>,
    /// The values that compare-and-swaps expect, and the values that those derive from.
    expected: EntitySet<Value>,
}

impl Uses {
    fn count(function: &Function) -> Uses {
        let mut uses = Uses::default();
        function
            .blocks
            .keys()
            .flat_map(|block| function.uses_in(block))
            .for_each(|value| uses.all[value] += 1);
        let mut expected = Vec::new();
        for inst in function.all_insts() {
            match inst.op {
                Op::Atomic(Atomic::CompareExchange) => {
                    uses.swapped.insert(inst.args[0]);
                    expected.push(inst.args[1]);
                }
                Op::Store { .. } => {
                    let kept = (0..inst.args.len() - 1).filter(|&index| is_put_back(function, inst, index));
                    kept.for_each(|index| uses.put_back[inst.args[1 + index]] += 1);
                }
                _ => {}
            }
        }
        Uses { expected: with_inputs(function, expected), ..uses }
    }

    fn refined(&self, touch: ProbedAccess, access: &InstData) -> ProbedAccess {
        let role = match (access.op, &access.results[..]) {
            _ if touch.role != AccessRole::Plain => touch.role,
            // OpenCL 1 has no atomic load, so this is how a loop of compare-and-swaps starts.
            (Op::Load { .. }, old)
                if self.swapped.contains(access.args[0])
                    && old.iter().any(|&it| self.expected.contains(it)) =>
            {
                AccessRole::Atomic(Ordering { order: MemoryOrder::Relaxed, is_wide: true })
            }
            (Op::Load { .. }, values @ [_, _, ..])
                if values.iter().all(|&it| self.all[it] == self.put_back[it]) =>
            {
                AccessRole::Update
            }
            _ => AccessRole::Plain,
        };
        ProbedAccess { role, ..touch }
    }
}
