/* An OMPT tool that asks for every host event and does nothing with it. */
#include <omp-tools.h>
#include <stdio.h>
#include <stdlib.h>

static void ignore(void) {}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  for (int event = ompt_callback_thread_begin; event <= ompt_callback_dispatch; event++)
    if (event < ompt_callback_target || (event >= ompt_callback_sync_region_wait && event != ompt_callback_target_map))
      set((ompt_callbacks_t)event, ignore);
  return device >= 0 && data;
}

static void finalize(ompt_data_t *data) {
  if (data && getenv("EMPTY_TOOL_SPEAKS")) puts("the empty tool ends");
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
  return version && runtime ? &tool : NULL;
}
