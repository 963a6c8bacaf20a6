//! Untyped memory for values. It knows nothing of which slots are filled.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::mem::{MaybeUninit, needs_drop};
use std::ptr::{self, NonNull};

/// What a pool must know about its type: the layout and the destructor.
#[derive(Clone, Copy, Debug)]
pub struct ValueLayout {
    pub(super) layout: Layout,
    pub(super) drop: Option<unsafe fn(*mut u8)>,
}

impl ValueLayout {
    /// The shape of `T`.
    pub const fn of<T>() -> ValueLayout {
        unsafe fn drop<T>(value: *mut u8) {
            // SAFETY: pools call this once for each value, which is a `T`.
            unsafe { value.cast::<T>().drop_in_place() }
        }
        ValueLayout {
            layout: Layout::new::<T>(),
            drop: if needs_drop::<T>() { Some(drop::<T>) } else { None },
        }
    }

    /// The shape of values that are only bytes.
    pub const fn plain(layout: Layout) -> ValueLayout {
        ValueLayout { layout: layout.pad_to_align(), drop: None }
    }

    /// The size and alignment of one value.
    pub const fn layout(&self) -> Layout {
        self.layout
    }

    /// Drops a value in place.
    ///
    /// # Safety
    /// The value must be of this shape's type, and must not be used again.
    pub unsafe fn drop_value(&self, value: *mut u8) {
        if let Some(drop) = self.drop {
            // SAFETY: `drop` is the destructor of the type that the contract says is at `value`.
            unsafe { drop(value) }
        }
    }

    /// Whether values have a destructor.
    pub const fn needs_drop(&self) -> bool {
        self.drop.is_some()
    }
}

/// How much a packed buffer grows when it is full.
#[derive(Clone, Copy, Debug)]
pub(super) enum Growth {
    /// To four times the size. In a small pool, allocations cost more than the waste does.
    Quick,
    /// By half.
    Tight,
}

/// An allocation of `capacity` slots. Dropping it frees the memory and drops no value.
#[derive(Debug)]
pub(super) struct ValueBuffer {
    start: NonNull<u8>,
    capacity: usize,
    item: Layout,
    /// If the slots are borrowed from a slab, the number by which the pool's slabs know them.
    slab_block: Option<u32>,
}

impl ValueBuffer {
    pub(super) fn new(mut item: Layout, capacity: usize) -> ValueBuffer {
        // A whole page begins on a cache line, so that vector loads do not straddle two.
        if capacity >= crate::mask::PAGE as usize {
            item = item.align_to(64).unwrap_or(item);
        }
        let start = NonNull::new(ptr::without_provenance_mut(item.align())).expect("not zero");
        let mut values = ValueBuffer { start, capacity: 0, item, slab_block: None };
        values.resize(capacity);
        values
    }

    #[inline(always)]
    pub(super) fn slot(&self, slot: usize) -> *mut u8 {
        debug_assert!(slot <= self.capacity);
        self.start.as_ptr().wrapping_add(slot * self.item.size())
    }

    #[inline(always)]
    pub(super) fn has_slot(&self, slot: usize) -> bool {
        slot < self.capacity
    }

    /// A buffer that borrows `capacity` of these slots, from `slot`. It cannot be resized.
    pub(super) fn lend(&self, slot: usize, capacity: usize, slab_block: u32) -> ValueBuffer {
        assert!(slot + capacity <= self.capacity);
        let start = NonNull::new(self.slot(slot)).expect("it is within the allocation");
        ValueBuffer { start, capacity, item: self.item, slab_block: Some(slab_block) }
    }

    pub(super) fn slab_block(&self) -> Option<u32> {
        self.slab_block
    }

    /// The bytes of `count` slots from `slot`, which must be within the capacity.
    #[inline(always)]
    fn span(&self, slot: usize, count: usize) -> *mut [MaybeUninit<u8>] {
        assert!(slot + count <= self.capacity);
        ptr::slice_from_raw_parts_mut(self.slot(slot).cast(), count * self.item.size())
    }

    /// Copies `count` slots from `slot` to those of `target` from `to`. The two may overlap.
    ///
    /// This method and the next two are for a pool that is borrowed exclusively, so that no
    /// reference to a value exists.
    #[inline(always)]
    pub(super) fn copy(&self, slot: usize, target: &ValueBuffer, to: usize, count: usize) {
        let (from, to) = (self.span(slot, count), target.span(to, count));
        assert!(from.len() == to.len());
        // SAFETY: both spans are allocated and equally long, and nothing refers to them.
        unsafe { ptr::copy(from.cast::<u8>(), to.cast(), from.len()) }
    }

    /// Appends the bytes of `count` slots from `slot` to `out`.
    #[inline(always)]
    pub(super) fn read(&self, slot: usize, count: usize, out: &mut Vec<MaybeUninit<u8>>) {
        // SAFETY: the span is allocated, nobody is writing to it, and any byte is a `MaybeUninit`.
        out.extend_from_slice(unsafe { &*self.span(slot, count) });
    }

    /// Fills `count` slots from `slot` with the first of `bytes`, and advances past those.
    #[inline]
    pub(super) fn write(&mut self, slot: usize, count: usize, bytes: &mut &[MaybeUninit<u8>]) {
        // SAFETY: the span is allocated, and nothing else refers to it.
        let to = unsafe { &mut *self.span(slot, count) };
        to.copy_from_slice(bytes.split_off(..to.len()).expect("there are enough bytes"));
    }

    pub(super) fn heap_bytes(&self) -> usize {
        if self.slab_block.is_some() { 0 } else { self.capacity * self.item.size() }
    }

    fn layout(&self, capacity: usize) -> Layout {
        let bytes = self.item.size().checked_mul(capacity);
        let layout = bytes.and_then(|bytes| Layout::from_size_align(bytes, self.item.align()).ok());
        layout.expect("a block of this component type is larger than the address space")
    }

    /// Changes the capacity and keeps the slots below both capacities. It never shrinks to zero.
    pub(super) fn resize(&mut self, capacity: usize) {
        if capacity == 0 || capacity == self.capacity {
            return;
        }
        assert!(self.slab_block.is_none());
        let (old, new) = (self.layout(self.capacity), self.layout(capacity));
        if new.size() > 0 {
            // SAFETY: the new size is valid and not zero. If the old one is not zero either,
            // `start` was allocated with `old`.
            let start = unsafe {
                match old.size() {
                    0 => alloc::alloc(new),
                    _ => alloc::realloc(self.start.as_ptr(), old, new.size()),
                }
            };
            self.start = NonNull::new(start).unwrap_or_else(|| alloc::handle_alloc_error(new));
        }
        self.capacity = capacity;
    }

    /// Of `len` packed values, moves those from `slot` up by `count`.
    #[inline]
    pub(super) fn insert_slots(
        &mut self,
        slot: usize,
        count: usize,
        len: usize,
        growth: Growth,
    ) -> *mut u8 {
        if len + count > self.capacity {
            self.resize((len + count).max(match growth {
                Growth::Quick => len * 4,
                Growth::Tight => len + len / 2,
            }));
        }
        if slot < len {
            self.copy(slot, self, slot + count, len - slot);
        }
        self.slot(slot)
    }

    /// Of `len` packed values, forgets `count` from `slot` and moves the later ones down.
    pub(super) fn remove_slots(&mut self, slot: usize, count: usize, len: usize, growth: Growth) {
        self.copy(slot + count, self, slot, len - slot - count);
        // A buffer that has just grown is fuller than this, so it cannot shrink again at once.
        let left = len - count;
        let is_roomy = match growth {
            Growth::Quick => left * 5 < self.capacity,
            Growth::Tight => left * 5 < self.capacity * 3,
        };
        if is_roomy && self.capacity - left > 8 {
            self.resize(left + left / 8 + 1);
        }
    }
}

impl Drop for ValueBuffer {
    fn drop(&mut self) {
        if self.heap_bytes() > 0 {
            // SAFETY: `resize` allocated `start` with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout(self.capacity)) }
        }
    }
}
