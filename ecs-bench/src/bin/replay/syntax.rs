//! The pieces of a line.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::names::Name;

pub(crate) fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("{text:?} is not a {}", std::any::type_name::<T>()))
}

pub(crate) fn span<T: FromStr + Ord>(text: &str) -> Result<RangeInclusive<T>, String> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    Ok(number(low)?..=number(high)?)
}

fn mix(n: u64) -> u64 {
    const K: u64 = 0x9E37_79B9_7F4A_7C15;
    let h = n.wrapping_mul(K);
    (h ^ h >> 32).wrapping_mul(K) >> 32
}

fn modulus(text: &str) -> Result<u64, String> {
    Some(number(text)?).filter(|&m| m > 0).ok_or("a modulus is 0".into())
}

#[derive(Clone, Copy)]
pub(crate) enum Condition {
    Always,
    Stride(u64, u64),
    Chance(u64, u64),
}

impl Condition {
    /// Splits the condition off the end of a word.
    pub(crate) fn split(word: &str) -> Result<(&str, Condition), String> {
        let Some(at) = word.find(['@', '~']) else { return Ok((word, Condition::Always)) };
        let pair = word[at + 1..].split_once(',');
        let (a, b) = pair.ok_or(format!("the condition of {word:?} needs two numbers"))?;
        let condition = match word[at..].starts_with('@') {
            true => Condition::Stride(modulus(a)?, number(b)?),
            false => Condition::Chance(number(a)?, number(b)?),
        };
        Ok((&word[..at], condition))
    }

    pub(crate) fn holds(self, eid: u64) -> bool {
        match self {
            Condition::Always => true,
            Condition::Stride(stride, rest) => eid % stride == rest,
            Condition::Chance(share, salt) => mix(eid.wrapping_add(salt)) % 1_000_000 < share,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Value {
    base: i64,
    divisor: u64,
    modulus: u64,
}

impl Value {
    fn parse(text: &str) -> Result<Value, String> {
        match text.split(',').collect::<Vec<_>>()[..] {
            [base] => Ok(Value { base: number(base)?, divisor: 1, modulus: 1 }),
            [b, d, m] => Ok(Value { base: number(b)?, divisor: number(d)?, modulus: modulus(m)? }),
            _ => Err(format!("the value {text:?} needs one number or three")),
        }
    }

    pub(crate) fn at(self, eid: u64) -> i64 {
        let varying = eid.checked_div(self.divisor).unwrap_or_else(|| mix(eid)) % self.modulus;
        self.base.wrapping_add_unsigned(varying)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Item {
    Data(usize, Value),
    Tag(usize),
    Group(Value),
}

pub(crate) fn items(words: &[&str]) -> Result<Vec<(Item, Condition)>, String> {
    let parse = |word: &&str| {
        let (text, condition) = Condition::split(word)?;
        let item = match text.split_once('=') {
            Some(("g", value)) => Item::Group(Value::parse(value)?),
            Some((name, value)) => Item::Data(Name::data(name)?, Value::parse(value)?),
            None => Item::Tag(Name::tag(text)?),
        };
        Ok((item, condition))
    };
    words.iter().map(parse).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Required,
    Optional,
    Absent,
}

pub(crate) type Pattern = Vec<(Name, Need)>;

pub(crate) fn pattern(words: &[&str]) -> Result<Pattern, String> {
    if words.first().is_none_or(|first| first.starts_with(['?', '!'])) {
        return Err("a pattern begins with a required term or `eid`".into());
    }
    let mut pattern = Pattern::new();
    for &word in words.iter().filter(|&&word| word != "eid") {
        let (text, need) = match word.split_at_checked(1) {
            Some(("?", rest)) => (rest, Need::Optional),
            Some(("!", rest)) => (rest, Need::Absent),
            _ => (word, Need::Required),
        };
        let name = Name::parse(text)?;
        if pattern.iter().any(|term| term.0 == name) {
            return Err(format!("the pattern names {text:?} twice"));
        }
        pattern.push((name, need));
    }
    Ok(pattern)
}
