//! Prints the sites of a recording.

use ferromp_profiler::recording::Recording;

fn main() -> std::io::Result<()> {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: dump FILE.recording");
        return Ok(());
    };
    for (number, thread) in Recording::read(path.as_ref())?.threads.iter().enumerate() {
        for site in &thread.sites {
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
