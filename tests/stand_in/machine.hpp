// The state behind the stand-in for libamdhip64, hipRTC and RCCL: memory, queued work and faults.
//
// It is stricter than a GPU, so that a missing wait or a stray pointer shows every time:
// work runs only when something waits for it, and no address is ever given out twice.
//
// Settings, from the environment:
//   STANDIN_MACHINE=NAME        the node of node.cpp to imitate (generic)
//   STANDIN_DEVICES=N           only its first N devices are there
//   STANDIN_NODE=N              which machine this is, for the devices' UUIDs
//   STANDIN_SLOW=FROM-TO:F      that link takes F times as long; an end is a device, h or *
//   HIP_STANDIN_SLOW=FROM-TO:F  the same, as a setting of the software, which recordings keep
//   HIP_STANDIN_SLOW_FILE=PATH  the same, from a file that holds FROM-TO:F
//   STANDIN_SLOW_IN=N           it is slow in only N of every five processes
//   STANDIN_NO_LINK=A-B         those two devices cannot have peer access
//   STANDIN_FAULT=KIND@BYTES    what goes wrong with every operation of that size, or of any for *
//   STANDIN_FAULT_IN=N          only the Nth process to get there has it
//   STANDIN_STATE=DIR           for what outlives a process: stale data, and ranks' messages
//   STANDIN_OLD_RCCL=1          no ranks that share a device, and only null windows
//   NCCL_ALGO=Tree              every collective but all-reduce is refused
//   GPU_MAX_HW_QUEUES, HIP_VISIBLE_DEVICES, HSA_NO_SCRATCH_RECLAIM, NCCL_CUMEM_ENABLE   as in ROCm
//
// A library that is slow by itself is a copy in which the text BUILT_SLOW=.......... is filled in.
#pragma once

#include "node.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

enum Code {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_DEVICE = 101,
  INVALID_IMAGE = 200,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  NOT_READY = 600,
  ILLEGAL_ADDRESS = 700,
  PEER_ALREADY_ENABLED = 704,
  PEER_NOT_ENABLED = 705,
  LAUNCH_FAILURE = 719,
  CAPTURE_UNSUPPORTED = 900,
};

constexpr int HOST = -1;

// Every entry point holds this from start to end.
using Call = std::lock_guard<std::mutex>;
extern std::mutex the_lock;
extern thread_local int current_device;
// As on a GPU, an error in queued work fails every later wait.
extern Code sticky_error;

// Says why on standard error, and gives `code` back.
Code reject(Code code, const char *why);

const char *setting(const char *name, const char *otherwise = "");
// How many processes have asked this before.
long earlier_processes();

const Node &node();
int device_count();
const Gpu &gpu(int device);
bool &peer_access(int from, int to);

// Whether the fault `kind` is asked for on operations of this size.
bool injected(const char *kind, size_t bytes);
// The faults that any operation can have: a hang, a crash and an error code.
Code general_fault(size_t bytes);

struct Allocation {
  char *start;
  size_t bytes;
  int device;
  bool coherent;
  bool live;
  bool registered = false;
};

Code allocate(void **address, size_t bytes, int device, bool coherent = false);
Code release(void *address, bool on_host);
// Ordinary memory counts as ours while it is registered.
Code register_range(void *address, size_t bytes);
Code unregister_range(void *address);
size_t memory_in_use(int device);
// The allocation that holds `address`, or null for memory that is not ours. A freed allocation is still
// found.
const Allocation *allocation_of(const void *address);
// Whether the range lies in one live allocation on `device`. Pageable memory is the host's.
bool lies_on(int device, const void *address, size_t bytes);

struct Work;
using Queued = std::shared_ptr<Work>;

// One piece of queued work. `run` adds its duration to `time`, or says that it cannot finish yet.
struct Work {
  std::vector<Queued> after;
  std::function<bool(double &time)> run;
  double time = 0;
  bool done = false;
  uint64_t last_tried = 0;
};

// Each launch queues a fresh copy of every step.
using Graph = std::vector<std::function<bool(double &time)>>;

// The streams that share a hardware queue take turns: their work runs in the order in which it was queued.
struct HardwareQueue {
  int streams = 0;
  Queued last = nullptr;
};

struct Stream {
  int device;
  bool blocking;
  HardwareQueue *queue;
  bool live = true;
  Queued last = nullptr;
  // While this is set, work goes into it and is not queued.
  Graph *capture = nullptr;
};

Stream *create_stream(bool blocking);
void destroy_stream(Stream *stream);
// Returns null if the handle is not a live stream.
Stream *stream_of(void *handle);
// Returns null if the stream is being captured.
Queued enqueue(Stream *stream, std::function<bool(double &)> run, Queued also_after = nullptr);
// Work that other work may be waiting for without being queued behind it, as collectives do.
void let_others_pull(const Queued &work);
// Runs `work` and what it needs, and nothing else. If it can never finish, this never returns.
Code wait_for(const Queued &work);
Code wait_for_device(int device);
