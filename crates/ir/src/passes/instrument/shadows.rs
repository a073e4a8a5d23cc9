//! Computes, beside each value that may depend on unwritten bits, which of its bits do and where they came from.
//!
//! This is ordinary arithmetic. While everything is initialised it works on uniform zeros, which costs nothing for each
//! lane.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::accesses::is_put_back;
use crate::Type::{Bool, I64};
use crate::{
    AccessRole, Arith, Block, Builder, Definition, Function, ImageUse, Inst, InstData, Location, Op, Probe,
    ProbedAccess, Purpose, Service, SubGroup, Terminator, Type, Value, ValueData, Values,
};

#[derive(Clone, Copy)]
struct Shadow {
    mask: Value,
    source: Value,
}

/// Unless `follows_values`, all values count as written, and probes only get the operands that they expect.
pub fn add(function: &mut Function, follows_values: bool, is_kernel: bool) {
    let order = &function.cfg().order;
    let inputs = if is_kernel { &[][..] } else { function.params() };
    let makes_doubt = |op| {
        Op::access(op).is_some_and(|it| it.location != Location::Element)
            || matches!(op, Op::Call(_) | Op::Probe(Probe::Unwritten))
    };
    let doubtful = match follows_values {
        true => spread(function, order, inputs, |inst, has_doubt| makes_doubt(inst.op) || has_doubt),
        false => EntitySet::new(),
    };
    let unread = spread(function, order, &[], |inst, _| inst.op == Op::Probe(Probe::Unwritten));
    let b = Builder::new(function, order[0]);
    let mut writer = ShadowWriter { b, shadows: SecondaryMap::new(), unread, follows_values };
    let mut shadowed = SecondaryMap::<Block, Vec<usize>>::new();
    for &block in order {
        for (place, param) in writer.b.function.blocks[block].params.clone().into_iter().enumerate() {
            if doubtful.contains(param) {
                let [mask, source] = writer.types_for(param).map(|ty| writer.b.function.add_param(block, ty));
                writer.shadows[param] = Some(Shadow { mask, source });
                shadowed[block].push(place);
            }
        }
    }
    for &block in order {
        writer.block(block, &shadowed);
    }
    if follows_values {
        let shadows: Vec<_> = function.returns.iter().flat_map(|ty| [ty.as_integer(), I64]).collect();
        function.returns.extend(shadows);
    }
}

/// Propagates a property forward from `start`, along edges and through the instructions that `passes_on` accepts.
/// `passes_on` is told whether any operand has the property.
fn spread(
    function: &Function,
    order: &[Block],
    start: &[Value],
    passes_on: impl Fn(&InstData, bool) -> bool,
) -> EntitySet<Value> {
    let (mut found, mut has_grown) = (EntitySet::new(), true);
    found.extend(start.iter().copied());
    while std::mem::take(&mut has_grown) {
        for &block in order {
            for inst in function.insts_of(block) {
                if passes_on(inst, inst.args.iter().any(|&arg| found.contains(arg))) {
                    found.extend(inst.results.iter().copied());
                }
            }
            for edge in function.blocks[block].terminator.edges() {
                for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                    has_grown |= found.contains(arg) && found.insert(param);
                }
            }
        }
    }
    found
}

/// The `clear`, `set` and `choice` of `clear ^ ((clear ^ set) & choice)`.
fn as_merge(function: &Function, value: Value) -> Option<[Value; 3]> {
    let both_ways = |op: Arith, value: Value| match function.as_arith(value) {
        Some((found, &[a, b])) if found == op => vec![[a, b], [b, a]],
        _ => Vec::new(),
    };
    both_ways(Arith::Xor, value).into_iter().find_map(|[clear, rest]| {
        both_ways(Arith::And, rest).into_iter().find_map(|[difference, choice]| {
            let [_, set] = both_ways(Arith::Xor, difference).into_iter().find(|pair| pair[0] == clear)?;
            Some([clear, set, choice])
        })
    })
}

struct ShadowWriter<'f> {
    b: Builder<'f>,
    /// A value without a shadow is fully initialised.
    shadows: SecondaryMap<Value, Option<Shadow>>,
    /// The values that may be a variable's uninitialised first value, whose source has no line of a read yet.
    unread: EntitySet<Value>,
    follows_values: bool,
}

impl ShadowWriter<'_> {
    fn block(&mut self, block: Block, shadowed: &SecondaryMap<Block, Vec<usize>>) {
        self.b.block = block;
        let mut insts = std::mem::take(&mut self.b.function.blocks[block].insts).into_iter();
        while let Some(inst) = insts.next() {
            let data = self.b.function.insts[inst].clone();
            self.b.line = data.line;
            if let Op::Probe(Probe::Access(touch)) = data.op {
                let access = (touch.role != AccessRole::Unused).then(|| insts.next()).flatten();
                self.access(touch, data.args[0], access);
            } else {
                self.inst(inst, &data);
            }
        }
        let mut terminator = std::mem::take(&mut self.b.function.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let passed: Values = shadowed[edge.target].iter().map(|&place| edge.args[place]).collect();
            edge.args.extend(self.passed_on(&passed));
        }
        if let (Terminator::Return(values), true) = (&mut terminator, self.follows_values) {
            let shadows = self.passed_on(values);
            values.extend(shadows);
        }
        self.b.terminate(terminator);
    }

    fn inst(&mut self, inst: Inst, data: &InstData) {
        let InstData { op, args, results, .. } = data;
        if let Some((operands, is_write)) = op.image_access() {
            let (place, pixel) = args.split_at(operands.data);
            self.demand(Purpose::Address, place);
            if is_write {
                self.demand(Purpose::Pixel, pixel);
            }
            self.image(data, is_write);
        }
        match *op {
            Op::Probe(Probe::Unwritten) => return self.unwritten(inst, args[0], results[0]),
            Op::Probe(Probe::Use(purpose)) => return self.demand(purpose, args),
            Op::Call(_) if self.follows_values => self.call(inst, data),
            _ if op.image_access().is_some() => {}
            _ if args.iter().all(|&arg| self.shadows[arg].is_none()) => {}
            Op::Arith(op) => self.shadows[results[0]] = Some(self.arith(op, args, results[0])),
            Op::Service(Service::SubGroup(operation)) => {
                self.shadows[results[0]] = Some(self.sub_group(operation, args, results[0]));
            }
            Op::Math(_) => {
                let source = self.source_of(args);
                self.shadows[results[0]] = Some(self.whole(source, results[0]));
            }
            _ => {}
        }
        self.keep(inst);
    }

    fn keep(&mut self, inst: Inst) {
        self.b.function.blocks[self.b.block].insts.push(inst);
    }

    /// Replaces an `Unwritten` probe by zero, as without the checks, and marks all its bits as unwritten.
    fn unwritten(&mut self, inst: Inst, name: Value, value: Value) {
        let ty = self.b.type_of(value);
        let (always, zero) = (self.b.constant(Bool, 1), self.b.constant(ty, 0));
        let data = &mut self.b.function.insts[inst];
        (data.op, data.args) = (Op::Arith(Arith::Select), Values::from_slice(&[always, zero, zero]));
        self.keep(inst);
        if self.follows_values {
            let source = self.b.with_constant(Arith::Add, name, 1);
            self.shadows[value] = Some(Shadow { mask: self.b.constant(ty.as_integer(), u64::MAX), source });
        }
    }

    /// Adds the probe of an image access. A pixel that was read is unwritten as a whole, or not at all.
    fn image(&mut self, access: &InstData, writes: bool) {
        let Op::Service(service) = access.op else { return };
        let types: &[Type] = if self.follows_values && !writes { &[I64] } else { &[] };
        let element = self.b.type_of(*access.results.first().unwrap_or(&access.args[access.args.len() - 1]));
        for source in
            self.b.emit(Op::Probe(Probe::Image(ImageUse { service, element, writes })), &access.args, types)
        {
            for &result in &access.results {
                self.shadows[result] = Some(self.whole(source, result));
            }
        }
    }

    fn call(&mut self, inst: Inst, data: &InstData) {
        for &arg in &data.args {
            let Shadow { mask, source } = self.read(arg);
            self.b.function.insts[inst].args.extend([mask, source]);
        }
        for &result in &data.results {
            let definition = Definition::Result(inst);
            let [mask, source] =
                self.types_for(result).map(|ty| self.b.function.values.push(ValueData { ty, definition }));
            self.b.function.insts[inst].results.extend([mask, source]);
            self.shadows[result] = Some(Shadow { mask, source });
        }
    }

    fn access(&mut self, touch: ProbedAccess, address: Value, access: Option<Inst>) {
        self.demand(Purpose::Address, &[address]);
        let (mut operands, mut loaded) = (Values::from_slice(&[address]), Values::new());
        if let Some(data) = access.map(|inst| self.b.function.insts[inst].clone()) {
            match data.op {
                Op::Store { .. } => operands.extend(self.stored(touch.role, &data)),
                Op::Atomic(_) => operands.push(self.source_of(&data.args[1..])),
                _ => {}
            }
            loaded.extend(data.results.into_iter().filter(|_| self.follows_values));
        }
        let types: Vec<Type> = loaded.iter().flat_map(|&value| self.types_for(value)).collect();
        let shadows = self.b.emit(Op::Probe(Probe::Access(touch)), &operands, &types);
        for (value, &[mask, source]) in loaded.into_iter().zip(shadows.as_chunks().0) {
            self.shadows[value] = Some(Shadow { mask, source });
        }
        access.into_iter().for_each(|inst| self.keep(inst));
    }

    /// The operands of a store's probe.
    fn stored(&mut self, role: AccessRole, store: &InstData) -> Values {
        let mut operands = Values::from_slice(&store.args[1..]);
        let [mut all, mut due] = [self.b.constant(I64, 0); 2];
        for (index, &value) in store.args[1..].iter().enumerate() {
            let Shadow { mask, source } = self.read(value);
            operands.push(mask);
            all = self.either_source(all, source);
            let source = match role {
                _ if self.shadows[value].is_none() || is_put_back(self.b.function, store, index) => continue,
                AccessRole::Filler | AccessRole::Internal => continue,
                AccessRole::Async { is_padded: true } if index == 3 => continue,
                // The copy may move a member and its padding as one value.
                AccessRole::Member => {
                    let (is_blank, zero) =
                        (self.b.with_constant(Arith::Eq, mask, u64::MAX), self.b.constant(I64, 0));
                    self.b.select(is_blank, source, zero)
                }
                _ => source,
            };
            due = self.either_source(due, source);
        }
        operands.extend([all, due]);
        operands
    }

    fn demand(&mut self, purpose: Purpose, values: &[Value]) {
        if values.iter().any(|&value| self.shadows[value].is_some()) {
            let source = self.source_of(values);
            self.b.emit(Op::Probe(Probe::Use(purpose)), &[source], &[]);
        }
    }

    fn arith(&mut self, op: Arith, args: &[Value], result: Value) -> Shadow {
        use Arith::*;
        if let Some(parts) = as_merge(self.b.function, result) {
            return self.merged(parts);
        }
        let ty = self.b.type_of(result).as_integer();
        let shadows: Vec<Shadow> = args.iter().map(|&arg| self.read(arg)).collect();
        let source =
            shadows[1..].iter().fold(shadows[0].source, |all, it| self.either_source(all, it.source));
        let mask = match (op, args, &shadows[..]) {
            (FloatBits | FloatFromBits | FNeg | FAbs, _, &[only]) => return only,
            (UExtend | SExtend, _, [only]) => {
                return Shadow { mask: self.b.convert(op, only.mask, ty), source };
            }
            (Truncate | ReverseBits, _, [only]) => self.b.convert(op, only.mask, ty),
            (Xor, _, [x, y]) => return Shadow { mask: self.b.arith(Or, &[x.mask, y.mask]), source },
            // A written zero decides an `And` by itself, and a written one an `Or`.
            (And | Or, &[a, b], [x, y]) => {
                let [a, b] = [a, b].map(|value| if op == Or { self.b.not(value) } else { value });
                let open = [[a, x.mask], [b, y.mask]].map(|pair| self.b.arith(Or, &pair));
                let (open, doubt) = (self.b.arith(And, &open), self.b.arith(Or, &[x.mask, y.mask]));
                self.b.arith(And, &[open, doubt])
            }
            (Add | Sub | Offset, _, [x, y]) => return Shadow { mask: self.carried(x.mask, y.mask), source },
            (Mul, &[a, b], [x, y]) => {
                let open = [[a, x.mask], [b, y.mask]].map(|pair| self.b.arith(Or, &pair));
                let smaller = self.b.arith(UMin, &open);
                let (is_zero, mask) = (self.b.with_constant(Eq, smaller, 0), self.carried(x.mask, y.mask));
                self.b.select(is_zero, smaller, mask)
            }
            (Shl | UShr | SShr | RotateLeft, &[_, count], [x, y]) => {
                let masks = [self.b.arith(op, &[x.mask, count]), self.whole(y.source, result).mask];
                self.b.arith(Or, &masks)
            }
            (Select, &[condition, ..], [choice, x, y]) => {
                let masks =
                    [self.b.select(condition, x.mask, y.mask), self.whole(choice.source, result).mask];
                let chosen = self.b.select(condition, x.source, y.source);
                return Shadow {
                    mask: self.b.arith(Or, &masks),
                    source: self.either_source(choice.source, chosen),
                };
            }
            _ => return self.whole(source, result),
        };
        self.exact(mask, source)
    }

    /// `bitselect` takes nothing from the bits that it does not choose.
    fn merged(&mut self, parts @ [_, _, choice]: [Value; 3]) -> Shadow {
        let ([clear, set, own], others) = (parts.map(|part| self.shadow(part).mask), self.b.not(choice));
        let chosen = [[clear, others], [set, choice]].map(|pair| self.b.arith(Arith::And, &pair));
        let (chosen, source) = (self.b.arith(Arith::Or, &chosen), self.source_of(&parts));
        let mask = self.b.arith(Arith::Or, &[chosen, own]);
        self.exact(mask, source)
    }

    /// Builds a shadow whose source is cleared if the mask is zero.
    fn exact(&mut self, mask: Value, source: Value) -> Shadow {
        let (is_written, zero) = (self.b.with_constant(Arith::Eq, mask, 0), self.b.constant(I64, 0));
        Shadow { mask, source: self.b.select(is_written, zero, source) }
    }

    /// Sets all bits from the lowest set bit of either mask upwards, since a carry can reach them.
    fn carried(&mut self, one: Value, other: Value) -> Value {
        let (both, zero) = (self.b.arith(Arith::Or, &[one, other]), self.b.constant(self.b.type_of(one), 0));
        let above = self.b.arith(Arith::Sub, &[zero, both]);
        self.b.arith(Arith::Or, &[both, above])
    }

    fn sub_group(&mut self, mut operation: SubGroup, args: &[Value], result: Value) -> Shadow {
        let mut operands = Values::from_slice(args);
        operands[0] = self.read(args[0]).source;
        match &mut operation {
            SubGroup::Reduce { op, .. } | SubGroup::Scan { op, .. } => *op = Arith::UMax,
            SubGroup::Shuffle => {}
            _ => return self.whole(operands[0], result),
        }
        let moved = self.b.emit_one(Op::Service(Service::SubGroup(operation)), &operands, I64);
        let steering = self.source_of(&args[1..]);
        let source = self.either_source(moved, steering);
        self.whole(source, result)
    }

    /// The shadow of a value whose bits all depend on a source.
    fn whole(&mut self, source: Value, value: Value) -> Shadow {
        let [ones, zero] =
            [u64::MAX, 0].map(|bits| self.b.constant(self.b.type_of(value).as_integer(), bits));
        if self.b.function.as_constant(source) == Some(0) {
            return Shadow { mask: zero, source };
        }
        let is_unwritten = self.b.with_constant(Arith::Ne, source, 0);
        Shadow { mask: self.b.select(is_unwritten, ones, zero), source }
    }

    fn source_of(&mut self, values: &[Value]) -> Value {
        values.iter().fold(self.b.constant(I64, 0), |all, &value| {
            let source = self.read(value).source;
            self.either_source(all, source)
        })
    }

    fn either_source(&mut self, one: Value, other: Value) -> Value {
        match [one, other].map(|source| self.b.function.as_constant(source) == Some(0)) {
            [true, _] => other,
            [_, false] if one != other => self.b.arith(Arith::UMax, &[one, other]),
            _ => one,
        }
    }

    /// The shadow of an instruction's operand.
    fn read(&mut self, value: Value) -> Shadow {
        let mut shadow = self.shadow(value);
        if self.follows_values && self.unread.contains(value) {
            shadow.source = self.b.emit_one(Op::Probe(Probe::Read), &[shadow.source], I64);
        }
        shadow
    }

    fn passed_on(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.shadow(value)).flat_map(|it| [it.mask, it.source]).collect()
    }

    fn shadow(&mut self, value: Value) -> Shadow {
        self.shadows[value].unwrap_or_else(|| {
            let [mask, source] = self.types_for(value).map(|ty| self.b.constant(ty, 0));
            Shadow { mask, source }
        })
    }

    fn types_for(&self, value: Value) -> [Type; 2] {
        [self.b.type_of(value).as_integer(), I64]
    }
}
