//! The side-by-side comparison: the same binaries on each runtime, interleaved.

mod chart;
mod packages;
mod statistics;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use statistics::{geometric_mean, median};
use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

pub const OURS: &str = "ferromp";

struct Suite {
    name: &'static str,
    /// Each compiler, with its source in `benches/programs`.
    builds: &'static [(&'static str, &'static str)],
    settings: &'static [(&'static str, &'static str)],
}

const CONSTRUCTS: &[(&str, &str)] = &[("gcc", "constructs.c"), ("clang-22", "constructs.c")];

const SUITES: &[Suite] = &[
    Suite { name: "constructs", builds: CONSTRUCTS, settings: &[] },
    Suite { name: "bound", builds: CONSTRUCTS, settings: &[("OMP_PROC_BIND", "close"), ("OMP_PLACES", "threads")] },
    Suite { name: "tool", builds: CONSTRUCTS, settings: &[("OMP_TOOL_LIBRARIES", "../empty_tool.so")] },
    Suite {
        name: "features",
        builds: &[
            ("gcc-16", "features.c"),
            ("clang-22", "features.c"),
            ("g++-16", "features.cpp"),
            ("clang++-22", "features.cpp"),
            ("gfortran-16", "features.F90"),
            ("flang-22", "features.F90"),
        ],
        settings: &[("OMP_CANCELLATION", "true"), ("OMP_MAX_TASK_PRIORITY", "3")],
    },
    Suite {
        name: "kernels",
        builds: &[
            ("gcc", "kernels.c"),
            ("clang-22", "kernels.c"),
            ("g++", "kernels.cpp"),
            ("clang++-22", "kernels.cpp"),
            ("gfortran", "kernels.f90"),
            ("flang-22", "kernels.f90"),
        ],
        settings: &[],
    },
    Suite { name: "processes", builds: &[("gcc", "processes.c"), ("clang-22", "processes.c")], settings: &[] },
];

#[derive(clap::Args)]
pub struct Options {
    /// The suites to run; all by default
    #[arg(value_parser = SUITES.iter().map(|suite| suite.name).chain([packages::SUITE]).collect::<Vec<_>>())]
    suites: Vec<String>,
    /// Only the rows whose names contain one of these, such as crush/,torch_small
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
    /// How often each runtime runs each row
    #[arg(long, default_value = "5")]
    rounds: NonZero<usize>,
    /// How long a package runs in each round
    #[arg(long, default_value_t = 0.3)]
    seconds: f64,
    /// Take no figures, and only check that the packages give the same results on Ferromp as on libgomp
    #[arg(long)]
    check: bool,
}

impl Options {
    fn wants_suite(&self, suite: &str) -> bool {
        self.suites.is_empty() || self.suites.iter().any(|name| name == suite)
    }

    fn wants_row(&self, row: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| row.contains(text))
    }
}

#[derive(Serialize)]
struct Row {
    suite: &'static str,
    name: String,
    compiler: &'static str,
    /// The median for each runtime on which the row ran and gave the right result.
    figures: BTreeMap<&'static str, f64>,
    /// The best peer's figure over ours.
    lead: f64,
    floor: Option<f64>,
}

impl Row {
    fn group(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// The chart's bar that the row counts in.
    fn bar(&self) -> String {
        match self.suite {
            "constructs" | "kernels" => format!("{}: {}", self.suite, self.group()),
            suite => suite.into(),
        }
    }
}

fn mean_lead<'a>(rows: impl IntoIterator<Item = &'a Row>) -> f64 {
    geometric_mean(rows.into_iter().map(|row| row.lead))
}

/// Gives each peer's folder, in which it has all the names that programs ask for.
pub fn install_peers(shell: &Shell, folder: &Path) -> Result<BTreeMap<&'static str, PathBuf>> {
    let packages = folder.join("packages");
    for (peer, package) in [("gcc", "libgomp"), ("llvm", "llvm-openmp")] {
        if !folder.join(peer).exists() {
            cmd!(shell, "micromamba create -q -y -p {packages}/{peer} -c conda-forge {package}").run()?;
        }
    }
    if !folder.join("intel").exists() && cfg!(target_arch = "x86_64") {
        cmd!(shell, "python3 -m pip install -q --no-deps --ignore-installed --prefix {packages}/intel intel-openmp")
            .run()?;
    }
    let mut peers = BTreeMap::new();
    for (peer, library) in [("gcc", "libgomp.so"), ("llvm", "libomp.so"), ("intel", "libiomp5.so")] {
        let library = packages.join(peer).join("lib").join(library);
        if library.exists() {
            let names = shell.create_dir(folder.join(peer))?;
            ["libgomp.so.1", "libomp.so.5"]
                .iter()
                .try_for_each(|name| cmd!(shell, "ln -sf {library} {names}/{name}").quiet().run())?;
            peers.insert(peer, names);
        }
    }
    Ok(peers)
}

fn compile(shell: &Shell, workspace: &Path, compiler: &str, source: &str, binary: &Path) -> Result<()> {
    let sources = workspace.join("benches/programs");
    let harness = source.ends_with("90").then(|| sources.join("harness.f90"));
    let version = (compiler == "flang-22").then_some("-fopenmp-version=52");
    let program = compiler.strip_suffix("-16").map_or(compiler.into(), |name| {
        workspace.join(format!("target/test-tools/bin/{}-conda-linux-gnu-{name}", std::env::consts::ARCH))
    });
    // With the old tags, gcc 16's own runtime would be found first.
    let options = ["-O2", "-w", "-fopenmp", "-Wl,--enable-new-dtags"];
    Ok(cmd!(shell, "{program} {options...} {version...} {harness...} {sources}/{source} -lm -latomic -o {binary}")
        .quiet()
        .run()?)
}

fn measure(
    shell: &Shell,
    binary: &Path,
    row: &str,
    runtimes: &BTreeMap<&'static str, PathBuf>,
    rounds: usize,
) -> BTreeMap<&'static str, f64> {
    let mut samples = BTreeMap::<_, Vec<Option<f64>>>::new();
    for (name, folder) in std::iter::repeat_n(runtimes, rounds).flatten() {
        let own = samples.entry(*name).or_default();
        if !own.contains(&None) {
            let output =
                cmd!(shell, "timeout 10 {binary} {row}").env("LD_LIBRARY_PATH", folder).quiet().ignore_stderr().read();
            own.push(output.ok().and_then(|text| text.trim().parse().ok()));
        }
    }
    let figure = |(name, samples): (_, Vec<_>)| Some((name, median(samples.into_iter().collect::<Option<Vec<_>>>()?)?));
    samples.into_iter().filter_map(figure).collect()
}

/// What two threads need at least for a row that forks and joins, or for one that only meets.
fn floor(shell: &Shell, floors: &Path, row: &str) -> Option<f64> {
    let kind = if row.starts_with("sync/parallel") { "sync/parallel" } else { "sync/barrier" };
    cmd!(shell, "timeout 10 {floors} {kind}").quiet().read().ok()?.trim().parse().ok()
}

/// Runs the suites of `benches/programs`, and prints their table and summary.
fn run_programs(
    shell: &Shell,
    dist: &Path,
    folder: &Path,
    peers: &BTreeMap<&'static str, PathBuf>,
    options: &Options,
) -> Result<Vec<Row>> {
    let (tool, mut rows) = (folder.join("empty_tool.so"), Vec::new());
    cmd!(shell, "gcc -O2 -shared -fPIC -I{dist}/include benches/programs/empty_tool.c -o {tool}").quiet().run()?;
    let floors = folder.join("floors");
    cmd!(shell, "gcc -O2 -pthread benches/programs/floors.c -o {floors}").quiet().run()?;
    for &Suite { name: suite, builds, settings } in SUITES.iter().filter(|suite| options.wants_suite(suite.name)) {
        let _settings: Vec<_> = settings.iter().map(|(name, value)| shell.push_env(name, value)).collect();
        for &(compiler, source) in builds {
            // libgomp runs only gcc's programs, and has no tool interface.
            let mut runtimes = peers.clone();
            runtimes.retain(|&peer, _| peer != "gcc" || compiler.starts_with('g') && suite != "tool");
            runtimes.insert(OURS, dist.join("lib"));
            let workspace = shell.current_dir();
            // Fortran compilers cannot read each other's module files.
            let _inside = shell.push_dir(shell.create_dir(folder.join(compiler))?);
            let binary = shell.current_dir().join(suite);
            compile(shell, &workspace, compiler, source, &binary)?;
            println!(
                "\n{:34}{}",
                format!("{suite}, {compiler}"),
                runtimes.keys().map(|name| format!("{name:>12}")).collect::<String>()
            );
            for name in cmd!(shell, "{binary}")
                .env("LD_LIBRARY_PATH", dist.join("lib"))
                .quiet()
                .read()?
                .split_whitespace()
                .filter(|name| options.wants_row(name))
            {
                let figures = measure(shell, &binary, name, &runtimes, options.rounds.get());
                let Some(ours) = figures.get(OURS) else { bail!("{name}, built by {compiler}, failed on Ferromp") };
                let best = figures.iter().filter(|figure| *figure.0 != OURS).map(|figure| *figure.1).reduce(f64::min);
                let cells: String = runtimes
                    .keys()
                    .map(|name| figures.get(name).map_or(format!("{:>12}", "-"), |it| format!("{it:12.1}")))
                    .collect();
                let floor = name.starts_with("sync/").then(|| floor(shell, &floors, name)).flatten();
                let lead = best.map(|best| format!("{:8.2}x", best / ours)).unwrap_or_default();
                println!(
                    "{name:34}{cells}{lead}{}",
                    floor.map(|floor| format!("  floor {floor:.0}")).unwrap_or_default()
                );
                rows.extend(best.map(|best| Row {
                    suite,
                    name: name.into(),
                    compiler,
                    lead: best / ours,
                    floor,
                    figures: figures.clone(),
                }));
            }
        }
    }

    println!();
    for suite in rows.chunk_by(|a, b| a.suite == b.suite) {
        let groups: std::collections::BTreeSet<_> = suite.iter().map(Row::group).collect();
        let groups: Vec<_> = groups
            .iter()
            .map(|group| format!("{group} {:.2}", mean_lead(suite.iter().filter(|row| row.group() == *group))))
            .collect();
        println!("{}: mean lead {:.2}x ({})", suite[0].suite, mean_lead(suite), groups.join(", "));
    }
    Ok(rows)
}

pub fn run(shell: &Shell, dist: &Path, options: &Options) -> Result<()> {
    let folder = shell.create_dir("target/bench")?;
    let peers = install_peers(shell, &folder.join("peers"))?;
    if options.check {
        return packages::run(shell, dist, &peers, options).map(drop);
    }
    let rows = run_programs(shell, dist, &folder, &peers, options)?;
    let package_rows =
        if options.wants_suite(packages::SUITE) { packages::run(shell, dist, &peers, options)? } else { Vec::new() };
    ensure!(!rows.is_empty() || !package_rows.is_empty(), "no row's name contains any of {:?}", options.only);

    let machine = cmd!(shell, "lscpu").quiet().read()?;
    let results = serde_json::json!({ "machine": machine, "rows": rows, "packages": package_rows });
    shell.write_file(folder.join("results.json"), serde_json::to_string_pretty(&results)?)?;
    let package_leads = package_rows.iter().map(|row| (format!("packages: {}", row.condition), row.lead_over_best()));
    let leads = package_leads.chain(rows.iter().map(|row| (row.bar(), row.lead)));
    shell.write_file(folder.join("chart.svg"), chart::draw(leads))?;
    println!("The figures are in target/bench/results.json, and the chart in target/bench/chart.svg.");
    Ok(())
}
