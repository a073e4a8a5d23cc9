//! Instructions, and the constant expressions that are spelled like them.

use spirv::Op;

use super::error::Result;
use super::lexer::Token;
use super::{LlvmInstruction, LlvmOperand, LlvmOperation, LlvmTerm, Opcode, Parser, Type};

fn binary(name: &str) -> Option<Op> {
    Some(match name {
        "add" => Op::IAdd,
        "sub" => Op::ISub,
        "mul" => Op::IMul,
        "udiv" => Op::UDiv,
        "sdiv" => Op::SDiv,
        "urem" => Op::UMod,
        "srem" => Op::SRem,
        "shl" => Op::ShiftLeftLogical,
        "lshr" => Op::ShiftRightLogical,
        "ashr" => Op::ShiftRightArithmetic,
        "and" => Op::BitwiseAnd,
        "or" => Op::BitwiseOr,
        "xor" => Op::BitwiseXor,
        "fadd" => Op::FAdd,
        "fsub" => Op::FSub,
        "fmul" => Op::FMul,
        "fdiv" => Op::FDiv,
        "frem" => Op::FRem,
        _ => return None,
    })
}

fn cast(name: &str) -> Option<Op> {
    Some(match name {
        "trunc" | "zext" => Op::UConvert,
        "sext" => Op::SConvert,
        "fptrunc" | "fpext" => Op::FConvert,
        "fptoui" => Op::ConvertFToU,
        "fptosi" => Op::ConvertFToS,
        "uitofp" => Op::ConvertUToF,
        "sitofp" => Op::ConvertSToF,
        "ptrtoint" | "ptrtoaddr" => Op::ConvertPtrToU,
        "inttoptr" => Op::ConvertUToPtr,
        "bitcast" | "addrspacecast" => Op::Bitcast,
        _ => return None,
    })
}

fn comparison(name: &str, predicate: &str) -> Option<Op> {
    Some(match (name, predicate) {
        ("icmp", "eq") => Op::IEqual,
        ("icmp", "ne") => Op::INotEqual,
        ("icmp", "ult") => Op::ULessThan,
        ("icmp", "ule") => Op::ULessThanEqual,
        ("icmp", "ugt") => Op::UGreaterThan,
        ("icmp", "uge") => Op::UGreaterThanEqual,
        ("icmp", "slt") => Op::SLessThan,
        ("icmp", "sle") => Op::SLessThanEqual,
        ("icmp", "sgt") => Op::SGreaterThan,
        ("icmp", "sge") => Op::SGreaterThanEqual,
        (_, "oeq") => Op::FOrdEqual,
        (_, "one") => Op::FOrdNotEqual,
        (_, "olt") => Op::FOrdLessThan,
        (_, "ole") => Op::FOrdLessThanEqual,
        (_, "ogt") => Op::FOrdGreaterThan,
        (_, "oge") => Op::FOrdGreaterThanEqual,
        (_, "ueq") => Op::FUnordEqual,
        (_, "une") => Op::FUnordNotEqual,
        (_, "ult") => Op::FUnordLessThan,
        (_, "ule") => Op::FUnordLessThanEqual,
        (_, "ugt") => Op::FUnordGreaterThan,
        (_, "uge") => Op::FUnordGreaterThanEqual,
        (_, "ord") => Op::Ordered,
        (_, "uno") => Op::Unordered,
        _ => return None,
    })
}

/// The operations that are nothing but a list of operands.
fn plain(name: &str) -> Option<Opcode<'static>> {
    Some(match name {
        "store" => Opcode::Store,
        "br" => Opcode::Branch,
        "fneg" => Opcode::Negate,
        "freeze" => Opcode::Freeze,
        "select" => Opcode::Select,
        "cmpxchg" => Opcode::CompareExchange(Type::VOID),
        "extractelement" => Opcode::ExtractElement,
        "insertelement" => Opcode::InsertElement,
        "shufflevector" => Opcode::ShuffleVector,
        "extractvalue" => Opcode::ExtractValue,
        "insertvalue" => Opcode::InsertValue,
        "switch" => Opcode::Switch,
        _ => return binary(name).map(Opcode::Binary),
    })
}

pub fn is_constant_operation(name: &str) -> bool {
    matches!(name, "getelementptr" | "icmp" | "fcmp") || plain(name).is_some() || cast(name).is_some()
}

impl<'a> Parser<'a> {
    pub(super) fn instruction(&mut self) -> Result<LlvmInstruction<'a>> {
        let mut result = None;
        if let Token::Local(name) = self.tokens.current {
            self.tokens.advance();
            self.tokens.expect_sign(b'=')?;
            result = Some(name);
        }
        let (mut operation, mut place) = (self.operation(false)?, None);
        loop {
            match (self.tokens.advance(), self.tokens.current) {
                (Token::EndOfLine, _) => return Ok(LlvmInstruction { result, operation, place }),
                (Token::Word("align"), Token::Word(number)) => operation.alignment = number.parse().ok(),
                (Token::Metadata("dbg"), Token::Metadata(number)) => place = number.parse().ok(),
                _ => {}
            }
        }
    }

    /// Reads `#dbg_declare`, or the call that stands for it before clang 19. Any other line gives nothing.
    pub(super) fn declaration(&mut self) -> Option<LlvmInstruction<'a>> {
        while !matches!(self.tokens.advance(), Token::Word("dbg_declare") | Token::Global("llvm.dbg.declare"))
        {
            (self.tokens.current != Token::EndOfLine).then_some(())?;
        }
        self.tokens.take_sign(b'(');
        self.tokens.take_word("metadata");
        let operands = vec![self.operand().ok().filter(|address| address.local().is_some())?];
        let rest = std::iter::from_fn(|| Some(self.tokens.advance()).filter(|&it| it != Token::EndOfLine));
        let rest = Vec::from_iter(rest);
        let offset_in_block = rest.windows(3).find_map(|tokens| match tokens {
            [Token::Word("DW_OP_plus_uconst"), _, Token::Word(offset)] => offset.parse().ok(),
            _ => None,
        });
        let mut nodes = rest
            .iter()
            .filter_map(|it| if let Token::Metadata(node) = it { node.parse().ok() } else { None });
        let opcode = Opcode::Declare { variable: nodes.next()?, offset_in_block };
        let operation = LlvmOperation {
            opcode,
            operands,
            is_volatile: false,
            is_atomic: false,
            has_no_signed_wrap: false,
            alignment: None,
        };
        Some(LlvmInstruction { result: None, operation, place: nodes.next_back() })
    }

    /// A constant has its operands in parentheses, each with its type.
    pub(super) fn operation(&mut self, is_constant: bool) -> Result<LlvmOperation<'a>> {
        let mut name = self.tokens.word()?;
        if matches!(name, "tail" | "musttail" | "notail") {
            name = self.tokens.word()?;
        }
        let opcode = Opcode::Unsupported(name);
        let mut it = LlvmOperation {
            opcode,
            operands: Vec::new(),
            is_volatile: false,
            is_atomic: false,
            has_no_signed_wrap: false,
            alignment: None,
        };
        let mut variant = "";
        while let Token::Word(word) = self.tokens.current
            && !self.is_at_type()
        {
            it.is_volatile |= word == "volatile";
            it.is_atomic |= word == "atomic";
            it.has_no_signed_wrap |= word == "nsw";
            variant = word;
            // A constant's parentheses do not belong to the word before them.
            if is_constant { _ = self.tokens.advance() } else { self.tokens.skip() }
        }
        if is_constant {
            self.tokens.expect_sign(b'(')?;
        }
        it.opcode = match name {
            "load" => Opcode::Load(self.ty()?),
            "alloca" => Opcode::Alloca(self.ty()?),
            "getelementptr" => Opcode::Address(self.ty()?),
            "atomicrmw" => Opcode::Update(variant),
            "icmp" | "fcmp" => comparison(name, variant).map_or(opcode, Opcode::Compare),
            "ret" => Opcode::Return,
            "fence" => Opcode::Fence,
            "unreachable" => Opcode::Unreachable,
            "call" => self.call(&mut it)?,
            "phi" => self.phi(&mut it.operands)?,
            "indirectbr" => Opcode::Unsupported("a jump to a computed label"),
            _ => cast(name).map(|op| Opcode::Cast(op, Type::VOID)).or(plain(name)).unwrap_or(opcode),
        };
        if !matches!(it.opcode, Opcode::Call(..) | Opcode::Phi(_) | Opcode::Unsupported(_)) {
            self.operands(&mut it)?;
        }
        match (&mut it.opcode, it.operands.last()) {
            (Opcode::Cast(_, to), _) if self.tokens.take_word("to") => *to = self.ty()?,
            (Opcode::CompareExchange(pair), Some(new)) => {
                *pair = self.layouts.record(&[new.ty, Type::BOOL], false)?
            }
            _ => {}
        }
        if is_constant {
            self.tokens.expect_sign(b')')?;
        }
        Ok(it)
    }

    fn operands(&mut self, it: &mut LlvmOperation<'a>) -> Result<()> {
        if it.opcode == Opcode::Return && self.tokens.take_word("void") {
            return Ok(());
        }
        self.tokens.take_sign(b',');
        loop {
            let operand = match (it.opcode, &it.operands[..]) {
                (Opcode::Binary(_) | Opcode::Compare(_), [first]) if self.is_untyped() => {
                    self.operand_of(first.ty)?
                }
                (Opcode::ExtractValue, [_, ..]) | (Opcode::InsertValue, [_, _, ..])
                    if matches!(self.tokens.current, Token::Word(_)) =>
                {
                    self.operand_of(Type::INT)?
                }
                _ if self.is_at_type() => self.operand()?,
                _ => return Ok(()),
            };
            it.operands.push(operand);
            if it.opcode == Opcode::Switch && self.tokens.take_sign(b'[') {
                return self.cases(&mut it.operands);
            }
            if !self.tokens.take_sign(b',') {
                return Ok(());
            }
        }
    }

    /// Whether a second operand goes without its type, as it does outside constants.
    fn is_untyped(&self) -> bool {
        self.depth == 0
    }

    fn cases(&mut self, operands: &mut Vec<LlvmOperand<'a>>) -> Result<()> {
        while self.tokens.next_line() && !self.tokens.take_sign(b']') {
            operands.push(self.operand()?);
            self.tokens.expect_sign(b',')?;
            operands.push(self.operand()?);
        }
        Ok(())
    }

    fn phi(&mut self, operands: &mut Vec<LlvmOperand<'a>>) -> Result<Opcode<'a>> {
        let ty = self.ty()?;
        while self.tokens.take_sign(b'[') {
            operands.push(self.operand_of(ty)?);
            self.tokens.expect_sign(b',')?;
            operands.push(self.operand_of(Type::VOID)?);
            self.tokens.expect_sign(b']')?;
            self.tokens.take_sign(b',');
        }
        Ok(Opcode::Phi(ty))
    }

    fn call(&mut self, it: &mut LlvmOperation<'a>) -> Result<Opcode<'a>> {
        let result = self.ty()?;
        // The parameters of a function that takes any number of arguments.
        if self.tokens.take_sign(b'(') {
            self.list(
                b')',
                |parser| if parser.tokens.take_word("...") { Ok(Type::VOID) } else { parser.ty() },
            )?;
        }
        if self.tokens.take_word("asm") {
            return Ok(Opcode::Unsupported("inline assembly"));
        }
        let LlvmTerm::Global(name) = self.operand_of(Type::VOID)?.term else {
            return Ok(Opcode::Unsupported("a call through a pointer"));
        };
        self.tokens.expect_sign(b'(')?;
        it.operands = self.list(b')', |parser| {
            let ty = parser.ty()?;
            it.alignment = it.alignment.into_iter().chain(parser.attributes()?.alignment).min();
            parser.operand_of(ty)
        })?;
        Ok(Opcode::Call(name, result))
    }
}
