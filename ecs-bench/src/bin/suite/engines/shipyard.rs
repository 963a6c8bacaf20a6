//! shipyard.

use shipyard::sparse_set::TupleAddComponent;
use shipyard::{EntityId, View, World};

use super::{Bundle, Engine, add_digest};
use crate::parts::Part;

/// shipyard does not export the bound of `bulk_add_entity`, so each length of tuple makes the call.
pub(crate) trait Tuple: TupleAddComponent + Sized {
    fn add_all(world: &mut World, all: impl Iterator<Item = Self>);
}

macro_rules! tuples {
    ($(($($t:ident)*))*) => {$(
        impl<$($t: Part),*> Tuple for ($($t,)*) {
            fn add_all(world: &mut World, all: impl Iterator<Item = Self>) {
                world.bulk_add_entity(all);
            }
        }
    )*};
}

tuples! { (A) (A B) (A B C) (A B C D) }

impl Engine for World {
    type Id = EntityId;

    #[inline]
    fn empty() -> Self {
        World::new()
    }

    #[inline]
    fn create<B: Bundle>(&mut self, bundle: B) -> EntityId {
        self.add_entity(bundle)
    }

    fn create_all<B: Bundle>(&mut self, bundles: impl ExactSizeIterator<Item = B>) {
        B::add_all(self, bundles);
    }

    #[inline]
    fn attach<T: Part>(&mut self, id: EntityId, value: T) {
        self.add_component(id, (value,));
    }

    #[inline]
    fn detach<T: Part>(&mut self, id: EntityId) {
        self.remove::<(T,)>(id).0.unwrap();
    }

    #[inline]
    fn kill(&mut self, id: EntityId) {
        assert!(self.delete_entity(id));
    }

    fn total<T: Part>(&mut self) -> u64 {
        self.borrow::<View<T>>().unwrap().as_slice().iter().fold(0, add_digest)
    }
}

macro_rules! shipyard_system {
    (each, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {
        |world: &mut shipyard::World| {
            #[allow(unused_mut, reason = "only some terms write")]
            let ($(mut $n),*) = world.borrow::<($(shipyard_system!(@view $k $t)),*)>().unwrap();
            let views = ($(shipyard_system!(@lend $k $n)),*);
            shipyard::IntoIter::iter(views).for_each(|($($n),*)| $body)
        }
    };
    (@view w $t:ty) => { shipyard::ViewMut<$t> };
    (@view $reads:tt $t:ty) => { shipyard::View<$t> };
    (@lend w $view:ident) => { &mut $view };
    (@lend r $view:ident) => { &$view };
    (@lend o $view:ident) => { $view.as_optional() };
}
