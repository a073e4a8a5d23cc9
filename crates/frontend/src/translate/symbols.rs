//! What the names outside functions stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{Decoration, FunctionParameterAttribute, LinkageType, Op};
use weftcl_spirv::{MAX_INITIALIZED_BYTES, UNSUPPORTED};

use super::debug_info::DebugWriter;
use super::initial::Initializer;
use super::memory::TypedPointer;
use super::writer::{storage_class, with_text};
use super::{Id, Section, Writer, text_of};
use crate::excerpt::Excerpts;
use crate::library::BuiltIn;
use crate::llvm::{LlvmFunction, LlvmKind, LlvmLinkage, LlvmModule, Result, Space, Type, Variable};

pub struct Symbols<'m> {
    pub module: &'m LlvmModule<'m>,
    pub writer: &'m Writer<'m>,
    pub variables: FxHashMap<&'m str, TypedPointer>,
    pub functions: FxHashMap<&'m str, (Id, &'m LlvmFunction<'m>)>,
    /// For each function without a body that has been called, the built-in that it is, if any.
    pub built_ins: FxHashMap<&'m str, Option<Rc<BuiltIn>>>,
    /// Each with the lines that a module for the checks has code for.
    files: BTreeMap<&'m str, (Id, BTreeSet<u32>)>,
    gaps: FxHashMap<String, Id>,
    pub debug: Option<DebugWriter<'m>>,
    pub destructor_stack: Option<TypedPointer>,
}

impl<'m> Symbols<'m> {
    pub fn new(module: &'m LlvmModule<'m>, writer: &'m Writer<'m>) -> Result<Symbols<'m>> {
        let functions = module.functions.iter().map(|it| (it.name, (writer.new_id(), it))).collect();
        let (variables, built_ins, files, gaps) = Default::default();
        let debug = module.metadata.is_full().then(|| DebugWriter::new(writer, &module.metadata));
        let destructor_stack = super::lifetime::declare_stack(module, writer);
        let mut symbols =
            Symbols { module, writer, variables, functions, built_ins, files, gaps, debug, destructor_stack };
        let (mut room, mut waiting) = (MAX_INITIALIZED_BYTES, Vec::new());
        let name = |variable: &Variable<'_>| format!("variable {}", text_of(variable.name));
        for variable in &module.variables {
            let image = symbols.declare(variable, &mut room).map_err(|error| error.within(name(variable)))?;
            waiting.extend(image.map(|(id, image)| (id, image, variable)));
        }
        for &(alias, target) in &module.aliases {
            symbols.variables.extend(symbols.variables.get(target).map(|&place| (alias, place)));
            symbols.functions.extend(symbols.functions.get(target).map(|&function| (alias, function)));
        }
        for (id, image, variable) in waiting {
            let find = |name: &str| symbols.variables.get(name).copied();
            let (ty, value) = image.declare(module.layouts.size(variable.ty), writer, find)?;
            writer.put(
                Section::Declarations,
                Op::SpecConstantComposite,
                &[writer.record_type(&[ty], true), id, value],
            );
        }
        Ok(symbols)
    }

    /// An initial value with addresses in it must wait for all variables. It comes back with the id that it is to have.
    fn declare(&mut self, variable: &Variable<'m>, room: &mut u64) -> Result<Option<(Id, Initializer<'m>)>> {
        let (w, ty) = (self.writer, variable.ty);
        let space = if matches!(variable.space, Space::Global | Space::Local) {
            variable.space
        } else {
            Space::Constant
        };
        let (mut stored, mut operands, mut waiting) = (None, vec![storage_class(space)], None);
        if let Some(initial) = variable.initial.as_ref().filter(|_| space != Space::Local) {
            let image = Initializer::new(initial, w.layouts, room)?;
            let (image_type, value) = image.declare(w.layouts.size(ty), w, |_| None)?;
            waiting = image.has_addresses().then(|| (w.new_id(), image));
            operands.push(waiting.as_ref().map_or(value, |it| it.0));
            stored = Some(if waiting.is_some() { w.record_type(&[image_type], true) } else { image_type });
        }
        let stored = stored.unwrap_or_else(|| w.storage_type(ty));
        let id = w.put_result(Section::Declarations, Op::Variable, w.pointer_type(space, stored), &operands);
        let place = TypedPointer { id, space, stored, ty };
        w.align(place, variable.alignment)?;
        self.link(id, variable.name, variable.initial.as_ref().map(|_| variable.linkage));
        self.debug.iter_mut().for_each(|debug| debug.global(variable.description, id));
        self.variables.insert(variable.name, place);
        Ok(waiting)
    }

    /// Names a definition, or without a linkage what another unit defines.
    pub fn link(&self, id: Id, name: &str, linkage: Option<LlvmLinkage>) {
        let kind = match linkage {
            None => LinkageType::Import,
            Some(LlvmLinkage::Exported) => LinkageType::Export,
            Some(LlvmLinkage::Weak) => LinkageType::LinkOnceODR,
            Some(LlvmLinkage::Hidden) => return self.writer.name(id, &text_of(name)),
        };
        self.writer.decorate(
            id,
            Decoration::LinkageAttributes,
            &with_text(&[], &text_of(name), &[kind as u32]),
        );
    }

    /// Writes a function's head, and gives the ids of its parameters.
    pub fn start_function(&self, section: Section, id: Id, function: &LlvmFunction<'_>) -> Result<Vec<Id>> {
        let w = self.writer;
        function
            .parameters
            .iter()
            .map(|it| it.ty)
            .chain([function.result])
            .try_for_each(|ty| w.check_value_type(ty))?;
        let types: Vec<Id> =
            (0..function.parameters.len()).map(|index| self.parameter_type(function, index)).collect();
        let ids = w.start_function(section, id, function.result, &types);
        ids.iter().enumerate().try_for_each(|(index, &id)| self.decorate_parameter(function, index, id))?;
        Ok(ids)
    }

    pub fn parameter_type(&self, function: &LlvmFunction<'_>, index: usize) -> Id {
        match self.copied(function, index, 0) {
            Some(place) => self.writer.pointer_type(place.space, place.stored),
            None => self.writer.ty(function.parameters[index].ty),
        }
    }

    pub fn decorate_parameter(&self, function: &LlvmFunction<'_>, index: usize, id: Id) -> Result<()> {
        let Some(place) = self.copied(function, index, id) else { return Ok(()) };
        self.writer.decorate(id, Decoration::FuncParamAttr, &[FunctionParameterAttribute::ByVal as u32]);
        self.writer.align(place, function.parameters[index].attributes.alignment.unwrap_or(1))
    }

    /// The struct that a parameter stands for, if one is passed by value.
    pub fn copied(&self, function: &LlvmFunction<'_>, index: usize, id: Id) -> Option<TypedPointer> {
        let parameter = function.parameters.get(index).filter(|it| it.attributes.is_by_value)?;
        let ty = parameter
            .attributes
            .pointee
            .filter(|_| parameter.ty.kind == LlvmKind::Pointer(Space::Private))?;
        Some(TypedPointer { id, space: Space::Private, stored: self.writer.storage_type(ty), ty })
    }

    pub fn file(&mut self, name: &'m str, line: u32) -> Id {
        let new = || (self.writer.string(&text_of(name)), BTreeSet::new());
        let (id, lines) = self.files.entry(name).or_insert_with(new);
        lines.extend(self.writer.is_for_checks.then_some(line));
        *id
    }

    pub fn quote(&self, excerpts: &Excerpts) {
        let mut room: usize = 16 << 20;
        for (name, (id, lines)) in &self.files {
            let text = excerpts.text(&text_of(name), lines.iter().copied());
            let Some(left) = room.checked_sub(text.len()) else { return };
            self.writer.source(*id, &text);
            room = left;
        }
    }

    /// A function that no unit defines, and whose name says what is not supported.
    pub fn gap(&mut self, what: String) -> Id {
        let w = self.writer;
        *self.gaps.entry(what).or_insert_with_key(|what| {
            let (id, name) = (w.new_id(), format!("{UNSUPPORTED}{what}"));
            w.decorate(
                id,
                Decoration::LinkageAttributes,
                &with_text(&[], &name, &[LinkageType::Import as u32]),
            );
            w.start_function(Section::Imports, id, Type::VOID, &[]);
            w.put(Section::Imports, Op::FunctionEnd, &[]);
            id
        })
    }
}
