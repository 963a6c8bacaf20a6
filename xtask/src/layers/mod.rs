//! Checks the shape of the source: which module may use which, and where `unsafe` is.

mod calls;
mod order;
mod unsafe_files;

use std::collections::BTreeMap;
use std::fs;

use proc_macro2::{TokenStream, TokenTree};

use crate::shell::{Outcome, root};

/// The top-level modules of `ecs-query`. Each may refer only to those before it.
const ORDER: &[&str] = &[
    "sealed",
    "error",
    "sets",
    "types",
    "store",
    "entities",
    "groups",
    "bundle",
    "world",
    "query",
    "registry",
    "copy",
    "checkpoint",
    "save",
    "archive",
    "text",
    "raw",
];

const LAYERED: &str = "ecs-query/src";

/// At most `MOST_UNSAFE_FILES` files in these folders may use `unsafe`.
const LIBRARY: [&str; 5] =
    ["ecs-core/src", "ecs-eid/src", "ecs-group/src", LAYERED, "ecs-query/codec/src"];
const MOST_UNSAFE_FILES: usize = 24;

/// Its files with `unsafe` are in the table, but do not count towards the limit.
const LUA: &str = "ecs-query/lua/src";

const ARCHITECTURE: &str = "docs/architecture.md";

/// The tokens of Rust files, by their paths from the repository's root. Comments have none, and a doc
/// comment is one string.
type Sources = BTreeMap<String, Vec<TokenTree>>;

pub(crate) fn check() -> Outcome {
    let (library, lua) = (read_folders(&LIBRARY)?, read_folders(&[LUA])?);
    let page = fs::read_to_string(root().join(ARCHITECTURE))?;
    let mut faults = order::faults(&library, LAYERED, ORDER);
    faults.extend(calls::faults(&library, LAYERED, ORDER));
    faults.extend(unsafe_files::faults(&library, MOST_UNSAFE_FILES, &lua, &page));
    if !faults.is_empty() {
        return Err(format!("the source is out of shape:\n{}", faults.join("\n")).into());
    }
    eprintln!("the layers are in order, and {ARCHITECTURE} names each file with `unsafe`");
    Ok(())
}

fn read_folders(folders: &[&str]) -> Outcome<Sources> {
    let mut sources = Sources::new();
    let mut paths: Vec<_> = folders.iter().map(|&folder| folder.to_owned()).collect();
    while let Some(path) = paths.pop() {
        let place = root().join(&path);
        if place.is_dir() {
            for entry in place.read_dir()? {
                paths.push(format!("{path}/{}", entry?.file_name().display()));
            }
        } else if !place.exists() {
            return Err(format!("there is no {path}").into());
        } else if path.ends_with(".rs") {
            let text = fs::read_to_string(place)?;
            let stream = text.parse().map_err(|error| format!("{path}: {error}"))?;
            sources.insert(path, tokens(stream));
        }
    }
    Ok(sources)
}

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(own) if own == word)
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == sign)
}

#[cfg(test)]
fn sample(files: &[(&str, &str)]) -> Sources {
    files.iter().map(|(path, text)| (path.to_string(), tokens(text.parse().unwrap()))).collect()
}
