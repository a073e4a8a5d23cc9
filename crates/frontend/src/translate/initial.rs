//! A variable's initial value, laid out as bytes and addresses, and then written as a struct of short arrays.
//! So neither its type nor its length matters.

use spirv::Op;
use weftcl_spirv::MAX_INITIALIZED_BYTES;

use super::memory::TypedPointer;
use super::{Id, Translated, Writer};
use crate::llvm;
use crate::llvm::{Error, Layouts, LlvmKind, LlvmOperand, LlvmTerm, Opcode, Result, Space, Type};

/// The words in one array, and the members of one struct. An instruction holds up to 65,535 operands.
const GROUP: usize = 8192;

#[derive(Default)]
pub struct Initializer<'a> {
    /// The leading bytes. The rest is zero.
    bytes: Vec<u8>,
    /// Where the address of a variable is added, in rising order.
    addresses: Vec<(u64, &'a str)>,
}

/// A number, or that many bytes past a variable's address.
type InitialScalar<'a> = (u64, Option<&'a str>);

enum InitialPart<'i, 'a> {
    Zeros(u64),
    /// Whole words, or less than one.
    Data(&'i [u8]),
    Address(&'a str, u64),
}

fn not_constant() -> Error {
    Error::unsupported("this initial value")
}

impl<'a> Initializer<'a> {
    /// `room` is what is left of the limit on all initial values.
    pub fn new(initial: &LlvmOperand<'a>, layouts: &Layouts, room: &mut u64) -> Result<Initializer<'a>> {
        let mut image = Initializer::default();
        image.add(initial, 0, layouts)?;
        *room = room.checked_sub(image.bytes.len() as u64).ok_or(Error::TooMuchData)?;
        if image.bytes.len() as u64 > layouts.size(initial.ty) { Err(not_constant()) } else { Ok(image) }
    }

    fn add(&mut self, constant: &LlvmOperand<'a>, offset: u64, layouts: &Layouts) -> Result<()> {
        let size = layouts.size(constant.ty);
        let place = |index| {
            layouts.member(constant.ty, index).map(|it| offset.saturating_add(it.1)).ok_or_else(not_constant)
        };
        match &constant.term {
            LlvmTerm::Zero | LlvmTerm::Undefined => Ok(()),
            LlvmTerm::Text(text) => self.write(offset, &llvm::unescape(text)),
            LlvmTerm::Bits(words) => {
                self.write(offset, &words.map(u64::to_le_bytes).as_flattened()[..size.min(24) as usize])
            }
            LlvmTerm::Elements(parts) => {
                parts.iter().zip(0..).try_for_each(|(part, index)| self.add(part, place(index)?, layouts))
            }
            LlvmTerm::Splat(part) if part.ty.lanes.is_none() => (0..constant.ty.lanes.unwrap_or(0))
                .try_for_each(|lane| self.add(part, place(lane.into())?, layouts)),
            LlvmTerm::Expression(cast) if matches!(cast.opcode, Opcode::Cast(Op::Bitcast, _)) => {
                self.add(cast.operands.first().ok_or_else(not_constant)?, offset, layouts)
            }
            _ => {
                let (bits, base) = evaluate(constant, layouts)
                    .filter(|it| it.1.is_none() || size == 8)
                    .ok_or_else(not_constant)?;
                self.addresses.extend(base.map(|name| (offset, name)));
                self.write(offset, &bits.to_le_bytes()[..size.min(8) as usize])
            }
        }
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let added = offset
            .checked_sub(self.bytes.len() as u64)
            .ok_or_else(not_constant)?
            .saturating_add(bytes.len() as u64);
        if added > MAX_INITIALIZED_BYTES - self.bytes.len() as u64 {
            return Err(Error::TooMuchData);
        }
        self.bytes.try_reserve(added as usize).map_err(|_| Error::OutOfMemory)?;
        self.bytes.resize(offset as usize, 0);
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn pieces(&self, size: u64) -> Vec<InitialPart<'_, 'a>> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        let ends = self.addresses.iter().map(|&(offset, name)| (offset as usize, Some(name)));
        for (end, name) in ends.chain([(self.bytes.len(), None)]) {
            let (words, rest) = self.bytes[done..end].split_at((end - done) / 8 * 8);
            for data in words.chunks(8 * GROUP).chain(rest.chunks(8)) {
                let is_zero = data.iter().all(|&byte| byte == 0);
                pieces.push(if is_zero {
                    InitialPart::Zeros(data.len() as u64)
                } else {
                    InitialPart::Data(data)
                });
            }
            if let Some((name, &addend)) = name.zip(self.bytes[end..].first_chunk()) {
                pieces.push(InitialPart::Address(name, u64::from_le_bytes(addend)));
                done = end + 8;
            }
        }
        pieces.extend(
            size.checked_sub(self.bytes.len() as u64).filter(|&rest| rest > 0).map(InitialPart::Zeros),
        );
        pieces
    }

    pub fn has_addresses(&self) -> bool {
        !self.addresses.is_empty()
    }

    /// The type and the constant. An address is null where `find` gives no variable.
    pub fn declare(
        &self,
        size: u64,
        w: &Writer<'_>,
        find: impl Fn(&str) -> Option<TypedPointer>,
    ) -> Result<(Id, Id)> {
        let pointer = Type::scalar(LlvmKind::Pointer(Space::Generic));
        let piece = |piece| {
            w.check_limits()?;
            Ok(match piece {
                InitialPart::Zeros(count) => {
                    let ty = w.array_type(w.ty(Type::BYTE), count);
                    (ty, w.declare(Op::ConstantNull, &[ty]))
                }
                InitialPart::Data(bytes) => {
                    let parts: Vec<Translated> = match bytes.as_chunks() {
                        ([], _) => bytes.iter().map(|&byte| w.constant(Type::BYTE, byte.into())).collect(),
                        (words, _) => words.iter().map(|&word| w.long(u64::from_le_bytes(word))).collect(),
                    };
                    let ty = w.array_type(w.ty(parts[0].ty), parts.len() as u64);
                    (
                        ty,
                        w.declare(
                            Op::ConstantComposite,
                            &Vec::from_iter([ty].into_iter().chain(parts.iter().map(|it| it.id))),
                        ),
                    )
                }
                InitialPart::Address(name, addend) => {
                    let step = |op: Op, operands: &[Id]| {
                        w.declare(Op::SpecConstantOp, &[&[w.ty(pointer), op as u32], operands].concat())
                    };
                    let start = find(name).map(|variable| step(Op::Bitcast, &[variable.id]));
                    (
                        w.ty(pointer),
                        start.map_or(w.zero(pointer).id, |start| {
                            step(Op::PtrAccessChain, &[start, w.long(addend).id])
                        }),
                    )
                }
            })
        };
        let record = |members: &[(Id, Id)]| {
            let (types, constants): (Vec<Id>, Vec<Id>) = members.iter().copied().unzip();
            let ty = w.record_type(&types, true);
            (ty, w.declare(Op::SpecConstantComposite, &[&[ty], &constants[..]].concat()))
        };
        let members = self.pieces(size).into_iter().map(piece).collect::<Result<Vec<_>>>()?;
        Ok(match members[..] {
            [only] => only,
            _ => record(&members.chunks(GROUP).map(record).collect::<Vec<_>>()),
        })
    }
}

fn evaluate<'a>(constant: &LlvmOperand<'a>, layouts: &Layouts) -> Option<InitialScalar<'a>> {
    let operation = match &constant.term {
        LlvmTerm::Global(name) => return Some((0, Some(name))),
        LlvmTerm::Expression(operation) => operation,
        _ => return Some((super::arithmetic::sign_extend(constant.number()?, constant.ty.bits()), None)),
    };
    let operands: Vec<_> =
        operation.operands.iter().map(|it| evaluate(it, layouts)).collect::<Option<_>>()?;
    match (operation.opcode, &operands[..]) {
        (Opcode::Cast(Op::Bitcast | Op::ConvertPtrToU | Op::ConvertUToPtr, _), &[same]) => Some(same),
        (Opcode::Cast(Op::UConvert, to), &[same]) if to.bits() < operation.operands[0].ty.bits() => {
            Some(same)
        }
        (Opcode::Binary(Op::IAdd), &[(a, base), (b, None)] | &[(a, None), (b, base)]) => {
            Some((a.wrapping_add(b), base))
        }
        (Opcode::Binary(Op::ISub), &[(a, base), (b, None)]) => Some((a.wrapping_sub(b), base)),
        (Opcode::Binary(Op::ISub), &[(a, first), (b, second)]) if first == second => {
            Some((a.wrapping_sub(b), None))
        }
        (Opcode::Address(ty), &[(start, base), (steps, None), ref indices @ ..]) => {
            let first = (ty, start.wrapping_add(layouts.size(ty).wrapping_mul(steps)));
            let enter = |(ty, so_far): (Type, u64), index: &InitialScalar<'_>| {
                layouts.member(ty, index.0).map(|(member, offset)| (member, so_far.wrapping_add(offset)))
            };
            Some((indices.iter().try_fold(first, enter)?.1, base))
        }
        _ => None,
    }
}
