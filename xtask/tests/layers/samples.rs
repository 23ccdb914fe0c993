//! The checks themselves, on small crates.

use crate::modules::{self, Module};
use crate::{imports, methods};

fn sample(files: &[(&str, &str)]) -> Vec<Module> {
    let shell = xshell::Shell::new().unwrap();
    let folder = shell.create_temp_dir().unwrap();
    for (name, text) in files {
        shell.write_file(folder.path().join(name), text).unwrap();
    }
    modules::of_crate(&folder.path().join("lib.rs"))
}

fn circles_in(files: &[(&str, &str)]) -> Vec<String> {
    imports::circles(&sample(files)).iter().map(|circle| circle.modules.join(" ")).collect()
}

/// Whether `low` closes a circle by using `high`.
fn closes_a_circle(root: &str, low: &str) -> bool {
    let root = format!("mod high; mod low; {root}");
    let high = "use crate::low; pub struct Top; pub mod inner { pub fn deep() {} } macro_rules! shout { () => {} }";
    circles_in(&[("lib.rs", &root), ("high.rs", high), ("low.rs", low)]) == ["high low"]
}

#[test]
fn every_way_of_naming_a_module_counts() {
    let ways = [
        ("", "use crate::high::Top;"),
        ("", "use crate::{low::{self}, high::{inner::*, Top as Other}};"),
        ("", "use {std::fmt, crate::r#high};"),
        ("", "use super::high;"),
        ("", "use self::super::high;"),
        ("", "mod below { fn f(_: super::super::high::Top) {} }"),
        ("", "fn f() { let _ = Vec::<crate::high::Top>::new(); }"),
        ("", "fn f() { let _ = 1 as crate::high::Top; }"),
        ("", "fn f() { use crate::{high}; }"),
        ("", "fn f() { assert!(matches!(1, 2 * crate::high::inner::deep())); }"),
        ("", "macro_rules! call { ($name:ident) => { $crate::high::$name() } }"),
        ("", "fn f() { shout!(); }"),
        ("", "fn f() { crate::shout!(); }"),
        ("", "use crate::*; fn f() { high::inner::deep() }"),
        ("pub use high::Top;", "use crate::Top;"),
        ("use self::high::{inner::{self}};", "use super::inner::deep;"),
        ("pub use crate::high::Top as Peak;", "fn f(_: crate::Peak) {}"),
        ("pub use high::*;", "use crate::Top;"),
        ("pub use high::inner::*;", "use super::*; fn f() { deep() }"),
    ];
    for (root, low) in ways {
        assert!(closes_a_circle(root, low), "{root} {low}");
    }
}

#[test]
fn what_only_looks_like_a_use_does_not_count() {
    let ways = [
        ("", "/// See [`crate::high`].\nconst TEXT: &str = \"crate::high\"; // crate::high"),
        ("", "use other::high::Top; fn f(high: u32) {}"),
        ("", "mod high {} mod below { use super::high; }"),
        ("", "#[cfg(test)] mod tests { use crate::high; }"),
        ("", "macro_rules! shout { () => {} } shout!();"),
        ("pub struct Top;", "pub(crate) use crate::Top;"),
        ("pub use other::Top;", "use crate::Top;"),
    ];
    for (root, low) in ways {
        assert!(!closes_a_circle(root, low), "{root} {low}");
    }
}

#[test]
fn a_long_circle_is_found_through_files_of_every_kind() {
    let files = [
        ("lib.rs", "mod a; mod b; #[path = \"elsewhere/third.rs\"] mod c; mod user { use crate::a; }"),
        ("a.rs", "mod one;"),
        ("a/one.rs", "use crate::b;"),
        ("b/mod.rs", "mod inline { mod two; }"),
        ("b/inline/two.rs", "use super::super::super::c;"),
        ("elsewhere/third.rs", "mod three;"),
        ("elsewhere/three.rs", "use crate::a;"),
    ];
    assert_eq!(circles_in(&files), ["a b c"]);
}

#[test]
fn methods_are_counted_by_file() {
    let modules = sample(&[
        ("lib.rs", "mod a; mod b; mod c; mod d; impl Wide { fn f() {} } mod inline { impl super::Wide { fn g() {} } }"),
        ("a.rs", "impl<T> Drop for crate::Wide<T> { fn drop(&mut self) {} } impl Narrow { fn f() {} }"),
        ("b.rs", "fn outer() { impl Show for &Wide { fn show(self) {} } }"),
        ("c.rs", "wrapped! { impl Wide { fn h() {} } }"),
        ("d.rs", "unsafe impl Send for Wide {} impl From<Wide> for Narrow { fn from(_: Wide) -> Self { Self } }"),
    ]);
    let counts: Vec<_> =
        methods::files_by_type(&modules).into_iter().map(|(name, files)| (name, files.len())).collect();
    assert_eq!(counts, [("Narrow".into(), 2), ("Wide".into(), 4)]);
}
