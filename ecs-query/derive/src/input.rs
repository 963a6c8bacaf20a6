//! Reading the struct that a derive is given.

use syn::parse::Parse;
use syn::{
    Attribute, Data, DeriveInput, Error, Fields, Generics, Ident, Path, Result, Type,
    TypeParamBound, WherePredicate, parse_quote,
};

/// The fields of the input, which must be a struct.
pub(crate) fn fields<'a>(input: &'a DeriveInput, derive: &str) -> Result<&'a Fields> {
    let Data::Struct(data) = &input.data else {
        let message = format!("only a struct can derive `{derive}`");
        return Err(Error::new_spanned(&input.ident, message));
    };
    Ok(&data.fields)
}

/// The path of `ecs_query` in the user's crate.
pub(crate) fn library(input: &DeriveInput) -> Result<Path> {
    Ok(option(&input.attrs, "crate")?.unwrap_or_else(|| parse_quote!(::ecs_query)))
}

/// The value in `#[ecs(name = value)]`. Any other option is refused.
pub(crate) fn option<T: Parse>(attributes: &[Attribute], name: &str) -> Result<Option<T>> {
    let mut value = None;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("ecs")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident(name) || value.is_some() {
                return Err(option.error(format!("only one `{name} = ...` is allowed here")));
            }
            value = Some(option.value()?.parse()?);
            Ok(())
        })?;
    }
    Ok(value)
}

/// Whether the type is just this name.
pub(crate) fn is_named(of: &Type, name: &Ident) -> bool {
    matches!(of, Type::Path(path) if path.qself.is_none() && path.path.is_ident(name))
}

/// Whether the struct bounds its `parameter` by a trait of this name.
pub(crate) fn is_bounded(generics: &Generics, parameter: &Ident, by: &str) -> bool {
    let own = generics.type_params().filter(|own| own.ident == *parameter).map(|own| &own.bounds);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(of) if is_named(&of.bounded_ty, parameter) => Some(&of.bounds),
        _ => None,
    });
    own.chain(later).flatten().any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound)
            if bound.path.segments.last().is_some_and(|last| last.ident == by))
    })
}
