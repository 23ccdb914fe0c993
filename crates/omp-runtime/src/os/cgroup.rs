//! The CPU quota of the process's control group.

use std::fs::read_to_string;
use std::path::Path;

/// The tightest quota on this process, in whole processors, rounded up. `root` is `/` except in tests.
pub fn cpu_quota(root: &Path) -> Option<u32> {
    let groups = read_to_string(root.join("proc/self/cgroup")).ok()?;
    let entries = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    // Where both versions are mounted, the controller belongs to version 1.
    let version_1 = entries.clone().find(|(controllers, _)| controllers.split(',').any(|name| name == "cpu"));
    let (controllers, group) = version_1.or_else(|| entries.clone().find(|(controllers, _)| controllers.is_empty()))?;
    let mount = root.join("sys/fs/cgroup").join(if controllers.is_empty() { "" } else { "cpu" });

    let quota_in = |folder: &Path| {
        let read = |name| read_to_string(folder.join(name)).ok();
        let number = |text: &str| text.trim().parse::<u64>().ok().filter(|&number| number > 0);
        let (quota, period) = if version_1.is_some() {
            (number(&read("cpu.cfs_quota_us")?)?, number(&read("cpu.cfs_period_us")?)?)
        } else {
            let limit = read("cpu.max")?;
            limit.split_once(' ').and_then(|(quota, period)| number(quota).zip(number(period)))?
        };
        u32::try_from(quota.div_ceil(period)).ok()
    };
    // A container may see its own group as the mount's root under the host's name for it, so ancestors that are
    // missing are passed over.
    Path::new(group.trim_start_matches('/')).ancestors().filter_map(|group| quota_in(&mount.join(group))).min()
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
    fn the_tightest_ancestor_counts_in_version_2() {
        let group = ("proc/self/cgroup", "0::/pod/app\n");
        assert_eq!(quota_with(&[group, ("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n")]), None);
        let limits =
            [("sys/fs/cgroup/pod/app/cpu.max", "800000 100000\n"), ("sys/fs/cgroup/pod/cpu.max", "250000 100000\n")];
        assert_eq!(quota_with(&[group, limits[0], limits[1]]), Some(3));
    }

    #[test]
    fn version_1_is_found_under_the_hosts_name() {
        let group = ("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f2e\n0::/\n");
        let period = ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
        assert_eq!(quota_with(&[group, period, ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n")]), Some(1));
        assert_eq!(quota_with(&[group, period, ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n")]), None);
    }

    #[test]
    fn missing_files_mean_no_quota() {
        assert_eq!(quota_with(&[]), None);
    }
}
