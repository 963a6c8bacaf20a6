//! flecs, through its Rust binding and, in the `raw` ways, through its C calls.
#![allow(unsafe_code)]

use flecs_ecs::core::*;
use flecs_ecs::sys;

use super::{Bundle, Engine, add_digest};
use crate::parts::{Part, Pos, Vel};

pub(crate) trait Component:
    ComponentId<UnderlyingType = Self> + DataComponent + ComponentType<Struct>
{
}

impl<T: ComponentId<UnderlyingType = T> + DataComponent + ComponentType<Struct>> Component for T {}

pub(crate) trait Tuple {
    fn set_on(self, entity: EntityView);
}

macro_rules! tuples {
    ($(($($t:ident $at:tt)*))*) => {$(
        impl<$($t: Part),*> Tuple for ($($t,)*) {
            fn set_on(self, entity: EntityView) {
                $(entity.set(self.$at);)*
            }
        }
    )*};
}

tuples! { (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) }

impl Engine for World {
    type Id = Entity;

    fn empty() -> Self {
        World::new()
    }

    fn declare<T: Part>(&mut self) {
        self.component::<T>();
    }

    /// This moves the entity once for each component. [`Spawner`] is quicker.
    fn create<B: Bundle>(&mut self, bundle: B) -> Entity {
        let entity = self.entity();
        bundle.set_on(entity);
        entity.id()
    }

    /// Never timed.
    fn create_all<B: Bundle>(&mut self, bundles: impl ExactSizeIterator<Item = B>) {
        bundles.for_each(|bundle| _ = self.create(bundle));
    }

    #[inline]
    fn attach<T: Part>(&mut self, id: Entity, value: T) {
        self.entity_from_id(id).set(value);
    }

    #[inline]
    fn detach<T: Part>(&mut self, id: Entity) {
        self.entity_from_id(id).remove(T::id());
    }

    #[inline]
    fn kill(&mut self, id: Entity) {
        self.entity_from_id(id).destruct();
    }

    fn total<T: Part>(&mut self) -> u64 {
        let mut sum = 0;
        self.new_query::<&T>().each(|value| sum = add_digest(sum, value));
        sum
    }
}

/// Creates movers straight in their final table.
pub(crate) struct Spawner {
    /// Keeps the world, and so the table, alive.
    world: World,
    table: *mut sys::ecs_table_t,
    ids: [sys::ecs_id_t; 2],
}

impl Spawner {
    pub(crate) fn new(world: &World) -> Spawner {
        let ids = [Pos::entity_id(world), Vel::entity_id(world)];
        // SAFETY: the ids are this world's, and a null table stands for the empty one.
        let add = |table, id| unsafe { sys::ecs_table_add_id(world.ptr_mut(), table, id) };
        Spawner {
            world: world.clone(),
            table: ids.into_iter().fold(std::ptr::null_mut(), add),
            ids,
        }
    }

    #[inline]
    pub(crate) fn spawn(&self, (pos, vel): (Pos, Vel)) -> Entity {
        let world = self.world.ptr_mut();
        // SAFETY: no workload deletes a table, or spawns during a pass. Each pointer is for the id
        // of the type written to it, and is used before another entity can move the column.
        unsafe {
            let entity = sys::ecs_new_w_table(world, self.table);
            sys::ecs_get_mut_id(world, entity, self.ids[0]).cast::<Pos>().write(pos);
            sys::ecs_get_mut_id(world, entity, self.ids[1]).cast::<Vel>().write(vel);
            Entity(entity)
        }
    }
}

/// Reads positions by the C call for reading, or with `MUT` by the one for writing.
///
/// # Safety
/// The closure must be given only live entities of `world`.
pub(crate) unsafe fn reader<const MUT: bool>(world: &World) -> impl Fn(Entity) -> Pos {
    let id = Pos::entity_id(world);
    move |Entity(entity)| {
        // SAFETY: the entity is alive, and the id is that of `Pos`. The value is copied at once.
        unsafe {
            let found = match MUT {
                true => sys::ecs_get_mut_id(world.ptr_mut(), entity, id).cast_const(),
                false => sys::ecs_get_id(world.ptr_mut(), entity, id),
            };
            *found.cast::<Pos>().as_ref().unwrap()
        }
    }
}

/// The columns of one table, handed out once each in the order of the query's terms.
pub(crate) struct Fields<'a> {
    table: &'a sys::ecs_iter_t,
    next: i8,
}

impl<'a> Fields<'a> {
    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.table.count as usize
    }

    /// # Safety
    /// The next term must be of type `T`, and nothing else may borrow its column.
    #[inline]
    pub(crate) unsafe fn take<T>(&mut self) -> Option<&'a mut [T]> {
        self.next += 1;
        // SAFETY: the iterator is at a table, and the size is that of the term.
        let start = unsafe { sys::ecs_field_w_size(self.table, size_of::<T>(), self.next - 1) };
        // SAFETY: no workload inherits a component, so a column has a value in each row.
        let column = || unsafe { std::slice::from_raw_parts_mut(start.cast(), self.rows()) };
        (!start.is_null()).then(column)
    }
}

/// Visits the tables of a query, without the binding's locks.
#[inline]
pub(crate) fn tables<Q: QueryTuple>(query: &Query<Q>, mut visit: impl FnMut(Fields)) {
    // SAFETY: a query keeps its world alive, and an iterator that runs to its end frees itself.
    unsafe {
        let mut table = sys::ecs_query_iter(query.world_ptr(), query.query_ptr());
        while sys::ecs_query_next(&mut table) {
            visit(Fields { table: &table, next: 0 });
        }
    }
}

/// A cached query.
macro_rules! flecs_system {
    (each, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {{
        let query = flecs_system!(@query $world, $($k $t),*);
        move |_: &mut flecs_ecs::core::World| {
            flecs_ecs::core::QueryAPI::each(&query, |($($n),*)| $body)
        }
    }};
    (raw, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {{
        let query = flecs_system!(@query $world, $($k $t),*);
        let rows = columns!(($($n: $k $t),*) => $body);
        move |_: &mut flecs_ecs::core::World| {
            $crate::engines::flecs::tables(&query, |mut fields| {
                // SAFETY: the query was built from the same list of distinct types, and no other
                // pass is running.
                #[allow(unsafe_code)]
                let ($($n),*) = unsafe { ($(fields.take::<$t>()),*) };
                rows(fields.rows(), $(flecs_system!(@slice $k $n)),*);
            })
        }
    }};
    (@query $world:expr, $($k:tt $t:ty),*) => {{
        use flecs_ecs::core::{Builder, QueryBuilderImpl, World};
        World::query::<($(term!($k $t)),*)>(&$world).set_cached().build()
    }};
    (@slice o $column:ident) => { $column.as_deref() };
    (@slice $required:tt $column:ident) => { $column.unwrap() };
}
