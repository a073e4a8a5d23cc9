//! One pass over a module that notes where everything is. Function bodies are only skimmed.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{AddressingModel, Capability, ExecutionModel, MemoryModel, Op};

use super::binary::{HEADER_WORDS, Id, Instruction, Words, read_words};
use super::debug_info::{DEBUG_INFO_SET, DebugFormat};
use super::decorations::Decorations;
use super::error::{Error, Result, refuse};
use super::support::{
    CAPABILITIES, DRAFT_CAPABILITIES, EXTENSIONS, HINT_EXTENSIONS, TOLERATED_CAPABILITIES,
    UNREPORTED_CAPABILITIES, UNREPORTED_EXTENSIONS, is_continuation, is_hint,
};

/// A decoded module. It is checked only as far as its outline: `link` checks the rest.
#[derive(Default)]
pub struct Module {
    pub(super) words: Vec<u32>,
    /// The positions of the types, constants and variables, in order.
    pub(super) declarations: Vec<usize>,
    pub(super) functions: FxHashMap<Id, FunctionOutline>,
    pub(super) entry_points: Vec<(Id, String)>,
    /// The positions of each entry point's execution modes.
    pub(super) modes: FxHashMap<Id, Vec<usize>>,
    pub(super) strings: FxHashMap<Id, String>,
    pub(super) instruction_sets: FxHashMap<Id, InstructionSet>,
    /// The position of the `OpSource` that has each file's text.
    texts: FxHashMap<Id, usize>,
    /// The positions of the debug instructions outside functions.
    pub(super) debug_info: BTreeMap<Id, usize>,
    /// Some function has an instruction of `SPV_INTEL_subgroups`.
    pub(super) has_intel_sub_groups: bool,
    /// Some integer type has a width that the IR lacks.
    pub(super) has_wide_integers: bool,
    /// The positions of the `OpName`s.
    names: FxHashMap<Id, usize>,
    /// All operands of the declarations that other instructions continue, by position.
    continued: FxHashMap<usize, Vec<u32>>,
    decorations: FxHashMap<Id, Decorations>,
    undecorated: Decorations,
    variables: FxHashSet<Id>,
    scalar_sizes: FxHashMap<Id, usize>,
    specialization_sizes: FxHashMap<u32, usize>,
    has_memory_model: bool,
}

pub(super) struct FunctionOutline {
    pub id: Id,
    pub return_type: Id,
    /// The id and the type of each.
    pub parameters: Vec<(Id, Id)>,
    /// The words from the first label on. An imported function has none.
    pub body: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InstructionSet {
    OpenCl,
    /// Debug information, in a form that is read or else skipped.
    Debug(Option<DebugFormat>),
}

impl Module {
    pub fn decode(bytes: &[u8]) -> Result<Module> {
        let words = read_words(bytes)?;
        let mut module = Module::default();
        let mut open_function = None;
        let mut position = check_requirements(&words)?;
        while position < words.len() {
            let inst = Instruction::at(&words, position)?;
            let noted = match open_function.take() {
                Some(function) => module.note_in_function(function, inst),
                None if is_continuation(inst.op) => module.note_continuation(&words, inst).map(|()| None),
                None => module.note(inst),
            };
            open_function = noted.map_err(|error| error.within(inst))?;
            position = inst.end();
        }
        if let Some(function) = open_function {
            refuse!("the module ends before the OpFunctionEnd of %{}", function.id);
        }
        if !module.has_memory_model {
            refuse!("the module has no OpMemoryModel");
        }
        Ok(Module { words, ..module })
    }

    /// The size in bytes of the specialisation constant with this `SpecId`.
    pub fn specialization_constant_size(&self, id: u32) -> Option<usize> {
        self.specialization_sizes.get(&id).copied()
    }

    /// The text that the module holds under a file's name.
    pub fn file_text(&self, name: &str) -> Option<String> {
        self.text_of(*self.texts.keys().find(|&id| self.strings.get(id).is_some_and(|own| own == name))?)
    }

    pub(super) fn instruction(&self, position: usize) -> Result<Instruction<'_>> {
        Instruction::at(&self.words, position)
    }

    /// A type, constant or variable, with the operands of its continuations.
    pub(super) fn declaration(&self, position: usize) -> Result<Instruction<'_>> {
        let inst = self.instruction(position)?;
        Ok(self.continued.get(&position).map_or(inst, |all| Instruction { operands: Words(all), ..inst }))
    }

    /// The instructions in a range that decoding has been through.
    pub(super) fn instructions(&self, range: Range<usize>) -> impl Iterator<Item = Instruction<'_>> {
        let read = move |position| (position < range.end).then(|| self.instruction(position).ok()).flatten();
        std::iter::successors(read(range.start), move |inst| read(inst.end()))
    }

    pub(super) fn decorations(&self, id: Id) -> &Decorations {
        self.decorations.get(&id).unwrap_or(&self.undecorated)
    }

    pub(super) fn function(&self, id: Id) -> Result<&FunctionOutline> {
        self.functions.get(&id).ok_or_else(|| Error::new(format_args!("%{id} is not a function")))
    }

    /// The name that the source gave.
    pub(super) fn debug_name(&self, id: Id) -> Option<String> {
        let inst = self.instruction(*self.names.get(&id)?).ok()?;
        Some(inst.operands.skip(1).string().ok()?.0)
    }

    /// The text of the file that an `OpString` names.
    pub(super) fn text_of(&self, file: Id) -> Option<String> {
        let mut insts = self.instructions(*self.texts.get(&file)?..self.words.len());
        let first = insts.next()?.operands.skip(3);
        let rest = insts.take_while(|inst| inst.op == Op::SourceContinued).map(|inst| inst.operands);
        std::iter::once(first).chain(rest).map(|words| Some(words.string().ok()?.0)).collect()
    }

    /// The best name there is, for messages.
    pub(super) fn name(&self, id: Id) -> String {
        let linked = self.decorations(id).linkage.as_ref().map(|linkage| linkage.name.to_string());
        linked.or_else(|| self.debug_name(id)).unwrap_or_else(|| format!("%{id}"))
    }

    pub(super) fn is_variable(&self, id: Id) -> bool {
        self.variables.contains(&id)
    }

    pub(super) fn is_debug_info(&self, inst: Instruction<'_>) -> bool {
        let set = || self.instruction_sets.get(inst.operands.0.get(2)?);
        inst.op == Op::ExtInst && matches!(set(), Some(InstructionSet::Debug(_)))
    }

    /// Notes an instruction outside functions, and gives the function that it opens.
    fn note(&mut self, inst: Instruction<'_>) -> Result<Option<FunctionOutline>> {
        let words = inst.operands;
        match inst.op {
            Op::Capability | Op::Extension => refuse_if_any(missing_for(inst)?.as_slice())?,
            Op::MemoryModel => {
                if words.first()? != [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32] {
                    refuse!("the device needs Physical64 addressing and the OpenCL memory model");
                }
                self.has_memory_model = true;
            }
            Op::ExtInstImport => {
                self.instruction_sets.insert(words.get(0)?, instruction_set(words.skip(1))?);
            }
            Op::EntryPoint => {
                if words.get(0)? != ExecutionModel::Kernel as u32 {
                    refuse!("only kernels can be entry points");
                }
                self.entry_points.push((words.get(1)?, words.skip(2).string()?.0));
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.modes.entry(words.get(0)?).or_default().push(inst.position);
            }
            Op::String => _ = self.strings.insert(words.get(0)?, words.skip(1).string()?.0),
            Op::Source if words.0.len() > 3 => _ = self.texts.insert(words.get(2)?, inst.position),
            Op::Name => _ = self.names.insert(words.get(0)?, inst.position),
            Op::Decorate | Op::DecorateString => {
                self.decorations.entry(words.get(0)?).or_default().add(words.skip(1))?
            }
            Op::GroupDecorate => {
                let group = self.decorations(words.get(0)?).clone();
                for &target in words.skip(1).0 {
                    self.decorations.entry(target).or_default().merge(&group);
                }
            }
            Op::Function => {
                let [return_type, id] = words.first()?;
                return Ok(Some(FunctionOutline { id, return_type, parameters: Vec::new(), body: 0..0 }));
            }
            Op::Nop | Op::Line | Op::NoLine | Op::ModuleProcessed => {}
            Op::ExtInst if self.is_debug_info(inst) => {
                _ = self.debug_info.insert(words.get(1)?, inst.position)
            }
            op if op.is_debug() || op.is_annotation() || is_hint(op) => {}
            op if op.is_type()
                || op.is_constant()
                || matches!(op, Op::Variable | Op::Undef | Op::ConstantFunctionPointerINTEL) =>
            {
                self.note_declaration(inst)?;
                self.declarations.push(inst.position);
            }
            _ => refuse!("this instruction is not supported outside a function"),
        }
        Ok(None)
    }

    fn note_continuation(&mut self, words: &[u32], inst: Instruction<'_>) -> Result<()> {
        let last = self.declarations.last().map(|&position| Instruction::at(words, position)).transpose()?;
        let Some(
            last @ Instruction {
                op: Op::TypeStruct | Op::ConstantComposite | Op::SpecConstantComposite, ..
            },
        ) = last
        else {
            refuse!("it follows no struct or composite");
        };
        self.continued.entry(last.position).or_insert_with(|| last.operands.0.into()).extend(inst.operands.0);
        Ok(())
    }

    fn note_declaration(&mut self, inst: Instruction<'_>) -> Result<()> {
        let words = inst.operands;
        match inst.op {
            Op::Variable => _ = self.variables.insert(words.get(1)?),
            Op::TypeBool => _ = self.scalar_sizes.insert(words.get(0)?, 1),
            Op::TypeInt | Op::TypeFloat => {
                self.has_wide_integers |= !matches!(words.get(1)?, 8 | 16 | 32 | 64);
                self.scalar_sizes.insert(words.get(0)?, words.get(1)?.div_ceil(8) as usize);
            }
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let [ty, id] = words.first()?;
                let size = self.scalar_sizes.get(&ty).copied();
                self.specialization_sizes.extend(self.decorations(id).spec_id.zip(size));
            }
            _ => {}
        }
        Ok(())
    }

    /// Notes an instruction of a function, and gives the function back unless that was its end.
    fn note_in_function(
        &mut self,
        mut function: FunctionOutline,
        inst: Instruction<'_>,
    ) -> Result<Option<FunctionOutline>> {
        match inst.op {
            Op::FunctionParameter if function.body.is_empty() => {
                let [ty, id] = inst.operands.first()?;
                function.parameters.push((id, ty));
            }
            Op::Label if function.body.is_empty() => function.body = inst.position..inst.end(),
            op if (Op::SubgroupShuffleINTEL..=Op::SubgroupImageBlockWriteINTEL).contains(&op) => {
                self.has_intel_sub_groups = true
            }
            Op::Function => refuse!("function %{} has not ended", function.id),
            Op::FunctionEnd => {
                if !function.body.is_empty() {
                    function.body.end = inst.position;
                }
                if let Some(earlier) = self.functions.insert(function.id, function) {
                    refuse!("function %{} is defined twice", earlier.id);
                }
                return Ok(None);
            }
            _ => {}
        }
        Ok(Some(function))
    }
}

/// Reads the module's leading declarations, and names in one error all that the device lacks. Returns the position
/// after them.
fn check_requirements(words: &[u32]) -> Result<usize> {
    const MOST_NAMED: usize = 16;
    let (mut position, mut missing) = (HEADER_WORDS, Vec::new());
    while let Ok(inst @ Instruction { op: Op::Capability | Op::Extension, .. }) =
        Instruction::at(words, position)
    {
        missing.extend(missing_for(inst).map_err(|error| error.within(inst))?);
        position = inst.end();
    }
    refuse_if_any(&missing[missing.len().saturating_sub(MOST_NAMED)..]).map(|()| position)
}

fn missing_for(inst: Instruction<'_>) -> Result<Option<String>> {
    if inst.op == Op::Extension {
        let (name, _) = inst.operands.string()?;
        let is_known = [EXTENSIONS, HINT_EXTENSIONS, UNREPORTED_EXTENSIONS]
            .iter()
            .any(|list| list.contains(&name.as_str()));
        return Ok((!is_known).then(|| format!("the extension {name}")));
    }
    let number = inst.operands.get(0)?;
    Ok(match Capability::from_u32(number) {
        _ if [CAPABILITIES, TOLERATED_CAPABILITIES, UNREPORTED_CAPABILITIES, DRAFT_CAPABILITIES]
            .iter()
            .any(|it| it.contains(&number)) =>
        {
            None
        }
        Some(capability) => Some(format!("the capability {capability:?}")),
        None => Some(format!("the unknown capability {number}")),
    })
}

fn refuse_if_any(missing: &[String]) -> Result<()> {
    if !missing.is_empty() {
        refuse!("the device does not have {}", missing.join(", or "));
    }
    Ok(())
}

fn instruction_set(name: Words<'_>) -> Result<InstructionSet> {
    match name.string()?.0.as_str() {
        "OpenCL.std" => Ok(InstructionSet::OpenCl),
        DEBUG_INFO_SET | "SPIRV.debug" => Ok(InstructionSet::Debug(Some(DebugFormat::OpenCl))),
        "NonSemantic.Shader.DebugInfo.100" | "NonSemantic.Shader.DebugInfo.200" => {
            Ok(InstructionSet::Debug(Some(DebugFormat::NonSemantic)))
        }
        name if name == "DebugInfo" || name.starts_with("NonSemantic.") => Ok(InstructionSet::Debug(None)),
        name => refuse!("the instruction set {name} is not supported"),
    }
}
