// A mock of NVIDIA's driver library, for real pycuda to call. It is compiled against the real
// cuda.h, so its functions have the real names and types. The emulator does the work.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <vector>

#include "emulator.h"

extern "C" {
const char* emulator_allocate(size_t);
void emulator_free(const char*);
const char* emulator_misuse(const char*, size_t, bool);
const char* emulator_launch(const EmulatedKernel*, const dim3*, const dim3*, const char*, void**);
}

struct CUctx_st {} primary;
struct CUstream_st {} only_stream;
struct CUmod_st {
  std::string cubin;
  void* emulated;
};

thread_local int pushed = 0;
std::mutex mutex;
std::map<CUdeviceptr, size_t> sizes;
size_t free_bytes = size_t(1) << 30;

#define REQUIRE(condition, error) \
  if (!(condition)) return CUDA_ERROR_##error
#define ENTER                       \
  REQUIRE(pushed, INVALID_CONTEXT); \
  std::lock_guard<std::mutex> lock(mutex)
#define OK(action) return (action), CUDA_SUCCESS

extern "C" bool mock_is_ready(CUstream stream) { return pushed && stream == &only_stream; }

CUresult cuInit(unsigned) { return getenv("MOCK_NO_GPU") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { OK(*version = CUDA_VERSION); }
CUresult cuDeviceGetCount(int* count) { OK(*count = 1); }
CUresult cuDeviceGet(CUdevice* device, int number) { OK(*device = number); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) { OK(snprintf(name, size, "a mock")); }
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) { OK((*major = 9, *minor = 0)); }
CUresult cuGetErrorString(CUresult error, const char** text) {
  OK(*text = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "mock error");
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { OK(*context = &primary); }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) {
  REQUIRE(context == &primary, INVALID_CONTEXT);
  OK(pushed++);
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  REQUIRE(pushed, INVALID_CONTEXT);
  OK((pushed--, *context = &primary));
}
CUresult cuCtxGetDevice(CUdevice* device) {
  ENTER;
  OK(*device = 0);
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  ENTER;
  OK(*stream = &only_stream);
}
CUresult cuStreamSynchronize(CUstream stream) {
  REQUIRE(mock_is_ready(stream), INVALID_HANDLE);
  return CUDA_SUCCESS;
}
CUresult cuStreamDestroy(CUstream stream) { return cuStreamSynchronize(stream); }

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  ENTER;
  REQUIRE(size, INVALID_VALUE);
  REQUIRE(size <= free_bytes, OUT_OF_MEMORY);
  *address = CUdeviceptr(emulator_allocate(size));
  OK(free_bytes -= sizes[*address] = size);
}
CUresult cuMemFree(CUdeviceptr address) {
  ENTER;
  REQUIRE(sizes.count(address), INVALID_VALUE);
  emulator_free((const char*)address);
  free_bytes += sizes[address];
  OK(sizes.erase(address));
}
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
  ENTER;
  REQUIRE(mock_is_ready(stream), INVALID_HANDLE);
  for (CUdeviceptr address : {target, source})
    REQUIRE(!emulator_misuse((const char*)address, size, true), INVALID_VALUE);
  OK(memmove((void*)target, (const void*)source, size));
}

// Beside nvcc's cubin, which only a GPU can run, is g++'s build of the same source.
CUresult cuModuleLoad(CUmodule* module, const char* path) {
  ENTER;
  std::stringstream cubin;
  cubin << std::ifstream(path).rdbuf();
  REQUIRE(cubin.str().rfind("\177ELF", 0) == 0, INVALID_IMAGE);
  OK(*module = (new CUmod_st{cubin.str(), dlopen((path + std::string(".so")).c_str(), RTLD_NOW)}));
}
CUresult cuModuleUnload(CUmodule module) {
  ENTER;
  OK(delete module);
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  ENTER;
  REQUIRE(module->cubin.find(".text." + std::string(name) + '\0') != std::string::npos, NOT_FOUND);
  OK(*function = CUfunction(dlsym(module->emulated, ("emulated_" + std::string(name)).c_str())));
}

CUresult cuFuncSetBlockShape(CUfunction, int, int, int) {
  ENTER;
  return CUDA_SUCCESS;
}
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned, CUstream stream, void**, void** extra) {
  ENTER;
  REQUIRE(mock_is_ready(stream), INVALID_HANDLE);
  REQUIRE(gx && gy && gz && bx && by && bz && bx * by * bz <= 1024, INVALID_VALUE);
  auto kernel = (const EmulatedKernel*)function;
  size_t bytes = 0;
  for (const char* parameter = kernel->signature; *parameter; parameter += 2) {
    size_t alignment = parameter[0] == 's' ? 4 : parameter[1];
    bytes = (bytes + alignment - 1) / alignment * alignment + parameter[1];
  }
  REQUIRE(*(size_t*)extra[3] == bytes, INVALID_VALUE);
  dim3 grid = {gx, gy, gz}, block = {bx, by, bz};
  void* code;
  REQUIRE(!emulator_launch(kernel, &grid, &block, (const char*)extra[1], &code), ILLEGAL_ADDRESS);
  return CUDA_SUCCESS;
}
