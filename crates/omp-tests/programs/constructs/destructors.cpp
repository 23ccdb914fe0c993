#include "../check.h"
#include <vector>

static int alive;

struct Counted {
  std::vector<int> values{1, 2, 3};
  Counted() { ADD(alive, 1); }
  Counted(const Counted &other) : values(other.values) { ADD(alive, 1); }
  ~Counted() { ADD(alive, -1); }
};

int main() {
  Counted original;
#pragma omp parallel firstprivate(original)
#pragma omp single
  {
    for (int i = 0; i < 1000; i++) {
#pragma omp task firstprivate(original) if (i % 5)
      CHECK(original.values[2] == 3);
    }
#pragma omp taskloop firstprivate(original) grainsize(3)
    for (int i = 0; i < 100; i++) CHECK(original.values.size() == 3);
  }
  CHECK(alive == 1);
}
