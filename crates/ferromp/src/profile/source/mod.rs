//! What only a program's source tells: where its loops are, and how a clause is spelt.

mod c;
mod fortran;

use crate::symbols::{Place, map_file};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::rc::Rc;

/// A profile may come from someone else, and must not draw any file that it likes into a page that is then passed on.
const C_ENDINGS: &str = "c h cc cp cpp cxx c++ hh hpp hxx tcc tpp ipp inl inc cu";
const FORTRAN_ENDINGS: &str = "f for ftn f77 f90 f95 f03 f08";
const OTHER_ENDINGS: &str = "py pyx pxd pxi rs";

fn ends_in(path: &str, endings: &str) -> bool {
    let ending = Path::new(path).extension().unwrap_or_default();
    endings.split(' ').any(|known| ending.eq_ignore_ascii_case(known))
}

/// None unless its name is that of a source file.
pub fn read(path: &str) -> Option<String> {
    [C_ENDINGS, FORTRAN_ENDINGS, OTHER_ENDINGS].into_iter().find(|endings| ends_in(path, endings))?;
    Some(String::from_utf8_lossy(&map_file(Path::new(path)).ok()?).into())
}

#[derive(Debug)]
struct Directive {
    /// From the directive's first line to the last of the loop below it; for any other kind, to the line after it.
    lines: RangeInclusive<u32>,
    /// After `omp`, with its continuation lines.
    text: String,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

impl Directive {
    /// Whether a word is in its name, or at least before its first bracket.
    fn is(&self, word: &str) -> bool {
        words(self.text.split('(').next().unwrap_or_default()).any(|own| own == word)
    }

    fn is_loop(&self) -> bool {
        ["for", "do", "loop", "paralleldo"].into_iter().any(|word| self.is(word))
            && !self.is("end")
            && !self.is("cancel")
            && !self.is("cancellation")
    }

    /// The kind and the list of each `depend(out)` and `depend(inout)`.
    fn writing_clauses(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.text.split("depend").skip(1).filter_map(|clause| {
            let mut parts =
                clause.match_indices(':').map(|(colon, _)| (words(&clause[..colon]).last(), &clause[colon..]));
            parts.find_map(|(word, list)| Some((["out", "inout"].into_iter().find(|&kind| Some(kind) == word)?, list)))
        })
    }
}

/// A worksharing loop.
pub struct Loop {
    /// Its directive.
    pub place: Place,
    /// Whether that also starts the region.
    pub is_combined: bool,
}

/// The directives of the files that have been asked about.
#[derive(Default)]
pub struct Sources(RefCell<HashMap<String, Rc<[Directive]>>>);

impl Sources {
    /// The last directive that passes a test and governs a place.
    fn find<T>(&self, place: &Place, test: impl Fn(&Directive) -> Option<T>) -> Option<T> {
        let (file, line) = (place.file.as_ref()?, place.line?);
        let scan = || match read(file) {
            Some(text) if ends_in(file, C_ENDINGS) => c::directives(&text).into(),
            Some(text) if ends_in(file, FORTRAN_ENDINGS) => fortran::directives(&text).into(),
            _ => Rc::default(),
        };
        let directives = self.0.borrow_mut().entry(file.clone()).or_insert_with(scan).clone();
        directives.iter().rev().filter(|directive| directive.lines.contains(&line)).find_map(test)
    }

    /// gcc tells the runtime nothing of a static loop, but its code has the loop's lines.
    pub fn loop_around(&self, place: &Place) -> Option<Loop> {
        self.find(place, |directive| {
            let place = || Place { line: Some(*directive.lines.start()), ..place.clone() };
            directive.is_loop().then(|| Loop { place: place(), is_combined: directive.is("parallel") })
        })
    }

    /// Compilers tell the runtime the same for `depend(out)` and `depend(inout)`. This gives the one that a task has on
    /// any of `variables`, if the source leaves no doubt.
    pub fn writing_clause(&self, task: &Place, variables: &[String]) -> Option<&'static str> {
        let kind = |directive: &Directive| {
            let only = |mut kinds: Vec<&'static str>| {
                kinds.dedup();
                (kinds.len() == 1).then(|| kinds[0])
            };
            let names_any = |list| words(list).any(|word| variables.iter().any(|variable| variable == word));
            let naming = directive.writing_clauses().filter(|clause| names_any(clause.1));
            only(directive.writing_clauses().map(|it| it.0).collect()).or_else(|| only(naming.map(|it| it.0).collect()))
        };
        self.find(task, |directive| directive.text.contains("depend").then(|| kind(directive)))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes a random statement that begins on a new line.
    fn statement(random: &mut fastrand::Rng, depth: u32, out: &mut String) {
        let (opening, inside, closing) = match random.u32(..if depth == 0 { 3 } else { 8 }) {
            0 => ("x = f(\"};\", '}', (struct s){1}); // }", 0, ""),
            1 => ("/* for (;;) {\n#pragma omp for\n*/ y = 1'000;", 0, ""),
            2 => ("#pragma omp atomic\nz++;", 0, ""),
            3 => ("{", random.u32(..3), "\n}"),
            4 => ("for (int i = 0; i < n(); i++)", 1, ""),
            5 => ("if (x) {} else", 1, ""),
            6 => ("do", 1, "\nwhile (x);"),
            _ => ("while (x)", 1, ""),
        };
        *out += &format!("\n{opening}");
        (0..inside).for_each(|_| statement(random, depth - 1, out));
        *out += closing;
    }

    fn loops(directives: Vec<Directive>) -> Vec<RangeInclusive<u32>> {
        directives.into_iter().filter(Directive::is_loop).map(|directive| directive.lines).collect()
    }

    #[test]
    fn a_loop_in_c_ends_where_its_statement_does() {
        let mut random = fastrand::Rng::with_seed(25);
        for _ in 0..500 {
            let mut text = String::from("{\r\n  #  pragma omp for \\\r\n nowait\r\nfor (;;)");
            statement(&mut random, 4, &mut text);
            let last = text.lines().count() as u32;
            statement(&mut random, 2, &mut text);
            assert_eq!(loops(c::directives(&text)), [2..=last], "{text}");
        }
    }

    #[test]
    fn a_loop_in_fortran_ends_at_its_own_end_or_label() {
        let free = "!$OMP DO &\n!$omp schedule(static)\nrows: do i = 1, n\n done = 1\n DO WHILE (x)\n enddo\nend do rows\n!$omp end do";
        let fixed = "c$omp parallel do\n      do 10 i = 1, n\n      do 10 j = 1, n\nc do\n   10 continue\n      x = 1";
        assert_eq!([free, fixed].map(|text| loops(fortran::directives(text))), [[1..=7], [1..=5]]);
    }

    #[test]
    fn scraps_of_source_give_only_lines_that_exist() {
        let scraps = [
            "\n#pragma omp for",
            "\n!$omp do",
            "\n",
            "\\",
            "&",
            "\"",
            "'",
            "/*",
            "(",
            "}",
            "{",
            " do ",
            "else",
            "é",
            "10",
        ];
        let mut random = fastrand::Rng::with_seed(25);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..40)).map(|_| scraps[random.usize(..scraps.len())]).collect();
            for lines in [c::directives(&text), fortran::directives(&text)].into_iter().flat_map(loops) {
                assert!(!lines.is_empty() && *lines.end() as usize <= text.lines().count() + 1, "{text}");
            }
        }
    }
}
