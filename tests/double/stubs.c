/* Calls that need only succeed. No CUDA header is included, so their parameters can be ignored. */

#define SUCCEEDS(name) \
  __attribute__((visibility("default"))) int name(void) { return 0; }

/* NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier) */
__attribute__((visibility("default"))) void** __cudaRegisterFatBinary(void) {
  static void* handle;
  return &handle;
}

SUCCEEDS(__cudaGetKernel)
SUCCEEDS(__cudaInitModule)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterFunction)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(cudaDeviceEnablePeerAccess)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaGraphDestroy)
SUCCEEDS(cudaGraphExecDestroy)
/* NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier) */
