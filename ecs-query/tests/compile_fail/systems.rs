use ecs_query::{Changed, Commands, World};
use ecs_systems::{IntoSystem, Query, Res, Schedule};

fn bare_resource(_: &u32) {}
fn commands_by_value(_: Commands) {}
fn world_and_more(_: &mut World, _: Res<u32>) {}
fn wrong_result() -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}
fn wrong_filter(_: Query<&u32, Changed<u32>>) {}
fn wrong_term(_: Query<u32>) {}
fn fine() {}
fn wrong_condition() -> u32 {
    1
}

fn main() {
    let mut frame = Schedule::new("frame");
    frame.add(bare_resource);
    frame.add(commands_by_value);
    frame.add(world_and_more);
    frame.add(wrong_result);
    frame.add(fine.run_if(wrong_condition));
}
