//! What a run printed, and whether another run printed something else.
//!
//! Equal runs show what is noise: single words, the order of the lines, or whole lines.

use regex::bytes::Regex;
use serde::Serialize;
use std::collections::HashSet;
use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

/// Longer lines are taken in pieces.
const LONGEST_LINE: u64 = 2000;
/// After this many lines, each full block of lines is kept as a checksum.
const WHOLE_LINES: usize = 5000;
const BLOCK: usize = 1000;
/// The runtimes' own messages differ, and are not the job's.
const RUNTIME_PREFIXES: [&[u8]; 3] = [b"ferromp: ", b"libgomp: ", b"OMP: "];

const NUMBER: &str = r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[ed][-+]?[0-9]+)?";
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"(?i-u)0x[0-9a-f]+|{NUMBER}|[a-z_][a-z_0-9]*|\S")).expect("it is valid"));
/// A time that is printed with few digits may well be the same in equal runs, so it is known by its words as well.
static TIMING: LazyLock<Regex> = LazyLock::new(|| {
    let (names, units) = ("time|elapsed|took|seconds", "[mun]?s|[mu]?secs?|(?:milli|micro)?seconds?");
    let clock = r"\b[0-9]+:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?";
    Regex::new(&format!(
        r"(?i-u)(?:\b(?:{names})[ :=]+)?{clock}|\b(?:{names})[ :=]+{NUMBER}(?: *(?:{units})\b)?|{NUMBER} *(?:{units})\b"
    ))
    .expect("it is valid")
});

type Line = Vec<u8>;

#[derive(PartialEq)]
pub struct Printed {
    /// Standard output and standard error.
    streams: [Vec<Line>; 2],
}

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// The first line that differs, on either side. None where there is no such line.
    pub expected: Option<String>,
    pub found: Option<String>,
}

impl Printed {
    /// Lines that match one of the `ignored` patterns are left out.
    pub fn read(output: impl BufRead, errors: impl BufRead, ignored: &[Regex]) -> io::Result<Self> {
        Ok(Self { streams: [read_lines(output, ignored)?, read_lines(errors, ignored)?] })
    }
}

fn read_lines(mut stream: impl BufRead, ignored: &[Regex]) -> io::Result<Vec<Line>> {
    let (mut lines, mut block) = (Vec::new(), Vec::new());
    loop {
        let mut line = Vec::new();
        if stream.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            lines.append(&mut block);
            return Ok(lines);
        }
        line.truncate(line.trim_ascii_end().len());
        let is_from_runtime = RUNTIME_PREFIXES.iter().any(|prefix| line.starts_with(prefix));
        if line.is_empty() || is_from_runtime || ignored.iter().any(|pattern| pattern.is_match(&line)) {
            continue;
        }
        (if lines.len() < WHOLE_LINES { &mut lines } else { &mut block }).push(line);
        if block.len() == BLOCK {
            let checksum = crc32fast::hash(&std::mem::take(&mut block).join(&b'\n'));
            lines.push(format!("[{BLOCK} lines with the checksum {checksum}]").into());
        }
    }
}

/// Something in `others` that the outputs of some `equal` runs do not explain.
pub fn difference(equal: &[Printed], others: &[Printed]) -> Option<Difference> {
    let others: Vec<_> = others.iter().filter(|other| !equal.contains(other)).collect();
    (0..2).filter(|_| !others.is_empty()).find_map(|stream| {
        let pattern = Pattern::of(equal.iter().map(|printed| &printed.streams[stream][..]).collect())?;
        others.iter().find_map(|other| pattern.difference(&other.streams[stream]))
    })
}

/// What equal runs have in common, in one stream.
enum Pattern<'a> {
    /// The runs have equally many lines. They are sorted if their order varies.
    Table { runs: Vec<Vec<&'a Line>>, is_sorted: bool },
    /// The number of lines varies, and these are in every run.
    Constants(Vec<&'a Line>),
}

fn arrange(lines: &[Line], is_sorted: bool) -> Vec<&Line> {
    let mut lines: Vec<_> = lines.iter().collect();
    if is_sorted {
        lines.sort_unstable();
    }
    lines
}

impl<'a> Pattern<'a> {
    fn of(runs: Vec<&'a [Line]>) -> Option<Self> {
        let first = *runs.first()?;
        if runs.iter().any(|run| run.len() != first.len()) {
            let sets: Vec<HashSet<_>> = runs.iter().map(|run| run.iter().collect()).collect();
            return Some(Self::Constants(first.iter().filter(|it| sets.iter().all(|set| set.contains(it))).collect()));
        }
        let [plain, sorted] = [false, true].map(|sort| runs.iter().map(|run| arrange(run, sort)).collect::<Vec<_>>());
        let agreement = |runs: &[Vec<&Line>]| -> usize {
            runs.iter().map(|run| run.iter().zip(&runs[0]).filter(|(a, b)| a == b).count()).sum()
        };
        let is_sorted = agreement(&sorted) > agreement(&plain);
        Some(Self::Table { runs: if is_sorted { sorted } else { plain }, is_sorted })
    }

    fn difference(&self, lines: &[Line]) -> Option<Difference> {
        let (expected, found) = match self {
            Self::Constants(constants) => {
                let found: HashSet<_> = lines.iter().map(|line| untimed(line)).collect();
                (Some(*constants.iter().find(|line| !found.contains(&untimed(line)))?), None)
            }
            Self::Table { runs, is_sorted } => {
                let lines = arrange(lines, *is_sorted);
                let differs = |&row: &usize| {
                    let equal: Option<Vec<_>> = runs.iter().map(|run| run.get(row).copied()).collect();
                    equal.zip(lines.get(row)).is_none_or(|(equal, line)| !is_explained(&equal, line))
                };
                let row = (0..lines.len().max(runs[0].len())).find(differs)?;
                (runs[0].get(row).copied(), lines.get(row).copied())
            }
        };
        let text = |line: &Line| String::from_utf8_lossy(line).into_owned();
        Some(Difference { expected: expected.map(text), found: found.map(text) })
    }
}

/// A line's words, without its timings. Spaces do not count, as their number follows the width of the figures.
fn untimed(line: &[u8]) -> Vec<Line> {
    WORD.find_iter(&TIMING.replace_all(line, b" ")).map(|word| word.as_bytes().into()).collect()
}

/// Whether `line` differs from the same line of equal runs only in words in which they differ among themselves.
fn is_explained(equal: &[&Line], line: &Line) -> bool {
    if equal.contains(&line) {
        return true;
    }
    let (equal, words): (Vec<_>, _) = (equal.iter().map(|line| untimed(line)).collect(), untimed(line));
    let first = &equal[0];
    let varies = |column: usize| equal.iter().any(|other| other[column] != first[column]);
    equal.iter().any(|other| other.len() != first.len())
        || words.len() == first.len() && (0..words.len()).all(|column| words[column] == first[column] || varies(column))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differs(equal: &[&str], other: &str) -> bool {
        let read = |text: &&str| Printed::read(text.as_bytes(), &b""[..], &[]).unwrap();
        difference(&equal.iter().map(read).collect::<Vec<_>>(), &[read(&other)]).is_some()
    }

    #[test]
    fn noise_hides_no_result_beside_it() {
        let cases: [(&[&str], &str, &str); 8] = [
            (&["time: 19:59:59 sum 7"], "time: 20:00:00 sum 7", "time: 19:59:59 sum 8"),
            (&["sum=7 rate=1.5e3", "sum=7 rate=998"], "sum=7 rate=  12.25", "sum=8 rate=998"),
            (&["sum 7 in 0.1 s"], "sum 7 in 12 ms", "sum 8 in 0.1 s"),
            (&["Time: 0.1, sum 7"], "Time: 0.2, sum 7", "Time: 0.1, sum 70"),
            (&["a\nb\nsum 7", "b\na\nsum 7"], "sum 7\nb\na", "a\nb\nsum 8"),
            (&["50%\nsum 7", "30%\n60%\nsum 7"], "sum 7", "50%\nsum 8"),
            (&["at 0x7fa0 sum 7", "at 0x71b2 sum 7"], "at 0x7ccc sum 7", "at 0x7fa0 sum -7"),
            (&["sum 7"], "ferromp: a warning\nsum 7", "sum 7\nsum 7"),
        ];
        for (equal, same, wrong) in cases {
            assert!(!differs(equal, same) && differs(equal, wrong) && differs(equal, ""), "{equal:?}");
        }
    }

    #[test]
    fn a_steady_order_counts() {
        assert!(differs(&["a\nb", "a\nb"], "b\na"));
    }

    #[test]
    fn one_wrong_number_is_found_anywhere_in_a_long_output_with_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let length = random.usize(1..12_000);
            let wrong = random.usize(..length);
            let mut output = |wrong: Option<usize>| {
                let rows = (0..length).map(|row| format!("row {row} = {}\n", u8::from(Some(row) == wrong)));
                format!("process {}\n{}", random.u32(..), rows.collect::<String>())
            };
            let [first, second, right, wrong] = [None, None, None, Some(wrong)].map(&mut output);
            assert!(!differs(&[&first, &second], &right) && differs(&[&first, &second], &wrong));
        }
    }
}
