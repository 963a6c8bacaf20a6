//! A system's watcher.

use std::marker::PhantomData;
use std::ops::Deref;

use ecs_query::{Changes, Component, DynType, Error, World};

use super::{Context, Param, Setup};
use crate::access::{Declaration, Mode};

/// The [`Changes`] to the component or tag `T` since the system last ran. In the first run, every entity
/// with a `T` is added. The system may also write `T`, and sees those writes in its next run. It costs
/// what a read of an [`ecs_query::Watcher`] does.
///
/// ```
/// use ecs_systems::{Query, Watcher};
///
/// struct Health(u32);
/// struct Bar(f32);
///
/// fn resize_bars(health: Watcher<Health>, bars: Query<(&Health, &mut Bar)>) {
///     let touched = health.added().iter().chain(health.changed());
///     bars.among(touched).for_each(|(health, bar)| bar.0 = health.0 as f32);
/// }
///
/// ecs_systems::Schedule::new("frame").add(resize_bars);
/// ```
///
/// A watcher is not rolled back: it reports what a rollback or a load has changed. That suits a system
/// which keeps something in step with `T`. For rules that must replay alike, use messages or
/// `With<Changed<T>>`.
#[derive(Debug)]
pub struct Watcher<'w, T> {
    changes: Changes<'w>,
    watched: PhantomData<fn() -> T>,
}

impl<'w, T> Deref for Watcher<'w, T> {
    type Target = Changes<'w>;

    fn deref(&self) -> &Changes<'w> {
        &self.changes
    }
}

impl<T: Component> Param for Watcher<'_, T> {
    type Item<'w> = Watcher<'w, T>;
    type State = ecs_query::Watcher<T>;
    const WATCHES: bool = true;

    fn declare(declaration: &mut Declaration) {
        declaration.uses.add_component(DynType::of::<T>(), Mode::Reads);
    }

    fn new_state(_: &mut Setup<'_>) -> Self::State {
        ecs_query::Watcher::new()
    }

    fn watch(watcher: &mut Self::State, world: &World) {
        watcher.read(world);
    }

    #[inline]
    fn fetch<'w>(watcher: &'w mut Self::State, _: Context<'w>) -> Result<Watcher<'w, T>, Error> {
        Ok(Watcher { changes: watcher.last_read(), watched: PhantomData })
    }
}
