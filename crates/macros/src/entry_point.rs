//! The attribute that makes a Rust function one of OpenCL's C functions.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{FnArg, GenericArgument, Ident, ItemFn, PathArguments, ReturnType, Token, Type, parse_macro_input};

pub fn attribute(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let options = parse_macro_input!(options with Punctuated::<Ident, Token![,]>::parse_terminated);
    if let Some(unknown) = options.iter().find(|&option| option != "unexported" && option != "no_errcode") {
        return syn::Error::new_spanned(unknown, "there is no such option").into_compile_error().into();
    }
    let function = parse_macro_input!(item as ItemFn);
    let (name, entry) =
        (&function.sig.ident, entry(&function, |name| options.iter().any(|option| option == name)));
    quote! {
        #function

        pub mod #name {
            use super::*;

            #entry
        }
    }
    .into()
}

fn entry(function: &ItemFn, has_option: impl Fn(&str) -> bool) -> TokenStream {
    let types = function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(&*typed.ty),
        FnArg::Receiver(_) => None,
    });
    let types: Vec<&Type> = types.collect();
    let values: Vec<Ident> = (0..types.len()).map(|index| format_ident!("value{index}")).collect();
    let (mut parameters, mut joins) = (TokenStream::new(), TokenStream::new());
    for (value, &ty) in values.iter().zip(&types) {
        let Some((parts, join)) = parts_of(ty) else {
            parameters.extend(quote!(#value: #ty,));
            continue;
        };
        let names: Vec<Ident> = (0..parts.len()).map(|index| format_ident!("{value}_{index}")).collect();
        parameters.extend(quote!(#(#names: #parts,)*));
        joins.extend(quote!(let #value = unsafe { #join(#(&#names),*) };));
    }

    let first_of = |kind: &str, element: fn(&Type) -> bool| {
        let is_one =
            |ty: &&Type| split(ty).is_some_and(|(name, inner)| name == kind && inner.is_some_and(element));
        types.iter().position(is_one).map(|index| &values[index])
    };
    let subject = match (
        first_of("Handle", |_| true),
        first_of("List", |it| split(it).is_some_and(|it| it.0 == "Handle")),
    ) {
        (Some(handle), _) => quote!(|| #handle.owner()),
        (None, Some(list)) => quote!(|| #list.iter().next()?.owner()),
        (None, None) => quote!(|| None),
    };
    let (name, output) = (&function.sig.ident, &function.sig.output);
    let (text, call) = (name.to_string(), quote!(super::#name(#(#values),*)));
    let result = match output {
        ReturnType::Type(_, ty) => {
            split(ty).filter(|(name, _)| name == "Result").and_then(|(_, inner)| inner)
        }
        ReturnType::Default => None,
    };
    let (output, body) = match result {
        None => (quote!(#output), call),
        Some(Type::Tuple(_)) => {
            (quote!(-> cl_int), quote!(crate::api::call::status(#text, #subject, || #call)))
        }
        Some(made) => {
            let errcode = if has_option("no_errcode") {
                quote!(Out::NULL)
            } else {
                parameters.extend(quote!(errcode: Out<cl_int>));
                quote!(errcode)
            };
            let output = quote!(-> <#made as crate::api::call::Returned>::InC);
            (output, quote!(crate::api::call::create(#text, #subject, #errcode, || #call)))
        }
    };
    let export = (!has_option("unexported")).then(|| quote!(#[unsafe(export_name = #text)]));
    quote! {
        /// # Safety
        /// Each pointer must be null, or valid as the specification describes it.
        #export
        pub unsafe extern "C" fn entry(#parameters) #output {
            #joins
            #body
        }
    }
}

/// The C parameters that a type stands for, and the unsafe function that joins references to them.
fn parts_of(ty: &Type) -> Option<(Vec<TokenStream>, TokenStream)> {
    let (name, element) = split(ty)?;
    let sizes = quote!(In<usize>);
    Some(match name.as_str() {
        "List" => (vec![quote!(cl_uint), quote!(In<#element>)], quote!(List::after_count)),
        "SizeThenBytes" => (vec![quote!(usize), quote!(In<u8>)], quote!(List::after_size)),
        "BytesThenSize" => (vec![quote!(In<u8>), quote!(usize)], quote!(List::before_size)),
        "Sizes" => (vec![quote!(cl_uint), sizes.clone(), sizes.clone(), sizes], quote!(Sizes::new)),
        "Reply" => (vec![quote!(usize), quote!(Out<u8>), quote!(Out<usize>)], quote!(Reply::new)),
        _ => return None,
    })
}

/// A type's name, and its first type argument.
fn split(ty: &Type) -> Option<(String, Option<&Type>)> {
    let last = match ty {
        Type::Group(group) => return split(&group.elem),
        Type::Path(path) => path.path.segments.last()?,
        _ => return None,
    };
    let PathArguments::AngleBracketed(generics) = &last.arguments else {
        return Some((last.ident.to_string(), None));
    };
    let argument =
        generics.args.iter().find_map(|it| if let GenericArgument::Type(ty) = it { Some(ty) } else { None });
    Some((last.ident.to_string(), argument))
}
