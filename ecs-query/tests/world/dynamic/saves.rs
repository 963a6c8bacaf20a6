//! Saving types that are defined at run time.

use ecs_query::{Bundle, Definition, Eid, Registry, SaveError, Scalar, World};
use serde::{Deserialize, Serialize};

use crate::probe::{Red, eid};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Unit {
    alive: bool,
    speed: f64,
    aim: Option<Eid>,
    rank: i16,
}

fn unit() -> Definition {
    Definition::record([
        ("alive", Scalar::Bool),
        ("speed", Scalar::F64),
        ("aim", Scalar::Eid),
        ("rank", Scalar::I16),
    ])
}

fn saved(world: &World, registry: &Registry) -> Vec<u8> {
    let mut bytes = Vec::new();
    world.save(&mut bytes, registry).unwrap();
    bytes
}

#[test]
fn defined_types_and_their_rust_twins_have_the_same_files() {
    let (mut rust, mut described, mut modded) = (Registry::new(), Registry::new(), Registry::new());
    rust.saved::<Unit>("unit", 1).saved::<String>("name", 3).tag::<Red>("red");
    described
        .saved_self_describing::<Unit>("unit", 1)
        .saved_self_describing::<String>("name", 3)
        .tag::<Red>("red");
    let of = modded.define("unit", unit()).unwrap();
    modded.define("name", Definition::opaque::<String>().saved().version(3)).unwrap();
    modded.define("red", Definition::tag()).unwrap();

    let mut world = World::new();
    world.track::<Unit>();
    world.group_by(|unit: &Unit| unit.rank as u32 % 3);
    for n in 0..20_000i16 {
        let unit =
            Unit { alive: n % 2 == 0, speed: n.into(), aim: Eid::new(n as u64 % 7), rank: -n };
        world.spawn((unit,).and_maybe((n % 5 == 0).then(|| (n.to_string(), Red))));
    }
    let file = saved(&world, &rust);
    for source in [&file, &saved(&world, &described)] {
        let loaded = World::load(&source[..], &modded).unwrap();
        let value = loaded.get_dyn(eid(10), of).unwrap();
        assert_eq!(
            format!("{value:?}"),
            "unit { alive: false, speed: 9.0, aim: Some(Eid(2)), rank: -9 }"
        );
        assert!(saved(&loaded, &modded) == file);
        assert_eq!(loaded.checksum(&modded).unwrap(), world.checksum(&rust).unwrap());
    }
}

#[test]
fn a_changed_definition_is_refused_or_migrated() {
    let (mut old, mut world) = (Registry::new(), World::new());
    let of = old.define("unit", unit()).unwrap();
    let seed = old.define("seed", Definition::bytes(3)).unwrap();
    let name = old.define("name", Definition::opaque::<u8>().saved()).unwrap();
    let value = of.zeroed().unwrap().with("rank", 7i16).unwrap().with("speed", 1.5).unwrap();
    let orc = world
        .spawn(value.and(seed.value_from_bytes(b"abc").unwrap()).and(name.value(9u8).unwrap()));
    let file = saved(&world, &old);
    let load = |name, definition| {
        let mut registry = Registry::new();
        let of = registry.skip_unknown().define(name, definition).unwrap();
        World::load(&file[..], &registry)
            .map(|world| format!("{:?}", world.get_dyn(orc, of).unwrap()))
    };

    let new = || Definition::record([("rank", Scalar::I16), ("speed", Scalar::F32)]);
    assert!(matches!(load("unit", new()), Err(SaveError::ShapeChanged { .. })));
    assert!(matches!(load("unit", new().version(2)), Err(SaveError::NoMigration { .. })));
    assert!(
        load("seed", Definition::bytes(4))
            .unwrap_err()
            .to_string()
            .contains("expected 4 raw bytes")
    );
    assert_eq!(load("seed", Definition::bytes(3)).unwrap(), "seed([97, 98, 99])");
    let right = new()
        .version(2)
        .migrated_from(1, unit(), |old, new| new.set("speed", *old.get::<f64>("speed")? as f32));
    assert_eq!(load("unit", right).unwrap(), "unit { rank: 7, speed: 1.5 }");
    let wrong = new().version(2).migrated_from(1, unit(), |_, new| new.set("sped", 0f32));
    assert!(load("unit", wrong).unwrap_err().to_string().contains("did you mean `speed`?"));

    let mut registry = Registry::new();
    assert!(registry.define("unit", new().migrated_from(1, unit(), |_, _| Ok(()))).is_err());
    assert!(registry.define("unit", new().version(2).migrated(1, |()| ())).is_err());
    let text =
        Definition::opaque::<String>().saved().version(2).migrated(1, |old: u8| old.to_string());
    let name = registry.skip_unknown().define("name", text).unwrap();
    let world = World::load(&file[..], &registry).unwrap();
    assert_eq!(world.get_dyn(orc, name).unwrap().downcast::<String>().unwrap(), "9");
}

#[test]
fn a_type_that_the_registry_cannot_save_stops_the_save_unless_it_is_left_out() {
    let (mut silent, mut explicit, mut world) = (Registry::new(), Registry::new(), World::new());
    let handle = silent.define("handle", Definition::opaque::<u64>()).unwrap();
    world.spawn(handle.value(1u64).unwrap());
    assert!(matches!(world.save(Vec::new(), &silent), Err(SaveError::Unregistered("handle"))));
    assert_eq!(world.try_clone(&silent).unwrap_err(), ecs_query::Error::NotCloneable("handle"));
    explicit.define("handle", Definition::opaque::<u64>().not_saved().not_cloned()).unwrap();
    assert!(
        !World::load(&saved(&world, &explicit)[..], &explicit).unwrap().has_dyn(eid(1), handle)
    );
    assert!(!world.try_clone(&explicit).unwrap().has_dyn(eid(1), handle));
}
