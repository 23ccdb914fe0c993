//! The directives of Fortran, in free or fixed form.

use super::{Directive, words};

/// What follows the sentinel, in a line that has one.
fn after_sentinel(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix("!$omp").or_else(|| line.strip_prefix(['c', '*'])?.strip_prefix("$omp"))
}

fn label(word: &str) -> Option<u32> {
    word.parse().ok()
}

/// The index of the line that ends the first `do` loop.
fn loop_end(lines: &[&str]) -> Option<usize> {
    // For each loop that is open, the label that ends it, if any.
    let mut open = Vec::new();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| after_sentinel(line).is_none()) {
        let code = line.split('!').next().unwrap_or_default();
        let mut words = words(code).peekable();
        let own_label = words.next_if(|word| label(word).is_some()).and_then(label);
        // A construct's name comes before a colon.
        words.next_if(|word| {
            code.trim_start().strip_prefix(word).is_some_and(|rest| rest.trim_start().starts_with(':'))
        });
        let depth = open.len();
        match (words.next(), words.next()) {
            _ if own_label.is_some() && open.last() == Some(&own_label) => open.retain(|&other| other != own_label),
            (Some("do"), next) => open.push(next.and_then(label)),
            (Some("enddo"), _) | (Some("end"), Some("do")) => _ = open.pop(),
            _ => (),
        }
        if depth > 0 && open.is_empty() {
            return Some(index);
        }
    }
    None
}

pub fn directives(text: &str) -> Vec<Directive> {
    let text = text.to_lowercase();
    let (lines, mut directives) = (text.lines().collect::<Vec<_>>(), Vec::<Directive>::new());
    for (number, clauses) in (1..).zip(&lines).filter_map(|(number, line)| Some((number, after_sentinel(line)?))) {
        let clauses = clauses.split('!').next().unwrap_or_default().trim_end();
        // Free form marks the line that is continued, and fixed form the one that continues.
        let is_continued = |last: &&mut Directive| last.text.ends_with('&') || !clauses.starts_with([' ', '\t', '0']);
        match directives.last_mut().filter(is_continued) {
            Some(last) => {
                (last.lines, last.text) = (*last.lines.start()..=number + 1, format!("{} {clauses}", last.text))
            }
            None => directives.push(Directive { lines: number..=number + 1, text: clauses.into() }),
        }
    }
    for directive in directives.iter_mut().filter(|directive| directive.is_loop()) {
        let (first, next) = directive.lines.clone().into_inner();
        directive.lines = first..=next + loop_end(&lines[next as usize - 1..]).unwrap_or(0) as u32;
    }
    directives
}
