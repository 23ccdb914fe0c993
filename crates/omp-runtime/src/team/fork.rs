//! Starting and ending regions.

use super::{Body, FAN, Kind, Member, Participant, Region, Team, report};
use crate::config::{self, Dialect, Icvs, MAX_THREADS, ThreadList};
use crate::events::{self, CallSite, Wait};
use crate::message::Once;
use crate::os::float_mode::FloatMode;
use crate::sync::tree::Go;
use crate::task::{Flags, SchedulingPoint};
use crate::wait::{channel, refresh_quota};
use omp_sys::omp::ProcBind;
use ompt::{ParallelFlags, State};
use std::sync::atomic::Ordering::Relaxed;

/// A join that takes no more looks than this gains nothing from a later first one.
const LOOKS_BETWEEN_CLOSE_CORES: u32 = 32;

/// The clauses of a `parallel` or `teams` construct. Zero stands for an absent number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub threads: u32,
    /// What follows the first number of a `num_threads` list.
    pub nested_threads: Option<&'static ThreadList>,
    pub teams: u32,
    pub thread_limit: u32,
    /// With the `strict` modifier, what it means to get fewer threads, and the address of a C string that says so.
    pub shortfall: Option<(ompt::Severity, usize)>,
    pub bind: Option<ProcBind>,
    pub dialect: Dialect,
}

/// A team that is ready to start a region.
#[must_use]
pub struct Fork {
    thread: &'static Participant,
    team: &'static Team,
    requested: u32,
    site: CallSite,
}

impl Participant {
    /// Runs a parallel region.
    #[inline(always)]
    pub fn parallel(&'static self, request: Request, body: &Body, site: CallSite) {
        self.fork(request, site).run(body);
    }

    /// Picks the team for a parallel region.
    #[inline(always)]
    pub fn fork(&'static self, request: Request, site: CallSite) -> Fork {
        let (icvs, outer) = (self.tasks.icvs(), self.team().region());
        let requested = if request.threads > 0 { request.threads } else { icvs.threads.into() };
        let size = if outer.active_level < icvs.max_active_levels.into() { requested } else { 1 };
        let is_limited = || config::get().structured_limit(&icvs) < i32::MAX as u32;
        let team = if size > 1 && (icvs.dynamic || is_limited() || size > MAX_THREADS) {
            self.take_limited_team(size, request.shortfall.is_some())
        } else {
            self.take_team(size)
        };
        if config::get().has_lists_or_places || request.nested_threads.is_some() || outer.thread_list.is_some() {
            let region = self.refined_region(team, request.bind, request.nested_threads, request.dialect);
            self.fork_team(team, || region, requested, site)
        } else {
            self.fork_team(team, || self.parallel_region(team, request.dialect), requested, site)
        }
    }

    /// A team of as many of the `asked` threads as `dyn-var` and the limits allow.
    #[inline(never)]
    fn take_limited_team(&self, asked: u32, is_strict: bool) -> &'static Team {
        let icvs = self.tasks.icvs();
        // Libraries set `dyn-var` for the whole program, and other libraries hang or crash with fewer threads than
        // `omp_get_max_threads` gave them. So nothing that varies from region to region may trim a team.
        let size = if icvs.dynamic && !is_strict { asked.min(config::get().cores) } else { asked };
        let (size, counted) = limit_size(size, icvs, self.team().region());
        let team = self.take_team(size);
        team.lead.counted.set(counted);
        team
    }

    #[inline(always)]
    fn parallel_region(&'static self, team: &Team, dialect: Dialect) -> Region {
        let region = self.inherited_region(Kind::Parallel, dialect);
        Region { level: region.level + 1, active_level: region.active_level + u32::from(team.size() > 1), ..region }
    }

    #[cold]
    fn refined_region(
        &'static self,
        team: &Team,
        bind: Option<ProcBind>,
        nested_threads: Option<&'static ThreadList>,
        dialect: Dialect,
    ) -> Region {
        let (mut region, settings) = (self.parallel_region(team, dialect), config::get());
        region.placement = self.placement_for(bind.unwrap_or(region.icvs.bind()), dialect);
        if let Some(bind) = settings.bind_at(region.level) {
            region.icvs.bind = bind as u16;
        }
        // A clause's list takes the place of the environment's, also at the levels beyond its end.
        if let Some(list) = nested_threads.or(region.thread_list.and_then(|list| list.rest)) {
            region.thread_list = Some(list);
            region.icvs.set_threads(list.count);
        } else if let (None, Some(count)) = (region.thread_list, settings.threads_at(region.level)) {
            region.icvs.set_threads(count);
        }
        region
    }

    #[inline(always)]
    pub(super) fn inherited_region(&'static self, kind: Kind, dialect: Dialect) -> Region {
        let (task, member) = (self.tasks.task(), self.member());
        Region {
            parent: Some(task),
            allocator: member.allocator.get(),
            icvs: task.icvs.get(),
            depth: task.depth.get() + 1,
            kind,
            dialect,
            float_mode: None,
            observed: events::is_observed(),
            ..*member.team.region()
        }
    }

    #[inline(always)]
    pub(super) fn fork_team(
        &'static self,
        team: &'static Team,
        region: impl Fn() -> Region,
        requested: u32,
        site: CallSite,
    ) -> Fork {
        // Each branch builds the region itself. One built ahead would be copied through memory, which stalls.
        if team.size() == 1 {
            team.region.set(region());
        } else {
            let region = region();
            let shares_mode = region.dialect.conventions().shares_float_mode && config::get().inherits_float_mode;
            let region = Region { float_mode: shares_mode.then(FloatMode::current), ..region };
            if !team.region().is_same_as(&region) {
                team.region.set(region);
            }
        }
        Fork { thread: self, team, requested, site }
    }

    /// Becomes the initial thread of a program of its own.
    pub(crate) fn enter_program(&'static self) {
        let (member, settings) = (self.member(), config::get());
        let (icvs, allocator) = (settings.icvs, settings.allocator);
        member.team.region.set(Region { contention: Some(member.team), icvs, allocator, ..Region::default() });
        self.enter(member, Go::new(member.waits().phase.get() + 1, 1, 0), 0);
        member.team.lead.running.set(member.region.load(Relaxed));
        member.team.tasks.tool_data.set(0);
    }

    /// Starts the implicit task of `member`.
    #[inline(always)]
    pub(super) fn enter(&self, member: &'static Member, go: Go, function: usize) {
        let (region, task) = (member.team.region(), &member.tasks.implicit);
        member.waits().size.set(go.size());
        member.waits().phase.set(go.region());
        member.region.store(go.region(), Relaxed);
        member.allocator.set(region.allocator);
        member.counts.regions.update(|count| count.wrapping_add(1));
        let flags = if matches!(region.kind, Kind::Initial | Kind::League) { Flags::INITIAL } else { Flags::IMPLICIT };
        task.begin_implicit(region.parent, region.depth, region.icvs, flags, function);
        task.interrupted.set(region.parent.filter(|_| member.number() == 0));
        self.become_member(member);
        if config::get().binds_or_displays {
            self.take_place();
        }
    }

    /// Publishes the region, and gives the word that says so.
    #[inline(always)]
    fn send(&'static self, team: &'static Team, body: &Body) -> Go {
        let (member, size) = (team.primary(), team.size());
        // A cancelled region can leave another member one phase ahead.
        let go = Go::new(member.waits().phase.get() + 2, size, body.message().len());
        team.lead.running.set(go.region());
        member.waits().size.set(size);
        if size > 1 {
            refresh_quota();
            member.seat().fork(go, body.message());
            // Sleepers are all woken at once, and each should then find its group started.
            let is_crowded = || size > config::get().processors || self.tasks.waiter.is_in_the_way();
            if size > FAN && (is_crowded() || team.signal().is_wanted(channel::FORK)) {
                member.seat().fork_for_others(go, body.message());
            }
            team.signal().notify(channel::FORK);
        }
        go
    }

    /// Ends the innermost region.
    ///
    /// # Safety
    /// This is the implicit task of its primary thread, and [`Fork::start`] began it.
    #[inline(always)]
    pub unsafe fn join(&'static self, site: CallSite) {
        let (member, team, region) = (self.member(), self.team(), self.team().region());
        // Relaxed: set while the process had one thread.
        let is_abandoned = || team.waits().is_abandoned.load(Relaxed);
        self.finish_implicit_task(member, site);
        if member.size() > 1 {
            if let Some(mode) = region.float_mode {
                mode.apply();
            }
            let have_joined = member.seat().have_joined(member.counts.regions.get());
            team.lead.look_at_join.delay();
            if !have_joined() {
                let (why, mut looks) = (Wait::on(team, State::WaitBarrierImplicitParallel, site), 0u32);
                let patience = self.tasks.patience(None, channel::JOIN, why);
                self.tasks.work_until(SchedulingPoint::barrier(), patience, None, |_| {
                    looks = looks.saturating_add(1);
                    have_joined() || is_abandoned()
                });
                if looks > LOOKS_BETWEEN_CLOSE_CORES {
                    team.lead.look_at_join.note_miss(looks, &self.tasks.waiter);
                }
            }
        }
        if let Some(parent) = region.parent {
            self.tasks.resume(parent.running_member(), parent);
        }
        if region.observed {
            report::end_parallel(self, team);
        }
        if config::get().unbinds && self.team().region().parent.is_none() {
            self.unbind();
        }
        team.lead.running.set(0);
        // The workers are free for other teams before the thread limit lets those ask for them.
        if !is_abandoned() {
            self.put_back(team);
        }
        if let (1.., Some(contention)) = (team.lead.counted.get(), region.contention) {
            // Relaxed: only a count.
            contention.busy.fetch_sub(team.lead.counted.take(), Relaxed);
        }
    }

    #[inline]
    pub(super) fn finish_implicit_task(&'static self, member: &'static Member, site: CallSite) {
        member.tasks.implicit.tool.frame.exit.set(0);
        // Relaxed: a member that skips a `copyprivate` or a loop has seen the cancellation before.
        if member.team.waits().is_cancelled.load(Relaxed) {
            self.sync().note_copies_done(u32::MAX);
            member.loops.leave_cancelled_region();
        }
        if member.team.region().observed {
            report::end_implicit_task(self, site);
        } else {
            let why = || Wait::on(member.team, State::WaitBarrierImplicitParallel, site);
            self.tasks.finish_own_tasks(SchedulingPoint::barrier(), why);
        }
        self.tasks.release_table(&member.tasks.implicit);
    }
}

impl Fork {
    /// How many threads will run the region.
    pub fn size(&self) -> u32 {
        self.team.size()
    }

    /// Runs the whole region.
    #[inline(always)]
    pub fn run(self, body: &Body) {
        let (thread, site) = (self.thread, self.site);
        self.begin(body, ParallelFlags::INVOKER_RUNTIME);
        body.run(thread);
        // SAFETY: the body has returned, so the primary thread's implicit task is the current one again.
        unsafe { thread.join(site) };
    }

    /// Starts the region. The program runs the primary thread's part itself, and then calls [`Participant::join`].
    #[inline]
    pub fn start(self, body: &Body) {
        let (thread, site) = (self.thread, self.site);
        self.begin(body, ParallelFlags::INVOKER_PROGRAM);
        thread.tasks.task().tool.frame.exit.set(site.frame);
    }

    #[inline(always)]
    fn begin(self, body: &Body, invoker: ParallelFlags) {
        let Self { thread, team, requested, site } = self;
        let (member, observed) = (team.primary(), team.region().observed);
        team.lead.return_address.set(site.return_address);
        if observed {
            report::begin_parallel(thread, team, requested, invoker, site);
        }
        let go = thread.send(team, body);
        thread.enter(member, go, body.function());
        if observed {
            report::begin_implicit_task(thread);
        }
    }
}

/// Applies `thread-limit-var`, the reserve for free agents and the runtime's own limit. Gives the size, and what was
/// added to `busy`.
#[cold]
fn limit_size(mut size: u32, icvs: Icvs, outer: &Region) -> (u32, u32) {
    if size > MAX_THREADS && icvs.thread_limit > MAX_THREADS {
        static TOO_MANY: Once = Once::new();
        TOO_MANY.warn(format_args!(
            "a region asks for {size} threads and gets {MAX_THREADS}, the most that a team can have"
        ));
        size = MAX_THREADS;
    }
    let (limit, Some(contention)) = (config::get().structured_limit(&icvs), outer.contention) else { return (size, 0) };
    if limit >= i32::MAX as u32 {
        return (size, 0);
    }
    let extra = |busy: u32| (size - 1).min((limit - 1).saturating_sub(busy));
    // Relaxed: only a count.
    let extra = extra(contention.busy.update(Relaxed, Relaxed, |busy| busy + extra(busy)));
    (extra + 1, extra)
}
