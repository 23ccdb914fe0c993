//! `cargo xtask guest`: runs a shell command on one of Debian's kernels, in an emulated machine of any shape.
//!
//! The machine has busybox, glibc, the prefix and the files that it is given, all in memory. It has no disk or network.

use crate::dist;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

const BASE_PACKAGES: [&str; 4] = ["busybox-static", "libc6", "libgcc-s1", "libatomic1"];
/// The guest prints this just before the command's output, and with the status just after it.
const MARK: &str = "--ferromp-guest--";
const MOST_BOOTS: u32 = 3;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The series of Debian's kernel: 6.1 schedules with CFS, and 6.12 with EEVDF
    #[arg(long, default_value = "6.12")]
    kernel: String,
    #[arg(long, default_value_t = 1)]
    sockets: u32,
    /// For each socket
    #[arg(long, default_value_t = 2)]
    cores: u32,
    /// For each core
    #[arg(long, default_value_t = 1)]
    threads: u32,
    /// A file to copy into the command's folder
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// When to give up
    #[arg(long, default_value_t = 600)]
    seconds: u32,
    #[command(flatten)]
    pub dist: dist::Options,
    /// It runs as root, on Ferromp
    command: String,
}

impl Options {
    fn is_arm(&self) -> bool {
        self.dist.arch() == "aarch64"
    }

    fn machine(&self) -> Vec<String> {
        let (sockets, cores, threads) = (self.sockets, self.cores, self.threads);
        let board = if self.is_arm() { "virt,gic-version=3 -cpu neoverse-n1" } else { "pc -cpu max" };
        let mut words =
            format!("-machine {board} -m {sockets}G -smp sockets={sockets},cores={cores},threads={threads}");
        for node in 0..sockets {
            let (first, last) = (node * cores * threads, (node + 1) * cores * threads - 1);
            words += &format!(
                " -object memory-backend-ram,id=m{node},size=1G -numa node,memdev=m{node},cpus={first}-{last}"
            );
        }
        words.split(' ').map(String::from).collect()
    }
}

/// Gives a folder with `kernel`, and `root` with the base packages. apt keeps its lists there, so this needs no root.
fn fetch(shell: &Shell, options: &Options) -> Result<PathBuf> {
    let arch = if options.is_arm() { "arm64" } else { "amd64" };
    let folder = shell.current_dir().join(format!("target/test-tools/linux-{}-{arch}", options.kernel));
    if folder.join("kernel").exists() {
        return Ok(folder);
    }
    let downloads = shell.create_temp_dir()?;
    let _inside = shell.push_dir(downloads.path());
    let state = shell.create_dir("lists/partial")?.with_file_name("");
    let settings = [format!("Dir::State::Lists={}", state.display()), format!("Dir::Cache={}", state.display())];
    let settings =
        settings.into_iter().chain([format!("APT::Architecture={arch}"), format!("APT::Architectures={arch}")]);
    let apt: &Vec<_> = &settings.flat_map(|setting| ["-o".into(), setting]).collect();
    cmd!(shell, "apt-get {apt...} -qq update").quiet().run()?;

    let pattern = format!("^linux-image-{}\\.[-.0-9+deb]*-cloud-{arch}$", options.kernel.replace('.', "\\."));
    let found = cmd!(shell, "apt-cache {apt...} search --names-only {pattern}").read()?;
    let numbers = |name: &&str| {
        name.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect::<Vec<u32>>()
    };
    let newest = found.lines().filter_map(|line| line.split(' ').next()).max_by_key(numbers);
    let image =
        newest.with_context(|| format!("Debian has no kernel {} for {arch}; try 6.1 or 6.12", options.kernel))?;
    cmd!(shell, "apt-get {apt...} -qq download {image} {BASE_PACKAGES...}").quiet().ignore_stderr().run()?;

    let root = shell.create_dir(folder.join("root"))?;
    for package in shell.read_dir(".")?.into_iter().filter(|path| path.extension().is_some_and(|it| it == "deb")) {
        let is_kernel = package.file_name().is_some_and(|name| name.to_string_lossy().starts_with("linux-image"));
        cmd!(shell, "dpkg -x {package}").arg(if is_kernel { Path::new(".") } else { &root }).quiet().run()?;
    }
    shell.copy_file(format!("boot/{}", image.replace("linux-image", "vmlinuz")), folder.join("kernel"))?;
    Ok(folder)
}

fn init_script() -> String {
    format!(
        "#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp
mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t devtmpfs dev /dev && mount -t cgroup2 cgroup /sys/fs/cgroup
export PATH=/ferromp/bin:/bin LD_LIBRARY_PATH=/ferromp/lib
cd /job && sh /command </dev/null >/output 2>&1
status=$?
echo {MARK}; cat /output; echo {MARK}$status
poweroff -f
"
    )
}

/// Gives what the console showed.
///
/// With a thread for each processor, qemu now and then runs stale code while the kernel patches itself, and the kernel
/// panics. The guest keeps nothing, so it can start afresh.
fn boot(shell: &Shell, folder: &Path, options: &Options) -> Result<String> {
    let (arch, machine, seconds) = (options.dist.arch(), options.machine(), options.seconds.to_string());
    let console = if options.is_arm() { "ttyAMA0" } else { "ttyS0" };
    let arguments = format!("console={console} loglevel=1 panic=-1 mitigations=off tsc=reliable");
    let emulator = cmd!(
        shell,
        "timeout {seconds} qemu-system-{arch} -accel tcg,thread=multi {machine...} -nodefaults -display none -nic none
        -no-reboot -serial stdio -kernel {folder}/kernel -initrd initrd -append {arguments}"
    )
    .ignore_status();
    for _ in 0..MOST_BOOTS {
        let printed = emulator.read()?.replace('\r', "");
        match printed.lines().find(|line| line.contains("Kernel panic - not syncing")) {
            Some(panic) => eprintln!("{panic}"),
            None => return Ok(printed),
        }
    }
    anyhow::bail!("the guest's kernel panicked in each of {MOST_BOOTS} boots")
}

pub fn run(shell: &Shell, prefix: &Path, options: &Options) -> Result<()> {
    let (folder, scratch) = (fetch(shell, options)?, shell.create_temp_dir()?);
    let files = options.with.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
    let _inside = shell.push_dir(scratch.path());
    cmd!(shell, "cp -a {folder}/root root").quiet().run()?;
    cmd!(shell, "cp -a {prefix} root/ferromp").quiet().run()?;
    let job = shell.create_dir("root/job")?;
    files.iter().try_for_each(|file| shell.copy_file(file, &job))?;
    shell.write_file("root/command", &options.command)?;
    shell.write_file("root/init", init_script())?;
    cmd!(shell, "sh -c 'cd root && chmod +x init && find . | cpio --quiet -o -H newc >../initrd'").quiet().run()?;

    let printed = boot(shell, &folder, options)?;
    let [_, output, rest] = printed.split(MARK).collect::<Vec<_>>()[..] else {
        anyhow::bail!("the guest did not finish within {} s:\n{printed}", options.seconds);
    };
    print!("{}", output.trim_start_matches('\n'));
    let status = rest.lines().next().unwrap_or_default();
    ensure!(status == "0", "the command ended with status {status}");
    Ok(())
}
