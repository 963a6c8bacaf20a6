//! The Rust examples in the READMEs and the manual read the same on GitHub as in rustdoc.

use std::fs;
use std::path::{Path, PathBuf};

/// The words after a fence that make rustdoc take the block for Rust. So does none at all.
const RUST: [&str; 6] = ["rust", "ignore", "no_run", "should_panic", "compile_fail", "edition"];

/// The numbers of the lines that rustdoc would hide.
fn hidden_lines(page: &str) -> Vec<usize> {
    let (mut found, mut block) = (Vec::new(), None);
    for (number, line) in (1..).zip(page.lines().map(str::trim)) {
        let words = line.trim_start_matches(['`', '~']);
        let fence = &line[..line.len() - words.len()];
        match block {
            None if fence.len() >= 3 => {
                let is_rust = words.is_empty() || RUST.iter().any(|word| words.contains(word));
                block = Some((fence, is_rust));
            }
            Some((opening, _)) if words.is_empty() && fence.starts_with(opening) => block = None,
            Some((_, true)) if line.split_whitespace().next() == Some("#") => found.push(number),
            _ => {}
        }
    }
    found
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path())
}

/// The Markdown files beside the manifest in `folder`, and beside those of the packages inside it.
fn pages_of_packages(folder: &Path) -> Vec<PathBuf> {
    let packages = entries(folder).filter(|path| path.join("Cargo.toml").exists());
    packages.flat_map(|package| pages_of_packages(&package)).chain(pages_in(folder)).collect()
}

fn pages_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    entries(folder).filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

#[test]
fn no_example_has_a_hidden_line() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut pages = pages_of_packages(root);
    pages.extend(pages_in(&root.join("docs")));
    for known in ["README.md", "docs/guide.md", "ecs-query/lua/README.md"] {
        assert!(pages.contains(&root.join(known)), "{known} was not found");
    }
    let mut places = String::new();
    for page in pages {
        for line in hidden_lines(&fs::read_to_string(&page).unwrap()) {
            places += &format!("\n{}:{line}", page.strip_prefix(root).unwrap().display());
        }
    }
    assert!(places.is_empty(), "GitHub shows these lines, with their `#`:{places}");
}

#[test]
fn hidden_lines_are_found_in_rust_blocks_alone() {
    let page = "# Title\n```rust\n# use a;\n#[derive(A)]\n    # b();\n#\n```\n# Heading\n\
                ```sh\n# comment\n```\n```\n# c();\n```\n````no_run\n```\n# d();\n````\n# End";
    assert_eq!(hidden_lines(page), [3, 5, 6, 13, 17]);
}
