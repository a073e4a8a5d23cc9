//! Gets the bodies of the `inline` functions that clang leaves out.
//!
//! In C an inline definition is optional to use, and another unit has the external one. Clang omits it for a kernel,
//! for a function that is also `noinline`, and for one that calls the `__builtin_` of its own name. Without the keyword
//! it emits them all. The keyword's other effect, that the function stays in its unit, is restored afterwards.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_host::toolchain::Failure;
use weftcl_spirv::plain_name;

use super::clang::{Attempt, ClangJob};
use super::llvm::{LlvmLinkage, LlvmModule, Opcode};
use super::tokens::{Token, code, edited, tokens};

const INLINE: [&str; 3] = ["inline", "__inline", "__inline__"];
const KERNEL: [&str; 4] = ["kernel", "__kernel", "kernel_exec", "__kernel_exec"];

type Words<'a> = FxHashSet<&'a [u8]>;

/// What a run of clang without `inline` needs to know from one with it.
pub struct Omitted {
    exported: FxHashSet<String>,
    /// Functions that wrap the built-in of their own name. They are renamed, or they would call themselves.
    wrappers: FxHashSet<Vec<u8>>,
}

impl Omitted {
    /// Tells whether the module may lack a body. `texts` are all that it was made from. Clang is asked to expand
    /// the macros only if they leave a doubt.
    pub fn find(
        module: &LlvmModule<'_>,
        texts: &[impl AsRef<[u8]>],
        job: &ClangJob<'_>,
        attempt: &Attempt,
    ) -> Result<Option<Omitted>, Failure> {
        let written = Vec::from_iter(texts.iter().map(AsRef::as_ref));
        if !written.iter().any(|text| text.windows(6).any(|word| word == b"inline")) {
            return Ok(None);
        }
        let lacking = lacking(module);
        let names: Words<'_> = lacking.iter().map(|name| plain_name(name).as_bytes()).collect();
        // Macros may paste a name together, though hardly a built-in's.
        let is_own = |name: &&str| {
            let is_clangs = *name == "printf" || name.starts_with("__") || name.starts_with("llvm.");
            !is_clangs && super::library::BuiltIn::find(name).is_none()
        };
        if !lacking.iter().any(is_own) && !may_be_inline(&written, &names) {
            return Ok(None);
        }
        let expanded = job.expand(attempt)?.text;
        if !may_be_inline(&[&expanded], &names) {
            return Ok(None);
        }
        let called = code(&expanded).filter_map(|token| token.text.strip_prefix(b"__builtin_"));
        let is_inline = |name: &&[u8]| {
            lacking.iter().any(|it| it.as_bytes() == *name) && declares_inline(&expanded, name)
        };
        let wrappers = called.collect::<Words<'_>>().into_iter().filter(is_inline).map(Vec::from).collect();
        let defined = module.functions.iter().filter(|function| !function.blocks.is_empty());
        let exported =
            defined.filter(|it| it.linkage != LlvmLinkage::Hidden).map(|it| it.name.into()).collect();
        Ok(Some(Omitted { exported, wrappers }))
    }

    /// Removes `inline` from a source whose macros are expanded.
    pub fn rewrite(&self, text: &[u8]) -> Vec<u8> {
        let edit = |token: Token<'_>| match token.is_any(&INLINE) {
            true => Some((token.range(), b"__attribute__((__unused__))".into())),
            false => {
                self.wrappers.contains(token.text).then(|| (token.range(), [token.text, b"__"].concat()))
            }
        };
        // Clang would warn of a `gnu_inline` that has lost its `inline`.
        let quiet = b"#pragma clang diagnostic ignored \"-Wignored-attributes\"\n";
        [&quiet[..], &edited(text, code(text).filter_map(edit).collect())].concat()
    }

    pub fn restore_linkage(&self, module: &mut LlvmModule<'_>) {
        for function in &mut module.functions {
            if !function.is_kernel && !function.blocks.is_empty() && !self.exported.contains(function.name) {
                function.linkage = LlvmLinkage::Hidden;
            }
        }
    }
}

/// The functions without a body, and the unit's own that call themselves, as a wrapper seems to.
fn lacking<'a>(module: &LlvmModule<'a>) -> Vec<&'a str> {
    let lacking = module.functions.iter().filter(|function| {
        let mut opcodes =
            function.blocks.iter().flat_map(|it| &it.instructions).map(|it| it.operation.opcode);
        function.blocks.is_empty()
            || function.linkage == LlvmLinkage::Hidden
                && opcodes.any(|opcode| matches!(opcode, Opcode::Call(name, _) if name == function.name))
    });
    lacking.map(|function| function.name).collect()
}

/// Whether a kernel, or a function with one of the names, may be declared `inline`.
fn may_be_inline(texts: &[&[u8]], names: &Words<'_>) -> bool {
    let users = macros_by_word(texts);
    let (inline, kernel) = (spellings(&INLINE, &users), spellings(&KERNEL, &users));
    texts.iter().any(|text| {
        any_head(text, |head| {
            let has = |words: &Words<'_>| head.iter().any(|token| words.contains(token.text));
            has(&inline) && (has(&kernel) || functions_in(head).any(|name| names.contains(name)))
        })
    })
}

fn declares_inline(text: &[u8], name: &[u8]) -> bool {
    any_head(text, |head| head.iter().any(|it| it.is_any(&INLINE)) && functions_in(head).any(|it| it == name))
}

/// A function's head lies between two of `;`, `{` and `}`.
fn any_head(text: &[u8], test: impl FnMut(&[Token<'_>]) -> bool) -> bool {
    Vec::from_iter(code(text)).split(|token| token.is_any(&[";", "{", "}"])).any(test)
}

fn functions_in<'a>(head: &[Token<'a>]) -> impl Iterator<Item = &'a [u8]> {
    head.windows(2).filter(|pair| pair[1].is_any(&["(", ")"])).map(|pair| pair[0].text)
}

/// For each word, the macros in whose definitions it stands.
fn macros_by_word<'a>(texts: &[&'a [u8]]) -> FxHashMap<&'a [u8], Vec<&'a [u8]>> {
    let mut users = FxHashMap::<_, Vec<_>>::default();
    for text in texts {
        let directives = Vec::from_iter(tokens(text).filter(|token| token.directive.is_some()));
        for directive in directives.chunk_by(|a, b| a.directive == b.directive) {
            if let [_, verb, name, body @ ..] = directive
                && verb.text == b"define"
            {
                body.iter().for_each(|word| users.entry(word.text).or_default().push(name.text));
            }
        }
    }
    users
}

/// The words, and the macros that may expand to one.
fn spellings<'a>(words: &[&'a str], users: &FxHashMap<&'a [u8], Vec<&'a [u8]>>) -> Words<'a> {
    let (mut found, mut waiting) = (Words::default(), Vec::from_iter(words.iter().map(|it| it.as_bytes())));
    while let Some(word) = waiting.pop() {
        if found.insert(word) {
            waiting.extend(users.get(word).into_iter().flatten());
        }
    }
    found
}
