//! The OpenCL.std instructions that touch memory or whole vectors. `expand` has the formulas.

use smallvec::smallvec;
use spirv::OpenclStd100Op as Std;
use weftcl_ir as ir;
use weftcl_ir::Type::{I16, I32, I64};
use weftcl_ir::{Arith, Rounding, Service, Value, Values};

use super::Lowerer;
use super::probes::Style;
use crate::binary::Words;
use crate::decode::InstructionSet;
use crate::error::{Result, refuse};
use crate::expand::{Emit, loose};
use crate::types::{ScalarRun, Type};
use crate::{decorations, expand};

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn extended(&mut self, ty: &Type, words: Words<'m>) -> Result<Values> {
        let [set, number] = words.first()?;
        if self.scope.module.instruction_sets.get(&set) != Some(&InstructionSet::OpenCl) {
            refuse!("%{set} is not an instruction set");
        }
        let Some(op) = Std::from_u32(number) else { refuse!("OpenCL.std has no instruction {number}") };
        self.standard(op, ty, words.skip(2)).map_err(|error| error.within(format_args!("{op:?}")))
    }

    pub(super) fn standard(&mut self, op: Std, ty: &Type, words: Words<'m>) -> Result<Values> {
        use Std::*;
        match op {
            prefetch => Ok(Values::new()),
            printf => {
                let args = self.concatenate(words.0)?;
                Ok(self.b.emit(ir::Op::Service(Service::Printf), &args, &[I32]))
            }
            vloadn | vload_half | vload_halfn | vloada_halfn => self.vector_load(op, ty, words),
            vstoren | vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r | vstorea_halfn
            | vstorea_halfn_r => self.vector_store(op, words),
            shuffle | shuffle2 => self.shuffle(words),
            fract | modf | frexp | sincos | lgamma_r | remquo => self.with_stored_result(op, ty, words),
            cross | distance | length | normalize | fast_distance | fast_length | fast_normalize => {
                self.geometric(op, ty, words)
            }
            _ => {
                let widens = !matches!(op, fabs | copysign | nextafter | nan | select | bitselect);
                let context = expand::ExpandOptions {
                    result: ty.element()?,
                    is_half: ty.is_half,
                    is_vector: ty.scalars > 1,
                    fast_math: self.program.options.math.fast,
                    has_fma: self.program.options.has_fma,
                    narrows_mul24: self.program.options.device.is_loose,
                };
                self.probe_mul24(op, words)?;
                let options = self.program.options;
                self.arithmetic(ty, words.0, widens, &|b, args| {
                    let inexact =
                        if options.device.is_loose { loose::standard } else { expand::relaxed::standard };
                    let loose = (!ty.is_half).then(|| inexact(b, op, args, &options)).flatten();
                    let result = loose.or_else(|| expand::standard(b, op, args, context))?;
                    Some(loose::coarsen(b, op, result, &options))
                })
            }
        }
    }

    /// The address of the vector that an offset and a pointer name.
    fn vector_address(&mut self, op: Std, run: ScalarRun, words: Words<'m>) -> Result<(Value, Style)> {
        let (offset, start) = (self.integer(words.get(0)?, I64, false)?, self.scalar(words.get(1)?)?);
        let is_aligned = matches!(op, Std::vloada_halfn | Std::vstorea_halfn | Std::vstorea_halfn_r);
        let stride = if is_aligned { run.count.next_power_of_two() } else { run.count };
        let size = run.element.bytes() * stride as u64;
        let style = Style { alignment: if is_aligned { size } else { run.element.bytes() }, ..Style::PLAIN };
        Ok((self.b.element_address(start, offset, size), style))
    }

    fn vector_load(&mut self, op: Std, ty: &Type, words: Words<'m>) -> Result<Values> {
        let to = ty.element()?;
        let run = ScalarRun {
            offset: 0,
            element: if op == Std::vloadn { to } else { I16 },
            count: ty.scalars as usize,
        };
        let (address, style) = self.vector_address(op, run, words)?;
        let parts = self.load_runs(address, &[run], style);
        let convert =
            |&part: &Value| expand::convert(&mut self.b, spirv::Op::FConvert, part, to, None, false);
        Ok(if run.element == to { parts } else { parts.iter().map(convert).collect() })
    }

    fn vector_store(&mut self, op: Std, words: Words<'m>) -> Result<Values> {
        let data = self.operand(words.get(0)?)?;
        let (mut element, mut parts) = (data.ty.element()?, data.parts);
        if op != Std::vstoren && !data.ty.is_half {
            let rounding = words.get(3).map_or(Ok(Rounding::NearestEven), decorations::rounding)?;
            parts.iter_mut().for_each(|part| *part = self.b.round_to_half(*part, rounding));
            element = I16;
        }
        let run = ScalarRun { offset: 0, element, count: parts.len() };
        let (address, style) = self.vector_address(op, run, words.skip(1))?;
        self.store_runs(address, &[run], &parts, style);
        Ok(Values::new())
    }

    fn shuffle(&mut self, words: Words<'m>) -> Result<Values> {
        let Some((&mask, sources)) = words.0.split_last() else { refuse!("an operand is missing") };
        let (choices, mask) = (self.concatenate(sources)?, self.parts(mask)?);
        if !choices.len().is_power_of_two() || choices.len().max(mask.len()) > 32 {
            refuse!("{} components cannot be shuffled", choices.len());
        }
        let choose = |&index: &Value| {
            let last = choices.len() - 1;
            let index = self.b.with_constant(Arith::And, index, last as u64);
            self.b.pick(index, &choices[..last], choices[last])
        };
        Ok(mask.iter().map(choose).collect())
    }

    /// The functions whose last operand says where to put a second result.
    fn with_stored_result(&mut self, op: Std, ty: &Type, words: Words<'m>) -> Result<Values> {
        let pointer = if op == Std::remquo { 2 } else { 1 };
        let [x, y] = self.float_vectors(Words(&[words.get(0)?, words.get(pointer - 1)?]))?;
        let (address, stored) = self.pointer(words.get(pointer)?)?;
        let pairs = x.iter().zip(&y).map(|(&x, &y)| expand::two_results(&mut self.b, op, x, y, ty.is_half));
        let (first, second): (Values, Values) = pairs.unzip();
        let second = self.narrowed(&stored, second);
        self.store_runs(address, &stored.runs()?, &second, Style::PLAIN);
        Ok(self.narrowed(ty, first))
    }

    fn geometric(&mut self, op: Std, ty: &Type, words: Words<'m>) -> Result<Values> {
        use Std::*;
        // The square of a half fits a float, so its length needs no guard either.
        let is_fast =
            matches!(op, fast_distance | fast_length | fast_normalize) || self.program.options.math.fast;
        let parts = match op {
            cross => {
                let [x, y] = self.float_vectors(words)?;
                let Some(product) = expand::cross(&mut self.b, &x, &y) else {
                    refuse!("the vectors must have 3 or 4 components");
                };
                product
            }
            distance | fast_distance => {
                let [x, y] = self.float_vectors(words)?;
                let between: Values =
                    x.iter().zip(y).map(|(&x, y)| self.b.arith(Arith::FSub, &[x, y])).collect();
                smallvec![expand::length(
                    &mut self.b,
                    &between,
                    is_fast || ty.is_half,
                    self.program.options.has_fma
                )]
            }
            length | fast_length => {
                let [x] = self.float_vectors(words)?;
                smallvec![expand::length(
                    &mut self.b,
                    &x,
                    is_fast || ty.is_half,
                    self.program.options.has_fma
                )]
            }
            _ => {
                let [x] = self.float_vectors(words)?;
                expand::normalize(&mut self.b, &x, is_fast, self.program.options.has_fma)
            }
        };
        Ok(self.narrowed(ty, parts))
    }
}
