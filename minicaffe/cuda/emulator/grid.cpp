// How a grid executes, on one CPU thread.
//
// A GPU promises very little. Blocks run in any order and cannot wait for each other. The threads
// of a block run in any order too, but none passes a __syncthreads() until all have reached it.
// So this is a legal GPU: take the blocks one by one; run each thread of the block until it meets
// a barrier or returns; when all of them wait, go round again. One such round is a "phase".
//
// A thread that waits must keep its local variables, so each has a stack of its own.
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "traffic.cpp"

extern "C" {
dim3 threadIdx, blockIdx, blockDim, gridDim;
Work emulator_work;
}

namespace {

constexpr int MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 65 * 1024;  // not a power of two, or all would share a cache line

struct Thread {
  bool has_stack;
  jmp_buf resume_at;
  const char* file;  // with `line`, the barrier that it waits at
  int line;          // 0 once the kernel has returned
  uint64_t steps;    // how many it has taken in this block
};

Thread threads[MAX_THREADS];
alignas(64) char stacks[MAX_THREADS][STACK_BYTES];
jmp_buf scheduler, abandon_launch;

const EmulatedKernel* kernel;
const char* arguments;
int running;  // which thread of the block

// The clock by which memory.cpp finds races. It never goes back, even between launches.
uint64_t phase, block_start, launch_start;

char report[400];
const void* faulty_code;

// Give up the launch, because of what the running thread did at `code`.
[[noreturn]] void fault(const char* what, const void* code) {
  snprintf(report, sizeof report, "%s, in thread (%u, %u, %u) of block (%u, %u, %u)", what,
           threadIdx.x, threadIdx.y, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z);
  faulty_code = code;
  _longjmp(abandon_launch, 1);
}

void count_step() {
  emulator_work.steps++;
  if (++threads[running].steps > emulator_work.most_steps_of_a_thread)
    emulator_work.most_steps_of_a_thread++;
}

// Hand control back to the scheduler. This returns when the thread's turn comes again.
void pause_thread(const char* file, int line) {
  Thread& thread = threads[running];
  thread.file = file;
  thread.line = line;
  if (!_setjmp(thread.resume_at)) _longjmp(scheduler, 1);
}

// Put NaNs where the kernel's local arrays are about to be, so that one that is not set shows.
__attribute__((noinline)) void spoil_stack() {
  char below[4096];
  memset(below, 0xff, sizeof below);
  asm volatile("" : : "r"(below) : "memory");  // or g++ would leave the memset out
}

// Stacks are slow to set up, so each serves one thread of every block of every launch.
void thread_main() {
  while (true) {
    if (block_start == launch_start) spoil_stack();  // in every block, it would be too slow
    kernel->run(arguments);
    pause_thread(nullptr, 0);
  }
}

void start_on_new_stack(int index) {
  threads[index].has_stack = true;
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = stacks[index];
  start.uc_stack.ss_size = STACK_BYTES;
  start.uc_link = nullptr;
  makecontext(&start, thread_main, 0);
  setcontext(&start);
}

// Let one thread run until it pauses.
void run_thread(int index) {
  running = index;
  threadIdx = {index % blockDim.x, index / blockDim.x % blockDim.y,
               index / blockDim.x / blockDim.y};
  if (_setjmp(scheduler)) return;
  if (threads[index].has_stack) _longjmp(threads[index].resume_at, 1);
  start_on_new_stack(index);
}

// All the threads of a block must pause at the same place. On a GPU they might otherwise hang.
void check_same_barrier(const Thread& first, const Thread& other) {
  if (first.line == other.line) return;
  const Thread& waiting = first.line ? first : other;
  char what[200];
  snprintf(what, sizeof what, "only part of the block reaches the __syncthreads() at %s:%d",
           waiting.file, waiting.line);
  fault(what, nullptr);
}

void run_block() {
  int count = blockDim.x * blockDim.y * blockDim.z;
  block_start = phase + 1;
  for (int index = 0; index < count; index++) threads[index].steps = 0;
  do {
    phase++;
    for (int index = 0; index < count; index++) {
      run_thread(index);
      check_same_barrier(threads[0], threads[index]);
      if (index % WARP == WARP - 1 || index == count - 1) count_traffic(emulator_work);
    }
  } while (threads[0].line);
}

void run_grid() {
  launch_start = phase + 1;
  emulator_work = {};
  forget_traffic();
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block();
}

}  // namespace

extern "C" void emulator_barrier(const char* file, int line) {
  count_step();
  pause_thread(file, line);
}

// Run a whole grid. Return null, or else what went wrong, with the place in `*code`.
extern "C" const char* emulator_launch(const EmulatedKernel* launched, const dim3* grid,
                                       const dim3* block, const char* packed, const void** code) {
  kernel = launched;
  gridDim = *grid;
  blockDim = *block;
  arguments = packed;
  if (_setjmp(abandon_launch)) {
    for (Thread& thread : threads) thread.has_stack = false;  // they are stuck in this kernel
    *code = faulty_code;
    return report;
  }
  run_grid();
  return nullptr;
}
