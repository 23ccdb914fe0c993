//! Prints the sites of a recording.

use ferromp_profiler::recording::{Recording, Site};

fn main() -> std::io::Result<()> {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: dump FILE.recording");
        return Ok(());
    };
    // SAFETY: the user names the recording of a process that has ended.
    let recording = unsafe { Recording::open(path.as_ref()) }?;
    for number in 0..recording.lanes().count() {
        for site in recording.list::<Site>(number) {
            println!(
                "thread {number}: {:?} at {:#x}, {} times, {} ns",
                site.key.kind(),
                site.key.code,
                site.count,
                site.nanos
            );
        }
    }
    Ok(())
}
