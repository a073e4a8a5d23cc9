//! Lowers one function to naive IR. A SPIR-V value becomes a list of scalars, and a variable a slot.

mod atomics;
mod blocks;
mod calls;
mod composites;
mod control;
mod copies;
mod debugging;
mod enqueue;
mod extended;
mod groups;
mod images;
mod lines;
mod memory;
mod numbers;
mod pipes;
mod portability;
mod probes;
mod variable_arrays;
mod wide;
mod work_items;

use std::rc::Rc;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use spirv::Op;
use weftcl_ir as ir;
use weftcl_ir::{Builder, Function, Inst, Probe, Rounding, SourceLine, Value, Values};

pub use self::images::{FIRST_CHANNEL_ORDER, FIRST_CHANNEL_TYPE};
use super::binary::{Id, Instruction, Words};
use super::constants::InitialBytes;
use super::error::{Error, Result, refuse};
use super::expand::{self, Emit};
use super::linker::Linker;
use super::names::{UNSUPPORTED, plain_name};
use super::scope::Scope;
use super::support::is_hint;
use super::types::Type;

/// A SPIR-V value. It has as many parts as its type has scalars.
#[derive(Clone)]
struct LoweredValue {
    ty: Rc<Type>,
    parts: Values,
}

pub struct Lowerer<'a, 'm> {
    b: Builder<'a>,
    scope: &'a Scope<'m>,
    program: &'a mut Linker<'m>,
    values: FxHashMap<Id, LoweredValue>,
    graph: control::BlockGraph,
    /// What a pointer pointed to before it was cast, which tells how best to copy from or to it.
    uncast: FxHashMap<Id, Rc<Type>>,
    /// The storage class that a pointer had before it was cast to a generic one.
    named_classes: FxHashMap<Id, spirv::StorageClass>,
    /// By-value parameters that were not copied. Nothing changes them while the function runs.
    unchanging: FxHashSet<Value>,
    /// The operands with which probes declare variables.
    declared: FxHashMap<Id, [Value; 3]>,
    /// For addresses in private arrays. Only probes need them.
    subscripts: FxHashMap<Value, probes::Subscripts>,
    arena: Option<variable_arrays::Arena>,
    lines: lines::LineTracker,
    debug: debugging::DebugState,
}

/// Also gives the parameters that point to a struct which the function copies first.
pub fn lower_function<'m>(
    name: String,
    id: Id,
    scope: &Scope<'m>,
    program: &mut Linker<'m>,
) -> Result<(Function, Vec<usize>)> {
    let mut function = Function::new(name, &[], &[]);
    let lowered = scope.module.function(id).and_then(|outline| {
        function.returns = scope.ty(outline.return_type)?.flatten()?;
        let mut lowerer = Lowerer::new(&mut function, scope, program);
        lowerer.begin_debugging(outline);
        let copied = lowerer.receive_parameters(outline)?;
        lowerer.lower_body(outline)?;
        lowerer.drop_repeated_lines();
        lowerer.finish_debugging();
        Ok(copied)
    });
    let copied =
        lowered.map_err(|error| error.within(format_args!("in function {}", plain_name(&function.name))))?;
    Ok((function, copied))
}

impl<'a, 'm> Lowerer<'a, 'm> {
    pub fn new(function: &'a mut Function, scope: &'a Scope<'m>, program: &'a mut Linker<'m>) -> Self {
        let entry = function.entry();
        Lowerer {
            b: Builder::new(function, entry),
            scope,
            program,
            values: FxHashMap::default(),
            graph: control::BlockGraph::default(),
            uncast: FxHashMap::default(),
            named_classes: FxHashMap::default(),
            unchanging: FxHashSet::default(),
            declared: FxHashMap::default(),
            subscripts: FxHashMap::default(),
            arena: None,
            lines: lines::LineTracker::default(),
            debug: debugging::DebugState::default(),
        }
    }

    /// Puts the source line in front of an error, or without one the instruction.
    fn locate(&self, error: Error, inst: Instruction<'_>) -> Error {
        match self.b.line {
            SourceLine { line: 0, .. } => error.within(inst),
            SourceLine { file, line } => {
                error.within(format_args!("{}:{line}", self.program.file_name(file)))
            }
        }
    }

    /// Lowers an instruction that is inside a block.
    fn instruction(&mut self, inst: Instruction<'m>) -> Result<()> {
        let (words, made_before) = (inst.operands, self.b.function.insts.len());
        match inst.op {
            Op::Line => {
                let file = self.program.file_number((self.scope.index, words.get(0)?));
                self.b.line = SourceLine { file, line: words.get(1)? };
            }
            Op::NoLine => self.b.line = SourceLine::default(),
            Op::Nop | Op::Phi | Op::LoopMerge | Op::SelectionMerge | Op::AssumeTrueKHR => {}
            Op::LifetimeStart if self.has_probes() => self.probe_restart(words.get(0)?),
            Op::LifetimeStart | Op::LifetimeStop => {}
            op if is_hint(op) => {}
            Op::ExtInst if self.scope.module.is_debug_info(inst) => self.debug_instruction(inst)?,
            Op::Store => self.store_instruction(words)?,
            Op::CopyMemory | Op::CopyMemorySized => self.copy_instruction(inst.op, words)?,
            Op::AtomicStore | Op::AtomicFlagClear => self.atomic_store(inst.op, words)?,
            Op::ControlBarrier | Op::MemoryBarrier | Op::GroupWaitEvents => self.barrier(inst.op, words)?,
            Op::ImageWrite => self.write_image(words)?,
            Op::CommitReadPipe | Op::CommitWritePipe | Op::GroupCommitReadPipe | Op::GroupCommitWritePipe => {
                self.commit_packets(inst.op, words)?
            }
            Op::RetainEvent | Op::ReleaseEvent | Op::SetUserEventStatus | Op::CaptureEventProfilingInfo => {
                self.event_instruction(inst.op, words)?
            }
            Op::RestoreMemoryINTEL => self.restore_arena(words)?,
            Op::SubgroupBlockWriteINTEL => self.write_block(words)?,
            Op::SubgroupImageBlockWriteINTEL => self.write_image_block(words)?,
            op => {
                let Ok(ty) = words.get(0).and_then(|id| self.scope.ty(id)) else {
                    refuse!("the instruction is not supported, or its result has no type");
                };
                let id = words.get(1)?;
                let parts = self.evaluate(op, id, &ty, words.skip(2))?;
                return self.define(id, LoweredValue { ty, parts });
            }
        }
        self.check_since(made_before)
    }

    /// Lowers an instruction with a result. `words` are the operands that follow the result's id.
    pub fn evaluate(&mut self, op: Op, id: Id, ty: &Rc<Type>, words: Words<'m>) -> Result<Values> {
        let made_before = self.b.function.insts.len();
        let parts = self.expression(op, id, ty, words)?;
        let fits =
            |&part: &Value| ty.is_aggregate() || ty.element().is_ok_and(|it| it == self.b.type_of(part));
        if parts.len() as u64 != ty.scalars || !parts.iter().all(fits) {
            refuse!("the result does not have the type that the operands give it");
        }
        self.program.budget.spend(parts.len())?;
        self.check_since(made_before)?;
        self.probe_numbers(op, id, ty, words, &parts)?;
        Ok(parts)
    }

    fn expression(&mut self, op: Op, id: Id, ty: &Rc<Type>, words: Words<'m>) -> Result<Values> {
        use Op::*;
        match op {
            _ if self.scope.module.has_wide_integers && self.is_wide(op, ty, words) => {
                self.wide(op, ty, words)
            }
            Undef => self.zeros(ty),
            VariableLengthArrayINTEL => self.variable_array(id, ty, words),
            SaveMemoryINTEL => Ok(smallvec![self.arena_top()]),
            FunctionPointerCallINTEL => {
                self.call_undefined(&format!("{UNSUPPORTED}a call through a pointer is not supported"), ty)
            }
            _ if pipes::is_pipe_operation(op) => self.pipe_operation(op, ty, words),
            _ if enqueue::is_queue_operation(op) => self.queue_operation(op, ty, words),
            ConvertFToBF16INTEL | ConvertBF16ToFINTEL => {
                self.convert_bfloat(op == ConvertFToBF16INTEL, ty, words)
            }
            FConvert | ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF
                if ty.is_bfloat || self.type_of(words.get(0)?).is_some_and(|from| from.is_bfloat) =>
            {
                let is_nearest =
                    self.scope.module.decorations(id).rounding.is_none_or(|it| it == Rounding::NearestEven);
                if op != FConvert || !is_nearest {
                    refuse!("a bfloat16 is only converted to a float, or from one to the nearest");
                }
                self.convert_bfloat(ty.is_bfloat, ty, words)
            }
            Variable => self.variable(id, ty, words),
            Load => self.load_instruction(ty, words),
            AccessChain | InBoundsAccessChain => self.access_chain(false, ty, words),
            PtrAccessChain | InBoundsPtrAccessChain => self.access_chain(true, ty, words),
            PtrDiff | SizeOf | GenericCastToPtrExplicit | GenericPtrMemSemantics => {
                self.pointer_query(op, ty, words)
            }
            Bitcast | PtrCastToGeneric | GenericCastToPtr => self.bitcast(id, ty, words.get(0)?),
            CopyObject | CopyLogical | ExpectKHR | ArithmeticFenceEXT => self.parts(words.get(0)?),
            CompositeConstruct | SampledImage => self.concatenate(words.0),
            CompositeExtract | CompositeInsert | VectorExtractDynamic | VectorInsertDynamic
            | VectorShuffle | Select | Any | All | Dot => self.composite(op, ty, words),
            IAddCarry | ISubBorrow | UMulExtended | SMulExtended => self.two_results(op, words),
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => self.integer_dot(op, ty, words),
            FunctionCall => self.call(ty, words),
            ExtInst => self.extended(ty, words),
            GroupAsyncCopy => self.async_copy(words),
            SubgroupShuffleINTEL
            | SubgroupShuffleXorINTEL
            | SubgroupShuffleUpINTEL
            | SubgroupShuffleDownINTEL => self.intel_shuffle(op, words),
            SubgroupBlockReadINTEL => self.read_block(ty, words),
            SubgroupImageBlockReadINTEL => self.read_image_block(ty, words),
            ReadClockKHR => Ok(self.clock(ty)),
            Image
            | ImageRead
            | ImageSampleExplicitLod
            | ImageQuerySize
            | ImageQuerySizeLod
            | ImageQueryFormat
            | ImageQueryOrder => self.image(op, ty, words),
            ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert | SConvert | FConvert
            | SatConvertSToU | SatConvertUToS | ConvertPtrToU | ConvertUToPtr => {
                let decorations = self.scope.module.decorations(id);
                let (rounding, saturates) = (decorations.rounding, decorations.is_saturated);
                let to = ty.element()?;
                if matches!(op, ConvertFToU | ConvertFToS) && !saturates {
                    self.probe_conversion(words.get(0)?, to, op == ConvertFToS)?;
                }
                self.lanewise(ty, &words.first::<1>()?, false, &|b, args| {
                    Some(expand::convert(b, op, args[0], to, rounding, saturates))
                })
            }
            _ if atomics::is_atomic(op) => self.atomic(op, ty, words),
            _ if groups::is_collective(op) => self.collective(op, ty, words),
            _ => {
                let widens = !matches!(op, FNegate | SignBitSet | IsNormal);
                let to = ty.element()?;
                if matches!(op, UDiv | SDiv | UMod | SRem | SMod) && self.has_probes() {
                    self.parts(words.get(1)?)?.iter().for_each(|&part| self.probe(Probe::Divisor, &[part]));
                }
                let options = self.program.options;
                self.arithmetic(ty, words.0, widens, &|b, args| {
                    let inexact =
                        if options.device.is_loose { expand::loose::core } else { expand::relaxed::core };
                    let loose = (!ty.is_half).then(|| inexact(b, op, args, &options)).flatten();
                    loose.or_else(|| expand::core(b, op, args, to))
                })
            }
        }
    }

    fn convert_bfloat(&mut self, narrows: bool, ty: &Type, words: Words<'m>) -> Result<Values> {
        self.lanewise(ty, &words.first::<1>()?, false, &|b, args| expand::convert_bfloat(b, args[0], narrows))
    }

    /// Like [`Self::lanewise`], and flushes denormals where the device does. Without `widens`, only bits are moved.
    fn arithmetic(
        &mut self,
        ty: &Type,
        ids: &[Id],
        widens: bool,
        rule: &dyn Fn(&mut Builder<'_>, &[Value]) -> Option<Value>,
    ) -> Result<Values> {
        match widens && self.program.options.flushes_denormals() {
            true => self.lanewise(ty, ids, widens, &|b, args| expand::loose::flushed(b, args, rule)),
            false => self.lanewise(ty, ids, widens, rule),
        }
    }

    /// Applies `rule` to each lane of the operands; a scalar operand serves all lanes. With `widens`,
    /// the rule sees halves as floats, and a result that should be a half is rounded to one.
    fn lanewise(
        &mut self,
        ty: &Type,
        ids: &[Id],
        widens: bool,
        rule: &dyn Fn(&mut Builder<'_>, &[Value]) -> Option<Value>,
    ) -> Result<Values> {
        ty.element()?;
        let fetch = |&id: &Id| if widens { self.widened(id) } else { self.parts(id) };
        let operands = ids.iter().map(fetch).collect::<Result<SmallVec<[Values; 3]>>>()?;
        let lanes = ty.scalars as usize;
        if operands.iter().any(|parts| parts.len() != lanes && parts.len() != 1) {
            refuse!("an operand does not have the result's {lanes} components");
        }
        let mut results = Values::new();
        for lane in 0..lanes {
            let args: Values = operands.iter().map(|parts| parts[lane % parts.len()]).collect();
            let Some(result) = rule(&mut self.b, &args) else {
                refuse!("the instruction is not supported with these {} operands", args.len());
            };
            results.push(result);
        }
        Ok(if widens { self.narrowed(ty, results) } else { results })
    }

    /// Refuses operands of the wrong types here, where the error can still name the instruction.
    fn check_since(&mut self, made_before: usize) -> Result<()> {
        let function = &*self.b.function;
        for inst in (made_before..function.insts.len()).map(|index| &function.insts[Inst::new(index)]) {
            let (args, results) = (function.types_of(&inst.args), function.types_of(&inst.results));
            let fits = match inst.op {
                ir::Op::Arith(op) => op.accepts(&args, results[0]),
                ir::Op::Math(math) => math.accepts(&args, results[0]),
                ir::Op::Service(service) => service.accepts(&args, &results),
                op => !op.accesses_memory() || args[0] == ir::Type::I64,
            };
            if !fits {
                refuse!("the operands have types that do not fit: {args:?}");
            }
        }
        self.program.budget.spend(function.insts.len() - made_before)
    }

    fn define(&mut self, id: Id, operand: LoweredValue) -> Result<()> {
        if self.values.insert(id, operand).is_some() {
            refuse!("%{id} is defined twice");
        }
        Ok(())
    }

    fn operand(&mut self, id: Id) -> Result<LoweredValue> {
        let operand = match self.values.get(&id) {
            Some(operand) => operand.clone(),
            None => self.constant(id)?,
        };
        self.program.budget.spend(operand.parts.len())?;
        Ok(operand)
    }

    fn type_of(&self, id: Id) -> Option<&Rc<Type>> {
        self.values.get(&id).map(|value| &value.ty).or_else(|| Some(&self.scope.constants.get(&id)?.ty))
    }

    fn constant(&mut self, id: Id) -> Result<LoweredValue> {
        let constant = self.scope.constant(id)?;
        let ty = constant.ty.clone();
        if let InitialBytes::BuiltIn(name) = constant.contents {
            return Ok(LoweredValue { parts: smallvec![self.built_in_address(name, &ty)?], ty });
        }
        let mut parts = self.zeros(&ty)?;
        constant.visit((0, 0), self.scope, &mut self.program.budget, &mut |_, index, element, scalar| {
            parts[index as usize] = match scalar.base {
                None => self.b.constant(element, scalar.bits),
                Some(global) => {
                    let start = self.b.emit_one(ir::Op::GlobalAddress(global), &[], ir::Type::I64);
                    self.b.offset_by(start, scalar.bits)
                }
            };
            Ok(())
        })?;
        Ok(LoweredValue { ty, parts })
    }

    fn zeros(&mut self, ty: &Type) -> Result<Values> {
        if ty.is_aggregate() || ty.scalars == 0 {
            return Ok(ty.flatten()?.into_iter().map(|element| self.b.constant(element, 0)).collect());
        }
        Ok(smallvec![self.b.constant(ty.element()?, 0); ty.scalars as usize])
    }

    fn parts(&mut self, id: Id) -> Result<Values> {
        Ok(self.operand(id)?.parts)
    }

    /// A wide integer serves as an index or a count here, so it is cut or extended to a signed word.
    fn scalar(&mut self, id: Id) -> Result<Value> {
        if self.scope.module.has_wide_integers && self.is_wide_integer(id) {
            return Ok(self.limbs(id, true)?[0]);
        }
        let [value] = self.parts(id)?[..] else { refuse!("%{id} is not a scalar") };
        Ok(value)
    }

    /// A scalar integer, extended or cut to a type.
    fn integer(&mut self, id: Id, ty: ir::Type, signed: bool) -> Result<Value> {
        let value = self.scalar(id)?;
        Ok(self.b.resize(value, ty, signed))
    }

    /// The parts of all the operands, one after another.
    fn concatenate(&mut self, ids: &[Id]) -> Result<Values> {
        let mut parts = Values::new();
        for &id in ids {
            parts.extend(self.parts(id)?);
        }
        Ok(parts)
    }

    /// An operand's parts, with halves turned into floats.
    fn widened(&mut self, id: Id) -> Result<Values> {
        let LoweredValue { ty, parts } = self.operand(id)?;
        Ok(if ty.is_half { parts.iter().map(|&part| self.b.widen_half(part)).collect() } else { parts })
    }

    /// Rounds floats to halves, if that is what the type holds.
    fn narrowed(&mut self, ty: &Type, parts: Values) -> Values {
        let narrow = |&part: &Value| self.b.round_to_half(part, Rounding::NearestEven);
        if ty.is_half { parts.iter().map(narrow).collect() } else { parts }
    }
}
