//! Prints a module as text, whether or not it is valid or supported.

use std::fmt::Write;

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use spirv::{Decoration, Op};

use super::binary::{HEADER_WORDS, Id, Instruction, Words, read_words};
use super::error::Result;

/// The name of a word of this kind, if the kind is one of these enumerations.
macro_rules! enumerant {
    ($kind:expr, $word:expr, $($name:ident)*) => {
        match $kind {
            $(OperandKind::$name => spirv::$name::from_u32($word).map(|it| format!("{it:?}")),)*
            _ => None,
        }
    };
}

pub fn listing(bytes: &[u8]) -> Result<String> {
    let words = read_words(bytes)?;
    let [_, major, minor, _] = words[1].to_be_bytes();
    let mut text = format!("; SPIR-V {major}.{minor}\n");
    let (mut position, mut standard_set) = (HEADER_WORDS, None);
    while position < words.len() {
        let inst = Instruction::at(&words, position)?;
        if inst.op == Op::ExtInstImport && inst.operands.skip(1).string()?.0 == "OpenCL.std" {
            standard_set = Some(inst.operands.get(0)?);
        }
        _ = writeln!(text, "{}", line(inst, standard_set)?);
        position = inst.end();
    }
    Ok(text)
}

fn line(inst: Instruction<'_>, standard_set: Option<Id>) -> Result<String> {
    use OperandKind::*;
    let grammar = INSTRUCTION_TABLE.lookup_opcode(inst.op as u32).map_or(&[][..], |it| it.operands);
    let mut kinds: Vec<_> = grammar.iter().rev().map(|it| (it.kind, it.quantifier)).collect();
    let (mut line, mut rest) = (format!("Op{:?}", inst.op), inst.operands);
    while let [word, ..] = *rest.0 {
        let (kind, quantifier) = kinds.pop().unwrap_or((LiteralInteger, OperandQuantifier::One));
        kinds.extend((quantifier == OperandQuantifier::ZeroOrMore).then_some((kind, quantifier)));
        let mut after: Words<'_> = rest.skip(1);
        let operand = match kind {
            IdResult => {
                (line, rest) = (format!("%{word} = {line}"), after);
                continue;
            }
            IdResultType | IdRef | IdScope | IdMemorySemantics | PairIdRefIdRef => Some(format!("%{word}")),
            LiteralString => {
                let text;
                (text, after) = rest.string()?;
                Some(format!("{text:?}"))
            }
            LiteralContextDependentNumber if rest.0.len() == 2 => {
                after = rest.skip(2);
                Some(rest.number(8)?.to_string())
            }
            LiteralSpecConstantOpInteger => {
                kinds = vec![(IdRef, OperandQuantifier::ZeroOrMore)];
                Op::from_u32(word).map(|op| format!("{op:?}"))
            }
            LiteralExtInstInteger if inst.operands.0.get(2).copied() == standard_set => {
                spirv::OpenclStd100Op::from_u32(word).map(|op| format!("{op:?}"))
            }
            _ => enumerant!(kind, word, AccessQualifier AddressingModel BuiltIn Capability Decoration Dim
                ExecutionMode ExecutionModel FPRoundingMode FunctionParameterAttribute GroupOperation LinkageType
                MemoryModel StorageClass),
        };
        if kind == OperandKind::Decoration {
            kinds = operands_of(word).iter().rev().map(|&kind| (kind, OperandQuantifier::One)).collect();
        }
        _ = write!(line, " {}", operand.unwrap_or_else(|| word.to_string()));
        rest = after;
    }
    Ok(line)
}

/// Returns the kinds of a decoration's operands, where they are more than numbers.
fn operands_of(decoration: u32) -> &'static [OperandKind] {
    match Decoration::from_u32(decoration) {
        Some(Decoration::LinkageAttributes) => &[OperandKind::LiteralString, OperandKind::LinkageType],
        Some(Decoration::UserSemantic) => &[OperandKind::LiteralString],
        Some(Decoration::BuiltIn) => &[OperandKind::BuiltIn],
        Some(Decoration::FPRoundingMode) => &[OperandKind::FPRoundingMode],
        Some(Decoration::FuncParamAttr) => &[OperandKind::FunctionParameterAttribute],
        _ => &[],
    }
}
