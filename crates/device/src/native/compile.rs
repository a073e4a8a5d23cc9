//! Turns a kernel's plan into loaded code, by way of clang or the cache.

use std::time::Instant;

use weftcl_codegen::{Assumptions, CodegenInput, Form, Generated, generate, phase_name};
use weftcl_exec::Invocation;
use weftcl_host::config::settings;
use weftcl_host::toolchain;
use weftcl_ir::passes::{Dump, PassManager};

use super::run::{LoadedCode, Runner};
use super::store::{Store, StoredCode};
use super::{NoCode, Variants};

/// The kernel after each step, assuming as much of this launch as the settings allow.
pub fn dump(kernel: &Variants, launch: &Invocation) -> Result<Vec<Dump>, NoCode> {
    let manager = PassManager::new(kernel.settings.disabled_passes).keeping_dumps();
    let assumptions = &kernel.facts(launch).up_to(kernel.settings.assumes);
    generate(CodeSpec { kernel, assumptions, form: kernel.settings.form }.input(), &manager)?;
    Ok(manager.into_dumps())
}

/// Describes the code to be compiled or loaded.
pub struct CodeSpec<'a> {
    pub kernel: &'a Variants,
    pub assumptions: &'a Assumptions,
    pub form: Form,
}

/// One form of a variant, ready to run.
pub struct Contender {
    /// As it was asked for, so perhaps without a width.
    pub form: Form,
    pub runner: Runner,
    pub alternatives: Vec<Form>,
    pub compile_nanos: u64,
}

impl Contender {
    /// The form that it has turned out to have.
    pub fn actual_form(&self) -> Form {
        Form { width: Some(self.runner.layout.width), ..self.form }
    }
}

impl CodeSpec<'_> {
    pub fn load(&self, store: &Store) -> Result<Option<Contender>, NoCode> {
        store.code(self.form).map(|code| Ok(self.contender(map(&code)?, code))).transpose()
    }

    pub fn compile(&self, store: &Store) -> Result<Contender, NoCode> {
        let (start, clang) = (Instant::now(), toolchain::clang().ok_or(NoCode::NoClang)?);
        let Generated { text, clang_arguments, layout, alternatives } =
            generate(self.input(), &PassManager::new(self.kernel.settings.disabled_passes))?;
        let text = text + &super::tuning::tuning(clang, &self.kernel.settings.target);
        let object = clang.run(&clang_arguments, text.as_bytes(), settings().compile_time)?.bytes;
        let code =
            StoredCode { layout, object, alternatives, compile_nanos: start.elapsed().as_nanos() as u64 };
        let mapped = map(&code)?;
        store.put_code(self.form, &code);
        Ok(self.contender(mapped, code))
    }

    fn contender(&self, mapped: LoadedCode, code: StoredCode) -> Contender {
        super::jitdump::announce(self.kernel, &mapped, &code.object);
        let StoredCode { layout, alternatives, compile_nanos, .. } = code;
        Contender { form: self.form, runner: Runner::new(layout, mapped), alternatives, compile_nanos }
    }

    fn input(&self) -> CodegenInput<'_> {
        let has_lines = settings().jitdump.is_some();
        let Variants { settings, plan, .. } = self.kernel;
        CodegenInput {
            plan,
            assumptions: self.assumptions,
            target: settings.target,
            form: self.form,
            has_lines,
        }
    }
}

fn map(code: &StoredCode) -> Result<LoadedCode, NoCode> {
    LoadedCode::new(&code.object, (0..=code.layout.waits.len()).map(phase_name))
}
