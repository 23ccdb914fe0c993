//! A damaged image gives errors: no panic, no endless walk.

use ompd::{Error, Memory, Runtime, Subject, VARIABLES};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

/// The aligned words that a full walk reads, taken from this process when they are first asked for.
#[derive(Default)]
struct Image {
    words: RefCell<BTreeMap<u64, u64>>,
    live: Option<std::fs::File>,
    reads: Cell<u32>,
}

impl Memory for &Image {
    fn symbol(&self, name: &CStr) -> Option<u64> {
        let is_root = name == omp_sys::layout::ROOT_SYMBOL;
        Some(if is_root {
            &raw const omp_runtime::raw::ROOT as u64
        } else {
            &raw const omp_runtime::raw::LAYOUT as u64
        })
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.reads.update(|reads| reads + 1);
        assert!(self.reads.get() < 2_000_000, "the walk does not end");
        bytes.iter_mut().zip(address..u64::MAX).all(|(byte, at)| {
            let (mut words, mut word) = (self.words.borrow_mut(), [0; 8]);
            if !words.contains_key(&(at & !7))
                && self.live.as_ref().is_some_and(|live| live.read_exact_at(&mut word, at & !7).is_ok())
            {
                words.insert(at & !7, u64::from_ne_bytes(word));
            }
            words.get(&(at & !7)).map(|word| *byte = word.to_ne_bytes()[at as usize % 8]).is_some()
        })
    }
}

/// Asks everything, and gives the answers' errors.
fn walk(image: &Image) -> Result<Vec<Error>, Error> {
    let (runtime, mut errors) = (Runtime::open(image)?, Vec::new());
    errors.extend(runtime.settings().err());
    for thread in runtime.threads()? {
        errors.extend(runtime.activity(thread).err());
        errors.extend(runtime.kernel_id(thread).and_then(|id| runtime.thread_by_kernel_id(id)).err());
        for task in runtime.task_stack(thread)? {
            let team = runtime.team_of(task)?;
            errors.extend(
                [runtime.ancestors(task).err(), runtime.enclosing_teams(team).err(), runtime.task_frames(task).err()]
                    .into_iter()
                    .flatten(),
            );
            errors.extend(runtime.unfulfilled_tasks(team).err());
            errors.extend(runtime.successors(task).err());
            for number in 0..runtime.team_size(team)?.min(8) {
                errors.extend(runtime.queue(team, number).err());
                errors.extend(
                    [runtime.thread_in(team, number).err(), runtime.queued_tasks(team, number).err()]
                        .into_iter()
                        .flatten(),
                );
            }
            for subject in [Subject::Process, Subject::Thread(thread), Subject::Team(team), Subject::Task(task)] {
                errors.extend(
                    VARIABLES
                        .iter()
                        .filter_map(|variable| runtime.value(variable, subject).err())
                        .filter(|&error| error != Error::BadInput),
                );
            }
        }
    }
    Ok(errors)
}

fn snapshot() -> BTreeMap<u64, u64> {
    let words = Mutex::new(BTreeMap::new());
    let take = || {
        let image = Image { live: std::fs::File::open("/proc/self/mem").ok(), ..Image::default() };
        assert_eq!(walk(&image), Ok(Vec::new()));
        *words.lock().unwrap() = image.words.take();
    };
    // The others stand still outside the runtime, so the records do not change while they are read.
    let gate = std::sync::Barrier::new(3);
    omp_runtime::parallel_with(3, |team| {
        gate.wait();
        if team.number() == 1 {
            omp_runtime::parallel_with(1, |_| omp_runtime::scope(|scope| scope.spawn(|_| take())));
        }
        gate.wait();
    });
    words.into_inner().unwrap()
}

#[test]
fn damage_gives_only_errors() {
    let words = snapshot();
    let (addresses, values): (Vec<u64>, Vec<u64>) = words.iter().unzip();
    let (mut random, mut seen) = (fastrand::Rng::with_seed(5), Vec::new());
    for _ in 0..400 {
        let mut damaged = words.clone();
        for _ in 0..random.usize(1..12) {
            // Another word's value makes cycles and confuses one record with another.
            let choices = [0, u64::MAX, random.u64(..), random.u64(..70_000), values[random.usize(..values.len())]];
            damaged.insert(addresses[random.usize(..addresses.len())], choices[random.usize(..5)]);
        }
        seen.extend(walk(&Image { words: damaged.into(), ..Image::default() }).unwrap_or_else(|error| vec![error]));
    }
    for error in [Error::Incompatible, Error::Unreadable, Error::Damaged] {
        assert!(seen.contains(&error), "no damage led to {error:?}");
    }
}
