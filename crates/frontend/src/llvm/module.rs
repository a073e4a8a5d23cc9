//! The lines of a module: variables, functions and their blocks.

use rustc_hash::FxHashMap;

use super::error::{Error, MAX_TEXT_BYTES, Result};
use super::lexer::{Lexer, Token};
use super::types::Named;
use super::{
    Attributes, BasicBlock, Layouts, LlvmFunction, LlvmLinkage, LlvmModule, LlvmParameter, LlvmTerm, Opcode,
    Parser, Space, Type, Variable,
};

/// From clang 21 on, a kernel only calls a function with this before its name, and so do other kernels.
const KERNEL_BODY: &str = "__clang_ocl_kern_imp_";

/// What reading and translating take at most, for each byte of text. A table of small numbers takes the most.
const ROOM_PER_BYTE: usize = 24;

pub fn read(bytes: &[u8]) -> Result<LlvmModule<'_>> {
    if bytes.len() > MAX_TEXT_BYTES {
        return Err(Error::TextTooLong);
    }
    if !weftcl_host::os::has_room(bytes.len() * ROOM_PER_BYTE) {
        return Err(Error::OutOfMemory);
    }
    let text =
        str::from_utf8(bytes).map_err(|_| Error::Malformed { expected: "text", found: String::new() })?;
    let mut parser = Parser {
        tokens: Lexer::new(text),
        layouts: Layouts::default(),
        named_types: FxHashMap::default(),
        depth: 0,
    };
    let mut module = LlvmModule::default();
    loop {
        parser.line(&mut module)?;
        if !parser.tokens.next_line() {
            break;
        }
    }
    join_kernel_bodies(&mut module.functions);
    Ok(LlvmModule { layouts: parser.layouts, ..module })
}

/// Undoes the split, so that all versions of clang give the same functions.
fn join_kernel_bodies(functions: &mut Vec<LlvmFunction<'_>>) {
    let bodies = functions.extract_if(.., |function| function.name.starts_with(KERNEL_BODY));
    let mut bodies: FxHashMap<_, _> = bodies.map(|body| (&body.name[KERNEL_BODY.len()..], body)).collect();
    for kernel in functions.iter_mut() {
        if let Some(body) = bodies.remove(kernel.name).filter(|body| !body.blocks.is_empty()) {
            kernel.attachments.splice(..0, body.attachment("dbg").map(|node| ("dbg", node)));
            (kernel.parameters, kernel.blocks) = (body.parameters, body.blocks);
        }
    }
    let mut others: Vec<_> = bodies.into_iter().map(|(name, body)| LlvmFunction { name, ..body }).collect();
    others.sort_by_key(|function| function.name);
    functions.extend(others);
    for instruction in functions.iter_mut().flat_map(|it| &mut it.blocks).flat_map(|it| &mut it.instructions)
    {
        if let Opcode::Call(name, _) = &mut instruction.operation.opcode {
            *name = name.strip_prefix(KERNEL_BODY).unwrap_or(name);
        }
    }
}

fn calls_debug_intrinsic(mut after_call: Lexer<'_>) -> bool {
    after_call.advance();
    matches!(after_call.current, Token::Global(name) if name.starts_with("llvm.dbg."))
}

/// The words before the type of a variable or function.
struct Preface {
    linkage: LlvmLinkage,
    space: Space,
    is_declaration: bool,
    is_kernel: bool,
    is_alias: bool,
}

impl<'a> Parser<'a> {
    fn line(&mut self, module: &mut LlvmModule<'a>) -> Result<()> {
        let first = self.tokens.advance();
        let is_definition = self.tokens.take_sign(b'=');
        match first {
            Token::Word("target") if self.tokens.take_word("datalayout") => {
                self.tokens.take_sign(b'=');
                self.layouts.aligns_wide_integers =
                    matches!(self.tokens.current, Token::Text(layout) if layout.contains("i128:128"));
            }
            Token::Word("define" | "declare") => module.functions.push(self.function()?),
            Token::Local(name) if is_definition && self.tokens.take_word("type") => {
                self.named_types.insert(name, Named::Unread(self.tokens));
            }
            Token::Global("llvm.global_ctors") => module.constructors = self.functions_by_priority()?,
            Token::Global("llvm.global_dtors") => {
                module.destructors = self.functions_by_priority()?.into_iter().rev().collect()
            }
            Token::Global(name) if is_definition && !name.starts_with("llvm.") => {
                self.global(name, module).map_err(|error| error.within(format_args!("variable {name}")))?;
            }
            Token::Metadata(name) if is_definition => {
                if let Ok(number) = name.parse() {
                    module.metadata.0.insert(number, self.node()?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn functions_by_priority(&mut self) -> Result<Vec<&'a str>> {
        let LlvmTerm::Elements(entries) = self.preface().and_then(|_| self.operand())?.term else {
            return Ok(Vec::new());
        };
        let entry = |entry: &super::LlvmOperand<'a>| match &entry.term {
            LlvmTerm::Elements(fields) => Some((fields.first()?.number()?, fields.get(1)?.global()?)),
            _ => None,
        };
        let mut functions = Vec::from_iter(entries.iter().filter_map(entry));
        functions.sort_by_key(|&(priority, _)| priority);
        Ok(functions.into_iter().map(|(_, name)| name).collect())
    }

    fn preface(&mut self) -> Result<Preface> {
        let (linkage, space) = (LlvmLinkage::Exported, Space::Private);
        let mut it = Preface { linkage, space, is_declaration: false, is_kernel: false, is_alias: false };
        while !self.is_at_type() {
            match self.tokens.current {
                Token::EndOfLine => return Err(self.tokens.malformed("a type")),
                Token::Word("addrspace") => {
                    it.space = self.address_space()?;
                    continue;
                }
                // C lets a unit use its own definition of an inline function.
                Token::Word("private" | "internal" | "available_externally") => {
                    it.linkage = LlvmLinkage::Hidden
                }
                Token::Word("weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "common") => {
                    it.linkage = LlvmLinkage::Weak
                }
                Token::Word("external" | "extern_weak") => it.is_declaration = true,
                Token::Word("spir_kernel") => it.is_kernel = true,
                Token::Word("alias") => it.is_alias = true,
                _ => {}
            }
            self.tokens.skip();
        }
        Ok(it)
    }

    fn global(&mut self, name: &'a str, module: &mut LlvmModule<'a>) -> Result<()> {
        let Preface { linkage, space, is_declaration, is_alias, .. } = self.preface()?;
        let ty = self.ty()?;
        if is_alias {
            if self.tokens.take_sign(b'(') {
                self.list(b')', Self::ty)?;
            }
            self.tokens.expect_sign(b',')?;
            let LlvmTerm::Global(target) = self.operand()?.term else {
                return Err(Error::unsupported("this alias"));
            };
            module.aliases.push((name, target));
            return Ok(());
        }
        let initial = if is_declaration { None } else { Some(self.operand_of(ty)?) };
        let (mut alignment, mut description) = (1, None);
        while self.tokens.current != Token::EndOfLine {
            match (self.tokens.advance(), self.tokens.current) {
                (Token::Word("align"), _) => alignment = self.tokens.number()?,
                (Token::Metadata("dbg"), Token::Metadata(node)) => description = node.parse().ok(),
                _ => {}
            }
        }
        module.variables.push(Variable { name, linkage, space, ty, initial, alignment, description });
        Ok(())
    }

    fn function(&mut self) -> Result<LlvmFunction<'a>> {
        let Preface { linkage, is_kernel, .. } = self.preface()?;
        let result = self.ty()?;
        let Token::Global(name) = self.tokens.advance() else { return Err(self.tokens.malformed("a name")) };
        let (parameters, attachments, blocks) = Default::default();
        let mut function = LlvmFunction { name, linkage, is_kernel, result, parameters, attachments, blocks };
        let plain_name = name.strip_prefix(KERNEL_BODY).unwrap_or(name);
        self.rest_of_function(&mut function)
            .map_err(|error| error.within(format_args!("function {plain_name}")))?;
        Ok(function)
    }

    fn rest_of_function(&mut self, function: &mut LlvmFunction<'a>) -> Result<()> {
        self.tokens.expect_sign(b'(')?;
        function.parameters = self.list(b')', Self::parameter)?;
        function.parameters.retain(|parameter| parameter.ty != Type::VOID);
        loop {
            match (self.tokens.advance(), self.tokens.current) {
                (Token::EndOfLine, _) => return Ok(()),
                (Token::Sign(b'{'), _) => return self.blocks(&mut function.blocks),
                (Token::Metadata(topic), Token::Metadata(number)) => {
                    function.attachments.extend(number.parse().ok().map(|number| (topic, number)));
                }
                _ => {}
            }
        }
    }

    fn parameter(&mut self) -> Result<LlvmParameter<'a>> {
        if self.tokens.take_word("...") {
            return Ok(LlvmParameter { name: "", ty: Type::VOID, attributes: Attributes::default() });
        }
        let (ty, attributes) = (self.ty()?, self.attributes()?);
        let name = if let Token::Local(name) = self.tokens.current { name } else { "" };
        self.tokens.take(Token::Local(name));
        Ok(LlvmParameter { name, ty, attributes })
    }

    fn blocks(&mut self, blocks: &mut Vec<BasicBlock<'a>>) -> Result<()> {
        let mut block = BasicBlock { label: "", instructions: Vec::new() };
        while self.tokens.next_line() {
            let mut ahead = self.tokens;
            match (ahead.advance(), ahead.current) {
                (Token::Sign(b'#'), Token::Word("dbg_declare")) => {
                    block.instructions.extend(self.declaration())
                }
                (Token::Word("call"), Token::Word("void")) if calls_debug_intrinsic(ahead) => {
                    block.instructions.extend(self.declaration())
                }
                // The latter starts another record of debug information.
                (Token::EndOfLine | Token::Sign(b'#'), _) => {}
                (Token::Sign(b'}'), _) => {
                    blocks.push(block);
                    return Ok(());
                }
                (Token::Word(label) | Token::Text(label), Token::Sign(b':')) => {
                    let last = std::mem::replace(&mut block, BasicBlock { label, instructions: Vec::new() });
                    blocks.extend((!last.instructions.is_empty()).then_some(last));
                }
                _ => block.instructions.push(self.instruction()?),
            }
        }
        Err(self.tokens.malformed("the end of the function"))
    }
}
