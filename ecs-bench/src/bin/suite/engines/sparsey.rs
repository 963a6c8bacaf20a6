//! sparsey.

use sparsey::component::GroupLayout;
use sparsey::{Entity, World};

use super::{Bundle, Engine, Join, add_digest};
use crate::parts::Part;

/// With `GROUPED`, the members of each declared join are kept side by side.
#[derive(Default)]
pub(crate) struct Sparsey<const GROUPED: bool = false> {
    pub(crate) world: World,
    layout: GroupLayout,
}

impl<const GROUPED: bool> Engine for Sparsey<GROUPED> {
    type Id = Entity;

    #[inline]
    fn empty() -> Self {
        Self::default()
    }

    fn declare<T: Part>(&mut self) {
        self.world.register::<T>();
    }

    fn declare_join<J: Join>(&mut self) {
        if GROUPED {
            self.layout.add_group::<J>();
            self.world.set_layout(&self.layout);
        }
    }

    #[inline]
    fn create<B: Bundle>(&mut self, bundle: B) -> Entity {
        self.world.create(bundle)
    }

    fn create_all<B: Bundle>(&mut self, bundles: impl ExactSizeIterator<Item = B>) {
        self.world.extend(bundles);
    }

    #[inline]
    fn attach<T: Part>(&mut self, id: Entity, value: T) {
        assert!(self.world.insert(id, (value,)));
    }

    #[inline]
    fn detach<T: Part>(&mut self, id: Entity) {
        self.world.remove::<(T,)>(id).0.unwrap();
    }

    #[inline]
    fn kill(&mut self, id: Entity) {
        assert!(self.world.destroy(id));
    }

    fn total<T: Part>(&mut self) -> u64 {
        self.world.borrow::<T>().as_slice().iter().fold(0, add_digest)
    }
}

macro_rules! sparsey_system {
    (each, $($rest:tt)*) => { sparsey_system!(false, $($rest)*) };
    (grouped, $($rest:tt)*) => { sparsey_system!(true, $($rest)*) };
    ($grouped:literal, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {
        |engine: &mut $crate::engines::sparsey::Sparsey<$grouped>| {
            engine.world.for_each::<($(term!($k $t)),*)>(|($($n),*)| $body)
        }
    };
}
