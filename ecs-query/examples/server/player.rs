//! What one player sees: a view of the server's world, and a replica that it feeds.

use ecs_query::{Eid, View, World};

use crate::game::{Mesh, Outcome, Position};

/// Players hear from the server once in so many ticks.
const PERIODS: [u32; 4] = [1, 2, 3, 6];

pub(crate) struct Player {
    pub(crate) number: u32,
    pub(crate) replica: World,
    view: View<(&'static Position, &'static Mesh)>,
}

impl Player {
    pub(crate) fn new(number: u32) -> Player {
        // Its own eids lie above all of the server's, so that it can adopt those.
        let replica = World::with_first_eid(Eid::new(1 << 63).expect("it is not zero"));
        Player { number, replica, view: View::new() }
    }

    pub(crate) fn is_due(&self, tick: u32) -> bool {
        (tick + self.number / 4).is_multiple_of(PERIODS[self.number as usize % 4])
    }

    /// Brings the replica up to date with these cells. A rollback since the last call needs nothing
    /// more: whoever it took away has left, even if another entity now has that eid.
    pub(crate) fn hear(&mut self, server: &World, cells: [u32; 9]) -> Outcome {
        let Player { replica, view, .. } = self;
        view.set_groups(cells);
        let (report, mut values) = (view.report(server), server.query::<(&Position, &Mesh)>());
        let mut read = |&eid: &Eid| values.get(eid).map(|(&at, &mesh)| (eid, (at, mesh)));
        report.left().iter().try_for_each(|&eid| replica.despawn(eid))?;
        replica.adopt_batch(report.entered().iter().filter_map(&mut read))?;
        // An entity never changes its mesh, so that is sent only when it enters.
        for (eid, (at, _)) in report.changed().iter().filter_map(&mut read) {
            replica.insert(eid, (at,))?;
        }
        replica.update();
        Ok(())
    }
}
