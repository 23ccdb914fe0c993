//! Affinity formats: `%0.4n`, `%{thread_affinity}` and the like.

use super::Participant;
use crate::config::{Dialect, process};
use crate::message;
use crate::os::cpus::CpuSet;
use crate::os::uncancellably;

/// The widest field.
const MAX_WIDTH: usize = 1 << 20;

const FIELDS: [(u8, &str); 10] = [
    (b't', "team_num"),
    (b'T', "num_teams"),
    (b'L', "nesting_level"),
    (b'n', "thread_num"),
    (b'N', "num_threads"),
    (b'a', "ancestor_tnum"),
    (b'H', "host"),
    (b'P', "process_id"),
    (b'i', "native_thread_id"),
    (b'A', "thread_affinity"),
];

/// Fills in a format. `field` gives the text for a field's letter.
fn expand(mut format: &[u8], field: impl Fn(u8) -> String) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some(&byte) = format.split_off_first() {
        let mut skip = |mark: u8| format.first() == Some(&mark) && format.split_off_first().is_some();
        if byte != b'%' || skip(b'%') {
            text.push(byte);
            continue;
        }
        let (zeros, right) = (skip(b'0'), skip(b'.'));
        let digits =
            format.split_off(..format.iter().take_while(|byte| byte.is_ascii_digit()).count()).unwrap_or_default();
        let width = digits.iter().fold(0, |width, digit| MAX_WIDTH.min(width * 10 + usize::from(digit - b'0')));
        let letter = match format.split_off_first() {
            Some(b'{') => {
                let name =
                    format.split_off(..format.iter().take_while(|&&byte| byte != b'}').count()).unwrap_or_default();
                format.split_off_first();
                FIELDS.iter().find(|field| field.1.as_bytes() == name)
            }
            letter => FIELDS.iter().find(|field| Some(&field.0) == letter),
        };
        let value = letter.map_or_else(|| "undefined".into(), |&(letter, _)| field(letter));
        let is_zero_padded = zeros && right && letter.is_some_and(|field| !b"HA".contains(&field.0));
        let prefix =
            ["-", "0x"].into_iter().find(|prefix| is_zero_padded && value.starts_with(prefix)).map_or(0, str::len);
        let padding = std::iter::repeat_n(if is_zero_padded { b'0' } else { b' ' }, width.saturating_sub(value.len()));
        let (before, after) = value.as_bytes().split_at(if right { prefix } else { value.len() });
        text.extend(before.iter().copied().chain(padding).chain(after.iter().copied()));
    }
    text
}

impl Participant {
    /// This thread's affinity in `format`, or if that is empty in the format that is set.
    pub fn capture_affinity(&self, format: &[u8], dialect: Dialect) -> Vec<u8> {
        let (member, team) = (self.member(), self.team());
        let field = |letter| match letter {
            b't' => team.league().0.to_string(),
            b'T' => team.league().1.to_string(),
            b'L' => team.level().to_string(),
            b'n' => member.number().to_string(),
            b'N' => member.size().to_string(),
            b'a' => team
                .level()
                .checked_sub(1)
                .and_then(|level| member.ancestor(level))
                .map_or(-1, |it| it.number() as i32)
                .to_string(),
            b'H' => rustix::system::uname().nodename().to_string_lossy().into(),
            b'P' => std::process::id().to_string(),
            b'i' if dialect.conventions().shows_kernel_id => rustix::thread::gettid().to_string(),
            // SAFETY: no preconditions.
            b'i' => format!("{:#x}", unsafe { libc::pthread_self() }),
            _ => {
                self.place();
                CpuSet::of_this_thread().to_string()
            }
        };
        if format.is_empty() { expand(&process::affinity_format(dialect), field) } else { expand(format, field) }
    }

    pub fn display_affinity(&self, format: &[u8], dialect: Dialect) {
        let mut line = self.capture_affinity(format, dialect);
        line.push(b'\n');
        if !dialect.conventions().displays_on_stdout {
            return message::to_stderr(&String::from_utf8_lossy(&line));
        }
        unsafe extern "C" {
            static stdout: *mut libc::FILE;
        }
        // SAFETY: the pointer and length are the line's. C's own stream keeps it in order with the program's output.
        uncancellably(|| unsafe { libc::fwrite(line.as_ptr().cast(), 1, line.len(), stdout) });
    }
}

#[cfg(test)]
mod tests {
    fn expand(format: &str) -> String {
        let field = |letter| String::from(if letter == b'a' { "-1" } else { "7" });
        String::from_utf8_lossy(&super::expand(format.as_bytes(), field)).into()
    }

    #[test]
    fn fields_are_padded_as_the_standard_says() {
        assert_eq!(expand("%n|%3n|%.3n|%0.3{thread_num}|%0.4a|%%|%q|%{x}"), "7|7  |  7|007|-001|%|undefined|undefined");
    }

    #[test]
    fn any_text_is_a_format() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let format: String = (0..random.usize(..8))
                .map(|_| random.choice(['%', '0', '.', '9', '{', '}', 'n', 'é']).unwrap())
                .collect();
            assert!(expand(&format).len() <= super::MAX_WIDTH + 80);
        }
    }
}
