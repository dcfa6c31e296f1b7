// A mock of NVIDIA's driver library, for real pycuda to call. It is compiled against the real
// cuda.h, so its functions have the real names and types. The emulator does the work.
//
// These environment variables change it:
//   MOCK_NO_GPU   there is no card
//   MOCK_CARD     the card's architecture, such as 70 (the default is 90)
//   MOCK_DRIVER   the newest CUDA that the driver supports, such as 12040 (the default is nvcc's)
//   MOCK_DRY      launches and products are counted but not computed
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

std::map<std::string, long> counts;
std::mutex counts_mutex;
pid_t owner = getpid();

int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

// Add to a counter, and return its total.
extern "C" long mock_count(const char* name, long more) {
  std::lock_guard<std::mutex> lock(counts_mutex);
  return counts[name] += more;
}

#define REQUIRE(condition, error) \
  if (!(condition)) return CUDA_ERROR_##error
#define ENTER                       \
  REQUIRE(pushed, INVALID_CONTEXT); \
  std::lock_guard<std::mutex> lock(mutex)
#define OK(action) return (action), CUDA_SUCCESS

extern "C" bool mock_is_ready(CUstream stream) { return pushed && stream == &only_stream; }

extern "C" int mock_pushed() { return pushed; }

CUresult cuInit(unsigned) { return getenv("MOCK_NO_GPU") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { OK(*version = setting("MOCK_DRIVER", CUDA_VERSION)); }
CUresult cuDeviceGetCount(int* count) { OK(*count = 1); }
CUresult cuDeviceGet(CUdevice* device, int number) { OK(*device = number); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) { OK(snprintf(name, size, "a mock")); }
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) {
  OK((*major = setting("MOCK_CARD", 90) / 10, *minor = setting("MOCK_CARD", 90) % 10));
}
CUresult cuGetErrorString(CUresult error, const char** text) {
  OK(*text = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "mock error");
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { OK(*context = &primary); }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) {
  REQUIRE(context == &primary, INVALID_CONTEXT);
  REQUIRE(getpid() == owner, NOT_INITIALIZED);
  mock_count("pushes", 1);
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
  mock_count("bytes held", size);
  OK(free_bytes -= sizes[*address] = size);
}
CUresult cuMemFree(CUdeviceptr address) {
  ENTER;
  REQUIRE(sizes.count(address), INVALID_VALUE);
  emulator_free((const char*)address);
  mock_count("bytes held", -sizes[address]);
  free_bytes += sizes[address];
  OK(sizes.erase(address));
}
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
  ENTER;
  REQUIRE(mock_is_ready(stream), INVALID_HANDLE);
  for (CUdeviceptr address : {target, source})
    REQUIRE(!emulator_misuse((const char*)address, size, true), INVALID_VALUE);
  if (emulator_misuse((const char*)target, size, false)) mock_count("downloads", 1);
  OK(memmove((void*)target, (const void*)source, size));
}

// Beside nvcc's cubin or PTX, which only a GPU can run, is g++'s build of the same source.
CUresult cuModuleLoad(CUmodule* module, const char* path) {
  ENTER;
  std::stringstream cubin;
  cubin << std::ifstream(path).rdbuf();
  bool is_ptx = cubin.str().find("\n.target sm_") != std::string::npos;
  REQUIRE(is_ptx || cubin.str().rfind("\177ELF", 0) == 0, INVALID_IMAGE);
  REQUIRE(setting("MOCK_DRIVER", CUDA_VERSION) / 1000 >= CUDA_VERSION / 1000, INVALID_IMAGE);
  mock_count(is_ptx ? "PTX modules" : "cubin modules", 1);
  OK(*module = (new CUmod_st{cubin.str(), dlopen((path + std::string(".so")).c_str(), RTLD_NOW)}));
}
CUresult cuModuleUnload(CUmodule module) {
  ENTER;
  OK(delete module);
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  ENTER;
  auto has = [&](std::string text) { return module->cubin.find(text) != std::string::npos; };
  REQUIRE(has(".text." + std::string(name) + '\0') || has(".entry " + std::string(name) + "("),
          NOT_FOUND);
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
  mock_count("launches", 1);
  if (getenv("MOCK_DRY")) return CUDA_SUCCESS;
  dim3 grid = {gx, gy, gz}, block = {bx, by, bz};
  void* code;
  REQUIRE(!emulator_launch(kernel, &grid, &block, (const char*)extra[1], &code), ILLEGAL_ADDRESS);
  return CUDA_SUCCESS;
}
