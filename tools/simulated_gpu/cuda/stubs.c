/* Calls of the runtime and the driver that need only succeed. In C++ they would be compiled
 * together with CUDA's headers, and would need their parameters. */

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
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuLinkAddData_v2)
SUCCEEDS(cuLinkComplete)
SUCCEEDS(cuLinkCreate_v2)
SUCCEEDS(cuLogsUnregisterCallback)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuTensorMapEncodeIm2col)
SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cudaDeviceEnablePeerAccess)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaGraphDestroy)
SUCCEEDS(cudaGraphExecDestroy)
SUCCEEDS(cudaGraphRetainUserObject)
SUCCEEDS(cudaIpcGetEventHandle)
SUCCEEDS(cudaKernelSetAttributeForDevice)
SUCCEEDS(cudaLibraryUnload)
SUCCEEDS(cudaMemcpyToSymbol)
SUCCEEDS(cudaProfilerStart)
SUCCEEDS(cudaProfilerStop)
SUCCEEDS(cudaUserObjectCreate)
SUCCEEDS(cudaUserObjectRelease)
/* NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier) */
