//! Collects the words of a module. Its methods share the writer, so that a formula can be one expression.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op, SourceLanguage, StorageClass};
use weftcl_spirv::{CAPABILITIES, DEBUG_INFO_SET, EXTENSIONS, MAX_PROGRAM_BYTES, WIDE_INTEGER_EXTENSION};

use crate::llvm::{Error, Layouts, LlvmKind, Result, SizeAndAlign, Space, Type};

pub type Id = u32;

/// The id of the instruction set `OpenCL.std`.
pub const STANDARD_SET: Id = 1;
/// That of the debug instructions, if the module has any.
pub const DEBUG_SET: Id = 2;
const VERSION: u32 = 0x0001_0400;

/// In the module's order.
#[derive(Clone, Copy)]
pub enum Section {
    Capabilities,
    Extensions,
    Preamble,
    EntryPoints,
    Modes,
    Strings,
    Names,
    Decorations,
    Declarations,
    Imports,
    /// The finished functions, and then the head and the variables of the current one.
    Functions,
    /// The rest of the current function.
    Body,
}

pub struct Writer<'m> {
    pub layouts: &'m Layouts,
    pub is_for_checks: bool,
    sections: RefCell<[Vec<u32>; Section::Body as usize + 1]>,
    bound: Cell<Id>,
    /// Types and constants, by their opcode and operands.
    declared: RefCell<FxHashMap<SmallVec<[u32; 6]>, Id>>,
    types: RefCell<FxHashMap<Type, Id>>,
    has_overflowed: Cell<bool>,
    has_wide_integers: Cell<bool>,
}

impl<'m> Writer<'m> {
    pub fn new(layouts: &'m Layouts, is_for_checks: bool, has_debug_info: bool) -> Writer<'m> {
        let (sections, declared, types, has_overflowed, has_wide_integers) = Default::default();
        let writer = Writer {
            layouts,
            is_for_checks,
            sections,
            bound: Cell::new(if has_debug_info { DEBUG_SET } else { STANDARD_SET } + 1),
            declared,
            types,
            has_overflowed,
            has_wide_integers,
        };
        let put = |op, words: &[u32]| writer.put(Section::Preamble, op, words);
        CAPABILITIES
            .iter()
            .for_each(|&capability| writer.put(Section::Capabilities, Op::Capability, &[capability]));
        EXTENSIONS.iter().for_each(|name| writer.extension(name));
        put(Op::ExtInstImport, &with_text(&[STANDARD_SET], "OpenCL.std", &[]));
        if has_debug_info {
            put(Op::ExtInstImport, &with_text(&[DEBUG_SET], DEBUG_INFO_SET, &[]));
        }
        put(Op::MemoryModel, &[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]);
        writer
    }

    fn extension(&self, name: &str) {
        self.put(Section::Extensions, Op::Extension, &with_text(&[], name, &[]));
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        if self.has_wide_integers.get() {
            self.put(
                Section::Capabilities,
                Op::Capability,
                &[Capability::ArbitraryPrecisionIntegersALTERA as u32],
            );
            self.extension(WIDE_INTEGER_EXTENSION);
        }
        self.check_limits()?;
        let header = [spirv::MAGIC_NUMBER, VERSION, 0, self.bound.get(), 0];
        let words = header.into_iter().chain(self.sections.into_inner().into_iter().flatten());
        Ok(words.flat_map(u32::to_le_bytes).collect())
    }

    pub fn check_limits(&self) -> Result<()> {
        if self.sections.borrow().iter().map(Vec::len).sum::<usize>() > MAX_PROGRAM_BYTES / 4 {
            return Err(Error::ProgramTooLarge);
        }
        if self.has_overflowed.get() { Err(Error::ListTooLong) } else { Ok(()) }
    }

    pub fn new_id(&self) -> Id {
        self.bound.replace(self.bound.get() + 1)
    }

    pub fn put(&self, section: Section, op: Op, operands: &[u32]) {
        self.put_parts(section, op, &[], operands);
    }

    /// An instruction with a result of the type `ty`.
    pub fn put_result(&self, section: Section, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.new_id();
        self.put_parts(section, op, &[ty, id], operands);
        id
    }

    fn put_parts(&self, section: Section, op: Op, head: &[u32], rest: &[u32]) {
        let Ok(count) = u16::try_from(1 + head.len() + rest.len()) else {
            return self.has_overflowed.set(true);
        };
        let words = &mut self.sections.borrow_mut()[section as usize];
        words.push(u32::from(count) << 16 | op as u32);
        words.extend_from_slice(head);
        words.extend_from_slice(rest);
    }

    pub fn name(&self, id: Id, name: &str) {
        self.put(Section::Names, Op::Name, &with_text(&[id], name, &[]));
    }

    pub fn string(&self, text: &str) -> Id {
        let id = self.new_id();
        self.put(Section::Strings, Op::String, &with_text(&[id], text, &[]));
        id
    }

    pub fn source(&self, file: Id, mut text: &str) {
        const PIECE: usize = 1 << 16;
        let (mut op, mut head) = (Op::Source, &[SourceLanguage::OpenCL_C as u32, 0, file][..]);
        while !text.is_empty() {
            let end = (PIECE..text.len()).find(|&end| text.is_char_boundary(end)).unwrap_or(text.len());
            self.put(Section::Strings, op, &with_text(head, &text[..end], &[]));
            (op, head, text) = (Op::SourceContinued, &[], &text[end..]);
        }
    }

    pub fn decorate(&self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.put_parts(Section::Decorations, Op::Decorate, &[id, decoration as u32], operands);
    }

    /// Writes a function's head, and gives the ids of its parameters.
    pub fn start_function(&self, section: Section, id: Id, result: Type, parameters: &[Id]) -> Vec<Id> {
        let result = self.ty(result);
        let signature = self.declare(Op::TypeFunction, &[&[result], parameters].concat());
        self.put(section, Op::Function, &[result, id, 0, signature]);
        parameters.iter().map(|&ty| self.put_result(section, Op::FunctionParameter, ty, &[])).collect()
    }

    pub fn end_function(&self) {
        self.put(Section::Body, Op::FunctionEnd, &[]);
        let [.., functions, body] = &mut *self.sections.borrow_mut();
        functions.append(body);
    }

    /// A type, or a constant whose type is the first operand. Each is declared once.
    pub fn declare(&self, op: Op, operands: &[u32]) -> Id {
        self.once(op, operands, || {
            if !op.is_type() {
                return self.put_result(Section::Declarations, op, operands[0], &operands[1..]);
            }
            let id = self.new_id();
            self.put_parts(Section::Declarations, op, &[id], operands);
            id
        })
    }

    /// What `make` gave when it was first asked for this opcode and these operands.
    pub fn once(&self, op: Op, operands: &[u32], make: impl FnOnce() -> Id) -> Id {
        let key: SmallVec<[u32; 6]> = [op as u32].into_iter().chain(operands.iter().copied()).collect();
        let known = self.declared.borrow().get(&key).copied();
        known.unwrap_or_else(|| {
            let id = make();
            self.declared.borrow_mut().insert(key, id);
            id
        })
    }

    /// The type of a value. A `long double` is a double.
    pub fn ty(&self, ty: Type) -> Id {
        if let Some(&id) = self.types.borrow().get(&ty) {
            return id;
        }
        let id = match (ty.kind, ty.lanes, self.layouts.shape(ty)) {
            (.., Some(&SizeAndAlign::Array(element, count))) => self.array_type(self.ty(element), count),
            (.., Some(SizeAndAlign::Record { members, is_packed })) => {
                self.record_type(&members.iter().map(|it| self.ty(it.0)).collect::<Vec<_>>(), *is_packed)
            }
            (_, Some(lanes), _) => self.declare(Op::TypeVector, &[self.ty(ty.element()), lanes]),
            (LlvmKind::Int(1), ..) => self.declare(Op::TypeBool, &[]),
            (LlvmKind::Int(bits), ..) => {
                self.has_wide_integers.update(|so_far| so_far || ty.is_wide());
                self.declare(Op::TypeInt, &[bits, 0])
            }
            (LlvmKind::Float(bits), ..) => self.declare(Op::TypeFloat, &[bits.min(64)]),
            (LlvmKind::Pointer(space), ..) => self.pointer_type(space, self.ty(Type::BYTE)),
            (LlvmKind::Void | LlvmKind::Aggregate(_), ..) => self.declare(Op::TypeVoid, &[]),
        };
        self.types.borrow_mut().insert(ty, id);
        id
    }

    /// A type that takes the same room in memory.
    pub fn storage_type(&self, ty: Type) -> Id {
        if self.layouts.is_portable(ty) || ty == Type::BOOL {
            return self.ty(ty);
        }
        let unit = self.layouts.align(ty).min(8);
        self.array_type(self.ty(Type::int(8 * unit as u32)), self.layouts.size(ty) / unit)
    }

    pub fn array_type(&self, element: Id, count: u64) -> Id {
        self.declare(Op::TypeArray, &[element, self.long(count).id])
    }

    pub fn record_type(&self, members: &[Id], is_packed: bool) -> Id {
        if !is_packed {
            return self.declare(Op::TypeStruct, members);
        }
        // No id is zero, so this key is no other struct's.
        self.once(Op::TypeStruct, &[members, &[0]].concat(), || {
            let id = self.new_id();
            self.put_parts(Section::Declarations, Op::TypeStruct, &[id], members);
            self.decorate(id, Decoration::CPacked, &[]);
            id
        })
    }

    pub fn pointer_type(&self, space: Space, pointee: Id) -> Id {
        self.declare(Op::TypePointer, &[storage_class(space), pointee])
    }
}

pub fn storage_class(space: Space) -> u32 {
    (match space {
        Space::Private => StorageClass::Function,
        Space::Global => StorageClass::CrossWorkgroup,
        Space::Constant => StorageClass::UniformConstant,
        Space::Local => StorageClass::Workgroup,
        Space::Generic => StorageClass::Generic,
    }) as u32
}

/// Operands with a string among them.
pub fn with_text(before: &[u32], text: &str, after: &[u32]) -> Vec<u32> {
    let mut bytes: Vec<u8> = text.bytes().take_while(|&byte| byte != 0).collect();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    let text = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    before.iter().copied().chain(text).chain(after.iter().copied()).collect()
}
