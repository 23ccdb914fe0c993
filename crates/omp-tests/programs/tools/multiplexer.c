/* Counts regions, and passes all events on to the tool that SECOND_TOOL names. */
#include "../check.h"
#define CLIENT_TOOL_LIBRARIES_VAR "SECOND_TOOL"
#include <ompt-multiplex.h>

static int regions;
static void parallel_begin(void) { ADD(regions, 1); }

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  return device == 0 && data && ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_parallel_begin, parallel_begin);
}

static void finalize(ompt_data_t *data) { CHECK(data), printf("counted %d regions\n", regions); }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
  return version && runtime ? &tool : NULL;
}
