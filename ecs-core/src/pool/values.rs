//! Untyped memory for values. It knows nothing of which slots are filled.

use std::alloc::{self, Layout};
use std::mem::{MaybeUninit, needs_drop};
use std::ptr::{self, NonNull};

/// What a pool must know about its type.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub(super) layout: Layout,
    pub(super) drop: Option<unsafe fn(*mut u8)>,
}

impl Shape {
    /// The shape of `T`.
    pub const fn of<T>() -> Shape {
        unsafe fn drop<T>(value: *mut u8) {
            // SAFETY: pools call this once for each value, which is a `T`.
            unsafe { value.cast::<T>().drop_in_place() }
        }
        Shape {
            layout: Layout::new::<T>(),
            drop: if needs_drop::<T>() { Some(drop::<T>) } else { None },
        }
    }

    /// The size of one value.
    pub fn size(&self) -> usize {
        self.layout.size()
    }
}

/// Clones a number of values from the first address into the empty slots at the second. If it
/// panics, those slots are empty again.
pub type CloneRun = unsafe fn(*const u8, *mut u8, usize);

/// The [`CloneRun`] of `T`.
///
/// # Safety
/// `from` must point at `count` values of `T`, and `to` at as many other slots.
pub unsafe fn clone_run<T: Clone>(from: *const u8, to: *mut u8, count: usize) {
    fn fill<T: Clone>(to: &mut [MaybeUninit<T>], from: &[T]) {
        to.write_clone_of_slice(from);
    }
    // SAFETY: the caller vouches for both runs, and they do not overlap.
    unsafe {
        let to = std::slice::from_raw_parts_mut(to.cast(), count);
        fill::<T>(to, std::slice::from_raw_parts(from.cast(), count));
    }
}

/// An allocation of `capacity` slots. Dropping it frees the memory and drops no value.
#[derive(Debug)]
pub(super) struct Values {
    start: NonNull<u8>,
    capacity: usize,
    item: Layout,
    /// What a slab knows these slots by, if they are only lent.
    ticket: Option<u32>,
}

impl Values {
    pub(super) fn new(item: Layout, capacity: usize) -> Values {
        let start = NonNull::new(ptr::without_provenance_mut(item.align())).expect("not zero");
        let mut values = Values { start, capacity: 0, item, ticket: None };
        values.resize(capacity);
        values
    }

    #[inline(always)]
    pub(super) fn slot(&self, slot: usize) -> *mut u8 {
        debug_assert!(slot <= self.capacity);
        self.start.as_ptr().wrapping_add(slot * self.item.size())
    }

    /// `capacity` of these slots, from `slot`. They cannot be resized.
    pub(super) fn lend(&self, slot: usize, capacity: usize, ticket: u32) -> Values {
        assert!(slot + capacity <= self.capacity);
        let start = NonNull::new(self.slot(slot)).expect("it is within the allocation");
        Values { start, capacity, item: self.item, ticket: Some(ticket) }
    }

    pub(super) fn ticket(&self) -> Option<u32> {
        self.ticket
    }

    /// Copies every slot to `other`, which takes the place of these.
    pub(super) fn move_to(&mut self, other: Values) {
        assert_eq!((self.capacity, self.item), (other.capacity, other.item));
        // SAFETY: both have as many slots, and no two `Values` in use overlap.
        unsafe {
            ptr::copy_nonoverlapping(self.slot(0), other.slot(0), self.capacity * self.item.size())
        };
        *self = other;
    }

    pub(super) fn heap_bytes(&self) -> usize {
        if self.ticket.is_some() { 0 } else { self.capacity * self.item.size() }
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
        assert!(self.ticket.is_none());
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
    pub(super) fn open(&mut self, slot: usize, count: usize, len: usize) -> *mut u8 {
        assert!(slot <= len && len <= self.capacity);
        if len + count > self.capacity {
            self.resize((len + count).max(len + len / 2));
        }
        // SAFETY: both runs end at or below `len + count`, which is within the capacity.
        unsafe {
            ptr::copy(self.slot(slot), self.slot(slot + count), (len - slot) * self.item.size())
        }
        self.slot(slot)
    }

    /// Of `len` packed values, forgets `count` from `slot` and moves the later ones down.
    pub(super) fn close(&mut self, slot: usize, count: usize, len: usize) {
        assert!(slot + count <= len && len <= self.capacity);
        let bytes = (len - slot - count) * self.item.size();
        // SAFETY: both runs end at or below `len`, which is within the capacity.
        unsafe { ptr::copy(self.slot(slot + count), self.slot(slot), bytes) }
        if len - count < self.capacity / 4 {
            self.resize(self.capacity / 2);
        }
    }
}

impl Drop for Values {
    fn drop(&mut self) {
        if self.heap_bytes() > 0 {
            // SAFETY: `resize` allocated `start` with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout(self.capacity)) }
        }
    }
}
