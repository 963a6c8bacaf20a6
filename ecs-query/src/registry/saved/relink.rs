//! Replacing the eids in values of saved types, for an import.
//!
//! Each value is serialized while its eids are mapped. If any eid has changed, the value is
//! replaced by what those bytes deserialize to.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::rc::Rc;

use ecs_codec::{Encoding, Reader};
use ecs_eid::Eid;
use ecs_eid::raw::with_mapping;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::sets::EidRuns;
use crate::store::ReadGuard;
use crate::types::{Component, CutLink, DynType, EidMap};
use crate::world::World;

/// The eids that replace links to entities which are not imported, used from the highest down. Text
/// uses the eids above this range.
const GONE: RangeInclusive<u64> = u64::MAX - (1 << 33)..=u64::MAX - (1 << 32);

/// Puts one type's new values in place.
pub(crate) type Replacement = Box<dyn FnOnce(&mut World)>;

/// Makes the new values of one type, in the world that is being imported.
pub(super) type Relink =
    fn(&World, &ReadGuard<'_>, Encoding, &Rc<Mapper>) -> Result<Replacement, Error>;

/// Gives the new eid for each old one, and lists the links that this cuts.
pub(crate) struct Mapper {
    map: EidMap,
    /// The eids that may name an unrelated entity in the destination. Any other eid that is not
    /// imported stays as it is.
    strangers: EidRuns,
    state: RefCell<MapperState>,
}

#[derive(Default)]
struct MapperState {
    /// The eids that were replaced in the current value.
    replaced: Vec<Eid>,
    /// The replacement for each eid that is not imported. Two eids must stay different, since they
    /// may be keys of one map.
    gone: BTreeMap<Eid, Eid>,
    cut: Vec<CutLink>,
}

impl Mapper {
    pub(crate) fn new(map: EidMap, strangers: EidRuns) -> Mapper {
        Mapper { map, strangers, state: RefCell::default() }
    }

    pub(crate) fn take_cut_links(&self) -> Vec<CutLink> {
        self.state.take().cut
    }

    fn new_eid(&self, old: Eid) -> Eid {
        let MapperState { replaced, gone, .. } = &mut *self.state.borrow_mut();
        let next_gone = Eid::new(GONE.end() - gone.len() as u64).expect("there are far fewer");
        // An eid that an earlier import has cut gets a new number, or it might equal one that this
        // import cuts.
        let is_numbered = self.strangers.contains(old) || GONE.contains(&old.get());
        let outward = || if is_numbered { *gone.entry(old).or_insert(next_gone) } else { old };
        let new = self.map.get(old).unwrap_or_else(outward);
        replaced.extend((new != old).then_some(old));
        new
    }

    /// Ends a value of the entity `old`, and says whether any of its eids was replaced.
    fn end_value(&self, old: Eid, name: &'static str) -> bool {
        let MapperState { replaced, cut, .. } = &mut *self.state.borrow_mut();
        let (has_changed, source) = (!replaced.is_empty(), self.map.get(old).unwrap_or(old));
        let lost = replaced
            .drain(..)
            .filter(|&target| self.strangers.contains(target) && self.map.get(target).is_none());
        cut.extend(lost.map(|target| CutLink { source, target, name }));
        has_changed
    }
}

pub(super) fn relink<T: Component + Serialize + DeserializeOwned>(
    world: &World,
    values: &ReadGuard<'_>,
    encoding: Encoding,
    mapper: &Rc<Mapper>,
) -> Result<Replacement, Error> {
    let (of, shared) = (DynType::describing(values.store().descriptor()), mapper.clone());
    let mapping: Rc<dyn Fn(Eid) -> Eid> = Rc::new(move |old| shared.new_eid(old));
    let mut made = Vec::new();
    for index in values.store().runs(world.space()).into_iter().flatten() {
        let Some(held) = values.get_dyn(of, index) else { continue };
        let Some(value) = held.downcast::<T>() else { continue };
        let bytes = with_mapping(mapping.clone(), || encoding.to_bytes(value));
        if mapper.end_value(world.column().eid_at(index), of.name()) {
            let new = bytes.ok().and_then(|bytes| read_back::<T>(&bytes, encoding));
            made.push((index, new.ok_or(Error::NotRelinked(of.name()))?));
        }
    }
    Ok(Box::new(move |world| {
        for (index, mut new) in made {
            if let Some(Ok(mut held)) = world.stores.get_dyn_mut(of, index) {
                held.downcast_mut().into_iter().for_each(|old| std::mem::swap(old, &mut new));
            }
        }
    }))
}

fn read_back<T: DeserializeOwned>(bytes: &[u8], encoding: Encoding) -> Option<T> {
    let mut input = Reader::new(bytes, encoding);
    input.read(PhantomData).ok().filter(|_| input.finish().is_ok())
}
