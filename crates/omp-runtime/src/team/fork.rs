//! Starting and ending regions.

use super::{Body, FAN, Kind, Member, Region, Team, channel};
use crate::debug::ROOT;
use crate::message::Once;
use crate::os::float_mode::FloatMode;
use crate::settings::{self, Icvs, MAX_THREADS, ThreadList};
use crate::sync::tree::Go;
use crate::task::Flags;
use crate::thread::Thread;
use crate::wait::{Patience, Wait, awake_workers, is_crowded};
use crate::{CallSite, Dialect, tool};
use omp_sys::omp::ProcBind;
use ompt::{ParallelFlags, State};
use std::sync::atomic::Ordering::Relaxed;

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
pub struct Fork<'a> {
    thread: &'a Thread,
    team: &'static Team,
    requested: u32,
    site: CallSite,
}

impl Thread {
    /// Runs a parallel region.
    #[inline(always)]
    pub fn parallel(&self, request: Request, body: &Body, site: CallSite) {
        self.fork(request, site).run(body);
    }

    /// Picks the team for a parallel region.
    #[inline(always)]
    pub fn fork(&self, request: Request, site: CallSite) -> Fork<'_> {
        let (icvs, outer) = (self.task().icvs.get(), self.team().region());
        let requested = if request.threads > 0 { request.threads } else { icvs.threads.into() };
        let (mut size, mut counted) = (requested, 0);
        if outer.active_level >= icvs.max_active_levels.into() {
            size = 1;
        } else if size > 1 && (icvs.dynamic || icvs.thread_limit < i32::MAX as u32 || size > MAX_THREADS) {
            (size, counted) = limit_size(size, self.task().icvs.get(), outer);
        }
        let team = self.take_team(size);
        team.lead.counted.set(counted);
        if settings::get().has_lists_or_places || request.nested_threads.is_some() || outer.thread_list.is_some() {
            let region = self.refined_region(team, request.bind, request.nested_threads, request.dialect);
            self.fork_team(team, || region, requested, site)
        } else {
            self.fork_team(team, || self.parallel_region(team, request.dialect), requested, site)
        }
    }

    #[inline(always)]
    fn parallel_region(&self, team: &Team, dialect: Dialect) -> Region {
        let region = self.inherited_region(Kind::Parallel, dialect);
        Region { level: region.level + 1, active_level: region.active_level + u32::from(team.size() > 1), ..region }
    }

    #[cold]
    fn refined_region(
        &self,
        team: &Team,
        bind: Option<ProcBind>,
        nested_threads: Option<&'static ThreadList>,
        dialect: Dialect,
    ) -> Region {
        let (mut region, settings) = (self.parallel_region(team, dialect), settings::get());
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
    pub(super) fn inherited_region(&self, kind: Kind, dialect: Dialect) -> Region {
        let (task, member) = (self.task(), self.member());
        Region {
            parent: Some(task),
            allocator: member.allocator.get(),
            icvs: task.icvs.get(),
            depth: task.depth.get() + 1,
            kind,
            dialect,
            float_mode: None,
            observed: tool::is_observed(),
            ..*member.team.region()
        }
    }

    #[inline]
    pub(super) fn take_team(&self, size: u32) -> &'static Team {
        let stack = if size == 1 { &self.solo_teams } else { &self.hot_teams };
        let team = stack.get().inspect(|team| stack.set(team.lead.next.get())).unwrap_or_else(Team::spare);
        if team.size() != size || team.lead.needs_reset.get() {
            team.resize(size);
        }
        team
    }

    #[inline(always)]
    pub(super) fn fork_team(
        &self,
        team: &'static Team,
        region: impl Fn() -> Region,
        requested: u32,
        site: CallSite,
    ) -> Fork<'_> {
        // Each branch builds the region itself. One built ahead would be copied through memory, which stalls.
        if team.size() == 1 {
            team.region.set(region());
        } else {
            let region = region();
            let shares_mode = region.dialect == Dialect::Llvm && settings::get().inherits_float_mode;
            let region = Region { float_mode: shares_mode.then(FloatMode::current), ..region };
            if *team.region() != region {
                team.region.set(region);
            }
        }
        Fork { thread: self, team, requested, site }
    }

    /// Becomes the initial thread of a program of its own.
    pub(crate) fn enter_program(&'static self) {
        let (member, settings) = (self.member(), settings::get());
        let (icvs, allocator) = (settings.icvs, settings.allocator);
        member.team.region.set(Region { contention: Some(member.team), icvs, allocator, ..Region::default() });
        self.enter(member, Go::new(member.phase.get() + 1, 1, 0), 0);
        member.team.lead.running.set(member.region.get());
        member.team.tool_data.set(0);
    }

    /// Starts the implicit task of `member`.
    #[inline(always)]
    fn enter(&self, member: &'static Member, go: Go, function: usize) {
        let region = member.team.region();
        member.size.set(go.size());
        member.phase.set(go.region());
        member.region.set(go.region());
        member.allocator.set(region.allocator);
        member.counts.regions.update(|count| count.wrapping_add(1));
        let is_initial = matches!(region.kind, Kind::Initial | Kind::League);
        member.task.begin_implicit(region, if is_initial { Flags::INITIAL } else { Flags::IMPLICIT }, function, member);
        member.task.interrupted.set(region.parent.filter(|_| member.number == 0));
        self.member.set(member);
        self.switch_to(member.implicit_task());
        if settings::get().binds_or_displays {
            self.take_place();
        }
    }

    /// Publishes the region, and gives the word that says so.
    #[inline(always)]
    fn send(&self, team: &'static Team, body: &Body) -> Go {
        let (member, size) = (team.primary(), team.size());
        // A cancelled region can leave another member one phase ahead.
        let go = Go::new(member.phase.get() + 2, size, body.message().len());
        team.lead.running.set(go.region());
        member.size.set(size);
        if size > 1 {
            member.seat().fork(go, body.message());
            if size > FAN && is_crowded() {
                member.seat().fork_for_others(go, body.message());
            }
            team.signal.notify(channel::FORK);
        }
        go
    }

    /// Ends the innermost region, whose primary thread this is.
    #[inline]
    pub fn join(&self, site: CallSite) {
        let (member, team) = (self.member(), self.team());
        self.finish_implicit_task(member, site);
        if member.size() > 1 {
            if let Some(mode) = team.region().float_mode {
                mode.apply();
            }
            let have_joined = member.seat().have_joined(member.counts.regions.get());
            let why = Wait::on(team, State::WaitBarrierImplicitParallel, site);
            self.work_until(None, channel::JOIN, why, |_| have_joined() || team.is_abandoned.load(Relaxed));
        }
        let region = team.region();
        if let Some(parent) = region.parent {
            self.member.set(parent.running_member());
            self.switch_to(parent);
        }
        if region.observed {
            tool::end_parallel(self, team);
        }
        if settings::get().unbinds && self.team().region().parent.is_none() {
            self.unbind();
        }
        team.lead.running.set(0);
        if let (counted @ 1.., Some(contention)) = (team.lead.counted.replace(0), region.contention) {
            // Relaxed: only a count.
            contention.busy.fetch_sub(counted, Relaxed);
        }
        // Relaxed: the join has ordered both.
        if team.is_cancelled.load(Relaxed) {
            team.lead.needs_reset.set(true);
        }
        if !team.is_abandoned.load(Relaxed) {
            let stack = if member.size() == 1 && team.lead.workers.borrow().is_empty() {
                &self.solo_teams
            } else {
                &self.hot_teams
            };
            team.lead.next.set(stack.replace(Some(team)));
        }
    }

    #[inline]
    fn finish_implicit_task(&self, member: &'static Member, site: CallSite) {
        member.task.frame.exit.set(0);
        if member.team.region().observed {
            tool::end_implicit_task(self, site);
        } else {
            self.finish_own_tasks(Wait::on(member.team, State::WaitBarrierImplicitParallel, site));
        }
    }

    /// A worker's life from one region's end to the next one's. `seen` is the word that it last found at its dock,
    /// and `own_mode` its floating-point mode, if it knows that.
    pub(crate) fn serve_region(&self, seen: &mut Go, own_mode: &mut Option<FloatMode>) {
        let (member, team) = (self.member(), self.team());
        let dock = member.seat().dock();
        let mut patience =
            Patience::new(self, &team.signal, channel::FORK, Wait::on(team, State::Idle, CallSite::NONE));
        let go = loop {
            let go = dock.go();
            if go != *seen {
                *seen = go;
                if member.number < go.size() {
                    break go;
                }
            }
            let channels = if member.number < team.size() { channel::FORK | channel::TASKS } else { channel::RESERVE };
            patience.listen_to(channels);
            // The primary thread may still make tasks in the region that this one has left.
            if channels != channel::RESERVE && self.help(None, &mut patience) {
                *own_mode = None;
            } else {
                patience.pause();
            }
        };
        drop(patience);

        let body = Body::receive(dock, go);
        member.size.set(go.size());
        if member.seat().fork(go, body.message()) {
            team.signal.notify(channel::FORK);
        }
        self.enter(member, go, body.function());
        let float_mode = team.region().float_mode;
        if let Some(mode) = float_mode.filter(|_| float_mode != *own_mode) {
            mode.apply();
        }
        if team.region().observed {
            tool::begin_implicit_task(self);
        }
        body.run(self);
        self.finish_implicit_task(member, CallSite::NONE);
        if member.seat().join(member.counts.regions.get()) {
            team.signal.notify(channel::JOIN);
        }
        // Reading the mode is slow, so it is done while nobody waits for this thread.
        *own_mode = float_mode.map(|_| FloatMode::current());
    }

    /// Has all `size - 1` workers of an idle team run `body`.
    pub(super) fn run_errand(&self, team: &'static Team, size: u32, body: &Body) {
        team.resize(size);
        team.region.set(Region {
            observed: false,
            kind: Kind::InLeague,
            ..self.inherited_region(Kind::Parallel, Dialect::Llvm)
        });
        team.lead.needs_reset.set(true);
        let member = team.primary();
        member.phase.set(self.send(team, body).region());
        Patience::new(self, &team.signal, channel::JOIN, Wait::NONE)
            .until(|| size == 1 || member.seat().have_joined(1)());
        team.lead.running.set(0);
    }
}

impl Fork<'_> {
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
        thread.join(site);
    }

    /// Starts the region. The program runs the primary thread's part itself, and then calls [`Thread::join`].
    #[inline]
    pub fn start(self, body: &Body) {
        let (thread, site) = (self.thread, self.site);
        self.begin(body, ParallelFlags::INVOKER_PROGRAM);
        thread.task().frame.exit.set(site.frame);
    }

    #[inline(always)]
    fn begin(self, body: &Body, invoker: ParallelFlags) {
        let Self { thread, team, requested, site } = self;
        let (member, observed) = (team.primary(), team.region().observed);
        team.lead.return_address.set(site.return_address);
        member.thread.set(thread.member().thread.get());
        if observed {
            tool::begin_parallel(thread, team, requested, invoker, site);
        }
        let go = thread.send(team, body);
        thread.enter(member, go, body.function());
        if observed {
            tool::begin_implicit_task(thread);
        }
    }
}

/// Applies `dyn-var`, `thread-limit-var` and the runtime's own limit. Gives the size, and what was added to `busy`.
#[cold]
fn limit_size(mut size: u32, icvs: Icvs, outer: &Region) -> (u32, u32) {
    if icvs.dynamic {
        // Relaxed: a setting. An outermost team's own idle workers are no rivals.
        let rivals = if outer.active_level > 0 { awake_workers() } else { 0 };
        size = size.min(ROOT.cores.load(Relaxed).saturating_sub(rivals).max(1));
    }
    if size > MAX_THREADS && icvs.thread_limit > MAX_THREADS {
        static TOO_MANY: Once = Once::new();
        TOO_MANY.warn(format_args!(
            "a region asks for {size} threads and gets {MAX_THREADS}, the most that a team can have"
        ));
        size = MAX_THREADS;
    }
    let (limit, Some(contention)) = (icvs.thread_limit, outer.contention) else { return (size, 0) };
    if limit >= i32::MAX as u32 {
        return (size, 0);
    }
    let extra = |busy: u32| (size - 1).min((limit - 1).saturating_sub(busy));
    // Relaxed: only a count.
    let extra = extra(contention.busy.update(Relaxed, Relaxed, |busy| busy + extra(busy)));
    (extra + 1, extra)
}
