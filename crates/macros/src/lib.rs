//! The project's procedural macros.

mod entry_point;
mod from_text;

use proc_macro::TokenStream;

/// Adds a module of the function's name, whose `entry` is the C function.
///
/// | In Rust | In C |
/// |---|---|
/// | `Result<()>` | The status is returned. |
/// | `Result<T>` | `errcode_ret` comes last, unless the attribute says `no_errcode`. An object gets a handle. |
/// | Any other result | The same |
/// | `List<T>` | A `cl_uint` count and a pointer |
/// | `SizeThenBytes`, `BytesThenSize` | A size and a pointer, in that order |
/// | `Sizes` | A launch's dimensions, offset, global size and local size |
/// | `Reply` | A query's last three parameters |
///
/// The context of the first handle hears of a failure. The library exports the function, unless the attribute says
/// `unexported`.
#[proc_macro_attribute]
pub fn entry_point(options: TokenStream, item: TokenStream) -> TokenStream {
    entry_point::attribute(options, item)
}

/// Lets the IR's parser read a type in the form that `Debug` writes it.
#[proc_macro_derive(FromText)]
pub fn from_text(item: TokenStream) -> TokenStream {
    from_text::derive(&syn::parse_macro_input!(item)).into()
}
