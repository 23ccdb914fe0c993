//! The workspace's layering: top-level modules import each other one way only, and no type sprawls over many files.

mod imports;
mod methods;
mod modules;
mod paths;
mod samples;

use modules::Module;
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

const MOST_FILES_WITH_METHODS: usize = 10;

/// The root file of every library, program, test, example and benchmark.
fn crate_roots() -> Vec<PathBuf> {
    let (shell, cargo) = (Shell::new().unwrap(), env!("CARGO"));
    let text = cmd!(shell, "{cargo} metadata --no-deps --format-version 1").quiet().read().unwrap();
    let metadata: serde_json::Value = serde_json::from_str(&text).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let targets = packages.iter().flat_map(|package| package["targets"].as_array().unwrap());
    targets.map(|target| target["src_path"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_no_crate_has(faults_in: impl Fn(&[Module]) -> Vec<String>) {
    let roots = crate_roots();
    assert!(roots.iter().any(|root| root.ends_with("omp-runtime/src/lib.rs")));
    let report = |root: &Path| {
        let faults = faults_in(&modules::of_crate(root));
        faults.iter().map(|fault| format!("\n{}: {fault}\n", root.display())).collect::<String>()
    };
    let faults: String = roots.iter().map(|root| report(root)).collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    assert_no_crate_has(|modules| imports::circles(modules).iter().map(ToString::to_string).collect());
}

#[test]
fn the_core_has_the_layers_that_its_manual_lists() {
    let manual = include_str!("../../../docs/architecture.md");
    let table = manual.lines().skip_while(|line| !line.starts_with("| Layer |")).take_while(|line| !line.is_empty());
    let first_cells = table.filter_map(|row| row.split('|').nth(1));
    let mut layers: Vec<_> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let modules = modules::of_crate(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/omp-runtime/src/lib.rs"));
    assert_eq!(imports::against_order(&modules, &layers), [""; 0]);
    layers.reverse();
    assert!(!imports::against_order(&modules, &layers).is_empty());
}

#[test]
fn no_type_has_methods_in_more_than_ten_files() {
    assert_no_crate_has(|modules| {
        let sprawling =
            methods::files_by_type(modules).into_iter().filter(|(_, files)| files.len() > MOST_FILES_WITH_METHODS);
        sprawling.map(|(name, files)| format!("{name} has methods in {} files: {files:#?}", files.len())).collect()
    });
}
