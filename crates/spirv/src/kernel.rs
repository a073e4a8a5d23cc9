//! What the host learns of a kernel: its parameters and attributes.

use cranelift_entity::packed_option::ReservedValue;
use rustc_hash::FxHashMap;
use spirv::{ExecutionMode, Op, StorageClass};
use weftcl_ir as ir;
use weftcl_ir::{
    AddressSpace, FunctionId, HandleKind, KernelInfo, KernelRole, Parameter, ParameterKind, Qualifiers,
};

use super::DeviceTraits;
use super::binary::{Id, Words};
use super::decode::FunctionOutline;
use super::error::{Result, refuse};
use super::scope::Scope;
use super::types::TypeKind;

pub struct KernelReader<'a, 'm> {
    device: DeviceTraits,
    scope: &'a Scope<'m>,
    /// The lists that compilers keep in strings of the form `topic.kernel.first,second,`.
    lists: FxHashMap<(&'m str, &'m str), &'m str>,
}

impl<'a, 'm> KernelReader<'a, 'm> {
    pub fn new(scope: &'a Scope<'m>, device: DeviceTraits) -> Self {
        let lists = scope.module.strings.values().filter_map(|text| {
            let (topic, rest) = text.split_once('.')?;
            let (kernel, list) = rest.split_once('.')?;
            Some(((topic, kernel), list))
        });
        KernelReader { device, scope, lists: lists.collect() }
    }

    /// The function is left for the linker to fill in.
    pub fn read(&self, name: &str, outline: &FunctionOutline) -> Result<KernelInfo> {
        let module = self.scope.module;
        if self.scope.ty(outline.return_type)?.scalars != 0 {
            refuse!("a kernel cannot return a value");
        }
        let list = |topic| self.lists.get(&(topic, name)).into_iter().flat_map(|list| split_list(list));
        let (mut type_names, mut qualifiers) = (list("kernel_arg_type"), list("kernel_arg_type_qual"));
        let (inner, mut parameters) = (self.unwrapped(outline), Vec::new());
        for (index, (&(id, ty), &(named, _))) in outline.parameters.iter().zip(&inner.parameters).enumerate()
        {
            let kind = self.kind(id, ty).map_err(|error| error.within(format_args!("parameter {index}")))?;
            parameters.push(Parameter {
                qualifiers: self.qualifiers(id, &kind, qualifiers.next()),
                kind,
                handle: if let TypeKind::Handle(handle) = self.scope.ty(ty)?.kind {
                    Some(handle)
                } else {
                    None
                },
                name: module.debug_name(id).or_else(|| module.debug_name(named)).unwrap_or_default(),
                type_name: type_names.next().unwrap_or_default().to_owned(),
            });
        }
        let mut kernel =
            plain_kernel(name.to_owned(), KernelRole::Entry, parameters, self.device.sub_group_size);
        for &position in module.modes.get(&outline.id).into_iter().flatten() {
            let inst = module.instruction(position)?;
            self.apply_mode(inst.operands.skip(1), [outline.id, inner.id], &mut kernel)?;
        }
        // Code for Intel's GPUs, such as OpenCV's matrix product, counts on a row of eight being a sub-group.
        let has_rows_of_eight = matches!(kernel.required_group_size, Some([8, _, _]));
        if has_rows_of_eight && module.has_intel_sub_groups && !kernel.requires_sub_group_size {
            kernel.sub_group_size = 8;
        }
        Ok(kernel)
    }

    /// llvm-spirv also makes an entry point of each block that is enqueued.
    pub fn is_block(&self, outline: &FunctionOutline) -> bool {
        outline.parameters.first().is_some_and(|&(id, ty)| {
            !self.scope.module.decorations(id).is_by_value
                && self
                    .scope
                    .ty(ty)
                    .is_ok_and(|ty| matches!(ty.kind, TypeKind::Pointer(StorageClass::Generic, _)))
        })
    }

    /// llvm-spirv's entry points only call the real kernel, which has the parameters' names.
    fn unwrapped(&self, outline: &'a FunctionOutline) -> &'a FunctionOutline {
        let module = self.scope.module;
        let call = module.instructions(outline.body.clone()).take(4).find(|inst| inst.op == Op::FunctionCall);
        let forwards =
            |words: &Words<'_>| words.skip(3).0.iter().eq(outline.parameters.iter().map(|it| &it.0));
        let callee = call.map(|inst| inst.operands).filter(forwards).and_then(|words| words.get(2).ok());
        let callee = callee.and_then(|id| module.functions.get(&id));
        callee.filter(|callee| callee.parameters.len() == outline.parameters.len()).unwrap_or(outline)
    }

    fn kind(&self, id: Id, ty: Id) -> Result<ParameterKind> {
        let ty = self.scope.ty(ty)?;
        Ok(match ty.kind {
            TypeKind::Pointer(StorageClass::CrossWorkgroup, _) => {
                ParameterKind::Pointer(AddressSpace::Global)
            }
            TypeKind::Pointer(StorageClass::UniformConstant, _) => {
                ParameterKind::Pointer(AddressSpace::Constant)
            }
            TypeKind::Pointer(StorageClass::Workgroup, _) => ParameterKind::Pointer(AddressSpace::Local),
            TypeKind::Pointer(..) if self.scope.module.decorations(id).is_by_value => {
                ParameterKind::Struct { size: self.scope.pointee(&ty)?.1.size as usize }
            }
            TypeKind::Struct(_) => ParameterKind::Struct { size: ty.size as usize },
            TypeKind::Image(shape, access, is_depth) => ParameterKind::Image { shape, access, is_depth },
            TypeKind::Sampler => ParameterKind::Sampler,
            TypeKind::Handle(HandleKind::Pipe { .. }) => ParameterKind::Pointer(AddressSpace::Global),
            TypeKind::Handle(HandleKind::Queue) => {
                ParameterKind::Value { size: 8, element: ir::Type::I64, count: 1 }
            }
            TypeKind::Scalar | TypeKind::Vector(_) if ty.element()? != ir::Type::Bool => {
                let (size, count) = (ty.size as usize, ty.scalars as usize);
                ParameterKind::Value { size, element: ty.element()?, count }
            }
            _ => refuse!("a kernel cannot take a value of this type"),
        })
    }

    fn qualifiers(&self, id: Id, kind: &ParameterKind, spelled: Option<&str>) -> Qualifiers {
        let ParameterKind::Pointer(space) = kind else { return Qualifiers::default() };
        let decorations = self.scope.module.decorations(id);
        let has = |word, decorated| spelled.map_or(decorated, |text| text.contains(word));
        Qualifiers {
            is_const: has("const", decorations.is_read_only) || *space == AddressSpace::Constant,
            is_restrict: has("restrict", decorations.is_restrict),
            is_volatile: has("volatile", decorations.is_volatile),
        }
    }

    fn apply_mode(&self, words: Words<'_>, ids: [Id; 2], kernel: &mut KernelInfo) -> Result<()> {
        use ExecutionMode::*;
        let attribute = match ExecutionMode::from_u32(words.get(0)?) {
            Some(mode @ (LocalSize | LocalSizeId | LocalSizeHint | LocalSizeHintId)) => {
                let are_ids = matches!(mode, LocalSizeId | LocalSizeHintId);
                let size = |word| if are_ids { self.scope.integer(word) } else { Ok(word.into()) };
                let [x, y, z] = words.skip(1).first()?.map(size);
                let [x, y, z] = [x?, y?, z?].map(|size| size as usize);
                if matches!(mode, LocalSizeHint | LocalSizeHintId) {
                    format!("work_group_size_hint({x},{y},{z})")
                } else if x.checked_mul(y).and_then(|plane| plane.checked_mul(z)).unwrap_or(0) == 0 {
                    refuse!("no work-group can have the size {x} x {y} x {z}");
                } else {
                    kernel.required_group_size = Some([x, y, z]);
                    format!("reqd_work_group_size({x},{y},{z})")
                }
            }
            Some(VecTypeHint) => {
                match ids.iter().find_map(|&id| self.scope.module.decorations(id).vector_hint.as_ref()) {
                    Some(spelled) => spelled.to_string(),
                    None => vector_hint(words.get(1)?),
                }
            }
            Some(SubgroupSize) => {
                let size = words.get(1)? as usize;
                let is_offered = |&size: &usize| self.device.sub_group_sizes & size as u64 != 0;
                let sizes = Vec::from_iter(ir::SUB_GROUP_SIZES.into_iter().filter(is_offered));
                if !sizes.contains(&size) {
                    refuse!("the sub-group size {size} is none of the device's: {sizes:?}");
                }
                (kernel.sub_group_size, kernel.requires_sub_group_size) = (size, true);
                format!("intel_reqd_sub_group_size({size})")
            }
            Some(mode @ (SubgroupsPerWorkgroup | SubgroupsPerWorkgroupId)) => {
                let word = words.get(1)?;
                let count =
                    if mode == SubgroupsPerWorkgroupId { self.scope.integer(word)? } else { word.into() };
                if count == 0 {
                    refuse!("a work-group cannot have no sub-groups");
                }
                kernel.required_sub_groups = Some(count as usize);
                return Ok(());
            }
            Some(mode @ (Initializer | Finalizer)) => {
                if !kernel.parameters.is_empty() {
                    refuse!("a kernel with the mode {mode:?} cannot have parameters");
                }
                kernel.role =
                    if mode == Initializer { KernelRole::Initializer } else { KernelRole::Finalizer };
                return Ok(());
            }
            _ => return Ok(()),
        };
        kernel.attributes += if kernel.attributes.is_empty() { "" } else { " " };
        kernel.attributes += &attribute;
        Ok(())
    }
}

/// A kernel without attributes, whose function is left for the linker to fill in.
pub fn plain_kernel(
    name: String,
    role: KernelRole,
    parameters: Vec<Parameter>,
    sub_group_size: usize,
) -> KernelInfo {
    KernelInfo {
        name,
        role,
        function: FunctionId::reserved_value(),
        parameters,
        required_group_size: None,
        required_sub_groups: None,
        sub_group_size,
        requires_sub_group_size: false,
        flushes_denormals: false,
        attributes: String::new(),
    }
}

fn vector_hint(hint: u32) -> String {
    let names = ["char", "short", "int", "long", "half", "float", "double"];
    let name = names.get(hint as usize & 0xffff).unwrap_or(&"int");
    match hint >> 16 {
        0 | 1 => format!("vec_type_hint({name})"),
        count => format!("vec_type_hint({name}{count})"),
    }
}

/// Splits at the commas outside brackets.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i64;
    list.split(move |c| {
        depth += i64::from(matches!(c, '<' | '(')) - i64::from(matches!(c, '>' | ')'));
        c == ',' && depth == 0
    })
}
