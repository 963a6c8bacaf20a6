//! The components and tags of a trace, as Rust types.

/// The component at position `N` of [`DATA`].
pub(crate) struct Data<const N: usize>(pub(crate) i64);

impl<const N: usize> From<i64> for Data<N> {
    fn from(value: i64) -> Self {
        Data(value)
    }
}

/// The tag at position `N` of [`TAGS`]. The last of those is `Despawning`.
#[derive(Default)]
pub(crate) struct Tag<const N: usize>;

const DATA: [&str; 5] = ["a", "b", "c", "d", "parent"];
const TAGS: [&str; 4] = ["x", "y", "z", "REMOVED"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Name {
    Data(usize),
    Tag(usize),
}

impl Name {
    pub(crate) fn parse(text: &str) -> Result<Name, String> {
        let find = |names: &[&str]| names.iter().position(|name| *name == text);
        let found = find(&DATA).map(Name::Data).or(find(&TAGS).map(Name::Tag));
        found.ok_or(format!("{text:?} is not a component or tag"))
    }

    pub(crate) fn data(text: &str) -> Result<usize, String> {
        match Name::parse(text)? {
            Name::Data(at) => Ok(at),
            Name::Tag(_) => Err(format!("{text:?} is a tag, where a component is needed")),
        }
    }

    pub(crate) fn tag(text: &str) -> Result<usize, String> {
        match Name::parse(text)? {
            Name::Tag(at) => Ok(at),
            Name::Data(_) => Err(format!("{text:?} is a component, where a tag is needed")),
        }
    }
}

/// Evaluates `$body` with `$T` as the type at position `$at` of a list.
macro_rules! with_one_of {
    ($at:expr, $T:ident => $body:expr, $($position:literal: $type:ty),*) => {
        match $at {
            $($position => {
                type $T = $type;
                $body
            })*
            _ => unreachable!("positions come from `Name::parse`"),
        }
    };
}

macro_rules! with_data {
    ($at:expr, $T:ident => $body:expr) => {
        with_one_of!($at, $T => $body, 0: Data<0>, 1: Data<1>, 2: Data<2>, 3: Data<3>, 4: Data<4>)
    };
}

macro_rules! with_tag {
    ($at:expr, $T:ident => $body:expr) => {
        with_one_of!($at, $T => $body, 0: Tag<0>, 1: Tag<1>, 2: Tag<2>, 3: ecs_query::Despawning)
    };
}

macro_rules! with_name {
    ($name:expr, $T:ident => $body:expr) => {
        match $name {
            Name::Data(at) => with_data!(at, $T => $body),
            Name::Tag(at) => with_tag!(at, $T => $body),
        }
    };
}
