//! Keeps the text of a kernel after each step, for dumps.

use std::fmt::Display;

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
