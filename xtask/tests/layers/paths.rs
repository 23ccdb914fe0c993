//! Finding the paths in an item. This works on tokens, so that it sees inside macros too.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Item;
use syn::ext::IdentExt;

/// A path as it is written. A `use` tree gives one for each leaf, and a glob ends in `*`.
pub struct Mention {
    pub segments: Vec<String>,
    /// The name after `as`.
    pub alias: Option<String>,
    pub calls_macro: bool,
}

impl Mention {
    /// The name that this brings into scope, if it stands in a `use`.
    pub fn imported_name(&self) -> Option<&String> {
        self.alias.as_ref().or(self.segments.iter().rfind(|segment| *segment != "self"))
    }

    pub fn is_glob(&self) -> bool {
        self.segments.last().is_some_and(|segment| segment == "*")
    }
}

pub fn in_item(item: &Item) -> Vec<Mention> {
    match item {
        Item::Use(import) => in_tokens(import.tree.to_token_stream(), &[]),
        _ => in_tokens(item.to_token_stream(), &[]),
    }
}

/// `prefix` is the path before the braces of a `use` tree.
fn in_tokens(tokens: TokenStream, prefix: &[String]) -> Vec<Mention> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let (mut rest, mut mentions) = (&tokens[..], Vec::new());
    while let Some(token) = rest.first() {
        if let TokenTree::Group(group) = token {
            mentions.extend(in_tokens(group.stream(), prefix));
            rest = &rest[1..];
        } else if matches!(token, TokenTree::Ident(_)) || is(token, '*') && !prefix.is_empty() {
            rest = take_path(rest, prefix.to_vec(), &mut mentions);
        } else {
            rest = &rest[1..];
        }
    }
    mentions
}

/// Adds the path at the start of `tokens` to `mentions`, and gives the tokens after it.
fn take_path<'a>(tokens: &'a [TokenTree], mut segments: Vec<String>, mentions: &mut Vec<Mention>) -> &'a [TokenTree] {
    let mut rest = tokens;
    match tokens {
        [TokenTree::Group(group), after @ ..] if group.delimiter() == Delimiter::Brace => {
            mentions.extend(in_tokens(group.stream(), &segments));
            return after;
        }
        [TokenTree::Ident(name), after @ ..] => {
            segments.push(name.unraw().to_string());
            rest = after;
        }
        [star, after @ ..] if is(star, '*') => {
            segments.push("*".into());
            rest = after;
        }
        // Generic arguments, or a macro's variable.
        _ => rest = rest.get(1..).unwrap_or_default(),
    }
    let (alias, after) = match rest {
        [first, second, after @ ..] if is(first, ':') && is(second, ':') => {
            return take_path(after, segments, mentions);
        }
        [TokenTree::Ident(word), TokenTree::Ident(alias), after @ ..] if word == "as" && !is_path_start(after) => {
            (Some(alias.unraw().to_string()), after)
        }
        _ => (None, rest),
    };
    let calls_macro = matches!(after, [bang, TokenTree::Group(_), ..] if is(bang, '!'));
    mentions.push(Mention { segments, alias, calls_macro });
    after
}

/// Whether the name before these tokens goes on as a path, as in the cast `number as crate::Id`.
fn is_path_start(after: &[TokenTree]) -> bool {
    after.first().is_some_and(|token| is(token, ':'))
}

fn is(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}
