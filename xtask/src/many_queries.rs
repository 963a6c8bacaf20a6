//! Writes a program with 50 different queries, which prints a checksum of what they did.

/// Queries in the program, each in a function of its own.
const QUERIES: usize = 50;
/// Component types. The world has one entity for each set of them.
const TYPES: usize = 12;

/// Whose interface the program is written for.
#[derive(Clone, Copy)]
pub(crate) enum Library {
    Ours,
    Hecs,
}

/// Writes its first type from the others.
struct Query {
    /// Two to four numbers of component types.
    types: Vec<usize>,
    last_is_optional: bool,
    /// `with` or `without`, and the number of a type.
    filter: Option<(&'static str, usize)>,
    is_for_loop: bool,
}

impl Query {
    /// The query with this number.
    fn new(number: usize) -> Query {
        // Each round of the first type has its own stride, and none of these comes back to a type
        // within five steps. So no two queries are the same, and none names a type twice.
        let stride = [1, 5, 7, 11, 2][number / TYPES];
        let nth_type = |step: usize| (number + step * stride) % TYPES;
        let filter = match number % 7 {
            2 => Some(("with", nth_type(4))),
            5 => Some(("without", nth_type(4))),
            _ => None,
        };
        Query {
            types: (0..2 + number % 3).map(nth_type).collect(),
            last_is_optional: number % 5 == 4,
            filter,
            is_for_loop: number % 2 == 1,
        }
    }

    /// The source that runs it on `world`.
    fn statement(&self, library: Library) -> String {
        let mut terms = format!("&mut C{}", self.types[0]);
        let (mut names, mut sum) = ("t0".to_owned(), "1.0".to_owned());
        for (at, number) in self.types.iter().enumerate().skip(1) {
            names += &format!(", t{at}");
            if self.last_is_optional && at + 1 == self.types.len() {
                terms += &format!(", Option<&C{number}>");
                sum += &format!(" + t{at}.map_or(0.0, |t| t.0[0])");
            } else {
                terms += &format!(", &C{number}");
                sum += &format!(" + t{at}.0[0]");
            }
        }
        let body = format!("{{ let sum = {sum}; for x in &mut t0.0 {{ *x += sum * 0.25; }} }}");
        let (open, in_filter, lend, iterate) = match library {
            Library::Ours => ("query", "", "&mut ", ""),
            Library::Hecs => ("query_mut", "&", "", ".into_iter()"),
        };
        let mut query = format!("world.{open}::<({terms})>()");
        if let Some((method, number)) = self.filter {
            query += &format!(".{method}::<{in_filter}C{number}>()");
        }
        if self.is_for_loop {
            format!("for ({names}) in {lend}{query} {body}")
        } else {
            format!("{query}{iterate}.for_each(|({names})| {body});")
        }
    }
}

/// The whole of `main.rs`.
pub(crate) fn program(library: Library) -> String {
    let (name, found, borrow) = match library {
        Library::Ours => ("ecs_query", "Some", ""),
        Library::Hecs => ("hecs", "Ok", "&"),
    };
    let mut items = format!("use {name}::{{EntityBuilder, World}};\n");
    let (mut additions, mut calls, mut digests) = (String::new(), String::new(), String::new());
    for number in 0..TYPES {
        let len = 1 + number % 4;
        items += &format!("struct C{number}([f32; {len}]);\n");
        additions +=
            &format!("if n >> {number} & 1 == 1 {{ entity.add(C{number}([1.0; {len}])); }}\n");
        digests += &format!(
            "if let {found}(c) = world.get::<{borrow}C{number}>(id) \
             {{ sum += u64::from(c.0[0].to_bits()); }}\n"
        );
    }
    for number in 0..QUERIES {
        let statement = Query::new(number).statement(library);
        items +=
            &format!("#[inline(never)]\nfn system{number}(world: &mut World) {{ {statement} }}\n");
        calls += &format!("system{number}(&mut world);\n");
    }
    format!(
        "{items}
fn main() {{
let (mut world, mut entity, mut ids) = (World::new(), EntityBuilder::new(), Vec::new());
for n in 0..1u32 << {TYPES} {{
{additions}ids.push(world.spawn(entity.build()));
}}
{calls}let mut sum = 0;
for id in ids {{
{digests}}}
println!(\"{{sum}}\");
}}
"
    )
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_queries_differ_and_none_names_a_type_twice() {
        let queries: Vec<_> = (0..QUERIES).map(Query::new).collect();
        assert_eq!(queries.iter().map(|query| &query.types).collect::<HashSet<_>>().len(), QUERIES);
        for Query { types, filter, .. } in &queries {
            let named: Vec<_> =
                types.iter().copied().chain(filter.map(|filter| filter.1)).collect();
            assert_eq!(named.iter().collect::<HashSet<_>>().len(), named.len());
        }
    }
}
