// The predefined allocators in the form that the standard library's containers take.
#include "../check.h"
#include <list>
#include <vector>

struct alignas(256) Wide {
  int value;
};

int main() {
  std::vector<Wide, omp::allocator::high_bw_mem<Wide>> wide(100, Wide{7});
  std::list<int, omp::allocator::thread_mem<int>> list{1, 2, 3};
  CHECK(reinterpret_cast<uintptr_t>(wide.data()) % 256 == 0 && wide[99].value == 7 && list.back() == 3);
  CHECK(wide.get_allocator() != list.get_allocator() && list.get_allocator() == omp::allocator::thread_mem<char>());
  try {
    CHECK(!omp::allocator::default_mem<Wide>().allocate(SIZE_MAX / 2) && false);
  } catch (const std::bad_alloc &) {
    return 0;
  }
}
