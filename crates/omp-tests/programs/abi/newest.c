/* Constructs and routines that only the newest compilers have. */
#include "../check.h"

int main(int argc, char **argv) {
  (void)argv;
  if (argc > 1) {
#pragma omp target device(argc == 2 ? omp_invalid_device : omp_get_default_device())
    puts("on the host");
    return 0;
  }

  int value = 0, set = 0, other = 0, scoped = 0, host = omp_get_initial_device();
#pragma omp parallel num_threads(3)
  {
#pragma omp scope reduction(+ : scoped)
    scoped++;
#pragma omp single
    {
      for (int i = 0; i < 2; i++) {
        /* Members of a set run side by side. */
#pragma omp task depend(inoutset : value)
        {
          ADD(set, 1);
          AWAIT(GET(set) == 2);
        }
      }
#pragma omp task depend(inout : omp_all_memory)
      CHECK(set == 2 && omp_in_explicit_task()), usleep(10000), value = 9;
#pragma omp taskwait depend(out : other) nowait
      omp_depend_t object;
#pragma omp depobj(object) depend(inout : other)
      CHECK(!omp_target_memcpy_async(&other, &value, sizeof value, 0, 0, host, host, 1, &object));
#pragma omp taskwait
#pragma omp depobj(object) destroy
    }
  }
  CHECK(other == 9 && scoped == 3 && omp_get_device_from_uid(omp_get_uid_from_device(host)) == host);
  CHECK(omp_target_memset(&value, 0, sizeof value, host) == &value && value == 0);

  int from[3][4] = {{0}, {0, 5, 6}, {0, 7, 8}}, *to = omp_target_alloc(16, host);
  const size_t volume[] = {2, 2}, zero[] = {0, 0}, corner[] = {1, 1}, shape[] = {3, 4};
  CHECK(omp_get_num_devices() == 0 && !omp_target_alloc(1, 3));
  CHECK(!omp_target_memcpy_rect(to, from, sizeof *to, 2, volume, zero, corner, volume, shape, host, host));
  CHECK(to[0] == 5 && to[1] == 6 && to[2] == 7 && to[3] == 8);
  CHECK(omp_target_is_present(to, host) && omp_target_is_accessible(to, 16, host));
  CHECK(!omp_target_is_present(NULL, host) && !omp_target_is_accessible(to, 0, host));
  omp_target_free(to, host);

  omp_interop_rc_t empty, beyond;
  omp_get_interop_int(omp_interop_none, omp_ipr_vendor, (void *)&empty);
  omp_get_interop_int(omp_interop_none, (omp_interop_property_t)7, (void *)&beyond);
  CHECK(empty == omp_irc_empty && beyond == omp_irc_out_of_range);
#pragma omp error at(execution) severity(warning) message("careful")
#pragma omp error at(execution) severity(fatal) message("enough")
}
