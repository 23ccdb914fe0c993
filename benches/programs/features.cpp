// Tasks whose private copies have constructors and destructors.
#include "harness.h"
#include <string>

static std::string name = "short";

BY_ONE(destructor, OMP(omp task firstprivate(name)) expect(name.size() == 5);)
BY_ONE(destructors, OMP(omp taskloop firstprivate(name) num_tasks(32)) for (int i = 0; i < 64; i++) name[0] = 's';)

ROWS(TIMED(task, destructor), TIMED(task, destructors))
