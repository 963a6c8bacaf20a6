//! What a script and a Rust game see of each other.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ecs_lua::Fields;
use ecs_lua::mlua::{Error, HookTriggers};
use ecs_query::{Bundle, Changed, Definition, DynType, Eid, Registry, Scalar, World};

use crate::game::{Asleep, Body, Game, Health};

#[test]
fn script_writes_exposed_fields_and_leaves_the_rest() {
    let mut game = Game::new();
    let orc = game.world.spawn((
        Body { x: 1.0, mesh: "orc".into(), ..Body::default() },
        Health(9),
        Asleep,
    ));
    let made: u64 = game.run(
        "for e in w:select 'asleep:update body:update health:update eid' do
           e.body.x, e.body.target, e.health, e.asleep = e.body.x + 0.5, e.eid, e.health - 1, false
         end
         w:access(1, 'body_team', -3)
         return w:new { body = { x = 2, team = 1, target = 0 }, body_x = 4, asleep = true }",
    );
    let (world, made) = (&game.world, Eid::new(made).unwrap());
    let expected = Body { x: 1.5, team: -3, target: Some(orc), mesh: "orc".into() };
    assert_eq!(*world.get::<Body>(orc).unwrap(), expected);
    assert_eq!(*world.get::<Health>(orc).unwrap(), Health(8));
    assert_eq!(*world.get::<Body>(made).unwrap(), Body { x: 4.0, team: 1, ..Body::default() });
    assert_eq!([orc, made].map(|eid| world.has::<Asleep>(eid)), [false, true]);
    game.refuses("w:access(1, 'body_team', 128)", "from -128 to 127, not 128");
    game.refuses("w:access(1, 'health', -1)", "`health` takes an integer from 0");
    game.refuses(
        "w:register { name = 'same', type = 'int' }; w:swap('same', 'health')",
        "Rust type",
    );
}

#[test]
fn rust_sees_the_types_of_a_script() {
    let mut game = Game::new();
    game.run::<()>(
        "w:register { name = 'mana', 'now:float', 'is_low:bool' }
         w:register { name = 'gold', type = 'word' }
         w:register { name = 'cursed' }
         w:group_add(7, w:new { mana = { now = 2, is_low = true }, gold = 3, cursed = true })",
    );
    let pattern = game.registry.pattern("mana:update gold:in cursed").unwrap();
    let (now, gold) =
        (pattern.field::<f32>("mana.now").unwrap(), pattern.value::<u16>("gold").unwrap());
    game.world
        .query_dyn(&pattern)
        .in_groups([7])
        .for_each(move |row| row[now] += f32::from(row[gold]));
    assert_eq!(
        game.run::<(f32, bool)>("local m = w:access(1, 'mana'); return m.now, m.is_low"),
        (5.0, true)
    );

    game.registry.named::<String>("secret");
    game.registry.define("admin", Definition::tag()).unwrap();
    game.refuses("w:select 'secret'", "no such type");
    game.refuses("w:register { name = 'secret' }", "has not exposed");
    game.host.expose_dyn("bad name", game.registry.type_named("admin").unwrap()).unwrap_err();
    game.refuses("w:register { name = 'admin' }", "has not exposed");
}

#[test]
fn script_that_is_run_again_keeps_its_types_and_replaces_their_hooks() {
    let mut game = Game::new();
    let script = |factor: u32| {
        format!(
            "local id = w:register {{ name = 'mana', type = 'int', init = function(n) return n * {factor} end }}
             w:register {{ name = 'health', type = 'dword' }}
             return id, w:access(w:new {{ mana = 1, health = 1 }}, 'mana')"
        )
    };
    assert_eq!([2, 3].map(|factor| game.run::<(u32, u32)>(&script(factor))), [(4, 2), (4, 3)]);
    assert_eq!(game.world.query::<&Health>().count(), 2);
    game.refuses("w:register { name = 'mana', type = 'float' }", "is taken");
    game.refuses("w:register { name = 'mana', type = 'int', saved = false }", "is taken");
    game.refuses("w:register { name = 'more', saved = 'no' }", "must be a boolean");
    game.run::<()>("for _, size in ipairs { 8, 16 / 2 } do w:register { name = 'blob', type = 'raw', size = size } end");
}

#[test]
fn new_registry_learns_the_types_of_scripts() {
    let mut game = Game::new();
    game.run::<()>("w:register { name = 'leash', 'to:eid' }; w:register { name = 'tame' }");
    (game.world, game.registry) = (World::new(), Registry::new());
    game.registry.define("tame", Definition::tag()).unwrap();
    game.run::<()>("w:new { leash = { to = w:new() } }");
    let mut other = World::with_first_eid(Eid::new(50).unwrap());
    other.import(&mut game.world, &game.registry).unwrap();
    game.world = other;
    assert_eq!(game.run::<i64>("return w:access(51, 'leash_to')"), 50);

    game.registry = Registry::new();
    game.registry.define("leash", Definition::tag()).unwrap();
    assert!(game.try_run::<()>("").unwrap_err().to_string().contains("leash"));
    assert_eq!(game.world.len(), 2);
}

#[test]
fn swap_finishes_although_a_hook_panics_and_removes_only_what_goes() {
    let mut game = Game::new();
    game.run::<()>(
        "w:register { name = 'a', type = 'int' }; w:register { name = 'b', type = 'int' }
         w:new { a = 1 }; w:new { a = 2, b = 20 }; w:new { a = 3, b = 30 }; w:new { b = 40 }",
    );
    let (a, (sender, removed)) =
        (game.registry.type_named("a").unwrap(), std::sync::mpsc::channel());
    game.world.on_remove_dyn(a, move |eid, _, _, _| _ = sender.send(eid.get()));
    game.world.on_replace_dyn(a, |_, _, _, _| panic!("no"));
    game.refuses("w:swap('a', 'b')", "panicked: no");
    let script = "local rows = {}
        for e in w:select 'eid a?in b?in' do rows[e.eid] = (e.a or '') .. '/' .. (e.b or '') end
        return table.concat(rows, ' ')";
    assert_eq!(game.run::<String>(script), "/1 20/2 30/3 40/");
    assert!(removed.try_iter().eq([1]));
}

#[test]
fn defined_types_and_marks_can_be_exposed() {
    let mut game = Game::new();
    let wind = Definition::record([("x", Scalar::I16), ("seed", Scalar::U64)]);
    let wind = game.registry.define("wind", wind).unwrap();
    game.host.expose_dyn("wind", wind).unwrap();
    game.host.expose_dyn("hurt", DynType::of::<Health>().changed().unwrap()).unwrap();
    game.world.spawn((Health(1),).and(wind.zeroed().unwrap().with("seed", u64::MAX).unwrap()));
    let hit = game.world.spawn((Health(2),));
    game.world.track::<Health>();

    let script = "for e in w:select 'health:in' do end; w:access(2, 'health', 1)
        return w:access(1, 'wind_seed'), w:dumpid 'hurt', w:type 'wind_x'";
    assert_eq!(game.run::<(i64, Vec<i64>, String)>(script), (-1, vec![2], "int16".into()));
    assert_eq!(game.world.query::<Eid>().with::<Changed<Health>>().single(), Ok(hit));
}

#[test]
fn bad_exposures_are_refused() {
    let mut host = Game::new().host;
    let twice = Fields::<Body>::new().with("x", |b| &mut b.x).with("x", |b| &mut b.x);
    for (outcome, words) in [
        (host.expose_tag::<Asleep>("body_x"), "is taken"),
        (host.expose_tag::<Asleep>("a b"), "letters, digits"),
        (host.expose_struct("none", Fields::<Body>::new()), "no field"),
        (host.expose_struct("twice", twice), "two fields"),
        (host.expose_dyn("text", DynType::of::<String>()), "is not a tag"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn nothing_of_a_loan_works_after_it() {
    let mut game = Game::new();
    game.world.spawn((Health(1),));
    game.run::<()>(
        "old, cursor, accessor = w, w:first 'health:update', w:accessor(1)
         step, state, row = w:select 'health:in'
         loop = coroutine.wrap(function() for _ in w:select 'health:update' do coroutine.yield() end end)
         loop()",
    );
    let uses = [
        "old:new()",
        "old:type 'health'",
        "accessor()",
        "return accessor.health",
        "step(state, row)",
    ];
    for kept in uses {
        let message = game.lua.load(kept).exec().unwrap_err().to_string();
        assert!(message.contains("has ended") || message.contains("kept past"), "{message}");
    }
    let with_new =
        ["w:submit(cursor)", "w:extend(cursor, 'asleep?in')", "w:remove(cursor)", "loop()"];
    for kept in uses.into_iter().chain(with_new) {
        game.refuses(kept, if kept.starts_with("old") { "has ended" } else { "kept past" });
    }
    assert_eq!(game.world.len(), 1);
}

#[test]
fn lent_world_keeps_its_eids() {
    let mut game = Game::new();
    game.world = World::with_first_eid(Eid::new(1 << 63).unwrap());
    assert_eq!(game.run::<i64>("w:new { health = 1 }; return w:first('health eid').eid"), i64::MIN);
    game.refuses("w:clearall()", "keeps its eids");
    game.refuses("w:generate_eid()", "keeps its eids");
    assert_eq!(game.world.len(), 1);
}

#[test]
fn hooks_see_whole_entities_and_their_panics_are_lua_errors() {
    let mut game = Game::new();
    game.world.on_add::<Health>(|eid, health, _, context| {
        assert!(health.0 > 0, "it is dead");
        if context.world.has::<Asleep>(eid) {
            context.commands.despawn(eid);
        }
    });
    game.refuses("w:new { health = 0 }", "Rust code panicked: it is dead");
    assert!(!game.run::<bool>("return w:exist(w:new { health = 1, asleep = true })"));
    game.refuses(
        "w:new { asleep = true }
         for e in w:select 'asleep health:new body:new' do e.health, e.body = 1, { x = 0, team = 0, target = 0 } end",
        "there is no entity 3",
    );
    assert_eq!(game.world.len(), 1);
    game.world.check_invariants();
}

#[test]
fn world_comes_back_after_an_error_or_a_panic() {
    let mut game = Game::new();
    let error = game.try_run::<()>("w:new()\nw:new { healt = 1 }").unwrap_err();
    assert!(error.to_string().contains("script:2: there is no type `healt`"), "{error}");
    let Game { host, world, registry, .. } = &mut game;
    assert!(
        catch_unwind(AssertUnwindSafe(|| host.lend::<()>(world, registry, |_| panic!("no"))))
            .is_err()
    );
    assert_eq!(game.run::<i64>("return w:new()"), 2);
}

#[test]
fn lua_value_lives_as_long_as_any_entity_or_checkpoint_has_it() {
    let mut game = Game::new();
    let first: u64 = game.run(
        "w:register { name = 'bag', type = 'lua' }
         local bag = {}
         probe = setmetatable({ bag }, { __mode = 'v' })
         return w:new { bag = bag }",
    );
    let is_held = |game: &mut Game| game.run::<bool>("collectgarbage(); return probe[1] ~= nil");
    let first = Eid::new(first).unwrap();
    let twin = game.world.clone_entity(first, &game.registry).unwrap();
    game.run::<()>("w:access(1, 'bag', 'other')");
    let checkpoint = game.world.checkpoint(&game.registry).unwrap();
    game.world.despawn(twin).unwrap();
    assert!(is_held(&mut game));
    game.world.rollback(&checkpoint, &game.registry).unwrap();
    assert!(
        game.run::<bool>("return w:access(2, 'bag') == probe[1] and w:access(1, 'bag') == 'other'")
    );

    drop(checkpoint);
    game.world.shrink_to_fit();
    std::thread::scope(|scope| _ = scope.spawn(|| game.world.despawn(twin).unwrap()));
    assert!(!is_held(&mut game));
}

#[test]
fn save_refuses_lua_values_unless_they_are_not_saved() {
    let mut game = Game::new();
    game.run::<()>(
        "w:register { name = 'cache', type = 'lua', saved = false }; w:new { cache = {} }",
    );
    game.world.save(Vec::new(), &game.registry).unwrap();
    game.run::<()>("w:register { name = 'bag', type = 'lua' }; w:new { bag = {} }");
    let error = game.world.save(Vec::new(), &game.registry).unwrap_err();
    assert!(error.to_string().contains("bag"), "{error}");

    let mut game = Game::new();
    game.host.leave_lua_types_unsaved();
    game.run::<()>("w:register { name = 'bag', type = 'lua' }; w:new { bag = {} }");
    game.world.save(Vec::new(), &game.registry).unwrap();
}

#[test]
fn two_states_share_a_world_but_not_their_values() {
    let (mut one, mut other) = (Game::new(), Game::new());
    let declare =
        "w:register { name = 'bag', type = 'lua' }; w:register { name = 'gold', type = 'int' }";
    one.run::<()>(&format!("{declare}; w:new {{ bag = {{}}, gold = 5 }}"));
    (other.world, other.registry) = (one.world, one.registry);
    other.refuses(declare, "has not exposed");
    other.registry.types().for_each(|(name, of)| other.host.expose_dyn(name, of).unwrap());
    assert_eq!(other.run::<i64>(&format!("{declare}; return w:access(1, 'gold')")), 5);
    other.refuses("w:access(1, 'bag')", "another host's");
    assert_eq!(other.run::<i64>("w:access(1, 'bag', 6); return w:access(1, 'bag')"), 6);
}

#[test]
fn a_script_that_a_hook_has_stopped_anywhere_can_be_run_again() {
    const SCRIPT: &str = "
        w:register { name = 'p', 'x:float', 'y:int' }
        w:register { name = 'n', type = 'lua' }
        local eid = w:new { p = { x = 1, y = 2 }, n = 'a' }
        return w:access(eid, 'p_y') == 2 and w:access(eid, 'n') == 'a'";
    for stop in 1.. {
        let mut game = Game::new();
        let at_stop = HookTriggers::new().every_nth_instruction(stop);
        game.lua.set_hook(at_stop, |_, _| Err(Error::runtime("out of time"))).unwrap();
        let first = game.try_run::<bool>(SCRIPT);
        game.lua.remove_hook();
        assert!(game.run::<bool>(SCRIPT), "after {stop} instructions");
        if first.is_ok() {
            return assert!(stop > 100);
        }
    }
}
