//! Every conformance trace passes, and the replayer reports those that do not.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Whether the replay succeeded, and all that it printed.
fn replay(path: &Path) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_replay")).arg(path).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn replay_text(text: &str) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("case.trace");
    std::fs::write(&path, text).unwrap();
    replay(&path)
}

#[test]
fn every_trace_passes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("traces");
    let files = [root.join("corrected"), root].into_iter().flat_map(|dir| dir.read_dir().unwrap());
    let mut traces: Vec<PathBuf> = files.map(|entry| entry.unwrap().path()).collect();
    traces.retain(|path| path.extension().is_some_and(|extension| extension == "trace"));
    assert!(traces.len() >= 21);
    for trace in traces {
        let (passed, output) = replay(&trace);
        assert!(passed && !output.contains(" 0 checks"), "{output}");
    }
}

#[test]
fn a_wrong_answer_is_reported_with_its_place() {
    let (passed, output) = replay_text("# two\nspawn 2 a=5\ncount a => 3\n");
    assert!(!passed);
    assert!(
        output.contains("case.trace:3: wrong answer\n  expected: 3\n  actual:   2"),
        "{output}"
    );
}

#[test]
fn a_malformed_line_is_reported_with_its_cause() {
    for (line, cause) in [
        ("fly 3", "unknown command"),
        ("spawn x", "\"x\" is not a usize"),
        ("spawn 1 q=1", "\"q\" is not a component or tag"),
        ("spawn 1 a=1,1,0", "modulus is 0"),
        ("spawn 1 g=-1", "-1 is not a group id"),
        ("spawn 99999999999", "at most 16,777,215"),
        ("count a", "needs `=> ANSWER`"),
        ("count a !a => 0", "twice"),
        ("update => 1", "has no answer"),
        ("join 9 1", "entity 9 does not exist"),
    ] {
        let (passed, output) = replay_text(&format!("update\n{line}\n"));
        assert!(
            !passed && output.contains(":2: malformed line") && output.contains(cause),
            "{output}"
        );
    }
}

#[test]
fn windows_text_and_vast_spans_are_read() {
    let text = "\u{feff}spawn 3 g=4000000000\r\n\r\nenable  x 0..4294967295 \r\n\
                untag 2..18446744073709551615 x\r\nselect x => 1\r\n";
    let (passed, output) = replay_text(text);
    assert!(passed && output.contains("1 checks"), "{output}");
}
