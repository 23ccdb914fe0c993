//! Several processes as one job.

use super::model::{Finding, Process, Profile, longest_first};
use super::ranks;
use super::text::{Table, table};
use super::wording::{duration, name, percent};
use crate::symbols::{Place, printable};
use serde::Serialize;
use std::collections::BTreeMap;

/// Of more ranks than this, only the busiest is shown in full.
const MOST_RANKS: usize = 4;
const MOST_FINDINGS: usize = 6;
/// A process without regions or findings did nothing if it has a smaller share of the job's CPU time.
const LEAST_SHARE: f64 = 0.05;
/// What a word of a command says about its process.
const ROLES: [(&str, &str); 4] = [
    ("resource_tracker", "resource tracker"),
    ("loky.backend.popen_loky", "joblib worker"),
    ("multiprocessing.forkserver", "multiprocessing worker"),
    ("multiprocessing.spawn", "multiprocessing worker"),
];

/// What a process is to its job: a known kind of helper, or else its program and any script.
pub fn role(command: &[String], is_fork: bool) -> Option<String> {
    if let Some((_, role)) = ROLES.iter().find(|(mark, _)| command.iter().any(|word| word.contains(mark))) {
        return Some((*role).into());
    }
    let file_name = |path: &String| path.rsplit('/').next().unwrap_or_default().to_owned();
    let script = command.iter().skip(1).find(|word| word.ends_with(".py"));
    let program = file_name(script.or(command.first())?);
    Some(if is_fork { format!("fork of {program}") } else { program })
}

fn cpu_seconds(process: &Process) -> f64 {
    process.cores.as_ref().map_or(0.0, |cores| cores.cpu_seconds)
}

#[derive(Serialize)]
pub struct Job {
    pub summary: String,
    pub tables: Vec<Table>,
    pub findings: Vec<Finding>,
    /// Indices of processes: those to show in full, with the most telling first; and those that did nothing.
    pub shown: Vec<usize>,
    pub idle: Vec<usize>,
}

/// The processes of one role, the busiest first.
struct Group<'a> {
    role: String,
    members: Vec<(usize, &'a Process)>,
}

impl Group<'_> {
    fn label(&self) -> String {
        if self.members.len() == 1 { self.role.clone() } else { format!("{} × {}", self.members.len(), self.role) }
    }

    fn sum(&self, figure: impl Fn(&Process) -> f64) -> f64 {
        self.members.iter().map(|(_, process)| figure(process)).sum()
    }
}

fn groups<'a>(processes: impl Iterator<Item = (usize, &'a Process)>) -> Vec<Group<'a>> {
    let mut roles = BTreeMap::<String, Vec<_>>::new();
    for (index, process) in processes {
        // Earlier formats have no roles.
        let role = process.role.as_deref().map_or_else(|| format!("process {}", process.pid), printable);
        roles.entry(role).or_default().push((index, process));
    }
    let group = |(role, members)| Group {
        role,
        members: longest_first(members, |it: &(_, &Process)| ranks::busy_seconds(it.1)),
    };
    longest_first(roles.into_iter().map(group), |group| {
        group.sum(|it| it.regions.iter().map(|region| region.seconds).sum())
    })
}

fn role_table(groups: &[Group]) -> Table {
    table(["Time", "CPU time", "Threads", "Serial", "Processes"], groups, |group| {
        let longest = group.members.iter().map(|it| it.1.seconds).fold(0.0, f64::max);
        let threads = group.members.iter().map(|it| it.1.threads).max().unwrap_or(1);
        let serial = group.sum(|it| it.seconds * it.serial_fraction) / group.sum(|it| it.seconds);
        [duration(longest), duration(group.sum(cpu_seconds)), threads.to_string(), percent(serial), group.label()]
    })
}

fn region_table(processes: &[Process]) -> Table {
    let mut regions = BTreeMap::<&Place, (f64, usize)>::new();
    for region in processes.iter().flat_map(|process| &process.regions) {
        let (seconds, count) = regions.entry(&region.place).or_default();
        (*seconds, *count) = (*seconds + region.seconds, *count + 1);
    }
    let all: f64 = regions.values().map(|it| it.0).sum();
    let rows = longest_first(regions.into_iter().filter(|it| it.1.0 >= 0.01 * all), |it| it.1.0);
    table(
        ["Time", "Of regions", "Processes", "Parallel region, of all in the job"],
        &rows,
        |(place, (seconds, count))| [duration(*seconds), percent(seconds / all), count.to_string(), name(place)],
    )
}

/// Each fault once, as the process has it that it costs most.
fn findings(profile: &Profile, groups: &[Group]) -> Vec<Finding> {
    let (mut all, longest) = (Vec::new(), profile.processes.iter().map(|process| process.seconds).fold(0.0, f64::max));
    for group in groups {
        for (process, finding) in
            group.members.iter().flat_map(|(_, it)| it.findings.iter().map(move |finding| (it, finding)))
        {
            let who = process.rank.map_or_else(|| group.role.clone(), |rank| format!("rank {rank}"));
            // Its share is now one of the whole job's time.
            let cost = finding.cost * process.seconds / longest;
            all.push(Finding { cost, what: format!("{} (In {who}.)", finding.what), ..finding.clone() });
        }
    }
    let mut distinct = profile.findings.clone();
    for finding in longest_first(all, |finding| finding.saving_seconds.unwrap_or(finding.cost)) {
        if distinct.len() < MOST_FINDINGS
            && !distinct.iter().any(|it| it.fault == finding.fault && it.place == finding.place)
        {
            distinct.push(finding);
        }
    }
    distinct
}

/// None for a single process.
pub fn describe(profile: &Profile) -> Option<Job> {
    let processes = Some(&profile.processes).filter(|processes| processes.len() > 1)?;
    let (cpu, ranks) = (processes.iter().map(cpu_seconds).sum::<f64>(), ranks::by_rank(processes));
    let has_parts = |process: &Process| !process.regions.is_empty() || !process.findings.is_empty();
    let is_rank = |process: &Process| ranks.len() > 1 && ranks.values().any(|&rank| std::ptr::eq(rank, process));
    let is_active =
        |process: &Process| has_parts(process) || is_rank(process) || cpu_seconds(process) > LEAST_SHARE * cpu;
    let all = || processes.iter().enumerate();
    let (active, idle) = (groups(all().filter(|it| is_active(it.1))), groups(all().filter(|it| !is_active(it.1))));

    let longest = processes.iter().map(|process| process.seconds).fold(0.0, f64::max);
    let of_ranks = if ranks.len() > 1 { format!(" in {} ranks", ranks.len()) } else { String::new() };
    let mut summary =
        format!("The job: {} processes{of_ranks}, {}, CPU time {}.", processes.len(), duration(longest), duration(cpu));
    if !idle.is_empty() {
        summary +=
            &format!("\nThese did next to nothing: {}.", idle.iter().map(Group::label).collect::<Vec<_>>().join(", "));
    }
    let first = if ranks.len() > 1 { ranks::table(&ranks) } else { role_table(&active) };
    let mut tables = vec![first, region_table(processes)];
    tables.retain(|table| !table.is_empty());

    let busiest = ranks::busiest(&ranks).map(|rank| ranks[&rank]);
    let mut shown: Vec<_> =
        all().filter(|it| is_rank(it.1) && busiest.is_some_and(|rank| std::ptr::eq(rank, it.1))).collect();
    shown.extend(all().filter(|it| is_rank(it.1) && ranks.len() <= MOST_RANKS));
    shown.extend(active.iter().map(|group| group.members[0]).filter(|it| has_parts(it.1) && !is_rank(it.1)));
    let mut indices = Vec::new();
    for (index, _) in shown {
        if !indices.contains(&index) {
            indices.push(index);
        }
    }
    let idle = idle.iter().flat_map(|group| &group.members).map(|it| it.0).collect();
    Some(Job { summary, tables, findings: findings(profile, &active), shown: indices, idle })
}
