//! No module calls a method that a later module adds to `World` or `Registry`.
//!
//! Such a call needs no import, so `order.rs` cannot see it. This check knows no types either. It
//! takes a variable called `world` or `registry` to be of that type, and so is `self` in its `impl`.

use std::collections::BTreeMap;

use proc_macro2::TokenTree::{self, Group, Ident};

use super::{Sources, is_sign, is_word, tokens};

/// The types that several layers add methods to, each with its usual variable.
const TYPES: [(&str, &str); 2] = [("World", "world"), ("Registry", "registry")];

/// The position in the order of the module that defines each method, by its type and name.
type Methods = BTreeMap<(&'static str, String), usize>;

/// The upward calls in the crate in `folder`, one line for each.
pub(super) fn faults(sources: &Sources, folder: &str, order: &[&str]) -> Vec<String> {
    let layer_of = |path: &str| {
        let module = path.strip_prefix(folder)?.split(['/', '.']).nth(1)?;
        order.iter().position(|&layer| layer == module)
    };
    let files = || sources.iter().filter_map(|(path, code)| Some((path, layer_of(path)?, code)));
    let mut methods = Methods::new();
    for (_, layer, code) in files() {
        for at in 0..code.len() {
            let (Some(of), Group(body)) = (impl_type(&code[..at]), &code[at]) else { continue };
            for pair in tokens(body.stream()).windows(2).filter(|pair| is_word(&pair[0], "fn")) {
                methods.insert((of, pair[1].to_string()), layer);
            }
        }
    }
    let mut faults = Vec::new();
    for (path, layer, code) in files() {
        for_each_call(code, None, &mut |of, name| {
            let defined = methods.get(&(of, name.to_string())).filter(|&&defined| defined > layer);
            if let Some(&defined) = defined {
                let (line, caller, owner) =
                    (name.span().start().line, order[layer], order[defined]);
                faults.push(format!(
                    "{path}:{line}: `{caller}` calls `{of}::{name}`, but comes before `{owner}`"
                ));
            }
        });
    }
    faults
}

/// The type whose `impl` has its body right after `before`, if it is one of `TYPES`.
fn impl_type(before: &[TokenTree]) -> Option<&'static str> {
    let [.., word, name] = before else { return None };
    let known = TYPES.into_iter().find(|(of, _)| is_word(name, of));
    known.filter(|_| is_word(word, "impl")).map(|(of, _)| of)
}

/// Visits the type and the name of each method that `code` calls. `self` is of the type `this`.
fn for_each_call(
    code: &[TokenTree],
    this: Option<&'static str>,
    visit: &mut dyn FnMut(&'static str, &TokenTree),
) {
    for at in 0..code.len() {
        match &code[at..] {
            [Group(group), ..] => {
                for_each_call(&tokens(group.stream()), impl_type(&code[..at]).or(this), visit);
            }
            [receiver, dot, name @ Ident(_), next, ..]
                if is_sign(dot, '.') && (matches!(next, Group(_)) || is_sign(next, ':')) =>
            {
                let named = TYPES.into_iter().find(|(_, variable)| is_word(receiver, variable));
                let of = named.map(|(of, _)| of).or(this.filter(|_| is_word(receiver, "self")));
                of.into_iter().for_each(|of| visit(of, name));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::sample;

    fn faults(low: &str, top: &str) -> Vec<String> {
        let top = format!("impl World {{ fn save(&self) {{}} }} {top}");
        let sources = sample(&[("src/low/part.rs", low), ("src/top.rs", &top)]);
        super::faults(&sources, "src", &["low", "top"])
    }

    #[test]
    fn a_call_of_a_later_modules_method_is_a_fault() {
        for low in [
            "fn f(world: &World) { world.save() }",
            "fn f(it: It) { g(|| it.world.save::<u8>()) }",
            "impl World { fn f(&self) { if true { self.save() } } }",
        ] {
            let fault = "src/low/part.rs:1: `low` calls `World::save`, but comes before `top`";
            assert_eq!(faults(low, ""), [fault], "{low}");
        }
    }

    #[test]
    fn earlier_methods_fields_and_other_types_are_no_fault() {
        let low = "impl World { fn len(&self) { self.save + file.save() } }
            impl File { fn f(&self) { self.save() } }";
        assert_eq!(faults(low, "fn f(world: &World) { world.len(); world.save() }"), [""; 0]);
    }
}
