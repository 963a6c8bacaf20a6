//! The script's random calls on a lent world, which Rust watches, rolls back, saves and streams in between.

use std::collections::BTreeMap;

use ecs_lua::Host;
use ecs_lua::mlua::{Function, Lua};
use ecs_query::{Eid, Registry, World};

const DRIVER: &str = "
    package.path = ... .. '/tests/scripts/lib/?.lua'
    local kit, model = require 'kit', require 'model'
    local m, kept = model.new(1500, true), nil
    local actions = { register = kit.register }
    function actions.run(w) model.run(m, w, 12) end
    function actions.keep() kept = model.copy(m) end
    function actions.go_back(w) m = kept; model.check(m, w) end
    function actions.lose_notes(w, group)
      for _, entity in ipairs(m.entities) do
        if not group or m.groups[group][entity.eid] then entity.note = nil end
      end
      model.check(m, w)
    end
    return function(action, ...) actions[action](...) end";

fn health(world: &World, registry: &Registry) -> BTreeMap<Eid, i32> {
    let (pattern, mut found) = (registry.pattern("hp:in").unwrap(), BTreeMap::new());
    let hp = pattern.value::<i32>("hp").unwrap();
    world.query_dyn(&pattern).for_each(|row| _ = found.insert(row.eid(), row[hp]));
    found
}

fn run(seed: i64) {
    let lua = Lua::new();
    lua.load("math.randomseed(...)").call::<()>(seed).unwrap();
    let driver: Function = lua.load(DRIVER).call(env!("CARGO_MANIFEST_DIR")).unwrap();
    let (mut host, mut world, mut registry) =
        (Host::new(&lua).unwrap(), World::new(), Registry::new());
    let mut act = |world: &mut World, registry: &mut Registry, action: &str, group: Option<u32>| {
        let outcome = host.lend(world, registry, |lent| driver.call::<()>((action, lent, group)));
        outcome.unwrap_or_else(|error| panic!("seed {seed}, {action}: {error}"));
        world.check_invariants();
    };
    act(&mut world, &mut registry, "register", None);
    let hp = registry.type_named("hp").unwrap();
    world.track_dyn(hp);
    let (mut watcher, mut mirror) = (world.watch_dyn(hp), BTreeMap::new());

    for round in 0..12 {
        act(&mut world, &mut registry, "run", None);
        if round % 3 == 1 {
            let checkpoint = world.checkpoint(&registry).unwrap();
            act(&mut world, &mut registry, "keep", None);
            act(&mut world, &mut registry, "run", None);
            world.rollback(&checkpoint, &registry).unwrap();
            act(&mut world, &mut registry, "go_back", None);
        } else if round % 3 == 2 {
            let shared = std::sync::Arc::new(registry);
            let mut archive = ecs_query::Archive::in_memory(shared.clone()).unwrap();
            archive.unload(&mut world, [1]).unwrap();
            archive.reload(&mut world, [1]).unwrap();
            drop(archive);
            registry = std::sync::Arc::into_inner(shared).unwrap();
            act(&mut world, &mut registry, "lose_notes", Some(1));
        }

        let (now, changes) = (health(&world, &registry), watcher.read(&world));
        changes.removed().iter().for_each(|(eid, _)| _ = mirror.remove(eid));
        mirror.extend(changes.added().iter().chain(changes.changed()).map(|&eid| (eid, now[&eid])));
        assert_eq!(mirror, now, "seed {seed}");
    }

    let mut file = Vec::new();
    world.save(&mut file, &registry).unwrap();
    let mut loaded = World::load(&file[..], &registry).unwrap();
    act(&mut loaded, &mut registry, "lose_notes", None);
    act(&mut loaded, &mut registry, "run", None);
}

#[test]
fn random_calls_work_with_watchers_rollback_streaming_and_saves() {
    (1..=6).for_each(run);
}
