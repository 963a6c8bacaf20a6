use ecs_query::{Commands, Query, Registry, World};

fn shared<T: Send + Sync>() {}
fn sent<T: Send>() {}

fn main() {
    shared::<World>();
    shared::<Registry>();
    sent::<Commands>();
    sent::<Query<&mut u32>>();
}
