//! Keeping links valid as entities arrive and die.
//!
//! A link has *just arrived* if the current call has stored it, and has not announced it yet. Such
//! a link is not in the source index.

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::LinkGraph;
use crate::store::Indexes;
use crate::types::{Cause, ComponentId, CutLink};
use crate::world::{Status, World};

impl World {
    #[inline]
    pub(super) fn graph_of(&self, id: ComponentId) -> LinkGraph<'_> {
        LinkGraph::of(self.stores.at(id), self.column()).expect("it is a relation")
    }

    pub(super) fn graphs(&self) -> impl Iterator<Item = LinkGraph<'_>> {
        self.stores.relations().iter().map(|&id| self.graph_of(id))
    }

    /// Changes the target of each link that has just arrived to what `renamed` returns for it. It
    /// cuts the link if that is `None`.
    pub(crate) fn relink_arrivals(&mut self, renamed: impl Fn(Eid) -> Option<Eid>) {
        for id in self.stores.relations().to_vec() {
            for index in self.stores.arrivals(id).collect::<Vec<_>>() {
                match self.graph_of(id).target_at(index).and_then(&renamed) {
                    Some(target) => self.stores.redirect_link(id, index, target),
                    None => self.cut_link(id, index),
                }
            }
        }
    }

    /// Drops a link that has just arrived, and adds it to `cut_links`.
    fn cut_link(&mut self, id: ComponentId, index: u32) {
        let (source, name) = (self.column().eid_at(index), self.stores.at(id).descriptor().name());
        let cut = self.graph_of(id).target_at(index).map(|target| CutLink { source, target, name });
        self.cut_links.extend(cut);
        self.stores.withdraw_link(id, index);
    }

    /// Breaks each loop that is not allowed, by cutting one link that has just arrived. Returns the
    /// source of the first such link, with the name of its relation.
    pub(crate) fn cut_loops(&mut self) -> Option<(Eid, &'static str)> {
        let mut first = None;
        self.cut_links.clear();
        for id in self.stores.relations().to_vec() {
            let (graph, store) = (self.graph_of(id), self.stores.at(id));
            let Some(arrived) = store.arrived().filter(|_| !graph.policy().allows_loops) else {
                continue;
            };
            let (name, cut) =
                (store.descriptor().name(), graph.loops(arrived, &mut self.scratch_sets.lend()));
            for index in cut {
                first.get_or_insert((self.column().eid_at(index), name));
                self.cut_link(id, index);
            }
        }
        first
    }

    /// Adds the links that have just arrived to the source indexes. Returns the *orphans*: the
    /// relation and the source of each link whose target is dead.
    pub(crate) fn index_arrivals(&mut self) -> Vec<(ComponentId, u32)> {
        let (locator @ (column, _), mut orphans) = (self.entities.locator(), Vec::new());
        self.stores.for_each_new_link(|id, sources, index, target| {
            if !sources.insert(column.eid_at(index), target, locator) {
                orphans.push((id, index));
            }
        });
        orphans
    }

    /// Despawns or unlinks each orphan: a source whose target is dead, given with its relation.
    pub(crate) fn settle_orphans(&mut self, orphans: &[(ComponentId, u32)], panics: &mut Panics) {
        let mut doomed = self.scratch_sets.take();
        for &(id, index) in orphans {
            if self.graph_of(id).policy().dies_with_target {
                doomed.insert(index);
            }
        }
        for &(id, index) in orphans.iter().filter(|orphan| !doomed.contains(orphan.1)) {
            self.erase_followed(id, Indexes::One(index), panics);
        }
        self.despawn_followed(doomed, panics);
    }

    /// Despawns or unlinks the sources of the evicted entities in `dead`.
    #[cfg(feature = "serde")]
    pub(crate) fn settle_sources_of_evicted(
        &mut self,
        dead: &crate::sets::EidRuns,
        panics: &mut Panics,
    ) {
        let mut orphans = Vec::new();
        for id in self.stores.relations().to_vec() {
            for list in self.stores.sources_mut(id).take_evicted(dead) {
                let sources = list.iter().filter_map(|source| self.column().index_of(source));
                orphans.extend(sources.map(|index| (id, index)));
            }
        }
        if !orphans.is_empty() {
            self.settle_orphans(&orphans, panics);
        }
    }

    /// Whether the entity at `index` is the target of any link.
    pub(crate) fn is_target(&self, index: u32) -> bool {
        self.graphs().any(|graph| graph.has_sources(index))
    }

    /// Adds to `doomed` every entity that dies with one of them, however indirectly. Returns the
    /// entities in the resulting set that are targets.
    pub(crate) fn add_dependants(&self, doomed: &mut Bits) -> Vec<u32> {
        if self.stores.relations().is_empty() {
            return Vec::new();
        }
        let mut targets: Vec<u32> = doomed.iter().filter(|&index| self.is_target(index)).collect();
        let mut done = 0;
        while let Some(&target) = targets.get(done) {
            for graph in self.graphs().filter(|graph| graph.policy().dies_with_target) {
                graph.for_each_source(target, |source| {
                    if doomed.insert(source) && self.is_target(source) {
                        targets.push(source);
                    }
                });
            }
            done += 1;
        }
        targets
    }

    /// Unlinks the sources of `targets` that are not `doomed` themselves, and drops the targets'
    /// lists of sources.
    pub(crate) fn unlink_survivors(&mut self, targets: &[u32], doomed: &Bits, panics: &mut Panics) {
        if targets.is_empty() {
            return;
        }
        for at in 0..self.stores.relations().len() {
            let id = self.stores.relations()[at];
            let graph = self.graph_of(id);
            if graph.policy().dies_with_target {
                continue;
            }
            let mut survivors = self.scratch_sets.take();
            for &target in targets {
                graph.for_each_source(target, |source| {
                    if !doomed.contains(source) {
                        survivors.insert(source);
                    }
                });
            }
            if !survivors.is_empty() {
                let (types, at) = ([id], Indexes::Some(&survivors));
                let loss = self.begin_loss(Some(&types), at, Cause::Removed, panics);
                self.forget_lists(id, targets);
                self.confirm_loss(loss);
                self.stores.erase_type(id, at, panics);
            }
            self.scratch_sets.put_back(survivors);
        }
        for at in 0..self.stores.relations().len() {
            self.forget_lists(self.stores.relations()[at], targets);
        }
    }

    /// Dropping a list whole is quicker than taking its links out one by one.
    fn forget_lists(&mut self, id: ComponentId, targets: &[u32]) {
        let (sources, column) = (self.stores.sources_mut(id), self.entities.column());
        targets.iter().for_each(|&target| _ = sources.forget(target, column));
    }

    /// Panics unless each source index has exactly the links of its relation, and no forbidden loop
    /// exists. O(world).
    pub(crate) fn check_relations(&self) {
        for &id in self.stores.relations() {
            let (graph, store, column) = (self.graph_of(id), self.stores.at(id), self.column());
            let (mut links, mut sources) = (Vec::new(), Bits::new());
            store.for_each_holder(self.space(), Indexes::All, |index| {
                let target = graph.target_at(index).filter(|&to| self.status(to) != Status::Gone);
                links.push((target.expect("a target is dead"), column.eid_at(index)));
                sources.insert(index);
            });
            store.sources().expect("it is a relation").check_links(links, column);
            assert!(
                graph.policy().allows_loops || graph.loops(&sources, &mut Bits::new()).is_empty()
            );
        }
    }
}
