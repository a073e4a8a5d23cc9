//! A function's blocks and instructions.
//!
//! A block is translated after the first branch to it, so every value is known before it is used. A phi becomes
//! a variable, which lets an instruction's translation add blocks of its own.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::memory::TypedPointer;
use super::{Id, Section, Symbols, Translated, Writer, kernel};
use crate::llvm::{
    BasicBlock, Error, LlvmFunction, LlvmInstruction, LlvmKind, LlvmOperand, LlvmOperation, LlvmTerm, Opcode,
    Result, Space, Type,
};

/// A switch with more cases goes on in its default block.
const CASES_PER_SWITCH: usize = 8192;

#[derive(Clone, Copy)]
enum Local {
    Value(Translated),
    Variable(TypedPointer),
}

pub struct FunctionTranslator<'s, 'm> {
    pub symbols: &'s mut Symbols<'m>,
    pub w: &'m Writer<'m>,
    pub name: &'m str,
    locals: FxHashMap<&'m str, Local>,
    /// A block has an id once a branch leads to it.
    blocks: FxHashMap<&'m str, (Option<Id>, &'m BasicBlock<'m>)>,
    waiting: Vec<(Id, &'m BasicBlock<'m>)>,
    phis: FxHashMap<&'m str, TypedPointer>,
    /// What each block leaves in the variables of phis.
    moves: FxHashMap<&'m str, Vec<(TypedPointer, &'m LlvmOperand<'m>)>>,
    line: Option<(&'m str, u32)>,
    /// A block's kernel only calls the block. Clang gives that call a line of the function which enqueues it.
    is_block: bool,
}

pub fn translate<'m>(function: &'m LlvmFunction<'m>, symbols: &mut Symbols<'m>) -> Result<()> {
    let (w, id) = (symbols.writer, symbols.functions[function.name].0);
    let parameters = symbols.start_function(Section::Functions, id, function)?;
    symbols.link(id, function.name, Some(function.linkage));
    w.put(Section::Functions, Op::Label, &[w.new_id()]);
    let blocks = function.blocks.iter().map(|block| (block.label, (None, block))).collect();
    // Only a block's kernel takes a generic pointer. It is named where it is enqueued.
    let is_block = function.is_kernel
        && function.parameters.first().is_some_and(|it| it.ty.kind == LlvmKind::Pointer(Space::Generic));
    let (locals, waiting, phis, moves, line) = Default::default();
    let mut body = FunctionTranslator {
        symbols,
        w,
        name: function.name,
        locals,
        blocks,
        waiting,
        phis,
        moves,
        line,
        is_block,
    };
    for (index, (parameter, &id)) in function.parameters.iter().zip(&parameters).enumerate() {
        let value = Local::Value(Translated {
            pointee: parameter.attributes.pointee,
            ..Translated::new(id, parameter.ty)
        });
        body.locals
            .insert(parameter.name, body.symbols.copied(function, index, id).map_or(value, Local::Variable));
    }
    let metadata = &body.symbols.module.metadata;
    body.plan_phis(function);
    body.block(&function.blocks[0], function.attachment("dbg"))?;
    while let Some((id, block)) = body.waiting.pop() {
        w.perform(Op::Label, &[id]);
        let first_place =
            block.instructions.iter().map(|it| it.place).find(|&it| metadata.place(it).is_some());
        body.block(block, first_place.flatten())?;
    }
    w.end_function();
    let is_entry = function.is_kernel && !is_block && !symbols.module.constructors.contains(&function.name);
    if is_entry { kernel::add_entry_point(function, id, &parameters, symbols) } else { Ok(()) }
}

pub fn ill_formed() -> Error {
    Error::unsupported("an operation with these operands")
}

impl<'m> FunctionTranslator<'_, 'm> {
    fn plan_phis(&mut self, function: &'m LlvmFunction<'m>) {
        for LlvmInstruction { result, operation, .. } in
            function.blocks.iter().flat_map(|block| &block.instructions)
        {
            let (Opcode::Phi(ty), Some(name)) = (operation.opcode, result) else { continue };
            let place = self.w.variable(ty, self.w.ty(ty));
            self.phis.insert(name, place);
            for [value, from] in operation.operands.as_chunks().0 {
                // Only the entry can lack a label.
                let from = from.local().filter(|label| self.blocks.contains_key(label)).unwrap_or("");
                self.moves.entry(from).or_default().push((place, value));
            }
        }
    }

    /// An instruction without a line takes the one before it, or else that of `first_place`.
    fn block(&mut self, block: &'m BasicBlock<'m>, first_place: Option<u32>) -> Result<()> {
        let metadata = &self.symbols.module.metadata;
        let mut scope = None;
        self.line = None;
        for instruction in &block.instructions {
            let line =
                metadata.place(instruction.place).or(self.line).or_else(|| metadata.place(first_place));
            if let Some((file, number)) = line.filter(|_| line != self.line && !self.is_block) {
                self.w.perform(Op::Line, &[self.symbols.file(file, number), number, 0]);
                self.line = line;
            }
            if let Some(debug) = self.symbols.debug.as_mut().filter(|_| !self.is_block)
                && let Some(inner) = metadata.fields(instruction.place).and_then(|place| place.scope)
                && scope.replace(inner) != Some(inner)
            {
                debug.enter(inner);
            }
            let operation = &instruction.operation;
            // Clang leaves a scope whose variables end through a switch of its own, which is no branch of the source.
            if operation.opcode == Opcode::Switch
                && matches!(operation.operands.first().map(|it| &it.term), Some(LlvmTerm::Local(name)) if name.starts_with("cleanup.dest"))
            {
                self.w.perform(Op::NoLine, &[]);
            }
            let is_last = matches!(operation.opcode, Opcode::Branch | Opcode::Switch | Opcode::Return);
            let done =
                if is_last { self.terminator(block, operation) } else { self.instruction(instruction) };
            self.w.check_limits()?;
            match done {
                Ok(()) if is_last => return Ok(()),
                Ok(()) if operation.opcode != Opcode::Unreachable => continue,
                Ok(()) => break,
                // Nothing after it can run, and only what comes after it can use its result.
                Err(Error::Unsupported(what)) => {
                    self.w.emit(
                        Op::FunctionCall,
                        Type::VOID,
                        &[self.symbols.gap(format!("{what} is not supported"))],
                    );
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        self.w.perform(Op::Unreachable, &[]);
        Ok(())
    }

    fn instruction(
        &mut self,
        LlvmInstruction { result, operation, .. }: &'m LlvmInstruction<'m>,
    ) -> Result<()> {
        let name = result.unwrap_or_default();
        let local = match operation.opcode {
            Opcode::Alloca(ty) => Local::Variable(self.allocate(name, ty, operation)?),
            Opcode::Declare { variable, offset_in_block } => {
                let address = operation.operands.first().and_then(|it| self.locals.get(it.local()?));
                let Some((debug, address)) = self.symbols.debug.as_mut().zip(address) else { return Ok(()) };
                let captured = |block, offset: u32| self.w.offset(block, self.w.long(offset.into())).id;
                let id = match (address, offset_in_block) {
                    (&Local::Variable(holder), Some(offset)) => captured(self.w.load(holder, false), offset),
                    (&Local::Value(block), Some(offset)) => captured(block, offset),
                    (
                        Local::Variable(TypedPointer { id, .. }) | Local::Value(Translated { id, .. }),
                        None,
                    ) => *id,
                };
                debug.declare(variable, id, offset_in_block.is_some());
                return Ok(());
            }
            Opcode::Phi(_) => Local::Value(self.w.load(*self.phis.get(name).ok_or_else(ill_formed)?, false)),
            _ => Local::Value(self.operation(operation)?),
        };
        self.locals.extend(result.map(|name| (name, local)));
        Ok(())
    }

    fn allocate(&self, name: &str, ty: Type, operation: &LlvmOperation<'_>) -> Result<TypedPointer> {
        let stored = match operation.operands.first().map(LlvmOperand::number) {
            None => self.w.storage_type(ty),
            Some(Some(count)) => self.w.array_type(self.w.storage_type(ty), count),
            Some(None) => return Err(Error::unsupported("private memory of a size that is not constant")),
        };
        let place = self.w.variable(ty, stored);
        if self.w.is_for_checks && !name.starts_with(|first: char| first.is_ascii_digit()) {
            self.w.name(place.id, &super::text_of(name));
        }
        self.w.align(place, operation.alignment.unwrap_or(1)).map(|()| place)
    }

    /// Tells the checks that a variable's block is entered again.
    pub fn restart(&self, variable: &LlvmOperand<'_>) {
        if let Some(Local::Variable(place)) = variable.local().and_then(|name| self.locals.get(name))
            && self.w.is_for_checks
        {
            self.w.perform(Op::LifetimeStart, &[place.id, 0]);
        }
    }

    /// Clang lowers the alignment of a vector that a cast puts over an array of scalars, but OpenCL C does not.
    fn alignment(
        &mut self,
        pointer: &'m LlvmOperand<'m>,
        ty: Type,
        stated: Option<u32>,
    ) -> Result<Option<u32>> {
        let may_be_lowered = self.w.is_for_checks
            && matches!(pointer.ty.kind, LlvmKind::Pointer(Space::Local | Space::Private))
            && ty.lanes.is_some()
            && ty.bits() > 8;
        let is_cast = may_be_lowered && self.operand(pointer)?.pointee == Some(ty.element());
        Ok(stated.filter(|_| !is_cast))
    }

    fn operation(&mut self, operation: &'m LlvmOperation<'m>) -> Result<Translated> {
        let (w, is_volatile) = (self.w, operation.is_volatile);
        match (operation.opcode, &operation.operands[..]) {
            (Opcode::Unsupported(what), _) => return Err(Error::unsupported(what)),
            (Opcode::Call(name, ty), _) => return self.call(name, ty, operation),
            (Opcode::Load(ty), [from]) if !operation.is_atomic => {
                return Ok(w.load_aligned(
                    self.place(from, ty)?,
                    is_volatile,
                    self.alignment(from, ty, operation.alignment)?,
                ));
            }
            (Opcode::Store, [value, to]) if !operation.is_atomic => {
                let (place, value) = (self.place(to, value.ty)?, self.operand(value)?);
                return Ok(w.store_aligned(
                    place,
                    value,
                    is_volatile,
                    self.alignment(to, value.ty, operation.alignment)?,
                ));
            }
            (Opcode::ShuffleVector, [first, second, mask]) => return self.shuffle(first, second, mask),
            _ => {}
        }
        let operands = self.operands(&operation.operands)?;
        let is_inside = |vector: Translated, index: Translated| {
            index.known.filter(|&lane| lane < vector.ty.lanes.unwrap_or(0).into()).map(|lane| lane as u32)
        };
        let path =
            |indices: &[Translated]| Vec::from_iter(indices.iter().map(|it| it.known.unwrap_or(0) as u32));
        Ok(match (operation.opcode, &operands[..]) {
            (Opcode::Binary(op), &[x, y]) if operation.has_no_signed_wrap => w.signed_binary(op, x, y),
            (Opcode::Binary(op), &[x, y]) => w.binary(op, x, y),
            (Opcode::Compare(op), &[x, y]) => w.compare(op, x, y),
            (Opcode::Cast(op, to), &[x]) => w.check_value_type(to).and_then(|()| w.cast(op, x, to))?,
            (Opcode::Negate, &[x]) => w.op(Op::FNegate, &[x]),
            (Opcode::Freeze, &[x]) => x,
            (Opcode::Select, &[condition, x, y]) => w.select(condition, x, y),
            (Opcode::Address(ty), [pointer, indices @ ..]) => w.element_address(*pointer, ty, indices)?,
            (Opcode::ExtractElement, &[vector, index]) => match is_inside(vector, index) {
                Some(lane) => w.extract(vector, vector.ty.element(), lane),
                None => {
                    w.emit(Op::VectorExtractDynamic, vector.ty.element(), &[vector.id, self.lane(index).id])
                }
            },
            (Opcode::InsertElement, &[vector, new, index]) => match is_inside(vector, index) {
                Some(lane) => w.emit(Op::CompositeInsert, vector.ty, &[new.id, vector.id, lane]),
                None => w.op(Op::VectorInsertDynamic, &[vector, new, self.lane(index)]),
            },
            (Opcode::ExtractValue, [whole, indices @ ..]) => {
                let member = |ty, &index: &u32| Some(w.layouts.member(ty, index.into())?.0);
                let ty = path(indices).iter().try_fold(whole.ty, member).ok_or_else(ill_formed)?;
                w.emit(Op::CompositeExtract, ty, &[vec![whole.id], path(indices)].concat())
            }
            (Opcode::InsertValue, [whole, new, indices @ ..]) => {
                w.emit(Op::CompositeInsert, whole.ty, &[vec![new.id, whole.id], path(indices)].concat())
            }
            (Opcode::Unreachable, _) => w.zero(Type::VOID),
            (opcode, operands) => w.atomic_instruction(opcode, operands)?,
        })
    }

    fn lane(&self, index: Translated) -> Translated {
        if index.ty.is_wide() { self.w.resize(index, Type::LONG, false) } else { index }
    }

    fn shuffle(
        &mut self,
        first: &'m LlvmOperand<'m>,
        second: &'m LlvmOperand<'m>,
        mask: &LlvmOperand<'_>,
    ) -> Result<Translated> {
        let count = mask.ty.lanes.ok_or_else(ill_formed)?;
        let lane = |index: &LlvmOperand<'_>| index.number().map_or(u32::MAX, |lane| lane as u32);
        let lanes = match &mask.term {
            LlvmTerm::Elements(indices) => indices.iter().map(lane).collect(),
            LlvmTerm::Splat(index) => vec![lane(index); count as usize],
            _ => vec![lane(mask); count as usize],
        };
        let sources = vec![self.operand(first)?.id, self.operand(second)?.id];
        Ok(self.w.emit(Op::VectorShuffle, first.ty.times(count), &[sources, lanes].concat()))
    }

    fn terminator(&mut self, block: &BasicBlock<'m>, operation: &'m LlvmOperation<'m>) -> Result<()> {
        for (place, value) in self.moves.remove(block.label).unwrap_or_default() {
            self.w.store(place, self.operand(value)?, false);
        }
        let w = self.w;
        match (operation.opcode, &operation.operands[..]) {
            (Opcode::Return, []) => w.perform(Op::Return, &[]),
            (Opcode::Return, [value]) => w.perform(Op::ReturnValue, &[self.operand(value)?.id]),
            (Opcode::Branch, [target]) => w.perform(Op::Branch, &[self.label(target)?]),
            (Opcode::Branch, [condition, taken, other]) => w.perform(
                Op::BranchConditional,
                &[self.operand(condition)?.id, self.label(taken)?, self.label(other)?],
            ),
            (Opcode::Switch, [selector, default, cases @ ..]) => {
                return self.switch(selector, default, cases.as_chunks().0);
            }
            _ => return Err(ill_formed()),
        };
        Ok(())
    }

    fn switch(
        &mut self,
        selector: &'m LlvmOperand<'m>,
        default: &LlvmOperand<'m>,
        cases: &'m [[LlvmOperand<'m>; 2]],
    ) -> Result<()> {
        let (w, selector, default) = (self.w, self.operand(selector)?, self.label(default)?);
        let is_regular = !selector.ty.is_wide() && selector.ty != Type::BOOL;
        for group in cases.chunks(if is_regular { CASES_PER_SWITCH } else { 1 }) {
            let next = w.new_id();
            if is_regular {
                let mut words = vec![selector.id, next];
                for [value, target] in group {
                    let bits = value.number().ok_or_else(ill_formed)?
                        & u64::MAX >> (64 - selector.ty.bits().clamp(1, 64));
                    words.extend(
                        &[bits as u32, (bits >> 32) as u32][..if selector.ty.bits() > 32 { 2 } else { 1 }],
                    );
                    words.push(self.label(target)?);
                }
                w.perform(Op::Switch, &words);
            } else {
                let is_chosen = w.compare(Op::IEqual, selector, self.operand(&group[0][0])?);
                w.perform(Op::BranchConditional, &[is_chosen.id, self.label(&group[0][1])?, next]);
            }
            w.perform(Op::Label, &[next]);
            w.check_limits()?;
        }
        w.perform(Op::Branch, &[default]);
        Ok(())
    }

    fn label(&mut self, operand: &LlvmOperand<'m>) -> Result<Id> {
        let (id, block) =
            operand.local().and_then(|name| self.blocks.get_mut(name)).ok_or_else(ill_formed)?;
        if id.is_none() {
            self.waiting.push((*id.insert(self.w.new_id()), block));
        }
        id.ok_or_else(ill_formed)
    }

    /// The value of type `ty` that an operand points to.
    fn place(&mut self, pointer: &'m LlvmOperand<'m>, ty: Type) -> Result<TypedPointer> {
        self.w.check_value_type(ty)?;
        if ty.kind == LlvmKind::Int(1) && ty.lanes.is_some() {
            return Err(Error::unsupported("a vector of bools in memory"));
        }
        match pointer.local().and_then(|name| self.locals.get(name)) {
            Some(&Local::Variable(place)) if place.stored == self.w.ty(ty) => {
                Ok(TypedPointer { ty, ..place })
            }
            _ => Ok(self.w.place_at(self.operand(pointer)?, ty)),
        }
    }

    pub fn operands(&mut self, operands: &'m [LlvmOperand<'m>]) -> Result<Vec<Translated>> {
        operands.iter().map(|operand| self.w.check_limits().and_then(|()| self.operand(operand))).collect()
    }

    fn operand(&mut self, &LlvmOperand { ty, ref term }: &'m LlvmOperand<'m>) -> Result<Translated> {
        let w = self.w;
        w.check_value_type(ty)?;
        let gather = |parts: &[Translated]| match parts.iter().all(|part| part.known.is_some()) {
            true => w.composite_constant(ty, parts),
            false => w.construct(ty, parts),
        };
        Ok(match term {
            LlvmTerm::Local(name) => match *self.locals.get(name).ok_or_else(ill_formed)? {
                Local::Value(value) => value,
                Local::Variable(place) => w.pointer_to(place),
            },
            // Only a block holds a function's address, and clang calls it by name.
            LlvmTerm::Global(name) => {
                self.symbols.variables.get(name).map_or_else(|| w.zero(ty), |&it| w.pointer_to(it))
            }
            LlvmTerm::Zero | LlvmTerm::Undefined => w.zero(ty),
            &LlvmTerm::Bits(words) if ty.bits() > 64 && !ty.is_float() => w.wide_constant(ty, words),
            &LlvmTerm::Bits([bits, ..]) => w.constant(ty, bits),
            LlvmTerm::Elements(parts) => gather(&self.operands(parts)?),
            LlvmTerm::Splat(part) => gather(&vec![self.operand(part)?; ty.lanes.unwrap_or(1) as usize]),
            LlvmTerm::Expression(operation) => self.operation(operation)?,
            LlvmTerm::Text(_) => return Err(Error::unsupported("a string as a value")),
        })
    }
}
