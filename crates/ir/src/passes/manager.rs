//! Runs the passes of both IRs. It skips those that are turned off, verifies the code after each in tests, and
//! keeps dumps. The analyses that passes share are [cached](crate::Ssa::cfg) with the code itself.

use std::cell::RefCell;
use std::fmt::Display;

use crate::Verify;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    pub name: &'static str,
    /// The code is correct without this pass, so it can be turned off.
    pub is_optional: bool,
}

/// Declares a constant for each pass, and `ALL` for the list of them.
#[macro_export]
macro_rules! declare_passes {
    (@optional) => { true };
    (@required) => { false };
    ($($(#[$doc:meta])* $kind:ident $constant:ident = $name:literal;)*) => {
        $($(#[$doc])*
        pub const $constant: $crate::passes::Pass =
            $crate::passes::Pass { name: $name, is_optional: $crate::declare_passes!(@$kind) };)*

        pub const ALL: &[$crate::passes::Pass] = &[$($constant),*];
    };
}

/// Code as text, after the step of this name.
pub struct Dump {
    pub step: &'static str,
    pub text: String,
}

#[derive(Default)]
pub struct PassManager<'a> {
    disabled: &'a [String],
    dumps: Option<RefCell<Vec<Dump>>>,
}

impl<'a> PassManager<'a> {
    /// `disabled` has the names of the optional passes to skip.
    pub fn new(disabled: &'a [String]) -> PassManager<'a> {
        PassManager { disabled, dumps: None }
    }

    pub fn keeping_dumps(self) -> PassManager<'a> {
        PassManager { dumps: Some(RefCell::default()), ..self }
    }

    /// A manager with the same passes that keeps no dumps, for trial compilations.
    pub fn without_dumps(&self) -> PassManager<'a> {
        PassManager::new(self.disabled)
    }

    pub fn is_enabled(&self, pass: Pass) -> bool {
        !pass.is_optional || self.disabled.iter().all(|name| name != pass.name)
    }

    /// Runs `body` on the code, unless the pass is turned off. Then the result is the default, which for a `bool`
    /// means that nothing has changed.
    pub fn run<C: Verify, R: Default>(&self, pass: Pass, code: &mut C, body: impl FnOnce(&mut C) -> R) -> R {
        if !self.is_enabled(pass) {
            return R::default();
        }
        let result = body(code);
        if cfg!(debug_assertions)
            && let Err(error) = code.verify()
        {
            panic!("the pass {} broke a rule of the IR {error}", pass.name);
        }
        result
    }

    /// Keeps the text of some functions, if dumps are wanted.
    pub fn dump(&self, step: &'static str, parts: impl IntoIterator<Item = impl Display>) {
        if let Some(dumps) = &self.dumps {
            dumps
                .borrow_mut()
                .push(Dump { step, text: parts.into_iter().map(|part| part.to_string()).collect() });
        }
    }

    pub fn into_dumps(self) -> Vec<Dump> {
        self.dumps.map(RefCell::into_inner).unwrap_or_default()
    }
}
