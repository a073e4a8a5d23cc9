//! Describes the choices that change only the speed of native code. The cost model proposes forms, and the driver times them.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Form {
    /// The lanes of a batch, in place of the cost model's choice. It is a power of two.
    pub width: Option<usize>,
    pub conditions: Conditions,
    /// Each lane does this many rows of work-items side by side. It is two or four.
    pub tile_rows: Option<usize>,
    /// Each thread adds up its atomics, where the kernel cannot tell.
    pub combines_atomics: bool,
    /// Lanes that load from different rows prefetch along them.
    pub prefetches_rows: bool,
}

/// How code makes its decisions. Which is best depends on how well the data can be predicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Conditions {
    #[default]
    Usual,
    /// Branches whose arms make alike accesses become selects.
    Selects,
    /// Selects that a loop's next iteration waits for become branches.
    Branches,
    /// A branch that goes the same way throughout a large loop is taken before it.
    Unswitched,
}

impl fmt::Display for Form {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width {
            Some(1) => write!(out, "1 lane")?,
            Some(width) => write!(out, "{width} lanes")?,
            None => write!(out, "the model's width")?,
        }
        if let Some(rows) = self.tile_rows {
            write!(out, " in {rows} rows")?;
        }
        if self.combines_atomics {
            write!(out, " and combined atomics")?;
        }
        if self.prefetches_rows {
            write!(out, " and prefetched rows")?;
        }
        out.write_str(match self.conditions {
            Conditions::Usual => "",
            Conditions::Selects => " and selects",
            Conditions::Branches => " and branches",
            Conditions::Unswitched => " and unswitched loops",
        })
    }
}
