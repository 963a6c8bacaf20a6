//! Getting entities out of a file that no world waits for.

use std::io::Read;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::SaveError;
use super::frame::Contents;
use super::read::read;
use crate::eid_runs::EidRuns;
use crate::store::Indexes;
use crate::{Origin, Registry, World};

impl World {
    /// Takes what it can from a file of unloaded groups that [`reload`](Self::reload) refuses, such
    /// as one that was written over after this world was saved. Returns the eids that are live for
    /// it, ascending. It needs the `serde` feature, and costs what [adoption](Self#adoption) does.
    ///
    /// | The file's entity is here | Then |
    /// |---|---|
    /// | Unloaded, to any file | It comes back with these values, and keeps its groups and sources |
    /// | Gone, with an eid that was handed out | It is adopted, and is in no group |
    /// | Live, in an archive, or yet to be spawned | It is passed over |
    ///
    /// One whose value says that it has since moved to another [followed group](Self::group_by) is
    /// in that group alone. Nothing can tell a file from another world, whose entities are strangers.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let mut registry = Registry::new();
    /// registry.saved::<u32>("gold", 1);
    /// let (mut world, mut cell, mut save) = (World::new(), Vec::new(), Vec::new());
    /// let chest = world.spawn_in(7, (50u32,));
    /// world.unload_groups([7], &mut cell, &registry)?;
    /// world.save(&mut save, &registry)?;
    ///
    /// // The game goes on, and writes over the cell's file.
    /// world.reload(&std::mem::take(&mut cell)[..], &registry)?;
    /// *world.get_mut::<u32>(chest).unwrap() = 45;
    /// world.unload_groups([7], &mut cell, &registry)?;
    ///
    /// let mut world = World::load(&save[..], &registry)?;
    /// assert!(world.reload(&cell[..], &registry).is_err());
    /// assert_eq!(world.rescue(&cell[..], &registry)?, [chest]);
    /// assert!(world.members(7).eq([chest]));
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`load`](Self::load), and [`Error::Full`](crate::Error::Full).
    pub fn rescue(
        &mut self,
        mut reader: impl Read,
        registry: &Registry,
    ) -> Result<Vec<Eid>, SaveError> {
        let mut part = read(&mut reader, Contents::Unloaded, registry)?.0;
        let all = EidRuns::at(part.space().live(), part.column());
        let is_filed =
            |eid: &Eid| self.entities.file_of(self.column().place_or_none(eid.get())).is_some();
        let filed: EidRuns = all.iter().filter(is_filed).collect();
        let gone: EidRuns = all.iter().filter(|&eid| self.check_free(eid).is_ok()).collect();
        let taken: EidRuns = filed.runs().iter().chain(gone.runs()).cloned().collect();
        self.admit(&gone)?;

        let mut indexes = self.spares.take();
        taken.select_unloaded(self.column(), &mut indexes);
        self.groups.rescued(&filed, &self.entities);
        self.entities.disown(&indexes).into_iter().for_each(|file| self.groups.released(file));
        self.receive(&mut part, &taken);
        let mut moved = self.placed(Indexes::Some(&indexes), |_| true);
        self.spares.put_back(indexes);
        let is_stale = |&(group, eid): &(u32, Eid)| !self.is_in_group(eid, group);
        self.groups.purge(&moved.iter().copied().filter(is_stale).map(|own| own.1).collect());
        moved.drain(..).for_each(|(group, eid)| _ = self.groups.insert(group, eid, &self.entities));

        let mut panics = Panics::default();
        panics.run(|| drop(part));
        self.cut_loops();
        self.finish_adding(Origin::Adopted, panics);
        Ok(taken.iter().collect())
    }
}
