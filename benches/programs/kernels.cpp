// Small whole programs in C++, each at a fine and a coarse grain. Each checks its result.
#include "harness.h"
#include <algorithm>
#include <atomic>
#include <random>
#include <vector>

static void merge_sort(int *first, int *last, int *spare, long leaf) {
  if (last - first <= leaf) return std::sort(first, last);
  int *middle = first + (last - first) / 2;
#pragma omp task
  merge_sort(first, middle, spare, leaf);
#pragma omp task
  merge_sort(middle, last, spare + (middle - first), leaf);
#pragma omp taskwait
  std::copy(spare, std::merge(first, middle, middle, last, spare), first);
}

static void sort(long leaf) {
  std::vector<int> keys(50000), spare(keys.size());
  std::generate(keys.begin(), keys.end(), std::minstd_rand(7));
#pragma omp parallel
#pragma omp single
  merge_sort(keys.data(), keys.data() + keys.size(), spare.data(), leaf);
  expect(std::is_sorted(keys.begin(), keys.end()));
}

// Breadth-first search of a grid, level by level.
static void search(int width, int height, int chunk) {
  std::vector<std::atomic<bool>> seen(size_t(width) * height);
  std::vector<int> level{0}, next;
  int depth = 0;
  for (seen[0] = true; !level.empty(); level.swap(next), next.clear(), depth++) {
#pragma omp parallel
    {
      std::vector<int> found;
#pragma omp for schedule(dynamic, chunk) nowait
      for (int cell : level)
        for (int neighbour : {(cell + 1) % width ? cell + 1 : 0, cell + width})
          if (neighbour < width * height && !seen[neighbour] && !seen[neighbour].exchange(true))
            found.push_back(neighbour);
#pragma omp critical
      next.insert(next.end(), found.begin(), found.end());
    }
  }
  expect(depth == width + height - 1);
}

// Branch and bound: the most that a knapsack holds.
constexpr int items = 24, capacity = 601;
static std::atomic<int> best;

static void pack(int item, int room, int value, int task_levels) {
  for (int known = best; value > known && !best.compare_exchange_weak(known, value);) {}
  if (item == items || value + room + 10 * std::min(items - item, room / (40 + 2 * item)) <= best) return;
  for (int weight : {40 + 2 * item, 0}) {
    int gain = weight ? weight + 10 : 0;
    if (weight > room) continue;
    if (item >= task_levels) {
      pack(item + 1, room - weight, value + gain, task_levels);
      continue;
    }
#pragma omp task
    pack(item + 1, room - weight, value + gain, task_levels);
  }
}

static void knapsack(int task_levels) {
  best = 0;
#pragma omp parallel
#pragma omp single
  pack(0, capacity, 0, task_levels);
  expect(best == 710);
}

GRAINS(merge_sort, sort(8), sort(4000))
GRAINS(graph_search, search(60, 400, 2), search(1000, 1000, 128))
GRAINS(branch_and_bound, knapsack(items), knapsack(7))
ROWS(BOTH(merge_sort), BOTH(graph_search), BOTH(branch_and_bound))
