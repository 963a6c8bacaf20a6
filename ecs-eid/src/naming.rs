//! Eids that are written and read as names.

use std::num::NonZeroU64;
use std::rc::Rc;

use serde::Deserialize;

use crate::Eid;
use crate::scope::Scope;

/// Translates between eids and names. An error is a message for the user.
pub trait Naming {
    /// The name of an eid that is being written.
    ///
    /// # Errors
    /// If the eid cannot be written.
    fn name(&self, eid: Eid) -> Result<String, String>;

    /// The eid of a name that was read.
    ///
    /// # Errors
    /// If no eid has that name.
    fn eid(&self, name: &str) -> Result<Eid, String>;
}

/// Makes this thread serialize and deserialize eids through `naming` while `run` runs.
pub fn with_naming<R>(naming: Rc<dyn Naming>, run: impl FnOnce() -> R) -> R {
    Scope::Naming(naming).during(run)
}

/// Deserializes an eid while a scope is set.
#[cold]
pub(crate) fn read<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Eid, D::Error> {
    struct Name(Rc<dyn Naming>);

    impl serde::de::Visitor<'_> for Name {
        type Value = Eid;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("the name of an entity")
        }

        fn visit_str<E: serde::de::Error>(self, name: &str) -> Result<Eid, E> {
            self.0.eid(name).map_err(E::custom)
        }
    }

    match Scope::current() {
        Scope::Naming(naming) => input.deserialize_str(Name(naming)),
        Scope::Mapping(_) => NonZeroU64::deserialize(input).map(Eid),
    }
}
