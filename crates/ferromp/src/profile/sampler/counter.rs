//! The kernel's own sampling of a thread, on a timer of CPU time. It needs no hardware counter, and the thread gets no
//! signal and never stops.

use super::Snapshot;
use crate::symbols::Mapping;
use crate::unwind::Registers;
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::{self as perf, perf_event_attr, perf_event_mmap_page};
use perf_event_open_sys::{ioctls, perf_event_open};
use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// In nanoseconds, and odd so that no program keeps step. The last follows after `FIRST_SAMPLES`, so that a short run
/// has enough samples and a long one pays little.
const FIRST_PERIOD: u64 = 3_947_000;
const LAST_PERIOD: u64 = 2 * FIRST_PERIOD;
const FIRST_SAMPLES: u64 = 100;
/// Changing the period takes a descriptor, so later threads begin with the last period.
const MOST_DESCRIPTORS: usize = 256;
/// A sample also stands for those that were dropped before it, in the kernel or in a full ring; but only for so many.
const MOST_PERIODS: u64 = 8;
/// The bytes of stack in a sample, and of the ring. A process's first thread has the callers of the regions too.
const FIRST_THREAD_SIZES: (u32, usize) = (60 << 10, 1 << 20);
const OTHER_THREAD_SIZES: (u32, usize) = (15 << 10, 1 << 18);

/// Relaxed: only a count.
static OPENED: AtomicUsize = AtomicUsize::new(0);

/// The general registers and the program counter.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 0xff_01ff;

#[cfg(target_arch = "x86_64")]
fn registers(words: &[u64]) -> Option<(Registers, Option<[u64; 16]>)> {
    let (&[ax, bx, cx, dx, si, di, fp, sp, pc], numbered) = words.split_first_chunk()?;
    let general = [&[ax, cx, dx, bx, sp, fp, si, di], numbered].concat();
    Some((Registers { pc, sp, fp, lr: 0 }, general.try_into().ok()))
}

/// The frame pointer, the link register, the stack pointer and the program counter.
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 0xf << 29;

#[cfg(target_arch = "aarch64")]
fn registers(words: &[u64]) -> Option<(Registers, Option<[u64; 16]>)> {
    let &[fp, lr, sp, pc] = words.first_chunk()?;
    Some((Registers { pc, sp, fp, lr }, None))
}

pub enum Event {
    Sample(Snapshot),
    /// The thread has mapped code at this time.
    Mapped(u64, Mapping),
}

impl Event {
    pub fn time(&self) -> u64 {
        match self {
            Self::Sample(snapshot) => snapshot.time,
            Self::Mapped(time, _) => *time,
        }
    }
}

fn open_event(thread: u32, period: u64, (stack_bytes, ring_bytes): (u32, usize)) -> io::Result<OwnedFd> {
    let mut event = perf_event_attr {
        type_: perf::PERF_TYPE_SOFTWARE,
        size: perf::PERF_ATTR_SIZE_VER5,
        config: perf::PERF_COUNT_SW_TASK_CLOCK.into(),
        sample_type: u64::from(
            perf::PERF_SAMPLE_TIME
                | perf::PERF_SAMPLE_READ
                | perf::PERF_SAMPLE_REGS_USER
                | perf::PERF_SAMPLE_STACK_USER,
        ),
        sample_regs_user: REGISTERS,
        sample_stack_user: stack_bytes,
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    event.__bindgen_anon_1.sample_period = period;
    // Nobody waits to be woken.
    event.__bindgen_anon_2.wakeup_watermark = ring_bytes as u32;
    event.set_watermark(1);
    event.set_use_clockid(1);
    event.set_mmap(1);
    event.set_sample_id_all(1);
    event.set_exclude_hv(1);
    let mut open = |excludes_kernel| {
        event.set_exclude_kernel(excludes_kernel);
        // SAFETY: the record is valid for the call, and a descriptor that it gives is new.
        unsafe {
            let descriptor = perf_event_open(&mut event, thread as i32, -1, -1, perf::PERF_FLAG_FD_CLOEXEC.into());
            if descriptor < 0 { Err(io::Error::last_os_error()) } else { Ok(OwnedFd::from_raw_fd(descriptor)) }
        }
    };
    // Most users may not sample a thread while it is in the kernel.
    open(0).or_else(|_| open(1))
}

/// Containers and some distributions refuse counters, and a user may have no locked memory left for their rings.
pub fn is_allowed() -> bool {
    Counter::open(0, true).is_ok()
}

pub struct Counter {
    /// The ring alone keeps the counter alive.
    descriptor: Option<OwnedFd>,
    /// A page for control, and then the ring.
    map: MmapRaw,
    ring_bytes: usize,
    period: u64,
    samples: u64,
    /// The thread's CPU time at the last sample.
    counted: u64,
}

impl Counter {
    pub fn open(thread: u32, is_first: bool) -> io::Result<Self> {
        let sizes = if is_first { FIRST_THREAD_SIZES } else { OTHER_THREAD_SIZES };
        let may_keep = OPENED.fetch_add(1, Relaxed) < MOST_DESCRIPTORS;
        let period = if may_keep { FIRST_PERIOD } else { LAST_PERIOD };
        let descriptor = open_event(thread, period, sizes)?;
        // SAFETY: only asks.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let map = MmapOptions::new().len(page + sizes.1).map_raw(&descriptor)?;
        Ok(Self {
            descriptor: may_keep.then_some(descriptor),
            map,
            ring_bytes: sizes.1,
            period,
            samples: 0,
            counted: 0,
        })
    }

    /// How far the kernel has written, and how far we have read.
    fn positions(&self) -> [&AtomicU64; 2] {
        let page = self.map.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the mapping begins with that record, and both sides treat these fields as atomic.
        unsafe { [AtomicU64::from_ptr(&raw mut (*page).data_head), AtomicU64::from_ptr(&raw mut (*page).data_tail)] }
    }

    /// Part of a record that has not been given back to the kernel.
    fn bytes(&self, position: u64, length: usize) -> Vec<u8> {
        let (start, length) = (position as usize % self.ring_bytes, length.min(self.ring_bytes));
        let first = length.min(self.ring_bytes - start);
        // SAFETY: both parts lie in the ring, and the kernel leaves them alone until the tail has passed them.
        unsafe {
            let ring = self.map.as_ptr().add(self.map.len() - self.ring_bytes);
            [std::slice::from_raw_parts(ring.add(start), first), std::slice::from_raw_parts(ring, length - first)]
                .concat()
        }
    }

    fn words(&self, position: u64, count: usize) -> Vec<u64> {
        self.bytes(position, 8 * count).as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect()
    }

    /// Takes all that has happened since the last call.
    pub fn drain(&mut self) -> Vec<Event> {
        // Acquire: the records before the head are whole. Only we write the tail.
        let [head, mut tail] = self.positions().map(|position| position.load(Acquire));
        let mut events = Vec::new();
        while tail < head {
            let (kind, misc, size): (u32, u16, u16) = {
                let header = self.words(tail, 1)[0];
                (header as u32, (header >> 32) as u16, (header >> 48) as u16)
            };
            let is_in_user_code = u32::from(misc) & perf::PERF_RECORD_MISC_CPUMODE_MASK == perf::PERF_RECORD_MISC_USER;
            events.extend(match kind {
                perf::PERF_RECORD_SAMPLE => self.sample(tail + 8, is_in_user_code),
                perf::PERF_RECORD_MMAP => mapping(&self.bytes(tail, size.into())),
                _ => None,
            });
            tail += u64::from(size.max(8));
        }
        // Release: the kernel may write over the records only now.
        self.positions()[1].store(head, Release);
        self.slow_down();
        events
    }

    /// The time, the CPU time, the kind of registers, those, and then the stack between its room and its length.
    fn sample(&mut self, position: u64, is_in_user_code: bool) -> Option<Event> {
        let count = 3 + REGISTERS.count_ones() as usize + 1;
        let words = self.words(position, count);
        let [time, counted, abi, ref values @ .., room] = words[..] else { return None };
        if abi != u64::from(perf::PERF_SAMPLE_REGS_ABI_64) || room == 0 {
            return None;
        }
        let start = position + 8 * count as u64;
        let stack = self.bytes(start, self.words(start + room, 1)[0].min(room) as usize);
        let nanos =
            counted.saturating_sub(std::mem::replace(&mut self.counted, counted)).min(MOST_PERIODS * self.period);
        let (registers, general) = registers(values)?;
        self.samples += 1;
        Some(Event::Sample(Snapshot { time, nanos, registers, general: general.filter(|_| is_in_user_code), stack }))
    }

    fn slow_down(&mut self) {
        let Some(descriptor) = self.descriptor.take_if(|_| self.samples >= FIRST_SAMPLES) else { return };
        self.period = LAST_PERIOD;
        // SAFETY: the request reads one word.
        unsafe { ioctls::PERIOD(descriptor.as_raw_fd(), &raw const self.period as u64) };
    }
}

/// A header, the ids, the address, the length, the offset, the path, and the time.
fn mapping(record: &[u8]) -> Option<Event> {
    let word = |index: usize| Some(u64::from_ne_bytes(*record.get(8 * index..)?.first_chunk()?));
    let path = OsStr::from_bytes(CStr::from_bytes_until_nul(record.get(40..)?).ok()?.to_bytes()).into();
    let mapping = Mapping { addresses: word(2)?..word(2)?.saturating_add(word(3)?), offset: word(4)?, path };
    Some(Event::Mapped(u64::from_ne_bytes(*record.last_chunk()?), mapping))
}
