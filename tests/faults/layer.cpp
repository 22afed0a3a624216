// A thin layer over the runtime and the collective library, which gives them the faults that rules.hpp
// describes. This file says what each call is like. Whatever it lacks is found in the libraries that it is
// linked to.

#include "effects.hpp"

#include <fstream>

#ifdef HIPLAB_NVIDIA
#define LAUNCH cuLaunchKernel
#define HOST_MALLOC cudaHostAlloc
#else
#define LAUNCH hipModuleLaunchKernel
#define HOST_MALLOC hipHostMalloc
#endif

// The call of the same name beneath, which has no stream.
#define PLAIN(trait, name, ...)                                                                              \
  through_rules({with(Trait::trait)}, [&](void *) { return BENEATH(name, __VA_ARGS__); })

using enum Trait;

static const int loaded = through_rules({with(load_runtime)}, [](void *) { return 0; });

static std::atomic<bool> has_uploaded = false;
static thread_local bool kernel_came_last = false;
// Each case allocates, so this tells when an address may have come to mean something else.
static std::atomic<uint64_t> allocations = 0;

using Ranges = std::map<const char *, size_t>;
static Ranges managed_memory, library_memory;

// The start of the range that holds `address`, if any does.
static const char *start_in(const Ranges &ranges, const void *address) {
  const std::lock_guard held(the_lock);
  auto after = ranges.upper_bound((const char *)address);
  return after != ranges.begin() && address < (--after)->first + after->second ? after->first : nullptr;
}

// A trait that takes time to work out is only worked out for a rule that has it.
static const Traits wanted = [] {
  Traits all = 0;
  for (const Rule &rule : rules)
    all |= rule.traits;
  return all;
}();

static bool is_in_a_file(const void *address) {
  static thread_local std::pair<const void *, uint64_t> known;
  static thread_local bool answer = false;
  if (std::exchange(known, {address, allocations}) == known)
    return answer;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; getline(maps, line);) {
    char *rest = nullptr;
    const uintptr_t start = strtoull(line.c_str(), &rest, 16), end = strtoull(rest + 1, nullptr, 16);
    if (start <= uintptr_t(address) && uintptr_t(address) < end)
      return answer = line.find(" /") != line.npos && line.find(" /dev/") == line.npos;
  }
  return answer = false;
}

static Call copying(void *to, const void *from, size_t bytes, int kind, void *stream, Traits more) {
  const bool is_upload = kind == 1, is_download = kind == 2, is_bulk = bytes >= 65536;
  more |= with(copy) | with(upload, is_upload) | with(download, is_download) |
          with(host_link, is_upload || is_download) | with(no_cu, kind == 1024) |
          with(unaligned, (uintptr_t(to) | uintptr_t(from) | bytes) % 4) |
          with(per_thread, uintptr_t(stream) == 2) | with(after_uploads, has_uploaded) |
          with(after_kernel, std::exchange(kernel_came_last, false));
  if (wanted & with(file))
    more |= with(file, is_upload && is_bulk && is_in_a_file(from));
  if (wanted & with(managed))
    more |= with(managed, start_in(managed_memory, from) || start_in(managed_memory, to));
  if (is_upload && is_bulk && !has_uploaded)
    has_uploaded = true;
  return {more, bytes, stream, to};
}

static size_t bytes_of(size_t count, int type) {
  return count * (type <= 1 ? 1 : type == 6 || type == 9 ? 2 : type == 4 || type == 8 ? 8 : 4);
}

// Graphs that have yet to be launched, and the first window of each communicator in each allocation.
static std::map<void *, bool> is_new_graph;
static std::map<std::pair<const char *, void *>, void *> first_windows;

extern "C" {

int RUNTIME(GetDeviceCount)(int *count) { return PLAIN(start, RUNTIME(GetDeviceCount), count); }
int RUNTIME(SetDevice)(int device) { return BENEATH(RUNTIME(SetDevice), current_device = device); }

int RUNTIME(Malloc)(void **address, size_t bytes) {
  allocations++;
  return PLAIN(allocate, RUNTIME(Malloc), address, bytes);
}

int HOST_MALLOC(void **address, size_t bytes, unsigned flags) {
  return PLAIN(allocate, HOST_MALLOC, address, bytes, flags);
}

int RUNTIME(HostRegister)(void *address, size_t bytes, unsigned flags) {
  return PLAIN(allocate, RUNTIME(HostRegister), address, bytes, flags);
}

int RUNTIME(MallocManaged)(void **address, size_t bytes, unsigned flags) {
  const std::lock_guard held(the_lock);
  const int code = BENEATH(RUNTIME(MallocManaged), address, bytes, flags);
  if (code == 0)
    managed_memory[(char *)*address] = bytes;
  return code;
}

int RUNTIME(StreamCreateWithFlags)(void **stream, unsigned flags) {
  return PLAIN(create_stream, RUNTIME(StreamCreateWithFlags), stream, flags);
}

int RUNTIME(StreamSynchronize)(void *stream) {
  const int code = BENEATH(RUNTIME(StreamSynchronize), stream);
  finish_stretched_wait();
  return code;
}

int RUNTIME(EventCreateWithFlags)(void **event, unsigned flags) {
  return PLAIN(create_event, RUNTIME(EventCreateWithFlags), event, flags);
}

int RUNTIME(Memcpy)(void *to, const void *from, size_t bytes, int kind) {
  return through_rules(copying(to, from, bytes, kind, nullptr, with(synchronous)),
                       [&](void *) { return BENEATH(RUNTIME(Memcpy), to, from, bytes, kind); });
}

int RUNTIME(MemcpyAsync)(void *to, const void *from, size_t bytes, int kind, void *stream) {
  return through_rules(copying(to, from, bytes, kind, stream, with(async)),
                       [&](void *on) { return BENEATH(RUNTIME(MemcpyAsync), to, from, bytes, kind, on); });
}

int RUNTIME(MemcpyPeerAsync)(void *to, int destination, const void *from, int source, size_t bytes,
                             void *stream) {
  return through_rules(copying(to, from, bytes, 3, stream, with(async) | with(peer)), [&](void *on) {
    return BENEATH(RUNTIME(MemcpyPeerAsync), to, destination, from, source, bytes, on);
  });
}

// A rule's `bytes` are those of one row.
int RUNTIME(Memcpy2DAsync)(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                           size_t count, int kind, void *stream) {
  return through_rules(
      {with(rows) | with(unaligned, (to_pitch | from_pitch) % 4), width, stream, to}, [&](void *on) {
        return BENEATH(RUNTIME(Memcpy2DAsync), to, to_pitch, from, from_pitch, width, count, kind, on);
      });
}

int RUNTIME(MemsetAsync)(void *to, int value, size_t bytes, void *stream) {
  return through_rules({with(set), bytes, stream, to},
                       [&](void *on) { return BENEATH(RUNTIME(MemsetAsync), to, value, bytes, on); });
}

// hiplab fills and checks its buffers on the null stream, so kernels there are left alone.
int LAUNCH(void *function, unsigned columns, unsigned lines, unsigned layers, unsigned x, unsigned y,
           unsigned z, unsigned shared, void *stream, void **parameters, void **extra) {
  if ((kernel_came_last = stream))
    wait_if_kernels_are_held(stream);
  return through_rules(
      {with(kernel, stream) | with(per_thread, uintptr_t(stream) == 2), 0, stream}, [&](void *on) {
        return BENEATH(LAUNCH, function, columns, lines, layers, x, y, z, shared, on, parameters, extra);
      });
}

int RUNTIME(StreamBeginCapture)(void *stream, int mode) {
  captures++;
  return BENEATH(RUNTIME(StreamBeginCapture), stream, mode);
}

int RUNTIME(StreamEndCapture)(void *stream, void **captured) {
  captures--;
  return BENEATH(RUNTIME(StreamEndCapture), stream, captured);
}

int RUNTIME(GraphInstantiateWithFlags)(void **ready, void *captured, uint64_t flags) {
  const std::lock_guard held(the_lock);
  const int code = PLAIN(instantiate, RUNTIME(GraphInstantiateWithFlags), ready, captured, flags);
  is_new_graph[*ready] = true;
  return code;
}

int RUNTIME(GraphExecDestroy)(void *ready) {
  const std::lock_guard held(the_lock);
  is_new_graph.erase(ready);
  return BENEATH(RUNTIME(GraphExecDestroy), ready);
}

int RUNTIME(GraphLaunch)(void *ready, void *stream) {
  const bool is_first = (std::lock_guard(the_lock), std::exchange(is_new_graph[ready], false));
  return through_rules(
      {with(graph) | with(first, is_first) | with(after_kernel, std::exchange(kernel_came_last, false)), 0,
       stream},
      [&](void *on) { return BENEATH(RUNTIME(GraphLaunch), ready, on); });
}

int ncclGetVersion(int *version) { return PLAIN(load_library, ncclGetVersion, version); }

struct UniqueId {
  char text[128];
};

int ncclCommInitRankConfig(void **comm, int size, UniqueId id, int rank, void *config) {
  return through_rules({with(communicator) | with(first, rank == 0)},
                       [&](void *) { return BENEATH(ncclCommInitRankConfig, comm, size, id, rank, config); });
}

int ncclGroupStart() {
  group_depth++;
  return BENEATH(ncclGroupStart);
}

int ncclGroupEnd() {
  group_depth--;
  const int code = through_rules({with(group)}, [](void *) { return BENEATH(ncclGroupEnd); });
  for (const auto &[effect, stream] : std::exchange(due_after_the_group, {}))
    follow_up(effect, stream);
  return code;
}

int ncclAllReduce(void *from, void *to, size_t count, int type, int op, void *comm, void *stream) {
  return through_rules({with(all_reduce) | with(out_of_place, from != to) | with(average, op == 4),
                        bytes_of(count, type), stream, to},
                       [&](void *on) { return BENEATH(ncclAllReduce, from, to, count, type, op, comm, on); });
}

#ifdef HIPLAB_NVIDIA
#define ALL_TO_ALL ncclAlltoAll
#else
#define ALL_TO_ALL ncclAllToAll
#endif

int ALL_TO_ALL(void *from, void *to, size_t count, int type, void *comm, void *stream) {
  return through_rules({with(alltoall), bytes_of(count, type), stream, to},
                       [&](void *on) { return BENEATH(ALL_TO_ALL, from, to, count, type, comm, on); });
}

int ncclGather(void *from, void *to, size_t count, int type, int root, void *comm, void *stream) {
  return through_rules({with(gather), bytes_of(count, type), stream, to},
                       [&](void *on) { return BENEATH(ncclGather, from, to, count, type, root, comm, on); });
}

// Both halves have one trait, so that a rule keeps them matched.
int ncclSend(void *from, size_t count, int type, int other, void *comm, void *stream) {
  return through_rules({with(send), bytes_of(count, type), stream},
                       [&](void *on) { return BENEATH(ncclSend, from, count, type, other, comm, on); });
}

int ncclRecv(void *to, size_t count, int type, int other, void *comm, void *stream) {
  return through_rules({with(send), bytes_of(count, type), stream},
                       [&](void *on) { return BENEATH(ncclRecv, to, count, type, other, comm, on); });
}

int ncclPutSignal(void *from, size_t count, int type, int other, void *into, size_t offset, int signal,
                  int context, unsigned flags, void *comm, void *stream) {
  return through_rules({with(put), bytes_of(count, type), stream}, [&](void *on) {
    return BENEATH(ncclPutSignal, from, count, type, other, into, offset, signal, context, flags, comm, on);
  });
}

int ncclMemAlloc(void **address, size_t bytes) {
  const std::lock_guard held(the_lock);
  const int code = BENEATH(ncclMemAlloc, address, bytes);
  if (code == 0)
    library_memory[(char *)*address] = bytes;
  return code;
}

int ncclMemFree(void *address) {
  const std::lock_guard held(the_lock);
  library_memory.erase((char *)address);
  std::erase_if(first_windows, [&](const auto &known) { return known.first.first == address; });
  return BENEATH(ncclMemFree, address);
}

// The address takes the place of a stream, so that `alias` can change it.
int ncclCommWindowRegister(void *comm, void *address, size_t bytes, void **made, int flags) {
  void *earlier =
      (std::lock_guard(the_lock),
       first_windows.try_emplace({start_in(library_memory, address), comm}, address).first->second);
  return through_rules({with(window), bytes, address, earlier}, [&](void *at) {
    return BENEATH(ncclCommWindowRegister, comm, at, bytes, made, flags);
  });
}
}
