//! The CPU quota of the process's control group.

use procfs_core::process::MountInfo;
use procfs_core::{FromRead, ProcessCGroups};
use std::fs::read_to_string;
use std::path::Path;

/// The tightest quota on this process, in whole processors, rounded up. `root` is `/` except in tests.
pub fn cpu_quota(root: &Path) -> Option<u32> {
    let groups = ProcessCGroups::from_file(root.join("proc/self/cgroup")).ok()?.0;
    // Where both versions are mounted, the controller belongs to version 1.
    let version_1 = groups.iter().find(|group| group.controllers.iter().any(|name| name == "cpu"));
    let group = version_1.or_else(|| groups.iter().find(|group| group.hierarchy == 0))?;
    let has_controller = |mount: &MountInfo| match version_1 {
        Some(_) => mount.fs_type == "cgroup" && mount.super_options.contains_key("cpu"),
        None => mount.fs_type == "cgroup2",
    };
    let read_quota = if version_1.is_some() { quota_of_version_1 } else { quota_of_version_2 };

    // Each process pays for this at its start, and a machine can have thousands of mounts, so few lines are parsed.
    let table = std::fs::read(root.join("proc/self/mountinfo")).ok()?;
    let table = String::from_utf8_lossy(&table);
    let mark = if version_1.is_some() { "cpu" } else { "cgroup2" };
    let has_mark = |line: &&str| line.split([' ', ',']).any(|word| word == mark);
    let mounts = table.lines().filter(has_mark).filter_map(|line| MountInfo::from_line(line).ok());
    let quota_under = |mount: MountInfo| {
        // A container's mount starts at its own group, or shows a group that it cannot name.
        let below = Path::new(&group.pathname).strip_prefix(unescaped(&mount.root)).unwrap_or(Path::new(""));
        let top = root.join(unescaped(mount.mount_point.to_str()?).trim_start_matches('/'));
        below.ancestors().filter_map(|group| read_quota(&top.join(group))).min()
    };
    mounts.filter(has_controller).filter_map(quota_under).min()
}

/// The kernel writes four characters of a mount's paths in octal.
fn unescaped(path: &str) -> String {
    path.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
}

fn quota_of_version_1(folder: &Path) -> Option<u32> {
    let read = |name| read_to_string(folder.join(name)).ok();
    processors(&read("cpu.cfs_quota_us").filter(|quota| !quota.starts_with('-'))?, &read("cpu.cfs_period_us")?)
}

fn quota_of_version_2(folder: &Path) -> Option<u32> {
    let limit = read_to_string(folder.join("cpu.max")).ok()?;
    let (quota, period) = limit.split_once(' ')?;
    processors(quota, period)
}

fn processors(quota: &str, period: &str) -> Option<u32> {
    let number = |text: &str| text.trim().parse::<u64>().ok().filter(|&number| number > 0);
    number(quota)?.div_ceil(number(period)?).try_into().ok()
}

#[cfg(test)]
mod tests {
    fn quota_with(files: &[(&str, &str)]) -> Option<u32> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        super::cpu_quota(root.path())
    }

    #[test]
    fn the_tightest_ancestor_counts_in_version_2_wherever_it_is_mounted() {
        let group = ("proc/self/cgroup", "0::/pod/app\n");
        let mount = ("proc/self/mountinfo", "30 20 0:26 / /groups rw - cgroup2 none rw\n");
        assert_eq!(quota_with(&[group, mount, ("groups/pod/app/cpu.max", "max 100000\n")]), None);
        let limits = [("groups/pod/app/cpu.max", "800000 100000\n"), ("groups/pod/cpu.max", "250000 100000\n")];
        assert_eq!(quota_with(&[group, mount, limits[0], limits[1]]), Some(3));
    }

    #[test]
    fn version_1_is_found_under_the_hosts_name() {
        let group = ("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f2e\n0::/\n");
        let mounts = "30 20 0:26 / /cg/unified rw - cgroup2 none rw\n\
                      31 20 0:27 /docker/1f2e /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n";
        let (mounts, period) = (("proc/self/mountinfo", mounts), ("cg/cpu,cpuacct/cpu.cfs_period_us", "100000\n"));
        assert_eq!(quota_with(&[group, mounts, period, ("cg/cpu,cpuacct/cpu.cfs_quota_us", "50000\n")]), Some(1));
        assert_eq!(quota_with(&[group, mounts, period, ("cg/cpu,cpuacct/cpu.cfs_quota_us", "-1\n")]), None);
    }

    #[test]
    fn missing_files_mean_no_quota() {
        assert_eq!(quota_with(&[]), None);
    }
}
