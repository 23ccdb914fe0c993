//! Lists the threads of this very process from inside a region.

use std::ffi::CStr;
use std::fs::File;
use std::os::unix::fs::FileExt;

struct OwnProcess(File);

impl ompd::Memory for OwnProcess {
    fn symbol(&self, name: &CStr) -> Option<u64> {
        let addresses = [&raw const omp_runtime::raw::LAYOUT as u64, &raw const omp_runtime::raw::ROOT as u64];
        [c"ferromp_debug_layout", c"ferromp_debug_root"]
            .iter()
            .position(|known| *known == name)
            .map(|index| addresses[index])
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.0.read_exact_at(bytes, address).is_ok()
    }
}

fn list() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = ompd::Runtime::open(OwnProcess(File::open("/proc/self/mem")?))?;
    for thread in runtime.threads()? {
        let number = runtime.thread_number(runtime.current_task(thread)?)?;
        println!("thread {number}: {:?}", runtime.activity(thread)?.state);
    }
    Ok(())
}

fn main() {
    omp_runtime::parallel_with(3, |team| {
        team.barrier();
        team.single(|| list().expect("the process can read itself"));
    });
}
