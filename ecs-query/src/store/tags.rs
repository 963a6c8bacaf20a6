//! Setting and clearing tags without being given values.
//!
//! Each bit of a tag must stand for a value that was really made. So these functions make one
//! value, with `Default`, for each new bit.

use ecs_core::raw::{Bits, Panics};

use super::{Stores, TypedStore};
use crate::error::Error;
use crate::types::{Component, ComponentId, Despawning, DynType, make_tag_values};

/// Sets and clears a tag while the world is shared.
#[derive(Clone, Copy, Debug)]
pub struct TagWriter<'a> {
    bits: &'a Bits,
    make_values: fn(usize),
}

impl<'a> TagWriter<'a> {
    pub(super) fn new(bits: &'a Bits, make_values: fn(usize)) -> Self {
        TagWriter { bits, make_values }
    }

    #[inline]
    pub(crate) fn contains(self, index: u32) -> bool {
        self.bits.contains(index)
    }

    #[inline]
    pub(crate) fn insert(self, index: u32) {
        if !self.contains(index) {
            (self.make_values)(1);
            self.bits.insert_shared(index);
        }
    }

    #[inline]
    pub(crate) fn remove(self, index: u32) {
        self.bits.remove_shared(index);
    }

    /// Sets the tag on `indexes`, and if `is_exact`, clears it on all others.
    pub(crate) fn insert_all(self, indexes: &Bits, is_exact: bool) {
        (self.make_values)(indexes.count_outside(self.bits) as usize);
        if is_exact {
            self.bits.intersect_shared(indexes);
        }
        self.bits.unite_shared(indexes);
    }
}

impl Stores {
    /// Sets the tag `T` on exactly the indexes that `choose` sets. `choose` must return at least
    /// the number of those indexes. After a panic, no entity has the tag.
    #[inline]
    pub(crate) fn replace_tag<T: Component + Default>(
        &mut self,
        choose: impl FnOnce(&mut Bits) -> usize,
    ) {
        let id = self.id::<T>();
        self.replace_bits(id, |bits| make_tag_values::<T>(choose(bits)));
    }

    /// Clears a tag, and lets `choose` set its bits and make their values. After a panic, no entity
    /// has the tag.
    #[inline]
    pub(super) fn replace_bits(&mut self, id: ComponentId, choose: impl FnOnce(&mut Bits)) {
        let (bits, mut panics) = (self.listed(id).tag.get_mut(), Panics::default());
        bits.clear();
        if panics.run(|| choose(bits)).is_none() {
            bits.clear();
        }
        panics.resume();
    }

    /// The bits of [`Despawning`]. Its values can be made freely, so the caller need not make any.
    pub(crate) fn despawning(&mut self) -> &mut Bits {
        let id = self.id::<Despawning>();
        self.listed(id).tag.get_mut()
    }

    /// The bits of [`Despawning`], if any is set.
    pub(crate) fn despawning_now(&mut self) -> Option<&mut Bits> {
        self.settle();
        self.despawning.map(|id| self.at_mut(id).tag.get_mut()).filter(|tag| !tag.is_empty())
    }

    /// A writer for the indexes below `top`.
    #[inline]
    pub(crate) fn tag_writer<'a, T: Component + Default>(
        &'a self,
        tag: TypedStore<'a, T>,
        top: u32,
    ) -> TagWriter<'a> {
        TagWriter::new(self.shared_bits(tag.store(), top), make_tag_values::<T>)
    }

    /// As [`replace_tag`](Self::replace_tag), for a tag that is named at run time.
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

    /// As [`tag_writer`](Self::tag_writer), for a tag that is named at run time.
    pub(crate) fn tag_writer_dyn(&self, tag: DynType, top: u32) -> Result<TagWriter<'_>, Error> {
        let make_tags = tag.make_tags().ok_or(Error::NotATag(tag.name()))?;
        Ok(TagWriter::new(self.shared_bits(self.store_for(tag.descriptor()), top), make_tags))
    }
}
