/* What a real kernel says of a machine with two sockets, four cores in each and two threads in each core. Each part runs
 * as root in a process of its own, and changes the machine. */
#include "../faults/parts.h"
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int mask_requests;

int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *mask) {
  ADD(mask_requests, 1);
  return (int)syscall(SYS_sched_setaffinity, thread, size, mask);
}

static void put(const char *path, const char *text) {
  int file = open(path, O_WRONLY);
  CHECK(file >= 0 && write(file, text, strlen(text)) > 0 && !close(file));
}

/* Makes a group of version 2 with a child, joins the child, and changes to the group's folder. */
static void join_group(const char *name, const char *controller) {
  CHECK(!chdir("/sys/fs/cgroup") && !mkdir(name, 0755));
  put("cgroup.subtree_control", controller);
  CHECK(!chdir(name) && !mkdir("child", 0755));
  put("child/cgroup.procs", "0");
}

static void quota_of_version_1(void) {
  CHECK(!mkdir("/tmp/cpu", 0755) && !mount("cpu", "/tmp/cpu", "cgroup", 0, "cpu,cpuacct"));
  CHECK(!mkdir("/tmp/cpu/pod", 0755) && !mkdir("/tmp/cpu/pod/job", 0755));
  put("/tmp/cpu/pod/cpu.cfs_quota_us", "250000");
  put("/tmp/cpu/pod/job/cgroup.procs", "0");
  CHECK(omp_get_max_threads() == 3 && omp_get_num_procs() == 3);
}

static void quota_of_version_2(void) {
  join_group("pod", "+cpu");
  put("cpu.max", "250000 50000");
  CHECK(omp_get_max_threads() == 5 && omp_get_num_procs() == 5);
}

/* Programs size their tables by the default team, so only the way of waiting follows the quota. */
static void a_quota_that_changes(void) {
  char event[256];
  join_group("resized", "+cpu");
  put("cpu.max", "200000");
  CHECK(omp_get_max_threads() == 2);
  put("cpu.max", "100000");
  int watcher = inotify_init1(IN_NONBLOCK);
  CHECK(inotify_add_watch(watcher, "cpu.max", IN_ACCESS) >= 0);
  while (read(watcher, event, sizeof event) < 0) CHECK(threads_in_region(omp_get_max_threads()) == 2), usleep(5000);
  CHECK(omp_get_max_threads() == 2);
}

static void check_masks(int threads, int processors) {
#pragma omp parallel num_threads(threads)
  {
    cpu_set_t mask;
    CHECK(!sched_getaffinity(0, sizeof mask, &mask) && CPU_COUNT(&mask) == processors);
  }
}

/* Since Linux 6.2 a thread stays within the mask that it last asked for, also when its cpuset grows. */
static void a_cpuset_that_grows_and_shrinks(void) {
  join_group("set", "+cpuset");
  put("cpuset.cpus", "2-3");
  CHECK(omp_get_max_threads() == 2);
  while (!GET(mask_requests)) CHECK(threads_in_region(8) == 8);
  CHECK(threads_in_region(8) == 8);
  /* Idle workers go to sleep, and none is then in the midst of a move. */
  sleep(1);
  put("cpuset.cpus", "2-7");
  check_masks(8, 6);
  CHECK(omp_get_num_procs() == 6 && omp_get_max_threads() == 2);
  put("cpuset.cpus", "9");
  check_masks(8, 1);
  CHECK(omp_get_num_procs() == 1);
}

static void processors_that_go_offline(void) {
  put("/sys/devices/system/cpu/cpu15/online", "0");
  setenv("OMP_PLACES", "threads", 1);
  CHECK(omp_get_num_places() == 15 && threads_in_region(omp_get_max_threads()) == 15);
  /* One takes a bound worker's place away, and the other that of a worker which is yet to be bound. */
  put("/sys/devices/system/cpu/cpu3/online", "0");
  CHECK(threads_in_region(15) == 15 && threads_in_region(30) == 30);
  put("/sys/devices/system/cpu/cpu3/online", "1");
  put("/sys/devices/system/cpu/cpu15/online", "1");
}

/* The members of a team of four run on these processors, which count through each core's threads first. */
static void check_places(const char *places, const char *bind, int count, const int first[4], int width) {
  setenv("OMP_PLACES", places, 1);
  setenv("OMP_PROC_BIND", bind, 1);
  CHECK(omp_get_num_places() == count && omp_get_place_num_procs(count - 1) == width);
#pragma omp parallel num_threads(4)
  CHECK(sched_getcpu() / width * width == first[omp_get_thread_num()]);
  check_masks(4, width);
}

static void sockets_as_places(void) { check_places("sockets", "close", 2, (int[]){0, 0, 8, 8}, 8); }
static void numa_domains_as_places(void) { check_places("numa_domains", "spread", 2, (int[]){0, 0, 8, 8}, 8); }
static void spread_over_cores(void) { check_places("cores", "spread", 8, (int[]){0, 4, 8, 12}, 2); }
static void close_on_threads(void) { check_places("threads", "close", 16, (int[]){0, 1, 2, 3}, 1); }

PARTS(quota_of_version_1, quota_of_version_2, a_quota_that_changes, a_cpuset_that_grows_and_shrinks,
      processors_that_go_offline, sockets_as_places, numa_domains_as_places, spread_over_cores, close_on_threads)
