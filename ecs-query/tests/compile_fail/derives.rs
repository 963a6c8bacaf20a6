use ecs_query::{Bundle, Has, Term, World};

struct Plain {
    health: u32,
}

#[derive(Bundle)]
enum Choice {}

#[derive(Bundle)]
struct Local {
    count: std::rc::Rc<u8>,
}

#[derive(Term)]
struct TwoLifetimes<'a, 'b>(&'a u8, &'b u16);

#[derive(Term)]
struct Tested(Has<u8>);

#[derive(Term)]
struct Misspelt(#[ecs(with = u8)] bool);

#[derive(Term)]
struct Writes<'q>(&'q mut u32);

fn main() {
    let mut world = World::new();
    world.spawn(Plain { health: 1 });
    let _ = world.query::<Writes>().read_all();
}
