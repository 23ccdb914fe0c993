//! A Rust program on the safe API, whose task waits for a mutex that its creator holds.

use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[rustfmt::skip]
fn main() {
    let (mutex, has_begun) = (Mutex::new(()), AtomicBool::new(false));
    println!("started");
    omp_runtime::parallel_with(2, |team| { /* region */
        if black_box(team.number()) == 0 {
            let _held = mutex.lock();
            omp_runtime::scope(|scope| { /* scope */
                scope.spawn(|_| { /* task */
                    has_begun.store(true, SeqCst);
                    drop(mutex.lock()); /* lock */
                });
                while !has_begun.load(SeqCst) {
                    std::thread::yield_now();
                }
            });
        }
    });
}
