//! Systems that return errors or panic.

use ecs_query::{Commands, Eid, World};
use ecs_systems::*;

use crate::*;

#[test]
fn each_failure_is_named_and_all_other_systems_run_again_and_again() {
    fn refuses(mut all: Query<&u32>) -> SystemResult {
        all.single()?;
        Ok(())
    }
    fn explodes(
        mut reds: Query<&mut u32, With<Red>>,
        mut rest: Query<&mut u32, Without<Red>>,
        mut runs: Local<u8>,
    ) {
        *runs += 1;
        let _held = rest.first();
        reds.for_each(|_| panic!("run {}", *runs));
    }
    fn lacks(_: Res<i8>) {}
    fn bad_command(commands: &mut Commands) {
        commands.run(|_, _| panic!("in a command"));
    }
    fn alone(_: &mut World) -> Result<(), &'static str> {
        Err("no")
    }
    fn works(mut all: Query<&mut u32>, commands: &mut Commands) {
        all.for_each(|number| *number += 1);
        commands.spawn(('x',));
    }
    let (mut world, mut frame, mut nested) = (world(), schedule("frame"), schedule("nested"));
    nested.add(alone).add((|| panic!("not yet implemented")).named("later"));
    frame.add(bad_command).add(refuses).add(explodes).add(lacks).add(works).add(nested);
    frame.add(works.named("guarded").run_if(|| Err::<bool, _>("unsure")));
    for runs in 1..=2 {
        let expected = [
            r#"`refuses` of the schedule "frame" failed: the query matches more than one entity"#,
            &format!(r#"`explodes` of the schedule "frame" panicked: run {runs}"#),
            r#"`lacks` of the schedule "frame" failed: the world has no resource `i8`"#,
            r#"`bad_command` of the schedule "frame" panicked: in a command"#,
            r#"`alone` of the schedule "nested" failed: no"#,
            r#"`later` of the schedule "nested" panicked: not yet implemented"#,
            r#"`guarded` of the schedule "frame" failed: unsure"#,
        ];
        let error = frame.run(&mut world).unwrap_err();
        assert_eq!(error.to_string(), expected.map(|line| format!("the system {line}")).join("\n"));
        let Cause::Error(cause) = &error.failures()[0].cause else { panic!("{error}") };
        assert_eq!(cause.downcast_ref(), Some(&ecs_query::Error::SeveralMatches));
    }
    assert_eq!((numbers(&world), world.len()), (vec![3, 4, 5, 6], 6));
    world.check_invariants();
}

#[test]
fn what_a_system_did_before_it_panicked_stays() {
    let (mut world, mut frame) = (world(), schedule("frame"));
    frame.add(|mut all: Query<Eid>, commands: &mut Commands, mut out: Writer<u8>| {
        commands.despawn(all.first().unwrap());
        out.write(1);
        panic!("too late");
    });
    assert!(frame.run(&mut world).is_err());
    assert_eq!(Messages::<u8>::of(&mut world).read_as("test"), [1]);
    assert_eq!(numbers(&world), [2, 3, 4]);
}
