//! From a kernel's plan to loaded code, by way of clang or the cache.

use std::fmt::{Display, Write};

use super::assumptions::Assumptions;
use super::request::Effort;
use super::run::{Layout, LoadedCode, Runner};
use super::specialise::{Given, Specialised};
use super::{NoCode, choose, passes, print};
use crate::config::settings;
use crate::device::kernel::Prepared;
use crate::device::program::Program;
use crate::toolchain::cache::{Key, user_cache};
use crate::toolchain::{self, Tool};

/// With more instructions than this, clang would take minutes to optimise, so it only selects instructions.
const WORTH_OPTIMISING: usize = 150_000;

/// The kernel's functions as text, after the step of this name.
pub struct Stage {
    pub name: &'static str,
    pub text: String,
}

/// Collects stages, or by default ignores them.
#[derive(Default)]
pub struct Stages(Option<Vec<Stage>>);

impl Stages {
    pub fn kept() -> Stages {
        Stages(Some(Vec::new()))
    }

    pub fn note(&mut self, name: &'static str, parts: impl IntoIterator<Item = impl Display>) {
        if let Some(list) = &mut self.0 {
            list.push(Stage { name, text: parts.into_iter().map(|part| part.to_string()).collect() });
        }
    }

    pub fn into_list(self) -> Vec<Stage> {
        self.0.unwrap_or_default()
    }
}

/// A kernel as LLVM's text.
pub struct Source {
    text: String,
    arguments: Vec<String>,
    layout: Layout,
}

pub fn generate(
    program: &Program,
    prepared: &Prepared,
    assumptions: &Assumptions,
    stages: &mut Stages,
) -> Result<Source, NoCode> {
    let target = &program.settings.target;
    let given = Given::new(program, &prepared.plan, assumptions);
    let specialised = Specialised::new(&given, stages);
    let mut module = choose::best_module(&given, &specialised, stages)?;
    passes::finish(&mut module, target, stages)?;
    let size: usize = module.functions.iter().map(|function| function.code.size()).sum();
    let text = print::module(&mut module, target);
    stages.note("llvm", [&text]);
    let level = if size > WORTH_OPTIMISING { "-O0" } else { "-O2" };
    // The IR is optimised already, and LLVM's own passes would turn masks into slower vectors of bits.
    let line = format!(
        "-x ir -c {level} {} -fPIC -ffp-contract=off -Wno-override-module -Xclang -disable-llvm-passes - -o -",
        target.clang_flags()
    );
    let arguments = line.split(' ').chain(["-fstack-size-section"]).map(str::to_owned).collect();
    Ok(Source { text, arguments, layout: module.layout })
}

/// Code that is wanted.
pub struct Order<'a> {
    pub program: &'a Program,
    pub prepared: &'a Prepared,
    pub assumptions: &'a Assumptions,
}

impl Order<'_> {
    /// Gives the code and where it came from, or nothing if it is not in the cache and may not be compiled.
    ///
    /// An entry is found without generating anything. It starts with a hash of the text that it was made from.
    pub fn fill(&self, effort: Effort) -> Result<Option<(Runner, &'static str)>, NoCode> {
        let clang = toolchain::clang();
        let place = user_cache().zip(clang.map(|clang| self.key(clang)));
        let entry = place.and_then(|(cache, key)| cache.get(key));
        if entry.is_none() && effort == Effort::CacheOnly {
            return Ok(None);
        }
        let Source { text, arguments, layout } =
            generate(self.program, self.prepared, self.assumptions, &mut Stages::default())?;
        let seal =
            blake3::Hasher::new().update(arguments.concat().as_bytes()).update(text.as_bytes()).finalize();
        let load = |object: &[u8], origin| {
            let code = LoadedCode::new(object, (0..=layout.waits.len()).map(print::region_name))?;
            Ok(Some((Runner::new(layout, code), origin)))
        };
        match (entry.as_ref().and_then(|entry| entry.strip_prefix(seal.as_bytes())), effort) {
            (Some(object), _) => load(object, "taken from the cache"),
            (None, Effort::CacheOnly) => Ok(None),
            (None, Effort::Compile) => {
                let clang = clang.ok_or(NoCode::NoClang)?;
                let text = text + &print::tuning(clang, &self.program.settings.target);
                let object = clang.run(&arguments, text.as_bytes(), settings().compile_time)?.bytes;
                let loaded = load(&object, "compiled")?;
                place.inspect(|&(cache, key)| cache.put(key, &[seal.as_bytes(), &object[..]].concat()));
                Ok(loaded)
            }
        }
    }

    fn key(&self, clang: &Tool) -> Key {
        let mut kernel = format!(
            "{:?} {:?}",
            self.assumptions,
            (
                self.program.settings.target,
                crate::cpu::model(),
                self.program.settings.width,
                self.prepared.plan.traits.lanes_in_step()
            )
        );
        self.prepared.plan.routines.iter().for_each(|routine| _ = write!(kernel, "{}", routine.function));
        Key::new(["native", &clang.fingerprint, &kernel].map(str::as_bytes))
    }
}
