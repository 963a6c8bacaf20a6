//! The types of a world, and defining those that a script declares.

use ecs_query::{Definition, Despawning, DynType, Registry};

use crate::boundary::Call;
use crate::scalar::Scalar;
use crate::shelf::Stored;
use crate::state::{Outcome, Ownership, ScriptWorld, fault, take_integer};
use crate::view::{Field, TypeView, ViewKind, lay_out};

const MOST_FIELDS: usize = 1024;
const MOST_BYTES: usize = 65_536;

/// The views of a world, by number. View 0 is `REMOVED`. The views of a struct's fields follow the
/// view of the struct.
pub(crate) struct Views(Vec<TypeView>);

impl Views {
    pub(crate) fn new() -> Views {
        let removed = DynType::of_tag::<Despawning>();
        Views(vec![TypeView::new("REMOVED", removed, ViewKind::Tag, Default::default())])
    }

    pub(crate) fn removed(&self) -> &TypeView {
        &self.0[0]
    }

    /// Removes the view of this number, and those after it.
    pub(crate) fn truncate(&mut self, number: usize) {
        self.0.truncate(number);
    }

    /// The view of each type, without those of single fields.
    pub(crate) fn whole(&self) -> impl Iterator<Item = &TypeView> {
        self.0.iter().filter(|view| view.kind != ViewKind::Alias)
    }

    #[inline]
    pub(crate) fn at(&self, number: usize) -> &TypeView {
        &self.0[number]
    }

    /// Takes the number of a view. The glue passes nil for `eid`.
    #[inline]
    pub(crate) fn take_number(&self, call: &mut Call<'_>) -> Option<usize> {
        let arg = call.take();
        usize::try_from(call.whole(arg)?).ok().filter(|&number| number < self.0.len())
    }

    #[inline]
    pub(crate) fn take_numbered(&self, call: &mut Call<'_>) -> Outcome<(usize, &TypeView)> {
        let number = self.take_number(call).ok_or("`eid` is no component, and can only be read")?;
        Ok((number, self.at(number)))
    }

    #[inline]
    pub(crate) fn take(&self, call: &mut Call<'_>) -> Outcome<&TypeView> {
        self.take_numbered(call).map(|found| found.1)
    }

    pub(crate) fn take_tag(&self, call: &mut Call<'_>) -> Outcome<&TypeView> {
        let view = self.take(call)?;
        (view.kind == ViewKind::Tag)
            .then_some(view)
            .ok_or_else(|| fault!("`{}` is not a tag", view.name))
    }
}

/// The definition of a script's type.
enum Declared {
    Plain(Definition),
    Lua(Definition<Stored>),
}

impl Declared {
    fn new(kind: ViewKind, (fields, size): (&[Field], usize), is_record: bool) -> Declared {
        Declared::Plain(match kind {
            ViewKind::Lua => return Declared::Lua(Definition::opaque().cloned()),
            ViewKind::Tag => Definition::tag(),
            _ if !is_record || kind == ViewKind::Raw => Definition::bytes(size),
            _ => Definition::record(
                fields.iter().map(|field| (&*field.name, field.scalar.in_record())),
            ),
        })
    }

    fn define(self, registry: &mut Registry, name: &str, is_saved: bool) -> Outcome<DynType> {
        Ok(match self {
            Declared::Plain(plain) if is_saved => registry.define(name, plain),
            Declared::Plain(plain) => registry.define(name, plain.not_saved()),
            Declared::Lua(lua) if is_saved => registry.define(name, lua),
            Declared::Lua(lua) => registry.define(name, lua.not_saved()),
        }?)
    }
}

impl ScriptWorld {
    /// Adds the views of a type, and returns the number of the first.
    pub(crate) fn add_views(&mut self, view: TypeView) -> usize {
        self.scratch.resize(self.scratch.len().max(view.size), 0);
        let aliases =
            view.fields.iter().enumerate().take(view.extra_args()).map(|(at, field)| TypeView {
                name: format!("{}_{}", view.name, field.name).into(),
                handle: view.handle.clone(),
                kind: ViewKind::Alias,
                fields: vec![field.clone()],
                size: view.size,
                codec: view.codec.clone().map(|(codec, _)| (codec, at)),
                has_unsigned: view.has_unsigned,
            });
        let (aliases, number): (Vec<_>, _) = (aliases.collect(), self.views.0.len());
        self.views.0.extend(std::iter::once(view).chain(aliases));
        number
    }

    /// `(name, is_saved, kind, size or field, scalar, field, ...)`: defines a type, and returns its
    /// view and its size.
    pub(crate) fn define(&mut self, call: &mut Call<'_>) -> Outcome {
        let (name, is_saved, is_lent) =
            (take_word(call)?, call.take(), self.ownership == Ownership::Lent);
        let (kind, (fields, size)) = take_layout(call, name, is_lent)?;
        let is_saved = call.is_true(is_saved) && !(kind == ViewKind::Lua && self.skips_lua);
        let declared = Declared::new(kind, (&fields, size), is_lent);
        let of = if !is_lent {
            // The library never frees a definition. A script may make any number of worlds, so they
            // share definitions by position and size.
            let known_as = format!("type {} of a script", self.views.whole().count());
            declared.define(&mut self.registry, &known_as, is_saved)?
        } else if let Ok(known) = self.registry.type_named(name)
            && self.views.whole().all(|view| view.dyn_type() != known)
        {
            return Err(fault!(
                "the name `{name}` is taken by a type that the game has not exposed"
            ));
        } else {
            declared.define(&mut self.registry, name, is_saved)?
        };
        let number = self.add_views(TypeView::new(name, of, kind, (fields, size)));
        self.declared.extend(is_lent.then_some((number, is_saved)));
        call.push_integer(number as i64);
        call.push_integer(size as i64);
        Ok(())
    }

    /// `(view)`: lets a type that a script registers behave as the script's own, unless it is a
    /// Rust type.
    pub(crate) fn own(&mut self, call: &mut Call<'_>) -> Outcome {
        let (number, view) = self.views.take_numbered(call)?;
        let aliases = view.extra_args();
        for view in
            self.views.0[number..=number + aliases].iter_mut().filter(|view| view.codec.is_none())
        {
            view.fields.iter_mut().for_each(|field| field.scalar = field.scalar.as_declared());
        }
        Ok(())
    }

    /// Defines those of the scripts' types that the registry lacks.
    pub(crate) fn define_again(&mut self) -> Outcome {
        for &(number, is_saved) in &self.declared {
            let view = self.views.at(number);
            if self.registry.name_of(view.dyn_type()).is_none() {
                let declared = Declared::new(view.kind, (&view.fields, view.size), true);
                declared.define(&mut self.registry, &view.name, is_saved)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn take_word<'a>(call: &mut Call<'a>) -> Outcome<&'a str> {
    let arg = call.take();
    let word = call.bytes(arg).and_then(|bytes| str::from_utf8(bytes).ok());
    word.ok_or_else(|| fault!("a name must be text, not {}", call.describe(arg)))
}

fn take_layout(
    call: &mut Call<'_>,
    name: &str,
    is_lent: bool,
) -> Outcome<(ViewKind, (Vec<Field>, usize))> {
    let kind = match take_word(call)? {
        "tag" => return Ok((ViewKind::Tag, Default::default())),
        "lua" => return Ok((ViewKind::Lua, Default::default())),
        "raw" => {
            let size = take_integer(call, "the `size` of a raw type")?;
            let fitting = usize::try_from(size).ok().filter(|size| (1..=MOST_BYTES).contains(size));
            let refusal = || fault!("`{name}` must have from 1 to {MOST_BYTES} bytes, not {size}");
            return Ok((ViewKind::Raw, (Vec::new(), fitting.ok_or_else(refusal)?)));
        }
        "value" => ViewKind::Value,
        _ => ViewKind::Struct,
    };
    let mut named = Vec::new();
    while call.has_more() || named.is_empty() {
        let (field, scalar) = (take_word(call)?, take_word(call)?);
        let unknown = || fault!("`{name}` has the unknown scalar `{scalar}`");
        let eid = (is_lent && scalar == Scalar::Eid.name()).then_some(Scalar::Eid);
        named.push((field.into(), Scalar::declared(scalar).or(eid).ok_or_else(unknown)?));
        if named.len() > MOST_FIELDS {
            return Err(fault!("`{name}` has more than {MOST_FIELDS} fields"));
        }
    }
    Ok((kind, lay_out(named)))
}
