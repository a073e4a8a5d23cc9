//! SPIR-V's types, laid out in memory as OpenCL C does and flattened into IR scalars.

use std::rc::Rc;

use spirv::{Dim, Op, StorageClass};
use weftcl_ir as ir;
use weftcl_ir::{HandleKind, ImageAccess, ImageShape};

use super::binary::{Id, Words};
use super::error::{Error, Result, refuse};
use super::limits::{MAX_INTEGER_BITS, MAX_TYPE_BYTES, MAX_TYPE_DEPTH, MAX_VALUE_SCALARS};
use super::scope::Scope;

pub struct Type {
    pub kind: TypeKind,
    /// What each scalar is, in a type other than an array or struct that has values.
    element: Option<ir::Type>,
    pub is_half: bool,
    pub is_bfloat: bool,
    /// The bits of a *wide* integer: one of any width that the IR lacks. It is a struct of pieces that cover its bytes.
    pub wide_bits: Option<u32>,
    pub size: u64,
    pub align: u64,
    /// How many scalars a value has.
    pub scalars: u64,
    depth: u32,
}

pub enum TypeKind {
    /// Void, a function or an opaque struct.
    Nothing,
    Scalar,
    Vector(Rc<Type>),
    Array(Rc<Type>, u64),
    /// Also a sampled image, whose members are the image and the sampler.
    Struct(Vec<StructMember>),
    /// The pointee is an id, because it may be declared later.
    Pointer(StorageClass, Id),
    /// The flag is set for a depth image.
    Image(ImageShape, ImageAccess, bool),
    Sampler,
    /// An event of either kind, or a reservation in a pipe.
    Opaque,
    Handle(HandleKind),
}

#[derive(Clone)]
pub struct StructMember {
    pub ty: Rc<Type>,
    pub offset: u64,
    pub first_scalar: u64,
}

/// Adjacent scalars in memory: one scalar, or a vector.
#[derive(Clone, Copy)]
pub struct ScalarRun {
    pub offset: u64,
    pub element: ir::Type,
    pub count: usize,
}

impl ScalarRun {
    /// The most scalars that one access of the IR moves.
    pub const LONGEST: usize = 16;

    pub fn accesses(self) -> impl Iterator<Item = ScalarRun> {
        (0..self.count).step_by(ScalarRun::LONGEST).map(move |done| ScalarRun {
            offset: self.offset + done as u64 * self.element.bytes(),
            count: ScalarRun::LONGEST.min(self.count - done),
            ..self
        })
    }
}

impl Type {
    /// The type that an instruction declares. `words` start at its id.
    pub fn declare(op: Op, words: Words<'_>, scope: &Scope<'_>) -> Result<Type> {
        use ir::Type::{Bool, F32, F64, I16, I32, I64};
        let ty = match op {
            Op::TypeVoid | Op::TypeFunction | Op::TypeOpaque => Type::empty(TypeKind::Nothing),
            Op::TypeBool => Type::single(TypeKind::Scalar, Bool),
            Op::TypeInt => match words.get(1)? {
                bits @ (8 | 16 | 32 | 64) => {
                    Type::single(TypeKind::Scalar, ir::Type::integer(u64::from(bits / 8)).unwrap_or(I64))
                }
                bits @ 1..=MAX_INTEGER_BITS => Type::wide_integer(bits),
                bits => refuse!("integers of {bits} bits are not supported"),
            },
            Op::TypeFloat => match words.get(1)? {
                16 if words.get(2).is_ok() => Type { is_bfloat: true, ..Type::single(TypeKind::Scalar, I16) },
                16 => Type { is_half: true, ..Type::single(TypeKind::Scalar, I16) },
                32 => Type::single(TypeKind::Scalar, F32),
                64 => Type::single(TypeKind::Scalar, F64),
                bits => refuse!("floats of {bits} bits are not supported"),
            },
            Op::TypeVector => Type::vector(scope.ty(words.get(1)?)?, words.get(2)?.into())?,
            Op::TypeArray => Type::array(scope.ty(words.get(1)?)?, scope.integer(words.get(2)?)?),
            Op::TypeRuntimeArray => Type::array(scope.ty(words.get(1)?)?, 0),
            Op::TypeStruct => {
                let members = words.skip(1).0.iter().map(|&id| scope.ty(id)).collect::<Result<_>>()?;
                Type::record(members, scope.module.decorations(words.get(0)?).is_packed)
            }
            Op::TypePointer | Op::TypeForwardPointer => {
                let Some(class) = StorageClass::from_u32(words.get(1)?) else {
                    refuse!("the storage class is unknown");
                };
                Type::single(TypeKind::Pointer(class, words.get(2).unwrap_or(0)), I64)
            }
            Op::TypeImage => Type::single(image(words)?, I64),
            Op::TypeSampler => Type::single(TypeKind::Sampler, I32),
            Op::TypeSampledImage => {
                let sampler = Rc::new(Type::single(TypeKind::Sampler, I32));
                Type::record(vec![scope.ty(words.get(1)?)?, sampler], false)
            }
            Op::TypeEvent | Op::TypeDeviceEvent | Op::TypeReserveId => Type::single(TypeKind::Opaque, I64),
            Op::TypeQueue => Type::single(TypeKind::Handle(HandleKind::Queue), I64),
            Op::TypePipe => {
                Type::single(TypeKind::Handle(HandleKind::Pipe { is_write: words.get(1)? != 0 }), I64)
            }
            _ => refuse!("the device does not support this type"),
        };
        if ty.depth > MAX_TYPE_DEPTH {
            refuse!("types nest more than {MAX_TYPE_DEPTH} deep");
        }
        if ty.size > MAX_TYPE_BYTES {
            refuse!("the type is larger than the limit of {MAX_TYPE_BYTES} bytes");
        }
        Ok(ty)
    }

    fn empty(kind: TypeKind) -> Type {
        let (is_half, is_bfloat, wide_bits) = Default::default();
        Type { kind, element: None, is_half, is_bfloat, wide_bits, size: 0, align: 1, scalars: 0, depth: 0 }
    }

    /// It is laid out as LLVM does.
    fn wide_integer(bits: u32) -> Type {
        let bytes = u64::from(bits.div_ceil(8));
        let sizes = std::iter::repeat_n(8, bytes as usize / 8)
            .chain([4, 2, 1].into_iter().filter(|size| bytes & size != 0));
        let pieces =
            sizes.filter_map(ir::Type::integer).map(|piece| Rc::new(Type::single(TypeKind::Scalar, piece)));
        let align = bytes.next_power_of_two().min(8);
        Type {
            wide_bits: Some(bits),
            size: bytes.next_multiple_of(align),
            align,
            ..Type::record(pieces.collect(), true)
        }
    }

    fn single(kind: TypeKind, element: ir::Type) -> Type {
        let size = element.bytes();
        Type { element: Some(element), size, align: size, scalars: 1, ..Type::empty(kind) }
    }

    fn vector(of: Rc<Type>, count: u64) -> Result<Type> {
        if !matches!(of.kind, TypeKind::Scalar | TypeKind::Pointer(..))
            || !(1..=MAX_VALUE_SCALARS).contains(&count)
        {
            refuse!("a vector holds up to {MAX_VALUE_SCALARS} scalars");
        }
        let size = of.size * count.next_power_of_two();
        Ok(Type { kind: TypeKind::Vector(of.clone()), size, align: size, scalars: count, ..*of })
    }

    fn array(of: Rc<Type>, count: u64) -> Type {
        Type {
            size: of.size.saturating_mul(count),
            align: of.align,
            scalars: of.scalars.saturating_mul(count),
            depth: of.depth + 1,
            ..Type::empty(TypeKind::Array(of, count))
        }
    }

    fn record(types: Vec<Rc<Type>>, is_packed: bool) -> Type {
        let mut record = Type::empty(TypeKind::Nothing);
        let mut members = Vec::with_capacity(types.len());
        for ty in types {
            let align = if is_packed { 1 } else { ty.align };
            let (offset, first_scalar) = (record.size.next_multiple_of(align), record.scalars);
            record.size = offset + ty.size;
            record.align = record.align.max(align);
            record.scalars += ty.scalars;
            record.depth = record.depth.max(ty.depth + 1);
            members.push(StructMember { ty, offset, first_scalar });
        }
        Type { kind: TypeKind::Struct(members), size: record.size.next_multiple_of(record.align), ..record }
    }

    pub fn element(&self) -> Result<ir::Type> {
        self.element.ok_or_else(|| Error::new("a scalar or vector type is needed"))
    }

    /// Whether the two agree in all that a walk over a constant relies on.
    pub fn is_shaped_as(&self, other: &Type) -> bool {
        let shape = |ty: &Type| (ty.size, ty.scalars, ty.depth, ty.element, std::mem::discriminant(&ty.kind));
        shape(self) == shape(other)
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self.kind, TypeKind::Array(..) | TypeKind::Struct(_))
    }

    /// A member of a struct, or an element of an array or vector.
    pub fn member(&self, index: u64) -> Result<StructMember> {
        let element = |ty: &Rc<Type>| StructMember {
            ty: ty.clone(),
            offset: ty.size * index,
            first_scalar: ty.scalars * index,
        };
        match &self.kind {
            TypeKind::Vector(of) if index < self.scalars => Ok(element(of)),
            TypeKind::Array(of, count) if index < *count => Ok(element(of)),
            TypeKind::Struct(members) if index < members.len() as u64 => Ok(members[index as usize].clone()),
            _ => refuse!("the type has no member {index}"),
        }
    }

    /// How many scalars a value has, if the type is small enough to have values.
    pub fn scalar_count(&self) -> Result<usize> {
        if self.scalars > MAX_VALUE_SCALARS {
            refuse!("a value of {} scalars is over the limit of {MAX_VALUE_SCALARS}", self.scalars);
        }
        Ok(self.scalars as usize)
    }

    /// Where a value's scalars are in memory, in order.
    pub fn runs(&self) -> Result<Vec<ScalarRun>> {
        self.scalar_count()?;
        let mut runs = Vec::new();
        self.collect_runs(0, &mut runs);
        Ok(runs)
    }

    fn collect_runs(&self, offset: u64, runs: &mut Vec<ScalarRun>) {
        match (&self.kind, self.element) {
            _ if self.scalars == 0 => {}
            (TypeKind::Array(of, count), _) => {
                (0..*count).for_each(|index| of.collect_runs(offset + index * of.size, runs));
            }
            (TypeKind::Struct(members), _) => {
                // Searching steps over empty members, of which there may be any number.
                let mut done = 0;
                while let Some(member) =
                    members.get(members.partition_point(|it| it.first_scalar + it.ty.scalars <= done))
                {
                    member.ty.collect_runs(offset + member.offset, runs);
                    done += member.ty.scalars;
                }
            }
            (_, element) => {
                runs.extend(element.map(|element| ScalarRun {
                    offset,
                    element,
                    count: self.scalars as usize,
                }));
            }
        }
    }

    /// The IR types of a value's scalars.
    pub fn flatten(&self) -> Result<Vec<ir::Type>> {
        Ok(self.runs()?.iter().flat_map(|run| std::iter::repeat_n(run.element, run.count)).collect())
    }
}

fn image(words: Words<'_>) -> Result<TypeKind> {
    let [_, _, dimension, depth, is_array, is_multisampled] = words.first()?;
    let shape = match (Dim::from_u32(dimension), is_array, is_multisampled) {
        (Some(Dim::Dim1D), 0, 0) => ImageShape::Line,
        (Some(Dim::Dim1D), 1, 0) => ImageShape::LineArray,
        (Some(Dim::DimBuffer), 0, 0) => ImageShape::Buffer,
        (Some(Dim::Dim2D), 0, 0) => ImageShape::Plane,
        (Some(Dim::Dim2D), 1, 0) => ImageShape::PlaneArray,
        (Some(Dim::Dim3D), 0, 0) => ImageShape::Volume,
        _ => refuse!("the device does not support this kind of image"),
    };
    let access = match words.get(8).unwrap_or(0) {
        0 => ImageAccess::ReadOnly,
        1 => ImageAccess::WriteOnly,
        _ => ImageAccess::ReadWrite,
    };
    Ok(TypeKind::Image(shape, access, depth == 1))
}
