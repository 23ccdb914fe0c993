/* Loads and unloads a plugin. Built with OpenMP, it has run a region before. Usage: loader_host PLUGIN RUNTIME */
#include "../check.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
  CHECK(argc == 3 && threads_in_region(2) > 0);
  void *plugin = dlopen(argv[1], RTLD_NOW);
  /* Not every runtime can be unloaded, so this keeps it. */
  CHECK(plugin && dlopen(argv[2], RTLD_NOW | RTLD_NOLOAD) && !dlclose(plugin));
}
