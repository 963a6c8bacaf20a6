//! Taking in entities under the eids that they have.

use ecs_core::raw::{Panics, Ranks};
use ecs_eid::Eid;

use crate::eid_runs::EidRuns;
use crate::store::Indexes;
use crate::{Bundle, Cause, Error, Origin, Status, World, bundle};

/// # Adoption
///
/// An adopted entity keeps its eid, and takes its place in the order by that. The eid must be
/// [gone](Status::Gone), below the world's eid counter, and not reserved by a [cluster](#clusters). So
/// a client that mirrors a server begins [`with_first_eid`](Self::with_first_eid) above all of the
/// server's.
///
/// It has nothing of an earlier entity with that eid: no value, membership or source. Only the link
/// of a source that has been unloaded since that one lived will find it.
///
/// **Each call may move every entity above the lowest eid of its batch**, with all their
/// components. It also searches each group for the eids.
/// So adopt once a frame, and not one by one.
impl World {
    /// Makes an entity of each bundle, under its eid. They may come in any order.
    ///
    /// ```
    /// use ecs_query::{Eid, World};
    ///
    /// let mut server = World::new();
    /// let [oak, elk] = [10u32, 20].map(|health| server.spawn((health,)));
    ///
    /// let mut client = World::with_first_eid(Eid::new(1 << 63).unwrap());
    /// let cursor = client.spawn((0u32,));
    /// client.adopt_batch([(elk, (20u32,)), (oak, (10u32,))])?;
    /// assert!(client.query::<Eid>().iter().eq([oak, elk, cursor]));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::EidInUse`], also for one that the batch has twice, [`Error::EidTooNew`],
    /// [`Error::DuplicateComponent`] or [`Error::Full`]. No entity is made then.
    pub fn adopt_batch<B: Bundle>(
        &mut self,
        entities: impl IntoIterator<Item = (Eid, B)>,
    ) -> Result<(), Error> {
        let mut entities: Vec<_> = entities.into_iter().collect();
        entities.sort_by_key(|entity| entity.0);
        if let Some(pair) = entities.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::EidInUse(pair[0].0));
        }
        entities
            .iter()
            .try_for_each(|(eid, bundle)| self.check_free(*eid).and(bundle::check(bundle)))?;
        let eids = entities.iter().map(|entity| entity.0).collect();
        self.admit(&eids)?;
        for ((_, bundle), index) in entities.into_iter().zip(self.wake(&eids)) {
            // It replaces nothing, so no destructor runs.
            bundle.put(&mut self.stores, index, &mut Panics::default());
        }
        self.finish_adding(Origin::Adopted, Panics::default());
        Ok(())
    }

    /// Moves every live entity of `source` into this world under its own eid, with its components,
    /// tags, links and group ids, and returns their number. Nothing needs to be registered.
    /// To `source` they are despawned, and its resources and unloaded entities stay behind.
    ///
    /// A link to an entity that stays behind is treated as after a reload: it holds if this world
    /// has that eid, and otherwise its source dies or is unlinked.
    ///
    /// # Errors
    /// [`Error::EidInUse`], [`Error::EidTooNew`], [`Error::Full`], or [`Error::HasUnloaded`] if `source`
    /// has both relations and unloaded entities. Neither world changes then.
    pub fn adopt(&mut self, source: &mut World) -> Result<usize, Error> {
        source.check_none_left_behind()?;
        let eids = EidRuns::at(source.space().live(), source.column());
        eids.iter().try_for_each(|eid| self.check_free(eid))?;
        self.admit(&eids)?;
        let mut panics = Panics::default();
        source.announce_loss(Indexes::All, Cause::Despawned, &mut panics);
        let ids = source.groups.listed_ids();
        let members: Vec<(u32, EidRuns)> =
            ids.into_iter().map(|id| (id, source.members(id).collect())).collect();
        self.receive(source, &eids);
        for (id, members) in members {
            for run in members.runs() {
                let first = Eid::new(run.start).unwrap_or(Eid::MIN);
                self.groups.insert_run(id, first, run.end - run.start, &self.entities);
            }
        }
        self.cut_loops();
        source.apply_recorded(&mut panics);
        self.finish_adding(Origin::Adopted, panics);
        Ok(eids.len() as usize)
    }

    pub(crate) fn check_free(&self, eid: Eid) -> Result<(), Error> {
        match self.status(eid) {
            Status::Gone if self.entities.is_past(eid) => Ok(()),
            Status::Gone => Err(Error::EidTooNew(eid)),
            _ => Err(Error::EidInUse(eid)),
        }
    }

    /// Gives unloaded indexes to eids that are free, and takes them out of the groups that still
    /// list them. The caller must wake them.
    pub(crate) fn admit(&mut self, eids: &EidRuns) -> Result<(), Error> {
        self.make_places(eids)?;
        self.entities.note_born(eids);
        self.groups.purge(eids);
        Ok(())
    }

    /// Gives an unloaded index to each of `eids` that lacks one. None of them is live.
    pub(crate) fn make_places(&mut self, eids: &EidRuns) -> Result<(), Error> {
        self.entities.make_places(eids, &mut self.stores)?;
        for at in 0..self.stores.relations().len() {
            let sources = self.stores.sources_mut(self.stores.relations()[at]);
            sources.make_near(eids, self.entities.column());
        }
        Ok(())
    }

    /// Makes eids with unloaded indexes live, without components, and returns those indexes.
    fn wake(&mut self, eids: &EidRuns) -> Vec<u32> {
        let (mut indexes, mut list) = (self.spares.lend(), Vec::with_capacity(eids.len() as usize));
        eids.select_unloaded(self.entities.column(), &mut indexes);
        self.entities.wake(&indexes);
        indexes.for_each_run(|run| list.extend(run));
        list
    }

    /// Moves the components of `eids`, which are live in `source`, to their unloaded indexes here.
    /// They die there, and are live here. Nobody is told.
    pub(crate) fn receive(&mut self, source: &mut World, eids: &EidRuns) {
        let targets = self.wake(eids);
        self.take_values(source, eids, &targets);
    }

    /// Moves the components of `eids`, which are live in `source` and die there, to live `targets`.
    pub(crate) fn take_values(&mut self, source: &mut World, eids: &EidRuns, targets: &[u32]) {
        if source.top() as usize == targets.len() {
            return source.entities.hand_over(&mut source.stores, &mut self.stores, targets);
        }
        let mut chosen = source.spares.lend();
        eids.select_live(source.entities.column(), &mut chosen);
        let places = (source.entities.space(), &*chosen, &Ranks::new(&chosen));
        self.stores.insert_taken(&mut source.stores, places, targets, |_| true);
        source.entities.despawn_all(&chosen, &mut source.stores, &mut Panics::default());
    }
}
