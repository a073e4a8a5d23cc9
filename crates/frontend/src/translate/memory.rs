//! Variables, addresses, loads and stores, and the loops that copy and fill memory.

use spirv::{Decoration, MemoryAccess, Op};
use weftcl_spirv::MAX_ALIGNMENT;

use super::arithmetic::sign_extend;
use super::writer::storage_class;
use super::{Id, Section, Translated, Writer};
use crate::llvm::{Error, LlvmKind, Result, SizeAndAlign, Space, Type};

/// The most stores that a fill makes without a loop.
const UNROLLED_STORES: u64 = 64;

/// A pointer whose SPIR-V type names what it points to.
#[derive(Clone, Copy)]
pub struct TypedPointer {
    pub id: Id,
    pub space: Space,
    /// The SPIR-V type of the pointee.
    pub stored: Id,
    pub ty: Type,
}

fn space_of(pointer: Translated) -> Space {
    if let LlvmKind::Pointer(space) = pointer.ty.kind { space } else { Space::Generic }
}

fn access(is_volatile: bool) -> &'static [u32] {
    const VOLATILE: u32 = MemoryAccess::VOLATILE.bits();
    if is_volatile { &[VOLATILE] } else { &[] }
}

fn aligned(is_volatile: bool, alignment: u32) -> [u32; 2] {
    [MemoryAccess::ALIGNED.bits() | access(is_volatile).first().unwrap_or(&0), alignment]
}

impl Writer<'_> {
    /// A variable of the current function.
    pub fn variable(&self, ty: Type, stored: Id) -> TypedPointer {
        let (space, class) = (Space::Private, storage_class(Space::Private));
        let id =
            self.put_result(Section::Functions, Op::Variable, self.pointer_type(space, stored), &[class]);
        TypedPointer { id, space, stored, ty }
    }

    /// Notes an alignment that the type alone may not give.
    pub fn align(&self, place: TypedPointer, alignment: u32) -> Result<()> {
        if u64::from(alignment) > MAX_ALIGNMENT {
            return Err(Error::unsupported(format_args!("an alignment of over {MAX_ALIGNMENT}")));
        }
        let is_implied = place.space == Space::Private
            && self.layouts.is_portable(place.ty)
            && u64::from(alignment) <= self.layouts.align(place.ty);
        if !is_implied {
            self.decorate(place.id, Decoration::Alignment, &[alignment]);
        }
        Ok(())
    }

    pub fn pointer_to(&self, place: TypedPointer) -> Translated {
        let ty = Type::scalar(LlvmKind::Pointer(place.space));
        let id = if place.stored == self.ty(Type::BYTE) {
            place.id
        } else {
            self.emit(Op::Bitcast, ty, &[place.id]).id
        };
        Translated { pointee: Some(place.ty), ..Translated::new(id, ty) }
    }

    /// The value of type `ty` that is at an address.
    pub fn place_at(&self, pointer: Translated, ty: Type) -> TypedPointer {
        self.place_of(pointer, ty, self.ty(ty))
    }

    pub fn place_of(&self, pointer: Translated, ty: Type, stored: Id) -> TypedPointer {
        let space = space_of(pointer);
        let cast =
            || self.put_result(Section::Body, Op::Bitcast, self.pointer_type(space, stored), &[pointer.id]);
        TypedPointer {
            id: if stored == self.ty(Type::BYTE) { pointer.id } else { cast() },
            space,
            stored,
            ty,
        }
    }

    pub fn load(&self, place: TypedPointer, is_volatile: bool) -> Translated {
        self.load_aligned(place, is_volatile, Some(1))
    }

    pub fn load_aligned(&self, place: TypedPointer, is_volatile: bool, alignment: Option<u32>) -> Translated {
        self.emit(Op::Load, place.ty, &self.with_access(&[place.id], place.ty, is_volatile, alignment))
    }

    pub fn store(&self, place: TypedPointer, value: Translated, is_volatile: bool) -> Translated {
        self.store_aligned(place, value, is_volatile, Some(1))
    }

    pub fn store_aligned(
        &self,
        place: TypedPointer,
        value: Translated,
        is_volatile: bool,
        alignment: Option<u32>,
    ) -> Translated {
        self.perform(Op::Store, &self.with_access(&[place.id, value.id], place.ty, is_volatile, alignment))
    }

    /// The checks take a vector to be aligned unless it says otherwise.
    fn with_access(&self, ids: &[Id], ty: Type, is_volatile: bool, alignment: Option<u32>) -> Vec<u32> {
        let is_loose = |bytes: u32| ty.lanes.is_some() && u64::from(bytes) < self.layouts.align(ty);
        match alignment.filter(|&bytes| self.is_for_checks || is_loose(bytes)) {
            Some(bytes) => [ids, &aligned(is_volatile, bytes)].concat(),
            None => [ids, access(is_volatile)].concat(),
        }
    }

    /// A step into an array that shows its length.
    fn subscript(&self, pointer: Translated, element: Type, length: u64, index: Translated) -> Translated {
        let stored = self.storage_type(element);
        let array = self.place_of(pointer, element, self.array_type(stored, length));
        let operands = [array.id, self.resize(index, Type::LONG, true).id];
        let id = self.put_result(
            Section::Body,
            Op::AccessChain,
            self.pointer_type(array.space, stored),
            &operands,
        );
        self.pointer_to(TypedPointer { id, stored, ..array })
    }

    pub fn offset(&self, pointer: Translated, bytes: Translated) -> Translated {
        if bytes.known == Some(0) { pointer } else { self.op(Op::PtrAccessChain, &[pointer, bytes]) }
    }

    /// The first index steps over objects of type `ty`, and each further one goes into a member.
    pub fn element_address(
        &self,
        mut pointer: Translated,
        mut ty: Type,
        indices: &[Translated],
    ) -> Result<Translated> {
        let mut constant = 0u64;
        for (position, &index) in indices.iter().enumerate() {
            let known = index.known.map(|bits| sign_extend(bits, index.ty.bits()));
            let step = known.unwrap_or(1);
            let member = match position {
                0 => Some((ty, self.layouts.size(ty).wrapping_mul(step))),
                _ => self.layouts.member(ty, step),
            };
            if self.is_for_checks
                && let Some(&SizeAndAlign::Array(element, length @ 1..)) = self.layouts.shape(ty)
                && (position > 0 && space_of(pointer) == Space::Private && index.ty.lanes.is_none())
                && self.layouts.is_portable(element)
                && known.is_none_or(|index| index >= length)
            {
                let array = self.offset(pointer, self.long(std::mem::take(&mut constant)));
                (pointer, ty) = (self.subscript(array, element, length, index), element);
                continue;
            }
            let offset;
            (ty, offset) = member
                .filter(|_| index.ty.lanes.is_none())
                .ok_or_else(|| Error::unsupported("this address"))?;
            if known.is_some() {
                constant = constant.wrapping_add(offset);
                continue;
            }
            let index = self.resize(index, Type::LONG, true);
            pointer = self.offset(
                pointer,
                if offset == 1 { index } else { self.op(Op::IMul, &[index, self.long(offset)]) },
            );
        }
        Ok(Translated { pointee: Some(ty), ..self.offset(pointer, self.long(constant)) })
    }

    /// Runs `body` for each index below `count`. It turns the carried values into their next ones.
    pub fn repeat(
        &self,
        count: Translated,
        start: &[Translated],
        body: impl FnOnce(Translated, &[Translated]) -> Vec<Translated>,
    ) -> Vec<Translated> {
        let start = [start, &[self.zero(count.ty)]].concat();
        let places: Vec<_> = start.iter().map(|value| self.variable(value.ty, self.ty(value.ty))).collect();
        let [header, inside, exit] = [(); 3].map(|()| self.new_id());
        let go_on_with = |values: &[Translated]| {
            places.iter().zip(values).for_each(|(&place, &value)| _ = self.store(place, value, false));
            self.perform(Op::Branch, &[header]);
        };
        go_on_with(&start);
        self.perform(Op::Label, &[header]);
        let mut carried: Vec<_> = places.iter().map(|&place| self.load(place, false)).collect();
        let index = carried.remove(carried.len() - 1);
        self.perform(Op::BranchConditional, &[self.test(Op::ULessThan, &[index, count]).id, inside, exit]);
        self.perform(Op::Label, &[inside]);
        let mut next = body(index, &carried);
        next.push(self.op(Op::IAdd, &[index, self.like(index, 1)]));
        go_on_with(&next);
        self.perform(Op::Label, &[exit]);
        carried
    }

    pub fn copy(&self, [to, from, size]: [Translated; 3], alignment: u32, is_volatile: bool) -> Translated {
        let fits = |&ty: &Type| Some(self.layouts.size(ty)) == size.known && self.layouts.is_portable(ty);
        if let Some(ty) = to.pointee.filter(fits).or(from.pointee.filter(fits)) {
            let places = [to, from].map(|pointer| self.place_at(pointer, ty).id);
            return self.perform(Op::CopyMemory, &[&places, access(is_volatile)].concat());
        }
        self.perform(
            Op::CopyMemorySized,
            &[&[to.id, from.id, size.id][..], &aligned(is_volatile, alignment)].concat(),
        )
    }

    /// A copy between ranges that may overlap.
    pub fn move_bytes(&self, [to, from, size]: [Translated; 3], is_volatile: bool) -> Translated {
        let goes_up = self.compare(Op::ULessThan, to, from);
        let last = self.op(Op::ISub, &[size, self.like(size, 1)]);
        self.repeat(size, &[], |index, _| {
            let index = self.select(goes_up, index, self.op(Op::ISub, &[last, index]));
            let [to, from] = [to, from].map(|start| self.place_at(self.offset(start, index), Type::BYTE));
            self.store(to, self.load(from, is_volatile), is_volatile);
            Vec::new()
        });
        self.zero(Type::VOID)
    }

    pub fn fill(&self, [to, byte, size]: [Translated; 3], alignment: u32, is_volatile: bool) -> Translated {
        // Units of the data's own size keep a private array's accesses alike.
        let wanted = to.pointee.and_then(|ty| self.first_scalar(ty)).map_or(alignment, |ty| ty.bits() / 8);
        let bytes = 1u64 << wanted.trailing_zeros().min(size.known.map_or(0, u64::trailing_zeros)).min(3);
        let (unit, ones) = (Type::int(8 * bytes as u32), u64::MAX / 0xff);
        let pattern = match byte.known {
            Some(bits) => self.constant(unit, bits.wrapping_mul(ones)),
            None => self.op(Op::IMul, &[self.resize(byte, unit, false), self.constant(unit, ones)]),
        };
        let store = |offset| self.store(self.place_at(self.offset(to, offset), unit), pattern, is_volatile);
        match size.known.map(|size| size / bytes) {
            Some(count @ ..=UNROLLED_STORES) => {
                (0..count).for_each(|index| _ = store(self.long(index * bytes)))
            }
            count => {
                self.repeat(count.map_or(size, |count| self.long(count)), &[], |index, _| {
                    store(self.op(Op::IMul, &[index, self.like(index, bytes)]));
                    Vec::new()
                });
            }
        }
        self.zero(Type::VOID)
    }

    fn first_scalar(&self, ty: Type) -> Option<Type> {
        std::iter::successors(Some(ty), |&ty| Some(self.layouts.member(ty, 0)?.0)).last()
    }

    /// Refuses the types that have no values in SPIR-V.
    pub fn check_value_type(&self, ty: Type) -> Result<()> {
        if ty.lanes.is_some() && (ty.is_wide() || ty.bits() > 64) {
            return Err(Error::unsupported(format_args!("a vector of {}-bit numbers", ty.bits())));
        }
        Ok(())
    }
}
