//! Panics for types that a user has named by mistake: a reference, a tuple or a relation in place
//! of a component, or a change tag of a type that is not tracked. This file only looks at type
//! names. `store/spelling.rs` decides when to check.
//!
//! Other libraries write `get::<&T>` and `with::<(A, B)>`. Here those compile, because `&T` and
//! `(A, B)` can be components too, and would quietly find nothing.

/// The name of a reference or tuple type, with the names of the types inside it.
pub(crate) struct Spelling<'a> {
    name: &'a str,
    parts: Vec<&'a str>,
}

impl<'a> Spelling<'a> {
    /// Parses a type name. Returns `None` if it cannot be a mistake for other types.
    pub(crate) fn of(name: &'a str) -> Option<Spelling<'a>> {
        let parts = match name.strip_prefix('(').and_then(|name| name.strip_suffix(')')) {
            Some(inside) => elements(inside).into_iter().map(referent).collect(),
            None if name.starts_with('&') => vec![referent(name)],
            None => return None,
        };
        // No entity has two components of one type, so `(f32, f32)` is no list of components.
        let repeats = (0..parts.len()).any(|at| parts[..at].contains(&parts[at]));
        (!parts.is_empty() && !repeats).then_some(Spelling { name, parts })
    }

    /// The name of `T`, if `name` is that of `Added<T>` or `Changed<T>`.
    #[inline(always)]
    pub(crate) fn tracked_by(name: &str) -> Option<&str> {
        let short = name.strip_prefix("ecs_query::")?;
        // The change tags of a type that is defined at run time have no module in their names.
        let short = short.strip_prefix("types::tags::").unwrap_or(short);
        short.strip_prefix("Changed<").or_else(|| short.strip_prefix("Added<"))?.strip_suffix('>')
    }

    /// Panics if `name` is that of a change tag. The caller has found that the tag's type is not
    /// tracked.
    #[track_caller]
    pub(crate) fn check_against_change_tag(name: &str) {
        if let Some(of) = Spelling::tracked_by(name).map(without_paths) {
            panic!(
                "no entity can have `{}`, since this world does not track that type: call \
                 `track::<{of}>()` or `track_dyn` first",
                without_paths(name)
            );
        }
    }

    /// Panics if `link` is `Link<R>` and `name` is `R`. `call` is the user's call, with `T` for the
    /// type.
    #[track_caller]
    pub(crate) fn check_against_link(name: &str, link: &str, call: &str) {
        if link.split_once('<').and_then(|(_, rest)| rest.strip_suffix('>')) == Some(name) {
            let (short, link) = (without_paths(name), without_paths(link));
            let call = call.replace('T', &short);
            panic!(
                "`{call}` names a relation, which no entity has: write `{link}` in its place, or \
                 give it to an entity first if it is meant as a component too"
            );
        }
    }

    /// The names of the types that may have been meant.
    pub(crate) fn parts(&self) -> &[&'a str] {
        &self.parts
    }

    /// Panics with the right way to write `call`, in which `T` stands for a type.
    #[track_caller]
    pub(crate) fn correct(&self, mut call: &str) -> ! {
        if self.name.starts_with("&mut ") && call == "get::<T>" {
            call = "get_mut::<T>";
        }
        let right = |part: &&str| format!("`{}`", call.replace('T', &without_paths(part)));
        let calls: Vec<String> = self.parts.iter().map(right).collect();
        panic!(
            "no entity of this world has had a component of the type `{}`: write {} instead. \
             (If that type is meant, give it to an entity first, or wrap it in a struct.)",
            self.name,
            calls.join(" and "),
        );
    }
}

fn referent(name: &str) -> &str {
    name.strip_prefix("&mut ").or(name.strip_prefix('&')).unwrap_or(name)
}

/// Splits a list of types at the commas that are outside all brackets.
fn elements(list: &str) -> Vec<&str> {
    let (mut depth, mut previous) = (0, ' ');
    let is_separator = |next: char| {
        match next {
            '(' | '[' | '<' => depth += 1,
            '>' if previous == '-' => {}
            ')' | ']' | '>' => depth -= 1,
            _ => {}
        }
        previous = next;
        next == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|element| !element.is_empty()).collect()
}

/// `game::Holder` for `game::Holder<u8>`. Only arguments at the end are left out, since those of a type
/// are also in the middle of the name of one that is declared in its method.
#[cfg(feature = "derive")]
pub(super) fn without_arguments(name: &str) -> &str {
    let mut depth = 0;
    let opens_last_list = |&(at, bracket): &(usize, &str)| {
        match bracket {
            // It is a `char` argument.
            _ if name[..at].ends_with('\'') && name[at + 1..].starts_with('\'') => {}
            "<" => depth -= 1,
            _ if name[..at].ends_with('-') => {}
            _ => depth += 1,
        }
        depth == 0
    };
    let start =
        name.rmatch_indices(['<', '>']).find(opens_last_list).filter(|_| name.ends_with('>'));
    start.map_or(name, |(at, _)| &name[..at])
}

/// `Vec<Item>` for `alloc::vec::Vec<game::Item>`.
pub(super) fn without_paths(name: &str) -> String {
    let ends_path = |next: char| !next.is_alphanumeric() && !"_:{}".contains(next);
    name.split_inclusive(ends_path).filter_map(|path| path.rsplit("::").next()).collect()
}
