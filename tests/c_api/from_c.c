/* Proves that the header is C. */
#include "caulk/caulk.h"

size_t allocated_after_request_from_c(size_t size, int device) {
  caulk_stats stats;
  void* const block = caulk_malloc(size, device, NULL);
  const caulk_status status = caulk_get_stats(&stats, device);
  caulk_free(block, size, device, NULL);
  return status == CAULK_OK ? stats.allocated.current : 0;
}
