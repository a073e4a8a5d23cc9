//! Derives the IR parser's `FromText`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Fields, Ident};

pub fn derive(input: &DeriveInput) -> TokenStream {
    let name = &input.ident;
    let arms: Vec<TokenStream> = match &input.data {
        Data::Struct(data) => vec![arm(name, quote!(Self), &data.fields)],
        Data::Enum(data) => data
            .variants
            .iter()
            .map(|syn::Variant { ident, fields, .. }| arm(ident, quote!(Self::#ident), fields))
            .collect(),
        Data::Union(_) => return syn::Error::new_spanned(name, "a union has no text").into_compile_error(),
    };
    quote! {
        impl crate::text::FromText for #name {
            fn from_text(tokens: &mut crate::text::Tokens<'_>) -> Result<Self, crate::text::ParseError> {
                match tokens.take() {
                    #(#arms)*
                    other => Err(tokens.error(format!("`{other}` is no {}", stringify!(#name)))),
                }
            }
        }
    }
}

/// Reads the fields that follow the name of a struct or variant.
fn arm(name: &Ident, constructor: TokenStream, fields: &Fields) -> TokenStream {
    let [open, close] = match fields {
        Fields::Unit => return quote!(stringify!(#name) => Ok(#constructor),),
        Fields::Unnamed(_) => ["(", ")"],
        Fields::Named(_) => ["{", "}"],
    };
    let values = fields.iter().zip(fields.members()).enumerate().map(|(index, (field, member))| {
        let label = field.ident.iter().flat_map(|label| [label.to_string(), ":".into()]);
        let before = [(if index == 0 { open } else { "," }).to_owned()].into_iter().chain(label);
        quote!(#member: { #(tokens.expect(#before)?;)* crate::text::FromText::from_text(tokens)? })
    });
    quote! {
        stringify!(#name) => {
            let value = #constructor { #(#values),* };
            tokens.expect(#close).map(|()| value)
        }
    }
}
