//! Device-side enqueue and events, which all become services.

use smallvec::smallvec;
use spirv::Op;
use weftcl_ir as ir;
use weftcl_ir::Type::{Bool, I32, I64};
use weftcl_ir::{Arith, Edge, QueueOp, Service, Value, Values};

use super::Lowerer;
use super::probes::Style;
use crate::binary::{Id, Words};
use crate::error::{Result, refuse};
use crate::types::{ScalarRun, Type, TypeKind};

const WORD: [ScalarRun; 1] = [ScalarRun { offset: 0, element: I64, count: 1 }];
/// The layout of clang's `ndrange_t`.
const RANGE: [ScalarRun; 2] = [
    ScalarRun { offset: 0, element: I32, count: 1 },
    ScalarRun { offset: 8, element: I64, count: QueueOp::RANGE - 1 },
];

pub fn is_queue_operation(op: Op) -> bool {
    (Op::EnqueueMarker..=Op::BuildNDRange).contains(&op)
        || matches!(op, Op::GetKernelLocalSizeForSubgroupCount | Op::GetKernelMaxNumSubgroups)
}

impl<'m> Lowerer<'_, 'm> {
    fn queue_service(&mut self, operation: QueueOp, args: &[Value], results: &[ir::Type]) -> Values {
        self.program.uses_device_queues = true;
        self.b.emit(ir::Op::Service(Service::Queue(operation)), args, results)
    }

    pub(super) fn event_instruction(&mut self, op: Op, words: Words<'m>) -> Result<()> {
        let (operation, args) = match op {
            Op::RetainEvent => (QueueOp::RetainEvent, self.parts(words.get(0)?)?),
            Op::ReleaseEvent => (QueueOp::ReleaseEvent, self.parts(words.get(0)?)?),
            Op::SetUserEventStatus => (QueueOp::SetUserEventStatus, self.concatenate(&words.first::<2>()?)?),
            // There is only one kind of information.
            _ => (QueueOp::CaptureProfiling, self.concatenate(&[words.get(0)?, words.get(2)?])?),
        };
        self.queue_service(operation, &args, &[]);
        Ok(())
    }

    pub(super) fn queue_operation(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        Ok(match op {
            Op::GetDefaultQueue => self.queue_service(QueueOp::DefaultQueue, &[], &[I64]),
            Op::CreateUserEvent => self.queue_service(QueueOp::CreateUserEvent, &[], &[I64]),
            Op::IsValidEvent => {
                let event = self.scalar(words.get(0)?)?;
                self.queue_service(QueueOp::IsValidEvent, &[event], &[Bool])
            }
            Op::BuildNDRange => self.build_range(ty, words)?,
            Op::EnqueueMarker => self.enqueue(QueueOp::EnqueueMarker, words.first()?, &[])?,
            // Every child waits for the end of its parent's own work, which all of the flags allow.
            Op::EnqueueKernel => {
                let [queue, _, range, count, list, event, invoke, block, size, _] = words.first()?;
                let mut launch: Values = smallvec![self.block_kernel(invoke)?];
                launch.extend(self.range(range)?);
                launch.extend([self.scalar(block)?, self.integer(size, I32, false)?]);
                for &size in words.skip(10).0 {
                    launch.push(self.local_size(size)?);
                }
                self.enqueue(QueueOp::EnqueueKernel, [queue, count, list, event], &launch)?
            }
            _ => self.kernel_query(op, ty, words)?,
        })
    }

    fn enqueue(
        &mut self,
        operation: QueueOp,
        [queue, count, list, event]: [Id; 4],
        launch: &[Value],
    ) -> Result<Values> {
        let mut args: Values =
            smallvec![self.scalar(queue)?, self.integer(count, I32, false)?, self.scalar(list)?];
        let target = self.scalar(event)?;
        args.push(self.b.with_constant(Arith::Ne, target, 0));
        args.extend(launch.iter().copied());
        let results = self.queue_service(operation, &args, &[I32, I64]);
        let has_event = self.b.with_constant(Arith::Ne, results[1], 0);
        let [store, join] = [(); 2].map(|()| self.b.function.add_block(&[]));
        self.b.branch(has_event, Edge::new(store, &[]), Edge::new(join, &[]));
        self.b.block = store;
        self.store_runs(target, &WORD, &results[1..], Style::PLAIN);
        self.b.jump(join, &[]);
        self.b.block = join;
        Ok(results[..1].into())
    }

    fn block_kernel(&mut self, function: Id) -> Result<Value> {
        let index = self.program.block_kernel((self.scope.index, function))?;
        Ok(self.b.constant(I32, index as u64))
    }

    fn is_pointer(&self, id: Id) -> bool {
        self.type_of(id).is_some_and(|ty| matches!(ty.kind, TypeKind::Pointer(..)))
    }

    /// llvm-spirv passes a range, and a size of local memory, by its address.
    fn range(&mut self, id: Id) -> Result<Values> {
        let parts = self.parts(id)?;
        Ok(if self.is_pointer(id) { self.load_runs(parts[0], &RANGE, Style::PLAIN) } else { parts })
    }

    fn local_size(&mut self, id: Id) -> Result<Value> {
        let value = self.integer(id, I64, false)?;
        Ok(if self.is_pointer(id) { self.load_runs(value, &WORD, Style::PLAIN)[0] } else { value })
    }

    fn build_range(&mut self, ty: &Type, words: Words<'m>) -> Result<Values> {
        let [global, local, offset] = words.first()?;
        let dimensions = self.parts(global)?.len();
        let mut parts: Values = smallvec![self.b.constant(I32, dimensions as u64)];
        for sizes in [offset, global, local] {
            let (given, zero) = (self.parts(sizes)?, self.b.constant(I64, 0));
            parts.extend((0..3).map(|d| given.get(d).map_or(zero, |&size| self.b.resize(size, I64, false))));
        }
        if ty.flatten()?[..] != self.b.function.types_of(&parts)[..] {
            refuse!("a range is a struct of a 32-bit integer and three arrays of three sizes");
        }
        Ok(parts)
    }

    fn kernel_query(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        let (lanes, has_range) = (self.lanes(), op == Op::GetKernelNDrangeSubGroupCount);
        if matches!(op, Op::GetKernelPreferredWorkGroupSizeMultiple | Op::GetKernelNDrangeMaxSubGroupSize) {
            return Ok(smallvec![self.b.constant(ty.element()?, lanes)]);
        }
        let has_count = op == Op::GetKernelLocalSizeForSubgroupCount;
        let mut args: Values = smallvec![self.block_kernel(words.get((has_range || has_count).into())?)?];
        if has_range {
            args.extend(self.range(words.get(0)?)?);
        } else {
            args.push(self.b.constant(I32, 0));
            args.resize(1 + QueueOp::RANGE, self.b.constant(I64, 0));
        }
        let items = self.queue_service(QueueOp::GroupSize, &args, &[I32])[0];
        let padded = self.b.with_constant(Arith::Add, items, lanes - 1);
        let sub_groups = self.b.with_constant(Arith::UDiv, padded, lanes);
        let answer = match op {
            Op::GetKernelWorkGroupSize => items,
            _ if has_count => {
                let (count, none) = (self.integer(words.get(0)?, I32, false)?, self.b.constant(I32, 0));
                let (fits, size) = (
                    self.b.arith(Arith::ULe, &[count, sub_groups]),
                    self.b.with_constant(Arith::Mul, count, lanes),
                );
                self.b.select(fits, size, none)
            }
            _ => sub_groups,
        };
        Ok(smallvec![self.b.resize(answer, ty.element()?, false)])
    }
}
