//! flecs's pipeline. Its systems are C callbacks, without the binding's locks.
#![allow(unsafe_code)]

use flecs_ecs::core::*;
use flecs_ecs::sys;

use super::game::*;

pub(super) trait Stored:
    ComponentId<UnderlyingType = Self> + DataComponent + ComponentType<Struct>
{
}

impl<T: ComponentId<UnderlyingType = T> + DataComponent + ComponentType<Struct>> Stored for T {}

pub(super) struct Flecs {
    world: World,
    has_threads: bool,
}

type Callback = unsafe extern "C-unwind" fn(*mut sys::ecs_iter_t);

impl Flecs {
    pub(super) fn new(has_threads: bool) -> Flecs {
        let world = World::new();
        if has_threads {
            world.set_threads(rayon::current_num_threads() as i32);
        }
        Flecs { world, has_threads }
    }

    fn id<T: Part>(&self) -> u64 {
        *self.world.component::<T>().id()
    }

    /// Adds a system that writes the first of `ids` and reads the others.
    ///
    /// # Safety
    /// `callback` must take the columns as the types of `ids`.
    unsafe fn add(&mut self, ids: &[u64], callback: Callback) {
        let entity = self.world.entity().depends_on(flecs::pipeline::OnUpdate::ID);
        let mut system = sys::ecs_system_desc_t {
            entity: *entity.id(),
            callback: Some(callback),
            multi_threaded: self.has_threads,
            ..Default::default()
        };
        for (at, (term, &id)) in system.query.terms.iter_mut().zip(ids).enumerate() {
            let access = if at == 0 { InOutKind::InOut } else { InOutKind::In };
            (term.id, term.inout) = (id, access.into());
        }
        // SAFETY: the entity and the ids are this world's, and the caller vouches for the callback.
        assert_ne!(unsafe { sys::ecs_system_init(self.world.ptr_mut(), &system) }, 0);
    }
}

/// # Safety
/// `table` must be at a table whose term `at` has the type `T`, and nothing else may write those rows.
#[inline]
unsafe fn column<'a, T>(table: *mut sys::ecs_iter_t, at: i8) -> &'a mut [T] {
    // SAFETY: no component is inherited, so a column has a value in each row.
    unsafe {
        let start = sys::ecs_field_w_size(table, size_of::<T>(), at);
        std::slice::from_raw_parts_mut(start.cast(), (*table).count as usize)
    }
}

macro_rules! add {
    ($game:ident $w:ident $($r:ident $name:ident $at:literal)*) => {{
        unsafe extern "C-unwind" fn system<$w: Part $(, $r: Part)*>(table: *mut sys::ecs_iter_t) {
            // SAFETY: the terms have these types, which differ, and each thread gets rows of its own.
            let (written, $($name),*) = unsafe { (column::<$w>(table, 0), $(&*column::<$r>(table, $at)),*) };
            rows!(written $(, $name)*);
        }
        let ids = [$game.id::<$w>() $(, $game.id::<$r>())*];
        // SAFETY: the callback is for the same types.
        unsafe { $game.add(&ids, system::<$w $(, $r)*>) }
    }};
}

impl Game for Flecs {
    fn spawn<A: Part, B: Part>(&mut self, v: f32, is_alive: bool) {
        let _ = [Self::id::<Pos>, Self::id::<Vel>, Self::id::<Age>, Self::id::<A>, Self::id::<B>]
            .map(|id| id(self));
        let entity = self.world.entity().set(Pos::of(v)).set(Vel::of(v)).set(Age::of(v));
        entity.set(A::of(v)).set(B::of(v));
        if is_alive {
            let _ = (self.id::<Health>(), self.id::<Glow>());
            entity.set(Health::of(v)).set(Glow::of(v));
        }
    }

    fn add_1<W: Part>(&mut self) {
        add!(self W);
    }

    fn add_2<W: Part, A: Part>(&mut self) {
        add!(self W A a 1);
    }

    fn add_3<W: Part, A: Part, B: Part>(&mut self) {
        add!(self W A a 1 B b 2);
    }

    /// Deletes the tables that entities have passed through, or every query would step over them.
    fn end_spawning(&mut self) {
        let empty = sys::ecs_delete_empty_tables_desc_t {
            clear_generation: 0,
            delete_generation: 1,
            time_budget_seconds: 0.0,
        };
        for _ in 0..3 {
            // SAFETY: the world is alive, and no system is running.
            unsafe { sys::ecs_delete_empty_tables(self.world.ptr_mut(), &empty) };
        }
    }

    /// Running just the pipeline spares the bookkeeping of `progress`.
    fn run(&mut self, frames: usize) {
        // SAFETY: the world is alive, and the pipeline 0 stands for its own.
        (0..frames).for_each(|_| unsafe { sys::ecs_run_pipeline(self.world.ptr_mut(), 0, 0.016) });
    }

    fn total<T: Part>(&mut self) -> u64 {
        let (mut sum, _) = (0u64, self.id::<T>());
        self.world.new_query::<&T>().each(|value| sum = sum.wrapping_add(digest(value)));
        sum
    }
}
