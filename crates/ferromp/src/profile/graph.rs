//! The graph of tasks, replayed from the threads' logs, and its longest path.
//!
//! Dependences are worked out from the clauses, so they count even where a task had finished before its successor was
//! made. A graph is all that one thread's code makes between two barriers. Graphs that overlap in time run side by side.

use ferromp_profiler::recording::{Step, TaskEvent};
use omp_sys::ompt::DependenceKind;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

/// A lane and a time.
pub type Point = (usize, u64);

#[derive(Default)]
pub struct Graphs {
    /// By the region's address.
    pub regions: BTreeMap<u64, Summary>,
    /// From the end of a task to the start of one that depended on it.
    pub arrows: Vec<(Point, Point)>,
}

#[derive(Default)]
pub struct Summary {
    pub tasks: u64,
    pub work: u64,
    pub length: u64,
    /// By the directive, and the kind of clause that put it on the path.
    pub parts: BTreeMap<(u64, Option<u32>), Part>,
}

#[derive(Default)]
pub struct Part {
    pub tasks: HashSet<usize>,
    pub variables: HashSet<u64>,
    pub nanos: u64,
}

pub fn clause_name(kind: u32) -> &'static str {
    use DependenceKind::*;
    let names = [(In, "in"), (Out, "out"), (Mutexinoutset, "mutexinoutset"), (Inoutset, "inoutset")];
    names.into_iter().find(|&(known, _)| known as u32 == kind).map_or("inout", |(_, name)| name)
}

/// The longest way to some point: its length, and the last of its pieces.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Path {
    length: u64,
    last: Option<usize>,
}

/// A stretch of one task's code.
struct Piece {
    previous: Option<usize>,
    task: usize,
    nanos: u64,
}

#[derive(Clone, Copy)]
struct Clause {
    kind: u32,
    variable: u64,
}

/// Siblings that name a variable and need not wait for each other, such as a run of readers; or one writer.
#[derive(Default)]
struct Group {
    path: Path,
    finished: Option<Point>,
}

struct Variable {
    kind: u32,
    latest: usize,
    before: Option<usize>,
}

#[derive(Default)]
struct Task {
    /// 0 for a region's own code.
    directive: u64,
    graph: usize,
    parent: Option<usize>,
    path: Path,
    children: Path,
    is_paused: bool,
    awaited: Vec<(usize, Clause)>,
    member_of: Vec<usize>,
    /// The clause by which its longest path reaches it.
    held_by: Option<Clause>,
}

#[derive(Default)]
struct Graph {
    region: u64,
    time: Range<u64>,
    tasks: u64,
    work: u64,
    longest: Path,
}

#[derive(Default)]
struct Lane {
    /// The tasks that it has begun and not ended; none for one whose making was not logged.
    running: Vec<Option<usize>>,
    net_time: u64,
}

#[derive(Default)]
struct Replay {
    tasks: Vec<Task>,
    /// By their numbers in the log.
    unstarted: HashMap<u64, usize>,
    /// By the parent and the address.
    variables: HashMap<(Option<usize>, u64), Variable>,
    groups: Vec<Group>,
    pieces: Vec<Piece>,
    graphs: Vec<Graph>,
    arrows: Vec<(Point, Point)>,
}

pub fn replay(logs: Vec<Vec<TaskEvent>>) -> Graphs {
    let mut lanes: Vec<_> = logs.iter().map(|_| Lane::default()).collect();
    let mut events: Vec<_> =
        logs.iter().enumerate().flat_map(|(lane, log)| log.iter().map(move |it| (lane, it))).collect();
    events.sort_by_key(|(_, event)| event.time);
    let mut replay = Replay::default();
    for (number, event) in events {
        replay.step(number, &mut lanes[number], event);
    }
    Graphs { regions: replay.summaries(), arrows: replay.arrows }
}

impl Replay {
    fn step(&mut self, number: usize, lane: &mut Lane, event: &TaskEvent) {
        let current = lane.running.last().copied().flatten();
        let nanos = event.net_time.saturating_sub(std::mem::replace(&mut lane.net_time, event.net_time));
        if let Some(task) = current.filter(|&task| nanos > 0 && !self.tasks[task].is_paused) {
            self.extend(task, nanos, event.time);
        }
        match (event.step(), current) {
            (Step::Create, _) => {
                let parent = current.unwrap_or_else(|| self.begin_graph(lane, event.time));
                let Task { graph, path, .. } = self.tasks[parent];
                self.unstarted.insert(event.task, self.tasks.len());
                self.tasks.push(Task {
                    directive: event.address,
                    graph,
                    parent: Some(parent),
                    path,
                    ..Task::default()
                });
            }
            (Step::Depend, _) => self.depend(event),
            (Step::Begin, _) => lane.running.push(self.begin(event, number)),
            (Step::End, _) => self.end(lane.running.pop().flatten(), (number, event.time)),
            (Step::Barrier, _) => {
                _ = lane.running.pop_if(|_| current.is_some_and(|it| self.tasks[it].parent.is_none()))
            }
            (Step::Pause | Step::Resume, Some(task)) => {
                let task = &mut self.tasks[task];
                task.is_paused = event.step() == Step::Pause;
                if event.detail == 1 {
                    task.path = task.path.max(task.children);
                }
            }
            (Step::Pause | Step::Resume, None) => (),
        }
    }

    /// Gives the task that stands for the region's own code.
    fn begin_graph(&mut self, lane: &mut Lane, time: u64) -> usize {
        self.tasks.push(Task { graph: self.graphs.len(), ..Task::default() });
        self.graphs.push(Graph { time: time..time, ..Graph::default() });
        lane.running.push(Some(self.tasks.len() - 1));
        self.tasks.len() - 1
    }

    fn extend(&mut self, index: usize, nanos: u64, time: u64) {
        let task = &mut self.tasks[index];
        self.pieces.push(Piece { previous: task.path.last, task: index, nanos });
        task.path = Path { length: task.path.length + nanos, last: Some(self.pieces.len() - 1) };
        let graph = &mut self.graphs[task.graph];
        (graph.work, graph.longest, graph.time.end) = (graph.work + nanos, graph.longest.max(task.path), time);
    }

    fn depend(&mut self, event: &TaskEvent) {
        let Some(&index) = self.unstarted.get(&event.task) else { return };
        let (task, clause) = (&mut self.tasks[index], Clause { kind: event.detail, variable: event.address });
        let key = (task.parent, clause.variable);
        let is_shared = !matches!(clause_name(clause.kind), "out" | "inout");
        let earlier = self.variables.get(&key);
        let (latest, before) = match earlier.filter(|variable| is_shared && variable.kind == clause.kind) {
            Some(variable) => (variable.latest, variable.before),
            None => {
                self.groups.push(Group::default());
                (self.groups.len() - 1, earlier.map(|variable| variable.latest))
            }
        };
        self.variables.insert(key, Variable { kind: clause.kind, latest, before });
        task.member_of.push(latest);
        task.awaited.extend(before.map(|group| (group, clause)));
    }

    fn begin(&mut self, event: &TaskEvent, lane: usize) -> Option<usize> {
        let index = self.unstarted.remove(&event.task)?;
        let task = &mut self.tasks[index];
        for &(group, clause) in &task.awaited {
            let group = &self.groups[group];
            self.arrows.extend(group.finished.map(|source| (source, (lane, event.time))));
            if group.path.length > task.path.length {
                (task.path, task.held_by) = (group.path, Some(clause));
            }
        }
        self.graphs[task.graph].region = event.address;
        self.graphs[task.graph].tasks += 1;
        Some(index)
    }

    fn end(&mut self, task: Option<usize>, point: Point) {
        let Some(&Task { path, parent, ref member_of, .. }) = task.map(|index| &self.tasks[index]) else { return };
        for &group in member_of {
            self.groups[group] = Group { path: self.groups[group].path.max(path), finished: Some(point) };
        }
        if let Some(parent) = parent {
            self.tasks[parent].children = self.tasks[parent].children.max(path);
        }
    }

    fn summaries(&self) -> BTreeMap<u64, Summary> {
        let mut summaries = BTreeMap::<u64, Summary>::new();
        // For each region, the end and the longest path of each run of graphs that overlap.
        let mut phases = BTreeMap::<u64, Vec<(u64, Path)>>::new();
        for graph in self.graphs.iter().filter(|graph| graph.region != 0) {
            let (summary, phases) =
                (summaries.entry(graph.region).or_default(), phases.entry(graph.region).or_default());
            (summary.tasks, summary.work) = (summary.tasks + graph.tasks, summary.work + graph.work);
            match phases.last_mut().filter(|(end, _)| graph.time.start < *end) {
                Some((end, path)) => (*end, *path) = (graph.time.end.max(*end), graph.longest.max(*path)),
                None => phases.push((graph.time.end, graph.longest)),
            }
        }
        for (summary, phases) in summaries.values_mut().zip(phases.values()) {
            phases.iter().for_each(|&(_, path)| self.add_path(summary, path));
        }
        summaries
    }

    fn add_path(&self, summary: &mut Summary, path: Path) {
        summary.length += path.length;
        let pieces = std::iter::successors(path.last, |&piece| self.pieces[piece].previous);
        for piece in pieces.map(|piece| &self.pieces[piece]) {
            let Task { directive, held_by, .. } = self.tasks[piece.task];
            let part = summary.parts.entry((directive, held_by.map(|clause| clause.kind))).or_default();
            part.tasks.insert(piece.task);
            part.variables.extend(held_by.map(|clause| clause.variable));
            part.nanos += piece.nanos;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One thread makes a task for each clause, all on one variable, and then runs each for 100 ns.
    fn work_path_and_arrows(clauses: &[DependenceKind]) -> (u64, u64, usize) {
        let at = |time, step, task, detail| {
            let mut event = TaskEvent::new(step, task, 7, detail);
            (event.time, event.net_time) = (time, time);
            event
        };
        let tasks = || (0..).zip(clauses);
        let made =
            tasks().flat_map(|(task, &kind)| [at(0, Step::Create, task, 0), at(0, Step::Depend, task, kind as u32)]);
        let run =
            tasks().flat_map(|(task, _)| [at(100 * task, Step::Begin, task, 0), at(100 * task + 100, Step::End, 0, 0)]);
        let graphs = replay(vec![made.chain(run).collect()]);
        (graphs.regions[&7].work, graphs.regions[&7].length, graphs.arrows.len())
    }

    #[test]
    fn writers_form_a_chain_and_readers_run_side_by_side() {
        use DependenceKind::*;
        assert_eq!(work_path_and_arrows(&[Out, Inout, Inout]), (300, 300, 2));
        assert_eq!(work_path_and_arrows(&[In, In, In]), (300, 100, 0));
        assert_eq!(work_path_and_arrows(&[Out, In, In, In, Out]), (500, 300, 4));
    }
}
