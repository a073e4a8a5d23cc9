//! Splits an address by uniformity into a uniform base, constant per-lane offsets and an index.

use weftcl_ir::analysis::{Extension, Interval, Sum, Term};
use weftcl_ir::{Arith, Definition, Op, Type, Value};

use super::Vectoriser;
use crate::uniformity::{Pattern, Uniformity};

/// The addresses `base + offsets[lane] + index[lane] * scale`.
pub struct Addresses {
    /// The base, without its constant.
    pub root: Value,
    pub shared: Option<Value>,
    pub constant: i64,
    pub offsets: Vec<i64>,
    pub index: LaneIndex,
    pub extension: Extension,
    pub scale: i64,
}

pub enum LaneIndex {
    None,
    /// An affine 32-bit index that may wrap within the batch, as its first lane and its pattern.
    Affine(Value, Vec<i64>),
    /// A varying index. `range` bounds its active lanes, and the indices are consecutive if the lanes of the scalar
    /// IR's value `leaf` are.
    Vector {
        lanes: Value,
        range: Option<Interval>,
        leaf: Option<Value>,
    },
}

/// How a term's lanes differ once it is extended.
enum Spread {
    /// They differ by this pattern. The flag tells whether the first lane is sign-extended.
    Sure(Pattern, bool),
    Unsure(Pattern),
    Varying,
}

impl Vectoriser<'_, '_> {
    fn spread_of(&self, term: &Term) -> Spread {
        let (uniformity, patterns, is_signed) = (
            self.uniformity(term.value),
            &self.input.uniformities.patterns,
            term.extension == Extension::Signed,
        );
        let Some(pattern) = uniformity.pattern() else { return Spread::Varying };
        if uniformity.is_uniform()
            || term.extension == Extension::None
            || patterns.never_wraps(uniformity, Type::I32)
        {
            Spread::Sure(pattern, is_signed)
        } else if patterns.survives_extension(
            pattern,
            Type::I32,
            is_signed,
            self.facts.ranges.at(term.value, self.block),
        ) {
            Spread::Sure(pattern, true)
        } else {
            Spread::Unsure(pattern)
        }
    }

    /// Decomposes an address. Splitting a varying 32-bit sum exposes more uniform terms, but makes its check cost more.
    pub fn sum_of(&self, address: Value, splits_vectors: bool) -> Sum {
        let function = &self.body.function;
        let may_split = |value| {
            splits_vectors
                || function.type_of(value) == Type::I64
                || self.uniformity(value) != Uniformity::Varying
        };
        Sum::of(function, &self.facts.ranges, (address, self.block), &may_split)
    }

    pub fn steps_of(&self, pattern: Pattern, scale: i64) -> Vec<i64> {
        self.input.uniformities.patterns.lanes(pattern)[..self.lanes()]
            .iter()
            .map(|step| step.wrapping_mul(scale))
            .collect()
    }

    /// Returns `None` if the access needs a vector of full addresses.
    pub fn addresses(&mut self, sum: &Sum) -> Option<Addresses> {
        let mut offsets = self.steps_of(self.uniformity(sum.root).pattern()?, 1);
        let loose = |term: &&Term| !matches!(self.spread_of(term), Spread::Sure(..));
        let loose: Vec<Spread> = sum.terms.iter().filter(loose).map(|term| self.spread_of(term)).collect();
        let is_regular = matches!(loose[..], [] | [Spread::Unsure(_)]);
        // The terms of outer loops come first, so that their sum can be hoisted out of the inner ones.
        let mut terms = sum.terms.to_vec();
        terms.sort_by_key(|term| self.homes[term.value].map(|home| self.body.schedule.position(home)));
        let (mut shared, mut indexed) = (None, Vec::new());
        for term in terms {
            match self.spread_of(&term) {
                Spread::Sure(pattern, is_signed) if is_regular || pattern == Pattern::FLAT => {
                    offsets
                        .iter_mut()
                        .zip(self.steps_of(pattern, term.scale))
                        .for_each(|(it, step)| *it = it.wrapping_add(step));
                    let first = self.held(term.value);
                    let wide = self.b.resize(first, Type::I64, is_signed);
                    let part = self.b.with_constant(Arith::Mul, wide, term.scale as u64);
                    shared = Some(shared.map_or(part, |shared| self.b.arith(Arith::Add, &[shared, part])));
                }
                _ => indexed.push(term),
            }
        }
        let (index, extension, scale) = match (&indexed[..], &loose[..]) {
            ([], _) => (LaneIndex::None, Extension::Signed, 0),
            (&[Term { value, extension, scale }], &[Spread::Unsure(pattern)]) => {
                (LaneIndex::Affine(self.held(value), self.steps_of(pattern, 1)), extension, scale)
            }
            _ => self.index_vector(&indexed)?,
        };
        Some(Addresses {
            root: self.held(sum.root),
            shared,
            constant: sum.constant,
            offsets,
            index,
            extension,
            scale,
        })
    }

    /// Combines the terms into one 32-bit index, if they fit.
    fn index_vector(&mut self, terms: &[Term]) -> Option<(LaneIndex, Extension, i64)> {
        let gcd = |mut a: u64, mut b: u64| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a
        };
        let scale = Some(terms.iter().fold(0, |all, term| gcd(all, term.scale.unsigned_abs())))
            .filter(|&it| it <= 1 << 20)? as i64;
        let add = |sum: Interval, term: &Term| {
            sum.plus(term.range(&self.facts.ranges, self.block).scaled(term.scale / scale)?)
        };
        let range = terms.iter().try_fold(Interval(0, 0), add).filter(|range| range.fits(Type::I32));
        let extension = match terms {
            _ if range.is_some() => Extension::Signed,
            [only] if only.extension == Extension::Unsigned && only.scale == scale => Extension::Unsigned,
            _ => return None,
        };
        let parts = terms.iter().map(|term| {
            let lanes = self.vector(term.value);
            let narrow = self.b.resize(lanes, Type::I32, false);
            self.b.with_constant(Arith::Mul, narrow, (term.scale / scale) as u64)
        });
        let parts: Vec<Value> = parts.collect();
        let lanes = parts[1..].iter().fold(parts[0], |sum, &part| self.b.arith(Arith::Add, &[sum, part]));
        let leaf =
            if let [only] = terms { self.leaf_of(only.value).filter(|_| only.scale == scale) } else { None };
        Some((LaneIndex::Vector { lanes, range, leaf }, extension, scale))
    }

    /// Strips the uniform addends from a value, and returns the rest if its lanes are likely to be consecutive.
    pub fn leaf_of(&self, mut value: Value) -> Option<Value> {
        while let Some((Arith::Add, &[a, b])) = self.body.function.as_arith(value)
            && let Some(&other) = [(a, b), (b, a)]
                .iter()
                .find(|(it, _)| self.uniformity(*it).is_uniform())
                .map(|(_, other)| other)
        {
            value = other;
        }
        self.follows_the_lanes(value, 6).then_some(value)
    }

    /// Whether the value is made from the lane's number by clamping, wrapping and the like.
    fn follows_the_lanes(&self, value: Value, depth: u32) -> bool {
        use Arith::*;
        let function = &self.body.function;
        match (self.uniformity(value), function.as_arith(value)) {
            (Uniformity::Affine(pattern, _), _) => {
                self.steps_of(pattern, 1).into_iter().eq(0..self.lanes() as i64)
            }
            (_, Some((op, args))) => {
                depth > 0
                    && matches!(
                        op,
                        Add | Sub
                            | SMin
                            | SMax
                            | UMin
                            | UMax
                            | Select
                            | And
                            | URem
                            | SRem
                            | SExtend
                            | UExtend
                            | Truncate
                    )
                    && args.iter().any(|&arg| self.follows_the_lanes(arg, depth - 1))
            }
            (_, None) => match function.values[value].definition {
                Definition::Parameter(block) if depth > 0 => {
                    let place =
                        function.blocks[block].params.iter().position(|&param| param == value).unwrap_or(0);
                    let first = self.body.schedule.cfg.predecessors(block).first();
                    let edge = first.and_then(|&from| {
                        function.blocks[from].terminator.edges().iter().find(|it| it.target == block)
                    });
                    edge.is_none_or(|edge| self.follows_the_lanes(edge.args[place], depth - 1))
                }
                _ => function.producer(value).is_some_and(|inst| matches!(inst.op, Op::Phase(_))),
            },
        }
    }
}
