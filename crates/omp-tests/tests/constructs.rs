//! Constructs in unusual builds and teams. `programs.rs` runs each in the usual ones.

use omp_tests::*;

#[test]
fn threadprivate_works_without_thread_local_storage() {
    let name = "constructs/threadprivate.c";
    for threads in TEAM_SIZES {
        let binary = build("clang-22", name, &["-fnoopenmp-use-tls"]);
        assert_eq!(construct(on_ferromp(binary), name, threads).succeeds().stderr, "");
    }
}

#[test]
fn teams_of_256_work() {
    for name in
        ["barrier.c", "single.c", "reductions.c", "ordered.c", "tasks.c"].map(|name| format!("constructs/{name}"))
    {
        construct(on_ferromp(build("clang-22", &name, &[])), &name, "256").succeeds();
    }
}

/// Scouts and relays serve only teams that have a core for each member. This one's last group and block are short.
#[test]
fn a_team_of_several_blocks_works_as_if_on_many_cores() {
    for name in ["tasks.c", "dependences.c", "loops.c"].map(|name| format!("constructs/{name}")) {
        let mut command = construct(on_ferromp(build("clang-22", &name, &[])), &name, "41");
        command.env("FERROMP_CORES", "64").succeeds();
    }
}

#[test]
fn a_real_program_gives_the_same_output_as_on_libgomp() {
    let arguments = "convert logo: -blur 0x3 -resize 150% -rotate 17 -sharpen 0x2 -format %# info:-";
    let [ours, theirs] = [on_ferromp("gm"), guarded("gm")].map(|mut command| {
        command.env("OMP_DISPLAY_AFFINITY", "true").env("OMP_AFFINITY_FORMAT", "member %n");
        command.args(arguments.split(' ')).env("OMP_NUM_THREADS", "3").env("OMP_DISPLAY_ENV", "verbose").succeeds()
    });
    assert!(ours.stderr.contains("Ferromp") && !theirs.stderr.contains("Ferromp"));
    assert!(ours.stderr.contains("member 2"), "it starts no team");
    assert_eq!((ours.stdout.trim().len(), &ours.stdout), (64, &theirs.stdout));
}
