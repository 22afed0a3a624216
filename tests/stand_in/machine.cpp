#include "machine.hpp"

#include "links.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fcntl.h>
#include <map>
#include <set>
#include <sstream>
#include <sys/mman.h>
#include <unistd.h>

std::mutex the_lock;
thread_local int current_device = 0;
Code sticky_error = SUCCESS;

Code reject(Code code, const char *why) {
  fprintf(stderr, "stand-in: %s\n", why);
  return code;
}

const char *setting(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value ? value : otherwise;
}

const Node &node() {
  static const Node &chosen = all_nodes().at(setting("STANDIN_MACHINE", "generic"));
  return chosen;
}

static const std::vector<Gpu> &visible_gpus() {
  static const std::vector<Gpu> visible = [] {
    std::vector<Gpu> present = node().gpus, listed;
    present.resize(std::min(present.size(), size_t(atoi(setting("STANDIN_DEVICES", "64")))));
    std::istringstream list(setting("HIP_VISIBLE_DEVICES"));
    for (size_t index; list >> index && index < present.size(); list.ignore())
      listed.push_back(present[index]);
    return list.str().empty() ? present : listed;
  }();
  return visible;
}

int device_count() { return visible_gpus().size(); }
const Gpu &gpu(int device) { return visible_gpus().at(device); }

bool &peer_access(int from, int to) {
  static std::map<std::pair<int, int>, bool> enabled;
  return enabled[{from, to}];
}

// Both sides of a pair ask at once, so each appends its mark first, which is atomic, and then sees where
// that landed.
long earlier_processes() {
  const std::string path = std::string(setting("STANDIN_STATE")) + "/processes";
  const int marks = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (write(marks, ".", 1) != 1)
    abort();
  const long earlier = lseek(marks, 0, SEEK_CUR) - 1;
  close(marks);
  return earlier;
}

bool injected(const char *kind, size_t bytes) {
  static const bool is_spared =
      *setting("STANDIN_FAULT_IN") && earlier_processes() + 1 != atoi(setting("STANDIN_FAULT_IN"));
  static const std::string fault = is_spared ? "" : setting("STANDIN_FAULT");
  return !fault.empty() &&
         (fault == kind + ("@" + std::to_string(bytes)) || (bytes > 0 && fault == kind + std::string("@*")));
}

Code general_fault(size_t bytes) {
  while (injected("hang", bytes))
    pause();
  if (injected("crash", bytes))
    abort();
  return injected("error", bytes) ? LAUNCH_FAILURE : SUCCESS;
}

// Memory

constexpr size_t PAGE = 4096, ARENA = size_t(1) << 42;
static std::map<const char *, Allocation> allocations;
static std::map<int, size_t> in_use;

Code allocate(void **address, size_t bytes, int device, bool coherent) {
  static char *next =
      (char *)mmap(nullptr, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bytes > gpu(std::max(device, 0)).memory || mprotect(next, bytes, PROT_READ | PROT_WRITE) != 0)
    return OUT_OF_MEMORY;
  allocations[next] = {next, bytes, device, coherent, true};
  *address = next;
  in_use[device] += bytes;
  next += (bytes / PAGE + 2) * PAGE;
  return SUCCESS;
}

Code release(void *address, bool on_host) {
  const auto found = allocations.find((char *)address);
  if (found == allocations.end() || !found->second.live || found->second.registered ||
      (found->second.device == HOST) != on_host)
    return reject(INVALID_VALUE, "this is not a live allocation of that kind");
  Allocation &allocation = found->second;
  const Code waited = wait_for_device(on_host ? current_device : allocation.device);
  allocation.live = false;
  in_use[allocation.device] -= allocation.bytes;
  mmap(address, allocation.bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  return waited;
}

Code register_range(void *address, size_t bytes) {
  if (allocation_of(address))
    return reject(INVALID_VALUE, "this memory is already registered, or is not ordinary memory");
  allocations[(char *)address] = {(char *)address, bytes, HOST, false, true, true};
  return SUCCESS;
}

Code unregister_range(void *address) {
  const auto found = allocations.find((char *)address);
  if (found == allocations.end() || !found->second.registered)
    return reject(INVALID_VALUE, "this memory is not registered");
  return allocations.erase(found), SUCCESS;
}

size_t memory_in_use(int device) { return in_use[device]; }

const Allocation *allocation_of(const void *address) {
  auto after = allocations.upper_bound((const char *)address);
  if (after == allocations.begin())
    return nullptr;
  const Allocation &candidate = (--after)->second;
  return address < candidate.start + candidate.bytes ? &candidate : nullptr;
}

bool lies_on(int device, const void *address, size_t bytes) {
  const Allocation *found = allocation_of(address);
  if (!found)
    return device == HOST && address;
  return found->live && found->device == device &&
         (const char *)address + bytes <= found->start + found->bytes;
}

// Streams

static std::deque<Stream> streams;
static std::set<Stream *> created;
static std::vector<Queued> pullable;

// Chooses a hardware queue as HIP does: one that is free, a new one while there may be more, or else the one
// with the fewest streams. Among equals HIP goes by their addresses, so the null stream's is not preferred
// here either.
static HardwareQueue *take_a_queue(int device) {
  static const size_t most = std::max(1, atoi(setting("GPU_MAX_HW_QUEUES", "4")));
  static std::map<int, std::deque<HardwareQueue>> pools;
  std::deque<HardwareQueue> &pool = pools[device];
  const auto least_used = std::ranges::min_element(pool.rbegin(), pool.rend(), {}, &HardwareQueue::streams);
  const bool adds_one = pool.empty() || (least_used->streams > 0 && pool.size() < most);
  HardwareQueue *queue = adds_one ? &pool.emplace_back() : &*least_used;
  return queue->streams++, queue;
}

static Stream *new_stream(int device, bool blocking) {
  streams.push_back({device, blocking, take_a_queue(device)});
  return &streams.back();
}

static Stream *built_in(std::map<int, Stream *> &by_device, int device) {
  Stream *&stream = by_device[device];
  return stream ? stream : stream = new_stream(device, true);
}

static Stream *null_stream(int device) {
  static std::map<int, Stream *> by_device;
  return built_in(by_device, device);
}

Stream *create_stream(bool blocking) {
  null_stream(current_device);
  return *created.insert(new_stream(current_device, blocking)).first;
}

void destroy_stream(Stream *stream) { stream->live = false, stream->queue->streams--; }

// A thread's own streams end with it.
struct PerThreadStreams : std::map<int, Stream *> {
  ~PerThreadStreams() {
    const Call call(the_lock);
    for (const auto &[device, stream] : *this)
      destroy_stream(stream);
  }
};

Stream *stream_of(void *handle) {
  static thread_local PerThreadStreams per_thread;
  if (uintptr_t(handle) <= 1)
    return null_stream(current_device);
  if (uintptr_t(handle) == 2)
    return built_in(per_thread, current_device);
  Stream *stream = (Stream *)handle;
  return created.count(stream) && stream->live ? stream : nullptr;
}

static std::set<Stream *> busy;

Queued enqueue(Stream *stream, std::function<bool(double &)> run, Queued also_after) {
  if (stream->capture)
    return stream->capture->push_back(std::move(run)), nullptr;
  const Queued work = std::make_shared<Work>();
  work->run = std::move(run);
  work->time = latest_wait;
  work->after = {stream->queue->last, also_after};
  // The null stream and the blocking streams of its device wait for each other.
  const Stream *null = null_stream(stream->device);
  std::erase_if(busy, [](const Stream *other) { return other->last->done; });
  for (const Stream *other : busy)
    if (other->device == stream->device && other->blocking && stream->blocking &&
        (other == null || stream == null))
      work->after.push_back(other->last);
  std::erase(work->after, nullptr);
  busy.insert(stream);
  return stream->last = stream->queue->last = work;
}

void let_others_pull(const Queued &work) {
  if (work)
    pullable.push_back(work);
}

static bool attempt(Work &work, uint64_t pass) {
  if (work.done || work.last_tried == pass)
    return work.done;
  work.last_tried = pass;
  bool ready = true;
  for (const Queued &earlier : work.after) {
    ready &= attempt(*earlier, pass);
    work.time = std::max(work.time, earlier->time);
  }
  if (ready && work.run(work.time)) {
    work.done = true;
    work.after.clear();
    work.run = nullptr;
  }
  return work.done;
}

Code wait_for(const Queued &work) {
  static uint64_t pass = 0;
  for (int tries = 0; work && !attempt(*work, ++pass) && sticky_error == SUCCESS; tries++) {
    for (const Queued &other : pullable)
      attempt(*other, pass);
    // By now it is another process that has yet to do its part.
    if (tries > 200)
      usleep(200);
  }
  std::erase_if(pullable, [](const Queued &other) { return other->done; });
  latest_wait = std::max(latest_wait, work ? work->time : 0);
  return sticky_error;
}

Code wait_for_device(int device) {
  for (const Stream *stream : busy)
    if (stream->device == device)
      wait_for(stream->last);
  return sticky_error;
}
