//! Moving components from one world to another, without knowing their types.

use std::any::TypeId;
use std::ops::Range;
use std::ptr;

use ecs_core::raw::PAGE;

use crate::World;
use crate::component::Unloaded;
use crate::query::Join;

/// Cuts a run of indexes where pages end.
pub(crate) fn page_parts(mut run: Range<u32>) -> impl Iterator<Item = Range<u32>> {
    std::iter::from_fn(move || {
        let end = run.end.min((run.start / PAGE + 1) * PAGE);
        (!run.is_empty()).then(|| std::mem::replace(&mut run.start, end)..end)
    })
}

impl World {
    /// Moves every component of the live entities of `source` here, and marks them as added. Those
    /// entities die there. No user code runs.
    ///
    /// # Safety
    /// `targets` must give each live index of `source` its own index here, which is below `top` and
    /// holds no value.
    pub(crate) unsafe fn transplant(&mut self, source: &mut World, targets: &[u32]) {
        let space = source.column.space();
        for store in source.stores.iter_mut().filter(|s| s.kind.id != TypeId::of::<Unloaded>()) {
            if !store.is_mark && !store.is_empty() {
                let id = self.stores.register(store.kind);
                Join::of(space, [store.source()]).for_each_run(|run| {
                    let mut from = run.start;
                    let parts =
                        targets[run.start as usize..run.end as usize].chunk_by(|a, b| a + 1 == *b);
                    for to in
                        parts.flat_map(|part| page_parts(part[0]..part[0] + part.len() as u32))
                    {
                        let target = self.stores.open(id);
                        match store.pool.get(from) {
                            // SAFETY: both pools hold one type, `to` is vacant there, and the run's
                            // values are adjacent. The source forgets them below.
                            Some(values) => unsafe {
                                let slots = target.pool.open(to.start, to.len() as u32);
                                ptr::copy_nonoverlapping(
                                    values,
                                    slots,
                                    to.len() * store.kind.shape.size(),
                                );
                            },
                            None => target.tag.get_mut().insert_range(to.clone()),
                        }
                        from += to.len() as u32;
                        self.stores.mark(id, to, true);
                    }
                });
            }
            store.pool.forget();
            store.tag.get_mut().clear();
        }
        let live: Vec<_> = space.live().words().collect();
        live.into_iter().for_each(|(at, bits)| _ = source.column.space_mut().kill_word(at, bits));
    }
}
