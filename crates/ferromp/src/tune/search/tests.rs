//! The search on made-up jobs with seeded noise.

use super::ledger::{Fault, Measure};
use super::statistics::{Estimate, Noise};
use super::*;
use crate::tune::printed::Printed;
use crate::tune::setting::Runtime;
use fastrand::Rng;

const SEEDS: u64 = 100;

fn space(cores: u32) -> Space {
    let usual_runtime = Runtime::Own;
    Space { usual_runtime, usual_threads: cores, cores, sharers: 1, can_switch: true, listens_to_schedule: false }
}

fn normal(random: &mut Rng) -> f64 {
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}

/// What a made-up job does under a setting.
#[derive(Clone, Copy)]
enum Behaviour {
    Takes(f64),
    Crashes,
    Hangs,
    /// It is quick, and prints a wrong result.
    Cheats,
    /// It also prints the minute of the day.
    Logs(f64),
}
use Behaviour::*;

struct Model<'a> {
    job: &'a dyn Fn(Setting) -> Behaviour,
    space: Space,
    noise: f64,
    /// The machine slows down by this share each second.
    drift: f64,
    runs_before_interrupt: usize,
    random: Rng,
    clock: f64,
}

impl<'a> Model<'a> {
    fn new(job: &'a dyn Fn(Setting) -> Behaviour, space: Space, noise: f64, seed: u64) -> Self {
        let random = Rng::with_seed(seed);
        Self { job, space, noise, drift: 0.0, runs_before_interrupt: usize::MAX, random, clock: 0.0 }
    }

    fn tune(&mut self, budget: Budget) -> Conclusion {
        let first = match self.run(self.space.start(), budget.first_limit(0.0)).unwrap() {
            Outcome::Finished { seconds, .. } => Some(seconds),
            _ => None,
        };
        let space = self.space;
        search(self, space, budget, first).unwrap()
    }
}

impl Bench for Model<'_> {
    fn run(&mut self, setting: Setting, limit: Option<f64>) -> Result<Outcome> {
        let Some(runs) = self.runs_before_interrupt.checked_sub(1) else { return Ok(Outcome::Interrupted) };
        self.runs_before_interrupt = runs;
        let (seconds, result) = match (self.job)(setting) {
            Takes(seconds) => (seconds, 42),
            Cheats => (0.01, 41),
            Logs(seconds) => (seconds, self.clock as u32 / 60),
            Hangs => (f64::INFINITY, 42),
            Crashes => return Ok(Outcome::Failed { ending: "signal".into(), last_words: String::new() }),
        };
        // One run in thirty is disturbed ten times as much as the others.
        let disturbance = if self.random.usize(..30) == 0 { 10.0 } else { normal(&mut self.random) };
        let seconds = seconds * (self.noise * disturbance).exp() * (1.0 + self.drift * self.clock);
        let limit = limit.unwrap_or(if seconds.is_finite() { f64::INFINITY } else { 10.0 });
        self.clock += seconds.min(limit);
        if seconds > limit {
            return Ok(Outcome::Stopped { seconds: limit, is_stuck: seconds.is_infinite(), inspection: String::new() });
        }
        let printed = Printed::read(format!("result {result}\n").as_bytes(), &b""[..], &[])?;
        Ok(Outcome::Finished { seconds, cpu_seconds: seconds * f64::from(self.space.threads(setting)), printed })
    }

    fn elapsed(&self) -> f64 {
        self.clock
    }
}

/// Amdahl's law, with a cost for each thread, and factors for the runtime, binding and passive waiting.
fn random_job(random: &mut Rng, space: Space, scale: f64) -> impl Fn(Setting) -> f64 + use<> {
    let (serial, best_threads) = (0.2 * random.f64().powi(2), (2.0 * f64::from(space.cores)).powf(random.f64()));
    let mut factor = |range: f64| if random.bool() { 1.0 } else { range.powf(2.0 * random.f64() - 1.0) };
    let (own, bound, passive) = (factor(1.6), factor(1.2), factor(1.2));
    move |setting| {
        let threads = f64::from(space.threads(setting));
        let factors = [
            (setting.runtime == Runtime::Own, own),
            (setting.binding.is_some(), bound),
            (setting.wait_policy == Some("passive"), passive),
        ];
        let factor: f64 = factors.iter().filter(|it| it.0 && threads > 1.0).map(|it| it.1).product();
        let time = |threads: f64| serial + 1.0 / threads + threads / best_threads.powi(2);
        scale * factor * time(threads) / time(best_threads.min(space.cores.into()))
    }
}

fn full_search(space: Space, time: &impl Fn(Setting) -> f64) -> f64 {
    let mut best = f64::MAX;
    for runtime in [Runtime::Own, Runtime::Ferromp] {
        for (binding, wait_policy) in
            [None, Some("spread")].into_iter().flat_map(|it| [(it, None), (it, Some("passive"))])
        {
            let setting = Setting { runtime, binding, wait_policy, ..Setting::default() };
            best = (1..=space.cores).map(|threads| time(space.with_threads(setting, threads))).fold(best, f64::min);
        }
    }
    best
}

/// The percentage of jobs whose advice is within 5% of the best. Each tuning must keep to its budget.
fn percent_near_the_best(cores: u32, scale: f64, budget: Budget) -> u64 {
    let (space, mut near) = (space(cores), 0);
    for seed in 0..SEEDS {
        let time = random_job(&mut Rng::with_seed(seed), space, scale);
        let job = |setting| Takes(time(setting));
        let mut model = Model::new(&job, space, 0.02, seed);
        let (advice, best) = (model.tune(budget).advice.unwrap(), full_search(space, &time));
        near += u64::from(time(advice) <= 1.05 * best);
        // The first run and that of the job as given cannot be spared, however slow they are.
        let slowest = time(space.given()).max(time(space.start()));
        assert!(
            model.clock <= budget.seconds(time(advice)).max(5.0 * slowest),
            "{cores} cores, {scale} s, seed {seed}"
        );
    }
    near * 100 / SEEDS
}

#[test]
fn the_advice_for_a_short_job_is_near_the_best() {
    let percentages = [2, 16, 256].map(|cores| percent_near_the_best(cores, 0.05, Budget::Usual));
    println!("on 2, 16 and 256 cores: {percentages:?}");
    assert!(percentages.iter().all(|&percent| percent >= 90), "{percentages:?}");
}

#[test]
fn the_advice_for_a_long_job_is_as_near_the_best_as_its_budget_allows() {
    let usual = [2, 16, 256].map(|cores| percent_near_the_best(cores, 60.0, Budget::Usual));
    let large = percent_near_the_best(256, 60.0, Budget::Seconds(600.0 * 60.0));
    println!("on 2, 16 and 256 cores: {usual:?}; on 256 with 600 runs: {large}");
    assert!(usual[0] >= 80 && usual[1] >= 60 && usual[2] >= 30 && large >= 90, "{usual:?} {large}");
}

#[test]
fn where_nothing_matters_no_change_is_advised() {
    for (cores, seconds, noise, drift) in [
        (2, 0.7, 0.15, 0.0),
        (2, 0.7, 0.3, 0.0),
        (2, 0.7, 0.05, 0.02),
        (16, 60.0, 0.15, 0.0),
        (2, 0.1, 0.01, 0.0),
        (2, 0.1, 0.15, 0.0),
        (2, 0.1, 0.02, 0.02),
        (2, 60.0, 0.1, 0.0),
        (256, 0.1, 0.05, 0.0),
    ] {
        let job = |_| Takes(seconds);
        let advises_change = |&seed: &u64| {
            let mut model = Model { drift, ..Model::new(&job, space(cores), noise, seed) };
            let (Conclusion { advice, ledger, .. }, given) = (model.tune(Budget::Usual), space(cores).given());
            // A run that is disturbed until it must be stopped cannot be told from one that hangs.
            advice != Some(given) && !ledger.has_fault(given)
        };
        let changes = (0..SEEDS).filter(advises_change).count();
        println!("{cores} cores, {seconds} s, noise {noise}, drift {drift}: {changes} changes");
        assert!(changes <= 10, "{changes}");
    }
}

/// As LightGBM beside two busy loops: the budget has some twenty runs, and the first is slow.
#[test]
fn an_erratic_own_runtime_hides_no_gain() {
    let advises_ferromp = |&seed: &u64| {
        let random = std::cell::RefCell::new(Rng::with_seed(seed + SEEDS));
        let job = |setting: Setting| match (setting.runtime, setting.threads) {
            (_, Some(1)) => Takes(1.2),
            (Runtime::Own, _) => Takes(0.9 * 5f64.powf(random.borrow_mut().f64().powi(2))),
            (Runtime::Ferromp, _) => Takes(if setting.wait_policy == Some("active") { 0.67 } else { 0.8 }),
        };
        let mut model = Model { clock: 2.2, ..Model::new(&job, space(2), 0.07, seed) };
        search(&mut model, space(2), Budget::Usual, Some(2.2)).unwrap().advice.unwrap().runtime == Runtime::Ferromp
    };
    let found = (0..SEEDS).filter(advises_ferromp).count();
    println!("beside an erratic runtime: {found}");
    assert!(found >= 85, "{found}");
}

#[test]
fn one_disturbed_run_as_given_proves_no_gain() {
    for budget in 6..60 {
        let is_first = std::cell::Cell::new(true);
        let job = |setting| Takes(if setting == space(2).given() && is_first.replace(false) { 2.7 } else { 1.0 });
        let advice = Model::new(&job, space(2), 0.001, budget).tune(Budget::Seconds(budget as f64)).advice;
        assert!(advice.is_none_or(|advice| advice == space(2).given()), "{budget} s");
    }
}

#[test]
fn one_thread_is_tried_with_nothing_else() {
    for seed in 0..SEEDS {
        let space = Space { listens_to_schedule: true, usual_threads: 1 + seed as u32 % 2, ..space(2) };
        let time = random_job(&mut Rng::with_seed(seed), space, 0.05);
        let ledger = Model::new(&|setting| Takes(time(setting)), space, 0.1, seed).tune(Budget::Usual).ledger;
        assert!(ledger.entries.iter().all(|it| it.setting.is_plain() || space.threads(it.setting) > 1), "seed {seed}");
    }
}

#[test]
fn output_that_changes_with_the_time_is_held_against_no_setting() {
    for seed in 0..SEEDS {
        let job = |_| Logs(3.0 + seed as f64 / 20.0);
        let ledger = Model::new(&job, space(16), 0.02, seed).tune(Budget::Seconds(1e4)).ledger;
        assert!(ledger.entries.iter().all(|entry| entry.fault.is_none()), "seed {seed}");
    }
}

#[test]
fn of_those_that_tie_the_simplest_and_cheapest_is_advised() {
    let space = Space { listens_to_schedule: true, ..space(64) };
    // Any team of 8 to 32 threads does equally well, whatever else is set.
    let job = |setting| Takes(if (8..=32).contains(&space.threads(setting)) { 0.05 } else { 0.1 });
    let advice = (0..SEEDS).map(|seed| Model::new(&job, space, 0.005, seed).tune(Budget::Usual).advice.unwrap());
    let simplest = advice.filter(|&advice| advice == space.with_threads(space.given(), 8)).count();
    assert!(simplest >= 90, "{simplest}");
}

#[test]
fn a_noisy_gain_is_seldom_advised_with_a_needless_variable() {
    let job = |setting: Setting| {
        Takes(if setting.runtime == Runtime::Own { 0.5 } else { 0.5 / f64::from(space(2).threads(setting)) })
    };
    let advice = (0..SEEDS).map(|seed| Model::new(&job, space(2), 0.05, seed).tune(Budget::Usual).advice.unwrap());
    let simplest = advice.filter(|&advice| advice == space(2).start()).count();
    println!("without a needless variable: {simplest}");
    assert!(simplest >= 75, "{simplest}");
}

#[test]
fn a_schedule_can_make_a_team_beat_one_thread() {
    let space = Space { listens_to_schedule: true, ..space(8) };
    let job = |setting: Setting| match (space.threads(setting), setting.schedule) {
        (threads, Some("static")) => Takes(0.4 / f64::from(threads)),
        (threads, _) => Takes(if threads == 1 { 0.4 } else { 0.5 }),
    };
    for seed in 0..20 {
        let advice = Model::new(&job, space, 0.01, seed).tune(Budget::Usual).advice.unwrap();
        assert_eq!((advice.schedule, advice.threads), (Some("static"), None), "seed {seed}");
    }
}

#[test]
fn no_fault_is_advised_and_a_set_budget_holds_whenever_the_user_interrupts() {
    for seed in 0..3 * SEEDS {
        let mut random = Rng::with_seed(seed);
        let space = Space { listens_to_schedule: random.bool(), ..space(random.u32(1..=256)) };
        let time = random_job(&mut random, space, 0.2);
        let job = |setting: Setting| {
            let name =
                space.label(setting).bytes().fold(seed, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
            match Rng::with_seed(name).usize(..10) {
                0 => Crashes,
                1 => Hangs,
                // Without one right result, nobody could tell the wrong ones.
                2 if !setting.variables().is_empty() => Cheats,
                _ => Takes(time(setting)),
            }
        };
        let runs_before_interrupt = if random.bool() { random.usize(..30) } else { usize::MAX };
        let (mut model, budget) =
            (Model { runs_before_interrupt, ..Model::new(&job, space, 0.05, seed) }, 60.0 * random.f64());
        let Conclusion { advice, ledger, reference, .. } = model.tune(Budget::Seconds(budget));
        assert!(model.clock <= budget, "seed {seed}");
        if reference.is_some_and(|reference| reference.variables().is_empty()) {
            assert!(advice.is_none_or(|advice| matches!(job(advice), Takes(_))), "seed {seed}");
        }
        for entry in &ledger.entries {
            let is_named_rightly = match job(entry.setting) {
                Crashes => matches!(entry.fault, Some(Fault::Fails { .. })),
                Hangs => matches!(entry.fault, Some(Fault::Hangs { .. })),
                Cheats | Takes(_) | Logs(_) => !matches!(entry.fault, Some(Fault::Fails { .. } | Fault::Hangs { .. })),
            };
            assert!(is_named_rightly, "seed {seed}");
        }
    }
}

#[test]
fn a_setting_that_skips_the_work_of_a_long_job_is_found_out() {
    let job = |setting: Setting| if setting.threads == Some(1) { Cheats } else { Takes(100.0) };
    let conclusion = Model::new(&job, space(2), 0.01, 0).tune(Budget::Usual);
    assert_eq!(conclusion.advice, Some(space(2).given()));
    assert!(conclusion.ledger.sound().all(|entry| entry.setting.threads.is_none()));
}

#[test]
fn a_slow_first_run_costs_no_thread_count() {
    let job = |_| Takes(0.1);
    let ledger =
        search(&mut Model::new(&job, space(2), 0.01, 0), space(2), Budget::Seconds(15.0), Some(6.0)).unwrap().ledger;
    assert!(ledger.sound().any(|entry| entry.setting.threads == Some(1)));
}

#[test]
fn what_is_clearly_worse_is_dropped() {
    let job = |setting| Takes(60.0 * 256.0 / f64::from(space(256).threads(setting)));
    let ledger = Model::new(&job, space(256), 0.01, 0).tune(Budget::Usual).ledger;
    let slow = ledger.entries.iter().filter(|entry| entry.typical(Measure::Time).is_none_or(|seconds| seconds > 100.0));
    let runs: usize = slow.map(|entry| entry.runs.len().max(1)).sum();
    assert!(runs <= 3, "{runs}");
}

#[test]
fn intervals_hold_the_truth_as_often_as_they_claim() {
    let mut random = Rng::with_seed(1);
    for runs in [2, 3, 5, 12, 40] {
        let holds = |_: &u32| {
            let values: Vec<_> = (0..runs).map(|_| 0.1 * normal(&mut random)).collect();
            let estimate = Estimate::of(&values, Noise::of(&values)).unwrap();
            let [low, high] = estimate.interval();
            (low..high).contains(&0.0)
        };
        let held = (0..1000).filter(holds).count();
        assert!((915..=975).contains(&held), "{runs} runs: {held}");
    }
}
