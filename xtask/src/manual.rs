//! Makes doctests of the examples in the README and the manual.

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/queries.md")]
struct Queries;

#[cfg(doctest)]
#[doc = include_str!("../../docs/groups.md")]
struct Groups;

#[cfg(doctest)]
#[doc = include_str!("../../docs/relations.md")]
struct Relations;

#[cfg(doctest)]
#[doc = include_str!("../../docs/saving.md")]
struct Saving;

#[cfg(doctest)]
#[doc = include_str!("../../docs/changes.md")]
struct Changes;

#[cfg(doctest)]
#[doc = include_str!("../../docs/archive.md")]
struct Archive;

#[cfg(doctest)]
#[doc = include_str!("../../docs/rollback.md")]
struct Rollback;

#[cfg(doctest)]
#[doc = include_str!("../../docs/mods.md")]
struct Mods;
