//! Standard streams that were closed when we started stay closed for the program.

/// Rust opens `/dev/null` on each closed one before `main`. This does so first, in a way that `exec` undoes.
#[used]
#[unsafe(link_section = ".init_array")]
static FILL_UNTIL_EXEC: extern "C" fn() = {
    extern "C" fn fill() {
        for stream in 0..=libc::STDERR_FILENO {
            // SAFETY: the path is a C string. `open` takes the lowest free descriptor, which is this one.
            unsafe {
                if libc::fcntl(stream, libc::F_GETFD) < 0 {
                    libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
                }
            }
        }
    }
    fill
};
