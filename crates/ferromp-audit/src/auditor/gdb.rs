//! gdb starts its subject with `$SHELL -c "exec PROGRAM"`, and counts the calls of `execve`. If the user's `LD_PRELOAD`
//! made us restart that shell, gdb would take the shell for the program. So the shell goes without those libraries,
//! which are meant for the program.

use crate::os;
use crate::start::Start;

pub fn is_its_shell(start: Start) -> bool {
    let mut arguments = start.arguments().skip(1);
    arguments.next() == Some(b"-c")
        && arguments.next().is_some_and(|line| line.starts_with(b"exec "))
        && tracer_is_gdb() == Some(true)
}

fn tracer_is_gdb() -> Option<bool> {
    let status = os::read(c"/proc/self/status")?;
    let tracer = status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"TracerPid:\t"))?;
    Some(os::read([b"/proc/", tracer, b"/comm"].concat())?.windows(3).any(|letters| letters == b"gdb"))
}
