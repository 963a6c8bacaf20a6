//! A game that lends its world to scripts.

use ecs_lua::mlua::{FromLuaMulti, Lua, Result};
use ecs_lua::{Fields, Host};
use ecs_query::{Eid, Registry, World};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Body {
    pub(crate) x: f32,
    pub(crate) team: i8,
    pub(crate) target: Option<Eid>,
    pub(crate) mesh: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Health(pub(crate) u32);

#[derive(Default)]
pub(crate) struct Asleep;

pub(crate) struct Game {
    pub(crate) lua: Lua,
    pub(crate) host: Host,
    pub(crate) world: World,
    pub(crate) registry: Registry,
}

impl Game {
    pub(crate) fn new() -> Game {
        let lua = Lua::new();
        let mut host = Host::new(&lua).unwrap();
        let body = Fields::<Body>::new().with("x", |b| &mut b.x).with("team", |b| &mut b.team);
        host.expose_struct("body", body.with("target", |b| &mut b.target)).unwrap();
        host.expose_value("health", |health: &mut Health| &mut health.0).unwrap();
        host.expose_tag::<Asleep>("asleep").unwrap();
        Game { lua, host, world: World::new(), registry: Registry::new() }
    }

    pub(crate) fn try_run<R: FromLuaMulti>(&mut self, script: &str) -> Result<R> {
        let chunk = self.lua.load(format!("local w = ...; {script}")).set_name("=script");
        self.host.lend(&mut self.world, &mut self.registry, |world| chunk.call(world))
    }

    #[track_caller]
    pub(crate) fn run<R: FromLuaMulti>(&mut self, script: &str) -> R {
        self.try_run(script).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The script must raise a Lua string with these words.
    #[track_caller]
    pub(crate) fn refuses(&mut self, script: &str, words: &str) {
        let guarded =
            format!("local _, e = pcall(function() {script} end); return type(e), tostring(e)");
        let (kind, message): (String, String) = self.run(&guarded);
        assert!(kind == "string" && message.contains(words), "{script}: {message}");
    }
}
