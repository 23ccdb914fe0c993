/* With files missing and system calls refused, results stay right. Loading the library has changed no affinity. */
#include "../check.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define REFUSE(call) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM)

int main(void) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), REFUSE(openat), REFUSE(membarrier),
                                REFUSE(sched_getaffinity), REFUSE(sched_setaffinity), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
  cpu_set_t own, parents;
  setenv("OMP_PLACES", "cores", 1);
  CHECK(!sched_getaffinity(0, sizeof own, &own) && !sched_getaffinity(getppid(), sizeof own, &parents));
  CHECK(CPU_EQUAL(&own, &parents));
  CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
  long sum = 0;
#pragma omp parallel for schedule(dynamic) num_threads(3) reduction(+ : sum)
  for (int i = 0; i < 100000; i++) sum += i % 20000 == 9999 ? usleep(20000) + 1 : 1;
  CHECK(sum == 100000 && threads_in_region(3) == 3 && omp_get_num_procs() >= 1);
}
