//! Entry points, and what the host may ask about them.

use spirv::{Decoration, ExecutionMode, ExecutionModel, Op};

use super::writer::with_text;
use super::{Id, Section, Symbols, Translated, text_of};
use crate::llvm::{LlvmFunction, LlvmKind, MetadataItem, Result, Type};

/// `parameters` are those of the function `id`, which has been written.
pub fn add_entry_point(
    kernel: &LlvmFunction<'_>,
    id: Id,
    parameters: &[Id],
    symbols: &Symbols<'_>,
) -> Result<()> {
    let (w, name) = (symbols.writer, text_of(kernel.name));
    let texts = |topic| -> Vec<String> {
        let items = symbols.module.metadata.list(kernel.attachment(topic)).iter().take(parameters.len());
        items
            .map(|item| if let MetadataItem::Text(text) = item { text_of(text) } else { String::new() })
            .collect()
    };
    let (types, qualifiers) = (texts("kernel_arg_base_type"), texts("kernel_arg_type_qual"));
    let handle = |((ty, qualifier), access): ((&String, &String), String)| match ty.as_str() {
        _ if qualifier.contains("pipe") => Some(w.pipe_type(access == "write_only")),
        "sampler_t" => Some(w.declare(Op::TypeSampler, &[])),
        "queue_t" => Some(w.declare(Op::TypeQueue, &[])),
        _ => w.image_type(&format!("{access} {ty}")),
    };
    let handles =
        Vec::from_iter(types.iter().zip(&qualifiers).zip(texts("kernel_arg_access_qual")).map(handle));
    let (entry, parameters) = match handles.iter().any(Option::is_some) {
        true => wrap(kernel, id, &handles, symbols)?,
        false => (id, parameters.to_vec()),
    };
    w.put(
        Section::EntryPoints,
        Op::EntryPoint,
        &with_text(&[ExecutionModel::Kernel as u32, entry], &name, &[]),
    );
    parameters.iter().zip(texts("kernel_arg_name")).for_each(|(&id, name)| w.name(id, &name));
    for topic in ["kernel_arg_type", "kernel_arg_type_qual"] {
        w.string(&format!("{topic}.{name}.{},", texts(topic).join(",")));
    }
    add_modes(kernel, entry, symbols);
    Ok(())
}

/// Functions pass images, samplers, pipes and queues as pointers, but the host must see their own types.
fn wrap(
    kernel: &LlvmFunction<'_>,
    body: Id,
    handles: &[Option<Id>],
    symbols: &Symbols<'_>,
) -> Result<(Id, Vec<Id>)> {
    let (w, entry) = (symbols.writer, symbols.writer.new_id());
    let handle = |index: usize| handles.get(index).copied().flatten();
    let ty = |index| handle(index).unwrap_or_else(|| symbols.parameter_type(kernel, index));
    let types: Vec<Id> = (0..kernel.parameters.len()).map(ty).collect();
    let parameters = w.start_function(Section::Functions, entry, Type::VOID, &types);
    w.put(Section::Functions, Op::Label, &[w.new_id()]);
    let mut call = vec![body];
    for (index, (&id, parameter)) in parameters.iter().zip(&kernel.parameters).enumerate() {
        symbols.decorate_parameter(kernel, index, id)?;
        let cast = |ty| -> Translated { w.emit(Op::Bitcast, ty, &[id]) };
        call.push(match handle(index) {
            None => id,
            Some(ty) if ty == w.declare(Op::TypeSampler, &[]) => {
                w.cast(Op::ConvertUToPtr, cast(Type::INT), parameter.ty)?.id
            }
            Some(_) => cast(parameter.ty).id,
        });
    }
    w.emit(Op::FunctionCall, Type::VOID, &call);
    w.perform(Op::Return, &[]);
    w.end_function();
    Ok((entry, parameters))
}

fn add_modes(kernel: &LlvmFunction<'_>, entry: Id, symbols: &Symbols<'_>) {
    let w = symbols.writer;
    let put = |mode: ExecutionMode, numbers: &[u32]| {
        w.put(Section::Modes, Op::ExecutionMode, &[&[entry, mode as u32], numbers].concat());
    };
    let list = |topic| symbols.module.metadata.list(kernel.attachment(topic));
    let number = |item: &MetadataItem<'_>| {
        if let MetadataItem::Constant(it) = item { it.number().unwrap_or(0) as u32 } else { 0 }
    };
    for (topic, mode) in [
        ("reqd_work_group_size", ExecutionMode::LocalSize),
        ("work_group_size_hint", ExecutionMode::LocalSizeHint),
        ("intel_reqd_sub_group_size", ExecutionMode::SubgroupSize),
    ] {
        if !list(topic).is_empty() {
            put(mode, &Vec::from_iter(list(topic).iter().map(number)));
        }
    }
    let [MetadataItem::Constant(model), is_signed] = list("vec_type_hint") else { return };
    let (code, name) = match model.ty.kind {
        LlvmKind::Int(8) => (0, "char"),
        LlvmKind::Int(16) => (1, "short"),
        LlvmKind::Int(64) => (3, "long"),
        LlvmKind::Float(16) => (4, "half"),
        LlvmKind::Float(32) => (5, "float"),
        LlvmKind::Float(_) => (6, "double"),
        _ => (2, "int"),
    };
    put(ExecutionMode::VecTypeHint, &[model.ty.lanes.unwrap_or(1) << 16 | code]);
    // The mode has no room for the sign.
    let sign = if number(is_signed) == 0 && !model.ty.is_float() { "u" } else { "" };
    let lanes = model.ty.lanes.map_or(String::new(), |lanes| lanes.to_string());
    w.decorate(
        entry,
        Decoration::UserSemantic,
        &with_text(&[], &format!("vec_type_hint({sign}{name}{lanes})"), &[]),
    );
}
