use crate::data::{Bodies, Health, Light, Mixed};
use crate::plan::{Area, WorkloadId};

/// What an engine is told before its world is built. The entity count is left
/// out on purpose: nobody may reserve room in advance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    pub(crate) workload: WorkloadId,
    /// Cell ids are `0..cells`. Zero when the workload has no cells.
    pub(crate) cells: u32,
}

impl Setup {
    /// A pool for a workload that has more than one thread.
    pub(crate) fn thread_pool(self) -> Option<rayon::ThreadPool> {
        let threads = self.workload.threads();
        (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
    }
}

/// A library under measurement, the floor or the model.
///
/// Methods take whole slices so that a view or a borrow is paid for once per
/// call.
///
/// A workload calls `end_frame` after each structural change and before the
/// next read, on the clock whenever the change was on the clock.
pub(crate) trait Engine: Sized + 'static {
    /// The name of the way: `engine`, or `engine/variant`.
    const NAME: &'static str;

    /// Stays valid until its entity is removed.
    type Handle: Copy;

    fn supports(workload: WorkloadId) -> bool;

    fn new(setup: Setup) -> Self;

    /// Finishes all deferred work. Nothing may be left for a later read to do,
    /// because the reads that verify a change are not timed.
    fn end_frame(&mut self) {}

    /// Spawns one entity at a time and pushes each handle, in order.
    fn spawn(&mut self, bodies: Bodies, out: &mut Vec<Self::Handle>);

    /// As `spawn`, also putting entity `i` in `cells[i]`.
    fn spawn_in_cells(&mut self, bodies: Bodies, cells: &[u32], out: &mut Vec<Self::Handle>);

    /// Spawns by the fastest bulk route.
    fn spawn_batch(&mut self, bodies: Bodies);

    /// Never timed.
    fn spawn_mixed(&mut self, rows: &[Mixed]);

    fn despawn(&mut self, handles: &[Self::Handle]);

    /// Removes entities that lie in `cells[i]`. Never timed. Override it when a
    /// hand-kept index needs upkeep.
    fn despawn_in_cells(&mut self, handles: &[Self::Handle], _cells: &[u32]) {
        self.despawn(handles)
    }

    /// One frame: selects the area and sums `digest_visible` over it.
    fn select(&mut self, area: &Area) -> u64;

    /// Applies `advance` to every entity with a `Position` and a `Velocity`.
    fn integrate(&mut self);

    /// Applies `heavy` to the same entities on [`WorkloadId::threads`] threads.
    fn integrate_heavy(&mut self);

    /// Sums `digest_position` over the handles, in the order given.
    fn lookup(&mut self, handles: &[Self::Handle]) -> u64;

    /// Never timed.
    fn add_lights(&mut self, handles: &[Self::Handle], lights: &[Light]);

    /// Sums `digest_light`. This is the timed pass of `iterate_sparse`.
    fn sum_lights(&mut self) -> u64;

    fn set_tag(&mut self, handles: &[Self::Handle]);

    /// Clears handle by handle; wiping the whole storage is not allowed.
    fn clear_tag(&mut self, handles: &[Self::Handle]);

    /// Sums `digest_body`. Never timed.
    fn sum_bodies(&mut self) -> u64;

    /// Sums `digest_position` over everything with a `Position`. Never timed.
    fn sum_positions(&mut self) -> u64;

    /// Sums `digest_position` over tagged entities. Never timed.
    fn sum_tagged(&mut self) -> u64;
}

/// What every library and the model can do, and the floor cannot.
pub(crate) trait Library: Engine {
    /// Removes every entity in the area.
    fn unload(&mut self, area: &Area);

    /// Spawns a whole cell; a bulk route is allowed.
    fn load(&mut self, cell: u32, bodies: Bodies);

    fn add_health(&mut self, handles: &[Self::Handle], values: &[Health]);

    fn remove_health(&mut self, handles: &[Self::Handle]);

    /// Sums `digest_health`. Never timed.
    fn sum_health(&mut self) -> u64;
}
