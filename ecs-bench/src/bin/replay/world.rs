//! The operations and checks of a trace, as calls on a world.

use ecs_query::{Eid, World};

use crate::names::{Data, Name, Tag};
use crate::select::{Rows, filtered, select};
use crate::syntax::{Condition, Item, Need, Pattern, items, number, pattern, span};

#[derive(Default)]
pub(crate) struct Traced {
    world: World,
    spawned: u64,
}

fn strict_pattern(words: &[&str]) -> Result<Pattern, String> {
    let is_strict = |pattern: &Pattern| pattern.iter().all(|term| term.1 != Need::Optional);
    Some(pattern(words)?).filter(is_strict).ok_or("this pattern takes no optional term".into())
}

impl Traced {
    /// Runs a command. A check gives its answer.
    pub(crate) fn run(&mut self, words: &[&str]) -> Result<Option<String>, String> {
        let world = &self.world;
        Ok(Some(match *words {
            ["exists", eid] => {
                u8::from(Eid::new(number(eid)?).is_some_and(|eid| world.contains(eid))).to_string()
            }
            ["get", eid, name] => {
                let name = Name::parse(name)?;
                let value = Eid::new(number(eid)?).and_then(|eid| match name {
                    Name::Data(at) => with_data!(at, T => world.get::<T>(eid).map(|data| data.0)),
                    Name::Tag(at) => with_tag!(at, T => world.has::<T>(eid).then_some(1)),
                });
                value.map_or("none".into(), |value| value.to_string())
            }
            ["count", ref terms @ ..] => {
                filtered(world.query::<()>(), &pattern(terms)?, |_| true).count().to_string()
            }
            ["select", ref terms @ ..] => select(world, &pattern(terms)?, false),
            ["first", ref terms @ ..] => select(world, &pattern(terms)?, true),
            ["members", group] => {
                let mut rows = Rows::default();
                world.members(number(group)?).for_each(|eid| rows.push(&[eid.get() as i64]));
                rows.answer()
            }
            _ => return self.operate(words).map(|()| None),
        }))
    }

    fn operate(&mut self, words: &[&str]) -> Result<(), String> {
        match *words {
            ["spawn", count, ref rest @ ..] => {
                let (count, items) = (number(count)?, items(rest)?);
                let batch = self.world.spawn_batch(std::iter::repeat_n((), count));
                for eid in batch.map_err(|error| error.to_string())? {
                    self.spawned = eid.get();
                    self.apply(eid, &items)?;
                }
            }
            ["set", eids, ref rest @ ..] => {
                let items = items(rest)?;
                if items.iter().any(|item| matches!(item.0, Item::Group(_))) {
                    return Err("`set` takes no `g=`".into());
                }
                self.eids(eids)?.into_iter().try_for_each(|eid| self.apply(eid, &items))?;
            }
            ["untag", eids, tag] => {
                let tag = Name::tag(tag)?;
                for eid in self.eids(eids)? {
                    with_tag!(tag, T => _ = self.world.remove::<T>(eid));
                }
            }
            ["clear", name] => with_name!(Name::parse(name)?, T => self.world.remove_all::<T>()),
            ["remove", eids] => {
                let done =
                    self.eids(eids)?.into_iter().try_for_each(|e| self.world.despawn_later(e));
                done.map_err(|error| error.to_string())?;
            }
            ["update"] => self.world.update(),
            ["join", eid, group] => {
                let eid = Eid::new(number(eid)?).ok_or("there is no eid 0")?;
                self.world.add_to_group(eid, number(group)?).map_err(|error| error.to_string())?;
            }
            ["enable", tag, ref groups @ ..] => {
                let groups = self.groups(groups)?;
                with_tag!(Name::tag(tag)?, T => self.world.tag_groups::<T>(groups));
            }
            ["removegroups", ref groups @ ..] => {
                self.world.despawn_groups_later(self.groups(groups)?)
            }
            [verb @ ("filter" | "filterkeep"), tag, ref terms @ ..] => {
                let query = filtered(self.world.query::<()>(), &strict_pattern(terms)?, |_| true);
                with_tag!(Name::tag(tag)?, T => match verb {
                    "filter" => query.set_tag::<T>(),
                    _ => query.add_tag::<T>(),
                });
            }
            ["propagate", tag] => with_tag!(Name::tag(tag)?, T => {
                self.world.propagate::<T, Data<4>>(|parent| Eid::new(parent.0 as u64));
            }),
            ["add", name, amount, ref terms @ ..] => {
                let (at, amount, terms) =
                    (Name::data(name)?, number(amount)?, strict_pattern(terms)?);
                if !terms.contains(&(Name::Data(at), Need::Required)) {
                    return Err(format!("the pattern must require {name:?}"));
                }
                with_data!(at, T => {
                    let query = self.world.query::<&mut T>();
                    for data in &mut filtered(query, &terms, |name| name != Name::Data(at)) {
                        data.0 = data.0.wrapping_add(amount);
                    }
                });
            }
            _ => return Err("an unknown command, or the wrong number of arguments".into()),
        }
        Ok(())
    }

    fn apply(&mut self, eid: Eid, items: &[(Item, Condition)]) -> Result<(), String> {
        for &(item, _) in items.iter().filter(|item| item.1.holds(eid.get())) {
            let outcome = match item {
                Item::Data(at, value) => {
                    with_data!(at, T => self.world.insert(eid, (T::from(value.at(eid.get())),)))
                }
                Item::Tag(at) => with_tag!(at, T => self.world.insert(eid, (T {},))),
                Item::Group(value) => {
                    let id = value.at(eid.get());
                    let group = id.try_into().map_err(|_| format!("{id} is not a group id"))?;
                    self.world.add_to_group(eid, group).map(drop)
                }
            };
            outcome.map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    fn eids(&self, word: &str) -> Result<Vec<Eid>, String> {
        let (text, condition) = Condition::split(word)?;
        let (low, high) = span::<u64>(text)?.into_inner();
        let eids =
            (low..=high.min(self.spawned)).filter(|&e| condition.holds(e)).filter_map(Eid::new);
        Ok(eids.filter(|&eid| self.world.contains(eid)).collect())
    }

    /// The ids as written. A vast span is cut down to the groups that exist.
    fn groups(&self, words: &[&str]) -> Result<Vec<u32>, String> {
        let mut ids = Vec::new();
        for word in words {
            let span = span::<u32>(word)?;
            match span.end().saturating_sub(*span.start()) {
                ..100_000 => ids.extend(span),
                _ => ids.extend(self.world.groups().filter(|id| span.contains(id))),
            }
        }
        Ok(ids)
    }
}
