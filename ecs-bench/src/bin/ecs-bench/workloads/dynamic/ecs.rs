//! This library, with Rust types and with records. If `IS_KEPT`, the query is kept.

use ecs_query::{Bundle, Definition, DynKept, DynQuery, DynType, FieldOf, Kept, Pattern, Query};
use ecs_query::{Registry, Scalar, ValueOf, World};

use super::{Body, Passes, add};
use crate::data::{Position, digest_position};

/// Arrays, so that a slice of either can be flattened as one of records can. The second is nested only
/// to be another type.
type Terms = (&'static mut [f32; 3], &'static [[f32; 3]; 1]);

pub(super) struct Typed<const IS_KEPT: bool> {
    world: World,
    kept: Kept<Terms>,
}

impl<const IS_KEPT: bool> Typed<IS_KEPT> {
    fn query(&mut self) -> Query<'_, Terms> {
        if IS_KEPT { self.kept.on(&self.world) } else { self.world.query() }
    }
}

impl<const IS_KEPT: bool> Passes for Typed<IS_KEPT> {
    fn new(bodies: &[Body]) -> Self {
        let mut world = World::new();
        bodies.iter().for_each(|(p, v)| _ = world.spawn((p.0,).and_maybe(v.map(|v| ([v.0],)))));
        Typed { world, kept: Kept::new() }
    }

    fn by_row(&mut self) {
        self.query().for_each(|(p, &[v])| add(p, &v));
    }

    fn by_field(&mut self) {
        self.query().for_each(|(p, [v])| {
            p[0] += v[0];
            p[1] += v[1];
            p[2] += v[2];
        });
    }

    fn by_slice(&mut self) {
        self.query()
            .for_each_run(|(p, v)| add(p.as_flattened_mut(), v.as_flattened().as_flattened()));
    }

    fn checksum(&mut self) -> u64 {
        self.world.query::<&[f32; 3]>().fold(0, |sum, &p| sum + digest_position(&Position(p)))
    }
}

pub(super) struct Dynamic<const IS_KEPT: bool> {
    world: World,
    position: DynType,
    pattern: Pattern,
    kept: DynKept,
    values: [ValueOf<[f32; 3]>; 2],
    fields: [[FieldOf<f32>; 3]; 2],
    scalars: [ValueOf<[f32]>; 2],
}

impl<const IS_KEPT: bool> Dynamic<IS_KEPT> {
    fn query(&mut self) -> DynQuery<'_> {
        if IS_KEPT { self.kept.on(&self.world) } else { self.world.query_dyn(&self.pattern) }
    }
}

impl<const IS_KEPT: bool> Passes for Dynamic<IS_KEPT> {
    fn new(bodies: &[Body]) -> Self {
        let (mut world, mut registry) = (World::new(), Registry::new());
        let (names, axes) = (["position", "velocity"], ["x", "y", "z"]);
        let vector = || Definition::record(axes.map(|axis| (axis, Scalar::F32)));
        let [position, velocity] = names.map(|name| registry.define(name, vector()).unwrap());
        for (p, v) in bodies {
            world.spawn(
                position.value(p.0).unwrap().and_maybe(v.map(|v| velocity.value(v.0).unwrap())),
            );
        }
        let pattern = registry.pattern("position:update velocity:in").unwrap();
        Dynamic {
            values: names.map(|name| pattern.value(name).unwrap()),
            fields: names
                .map(|name| axes.map(|axis| pattern.field(&format!("{name}.{axis}")).unwrap())),
            scalars: names.map(|name| pattern.scalars(name).unwrap()),
            kept: DynKept::new(pattern.clone()),
            world,
            position,
            pattern,
        }
    }

    fn by_row(&mut self) {
        let [p, v] = self.values;
        self.query().for_each(move |row| {
            let v = row[v];
            add(&mut row[p], &v);
        });
    }

    fn by_field(&mut self) {
        let [[x, y, z], [dx, dy, dz]] = self.fields;
        self.query().for_each(move |row| {
            row[x] += row[dx];
            row[y] += row[dy];
            row[z] += row[dz];
        });
    }

    fn by_slice(&mut self) {
        let [p, v] = self.scalars;
        self.query().for_each_run(move |rows| add(rows.slice_mut(p), rows.slice(v)));
    }

    fn checksum(&mut self) -> u64 {
        self.world.query::<ecs_query::Eid>().fold(0, |sum, eid| {
            let place = *self.world.get_dyn(eid, self.position).unwrap().downcast().unwrap();
            sum + digest_position(&Position(place))
        })
    }
}
