//! The storage without Rust types, which no public call reaches.

use ecs_core::raw::{Join, Panics, Space};

use super::write::tests::{bytes_at, insert_bytes};
use super::{Indexes, Stores};
use crate::component::Descriptor;

#[test]
fn a_type_that_rust_does_not_know_is_stored_tracked_renumbered_moved_and_erased() {
    let (mut space, mut stores, descriptor) =
        (Space::default(), Stores::new(), Descriptor::of_bytes(3));
    let id = stores.register(&descriptor);
    stores.track(id);
    space.extend(3000);
    let bytes: Vec<u8> = (0..9000u32).map(|n| (n % 251) as u8).collect();
    insert_bytes(&mut stores, id, 0..3000, &bytes);

    (0..100).for_each(|index| space.kill(index));
    let mut page = 0;
    while let Some(step) = space.compact_step(&mut page, |index| index..index + 1) {
        stores.rearrange(&step);
    }
    stores.erase_type(id, Indexes::One(0), &mut Panics::default());
    stores.check(&space);
    let [added, _] = stores.marks_of(stores.at(id)).unwrap();
    assert_eq!(Join::of(&space, [added.set()]).count(), 2899);

    let mut other = Stores::new();
    other.insert_moved(&mut stores, &space, &(7..2907).collect::<Vec<_>>());
    let moved = other.register(&descriptor);
    assert!(stores.at(id).is_empty() && !other.at(moved).set().contains(7));
    assert!((8..2907).flat_map(|at| bytes_at(&other, moved, at)).eq(bytes[303..].iter().copied()));
}
