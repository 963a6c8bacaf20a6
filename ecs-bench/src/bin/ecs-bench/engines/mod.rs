//! This library, the floor and the peers. Where one has several reasonable ways to do a workload,
//! a const parameter chooses the way.
#![cfg_attr(not(feature = "peers"), allow(dead_code, reason = "some items serve only peers"))]

/// Evaluates `$add` with each optional component that a [`Mixed`](crate::data::Mixed) has.
macro_rules! for_each_optional {
    ($row:expr, |$value:ident| $add:expr) => {
        _ = $row.velocity.map(|$value| _ = $add);
        for_each_optional!($row, $value, $add, 0 Extra0 1 Extra1 2 Extra2 3 Extra3 4 Extra4 5 Extra5)
    };
    ($row:expr, $value:ident, $add:expr, $($at:literal $extra:ident)*) => {
        $(_ = $row.extras[$at].map($extra).map(|$value| _ = $add);)*
    };
}

#[cfg(feature = "bevy")]
pub(crate) mod bevy;
pub(crate) mod ecs;
#[cfg(feature = "flecs")]
pub(crate) mod flecs;
pub(crate) mod floor;
#[cfg(feature = "hecs")]
pub(crate) mod hecs;
#[cfg(feature = "shipyard")]
pub(crate) mod shipyard;

/// The ordinary way.
pub(crate) const PLAIN: u8 = 0;
/// Cells are a `Cell(u32)` component, found by a full scan.
pub(crate) const SCAN: u8 = 1;
/// Cells are kept by hand in a [`CellIndex`].
pub(crate) const INDEX: u8 = 2;
/// The tag and `Health` live outside the tables, in sparse sets.
pub(crate) const SPARSE: u8 = 3;
/// Everything has the tag, and a bit says whether it counts.
pub(crate) const TOGGLE: u8 = 4;
/// Unsafe calls into the C library, bypassing the Rust wrapper.
pub(crate) const RAW: u8 = 5;
/// Groups are queried with no tag in between.
pub(crate) const DIRECT: u8 = 6;
/// A plain `for` loop over a query.
pub(crate) const FOR: u8 = 7;
/// One call of `world.get` for each lookup.
pub(crate) const GET: u8 = 8;
/// A query that is kept between passes.
pub(crate) const KEPT: u8 = 9;
/// A view that is kept between selections.
pub(crate) const VIEW: u8 = 10;
/// Clusters are declared, and selections are views.
pub(crate) const CLUSTERED: u8 = 11;
/// Clusters are declared, and selections are plain queries.
pub(crate) const CLUSTERED_DIRECT: u8 = 12;

/// The component of the `scan` ways.
#[derive(Clone, Copy)]
pub(crate) struct Cell(pub(crate) u32);

/// The hand-kept map of the `index` ways.
pub(crate) struct CellIndex<H>(hashbrown::HashMap<u32, Vec<H>>);

impl<H> Default for CellIndex<H> {
    fn default() -> Self {
        CellIndex(hashbrown::HashMap::new())
    }
}

impl<H: Copy + PartialEq> CellIndex<H> {
    #[inline]
    pub(crate) fn members(&self, cell: u32) -> &[H] {
        self.0.get(&cell).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub(crate) fn members_mut(&mut self, cell: u32) -> &mut Vec<H> {
        self.0.entry(cell).or_default()
    }

    /// Searches the cell's list, and fills the hole with its last member.
    #[inline]
    pub(crate) fn swap_remove(&mut self, cell: u32, handle: H) {
        let members = self.members_mut(cell);
        let at = members.iter().position(|member| *member == handle);
        members.swap_remove(at.expect("the entity is in the cell"));
    }

    /// Moves a handle from one cell's list to another's.
    pub(crate) fn regroup(&mut self, handle: H, from: u32, to: u32) {
        self.swap_remove(from, handle);
        self.members_mut(to).push(handle);
    }

    /// Keeps each list in spawn order, which is kindest to later reads.
    pub(crate) fn forget(&mut self, handles: &[H], cells: &[u32]) {
        for (handle, &cell) in handles.iter().zip(cells) {
            self.members_mut(cell).retain(|member| member != handle);
        }
    }
}
