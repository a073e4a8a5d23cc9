//! Gives an expression its value in one work-item.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use weftcl_ir::debug::{NumberKind, NumberType, SourceType};

use super::{Expression, Number, SourceValue, Storage, type_name};
use crate::Result;
use crate::view::ItemView;

pub type Numbers = SmallVec<[Number; 4]>;

/// Records that nest more deeply have no members.
const MAX_DEPTH: u32 = 16;

impl ItemView<'_> {
    pub fn evaluate(&self, expression: &Expression) -> Result<SourceValue> {
        match expression {
            Expression::Constant(number) => Ok((*number).into()),
            Expression::Name(name) => self.named(name),
            Expression::Unary(sign, operand) => self.unary(sign, self.evaluate(operand)?),
            Expression::Binary(sign, operands) => {
                let left = self.evaluate(&operands[0])?;
                let is_logical = matches!(*sign, "&&" | "||") && !matches!(left.ty, SourceType::Vector(..));
                if is_logical && self.is_true(&left)? == (*sign == "||") {
                    return Ok(Number::of_integer(Number::INT, (*sign == "||").into()).into());
                }
                self.binary(sign, left, self.evaluate(&operands[1])?)
            }
            Expression::Choice(parts) => self.evaluate(&parts[if self.holds(&parts[0])? { 1 } else { 2 }]),
            Expression::Index(operands) => {
                self.element(&self.evaluate(&operands[0])?, self.integer(&self.evaluate(&operands[1])?)?)
            }
            Expression::Member(whole, name) => self.member(&self.evaluate(whole)?, name),
            Expression::Cast(ty, operands) => self.cast(ty, &self.evaluate_all(operands)?),
            Expression::Call(name, operands) => self.call(name, &self.evaluate_all(operands)?),
        }
    }

    fn evaluate_all(&self, expressions: &[Expression]) -> Result<SmallVec<[SourceValue; 2]>> {
        expressions.iter().map(|it| self.evaluate(it)).collect()
    }

    pub fn holds(&self, condition: &Expression) -> Result<bool> {
        self.is_true(&self.evaluate(condition)?)
    }

    /// False if what can be evaluated rules the condition out.
    pub fn may_hold(&self, condition: &Expression) -> bool {
        match condition {
            Expression::Binary("&&", sides) => sides.iter().all(|side| self.may_hold(side)),
            Expression::Binary("||", sides) => sides.iter().any(|side| self.may_hold(side)),
            _ => self.holds(condition).unwrap_or(true),
        }
    }

    fn named(&self, name: &str) -> Result<SourceValue> {
        if let Some(variable) = self.variables().find(|&it| self.info.variables[it as usize].name == name) {
            return self.variable(variable);
        }
        // A variable might hide any of the rest.
        self.live()?;
        let mut values = self.info.enums.iter().flat_map(|it| &it.values);
        Ok(match name {
            "true" | "false" => Number::of_integer(Number::INT, (name == "true").into()),
            "NULL" => Number::of_integer(Number::ULONG, 0),
            "INFINITY" => Number::of_float(Number::FLOAT, f64::INFINITY),
            _ if self.info.variables.is_empty() => return Err(crate::NO_VARIABLES.into()),
            _ => {
                let value = values
                    .find(|it| it.0 == name)
                    .ok_or_else(|| format!("there is no variable {name} here"))?;
                Number::of_integer(Number::INT, value.1.into())
            }
        }
        .into())
    }

    pub(super) fn mismatch(&self, value: &SourceValue, wanted: &str) -> String {
        format!("a value of type {} is not {wanted}", type_name(&value.ty, self.info))
    }

    /// The components of a scalar or vector. A pointer or an array counts as its address.
    pub fn numbers(&self, value: &SourceValue) -> Result<Numbers> {
        let (ty, count) = match (&value.ty, &value.storage) {
            (&(SourceType::Number(ty) | SourceType::Enum(_, ty)), _) => (ty, 1),
            (&SourceType::Vector(ty, count), _) => (ty, count),
            (SourceType::Pointer(..) | SourceType::Image, _) => (Number::ULONG, 1),
            (SourceType::Sampler, _) => (Number::UINT, 1),
            (SourceType::Array(..), &Storage::At(bits)) => {
                return Ok(smallvec![Number { ty: Number::ULONG, bits }]);
            }
            _ => return Err(self.mismatch(value, "a number")),
        };
        let size = usize::from(ty.bytes);
        let split = |bytes: &[u8]| bytes.chunks(size).map(|bytes| Number::from_bytes(ty, bytes)).collect();
        match &value.storage {
            Storage::Bytes(bytes) => {
                Ok(split(bytes.get(..size * usize::from(count)).ok_or("the value is cut short")?))
            }
            &Storage::At(address) => Ok(split(&self.read(address, (size * usize::from(count)) as u64)?)),
        }
    }

    pub fn scalar(&self, value: &SourceValue) -> Result<Number> {
        let [number] = self.numbers(value)?[..] else { return Err(self.mismatch(value, "a scalar")) };
        Ok(number)
    }

    pub(super) fn integer(&self, value: &SourceValue) -> Result<i64> {
        let number = Some(self.scalar(value)?).filter(|number| !number.is_float());
        Ok(number.ok_or_else(|| self.mismatch(value, "an integer"))?.integer() as i64)
    }

    fn is_true(&self, value: &SourceValue) -> Result<bool> {
        Ok(self.scalar(value)?.is_true())
    }

    /// The type of a pointer, or of the one that an array decays to.
    fn as_pointer(&self, value: &SourceValue) -> Option<SourceType> {
        match (&value.ty, &value.storage) {
            (SourceType::Pointer(..), _) => Some(value.ty.clone()),
            (SourceType::Array(element, _), &Storage::At(address)) => {
                Some(self.pointer_to(element.clone(), address).ty)
            }
            _ => None,
        }
    }

    fn pointer_to(&self, pointee: Arc<SourceType>, address: u64) -> SourceValue {
        SourceValue::of_word(
            SourceType::Pointer(pointee, self.object_at(address).map(|it| it.space)),
            address,
        )
    }

    fn unary(&self, sign: &str, value: SourceValue) -> Result<SourceValue> {
        match (sign, &value.storage) {
            ("*", _) => return self.element(&value, 0),
            ("&", &Storage::At(address)) => return Ok(self.pointer_to(Arc::new(value.ty), address)),
            ("&", _) => return Err("the value has no address".into()),
            ("sizeof", _) => {
                return Ok(Number::of_integer(Number::ULONG, self.info.size_of(&value.ty).into()).into());
            }
            _ => {}
        }
        let ty = self.numbers(&value)?[0].ty;
        let ty = if matches!(value.ty, SourceType::Vector(..)) { ty } else { Number::promoted(ty) };
        let (operator, other) = match sign {
            "!" => ("==", 0),
            "~" => ("^", -1),
            "-" => ("*", -1),
            _ => ("*", 1),
        };
        self.binary(operator, value, Number::of_integer(ty, other).into())
    }

    pub(super) fn binary(&self, sign: &str, left: SourceValue, right: SourceValue) -> Result<SourceValue> {
        let stride = |pointer: &SourceType| match pointer {
            SourceType::Pointer(pointee, _) => self.info.size_of(pointee).max(1) as i64,
            _ => 1,
        };
        match (sign, self.as_pointer(&left), self.as_pointer(&right)) {
            ("@", ..) => {
                let count = u64::try_from(self.integer(&right)?).map_err(|_| "@ needs a count")?;
                let Storage::At(address) = left.storage else {
                    return Err("@ needs a value in memory".into());
                };
                Ok(SourceValue::at(SourceType::Array(Arc::new(left.ty), count), address))
            }
            ("-", Some(pointer), Some(_)) => {
                let bytes = self.integer(&left)?.wrapping_sub(self.integer(&right)?);
                Ok(Number::of_integer(Number::LONG, i128::from(bytes) / i128::from(stride(&pointer))).into())
            }
            ("+", None, Some(_)) => self.binary(sign, right, left),
            ("+" | "-", Some(pointer), None) => {
                let step = self.integer(&right)?.wrapping_mul(if sign == "+" { 1 } else { -1 });
                let address = self.integer(&left)?.wrapping_add(step.wrapping_mul(stride(&pointer)));
                Ok(SourceValue::of_word(pointer, address as u64))
            }
            _ => self.componentwise(&left, &right, matches!(sign, "<<" | ">>"), &|a, b, is_vector| match a
                .test(sign, b)
            {
                Some(answer) => Ok(truth(answer, a.ty, is_vector)),
                None => a.compute(sign, b),
            }),
        }
    }

    /// Brings both values to one type and length. With `is_shift`, that is the type of the first.
    pub(super) fn componentwise(
        &self,
        left: &SourceValue,
        right: &SourceValue,
        is_shift: bool,
        apply: &dyn Fn(Number, Number, bool) -> Result<Number>,
    ) -> Result<SourceValue> {
        let (a, b) = (self.numbers(left)?, self.numbers(right)?);
        let ty = match (a.len(), b.len()) {
            (1, 1) => {
                let ty = Number::common(a[0].ty, if is_shift { a[0].ty } else { b[0].ty });
                return apply(a[0].to(ty), b[0].to(ty), false).map(SourceValue::from);
            }
            (1, _) => b[0].ty,
            (_, 1) => a[0].ty,
            (one, other) if one == other && (is_shift || a[0].ty == b[0].ty) => a[0].ty,
            _ => return Err("the vectors have different types".into()),
        };
        let results =
            (0..a.len().max(b.len())).map(|at| apply(a[at % a.len()].to(ty), b[at % b.len()].to(ty), true));
        Ok(SourceValue::of_numbers(&results.collect::<Result<Numbers>>()?))
    }

    pub fn element(&self, whole: &SourceValue, index: i64) -> Result<SourceValue> {
        let (element, count) = match &whole.ty {
            SourceType::Array(element, count) if *count > 0 => ((**element).clone(), *count),
            SourceType::Vector(number, count) => (SourceType::Number(*number), (*count).into()),
            SourceType::Pointer(pointee, _) | SourceType::Array(pointee, _)
                if **pointee != SourceType::Void =>
            {
                let (base, size) = (self.scalar(whole)?.bits, self.info.size_of(pointee));
                let address = base.wrapping_add((index as u64).wrapping_mul(size));
                return match self.object_at(base).filter(|object| !object.region.contains(address, size)) {
                    Some(object) => {
                        let (name, offset) =
                            (self.name_of(&object), address.wrapping_sub(object.region.start()) as i64);
                        Err(format!(
                            "that is at offset {offset} of {name}, which has {} bytes",
                            object.region.size()
                        ))
                    }
                    None => Ok(SourceValue::at((**pointee).clone(), address)),
                };
            }
            _ => return Err(self.mismatch(whole, "an array, a vector or a pointer to a value")),
        };
        if index as u64 >= count {
            return Err(format!("there is no element {index} among {count}"));
        }
        let offset = self.info.size_of(&element).wrapping_mul(index as u64);
        Ok(whole.part(element, offset))
    }

    fn member(&self, whole: &SourceValue, name: &str) -> Result<SourceValue> {
        let missing = || format!("{} has no member {name}", type_name(&whole.ty, self.info));
        let &SourceType::Vector(_, count) = &whole.ty else {
            return self
                .members(whole)
                .into_iter()
                .find(|it| it.0 == name)
                .map(|it| it.1)
                .ok_or_else(missing);
        };
        let places = swizzle(name, count.into()).ok_or_else(missing)?;
        if let [only] = places[..] {
            return self.element(whole, only as i64);
        }
        let all = self.numbers(whole)?;
        let pick = |&place: &usize| all.get(place).copied().unwrap_or(Number { bits: 0, ..all[0] });
        Ok(SourceValue::of_numbers(&Numbers::from_iter(places.iter().map(pick))))
    }

    /// The named members of a record, among them those of its unnamed ones.
    pub fn members(&self, whole: &SourceValue) -> Vec<(&str, SourceValue)> {
        const MOST: usize = 1 << 16;
        let (mut found, mut waiting) = (Vec::new(), vec![("", whole.clone(), 0)]);
        for _ in 0..MOST {
            match waiting.pop() {
                Some((
                    "",
                    value @ SourceValue { ty: SourceType::Record(record), .. },
                    depth @ ..MAX_DEPTH,
                )) => {
                    let members = self.info.records[record as usize].members.iter().rev();
                    waiting.extend(
                        members.map(|it| (it.name.as_str(), value.part(it.ty.clone(), it.offset), depth + 1)),
                    );
                }
                Some(("", ..)) => {}
                Some((name, value, _)) => found.push((name, value)),
                None => break,
            }
        }
        found
    }

    fn cast(&self, ty: &SourceType, operands: &[SourceValue]) -> Result<SourceValue> {
        match (ty, operands) {
            (&(SourceType::Number(to) | SourceType::Enum(_, to)), [value]) => {
                Ok(SourceValue::of_word(ty.clone(), self.scalar(value)?.to(to).bits))
            }
            (SourceType::Pointer(..), [value]) => {
                Ok(SourceValue::of_word(ty.clone(), self.integer(value)? as u64))
            }
            (&SourceType::Vector(to, count), _) => {
                let mut numbers = Numbers::new();
                for operand in operands {
                    numbers.extend(self.numbers(operand)?.iter().map(|number| number.to(to)));
                }
                match numbers[..] {
                    [only] => Ok(SourceValue::of_numbers(&vec![only; count.into()])),
                    _ if numbers.len() == usize::from(count) => Ok(SourceValue::of_numbers(&numbers)),
                    _ => Err(format!("{} needs {count} components", type_name(ty, self.info))),
                }
            }
            _ => Err(format!("nothing can be cast to {}", type_name(ty, self.info))),
        }
    }
}

/// True is 1 for scalars, and -1 for vectors.
pub fn truth(answer: bool, operand: NumberType, is_vector: bool) -> Number {
    match is_vector {
        true => Number::of_integer(NumberType { kind: NumberKind::Signed, ..operand }, -i128::from(answer)),
        false => Number::of_integer(Number::INT, answer.into()),
    }
}

fn swizzle(name: &str, count: usize) -> Option<Vec<usize>> {
    let room = count.next_power_of_two();
    let places: Vec<usize> = match name {
        "lo" => return Some((0..room / 2).collect::<Vec<_>>()).filter(|places| !places.is_empty()),
        "hi" => return Some((room / 2..room).collect()),
        "even" => return Some((0..room).step_by(2).collect()),
        "odd" => return Some((1..room).step_by(2).collect::<Vec<_>>()).filter(|places| !places.is_empty()),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => {
                digits.chars().map(|it| Some(it.to_digit(16)? as usize)).collect::<Option<_>>()?
            }
            None => name.chars().map(|it| "xyzw".find(it).or("rgba".find(it))).collect::<Option<_>>()?,
        },
    };
    ((1..=16).contains(&places.len()) && places.iter().all(|&place| place < count)).then_some(places)
}
