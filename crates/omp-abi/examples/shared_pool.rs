//! Starts one region as gcc's code would and one from Rust, and shows that the same threads run both.

use omp_abi as _;
use std::collections::HashSet;
use std::sync::Mutex;
use std::thread::ThreadId;

type Seen = Mutex<HashSet<ThreadId>>;

#[expect(improper_ctypes, reason = "the runtime only passes the pointer on")]
unsafe extern "C" {
    fn GOMP_parallel(body: extern "C" fn(&Seen), data: &Seen, threads: u32, flags: u32);
}

extern "C" fn note_thread(seen: &Seen) {
    seen.lock().unwrap().insert(std::thread::current().id());
}

fn main() {
    let seen = Seen::default();
    // SAFETY: this is the call that gcc emits for `#pragma omp parallel num_threads(4)`.
    unsafe { GOMP_parallel(note_thread, &seen, 4, 0) };
    omp_runtime::parallel_with(4, |_| note_thread(&seen));
    println!("two regions of 4 ran on {} threads", seen.into_inner().unwrap().len());
}
