//! Each top-level module of a crate refers only to those that are listed before it.
//!
//! It reads paths, and knows no types. `calls.rs` looks for calls of methods.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenTree::{self, Group, Ident};

use super::{Sources, is_sign, is_word, tokens};

/// What is wrong with the crate whose `lib.rs` is in `folder`, one line for each fault.
pub(super) fn faults(sources: &Sources, folder: &str, order: &[&str]) -> Vec<String> {
    let root_path = format!("{folder}/lib.rs");
    let Some(root) = sources.get(&root_path) else {
        return vec![format!("there is no {root_path}")];
    };
    // Each piece of a top-level module: its name, its file, and what it takes from the root.
    let mut pieces = Vec::new();
    let mut imports = BTreeMap::new();
    for at in 0..root.len() {
        match &root[at..] {
            [word, Ident(name), end, ..] if is_word(word, "mod") => {
                let body = if let Group(body) = end { tokens(body.stream()) } else { Vec::new() };
                pieces.push((name.to_string(), &root_path, mentions(&body, 1)));
            }
            [word, rest @ ..] if is_word(word, "use") => {
                let tree = rest.split(|token| is_sign(token, ';')).next().unwrap_or_default();
                add_imports(tree, &[], &mut imports);
            }
            _ => {}
        }
    }
    for (path, tokens) in sources.iter().filter(|source| *source.0 != root_path) {
        if let Some(below) = path.strip_prefix(&format!("{folder}/")) {
            let names: Vec<_> =
                below.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
            pieces.push((names[0].to_owned(), path, mentions(tokens, names.len())));
        }
    }

    let modules: BTreeSet<_> = pieces.iter().map(|piece| &piece.0).collect();
    let rank = |module: &str| order.iter().position(|&own| own == module);
    let unlisted = modules.iter().filter(|module| rank(module).is_none());
    let mut faults: Vec<_> =
        unlisted.map(|module| format!("the module `{module}` is not in the order")).collect();
    for (module, path, mentions) in &pieces {
        for (line, name) in mentions {
            let owner = modules.get(name).copied().or(imports.get(name));
            let fault = match owner.map(|owner| (owner, rank(owner).zip(rank(module)))) {
                None => format!("cannot tell which module `crate::{name}` is from"),
                Some((owner, Some((theirs, own)))) if theirs > own => {
                    format!("`{module}` uses `crate::{name}`, but comes before `{owner}`")
                }
                Some(_) => continue,
            };
            faults.push(format!("{path}:{line}: {fault}"));
        }
    }
    faults
}

/// The branches of `{a, b::c}` in a `use`.
fn branches(group: &proc_macro2::Group) -> Vec<Vec<TokenTree>> {
    let all = tokens(group.stream());
    let parts = all.split(|token| is_sign(token, ',')).filter(|part| !part.is_empty());
    parts.map(<[_]>::to_vec).collect()
}

/// Notes each name that a `use` of the root brings in, with the module or the crate that has it.
fn add_imports(tree: &[TokenTree], above: &[String], imports: &mut BTreeMap<String, String>) {
    let is_name = |token: &&TokenTree| {
        matches!(token, Ident(_)) && !is_word(token, "crate") && !is_word(token, "self")
    };
    let own = tree.iter().filter(is_name).map(ToString::to_string);
    let path: Vec<_> = above.iter().cloned().chain(own).collect();
    match (tree.last(), path.first().zip(path.last())) {
        (Some(Group(group)), _) => {
            branches(group).iter().for_each(|branch| add_imports(branch, &path, imports))
        }
        (Some(Ident(_)), Some((owner, name))) => _ = imports.insert(name.clone(), owner.clone()),
        _ => {}
    }
}

/// The names that are taken from the crate's root, each after its line.
type Mentions = BTreeSet<(usize, String)>;

/// Those of code that is `depth` modules below the root.
fn mentions(code: &[TokenTree], depth: usize) -> Mentions {
    let mut found = Mentions::new();
    for (at, token) in code.iter().enumerate() {
        if is_exported_macro(&code[..at]) {
            continue;
        } else if let Group(group) = token {
            let is_module = at >= 2 && is_word(&code[at - 2], "mod")
                || at >= 3 && is_word(&code[at - 3], "mod") && is_sign(&code[at - 2], '$');
            found.extend(mentions(&tokens(group.stream()), depth + usize::from(is_module)));
        } else if is_word(token, "crate") || is_word(token, "super") {
            follow(&code[at..], depth, &mut found);
        }
    }
    found
}

/// Whether the body of an exported macro follows. That is code of the crate which calls it.
fn is_exported_macro(before: &[TokenTree]) -> bool {
    matches!(before, [.., Group(attribute), word, _, _]
        if is_word(word, "macro_rules") && attribute.stream().to_string() == "macro_export")
}

/// Follows the path at the start of `code` from a module at `depth`, until it goes down.
fn follow(code: &[TokenTree], depth: usize, found: &mut Mentions) {
    let [first, rest @ ..] = code else { return };
    let line = first.span().start().line;
    let depth = match first {
        Ident(word) if word == "crate" => 0,
        Ident(word) if word == "super" => depth.saturating_sub(1),
        Ident(word) if word == "self" => depth,
        Group(group) => return branches(group).iter().for_each(|own| follow(own, depth, found)),
        // That may also be a `*`, or the `$` of a macro's argument. No module has such a name.
        _ if depth == 0 => {
            found.insert((line, first.to_string()));
            return;
        }
        _ => return,
    };
    match rest {
        [a, b, rest @ ..] if is_sign(a, ':') && is_sign(b, ':') => follow(rest, depth, found),
        // Another name for the root would hide all that is taken through it.
        [next, ..] if depth == 0 && (is_word(next, "as") || is_word(next, "self")) => {
            found.insert((line, "self".into()));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::super::sample;

    const ROOT: &str = "mod low; mod mid; mod top;
        pub use other::{Foreign, top::Stranger};
        pub use low::Low;
        pub use {crate::top::{inner::{self, Deep}, Old as New}, self::top::Top};
        pub use top::all::*;";

    fn with_root(root: &str, path: &str, text: &str) -> Vec<String> {
        let sources = sample(&[("src/lib.rs", root), (&format!("src/{path}"), text)]);
        super::faults(&sources, "src", &["low", "mid", "top"])
    }

    fn assert_one_fault(path: &str, text: &str, words: &str) {
        let faults = with_root(ROOT, path, text);
        assert!(matches!(&faults[..], [fault] if fault.contains(words)), "{text}: {faults:?}");
    }

    #[test]
    fn only_an_exported_macro_may_name_a_later_module() {
        let text = "macro_rules! upward { () => { $crate::top::Top } }";
        assert_one_fault("low.rs", text, "comes before `top`");
        assert!(with_root(ROOT, "low.rs", &format!("#[macro_export] {text}")).is_empty());
    }

    #[test]
    fn a_module_may_use_itself_earlier_ones_and_other_crates() {
        for (path, text) in [
            ("mid.rs", "use crate::{low::top, mid::A, Low, Foreign, Stranger}; use super::low::*;"),
            ("mid.rs", "pub(crate) struct A(pub(super) u8, pub(in crate::mid) u8);"),
            ("mid.rs", "mod tests { use super::*; use super::top; }"),
            ("mid.rs", "macro_rules! m { ($a:ident) => { mod $a { use super::*; } } }"),
            ("mid/part.rs", "use super::{self as parent, top::A, *};"),
            ("top.rs", "use crate::{mid::A, Top, New};"),
        ] {
            assert_eq!(with_root(ROOT, path, text), [""; 0], "{text}");
        }
    }

    #[test]
    fn comments_doc_links_and_strings_do_not_count() {
        let text = "//! [`crate::Top`]\n/// [A](crate::top::A)\nconst A: &str = \"crate::top\"; // crate::top";
        assert_eq!(with_root(ROOT, "mid.rs", text), [""; 0]);
    }

    #[test]
    fn a_fault_has_its_file_and_line() {
        assert_eq!(
            with_root(ROOT, "mid/part.rs", "use crate::{\n    low,\n    Top,\n};"),
            ["src/mid/part.rs:3: `mid` uses `crate::Top`, but comes before `top`"]
        );
    }

    #[test]
    fn each_way_to_name_a_later_module_is_a_fault() {
        for (path, text) in [
            ("mid.rs", "use crate::top;"),
            ("mid.rs", "use crate::{low::{A, B}, {top::{C, D}}};"),
            ("mid.rs", "use {std::fmt, crate::top::A as B};"),
            ("mid.rs", "fn f(a:crate::top::A) {}"),
            ("mid.rs", "fn f() { assert!(vec![<crate::top::A>::new()].is_empty()) }"),
            ("mid.rs", "macro_rules! m { () => { $crate::top::f() } }"),
            ("mid.rs", "use super::top::A;"),
            ("mid.rs", "mod tests { fn f() { super::super::top::f() } }"),
            ("mid/mod.rs", "use self::super::top::A;"),
            ("mid/part.rs", "use super::{A, super::top::B};"),
            ("mid/deep/part.rs", "use super::super::super::Top;"),
            ("mid.rs", "use crate::Deep;"),
            ("mid.rs", "use crate::New;"),
            ("mid.rs", "use crate::inner::Deep;"),
        ] {
            assert_one_fault(path, text, "but comes before `top`");
        }
    }

    #[test]
    fn what_cannot_be_traced_to_a_module_is_refused() {
        for text in [
            "use crate::*;",
            "use super::*;",
            "use crate::FromTheGlob;",
            "use crate as root;",
            "use super::{self as root};",
            "extern crate self as root;",
            "macro_rules! m { ($a:ident) => { $crate::$a::f() } }",
        ] {
            assert_one_fault("mid.rs", text, "cannot tell");
        }
    }

    #[test]
    fn a_module_that_is_written_out_in_the_root_is_checked() {
        let faults = with_root("pub mod mid { pub use crate::top::A; } mod top;", "top.rs", "");
        assert_eq!(faults, ["src/lib.rs:1: `mid` uses `crate::top`, but comes before `top`"]);
    }

    #[test]
    fn a_module_that_is_not_listed_is_a_fault() {
        assert_one_fault("new/part.rs", "", "`new` is not in the order");
        assert_eq!(with_root("mod new {}", "low.rs", ""), ["the module `new` is not in the order"]);
    }
}
