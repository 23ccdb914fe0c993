//! Reading one variable, and complaining about it.

use super::INT_MAX;
use super::parse::{self, Parsed};
use omp_sys::text::unwrapped;
use std::cell::RefCell;

/// Where values come from, and what was wrong with them.
pub(crate) struct Source<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    pub(super) complaints: RefCell<Vec<(&'static str, String)>>,
}

impl<'a> Source<'a> {
    pub(super) fn new(lookup: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { lookup, complaints: RefCell::default() }
    }

    /// The value as typed, unless it is unset or empty. A name with the suffix `_ALL` also applies to the host.
    pub fn text(&self, name: &str) -> Option<String> {
        let find = |name: &str| Some(unwrapped(&(self.lookup)(name)?).to_owned()).filter(|text| !text.is_empty());
        find(name).or_else(|| find(&[name, "_ALL"].concat()))
    }

    /// The value of a variable. One that is refused gets a complaint, and counts as unset.
    pub fn read<T>(&self, name: &'static str, legal: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Option<T> {
        let text = self.text(name)?;
        parse(&text.to_ascii_lowercase()).inspect_err(|cause| self.complain(name, &text, cause, legal)).ok()
    }

    #[cold]
    fn complain(&self, name: &'static str, text: &str, cause: &str, legal: &str) {
        let is_own = (self.lookup)(name).is_some_and(|value| !unwrapped(&value).is_empty());
        let suffix = if is_own { "" } else { "_ALL" };
        let complaint = format!("{name}{suffix}={:?} is ignored: {cause}; use {legal}", parse::excerpt(text));
        self.complaints.borrow_mut().push((name, complaint));
    }

    pub(super) fn number(&self, name: &'static str, least: u64) -> Option<u32> {
        let legal = if least == 0 { "a number from 0 to 2147483647" } else { "a number from 1 to 2147483647" };
        self.read(name, legal, |text| parse::number(text, least..=INT_MAX)).map(|number| number as u32)
    }

    pub(super) fn boolean(&self, name: &'static str) -> Option<bool> {
        self.read(name, "true or false", parse::boolean)
    }
}
