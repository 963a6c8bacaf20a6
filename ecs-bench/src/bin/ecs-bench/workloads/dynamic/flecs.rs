//! flecs, through its C calls: components that are given only a size, and a cached query of their ids.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::slice;

use flecs_ecs::prelude::World;
use flecs_ecs::sys;

use super::{Body, Passes, add};
use crate::data::{Position, digest_position};

const SIZE: usize = size_of::<[f32; 3]>();

/// The world frees the queries.
pub(super) struct Dynamic {
    world: World,
    moving: *mut sys::ecs_query_t,
    placed: *mut sys::ecs_query_t,
    /// The floats in a value, and where its fields are. The compiler knows neither.
    layout: (usize, [usize; 3]),
}

impl Dynamic {
    /// Calls `visit` with the length of each table, and the first value of each term.
    #[inline(always)]
    fn tables(&self, query: *mut sys::ecs_query_t, mut visit: impl FnMut(usize, [*mut f32; 2])) {
        // SAFETY: the query is of this world, which nothing else uses, and has so many fields.
        unsafe {
            let mut tables = sys::ecs_query_iter(self.world.ptr_mut(), query);
            while sys::ecs_query_next(&mut tables) {
                let field =
                    |at: i8| sys::ecs_field_w_size(&tables, SIZE, at.min(tables.field_count - 1));
                visit(tables.count as usize, [field(0).cast(), field(1).cast()]);
            }
        }
    }
}

/// As arguments, the slices are known not to overlap.
fn add_rows(places: &mut [[f32; 3]], speeds: &[[f32; 3]]) {
    places.iter_mut().zip(speeds).for_each(|(p, v)| add(p, v));
}

impl Passes for Dynamic {
    fn new(bodies: &[Body]) -> Self {
        let world = World::new();
        let raw = world.ptr_mut();
        // SAFETY: the world is ours alone, zero is the default of every descriptor, and each value has
        // the size of its component.
        unsafe {
            let ids @ [position, velocity] = [(); 2].map(|()| {
                let mut described: sys::ecs_component_desc_t = std::mem::zeroed();
                (described.type_.size, described.type_.alignment) = (SIZE as i32, 4);
                sys::ecs_component_init(raw, &described)
            });
            for (p, v) in bodies {
                let entity = sys::ecs_new(raw);
                sys::ecs_set_id(raw, entity, position, SIZE, p.0.as_ptr().cast());
                v.iter().for_each(|v| {
                    sys::ecs_set_id(raw, entity, velocity, SIZE, v.0.as_ptr().cast())
                });
            }
            let [moving, placed] = [&ids[..], &ids[..1]].map(|ids| {
                let mut described: sys::ecs_query_desc_t = std::mem::zeroed();
                described.terms.iter_mut().zip(ids).for_each(|(term, &id)| term.id = id);
                described.cache_kind = sys::ecs_query_cache_kind_t_EcsQueryCacheAuto;
                sys::ecs_query_init(raw, &described)
            });
            Dynamic { world, moving, placed, layout: black_box((3, [0, 1, 2])) }
        }
    }

    fn by_row(&mut self) {
        self.tables(self.moving, |len, [p, v]| {
            // SAFETY: the table has so many of each, apart from each other.
            let [p, v] = [p, v].map(|at| unsafe { slice::from_raw_parts_mut(at.cast(), len) });
            add_rows(p, v);
        });
    }

    fn by_field(&mut self) {
        let (stride, offsets) = self.layout;
        self.tables(self.moving, |len, [p, v]| {
            for row in 0..len {
                // SAFETY: the table has so many of each, with these fields.
                offsets.iter().for_each(|at| unsafe {
                    *p.add(row * stride + at) += *v.add(row * stride + at)
                });
            }
        });
    }

    fn by_slice(&mut self) {
        let stride = self.layout.0;
        // SAFETY: the table has so many of each, apart from each other.
        self.tables(self.moving, |len, [p, v]| unsafe {
            add(slice::from_raw_parts_mut(p, len * stride), slice::from_raw_parts(v, len * stride));
        });
    }

    fn checksum(&mut self) -> u64 {
        let mut sum = 0;
        self.tables(self.placed, |len, [p, _]| {
            // SAFETY: the table has so many.
            let places = unsafe { slice::from_raw_parts(p.cast::<[f32; 3]>(), len) };
            sum += places.iter().map(|&place| digest_position(&Position(place))).sum::<u64>();
        });
        sum
    }
}
