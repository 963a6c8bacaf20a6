#![doc = include_str!("../README.md")]

mod bundle;
mod input;
mod term;

use proc_macro::TokenStream;
use syn::{DeriveInput, Error, parse_macro_input};

/// Makes a struct a bundle of its fields. Spawning it costs as much as spawning a tuple.
///
/// | A field that is | Gives the entity |
/// |---|---|
/// | A bundle: a tuple, an `EntityBuilder` or another such struct | All its components |
/// | An `Option` | What is inside it, if anything |
/// | Anything else | One component |
///
/// To store a tuple or an `Option` as one component, put it in a tuple of one. A field whose type is
/// a parameter of the struct is nested if the struct bounds that parameter by `Bundle`.
///
/// ```
/// use ecs_query::{Bundle, World};
///
/// struct Position(f32);
/// struct Health(u32);
/// struct Chief;
///
/// #[derive(Bundle)]
/// struct Body {
///     position: Position,
///     health: Health,
/// }
///
/// #[derive(Bundle)]
/// struct Orc<Weapon> {
///     body: Body,
///     weapon: Weapon,
///     rank: Option<Chief>,
/// }
///
/// let mut world = World::new();
/// let body = Body { position: Position(0.0), health: Health(10) };
/// let orc = world.spawn(Orc { body, weapon: "axe", rank: None });
/// assert!(world.has::<Health>(orc) && world.has::<&str>(orc) && !world.has::<Chief>(orc));
/// ```
///
/// Join it to other components with `and`. A bundle is not a component: `spawn((body, Chief))` panics.
///
/// If `ecs_query` has another name in your crate, add `#[ecs(crate = other_name)]` to the struct.
#[proc_macro_derive(Bundle, attributes(ecs))]
pub fn derive_bundle(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    bundle::derive(&input).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes a struct a query term, whose item is that struct. It runs as fast as a tuple of its fields.
///
/// The struct has at most one lifetime. Each field is a term: `&T`, `&mut T`, `Mut<T>`, `Flag<T>`,
/// `Eid`, or an `Option`, a tuple or another such struct of those. In place of `Has<T>`, write a `bool`
/// with `#[ecs(has = T)]`. A parameter of the struct may be a component or a term.
///
/// ```
/// use ecs_query::{Eid, Term, World};
///
/// struct Position(f32);
/// struct Velocity(f32);
/// struct Frozen;
///
/// #[derive(Term)]
/// struct Body<'q> {
///     position: &'q mut Position,
///     velocity: &'q Velocity,
/// }
///
/// #[derive(Term)]
/// struct Mover<'q, Extra> {
///     eid: Eid,
///     body: Body<'q>,
///     extra: Option<&'q Extra>,
///     #[ecs(has = Frozen)]
///     is_frozen: bool,
/// }
///
/// let mut world = World::new();
/// let ball = world.spawn((Position(0.0), Velocity(2.0)));
/// world.query::<Mover<u8>>().for_each(|mover| {
///     assert!(mover.eid == ball && mover.extra.is_none() && !mover.is_frozen);
///     mover.body.position.0 += mover.body.velocity.0;
/// });
/// assert_eq!(world.get::<Position>(ball).unwrap().0, 2.0);
/// ```
///
/// The types in its fields must be as public as the struct. It cannot be taken as slices, by
/// `for_each_run`. If `ecs_query` has another name in your crate, add `#[ecs(crate = other_name)]`.
#[proc_macro_derive(Term, attributes(ecs))]
pub fn derive_term(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    term::derive(&input).unwrap_or_else(Error::into_compile_error).into()
}
