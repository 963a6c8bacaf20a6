use ecs_query::{Kept, View};

type General = for<'a> fn(&'a u8);
type Special = fn(&'static u8);

fn kept(kept: Kept<&'static General>) -> Kept<&'static Special> {
    kept
}

fn view(view: View<&'static General>) -> View<&'static Special> {
    view
}

fn main() {}
