//! Showing a mistyped name in an error, and finding the name that was meant.

/// A longer text is truncated in a message, and gets no suggestion.
const LONGEST_SHOWN: usize = 80;

/// Quotes what a user typed for a message. Long text is truncated, and invisible characters are
/// escaped.
pub fn quoted(text: &str) -> String {
    let mut shown = String::from('`');
    for next in text.chars().take(LONGEST_SHOWN) {
        let is_hidden = next.is_control()
            || next.is_whitespace() && next != ' '
            || matches!(next, '\u{300}'..='\u{36f}' | '\u{200b}' | '\u{feff}');
        if is_hidden { shown.extend(next.escape_default()) } else { shown.push(next) }
    }
    shown + if text.chars().nth(LONGEST_SHOWN).is_some() { "`…" } else { "`" }
}

/// The end of a message that suggests `near`, or nothing.
pub fn suggestion(near: &Option<String>) -> String {
    near.as_ref().map(|near| format!(" (did you mean {}?)", quoted(near))).unwrap_or_default()
}

/// The first of `names` with the smallest edit distance from `typed`, unless the distance is over
/// about a third of the length of `typed`. Case is ignored.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let lowercase = |text: &str| -> (String, usize) {
        let letters = || text.chars().flat_map(char::to_lowercase).take(LONGEST_SHOWN + 1);
        (letters().collect(), letters().count())
    };
    let (typed, typed_len) = Some(lowercase(typed)).filter(|(_, len)| *len <= LONGEST_SHOWN)?;
    let most = ((typed_len + 1) / 3).max(1);
    let alike = names.into_iter().filter_map(|name| {
        let (known, len) =
            Some(lowercase(name)).filter(|(_, len)| len.abs_diff(typed_len) <= most)?;
        let distance = strsim::osa_distance(&typed, &known);
        // Two names that share no letter are not alike, however short they are.
        (distance <= most && distance < len.max(typed_len)).then_some((distance, name))
    });
    alike.min_by_key(|(distance, _)| *distance).map(|(_, name)| name.to_owned())
}
