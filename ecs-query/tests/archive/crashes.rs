//! Each test here runs itself again as a child process, which is killed or has no room.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ecs_query::{Archive, ArchiveError, World};

use crate::{Place, all_numbers, cells, finish, registry};

/// Gives a child the path of its archive.
const VARIABLE: &str = "ECS_TEST_ARCHIVE";
const GROUPS: u64 = 40;
const EACH: u64 = 500;

fn path_as_child() -> Option<PathBuf> {
    std::env::var_os(VARIABLE).map(PathBuf::from)
}

/// Completes a command that ends in this program, so that it runs the test whose name has `words`.
fn as_child<'a>(command: &'a mut Command, words: &str, path: &Path) -> &'a mut Command {
    command.args([words, "--nocapture"]).env(VARIABLE, path)
}

/// Runs a test to its end, in a child that outlives a limit on the size of files.
#[cfg(unix)]
fn run_child(words: &str, place: &Place) {
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"]).arg(std::env::current_exe().unwrap());
    let output = as_child(&mut shell, words, &place.path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"));
}

fn group_of(turn: u64) -> u64 {
    turn * 7 % GROUPS
}

/// Each turn adds its own number to those of one group. The resource counts the turns.
fn play_turn(archive: &mut Archive, world: &mut World) -> u64 {
    let turn = *world.resource::<u64>() + 1;
    let group = [group_of(turn) as u32];
    archive.reload(world, group).unwrap();
    world.query::<&mut u64>().in_groups(group).for_each(|number| *number += turn);
    world.insert_resource(turn);
    match turn % 3 {
        0 => _ = archive.evict(world, group).unwrap(),
        1 => _ = archive.unload(world, group).unwrap(),
        _ => {}
    }
    world.update();
    turn
}

fn new_game() -> World {
    let mut world = cells(GROUPS as u32, EACH);
    world.insert_resource(0u64);
    world
}

/// The turn that a world has reached, if it is whole.
fn checked_turn(archive: &mut Archive, world: World) -> u64 {
    let (turns, mut gains) = (*world.resource::<u64>(), [0; GROUPS as usize]);
    (1..=turns).for_each(|turn| gains[group_of(turn) as usize] += turn);
    let expected = (0..GROUPS * EACH).map(|at| at + 1 + gains[(at / EACH) as usize]);
    assert!(all_numbers(archive, world).into_iter().eq(expected), "at turn {turns}");
    turns
}

/// Plays and saves for as long as anybody listens, and prints each turn whose save begins and finishes.
fn play_for_ever(path: &Path) -> ! {
    println!("\nsaved 0");
    let mut archive = Archive::open(path, registry()).unwrap();
    let mut world = match archive.load("latest") {
        Err(ArchiveError::NoSlot(_)) => new_game(),
        loaded => loaded.unwrap(),
    };
    loop {
        let turn = play_turn(&mut archive, &mut world);
        println!("saving {turn}");
        archive.save(&world, "latest").unwrap();
        finish(&mut archive);
        println!("saved {turn}");
        match turn % 7 {
            0 => archive.save(&world, &format!("older {}", turn % 3)).unwrap(),
            3 => drop(archive.delete(&format!("older {}", turn % 5))),
            5 => archive.flush().unwrap(),
            _ => {}
        }
    }
}

#[test]
fn a_process_killed_at_200_random_moments_leaves_its_latest_finished_save_in_the_file_alone() {
    if let Some(path) = path_as_child() {
        play_for_ever(&path);
    }
    let (mut rng, mut place, mut latest) = (fastrand::Rng::with_seed(1), Place::new(), 0);
    let mut undone = 0;
    for round in 0..2000 {
        // Where a sync takes no time, 200 kills may all miss the commits.
        if round >= 200 && undone > 0 {
            break;
        }
        if round % 20 == 0 {
            (place, latest) = (Place::new(), 0);
        }
        let mut command = Command::new(std::env::current_exe().unwrap());
        let mut child = as_child(&mut command, "a_process_killed", &place.path)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut said = Vec::new();
        // A third of the kills fall while the archive is being made or recovered.
        while said.iter().filter(|line: &&String| line.starts_with("saved ")).count() <= round % 3 {
            said.push(lines.next().expect("the child has failed"));
        }
        if round % 100 == 1 {
            assert!(matches!(Archive::open(&place.path, registry()), Err(ArchiveError::InUse(_))));
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..15_000)));
        assert!(child.try_wait().unwrap().is_none(), "the child has failed");
        child.kill().unwrap();
        child.wait().unwrap();
        said.extend(lines);
        let last = |word| {
            let turns = said.iter().filter_map(|line| line.strip_prefix(word)?.parse().ok());
            turns.fold(latest, u64::max)
        };
        let (finished, begun) = (last("saved "), last("saving "));

        // The next child is to find the files as this one has left them.
        let copy = if place.path.exists() { place.copy() } else { Place::new() };
        let bytes = std::fs::read(&copy.path).unwrap_or_default();
        undone += usize::from(bytes.ends_with(b"ECSUNDO"));
        let in_memory =
            (!bytes.is_empty()).then(|| Archive::from_bytes(&bytes, registry()).unwrap());
        for mut archive in in_memory.into_iter().chain([copy.open()]) {
            latest = 0;
            for slot in archive.slots().unwrap() {
                let world = archive.load(&slot.name).unwrap();
                let turn = checked_turn(&mut archive, world);
                latest = if slot.name == "latest" { turn } else { latest };
            }
            // The save that was under way may have finished without a word.
            assert!(
                [finished, begun].contains(&latest),
                "turn {finished} was saved, and {latest} is"
            );
        }
    }
    println!("{undone} of the kills cut a commit short");
    assert!(undone > 0);
}

#[test]
fn an_archive_opens_once_its_last_user_has_ended() {
    let place = Place::new();
    let first = place.open();
    std::thread::scope(|scope| {
        let user = scope.spawn(move || {
            std::thread::sleep(Duration::from_millis(100));
            drop(first);
            Instant::now()
        });
        let deadline = Instant::now() + Duration::from_millis(1500);
        if let Err(error) = Archive::open(&place.path, registry()) {
            assert!(user.join().unwrap() > deadline, "it was free in time: {error}");
            place.open();
        }
    });
}

/// A limit on the size of files fails writes as a full disk does, and needs no privilege.
#[cfg(unix)]
#[test]
fn a_full_disk_is_reported_and_loses_nothing() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Some(path) = path_as_child() else {
        let place = Place::new();
        run_child("a_full_disk", &place);
        let mut archive = place.open();
        for (name, turn) in [("early", 30), ("late", 90)] {
            let world = archive.load(name).unwrap();
            assert_eq!(checked_turn(&mut archive, world), turn);
        }
        return;
    };
    let (mut archive, mut world) = (Archive::open(&path, registry()).unwrap(), new_game());
    let roomy = getrlimit(Resource::Fsize);
    let mut play_and_save = |archive: &mut Archive, name, room| {
        setrlimit(Resource::Fsize, Rlimit { current: room, ..roomy }).unwrap();
        (0..30).for_each(|_| _ = play_turn(archive, &mut world));
        archive.save(&world, name).unwrap();
        let mut failures = Vec::from_iter(archive.flush().err());
        failures.extend(std::iter::from_fn(|| archive.poll().err()));
        let copy = world.try_clone(archive.registry()).unwrap();
        checked_turn(archive, copy);
        failures
    };
    assert!(play_and_save(&mut archive, "early", roomy.current).is_empty());

    let failures = play_and_save(&mut archive, "early", Some(40_000));
    let is_save = |failure: &ArchiveError| matches!(failure, ArchiveError::NotSaved { .. });
    assert!(failures.iter().any(is_save), "{failures:?}");
    assert!(matches!(archive.flush(), Err(ArchiveError::Io { .. })));

    let failures = play_and_save(&mut archive, "late", roomy.current);
    assert!(failures.is_empty(), "{failures:?}");
}

#[cfg(unix)]
#[test]
fn saves_over_one_slot_need_room_for_two() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Some(path) = path_as_child() else {
        return run_child("saves_over_one_slot", &Place::new());
    };
    let limit = Rlimit { current: Some(1 << 20), ..getrlimit(Resource::Fsize) };
    setrlimit(Resource::Fsize, limit).unwrap();
    let mut archive = Archive::open(path, registry()).unwrap();
    for len in 50_000..50_030 {
        archive.save(&cells(1, len), "autosave").unwrap();
        assert_eq!(archive.load("autosave").unwrap().len() as u64, len);
    }
    archive.flush().unwrap();
}

#[cfg(unix)]
#[test]
fn an_archive_stays_locked_when_its_own_process_reads_the_file() {
    if let Some(path) = path_as_child() {
        return assert!(matches!(Archive::open(path, registry()), Err(ArchiveError::InUse(_))));
    }
    let place = Place::new();
    let _archive = place.open();
    let refusal = World::load_from_path(&place.path, &registry()).unwrap_err();
    assert!(matches!(refusal, ecs_query::SaveError::IsArchive(_)), "{refusal}");
    place.contents();
    run_child("an_archive_stays_locked", &place);
}
