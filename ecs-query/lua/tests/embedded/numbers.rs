//! A game's fields refuse what they cannot hold, and a script's own behave as in luaecs.

use ecs_lua::Fields;
use ecs_query::{Definition, Eid, Scalar};

use crate::game::Game;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Purse {
    gold: u64,
    debt: i32,
    weight: f32,
}

fn game_with(purse: Purse) -> Game {
    let mut game = Game::new();
    let fields = Fields::<Purse>::new().with("gold", |p| &mut p.gold).with("debt", |p| &mut p.debt);
    game.host.expose_struct("purse", fields.with("weight", |p| &mut p.weight)).unwrap();
    game.world.spawn((purse,));
    game
}

fn purse(game: &Game) -> Purse {
    *game.world.get::<Purse>(Eid::MIN).unwrap()
}

#[test]
fn rust_field_refuses_a_number_out_of_its_range_by_every_route() {
    let start = Purse { gold: 5, debt: i32::MAX, weight: 1.0 };
    let mut game = game_with(start);
    for (field, value) in
        [("gold", "-5"), ("debt", "1 << 31"), ("debt", "-1 - (1 << 31)"), ("weight", "1e50")]
    {
        let whole = format!("local p = w:access(1, 'purse'); p.{field} = {value}");
        for script in [
            format!("for e in w:select 'purse:update' do e.purse.{field} = {value} end"),
            format!("for e in w:select 'purse_{field}:out' do e.purse_{field} = {value} end"),
            format!("w:access(1, 'purse_{field}', {value})"),
            format!("w:import(1, {{ purse_{field} = {value} }})"),
            format!("local a = w:accessor(1); a.purse.{field} = {value}; a()"),
            format!("{whole}; w:new {{ purse = p }}"),
            format!("{whole}; w:object('purse', 1, p)"),
            format!("{whole}; w:template {{ purse = p }}"),
        ] {
            game.refuses(&script, field);
            assert_eq!((purse(&game), game.world.len()), (start, 1), "{script}");
        }
    }
    game.run::<()>(
        "w:access(1, 'purse', { gold = math.maxinteger, debt = -(1 << 31), weight = math.huge })",
    );
    assert_eq!(purse(&game), Purse { gold: u64::MAX >> 1, debt: i32::MIN, weight: f32::INFINITY });
}

#[test]
fn u64_above_the_integers_of_lua_is_kept_and_does_not_wrap() {
    let mut game = game_with(Purse { gold: u64::MAX, ..Purse::default() });
    let add = |amount| {
        format!("for e in w:select 'purse:update' do e.purse.gold = e.purse.gold + {amount} end")
    };
    game.refuses(
        &add(1),
        "`purse.gold` is unsigned, and going from 18446744073709551615 to 0 would wrap it",
    );
    game.run::<()>(&format!("{}; {}", add(0), add(-1)));
    assert_eq!(purse(&game).gold, u64::MAX - 1);
}

#[test]
fn int_of_a_record_wraps_only_once_a_script_has_registered_it() {
    let mut game = Game::new();
    let score =
        game.registry.define("score", Definition::record([("value", Scalar::I32)])).unwrap();
    game.host.expose_dyn("score", score).unwrap();
    let wrap = "return w:access(w:new { score = 1 << 31 }, 'score')";
    game.refuses(wrap, "`score` takes an integer from -2147483648 to 2147483647");
    assert_eq!(
        game.run::<i32>(&format!("w:register {{ name = 'score', type = 'int' }}; {wrap}")),
        i32::MIN
    );
}
