//! `#[derive(Term)]`: names the tuple of the fields' terms, and how its item becomes the struct. A
//! macro of `ecs-query` writes the rest, beside the trait that it implements.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{
    DeriveInput, Error, Field, GenericArgument, GenericParam, Ident, Path, PathArguments, Result,
    Type, parse_quote,
};

use crate::input;

/// The longest tuple that is a term.
const LONGEST: usize = 12;

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let (fields, library) = (input::fields(input, "Term")?, input::library(input)?);
    if let Some(second) = input.generics.lifetimes().nth(1) {
        return Err(Error::new_spanned(second, "a term has one lifetime, for all its fields"));
    }
    let terms = fields.iter().map(|field| term_of(field, &library)).collect::<Result<Vec<_>>>()?;
    let values: Vec<_> = (0..terms.len()).map(|at| format_ident!("__field{at}")).collect();

    let (mut generics, mut item) = (input.generics.clone(), Vec::new());
    let bounds = &mut generics.make_where_clause().predicates;
    for parameter in &input.generics.params {
        item.push(match parameter {
            GenericParam::Lifetime(_) => quote!('__q),
            GenericParam::Const(constant) => constant.ident.to_token_stream(),
            GenericParam::Type(parameter) => {
                let name = &parameter.ident;
                let its_item = quote!(<#name as #library::Term>::Item<'__q>);
                if input::is_bounded(&input.generics, name, "Term") {
                    // The struct holds the item in the place of the term, under the same bound.
                    bounds.push(parse_quote!(for<'__q> #its_item: #library::Term));
                    its_item
                } else if terms.iter().any(|term| has_as_term(term, name)) {
                    bounds.push(parse_quote!(#name: #library::Term));
                    its_item
                } else {
                    bounds.push(parse_quote!(#name: #library::Component));
                    name.to_token_stream()
                }
            }
        });
    }

    let (name, members) = (&input.ident, fields.members());
    let (tuple, items) = (nest(&terms), nest(&values));
    let bounds = bounds.clone().into_iter();
    let (parameters, arguments, _) = generics.split_for_impl();
    // The macro takes the parameters without their angle brackets.
    let parameters: Vec<_> = parameters.to_token_stream().into_iter().collect();
    let parameters = parameters.get(1..parameters.len().saturating_sub(1)).unwrap_or_default();
    Ok(quote! {
        #library::derived_term! {
            unsafe impl[#(#parameters)*] for #name #arguments where [#(#bounds,)*];
            terms = #tuple;
            item<'__q> = #name<#(#item),*>;
            #items => #name { #(#members: #values),* }
        }
    })
}

/// The term whose item is this field.
fn term_of(field: &Field, library: &Path) -> Result<Type> {
    if let Some(tested) = input::option::<Type>(&field.attrs, "has")? {
        return Ok(parse_quote!(#library::Has<#tested>));
    }
    if argument_of(&field.ty, "Has").is_some() {
        let message = "the item of `Has<T>` is a `bool`: write `#[ecs(has = T)] name: bool`";
        return Err(Error::new_spanned(&field.ty, message));
    }
    Ok(field.ty.clone())
}

/// The `T` of a type that is written `wrapper<T>`.
fn argument_of<'a>(of: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let Type::Path(path) = of else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let GenericArgument::Type(argument) = arguments.args.first()? else { return None };
    Some(argument)
}

/// Whether `parameter` stands where a term belongs.
fn has_as_term(term: &Type, parameter: &Ident) -> bool {
    match term {
        Type::Tuple(tuple) => tuple.elems.iter().any(|term| has_as_term(term, parameter)),
        Type::Group(group) => has_as_term(&group.elem, parameter),
        _ => argument_of(term, "Option")
            .map_or_else(|| input::is_named(term, parameter), |term| has_as_term(term, parameter)),
    }
}

/// A tuple of the parts, with tuples inside it if they are too many for one.
fn nest(parts: &[impl ToTokens]) -> TokenStream {
    if parts.len() <= LONGEST {
        return quote!((#(#parts,)*));
    }
    nest(&parts.chunks(LONGEST).map(nest).collect::<Vec<_>>())
}
