//! Turns a kernel's plan into loaded code, by way of clang or the cache.

use std::fmt::Write;

use weftcl_codegen::{Assumptions, CodegenInput, Generated, generate, phase_name};
use weftcl_exec::Invocation;
use weftcl_host::config::settings;
use weftcl_host::toolchain::cache::{Key, user_cache};
use weftcl_host::toolchain::{self, Tool};
use weftcl_ir::passes::{Dump, PassManager};

use super::request::Effort;
use super::run::{LoadedCode, Runner};
use super::{NoCode, Variants};

/// The kernel after each step, assuming as much of this launch as the settings allow.
pub fn dump(kernel: &Variants, launch: &Invocation) -> Result<Vec<Dump>, NoCode> {
    let manager = PassManager::new(kernel.settings.disabled_passes).keeping_dumps();
    let assumptions = &kernel.facts(launch).up_to(kernel.settings.assumes);
    generate(CodeSpec { kernel, assumptions }.input(), &manager)?;
    Ok(manager.into_dumps())
}

/// Describes a variant to be compiled or loaded.
pub struct CodeSpec<'a> {
    pub kernel: &'a Variants,
    pub assumptions: &'a Assumptions,
}

impl CodeSpec<'_> {
    /// Gives the code and where it came from, or nothing if it is not in the cache and may not be compiled.
    ///
    /// An entry is found without generating anything. It starts with a hash of the text that it was made from.
    pub fn load_or_compile(&self, effort: Effort) -> Result<Option<(Runner, &'static str)>, NoCode> {
        let clang = toolchain::clang();
        let place = user_cache().zip(clang.map(|clang| self.key(clang)));
        let entry = place.and_then(|(cache, key)| cache.get(key));
        if entry.is_none() && effort == Effort::CacheOnly {
            return Ok(None);
        }
        let Generated { text, clang_arguments: arguments, layout } =
            generate(self.input(), &PassManager::new(self.kernel.settings.disabled_passes))?;
        let text_hash =
            blake3::Hasher::new().update(arguments.concat().as_bytes()).update(text.as_bytes()).finalize();
        let load = |object: &[u8], origin| {
            let code = LoadedCode::new(object, (0..=layout.waits.len()).map(phase_name))?;
            Ok(Some((Runner::new(layout, code), origin)))
        };
        match (entry.as_ref().and_then(|entry| entry.strip_prefix(text_hash.as_bytes())), effort) {
            (Some(object), _) => load(object, "taken from the cache"),
            (None, Effort::CacheOnly) => Ok(None),
            (None, Effort::Compile) => {
                let clang = clang.ok_or(NoCode::NoClang)?;
                let text = text + &super::tuning::tuning(clang, &self.kernel.settings.target);
                let object = clang.run(&arguments, text.as_bytes(), settings().compile_time)?.bytes;
                let loaded = load(&object, "compiled")?;
                place.inspect(|&(cache, key)| cache.put(key, &[text_hash.as_bytes(), &object[..]].concat()));
                Ok(loaded)
            }
        }
    }

    fn input(&self) -> CodegenInput<'_> {
        let Variants { program, settings, plan, .. } = self.kernel;
        let (target, width) = (settings.target, settings.width);
        CodegenInput { module: &program.module, plan, assumptions: self.assumptions, target, width }
    }

    fn key(&self, clang: &Tool) -> Key {
        let mut kernel = format!(
            "{:?} {:?}",
            self.assumptions,
            (
                self.kernel.settings.target,
                weftcl_host::cpu::model(),
                self.kernel.settings.width,
                self.kernel.settings.disabled_passes,
                self.kernel.plan.traits.lockstep_lanes()
            )
        );
        // The names are left out, so that kernels that differ only in those share their code.
        self.kernel.plan.routines.iter().for_each(|routine| _ = write!(kernel, "{:#}", routine.function));
        Key::new(["native", &clang.fingerprint, &kernel].map(str::as_bytes))
    }
}
