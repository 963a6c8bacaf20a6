//! Few files use `unsafe`, and the docs name just those.

use std::collections::BTreeSet;

use proc_macro2::TokenTree;

use super::{ARCHITECTURE, Sources, is_word, tokens};

const HEADING: &str = "Where `unsafe` lives";

/// One line for each fault. The limit of `most` files is for `counted`, and `page` must name those of
/// `others` too.
pub(super) fn faults(counted: &Sources, most: usize, others: &Sources, page: &str) -> Vec<String> {
    let (mut files, mut faults) = (with_unsafe(counted), Vec::new());
    if files.len() > most {
        faults.push(format!("{} files use `unsafe`, where the limit is {most}", files.len()));
    }
    files.extend(with_unsafe(others));
    let (named, section) = (named_files(page), format!("\"{HEADING}\" in {ARCHITECTURE}"));
    for file in files.difference(&named) {
        faults.push(format!("{file} uses `unsafe`, but is not under {section}"));
    }
    for file in named.difference(&files) {
        faults.push(format!("{file} is under {section}, but is no file that uses `unsafe`"));
    }
    faults
}

fn with_unsafe(sources: &Sources) -> BTreeSet<&str> {
    sources.iter().filter(|(_, code)| has_unsafe(code)).map(|(path, _)| path.as_str()).collect()
}

fn has_unsafe(code: &[TokenTree]) -> bool {
    code.iter().any(|token| match token {
        TokenTree::Group(group) => has_unsafe(&tokens(group.stream())),
        _ => is_word(token, "unsafe"),
    })
}

/// The paths of the library's Rust files that are in backticks, from the heading to the next one.
fn named_files(page: &str) -> BTreeSet<&str> {
    let is_heading = |line: &str| line.starts_with('#');
    let below = page.lines().skip_while(|line| !(is_heading(line) && line.ends_with(HEADING)));
    let section = below.skip(1).take_while(|line| !is_heading(line));
    let quoted = section.flat_map(|line| line.split('`').skip(1).step_by(2));
    quoted.filter(|text| text.starts_with("ecs-") && text.ends_with(".rs")).collect()
}

#[cfg(test)]
mod tests {
    use super::super::sample;

    fn faults(most: usize, rows: &str) -> Vec<String> {
        let counted = sample(&[
            ("ecs-a/block.rs", "fn f() { g(unsafe { h() }) }"),
            ("ecs-a/macro.rs", "macro_rules! m { () => { unsafe impl Send for A {} } }"),
            ("ecs-a/safe.rs", "#![forbid(unsafe_code)] /** unsafe */ const A: &str = \"unsafe\";"),
        ]);
        let others = sample(&[("ecs-b/c.rs", "#[unsafe(no_mangle)] fn f() {}")]);
        let elsewhere = "`ecs-a/safe.rs` and `ecs-b/c.rs`";
        let page = format!("{elsewhere}\n## Where `unsafe` lives\n{rows}\n## Next\n{elsewhere}");
        super::faults(&counted, most, &others, &page)
    }

    const ROWS: &str = "| `ecs-a/block.rs`, `ecs-a/macro.rs` | For `ecs-a` |\n| `ecs-b/c.rs` | C |";

    #[test]
    fn only_the_keyword_counts_and_only_in_the_counted_files() {
        assert_eq!(faults(2, ROWS), [""; 0]);
        assert_eq!(faults(1, ROWS), ["2 files use `unsafe`, where the limit is 1"]);
    }

    #[test]
    fn the_section_must_name_each_file_with_unsafe() {
        for file in ["ecs-a/macro.rs", "ecs-b/c.rs"] {
            let faults = faults(2, &ROWS.replace(file, "other"));
            assert!(matches!(&faults[..], [one] if one.starts_with(&format!("{file} uses"))));
        }
    }

    #[test]
    fn the_section_must_name_no_other_file() {
        for file in ["ecs-a/safe.rs", "ecs-a/gone.rs"] {
            let faults = faults(2, &format!("{ROWS}\n| `{file}` | Why |"));
            assert!(matches!(&faults[..], [one] if one.starts_with(&format!("{file} is under"))));
        }
    }
}
