//! The directives of C and C++, without regard to macros.

use super::Directive;

/// A word, or a single other character, and its line.
type Token<'a> = (&'a str, u32);

/// The length of a string or character constant at the start of `text`. One that is not closed ends with its line.
fn quoted(text: &str) -> usize {
    let (bytes, mut length) = (text.as_bytes(), 1);
    while let Some(&byte) = bytes.get(length).filter(|&&byte| byte != b'\n') {
        length += if byte == b'\\' { 2 } else { 1 };
        if byte == bytes[0] {
            break;
        }
    }
    text.ceil_char_boundary(length)
}

/// The length of the line at the start of `text`, with those that continue it.
fn logical_line(text: &str) -> usize {
    let mut ends = text.match_indices('\n').map(|(end, _)| end);
    ends.find(|&end| !text[..end].trim_end_matches('\r').ends_with('\\')).unwrap_or(text.len())
}

/// Each directive comes with the number of tokens before it.
fn scan(mut text: &str) -> (Vec<Token<'_>>, Vec<(usize, Directive)>) {
    let (mut tokens, mut directives, mut line) = (Vec::new(), Vec::new(), 1);
    while let Some(first) = text.chars().next() {
        // A number may have `'` between its digits.
        let is_in_word =
            |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '\'' && first.is_ascii_digit();
        let (length, is_token) = match first {
            '#' => (logical_line(text), false),
            '/' if text.starts_with("//") => (logical_line(text), false),
            '/' if text.starts_with("/*") => (text[2..].find("*/").map_or(text.len(), |end| end + 4), false),
            '"' | '\'' => (quoted(text), false),
            _ if is_in_word(first) => (text.find(|letter| !is_in_word(letter)).unwrap_or(text.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        let (piece, rest) = text.split_at(length);
        let last_line = line + piece.matches('\n').count() as u32;
        if let Some(clauses) =
            ["#", "pragma", "omp"].iter().try_fold(piece, |rest, word| rest.trim_start().strip_prefix(word))
        {
            let text = clauses.split("//").flat_map(|code| code.split("/*")).next().unwrap_or_default().into();
            directives.push((tokens.len(), Directive { lines: line..=line + piece.lines().count() as u32, text }));
        }
        tokens.extend(is_token.then_some((piece, line)));
        (text, line) = (rest, last_line);
    }
    (tokens, directives)
}

/// How many tokens there are up to the first `end` that leaves no bracket open, with that.
fn through(tokens: &[Token], end: &str) -> Option<usize> {
    let mut depth = 0;
    let closes = |&(token, _): &Token| {
        depth += i32::from(["(", "{"].contains(&token)) - i32::from([")", "}"].contains(&token));
        depth <= 0 && token == end
    };
    tokens.iter().position(closes).map(|last| last + 1)
}

/// How many tokens the statement has with which they begin.
fn statement(tokens: &[Token]) -> Option<usize> {
    // The `if`s and `do`s that wait for their inner statements to end.
    let (mut open, mut length) = (Vec::new(), 0);
    loop {
        let rest = &tokens[length..];
        match rest.first()?.0 {
            keyword @ ("for" | "while" | "switch" | "if" | "do") => {
                length += if keyword == "do" { 1 } else { through(rest, ")")? };
                open.push(keyword);
                continue;
            }
            first => length += through(rest, if first == "{" { "}" } else { ";" })?,
        }
        loop {
            match open.pop() {
                None => return Some(length),
                Some("do") => length += through(&tokens[length..], ";")?,
                Some("if") if tokens.get(length).is_some_and(|next| next.0 == "else") => break length += 1,
                Some(_) => continue,
            }
        }
    }
}

pub fn directives(text: &str) -> Vec<Directive> {
    let (tokens, directives) = scan(text);
    let with_loop = |(start, mut directive): (usize, Directive)| {
        if let Some(length) = directive.is_loop().then(|| statement(&tokens[start..])).flatten() {
            directive.lines = *directive.lines.start()..=tokens[start + length - 1].1;
        }
        directive
    };
    directives.into_iter().map(with_loop).collect()
}
