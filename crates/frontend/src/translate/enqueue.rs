//! The functions of device-side enqueue: those that clang calls for its own built-ins, and those of the prelude.

use spirv::Op::*;
use weftcl_spirv::plain_name;

use super::function::FunctionTranslator;
use super::{Id, Section, Translated, Writer};
use crate::llvm::{LlvmOperand, Type};

impl<'m> FunctionTranslator<'_, 'm> {
    pub fn queue_call(
        &self,
        name: &str,
        ty: Type,
        operands: &[LlvmOperand<'m>],
        arguments: &[Translated],
    ) -> Option<Translated> {
        let w = self.w;
        // A block comes as its kernel and then its bytes, which start with their size and their alignment.
        let block = |at: usize| {
            let kernel = self.symbols.functions.get(operands.get(at)?.global()?)?.0;
            let bytes = *arguments.get(at + 1)?;
            Some([
                kernel,
                bytes.id,
                w.load_element(bytes, Type::INT, 0)?.id,
                w.load_element(bytes, Type::INT, 1)?.id,
            ])
        };
        if let Some(form) = name.strip_prefix("__enqueue_kernel_") {
            let &[queue, flags, range] = arguments.first_chunk()?;
            let mut words = vec![w.handle(w.declare(TypeQueue, &[]), queue), flags.id, w.load_range(range)];
            let at = if form.contains("events") { 6 } else { 3 };
            match arguments.get(3..at)? {
                [] => words.extend([w.int(0).id, w.zero(range.ty).id, w.zero(range.ty).id]),
                events => words.extend(events.iter().map(|it| it.id)),
            }
            words.extend(block(at)?);
            if let &[count, sizes] = &arguments[at + 2..] {
                for index in 0..count.known.filter(|&count| count <= u16::MAX.into())? {
                    words.push(w.load_element(sizes, Type::LONG, index)?.id);
                }
            }
            return Some(w.emit(EnqueueKernel, ty, &words));
        }
        let for_range =
            |op| Some(w.emit(op, ty, &[&[w.load_range(*arguments.first()?)][..], &block(1)?].concat()));
        match name {
            "__get_kernel_work_group_size_impl" => Some(w.emit(GetKernelWorkGroupSize, ty, &block(0)?)),
            "__get_kernel_preferred_work_group_size_multiple_impl" => {
                Some(w.emit(GetKernelPreferredWorkGroupSizeMultiple, ty, &block(0)?))
            }
            "__get_kernel_sub_group_count_for_ndrange_impl" => for_range(GetKernelNDrangeSubGroupCount),
            "__get_kernel_max_sub_group_size_for_ndrange_impl" => for_range(GetKernelNDrangeMaxSubGroupSize),
            _ if name.starts_with("_Z") => w.prelude_function(plain_name(name), ty, arguments),
            _ => None,
        }
    }
}

impl Writer<'_> {
    fn prelude_function(&self, name: &str, ty: Type, arguments: &[Translated]) -> Option<Translated> {
        let (event_type, queue_type) =
            (|| self.declare(TypeDeviceEvent, &[]), || self.declare(TypeQueue, &[]));
        let event = |value| self.handle(event_type(), value);
        Some(match (name, arguments) {
            ("__null_event" | "__null_reserve_id", []) => self.zero(ty),
            ("get_default_queue", []) => self.emit_handle(GetDefaultQueue, queue_type(), &[], ty),
            ("create_user_event", []) => self.emit_handle(CreateUserEvent, event_type(), &[], ty),
            ("is_valid_event", &[own]) => self.emit(IsValidEvent, ty, &[event(own)]),
            ("retain_event", &[own]) => self.perform(RetainEvent, &[event(own)]),
            ("release_event", &[own]) => self.perform(ReleaseEvent, &[event(own)]),
            ("set_user_event_status", &[own, status]) => {
                self.perform(SetUserEventStatus, &[event(own), status.id])
            }
            ("capture_event_profiling_info", &[own, kind, target]) => {
                self.perform(CaptureEventProfilingInfo, &[event(own), kind.id, target.id])
            }
            ("enqueue_marker", &[queue, count, list, target]) => self.emit(
                EnqueueMarker,
                ty,
                &[self.handle(queue_type(), queue), count.id, list.id, target.id],
            ),
            ("ndrange_1D", &[target, ref sizes @ ..]) => self.build_range(target, 1, sizes)?,
            ("ndrange_2D", &[target, ref sizes @ ..]) => self.build_range(target, 2, sizes)?,
            ("ndrange_3D", &[target, ref sizes @ ..]) => self.build_range(target, 3, sizes)?,
            _ => return None,
        })
    }

    pub fn load_element(&self, array: Translated, ty: Type, index: u64) -> Option<Translated> {
        Some(self.load(self.place_at(self.element_address(array, ty, &[self.long(index)]).ok()?, ty), false))
    }

    fn range_type(&self) -> Id {
        let sizes = self.array_type(self.ty(Type::LONG), 3);
        self.record_type(&[self.ty(Type::INT), sizes, sizes, sizes], false)
    }

    fn load_range(&self, pointer: Translated) -> Id {
        let place = self.place_of(pointer, Type::BYTE, self.range_type());
        self.put_result(Section::Body, Load, place.stored, &[place.id])
    }

    /// Several dimensions come as the addresses of arrays.
    fn build_range(&self, target: Translated, dimensions: u64, given: &[Translated]) -> Option<Translated> {
        let word = self.ty(Type::LONG);
        let ty = if dimensions == 1 { word } else { self.array_type(word, dimensions) };
        let sizes = |given: Translated| match dimensions {
            1 => given.id,
            _ => self.put_result(Section::Body, Load, ty, &[self.place_of(given, Type::BYTE, ty).id]),
        };
        let none = self.declare(ConstantNull, &[ty]);
        let operands = match *given {
            [global] => [sizes(global), none, none],
            [global, local] => [sizes(global), sizes(local), none],
            [offset, global, local] => [global, local, offset].map(sizes),
            _ => return None,
        };
        let place = self.place_of(target, Type::BYTE, self.range_type());
        Some(self.perform(
            Store,
            &[place.id, self.put_result(Section::Body, BuildNDRange, place.stored, &operands)],
        ))
    }
}
