//! Scripts in a lent world whose new entities may lie below older ones.

use ecs_query::{Bundle, Eid};

use crate::game::{Asleep, Body, Game, Health};

/// Sleepers lie lowest, then bodies, and then everybody else. Each has one entity with the health 0.
fn clustered() -> Game {
    let mut game = Game::new();
    game.world.cluster::<Asleep>();
    game.world.cluster::<Body>();
    populate(game)
}

fn populate(mut game: Game) -> Game {
    game.world.spawn((Health(0), Asleep));
    game.world.spawn((Health(0), Body::default()));
    game.world.spawn((Health(0),));
    game
}

/// `make(n)` spawns an entity with that health, whose kind goes by `n`.
const MAKE: &str = "
    local function make(n)
      return w:new { health = n, asleep = n % 3 == 0, body = n % 3 == 1 and { x = 0, team = 0, target = 0 } or nil }
    end";

#[test]
fn new_entities_of_a_script_join_their_clusters() {
    let mut game = clustered();
    let eids: Vec<u64> = game.run(&format!("{MAKE} return {{ make(2), make(1), make(0) }}"));
    assert_eq!(eids, [2050, 1026, 2]);
}

#[test]
fn types_of_a_script_can_be_clustered_and_give_the_cell() {
    let mut game = Game::new();
    game.run::<()>("w:register { name = 'cell', type = 'dword' }");
    let cell = game.registry.type_named("cell").unwrap();
    game.world.cluster_in_groups_dyn(cell);
    game.world.group_by_dyn(cell, |value| value.get::<u32>("value").ok().copied());
    let eids: Vec<u64> =
        game.run("return { w:new { cell = 5 }, w:new { cell = 6 }, w:new { cell = 5 } }");
    assert_eq!(eids, [1, 9, 2]);
    assert!(game.world.members(5).map(Eid::get).eq([1, 2]));
}

#[test]
fn loop_visits_what_it_makes_once_and_last_in_the_order_of_making() {
    let seen: Vec<u32> = clustered().run(&format!(
        "{MAKE}
         local seen, made = {{}}, 0
         for e in w:select 'health:update' do
           seen[#seen + 1], e.health = e.health, e.health + 100
           for _ = 1, 2 do
             if made < 12 then made = made + 1; make(made) end
           end
         end
         for e in w:select 'health:in' do assert(e.health >= 100 and e.health < 200) end
         return seen"
    ));
    assert_eq!(seen, [0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
}

#[test]
fn loop_tests_what_it_has_made_when_it_gets_there() {
    let seen: Vec<u32> = clustered().run(&format!(
        "{MAKE}
         w:register {{ name = 'hidden' }}
         local seen, made = {{}}
         for e in w:select 'health:in hidden:absent' do
           seen[#seen + 1] = e.health
           if #seen == 2 then made = {{ make(3), make(6), make(9), w:new {{ asleep = true }}, w:new {{ asleep = true }} }} end
           if #seen == 3 then
             w:remove(made[1]); w:update()
             w:access(made[2], 'hidden', true)
             w:import(made[4], {{ health = 12 }})
           end
         end
         return seen"
    ));
    assert_eq!(seen, [0, 0, 0, 9, 12]);
}

#[test]
fn nested_loops_visit_as_many_as_without_clusters() {
    let script = format!(
        "{MAKE}
         local rows, made = {{}}, 0
         for outer in w:select 'health:in' do
           local count, sum = 0, 0
           for inner in w:select 'health:in' do
             count, sum = count + 1, sum + inner.health
             if count % 4 == 2 and made < 60 then made = made + 1; make(made) end
           end
           rows[#rows + 1] = {{ outer.health, count, sum }}
         end
         return rows"
    );
    let rows =
        [clustered(), populate(Game::new())].map(|mut game| game.run::<Vec<[u32; 3]>>(&script));
    assert_eq!((rows[0].len(), &rows[0]), (63, &rows[1]));
}

#[test]
fn loop_keeps_its_place_while_thousands_come_and_go() {
    let seen: Vec<u32> = clustered().run(&format!(
        "{MAKE}
         local seen = {{}}
         for e in w:select 'health:in' do
           seen[#seen + 1] = e.health
           if #seen <= 30 then
             for _ = 1, 200 do w:remove(make(999)) end
             w:update()
             make(#seen)
           end
         end
         return seen"
    ));
    assert_eq!(seen, Vec::from_iter([0, 0].into_iter().chain(0..=30)));
}

#[test]
fn loop_goes_by_eid_over_what_was_made_before_it() {
    let mut game = clustered();
    let list = "local seen = {}
                for e in w:select 'health:in' do
                  seen[#seen + 1] = e.health
                  if #seen == 1 then w:new() end
                end
                return seen";
    let seen: Vec<u32> = game.run(&format!("{MAKE} make(2); make(1); make(3); {list}"));
    assert_eq!(seen, [0, 3, 0, 1, 0, 2]);
    assert_eq!(game.run::<Vec<u32>>(list), seen);
}

#[test]
fn propagate_reaches_children_that_lie_below_their_parents() {
    let tagged: Vec<u32> = clustered().run(&format!(
        "{MAKE}
         w:register {{ name = 'parent', type = 'int64' }}
         w:register {{ name = 'lit' }}
         local function child(n, parent) return w:import(make(n), {{ parent = parent }}) end
         local root = w:import(make(2), {{ lit = true }})
         child(7, child(6, child(5, child(3, child(1, root)))))
         child(9, child(10, make(11)))

         local unlit, lit = make(12), w:import(make(15), {{ lit = true }})
         w:import(unlit, {{ parent = child(13, unlit) }})
         w:import(lit, {{ parent = child(18, child(16, lit)) }})

         w:propagate('parent', 'lit')
         local tagged = {{}}
         for e in w:select 'lit health:in' do tagged[#tagged + 1] = e.health end
         table.sort(tagged)
         return tagged"
    ));
    assert_eq!(tagged, [1, 2, 3, 5, 6, 7, 15, 16, 18]);
}

#[test]
fn temporaries_stay_in_the_order_of_their_calls() {
    let mut game = Game::new();
    game.run::<()>("w:register { name = 'carrier' }");
    let carrier = game.registry.type_named("carrier").unwrap();
    game.world.cluster::<Health>();
    let first = game.world.spawn((Health(0),));
    game.world.despawn(first).unwrap();
    game.world.spawn(carrier.value_from_bytes(&[]).unwrap().and((Asleep,)));
    let seen: Vec<u32> = game.run(
        "local seen = {}
         for round = 1, 2 do
           w:clear 'health'
           for n = 1, 2 + round do w:temporary('carrier', 'health', 10 * round + n) end
           for e in w:select 'health:in' do
             seen[#seen + 1] = e.health
             if e.health == 24 then w:temporary('carrier', 'health', 25) end
           end
         end
         return seen",
    );
    assert_eq!(seen, [11, 12, 13, 21, 22, 23, 24, 25]);
}

#[test]
fn object_counts_a_new_holder_that_lies_below_known_ones() {
    let values: Vec<u32> = clustered().run(&format!(
        "{MAKE}
         w:object('health', 3, 7)
         make(3)
         return {{ w:object('health', 2), w:object('health', 4) }}"
    ));
    assert_eq!(values, [3, 7]);
}

#[test]
fn reserved_eid_names_nobody_and_joins_no_group() {
    let mut game = clustered();
    assert!(!game.run::<bool>("return w:exist(2)"));
    game.refuses("w:access(2, 'health')", "there is no entity 2");
    game.refuses("w:group_add(7, 2)", "there is no entity 2");
    let members: Vec<u64> = game.run(
        "w:remove(1); w:update(); w:group_add(7, 1)
         w:group_add(7, w:new { asleep = true })
         return w:group_get(7)",
    );
    assert_eq!(members, [2]);
}

#[test]
fn loop_visits_what_a_hook_spawns_as_it_does_without_clusters() {
    let seen = [clustered(), populate(Game::new())].map(|mut game| {
        game.world.on_add(|_, health: &mut Health, _, context| {
            if (1..10).contains(&health.0) {
                context.commands.spawn((Health(health.0 + 10), Asleep));
                context.commands.spawn((Health(health.0 + 20),));
            }
        });
        game.run::<Vec<u32>>(&format!(
            "{MAKE}
             local seen = {{}}
             for e in w:select 'health:in' do
               seen[#seen + 1] = e.health
               if #seen == 3 or #seen == 6 then make(#seen // 3) end
             end
             return seen"
        ))
    });
    assert_eq!(seen, [[0, 0, 0, 1, 11, 21, 2, 12, 22]; 2]);
}
