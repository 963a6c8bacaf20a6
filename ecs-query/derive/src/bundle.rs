//! `#[derive(Bundle)]`: turns each field into a bundle, and joins those.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Result, parse_quote};

use crate::input;

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let (fields, library) = (input::fields(input, "Bundle")?, input::library(input)?);
    let mut generics = input.generics.clone();
    for lifetime in input.generics.lifetimes().map(|parameter| &parameter.lifetime) {
        generics.make_where_clause().predicates.push(parse_quote!(#lifetime: 'static));
    }
    for name in input.generics.type_params().map(|parameter| &parameter.ident) {
        if !input::is_bounded(&input.generics, name, "Bundle") {
            generics.make_where_clause().predicates.push(parse_quote!(#name: #library::Component));
        }
    }

    let (mut bindings, mut parts) = (Vec::new(), Vec::new());
    for (at, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        if let Some(option) = field.attrs.iter().find(|option| option.path().is_ident("ecs")) {
            return Err(Error::new_spanned(option, "a field of a bundle takes no options"));
        }
        let value = format_ident!("__field{at}", span = field.ty.span());
        bindings.push(quote!(#member: #value));
        parts.push(quote_spanned! {field.ty.span()=>
            (&&&&#library::raw::field::Kind::of(&#value)).converter()(#value)
        });
    }

    let (name, joined) = (&input.ident, join(&parts, &library));
    let entry = entry(input, &library);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #library::Bundle for #name #arguments #bounds {
            #[inline]
            #[allow(unused_imports, clippy::needless_borrow)]
            fn into_flat(self) -> impl #library::raw::FlatBundle {
                use #library::raw::field::{MaybeNested as _, MaybeOne as _, Nested as _, One as _};
                let #name { #(#bindings),* } = self;
                #library::Bundle::into_flat(#joined)
            }
        }

        #[cfg(not(target_family = "wasm"))]
        const _: () = { #entry };
    })
}

/// Adds the struct to the library's list of bundles, which a world refuses as components.
fn entry(input: &DeriveInput, library: &syn::Path) -> TokenStream {
    let mut name = input.ident.clone();
    if input.generics.params.is_empty() {
        return quote! {
            #library::raw::submit!(#library::raw::DerivedBundle::Plain(::core::any::TypeId::of::<#name>()));
        };
    }
    // With the macro's own span, no lint points at the user's struct a second time.
    name.set_span(Span::call_site());
    quote! {
        enum #name {}
        #library::raw::submit!(#library::raw::DerivedBundle::Generic(::core::any::type_name::<#name>));
    }
}

/// Joins by halves, so that a large struct does not reach the compiler's recursion limit.
fn join(parts: &[TokenStream], library: &syn::Path) -> TokenStream {
    match parts {
        [] => quote!(()),
        [one] => one.clone(),
        _ => {
            let (first, second) = parts.split_at(parts.len() / 2);
            let (first, second) = (join(first, library), join(second, library));
            quote!(#library::Bundle::and(#first, #second))
        }
    }
}
