//! Relations, and the component that holds a link. `world/relations/` makes and follows links.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use ecs_eid::Eid;

/// A kind of link from one entity, the *source*, to another, its *target*. A source has one target
/// at most for each relation. The type is only a name, and no value of it is needed.
///
/// ```
/// use ecs_query::{Relation, World};
///
/// struct ChildOf;
/// impl Relation for ChildOf {
///     const DIES_WITH_TARGET: bool = true;
/// }
///
/// struct Hunts;
/// impl Relation for Hunts {
///     const ALLOWS_LOOPS: bool = true;
/// }
///
/// let mut world = World::new();
/// let [sword, knight, wolf] = [(); 3].map(|()| world.spawn(()));
/// world.relate::<ChildOf>(sword, knight)?;
/// world.relate::<Hunts>(wolf, knight)?;
/// assert!(world.sources::<ChildOf>(knight).eq([sword]));
///
/// world.despawn(knight)?;
/// assert!(!world.contains(sword));
/// assert_eq!(world.target::<Hunts>(wolf), None);
/// # Ok::<(), ecs_query::Error>(())
/// ```
pub trait Relation: 'static {
    /// Whether the sources are despawned with their target, whichever call despawns the target.
    /// Otherwise they only lose their link.
    const DIES_WITH_TARGET: bool = false;

    /// Whether an entity may be its own ancestor. Otherwise [`relate`](crate::World::relate)
    /// refuses a link that would close a loop.
    const ALLOWS_LOOPS: bool = false;
}

/// The constants of a [`Relation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Policy {
    pub(crate) dies_with_target: bool,
    pub(crate) allows_loops: bool,
}

/// The component that holds an entity's target in the relation `R`.
///
/// Read it with the terms `&Link<R>` and `Option<&Link<R>>`, filter with `with::<Link<R>>()`, and
/// watch, hook or track it like any other component. Only [`relate`](crate::World::relate),
/// [`unrelate`](crate::World::unrelate) and [`remove_all`](crate::World::remove_all) change it. A
/// call that would write a link, or return one by value, fails with
/// [`ReadOnly`](crate::Error::ReadOnly).
#[repr(transparent)]
pub struct Link<R>(Eid, PhantomData<fn(R) -> R>);

impl<R> Link<R> {
    #[inline]
    pub(crate) fn new(target: Eid) -> Self {
        Link(target, PhantomData)
    }

    /// The target, which is live or unloaded. Only a hook can see a dead target: on a source that
    /// has just been reloaded, and is about to be despawned or unlinked. O(1).
    #[inline]
    pub fn target(&self) -> Eid {
        self.0
    }
}

impl<R> fmt::Debug for Link<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Link<{}>({})", type_name::<R>(), self.0)
    }
}

/// A link that was dropped when its source entered a world.
/// [`World::cut_links`](crate::World::cut_links) lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CutLink {
    /// The entity that had the link, by its eid in this world.
    pub source: Eid,
    /// The link's target, by its eid in the world that the source came from.
    pub target: Eid,
    /// The name of the [`Link`] type, or of the component that held the eid.
    pub name: &'static str,
}
