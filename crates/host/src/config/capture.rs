//! Which launch is to be captured.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CaptureRequest {
    /// A name that ends in `*` stands for all that start so.
    pub kernel: String,
    /// Counts the launches of that kernel from one.
    pub number: u64,
}

impl CaptureRequest {
    /// Reads `KERNEL` or `KERNEL:N`.
    pub fn parse(text: &str) -> Option<CaptureRequest> {
        let numbered = text.rsplit_once(':').filter(|(kernel, _)| !kernel.ends_with(':'));
        let (kernel, number) =
            numbered.map_or(Some((text, 1)), |(kernel, number)| Some((kernel, number.parse().ok()?)))?;
        (!kernel.is_empty() && number > 0).then(|| CaptureRequest { kernel: kernel.into(), number })
    }

    pub fn usual_file(&self) -> PathBuf {
        let stem: String =
            self.kernel.chars().filter(|&it| it.is_ascii_alphanumeric() || it == '_').take(100).collect();
        format!("{}.weftcap", if stem.is_empty() { "launch" } else { &stem }).into()
    }
}
