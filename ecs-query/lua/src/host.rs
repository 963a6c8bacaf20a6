//! Lending a game's world to scripts.

use std::sync::Arc;
use std::{fmt, mem};

use ecs_query::raw::StoreHandle;
use ecs_query::{Component, DynType, Registry, TypeKind, World};
use mlua::{Error, Function, Lua, Result, Value, Variadic};

use crate::boundary::{glue_function, primitives_of};
use crate::expose::{FieldType, Fields};
use crate::scalar::Scalar;
use crate::shelf::Stored;
use crate::spawns::Spawns;
use crate::state::{Ownership, SharedWorld};
use crate::view::{Field, TypeView, ViewKind, lay_out};

/// Lends a [`World`] to the scripts of one Lua state, which see it as a luaecs world.
///
/// From one loan to the next, a host keeps the types that the game has exposed and that its scripts
/// have registered, up to 255 in all. The [crate's page](crate#scripting-a-rust-game) has an
/// example.
pub struct Host {
    /// Keeps the state open for the functions below.
    _lua: Lua,
    shared: SharedWorld,
    begin: Function,
    finish: Function,
    declare: Function,
}

impl Host {
    /// A host that has exposed nothing. Making the first host of a Lua state takes about a
    /// millisecond.
    ///
    /// # Errors
    /// If `lua` lacks `string`, `table` or a basic function such as `load`, or runs out of memory.
    pub fn new(lua: &Lua) -> Result<Host> {
        let shared = SharedWorld::new();
        let (begin, finish, declare) =
            glue_function(lua, "host")?.call(primitives_of(lua, &shared)?)?;
        Ok(Host { _lua: lua.clone(), shared, begin, finish, declare })
    }

    /// Calls `run` with the Lua value of `world`, and returns its result. This costs about a
    /// microsecond and a hash lookup for each type of the scripts, whatever the world holds.
    ///
    /// The types that a script registers are defined in `registry`, and again in any other registry
    /// that a later loan brings. If that registry already has a type of the same name and fields,
    /// the script uses it. Once `run` has returned or panicked, using the Lua value raises a Lua
    /// error. So does using a cursor or accessor that came from it, even in a later loan.
    ///
    /// # Errors
    /// If `run` fails, if a new registry has a different type under the name of a script's type, or
    /// if Lua runs out of memory. What a script changed before an error stays changed.
    pub fn lend<R>(
        &mut self,
        world: &mut World,
        registry: &mut Registry,
        run: impl FnOnce(Value) -> Result<R>,
    ) -> Result<R> {
        let mut loan = Loan { host: self, world, registry };
        loan.exchange(Ownership::Lent);
        loan.host.shared.lock().define_again().map_err(|fault| Error::runtime(fault.0))?;
        run(loan.host.begin.call(())?)
    }

    /// Shows scripts some fields of `T`, as a struct. O(fields).
    ///
    /// ```
    /// use ecs_lua::{Fields, Host, mlua::Lua};
    ///
    /// #[derive(Default)]
    /// struct Body { place: [f32; 2], mesh: String }
    ///
    /// let mut host = Host::new(&Lua::new())?;
    /// let fields = Fields::<Body>::new().with("x", |b| &mut b.place[0]).with("y", |b| &mut b.place[1]);
    /// host.expose_struct("body", fields)?;
    /// # Ok::<(), ecs_lua::mlua::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no field, if the host has 255 types, or if a name is taken or has anything but
    /// letters, digits and `_`.
    pub fn expose_struct<T: Component + Default>(
        &mut self,
        name: &str,
        fields: Fields<T>,
    ) -> Result<()> {
        self.expose_rust(name, ViewKind::Struct, fields)
    }

    /// Shows scripts one field of `T` as a plain value, as in
    /// `|health: &mut Health| &mut health.0`. [`Fields::with`] says what `reach` may do. O(1).
    ///
    /// # Errors
    /// As for [`expose_struct`](Self::expose_struct).
    pub fn expose_value<T: Component + Default, F: FieldType>(
        &mut self,
        name: &str,
        reach: fn(&mut T) -> &mut F,
    ) -> Result<()> {
        self.expose_rust(name, ViewKind::Value, Fields::new().with("value", reach))
    }

    /// Lets scripts test, set and clear the tag `T`. It does not compile unless `T` is a tag. O(1).
    ///
    /// # Errors
    /// As for [`expose_struct`](Self::expose_struct).
    pub fn expose_tag<T: Component + Default>(&mut self, name: &str) -> Result<()> {
        self.expose_dyn(name, DynType::of_tag::<T>())
    }

    /// Shows scripts a type that was [defined](Registry::define) by the game or by another host's
    /// script, or a change tag such as [`DynType::changed`]. A record whose only field is `value`
    /// is a plain value. Its fields refuse what a [`FieldType`] does, unless a script registers the
    /// type as its own. O(fields).
    ///
    /// # Errors
    /// As for [`expose_struct`](Self::expose_struct), and for a Rust type with data, a relation, or
    /// an opaque type that no script defined.
    pub fn expose_dyn(&mut self, name: &str, of: DynType) -> Result<()> {
        let seen = |field: &ecs_query::Field| {
            let scalar = Scalar::seen(field.scalar())?;
            Some(Field { name: field.name().into(), scalar, offset: field.offset() })
        };
        let kind = match (of.kind(), of.fields()) {
            (TypeKind::Tag, _) => Some(ViewKind::Tag),
            (TypeKind::Bytes, _) => Some(ViewKind::Raw),
            (TypeKind::Record, [only]) if only.name() == "value" => Some(ViewKind::Value),
            (TypeKind::Record, _) => Some(ViewKind::Struct),
            _ => StoreHandle::of_opaque::<Stored>(of).map(|_| ViewKind::Lua),
        };
        let fields: Option<Vec<_>> = of.fields().iter().map(seen).collect();
        let (kind, fields) = kind.zip(fields).ok_or_else(|| {
            Error::runtime(format!(
                "`{}` is not a tag, a record, raw bytes or a Lua type",
                of.name()
            ))
        })?;
        let size = if kind == ViewKind::Lua { 0 } else { of.size() };
        self.expose(TypeView::new(name, of, kind, (fields, size)))
    }

    /// Leaves the Lua types that scripts register from now on out of saves, as if each were
    /// declared with `saved = false`. Otherwise a save that meets a value of one fails. O(1).
    pub fn leave_lua_types_unsaved(&mut self) {
        self.shared.lock().skips_lua = true;
    }

    fn expose_rust<T: Component + Default>(
        &mut self,
        name: &str,
        kind: ViewKind,
        fields: Fields<T>,
    ) -> Result<()> {
        let (of, layout) = (DynType::of::<T>(), lay_out(fields.named.clone()));
        if fields.named.is_empty() || of.kind() != TypeKind::Rust {
            return Err(Error::runtime(format!("`{name}` has no field to show")));
        }
        self.expose(TypeView {
            codec: Some((Arc::new(fields), 0)),
            ..TypeView::new(name, of, kind, layout)
        })
    }

    fn expose(&mut self, view: TypeView) -> Result<()> {
        let kind = match view.kind {
            ViewKind::Tag => "tag",
            ViewKind::Lua => "lua",
            ViewKind::Raw => "raw",
            ViewKind::Value => "value",
            _ => "struct",
        };
        let named = view.fields.iter().flat_map(|field| [&*field.name, field.scalar.name()]);
        let number = self.shared.lock().add_views(view.clone());
        let arguments = (&*view.name, kind, number, view.size, Variadic::from_iter(named));
        let Some(refusal) = self.declare.call::<Option<String>>(arguments)? else { return Ok(()) };
        self.shared.lock().views.truncate(number);
        Err(Error::runtime(refusal))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

/// The game's world is moved into the host's state and back, so Lua never holds a reference to it.
struct Loan<'a> {
    host: &'a Host,
    world: &'a mut World,
    registry: &'a mut Registry,
}

impl Loan<'_> {
    fn exchange(&mut self, ownership: Ownership) {
        let mut state = self.host.shared.lock();
        mem::swap(&mut state.world, self.world);
        mem::swap(&mut state.registry, self.registry);
        state.ownership = ownership;
        state.ranks.clear();
        state.spawns = match ownership {
            Ownership::Lent => Spawns::begin(&mut state.world),
            _ => Spawns::end(self.world),
        };
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.exchange(Ownership::Away);
        // If this fails, the primitives still refuse every call, and the next loan begins by
        // calling `finish` again.
        _ = self.host.finish.call::<()>(());
    }
}
