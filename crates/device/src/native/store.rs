//! What the cache on disk holds for one variant: its code in each form, the verdict of its trials, and lost compiles.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weftcl_codegen::{Assumptions, CodeLayout, Form};
use weftcl_host::toolchain::cache::{Key, user_cache};
use weftcl_host::{cpu, toolchain};

use super::Variants;

#[derive(Serialize, Deserialize)]
pub struct StoredCode {
    pub layout: CodeLayout,
    pub object: Vec<u8>,
    pub alternatives: Vec<Form>,
    pub compile_nanos: u64,
}

/// Where the trials of a variant stand.
#[derive(Clone, Serialize, Deserialize)]
pub struct Standing {
    /// The fastest native code so far, as it was asked for.
    pub best: Form,
    pub is_interpreter_faster: bool,
    pub untried: Vec<Form>,
}

/// It stays empty without a cache or a clang.
pub struct Store(Option<Vec<u8>>);

impl Store {
    pub fn new(kernel: &Variants, assumptions: &Assumptions) -> Store {
        let (settings, has_lines) = (&kernel.settings, weftcl_host::config::settings().jitdump.is_some());
        Store(user_cache().and_then(|_| toolchain::clang()).map(|clang| {
            let driver = (env!("SOURCE_HASH"), settings.target, settings.disabled_passes, has_lines);
            format!("{:?}", (driver, cpu::model(), &clang.fingerprint, kernel.fingerprint, assumptions))
                .into_bytes()
        }))
    }

    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    fn key(&self, name: &str) -> Option<Key> {
        Some(Key::new([&b"native"[..], self.0.as_ref()?, name.as_bytes()]))
    }

    fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        postcard::from_bytes(&user_cache()?.get(self.key(name)?)?).ok()
    }

    fn put(&self, name: &str, value: &impl Serialize) {
        if let (Some(cache), Some(key), Ok(bytes)) =
            (user_cache(), self.key(name), postcard::to_stdvec(value))
        {
            cache.put(key, &bytes);
        }
    }

    pub fn code(&self, form: Form) -> Option<StoredCode> {
        self.get(&format!("{form:?}"))
    }

    pub fn put_code(&self, form: Form, code: &StoredCode) {
        self.put(&format!("{form:?}"), code);
    }

    pub fn standing(&self) -> Option<Standing> {
        self.get("standing")
    }

    pub fn put_standing(&self, standing: &Standing) {
        self.put("standing", standing);
    }

    /// How many compiles have begun and not ended. Usually their processes exited first.
    pub fn unfinished_compiles(&self) -> u32 {
        self.get("unfinished").unwrap_or(0)
    }

    pub fn put_unfinished_compiles(&self, count: u32) {
        self.put("unfinished", &count);
    }
}
