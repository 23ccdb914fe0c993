//! The answers to a program's questions.
//!
//! A question may come from a signal handler, a fork handler or the program's own `malloc`, also on a thread that is new
//! to OpenMP. So none allocates, takes a lock or makes a record. A thread without a record gets the answers of an
//! initial task outside any region.

use super::{Thread, process};
use crate::config::{self, Icvs, Settings};
use crate::events;
use crate::task::Flags;
use omp_sys::omp::ProcBind;
use std::ops::Range;

/// The calling thread, once the settings have been read.
#[derive(Clone, Copy)]
pub struct Asker(Option<&'static Thread>);

impl Asker {
    /// With a record at hand, the answer needs no frame.
    #[inline(always)]
    pub fn ask<T>(question: impl FnOnce(Self) -> T) -> T {
        #[cold]
        #[inline(never)]
        fn ask_slowly<T>(question: impl FnOnce(Asker) -> T) -> T {
            process::prepare_answers();
            question(Asker(Thread::known()))
        }
        // SAFETY: an asker only asks questions.
        match unsafe { Thread::peek() } {
            Some(thread) => question(Self(Some(thread))),
            None => ask_slowly(question),
        }
    }

    /// The calling thread's number in its team. As in libomp, this alone leaves the settings unread and starts no tool.
    #[inline(always)]
    pub fn thread_number() -> u32 {
        #[cold]
        #[inline(never)]
        fn number_slowly() -> u32 {
            Thread::known().map_or(0, |thread| thread.member().number())
        }
        // SAFETY: as in `ask`.
        unsafe { Thread::peek() }
            .map_or_else(number_slowly, |thread| events::revealing_thread(thread.member().number()))
    }

    #[inline(always)]
    pub fn team_size(self) -> u32 {
        self.0.map_or(1, |thread| thread.member().size())
    }

    #[inline(always)]
    pub fn level(self) -> u32 {
        self.0.map_or(0, |thread| thread.team().level())
    }

    #[inline(always)]
    pub fn active_level(self) -> u32 {
        self.0.map_or(0, |thread| thread.team().active_level())
    }

    /// The thread's number and its team's size at a nesting level.
    #[inline(always)]
    pub fn ancestor(self, level: u32) -> Option<(u32, u32)> {
        match self.0 {
            Some(thread) => thread.member().ancestor(level).map(|member| (member.number(), member.size())),
            None => (level == 0).then_some((0, 1)),
        }
    }

    #[inline(always)]
    pub fn ancestor_number(self, level: u32) -> Option<u32> {
        events::revealing_thread(self.ancestor(level).map(|(number, _)| number))
    }

    /// The number of the enclosing team of a `teams` construct, and how many there are.
    #[inline(always)]
    pub fn league(self) -> (u32, u32) {
        self.0.map_or((0, 1), |thread| thread.team().league())
    }

    #[inline(always)]
    pub fn task_flags(self) -> Flags {
        self.0.map_or(Flags::INITIAL, |thread| thread.tasks.flags())
    }

    #[inline(always)]
    pub fn icvs(self) -> Icvs {
        self.0.map_or_else(|| config::get().icvs, |thread| thread.tasks.icvs())
    }

    #[inline(always)]
    pub fn settings(self) -> &'static Settings {
        config::get()
    }

    #[inline(always)]
    pub fn default_allocator(self) -> usize {
        self.0.map_or_else(|| config::get().allocator, |thread| thread.default_allocator())
    }

    /// The number of this thread's place, to which this binds it if need be.
    pub fn place(self) -> Option<u32> {
        if let Some(thread) = self.0 {
            return thread.place();
        }
        let first = config::get().places.first().filter(|_| self.icvs().bind() != ProcBind::False)?;
        first.bind_this_thread();
        Some(0)
    }

    pub fn partition(self) -> Range<u32> {
        self.0.map_or(0..config::get().places.len() as u32, |thread| thread.partition())
    }

    /// How many processors the program can keep busy.
    pub fn processors(self) -> u32 {
        let settings = config::get();
        if settings.icvs.bind() != ProcBind::False {
            return settings.cores;
        }
        let quota = if settings.cores < settings.cpus.len() { settings.cores } else { u32::MAX };
        crate::os::cpus::allowed().min(quota)
    }
}
