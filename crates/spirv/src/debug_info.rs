//! Reads the scopes, variables and types in a unit's debug instructions. What is malformed or unknown is left out.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{Op, StorageClass};
use weftcl_ir::AddressSpace;
use weftcl_ir::debug::*;

use crate::binary::{Id, Instruction};
use crate::constants::InitialBytes;
use crate::decode::InstructionSet;
use crate::scope::Scope;

pub const DEBUG_INFO_SET: &str = "OpenCL.DebugInfo.100";
/// Types and scopes that nest more deeply are cut off.
const MAX_DEPTH: u32 = 100;

/// The numbers of the debug instructions that are written or read. Both formats have the same.
pub enum DebugOp {}

impl DebugOp {
    pub const NONE: u32 = 0;
    pub const COMPILATION_UNIT: u32 = 1;
    pub const BASIC: u32 = 2;
    pub const POINTER: u32 = 3;
    const QUALIFIER: u32 = 4;
    pub const ARRAY: u32 = 5;
    pub const VECTOR: u32 = 6;
    pub const TYPEDEF: u32 = 7;
    pub const FUNCTION_TYPE: u32 = 8;
    pub const ENUM: u32 = 9;
    pub const COMPOSITE: u32 = 10;
    pub const MEMBER: u32 = 11;
    const INHERITANCE: u32 = 12;
    const TEMPLATE: u32 = 14;
    pub const GLOBAL_VARIABLE: u32 = 18;
    pub const FUNCTION: u32 = 20;
    pub const BLOCK: u32 = 21;
    const BLOCK_DISCRIMINATOR: u32 = 22;
    pub const SCOPE: u32 = 23;
    pub const LOCAL_VARIABLE: u32 = 26;
    pub const DECLARE: u32 = 28;
    pub(crate) const VALUE: u32 = 29;
    const OPERATION: u32 = 30;
    pub const EXPRESSION: u32 = 31;
    pub const SOURCE: u32 = 35;
    const LINE: u32 = 103;
    const SUBRANGE: u32 = 110;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DebugFormat {
    OpenCl,
    /// Its numbers are constants in place of literals, and a member does not name its parent.
    NonSemantic,
}

/// A debug instruction.
#[derive(Clone, Copy)]
pub struct DebugInst<'a, 'm> {
    pub op: u32,
    pub operands: &'m [u32],
    format: DebugFormat,
    unit: &'a Scope<'m>,
}

impl<'a, 'm> DebugInst<'a, 'm> {
    pub fn of(inst: Instruction<'m>, unit: &'a Scope<'m>) -> Option<DebugInst<'a, 'm>> {
        let (&[_, _, set, op], operands) =
            inst.operands.0.split_first_chunk().filter(|_| inst.op == Op::ExtInst)?;
        let &InstructionSet::Debug(format) = unit.module.instruction_sets.get(&set)? else { return None };
        Some(DebugInst { op, operands, format: format?, unit })
    }

    /// One that stands outside functions.
    fn named(unit: &'a Scope<'m>, id: Id) -> Option<DebugInst<'a, 'm>> {
        DebugInst::of(unit.module.instruction(*unit.module.debug_info.get(&id)?).ok()?, unit)
    }

    /// The file's name and the line, if it stands for an `OpLine`.
    pub fn line(self) -> Option<(Id, u32)> {
        let source = DebugInst::named(self.unit, self.id(0).filter(|_| self.op == DebugOp::LINE)?)?;
        Some((source.id(0)?, self.literal(1)?))
    }

    pub fn id(self, index: usize) -> Option<Id> {
        self.operands.get(index).copied()
    }

    fn constant(self, index: usize) -> Option<u64> {
        self.unit.integer(self.id(index)?).ok()
    }

    fn literal(self, index: usize) -> Option<u32> {
        if self.format == DebugFormat::OpenCl {
            self.id(index)
        } else {
            self.constant(index).map(|it| it as u32)
        }
    }

    fn text(self, index: usize) -> String {
        let text = self.id(index).and_then(|id| self.unit.module.strings.get(&id));
        text.map_or_else(String::new, |text| text.chars().take(256).collect())
    }
}

/// An id, with the index of its unit.
type Key = (usize, Id);

#[derive(Default)]
pub struct DebugReader {
    pub info: DebugInfo,
    types: FxHashMap<Key, SourceType>,
    scopes: FxHashMap<Key, u32>,
    variables: FxHashMap<Key, u32>,
    depth: u32,
}

impl DebugReader {
    pub fn new(units: &[Scope<'_>]) -> DebugReader {
        let mut reader = DebugReader::default();
        reader.info.scopes.push(SourceScope::default());
        for (unit, &id) in
            units.iter().flat_map(|unit| unit.module.debug_info.keys().map(move |id| (unit, id)))
        {
            match DebugInst::named(unit, id).map(|inst| inst.op) {
                Some(DebugOp::GLOBAL_VARIABLE) => _ = reader.variable(unit, id),
                Some(DebugOp::ENUM) => _ = reader.ty(unit, Some(id)),
                _ => {}
            }
        }
        reader
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = if self.depth < MAX_DEPTH { read(self) } else { None };
        self.depth -= 1;
        result
    }

    /// Adds a scope for a function that no debug instruction describes.
    pub fn plain_function(&mut self, name: &str) -> u32 {
        self.add_scope(
            PROGRAM_SCOPE,
            Some(SourceFunction { name: name.into(), returns: SourceType::Void, line: 0 }),
        )
    }

    fn add_scope(&mut self, parent: u32, function: Option<SourceFunction>) -> u32 {
        self.info.scopes.push(SourceScope { parent: Some(parent), function, variables: Vec::new() });
        self.info.scopes.len() as u32 - 1
    }

    pub fn scope(&mut self, unit: &Scope<'_>, id: Option<Id>) -> u32 {
        let Some((id, inst)) = id.and_then(|id| Some((id, DebugInst::named(unit, id)?))) else {
            return PROGRAM_SCOPE;
        };
        if let Some(&known) = self.scopes.get(&(unit.index, id)) {
            return known;
        }
        let read = |this: &mut Self| match inst.op {
            DebugOp::FUNCTION => {
                let signature = DebugInst::named(unit, inst.id(1)?);
                let returns = this.ty(unit, signature.and_then(|signature| signature.id(1)));
                Some(this.add_scope(
                    PROGRAM_SCOPE,
                    Some(SourceFunction { name: inst.text(0), returns, line: inst.literal(3)? }),
                ))
            }
            DebugOp::BLOCK => {
                let parent = this.scope(unit, inst.id(3));
                Some(if parent == PROGRAM_SCOPE { parent } else { this.add_scope(parent, None) })
            }
            DebugOp::BLOCK_DISCRIMINATOR => Some(this.scope(unit, inst.id(2))),
            DebugOp::TEMPLATE => Some(this.scope(unit, inst.id(0))),
            _ => None,
        };
        let scope = self.nested(read).unwrap_or(PROGRAM_SCOPE);
        *self.scopes.entry((unit.index, id)).or_insert(scope)
    }

    pub fn variable(&mut self, unit: &Scope<'_>, id: Id) -> Option<u32> {
        if let Some(&known) = self.variables.get(&(unit.index, id)) {
            return Some(known);
        }
        let inst = DebugInst::named(unit, id)?;
        let global = match inst.op {
            DebugOp::LOCAL_VARIABLE => None,
            DebugOp::GLOBAL_VARIABLE => match &unit.constant(inst.id(7)?).ok()?.contents {
                InitialBytes::Scalars(address) => Some(address.first()?.base?),
                _ => return None,
            },
            _ => return None,
        };
        let name = Some(inst.text(0)).filter(|name| !name.is_empty())?;
        let (ty, scope) = (self.ty(unit, inst.id(1)), self.scope(unit, inst.id(5)));
        let (line, is_parameter) = (inst.literal(3)?, global.is_none() && inst.operands.len() > 7);
        let number = self.info.variables.len() as u32;
        self.info.variables.push(SourceVariable { name, ty, line, is_parameter, global });
        self.info.scopes[scope as usize].variables.push(number);
        Some(*self.variables.entry((unit.index, id)).or_insert(number))
    }

    /// Whether an expression leaves its operand as it is. Clang's way to name an address space does.
    pub fn is_identity(unit: &Scope<'_>, expression: Option<Id>) -> bool {
        const IN_ADDRESS_SPACE: [u32; 3] = [8, 5, 6];
        let steps = expression.and_then(|id| DebugInst::named(unit, id)).map_or(&[][..], |it| it.operands);
        let code = |&id: &Id| DebugInst::named(unit, id).filter(|it| it.op == DebugOp::OPERATION)?.literal(0);
        steps.is_empty() || steps.iter().map(code).eq(IN_ADDRESS_SPACE.map(Some))
    }

    fn ty(&mut self, unit: &Scope<'_>, id: Option<Id>) -> SourceType {
        let Some((id, inst)) = id.and_then(|id| Some((id, DebugInst::named(unit, id)?))) else {
            return SourceType::Void;
        };
        if let Some(known) = self.types.get(&(unit.index, id)) {
            return known.clone();
        }
        let ty =
            self.nested(|this| this.read_type(unit, id, inst)).filter(|ty| nesting(ty) < MAX_DEPTH as usize);
        self.types.entry((unit.index, id)).or_insert(ty.unwrap_or(SourceType::Void)).clone()
    }

    fn read_type(&mut self, unit: &Scope<'_>, id: Id, inst: DebugInst<'_, '_>) -> Option<SourceType> {
        Some(match inst.op {
            DebugOp::BASIC => basic_type(inst.literal(2)?, inst.constant(1)?)?,
            DebugOp::QUALIFIER | DebugOp::TEMPLATE => self.ty(unit, inst.id(0)),
            DebugOp::POINTER => match self.ty(unit, inst.id(0)) {
                SourceType::Record(record) if self.is_named(record, "struct opencl_image") => {
                    SourceType::Image
                }
                SourceType::Record(record) if self.is_named(record, "struct opencl_sampler") => {
                    SourceType::Sampler
                }
                pointee => SourceType::Pointer(Arc::new(pointee), address_space(inst.literal(1)?)),
            },
            DebugOp::VECTOR => match (self.ty(unit, inst.id(0)), inst.literal(1)?) {
                (SourceType::Number(number), count @ 1..=16) => SourceType::Vector(number, count as u8),
                _ => return None,
            },
            DebugOp::ARRAY => {
                let element = self.ty(unit, inst.id(0));
                let length = |index| match DebugInst::named(unit, inst.id(index)?) {
                    Some(range) if range.op == DebugOp::SUBRANGE => range.constant(2),
                    _ => inst.constant(index),
                };
                let lengths = Vec::from_iter((1..MAX_DEPTH as usize).map_while(length));
                lengths.into_iter().rfold(element, |inner, length| SourceType::Array(Arc::new(inner), length))
            }
            DebugOp::TYPEDEF => {
                let (name, ty) = (inst.text(0), self.ty(unit, inst.id(1)));
                if let SourceType::Record(record) = ty
                    && let own = &mut self.info.records[record as usize].name
                    && !own.contains(' ')
                {
                    own.clone_from(&name);
                }
                self.info.typedefs.push((name, ty.clone()));
                ty
            }
            DebugOp::ENUM => {
                let bytes = Some(inst.constant(6)? / 8).filter(|bytes| [1, 2, 4, 8].contains(bytes))? as u8;
                let number = match self.ty(unit, inst.id(1)) {
                    SourceType::Number(number) => number,
                    _ => NumberType { kind: NumberKind::Signed, bytes },
                };
                let values = (8..).step_by(2).map_while(|at| Some((inst.text(at + 1), inst.constant(at)?)));
                self.info.enums.push(SourceEnum { name: inst.text(0), values: values.collect() });
                SourceType::Enum(self.info.enums.len() as u32 - 1, number)
            }
            DebugOp::COMPOSITE => {
                const UNION: u32 = 2;
                let keyword = if inst.literal(1)? == UNION { "union" } else { "struct" };
                let name = format!("{keyword} {}", inst.text(0)).trim_end().to_owned();
                let record = self.info.records.len();
                let size = inst.constant(7).unwrap_or(0) / 8;
                self.info.records.push(SourceRecord { name, size, members: Vec::new() });
                // A member may point to the record itself.
                self.types.insert((unit.index, id), SourceType::Record(record as u32));
                let members = inst.operands.iter().skip(9).filter_map(|&id| self.member(unit, id));
                self.info.records[record].members = members.collect();
                SourceType::Record(record as u32)
            }
            _ => return None,
        })
    }

    fn is_named(&self, record: u32, start: &str) -> bool {
        self.info.records[record as usize].name.starts_with(start)
    }

    fn member(&mut self, unit: &Scope<'_>, id: Id) -> Option<SourceMember> {
        let inst = DebugInst::named(unit, id)?;
        let extra = usize::from(inst.format == DebugFormat::OpenCl);
        let (name, ty, bits) = match inst.op {
            DebugOp::MEMBER => (inst.text(0), inst.id(1), inst.constant(5 + extra)?),
            DebugOp::INHERITANCE => (String::new(), inst.id(extra), inst.constant(1 + extra)?),
            _ => return None,
        };
        Some(SourceMember { name, offset: bits / 8, ty: self.ty(unit, ty) })
    }
}

fn nesting(ty: &SourceType) -> usize {
    fn inner<'t>(ty: &&'t SourceType) -> Option<&'t SourceType> {
        if let SourceType::Pointer(inner, _) | SourceType::Array(inner, _) = ty { Some(inner) } else { None }
    }
    std::iter::successors(Some(ty), inner).count()
}

fn basic_type(encoding: u32, bits: u64) -> Option<SourceType> {
    let kind = match encoding {
        2 => NumberKind::Bool,
        3 if bits > 8 => NumberKind::Float,
        4 | 5 => NumberKind::Signed,
        6 | 7 => NumberKind::Unsigned,
        _ => return None,
    };
    match bits {
        8 | 16 | 32 | 64 => Some(SourceType::Number(NumberType { kind, bytes: (bits / 8) as u8 })),
        128 => Some(SourceType::Vector(NumberType { kind: NumberKind::Unsigned, bytes: 8 }, 2)),
        _ => None,
    }
}

fn address_space(class: u32) -> Option<AddressSpace> {
    match StorageClass::from_u32(class)? {
        StorageClass::CrossWorkgroup => Some(AddressSpace::Global),
        StorageClass::UniformConstant => Some(AddressSpace::Constant),
        StorageClass::Workgroup => Some(AddressSpace::Local),
        StorageClass::Function => Some(AddressSpace::Private),
        _ => None,
    }
}
