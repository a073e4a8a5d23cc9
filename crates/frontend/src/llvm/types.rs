//! LLVM's types, laid out in memory as the target `spir64` does.

use rustc_hash::FxHashMap;
use weftcl_spirv::{MAX_INTEGER_BITS, MAX_TYPE_BYTES, MAX_TYPE_DEPTH, MAX_VALUE_SCALARS};

use super::Parser;
use super::error::{Error, Result};
use super::lexer::{Lexer, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: LlvmKind,
    /// The length of a vector.
    pub lanes: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LlvmKind {
    Void,
    /// An integer with this many bits. A float holds its width too.
    Int(u32),
    Float(u32),
    /// Also an image, sampler or event, as it is up to clang 16.
    Pointer(Space),
    /// An index into the module's [`Layouts`].
    Aggregate(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

impl Type {
    pub const VOID: Type = Type::scalar(LlvmKind::Void);
    pub const BOOL: Type = Type::int(1);
    pub const BYTE: Type = Type::int(8);
    pub const INT: Type = Type::int(32);
    pub const LONG: Type = Type::int(64);
    pub const DOUBLE: Type = Type::scalar(LlvmKind::Float(64));

    pub const fn scalar(kind: LlvmKind) -> Type {
        Type { kind, lanes: None }
    }

    pub const fn int(bits: u32) -> Type {
        Type::scalar(LlvmKind::Int(bits))
    }

    pub fn element(self) -> Type {
        Type::scalar(self.kind)
    }

    pub fn times(self, lanes: u32) -> Type {
        Type { lanes: Some(lanes), ..self }
    }

    /// Returns a type with the same number of lanes and another element type.
    pub fn of(self, element: Type) -> Type {
        Type { kind: element.kind, ..self }
    }

    /// The width of a scalar or of a vector's component.
    pub fn bits(self) -> u32 {
        match self.kind {
            LlvmKind::Int(bits) | LlvmKind::Float(bits) => bits,
            LlvmKind::Pointer(_) => 64,
            LlvmKind::Void | LlvmKind::Aggregate(_) => 0,
        }
    }

    /// Whether it is an integer of a width that OpenCL's SPIR-V has only through an extension.
    pub fn is_wide(self) -> bool {
        matches!(self.kind, LlvmKind::Int(bits) if !matches!(bits, 1 | 8 | 16 | 32 | 64))
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, LlvmKind::Float(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SizeAndAlign {
    Array(Type, u64),
    /// Each member has its offset.
    Record {
        members: Vec<(Type, u64)>,
        is_packed: bool,
    },
}

struct Aggregate {
    shape: SizeAndAlign,
    size: u64,
    align: u64,
    depth: u32,
    is_portable: bool,
}

/// The arrays and structs of a module, each only once.
#[derive(Default)]
pub struct Layouts {
    aggregates: Vec<Aggregate>,
    numbers: FxHashMap<SizeAndAlign, u32>,
    pub(super) aligns_wide_integers: bool,
}

impl Layouts {
    fn aggregate(&self, ty: Type) -> Option<&Aggregate> {
        let LlvmKind::Aggregate(number) = ty.kind else { return None };
        self.aggregates.get(number as usize)
    }

    pub fn shape(&self, ty: Type) -> Option<&SizeAndAlign> {
        self.aggregate(ty).map(|it| &it.shape)
    }

    /// The distance between the elements of an array of this type.
    pub fn size(&self, ty: Type) -> u64 {
        let bytes = (u64::from(ty.bits()) * u64::from(ty.lanes.unwrap_or(1))).div_ceil(8);
        self.aggregate(ty).map_or_else(|| bytes.next_multiple_of(self.align(ty)), |it| it.size)
    }

    pub fn align(&self, ty: Type) -> u64 {
        let natural =
            (u64::from(ty.bits()) * u64::from(ty.lanes.unwrap_or(1))).div_ceil(8).next_power_of_two();
        match (self.aggregate(ty), ty.kind, ty.lanes) {
            (Some(aggregate), ..) => aggregate.align,
            (_, LlvmKind::Int(_), None) => natural.min(if self.aligns_wide_integers { 16 } else { 8 }),
            _ => natural,
        }
    }

    /// Whether SPIR-V has a type with the same scalars in the same places.
    pub fn is_portable(&self, ty: Type) -> bool {
        self.aggregate(ty).map_or(matches!(ty.bits(), 8 | 16 | 32 | 64), |it| it.is_portable)
    }

    /// The type and offset of a member or element. An index past the end of an array is no error.
    pub fn member(&self, ty: Type, index: u64) -> Option<(Type, u64)> {
        let element = match self.shape(ty) {
            Some(SizeAndAlign::Record { members, .. }) => return members.get(index as usize).copied(),
            Some(&SizeAndAlign::Array(element, _)) => element,
            None => ty.lanes.map(|_| ty.element())?,
        };
        Some((element, self.size(element).wrapping_mul(index)))
    }

    fn array(&mut self, element: Type, count: u64) -> Result<Type> {
        let size = self.size(element).saturating_mul(count);
        self.add(SizeAndAlign::Array(element, count), size, self.align(element), &[element])
    }

    pub(super) fn record(&mut self, types: &[Type], is_packed: bool) -> Result<Type> {
        let (mut size, mut align, mut members) = (0u64, 1, Vec::with_capacity(types.len()));
        for &ty in types {
            let member_align = if is_packed { 1 } else { self.align(ty) };
            let offset = size.min(MAX_TYPE_BYTES + 1).next_multiple_of(member_align);
            members.push((ty, offset));
            (size, align) = (offset + self.size(ty), align.max(member_align));
        }
        self.add(SizeAndAlign::Record { members, is_packed }, size.next_multiple_of(align), align, types)
    }

    fn add(&mut self, shape: SizeAndAlign, size: u64, align: u64, parts: &[Type]) -> Result<Type> {
        let depth = 1 + parts.iter().filter_map(|&it| Some(self.aggregate(it)?.depth)).max().unwrap_or(0);
        if depth > MAX_TYPE_DEPTH {
            return Err(Error::TooDeep);
        }
        if size > MAX_TYPE_BYTES {
            return Err(Error::TypeTooLarge);
        }
        let is_portable = parts.len() < 1 << 15 && parts.iter().all(|&it| self.is_portable(it));
        let number = *self.numbers.entry(shape).or_insert_with_key(|shape| {
            self.aggregates.push(Aggregate { shape: shape.clone(), size, align, depth, is_portable });
            self.aggregates.len() as u32 - 1
        });
        Ok(Type::scalar(LlvmKind::Aggregate(number)))
    }
}

#[derive(Clone, Copy)]
pub enum Named<'a> {
    Unread(Lexer<'a>),
    Read(Type),
}

fn kind_of(word: &str) -> Option<LlvmKind> {
    Some(match word {
        "void" | "label" | "metadata" | "opaque" => LlvmKind::Void,
        "half" => LlvmKind::Float(16),
        "float" => LlvmKind::Float(32),
        "double" => LlvmKind::Float(64),
        "fp128" => LlvmKind::Float(128),
        "ptr" => LlvmKind::Pointer(Space::Private),
        "target" => LlvmKind::Pointer(Space::Global),
        _ => LlvmKind::Int(word.strip_prefix('i')?.parse().ok()?),
    })
}

impl<'a> Parser<'a> {
    pub(super) fn is_at_type(&self) -> bool {
        match self.tokens.current {
            Token::Word(word) => kind_of(word).is_some(),
            token => matches!(token, Token::Local(_) | Token::Sign(b'[' | b'<' | b'{')),
        }
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        let Token::Word(word) = self.tokens.current else { return self.nested(Self::compound_type) };
        let kind = kind_of(word).ok_or_else(|| self.tokens.malformed("a type"))?;
        if word == "target" {
            self.tokens.skip();
            return Ok(Type::scalar(kind));
        }
        self.tokens.advance();
        match kind {
            LlvmKind::Pointer(_) => Ok(Type::scalar(LlvmKind::Pointer(self.address_space()?))),
            LlvmKind::Int(bits) if !(1..=MAX_INTEGER_BITS).contains(&bits) => Err(Error::IntegerTooWide),
            _ => Ok(Type::scalar(kind)),
        }
    }

    /// Reads `addrspace(N)` if it is there.
    pub(super) fn address_space(&mut self) -> Result<Space> {
        if !self.tokens.take_word("addrspace") {
            return Ok(Space::Private);
        }
        self.tokens.expect_sign(b'(')?;
        let number: usize = self.tokens.number()?;
        self.tokens.expect_sign(b')')?;
        let spaces = [Space::Private, Space::Global, Space::Constant, Space::Local, Space::Generic];
        Ok(spaces.get(number).copied().unwrap_or(Space::Global))
    }

    fn compound_type(&mut self) -> Result<Type> {
        match self.tokens.advance() {
            Token::Local(name) => self.named_type(name),
            Token::Sign(b'{') => {
                self.list(b'}', Self::ty).and_then(|types| self.layouts.record(&types, false))
            }
            Token::Sign(b'<') if self.tokens.take_sign(b'{') => {
                let types = self.list(b'}', Self::ty)?;
                self.tokens.expect_sign(b'>')?;
                self.layouts.record(&types, true)
            }
            Token::Sign(b'[') => self.sequence(b']').and_then(|(ty, count)| self.layouts.array(ty, count)),
            Token::Sign(b'<') => match self.sequence(b'>')? {
                (ty, _) if ty.bits() == 0 || ty.lanes.is_some() => Err(self.tokens.malformed("a scalar")),
                (ty, count @ 1..=MAX_VALUE_SCALARS) => Ok(ty.times(count as u32)),
                _ => Err(Error::VectorTooLong),
            },
            _ => Err(self.tokens.malformed("a type")),
        }
    }

    /// Reads `4 x float>`.
    fn sequence(&mut self, end: u8) -> Result<(Type, u64)> {
        let count = self.tokens.number()?;
        self.tokens.take_word("x");
        let element = self.ty()?;
        self.tokens.expect_sign(end)?;
        Ok((element, count))
    }

    fn named_type(&mut self, name: &'a str) -> Result<Type> {
        let definition = match self.named_types.get(name) {
            Some(&Named::Read(ty)) => return Ok(ty),
            Some(&Named::Unread(definition)) => definition,
            None => return Err(self.tokens.malformed("a defined type")),
        };
        let place_of_use = std::mem::replace(&mut self.tokens, definition);
        let ty = self.ty()?;
        self.tokens = place_of_use;
        self.named_types.insert(name, Named::Read(ty));
        Ok(ty)
    }
}
