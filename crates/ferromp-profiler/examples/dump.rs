//! Prints the sites of a recording.

fn main() -> std::io::Result<()> {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: dump FILE.recording");
        return Ok(());
    };
    let recording = ferromp_profiler::recording::Recording::open(path.as_ref())?;
    for (number, lane) in recording.lanes().enumerate() {
        for site in lane.sites.iter().filter(|site| site.is_used()) {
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
