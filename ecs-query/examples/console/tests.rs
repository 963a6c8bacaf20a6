//! The console, as somebody would type at it and save files for it.

use crate::converse;
use crate::file::Scene;

const LEVEL: &str = include_str!("level.json");

/// What the commands print, and their errors.
fn talk(scene: &mut Scene, commands: &str) -> (String, String) {
    let (mut out, mut errors) = (Vec::new(), Vec::new());
    let is_fine = converse(scene, commands.as_bytes(), "", (&mut out, &mut errors)).unwrap();
    assert_eq!(is_fine, errors.is_empty());
    (String::from_utf8(out).unwrap(), String::from_utf8(errors).unwrap())
}

fn sample() -> Scene {
    Scene::decode(LEVEL.as_bytes()).unwrap()
}

fn refusal(file: impl AsRef<[u8]>) -> String {
    Scene::decode(file.as_ref()).err().expect("it is refused").to_string()
}

#[test]
fn without_commands_it_prints_the_entities() {
    let (out, _) = talk(&mut sample(), "");
    let lines: Vec<_> = out.lines().collect();
    assert_eq!(lines.len(), 6);
    assert_eq!(lines[4], r#"#5 {"name":"钥匙","groups":[2],"components":{"child_of":"witch"}}"#);
    assert!(lines[2].contains(r#""mana":{"now":20.0,"most":50.0},"mood":{"Hunting":"knight"}"#));
}

#[test]
fn queries_join_the_games_types_and_the_mods() {
    let commands = "query position:in visible frozen:absent\nquery mana?in health:in @ 2\nlist";
    let (out, _) = talk(&mut sample(), commands);
    let expected = r#"sword position={"x":0.5,"y":0.0}
knight position={"x":10.0,"y":4.0}
2 matching
witch mana={"now":20.0,"most":50.0} health=12
1 matching
sword: child_of position visible @ [1]
"#;
    assert!(out.starts_with(expected), "{out}");
    assert!(out.contains("\"old chest\": lock position @ [2]\n"), "{out}");
}

#[test]
fn edits_survive_a_save() {
    let (mut scene, folder) = (sample(), tempfile::tempdir().unwrap());
    let path = folder.path().join("my level.json");
    let commands = format!(
        "define curse ['by:eid', 'turns: u8']\r\n\
         set knight curse {{by: '#6', turns: 2}}\n\
         set \"old chest\" lock.open true\n\
         set sword child_of 'witch'\n\
         spawn {{name: 'Ёж', groups: [3], components: {{mood: {{Hunting: 'witch'}}}}}}\n\
         unset knight motto\n clone knight\n name #8 squire\n leave squire 100\n join squire 9\n\
         despawn witch\n save {}",
        path.display()
    );
    let (out, errors) = talk(&mut scene, &commands);
    assert!(
        errors.is_empty() && out.ends_with("despawned 3, with its children\n"),
        "{out}{errors}"
    );

    let mut saved = Scene::open(&path).unwrap();
    assert_eq!(saved.to_json().unwrap(), scene.to_json().unwrap());
    let (out, _) =
        talk(&mut saved, "query curse:in @ 9\nquery lock:in\nquery mood:in\nquery motto");
    let expected = r##"squire curse={"by":"#3","turns":2}
1 matching
"old chest" lock={"key":"#gone","open":true,"tries":3}
1 matching
Ёж mood={"Hunting":"#gone"}
1 matching
0 matching
"##;
    assert_eq!(out, expected);
}

#[test]
fn a_wrong_command_says_why_and_changes_nothing() {
    let mut scene = sample();
    let before = scene.to_json().unwrap();
    for (command, cause) in [
        (
            "query postion:in",
            "term 1, `postion:in`, at column 1: there is no type `postion` (did you mean `position`?)",
        ),
        ("show wich", "no entity is named `wich` (did you mean `witch`?)"),
        ("set witch mana.mots 3", "there is no field `mots` (did you mean `most`?)"),
        ("set witch health 3 4", "trailing characters"),
        ("set knight child_of 'sword'", "its own ancestor"),
        ("spawn {name: 'witch'}", "the name `witch` is already that of"),
        ("define mana ['now:f64']", "it is already a record of {now: f32, most: f32}"),
        ("despawn old chest", "no entity is named `old`"),
        ("join witch -1", "is not a group"),
        ("set witch mana.now 1e39", "too large"),
        ("set witch mana {now: NaN, most: 1}", "the number is NaN"),
        ("set witch ecs_query::Despawning true", "has no text"),
        ("query position @", "no type `@`"),
        ("dance", "is no command"),
    ] {
        let (_, errors) = talk(&mut scene, command);
        assert!(errors.contains(cause), "{command}: {errors}");
        assert_eq!(scene.to_json().unwrap(), before);
    }
}

#[test]
fn a_level_that_would_not_open_again_does_not_replace_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("level.json");
    std::fs::write(&path, LEVEL).unwrap();
    let mut scene = sample();
    let (witch, mana) =
        (scene.names.try_get("witch").unwrap(), scene.registry.type_named("mana").unwrap());
    scene.world.get_dyn_mut(witch, mana).unwrap().set("now", f32::NAN).unwrap();
    assert!(
        talk(&mut scene, &format!("save {}", path.display())).1.contains("would not open again")
    );
    assert_eq!(std::fs::read_to_string(&path).unwrap(), LEVEL);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_world() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{LEVEL}").encode_utf16().flat_map(bytes).collect()
    };
    let (types, entities) =
        LEVEL.trim()[1..].trim_end_matches('}').split_once("  \"entities\"").unwrap();
    let files: [Vec<u8>; 8] = [
        LEVEL.replace('\n', "\r\n").into(),
        format!("\u{feff}{LEVEL}").into(),
        format!("// A level\n{}", LEVEL.replace("30,\n", "30, /* ещё */ // жизнь\n")).into(),
        LEVEL.replace("true }", "true, }").replace("100]", "100,]").into(),
        LEVEL.replace("\"groups\"", "groups").replace('"', "'").into(),
        format!("{{\"entities\"{entities},{types}}}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for file in files {
        assert_ne!(file, LEVEL.as_bytes());
        assert_eq!(Scene::decode(&file).unwrap().to_json().unwrap(), sample().to_json().unwrap());
    }
}

#[test]
fn a_wrong_file_gives_the_cause_and_the_line() {
    for (right, wrong, cause) in [
        ("\"health\": 30", "\"helth\": 30", "no type `helth` (did you mean `health`?)"),
        ("\"y\": -3.25", "\"z\": -3.25", "no field `z`"),
        ("\"now\": 20", "\"now\": \"20\"", "`mana.now` of entity 3 (`witch`)"),
        ("\"tries\": 3", "\"tries\": 300", "300"),
        ("\"key\": \"钥匙\"", "\"key\": \"钥\"", "no entity is named `钥` (did you mean `钥匙`?)"),
        ("\"name\": \"witch\"", "\"name\": \"sword\"", "`sword` is already that of entity 1"),
        ("tries:u8", "tries:u9", "(did you mean `u8`?)"),
        ("\"health\": 12,", "\"health\": 12,,", "expected"),
        ("\"groups\": [2, 100]", "\"group\": [2, 100]", "(did you mean `groups`?)"),
    ] {
        let mut file = LEVEL.replacen(right, wrong, 1);
        if wrong.contains("sword") {
            file = file.replace("\"witch\"", "\"knight\"");
        }
        let line = 1 + LEVEL[..LEVEL.find(right).unwrap()].matches('\n').count();
        let message = refusal(file);
        assert!(
            message.contains(cause)
                && message.rsplit("at line ").next().unwrap().starts_with(&format!("{line} ")),
            "{message}"
        );
    }
    assert!(
        refusal(&LEVEL[..LEVEL.find("\"lock\"").unwrap()])
            .contains("EOF parsing object at line 2 ")
    );
    assert!(refusal("// Nothing yet\n\n// at all").contains("ends too soon, at line 3"));
    assert!(refusal(b"{\n entities: [{name: 'caf\xe9'}]}").contains("line 2 is not valid UTF-8"));
    assert!(
        refusal(format!("{{types: {}", "[".repeat(1 << 20)))
            .contains("limit of 128 levels at line 1")
    );
}
