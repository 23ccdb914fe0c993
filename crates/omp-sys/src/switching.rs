//! The files in a prefix's `lib` folder that switch a program to the runtime.

pub const RUNTIME: &str = "libomp.so";

/// A library that has libgomp's name and symbol versions, and leaves all work to the runtime. Tools such as
/// threadpoolctl tell runtimes by the names of their files.
pub const GNU_FRONT: &str = "switch/libgomp.so.1";

/// That library's own name starts so, and has `LONGEST_NAME` bytes. A copy can take any other name in its place.
pub const BLANK_NAME: &str = "libferromp-front-";
pub const LONGEST_NAME: usize = 255;

/// With one of `USUAL_NAMES` after it, a copy that has that name already.
pub const NAMED_FRONT: &str = "switch/as-";
pub const USUAL_NAMES: [&str; 3] = ["libgomp.so.1", "libomp.so", "libiomp5.so"];

/// The library that switches a process which has no auditor.
pub const PRELOAD: &str = "switch/preload.so";

/// The script that switches a running Python.
pub const PYTHON: &str = "switch/in_python.py";

/// The library for `LD_AUDIT`. The loader fills in `$PLATFORM`, so a 32-bit program finds one that it can load.
pub const AUDITOR: &str = "switch/$PLATFORM/audit.so";

/// The loader skips a longer entry of `LD_AUDIT` without a word.
pub const LONGEST_AUDITOR_PATH: usize = 254;

/// With this variable, the loader's list of a program's libraries shows them as they would be switched.
pub const LIST_SWITCHED: &str = "_FERROMP_LIST_SWITCHED";

/// The variable that leaves a command and its children on their own runtime.
pub const OFF: &str = "FERROMP_OFF";
/// What to say of a value that `is_off` does not know.
pub const BAD_OFF: &str = "FERROMP_OFF is ignored, because its value is none of 1, true, yes, on, 0, false, no and off";

/// What a value of `FERROMP_OFF` says, or None if it is not legal.
pub fn is_off(mut value: &[u8]) -> Option<bool> {
    while let [b'"' | b'\'', rest @ ..] | [rest @ .., b'"' | b'\''] = value.trim_ascii() {
        value = rest;
    }
    let is_among = |words: &str| words.split(',').any(|word| value.trim_ascii().eq_ignore_ascii_case(word.as_bytes()));
    if is_among("1,true,yes,on") { Some(true) } else { is_among(",0,false,no,off").then_some(false) }
}

#[test]
fn off_is_read_as_people_type_it() {
    for (value, meaning) in
        [("1", true), (" \"True\"\r", true), ("' on '", true), ("", false), ("\"\"", false), ("NO", false)]
    {
        assert_eq!(is_off(value.as_bytes()), Some(meaning), "{value:?}");
    }
    assert_eq!(is_off(b"2"), None);
}
