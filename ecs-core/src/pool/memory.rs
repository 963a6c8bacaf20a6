//! Counting a pool's memory, and giving back what it no longer needs.

use super::buffer::ValueBuffer;
use super::dense::Dense;
use super::directory::Density;
use super::page::PageEntry;
use super::raw::RawPool;
use super::sparse::{REGION, Sparse};
use crate::mask::PAGE;

/// A directory with this many pages above the top is never worth trimming: it takes 1.5 KB.
const TOLERATED_PAGES: usize = 64;
/// A block that has changed this often between two trims is left as it is. Being spread has saved
/// it more than packing would cost.
const BUSY: u64 = 64;

impl RawPool {
    /// Frees memory that removals have left idle. All indexes are below `top`. Stops once it has
    /// moved or freed `budget` bytes, and returns the number of bytes.
    #[inline]
    pub fn trim(&mut self, top: u32, budget: usize) -> usize {
        let pages = self.pages.len().max(self.regions.len() * REGION);
        if pages > (top / PAGE) as usize * 2 + TOLERATED_PAGES {
            self.shrink_directory();
        }
        let spent = if self.loose.next(0).is_some() { self.tighten(budget, BUSY) } else { 0 };
        if self.slabs.is_empty() {
            return spent;
        }
        spent + self.drain_slabs(budget.saturating_sub(spent))
    }

    /// Moves each loose page to the kind of block that suits it, unless it has had `busy` changes
    /// since it was last examined.
    fn tighten(&mut self, budget: usize, busy: u64) -> usize {
        let (mut spent, mut from) = (0, 0);
        while spent < budget
            && let Some(page) = self.loose.next(from)
        {
            from = page + 1;
            let dense = self.block_mut(page).expect("a loose page has a block");
            let changes =
                dense.version - std::mem::replace(&mut dense.trimmed_version, dense.version);
            if changes >= busy {
                continue;
            }
            let (density, len) = self.density_and_len(page);
            if self.density_for(2 * len) < density {
                self.convert(page, self.density_for(len), len);
                spent += self.shape.layout.size().max(1) * (len + PAGE / 16) as usize;
            } else {
                let floor = (self.spread_at / 2) as u16;
                self.block_mut(page).expect("it has a block").floor = floor;
                self.loose.set(page, false);
            }
        }
        spent
    }

    /// Moves blocks out of slabs that are mostly idle, so that those can be freed.
    fn drain_slabs(&mut self, budget: usize) -> usize {
        let (item, mut spent) = (self.shape.layout, 0);
        while spent < budget
            && let Some(slab) = self.slabs.surplus(self.len)
        {
            if let Some(page) = self.slabs.any_page_in(slab) {
                let target = self.slabs.take_below(slab, item, self.len);
                let old = self.move_block(page, target);
                self.slabs.recycle(old);
            }
            self.slabs.free_if_idle(slab);
            spent += item.size().max(1) * PAGE as usize;
        }
        spent
    }

    /// Moves the spread block of `page` to `target`, and returns the memory that it had.
    fn move_block(&mut self, page: usize, target: ValueBuffer) -> ValueBuffer {
        let mut block = self.set_block(page, None).expect("the page is spread");
        block.values.copy(0, &target, 0, PAGE as usize);
        let (old, len) = (std::mem::replace(&mut block.values, target), block.len);
        self.set_block(page, Some(block));
        self.record_change(page, len);
        old
    }

    /// Moves the spread blocks to new slabs, in page order and with few idle blocks.
    fn renew_slabs(&mut self) {
        if self.slabs.is_empty() {
            return;
        }
        let _old = std::mem::take(&mut self.slabs);
        let spread: Vec<usize> = self.dense.iter().filter(|&p| self.spread(p).is_some()).collect();
        for (done, &page) in spread.iter().enumerate() {
            let left = (spread.len() - done) as u32;
            let target = self.slabs.take(self.shape.layout, left * PAGE / 2);
            self.move_block(page, target);
        }
    }

    fn shrink_directory(&mut self) {
        self.pages.truncate(self.dense.end());
        self.pages.shrink_to_fit();
        let last = self.regions.iter().rposition(|sparse| !sparse.indexes.is_empty());
        self.truncate_regions(last.map_or(0, |last| last + 1));
        self.regions.shrink_to_fit();
        self.occupied.shrink_to_fit();
        self.dense.shrink_to_fit();
        self.loose.shrink_to_fit();
    }

    /// Frees spare memory. Spread pages keep their empty slots.
    pub fn shrink_to_fit(&mut self) {
        self.tighten(usize::MAX, u64::MAX);
        self.renew_slabs();
        self.shrink_directory();
        self.version += 1;
        for (page, entry) in self.pages.iter_mut().enumerate() {
            if let Some(dense) = entry.dense.as_mut().filter(|dense| !dense.spread) {
                dense.values.resize(dense.len as usize);
                dense.version = self.version;
                entry.renew(page);
            }
        }
        for sparse in &mut self.regions {
            match sparse.indexes.len() {
                0 => sparse.values = ValueBuffer::new(self.shape.layout, 0),
                len => sparse.values.resize(len),
            }
            sparse.indexes.shrink_to_fit();
            sparse.version = self.version;
        }
    }

    /// Bytes allocated, without what the values own.
    pub fn heap_bytes(&self) -> usize {
        let blocks = self.pages.iter().filter_map(|page| page.dense.as_ref());
        blocks.map(|dense| size_of::<Dense>() + dense.values.heap_bytes()).sum::<usize>()
            + self.regions.iter().map(Sparse::heap_bytes).sum::<usize>()
            + self.pages.capacity() * size_of::<PageEntry>()
            + self.regions.capacity() * size_of::<Sparse>()
            + self.slabs.heap_bytes()
            + self.occupied.heap_bytes()
            + self.dense.heap_bytes()
            + self.loose.heap_bytes()
    }

    /// How many pages are sparse, packed and spread.
    pub fn census(&self) -> [usize; 3] {
        let mut census = [0; Density::Spread as usize + 1];
        self.occupied.iter().for_each(|page| census[self.density_and_len(page).0 as usize] += 1);
        census
    }
}
