//! Reading, storing and taking one value of a type that is named at run time.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::{Cloner, DynMut, DynRef, Indexes, Owned, Reading, Store, Stores, TagWriter};
use crate::component::ComponentId;
use crate::{DynType, Error};

impl Store {
    /// The address of the value at `index`.
    #[inline]
    pub(crate) fn locate(&self, index: u32) -> Option<*mut u8> {
        match self.descriptor.is_tag() {
            true => self.tag.get().contains(index).then(|| self.tag_address()),
            false => self.pool.get(index),
        }
    }

    /// The same, in the store of the type `of`.
    #[inline]
    fn locate_as(&self, of: DynType, index: u32) -> Option<*mut u8> {
        assert!(self.descriptor.key() == of.key());
        self.locate(index)
    }

    /// Borrows the value at `index`, if there is one.
    pub(crate) fn get_dyn(&self, of: DynType, index: u32) -> Option<Result<DynRef<'_>, Error>> {
        let value = self.locate_as(of, index)?;
        // SAFETY: the slot holds such a value, and the guard keeps writers away.
        Some(self.borrow().map(|guard| unsafe { DynRef::new(of, value, Some(guard)) }))
    }

    /// As [`Typed::lend`](super::Typed::lend).
    pub(crate) fn lend_dyn(
        &self,
        of: DynType,
        index: u32,
        visit: impl FnOnce(&mut DynMut<'_>),
    ) -> Result<(), Error> {
        let Some(value) = self.locate_as(of, index) else { return Ok(()) };
        if let Some(mut copy) = self.links().and_then(|(links, _)| links.get(index)) {
            // SAFETY: a link is laid out as an eid, and the copy is this function's own.
            visit(&mut unsafe { DynMut::new(of, std::ptr::from_mut::<Eid>(&mut copy).cast()) });
        } else {
            let _guard = self.borrow_mut()?;
            // SAFETY: the slot holds such a value, and the guard is exclusive.
            visit(&mut unsafe { DynMut::new(of, value) });
        }
        Ok(())
    }
}

impl Reading<'_> {
    /// The value at `index`, in the store of the type `of`.
    #[inline]
    pub(crate) fn get_dyn(&self, of: DynType, index: u32) -> Option<DynRef<'_>> {
        // SAFETY: the slot holds such a value, and the guard keeps writers away.
        self.store().locate_as(of, index).map(|value| unsafe { DynRef::new(of, value, None) })
    }

    /// A clone of the value at `index`, if there is one.
    pub(crate) fn clone_at(&self, cloner: Cloner, index: u32) -> Option<Owned> {
        let (store, clones) = (self.store(), cloner.clones_for(self.store()));
        let (of, value) = (DynType::describing(&store.descriptor), store.locate(index)?);
        // SAFETY: the store holds the cloner's type, and the guard keeps writers away.
        Some(unsafe { Owned::new(of, |room| clones.run(value, room, 1)) })
    }
}

impl Stores {
    /// Hands the value at `index` out for writing, if there is one.
    pub(crate) fn get_dyn_mut(
        &mut self,
        of: DynType,
        index: u32,
    ) -> Option<Result<DynMut<'_>, Error>> {
        let id = self.register(of.descriptor());
        self.hand_out((id, of), index, true)
    }

    /// The same in the store `id`, which is that of `of`. Followers hear of it only if `is_written`.
    #[inline(always)]
    pub(super) fn hand_out(
        &mut self,
        (id, of): (ComponentId, DynType),
        index: u32,
        is_written: bool,
    ) -> Option<Result<DynMut<'_>, Error>> {
        let value = self.at(id).locate_as(of, index)?;
        if let Err(error) = self.at(id).check_writable() {
            return Some(Err(error));
        } else if is_written && self.at(id).is_recorded() {
            self.record_changed(id, index);
        }
        // SAFETY: the slot holds such a value, recording does not move it, and `&mut self` is
        // exclusive.
        Some(Ok(unsafe { DynMut::new(of, value) }))
    }

    /// Stores `value` at `index`, and drops what it replaces unless a hook is to have that. The
    /// caller sees to the index of sources if it replaces a link.
    pub(crate) fn insert_dyn(&mut self, index: u32, mut value: Owned, panics: &mut Panics) {
        let of = value.dyn_type();
        let id = self.register(of.descriptor());
        let store = self.listed(id);
        if store.descriptor.is_tag() {
            store.tag.get_mut().insert(index);
            return value.give_up(|_| ());
        }
        // SAFETY: the pool holds the value's type, a new slot is written straight away, and
        // `&mut self` is exclusive.
        unsafe {
            let claimed = store.pool.claim_sized(index, of.size());
            match claimed.map_or_else(|| store.pool.slot_for(index), Ok) {
                Ok(new) => {
                    value.give_up(|value| new.copy_from_nonoverlapping(value, of.size()));
                    return self.record_added(id, index..index + 1);
                }
                Err(old) => value.swap(old),
            }
        }
        if let Some(old) = self.record_replaced(id, index, value) {
            panics.run(|| drop(old));
        }
    }

    /// Gives `runs`, which have none of this type, the values of a plain type that `bytes` has end to
    /// end.
    #[cfg(feature = "serde")]
    pub(crate) fn insert_bytes(
        &mut self,
        of: DynType,
        runs: &[std::ops::Range<u32>],
        bytes: &[u8],
    ) {
        let (id, size) = (self.register(of.descriptor()), of.size());
        assert!(
            of.is_plain() && bytes.len() == size * runs.iter().map(|run| run.len()).sum::<usize>()
        );
        let mut rest = bytes;
        for run in runs {
            // SAFETY: each slot is zeroed, which is a value of such a type, before it is written.
            unsafe {
                self.insert_run(id, run.clone(), |slots, part| {
                    slots.write_bytes(0, part.len() * size);
                    for at in 0..part.len() {
                        let value = rest.split_off(..size).unwrap_or_default();
                        _ = DynMut::new(of, slots.add(at * size)).set_bytes(value);
                    }
                });
            }
        }
    }

    /// Takes the value at `index` out.
    pub(crate) fn take_dyn(&mut self, of: DynType, index: u32) -> Option<Owned> {
        let id = self.register(of.descriptor());
        let store = self.at_mut(id);
        let value = store.locate(index)?;
        // SAFETY: the slot holds such a value, or the bit stands for one, which the store forgets.
        let taken =
            unsafe { Owned::new(of, |room| room.copy_from_nonoverlapping(value, of.size())) };
        let taken = ManuallyDrop::new(taken);
        store.pool.forget_at(index);
        store.tag.get_mut().remove(index);
        if let Some(marks) = store.marks {
            self.erase_marks(marks, Indexes::One(index));
        }
        Some(ManuallyDrop::into_inner(taken))
    }

    /// As [`replace_tag`](Self::replace_tag).
    pub(crate) fn replace_tag_dyn(
        &mut self,
        tag: DynType,
        choose: impl FnOnce(&mut Bits) -> usize,
    ) -> Result<(), Error> {
        let make_tags = tag.make_tags().ok_or(Error::NotATag(tag.name()))?;
        let id = self.register(tag.descriptor());
        self.replace_bits(id, |bits| make_tags(choose(bits)));
        Ok(())
    }

    /// As [`tag_writer`](Self::tag_writer).
    pub(crate) fn tag_writer_dyn(&self, tag: DynType, top: u32) -> Result<TagWriter<'_>, Error> {
        let make_tags = tag.make_tags().ok_or(Error::NotATag(tag.name()))?;
        Ok(TagWriter::new(self.shared_bits(self.store_for(tag.descriptor()), top), make_tags))
    }
}
