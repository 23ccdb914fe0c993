/* Has no OpenMP. Loads each plugin that is named after the function to call in it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
  for (int i = 2; i < count; i++) {
    void *plugin = dlopen(arguments[i], RTLD_NOW);
    if (!plugin) return puts(dlerror());
    int (*function)(void) = (int (*)(void))dlsym(plugin, arguments[1]);
    if (function) function();
  }
}
