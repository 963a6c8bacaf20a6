//! The same few operations for each library, each by its quickest call.

#[macro_use]
mod ecs;

#[cfg(any(feature = "bevy", feature = "flecs"))]
#[macro_use]
mod columns;
#[cfg(feature = "bevy")]
#[macro_use]
pub(crate) mod bevy;
#[cfg(feature = "flecs")]
#[macro_use]
pub(crate) mod flecs;
#[cfg(feature = "hecs")]
#[macro_use]
mod hecs;
#[cfg(feature = "shipyard")]
#[macro_use]
mod shipyard;
#[cfg(feature = "sparsey")]
#[macro_use]
pub(crate) mod sparsey;

use crate::parts::Part;

pub(crate) trait Engine: Sized + 'static {
    type Id: Copy + 'static;

    fn empty() -> Self;

    /// Comes before the first use of the type.
    fn declare<T: Part>(&mut self) {}

    /// Says which types a hot query joins, for an engine that can store them side by side.
    fn declare_join<J: Join>(&mut self) {}

    /// Says that a type marks a kind of entity, for an engine that must be told to store kinds apart.
    fn declare_kind<T: Part>(&mut self) {}

    fn create<B: Bundle>(&mut self, bundle: B) -> Self::Id;

    fn create_all<B: Bundle>(&mut self, bundles: impl ExactSizeIterator<Item = B>);

    fn attach<T: Part>(&mut self, id: Self::Id, value: T);

    fn detach<T: Part>(&mut self, id: Self::Id);

    fn kill(&mut self, id: Self::Id);

    /// The upkeep that a game must do once a frame.
    fn end_frame(&mut self) {}

    /// The sum of the digests of one type. Never timed.
    fn total<T: Part>(&mut self) -> u64;
}

fn add_digest<T: Part>(sum: u64, value: &T) -> u64 {
    sum.wrapping_add(value.digest())
}

/// Declares a trait that stands for its bounds, of which a peer's hold only with its feature.
macro_rules! bounds {
    ($(#[$doc:meta])* $name:ident: $ours:path; $($feature:literal $alias:ident = $bound:path;)*) => {
        $(
            #[cfg(feature = $feature)]
            pub(crate) trait $alias: $bound {}
            #[cfg(feature = $feature)]
            impl<T: $bound> $alias for T {}
            #[cfg(not(feature = $feature))]
            pub(crate) use std::any::Any as $alias;
        )*
        $(#[$doc])*
        pub(crate) trait $name: $ours $(+ $alias)* + 'static {}
        impl<T: $ours $(+ $alias)* + 'static> $name for T {}
    };
}

bounds! {
    /// A component of every engine.
    Stored: ecs_query::Component;
    "bevy" BevyStored = bevy_ecs::component::Component;
    "flecs" FlecsStored = flecs::Component;
    "shipyard" ShipyardStored = ::shipyard::Component<Tracking = ::shipyard::track::Untracked>;
}

bounds! {
    /// A tuple of components that every engine can spawn.
    Bundle: ecs_query::Bundle;
    "bevy" BevyBundle = bevy_ecs::bundle::Bundle<Effect: bevy_ecs::bundle::NoBundleEffect>;
    "flecs" FlecsBundle = flecs::Tuple;
    "hecs" HecsBundle = ::hecs::Bundle;
    "shipyard" ShipyardBundle = shipyard::Tuple;
    "sparsey" SparseyBundle = ::sparsey::component::ComponentSet;
}

bounds! {
    /// A tuple of the types that a query joins.
    Join: Sized;
    "sparsey" SparseyJoin = ::sparsey::component::GroupDescriptor;
}

/// An empty world that knows these types.
macro_rules! world {
    ($engine:ty: $($t:ty),*) => {{
        let mut world = <$engine>::empty();
        $(world.declare::<$t>();)*
        world
    }};
}

/// A checksum of these types.
macro_rules! total {
    ($world:expr, $($t:ty),*) => { 0u64$(.rotate_left(9).wrapping_add($world.total::<$t>()))* };
}
