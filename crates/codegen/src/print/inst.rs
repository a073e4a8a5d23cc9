//! Prints each operation of the vector IR as LLVM IR.

use weftcl_ir::{Arith, Atomic, InstData, SubGroup, Type, TypeRole, Value};

use super::Printer;
use super::text::{LlvmType, LlvmValue, Text, list};
use crate::vector::{Ty, VectorOp, constant_lanes};

impl Printer<'_> {
    pub fn inst(&mut self, inst: &InstData<VectorOp>) {
        let args: Vec<LlvmValue> = inst.args.iter().map(|&arg| self.operand(arg)).collect();
        match (inst.op, &inst.results[..]) {
            (VectorOp::Call(callee), results) => {
                let types = self.result_struct(self.code.types_of(results));
                let packed = self.text.assign_untyped(format_args!(
                    "call fastcc {types} @function{callee}(ptr %frame, {})",
                    list(args)
                ));
                for (field, &result) in results.iter().enumerate() {
                    let ty = self.held_type(self.code.type_of(result));
                    self.values[result] =
                        Some(self.text.assign(ty, format_args!("extractvalue {types} {packed}, {field}")));
                }
            }
            (_, &[result]) => self.values[result] = Some(self.value(inst, &args, result)),
            _ => self.effect(inst, &args),
        }
    }

    /// Converts a mask to the vector of `i1` that LLVM's selects take.
    fn predicate(&mut self, mask: Value) -> LlvmValue {
        let held = self.operand(mask);
        match &self.bits[mask] {
            _ if held.ty.element == Type::Bool => held,
            Some((block, bits)) if *block == self.block => bits.clone(),
            _ => self.text.compare("icmp slt", &held, &held.like(0)),
        }
    }

    /// A scalar as a lane of a vector of this type.
    fn as_lane(&mut self, scalar: &LlvmValue, vector: Ty) -> LlvmValue {
        self.text.convert("sext", scalar, vector.element)
    }

    fn arith(&mut self, op: Arith, inst: &InstData<VectorOp>, args: &[LlvmValue]) -> LlvmValue {
        let (result, first) = (self.code.type_of(inst.results[0]), inst.args[0]);
        let takes_bits =
            op == Arith::Select || op == Arith::UExtend && self.code.type_of(first).element == Type::Bool;
        let shared = self.code.producer(first).filter(|it| op == Arith::Select && it.op == VectorOp::Splat);
        let condition = shared
            .map(|splat| self.operand(splat.args[0]))
            .or_else(|| takes_bits.then(|| self.predicate(first)));
        let args: Vec<&LlvmValue> = condition.iter().chain(&args[condition.iter().len()..]).collect();
        let value = self.text.arith(op, &args, result.element);
        if op.signature().1 != TypeRole::Flag {
            return value;
        }
        self.bits[inst.results[0]] = Some((self.block, value.clone()));
        self.text.convert("sext", &value, self.held_type(result).element)
    }

    fn value(&mut self, inst: &InstData<VectorOp>, args: &[LlvmValue], result: Value) -> LlvmValue {
        use VectorOp::*;
        let (ty, code) = (self.held_type(self.code.type_of(result)), self.code);
        let spelt = LlvmType(ty);
        match inst.op {
            Arith(op) => self.arith(op, inst, args),
            HiddenZero => self.text.assign(ty, format_args!(r#"call {spelt} asm "", "=r,0"({spelt} 0)"#)),
            FromHalf | ToHalf => {
                let (half, casts) = (
                    Text::foreign(&args[0], "half"),
                    if inst.op == FromHalf { ["bitcast", "fpext"] } else { ["fptrunc", "bitcast"] },
                );
                let halves = self.text.assign_untyped(format_args!("{} {} to {half}", casts[0], args[0]));
                self.text.assign(ty, format_args!("{} {half} {halves} to {spelt}", casts[1]))
            }
            Splat => {
                let lane = self.as_lane(&args[0], ty);
                let first = self.text.assign(ty, format_args!("insertelement {spelt} undef, {lane}, i32 0"));
                self.text.assign(
                    ty,
                    format_args!(
                        "shufflevector {first}, {spelt} undef, <{} x i32> zeroinitializer",
                        ty.lanes
                    ),
                )
            }
            Build => match constant_lanes(code, result) {
                Some(lanes) => LlvmValue::lanes(ty, lanes.into_iter().map(i64::cast_unsigned)),
                None => {
                    args.iter().enumerate().fold(LlvmValue::constant(ty, 0), |vector, (place, scalar)| {
                        let lane = self.as_lane(scalar, ty);
                        self.text.assign(ty, format_args!("insertelement {vector}, {lane}, i32 {place}"))
                    })
                }
            },
            Extract => {
                let lane = self
                    .text
                    .assign(args[0].ty.element, format_args!("extractelement {}, {}", args[0], args[1]));
                self.text.convert("trunc", &lane, ty.element)
            }
            Shuffle => {
                self.text.shuffle(&args[0], &args[1], args[2..].iter().filter_map(LlvmValue::as_constant))
            }
            Bits => self.mask_bits(inst.args[0], None).0,
            Any | All => {
                let (bits, lanes) =
                    self.mask_bits(inst.args[0], Some(if inst.op == Any { "or" } else { "and" }));
                let (test, wanted) =
                    if inst.op == Any { ("icmp ne", 0) } else { ("icmp eq", SubGroup::full_ballot(lanes)) };
                self.text.compare(test, &bits, &bits.like(wanted))
            }
            Entry(entry) | EntryAddress(entry) => {
                let place = self.text.assign_untyped(format_args!(
                    "getelementptr i64, ptr %frame, i64 {}",
                    self.layout.index_of(entry)
                ));
                match inst.op {
                    Entry(_) => {
                        self.text.assign(ty, format_args!("load i64, ptr {place}, !invariant.load !2"))
                    }
                    _ => self.text.assign(ty, format_args!("ptrtoint ptr {place} to i64")),
                }
            }
            Scratch(_) => self.text.assign(ty, format_args!("ptrtoint ptr %scratch to i64")),
            Load => self.load(inst, ty),
            Atomic(kind) => self.atomic(kind, args, ty),
            _ => unreachable!("{:?} has been expanded", inst.op),
        }
    }

    /// Returns an integer with a bit for each lane, and the number of lanes. If given, the operation `joining` first
    /// reduces a mask of several registers to one.
    fn mask_bits(&mut self, mask: Value, joining: Option<&str>) -> (LlvmValue, usize) {
        let mut held = self.operand(mask);
        let is_wide =
            |held: &LlvmValue| held.ty.element != Type::Bool && held.ty.bytes() > self.target.vector_bytes;
        let bits = match joining.filter(|_| is_wide(&held)) {
            None => self.predicate(mask),
            Some(op) => {
                while held.ty.bytes() > self.target.vector_bytes {
                    let half = held.ty.lanes as u64 / 2;
                    let [low, high] =
                        [0, half].map(|start| self.text.shuffle(&held, &held, start..start + half));
                    held = self.text.binary(op, &low, &high);
                }
                self.text.compare("icmp slt", &held, &held.like(0))
            }
        };
        let lanes = bits.ty.lanes;
        let packed = self.text.assign_untyped(format_args!("bitcast {bits} to i{lanes}"));
        let (ty, conversion) = (SubGroup::ballot_type(lanes), if lanes < 32 { "zext" } else { "bitcast" });
        (self.text.assign(ty, format_args!("{conversion} i{lanes} {packed} to i{}", ty.bits())), lanes)
    }

    /// Turns an address into a pointer. One into scratch memory derives from `%scratch`, so that LLVM addresses it from
    /// the stack pointer.
    fn pointer(&mut self, address: Value) -> String {
        let (base, offset) = self.code.as_with_constant(Arith::Add, address).unwrap_or((address, 0));
        match self.code.producer(base).map(|inst| inst.op) {
            Some(VectorOp::Scratch(_)) => format!(
                "ptr {}",
                self.text.assign_untyped(format_args!("getelementptr i8, ptr %scratch, i64 {offset}"))
            ),
            _ => self.text.pointer(&self.operand(address)),
        }
    }

    fn load(&mut self, inst: &InstData<VectorOp>, ty: Ty) -> LlvmValue {
        let (pointer, spelt) = (self.pointer(inst.args[0]), LlvmType(ty));
        let Some(mask) = inst.args.get(1).map(|&mask| self.predicate(mask)) else {
            return self.text.assign(ty, format_args!("load {spelt}, {pointer}, align 1"));
        };
        let name = format!("@llvm.masked.load.{spelt:#}.p0");
        self.text
            .declarations
            .insert(format!("declare {spelt} {name}(ptr, i32, {}, {spelt})", LlvmType(mask.ty)));
        self.text.assign(
            ty,
            format_args!("call {spelt} {name}({pointer}, i32 1, {mask}, {spelt} zeroinitializer)"),
        )
    }

    fn atomic(&mut self, kind: Atomic, args: &[LlvmValue], ty: Ty) -> LlvmValue {
        let (pointer, spelt, align) = (self.text.pointer(&args[0]), LlvmType(ty), ty.bytes());
        let name = match kind {
            Atomic::Load => {
                return self
                    .text
                    .assign(ty, format_args!("load atomic {spelt}, {pointer} seq_cst, align {align}"));
            }
            Atomic::CompareExchange => {
                let pair = self.text.assign_untyped(format_args!(
                    "cmpxchg {pointer}, {}, {} seq_cst seq_cst, align {align}",
                    args[1], args[2]
                ));
                return self.text.assign(ty, format_args!("extractvalue {{{spelt}, i1}} {pair}, 0"));
            }
            Atomic::Exchange => "xchg".to_owned(),
            Atomic::Update(Arith::SMin) => "min".to_owned(),
            Atomic::Update(Arith::SMax) => "max".to_owned(),
            Atomic::Update(op) => format!("{op:?}").to_lowercase(),
        };
        self.text.assign(ty, format_args!("atomicrmw {name} {pointer}, {} seq_cst, align {align}", args[1]))
    }

    fn effect(&mut self, inst: &InstData<VectorOp>, args: &[LlvmValue]) {
        match (inst.op, args) {
            (VectorOp::Store, [_, value]) => {
                let pointer = self.pointer(inst.args[0]);
                self.text.statement(format_args!("store {value}, {pointer}, align 1"));
            }
            (VectorOp::Store, [_, value, _]) => {
                let (pointer, mask, spelt) =
                    (self.pointer(inst.args[0]), self.predicate(inst.args[2]), LlvmType(value.ty));
                let name = format!("@llvm.masked.store.{spelt:#}.p0");
                self.text
                    .declarations
                    .insert(format!("declare void {name}({spelt}, ptr, i32, {})", LlvmType(mask.ty)));
                self.text.statement(format_args!("call void {name}({value}, {pointer}, i32 1, {mask})"));
            }
            (VectorOp::Prefetch { is_write }, [address]) => {
                let pointer = self.text.pointer(address);
                self.text.declarations.insert("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)".into());
                self.text.statement(format_args!(
                    "call void @llvm.prefetch.p0({pointer}, i32 {}, i32 3, i32 1)",
                    u8::from(is_write)
                ));
            }
            (VectorOp::Fence { is_shared }, _) => {
                self.text.statement(format_args!(
                    "fence {}seq_cst",
                    if is_shared { "" } else { "syncscope(\"singlethread\") " }
                ));
            }
            (VectorOp::Driver(site), [scratch]) => {
                self.text.statement(format_args!(
                    "call void @driver(ptr %frame, i32 {site}, {scratch}) \"no_caller_saved_registers\""
                ));
            }
            (VectorOp::Routine, [routine, args @ ..]) => {
                let pointer = self.text.assign_untyped(format_args!("inttoptr {routine} to ptr"));
                self.text.statement(format_args!("call void {pointer}({})", list(args)));
            }
            (VectorOp::Rare, _) => {}
            _ => unreachable!("{:?} has been expanded", inst.op),
        }
    }
}
